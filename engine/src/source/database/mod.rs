//! A table or a query of a database, as a source.

mod column_types;
mod columns;
pub mod lineage;
mod lookup;
mod pushdown;
pub mod read;
mod scan;
mod session;
mod table;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use jiff::tz::TimeZone;
use sqarrow_connectors::db::{ReadOptions, Relation};

pub use lookup::LookupTable;
pub use scan::TableScan;
pub use session::{Claim, Connection, Session};
pub use table::{Context, Narrowing, Table, table_name};

use crate::pipeline::{Needs, Run, Scan, ScanRequest, SinkInfo, Source, SourceInfo};
use crate::{ColumnType, DatabaseSourceSpec, Error, Result};

pub struct TableSource {
    pub(super) run: Run,
    job: Arc<DatabaseSourceSpec>,
    session: Arc<Session>,
    /// The relation, if it was described together with others.
    pub known: Option<Relation>,
    table: Option<Arc<Table>>,
}

impl TableSource {
    pub fn new(run: &Run, job: &DatabaseSourceSpec, session: &Arc<Session>) -> Self {
        Self { run: run.clone(), job: Arc::new(job.clone()), session: session.clone(), known: None, table: None }
    }

    /// The forms in which columns are read for `target`.
    pub fn read_options(&self, target: &SinkInfo) -> ReadOptions {
        let (job, is_plain) = (&self.job, self.run.job.transform.is_none());
        let as_text = job.column_types.iter().filter(|(_, column_type)| *column_type == ColumnType::String);
        ReadOptions {
            as_text: as_text.map(|(name, _)| name.clone()).collect(),
            as_mapped: job.column_types.iter().map(|(name, _)| name.clone()).collect(),
            non_finite: target.takes_any_text && is_plain,
            is_of_whole_schema: job.is_of_whole_schema,
            arrays_as_text: target.has_no_lists && is_plain,
            ..ReadOptions::default()
        }
    }

    /// As [`Source::describe`]. The session gets `zone`, unless the user has chosen one.
    pub(super) async fn describe_in(&mut self, target: &SinkInfo, zone: Option<TimeZone>) -> Result<SourceInfo> {
        let connection = self.session.connect(zone).await?;
        let context = Context {
            run: self.run.clone(),
            job: self.job.clone(),
            endpoint: connection.endpoint.clone(),
            connection,
            target: target.clone(),
            options: self.read_options(target),
        };
        let (table, info) = Table::describe(context, self.known.take()).await?;
        self.table = Some(Arc::new(table));
        Ok(info)
    }

    pub(super) fn table(&mut self) -> Result<Arc<Table>> {
        self.table.take().ok_or_else(|| Error::internal("the table has not been described"))
    }
}

#[async_trait]
impl Source for TableSource {
    fn needs(&self) -> Result<Needs> {
        let endpoint = &self.session.endpoint;
        let file = endpoint.dialect.is_file().then(|| self.run.engine.stores.local(Path::new(&endpoint.database)));
        Ok(Needs { inputs: file.flatten().into_iter().collect(), follows_target: false })
    }

    async fn describe(&mut self, target: &SinkInfo) -> Result<SourceInfo> {
        self.describe_in(target, None).await
    }

    async fn scan(&mut self, request: ScanRequest) -> Result<Arc<dyn Scan>> {
        let table = self.table()?;
        let mut database = table.context.connection.database().await?;
        Ok(Arc::new(table.scan(database.0.as_mut(), &request, Narrowing::default()).await?))
    }

    fn release(&mut self) {
        self.table = None;
        self.session.release();
    }
}
