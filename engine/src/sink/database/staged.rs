//! Loading all or nothing through a staging table.

use std::sync::Arc;

use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::db::write::{Action, Load, Writer};

use super::writers::Writers;
use crate::{Error, Result};

/// Empties the staging table if `clear`, and otherwise refuses one that has rows.
pub async fn make_ready(admin: &mut Writer, staging: &Load, clear: bool) -> Result<()> {
    let table = &staging.destination.sql;
    if clear {
        empty(admin, table).await?;
    } else if !admin.execute(&staging.destination.dialect.any_row(table)).await?.rows.is_empty() {
        let cause = format!("the staging {} is not empty", staging.destination.label);
        return Err(Error::new(cause, "empty it, or add [[clear-staging-table]]"));
    }
    admin.execute("ROLLBACK").await.ok();
    Ok(())
}

pub fn log_straight_load() {
    log::info!(
        "The staged rows cannot be moved as a set, as when a key repeats or the target refuses one, so the files are written straight to the target, in order and in one transaction."
    );
}

/// Moves the staged rows in one transaction, or failing that writes the input again, straight to the target.
pub async fn move_to_target(writers: &mut Writers, admin: &mut Writer) -> Result<()> {
    let outcome = move_as_a_set(writers, admin).await;
    if !matches!(outcome, Ok(true)) {
        clear_after_failure(writers).await;
    }
    if outcome? {
        return Ok(());
    }
    log_straight_load();
    writers.rejects.discard().await?;
    writers.ledger = Arc::default();
    let plan = writers.plan.clone();
    writers.load(&plan.load, &plan.parts(), &plan.input.attempt(), true).await.map(drop)
}

/// Returns `false` if a key repeats, or the target refuses one of the rows.
async fn move_as_a_set(writers: &Writers, admin: &mut Writer) -> Result<bool> {
    let Writers { context, plan, ledger, .. } = writers;
    let (load, table, mut written) = (&plan.load, &plan.first_load().destination.sql, ledger.take_staged());
    let moves = async {
        admin.revive(&context.endpoint, context.job.isolation).await?;
        admin.begin().await?;
        if !load.key().is_empty() && !admin.execute(&load.repeated_key_in(table)).await?.rows.is_empty() {
            return Ok(None);
        }
        let is_update = matches!(load.action, Action::Update(_));
        let unmatched = if is_update { admin.execute(&load.count_unmatched_in(table)).await?.scalar() } else { None };
        for statement in load.apply_from(table) {
            admin.move_rows(&statement).await?;
        }
        admin.execute(&format!("DELETE FROM {table}")).await?;
        Ok::<_, sqarrow_connectors::Error>(Some(unmatched.unwrap_or(0)))
    };
    match context.run.progress.unless_cancelled(async { Ok(moves.await) }).await? {
        Ok(Some(unmatched)) => written.unmatched = unmatched,
        Err(error) if !matches!(error.kind, ErrorKind::BadData | ErrorKind::Deadlock) => {
            admin.execute("ROLLBACK").await.ok();
            return Err(Error::from(error).during("cannot move the rows from the staging table"));
        }
        _ => return Ok(admin.execute("ROLLBACK").await.map(|_| false)?),
    }
    match admin.execute("COMMIT").await {
        Ok(_) => ledger.commit(written),
        Err(error) => {
            if error.kind == ErrorKind::ConnectionLost {
                ledger.doubt(written);
            }
            return Err(Error::from(error).during("at COMMIT"));
        }
    }
    Ok(true)
}

/// What is left would stop the next run. It takes a connection of its own, as the other may be broken or busy.
pub async fn clear_after_failure(writers: &Writers) {
    let (context, staging) = (&writers.context, &writers.plan.first_load().destination);
    let clear = async { empty(&mut Writer::connect(&context.endpoint, None).await?, &staging.sql).await };
    if let Err(error) = context.run.progress.unless_cancelled(clear).await {
        log::warn!("the staging {} could not be emptied: {error}", staging.label);
    }
}

async fn empty(writer: &mut Writer, table: &str) -> Result<()> {
    writer.begin().await?;
    writer.execute(&format!("DELETE FROM {table}")).await?;
    Ok(writer.execute("COMMIT").await.map(drop)?)
}
