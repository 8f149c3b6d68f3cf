//! Databases as sources of Arrow batches, and in [`write`] as sinks.
//!
//! A [`Database`] is the planning connection. It describes a [`Selection`] as a [`Relation`], which
//! [`split::plan`] cuts into splits, and hands out [`Readers`]. A [`Reader`] only moves bytes: its
//! [`Chunk`]s are turned into batches by [`Scan::decode`], on whichever thread has time.

pub(crate) mod activity;
pub(crate) mod answer;
pub(crate) mod binary_json;
pub(crate) mod calendar;
pub mod check;
pub(crate) mod column;
pub(crate) mod decode;
pub mod definition;
pub(crate) mod dialect;
pub(crate) mod digits;
pub(crate) mod endpoint;
mod epoch;
pub(crate) mod fields;
pub mod fit;
pub(crate) mod fixed;
pub mod geometry;
pub(crate) mod parameters;
pub(crate) mod pushdown;
pub(crate) mod relation;
pub(crate) mod row_security;
pub(crate) mod scan;
pub(crate) mod socket;
pub mod split;
pub(crate) mod sql_text;
pub(crate) mod table_state;
pub(crate) mod textual;
pub(crate) mod tls;
mod unions;
pub(crate) mod url;
pub mod write;

use std::sync::{Arc, Once};

use async_trait::async_trait;

pub use activity::Activity;
pub use answer::{Answer, Class, Heading, Reply, Value};
pub use column::Column;
pub use decode::{BadValue, BadValues};
pub use dialect::{Access, Capabilities, Dialect};
pub use endpoint::{Endpoint, ZeroDates};
pub use epoch::{EpochUnit, EpochUnits};
pub use relation::{CONDITIONS, Origin, ReadOptions, Relation, Selection};
pub use row_security::RowSecurity;
pub use scan::{Chunk, Decoded, Scan};
pub use sqarrow_formats::column::{jdbc, metadata};
pub use sqarrow_formats::text::notation::significant_digits;
pub use sql_text::SqlText;
pub use table_state::TableState;

use crate::Result;
use split::{Key, Survey};

/// Opens the planning connection.
pub async fn connect(endpoint: &Endpoint) -> Result<Box<dyn Database>> {
    note_if_unproven(endpoint.dialect);
    endpoint.dialect.parts().connector.connect(endpoint).await
}

pub(crate) fn note_if_unproven(dialect: Dialect) {
    static SAID: Once = Once::new();
    let Some(advice) = dialect.capabilities().unproven else { return };
    SAID.call_once(|| log::info!("The connector for {dialect} has not been run against a real server; {advice}."));
}

/// A place in a server's order of writes. It is stored with cursors.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct WriteMark {
    /// Marks can be compared only while this stays the same.
    pub(crate) history: String,
    /// All transactions before it had ended.
    pub(crate) oldest_open: u64,
    /// No transaction from it on had ended.
    pub(crate) next: u64,
}

#[async_trait]
pub trait Database: Send {
    /// Runs SQL as it is, and passes on each part of the answer as it comes. An error leaves the session usable.
    async fn run(&mut self, sql: &str, on_reply: &mut (dyn FnMut(Reply) + Send)) -> Result<()>;

    /// As [`Database::run`], for a statement whose answer the user is shown.
    async fn eval(&mut self, sql: &str, on_reply: &mut (dyn FnMut(Reply) + Send)) -> Result<()> {
        self.run(sql, on_reply).await
    }

    /// Whether other clients use the server's session between transactions, so that nothing may be left in it.
    fn is_pooled(&self) -> bool {
        false
    }

    /// The names that `import-all-tables` would take, in order.
    async fn tables(&mut self) -> Result<Vec<String>>;

    async fn databases(&mut self) -> Result<Vec<String>>;

    /// Reads the catalog. Where the database allows it, the relation's shape is then held until `self` is dropped.
    async fn describe(&mut self, selection: &Selection, reading: &ReadOptions) -> Result<Relation>;

    /// As [`Database::describe`] for each of these whole tables, if that is quicker together. Otherwise empty.
    async fn describe_tables(&mut self, _names: &[String], _reading: &ReadOptions) -> Result<Vec<Relation>> {
        Ok(Vec::new())
    }

