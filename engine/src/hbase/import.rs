//! Writing rows to HBase. There is no all-or-nothing write, but each put may be repeated, so a second run converges.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use arrow::array::{Array, BinaryArray, RecordBatch};
use futures::{StreamExt, TryStreamExt, stream};
use sqarrow_connectors::db;
use sqarrow_connectors::hbase::{Family, Row};
use sqarrow_formats::text::spell::Spelling;
use sqarrow_formats::{LossKind, Losses};

use super::{HBaseTable, ONE_GATEWAY, SEPARATOR};
use crate::cpu::{Task, blocking};
use crate::import::{Context, Plan, open_pool};
use crate::increment::Unstored;
use crate::memory::Pieces;
use crate::retry::Retry;
use crate::sink::Shape;
use crate::tally::{Tally, show};
use crate::{Engine, Error, Import, Output, Progress, Report, Result, Runner, RunningJob, Source, TextLayout};

const MAX_KEY_BYTES: usize = i16::MAX as usize;
/// A gateway that uses frames takes 2 MB in a call.
const CALL_BYTES: usize = 1 << 20;
const CELL_OVERHEAD: usize = 32;

struct Writer {
    shape: Arc<Shape>,
    tally: Arc<Tally>,
    progress: Progress,
    /// Positions in the shape's input.
    key: Vec<usize>,
    cells: Vec<usize>,
    family_bytes: usize,
    /// A family that this run made has no old cells for a NULL to delete.
    deletes: bool,
    rows: AtomicU64,
}

impl Engine {
    /// Imports into one family of an HBase table. If it fails, the rows that were written stay. An increment's cursor
    /// can be kept only by a `saved` job.
    #[doc(hidden)]
    pub async fn import_to_hbase(
        &self,
        mut saved: Option<&mut RunningJob>,
        job: &Import,
        source: &Source,
        table: &HBaseTable,
        progress: &Progress,
    ) -> Result<Report> {
        job.runner.log_staying(Some(ONE_GATEWAY));
        let (started, mut retry) = (Instant::now(), Retry::of_run(job.retries, progress));
        loop {
            let outcome = Box::pin(self.put_all(saved.as_deref_mut(), job, source, table, progress)).await;
            if let Some(report) = retry.conclude(outcome, started).await? {
                return Ok(report);
            }
        }
    }

    async fn put_all(
        &self,
        mut saved: Option<&mut RunningJob>,
        job: &Import,
        source: &Source,
        table: &HBaseTable,
        progress: &Progress,
    ) -> Result<Report> {
        let job = for_cells(job)?;
        let context = self.context(&job)?;
        let mut family = table.connect(self)?;
        let mut database = progress.unless_cancelled(async { Ok(db::connect(&context.endpoint).await?) }).await?;
        let (plan, increment) =
            progress.unless_cancelled(plan(&context, database.as_mut(), source, saved.as_deref_mut())).await?;
        let key = row_key(&context, &plan, table)?;
        let is_new = family.require(table.create, "create it, or add --hbase-create-table")?;
        let pool = progress.unless_cancelled(open_pool(&context, database.as_mut(), &[&plan], progress)).await?;
        let writer = Arc::new(Writer {
            cells: (0..plan.shape.input.fields().len())
                .filter(|column| table.stores_key || !key.contains(column))
                .collect(),
            shape: plan.shape.clone(),
            tally: plan.tally.clone(),
            progress: progress.clone(),
            family_bytes: table.family.len(),
            deletes: !is_new,
            rows: AtomicU64::new(0),
            key,
        });
        let write = async {
            let writes: Vec<_> = plan
                .streams(&pool)
                .await?
                .into_iter()
                .map(|pieces| writer.clone().write_all(family.clone(), pieces))
                .collect();
            stream::iter(writes)
                .map(|write| Task::spawn(write).join())
                .buffer_unordered(job.connections.get())
                .boxed()
                .try_collect::<()>()
                .await
        };
        let left = |error: Error| {
            error.followed_by(format!(
                "{} or more rows are in HBase, and stay there; the same command writes them again, and the rest",
                writer.rows.load(Relaxed)
            ))
        };
        progress.unless_cancelled(write).await.map_err(left)?;
        if let Some((job, increment)) = saved.zip(increment.as_ref()) {
            job.record(increment.cursor.clone()).await.map_err(left)?;
        }
        Ok(Report {
            target: family.to_string(),
            rows: writer.rows.load(Relaxed),
            rows_read: plan.feed.rows.load(Relaxed),
            bytes: progress.bytes(),
            splits: plan.splits.splits.len(),
            split_method: plan.splits.method.clone(),
            point_in_time: plan.splits.splits.len() <= 1 || pool.readers.share_a_snapshot(),
            warnings: plan.tally.warnings(),
            increment: increment.map(|increment| increment.report),
            ..Report::default()
        })
    }

    /// Describes what [`Engine::import_to_hbase`] would do, and writes nothing.
    #[doc(hidden)]
    pub async fn explain_hbase(
        &self,
        saved: Option<&mut RunningJob>,
        job: &Import,
        source: &Source,
        table: &HBaseTable,
    ) -> Result<String> {
        let (runner, job) = (job.runner.explain(Some(ONE_GATEWAY), 0), for_cells(job)?);
        let (context, family) = (self.context(&job)?, table.connect(self)?);
        let (plan, _) = plan(&context, db::connect(&context.endpoint).await?.as_mut(), source, saved).await?;
        let key: Vec<_> =
            row_key(&context, &plan, table)?.into_iter().map(|column| plan.shape.stored_name(column)).collect();
        Ok(format!(
            "{}Target: {family}\nRow key: {}\n{runner}",
            crate::import::explain_reading(&context, &plan),
            key.join(", ")
        ))
    }
}

