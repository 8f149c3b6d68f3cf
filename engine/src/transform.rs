//! The SQL stage of the pipeline. It knows neither the source nor the sink.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use futures::{StreamExt, TryStreamExt};
use jiff::tz::TimeZone;
use sqarrow_connectors::db::metadata;
use sqarrow_formats::column::is_declared_json;
use sqarrow_formats::names;
use sqarrow_formats::native::{Producer, conform, native_schema};
use sqarrow_sql::{Query, Settings};
use tokio::sync::OnceCell;

use crate::job::zone_name;
use crate::runtime::memory::{Batch, BatchStream, Budget};
use crate::values::{batch_of, text_casts, text_order};
use crate::{Error, Result, Transform};

pub struct Stage {
    pub query: Arc<Query>,
    /// The columns that the query reads, as it sees them.
    input: SchemaRef,
    lookups: Vec<(String, SchemaRef)>,
    /// Native, as a source's would be.
    pub schema: SchemaRef,
    lookup_bytes: usize,
    /// Each gives a lookup's rows, in the order in which they were planned.
    pub readers: Vec<Box<dyn Fn() -> BatchStream + Send + Sync>>,
    /// A lookup is CSV that may have points between thousands.
    pub lookups_may_group: bool,
    loaded: OnceCell<Vec<Vec<RecordBatch>>>,
}

impl Stage {
    pub async fn plan(
        transform: &Transform,
        source: &Schema,
        source_name: Option<&str>,
        lookups: Vec<(String, SchemaRef)>,
        budget: &Budget,
        zone: &TimeZone,
    ) -> Result<Self> {
        let zone = zone_name(zone);
        let source = as_seen(source, &zone);
        let lookups: Vec<_> = lookups.into_iter().map(|(name, schema)| (name, as_seen(&schema, &zone))).collect();
        // The rest holds the lookups themselves.
        let memory_bytes = budget.transform_bytes() / if lookups.is_empty() { 1 } else { 2 };
        let settings = Settings {
            source: source.clone(),
            source_alias: source_name.map(str::to_owned),
            lookups: lookups.clone(),
            memory_bytes,
            zone,
            now: transform.now,
            text_number_marker: metadata::NUMBER_AS_TEXT,
            own_order_marker: text_order::MARKER,
        };
        let query = Query::plan(&transform.sql, settings).await?;
        let of_lookups = lookups.iter().enumerate().map(|(index, (_, schema))| (schema, query.lookup_columns(index)));
        for (schema, columns) in of_lookups.chain([(&source, &query.columns[..])]) {
            columns.iter().try_for_each(|&column| check_readable(schema.field(column)))?;
        }
        let inputs: Vec<_> =
            lookups.iter().map(|(_, schema)| schema).chain([&source]).flat_map(|schema| schema.fields()).collect();
        let result = |field: &Arc<Field>| {
            // A cast keeps its operand's metadata, which then no longer describes it.
            let is_unchanged = inputs
                .iter()
                .any(|input| input.metadata() == field.metadata() && input.data_type() == field.data_type());
            // A cast of `ts` is called `source.ts`.
            let is_input = |name: &str| inputs.iter().any(|input| input.name() == name);
            let bare = field
                .name()
                .split_once('.')
                .filter(|(table, name)| !table.contains(['(', ' ']) && is_input(name) && !is_input(field.name()));
            let field =
                Arc::new(field.as_ref().clone().with_name(bare.map_or(field.name().as_str(), |(_, name)| name)));
            if is_unchanged && field.metadata().contains_key(metadata::SQL_TYPE) {
                // A database's JSON is marked for the query alone, and is stored as it is with no transform.
                let mut field = field.as_ref().clone();
                field.metadata_mut().remove(sqarrow_formats::marks::EXTENSION);
                field
            } else if is_unchanged {
                field.as_ref().clone()
            } else {
                Field::new(field.name(), field.data_type().clone(), true)
            }
        };
        let schema = Schema::new(query.schema.fields().iter().map(result).collect::<Vec<_>>());
        Ok(Self {
            input: Arc::new(source.project(&query.columns)?),
            schema: Arc::new(native_schema(&schema, Producer::Query)),
            query: Arc::new(query),
            lookups,
            lookup_bytes: memory_bytes,
            readers: Vec::new(),
            lookups_may_group: false,
            loaded: OnceCell::new(),
        })
    }

    /// Reads each lookup's rows into memory, once.
    pub async fn load_lookups(&self) -> Result<()> {
        self.loaded.get_or_try_init(|| self.read_lookups()).await.map(drop)
    }

