//! The check column of an incremental import: its values, the conditions on it, and the database's clock.

mod census;
mod dialect;

use arrow::datatypes::DataType;
use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

pub use census::{RowSets, Total, greatest_key, is_comparable, scope, scope_if_known, storage};

pub(crate) use dialect::{CheckSql, compare_literally, cube_hash, literal_text};

use crate::db::calendar::EPOCH;
use crate::db::{Answer, Database, Dialect, Relation, jdbc};
use crate::{Error, Result};

pub const SECOND: i64 = 1_000_000;
pub const HOUR: i64 = 3600 * SECOND;
pub const DAY: i64 = 24 * HOUR;

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Kind {
    Number,
    Date,
    /// What some clock on a wall showed.
    Timestamp,
    Instant,
}

/// A value of a check column.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Position {
    Number(String),
    /// From 1970, and in UTC for an instant.
    Micros(i64),
}

impl Position {
    /// Without its fraction.
    pub fn whole(&self) -> i128 {
        match self {
            Self::Micros(micros) => (*micros).into(),
            Self::Number(digits) => {
                let plain = digits.split('.').next().filter(|_| !digits.contains(['e', 'E']));
                plain.and_then(|whole| whole.parse().ok()).unwrap_or(digits.parse::<f64>().unwrap_or(0.0) as i128)
            }
        }
    }

    /// At least `steps` lower, in microseconds for a time.
    pub fn back(&self, steps: i64) -> Self {
        match self {
            _ if steps == 0 => self.clone(),
            Self::Micros(micros) => Self::Micros(micros.saturating_sub(steps)),
            Self::Number(_) => Self::Number(self.whole().saturating_sub(steps.into()).to_string()),
        }
    }
}

/// The time now. A column without a zone may be filled in the session's zone or in the server's.
#[derive(Debug, Clone, Copy)]
pub struct Clock {
    pub earliest: i64,
    pub latest: i64,
    /// No clock will show less again, even if it is about to be put back.
    pub past: i64,
}

/// What lies above a lower bound.
#[derive(Debug)]
pub struct Findings {
    /// Among the rows to be taken.
    pub greatest: Option<Position>,
    /// Among those that are not later than [`Clock::past`].
    pub greatest_past: Option<Position>,
    pub rows: u64,
    /// Those above the upper bound.
    pub beyond: u64,
    /// Those that meet [`CheckColumn::unordered`], and how many of them are not NULL.
    pub unordered: u64,
    pub unreadable: u64,
}

#[derive(Clone)]
pub struct CheckColumn {
    pub name: String,
    pub position: usize,
    pub kind: Kind,
    dialect: Dialect,
    pub(crate) jdbc_type: i32,
    /// SQL by which its values compare.
    pub(crate) value: String,
    /// That of instants with no offset: the session's if one was asked for, and otherwise the job's.
    zone: TimeZone,
}

impl CheckColumn {
    pub fn new(relation: &Relation, name: &str, zone: TimeZone) -> Result<Self> {
        let position = relation.position(name)?;
        let column = &relation.columns[position];
        let sql = relation.dialect.parts().check;
        let is_instant = sql.is_instant(column);
        let kind = match column.jdbc_type {
            _ if column.sql_type.ends_with("money") || column.data_type() == &DataType::Float32 => None,
            // SQLite gives a computed column no type. If it holds anything else, its greatest value shows that.
            _ if column.sql_type.is_empty() && column.jdbc_type != jdbc::TIMESTAMP => Some(Kind::Number),
            _ if column.data_type().is_integer() => Some(Kind::Number),
            jdbc::TINYINT | jdbc::SMALLINT | jdbc::INTEGER | jdbc::BIGINT => Some(Kind::Number),
            jdbc::NUMERIC | jdbc::DECIMAL | jdbc::DOUBLE => Some(Kind::Number),
            jdbc::DATE => Some(Kind::Date),
            jdbc::TIMESTAMP => Some(if is_instant { Kind::Instant } else { Kind::Timestamp }),
            _ => None,
        };
        let kind = kind.ok_or_else(|| {
            Error::new(format!("`{}` is of type {}, which cannot be a check column", column.name, column.sql_type))
                .help("name a column of exact numbers, dates or timestamps, or CAST this one in a [[query]]")
        })?;
        Ok(Self {
            name: column.name.clone(),
            position,
            kind,
            dialect: relation.dialect,
            jdbc_type: column.jdbc_type,
            value: sql.value(column, kind).unwrap_or_else(|| relation.dialect.quote(&column.name)),
            zone,
        })
    }