/// Cells are spelled as the fields of plain text are.
fn for_cells(job: &Import) -> Result<Import> {
    if job.hive.is_some() || job.validation.is_some() || job.resume || !job.output.partition_by.is_empty() {
        return Err(Error::new(
            "an import to HBase goes with neither --hive-import, --validate, --resume nor --partition-by",
            "remove them",
        ));
    }
    Ok(Import { output: Output { types: job.output.types, ..Output::default() }, runner: Runner::Local, ..job.clone() })
}

async fn plan(
    context: &Context<'_>,
    database: &mut dyn db::Database,
    source: &Source,
    saved: Option<&mut RunningJob>,
) -> Result<(Plan, Option<Unstored>)> {
    let nowhere = context.engine.stores.resolve("file:///")?;
    match &context.job.increment {
        None => Ok((Plan::new(context, database, source, nowhere).await?, None)),
        Some(increment) => Unstored::plan(context, increment, database, source, nowhere, saved)
            .await
            .map(|(plan, state)| (plan, Some(state))),
    }
}

fn row_key(context: &Context<'_>, plan: &Plan, table: &HBaseTable) -> Result<Vec<usize>> {
    let primary: Vec<_> =
        plan.relation.primary_key.iter().map(|&part| plan.relation.columns[part].name.clone()).collect();
    let split_column = context.job.split_by.iter().filter(|name| plan.shape.position(name).is_ok()).cloned().collect();
    let names = [table.row_key.clone(), split_column, primary.clone()].into_iter().find(|names| !names.is_empty());
    let names = names.ok_or_else(|| {
        Error::new(
            format!("{} has no primary key to make row keys of", plan.relation.label()),
            "name columns with --hbase-row-key",
        )
    })?;
    let key = names
        .iter()
        .map(|name| plan.shape.position(name).map_err(|error| error.during("the row key")))
        .collect::<Result<Vec<_>>>()?;
    if !primary.iter().all(|name| plan.shape.position(name).is_ok_and(|column| key.contains(&column))) {
        log::warn!(
            "the row key ({}) is not the primary key, so rows that share one overwrite each other",
            names.join(", ")
        );
    }
    Ok(key)
}

impl Writer {
    async fn write_all(self: Arc<Self>, mut family: Family, mut pieces: Pieces) -> Result<()> {
        while let Some(piece) = pieces.try_next().await? {
            let writer = self.clone();
            family = blocking(move || writer.write(&mut family, &piece.batch).map(|()| family)).await?;
        }
        Ok(())
    }

    fn write(&self, family: &mut Family, batch: &RecordBatch) -> Result<()> {
        let spelling = Spelling::of(&TextLayout::default(), self.shape.zone.clone());
        let texts = batch.columns().iter().map(|array| spelling.column(array)).collect::<Result<Vec<_>, _>>()?;
        let mut losses = Losses::default();
        let keys = (0..batch.num_rows())
            .map(|row| self.key_of(batch, &texts, row, &mut losses))
            .collect::<Result<Vec<_>>>()?;
        for row in (0..batch.num_rows()).filter(|&row| self.cells.iter().all(|&column| texts[column].is_null(row))) {
            losses.note(LossKind::KeyOnlyRow, self.key[0], row);
        }
        self.tally.settle(losses, batch)?;

        let (mut rows, mut bytes): (Vec<Row<'_>>, usize) = (Vec::new(), 0);
        for (row, key) in keys.iter().enumerate() {
            let cell = |&column: &usize| {
                (
                    self.shape.stored_name(column).as_bytes(),
                    texts[column].is_valid(row).then(|| texts[column].value(row)),
                )
            };
            let cells: Vec<_> =
                self.cells.iter().map(cell).filter(|(_, value)| self.deletes || value.is_some()).collect();
            bytes += key.len()
                + cells
                    .iter()
                    .map(|(name, value)| CELL_OVERHEAD + self.family_bytes + name.len() + value.map_or(0, <[u8]>::len))
                    .sum::<usize>();
            rows.push((key, cells));
            if bytes >= CALL_BYTES || row + 1 == keys.len() {
                family.write(&rows)?;
                self.rows.fetch_add(rows.drain(..).count() as u64, Relaxed);
                self.progress.add_bytes(std::mem::take(&mut bytes) as u64);
            }
        }
        Ok(())
    }

    fn key_of(&self, batch: &RecordBatch, texts: &[BinaryArray], row: usize, losses: &mut Losses) -> Result<Vec<u8>> {
        let fault = |column: usize, what: &str| {
            let others = (0..batch.num_columns()).filter(|&other| other != column).take(3);
            let place: Vec<_> = others
                .map(|other| format!("{} = {}", self.shape.stored_name(other), show(batch.column(other), row)))
                .collect();
            let cause = format!(
                "the row key's column `{}` is {what}, in the row where {}",
                self.shape.stored_name(column),
                place.join(" and ")
            );
            Error::data(cause, "leave such rows out with --where, or name other columns with --hbase-row-key")
        };
        let mut key = Vec::new();
        for (part, &column) in self.key.iter().enumerate() {
            let text =
                texts[column].is_valid(row).then(|| texts[column].value(row)).ok_or_else(|| fault(column, "NULL"))?;
            if self.key.len() > 1 && text.contains(&SEPARATOR) {
                losses.note(LossKind::SeparatorInKey, column, row);
            }
            key.extend((part > 0).then_some(SEPARATOR).iter().chain(text));
        }
        match key.len() {
            0 => Err(fault(self.key[0], "empty")),
            length if length > MAX_KEY_BYTES => Err(fault(self.key[0], "longer than HBase's 32767 bytes")),
            _ => Ok(key),
        }
    }
}
