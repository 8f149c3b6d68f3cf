//! What a table that exists must be before a run may fill or empty it.

use sqarrow_connectors::db::write::{Destination, SharedCommit, Writer};

use super::Context;
use crate::{Error, Result, Source, WriteMode};

/// `has_columns` is false for a source that is nothing but empty files.
pub async fn check(context: &Context, admin: &mut Writer, target: &Destination, has_columns: bool) -> Result<()> {
    if is_source(context, admin, target).await? {
        return Err(Error::new(
            format!("the target is the source's {} itself", target.label),
            "name another with [[to-table]]",
        ));
    }
    match context.run.job.mode {
        WriteMode::Create if !admin.execute(&target.dialect.any_row(&target.sql)).await?.rows.is_empty() => {
            let remedy = "add to them with [[append]], replace them with [[replace]], or merge by a [[merge-key]]";
            Err(Error::new(format!("{} already has rows", target.label), remedy))
        }
        WriteMode::Replace if !has_columns && !context.job.allow_empty => Err(Error::data(
            format!("{} is not replaced, because the source holds no data, and not even a header", target.label),
            "check the path, and the program that writes there; or pass [[allow-empty]]",
        )),
        WriteMode::Replace => check_replace(admin, target).await,
        _ if context.job.delete_missing => check_replace(admin, target).await,
        _ => Ok(()),
    }
}

/// Ends the transactions that a killed run has left prepared. If that commits its rows, they are not added again.
pub async fn resolve_leftovers(context: &Context, admin: &mut Writer, target: &Destination) -> Result<()> {
    if !SharedCommit::resolve_leftovers(admin, &context.endpoint, target).await? {
        return Ok(());
    }
    let cause =
        format!("an earlier run was killed during its commit, and all its rows are now committed to {}", target.label);
    if context.run.job.mode == WriteMode::Append {
        return Err(Error::new(
            cause,
            "if this run has other rows, run it again; if it has the same, nothing is left to do",
        ));
    }
    log::warn!("{cause}");
    Ok(())
}

/// Refuses to empty a table if that could change another.
async fn check_replace(admin: &mut Writer, target: &Destination) -> Result<()> {
    let reason = match target.cascades() {
        None => format!("sqarrow cannot ask {} which other tables that would change", target.dialect),
        Some(query) => match admin.execute(&query).await?.rows.first().map(|row| row.text(0)) {
            None => return Ok(()),
            Some(name) if name.is_empty() => "it is a view of other tables".to_owned(),
            Some(name) => format!("a foreign key or inheritance would then delete or change the rows of `{name}`"),
        },
    };
    let remedy = "upsert the rows, and delete the others yourself";
    Err(Error::new(format!("{} is not replaced, because {reason}", target.label), remedy))
}

/// The servers are asked, since one has many addresses, and a table many names.
async fn is_source(context: &Context, admin: &mut Writer, target: &Destination) -> Result<bool> {
    let job = &context.run.job;
    let Some((source, Source::Table { name, .. })) = job.database().map(|source| (source, &source.rows)) else {
        return Ok(false);
    };
    let endpoint = source.database.endpoint(&job.options.time_zone)?;
    if endpoint.dialect != context.endpoint.dialect || endpoint.dialect.is_file() || context.run.handover.is_some() {
        return Ok(false);
    }
    let mut other = Writer::connect(&endpoint, None).await?;
    let is_same_database = match endpoint.identity_query() {
        Some(query) => other.execute(query).await?.first_column() == admin.execute(query).await?.first_column(),
        None => endpoint.to_string() == context.endpoint.to_string(),
    };
    Ok(is_same_database && other.table(name).await?.sql == target.sql)
}
