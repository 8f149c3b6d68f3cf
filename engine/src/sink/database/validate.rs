//! Asking a table how many of a run's rows it holds, for a validation.

use std::collections::HashMap;
use std::hash::RandomState;

use arrow::array::{Array, RecordBatch};
use arrow::compute::filter_record_batch;
use futures::TryStreamExt;
use sqarrow_connectors::db::write::{Load, Stage, Writer};

use super::Context;
use super::plan::Plan;
use super::reader::read_again;
use super::rows::key_hashes;
use super::writers::Writers;
use crate::pipeline::Counted;
use crate::{Error, Result, Validation};

/// A validation of an export that is under way.
pub struct Check {
    validation: Validation,
    /// What is taken off the table's rows, if it is judged by them.
    rows_before: Option<u64>,
    /// The rows that each transaction sees beside its own.
    rows_of_others: u64,
}

impl Check {
    pub async fn begin(context: &Context, admin: &mut Writer, plan: &Plan) -> Result<Option<Self>> {
        let Some(validation) = context.run.job.options.validation else { return Ok(None) };
        if !plan.load.key().is_empty() && !validation.whole_table && plan.load.search().is_none() {
            return Err(Error::new(
                format!(
                    "[[validate]] cannot check an update or an upsert on {}, whose driver cannot look for its rows",
                    context.endpoint.dialect
                ),
                "remove it, and compare the table with the files afterwards with `sqarrow verify`",
            ));
        }
        let is_replace = plan.route.is_replace();
        let is_insert = plan.load.key().is_empty() && !is_replace;
        let needs_count = is_insert && (!validation.whole_table || plan.route.is_all_or_nothing);
        let rows_of_others = if needs_count { count_rows(admin, plan).await? } else { 0 };
        // Ends the snapshot that MySQL has begun.
        admin.execute("ROLLBACK").await.ok();
        let rows_before =
            if validation.whole_table || is_replace { Some(0) } else { is_insert.then_some(rows_of_others) };
        Ok(Some(Self { validation, rows_before, rows_of_others }))
    }

    /// Asks within the transactions that have the rows, or within a new one if all are committed. `stage` still has the
    /// input, if any does.
    pub async fn count(
        &self,
        writers: &Writers,
        mut connections: Vec<&mut Writer>,
        stage: Option<&Stage>,
        totals: Totals,
    ) -> Result<Counted> {
        let (plan, first) =
            (&writers.plan, connections.first_mut().ok_or_else(|| Error::internal("nothing has written"))?);
        let (records, absent) = match (plan.load.search(), stage) {
            // Each record would be a scan of the table.
            (Some(_), Some(stage)) if !plan.load.has_unique_key() => {
                (totals.stored + totals.unmatched, first.count_unlike(stage, &plan.load).await?)
            }
            (Some(search), _) => find_records(writers, first, search).await?,
            (None, _) => (totals.given, 0),
        };
        let earlier = if self.validation.whole_table { 0 } else { totals.resumed };
        let mut rows = self.rows_of_others;
        for connection in connections.into_iter().filter(|_| self.rows_before.is_some()) {
            rows = (rows + count_rows(connection, plan).await?).saturating_sub(self.rows_of_others);
        }
        let found = match self.rows_before {
            Some(_) if absent > 0 => rows.min(records - absent),
            Some(before) => rows.saturating_sub(before),
            // A row that is there may have been there before, so the server must also have said that it wrote the row.
            None => (records - absent).saturating_sub(earlier).min(totals.stored),
        };
        let remedy = "look for bad or unmatched records, triggers that drop or change rows, and other writers to the table or the files";
        Ok(Counted { given: totals.given.saturating_sub(earlier), found, remedy: Some(remedy) })
    }
}

/// What a load knows of its records.
pub struct Totals {
    /// To the tasks, with those that earlier runs committed.
    pub given: u64,
    pub resumed: u64,
    /// By the server's count.
    pub stored: u64,
    pub unmatched: u64,
}

/// Returns the good records, and how many of them the table does not hold, with their key and their values.
async fn find_records(writers: &Writers, writer: &mut Writer, mut search: Load) -> Result<(u64, u64)> {
    writer.compare_values(&mut search);
    let (mut records, mut absent, hasher) = (0, HashMap::<u64, u64>::new(), RandomState::new());
    let mut batches = read_again(writers).map_ok(|rows| rows.batch);
    while let Some(batch) = batches.try_next().await? {
        records += batch.num_rows() as u64;
        // A NULL key finds nothing, though its row may have been inserted.
        let has_key = |row| Some(search.key().iter().all(|&column| batch.column(column).is_valid(row)));
        let keyed = filter_record_batch(&batch, &(0..batch.num_rows()).map(has_key).collect())?;
        let missed = find(writer, &search, &keyed, false).await?;
        key_hashes(search.key(), &missed, &hasher)?.into_iter().for_each(|key| *absent.entry(key).or_default() += 1);
    }
    // Of the records that share a key, the table can hold only one.
    let mut batches = read_again(writers).map_ok(|rows| rows.batch);
    while !absent.is_empty()
        && let Some(batch) = batches.try_next().await?
    {
        let is_open = key_hashes(search.key(), &batch, &hasher)?.into_iter().map(|key| Some(absent.contains_key(&key)));
        let held = find(writer, &search, &filter_record_batch(&batch, &is_open.collect())?, true).await?;
        for key in key_hashes(search.key(), &held, &hasher)? {
            absent.remove(&key);
        }
    }
    Ok((records, absent.values().sum()))
}

/// The rows that the table holds, or those that it does not.
async fn find(writer: &mut Writer, search: &Load, batch: &RecordBatch, are_held: bool) -> Result<RecordBatch> {
    let found = writer.find(search, batch).await;
    let found = found.map_err(|error| Error::from(error).during("[[validate]] cannot look for the rows"))?;
    Ok(filter_record_batch(batch, &found.into_iter().map(|is_held| Some(is_held == are_held)).collect())?)
}

async fn count_rows(writer: &mut Writer, plan: &Plan) -> Result<u64> {
    let table = &plan.load.destination;
    let rows = plan.route.removal.as_ref().map_or_else(|| table.sql.clone(), |removal| removal.rows(table));
    writer.count(&rows).await.map_err(|error| Error::from(error).during("[[validate]] cannot count the rows"))
}
