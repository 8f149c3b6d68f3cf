//! Finding a table by the name that a user typed. The server is asked for each reading of it in turn, which needs no
//! right to its catalog, and follows its own rules on synonyms and search paths.

use super::{Described, Session};
use crate::db::relation::no_such_table;
use crate::db::{Dialect, Origin};
use crate::{ErrorKind, Result};

/// Its catalog and its schema, as far as they are given, and then its own name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableName(pub Vec<String>);

impl TableName {
    /// Counted from the end: the name, the schema, the catalog.
    pub fn part(&self, index: usize) -> Option<&str> {
        self.0.iter().rev().nth(index).map(String::as_str)
    }

    pub fn name(&self) -> &str {
        self.part(0).unwrap_or_default()
    }

    pub fn sql(&self, dialect: Dialect) -> String {
        self.0.iter().map(|part| dialect.quote(part)).collect::<Vec<_>>().join(".")
    }

    pub fn origin(&self, dialect: Dialect) -> Origin {
        let (schema, name) = (self.part(1).unwrap_or_default().to_owned(), self.name().to_owned());
        Origin::Table { schema, name, sql: self.sql(dialect), is_view: false }
    }
}

pub fn find_table(session: &mut dyn Session, schema: Option<&str>, name: &str) -> Result<(TableName, Vec<Described>)> {
    let mut refusal = None;
    for table in readings(schema, name) {
        match session.describe(&format!("SELECT * FROM {}", table.sql(session.dialect()))) {
            Ok(columns) => return Ok((table, columns)),
            Err(error) if error.kind == ErrorKind::NotFound => {}
            Err(error) if error.kind == ErrorKind::Other => refusal = refusal.or(Some(error)),
            Err(error) => return Err(error),
        }
    }
    Err(match refusal {
        Some(error) => error.during(format_args!("cannot read table `{name}`")),
        None => no_such_table(name, &session.tables(schema).unwrap_or_default()),
    })
}

/// Cut at its dots, and then whole. Each is tried as it is, in capitals, and in small letters, but for quoted parts.
fn readings(schema: Option<&str>, name: &str) -> Vec<TableName> {
    let mut is_quoted = false;
    let at_dots = name.split(|c| {
        is_quoted ^= matches!(c, '"' | '`' | '[' | ']');
        c == '.' && !is_quoted
    });
    let mut readings = Vec::new();
    for parts in [at_dots.collect(), vec![name]] {
        for fold in [str::to_owned, str::to_uppercase, str::to_lowercase] {
            let as_stored = |part: &str| {
                let inner = |(open, close)| part.strip_prefix(open)?.strip_suffix(close);
                [('"', '"'), ('`', '`'), ('[', ']')]
                    .into_iter()
                    .find_map(inner)
                    .map_or_else(|| fold(part), str::to_owned)
            };
            let schema = schema.filter(|_| parts.len() == 1);
            let reading = TableName(schema.into_iter().chain(parts.iter().copied()).map(as_stored).collect());
            if !readings.contains(&reading) {
                readings.push(reading);
            }
        }
    }
    readings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::oracle::dialect::ORACLE;

    fn tried(schema: Option<&str>, name: &str) -> Vec<String> {
        readings(schema, name).iter().map(|table| table.sql(ORACLE)).collect()
    }

    #[test]
    fn only_parts_without_quotes_are_folded() {
        assert_eq!(tried(Some("hr"), "emp"), [r#""hr"."emp""#, r#""HR"."EMP""#]);
        assert_eq!(tried(Some("x"), r#"hr."My.Emp""#)[..2], [r#""hr"."My.Emp""#, r#""HR"."My.Emp""#]);
        assert_eq!(tried(None, "[dbo].[Order Lines]")[0], r#""dbo"."Order Lines""#);
        assert!(tried(None, "a.b").contains(&r#""a.b""#.to_owned()));
    }
}
