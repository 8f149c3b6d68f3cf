//! A family of an HBase table as a sink. There is no all-or-nothing write, but each put may be repeated, so a second run
//! converges. Keys and values are text, as Sqoop writes it.

mod row_key;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use arrow::array::{Array, RecordBatch};
use async_trait::async_trait;
use futures::TryStreamExt;
use sqarrow_connectors::hbase::{Family, Row};
use sqarrow_formats::Losses;
use sqarrow_formats::text::formatter::Formatter;

use crate::files::shape::Shape;
use crate::job::hbase::ONE_GATEWAY;
use crate::pipeline::{
    Attempt, Counted, Input, Load, LoadPlan, Needs, NextCursor, Receipt, Run, ScanState, Sink, SinkInfo, Task, Work,
};
use crate::runtime::cpu::blocking;
use crate::runtime::mutex::Locked;
use crate::{Error, HBaseTable, LossKind, Output, RanOn, Report, Result, TextLayout, Types};
use row_key::RowKey;

/// A gateway that uses frames takes 2 MB in a call.
const CALL_BYTES: usize = 1 << 20;
const CELL_OVERHEAD: usize = 32;

pub struct HBaseSink {
    run: Run,
    table: HBaseTable,
    /// Cells are written as the fields of plain text are.
    output: Output,
    family: Option<Family>,
}

struct HBaseLoad {
    input: Arc<Input>,
    table: HBaseTable,
    family: Mutex<Family>,
    writer: Writer,
    has_begun: bool,
}

#[derive(Clone)]
struct Writer {
    shape: Arc<Shape>,
    key: RowKey,
    /// Positions in the shape's input.
    cells: Vec<usize>,
    family_bytes: usize,
    /// A family that this run made has no old cells for a NULL to delete.
    deletes: bool,
    rows: Arc<AtomicU64>,
}

impl HBaseSink {
    pub fn new(run: &Run, table: &HBaseTable, types: Types) -> Self {
        Self { run: run.clone(), table: table.clone(), output: Output { types, ..Output::default() }, family: None }
    }
}

#[async_trait]
impl Sink for HBaseSink {
    async fn describe(&mut self, _needs: Needs) -> Result<SinkInfo> {
        if self.run.job.options.validation.is_some() || self.run.job.options.resume {
            return Err(Error::new("an import to HBase goes with neither [[validate]] nor [[resume]]", "remove them"));
        }
        self.family = Some(self.table.connect(&self.run.engine.stores)?);
        Ok(SinkInfo { replaces_rows: true, ..SinkInfo::of_output(&self.output) })
    }

    async fn prepare(&mut self, input: &Arc<Input>) -> Result<Box<dyn Load>> {
        let family = self.family.take().ok_or_else(|| Error::internal("the table has not been described"))?;
        let shape = Arc::new(Shape::new(
            input.schema.clone(),
            &self.output,
            self.run.zone.clone(),
            input.source.name.as_deref(),
        )?);
        let (table, key) = (self.table.clone(), RowKey::new(input, &shape, &self.table)?);
        let cells = (0..shape.input.fields().len())
            .filter(|column| table.stores_key || !key.columns.contains(column))
            .collect();
        let writer =
            Writer { shape, key, cells, family_bytes: table.family.len(), deletes: true, rows: Arc::default() };
        Ok(Box::new(HBaseLoad { input: input.clone(), table, family: family.into(), writer, has_begun: false }))
    }
}

impl HBaseLoad {
    fn family(&self) -> Family {
        self.family.locked().clone()
    }
}

#[async_trait]
impl Load for HBaseLoad {
    fn plan(&self) -> LoadPlan {
        let explanation =
            format!("{}Target: {}\nRow key: {}\n", self.writer.shape.explain(), self.family(), self.writer.key.names());
        LoadPlan { explanation, obstacle: Some(ONE_GATEWAY) }
    }

    async fn begin(&mut self, work: Work, _scan: ScanState, _place: RanOn) -> Result<Work> {
        let (input, key) = (&self.input, &self.writer.key);
        if !key.is_unique {
            input.losses.add(input.run.progress.unless_cancelled(key.count_shared(input)).await?.as_slice());
        }
        let is_new = self.family().require(self.table.create, "create it, or add [[hbase-create-table]]")?;
        (self.writer.deletes, self.has_begun) = (!is_new, true);
        Ok(Work { is_repeatable: false, ..work })
    }

    async fn write(&self, task: &Task, attempt: &Attempt) -> Result<Receipt> {
        let (mut family, mut rows) = (self.family(), self.input.read(&task.splits, attempt));
        while let Some(batch) = rows.try_next().await? {
            let (writer, attempt) = (self.writer.clone(), attempt.clone());
            family = blocking(move || writer.write(&mut family, &batch.rows, &attempt).map(|()| family)).await?;
        }
        Ok(Receipt::default())
    }

    async fn finish(&mut self, _receipts: Vec<Receipt>, report: &mut Report) -> Result<()> {
        report.target = self.family().to_string();
        report.rows = self.writer.rows.load(Relaxed);
        report.bytes = self.input.run.progress.bytes();
        Ok(())
    }

    async fn count(&self) -> Result<Counted> {
        Err(Error::new("HBase cannot count the rows of one run", "remove [[validate]]"))
    }

    async fn commit(&mut self, _cursor: Option<NextCursor>, _report: &mut Report) -> Result<()> {
        Ok(())
    }

    async fn abort(&mut self, reason: Error, _report: &mut Report) -> Error {
        let rows = self.writer.rows.load(Relaxed);
        let left = format!(
            "{rows} or more rows are in HBase, and stay there; the same command writes them again, and the rest"
        );
        if self.has_begun { reason.followed_by(left) } else { reason }
    }
}

impl Writer {
    fn write(&self, family: &mut Family, batch: &RecordBatch, attempt: &Attempt) -> Result<()> {
        let formatter = Formatter::of(&TextLayout::default(), self.shape.zone.clone());
        let texts = batch.columns().iter().map(|array| formatter.column(array)).collect::<Result<Vec<_>, _>>()?;
        let mut losses = Losses::default();
        let keys = self.key.of_rows(batch, &mut losses)?;
        for row in (0..batch.num_rows()).filter(|&row| self.cells.iter().all(|&column| texts[column].is_null(row))) {
            losses.note(LossKind::KeyOnlyRow, self.key.columns[0], row);
        }
        attempt.losses.record(losses, batch)?;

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
                attempt.progress.add_bytes(std::mem::take(&mut bytes) as u64);
            }
        }
        Ok(())
    }
}
