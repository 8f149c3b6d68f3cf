//! Files as a source: finding them, and reading them as native batches.

mod alike;
pub mod csv;
pub mod damage;
mod databricks;
mod definition;
mod globs;
mod infer;
mod listing;
mod opened;
pub mod records;
pub mod sequence_file;
mod stored;
pub mod text;
mod text_file;
mod typed_file;
mod typed_text;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray, UInt32Array};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::tz::TimeZone;
use sqarrow_connectors::db::metadata;
use sqarrow_formats::text::csv::types::ColumnType;
use sqarrow_formats::text::parse::Parsing;
use sqarrow_formats::type_names;

pub use infer::{arrange, as_text, infer_schema, retype};
pub use listing::{Listed, Listing, SentFile};
pub use opened::{Opened, unreadable};
pub use stored::{StoredRows, count_stored, read_stored};
pub use text_file::{TextFile, TextOptions};
pub use typed_file::read as read_typed;
pub use typed_text::SetAside;

use crate::runtime::cpu::{blocking, pull};
use crate::runtime::memory::{Batch, BatchStream};
use crate::state::manifest::manifest_field;
use crate::values::{batch_of, text_order};
use crate::{Error, LossKind, Result, TextInput};
use typed_text::TypedText;

type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// How files are to be read. By default, as they are stored.
#[derive(Clone, Default)]
pub struct Reading {
    /// Unset where the user has no flags for text, and a file's name must say that it is CSV.
    pub text: Option<TextInput>,
    /// What works out how other programs' CSV is written. Where `text` is unset, one is made.
    pub csv: Option<Arc<csv::Inference>>,
    /// The columns of text that names none, if their number is right.
    pub offered: Vec<Field>,
    /// Those of a SequenceFile that has no manifest.
    pub in_records: Vec<Field>,
    /// The zone in which Sqoop's milliseconds become dates and times again. It is set where a query reads the files.
    pub sqoop_zone: Option<TimeZone>,
    pub set_aside: Option<SetAside>,
    /// If set, a string that [likely stands for something else](text::doubt) is unreadable, unless its loss is among these.
    pub allowed_losses: Option<Vec<LossKind>>,
    /// The types of the columns of text that has no manifest, by name. Any other is a string.
    pub text_types: Arc<HashMap<String, ColumnType>>,
}

/// Files that have the same columns.
pub struct Dataset {
    pub listing: Listing,
    /// The files' columns, then the partitions'.
    pub schema: SchemaRef,
    pub format: &'static str,
    pub in_files: SchemaRef,
    /// The schema before any mapping of types.
    unmapped: SchemaRef,
    reading: Reading,
}

impl Dataset {
    /// `location` is for messages.
    pub async fn of(mut listing: Listing, location: &str, mut reading: Reading) -> Result<Self> {
        reading.start_csv(&listing);
        infer_schema(listing.files.iter_mut().collect(), reading.text.as_ref()).await?;
        let (mut format, mut found, mut untyped) = ("", Vec::<FieldRef>::new(), Vec::<usize>::new());
        for listed in &listing.files {
            let opened = listed.open(reading.text.as_ref()).await?;
            let (schema, _) = start(listed.clone(), opened.clone(), reading.clone()).await?;
            // An empty file of text has no columns to tell of.
            if found.is_empty() {
                (format, found) = (opened.format_name(), schema.fields().to_vec());
                untyped.extend((0..found.len()).filter(|&at| alike::is_untyped(&opened, found[at].name())));
            }
            // A column takes its type from the first file that gives it one.
            untyped.retain(|&at| {
                let own = schema.fields().find(found[at].name());
                let typed = own.filter(|(_, field)| !alike::is_untyped(&opened, field.name()));
                if let Some((_, field)) = typed {
                    found[at] = field.clone();
                }
                typed.is_none()
            });
            if !found.is_empty() && (untyped.is_empty() || reading.sqoop_zone.is_none()) {
                break;
            }
        }
        let in_files = (!found.is_empty()).then(|| Arc::new(Schema::new(found)));
        let of_manifest = listing
            .manifest
            .as_ref()
            .map(|manifest| Arc::new(Schema::new(manifest.columns.iter().map(manifest_field).collect::<Vec<_>>())));
        let in_files = in_files
            .or(of_manifest)
            .ok_or_else(|| Error::new(format!("{location} holds no data"), "check the path"))?;
        let mut fields: Vec<_> = in_files.fields().iter().map(|field| field.as_ref().clone()).collect();
        match (listing.files.first(), &listing.manifest) {
            (Some(first), _) => fields.extend(first.partitions_beside(in_files.fields()).map(|(name, _)| {
                let partitions = listing.files.iter().flat_map(|listed| &listed.partitions);
                let values = partitions.filter(|(own, _)| own == name).filter_map(|(_, value)| value.as_deref());
                Some(partition_field(first, name))
                    .filter(|known| known.metadata().contains_key(metadata::JDBC_TYPE))
                    .unwrap_or_else(|| text_order::of_untyped(name, values.map(str::as_bytes)))
            })),
            (None, manifest) => {
                fields.extend(manifest.iter().flat_map(|manifest| &manifest.partition_columns).map(manifest_field))
            }
        }
        let schema = Arc::new(Schema::new(fields));
        Ok(Self { unmapped: schema.clone(), schema, listing, format, in_files, reading })
    }

