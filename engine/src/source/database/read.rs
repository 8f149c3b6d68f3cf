//! Splits of a database as streams of batches.

use std::sync::{Arc, Mutex};

use arrow::array::{Array, BooleanArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use futures::{StreamExt, stream};
use sqarrow_connectors::db::split::Split;
use sqarrow_connectors::db::{Chunk, Reader, Readers, Scan};
use sqarrow_formats::column::jdbc_type;
use sqarrow_formats::text::shorten;
use sqarrow_formats::{Loss, LossKind, Losses, mapped};
use tokio::sync::{Semaphore, mpsc};

use crate::runtime::cpu::{Task, compute};
use crate::runtime::memory::{Batch, BatchStream, Budget};
use crate::runtime::mutex::Locked;
use crate::runtime::throttle::Throttle;
use crate::values::batch_of;
use crate::values::losses::LossCounter;
use crate::{Error, Result};

/// Small, so that a limit on the rate is kept evenly.
const THROTTLED_CHUNK_BYTES: usize = 16 << 10;

/// The reading connections of a run, shared by all its tables.
pub struct Pool {
    pub readers: Arc<dyn Readers>,
    idle: Mutex<Vec<Box<dyn Reader>>>,
    connections: usize,
    slots: Semaphore,
    budget: Budget,
    throttle: Throttle,
    /// Chunks that one connection may have being decoded.
    depth: usize,
}

/// Says which rows go on, if not all. It sees the scan's columns as they came, and then the feed's.
pub type RowFilter = Arc<dyn Fn(&RecordBatch, &RecordBatch) -> Result<Option<BooleanArray>> + Send + Sync>;

/// A scan, with what happens to its rows before they count as read.
pub struct Feed {
    pub scan: Scan,
    pub schema: SchemaRef,
    filter: Option<RowFilter>,
    pub rules: mapped::Rules,
    label: String,
    counter: Arc<LossCounter>,
}

impl Feed {
    /// `types` has the type that each of the scan's columns is read as, if not its own. The last `hidden` columns
    /// are read only to name a row in an error, or for the dedup filter.
    pub fn new(
        scan: Scan,
        types: &[Option<DataType>],
        hidden: usize,
        label: String,
        counter: Arc<LossCounter>,
    ) -> Self {
        let fields = mapped_schema(scan.schema(), types).fields;
        let schema = Arc::new(Schema::new(&fields[..fields.len() - hidden]));
        let rules = mapped::Rules::default();
        Self { scan, schema, filter: None, rules, label, counter }
    }

    pub fn converting(self, rules: mapped::Rules) -> Self {
        Self { rules, ..self }
    }

    /// The same scan with counts of its own, for one try at one split.
    pub fn afresh(&self, counter: Arc<LossCounter>, filter: Option<RowFilter>) -> Self {
        let fresh = Self::new(self.scan.clone(), &[], 0, self.label.clone(), counter).converting(self.rules.clone());
        Self { schema: self.schema.clone(), filter, ..fresh }
    }

    fn decode(&self, chunk: &Chunk) -> Result<RecordBatch> {
        let decoded = self.scan.decode(chunk)?;
        let loss = |(column, bad): (usize, sqarrow_connectors::db::BadValues)| Loss {
            kind: if bad.first.zero_date { LossKind::ZeroDate } else { LossKind::Unrepresentable },
            column,
            count: bad.count,
            first_row: bad.first_row,
            detail: Some(format!(
                "the value {} {}",
                if bad.first.value.is_empty() { "''".to_owned() } else { shorten(&bad.first.value) },
                bad.first.reason
            )),
        };
        let mut losses = Losses(decoded.bad_values.into_iter().map(loss).collect());
        let columns = (decoded.batch.columns().iter().zip(self.schema.fields()).enumerate())
            .map(|(column, (array, field))| self.rules.convert(array, field, column, &mut losses))
            .collect::<Result<_, _>>()?;
        let first = losses.0.iter().min_by_key(|loss| loss.first_row).map(|loss| (loss.column, loss.first_row));
        self.counter.record(losses, &decoded.batch).map_err(|error| {
            match first.and_then(|(column, row)| self.remedy(&decoded.batch, column, row)) {
                Some(remedy) => Error::data(error.during(&self.label).to_string(), remedy),
                None => error.during(&self.label),
            }
        })?;
        let mut batch = batch_of(&self.schema, columns, decoded.batch.num_rows())?;
        if let Some(kept) = self.filter.as_ref().map_or(Ok(None), |filter| filter(&decoded.batch, &batch))? {
            batch = arrow::compute::filter_record_batch(&batch, &kept)?;
        }
        Ok(batch)
    }

    /// For an invalid value that would not be helped by reading its column as a string.
    fn remedy(&self, batch: &RecordBatch, column: usize, row: usize) -> Option<String> {
        let (name, array) = (batch.schema_ref().field(column).name(), batch.column(column));
        let is_bad_text = array.data_type() == &DataType::Utf8 && array.is_null(row);
        let remedy = match () {
            () if is_bad_text && self.scan.dialect().capabilities().reads_text_as_bytes => {
                format!("correct the value, or keep the column's bytes with [[map-type]] {name}=binary")
            }
            () if self.rules.exact.contains(name) => {
                format!("give the column a type that holds it, as [[map-type]] {name}=string does")
            }
            () => return None,
        };
        Some(format!("{remedy}; or make such values NULL, and count them, with [[on-unrepresentable]] null"))
    }
}

pub fn mapped_schema(schema: &Schema, types: &[Option<DataType>]) -> Schema {
    let field = |(index, field): (usize, &Arc<Field>)| match types.get(index) {
        Some(Some(data_type)) => {
            let mut field = field.as_ref().clone().with_data_type(data_type.clone());
            field.metadata_mut().remove(sqarrow_connectors::db::metadata::NUMBER_AS_TEXT);
            // Sqoop keeps the source's code for the types that it can map to.
            if data_type.is_temporal() || matches!(data_type, DataType::Decimal128(..) | DataType::Binary) {
                let bare = Field::new("", data_type.clone(), true);
                let code = jdbc_type(&bare).to_string();
                field.metadata_mut().insert(sqarrow_connectors::db::metadata::JDBC_TYPE.to_owned(), code);
            }
            field
        }
        _ => field.as_ref().clone(),
    };
    Schema::new(schema.fields().iter().enumerate().map(field).collect::<Vec<_>>())
}

impl Pool {
    pub fn new(readers: Arc<dyn Readers>, connections: usize, budget: Budget, throttle: Throttle) -> Self {
        let depth = rayon::current_num_threads().div_ceil(connections).clamp(2, 8);
        Self {
            readers,
            idle: Mutex::default(),
            connections,
            slots: Semaphore::new(connections),
            budget,
            throttle,
            depth,
        }
    }

    /// What broke one connection has likely broken those that wait.
    pub fn close_idle(&self) {
        self.idle.locked().clear();
    }

    /// Nothing happens until the stream is polled. It ends without an error only if the server confirmed the end.
    pub fn read(self: &Arc<Self>, feed: Arc<Feed>, split: Split) -> BatchStream {
        let pool = self.clone();
        let start = async move {
            let (sender, decoding) = mpsc::channel(pool.depth);

            let task = Task::spawn(async move {
                let label = feed.label.clone();
                pool.receive(feed, &split, sender)
                    .await
                    .map_err(|error| error.during(format_args!("cannot read {label}")))
            });
            stream::try_unfold((decoding, task), |(mut decoding, task)| async move {
                match decoding.recv().await {
                    Some(batch) => Ok(Some((batch.await?, (decoding, task)))),
                    None => task.join().await.map(|()| None),
                }
            })
        };
        stream::once(start).flatten().boxed()
    }

    /// Moves chunks from a connection to rayon. The queue keeps their order, and stops the reading when it is full.
    async fn receive(
        &self,
        feed: Arc<Feed>,
        split: &Split,
        queue: mpsc::Sender<futures::future::BoxFuture<'static, Result<Batch>>>,
    ) -> Result<()> {
        let _slot = self.slots.acquire().await.map_err(Error::internal)?;
        let mut reader = self.reader().await?;
        reader.start(&feed.scan, split).await?;
        let chunk_bytes = if self.throttle.is_on() { THROTTLED_CHUNK_BYTES } else { self.budget.chunk_bytes() };
        while let Some(chunk) = reader.next(chunk_bytes).await? {
            if self.throttle.is_on() {
                tokio::time::sleep(self.throttle.admit(chunk.rows(), chunk.bytes())).await;
            }
            let place = queue.reserve().await.map_err(|_| Error::interrupted())?;
            let reserved = self.budget.reserve(chunk.bytes()).await;
            let feed = feed.clone();
            place.send(Box::pin(compute(move || Ok(Batch { rows: feed.decode(&chunk)?, _reserved: reserved }))));
        }
        if feed.counter.allowed().contains(&LossKind::RowSecurity) {
            reader.limited_tables().iter().for_each(|table| feed.counter.note_limited_table(table));
        }
        if let Some((count, first)) = reader.warnings() {
            feed.counter.record_warnings(count, first)?;
        }
        if !self.readers.are_lent() {
            self.idle.locked().push(reader);
        }
        Ok(())
    }

    /// All the splits of a feed, in any order.
    pub fn read_all(self: &Arc<Self>, feed: &Arc<Feed>, splits: &[Split]) -> BatchStream {
        let streams: Vec<_> = splits.iter().map(|split| self.read(feed.clone(), split.clone())).collect();
        stream::iter(streams).flatten_unordered(self.connections).boxed()
    }

    /// Has the server count all of a scan's rows, as a reader sees them.
    pub async fn count(&self, scan: &Scan) -> Result<u64> {
        let _slot = self.slots.acquire().await.map_err(Error::internal)?;
        Ok(self.reader().await?.count(scan, &Split::default()).await?)
    }

    async fn reader(&self) -> Result<Box<dyn Reader>> {
        let idle = self.idle.locked().pop();
        match idle {
            Some(reader) => Ok(reader),
            None => self.readers.open().await.map_err(|error| Error::from(error).after_contact()),
        }
    }
}
