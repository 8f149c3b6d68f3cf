//! Trino, through its HTTP protocol.

mod client;
pub mod dialect;
mod pages;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::db::split::Split;
use crate::db::textual::catalog::TableName;
use crate::db::textual::form::{Kind, name_and_sizes};
use crate::db::textual::{Described, Form, Role, Rows, Session, bridge};
use crate::db::{Dialect, Endpoint, Reply, Scan, Value};
use crate::trino::dialect::TRINO;
use crate::{Error, Result};
use client::Client;
use pages::Pages;

pub struct Trino(Client);

impl Trino {
    pub(super) fn open(endpoint: &Endpoint, role: Role) -> Result<Self> {
        let mut trino = Self(Client::new(endpoint)?);
        // The protocol has no login but a statement.
        if role == Role::Planner {
            trino.answer("SELECT 1")?;
        }
        Ok(trino)
    }

    fn read_pages(&self, sql: &str, scan: &Scan, rows: &mut Rows) -> Result<()> {
        let next_field = |pages: &mut Pages<'_>, is_binary, out: &mut _| match is_binary {
            true => bridge::copy::<Vec<u8>, _>(pages, out),
            false => bridge::copy::<String, _>(pages, out),
        };
        bridge::pump(Pages::new(&self.0, sql), scan, rows, next_field, |error| error)
    }
}

impl Session for Trino {
    fn dialect(&self) -> Dialect {
        TRINO
    }

    fn run(&mut self, sql: &str, on_reply: &mut dyn FnMut(Reply) -> Result<()>) -> Result<()> {
        let (mut pages, mut columns) = (Pages::new(&self.0, sql.trim_end_matches([';', ' ', '\n'])), Vec::new());
        let mut changed = None;
        while let Some(page) = pages.next_page()? {
            if page.update_type.is_some() {
                changed = page.update_count.or(changed).or(Some(0));
                continue;
            }
            if columns.is_empty() && page.columns.is_some() {
                columns = page.described();
                on_reply(Reply::Columns(columns.iter().map(Described::heading).collect()))?;
            }
            let value = |(value, column): (_, &Described)| {
                pages::text(value).map(|text| match column.form.0 {
                    Kind::Binary => binary(&text).map(Value::Bytes),
                    _ => Ok(column.value(TRINO, text)),
                })
            };
            for row in page.data.unwrap_or_default() {
                let values = row.into_iter().zip(&columns).map(|cell| value(cell).transpose());
                on_reply(Reply::Row(values.collect::<Result<_>>()?))?;
            }
        }
        changed.map_or(Ok(()), |rows| on_reply(Reply::Changed(rows)))
    }

    fn describe(&mut self, query: &str) -> Result<Vec<Described>> {
        let (mut pages, mut columns) = (Pages::new(&self.0, &format!("SELECT * FROM ({query}\n) LIMIT 0")), Vec::new());
        while let Some(page) = pages.next_page()? {
            columns = if page.columns.is_some() { page.described() } else { columns };
        }
        Ok(columns)
    }

    fn read(&mut self, scan: &Scan, split: &Split, rows: &mut Rows) -> Result<()> {
        self.read_pages(&scan.sql(split), scan, rows)
    }

    fn tables(&mut self, schema: Option<&str>) -> Result<Vec<String>> {
        let schema = schema.map_or("current_schema".to_owned(), |schema| TRINO.string(&schema.to_lowercase()));
        let sql = format!(
            "SELECT table_name FROM information_schema.tables \
             WHERE table_schema = {schema} AND table_type = 'BASE TABLE' ORDER BY 1"
        );
        Ok(self.answer(&sql)?.first_column())
    }

    fn databases(&mut self) -> Result<Vec<String>> {
        Ok(self.answer("SHOW CATALOGS")?.first_column())
    }

    fn primary_key(&mut self, _: &TableName) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

fn binary(text: &str) -> Result<Vec<u8>> {
    BASE64_STANDARD.decode(text).map_err(|_| Error::protocol("binary that is not Base64"))
}

/// Most types are exact in its JSON as they are.
fn form(sql_type: &str) -> Form {
    let (name, sizes) = name_and_sizes(sql_type);
    let plain = |kind| (kind, None);
    match name.as_str() {
        _ if ["array(", "map(", "row("].iter().any(|start| sql_type.starts_with(start))
            && is_cast_to_json(sql_type) =>
        {
            (Kind::Other, Some(|name| format!("IF({name} IS NOT NULL, json_format(CAST({name} AS json)))")))
        }
        "boolean" => plain(Kind::Boolean),
        "tinyint" => plain(Kind::Integer(8)),
        "smallint" => plain(Kind::Integer(16)),
        "integer" => plain(Kind::Integer(32)),
        "bigint" => plain(Kind::Integer(64)),
        "decimal" => plain(Kind::decimal(&sizes)),
        // It writes a real with seven digits, and a JSON parser may be off by one in the last place.
        "real" => (Kind::Float32, Some(|name| format!("CAST(CAST({name} AS double) AS varchar)"))),
        "double" => (Kind::Float64, Some(|name| format!("CAST({name} AS varchar)"))),
        "date" => plain(Kind::Date),
        "time" => plain(Kind::Time),
        "timestamp" => plain(Kind::Timestamp),
        // With the name of a zone, an hour that comes twice would be ambiguous.
        "timestamp with time zone" => (Kind::Instant, Some(|name| format!("({name} AT TIME ZONE 'UTC')"))),
        "varchar" | "char" => plain(Kind::Text),
        "varbinary" => plain(Kind::Binary),
        _ => plain(Kind::Other),
    }
}

/// The cast gives a row's fields their names, but takes only some types. Without it, floats might not stay exact.
fn is_cast_to_json(sql_type: &str) -> bool {
    let has = |name: &str| {
        let is_whole = |(at, _): (usize, &str)| {
            sql_type[..at].ends_with(['(', ' ']) && sql_type[at + name.len()..].starts_with(['(', ')', ','])
        };
        sql_type.match_indices(name).any(is_whole)
    };
    let has_time_as_key = sql_type.contains("map(date") || sql_type.contains("map(time");
    let refused = ["varbinary", "char", "time", "zone", "uuid", "ipaddress", "to second", "to month"];
    has("double") || has("real") || !(has_time_as_key || refused.into_iter().any(has))
}
