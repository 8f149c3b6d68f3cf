//! PostgreSQL's dialect.

mod catalog;
mod check;
mod connector;
#[cfg(feature = "odbc")]
mod odbc;
mod server;
mod split;
mod stage;
mod text;
mod write;

use arrow::datatypes::DataType;

use crate::db::decode::Span;
use crate::db::dialect::{Access, Capabilities, Grammar, Namespace, Parts, Syntax};
use crate::db::pushdown::has_common_year;
use crate::db::scan::ScanSql;
use crate::db::{Column, Dialect, Relation, Scan};

pub const POSTGRES: Dialect = Dialect::new(&PARTS);

static PARTS: Parts = Parts {
    capabilities: Capabilities {
        access: Access::Server,
        namespace: Namespace::DatabaseAndSchema,
        maintenance_database: Some("postgres"),
        follows_libpq: true,
        exports_snapshots: true,
        enforces_primary_keys: true,
        has_infinite_times: true,
        reads_text_as_bytes: true,
        rows_per_insert: 400,
        ..Capabilities::CAUTIOUS
    },
    syntax: &Sql,
    scan: &Sql,
    split: &Sql,
    check: &Sql,
    catalog: &Sql,
    load: &Sql,
    tables: Some(&Sql),
    ..Parts::standard("PostgreSQL", &Sql)
};

/// It implements the traits of the dialect.
struct Sql;

/// The same database through an ODBC driver.
pub const POSTGRES_BY_ODBC: Dialect = Dialect::new(&ODBC_PARTS);

static ODBC_PARTS: Parts = Parts {
    capabilities: Capabilities { access: Access::Odbc, enforces_primary_keys: true, ..Capabilities::CAUTIOUS },
    syntax: &Sql,
    split: &OdbcSql,
    load: &OdbcSql,
    #[cfg(feature = "odbc")]
    odbc: &OdbcSql,
    text: &OdbcSql,
    catalog: &OdbcSql,
    ..crate::odbc::STANDARD_PARTS
};

/// It implements the traits that differ there.
struct OdbcSql;

impl Syntax for Sql {
    fn grammar(&self) -> Grammar {
        let clock = "SELECT t AT TIME ZONE 'UTC', t AT TIME ZONE reset_val, \
                     (t + interval '1 hour') AT TIME ZONE reset_val \
                     FROM pg_catalog.clock_timestamp() t, pg_catalog.pg_settings WHERE name = 'TimeZone'";
        Grammar { names_by_position: true, has_limit: true, clock: Some(clock), ..Grammar::STANDARD }
    }

    fn escaped_string(&self, text: &str, doubled: &str) -> Option<String> {
        text.contains('\\').then(|| format!("E'{}'", doubled.replace('\\', "\\\\")))
    }

    fn bytes(&self, hex: &str) -> String {
        format!("E'\\\\x{hex}'")
    }

    fn moment(&self, _: &str, _: bool, _: bool) -> Option<String> {
        None
    }
}

impl ScanSql for Sql {
    fn locate_fields(&self, _: &Scan, data: &[u8], rows: usize, spans: &mut [Span]) -> Option<()> {
        super::values::locate_fields(data, rows, spans)
    }

    fn compares_as_read(&self, relation: &Relation, position: usize) -> bool {
        relation.columns[position].expression.is_none()
    }

    fn exact_literal(&self, column: &Column, value: &str) -> Option<String> {
        match column.data_type() {
            _ if !column.is_plainly_compared() => None,
            DataType::Boolean | DataType::Decimal128(..) => Some(value.to_owned()),
            DataType::Date32 | DataType::Timestamp(..) => has_common_year(value).then(|| POSTGRES.string(value)),
            other => other.is_integer().then(|| value.to_owned()),
        }
    }
}
