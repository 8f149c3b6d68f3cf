//! What is asked of the staged result before it is published.

use std::sync::Arc;

use sqarrow_connectors::db::{Relation, SqlText};
use sqarrow_connectors::store::Location;
use sqarrow_formats::LossKind;

use super::IncrementRun;
use super::audit::{Audit, Audited, Extras};
use super::drift::Drift;
use super::ownership::Owner;
use super::plan::Planned;
use super::row_count::{Proof, appeared, stand_in_key};
use super::sample::{is_repeatable, is_volatile_query};
use super::takeover::{CHANCE, CLOCKS};
use super::target::Target;
use crate::files::read::{Listed, Listing};
use crate::runtime::mutex::Locked;
use crate::source::database::lineage::hash_lookups;
use crate::source::database::read::Pool;
use crate::state::cursor::Coverage;
use crate::state::manifest::Manifest;
use crate::{Error, Fault, IncrementMode, IncrementReport, Report, Result};

pub struct Checks<'a> {
    pub run: &'a IncrementRun<'a>,
    pub target: &'a Target,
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
        plan.load_lookups().await?;
        let hash = (!stage.loaded_lookups().is_empty()).then(|| hash_lookups(stage)).transpose()?;
        let old = followed.and_then(|cursor| cursor.lineage.as_ref()?.lookups.as_ref());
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
        let changed = overlap.changed.locked().clone();
        let is_stuck = changed.moved > 0 && changes.is_none() && target.has_rows && !self.run.increment.trusts_cursor;
        let may_be_old =
            changed.emptied > 0 && changes.is_none() && target.has_rows && !self.run.increment.trusts_cursor;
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
            None if may_be_old && (self.planned.has_lost_rows == Some(true) || overlap.has_lost_rows()?) => {
                Drift(format!(
                    "{} row(s) have come with no value in `{}` while others have left, so they may be old rows whose copies \
                 cannot be replaced",
                    changed.emptied, check.name
                ))
            }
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
        match self.audit(&self.expected(false)?, &files).run(&columns).await?.missing {
            0 => Ok(()),
            count => Err(Drift(format!("{doubt}, and {count} old row(s) are now others")).refusal(self.target)),
        }
    }

    /// Whether [`Self::shortfall`] may read the staged files.
    fn may_audit(&self) -> bool {
        let Planned { proof, is_unique, is_overshot, followed, .. } = self.planned;
        let is_in_doubt = *proof == Proof::Missing || *is_overshot;
        followed.is_some() && (is_in_doubt || (self.target.merges && !is_unique))
    }

    /// Whether any check may.
    pub fn may_read_staged_files(&self) -> bool {
        let Planned { written, rebuilt, has_other_files, .. } = self.planned;
        self.may_audit()
            || *has_other_files
            || self.may_have_emptied_rows()
            || written.is_some()
            || !rebuilt.is_empty()
            || self.may_keep_excluded_rows()
            || self.lists_read_staged_files()
    }

    /// The first sign that the staged result differs from a full import.
    pub async fn drift(&self, figures: &IncrementReport, outcome: &Outcome<'_>) -> Result<Option<Drift>> {
        let mut drift = self.shortfall(figures, outcome).await?;
        if drift.is_none() {
            drift = self.lost_rows(outcome).await?;
        }
        if drift.is_none() {
            drift = self.rewritten_rows(outcome).await?;
        }
        if drift.is_none() {
            drift = self.excluded_rows(outcome).await?;
        }
        if drift.is_none() {
            drift = self.hidden_changes(figures, outcome).await?;
        }
        Ok(drift)
    }

    fn follows_updates(&self) -> bool {
        self.target.merges && self.run.increment.mode == IncrementMode::LastModified
    }

    /// Refuses to append rows that something else has brought since the last run.
    pub async fn repeated_rows(&self, outcome: &Outcome<'_>) -> Result<()> {
        let (Planned { plan, ownership, has_other_files, check, covered, .. }, target) = (self.planned, self.target);
        let mut old = target.listing.files.iter().filter(|listed| ownership.must_not_repeat(listed));
        let is_due = *has_other_files && !target.merges && !outcome.manifest.files.is_empty();
        if !is_due || !old.clone().any(|listed| ownership.may_be_ahead(listed)) {
            return Ok(());
        }
        // Such a row may have been updated since, but another table may have the same keys.
        let has_own_keys = self.run.increment.mode == IncrementMode::Append
            && !plan.relation.primary_key.is_empty()
            && old.all(|listed| ownership.owner(listed) != Owner::Other);
        let key = plan.copies_of(&[&plan.relation.primary_key[..], &[check.position]].concat());
        let columns = key.filter(|_| has_own_keys).unwrap_or_else(|| self.key_and_values());
        // With nothing to tell new rows from older ones, all are counted.
        let relation = if self.key().is_empty() { covered } else { &plan.relation };
        let mut files = self.files(outcome).await?;
        files.retain(|listed| ownership.must_not_repeat(listed));
        let cause = match self.audit(relation, &files).run(&columns).await.map(|audited| audited.repeated) {
            Ok(0) => return Ok(()),
            Ok(count) if target.last_plain_run().is_some() => {
                format!("a plain import has brought {count} of the new rows already")
            }
            Ok(count) => format!("files that this command did not write have {count} of the new rows already"),
            Err(error) => unreadable(error)?,
        };
        Err(Drift(cause).refusal(target))
    }

    /// Whether no count shows that the rows that come with no check value are new.
    fn may_have_emptied_rows(&self) -> bool {
        let Planned { overlap, changes, window, lower, has_lost_rows, .. } = self.planned;
        let is_uncounted = overlap.rules.appends && window.unordered > 0 && lower.is_some() && has_lost_rows.is_none();
        let is_checked = self.target.has_rows && self.target.is_readable() && !self.run.increment.trusts_cursor;
        is_uncounted && is_checked && changes.is_none()
    }

    /// Refuses to append such a row if the target has it with a value.
    pub async fn emptied_rows(&self, outcome: &Outcome<'_>) -> Result<()> {
        let Planned { plan, overlap, check, ownership, .. } = self.planned;
        if !self.may_have_emptied_rows() || overlap.changed.locked().emptied == 0 {
            return Ok(());
        }
        let mut columns = plan.copies_of(&plan.relation.primary_key).unwrap_or_else(|| self.values());
        columns.retain(|&column| plan.origin(column).is_none_or(|at| plan.projection[at] != check.position));
        let mut relation = plan.relation.clone();
        restrict(&mut relation, &check.unordered());
        let mut files = self.files(outcome).await?;
        files.retain(|listed| ownership.must_not_repeat(listed));
        let cause = match self.audit(&relation, &files).run(&columns).await.map(|audited| audited.repeated) {
            Ok(0) => return Ok(()),
            Ok(count) => format!("{count} of its rows may have come again, with no value in `{}`", check.name),
            Err(error) => unreadable(error)?,
        };
        Err(Drift(cause).refusal(self.target))
    }

    /// Looks for all rows in a target whose files something else has changed, unless they may be taken from it.
    async fn lost_rows(&self, outcome: &Outcome<'_>) -> Result<Option<Drift>> {
        let (Planned { has_other_files, draft, ownership, .. }, target) = (self.planned, self.target);
        // Only a saved job has a cursor that its target lacks.
        let must_be_whole = target.should_be_whole || target.cursors().is_empty();
        if !has_other_files || !must_be_whole || draft.history.coverage == Coverage::Drained {
            return Ok(None);
        }
        log::info!("Something else has changed the target's files, so the source's rows are looked up in them.");
        let columns = if self.follows_updates() { self.key_and_values() } else { self.key() };
        let mut files = self.files(outcome).await?;
        files.retain(|listed| !ownership.is_of_another_table(listed));
        match self.audit(&self.expected(true)?, &files).run(&columns).await.map(|audited| audited.missing) {
            Ok(0) => Ok(None),
            Ok(count) => Ok(Some(Drift(format!("its files were replaced or removed, and it lacks {count} row(s)")))),
            Err(error) => unreadable(error).map(|cause| Some(Drift(cause))),
        }
    }

    /// Looks in the target for the values of old rows that were rebuilt, and in a merge of those that were written.
    async fn rewritten_rows(&self, outcome: &Outcome<'_>) -> Result<Option<Drift>> {
        let Planned { plan, written, rebuilt, check, draft, .. } = self.planned;
        if !self.target.is_readable() || draft.history.coverage == Coverage::Drained {
            return Ok(None);
        }
        for rebuilt in rebuilt {
            let stored = |&column: &usize| plan.copies_of(&[column]).unwrap_or_else(|| self.computed_values());
            let is_whole = rebuilt.columns.is_empty();
            let values = match is_whole {
                true => [self.values(), self.computed_values()].concat(),
                false => rebuilt.columns.iter().flat_map(stored).collect(),
            };
            let audited = self.compare(&rebuilt.condition, &unique([self.key(), values].concat()), outcome).await?;
            if audited.missing > if is_whole { audited.source_rows / 2 } else { 0 } {
                return Ok(Some(Drift(format!(
                    "{}, and {} old row(s) are now others",
                    rebuilt.cause, audited.missing
                ))));
            }
        }
        let Some(condition) = written.as_ref().filter(|_| self.follows_updates()) else { return Ok(None) };
        let (changed, name) = (self.compare(condition, &self.key_and_values(), outcome).await?.missing, &check.name);
        Ok((changed > 0)
            .then(|| Drift(format!("{changed} row(s) have changed, and `{name}` has not risen past the cursor"))))
    }

    async fn compare(&self, condition: &str, columns: &[usize], outcome: &Outcome<'_>) -> Result<Audited> {
        let mut relation = self.expected(true)?;
        restrict(&mut relation, condition);
        self.audit(&relation, &self.files(outcome).await?).run(columns).await
    }

    /// Looks the source's keys up in the target, unless the row count proves that it has them all.
    async fn shortfall(&self, figures: &IncrementReport, outcome: &Outcome<'_>) -> Result<Option<Drift>> {
        let (Planned { proof, written, is_unique, is_overshot, draft, check, lower, covered, .. }, increment) =
            (self.planned, self.run.increment);
        if !self.may_audit() || increment.trusts_cursor {
            return Ok(None);
        }
        if *is_overshot {
            return self.refill(outcome).await;
        }
        // A row may have been taken away by another that has its key.
        let may_repeat = self.target.merges && !is_unique;
        let is_replaced = figures.rows_replaced > 0 && *proof != Proof::SameKeys;
        let is_excluded = figures.rows_deleted > 0 && !increment.detect_deletes;
        let is_due = *proof == Proof::Missing || (may_repeat && (is_replaced || is_excluded));
        let lists = self.keys_outside_files();
        if !is_due || !(self.target.is_readable() || lists.is_some()) || draft.history.coverage == Coverage::Drained {
            return Ok(None);
        }
        let mut relation = if lists.is_some() { covered.clone() } else { self.expected(true)? };
        if let Some(bound) = lower.as_ref().filter(|_| !may_repeat) {
            restrict(&mut relation, &format!("NOT {} AND {}", check.unordered(), bound.below(check)));
            if let Some(written) = written {
                restrict(&mut relation, written);
            }
        }
        let files = if self.target.is_readable() { self.files(outcome).await? } else { Vec::new() };
        let extras = Extras { lists: lists.unwrap_or_default(), ..Extras::default() };
        log::info!("Rows behind the cursor have left or changed, so the source's keys are looked up in the target.");
        let is_damaged = |listed: &Listed| {
            let damage = listed.recorded()?.damage.as_ref()?;
            Some(damage.iter().any(|damage| damage.kind == LossKind::DelimiterInValue))
        };
        match self.audit(&relation, &files).run_with(&self.key(), extras).await.map(|audited| audited.missing) {
            Ok(0) => return Ok(None),
            Ok(_) if !self.target.merges && files.iter().any(|listed| is_damaged(listed) == Some(true)) => {}
            Ok(missing) => return Ok(Some(Drift(appeared(&format!("{missing} row(s)"), check)))),
            Err(error)
                if error.fault() == Fault::Data && files.iter().any(|listed| is_damaged(listed) != Some(false)) => {}
            Err(error) => return Err(error),
        }
        let cause = "rows have left the source, and the target's text is too damaged to show whether others have come";
        Ok(Some(Drift(cause.to_owned())))
    }

    /// For a source that ends below the cursor. If only its last rows were deleted, the target has most of the others.
    async fn refill(&self, outcome: &Outcome<'_>) -> Result<Option<Drift>> {
        let Planned { plan, check, covered, .. } = self.planned;
        if self.target.is_readable() && !self.target.merges {
            let (files, columns) = (self.files(outcome).await?, self.key_and_values());
            let audited = self.audit(covered, &files).run(&columns).await?;
            if audited.missing * 2 <= audited.source_rows {
                return Ok(None);
            }
        }
        Ok(Some(Drift(format!(
            "the greatest `{}` of {} is below the cursor: it was emptied or dropped and filled again",
            check.name,
            plan.relation.label()
        ))))
    }

    /// The rows that the target must have: those above its floor, if files have left or `any_floor` counts.
    fn expected(&self, any_floor: bool) -> Result<Relation> {
        let Planned { covered, floor, check, .. } = self.planned;
        let mut relation = covered.clone();
        if let Some(floor) = floor.as_ref().filter(|floor| any_floor || floor.has_lost_files) {
            let above = check.compare(">", &check.parse(&floor.value)?);
            restrict(&mut relation, &format!("NOT {} AND {above}", check.unordered()));
        }
        Ok(relation)
    }

    /// The stored columns that a row is looked up by: a key or what stands in for one, or else none.
    pub(super) fn key(&self) -> Vec<usize> {
        let Planned { plan, key, check, .. } = self.planned;
        (key.as_ref().map(|key| key.columns.clone()))
            .or_else(|| plan.copies_of(&plan.relation.primary_key))
            .or_else(|| plan.copies_of(&stand_in_key(&plan.relation, check)))
            .or_else(|| plan.copies_of(&[check.position]))
            .unwrap_or_default()
    }

    /// The stored columns that are plain copies of the source's, and the same in each read.
    pub(super) fn values(&self) -> Vec<usize> {
        let plan = &self.planned.plan;
        let is_steady =
            |at: usize| !is_volatile_query(&plan.relation) && is_repeatable(&plan.relation, plan.projection[at]);
        plan.stored_columns().filter(|&column| plan.origin(column).is_some_and(is_steady)).collect()
    }

    /// The stored columns that the transform computes, but for those that may show the clock or chance.
    pub(super) fn computed_values(&self) -> Vec<usize> {
        let (plan, Some(transform)) = (&self.planned.plan, &self.run.context.run.job.transform) else {
            return Vec::new();
        };
        let sql = SqlText::new(&transform.sql, None);
        let computed = plan.stored_columns().filter(|&column| plan.origin(column).is_none());
        let (times, others): (Vec<_>, Vec<_>) =
            computed.partition(|&column| plan.shape.input.field(column).data_type().is_temporal());
        match sql.has_any(&CLOCKS) {
            _ if sql.has_any(&CHANCE) || is_volatile_query(&plan.relation) => Vec::new(),
            true if times.is_empty() => Vec::new(),
            true => others,
            false => [times, others].concat(),
        }
    }

    fn key_and_values(&self) -> Vec<usize> {
        unique([self.key(), self.values()].concat())
    }

    /// For `--validate`: looks for every row's key in the target, or with no key for its check value. A merge that
    /// follows updates must have its values too.
    pub async fn validate(&self, outcome: &Outcome<'_>, report: &mut Report) -> Result<()> {
        let (job, Planned { draft, plan, check, supersedes, .. }) = (&self.run.context.run.job.options, self.planned);
        let Some(validation) = job.validation else { return Ok(()) };
        // A run that reads all rows into a new target has been counted whole by now.
        let is_whole = self.old_files(outcome).next().is_none() && self.planned.report.previous_value.is_none();
        if is_whole {
            return Ok(());
        }
        if !self.target.is_readable() || draft.history.coverage == Coverage::Drained {
            log::info!("The target's earlier rows cannot be read, so only this run's are validated.");
            return Ok(());
        }
        // An appended row whose check value has risen is there again by design.
        let version = plan.copies_of(&[check.position]).filter(|_| !self.target.merges);
        let has_own_keys = self.target.merges
            || (self.run.increment.mode == IncrementMode::Append
                && version.is_some()
                && plan.copies_of(&plan.relation.primary_key).is_some()
                && draft.history.partition.is_none()
                && self.target.others(supersedes.as_ref()).is_empty());
        let more =
            if self.follows_updates() { self.values() } else { version.filter(|_| has_own_keys).unwrap_or_default() };
        let columns = unique([self.key(), more].concat());
        let files = self.files(outcome).await?;
        let audited = self.audit(&self.expected(false)?, &files).run(&columns).await?;
        // One kind of fault must not cancel the other out.
        let repeated = if has_own_keys && audited.missing == 0 { audited.repeated } else { 0 };
        let found = validation.judge(audited.source_rows, audited.source_rows - audited.missing + repeated);
        let likely = "rows that the cursor has passed are missing from the target, differ or are there twice; [[full-refresh]] imports them all anew";
        validation.enforce(&found, likely)?;
        if found.passed {
            log::info!("In all, the target has {} of the source's {} rows.", found.target_rows, found.source_rows);
        } else {
            report.validation = Some(found);
        }
        Ok(())
    }

    pub(super) fn audit<'a>(&'a self, relation: &'a Relation, files: &'a [Listed]) -> Audit<'a> {
        Audit { context: self.run.context, plan: &self.planned.plan, pool: self.pool, relation, files }
    }

    /// Those that stay.
    pub(super) fn old_files(&self, outcome: &Outcome<'_>) -> impl Iterator<Item = &Listed> {
        let removed: std::collections::HashSet<_> = outcome.removed.iter().cloned().collect();
        let files = if self.run.increment.full_refresh { &[][..] } else { &self.target.listing.files };
        files.iter().filter(move |listed| !removed.contains(&listed.relative))
    }

    pub(super) async fn staged_files(&self, outcome: &Outcome<'_>) -> Result<Vec<Listed>> {
        let mut manifest = outcome.manifest.clone();
        manifest.files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Listing::described_by(outcome.staged, Some(manifest)).await?.files)
    }

    pub(super) async fn files(&self, outcome: &Outcome<'_>) -> Result<Vec<Listed>> {
        let mut files = self.staged_files(outcome).await?;
        files.extend(self.old_files(outcome).cloned());
        Ok(files)
    }
}

pub fn restrict(relation: &mut Relation, condition: &str) {
    relation.restriction = Some(format!("{} AND {condition}", relation.restriction.as_deref().unwrap_or("1 = 1")));
}

/// The cause of a drift, if `error` says that damaged files cannot be compared.
fn unreadable(error: Error) -> Result<String> {
    if error.fault() == Fault::Data {
        Ok(format!("its rows cannot be compared with the source's: {error}"))
    } else {
        Err(error)
    }
}

fn unique(mut columns: Vec<usize>) -> Vec<usize> {
    columns.sort_unstable();
    columns.dedup();
    columns
}
