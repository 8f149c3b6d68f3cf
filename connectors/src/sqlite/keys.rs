//! Finding a key that another program stored in another notation.
//!
//! SQLite compares times as text, so `03:04:05.000000` is not `03:04:05`. A function of the column would find it, but
//! with a scan for each row. So the column is read once for the few notations that it has, and a key is looked up in each.

use std::collections::BTreeSet;

use arrow::datatypes::DataType;
use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::{failure, times, values};
use crate::db::write::{Kind, TargetColumn};
use crate::sqlite::dialect::SQLITE;
use crate::{Error, Result};

/// Each is a few parameters of a statement, and a look into the index.
const MAX_SPELLINGS: usize = 500;
const DATE_LENGTH: usize = "2024-01-02".len();
const SECONDS_LENGTH: usize = "2024-01-02 03:04:05".len();

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Notation {
    /// With its length up to the last digit of the clock, and what follows that.
    Time {
        separator: char,
        point: char,
        length: usize,
        offset_seconds: i32,
        suffix: String,
    },
    /// A time in a column that is sent as text, such as `time`. Its seconds end at `seconds_end`, and its digits at `length`.
    Clock {
        seconds_end: usize,
        length: usize,
        suffix: String,
    },
    Boolean(bool, String),
    Uuid {
        is_upper_case: bool,
        has_dashes: bool,
    },
    /// In a column with no type, for which digits are sent as text.
    Number,
}

/// SQL for each other notation that the column's values have, from the one that is sent, for which each `?` stands.
pub fn notations(connection: &Connection, table: &str, column: &TargetColumn) -> Result<Vec<String>> {
    let is_text = column.data_type == DataType::Utf8;
    let (is_uuid, is_untyped) = (matches!(column.kind, Kind::Uuid), is_text && column.limits.takes_any_type);
    let is_clock = is_text && column.sql_type.to_lowercase().contains("time");
    let is_time = matches!(column.data_type, DataType::Date32 | DataType::Timestamp(..));
    if !(is_time || is_clock || is_uuid || is_untyped || column.data_type == DataType::Boolean) {
        return Ok(Vec::new());
    }
    let name = SQLITE.quote(&column.name);
    let mut statement = connection.prepare(&format!("SELECT {name} FROM {table}")).map_err(failure)?;
    let (mut rows, mut found) = (statement.query([]).map_err(failure)?, BTreeSet::new());
    while let Some(row) = rows.next().map_err(failure)? {
        let value = row.get_ref(0).map_err(failure)?;
        let cannot_match = |reason: String| {
            Error::new(format!("the key `{}` {reason}, so its times cannot be matched", column.name))
                .help("store them all as text in one spelling, as SQLite's datetime() gives it")
        };
        match (value, value.as_str()) {
            (_, Ok(text)) if is_time => found.extend(Notation::of_time(text, &column.data_type)),
            (_, Ok(text)) if is_clock => found.extend(Notation::of_clock(text)),
            (_, Ok(text)) if is_uuid => found.extend(Notation::of_uuid(text)),
            (ValueRef::Integer(_) | ValueRef::Real(_), _) if is_untyped => found.extend([Notation::Number]),
            (_, Ok(word)) if !is_text => {
                found.extend(values::boolean(value).map(|truth| Notation::Boolean(truth, word.to_owned())))
            }
            (ValueRef::Integer(_) | ValueRef::Real(_), _) if is_time => {
                return Err(cannot_match(format!(
                    "holds numbers of an unknown unit, such as {}",
                    values::format(value)
                )));
            }
            _ => {}
        }
        if found.len() > MAX_SPELLINGS {
            return Err(cannot_match(format!("has more than {MAX_SPELLINGS} spellings")));
        }
    }
    Ok(found.iter().map(Notation::sql).collect())
}

