//! The tables that a query sees. They have schemas when it is planned, and rows only when it runs.

use std::fmt;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::StreamReader;
use async_trait::async_trait;
use datafusion::catalog::{MemTable, Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, StatisticsArgs,
};
use futures::stream::{self, BoxStream, StreamExt};

use crate::pushdown;

/// One run's rows. It reaches the source's scans as an extension of the session.
pub struct Feed {
    /// The source's columns that the batches hold, in ascending order.
    pub columns: Vec<usize>,
    pub rows: Rows,
}

pub enum Rows {
    Once(Mutex<Option<BoxStream<'static, Result<RecordBatch>>>>),
    /// For a query that reads the source more than once. The database might answer otherwise the second time.
    Spooled(Arc<File>),
}

impl Rows {
    fn open(&self) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        match self {
            Self::Once(stream) => {
                let stream = stream.lock().unwrap_or_else(PoisonError::into_inner).take();
                stream.ok_or_else(|| internal_datafusion_err!("the source was read twice"))
            }
            Self::Spooled(file) => {
                let batches = StreamReader::try_new_buffered(Cursor { file: file.clone(), offset: 0 }, None)?;
                Ok(stream::iter(batches.map(|batch| Ok(batch?))).boxed())
            }
        }
    }
}

/// The spool has no name, so that nothing can leave it behind, and each scan keeps its own place in it.
struct Cursor {
    file: Arc<File>,
    offset: u64,
}

impl std::io::Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|&bytes| self.offset += bytes as u64)
    }
}

#[derive(Debug)]
pub struct Source(pub SchemaRef);

#[async_trait]
impl TableProvider for Source {
    fn schema(&self) -> SchemaRef {
        self.0.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match pushdown::condition(filter, &self.0) {
            Some(_) => TableProviderFilterPushDown::Inexact,
            None => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        _filters: &[Expr],
        _limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let feed =
            session.config().get_extension::<Feed>().ok_or_else(|| internal_datafusion_err!("no rows to read"))?;
        let wanted = projection.map_or_else(|| (0..self.0.fields().len()).collect(), <[usize]>::to_vec);
        let schema = Arc::new(self.0.project(&wanted)?);
        let in_feed = wanted.iter().filter_map(|column| feed.columns.binary_search(column).ok()).collect();
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Ok(Arc::new(SourceScan { feed, in_feed, properties: Arc::new(properties) }))
    }
}

pub struct SourceScan {
    feed: Arc<Feed>,
    in_feed: Vec<usize>,
    properties: Arc<PlanProperties>,
}

impl SourceScan {
    /// Rows from memory that stand in for a plan with these properties.
    pub fn of_batches(batches: Vec<RecordBatch>, properties: Arc<PlanProperties>) -> Self {
        let columns: Vec<_> = (0..properties.eq_properties.schema().fields().len()).collect();
        let rows = Rows::Once(Mutex::new(Some(stream::iter(batches.into_iter().map(Ok)).boxed())));
        Self { in_feed: columns.clone(), feed: Arc::new(Feed { columns, rows }), properties }
    }
}

impl fmt::Debug for SourceScan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl DisplayAs for SourceScan {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for SourceScan {
    fn name(&self) -> &str {
        "SourceScan"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(&self, _partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let in_feed = self.in_feed.clone();
        let batches = self.feed.rows.open()?.map(move |batch| Ok(batch?.project(&in_feed)?));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    /// Larger than any lookup, so that a join holds the lookup in memory and streams the source past it.
    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], _: &StatisticsArgs) -> Result<Arc<Statistics>> {
        let unknown = Statistics::new_unknown(&self.schema());
        Ok(Arc::new(
            unknown.with_num_rows(Precision::Inexact(1 << 40)).with_total_byte_size(Precision::Inexact(1 << 48)),
        ))
    }
}

#[derive(Debug)]
pub struct Lookup {
    pub schema: SchemaRef,
    /// The columns that the query uses, which are all that the batches hold.
    pub columns: OnceLock<Vec<usize>>,
    pub batches: OnceLock<Vec<RecordBatch>>,
}

#[async_trait]
impl TableProvider for Lookup {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let batches = self.batches.get().cloned().unwrap_or_default();
        let held = self.columns.get().map_or(&[][..], Vec::as_slice);
        let wanted =
            projection.unwrap_or(held).iter().filter_map(|column| held.binary_search(column).ok()).collect::<Vec<_>>();
        MemTable::try_new(Arc::new(self.schema.project(held)?), vec![batches])?
            .scan(session, Some(&wanted), filters, limit)
            .await
    }
}
