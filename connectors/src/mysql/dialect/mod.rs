//! The dialect of MySQL and MariaDB.

mod catalog;
mod check;
mod connector;
mod limits;
#[cfg(feature = "odbc")]
mod odbc;
mod server;
mod split;
mod stage;
mod text;
mod write;

use std::collections::HashSet;

use arrow::datatypes::DataType;

use crate::db::decode::Span;
use crate::db::dialect::{Access, Capabilities, Grammar, Namespace, Parts, Syntax, hex};
use crate::db::pushdown::has_common_year;
use crate::db::relation::has_word;
use crate::db::scan::{ScanSql, by_position};
use crate::db::{Column, Dialect, Relation, Scan};

pub const MYSQL: Dialect = Dialect::new(&PARTS);

static PARTS: Parts = Parts {
    capabilities: Capabilities {
        access: Access::Server,
        namespace: Namespace::Database,
        jdbc_sets_zone: false,
        has_tables_without_snapshots: true,
        enforces_primary_keys: true,
        has_earlier_column_forms: true,
        has_whole_seconds_by_default: true,
        rows_per_insert: 500,
        ..Capabilities::CAUTIOUS
    },
    syntax: &Sql,
    scan: &Sql,
    split: &Sql,
    check: &Sql,
    catalog: &Sql,
    load: &Sql,
    tables: Some(&Sql),
    ..Parts::standard("MySQL", &Sql)
};

/// It implements the traits of the dialect.
struct Sql;

/// The same database through an ODBC driver.
pub const MYSQL_BY_ODBC: Dialect = Dialect::new(&ODBC_PARTS);

static ODBC_PARTS: Parts = Parts {
    capabilities: Capabilities {
        access: Access::Odbc,
        enforces_primary_keys: true,
        has_whole_seconds_by_default: true,
        ..Capabilities::CAUTIOUS
    },
    syntax: &Sql,
    split: &OdbcSql,
    load: &OdbcSql,
    #[cfg(feature = "odbc")]
    odbc: &OdbcSql,
    text: &OdbcSql,

    ..crate::odbc::STANDARD_PARTS
};

/// It implements the traits that differ there.
struct OdbcSql;

impl Syntax for Sql {
    fn grammar(&self) -> Grammar {
        let clock = "SELECT UTC_TIMESTAMP(6), CONVERT_TZ(UTC_TIMESTAMP(6), '+00:00', @@global.time_zone), \
                     CONVERT_TZ(UTC_TIMESTAMP(6) + INTERVAL 1 HOUR, '+00:00', @@global.time_zone)";
        Grammar {
            quotes: ('`', '`'),
            dashes_need_space: true,
            has_hash_comments: true,
            has_variables: true,
            pipes_mean_or: true,
            has_limit: true,
            takes_offsets: false,
            from_nothing: " FROM DUAL",
            random_fraction: "RAND()",
            clock: Some(clock),
            ..Grammar::STANDARD
        }
    }

    fn escaped_string(&self, text: &str, _: &str) -> Option<String> {
        text.contains(['\\', '\0']).then(|| format!("_utf8mb4 X'{}'", hex(text.as_bytes())))
    }

    fn moment(&self, _: &str, _: bool, _: bool) -> Option<String> {
        None
    }

    fn as_subquery(&self, mut query: String, relation: &Relation) -> String {
        // It keeps the order only of one that has a limit.
        if has_word(&query, "order") && !has_word(&query, "limit") && !has_word(&query, "fetch") {
            query += &format!("\nLIMIT {}", u64::MAX);
        }
        match relation.dialect.parts().scan.numbers_columns(relation) {
            true => format!("WITH {} AS ({query}\n) SELECT * FROM q", by_position(relation)),
            false => query,
        }
    }

    /// Unlike a derived table, this may have two columns of one name.
    fn query_has_row(&self, _: Dialect, query: &str) -> String {
        format!("SELECT 1 FROM DUAL WHERE EXISTS ({query}\n)")
    }
}

/// Whether two columns have one name. Such a subquery is refused, unless `WITH` names its columns. 5.7 has no `WITH`.
pub fn repeats_names(relation: &Relation) -> bool {
    let mut names = HashSet::new();
    !relation.column_names().all(|name| names.insert(name.to_lowercase()))
}

impl ScanSql for Sql {
    fn numbers_columns(&self, relation: &Relation) -> bool {
        repeats_names(relation)
    }

    fn locate_fields(&self, scan: &Scan, data: &[u8], rows: usize, spans: &mut [Span]) -> Option<()> {
        super::values::locate_fields(data, rows, scan.columns(), spans)
    }

    fn compares_as_read(&self, relation: &Relation, position: usize) -> bool {
        match relation.columns[position].data_type() {
            // Outside UTC, the server compares local times.
            DataType::Timestamp(_, Some(_)) => relation.exactly_compared.contains(&position),
            _ => relation.columns[position].expression.is_none(),
        }
    }

    fn exact_literal(&self, column: &Column, value: &str) -> Option<String> {
        match column.data_type() {
            _ if !column.is_plainly_compared() => None,
            DataType::Decimal128(..) => Some(value.to_owned()),
            DataType::Date32 | DataType::Timestamp(..) => {
                has_common_year(value).then(|| MYSQL.string(value.trim_end_matches("+00:00")))
            }
            other => other.is_integer().then(|| value.to_owned()),
        }
    }
}
