//! Geometry in files that have MySQL 8's order of the axes.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::datatypes::Field;

use crate::db::geometry::{self, AxisOrder};
use crate::db::metadata;
use crate::db::write::{Kind, TargetColumn};

/// The values of `field` with longitude first, as every connector takes them. Where the files' server is not known, they
/// are taken to be in the order of the one that they go to.
pub fn with_longitude_first(sent: ArrayRef, field: Option<&Field>, column: &TargetColumn) -> ArrayRef {
    let has_latitude_first = match field.and_then(|field| AxisOrder::named(field.metadata().get(metadata::AXIS_ORDER)?))
    {
        Some(AxisOrder::LatitudeFirst) => matches!(column.kind, Kind::Geometry),
        Some(AxisOrder::Server) => column.limits.has_axis_order,
        None => false,
    };
    let Some(texts) = sent.as_string_opt::<i32>().filter(|_| has_latitude_first) else { return sent };
    let swap = |text: &str| geometry::with_longitude_first(text).unwrap_or_else(|| text.to_owned());
    Arc::new(texts.iter().map(|text| text.map(swap)).collect::<StringArray>())
}
