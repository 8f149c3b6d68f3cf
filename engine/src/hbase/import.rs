//! Writing rows to HBase. There is no all-or-nothing write, but each put may be repeated, so a second run converges.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use arrow::array::{Array, RecordBatch};
use futures::{StreamExt, TryStreamExt, stream};
use sqarrow_connectors::db;
use sqarrow_connectors::hbase::{Family, Row};
use sqarrow_formats::text::spell::Spelling;
use sqarrow_formats::{LossKind, Losses};

use super::row_key::RowKey;
use super::{HBaseTable, ONE_GATEWAY};
use crate::cpu::{Task, blocking};
use crate::import::{Context, Plan, open_pool};
use crate::increment::Unstored;
use crate::memory::Pieces;
use crate::retry::Retry;
use crate::sink::Shape;
use crate::tally::Tally;
use crate::{Engine, Error, Import, Output, Progress, Report, Result, Runner, RunningJob, Source, TextLayout};

/// A gateway that uses frames takes 2 MB in a call.
const CALL_BYTES: usize = 1 << 20;
const CELL_OVERHEAD: usize = 32;

struct Writer {
    shape: Arc<Shape>,
    tally: Arc<Tally>,
    progress: Progress,
    key: RowKey,
    /// Positions in the shape's input.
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
        let context = crate::increment::zone::of_cursor(&self.context(&job)?, &[], saved.as_deref());
        let mut family = table.connect(self)?;
        let mut database = progress.unless_cancelled(async { Ok(db::connect(&context.endpoint).await?) }).await?;
        let (plan, increment) =
            progress.unless_cancelled(plan(&context, database.as_mut(), source, saved.as_deref_mut())).await?;
        let key = RowKey::new(&context, &plan, table)?;
        let check_keys = async {
            let mut trial = None;
            if !key.is_unique {
                let (relation, demands) = (plan.relation.clone(), plan.demands.clone());
                trial = Some(Plan::of(&context, database.as_mut(), relation, plan.target.clone(), demands).await?);
            }
            let pool = open_pool(&context, database.as_mut(), &[&plan], progress).await?;
            if let Some(trial) = trial {
                plan.tally.add(key.count_shared(&context, &trial, &pool).await?.as_slice());
                progress.take_back_rows(trial.feed.rows.load(Relaxed));
            }
            Ok(pool)
        };
        let pool = progress.unless_cancelled(Box::pin(check_keys)).await?;
        let is_new = family.require(table.create, "create it, or add [[hbase-create-table]]")?;
        let writer = Arc::new(Writer {
            cells: (0..plan.shape.input.fields().len())
                .filter(|column| table.stores_key || !key.columns.contains(column))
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
            point_in_time: plan.is_point_in_time(&context, &pool),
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
        let key = RowKey::new(&context, &plan, table)?;
        Ok(format!(
            "{}Target: {family}\nRow key: {}\n{runner}",
            crate::import::explain_reading(&context, &plan),
            key.names()
        ))
    }
}

/// Cells are spelled as the fields of plain text are.
fn for_cells(job: &Import) -> Result<Import> {
    if job.hive.is_some() || job.validation.is_some() || job.resume || !job.output.partition_by.is_empty() {
        return Err(Error::new(
            "an import to HBase goes with neither [[hive-import]], [[validate]], [[resume]] nor [[partition-by]]",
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
        let keys = self.key.of_rows(batch, &mut losses)?;
        for row in (0..batch.num_rows()).filter(|&row| self.cells.iter().all(|&column| texts[column].is_null(row))) {
            losses.note(LossKind::KeyOnlyRow, self.key.columns[0], row);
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
}
