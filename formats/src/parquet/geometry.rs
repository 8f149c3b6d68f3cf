//! Which columns hold geometry, and in which coordinate reference system.

use parquet::basic::LogicalType;
use serde_json::{Value, json};

/// Longitude and latitude on WGS 84, which both specifications assume where no system is named.
const DEFAULT_CRS: &str = "OGC:CRS84";

/// GeoArrow's metadata for a column's entry in GeoParquet's `geo` key, if it is well-known binary.
pub fn of_geoparquet(column: &Value) -> Option<String> {
    let crs = column.get("crs").cloned().unwrap_or(DEFAULT_CRS.into());
    (column["encoding"] == "WKB").then(|| metadata(crs, column["edges"] == "spherical"))
}

/// The same for Parquet's own types. `lookup` gives the value of a key in the footer.
pub fn of_logical_type<'a>(logical: &LogicalType, lookup: impl Fn(&str) -> Option<&'a str>) -> Option<String> {
    let (crs, is_spherical) = match logical {
        LogicalType::Geometry(geometry) => (geometry.crs.as_deref(), false),
        LogicalType::Geography(geography) => (geography.crs.as_deref(), true),
        _ => return None,
    };
    let crs = crs.filter(|crs| !crs.is_empty()).unwrap_or(DEFAULT_CRS);
    let crs = crs.strip_prefix("projjson:").and_then(lookup).unwrap_or(crs);
    let crs = match crs.strip_prefix("srid:") {
        Some("0") => Value::Null,
        Some(srid) => format!("EPSG:{srid}").into(),
        None => serde_json::from_str(crs).unwrap_or_else(|_| crs.into()),
    };
    Some(metadata(crs, is_spherical))
}

fn metadata(crs: Value, is_spherical: bool) -> String {
    let mut metadata = if crs.is_null() { json!({}) } else { json!({ "crs": crs }) };
    if is_spherical {
        metadata["edges"] = "spherical".into();
    }
    metadata.to_string()
}
