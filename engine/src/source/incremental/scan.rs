//! Running an increment: what is asked before its rows move, what old rows leave, and the next cursor.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use futures::TryStreamExt;
use futures::future::OptionFuture;
use sqarrow_connectors::store::Location;

use super::checks::{Checks, Outcome};
use super::drift::Drift;
use super::ownership::Owner;
use super::plan::Planned;
use super::takeover::Takeover;
use super::target::Target;
use super::{IncrementRun, definition, joining};
use crate::files::changes::Policy;
use crate::files::rewrite::{Old, Rewrite};
use crate::pipeline::{
    Attempt, Batch, BatchStream, Explanation, NextCursor, Order, Scan, ScanPlan, ScanRequest, ScanState, Split, Staged,
};
use crate::runtime::cpu::compute;
use crate::source::database::Table;
use crate::state::cursor::Cursor;
use crate::{Error, Increment, IncrementMode, IncrementReport, RanOn, Report, Result, Runner, SharedJob};

pub struct IncrementalScan {
    table: Arc<Table>,
    request: ScanRequest,
    increment: Increment,
    saved: Option<SharedJob>,
    /// Takes a drift that makes the next try read all rows.
    drift: Arc<OnceLock<Drift>>,
    target: Target,
    planned: Planned,
    plan: ScanPlan,
    /// The hash of the lookups' rows, and why old rows may now come out otherwise.
    transform: OnceLock<(Option<String>, Option<Drift>)>,
    /// The directory in which workers leave their findings.
    shared: OnceLock<Location>,
}

impl IncrementalScan {
    pub async fn new(
        table: Arc<Table>,
        request: ScanRequest,
        increment: Increment,
        saved: Option<SharedJob>,
        drift: Arc<OnceLock<Drift>>,
    ) -> Result<Self> {
        let run = IncrementRun { context: &table.context, increment: &increment, table: &table, request: &request };
        let (target, mut database) = (Target::of(&run).await?, table.context.connection.database().await?);
        let mut job = OptionFuture::from(saved.as_ref().map(|saved| saved.lock())).await;
        let mut planned =
            Planned::new(&run, database.0.as_mut(), &target, job.as_deref_mut(), drift.get().cloned()).await?;
        drop((database, job));
        let is_forgotten = target.location.is_none() && saved.is_none();
        let caveat = "this target cannot keep a cursor, so only a saved job goes on by itself";
        planned.report.caveats.extend(is_forgotten.then(|| caveat.to_owned()));
        let obstacle = match planned.plan.relation.primary_key.is_empty() && planned.dedup.counts_repeats() {
            true => Some("rows with no primary key can be told from those of the last run only in one place"),
            false => {
                target.location.is_none().then_some("the target has no directory for the workers' part of the cursor")
            }
        };
        let mut plan = ScanPlan { obstacle, merge_key: planned.key.clone(), ..planned.plan.plan().clone() };
        plan.provenance.cursor.clone_from(&planned.ownership.own.cursor);
        let (transform, shared) = Default::default();
        Ok(Self { table, request, increment, saved, drift, target, planned, plan, transform, shared })
    }

