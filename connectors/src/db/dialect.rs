//! The only place where names and values are written into SQL.

use std::fmt;

use super::Value;
use super::relation::has_word;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Postgres,
    MySql,
    Sqlite,
    Oracle,
    SqlServer,
    Trino,
    Odbc(Product),
    /// It has no SQL.
    Mainframe,
}

/// What is behind an ODBC driver, if not Oracle or SQL Server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Product {
    Postgres,
    MySql,
    /// With the character that quotes its names.
    Other(char),
}

impl Dialect {
    /// Whether it is a server that sqarrow speaks to itself, and can keep tables of its own in.
    pub fn is_native_server(self) -> bool {
        matches!(self, Self::Postgres | Self::MySql)
    }

    /// Whether it is reached through others' drivers.
    pub fn is_foreign(self) -> bool {
        !matches!(self, Self::Postgres | Self::MySql | Self::Sqlite)
    }

    /// The dialect whose SQL it has, however it is reached.
    pub(super) fn grammar(self) -> Self {
        match self {
            Self::Odbc(Product::Postgres) => Self::Postgres,
            Self::Odbc(Product::MySql) => Self::MySql,
            other => other,
        }
    }

    pub fn quote(self, name: &str) -> String {
        let (open, close) = match self.grammar() {
            // SQLite reads an unknown name in double quotes as a string.
            Self::MySql | Self::Sqlite => ('`', '`'),
            Self::SqlServer => ('[', ']'),
            Self::Odbc(Product::Other(quote)) => (quote, quote),
            _ => ('"', '"'),
        };
        format!("{open}{}{close}", name.replace(close, &format!("{close}{close}")))
    }

    /// A string that means the same whatever the session's rules on backslashes are.
    pub fn string(self, text: &str) -> String {
        let doubled = text.replace('\'', "''");
        match self.grammar() {
            Self::Postgres if text.contains('\\') => format!("E'{}'", doubled.replace('\\', "\\\\")),
            Self::MySql if text.contains(['\\', '\0']) => format!("_utf8mb4 X'{}'", hex(text.as_bytes())),
            Self::Sqlite if text.contains('\0') => format!("CAST(X'{}' AS TEXT)", hex(text.as_bytes())),
            // It drops a backslash and a line break after it, so it is given one pair to drop.
            Self::SqlServer => format!("N'{}'", doubled.replace("\\\n", "\\\\\n\n").replace("\\\r\n", "\\\\\r\n\r\n")),
            _ => format!("'{doubled}'"),
        }
    }

    pub fn literal(self, value: &Value) -> String {
        match (value, self.grammar()) {
            (Value::Number(sql) | Value::Typed { sql, .. }, _) => sql.clone(),
            (Value::Text(text), _) => self.string(text),
            (Value::Bytes(bytes), Self::Postgres) => format!("E'\\\\x{}'", hex(bytes)),
            (Value::Bytes(bytes), Self::Oracle) => format!("HEXTORAW('{}')", hex(bytes)),
            (Value::Bytes(bytes), Self::SqlServer) => format!("0x{}", hex(bytes)),
            (Value::Bytes(bytes), _) => format!("X'{}'", hex(bytes)),
        }
    }

    /// `text` is a date, perhaps with a time of day and an offset, in ISO 8601 with spaces.
    pub(super) fn moment(self, text: String, has_offset: bool) -> Value {
        let (string, is_date) = (self.string(&text), !text.contains(':'));
        let sql = match self.grammar() {
            Self::Postgres | Self::MySql | Self::Sqlite => return Value::Text(text),
            Self::SqlServer => format!("CAST({string} AS {})", if has_offset { "datetimeoffset" } else { "datetime2" }),
            // The driver writes them in its product's own way.
            Self::Odbc(_) => format!("{{{} {string}}}", if is_date { "d" } else { "ts" }),
            _ => format!("{} {string}", if is_date { "DATE" } else { "TIMESTAMP" }),
        };
        Value::Typed { text, sql }
    }

    /// A table or a subquery under another name.
    pub(super) fn aliased(self, rows: &str, alias: &str) -> String {
        format!("{rows}{} {alias}", if self == Self::Oracle { "" } else { " AS" })
    }

    /// The line break ends any comment.
    pub(super) fn subquery(self, query: &str, alias: &str) -> String {
        // SQL Server refuses the order of a subquery that has no offset, and Trino forgets it.
        let needs_offset = matches!(self, Self::SqlServer | Self::Trino) && is_only_ordered(query);
        self.aliased(&format!("({query}{}\n)", if needs_offset { "\nOFFSET 0 ROWS" } else { "" }), alias)
    }

    /// `query` ends with ORDER BY.
    pub(super) fn first_rows(self, query: &str, count: u64) -> String {
        match self {
            Self::Oracle => format!("SELECT * FROM ({query}) WHERE ROWNUM <= {count}"),
            Self::SqlServer => format!("{query} OFFSET 0 ROWS FETCH NEXT {count} ROWS ONLY"),
            _ => format!("{query} LIMIT {count}"),
        }
    }

    /// A query that has a row if there is any in `from`, which is all that follows the word FROM.
    pub fn any_row(self, from: &str) -> String {
        match self.grammar() {
            Self::Postgres | Self::MySql | Self::Sqlite | Self::Trino => format!("SELECT 1 FROM {from} LIMIT 1"),
            _ => {
                let rows = self.subquery(&format!("SELECT 1 AS one FROM {from}"), "found");
                format!("SELECT {0} FROM {rows} HAVING {0} > 0", self.count("*"))
            }
        }
    }

    pub fn count(self, what: &str) -> String {
        format!("COUNT{}({what})", if self == Self::SqlServer { "_BIG" } else { "" })
    }
}

/// Whether a query has an ORDER BY of its own, and no limit on its rows.
fn is_only_ordered(query: &str) -> bool {
    let (mut depth, mut closer) = (0, None);
    let is_outermost = |&c: &char| {
        match (closer, c) {
            (Some(_), _) => closer = closer.filter(|&closer| closer != c),
            (_, '\'' | '"') => closer = Some(c),
            (_, '[') => closer = Some(']'),
            (_, '(') => depth += 1,
            (_, ')') => depth -= 1,
            _ => {}
        }
        depth == 0 && closer.is_none()
    };
    let outermost: String = query.chars().filter(is_outermost).collect();
    let has = |word| has_word(&outermost, word);
    has("order") && !["top", "offset", "limit", "fetch"].into_iter().any(has)
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Postgres => "PostgreSQL",
            Self::MySql => "MySQL",
            Self::Sqlite => "SQLite",
            Self::Oracle => "Oracle",
            Self::SqlServer => "SQL Server",
            Self::Trino => "Trino",
            Self::Odbc(_) => "ODBC",
            Self::Mainframe => "z/OS",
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
