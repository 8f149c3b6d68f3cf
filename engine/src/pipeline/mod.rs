//! The one pipeline: a [`Source`]'s splits, through a transform, into a [`Sink`].
//!
//! ```text
//! Source --splits--> batches --[SQL]--> batches --> Sink --commit(cursor)-->
//! ```
//!
//! [`Pipeline`] owns the order of the steps, and with it progress, retries, the counts of losses, validation, the dry
//! run and the cluster. A source or a sink implements the few methods that have no default.

mod explain;
mod input;
mod order;
mod runner;
mod sink;
mod source;
mod tasks;
mod validate;

use std::sync::Arc;

use jiff::tz::TimeZone;

pub use crate::runtime::memory::{Batch, BatchStream};
pub use input::{Attempt, Input};
pub use order::{Handover, Order, Part, Worker, Workers};
pub use runner::{Lookups, Pipeline, Planned};
pub use sink::{Counted, Load, LoadPlan, Receipt, Sink, SinkInfo, Staged, TableInfo, Task, Work};
pub use source::{
    Explanation, Needs, NextCursor, Provenance, Scan, ScanPlan, ScanRequest, ScanState, Source, SourceInfo, Split,
    TextPlan,
};

use crate::runtime::memory::Budget;
use crate::runtime::throttle::Throttle;
use crate::{Engine, Progress, Result, Transfer};

/// One run of a transfer: what its source, its sink and the runner share.
#[derive(Clone)]
pub struct Run {
    pub engine: Engine,
    pub job: Arc<Transfer>,
    pub budget: Budget,
    pub throttle: Throttle,
    pub zone: TimeZone,
    pub progress: Progress,
    /// Nothing may be written.
    pub is_dry: bool,
    /// What the submitter has decided, if this process is a cluster's worker.
    pub handover: Option<Arc<Handover>>,
}

impl Run {
    pub fn new(engine: &Engine, job: Transfer, progress: &Progress) -> Result<Self> {
        let options = &job.options;
        Ok(Self {
            engine: engine.clone(),
            budget: Budget::new(options.memory_limit, options.connections.get())?,
            throttle: Throttle::new(options.pace),
            zone: options.time_zone.resolve()?,
            progress: progress.clone(),
            is_dry: false,
            handover: None,
            job: Arc::new(job),
        })
    }

    pub fn connections(&self) -> usize {
        self.job.options.connections.get()
    }
}
