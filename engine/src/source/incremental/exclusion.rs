//! Rows that the source still has, and that its filter no longer admits. They leave a merged target.

use futures::TryStreamExt;
use sqarrow_connectors::db::split::is_stable;
use sqarrow_connectors::db::{CONDITIONS, Database, Origin, Relation, SqlText, definition};

use super::IncrementRun;
use super::audit::Extras;
use super::checks::{Checks, Outcome, restrict};
use super::columns::Plan;
use super::drift::Drift;
use super::ownership::Owner;
use super::plan::Planned;
use super::row_count::Proof;
use crate::runtime::cpu::compute;
use crate::runtime::memory::Batch;
use crate::{Error, IncrementMode, Result};

pub struct Excluded {
    relation: Relation,
    /// The filter is not known to go by the row alone. One by the clock is often meant only to shorten the read, so its
    /// rows are never removed unasked.
    is_volatile: bool,
}

impl Excluded {
    /// The rows that `--where`, or the outermost `WHERE` of a query, leaves out of `whole`.
    pub async fn of(database: &mut dyn Database, whole: &Relation) -> Result<Option<Self>> {
        let Some(mut excluded) = Self::by_text(whole) else { return Ok(None) };
        // The filter may test a column that a view computes.
        let views = definition::views(database, whole).await?;
        let is_hidden = |sql: &String| sql.trim().is_empty();
        excluded.is_volatile |= views.iter().any(|sql| is_hidden(sql) || !is_stable(sql))
            || (views.is_empty() && matches!(whole.origin, Origin::Table { is_view: true, .. }));
        Ok(Some(excluded))
    }

    fn by_text(whole: &Relation) -> Option<Self> {
        let negated = |filter: &str| format!("CASE WHEN ({filter}\n) THEN 1 ELSE 0 END = 0");
        let mut relation = whole.clone();
        let selects = |sql: &str| {
            sql.to_lowercase()
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .filter(|word| *word == "select")
                .count()
        };
        let mut is_volatile = false;
        let filter = match &whole.origin {
            Origin::Query(sql) => {
                let span = SqlText::filter_of(sql, whole.dialect)?;
                let filter = &sql[span.clone()];
                // So may one that an inner query computes.
                let before = &sql[..span.start];
                let computed = if selects(before) > 1 {
                    before.to_owned()
                } else {
                    SqlText::new(before, Some(whole.dialect)).sources()
                };
                is_volatile = !is_stable(&computed);
                let negated = negated(&filter.replace(CONDITIONS, "(1 = 1)"));
                relation.origin = Origin::Query(format!("{} {negated} {}", &sql[..span.start], &sql[span.end..]));
                filter
            }
            Origin::Table { .. } => {
                let filter = whole.filter.as_deref()?;
                relation.filter = Some(negated(filter));
                filter
            }
        };
        Some(Self { relation, is_volatile: is_volatile || selects(filter) > 0 || !is_stable(filter) })
    }
}

/// A table in a database or in HBase is only written to, so a row that a change takes out of a filter would stay in it as it was.
pub fn refuse_for_table(run: &IncrementRun<'_>, whole: &Relation, plan: &Plan) -> Result<()> {
    let (increment, target) = (run.increment, &run.context.target);
    let follows_updates = increment.mode == IncrementMode::LastModified && !increment.full_refresh;
    // Sqoop's scripts for HBase count on such rows staying.
    let is_hbase = target.replaces_rows && target.table.is_none() && !increment.keeps_aged_rows;
    if !(target.table.is_some() || is_hbase) || !follows_updates || increment.trusts_cursor {
        return Ok(());
    }
    let has_condition = |sql: &str| {
        let Some(span) = SqlText::filter_of(sql, whole.dialect) else { return false };
        let filter = sql[span].replace(CONDITIONS, " ").replace("1 = 1", " ").replace("1=1", " ");
        let mut words = filter.split(|c: char| c.is_whitespace() || "()".contains(c));
        words.any(|word| !word.is_empty() && !word.eq_ignore_ascii_case("and"))
    };
    let filter = match &whole.origin {
        Origin::Table { .. } if whole.filter.is_some() => "[[where]]",
        Origin::Query(sql) if has_condition(sql) => "the WHERE of [[query]]",
        _ if plan.stage.as_ref().is_some_and(|stage| stage.query.may_drop_rows) => "a filter or join of [[transform]]",
        _ => return Ok(()),
    };
    Err(Error::new(
        format!(
            "a changed row of {} may no longer pass {filter}, and an increment cannot remove it from a table",
            whole.label()
        ),
        format!(
            "{}if no row ever leaves the filter, or such rows may stay, always add [[trust-cursor]]",
            match is_hbase {
                true => "drop the filter; ",
                false =>
                    "copy all rows each time, with [[delete-missing]] in place of [[incremental]] and [[check-column]]; ",
            }
        ),
    ))
}

impl Checks<'_> {
    /// Notes the keys of those that have changed since the last run.
    pub async fn note_excluded(&self) -> Result<()> {
        let Planned { plan, excluded, changes, window, has_lost_rows, overlap, .. } = self.planned;
        let Some((excluded, changes)) = excluded.as_ref().zip(changes.as_ref()) else { return Ok(()) };
        if excluded.is_volatile || (*has_lost_rows == Some(false) && !overlap.has_lost_rows()?) {
            return Ok(());
        }
        let (mut relation, key) = (excluded.relation.clone(), self.key());
        restrict(&mut relation, &window.condition);
        let (batches, _) = self.audit(&relation, &[]).source(&key, Some(plan.origins(&key))).await?;
        let note = |batch: Batch| {
            let changes = changes.clone();
            compute(move || changes.note_excluded(batch.rows.columns()))
        };
        batches.try_for_each_concurrent(2, note).await
    }

    pub fn may_keep_excluded_rows(&self) -> bool {
        let (Planned { excluded, has_lost_rows, proof, .. }, increment) = (self.planned, self.run.increment);
        let is_followed = |excluded: &Excluded| !(excluded.is_volatile && increment.keeps_aged_rows);
        excluded.as_ref().is_some_and(is_followed) && *has_lost_rows == Some(true) && *proof != Proof::SameKeys
    }

    /// Looks in the target for those whose check value has not risen.
    pub async fn excluded_rows(&self, outcome: &Outcome<'_>) -> Result<Option<Drift>> {
        let Planned { plan, excluded, check, lower, .. } = self.planned;
        let Some((excluded, bound)) = excluded.as_ref().zip(lower.as_ref()).filter(|_| self.may_keep_excluded_rows())
        else {
            return Ok(None);
        };
        let (mut relation, mut columns) = (excluded.relation.clone(), self.key());
        if !excluded.is_volatile {
            restrict(&mut relation, &bound.below(check));
            // The key may be unique only among the rows that the filter admits.
            columns.extend(plan.copies_of(&[check.position]).into_iter().flatten());
        }
        let extras = Extras { raw: Some(plan.origins(&columns)), ..Extras::default() };
        let mut files = self.files(outcome).await?;
        files.retain(|listed| self.planned.ownership.owner(listed) == Owner::This);
        match self.audit(&relation, &files).run_with(&columns, extras).await?.present() {
            0 => Ok(None),
            count if excluded.is_volatile => Err(Error::data(
                format!("{count} row(s) of {} no longer pass the filter, which may go by the clock", self.target.label),
                "add [[detect-deletes]] to remove them; to keep them, keep the filter to columns, constants and common built-in functions, or always add \
                 [[trust-cursor]]",
            )),
            count => Ok(Some(Drift(format!("{count} row(s) no longer pass the filter")))),
        }
    }
}
