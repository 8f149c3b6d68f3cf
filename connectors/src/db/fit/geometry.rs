//! GeoParquet's geometry in the form in which it travels between databases: PostGIS's extended well-known binary, in
//! hex. Both have x or longitude first, whatever the coordinate system says of its axes.

use arrow::array::{BinaryArray, StringArray};
use serde_json::Value;

use super::{Findings, Mismatch};
use crate::db::geometry::HAS_SRID;

const WGS_84: u32 = 4326;
/// Stands for the SRID of a system that has none. No column takes it.
const NO_CODE: u32 = u32::MAX;
/// GeoArrow's metadata for the result of [`with_srids`].
pub const SRID_IN_VALUES: &str = r#"{"srid_in_values":true}"#;

/// `metadata` is GeoArrow's.
pub fn to_text(values: &BinaryArray, metadata: &str, found: &mut Findings) -> StringArray {
    let srid = srid_of_column(metadata);
    let convert = |(row, bytes): (usize, Option<&[u8]>)| {
        extended_hex(bytes?, srid).map_err(|mismatch| found.mismatches.push((row, mismatch))).ok()
    };
    values.iter().enumerate().map(convert).collect()
}

/// Puts the column's system in each value, where no expression can drop or swap it.
pub fn with_srids(values: &BinaryArray, metadata: &str) -> BinaryArray {
    let srid = srid_of_column(metadata);
    let extend = |bytes: &[u8]| Wkb::parse(bytes).map_or_else(|| bytes.to_vec(), |wkb| wkb.or_srid(srid).to_bytes());
    values.iter().map(|bytes| bytes.map(extend)).collect()
}

/// Undoes [`with_srids`].
pub fn without_srids(values: &BinaryArray) -> BinaryArray {
    let plain =
        |bytes: &[u8]| Wkb::parse(bytes).map_or_else(|| bytes.to_vec(), |wkb| Wkb { srid: None, ..wkb }.to_bytes());
    values.iter().map(|bytes| bytes.map(plain)).collect()
}

/// An SRID of its own is kept.
pub fn extended_hex(bytes: &[u8], srid: u32) -> Result<String, Mismatch> {
    match Wkb::parse(bytes).ok_or(Mismatch::NotGeometry)?.or_srid(srid) {
        Wkb { srid: Some(NO_CODE), .. } => Err(Mismatch::UnknownCrs),
        wkb => Ok(hex::encode_upper(wkb.to_bytes())),
    }
}

struct Wkb<'a> {
    order: u8,
    code: u32,
    srid: Option<u32>,
    body: &'a [u8],
}

impl<'a> Wkb<'a> {
    /// `None` if it does not start as well-known binary does.
    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (&order, rest) = bytes.split_first()?;
        let (code, body) = rest.split_first_chunk::<4>()?;
        let read: fn([u8; 4]) -> u32 = match (order, code, body) {
            // MySQL's stored form, which starts with an SRID, would pass for a point.
            (0, [0, 0, 0, 1], [1..=7, 0, 0, 0, ..]) if body.len() != 16 => return None,
            (0, ..) => u32::from_be_bytes,
            (1, ..) => u32::from_le_bytes,
            _ => return None,
        };
        let code = read(*code);
        if code & HAS_SRID == 0 {
            return Some(Self { order, code, srid: None, body });
        }
        let (srid, body) = body.split_first_chunk::<4>()?;
        Some(Self { order, code: code & !HAS_SRID, srid: Some(read(*srid)), body })
    }

    fn or_srid(self, srid: u32) -> Self {
        Self { srid: self.srid.or((srid != 0).then_some(srid)), ..self }
    }

    fn to_bytes(&self) -> Vec<u8> {
        let write = if self.order == 0 { u32::to_be_bytes } else { u32::to_le_bytes };
        match self.srid {
            Some(srid) => [&[self.order][..], &write(self.code | HAS_SRID), &write(srid), self.body].concat(),
            None => [&[self.order][..], &write(self.code), self.body].concat(),
        }
    }
}

fn srid_of_column(metadata: &str) -> u32 {
    srid(&serde_json::from_str::<Value>(metadata).unwrap_or_default()["crs"]).unwrap_or(NO_CODE)
}

/// 0 where the file says that the system is not known, and `None` for one that has no code.
fn srid(crs: &Value) -> Option<u32> {
    let of_code = |authority: &str, code: &str| match (authority.to_uppercase().as_str(), code) {
        ("OGC", "CRS84") => Some(WGS_84),
        ("EPSG" | "ESRI" | "SRID", code) => code.parse().ok(),
        _ => None,
    };
    match crs {
        Value::Null => Some(0),
        // PROJJSON may stand in a string.
        Value::String(text) if text.starts_with('{') => srid(&serde_json::from_str(text).ok()?),
        Value::String(text) => text.split_once(':').and_then(|(authority, code)| of_code(authority, code)),
        _ => crs["ids"].as_array().into_iter().flatten().chain([&crs["id"]]).find_map(|id| {
            let code = id["code"].as_str().map_or_else(|| id["code"].to_string(), str::to_owned);
            of_code(id["authority"].as_str()?, &code)
        }),
    }
}
