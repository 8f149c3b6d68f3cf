//! The check column of an incremental import: its values, the conditions on it, and the database's clock.

mod census;

use arrow::datatypes::DataType;
use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

pub use census::{RowSets, Total, greatest_key, is_comparable, scope, storage};

use crate::db::calendar::EPOCH;
use crate::db::textual::times;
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
    jdbc_type: i32,
    /// On SQLite, whose times are text or numbers, SQL by which they compare.
    comparable_time: Option<String>,
    /// That of instants with no offset: the session's if one was asked for, and otherwise the job's.
    zone: TimeZone,
}

impl CheckColumn {
    pub fn new(relation: &Relation, name: &str, zone: TimeZone) -> Result<Self> {
        let position = relation.position(name)?;
        let column = &relation.columns[position];
        let is_instant = match relation.dialect {
            Dialect::Postgres => column.sql_type.ends_with("with time zone"),
            Dialect::MySql => column.sql_type.starts_with("timestamp"),
            Dialect::Sqlite => false,
            _ => {
                matches!(column.data_type(), DataType::Timestamp(_, Some(_)))
                    || column.sql_type.to_lowercase().ends_with("zone")
                    || column.sql_type.starts_with("datetimeoffset")
            }
        };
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
            comparable_time: (relation.dialect == Dialect::Sqlite && kind != Kind::Number)
                .then(|| crate::db::sqlite::comparable_time(column)),
            zone,
        })
    }

    /// As a user, a manifest or the database spells it.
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

    /// As Sqoop spells it. An instant has its offset if `with_offset`, or if it would be ambiguous without.
    pub fn spell(&self, position: &Position, with_offset: bool) -> String {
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
        let name = self.dialect.quote(&self.name);
        match (self.dialect, self.kind) {
            // The session's zone would make two instants of an autumn night look alike.
            (Dialect::MySql, Kind::Instant) => format!("UNIX_TIMESTAMP({name})"),
            _ if let Some(sql) = &self.comparable_time => sql.clone(),
            (Dialect::Trino, Kind::Instant) => format!("at_timezone({name}, 'UTC')"),
            // How its `datetime` compares with finer types depends on the database's compatibility level.
            (Dialect::SqlServer, Kind::Timestamp) => format!("CAST({name} AS datetime2)"),
            _ => name,
        }
    }

    /// SQL for the rows whose value cannot be set against a cursor: NULL, a zero date, NaN, or a time that SQLite cannot
    /// read. It is never NULL itself.
    pub fn unordered(&self) -> String {
        let name = self.dialect.quote(&self.name);
        let others = match (self.dialect, self.kind, self.jdbc_type) {
            (Dialect::Postgres, Kind::Number, jdbc::DOUBLE) => {
                format!(" OR {name} >= 'Infinity' OR {name} <= '-Infinity'")
            }
            (Dialect::Postgres, Kind::Number, jdbc::NUMERIC) => format!(" OR {name} >= 'NaN'"),
            (_, Kind::Number, _) => String::new(),
            (Dialect::Sqlite, ..) => format!(" OR {} IS NULL", self.value_sql()),
            // A time that no TIMESTAMP has would match nothing, or be warned of.
            (Dialect::MySql, Kind::Instant, _) => format!(" OR {name} < FROM_UNIXTIME(1)"),
            (Dialect::Postgres | Dialect::MySql, ..) => format!(" OR {name} < '0001-01-01'"),
            _ => String::new(),
        };
        format!("({name} IS NULL{others})")
    }

    /// How far the database may be off when it compares two times, in microseconds.
    pub fn rounding(&self) -> i64 {
        if self.dialect == Dialect::Sqlite { 1000 } else { 0 }
    }

    /// SQL for the rows whose value compares so with `position`.
    pub fn compare(&self, operator: &str, position: &Position) -> String {
        let value = self.value_sql();
        let micros = match position {
            Position::Number(digits) => return format!("{value} {operator} {digits}"),
            Position::Micros(micros) => *micros,
        };
        let text = |micros: i64| wall(micros).strftime("%F %T.%6f").to_string();
        match (self.dialect, self.kind) {
            (Dialect::Postgres, Kind::Instant) => format!("{value} {operator} TIMESTAMPTZ '{}+00'", text(micros)),
            (Dialect::Postgres, _) => format!("{value} {operator} TIMESTAMP '{}'", text(micros)),
            (Dialect::MySql, Kind::Instant) => {
                let exact = format!("{value} {operator} {micros} * 0.000001");
                // The rough condition lets an index serve. It leaves room for a change of the clocks.
                let rough = (micros.saturating_sub(2 * HOUR) / SECOND).min(i32::MAX.into());
                match operator.starts_with('>') && micros > 2 * DAY {
                    true => format!("{} >= FROM_UNIXTIME({rough}) AND {exact}", self.dialect.quote(&self.name)),
                    false => exact,
                }
            }
            (Dialect::MySql, _) => format!("{value} {operator} CAST('{}' AS DATETIME(6))", text(micros)),
            (Dialect::Sqlite, _) => format!("{value} {operator} '{}'", wall(micros).strftime("%F %T.%3f")),
            (dialect, kind) => {
                // The column may have finer digits, and a position stands for all values within its microsecond.
                let (operator, micros) = match operator {
                    ">" => (">=", micros.saturating_add(1)),
                    "<=" => ("<", micros.saturating_add(1)),
                    _ => (operator, micros),
                };
                let bound = match kind {
                    Kind::Date => wall(micros.saturating_add(DAY - 1)).date().to_string(),
                    // MySQL's session is in UTC, and it takes no offset.
                    Kind::Instant if dialect.grammar() != Dialect::MySql => text(micros) + " +00:00",
                    _ => text(micros),
                };
                let value = if dialect == Dialect::Trino { dialect.quote(&self.name) } else { value };
                format!("{value} {operator} {}", dialect.literal(&dialect.moment(bound, kind == Kind::Instant)))
            }
        }
    }

    pub async fn clock(&self, database: &mut dyn Database) -> Result<Clock> {
        // UTC, then the server's own zone now and in an hour.
        let sql = match self.dialect.grammar() {
            Dialect::Postgres => {
                "SELECT t AT TIME ZONE 'UTC', t AT TIME ZONE reset_val, (t + interval '1 hour') AT TIME ZONE reset_val \
                 FROM pg_catalog.clock_timestamp() t, pg_catalog.pg_settings WHERE name = 'TimeZone'"
            }
            Dialect::MySql => {
                "SELECT UTC_TIMESTAMP(6), CONVERT_TZ(UTC_TIMESTAMP(6), '+00:00', @@global.time_zone), \
                 CONVERT_TZ(UTC_TIMESTAMP(6) + INTERVAL 1 HOUR, '+00:00', @@global.time_zone)"
            }
            Dialect::Sqlite => {
                "SELECT datetime('now', 'subsec'), datetime('now', 'localtime', 'subsec'), \
                 datetime('now', '+1 hour', 'localtime', 'subsec')"
            }
            Dialect::Oracle => "SELECT SYS_EXTRACT_UTC(SYSTIMESTAMP), CAST(SYSTIMESTAMP AS TIMESTAMP) FROM DUAL",
            Dialect::SqlServer => "SELECT SYSUTCDATETIME(), SYSDATETIME()",
            Dialect::Trino => "SELECT CAST(at_timezone(current_timestamp(6), 'UTC') AS timestamp(6))",
            // Products have no common way to tell the time, so this machine's stands in.
            _ => "",
        };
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
        if self.dialect.is_foreign() && self.kind != Kind::Number {
            return times::moment(text).map_or_else(|| self.parse(text), |(micros, _)| Ok(Position::Micros(micros)));
        }
        if (self.dialect, self.kind) != (Dialect::MySql, Kind::Instant) {
            return self.parse(text);
        }
        let (seconds, fraction) = text.split_once('.').unwrap_or((text, ""));
        let micros = format!("{seconds}{fraction:0<6.6}").parse().map_err(|_| Error::protocol("a malformed time"))?;
        Ok(Position::Micros(micros))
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
fn wall(micros: i64) -> DateTime {
    EPOCH.saturating_add(SignedDuration::from_micros(micros)).max(DateTime::constant(1, 1, 1, 0, 0, 0, 0))
}