    fn run(&self) -> IncrementRun<'_> {
        let Self { table, request, increment, .. } = self;
        IncrementRun { context: &table.context, increment, table, request }
    }

    fn checks<'a>(&'a self, run: &'a IncrementRun<'a>) -> Result<Checks<'a>> {
        Ok(Checks { run, target: &self.target, planned: &self.planned, pool: run.context.connection.pool()? })
    }

    /// A merge mends a drift by reading all rows, in a try that can find none. Anything else is refused.
    fn on_drift(&self, drift: Drift) -> Error {
        let refusal = drift.refusal(&self.target);
        if self.target.merges && self.drift.set(drift).is_ok() { refusal.restarting() } else { refusal }
    }

    /// The target's files that lose rows or have an old schema.
    async fn rewrite(&self, has_rows: bool, figures: &mut IncrementReport) -> Result<Rewrite> {
        let (planned, context) = (&self.planned, &self.table.context);
        let files = self.target.listing.files.iter().filter(|_| !self.increment.full_refresh);
        let mut old: Vec<_> = files.cloned().map(Old::new).collect();
        old.iter_mut().for_each(|old| old.is_kept_from_deletes = planned.ownership.owner(&old.listed) != Owner::This);
        if let Some(changes) = &planned.changes {
            if let Some(scan) = &planned.key_scan {
                let note = |batch: Batch| {
                    let changes = changes.clone();
                    compute(move || changes.note_present(batch.rows.columns()))
                };
                context.connection.pool()?.read_all(&scan.feed, &scan.splits).try_for_each_concurrent(2, note).await?;
            }
            let policy = if planned.key_scan.is_some() { Policy::ReplaceAndDelete } else { Policy::Replace };
            let counts = changes.apply(&mut old, policy, &context.run.budget).await?;
            if planned.key_scan.is_some() && counts.spared > 0 {
                return Err(Error::data(
                    format!(
                        "{} has {} row(s) of another source, filter or partition, which [[detect-deletes]] would remove",
                        self.target.label, counts.spared
                    ),
                    "give each source a target of its own, or leave out [[detect-deletes]]; if they may go, add \
                     [[full-refresh]] once",
                ));
            }
            (figures.rows_replaced, figures.rows_deleted) = (counts.replaced, counts.deleted);
        }
        let claimed = planned.ownership.claim(&old, self.increment.trusts_cursor)?;
        let has_news = has_rows || old.iter().any(Old::loses_rows);
        let merges = planned.changes.is_some() && !self.increment.merge_key.is_empty();
        let as_one = self.increment.merges_to_one_file && merges && !old.is_empty() && has_news;
        let is_touched = |(old, is_outdated): &(Old, &bool)| as_one || **is_outdated || old.loses_rows();
        let files: Vec<_> = old.into_iter().zip(&planned.is_outdated).filter(is_touched).map(|(old, _)| old).collect();
        figures.files_rewritten = files.len();
        Ok(Rewrite { files, as_one, are_of_target: true, claimed })
    }
}

#[async_trait]
impl Scan for IncrementalScan {
    fn plan(&self) -> &ScanPlan {
        &self.plan
    }

    async fn start(&self, place: RanOn) -> Result<ScanState> {
        let mut state = self.planned.plan.start(place).await?;
        if self.target.location.is_none() {
            // A run that dies while it fills the table again leaves rows that are not those of the old cursor.
            if let Some(saved) = self.saved.as_ref().filter(|_| !self.target.has_rows && !self.increment.trusts_cursor)
            {
                saved.lock().await.record(None).await?;
            }
            return Ok(state);
        }
        let run = &self.run();
        let checks @ Checks { target, planned, pool, .. } = self.checks(run)?;
        joining::check(run, target, planned, pool).await?;
        Takeover { run, target, planned, pool }.check(run.context.connection.database().await?.0.as_mut()).await?;
        let (lookups, doubt) = checks.transform().await?;
        let doubt = match doubt.or_else(|| definition::drift(run, target, planned)) {
            Some(drift) if target.merges => return Err(self.on_drift(drift)),
            doubt => doubt,
        };
        state.reads_back = doubt.is_some() || checks.may_read_staged_files() || self.increment.merges_to_one_file;
        self.transform.get_or_init(|| (lookups, doubt));
        Ok(state)
    }

    /// Only on workers. Here the filter's notes are the whole run's, so a failure must start all splits again.
    fn is_repeatable(&self) -> bool {
        self.shared.get().is_some() && self.planned.plan.is_repeatable()
    }

    fn read(self: Arc<Self>, split: &Split, attempt: &Attempt) -> BatchStream {
        self.planned.plan.read_through(split, attempt, (!attempt.is_trial).then(|| self.planned.dedup.for_feed()))
    }

    async fn count(&self) -> Result<u64> {
        Ok(self.planned.plan.count().await?.saturating_sub(self.planned.dedup.left_out()))
    }

    async fn finish(&self, report: &mut Report) -> Result<Option<Rewrite>> {
        let (planned, run) = (&self.planned, self.run());
        planned.plan.finish(report).await?;
        if self.table.context.job.boundary_query.is_some()
            && let Some(count @ 1..) = self.count().await?.checked_sub(report.rows_read)
        {
            return Err(Error::data(
                format!("{count} row(s) lie outside the bounds of [[boundary-query]], and the cursor would pass them"),
                "remove it, or make its bounds take in all rows; leave rows out with [[where]]",
            ));
        }
        let figures = IncrementReport { already_delivered: planned.dedup.left_out(), ..planned.report.clone() };
        let figures = report.increment.insert(figures);
        if self.target.location.is_none() {
            return Ok(None);
        }
        planned.key.as_deref().map_or(Ok(()), |key| key.check_is_exact(&planned.plan.losses))?;
        let checks = self.checks(&run)?;
        checks.appended_rows(report.rows_read)?;
        checks.note_excluded().await?;
        self.rewrite(report.rows > 0, figures).await.map(Some)
    }

