//! Changes to a view or a table that give old rows other values under the same names and types.

use std::collections::BTreeSet;

use sqarrow_connectors::db::check::CheckColumn;
use sqarrow_connectors::db::{Database, Origin, Relation, TableState, definition};

use super::IncrementRun;
use super::drift::Drift;
use super::plan::Planned;
use super::sample::{is_repeatable, is_volatile_query};
use super::target::Target;
use crate::Result;
use crate::state::cursor::Cursor;
use crate::state::evidence::Definition;
use crate::state::lineage::{Lineage, hash};

/// Old rows that may have been put in the place of those that the target has. Only their values can tell.
pub struct Rebuilt {
    pub cause: String,
    /// SQL for them.
    pub condition: String,
    /// The relation's columns in which any change counts. With none, most rows must have changed.
    pub columns: Vec<usize>,
}

impl Definition {
    pub async fn of(
        database: &mut dyn Database,
        relation: &Relation,
        state: &TableState,
        zone: String,
    ) -> Result<Self> {
        let views = definition::views(database, relation).await?;
        let (table, columns) = definition::numbers(database, relation).await?.unzip();
        let views = (!views.is_empty()).then(|| hash(&views.join("\0")));
        let labels = definition::enum_labels(database, relation).await?;
        let labels = labels.into_iter().map(|(number, label)| (number, hash(&label))).collect();
        let generated = definition::generated_columns(database, relation).await?;
        let generated = generated.into_iter().map(|(name, sql)| (name, hash(&sql))).collect();
        Ok(Self {
            views,
            table,
            columns: columns.into_iter().flatten().collect(),
            labels,
            zone: Some(zone),
            generated,
            partitions: state.partitions.iter().map(|(storage, _)| storage.clone()).collect(),
            revision: state.revision.as_deref().map(hash),
        })
    }
}

/// What the catalog shows of the rows that meet `below`, since the run of `followed`.
pub async fn rebuilt(
    database: &mut dyn Database,
    (relation, check): (&Relation, &CheckColumn),
    state: &TableState,
    target: &Target,
    followed: &Cursor,
    below: &str,
) -> Result<Vec<Rebuilt>> {
    let Some((old, command)) = followed.definition.as_ref().zip(followed.lineage.as_ref()) else {
        return Ok(Vec::new());
    };
    let mut found = Vec::new();
    let new = state.partitions.iter().filter(|(storage, _)| !old.partitions.contains(storage));
    let new: BTreeSet<_> = new.map(|(_, rows)| rows.as_str()).collect();
    let condition = format!("({}) AND {below}", Vec::from_iter(new.iter().copied()).join(" OR "));
    if !old.partitions.is_empty() && !new.is_empty() && check.has_row(database, relation, &condition).await? {
        let cause = "a partition was emptied or dropped and filled again".to_owned();
        found.push(Rebuilt { cause, condition, columns: Vec::new() });
    }
    if old.revision.is_none() || old.revision == state.revision.as_deref().map(hash) {
        return Ok(found);
    }
    // A column that is added again comes last, unless it is told where, and has its default in every row.
    let read: Vec<_> = command.names().filter_map(|name| relation.position(name).ok()).collect();
    let mut columns = Vec::new();
    for (at, &column) in read.iter().enumerate() {
        let has_moved = command.has_table_order() && read[at..].iter().any(|&later| later < column);
        let filled = state.filled.iter().find(|(name, _)| *name == relation.columns[column].name);
        let is_blank = match filled.filter(|_| target.is_readable() && !has_moved) {
            Some((_, filled)) => !check.has_row(database, relation, &format!("{below} AND {filled}")).await?,
            None => false,
        };
        columns.extend((has_moved || is_blank).then_some(column));
    }
    if !columns.is_empty() && check.has_row(database, relation, below).await? {
        let names: Vec<_> = columns.iter().map(|&column| format!("`{}`", relation.columns[column].name)).collect();
        let cause = format!("the table was altered, and another column has taken the name {}", names.join(" or "));
        found.push(Rebuilt { cause, condition: below.to_owned(), columns });
    }
    Ok(found)
}

/// The rows that meet `below`, after a change that leaves their hashes useless or may have rewritten them all.
pub fn retyped(relation: &Relation, lineage: &Lineage, zone: &str, followed: &Cursor, below: &str) -> Option<Rebuilt> {
    let old = followed.lineage.as_ref().filter(|_| !is_volatile_query(relation))?;
    let is_retyped = |(name, was): &&(String, String)| lineage.columns.iter().any(|(new, is)| new == name && is != was);
    let cause = match old.columns.iter().find(is_retyped) {
        Some((name, _)) => format!("the type of `{name}` has changed"),
        None if followed.sample_hashes.as_ref()?.zone != zone => "the time zone has changed".to_owned(),
        None => return None,
    };
    let read = old.names().filter_map(|name| relation.position(name).ok());
    let columns: Vec<_> = read.filter(|&column| is_repeatable(relation, column)).collect();
    (!columns.is_empty()).then(|| Rebuilt { cause, condition: below.to_owned(), columns })
}

/// Why the source may now give other values for the rows behind the cursor.
pub fn drift(run: &IncrementRun<'_>, target: &Target, planned: &Planned) -> Option<Drift> {
    let followed = planned.followed.as_ref().filter(|_| target.has_rows && !run.increment.trusts_cursor)?;
    let (old, new) = followed.definition.as_ref().zip(planned.draft.definition.as_ref())?;
    if old.views != new.views {
        return Some(Drift("the definition of a view has changed".to_owned()));
    }
    if old.labels.iter().any(|(number, was)| new.labels.get(number).is_some_and(|is| is != was)) {
        return Some(Drift("a value of an enum has been renamed".to_owned()));
    }
    let relation = &planned.plan.relation;
    let is_computed = !matches!(relation.origin, Origin::Table { is_view: false, .. })
        || relation.filter.is_some()
        || !run.context.job.column_types.is_empty();
    if is_computed && old.zone.is_some() && old.zone != new.zone {
        return Some(Drift("the time zone has changed".to_owned()));
    }
    let is_other = |name: &&String| old.columns.get(*name).is_some_and(|was| new.columns.get(*name) != Some(was));
    let mut read = planned.plan.projection.iter().map(|&column| &planned.plan.relation.columns[column].name);
    let is_redefined =
        |name: &&String| old.generated.get(*name).is_some_and(|was| new.generated.get(*name) != Some(was));
    if let Some(name) = read.clone().find(is_redefined) {
        return Some(Drift(format!("the definition of the generated column `{name}` has changed")));
    }
    let name = read.find(is_other).filter(|_| old.table == new.table)?;
    Some(Drift(format!("another column has taken the name `{name}`")))
}
