//! What is asked of rows that join a target with no cursor of their own to go by.

use std::sync::Arc;

use sqarrow_connectors::db::check::{Kind, Position};

use super::IncrementRun;
use super::audit::Audit;
use super::ownership::Owner;
use super::plan::Planned;
use super::sample::is_volatile_query;
use super::target::Target;
use crate::files::read::Listed;
use crate::source::database::read::Pool;
use crate::state::cursor::Cursor;
use crate::{Error, Fault, Result};

/// Refuses a source's first increment if the target has that table's rows in another form, or has its very rows.
pub async fn check(run: &IncrementRun<'_>, target: &Target, planned: &Planned, pool: &Arc<Pool>) -> Result<()> {
    let (increment, Planned { plan, draft, check, ownership, .. }) = (run.increment, planned);
    let is_joining = planned.followed.is_none() && target.has_rows && !increment.full_refresh;
    let Some(lineage) = draft.lineage.as_ref().filter(|_| is_joining && !increment.trusts_cursor) else {
        return Ok(());
    };
    // A cursor that was moved by hand is this command's own.
    let is_own = |cursor: &&Cursor| cursor.rows == draft.rows && Some(&cursor.source) == planned.supersedes.as_ref();
    let own = target.cursors().iter().find(is_own);
    if own.is_some_and(|own| own.is_bare || target.merges) {
        return Ok(());
    }
    let last_run = target.last_run();
    let lineages = target.cursors().iter().map(|cursor| &cursor.lineage).chain(last_run.map(|run| &run.lineage));
    if let Some(change) = lineages.flatten().find_map(|old| lineage.changed_values(old)) {
        return Err(Error::new(
            format!("the rows of {} were imported by another command: {change}", target.label),
            "run the command as it was, or use [[full-refresh]] to import all rows anew; if both kinds of rows belong \
             there, add [[trust-cursor]] once",
        ));
    }

    let is_kin = |cursor: &Cursor| draft.reads_the_same(cursor);
    let whole = |text: &Option<String>| check.parse(text.as_ref()?).ok().as_ref().map(Position::whole);
    let is_ahead = |cursor: &Cursor| {
        let is_own = cursor.lineage.is_none() && Some(&cursor.source) == planned.supersedes.as_ref();
        !is_own
            && (cursor.check_column != draft.check_column
                || whole(&cursor.value) > whole(&planned.report.previous_value))
    };
    // Rows that an earlier night of this command took lie below the start, even where their files name no source.
    let is_next_night = own.is_none() && planned.supersedes.is_some() && target.last_plain_run().is_none();
    let files: Vec<_> =
        target.listing.files.iter().filter(|listed| ownership.must_not_repeat(listed)).cloned().collect();
    let is_unknown = |listed: &Listed| listed.recorded().is_none_or(|file| file.source.is_none());
    let loose: Vec<_> =
        files.iter().filter(|listed| ownership.is_loose(listed) && !(is_next_night && is_unknown(listed))).collect();
    let may_repeat =
        !loose.is_empty() || target.cursors().iter().any(|cursor| draft.may_share_rows(cursor) && is_ahead(cursor));
    if !may_repeat || target.merges || !target.is_readable() || planned.window.rows == 0 {
        return Ok(());
    }

    // Other sources may have the same keys.
    let is_alone =
        target.listing.manifest.is_some() && loose.iter().all(|listed| ownership.owner(listed) != Owner::Other);
    let has_own_keys = is_alone && !plan.relation.primary_key.is_empty() && target.cursors().iter().all(is_kin);
    let key = [&plan.relation.primary_key[..], &[check.position]].concat();
    let has_check_column = plan.copies_of(&[check.position]).is_some();
    // A query has no key, and may give each row the night's date.
    let is_numbered = check.kind == Kind::Number
        && is_alone
        && target.cursors().iter().all(|cursor| is_kin(cursor) && cursor.undated_rows == draft.undated_rows);
    let columns = plan.copies_of(&key).filter(|_| has_own_keys || is_numbered).unwrap_or_else(|| {
        // One of a query's times may be that of the reading.
        let is_steady = |at: usize| {
            let column = plan.projection[at];
            column == check.position
                || !(is_volatile_query(&plan.relation) && plan.relation.columns[column].data_type().is_temporal())
        };
        plan.stored_columns()
            .filter(|&column| !has_check_column || plan.origin(column).is_some_and(is_steady))
            .collect()
    });
    // Rows with no check value are counted apart.
    let mut relation = plan.relation.clone();
    relation.restriction = Some(format!("{} AND NOT {}", planned.window.condition, check.unordered()));
    let audit = Audit { context: run.context, plan, pool, relation: &relation, files: &files };
    let audited = match audit.run(&columns).await {
        // Sqoop's text may be too damaged to show anything, so the last value is taken at its word.
        Err(error)
            if error.fault() == Fault::Data
                && planned.report.previous_value.is_some()
                && (target.listing.manifest.is_none()
                    || increment.trusts_last_value && !target.cursors().iter().any(is_kin)) =>
        {
            return Ok(());
        }
        audited => audited?,
    };
    match audited.source_rows - audited.missing {
        0 => Ok(()),
        count if own.is_some() => Err(Error::new(
            format!("{} still has {count} of the rows above the last value, so they would be repeated", target.label),
            "remove [[last-value]] to go on from the cursor, or replace its rows with [[full-refresh]]",
        )),
        count => Err(Error::new(
            format!(
                "{} already has {count} of these rows from another command, so they would be repeated",
                target.label
            ),
            "replace its rows with [[full-refresh]], or run once with [[merge-key]]; [[trust-cursor]] adds them all the same",
        )),
    }
}
