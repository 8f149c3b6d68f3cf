//! What differs between the databases whose values travel as text.

use async_trait::async_trait;

use super::{Described, Session, Textual};
use crate::Result;
use crate::db::decode::Decoder;
use crate::db::dialect::Standard;
use crate::db::split::Plan;
use crate::db::{Database, Endpoint, ReadOptions, Relation, Reply, Value};

/// What a product adds to a plain [`Session`], whichever driver reaches it.
#[async_trait]
pub trait TextSource: Sync {
    /// Whether its client knows by itself when the server is silent, and so needs no time limit from outside.
    fn times_itself(&self) -> bool {
        false
    }

    /// The names that `import-all-tables` would take.
    fn tables(&self, session: &mut dyn Session, schema: Option<&str>) -> Result<Vec<String>> {
        session.tables(schema)
    }

    /// The decoder of a text column, given the plain one.
    fn text_decoder(&self, plain: Decoder) -> Decoder {
        plain
    }

    /// Adds to a relation what a plain SELECT does not show.
    fn complete(
        &self,
        _session: &mut dyn Session,
        _endpoint: &Endpoint,
        _reading: &ReadOptions,
        _relation: &mut Relation,
    ) -> Result<()> {
        Ok(())
    }

    /// Readies a new reading connection.
    fn prepare_reader(&self, _session: &mut dyn Session, _allows_hidden_rows: bool) -> Result<()> {
        Ok(())
    }

    /// Fails if a relation that has been described could not be read exactly.
    async fn check(&self, _database: &mut Textual, _relation: &Relation) -> Result<()> {
        Ok(())
    }

    /// See [`Database::eval`].
    async fn eval(&self, database: &mut Textual, sql: &str, on_reply: &mut (dyn FnMut(Reply) + Send)) -> Result<()> {
        database.run(sql, on_reply).await
    }

    /// A value that is neither a number nor a date, in a form that can be written into SQL again.
    fn other_value(&self, _column: &Described, text: String) -> Value {
        Value::Text(text)
    }

    /// The name of a moment at which all readers can see the relations.
    async fn shared_snapshot(&self, _database: &mut dyn Database, _relations: &[&Relation]) -> Result<Option<String>> {
        Ok(None)
    }

    /// What follows a table's name to read it at that moment.
    fn snapshot_clause(&self, _snapshot: &str) -> Option<String> {
        None
    }

    /// The remedy if `[[consistent]]` finds no such moment.
    fn snapshot_help(&self) -> &'static str {
        "remove it, or read with [[num-mappers]] 1"
    }

    /// Whether one statement by itself is known to read one moment.
    fn statement_is_snapshot(&self) -> bool {
        false
    }

    /// A way to cut a table that has no key.
    async fn keyless_splits(
        &self,
        _database: &mut dyn Database,
        _relation: &Relation,
        _parts: usize,
    ) -> Result<Option<Plan>> {
        Ok(None)
    }
}

impl TextSource for Standard {}