    /// One file after another.
    pub fn read_all(self: Arc<Self>) -> BatchStream {
        stream::iter(0..self.listing.files.len()).flat_map(move |file| self.clone().read(file)).boxed()
    }

    pub fn read(self: Arc<Self>, file: usize) -> BatchStream {
        self.read_setting_aside(file, None)
    }

    /// `set_aside` takes the records that cannot be read, which otherwise end the stream with an error.
    pub fn read_setting_aside(self: Arc<Self>, file: usize, set_aside: Option<SetAside>) -> BatchStream {
        let listed = self.listing.files[file].clone();
        let batches = async move {
            let opened = listed.open(self.reading.text.as_ref()).await?;
            let listed = opened.with_own_partitions(listed);
            let (schema, batches) =
                start(listed.clone(), opened, Reading { set_aside, ..self.reading.clone() }).await?;
            let location = listed.location.clone();
            let mut rows = 0;
            let complete = move |batch: Result<RecordBatch>| {
                let batch = self.map_types(self.complete(&batch?, &schema, &listed)?, rows)?;
                rows += batch.num_rows();
                Ok(Batch::from(batch))
            };
            Ok::<_, Error>(pull(batches.map(complete)).map_err(move |error| unreadable(&location, error)))
        };
        stream::once(batches).try_flatten().boxed()
    }

    /// Brings a file's batch to the dataset's schema.
    fn complete(&self, batch: &RecordBatch, schema: &Schema, listed: &Listed) -> Result<RecordBatch> {
        if batch.num_rows() == 0 {
            return Ok(RecordBatch::new_empty(self.unmapped.clone()));
        }
        let in_paths = &self.unmapped.fields()[self.in_files.fields().len()..];
        let partitions: Vec<_> = listed.partitions_beside(self.in_files.fields()).collect();
        if !in_paths.iter().map(|f| f.name()).eq(partitions.iter().map(|p| &p.0)) {
            return Err(Error::new(
                "its partitions differ from the first file's",
                "name only files that belong together",
            ));
        }
        let is_utc = self.reading.sqoop_zone.as_ref().is_none_or(|zone| zone == &TimeZone::UTC);
        let mut columns = alike::columns(batch, schema, &self.in_files, is_utc)?;
        for (field, (_, value)) in in_paths.iter().zip(partitions) {
            columns.push(partition_column(field, value.as_deref(), batch.num_rows())?);
        }
        batch_of(&self.unmapped, columns, batch.num_rows())
    }
}

/// A file's native schema and batches.
async fn start(listed: Listed, opened: Opened, reading: Reading) -> Result<(SchemaRef, Batches)> {
    let location = listed.location.clone();
    let start = move || {
        if let Opened::Sequence(file) = &opened {
            let zone = reading.sqoop_zone.unwrap_or(TimeZone::UTC);
            return sequence_file::read(&listed, file, reading.in_records, &zone);
        }
        let Opened::Text(bytes) = &opened else {
            let typed = read_typed(&listed, &opened, reading.sqoop_zone.as_ref())?;
            return Ok(if reading.sqoop_zone.is_some() { alike::with_srids(typed) } else { typed });
        };
        let mut text = TypedText::open(&listed, bytes.clone(), &reading)?;
        Ok((
            text.schema.clone(),
            Box::new(std::iter::from_fn(move || text.next_batch(&listed, reading.set_aside.as_ref()).transpose()))
                as Batches,
        ))
    };
    blocking(start).await.map_err(|error| unreadable(&location, error))
}

/// A string, unless the manifest knows better.
pub fn partition_field(listed: &Listed, name: &str) -> Field {
    let known =
        listed.manifest.iter().flat_map(|manifest| &manifest.partition_columns).find(|column| column.name == name);
    known.map_or_else(|| Field::new(name, DataType::Utf8, true), manifest_field)
}

pub fn partition_column(field: &Field, value: Option<&str>, rows: usize) -> Result<ArrayRef> {
    let mut faults = Vec::new();
    let parsed = Parsing::default().column(&StringArray::from(vec![value]), field.data_type(), &mut faults)?;
    if !faults.is_empty() {
        let cause = format!(
            "the partition {}={} is not a valid {}",
            field.name(),
            value.unwrap_or_default(),
            type_names::name(field.data_type())
        );
        return Err(Error::new(cause, "rename the directory"));
    }
    Ok(arrow::compute::take(&parsed, &UInt32Array::from(vec![0; rows]), None)?)
}