    /// As a user, a manifest or the database writes it.
    pub fn parse(&self, text: &str) -> Result<Position> {
        let text = text.trim().trim_matches('\'');
        let (parsed, expected) = match self.kind {
            Kind::Number => {
                let is_number = text.parse::<f64>().is_ok_and(f64::is_finite);
                (is_number.then(|| Position::Number(text.to_owned())), "a number")
            }
            _ => (self.parse_time(text).map(Position::Micros), "a time such as '2025-01-31 23:59:59'"),
        };
        parsed.ok_or_else(|| {
            Error::new(format!("{text:?} is not a value that the check column `{}` can go by", self.name))
                .help(format!("it must be {expected}"))
        })
    }

    fn parse_time(&self, text: &str) -> Option<i64> {
        let pieces = Pieces::parse(text).ok()?;
        let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        let instant = match pieces.to_numeric_offset() {
            None if self.kind != Kind::Instant => return Some(wall_micros(local)),
            None => self.zone.to_ambiguous_timestamp(local).earlier(),
            Some(offset) => offset.to_timestamp(local),
        };
        Some(if self.kind == Kind::Instant { instant.ok()?.as_microsecond() } else { self.local(instant.ok()?) })
    }

    /// As Sqoop writes it. An instant has its offset if `with_offset`, or if it would be ambiguous without.
    pub fn format(&self, position: &Position, with_offset: bool) -> String {
        let micros = match position {
            Position::Number(digits) => return digits.clone(),
            Position::Micros(micros) => *micros,
        };
        let instant = Timestamp::from_microsecond(micros).ok().filter(|_| self.kind == Kind::Instant);
        let local = wall(instant.map_or(micros, |instant| self.local(instant)));
        if self.kind == Kind::Date && micros % DAY == 0 {
            return local.date().to_string();
        }
        let offset = instant
            .filter(|_| with_offset || self.zone.to_ambiguous_timestamp(local).is_ambiguous())
            .map(|instant| instant.to_zoned(self.zone.clone()).strftime("%:z").to_string());
        format!("{}{}", local.strftime("%F %T.%f"), offset.unwrap_or_default())
    }

    fn local(&self, instant: Timestamp) -> i64 {
        wall_micros(self.zone.to_datetime(instant))
    }

    /// SQL whose greatest value can be read back exactly.
    fn value_sql(&self) -> String {
        self.value.clone()
    }

    /// SQL for the rows whose value cannot be set against a cursor: NULL, a zero date, NaN, or a time that SQLite cannot
    /// read. It is never NULL itself.
    pub fn unordered(&self) -> String {
        let name = self.dialect.quote(&self.name);
        let others =
            self.dialect.parts().check.unordered(self, &name).map(|sql| format!(" OR {sql}")).unwrap_or_default();
        format!("({name} IS NULL{others})")
    }

    /// How far the database may be off when it compares two times, in microseconds.
    pub fn rounding(&self) -> i64 {
        self.dialect.parts().check.rounding()
    }

    /// SQL for the rows whose value compares so with `position`.
    pub fn compare(&self, operator: &str, position: &Position) -> String {
        match position {
            Position::Number(digits) => format!("{} {operator} {digits}", self.value),
            Position::Micros(micros) => self.dialect.parts().check.compare_time(self, operator, *micros),
        }
    }

