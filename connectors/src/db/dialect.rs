//! The only place where names and values are written into SQL.

use std::fmt;

use super::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Postgres,
    MySql,
    Sqlite,
}

impl Dialect {
    /// Whether it is a server that sqarrow speaks to itself, and can keep tables of its own in.
    pub fn is_native_server(self) -> bool {
        matches!(self, Self::Postgres | Self::MySql)
    }

    pub fn quote(self, name: &str) -> String {
        match self {
            Self::Postgres => format!("\"{}\"", name.replace('"', "\"\"")),
            // SQLite reads an unknown name in double quotes as a string.
            Self::MySql | Self::Sqlite => format!("`{}`", name.replace('`', "``")),
        }
    }

    /// A string that means the same whatever the session's rules on backslashes are.
    pub fn string(self, text: &str) -> String {
        let doubled = text.replace('\'', "''");
        match self {
            Self::Postgres if text.contains('\\') => format!("E'{}'", doubled.replace('\\', "\\\\")),
            Self::MySql if text.contains(['\\', '\0']) => format!("_utf8mb4 X'{}'", hex(text.as_bytes())),
            Self::Sqlite if text.contains('\0') => format!("CAST(X'{}' AS TEXT)", hex(text.as_bytes())),
            _ => format!("'{doubled}'"),
        }
    }

    pub fn literal(self, value: &Value) -> String {
        match (value, self) {
            (Value::Number(digits), _) => digits.clone(),
            (Value::Text(text), _) => self.string(text),
            (Value::Bytes(bytes), Self::Postgres) => format!("E'\\\\x{}'", hex(bytes)),
            (Value::Bytes(bytes), _) => format!("X'{}'", hex(bytes)),
        }
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Postgres => "PostgreSQL",
            Self::MySql => "MySQL",
            Self::Sqlite => "SQLite",
        })
    }
}

pub(super) fn hex(bytes: &[u8]) -> String {
    let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
    bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect()
}

#[cfg(test)]
mod tests {
    use super::Dialect::*;

    #[test]
    fn quotes_and_backslashes_stay_inside() {
        assert_eq!(Postgres.quote(r#"a"b"#), r#""a""b""#);
        assert_eq!(MySql.quote("a`b"), "`a``b`");
        assert_eq!(Postgres.string(r"o'\"), r"E'o''\\'");
        assert_eq!(MySql.string(r"'\"), "_utf8mb4 X'275c'");
        assert_eq!(Sqlite.string(r"o'\"), r"'o''\'");
    }
}
