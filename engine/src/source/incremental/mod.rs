//! An increment: a source that wraps a database's, and takes its rows from a cursor on.

mod audit;
mod checks;
mod columns;
mod dedup;
mod definition;
mod drift;
mod exclusion;
mod identity;
mod joining;
mod key_lists;
mod key_scan;
mod key_types;
mod merging;
mod overlap;
mod ownership;
mod plan;
mod row_count;
mod sample;
mod scan;
mod start;
mod takeover;
mod target;
mod window;
mod worker;

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use jiff::tz::TimeZone;

use super::database::{Context, Narrowing, Table, TableSource};
use crate::files::publish::recovered_manifest;
use crate::pipeline::{Needs, Scan, ScanRequest, SinkInfo, Source, SourceInfo};
use crate::state::cursor::Cursor;
use crate::{Error, Increment, Result, SharedJob, Start};
use drift::Drift;
use scan::IncrementalScan;
use worker::WorkerScan;

pub struct IncrementalSource {
    table: TableSource,
    increment: Increment,
    saved: Option<SharedJob>,
    /// What an earlier try has found, for which this one reads all rows.
    drift: Arc<OnceLock<Drift>>,
}

/// What an increment is planned with.
pub struct IncrementRun<'a> {
    pub context: &'a Context,
    pub increment: &'a Increment,
    pub table: &'a Arc<Table>,
    pub request: &'a ScanRequest,
}

impl IncrementalSource {
    pub fn new(table: TableSource, increment: &Increment, saved: Option<SharedJob>) -> Result<Self> {
        if table.run.job.options.resume {
            let cause = "[[resume]] does not go with [[incremental]]";
            return Err(Error::new(cause, "remove it; an increment goes on from its cursor"));
        }
        if matches!(increment.start, Start::Value(_)) && increment.full_refresh {
            return Err(Error::new("[[full-refresh]] takes all rows, and [[last-value]] only some", "remove one"));
        }
        Ok(Self { table, increment: increment.clone(), saved, drift: Arc::default() })
    }

    /// The job's zone, if the run's cursor was made in it. In another, new rows could come out below the cursor.
    async fn zone_of_cursor(&self, target: &SinkInfo) -> Option<TimeZone> {
        let (increment, run) = (&self.increment, &self.table.run);
        let manifest = target.files.as_ref().and_then(|files| files.listing.manifest.as_ref());
        let mut cursors = manifest.map(|manifest| manifest.cursors.clone()).unwrap_or_default();
        if let Some(saved) = &self.saved {
            cursors.extend(saved.lock().await.cursor());
        }
        cursors.retain(|cursor| cursor.check_column.eq_ignore_ascii_case(&increment.check_column));
        let is_in_job_zone = |cursor: &Cursor| cursor.lineage.as_ref().is_none_or(|lineage| !lineage.is_in_server_zone);
        (!increment.full_refresh && !cursors.is_empty() && cursors.iter().all(is_in_job_zone)).then(|| run.zone.clone())
    }
}

#[async_trait]
impl Source for IncrementalSource {
    /// Settles what the last run of a saved job has left unconfirmed.
    async fn open(&mut self) -> Result<()> {
        let (run, Some(saved)) = (&self.table.run, &self.saved) else { return Ok(()) };
        let mut saved = saved.lock().await;
        match saved.unconfirmed_target().filter(|_| !run.is_dry) {
            Some(target) => saved.recover(recovered_manifest(&run.engine.stores.resolve(&target)?).await?).await,
            None => Ok(()),
        }
    }

    fn needs(&self) -> Result<Needs> {
        Ok(Needs { follows_target: true, ..self.table.needs()? })
    }

    async fn describe(&mut self, target: &SinkInfo) -> Result<SourceInfo> {
        if target.files.is_none() {
            if !target.replaces_rows {
                return Err(Error::new(
                    "[[incremental]] reads some rows again, and this target keeps no cursor by which to know them",
                    "write to a directory, or to a table with [[merge-key]]",
                ));
            }
            if self.increment.detect_deletes {
                return Err(Error::new("[[detect-deletes]] needs a target of files", "remove it"));
            }
            self.increment.merge_key.clear();
        }
        let zone = self.zone_of_cursor(target).await;
        self.table.describe_in(target, zone).await
    }

    async fn scan(&mut self, request: ScanRequest) -> Result<Arc<dyn Scan>> {
        let table = self.table.table()?;
        if table.context.run.handover.is_some() {
            let scan = table
                .scan(table.context.connection.database().await?.0.as_mut(), &request, Narrowing::default())
                .await?;
            return Ok(Arc::new(WorkerScan::new(scan, &request).await?));
        }
        let (increment, saved, drift) = (self.increment.clone(), self.saved.clone(), self.drift.clone());
        Ok(Arc::new(Box::pin(IncrementalScan::new(table, request, increment, saved, drift)).await?))
    }

    fn release(&mut self) {
        self.table.release();
    }
}
