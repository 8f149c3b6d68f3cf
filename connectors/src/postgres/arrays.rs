//! Inserting from an array for each column. The server runs that faster than a list of rows.

use super::types::oid;
use crate::db::write::TargetColumn;

/// Each type that is sent in binary, and the type of its arrays.
const ARRAYS: [(u32, u32); 16] = [
    (oid::BOOL, 1000),
    (oid::BYTEA, 1001),
    (oid::INT8, 1016),
    (oid::INT2, 1005),
    (oid::INT4, 1007),
    (oid::TEXT, 1009),
    (oid::JSON, 199),
    (oid::FLOAT4, 1021),
    (oid::FLOAT8, 1022),
    (oid::BPCHAR, 1014),
    (oid::VARCHAR, 1015),
    (oid::DATE, 1182),
    (oid::TIME, 1183),
    (oid::TIMESTAMP, 1115),
    (oid::TIMESTAMPTZ, 1185),
    (oid::NUMERIC, 1231),
];
/// Types that are sent as text, and whose cast from it is the same as their input.
const CASTS: [(u32, &str); 3] = [(oid::NUMERIC, "numeric"), (oid::UUID, "uuid"), (oid::JSONB, "jsonb")];

/// How a column's values are sent in an array.
pub struct Form {
    pub element: u32,
    pub array: u32,
    cast: Option<&'static str>,
}

impl Form {
    pub fn of(column: &TargetColumn) -> Option<Self> {
        let (element, cast) = match column.is_binary {
            true => (column.wire_type, None),
            false => (oid::TEXT, Some(CASTS.iter().find(|(oid, _)| *oid == column.wire_type)?.1)),
        };
        Some(Self { element, array: ARRAYS.iter().find(|(oid, _)| *oid == element)?.1, cast })
    }
}

/// The query that makes rows of the parameters.
pub fn select(columns: &[TargetColumn]) -> Option<String> {
    let value = |(column, number): (&TargetColumn, usize)| {
        let cast = Form::of(column)?.cast.map(|name| format!("::pg_catalog.{name}")).unwrap_or_default();
        Some(format!("pg_catalog.unnest(${number}){cast}"))
    };
    Some(format!("SELECT {}", columns.iter().zip(1..).map(value).collect::<Option<Vec<_>>>()?.join(", ")))
}
