//! Conditions on a check column.

use super::Sql;
use crate::db::Column;
use crate::db::check::{CheckColumn, CheckSql, DAY, HOUR, Kind, Position, SECOND, literal_text};
use crate::mysql::dialect::MYSQL;
use crate::{Error, Result};

impl CheckSql for Sql {
    fn is_instant(&self, column: &Column) -> bool {
        column.sql_type.starts_with("timestamp")
    }

    /// The session's zone would make two instants of an autumn night look alike.
    fn value(&self, column: &Column, kind: Kind) -> Option<String> {
        (kind == Kind::Instant).then(|| format!("UNIX_TIMESTAMP({})", MYSQL.quote(&column.name)))
    }

    fn unordered(&self, check: &CheckColumn, name: &str) -> Option<String> {
        match check.kind {
            Kind::Number => None,
            // A time that no TIMESTAMP has would match nothing, or be warned of.
            Kind::Instant => Some(format!("{name} < FROM_UNIXTIME(1)")),
            Kind::Date | Kind::Timestamp => Some(format!("{name} < '0001-01-01'")),
        }
    }

    fn compare_time(&self, check: &CheckColumn, operator: &str, micros: i64) -> String {
        if check.kind != Kind::Instant {
            return format!("{} {operator} CAST('{}' AS DATETIME(6))", check.value, literal_text(micros));
        }
        let exact = format!("{} {operator} {micros} * 0.000001", check.value);
        // The rough condition lets an index serve. It leaves room for a change of the clocks.
        let rough = (micros.saturating_sub(2 * HOUR) / SECOND).min(i32::MAX.into());
        match operator.starts_with('>') && micros > 2 * DAY {
            true => format!("{} >= FROM_UNIXTIME({rough}) AND {exact}", MYSQL.quote(&check.name)),
            false => exact,
        }
    }

    fn parse_time(&self, check: &CheckColumn, text: &str) -> Result<Position> {
        if check.kind != Kind::Instant {
            return check.parse(text);
        }
        let (seconds, fraction) = text.split_once('.').unwrap_or((text, ""));
        let micros = format!("{seconds}{fraction:0<6.6}").parse().map_err(|_| Error::protocol("a malformed time"))?;
        Ok(Position::Micros(micros))
    }

    fn hash(&self, names: &[String], _: bool) -> Option<String> {
        Some(format!("CRC32(CONCAT_WS(',', {}))", names.join(", ")))
    }
}
