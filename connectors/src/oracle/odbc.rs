//! Oracle through ODBC.

use super::dialect::Sql;
use super::sql;
use crate::db::Endpoint;
use crate::db::textual::Form;
use crate::db::textual::catalog::TableName;
use crate::db::textual::form::Kind;
use crate::db::textual::odbc_product::{OdbcProduct, Quirks, diagnostic};
use crate::db::write::TargetColumn;
use crate::{Error, Result};

impl OdbcProduct for Sql {
    fn has_name(&self, name: &str) -> bool {
        name.contains("oracle")
    }

    fn quirks(&self) -> Quirks {
        Quirks { reads_text_parameters: true, ..Quirks::NONE }
    }

    fn address(&self, endpoint: &Endpoint) -> Result<Vec<(String, String)>> {
        Ok(vec![("DBQ".to_owned(), endpoint.database.clone())])
    }

    fn settings(&self, endpoint: &Endpoint) -> Vec<String> {
        vec![sql::settings(endpoint)]
    }

    fn write_setting(&self) -> Option<String> {
        Some(sql::REFUSE_REPLACEMENT.to_owned())
    }

    fn isolation(&self, level: &str) -> String {
        format!("ALTER SESSION SET ISOLATION_LEVEL = {level}")
    }

    fn failure(&self, state: &str, code: i32, message: &str) -> Option<Error> {
        (code > 0).then(|| diagnostic(state, message, sql::meaning(code)))
    }

    fn tables_query(&self, schema: Option<&str>) -> Option<String> {
        Some(sql::tables(schema))
    }

    fn databases_query(&self) -> Option<&'static str> {
        Some(sql::DATABASES)
    }

    fn primary_key_query(&self, table: &TableName) -> Option<String> {
        Some(sql::primary_key(table))
    }

    fn form(&self, sql_type: &str, _: &str, _: Kind, _: bool) -> Form {
        sql::form(sql_type)
    }

    fn computed_columns_query(&self, table: &TableName) -> Option<String> {
        Some(sql::computed_columns(table))
    }

    fn adapt_column(&self, column: &mut TargetColumn, kind: Kind, type_name: &str) {
        column.expression = expression(kind, type_name).map(Into::into);
        (column.limits.no_nan, column.limits.no_infinity) = (false, false);
        column.limits.empty_is_null = true;
    }
}

/// SQL that makes a value from its text, which the server would otherwise read by the session's language.
fn expression(kind: Kind, type_name: &str) -> Option<&'static str> {
    Some(match kind {
        Kind::Timestamp if type_name == "date" => "CAST(TO_TIMESTAMP(?, 'YYYY-MM-DD HH24:MI:SS.FF') AS DATE)",
        Kind::Timestamp => "TO_TIMESTAMP(?, 'YYYY-MM-DD HH24:MI:SS.FF')",
        Kind::Instant => "FROM_TZ(TO_TIMESTAMP(?, 'YYYY-MM-DD HH24:MI:SS.FF'), '+00:00')",
        Kind::Float32 | Kind::Float64 => "TO_BINARY_DOUBLE(?)",
        _ => return None,
    })
}
