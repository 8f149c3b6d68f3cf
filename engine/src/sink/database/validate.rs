//! Asking a table how many of a run's rows it holds, for a validation.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::row::{RowConverter, SortField};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use sqarrow_connectors::db::write::{Load, Writer};

use super::Context;
use super::plan::Plan;
use super::reader::Reader;
use super::rejects::Rejects;
use super::writers::Writers;
use crate::pipeline::Counted;
use crate::{Error, ExportReport, Result, Validation};

/// A validation of an export that is under way.
pub struct Check {
    validation: Validation,
    /// The rows that the table had before, if it is judged by its growth.
    rows_before: Option<u64>,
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
        let rows_before = match plan.load.key() {
            _ if validation.whole_table || plan.replaces(context) => Some(0),
            [] => Some(count_rows(admin, &plan.load).await?),
            _ => None,
        };
        Ok(Some(Self { validation, rows_before }))
    }

    /// For after the last commit. The tasks were `given` so many records, with those that earlier runs committed.
    pub async fn count(
        &self,
        writers: &Writers,
        admin: &mut Writer,
        given: u64,
        report: &ExportReport,
    ) -> Result<Counted> {
        let load = &writers.plan.load;
        let (records, absent) = match load.search() {
            Some(search) => find_records(writers, search).await?,
            None => (given, 0),
        };
        let earlier = if self.validation.whole_table { 0 } else { report.resumed_rows };
        let found = match self.rows_before {
            Some(_) if absent > 0 => count_rows(admin, load).await?.min(records - absent),
            Some(before) => count_rows(admin, load).await?.saturating_sub(before),
            // A row that is there may have been there before, so the server must also have said that it wrote the row.
            None => (records - absent).saturating_sub(earlier).min(report.rows.saturating_sub(report.unmatched)),
        };
        let remedy = "look for bad or unmatched records, triggers that drop or change rows, and other writers to the table or the files";
        Ok(Counted { given: given.saturating_sub(earlier), found, remedy: Some(remedy) })
    }
}

/// Returns the good records, and how many of them the table does not hold, with their key and their values.
async fn find_records(writers: &Writers, mut search: Load) -> Result<(u64, u64)> {
    let mut writer = Writer::connect(&writers.context.endpoint, None).await?;
    writer.compare_values(&mut search);
    let (mut records, mut absent, hasher) = (0, HashMap::<u64, u64>::new(), RandomState::new());
    let mut batches = read_again(writers);
    while let Some(batch) = batches.try_next().await? {
        records += batch.num_rows() as u64;
        // A NULL key finds nothing, though its row may have been inserted.
        let has_key = |row| Some(search.key().iter().all(|&column| batch.column(column).is_valid(row)));
        let keyed = filter_record_batch(&batch, &(0..batch.num_rows()).map(has_key).collect())?;
        let missed = find(&mut writer, &search, &keyed, false).await?;
        key_hashes(&search, &missed, &hasher)?.into_iter().for_each(|key| *absent.entry(key).or_default() += 1);
    }
    // Of the records that share a key, the table can hold only one.
    let mut batches = read_again(writers);
    while !absent.is_empty()
        && let Some(batch) = batches.try_next().await?
    {
        let is_open = key_hashes(&search, &batch, &hasher)?.into_iter().map(|key| Some(absent.contains_key(&key)));
        let held = find(&mut writer, &search, &filter_record_batch(&batch, &is_open.collect())?, true).await?;
        for key in key_hashes(&search, &held, &hasher)? {
            absent.remove(&key);
        }
    }
    Ok((records, absent.values().sum()))
}

/// The rows that the table holds, or those that it does not.
async fn find(writer: &mut Writer, search: &Load, batch: &RecordBatch, are_held: bool) -> Result<RecordBatch> {
    writer.begin().await?;
    let found = writer.find(search, batch).await;
    let found = found.map_err(|error| Error::from(error).during("[[validate]] cannot look for the rows"))?;
    writer.execute("ROLLBACK").await?;
    Ok(filter_record_batch(batch, &found.into_iter().map(|is_held| Some(is_held == are_held)).collect())?)
}

fn key_hashes(search: &Load, batch: &RecordBatch, hasher: &RandomState) -> Result<Vec<u64>> {
    let keys: Vec<_> = search.key().iter().map(|&column| batch.column(column).clone()).collect();
    let converter = RowConverter::new(keys.iter().map(|key| SortField::new(key.data_type().clone())).collect())?;
    Ok(converter.convert_columns(&keys)?.iter().map(|key| hasher.hash_one(key)).collect())
}

/// The good records.
fn read_again(writers: &Writers) -> BoxStream<'static, Result<RecordBatch>> {
    let (plan, rejects) = (&writers.plan, Arc::new(Rejects::only_counted()));
    let uncounted = Writers { rejects, ledger: Arc::default(), resume: None, ..writers.clone() };
    let reader = Reader::new(&uncounted, &plan.load, &plan.input.trial());
    stream::iter(plan.parts()).flat_map(move |part| reader.clone().read(part)).map_ok(|rows| rows.batch).boxed()
}

async fn count_rows(admin: &mut Writer, load: &Load) -> Result<u64> {
    let table = &load.destination;
    let counted = admin.execute(&format!("SELECT {} FROM {}", table.dialect.count("*"), table.sql)).await;
    // Ends the snapshot that MySQL has begun.
    admin.execute("ROLLBACK").await.ok();
    let counted = counted.map_err(|error| Error::from(error).during("[[validate]] cannot count the rows"))?;
    counted.scalar().ok_or_else(|| Error::internal("the database gave no count of the rows"))
}
