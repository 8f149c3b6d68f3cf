//! An increment for a target that has no manifest, and to which a row may be written twice.

use sqarrow_connectors::db::Database;
use sqarrow_connectors::store::Location;

use super::plan::Planned;
use super::target::Target;
use super::{Cursor, Increment, IncrementReport, Run};
use crate::dataset::Listing;
use crate::import::{Context, Plan};
use crate::{Error, Progress, Result, RunningJob, Source};

pub struct Unstored {
    /// For a saved job to keep, once all rows are written.
    pub cursor: Cursor,
    pub report: IncrementReport,
}

impl Unstored {
    pub async fn plan(
        context: &Context<'_>,
        increment: &Increment,
        database: &mut dyn Database,
        source: &Source,
        target: Location,
        job: Option<&mut RunningJob>,
    ) -> Result<(Plan, Self)> {
        if increment.detect_deletes {
            return Err(Error::new("[[detect-deletes]] needs a target of files", "remove it"));
        }
        let is_kept = job.is_some();
        let increment = &Increment { merge_key: Vec::new(), ..increment.clone() };
        let run = Run { context, increment, source, target, progress: &Progress::default() };
        run.check_start()?;
        let listing = Listing::default();
        let planned = Planned::new(&run, database, &Target::unstored(&run, &listing), job, None).await?;
        let (cursor, mut report) = (planned.next_cursor(), planned.report);
        report.caveats.extend(
            (!is_kept).then(|| "this target cannot keep a cursor, so only a saved job goes on by itself".to_owned()),
        );
        Ok((planned.plan, Self { cursor, report }))
    }
}
