//! Finding a key that another program stored in another spelling.
//!
//! SQLite compares times as text, so `03:04:05.000000` is not `03:04:05`. A function of the column would find it, but
//! with a scan for each row. So the column is read once for the few spellings that it has, and a key is looked up in each.

use std::collections::BTreeSet;

use arrow::datatypes::DataType;
use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::{failure, times, values};
use crate::db::Dialect;
use crate::db::write::TargetColumn;
use crate::{Error, Result};

/// Each is a few parameters of a statement, and a look into the index.
const MAX_SPELLINGS: usize = 500;
const DATE_LENGTH: usize = "2024-01-02".len();
const SECONDS_LENGTH: usize = "2024-01-02 03:04:05".len();

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Spelling {
    /// With its length up to the last digit of the clock, and what follows that.
    Time {
        separator: char,
        length: usize,
        offset_seconds: i32,
        suffix: String,
    },
    Boolean(bool, String),
}

/// SQL for each other spelling that the column's values have, from the one that is sent, for which each `?` stands.
pub fn spellings(connection: &Connection, table: &str, column: &TargetColumn) -> Result<Vec<String>> {
    if !matches!(column.data_type, DataType::Boolean | DataType::Date32 | DataType::Timestamp(..)) {
        return Ok(Vec::new());
    }
    let name = Dialect::Sqlite.quote(&column.name);
    let mut statement = connection.prepare(&format!("SELECT {name} FROM {table}")).map_err(failure)?;
    let (mut rows, mut found) = (statement.query([]).map_err(failure)?, BTreeSet::new());
    while let Some(row) = rows.next().map_err(failure)? {
        let value = row.get_ref(0).map_err(failure)?;
        let is_time = column.data_type != DataType::Boolean;
        let cannot_match = |reason: String| {
            Error::new(format!("the key `{}` {reason}, so its times cannot be matched", column.name))
                .help("store them all as text in one spelling, as SQLite's datetime() gives it")
        };
        match (value, value.as_str()) {
            (_, Ok(text)) if is_time => found.extend(Spelling::of_time(text, &column.data_type)),
            (_, Ok(word)) => {
                found.extend(values::boolean(value).map(|truth| Spelling::Boolean(truth, word.to_owned())))
            }
            (ValueRef::Integer(_) | ValueRef::Real(_), _) if is_time => {
                return Err(cannot_match(format!(
                    "holds numbers of an unknown unit, such as {}",
                    values::spell(value)
                )));
            }
            _ => {}
        }
        if found.len() > MAX_SPELLINGS {
            return Err(cannot_match(format!("has more than {MAX_SPELLINGS} spellings")));
        }
    }
    Ok(found.iter().map(Spelling::sql).collect())
}

impl Spelling {
    /// `None` for what is no time, or is spelled as an export spells it.
    fn of_time(text: &str, data_type: &DataType) -> Option<Self> {
        let clock = text.as_bytes().get(DATE_LENGTH + 1..).unwrap_or_default();
        let digits = clock.iter().take_while(|byte| byte.is_ascii_digit() || b":.".contains(byte)).count();
        let length = text.len().min(DATE_LENGTH + 1 + digits);
        let (separator, suffix) = (text.get(DATE_LENGTH..)?.chars().next().unwrap_or(' '), text.get(length..)?);
        let is_own = match data_type {
            DataType::Date32 => length == DATE_LENGTH,
            _ => separator == ' ' && (length == SECONDS_LENGTH || (length > SECONDS_LENGTH && !text.ends_with('0'))),
        };
        if is_own && suffix.is_empty() {
            return None;
        }
        let offset_seconds = times::read(text)?.1.map_or(0, |offset| offset.seconds());
        Some(Self::Time { separator, length, offset_seconds, suffix: suffix.to_owned() })
    }

    /// It is NULL for a value that has no such spelling.
    fn sql(&self) -> String {
        // A question mark in it would be taken for a parameter.
        let literal = |text: &str| Dialect::Sqlite.string(text).replace('?', "' || char(63) || '");
        match self {
            Self::Boolean(truth, word) => format!("CASE ? WHEN {} THEN {} END", u8::from(*truth), literal(word)),
            Self::Time { separator, length, offset_seconds, suffix } => {
                let format = literal(&format!("%Y-%m-%d{separator}%H:%M:%S."));
                let seconds = format!("strftime({format}, substr(?, 1, {SECONDS_LENGTH}), '{offset_seconds} seconds')");
                let whole = format!("{seconds} || substr(?, {}) || '000000000'", SECONDS_LENGTH + 2);
                let loses_nothing = format!("trim(substr({whole}, {}), ' :.0') = ''", length + 1);
                format!("CASE WHEN {loses_nothing} THEN substr({whole}, 1, {length}) || {} END", literal(suffix))
            }
        }
    }
}