    pub async fn clock(&self, database: &mut dyn Database) -> Result<Clock> {
        // Where the database has no known way to tell the time, this machine's stands in.
        let sql = self.dialect.grammar().clock.unwrap_or_default();
        let answer = if sql.is_empty() { Answer::default() } else { database.answer(sql).await? };
        let read = |column| answer.rows.first().and_then(|row| row.parse::<DateTime>(column));
        let now = read(0).and_then(|utc| Offset::UTC.to_timestamp(utc).ok());
        let now = now.or(sql.is_empty().then(Timestamp::now)).ok_or_else(|| Error::protocol("no time of day"))?;
        if self.kind == Kind::Instant {
            let micros = now.as_microsecond();
            return Ok(Clock { earliest: micros, latest: micros, past: micros });
        }
        let session = self.local(now);
        let session_soon = self.local(now.checked_add(SignedDuration::from_hours(1)).unwrap_or(now));
        let (server, server_soon) = (read(1).map_or(session, wall_micros), read(2).map_or(session_soon, wall_micros));
        let earliest = session.min(server);
        Ok(Clock { earliest, latest: session.max(server), past: earliest.min(session_soon.min(server_soon) - HOUR) })
    }

    /// One pass over the rows that meet `lower` or are unordered. Those that do not meet `upper` are beyond.
    pub async fn survey(
        &self,
        database: &mut dyn Database,
        relation: &Relation,
        [lower, upper]: [Option<&str>; 2],
        clock: Option<Clock>,
    ) -> Result<Findings> {
        let (value, unordered) = (self.value_sql(), self.unordered());
        let only = |condition: Option<&str>| {
            format!("CASE WHEN NOT {unordered} AND {} THEN {value} END", condition.unwrap_or("1 = 1"))
        };
        let is_past = clock.map(|clock| self.compare("<=", &Position::Micros(clock.past)));
        let (taken, past) = (only(upper), only(is_past.as_deref()));
        let rows = relation.rows_where("", &format!("({} OR {unordered})", lower.unwrap_or("1 = 1")));
        let name = self.dialect.quote(&self.name);
        let counts = [&taken, &only(None), &name, "*"].map(|what| self.dialect.count(what)).join(", ");
        let sql = format!("SELECT MAX({taken}), MAX({past}), {counts} {rows}");
        let answer = database.answer(&sql).await?;
        let row = answer.rows.first().ok_or_else(|| Error::protocol("no row of totals"))?;
        let position = |column| row.get(column).map(|value| self.parse_answer(&value.text())).transpose();
        let [rows, ordered, with_value, all] = [2, 3, 4, 5].map(|column| row.parse::<u64>(column).unwrap_or(0));
        Ok(Findings {
            greatest: position(0)?,
            greatest_past: position(1)?,
            rows,
            beyond: ordered.saturating_sub(rows),
            unordered: all.saturating_sub(ordered),
            unreadable: with_value.saturating_sub(ordered),
        })
    }

    fn parse_answer(&self, text: &str) -> Result<Position> {
        match self.kind {
            Kind::Number => self.parse(text),
            _ => self.dialect.parts().check.parse_time(self, text),
        }
    }

    /// Whether no two of the relation's rows have the same value.
    pub async fn is_distinct(&self, database: &mut dyn Database, relation: &Relation) -> Result<bool> {
        let rows = relation.rows_where("", "1 = 1");
        let [all, distinct] = ["*", &format!("DISTINCT {}", self.value_sql())].map(|what| self.dialect.count(what));
        let repeats = database.answer(&format!("SELECT {all} - {distinct} {rows}")).await?;
        Ok(repeats.scalar() == Some(0))
    }
}

fn wall_micros(time: DateTime) -> i64 {
    time.duration_since(EPOCH).as_micros() as i64
}

/// No database has a literal for the years before the first.
pub(crate) fn wall(micros: i64) -> DateTime {
    EPOCH.saturating_add(SignedDuration::from_micros(micros)).max(DateTime::constant(1, 1, 1, 0, 0, 0, 0))
}
