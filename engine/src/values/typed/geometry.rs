//! GeoParquet's geometry in the form in which it travels between databases: PostGIS's extended well-known binary, in
//! hex. Both have x or longitude first, whatever the coordinate system says of its axes.

use arrow::array::{BinaryArray, StringArray};
use serde_json::Value;

use super::{Findings, Mismatch};

/// In a geometry's type, it says that an SRID follows.
const HAS_SRID: u32 = 0x2000_0000;
const WGS_84: u32 = 4326;

/// `metadata` is GeoArrow's.
pub fn to_text(values: &BinaryArray, metadata: &str, found: &mut Findings) -> StringArray {
    let srid = srid(&serde_json::from_str::<Value>(metadata).unwrap_or_default()["crs"]);
    let convert = |(row, bytes): (usize, Option<&[u8]>)| {
        let bytes = bytes?;
        let text =
            srid.ok_or(Mismatch::UnknownCrs).and_then(|srid| extended_hex(bytes, srid).ok_or(Mismatch::NotGeometry));
        text.map_err(|mismatch| found.mismatches.push((row, mismatch))).ok()
    };
    values.iter().enumerate().map(convert).collect()
}

/// `None` if it does not start as well-known binary does. An SRID of its own is kept.
pub fn extended_hex(bytes: &[u8], srid: u32) -> Option<String> {
    let (&order, rest) = bytes.split_first()?;
    let (code, body) = rest.split_first_chunk::<4>()?;
    let (code, write): (_, fn(u32) -> [u8; 4]) = match (order, code, body) {
        // MySQL's stored form, which starts with an SRID, would pass for a point.
        (0, [0, 0, 0, 1], [1..=7, 0, 0, 0, ..]) if body.len() != 16 => return None,
        (0, ..) => (u32::from_be_bytes(*code), u32::to_be_bytes),
        (1, ..) => (u32::from_le_bytes(*code), u32::to_le_bytes),
        _ => return None,
    };
    Some(match srid == 0 || code & HAS_SRID != 0 {
        true => hex::encode_upper(bytes),
        false => hex::encode_upper([&[order][..], &write(code | HAS_SRID), &write(srid), body].concat()),
    })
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
