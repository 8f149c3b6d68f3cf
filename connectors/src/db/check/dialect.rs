//! What differs between databases in the conditions on a check column.

use arrow::datatypes::DataType;

use super::{CheckColumn, DAY, Kind, Position, wall};
use crate::Result;
use crate::db::Column;
use crate::db::dialect::Standard;
use crate::db::textual::times;

/// How a database orders the values of a check column. The defaults suit a driver that gives text.
pub trait CheckSql: Sync {
    /// Whether a timestamp column holds instants.
    fn is_instant(&self, column: &Column) -> bool {
        matches!(column.data_type(), DataType::Timestamp(_, Some(_)))
            || column.sql_type.to_lowercase().ends_with("zone")
            || column.sql_type.starts_with("datetimeoffset")
    }

    /// SQL whose greatest value can be read back exactly, if the column's own cannot.
    fn value(&self, _column: &Column, _kind: Kind) -> Option<String> {
        None
    }

    /// SQL for the values, other than NULL, that cannot be set against a cursor. `name` is quoted.
    fn unordered(&self, _check: &CheckColumn, _name: &str) -> Option<String> {
        None
    }

    /// How far the database may be off when it compares two times, in microseconds.
    fn rounding(&self) -> i64 {
        0
    }

    /// SQL for the rows whose time compares so with this one.
    fn compare_time(&self, check: &CheckColumn, operator: &str, micros: i64) -> String {
        compare_literally(check, &check.value, operator, micros)
    }

    /// Reads a time that the database gave for [`CheckSql::value`].
    fn parse_time(&self, check: &CheckColumn, text: &str) -> Result<Position> {
        times::moment(text).map_or_else(|| check.parse(text), |(micros, _)| Ok(Position::Micros(micros)))
    }

    /// SQL for a small number that depends on the columns of these quoted names. Its sums are stored.
    fn hash(&self, names: &[String], are_integers: bool) -> Option<String> {
        cube_hash(names, are_integers, |of, by| format!("MOD({of}, {by})"))
    }
}

impl CheckSql for Standard {}

/// A time as SQL's literals have it.
pub fn literal_text(micros: i64) -> String {
    wall(micros).strftime("%F %T.%6f").to_string()
}

/// Compares `value` with the dialect's literal of a time.
pub fn compare_literally(
    &CheckColumn { dialect, kind, .. }: &CheckColumn,
    value: &str,
    operator: &str,
    micros: i64,
) -> String {
    // The column may have finer digits, and a position stands for all values within its microsecond.
    let (operator, micros) = match operator {
        ">" => (">=", micros.saturating_add(1)),
        "<=" => ("<", micros.saturating_add(1)),
        _ => (operator, micros),
    };
    let bound = match kind {
        Kind::Date => wall(micros.saturating_add(DAY - 1)).date().to_string(),
        // Where no offset is taken, the session is in UTC.
        Kind::Instant if dialect.grammar().takes_offsets => literal_text(micros) + " +00:00",
        _ => literal_text(micros),
    };
    format!("{value} {operator} {}", dialect.literal(&dialect.moment(bound, kind == Kind::Instant)))
}

/// A hash of one integer, from SQL for a remainder. It is a cube, since other keys can easily have the same plain sum.
/// Each step stays within 32 bits.
pub fn cube_hash(names: &[String], are_integers: bool, rest: fn(&str, u32) -> String) -> Option<String> {
    let ([number], true) = (names, are_integers) else { return None };
    let square = rest(&format!("{} * {}", rest(number, 46_337), rest(number, 46_327)), 65_521);
    Some(rest(&format!("{square} * {}", rest(number, 32_749)), 65_521))
}
