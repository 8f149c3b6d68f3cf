//! SQLite's dialect.

mod write;

use std::fmt;

use arrow::datatypes::DataType;
use async_trait::async_trait;

use crate::Result;
use crate::db::check::{CheckColumn, CheckSql, Kind, Position, cube_hash, wall};
use crate::db::definition::Catalog;
use crate::db::dialect::{Access, Capabilities, Connector, Grammar, Namespace, Parts, Syntax, hex};
use crate::db::parameters::Parameter;
use crate::db::scan::ScanSql;
use crate::db::split::{Key, SplitSql, Style};
use crate::db::write::WriteConnection;
use crate::db::{Activity, Column, Database, Dialect, Endpoint, Origin, Relation, Value, url};

pub const SQLITE: Dialect = Dialect::new(&PARTS);

static PARTS: Parts = Parts {
    capabilities: Capabilities {
        access: Access::File,
        namespace: Namespace::File,
        has_untyped_times: true,
        rows_per_insert: 100,
        ..Capabilities::CAUTIOUS
    },
    syntax: &Sql,
    scan: &Sql,
    split: &Sql,
    check: &Sql,
    catalog: &Sql,
    load: &Sql,
    tables: Some(&Sql),
    ..Parts::standard("SQLite", &Sql)
};

/// It implements the traits of the dialect.
struct Sql;

#[async_trait]
impl Connector for Sql {
    fn parse(&self, scheme: &str, rest: &str) -> Option<Result<Endpoint>> {
        let parse = |address: &str| {
            let path = address.strip_prefix("//").or(address.strip_prefix("file:")).unwrap_or(address);
            Ok(Endpoint::new(SQLITE, Vec::new(), path.to_owned()))
        };
        (scheme == "sqlite").then(|| url::with_parameters(rest, parse))
    }

    fn format(&self, endpoint: &Endpoint, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sqlite:{}", endpoint.database)
    }

    fn file_of<'a>(&self, formatted: &'a str) -> Option<&'a str> {
        formatted.strip_prefix("sqlite:")
    }

    fn apply(&self, endpoint: &mut Endpoint, parameter: &Parameter<'_>) -> Result<bool> {
        let is_mode = parameter.setting == "mode" && ["ro", "rw", "rwc"].contains(&parameter.value);
        if is_mode {
            endpoint.is_read_only = parameter.value == "ro";
        }
        Ok(is_mode)
    }

    async fn connect(&self, endpoint: &Endpoint) -> Result<Box<dyn Database>> {
        Ok(Box::new(super::Sqlite::open(endpoint)?))
    }

    async fn connect_to_write(&self, endpoint: &Endpoint, _: Option<&'static str>) -> Result<Box<dyn WriteConnection>> {
        Ok(Box::new(super::writer::SqliteWriter::open(endpoint)?))
    }
}

impl Syntax for Sql {
    fn grammar(&self) -> Grammar {
        let clock = "SELECT datetime('now', 'subsec'), datetime('now', 'localtime', 'subsec'), \
                     datetime('now', '+1 hour', 'localtime', 'subsec')";
        Grammar {
            // An unknown name in double quotes would be read as a string.
            quotes: ('`', '`'),
            has_square_quotes: true,
            has_limit: true,
            random_fraction: "((random() & 1073741823) / 1073741824.0)",
            clock: Some(clock),
            ..Grammar::STANDARD
        }
    }

    fn escaped_string(&self, text: &str, _: &str) -> Option<String> {
        text.contains('\0').then(|| format!("CAST(X'{}' AS TEXT)", hex(text.as_bytes())))
    }

    fn moment(&self, _: &str, _: bool, _: bool) -> Option<String> {
        None
    }
}

impl ScanSql for Sql {
    fn compares_as_read(&self, relation: &Relation, position: usize) -> bool {
        relation.columns[position].expression.is_none()
    }

    /// Its other types are text or floats underneath.
    fn exact_literal(&self, column: &Column, value: &str) -> Option<String> {
        (column.data_type() == &DataType::Int64).then(|| value.to_owned())
    }

    /// Any value can be in any column.
    fn always_fits(&self, _: &Column) -> bool {
        false
    }
}

impl SplitSql for Sql {
    fn style(&self, _: &Key, _: &[Value]) -> Style {
        Style::Plain
    }
}

impl CheckSql for Sql {
    fn is_instant(&self, _: &Column) -> bool {
        false
    }

    fn value(&self, column: &Column, kind: Kind) -> Option<String> {
        (kind != Kind::Number).then(|| super::times::comparable(column))
    }

    /// A time that it cannot read.
    fn unordered(&self, check: &CheckColumn, _: &str) -> Option<String> {
        (check.kind != Kind::Number).then(|| format!("{} IS NULL", check.value))
    }

    fn rounding(&self) -> i64 {
        1000
    }

    fn compare_time(&self, check: &CheckColumn, operator: &str, micros: i64) -> String {
        format!("{} {operator} '{}'", check.value, wall(micros).strftime("%F %T.%3f"))
    }

    fn parse_time(&self, check: &CheckColumn, text: &str) -> Result<Position> {
        check.parse(text)
    }

    fn hash(&self, names: &[String], are_integers: bool) -> Option<String> {
        cube_hash(names, are_integers, |of, by| format!("(({of}) % {by})"))
    }
}

#[async_trait]
impl Catalog for Sql {
    fn not_null_query(&self, relation: &Relation) -> Option<String> {
        let Origin::Table { name, .. } = &relation.origin else { return None };
        Some(format!("SELECT name FROM pragma_table_xinfo({}) WHERE `notnull`", relation.dialect.string(name)))
    }

    /// It has one writer at a time, so rows commit in the order in which they are written.
    async fn activity(&self, _: &mut dyn Database) -> Result<Activity> {
        Ok(Activity::default())
    }

    async fn scope(&self, _: &mut dyn Database, _: &Endpoint, _: bool) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}
