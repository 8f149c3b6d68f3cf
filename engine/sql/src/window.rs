//! Window functions that look at a whole partition. DataFusion's operator for them collects all of its input, and
//! counts none of it; this feeds it a few whole partitions at a time, and counts those.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::{concat_batches, partition};
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::windows::WindowAggExec;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::{TryStreamExt, stream};

use crate::tables::SourceScan;

#[derive(Debug)]
pub struct WindowByPartition(WindowAggExec);

impl WindowByPartition {
    pub fn new(window: WindowAggExec) -> Self {
        Self(window)
    }
}

impl DisplayAs for WindowByPartition {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt_as(format, f)
    }
}

impl ExecutionPlan for WindowByPartition {
    fn name(&self) -> &str {
        "WindowByPartition"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.0.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.0.children()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.0.apply_expressions(visit)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        crate::memory::bound(replace_children_if_necessary(Arc::new(self.0.clone()), children)?)
    }

    fn execute(&self, index: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let cutter = Cutter {
            input: self.0.input().execute(index, context.clone())?,
            reservation: MemoryConsumer::new("window").register(context.memory_pool()),
            held: Vec::new(),
            window: self.0.clone(),
            context,
        };
        let results = stream::try_unfold(cutter, |mut cutter| async {
            Ok(cutter.next().await?.map(|rows| (rows, cutter))) as Result<_>
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), results.try_flatten())))
    }
}

struct Cutter {
    window: WindowAggExec,
    input: SendableRecordBatchStream,
    context: Arc<TaskContext>,
    /// The rows of the partition that is still open.
    held: Vec<RecordBatch>,
    reservation: MemoryReservation,
}

impl Cutter {
    /// The result for the next partitions that are complete.
    async fn next(&mut self) -> Result<Option<SendableRecordBatchStream>> {
        let mut open = None;
        while open.is_none()
            && let Some(batch) = self.input.try_next().await?
        {
            let rows = batch.num_rows();
            let start = self.last_start(&batch)?;
            open = start.map(|start| batch.slice(start, rows - start));
            self.hold(batch.slice(0, start.unwrap_or(rows)))?;
        }
        let complete = std::mem::take(&mut self.held);
        self.reservation.free();
        open.map(|rows| self.hold(rows)).transpose()?;
        if complete.is_empty() {
            return Ok(None);
        }
        // The operator finds its partitions by the order that its input claims.
        let source = Arc::new(SourceScan::of_batches(complete, self.window.input().properties().clone()));
        WindowAggExec::try_new(self.window.window_expr().to_vec(), source, false)?
            .execute(0, self.context.clone())
            .map(Some)
    }

    fn hold(&mut self, batch: RecordBatch) -> Result<()> {
        let bytes: usize =
            batch.columns().iter().filter_map(|array| array.to_data().get_slice_memory_size().ok()).sum();
        // The operator makes one copy of them all.
        self.reservation.try_grow(2 * bytes)?;
        self.held.extend(Some(batch).filter(|batch| batch.num_rows() > 0));
        Ok(())
    }

    /// Where in `batch` the last partition starts, unless that is the one that is open, or the first of all.
    fn last_start(&self, batch: &RecordBatch) -> Result<Option<usize>> {
        let before = self.held.last().map(|held| held.slice(held.num_rows() - 1, 1));
        let rows = concat_batches(batch.schema_ref(), before.iter().chain([batch]))?;
        let keys = self.window.window_expr().iter().take(1).flat_map(|window| window.partition_by());
        let keys = keys.map(|key| key.evaluate(&rows)?.into_array(rows.num_rows())).collect::<Result<Vec<_>>>()?;
        if keys.is_empty() {
            return Ok(None);
        }
        let start = partition(&keys)?.ranges().last().map(|range| range.start).filter(|&start| start > 0);
        Ok(start.map(|start| start - usize::from(before.is_some())))
    }
}
