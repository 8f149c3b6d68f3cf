//! Reading a target's files in the form in which they are stored, to compare or to copy their rows.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use sqarrow_connectors::db::{fit, metadata};
use sqarrow_connectors::names::position;
use sqarrow_connectors::store::Location;
use sqarrow_formats::ReadAt;
use sqarrow_formats::column::is_string;
use sqarrow_formats::extension::{Extension, uuid_text};
use sqarrow_formats::format::{ReadOptions, TypedFile};
use sqarrow_formats::native::{Producer, conform, has_nanoseconds, native_schema};
use sqarrow_formats::sequence::Record;
use sqarrow_formats::text::Records;

use super::{Listed, Listing, Opened, TextFile, sequence_file, text, unreadable};
use crate::files::shape::Shape;
use crate::runtime::cpu::{blocking, pull};
use crate::state::manifest::Manifest;
use crate::values::batch_of;
use crate::{Error, Format, Result, TextInput, TextLayout, Types};

type Runs = Box<dyn Iterator<Item = Result<StoredRows>> + Send>;

pub enum StoredRows {
    /// The fields that were asked for, in the file's own types. One that the file lacks is NULL.
    Typed(RecordBatch),
    /// Whole records, in which the fields that were asked for are where they should be.
    Text(Records),
}

impl StoredRows {
    pub fn len(&self) -> usize {
        match self {
            Self::Typed(batch) => batch.num_rows(),
            Self::Text(run) => run.records.len(),
        }
    }
}

/// `fields` are positions among the shape's columns in files. `then` runs where it may block.
pub fn read_stored<T: Send + 'static>(
    listed: &Listed,
    shape: &Arc<Shape>,
    fields: Vec<usize>,
    mut then: impl FnMut(StoredRows) -> Result<T> + Send + 'static,
) -> BoxStream<'static, Result<T>> {
    let (location, listed, shape) = (listed.location.clone(), listed.clone(), shape.clone());
    let start = async move {
        let opened = Opened::open_as(&listed.location, matches!(shape.output.format, Format::Text(_))).await?;
        let runs = blocking(move || match (&opened, &shape.output.format) {
            (Opened::Text(_), _) if listed.bytes == 0 => Ok(Box::new(std::iter::empty()) as Runs),
            (Opened::Text(bytes), Format::Text(layout)) => records(&listed, bytes.clone(), &shape, layout, &fields),
            (Opened::Sequence(file), Format::SequenceFile) => {
                let batches = sequence_file::stored(
                    file,
                    &Record::new(shape.file_schema.clone(), &shape.write_options().sources),
                )?;
                Ok(Box::new(batches.map(move |batch| Ok(StoredRows::Typed(batch?.project(&fields)?)))) as Runs)
            }
            (Opened::Typed(own, file), format) if format.capabilities().names_columns => {
                let given = listed.given_schema(own).unwrap_or_else(|| shape.file_schema.clone());
                batches(file.as_ref(), &given, &shape, &fields)
            }
            (_, format) => Err(Error::data(
                format!("it is {}, among files of {}", opened.format_name(), format.name()),
                "move it out of the directory",
            )),
        });
        Ok::<_, Error>(pull(runs.await?.map(move |rows| then(rows?))))
    };
    stream::once(start).try_flatten().map_err(move |error| unreadable(&location, error)).boxed()
}

/// `given` has the columns of a file that has no schema.
fn batches(file: &dyn TypedFile, given: &SchemaRef, shape: &Shape, fields: &[usize]) -> Result<Runs> {
    let (wanted, types) = (shape.file_schema.project(fields)?, shape.output.types);
    let own = file.schema().unwrap_or(given);
    let find =
        |schema: &Schema, field: &Field| position(field.name(), schema.fields().iter().map(|f| f.name().as_str()));
    let mut present: Vec<_> = wanted.fields().iter().filter_map(|field| find(own, field)).collect();
    present.sort_unstable();
    present.dedup();
    let needed = (1..own.fields().len()).contains(&present.len()).then_some(&present[..]);
    let batches = file.read(&ReadOptions { schema: Some(given), needed })?;
    let own = Arc::new(native_schema(&batches.schema(), Producer::File));
    let places: Vec<_> = wanted.fields().iter().map(|field| find(&own, field)).collect();
    let conversion = |(place, &at): (&Option<usize>, &usize)| {
        let (own, source) = (own.field((*place)?), shape.input.field(shape.in_files[at]));
        let is_uuid = source.metadata().get(metadata::SQL_TYPE).is_some_and(|sql_type| sql_type == "uuid");
        match (own.data_type(), shape.file_schema.field(at).data_type(), Extension::of(own)) {
            (DataType::Binary, DataType::Utf8, Some(Extension::Geometry { .. })) => Some(BytesAsText::Geometry),
            (DataType::Binary, DataType::Utf8, _) if is_uuid => Some(BytesAsText::Uuid),
            _ => None,
        }
    };
    let conversions: Vec<_> = places.iter().zip(fields).map(conversion).collect();
    let field = |((place, field), conversion): ((&Option<usize>, &Arc<Field>), &Option<BytesAsText>)| {
        let own = place.map_or(field.as_ref(), |at| own.field(at)).clone();
        match (own.data_type(), field.data_type()) {
            _ if conversion.is_some() => field.as_ref().clone().with_nullable(true),
            // Hive's types have one form for instants and wall-clock times alike.
            (&DataType::Timestamp(unit, _), DataType::Timestamp(_, zone)) if types == Types::Hive => {
                own.with_data_type(DataType::Timestamp(unit, zone.clone()))
            }
            _ => own,
        }
    };
    let schema =
        Arc::new(Schema::new(places.iter().zip(wanted.fields()).zip(&conversions).map(field).collect::<Vec<_>>()));
    let arrange = move |batch: RecordBatch| {
        let has_nanos = batch.columns().iter().any(|array| has_nanoseconds(array.data_type()));
        let reword = |error: sqarrow_formats::Error| match has_nanos {
            true => Error::data(error.to_string(), "sqarrow carries microseconds: have the file's writer store those"),
            false => error.into(),
        };
        let (batch, rows) = (conform(&batch, &own).map_err(reword)?, batch.num_rows());
        let column = |((place, field), conversion): ((&Option<usize>, &Arc<Field>), &Option<BytesAsText>)| match (
            place, conversion,
        ) {
            (Some(at), Some(conversion)) => conversion.to_text(batch.column(*at), own.field(*at)),
            (Some(at), None) => Ok(cast(batch.column(*at), field.data_type())?),
            (None, _) => Ok(new_null_array(field.data_type(), rows)),
        };
        let columns = places.iter().zip(schema.fields()).zip(&conversions).map(column).collect::<Result<_>>()?;
        batch_of(&schema, columns, rows).map(StoredRows::Typed)
    };
    Ok(Box::new(batches.map(move |batch| arrange(batch?))))
}

