//! Arrow's extension types, by which a field says what its strings or bytes are.

use arrow::datatypes::Field;

use crate::marks;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Extension {
    /// As 16 bytes, or as text.
    Uuid,
    Json,
    /// As a struct of its branches.
    Union,
    /// Well-known binary. `metadata` is GeoArrow's JSON, with the coordinate reference system.
    Geometry {
        metadata: String,
    },
}

impl Extension {
    pub fn of(field: &Field) -> Option<Self> {
        match field.extension_type_name()? {
            marks::UUID => Some(Self::Uuid),
            marks::JSON => Some(Self::Json),
            marks::UNION => Some(Self::Union),
            marks::WKB | "ogc.wkb" => {
                Some(Self::Geometry { metadata: field.extension_type_metadata().unwrap_or_default().to_owned() })
            }
            _ => None,
        }
    }
}

/// The text of a UUID, if there are 16 bytes.
pub fn uuid_text(bytes: &[u8]) -> Option<String> {
    let digits = format!("{:032x}", u128::from_be_bytes(bytes.try_into().ok()?));
    Some([&digits[..8], &digits[8..12], &digits[12..16], &digits[16..20], &digits[20..]].join("-"))
}

/// The bytes of a UUID that is written with its four hyphens.
pub fn uuid_bytes(text: &str) -> Option<[u8; 16]> {
    let bytes = u128::from_str_radix(&text.replace('-', ""), 16).ok()?.to_be_bytes();
    uuid_text(&bytes)?.eq_ignore_ascii_case(text).then_some(bytes)
}
