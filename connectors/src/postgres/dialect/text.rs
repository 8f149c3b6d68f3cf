//! What PostgreSQL hides from a plain SELECT, when it is reached through ODBC.

use super::OdbcSql;
use crate::db::textual::{Session, TextSource};
use crate::db::{Endpoint, Origin, ReadOptions, Relation, RowSecurity};
use crate::postgres::dialect::POSTGRES;
use crate::postgres::inheritance::{self, Shares};
use crate::{ErrorKind, Result};

impl TextSource for OdbcSql {
    fn tables(&self, session: &mut dyn Session, schema: Option<&str>) -> Result<Vec<String>> {
        tables(session, schema)
    }

    /// Makes its statements fail where a policy would filter rows. Only that finds a table that a function reads.
    fn prepare_reader(&self, session: &mut dyn Session, allows_hidden_rows: bool) -> Result<()> {
        if allows_hidden_rows { Ok(()) } else { session.answer("SET row_security = off").map(drop) }
    }

    fn complete(
        &self,
        session: &mut dyn Session,
        endpoint: &Endpoint,
        reading: &ReadOptions,
        relation: &mut Relation,
    ) -> Result<()> {
        complete(session, endpoint, reading, relation)
    }
}

/// As the built-in connector lists them. The driver would list each partition, and perhaps its parent too.
fn tables(session: &mut dyn Session, schema: Option<&str>) -> Result<Vec<String>> {
    let schema = schema.map_or("current_schema()".to_owned(), |schema| POSTGRES.string(schema));
    let listed = inheritance::listed(&schema, version(session)?);
    Ok(session.answer(&format!("SELECT relname FROM ({listed}) AS t ORDER BY 1"))?.first_column())
}

/// Applies the built-in connector's rules on row security and inheritance.
fn complete(
    session: &mut dyn Session,
    endpoint: &Endpoint,
    reading: &ReadOptions,
    relation: &mut Relation,
) -> Result<()> {
    let no_rows = format!("SELECT 1 {} LIMIT 0", relation.rows_where("", "true"));
    session.answer(&no_rows)?;
    session.answer("SET row_security = off")?;
    match session.answer(&no_rows) {
        Ok(_) => {}
        Err(error) if error.kind == ErrorKind::ConnectionLost => return Err(error),
        Err(_) => {
            session.answer("ROLLBACK")?;
            relation.row_security = RowSecurity::MayHideRows;
        }
    }
    session.answer("RESET row_security")?;
    relation.refuse_hidden_rows(endpoint)?;
    if let (Origin::Table { sql, .. }, true) = (&relation.origin, reading.is_of_whole_schema) {
        let sql = format!(
            "SELECT c.oid::text, n.nspname FROM pg_catalog.pg_class c \
             JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = {}::regclass",
            POSTGRES.string(sql)
        );
        for table in session.answer(&sql)?.rows {
            relation.object_id = table.parse(0);
            let sql = Shares::query(&table.text(1), version(session)?);
            Shares::from(session.answer(&sql)?).apply(relation);
        }
    }
    Ok(())
}

fn version(session: &mut dyn Session) -> Result<u32> {
    Ok(session.answer("SELECT current_setting('server_version_num')::int / 10000")?.scalar().unwrap_or(0))
}