    async fn confirm(&self, staged: Option<&Staged>, report: &mut Report) -> Result<Option<NextCursor>> {
        let Some((staged, target)) = staged.zip(self.target.location.as_ref()) else { return Ok(None) };
        let (planned, run, figures) = (&self.planned, self.run(), report.increment.clone().unwrap_or_default());
        let (checks, (lookups, doubt)) = (self.checks(&run)?, self.transform.get().cloned().unwrap_or_default());
        let outcome = Outcome { staged: &staged.directory, manifest: &staged.manifest, removed: &staged.removed };
        checks.other_shards(&figures, &outcome).await?;
        checks.repeated_rows(&outcome).await?;
        checks.emptied_rows(&outcome).await?;
        if let Some(drift) = checks.drift(&figures, &outcome).await? {
            return Err(self.on_drift(drift));
        }
        if let Some(doubt) = &doubt {
            checks.confirm(doubt, &outcome).await?;
        }
        checks.validate(&outcome, report).await?;

        let mut cursor = Cursor { run: staged.run.clone(), ..planned.next_cursor() };
        cursor.target_files = self
            .target
            .is_readable()
            .then(|| planned.ownership.fingerprint(checks.old_files(&outcome), &staged.manifest.files));
        cursor.key_lists = checks.key_lists(&cursor, report.rows_read, &outcome, &staged.directory).await?;
        cursor.delivered = planned.overlap.store(&staged.directory, &staged.run, &run.context.run.budget).await?;
        // Its hashes are of the source's values, so a reader could find by trial those that the transform hides.
        if let Some(file) =
            cursor.delivered.as_ref().filter(|_| planned.plan.hides_values() && !target.is_in_object_store())
        {
            staged.directory.join(&file.name).set_mode(0o600).await?;
        }
        cursor.lineage.iter_mut().for_each(|lineage| lineage.lookups.clone_from(&lookups));
        if self.increment.full_refresh {
            cursor.history.refreshed_by = Some(staged.run.clone());
        }
        if let Some(saved) = &self.saved {
            saved.lock().await.announce(&cursor, target, &staged.directory).await?;
        }
        // Sqoop leaves the target alone, and does not even create it, when it finds nothing to append.
        let creates_target = !self.increment.skips_empty_target || self.increment.mode != IncrementMode::Append;
        Ok(Some(NextCursor { cursor, supersedes: planned.supersedes.clone(), creates_target }))
    }

    async fn acknowledge(&self) -> Result<()> {
        let Some(saved) = &self.saved else { return Ok(()) };
        if self.target.location.is_none() {
            return saved.lock().await.record(Some(self.planned.next_cursor())).await;
        }
        saved.lock().await.confirm().await;
        Ok(())
    }

    async fn hand_over(&self, order: &mut Order) -> Result<()> {
        self.planned.plan.hand_over(order).await?;
        let shared = order.handover.shared(&self.table.context.run.engine)?;
        order.handover.put(&self.planned.dedup.order(&shared).await?)?;
        self.shared.get_or_init(|| shared);
        Ok(())
    }

    async fn take_in(&self, findings: serde_json::Value, attempt: &Attempt) -> Result<()> {
        let own = self.shared.get().ok_or_else(|| Error::internal("no order was given"))?.join(&attempt.id);
        self.planned.dedup.absorb(serde_json::from_value(findings).map_err(Error::internal)?, &own).await
    }

    fn explain(&self) -> Explanation {
        let (planned, runner) = (&self.planned, &self.table.context.run.job.options.runner);
        let mut notes = vec![format!("Increment: {} row(s), where {}", planned.window.rows, planned.window.condition)];
        let key = &self.increment.merge_key;
        notes.extend((!key.is_empty()).then(|| format!("Merged by: {}", key.join(", "))));
        let merges_here = planned.changes.is_some() && !matches!(runner, Runner::Local);
        notes.extend(merges_here.then(|| "Old files are merged on the submitting machine".to_owned()));
        notes.extend(planned.report.caveats.iter().map(|caveat| format!("Note: {caveat}")));
        Explanation { notes, ..planned.plan.explain() }
    }
}
