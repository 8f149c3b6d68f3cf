//! SQL Server through ODBC.

use super::dialect::Sql;
use super::sql;
use crate::db::Endpoint;
use crate::db::textual::catalog::TableName;
use crate::db::textual::form::Kind;
use crate::db::textual::odbc_product::{OdbcProduct, Quirks};
use crate::db::textual::{Described, Form, Session};
use crate::db::write::{self, Destination, TargetColumn};
use crate::{Error, Result};

impl OdbcProduct for Sql {
    fn has_name(&self, name: &str) -> bool {
        name.contains("microsoft sql server")
    }

    fn quirks(&self) -> Quirks {
        Quirks {
            reads_text_parameters: true,
            // No length means `max`, while the long types are ones that some collations refuse.
            has_unbounded_parameters: true,
            own_savepoint: Some(["SAVE TRANSACTION sqarrow", "ROLLBACK TRANSACTION sqarrow"]),
            ..Quirks::NONE
        }
    }

    fn address(&self, endpoint: &Endpoint) -> Result<Vec<(String, String)>> {
        let yes_no = |name, usual| Ok::<_, Error>(if endpoint.flag(name)?.unwrap_or(usual) { "yes" } else { "no" });
        let server = endpoint.hosts.first().map(|(host, port)| format!("tcp:{host},{port}")).unwrap_or_default();
        let attributes = [
            ("Server", server.as_str()),
            ("Database", &endpoint.database),
            ("Encrypt", yes_no("encrypt", true)?),
            ("TrustServerCertificate", yes_no("trustservercertificate", false)?),
        ];
        Ok(attributes.map(|(name, value)| (name.to_owned(), value.to_owned())).into())
    }

    fn isolation(&self, level: &str) -> String {
        format!("SET TRANSACTION ISOLATION LEVEL {level}")
    }

    fn failure(&self, state: &str, code: i32, message: &str) -> Option<Error> {
        (code > 0 && !state.starts_with("08")).then(|| sql::failure(code as u32, message))
    }

    fn describe(&self, session: &mut dyn Session, query: &str) -> Option<Result<Vec<Described>>> {
        Some(sql::describe(session, query))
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
        Some(sql::columns_where(table, sql::IS_COMPUTED))
    }

    fn adapt_column(&self, column: &mut TargetColumn, kind: Kind, type_name: &str) {
        column.expression = expression(kind, type_name).map(Into::into);
        match type_name {
            "geometry" | "geography" => column.kind = write::Kind::Geometry,
            // It counts in three-hundredths of a second.
            "datetime" => {
                column.limits.holds_time = Some(|micros| matches!(micros.rem_euclid(10_000), 0 | 3000 | 7000));
                column.limits.decimal_places = None;
            }
            _ => {}
        }
    }

    fn complete(
        &self,
        session: &mut dyn Session,
        table: &TableName,
        destination: &mut Destination,
        sets_identity: bool,
    ) -> Result<()> {
        for row in session.answer(&sql::narrow_columns(table))?.rows {
            let narrow = destination.columns.iter_mut().filter(|column| column.name == row.text(0));
            narrow.for_each(|column| column.expression = Some(within_code_page(&row.text(1)).into()));
        }
        if sets_identity {
            destination.identity = session.answer(&sql::columns_where(table, "is_identity = 1"))?.scalar();
        }
        Ok(())
    }
}

/// SQL that makes a value from its text, which the server would otherwise read by the session's language.
fn expression(kind: Kind, type_name: &str) -> Option<&'static str> {
    Some(match kind {
        Kind::Timestamp if type_name == "datetime" => "CONVERT(datetime, CONVERT(datetime2(7), ?, 121))",
        Kind::Date | Kind::Timestamp | Kind::Instant => "CONVERT(datetime2(7), ?, 121)",
        // Text with no SRID gets the type's default.
        _ if type_name == "geometry" => {
            "geometry::STGeomFromText(STUFF(?, 1, CHARINDEX(';', ?), ''), \
             COALESCE(CONVERT(int, STUFF(REPLACE(LEFT(?, CHARINDEX(';', ?)), ';', ''), 1, 5, '')), 0))"
        }
        _ if type_name == "geography" => {
            "geography::STGeomFromText(STUFF(?, 1, CHARINDEX(';', ?), ''), \
             COALESCE(CONVERT(int, STUFF(REPLACE(LEFT(?, CHARINDEX(';', ?)), ';', ''), 1, 5, '')), 4326))"
        }
        _ => return None,
    })
}

/// SQL for a string parameter, which fails if the collation's code page would replace one of its characters.
fn within_code_page(collation: &str) -> String {
    let stored = format!("CONVERT(nvarchar(max), CONVERT(varchar(max), ? COLLATE {collation}))");
    let differs = format!("{stored} COLLATE Latin1_General_BIN2 <> ?");
    // An expression can fail only by a conversion, whose error quotes the text.
    let complaint = format!("N'the code page of {collation} lacks one of the characters'");
    format!("CASE WHEN CONVERT(int, CASE WHEN {differs} THEN {complaint} ELSE N'0' END) = 0 THEN ? END")
}