/// What another writer stores as bytes, and a database gives as text.
enum BytesAsText {
    Geometry,
    Uuid,
}

impl BytesAsText {
    fn to_text(&self, array: &ArrayRef, field: &Field) -> Result<ArrayRef> {
        let uuid = |bytes: &[u8]| uuid_text(bytes).unwrap_or_else(|| String::from_utf8_lossy(bytes).into_owned());
        let texts: StringArray = match self {
            Self::Geometry => fit::text_of(array, field, false)?,
            Self::Uuid => array.as_binary::<i32>().iter().map(|bytes| bytes.map(uuid)).collect(),
        };
        Ok(Arc::new(texts))
    }
}

fn records(
    listed: &Listed,
    bytes: Arc<dyn ReadAt>,
    shape: &Shape,
    layout: &TextLayout,
    fields: &[usize],
) -> Result<Runs> {
    let mut file = TextFile::open(listed, bytes, &TextInput::of(layout), &shape.zone, false)?;
    let names: Vec<_> = shape.file_schema.fields().iter().map(|field| field.name().trim()).collect();
    if let Some((header, _)) = &file.header
        && !header.iter().map(|name| name.to_lowercase()).eq(names.iter().map(|name| name.to_lowercase()))
    {
        let cause = format!("its columns are ({}), and ({}) are expected", header.join(", "), names.join(", "));
        return Err(Error::data(cause, "give all the files the same columns, in the same order"));
    }
    // A delimiter that nothing protects shifts only the fields from the first string on.
    let first_string = shape.in_files.iter().position(|&column| is_string(shape.input.field(column)));
    let may_be_longer = first_string.is_some_and(|first| fields.iter().all(|&field| field < first));
    let (expected, layout, recorded, mut found) = (names.len(), layout.clone(), listed.recorded().map(|f| f.rows), 0);
    let remedy = "a value may hold a delimiter: import the table anew with [[escaped-by]], or as CSV or Parquet";
    let needs_fields = !fields.is_empty();
    let mut next = move || {
        let Some(run) = file.next_run()? else {
            return match recorded.filter(|&rows| needs_fields && rows != found) {
                Some(rows) => Err(Error::data(format!("it has {found} records, and {rows} were written"), remedy)),
                None => Ok(None),
            };
        };
        found += run.records.len() as u64;
        for record in run.records.iter().filter(|_| needs_fields) {
            let count = text::used_fields(&run, record, expected, &layout);
            let is_wrong = count < expected || (count > expected && !may_be_longer);
            let miscount = || is_wrong.then(|| format!("there are {count} fields, and {expected} are expected"));
            if let Some(reason) = record.problem.map(|problem| problem.to_string()).or_else(miscount) {
                let remedy = match text::other_separator(run.source(record), layout.field_terminator) {
                    Some((separator, _)) if count == 1 => format!("its separator seems to be {separator}"),
                    _ => remedy.to_owned(),
                };
                return Err(Error::at_line(record.line, format!("{reason}: {}", text::show(&run, record)), remedy));
            }
        }
        Ok(Some(StoredRows::Text(run)))
    };
    Ok(Box::new(std::iter::from_fn(move || next().transpose())))
}

/// Counts the rows of the files that `manifest` lists, by reading so many `at_once`.
pub async fn count_stored(directory: &Location, manifest: Manifest, shape: &Arc<Shape>, at_once: usize) -> Result<u64> {
    let fields = if matches!(shape.output.format, Format::Text(_)) { Vec::new() } else { vec![0] };
    let files = Listing::described_by(directory, Some(manifest)).await?.files;
    let count = |file| read_stored(file, shape, fields.clone(), |rows| Ok(rows.len() as u64));
    let counts = stream::iter(files.iter().map(count).collect::<Vec<_>>()).flatten_unordered(at_once);
    counts.boxed().try_fold(0, |sum, rows| async move { Ok(sum + rows) }).await
}
