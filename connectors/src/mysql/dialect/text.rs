//! The built-in connector's care for values, when MySQL is reached through ODBC.

use arrow::datatypes::DataType;
use async_trait::async_trait;

use super::OdbcSql;
use crate::db::textual::{Session, TextSource, Textual};
use crate::db::{Database, Endpoint, ReadOptions, Relation, Reply};
use crate::mysql::{characters, eval};
use crate::{Error, Result};

/// Refuses a `TIMESTAMP` unless the session is in UTC. The driver knows only its local time, which may be two instants.
pub fn check_utc(session: &mut dyn Session, column: &str) -> Result<()> {
    match session.answer("SELECT @@time_zone")?.first_column().concat().as_str() {
        "+00:00" => Ok(()),
        zone => Err(Error::new(format!(
            "column `{column}` is a TIMESTAMP, which ODBC carries exactly only in UTC, and the session is in {zone}"
        ))
        .help("connect by a mysql: URL, or add serverTimezone=UTC to this one, so that your SQL runs in UTC")),
    }
}

#[async_trait]
impl TextSource for OdbcSql {
    fn complete(
        &self,
        session: &mut dyn Session,
        _: &Endpoint,
        _: &ReadOptions,
        relation: &mut Relation,
    ) -> Result<()> {
        let instant =
            relation.columns.iter().find(|column| matches!(column.data_type(), DataType::Timestamp(_, Some(_))));
        instant.map_or(Ok(()), |column| check_utc(session, &column.name))
    }

    async fn check(&self, database: &mut Textual, relation: &Relation) -> Result<()> {
        characters::check_stored(database, &relation.origin.select_all(), false).await
    }

    async fn eval(&self, database: &mut Textual, sql: &str, on_reply: &mut (dyn FnMut(Reply) + Send)) -> Result<()> {
        if !eval::is_query(sql) {
            return database.run(sql, on_reply).await;
        }
        let columns = database.columns_of(sql).await.unwrap_or_default();
        eval::eval(database, sql, columns.iter().any(|column| column.sql_type.starts_with("bit")), on_reply).await
    }
}
