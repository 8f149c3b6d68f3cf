//! PostgreSQL through ODBC.

use super::{OdbcSql, POSTGRES};
use crate::db::Endpoint;
use crate::db::column::Expression;
use crate::db::textual::catalog::TableName;
use crate::db::textual::form::Kind;
use crate::db::textual::odbc_product::{Alterations, OdbcProduct, Quirks, diagnostic};
use crate::db::textual::{Described, Form, Session};
use crate::db::write::{self, TargetColumn};
use crate::postgres::settings::{EXACT_VALUES, time_zone};
use crate::{Error, ErrorKind, Result};

impl OdbcProduct for OdbcSql {
    fn has_name(&self, name: &str) -> bool {
        name.contains("postgresql")
    }

    fn quirks(&self) -> Quirks {
        // A cursor, and no values changed or sizes guessed. It is sqarrow that rolls back after an error.
        let attributes = "UseDeclareFetch=1;Fetch=2000;BoolsAsChar=0;LFConversion=0;ByteaAsLongVarBinary=1;\
                          TextAsLongVarchar=1;UnknownsAsLongVarchar=1;UnknownSizes=1;NumericAs=-1;\
                          UseServerSidePrepare=1;Protocol=7.4-0";
        Quirks { attributes, reads_text_parameters: true, releases_savepoints: true, ..Quirks::NONE }
    }

    fn settings(&self, endpoint: &Endpoint) -> Vec<String> {
        // The encoding is the driver's to choose.
        let exact = EXACT_VALUES.into_iter().filter(|setting| !setting.starts_with("client_encoding"));
        exact.chain([time_zone(endpoint).as_str()]).map(|setting| format!("SET {setting}")).collect()
    }

    fn failure(&self, state: &str, _: i32, message: &str) -> Option<Error> {
        let help = "grant this account the privilege; where row security may hide rows, use an account with \
                    BYPASSRLS, or take only the rows that the policies allow, with [[allow-loss]] row_security";
        (state == "42501").then(|| diagnostic(state, message, (ErrorKind::Other, help)))
    }

    fn databases_query(&self) -> Option<&'static str> {
        Some("SELECT datname FROM pg_catalog.pg_database ORDER BY 1")
    }

    /// Its driver moves infinities and early years into ODBC's range, and rewrites some other types.
    fn form(&self, _: &str, name: &str, kind: Kind, _: bool) -> Form {
        let text: Option<Expression> = Some(|name| format!("CAST({name} AS text)"));
        match (name, kind) {
            ("timestamptz" | "timestamp with time zone", _) => (Kind::Instant, text),
            ("timetz" | "time with time zone" | "uuid" | "interval" | "money", _) => (Kind::Other, text),
            ("numeric", Kind::Text) => (Kind::Number, None),
            ("oid" | "xid", _) => (Kind::Integer(64), None),
            (_, Kind::Date | Kind::Time | Kind::Timestamp) => (kind, text),
            _ => (kind, None),
        }
    }

    /// Its driver has no names for the types whose text needs care.
    fn inspect(
        &self,
        session: &mut dyn Session,
        table: &TableName,
        columns: &mut [Described],
        _: &mut Alterations,
    ) -> Result<bool> {
        let types = format!(
            "SELECT a.attname, t.typname FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_type t ON t.oid = a.atttypid \
             WHERE a.attrelid = {}::regclass AND t.typname IN ('interval', 'bit', 'varbit')",
            POSTGRES.string(&table.sql(session.dialect()))
        );
        for row in session.answer(&types)?.rows {
            columns
                .iter_mut()
                .filter(|column| column.name == row.text(0))
                .for_each(|column| column.sql_type = row.text(1));
        }
        Ok(true)
    }

    fn adapt_column(&self, column: &mut TargetColumn, _: Kind, type_name: &str) {
        (column.limits.no_nan, column.limits.no_infinity, column.limits.no_offset) = (false, false, false);
        if type_name == "interval" {
            column.kind = write::Kind::Interval;
        }
    }
}
