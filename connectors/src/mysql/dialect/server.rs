//! The SQL for MySQL's locks and XA transactions, and MariaDB's sequences.

use async_trait::async_trait;

use super::Sql;
use crate::db::write::{Destination, ServerEpoch, ServerSql, SharedCommit, Writer};
use crate::{Error, ErrorKind, Result};

#[async_trait]
impl ServerSql for Sql {
    fn short_lock_waits(&self) -> &'static str {
        "SET innodb_lock_wait_timeout = 2, lock_wait_timeout = 2"
    }

    /// `LOCK TABLES` would keep readers out.
    async fn lock_table(&self, writer: &mut Writer, table: &Destination) -> Result<()> {
        let sql = format!("SELECT GET_LOCK('sqarrow table {}', 600)", table.number());
        if writer.execute(&sql).await?.scalar() != Some(1) {
            return Err(Error::new("another run is replacing its rows")
                .kind(ErrorKind::Busy)
                .help("let that one finish"));
        }
        Ok(())
    }

    fn check_foreign_keys(&self, is_on: bool) -> Option<String> {
        Some(format!("SET foreign_key_checks = {}", u8::from(is_on)))
    }

    /// Children tend to have the greater keys.
    fn delete_childless(&self, table: &Destination, rows: &str) -> Option<String> {
        let key = table.unique_keys().next().and_then(|key| key.first()).filter(|name| !name.is_empty());
        let order = key.map(|name| format!(" ORDER BY {} DESC", table.dialect.quote(name))).unwrap_or_default();
        Some(format!("DELETE IGNORE FROM {rows}{order}"))
    }

    /// `SETVAL` takes only a constant, and itself never goes back.
    async fn advance(&self, writer: &mut Writer, table: &Destination, column: &str, sequence: &str) -> Result<()> {
        let sql = format!(
            "SELECT IF((SELECT increment FROM {sequence}) < 0, MIN({column}), MAX({column})) FROM {}",
            table.sql
        );
        if let Some(last) = writer.execute(&sql).await?.scalar::<i64>() {
            writer.execute(&format!("SELECT SETVAL({sequence}, {last})")).await?;
        }
        Ok(())
    }

    fn grant_sequence(&self, sequence: &str) -> String {
        format!("GRANT SELECT, INSERT ON {sequence}")
    }

    /// `UUID_SHORT` has the second of the server's start above a counter of 24 bits.
    async fn epoch(&self, writer: &mut Writer, _: &Destination) -> Result<ServerEpoch> {
        let sql = "SELECT CONCAT(@@server_id, ' ', @@hostname), UUID_SHORT() >> 24";
        let row = writer.execute(sql).await?.rows.pop().ok_or_else(|| Error::protocol("no row"))?;
        let flushing = writer.execute("SHOW GLOBAL VARIABLES LIKE 'innodb_flush_log_at_trx%'").await?.rows.pop();
        let is_flushed = matches!(flushing.and_then(|row| row.parse(1)), Some(1 | 3));
        Ok(ServerEpoch {
            instance: row.text(0),
            started: row.parse(1),
            weakness: (!is_flushed).then_some("innodb_flush_log_at_trx_commit was not 1"),
            last_emptied: None,
        })
    }

    /// Galera and some proxies have no XA, and an account of MySQL 8 needs a privilege to see what is prepared.
    async fn can_prepare(&self, writer: &mut Writer, _: usize) -> Result<bool> {
        let name = SharedCommit::unique_name();
        let trial = ["START", "END", "ROLLBACK"].map(|step| format!("XA {step} '{name}'"));
        self.prepared(writer).await?;
        writer.execute_each(&trial).await.map(|_| true)
    }

    fn begin_named(&self, name: &str) -> Option<String> {
        Some(format!("XA START '{name}'"))
    }

    fn commit_named(&self, name: &str) -> Vec<String> {
        vec![format!("XA END '{name}'"), format!("XA COMMIT '{name}' ONE PHASE")]
    }

    fn prepare(&self, name: &str) -> Vec<String> {
        vec![format!("XA END '{name}'"), format!("XA PREPARE '{name}'")]
    }

    fn end_prepared(&self, name: &str, commits: bool) -> String {
        format!("XA {} '{name}'", if commits { "COMMIT" } else { "ROLLBACK" })
    }

    fn allow_recovery(&self) -> Option<&'static str> {
        Some("SET autocommit = 1")
    }

    /// No XA statement may run within a plain transaction.
    async fn prepared(&self, writer: &mut Writer) -> Result<Vec<String>> {
        writer.execute("ROLLBACK").await?;
        Ok(writer.execute("XA RECOVER").await?.rows.iter().map(|row| row.text(3)).collect())
    }

    fn try_lock(&self, name: &str, _: bool) -> String {
        format!("SELECT GET_LOCK('{name}', 0)")
    }
}
