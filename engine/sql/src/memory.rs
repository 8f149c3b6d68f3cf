//! Keeping a query within its memory: by spilling where that can be done, and by a clear failure where not.

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, resources_err};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::joins::{HashJoinExec, SortMergeJoinExec};
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::windows::WindowAggExec;

use crate::tables::SourceScan;
use crate::window::WindowByPartition;

/// Beyond this many rows, `ORDER BY ... LIMIT` is a sort, which spills, and not a heap, which does not.
const MAX_HEAP_ROWS: usize = 1000;

type Plan = Arc<dyn ExecutionPlan>;

/// Gives each operator a fixed share. In DataFusion's own pools one sort's merge takes all that is free, and the
/// sort on the other side of a join then cannot start.
#[derive(Debug)]
pub struct Shares {
    bytes: usize,
    operators: AtomicUsize,
    used: Mutex<HashMap<usize, usize>>,
}

impl Shares {
    pub fn new(bytes: usize) -> Self {
        Self { bytes, operators: AtomicUsize::new(1), used: Mutex::default() }
    }

    /// Divides the memory among the operators of a plan that hold rows. Returns each one's share.
    pub fn divide(&self, plan: &Plan) -> Result<usize> {
        let mut operators = 0;
        plan.apply(|node| {
            let groups =
                node.downcast_ref::<AggregateExec>().is_some_and(|aggregate| !aggregate.group_expr().is_empty());
            operators += usize::from(
                groups || node.is::<SortExec>() || node.is::<HashJoinExec>() || node.is::<WindowByPartition>(),
            );
            Ok(TreeNodeRecursion::Continue)
        })?;
        self.operators.store(operators.max(1), Relaxed);
        Ok(self.share())
    }

    fn share(&self) -> usize {
        self.bytes / self.operators.load(Relaxed)
    }

    fn used(&self) -> MutexGuard<'_, HashMap<usize, usize>> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Display for Shares {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "shares of {} bytes", self.share())
    }
}

impl MemoryPool for Shares {
    fn name(&self) -> &str {
        "shares"
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.used().remove(&consumer.id());
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        *self.used().entry(reservation.consumer().id()).or_default() += bytes;
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.used().entry(reservation.consumer().id()).and_modify(|used| *used = used.saturating_sub(bytes));
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        let mut all = self.used();
        let used = all.entry(reservation.consumer().id()).or_default();
        let operator = reservation.consumer().name().split(['[', '(', ' ']).next().unwrap_or_default();
        // What a sort has gathered must fit in its merge together with the keys, and the merge cannot spill.
        if *used + bytes > self.share() / if operator == "ExternalSorter" && *used > 0 { 2 } else { 1 } {
            return resources_err!(
                "its {operator} needs more than its share, {:.1} MiB",
                self.share() as f64 / f64::from(1 << 20)
            );
        }
        *used += bytes;
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.used().values().sum()
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.share())
    }
}

/// A hash join holds one side in memory, which will not do if both come from the source. It must run before the
/// rules that add the sorts.
#[derive(Debug)]
pub struct MergeSelfJoins;

impl PhysicalOptimizerRule for MergeSelfJoins {
    fn name(&self) -> &str {
        "merge_self_joins"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        let reads_source = |side: &Plan| side.exists(|node| Ok(node.is::<SourceScan>()));
        let merged = plan.transform_up(|node| match node.downcast_ref::<HashJoinExec>() {
            Some(join)
                if !join.null_aware
                    && !join.contains_projection()
                    && reads_source(join.left())?
                    && reads_source(join.right())? =>
            {
                let (left, right, order) =
                    (join.left().clone(), join.right().clone(), vec![Default::default(); join.on().len()]);
                let merge = SortMergeJoinExec::try_new(
                    left,
                    right,
                    join.on().to_vec(),
                    join.filter().cloned(),
                    *join.join_type(),
                    order,
                    join.null_equality(),
                )?;
                Ok(Transformed::yes(Arc::new(merge) as Plan))
            }
            _ => Ok(Transformed::no(node)),
        });
        Ok(merged?.data)
    }
}

/// Replaces the operators of a finished plan that would hold all their rows.
pub fn bound(plan: Plan) -> Result<Plan> {
    let bounded = plan.transform_up(|node| {
        if let Some(sort) =
            node.downcast_ref::<SortExec>().filter(|sort| sort.fetch().is_some_and(|rows| rows > MAX_HEAP_ROWS))
        {
            let whole = SortExec::new(sort.expr().clone(), sort.input().clone());
            return Ok(Transformed::yes(Arc::new(GlobalLimitExec::new(Arc::new(whole), 0, sort.fetch())) as Plan));
        }
        Ok(match node.downcast_ref::<WindowAggExec>() {
            Some(window) => Transformed::yes(Arc::new(WindowByPartition::new(window.clone()))),
            None => Transformed::no(node),
        })
    });
    Ok(bounded?.data)
}