    async fn read_lookups(&self) -> Result<Vec<Vec<RecordBatch>>> {
        let streams: Vec<_> = self.readers.iter().map(|read| read()).collect();
        let (mut bytes, mut loaded) = (0, Vec::new());
        for (index, (mut rows, (name, schema))) in streams.into_iter().zip(&self.lookups).enumerate() {
            let columns = self.query.lookup_columns(index);
            let (schema, mut batches) = (Arc::new(schema.project(columns)?), Vec::new());
            while let Some(batch) =
                rows.try_next().await.map_err(|error| error.during(format_args!("lookup `{name}`")))?
            {
                let batch = relabel(&batch.rows, columns, &schema)?;
                text_order::watch(&batch, &self.query.ordered_as_text)?;
                text_casts::watch(&batch, &self.query.cast_to_numbers)
                    .map_err(|error| error.during(format_args!("lookup `{name}`")))?;
                bytes += batch.get_array_memory_size();
                if bytes > self.lookup_bytes {
                    return Err(Error::new(
                        format!(
                            "the lookup `{name}` does not fit in memory, where lookups may take {} MiB",
                            self.lookup_bytes >> 20
                        ),
                        "raise [[memory-limit]] to eight times the lookups' size, or do the join in the database",
                    ));
                }
                batches.push(batch);
            }
            self.query.fill_lookup(index, batches.clone());
            loaded.push(batches);
        }
        Ok(loaded)
    }

    /// The columns that the query uses of each lookup.
    pub fn loaded_lookups(&self) -> &[Vec<RecordBatch>] {
        self.loaded.get().map_or(&[], Vec::as_slice)
    }

    /// `batches` have all of the source's columns, or only those that the query reads. Their reservations end here: DataFusion counts its own.
    pub fn apply(&self, batches: BatchStream) -> BatchStream {
        let (input, output) = (self.input.clone(), self.schema.clone());
        let query = self.query.clone();
        let take = move |batch: Result<Batch>| {
            let batch = relabel(&batch?.rows, &query.columns, &input)?;
            text_casts::watch(&batch, &query.cast_to_numbers)?;
            text_order::watch(&batch, &query.ordered_as_text).map(|()| batch)
        };
        let rows = batches.map(take).boxed();
        let finish = move |batch: RecordBatch| {
            conform(&batch, &output).map_err(|error| Error::from(error).during("the transform failed"))
        };
        self.query.clone().run(rows).map(move |batch| finish(batch?).map(Batch::from)).boxed()
    }
}

/// An expression would pass a column's raw form off as its value. Of a nested one it may take other parts.
fn check_readable(field: &Field) -> Result<()> {
    match field.metadata().get(sqarrow_formats::marks::UNREADABLE).filter(|_| !field.data_type().is_nested()) {
        Some(what) => Err(Error::new(
            format!("field `{}` holds {what}, which sqarrow cannot load", field.name()),
            "leave it out of the transform, or have its writer store it as a plain column",
        )),
        None => Ok(()),
    }
}

/// With distinct names, and instants in the job's zone, so that the date of one is the date there.
fn as_seen(schema: &Schema, zone: &str) -> SchemaRef {
    let names =
        names::distinct(schema.fields().iter().map(|field| field.name().as_str()), str::to_owned, str::to_owned);
    let field = |(field, name): (&Arc<Field>, String)| match field.data_type() {
        DataType::Timestamp(unit, Some(_)) => {
            field.as_ref().clone().with_name(name).with_data_type(DataType::Timestamp(*unit, Some(zone.into())))
        }
        DataType::Utf8 if is_declared_json(field) => {
            sqarrow_sql::mark_as_json(text_order::of_typed(field.as_ref().clone().with_name(name)))
        }
        _ => text_order::of_typed(field.as_ref().clone().with_name(name)),
    };
    Arc::new(Schema::new(schema.fields().iter().zip(names).map(field).collect::<Vec<_>>()))
}

/// `batch` has all of its table's columns, or only the `wanted` ones.
fn relabel(batch: &RecordBatch, wanted: &[usize], schema: &SchemaRef) -> Result<RecordBatch> {
    let batch = if batch.num_columns() > wanted.len() { &batch.project(wanted)? } else { batch };
    let column = |(array, field): (&arrow::array::ArrayRef, &Arc<Field>)| match array.data_type() == field.data_type() {
        true => Ok(array.clone()),
        false => arrow::compute::cast(array, field.data_type()),
    };
    batch_of(
        schema,
        batch.columns().iter().zip(schema.fields()).map(column).collect::<Result<_, _>>()?,
        batch.num_rows(),
    )
}
