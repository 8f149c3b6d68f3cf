//! Conditions on a check column.

use super::Sql;
use crate::Result;
use crate::db::check::{CheckColumn, CheckSql, Kind, Position, literal_text};
use crate::db::{Column, jdbc};

impl CheckSql for Sql {
    fn is_instant(&self, column: &Column) -> bool {
        column.sql_type.ends_with("with time zone")
    }

    fn unordered(&self, check: &CheckColumn, name: &str) -> Option<String> {
        match (check.kind, check.jdbc_type) {
            (Kind::Number, jdbc::DOUBLE) => Some(format!("{name} >= 'Infinity' OR {name} <= '-Infinity'")),
            (Kind::Number, jdbc::NUMERIC) => Some(format!("{name} >= 'NaN'")),
            (Kind::Number, _) => None,
            _ => Some(format!("{name} < '0001-01-01'")),
        }
    }

    fn compare_time(&self, check: &CheckColumn, operator: &str, micros: i64) -> String {
        match check.kind {
            Kind::Instant => format!("{} {operator} TIMESTAMPTZ '{}+00'", check.value, literal_text(micros)),
            _ => format!("{} {operator} TIMESTAMP '{}'", check.value, literal_text(micros)),
        }
    }

    fn parse_time(&self, check: &CheckColumn, text: &str) -> Result<Position> {
        check.parse(text)
    }

    fn hash(&self, names: &[String], are_integers: bool) -> Option<String> {
        if !are_integers {
            return Some(format!("pg_catalog.hashtext(ROW({})::text)", names.join(", ")));
        }
        let (first, others) = names.split_first()?;
        let add = |hash, name| format!("pg_catalog.hashint8({hash}::int8 # COALESCE({name}::int8, 0))");
        Some(others.iter().fold(format!("pg_catalog.hashint8({first}::int8)"), add))
    }
}
