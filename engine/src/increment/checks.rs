//! What is asked of the staged result before it is published.

use std::sync::{Arc, PoisonError};

use sqarrow_connectors::db::Scan;
use sqarrow_connectors::store::Location;
use sqarrow_formats::LossKind;

use super::Run;
use super::audit::Audit;
use super::cursor::Coverage;
use super::drift::Drift;
use super::plan::Planned;
use super::recipe::hash_lookups;
use super::target::Target;
use crate::dataset::{Listed, Listing};
use crate::keys::Speller;
use crate::manifest::Manifest;
use crate::read::Pool;
use crate::tally::Tally;
use crate::{Error, Report, Result};

pub struct Checks<'a> {
    pub run: &'a Run<'a>,
    pub target: &'a Target<'a>,
    pub planned: &'a Planned,
    pub pool: &'a Arc<Pool>,
}

/// The target as it will be.
pub struct Outcome<'a> {
    pub staged: &'a Location,
    /// Of the staged files.
    pub manifest: &'a Manifest,
    pub removed: &'a [String],
}

impl Checks<'_> {
    /// The hash of the lookups' rows, and why the transform may now make other rows of the old ones.
    pub async fn transform(&self) -> Result<(Option<String>, Option<Drift>)> {
        let (plan, followed) = (&self.planned.plan, self.planned.followed.as_ref());
        let Some(stage) = &plan.stage else { return Ok((None, None)) };
        plan.load_lookups(self.pool).await?;
        let hash = (!stage.loaded_lookups().is_empty()).then(|| hash_lookups(stage)).transpose()?;
        let old = followed.and_then(|cursor| cursor.recipe.as_ref()?.lookups.as_ref());
        let cause = match old.zip(hash.as_ref()) {
            _ if followed.is_none() || !self.target.has_rows || self.run.increment.trusts_cursor => None,
            Some((old, new)) if old != new => Some("the rows of a lookup have changed"),
            _ => stage.query.has_volatile_filter.then_some("the transform chooses rows by the clock or by chance"),
        };
        Ok((hash, cause.map(|cause| Drift(cause.to_owned()))))
    }

    /// Refuses to append a row beside its old self, or to leave a new column's value out of one.
    pub fn appended_rows(&self, rows_read: u64) -> Result<()> {
        let (Planned { overlap, changes, check, plan, .. }, target) = (self.planned, self.target);
        let changed = overlap.changed.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let is_stuck = changed.moved > 0 && changes.is_none() && target.has_rows && !self.run.increment.trusts_cursor;
        let drift = match changed.column {
            Some(name) => Drift::new_column(&name),
            None if is_stuck => Drift(format!(
                "{} row(s) that were taken with no value in `{}`, or one ahead of the clock, have changed, and their \
                 old copies cannot be replaced",
                changed.moved, check.name
            )),
            None if overlap.may_repeat_a_row(rows_read)? => Drift(format!(
                "a row that was taken has changed or left, and as {} has no primary key, it cannot be told from a new one",
                plan.relation.label()
            )),
            None => return Ok(()),
        };
        Err(drift.refusal(target))
    }

    /// For an append: refuses it unless the transform still makes of each row what the target has.
    pub async fn confirm(&self, doubt: &Drift, outcome: &Outcome<'_>) -> Result<()> {
        if self.planned.draft.history.coverage == Coverage::Drained {
            return Ok(());
        }
        if !self.target.is_readable() {
            return Err(doubt.refusal(self.target));
        }
        log::info!("Comparing all rows with the target, since {doubt}.");
        let (files, columns) = (self.files(outcome).await?, self.planned.plan.stored_columns().collect::<Vec<_>>());
        match self.audit(&files).run(&columns).await?.missing {
            0 => Ok(()),
            count => Err(Drift(format!("{doubt}, and {count} old row(s) are now others")).refusal(self.target)),
        }
    }

    /// Rows that a merge has replaced have left the count below the cursor, and may hide as many that came there. So it
    /// then compares the totals.
    pub async fn shortfall(&self, replaced: u64, outcome: &Outcome<'_>) -> Result<Option<Drift>> {
        let Planned { plan, followed, draft, covered, .. } = self.planned;
        let has_all_rows = draft.history.coverage == Coverage::All
            && plan.stage.is_none()
            && self.run.context.job.boundary_query.is_none();
        let is_due = replaced > 0 && self.target.merges && followed.is_some() && !self.run.increment.trusts_cursor;
        let old = self.old_files(outcome).map(|listed| listed.recorded().map(|file| file.rows));
        let rows = old.chain(outcome.manifest.files.iter().map(|file| Some(file.rows))).sum::<Option<u64>>();
        let Some(rows) = rows.filter(|_| has_all_rows && is_due) else { return Ok(None) };
        let missing = self.pool.count(&Scan::new(covered, Vec::new(), Vec::new())).await?.saturating_sub(rows);
        Ok((missing > 0)
            .then(|| Drift(format!("the source has {missing} row(s) below the cursor that the target lacks"))))
    }

    /// For `--validate`: looks for every row's key in the target, or with no key for its check value.
    pub async fn validate(&self, outcome: &Outcome<'_>, report: &mut Report) -> Result<()> {
        let (job, Planned { plan, key, check, draft, .. }) = (self.run.context.job, self.planned);
        let Some(validation) = job.validation else { return Ok(()) };
        // A run that reads all rows into a new target has been counted whole by now.
        let is_whole = self.old_files(outcome).next().is_none() && self.planned.report.previous_value.is_none();
        if is_whole || job.boundary_query.is_some() {
            return Ok(());
        }
        if !self.target.is_readable() || draft.history.coverage == Coverage::Drained {
            log::info!("The target's earlier rows cannot be read, so only this run's are validated.");
            return Ok(());
        }
        let columns = (key.as_ref().map(|key| key.columns.clone()))
            .or_else(|| plan.copies_of(&plan.relation.primary_key))
            .or_else(|| plan.copies_of(&[check.position]));
        let files = self.files(outcome).await?;
        let audited = self.audit(&files).run(&columns.unwrap_or_default()).await?;
        let found = validation.judge(audited.source_rows, audited.source_rows - audited.missing);
        let likely = "rows that the cursor has passed are not in the target; --full-refresh imports them all anew";
        validation.enforce(&found, likely)?;
        if !found.passed {
            report.validation = Some(found);
        }
        Ok(())
    }

    fn audit<'a>(&'a self, files: &'a [Listed]) -> Audit<'a> {
        let Planned { plan, covered, .. } = self.planned;
        Audit { context: self.run.context, plan, pool: self.pool, relation: covered, files }
    }

    /// Those that stay.
    fn old_files(&self, outcome: &Outcome<'_>) -> impl Iterator<Item = &Listed> {
        let removed: std::collections::HashSet<_> = outcome.removed.iter().cloned().collect();
        let files = if self.run.increment.full_refresh { &[][..] } else { &self.target.listing.files };
        files.iter().filter(move |listed| !removed.contains(&listed.relative))
    }

    async fn files(&self, outcome: &Outcome<'_>) -> Result<Vec<Listed>> {
        let mut manifest = outcome.manifest.clone();
        manifest.files.sort_by(|a, b| a.path.cmp(&b.path));
        let mut files = Listing::described_by(outcome.staged, Some(manifest)).await?.files;
        files.extend(self.old_files(outcome).cloned());
        Ok(files)
    }
}

/// Two keys that are stored alike would later take each other's rows away.
pub fn check_key_is_exact(key: &Speller, tally: &Tally) -> Result<()> {
    use LossKind::{HiveDelimitersChanged, RoundedToColumn, RoundedToFloat, TimeCutToMillis};
    let is_of_key = |name: &String| key.columns.iter().any(|&column| key.shape.input.field(column).name() == name);
    let is_changed =
        |kind: &LossKind| matches!(kind, HiveDelimitersChanged | RoundedToColumn | RoundedToFloat | TimeCutToMillis);
    match tally.counts().into_iter().find(|((name, kind), _)| is_of_key(name) && is_changed(kind)) {
        Some(((name, _), count)) => Err(Error::data(
            format!(
                "{count} value(s) of the merge key `{name}` cannot be stored exactly, so rows could be taken for each other"
            ),
            "store that column in a type that holds it, such as text, or merge by another key",
        )),
        None => Ok(()),
    }
}
