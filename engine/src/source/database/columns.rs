//! Which columns an import takes, where a table has some that `SELECT *` leaves out, or a target has its own way with them.

use sqarrow_connectors::db::{Column, Relation, jdbc};
use sqarrow_connectors::names::position;
use sqarrow_formats::column::jdbc_type;

use super::Context;
use crate::state::manifest::{self, Manifest};
use crate::{Error, Result, Transform};

/// The positions of the columns to import. Geometry takes the order of axes that the target's files have.
pub async fn choose(context: &Context, relation: &mut Relation) -> Result<Vec<usize>> {
    let (job, run) = (&context.job, &context.run.job);
    let existing = existing_columns(context, relation).await?;
    let names: Vec<_> = relation.columns.iter().map(|column| column.name.clone()).collect();
    let find = |name: &str| position(name, names.iter().map(String::as_str));
    for column in existing.iter().filter(|column| column.axis_order.is_some()) {
        find(&column.source_name).into_iter().for_each(|column| relation.use_server_axes(column));
    }
    if !job.columns.is_empty() {
        return Ok(job.columns.iter().map(|name| relation.position(name)).collect::<Result<_, _>>()?);
    }

    let merge_key = run.increment.iter().flat_map(|increment| &increment.merge_key).chain(run.mode.key());
    let partitions = context.target.files.iter().flat_map(|target| &target.output.partition_by);
    let named = existing.iter().map(|column| &column.source_name).chain(merge_key).chain(partitions);
    let named: Vec<_> = named.filter_map(|name| find(name)).collect();
    let words =
        || run.transform.iter().flat_map(|transform| transform.sql.split(|c: char| !c.is_alphanumeric() && c != '_'));
    let is_taken = |column: &usize| {
        !relation.invisible.contains(column)
            || named.contains(column)
            || words().any(|word| word.eq_ignore_ascii_case(&names[*column]))
    };
    let (taken, left_out): (Vec<_>, Vec<_>) = (0..names.len()).partition(is_taken);
    for column in left_out {
        let (name, label) = (&names[column], relation.label());
        log::info!("The column `{name}` of {label} is invisible, and is left out unless [[columns]] names it.");
    }
    Ok(taken)
}

/// Those of the files that the run adds to, or is compared with. They are read only if they could matter.
async fn existing_columns(context: &Context, relation: &Relation) -> Result<Vec<manifest::Column>> {
    let Some(target) = &context.target.files else { return Ok(Vec::new()) };
    let is_geometry = |column: &Column| jdbc_type(&column.field()) == jdbc::OTHER;
    let could_matter = relation.dialect.capabilities().has_earlier_column_forms
        && (!relation.invisible.is_empty() || relation.columns.iter().any(is_geometry));

    if !could_matter || target.is_replaced || !target.location.entry().await?.is_some_and(|entry| entry.is_dir) {
        return Ok(Vec::new());
    }
    let manifest = Manifest::read(&target.location).await?;
    Ok(manifest.map(|manifest| [manifest.columns, manifest.partition_columns].concat()).unwrap_or_default())
}

/// Refuses to take all columns of a table of which the account sees only some. A transform without `*` names its own.
pub fn refuse_hidden(relation: &Relation, transform: Option<&Transform>) -> Result<()> {
    if !relation.hides_columns || transform.is_some_and(|transform| !transform.sql.contains('*')) {
        return Ok(());
    }
    let readable: Vec<_> = relation.columns.iter().map(|column| column.name.as_str()).collect();
    Err(Error::new(
        format!("this account may read only some columns of {}: {}", relation.label(), readable.join(", ")),
        "grant SELECT on the whole table, or name the columns: with [[columns]], or in a transform that has no `*`",
    ))
}
