//! The SQL for PostgreSQL's locks, sequences and prepared transactions.

use async_trait::async_trait;

use super::{POSTGRES, Sql};
use crate::db::write::{Destination, ServerEpoch, ServerSql, Writer};
use crate::postgres::behaviour::with_descendants;
use crate::{Error, Result};

#[async_trait]
impl ServerSql for Sql {
    fn short_lock_waits(&self) -> &'static str {
        "SET LOCAL lock_timeout = '2s'"
    }

    fn check_deferred(&self) -> Option<&'static str> {
        Some("SET CONSTRAINTS ALL IMMEDIATE")
    }

    /// Readers go on. A foreign table cannot be locked.
    async fn lock_table(&self, writer: &mut Writer, table: &Destination) -> Result<()> {
        if table.is_plain || table.has_triggers {
            writer.execute(&format!("LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE", table.sql)).await?;
        }
        Ok(())
    }

    /// It goes by whole steps, so that sequences that share out the numbers stay apart.
    async fn advance(&self, writer: &mut Writer, table: &Destination, column: &str, sequence: &str) -> Result<()> {
        let (id, rows) = (format!("{}::regclass", POSTGRES.string(sequence)), &table.sql);
        let limits = match table.lacks_identities {
            true => format!("SELECT increment_by, min_value, max_value FROM {sequence}"),
            false => format!("SELECT seqincrement, seqmin, seqmax FROM pg_catalog.pg_sequence WHERE seqrelid = {id}"),
        };
        let limits = writer.execute(&limits).await?.rows.pop();
        let limit = |column| limits.as_ref().and_then(|row| row.parse::<i64>(column));
        let (Some(step), Some(least), Some(most)) = (limit(0), limit(1), limit(2)) else {
            return Err(Error::new("its limits cannot be read"));
        };
        let last = if step > 0 { "max" } else { "min" };
        let value =
            format!("SELECT {last}({column})::numeric AS value FROM {rows} WHERE {column} BETWEEN {least} AND {most}");
        let may_set =
            format!("SELECT 1 WHERE has_sequence_privilege({id}, 'UPDATE') AND has_sequence_privilege({id}, 'SELECT')");
        if !writer.has_row(&may_set).await? {
            return draw_past(writer, table, &id, &value, step).await;
        }
        let sql = format!(
            "SELECT pg_catalog.setval({id}, (last_value + steps * ({step}))::int8) \
             FROM (SELECT last_value, is_called, floor((value - last_value) / ({step})) AS steps FROM ({value}) v, {sequence} q) s \
             WHERE steps >= is_called::int"
        );
        writer.execute(&sql).await.map(drop)
    }

    fn grant_sequence(&self, sequence: &str) -> String {
        format!("GRANT SELECT, UPDATE ON SEQUENCE {sequence}")
    }

    /// Only a crash loses an unlogged table, and it resets the statistics. A promotion begins a new timeline.
    async fn epoch(&self, writer: &mut Writer, table: &Destination) -> Result<ServerEpoch> {
        let timeline = match table.lacks_identities {
            true => "pg_catalog.pg_xlogfile_name(pg_catalog.pg_current_xlog_location())",
            false => "pg_catalog.pg_walfile_name(pg_catalog.pg_current_wal_lsn())",
        };
        // Aurora does not show it.
        let timeline =
            writer.execute(&format!("SELECT left({timeline}, 8)")).await.map(|answer| answer.first_column().concat());
        let recovered = "pg_catalog.pg_stat_get_bgwriter_stat_reset_time()";
        let sql = format!(
            "{} SELECT extract(epoch FROM {recovered}), \
             EXISTS (SELECT 1 FROM pg_catalog.pg_class c, own WHERE c.oid = id AND relpersistence = 'u')",
            with_descendants(table)
        );
        let row = writer.execute(&sql).await?.rows.pop().ok_or_else(|| Error::protocol("no row"))?;
        let is_durable = row.text(1) == "f";
        Ok(ServerEpoch {
            instance: timeline.unwrap_or_default(),
            started: row.parse(0),
            weakness: (!is_durable).then_some("the table is unlogged"),
            last_emptied: (!is_durable).then(|| row.text(0)),
        })
    }

    async fn can_prepare(&self, writer: &mut Writer, count: usize) -> Result<bool> {
        let room =
            "SELECT current_setting('max_prepared_transactions')::int - count(*) FROM pg_catalog.pg_prepared_xacts";
        Ok(writer.execute(room).await?.scalar::<usize>().is_some_and(|room| room >= count))
    }

    fn prepare(&self, name: &str) -> Vec<String> {
        vec![format!("PREPARE TRANSACTION '{name}'")]
    }

    fn end_prepared(&self, name: &str, commits: bool) -> String {
        format!("{} PREPARED '{name}'", if commits { "COMMIT" } else { "ROLLBACK" })
    }

    async fn prepared(&self, writer: &mut Writer) -> Result<Vec<String>> {
        let sql = "SELECT gid FROM pg_catalog.pg_prepared_xacts WHERE database = current_database()";
        Ok(writer.execute(sql).await?.first_column())
    }

    fn try_lock(&self, name: &str, is_for_transaction: bool) -> String {
        let scope = if is_for_transaction { "_xact" } else { "" };
        format!("SELECT pg_catalog.pg_try_advisory{scope}_lock(hashtext('sqarrow'), hashtext('{name}'))::int")
    }
}

/// Moves a sequence with only the right to use it, by drawing its numbers. `value` is the query for the one to pass.
async fn draw_past(writer: &mut Writer, table: &Destination, id: &str, value: &str, step: i64) -> Result<()> {
    const MOST_DRAWN: i128 = 200_000_000;
    let Some(value) = writer.execute(value).await?.scalar::<i128>() else { return Ok(()) };
    let drawn = format!("pg_catalog.nextval({id})");
    let last = if table.lacks_identities {
        drawn.clone()
    } else {
        format!("coalesce(pg_catalog.pg_sequence_last_value({id}), {drawn})")
    };
    let last = writer.execute(&format!("SELECT {last}")).await?.scalar::<i128>().unwrap_or(value);
    match (value - last) / i128::from(step) {
        ..=0 => Ok(()),
        steps @ ..=MOST_DRAWN => {
            let numbers =
                format!("(SELECT {drawn} AS number FROM (SELECT pg_catalog.generate_series(1, {steps})) s) drawn");
            writer.execute(&format!("SELECT max(number) FROM {numbers}")).await.map(drop)
        }
        _ => Err(Error::new("it is too far behind to be drawn up to them")),
    }
}