    /// Prepares up to `count` connections that read `relations`, from one snapshot if they can. With `insist`, they
    /// must, and may be fewer for it.
    ///
    /// `self` must outlive the readers, unless they join the snapshot of another process.
    async fn readers(&mut self, relations: &[&Relation], count: usize, insist: bool) -> Result<Arc<dyn Readers>>;

    /// Moves to the [`Readers::server`] of another process's run, to read for it. It comes before all else.
    async fn join(&mut self, _server: &str) -> Result<()> {
        Ok(())
    }

    /// Why [`Database::readers`] could not read the relation from one snapshot, even if it insisted.
    async fn snapshot_obstacle(&mut self, relation: &Relation) -> Result<Option<String>> {
        let is_shared = self.readers(&[relation], 1, false).await?.share_a_snapshot();
        Ok((!is_shared).then(|| format!("these readers of {} share no snapshot", relation.dialect)))
    }

    /// The SQL of the views and the computed columns that the relation may read.
    async fn definitions(&mut self, _relation: &Relation) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// What the catalog shows of a table's partitions, and of its being altered.
    async fn table_state(&mut self, _relation: &Relation) -> Result<TableState> {
        Ok(TableState::default())
    }

    /// The present place in the server's order of writes, if the relation's rows show when they were written.
    async fn write_mark(&mut self, _relation: &Relation) -> Result<Option<WriteMark>> {
        Ok(None)
    }

    /// SQL for the rows that may have been written between two marks, if those can be compared.
    fn written_since(&self, _then: &WriteMark, _now: &WriteMark) -> Option<String> {
        None
    }

    /// The table's physical extent, if ranges of it can be read without a scan of the rest.
    async fn extent(&mut self, _relation: &Relation) -> Result<Option<split::Extent>> {
        Ok(None)
    }

    /// Splits that the source itself lays down, whatever is asked for.
    fn given_splits(&self, _relation: &Relation) -> Option<split::Plan> {
        None
    }

    /// A way to cut a table that has no key.
    async fn keyless_splits(&mut self, _relation: &Relation, _parts: usize) -> Result<Option<split::Plan>> {
        Ok(None)
    }

    /// How the rows spread over `key`, finely enough to cut `parts` ranges, without sorting them all.
    async fn survey(&mut self, relation: &Relation, key: &Key, parts: usize) -> Result<Survey>;
}

impl dyn Database + '_ {
    /// The whole answer to a query that is known to be small.
    pub async fn answer(&mut self, sql: &str) -> Result<Answer> {
        let mut answer = Answer::default();
        self.run(sql, &mut |reply| answer.push(reply)).await?;
        Ok(answer)
    }
}

#[async_trait]
pub trait Readers: Send + Sync {
    /// A connection for one worker. A reader that has failed must be dropped, and another one opened.
    async fn open(&self) -> Result<Box<dyn Reader>>;

    /// Whether all the readers opened so far see the same moment.
    fn share_a_snapshot(&self) -> bool;

    /// Whether one statement by itself reads one moment.
    fn statement_is_snapshot(&self) -> bool {
        false
    }

    /// The name of that moment, if readers in other processes can see it too.
    fn snapshot(&self) -> Option<String> {
        None
    }

    /// The identity of the server, if readers in other processes must [`Database::join`] it.
    fn server(&self) -> Option<String> {
        None
    }

    /// Whether they are a fixed set. A reader must then be dropped after each split, since `open` waits for one.
    fn are_lent(&self) -> bool {
        false
    }

    /// Whether another can take the place of one that is lost.
    fn are_replaceable(&self) -> bool {
        true
    }
}

#[async_trait]
pub trait Reader: Send {
    /// Starts reading a split. The one before must have been read to its end.
    async fn start(&mut self, scan: &Scan, split: &split::Split) -> Result<()>;

    /// The next whole rows, about `bytes` of them. `None` comes only once the server has confirmed the end.
    async fn next(&mut self, bytes: usize) -> Result<Option<Chunk>>;

    /// Fails if the connection was lost while it was idle.
    async fn ping(&mut self) -> Result<()> {
        Ok(())
    }

    /// Tables with row security that the last split has read unforeseen, as through a function.
    fn limited_tables(&self) -> &[String] {
        &[]
    }

    /// How many warnings the server gave for the last split, and the first, if any may stand for a changed value.
    fn warnings(&self) -> Option<(u64, &str)> {
        None
    }

    /// Has the server count a split's rows, in this reader's snapshot.
    async fn count(&mut self, scan: &Scan, split: &split::Split) -> Result<u64>;
}
