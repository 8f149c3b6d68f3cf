//! MySQL through ODBC.

use super::OdbcSql;
use super::text::check_utc;
use crate::db::Endpoint;
use crate::db::column::Expression;
use crate::db::textual::catalog::TableName;
use crate::db::textual::form::Kind;
use crate::db::textual::odbc_product::{Alterations, BAD_DATA, LOST, OdbcProduct, Quirks, diagnostic};
use crate::db::textual::{Described, Form, Session};
use crate::db::write::TargetColumn;
use crate::mysql::Alteration;
use crate::mysql::dialect::MYSQL;
use crate::mysql::settings::SETTINGS;
use crate::mysql::writer::SQL_MODE;
use crate::{Error, ErrorKind, Result};

impl OdbcProduct for OdbcSql {
    fn has_name(&self, name: &str) -> bool {
        name.contains("mariadb") || name.contains("mysql")
    }

    fn quirks(&self) -> Quirks {
        Quirks {
            // The option counts the rows that an update matches, and not those that it changes.
            attributes: "OPTION=2;CHARSET=utf8mb4",
            schemas_are_catalogs: true,
            has_unsigned_integers: true,
            buffers_results: true,
            // MariaDB's driver ends UTF-16 at a NUL.
            fetches_text_as_bytes: true,
            hides_errors: true,
            reads_text_parameters: true,
            ..Quirks::NONE
        }
    }

    fn settings(&self, endpoint: &Endpoint) -> Vec<String> {
        let (name, offset) = endpoint.session_zone_names().unwrap_or((None, "+00:00".to_owned()));
        let name = MYSQL.string(name.unwrap_or(&offset));
        // Many servers have no table of named zones.
        let zone = format!("IF(CONVERT_TZ('2000-01-01', '+00:00', {name}) IS NULL, '{offset}', {name})");
        vec![format!("SET time_zone = {zone}, {SETTINGS}")]
    }

    fn write_setting(&self) -> Option<String> {
        Some(format!("SET sql_mode = '{SQL_MODE}'"))
    }

    fn isolation(&self, level: &str) -> String {
        format!("SET SESSION TRANSACTION ISOLATION LEVEL {level}")
    }

    fn failure(&self, state: &str, code: i32, message: &str) -> Option<Error> {
        let meaning = match code {
            1927 | 2006 | 2013 if !matches!(state, "08001" | "08004" | "HYT00") => LOST,
            1205 => (ErrorKind::Deadlock, "run the job again"),
            1265 | 1364 | 1366 | 3819 | 4025 => BAD_DATA,
            _ => return None,
        };
        Some(diagnostic(state, message, meaning))
    }

    fn databases_query(&self) -> Option<&'static str> {
        Some("SHOW DATABASES")
    }

    /// Its drivers make NULL of a zero date, and are sent floats with six digits.
    fn form(&self, _: &str, name: &str, kind: Kind, is_unsigned: bool) -> Form {
        let text: Option<Expression> = Some(|name| format!("CAST({name} AS CHAR)"));
        match (name, kind) {
            ("timestamp", _) => (Kind::Instant, text),
            ("year", _) => (Kind::Integer(16), None),
            ("bit", Kind::Boolean) => (kind, Some(|name| format!("{name} + 0"))),
            ("bit", _) => (Kind::Decimal(20, 0), Some(|name| format!("{name} + 0"))),
            (_, Kind::Time) => (Kind::Elapsed, text),
            (_, Kind::Date | Kind::Timestamp) => (kind, text),
            (_, Kind::Float32) => (kind, Some(|name| format!("{name} * 1e0"))),
            ("tinyint", _) => (Kind::Integer(if is_unsigned { 16 } else { 8 }), None),
            (_, Kind::Integer(64)) if is_unsigned => (Kind::Decimal(20, 0), None),
            (_, Kind::Integer(bits)) if is_unsigned => (Kind::Integer(2 * bits), None),
            _ => (kind, None),
        }
    }

    /// Its drivers give neither the digits of a second nor the labels.
    fn inspect(
        &self,
        session: &mut dyn Session,
        table: &TableName,
        columns: &mut [Described],
        alterations: &mut Alterations,
    ) -> Result<bool> {
        if let Some(instant) = columns.iter().find(|column| column.form.0 == Kind::Instant) {
            check_utc(session, &instant.name)?;
        }
        let schema = table.part(1).map_or("DATABASE()".to_owned(), |schema| MYSQL.string(schema));
        let is_it = format!("table_schema = {schema} AND table_name = {}", MYSQL.string(table.name()));
        let facts = format!(
            "SELECT column_name, column_type, data_type, collation_name, character_maximum_length \
         FROM information_schema.columns WHERE {is_it}"
        );
        for row in session.answer(&facts)?.rows {
            let alteration = match row.text(2).as_str() {
                "enum" | "set" => Some(Alteration::labels(&row.text(1), &row.text(3))),
                "binary" => row.parse(4).map(Alteration::Padding),
                _ => row.text(3).starts_with("cp932").then_some(Alteration::Cp932),
            };
            alterations.extend(alteration.map(|alteration| (row.text(0), alteration.shared())));
            columns
                .iter_mut()
                .filter(|column| column.name == row.text(0))
                .for_each(|column| column.sql_type = row.text(1));
        }
        let engine = "information_schema.tables JOIN information_schema.engines USING (engine)";
        Ok(session.answer(&format!("SELECT 1 FROM {engine} WHERE {is_it} AND transactions <> 'YES'"))?.rows.is_empty())
    }

    fn adapt_column(&self, column: &mut TargetColumn, kind: Kind, _: &str) {
        // The server would compare text with a key as a float.
        column.expression = match kind {
            Kind::Boolean | Kind::Integer(_) | Kind::Decimal(_, 0) => Some("CAST(? AS DECIMAL(65, 0))".into()),
            Kind::Decimal(precision, scale) if precision - scale <= 35 && scale <= 30 => {
                Some("CAST(? AS DECIMAL(65, 30))".into())
            }
            _ => None,
        };
        if matches!(kind, Kind::Time | Kind::Elapsed | Kind::Timestamp | Kind::Instant) {
            column.limits.decimal_places.get_or_insert(0);
        }
    }
}