impl Notation {
    /// `None` for what is no time, or is written as an export writes it.
    fn of_time(text: &str, data_type: &DataType) -> Option<Self> {
        let clock = text.as_bytes().get(DATE_LENGTH + 1..).unwrap_or_default();
        let digits = clock.iter().take_while(|byte| byte.is_ascii_digit() || b":.,".contains(byte)).count();
        let length = text.len().min(DATE_LENGTH + 1 + digits);
        let (separator, suffix) = (text.get(DATE_LENGTH..)?.chars().next().unwrap_or(' '), text.get(length..)?);
        let is_own = match data_type {
            DataType::Date32 => length == DATE_LENGTH,
            _ => separator == ' ' && (length == SECONDS_LENGTH || (length > SECONDS_LENGTH && !text.ends_with('0'))),
        };
        let point = if text.get(SECONDS_LENGTH..).is_some_and(|rest| rest.starts_with(',')) { ',' } else { '.' };
        if is_own && point == '.' && suffix.is_empty() {
            return None;
        }
        let offset_seconds = times::read(text)?.1.map_or(0, |offset| offset.seconds());
        Some(Self::Time { separator, point, length, offset_seconds, suffix: suffix.to_owned() })
    }

    fn of_clock(text: &str) -> Option<Self> {
        let colon = text.find(':').filter(|_| text.is_ascii())?;
        let length = colon + text[colon..].bytes().take_while(|byte| matches!(byte, b'0'..=b':' | b'.')).count();
        Some(Self::Clock { seconds_end: colon + ":04:05".len(), length, suffix: text[length..].to_owned() })
    }

    fn of_uuid(text: &str) -> Option<Self> {
        let is_upper_case = text.contains(|c: char| c.is_ascii_uppercase());
        matches!(text.len(), 32 | 36).then_some(Self::Uuid { is_upper_case, has_dashes: text.len() == 36 })
    }

    /// It is NULL for a value that has no such notation.
    fn sql(&self) -> String {
        // A question mark in it would be taken for a parameter.
        let literal = |text: &str| SQLITE.string(text).replace('?', "' || char(63) || '");
        match self {
            Self::Boolean(truth, word) => format!("CASE ? WHEN {} THEN {} END", u8::from(*truth), literal(word)),
            Self::Number => "CASE WHEN CAST(CAST(? AS NUMERIC) AS TEXT) = ? THEN CAST(? AS NUMERIC) END".to_owned(),
            Self::Uuid { is_upper_case, has_dashes } => {
                let digits = format!("{}(replace(?, '-', ''))", if *is_upper_case { "upper" } else { "lower" });
                let groups = ["1, 8", "9, 4", "13, 4", "17, 4", "21"].map(|part| format!("substr({digits}, {part})"));
                if *has_dashes { groups.join(" || '-' || ") } else { digits }
            }
            Self::Clock { seconds_end, length, suffix } => {
                let (clock, suffix) = (format!("substr(?, 1, length(?) - {})", suffix.len()), literal(suffix));
                let fraction = format!("substr({clock}, {})", seconds_end + 2);
                let whole = format!("substr({clock} || ':00', 1, {seconds_end}) || '.' || {fraction} || '000000000'");
                format!(
                    "CASE WHEN {clock} || {suffix} = ? AND substr({clock}, {}, 1) IN ('', '.') \
                     AND trim(substr({whole}, {}), ':.0') = '' THEN substr({whole}, 1, {length}) || {suffix} END",
                    seconds_end + 1,
                    length + 1
                )
            }
            Self::Time { separator, point, length, offset_seconds, suffix } => {
                let format = literal(&format!("%Y-%m-%d{separator}%H:%M:%S{point}"));
                let seconds = format!("strftime({format}, substr(?, 1, {SECONDS_LENGTH}), '{offset_seconds} seconds')");
                let whole = format!("{seconds} || substr(?, {}) || '000000000'", SECONDS_LENGTH + 2);
                let loses_nothing = format!("trim(substr({whole}, {}), ' :.,0') = ''", length + 1);
                format!("CASE WHEN {loses_nothing} THEN substr({whole}, 1, {length}) || {} END", literal(suffix))
            }
        }
    }
}
