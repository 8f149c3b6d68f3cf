//! Changes to a view or a table that give old rows other values under the same names and types.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sqarrow_connectors::db::{Database, Origin, Relation, definition};

use super::Run;
use super::drift::Drift;
use super::plan::Planned;
use super::recipe::hash;
use super::target::Target;
use crate::Result;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Definition {
    /// A hash of the SQL of the views that are read.
    #[serde(skip_serializing_if = "Option::is_none")]
    views: Option<String>,
    /// The server's number for the table. Under another, as after a restore, those of the columns mean nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    table: Option<u32>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    columns: BTreeMap<String, i16>,
    /// A hash of each enum label, by the server's number for it. Renaming one changes rows that nobody has written.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    labels: BTreeMap<u32, String>,
    /// The job's time zone, in which the server computes and spells times.
    #[serde(skip_serializing_if = "Option::is_none")]
    zone: Option<String>,
    /// A hash of the SQL of each generated column.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    generated: BTreeMap<String, String>,
}

impl Definition {
    pub async fn of(database: &mut dyn Database, relation: &Relation, zone: String) -> Result<Self> {
        let views = definition::views(database, relation).await?;
        let (table, columns) = definition::numbers(database, relation).await?.unzip();
        let views = (!views.is_empty()).then(|| hash(&views.join("\0")));
        let labels = definition::enum_labels(database, relation).await?;
        let labels = labels.into_iter().map(|(number, label)| (number, hash(&label))).collect();
        let generated = definition::generated_columns(database, relation).await?;
        let generated = generated.into_iter().map(|(name, sql)| (name, hash(&sql))).collect();
        Ok(Self { views, table, columns: columns.into_iter().flatten().collect(), labels, zone: Some(zone), generated })
    }
}

/// Why the source may now give other values for the rows behind the cursor.
pub fn drift(run: &Run<'_>, target: &Target<'_>, planned: &Planned) -> Option<Drift> {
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
