//! Trino's dialect.

use std::fmt;

use async_trait::async_trait;

use crate::Result;
use crate::db::check::{CheckColumn, CheckSql, Kind, compare_literally};
use crate::db::dialect::{Capabilities, Connector, Grammar, Namespace, Parts, Syntax};
use crate::db::parameters::Parameter;
use crate::db::textual::{Described, TextSource, Textual, form};
use crate::db::{Column, Database, Dialect, Endpoint, Value, url};

pub const TRINO: Dialect = Dialect::new(&PARTS);

static PARTS: Parts = Parts {
    capabilities: Capabilities { namespace: Namespace::DatabaseAndSchema, ..Capabilities::CAUTIOUS },
    syntax: &Sql,
    check: &Sql,
    text: &Sql,
    ..Parts::standard("Trino", &Sql)
};

/// It implements the traits of the dialect.
struct Sql;

#[async_trait]
impl Connector for Sql {
    fn parse(&self, scheme: &str, rest: &str) -> Option<Result<Endpoint>> {
        (scheme == "trino").then(|| url::parse_regular(TRINO, rest, 8080))
    }

    fn format(&self, endpoint: &Endpoint, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        url::format_regular("trino", endpoint, f)
    }

    fn apply(&self, endpoint: &mut Endpoint, parameter: &Parameter<'_>) -> Result<bool> {
        match parameter.lower_name().as_str() {
            "ssl" | "sslverification" | "source" | "clienttags" | "sessionproperties" => endpoint.keep(parameter),
            name @ ("ssltruststorepath" | "ssltruststorepassword" | "sslkeystorepath" | "sslkeystorepassword") => {
                endpoint.apply_parameter(&name.replace("ssl", "").replace("path", ""), parameter.value)?
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    async fn connect(&self, endpoint: &Endpoint) -> Result<Box<dyn Database>> {
        Ok(Box::new(
            Textual::connect(endpoint, |endpoint, role| Ok(Box::new(super::Trino::open(endpoint, role)?))).await?,
        ))
    }
}

impl Syntax for Sql {
    fn grammar(&self) -> Grammar {
        Grammar {
            names_by_position: true,
            order_needs_offset: true,
            has_limit: true,
            clock: Some("SELECT CAST(at_timezone(current_timestamp(6), 'UTC') AS timestamp(6))"),
            ..Grammar::STANDARD
        }
    }
}

impl CheckSql for Sql {
    fn value(&self, column: &Column, kind: Kind) -> Option<String> {
        (kind == Kind::Instant).then(|| format!("at_timezone({}, 'UTC')", TRINO.quote(&column.name)))
    }

    fn compare_time(&self, check: &CheckColumn, operator: &str, micros: i64) -> String {
        compare_literally(check, &TRINO.quote(&check.name), operator, micros)
    }
}

impl TextSource for Sql {
    /// It answers while it works.
    fn times_itself(&self) -> bool {
        true
    }

    /// It compares no other type with a string.
    fn other_value(&self, column: &Described, text: String) -> Value {
        match column.form.0 {
            form::Kind::Text => Value::Text(text),
            _ => Value::Typed { sql: format!("CAST({} AS {})", TRINO.string(&text), column.sql_type), text },
        }
    }
}
