//! An increment's splits on a worker. Each try has a filter of its own, whose notes join the run's if it succeeds.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use sqarrow_connectors::store::Location;

use super::columns::shape;
use super::dedup::DedupFilter;
use crate::pipeline::{Attempt, BatchStream, Scan, ScanPlan, ScanRequest, ScanState, Split};
use crate::runtime::mutex::Locked;
use crate::source::database::TableScan;
use crate::{Error, RanOn, Result};

pub struct WorkerScan {
    scan: TableScan,
    plan: ScanPlan,
    shared: Location,
    /// That of the try at hand.
    filter: Mutex<Arc<DedupFilter>>,
}

impl WorkerScan {
    pub async fn new(scan: TableScan, request: &ScanRequest) -> Result<Self> {
        let run = &scan.table.context.run;
        let (order, handover) =
            run.handed()?.zip(run.handover.as_ref()).ok_or_else(|| Error::internal("there is no order"))?;
        let shared = handover.shared(&run.engine)?;
        let filter = DedupFilter::of_order(order, shape(&scan.table, request)?, &shared).await?;
        let plan = ScanPlan { merge_key: filter.merge_key.clone(), ..scan.plan().clone() };
        Ok(Self { scan, plan, shared, filter: Arc::new(filter).into() })
    }
}

#[async_trait]
impl Scan for WorkerScan {
    fn plan(&self) -> &ScanPlan {
        &self.plan
    }

    async fn start(&self, place: RanOn) -> Result<ScanState> {
        self.scan.start(place).await
    }

    fn read(self: Arc<Self>, split: &Split, attempt: &Attempt) -> BatchStream {
        let mut filter = self.filter.locked();
        *filter = Arc::new(filter.afresh());
        self.scan.read_through(split, attempt, Some(filter.for_feed()))
    }

    async fn count(&self) -> Result<u64> {
        self.scan.count().await
    }

    async fn hand_in(&self, attempt: &Attempt) -> Result<serde_json::Value> {
        let filter = self.filter.locked().clone();
        serde_json::to_value(filter.hand_in(&self.shared.join(&attempt.id)).await?).map_err(Error::internal)
    }
}
