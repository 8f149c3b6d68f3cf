//! Values that are bytes in some places and text in others: UUIDs, vectors and geometry.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray, StringArray};
use arrow::datatypes::{DataType, Field};
use sqarrow_formats::Result;
use sqarrow_formats::extension::{Extension, uuid_bytes, uuid_text};
use sqarrow_formats::text::formatter::Formatter;
use sqarrow_formats::text::parse::Parsing;

use super::exact::prints_as;
use super::{Family, Findings, Mismatch, ValueError, geometry, refuse};
use crate::db::metadata;
use crate::db::write::{Kind, TargetColumn};

/// Bytes that stand for nothing else are left as they are, since Hive and Impala store strings so.
pub fn from_binary(array: &ArrayRef, field: &Field, column: &TargetColumn, found: &mut Findings) -> Result<ArrayRef> {
    let values = array.as_binary::<i32>();
    let takes_text = Family::of_column(column) == Family::Text;
    let texts = match (Extension::of(field), &column.kind) {
        (Some(Extension::Geometry { metadata }), _)
            if column.data_type == DataType::Binary && metadata == geometry::SRID_IN_VALUES =>
        {
            return Ok(Arc::new(geometry::without_srids(values)));
        }
        _ if column.data_type == DataType::Binary => return Ok(array.clone()),
        (Some(Extension::Geometry { metadata }), kind) if takes_text || matches!(kind, Kind::Geometry) => {
            geometry::to_text(values, &metadata, found)
        }
        (Some(Extension::Uuid), Kind::Json) => return super::to_json(array, field, found),
        (Some(Extension::Uuid), _) if takes_text => texts_or_strings(values, uuid_text, found),
        (None | Some(Extension::Uuid), Kind::Uuid) => texts_or_strings(values, uuid_text, found),
        (Some(Extension::Geometry { .. } | Extension::Uuid), _) => {
            return Ok(refuse(array, column, Mismatch::OtherType, found));
        }
        // A large object's content is not its number, even if it is digits.
        _ if was(field, "oid") && !takes_text => return Ok(refuse(array, column, Mismatch::OtherType, found)),
        (None, Kind::Geometry) => texts_or_strings(values, |bytes| geometry::extended_hex(bytes, 0).ok(), found),
        (None, Kind::Vector { .. }) if was(field, "vector") => texts_or_strings(values, vector_text, found),
        _ => return Ok(array.clone()),
    };
    Ok(Arc::new(texts))
}

/// Bytes that `text` does not know are taken for a string.
fn texts_or_strings(values: &BinaryArray, text: impl Fn(&[u8]) -> Option<String>, found: &mut Findings) -> StringArray {
    let convert = |(row, bytes): (usize, Option<&[u8]>)| {
        let bytes = bytes?;
        let converted = text(bytes).or_else(|| String::from_utf8(bytes.to_vec()).ok());
        found.errors.extend(converted.is_none().then_some((row, ValueError::Malformed)));
        converted
    };
    values.iter().enumerate().map(convert).collect()
}

/// Other strings go to a binary column as their UTF-8.
pub fn from_strings(array: &ArrayRef, field: &Field, column: &TargetColumn, found: &mut Findings) -> ArrayRef {
    let is_vector = matches!(column.kind, Kind::Vector { .. });
    let is_uuid =
        matches!(column.kind, Kind::Uuid) || Extension::of(field) == Some(Extension::Uuid) || was(field, "uuid");
    if column.data_type != DataType::Binary || !(is_vector || is_uuid) {
        return array.clone();
    }
    let convert = |(row, text): (usize, Option<&str>)| {
        let text = text?;
        let bytes = bytes_of(text, column);
        found.mismatches.extend((is_vector && bytes.is_none()).then_some((row, Mismatch::NotVector)));
        Some(bytes.unwrap_or_else(|| text.into()))
    };
    Arc::new(array.as_string::<i32>().iter().enumerate().map(convert).collect::<BinaryArray>())
}

/// Writes a text file's UUIDs and vectors in the way that the column reads them.
pub fn reformat(texts: &StringArray, column: &TargetColumn, parsing: &Parsing) -> Result<StringArray> {
    let reformatted: StringArray = match (&column.kind, &column.data_type) {
        (Kind::Uuid | Kind::Vector { .. }, DataType::Binary) => {
            let bytes: BinaryArray = texts.iter().map(|text| bytes_of(text?, column)).collect();
            Formatter { base64: parsing.base64, ..Formatter::plain() }.strings(&bytes)?
        }
        (Kind::Uuid, _) if texts.iter().flatten().any(|text| !text.contains('-')) => {
            let bytes = parsing.column(texts, &DataType::Binary, &mut Vec::new())?;
            bytes.as_binary::<i32>().iter().map(|bytes| uuid_text(bytes?)).collect()
        }
        _ => return Ok(texts.clone()),
    };
    Ok(reformatted.iter().zip(texts).map(|(reformatted, text)| reformatted.or(text)).collect())
}

/// Whether the field was imported from a column of this type.
fn was(field: &Field, sql_type: &str) -> bool {
    field.metadata().get(metadata::SQL_TYPE).is_some_and(|known| known.split('(').next() == Some(sql_type))
}

fn bytes_of(text: &str, column: &TargetColumn) -> Option<Vec<u8>> {
    let Kind::Vector { .. } = column.kind else { return uuid_bytes(text).map(Vec::from) };
    let float = |number: &str| {
        let number = number.trim();
        let is_exact = |float: &f32| float.is_finite() && prints_as((*float).into(), number, f32::DIGITS);
        number.parse().ok().filter(is_exact).map(f32::to_le_bytes)
    };
    let floats = text.trim().strip_prefix('[')?.strip_suffix(']')?.split(',').map(float).collect::<Option<Vec<_>>>()?;
    Some(floats.concat())
}

/// MySQL's little-endian floats, as pgvector writes them.
fn vector_text(bytes: &[u8]) -> Option<String> {
    let (floats, []) = bytes.as_chunks::<4>() else { return None };
    let numbers: Vec<_> = floats.iter().map(|float| format!("{:e}", f32::from_le_bytes(*float))).collect();
    Some(format!("[{}]", numbers.join(",")))
}
