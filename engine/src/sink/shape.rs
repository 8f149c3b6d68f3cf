//! How a run's native batches are laid out in files: which columns, under which names, in which forms.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_empty_array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use jiff::tz::TimeZone;
use sqarrow_connectors::db::metadata;
use sqarrow_connectors::names::{position, suggestion};
use sqarrow_formats::{Encoder, Losses, avro, parquet, text};

use crate::job::zone_name;
use crate::manifest::Manifest;
use crate::values::form::{self, Form};
use crate::values::{batch_of, names};
use crate::{Codec, Error, Format, Output, Renamed, Result, Types, manifest};

#[derive(Clone)]
pub struct Shape {
    pub output: Output,
    pub codec: Codec,
    pub zone: TimeZone,
    form: Form,
    pub input: SchemaRef,
    /// Each input column as it is stored.
    stored: Vec<Field>,
    /// Positions in the input.
    pub in_files: Vec<usize>,
    pub in_paths: Vec<usize>,
    pub file_schema: SchemaRef,
    record: avro::Record,
    /// Its batches come from other files: in their stored form, or for text as whole records.
    is_copying: bool,
}

impl Shape {
    /// Fails for a column that the format cannot hold. `table` is absent for a query.
    pub fn new(input: SchemaRef, output: &Output, zone: TimeZone, table: Option<&str>) -> Result<Self> {
        if output.basename.is_empty() || output.basename.starts_with(['.', '_']) || output.basename.contains('/') {
            let cause = format!("files cannot be named {:?}: readers would not find them", output.basename);
            return Err(Error::new(cause, "choose a base name with no `/`, that starts with neither `.` nor `_`"));
        }
        let form = Form::new(output, zone.clone());
        let input_names = input.fields().iter().map(|field| field.name().as_str());
        let stored_names = form.names(input_names.clone());
        let mut in_paths = Vec::new();
        for name in &output.partition_by {
            let unknown = || {
                Error::new(
                    format!("there is no column `{name}` to partition by"),
                    suggestion(name, input_names.clone()),
                )
            };
            let column = position(name, input_names.clone()).ok_or_else(unknown)?;
            check_partition_column(input.field(column), &stored_names[column], in_paths.contains(&column))?;
            in_paths.push(column);
        }
        let in_files: Vec<_> = (0..input.fields().len()).filter(|column| !in_paths.contains(column)).collect();
        if in_files.is_empty() {
            return Err(Error::new("no column is left for the files", "partition by fewer columns"));
        }

        let mut stored = Vec::new();
        for (column, (field, name)) in input.fields().iter().zip(stored_names).enumerate() {
            let unsupported = |error: Error| {
                error
                    .during(format_args!("column `{}` cannot be written", field.name()))
                    .or_help("cast it in the transform")
            };
            let sample = form
                .convert(&new_empty_array(field.data_type()), field, 0, &mut Losses::default())
                .map_err(unsupported)?;
            let data_type = if in_paths.contains(&column) { field.data_type() } else { sample.data_type() };
            stored.push(Field::new(name, data_type.clone(), true));
        }
        let file_schema =
            Arc::new(Schema::new(in_files.iter().map(|&column| stored[column].clone()).collect::<Vec<_>>()));
        let record = avro_record(&input.project(&in_files)?, output, table);
        let codec = codec_of(output);
        let shape = Self {
            output: output.clone(),
            codec,
            zone,
            form,
            input,
            stored,
            in_files,
            in_paths,
            file_schema,
            record,
            is_copying: false,
        };
        shape.encoder(1 << 20, false).map_err(|error| error.or_help("choose another --compression-codec"))?;
        Ok(shape)
    }

    /// The same files, filled with the rows of others.
    pub fn for_copying(&self) -> Self {
        Self { is_copying: true, ..self.clone() }
    }

    /// For copying files whose columns are `stored`, the last `partitions` of them in the names of directories.
    pub fn of_files(stored: SchemaRef, partitions: usize, output: &Output, zone: TimeZone) -> Result<Self> {
        let in_files: Vec<_> = (0..stored.fields().len() - partitions).collect();
        let file_schema = stored.project(&in_files)?;
        let as_named = |field: &Arc<Field>| {
            let name = field.metadata().get(metadata::SOURCE_NAME).unwrap_or(field.name());
            field.as_ref().clone().with_name(name)
        };
        let bare = |field: &Arc<Field>| Field::new(field.name(), field.data_type().clone(), true);
        let input = Schema::new(stored.fields().iter().map(as_named).collect::<Vec<_>>());
        Ok(Self {
            output: output.clone(),
            codec: codec_of(output),
            form: Form::new(output, zone.clone()),
            zone,
            stored: stored.fields().iter().map(bare).collect(),
            record: avro_record(&input.project(&in_files)?, output, None),
            input: Arc::new(input),
            in_paths: (in_files.len()..stored.fields().len()).collect(),
            in_files,
            file_schema: Arc::new(Schema::new(file_schema.fields().iter().map(bare).collect::<Vec<_>>())),
            is_copying: true,
        })
    }

    /// The position of the column with this name in the source or in the files.
    pub fn position(&self, name: &str) -> Result<usize> {
        let names = self.input.fields().iter().map(|field| field.name().as_str());
        position(name, names.clone())
            .or_else(|| position(name, self.stored.iter().map(|field| field.name().as_str())))
            .ok_or_else(|| Error::new(format!("the files have no column `{name}`"), suggestion(name, names)))
    }

    /// A column's position in a file's records.
    pub fn field_of(&self, column: usize) -> Option<usize> {
        self.in_files.iter().position(|&in_file| in_file == column)
    }

    /// Losses are noted under `index`.
    pub fn convert_column(
        &self,
        array: &ArrayRef,
        column: usize,
        index: usize,
        losses: &mut Losses,
    ) -> Result<ArrayRef> {
        self.form.convert(array, self.input.field(column), index, losses)
    }

    /// `batch` has the columns that go in files.
    pub fn convert(&self, batch: &RecordBatch, losses: &mut Losses) -> Result<RecordBatch> {
        if self.is_copying {
            return Ok(batch.clone());
        }
        let convert =
            |(index, &column): (usize, &usize)| self.convert_column(batch.column(index), column, index, losses);
        batch_of(
            &self.file_schema,
            self.in_files.iter().enumerate().map(convert).collect::<Result<_>>()?,
            batch.num_rows(),
        )
    }

    pub fn encoder(&self, row_group_bytes: usize, parallel: bool) -> Result<Box<dyn Encoder>> {
        let (schema, codec) = (&self.file_schema, self.codec);
        Ok(match &self.output.format {
            Format::Parquet => {
                let options =
                    parquet::Options { codec, for_hive: self.output.types == Types::Hive, row_group_bytes, parallel };
                Box::new(parquet::Writer::new(schema.clone(), options)?)
            }
            Format::Avro => Box::new(avro::Writer::new(schema, &self.record, codec)?),
            Format::Text(layout) => {
                let is_string = self.in_files.iter().map(|&column| form::is_string(self.input.field(column))).collect();
                let writer = text::Writer::new(schema, is_string, layout.clone(), self.zone.clone(), codec)?;
                if self.is_copying { Box::new(text::Verbatim(writer)) } else { Box::new(writer) }
            }
        })
    }

    /// `sequel` counts the files that a split has already filled.
    pub fn file_name(&self, number: u64, sequel: usize) -> String {
        let sequel = if sequel == 0 { String::new() } else { format!("_{sequel:05}") };
        let (extension, compression) = match &self.output.format {
            Format::Parquet => (".parquet", ""),
            Format::Avro => (".avro", ""),
            Format::Text(layout) => (if layout.csv { ".csv" } else { "" }, text::suffix(self.codec)),
        };
        // As Hadoop names the files of a map, and those of a merge.
        let kind = if self.is_copying { 'r' } else { 'm' };
        format!("{}-{kind}-{number:05}{sequel}{extension}{compression}", self.output.basename)
    }

    pub fn stored_name(&self, column: usize) -> &str {
        self.stored[column].name()
    }

    /// With no files yet.
    pub fn manifest(&self) -> Manifest {
        Manifest {
            version: manifest::VERSION,
            format: self.output.format.name().to_owned(),
            types: self.output.types,
            text: if let Format::Text(layout) = &self.output.format { Some(layout.clone()) } else { None },
            time_zone: zone_name(&self.zone),
            columns: self.columns(&self.in_files),
            partition_columns: self.columns(&self.in_paths),
            files: Vec::new(),
            cursors: Vec::new(),
            last_run: None,
        }
    }

    pub fn columns(&self, positions: &[usize]) -> Vec<manifest::Column> {
        let column = |&position: &usize| {
            let stored = &self.stored[position];
            manifest::Column::of(self.input.field(position), stored.name(), stored.data_type())
        };
        positions.iter().map(column).collect()
    }

    pub fn renamed(&self) -> Vec<Renamed> {
        let changed =
            self.input.fields().iter().zip(&self.stored).filter(|(input, stored)| input.name() != stored.name());
        changed.map(|(input, stored)| Renamed { from: input.name().clone(), to: stored.name().clone() }).collect()
    }

    pub fn avro_schema(&self) -> Option<String> {
        let json =
            avro::schema_json(&self.file_schema, &self.record).ok().filter(|_| self.output.format == Format::Avro)?;
        Some(format!("{json:#}\n"))
    }
}

fn codec_of(output: &Output) -> Codec {
    output.codec.unwrap_or(if output.format == Format::Parquet { Codec::Snappy } else { Codec::None })
}

fn check_partition_column(field: &Field, stored_name: &str, is_repeated: bool) -> Result<()> {
    let fault = match field.data_type() {
        _ if is_repeated => "it is named twice",
        _ if stored_name.starts_with(['.', '_']) => "readers skip directories whose names start with `.` or `_`",
        data_type if data_type.is_nested() || data_type == &DataType::Binary => "its values cannot name directories",
        _ => return Ok(()),
    };
    Err(Error::new(
        format!("cannot partition by `{}`: {fault}", field.name()),
        "choose another column, or make one with --transform",
    ))
}

fn avro_record(columns: &Schema, output: &Output, table: Option<&str>) -> avro::Record {
    let name = match (&output.record_name, table) {
        (Some(name), _) => name.split('.').map(names::legal).collect::<Vec<_>>().join("."),
        (None, Some(table)) => names::legal(table),
        (None, None) => "AutoGeneratedSchema".to_owned(),
    };
    let notes =
        |field: &Arc<Field>| avro::ColumnNotes { source_name: field.name().clone(), jdbc_type: form::jdbc_type(field) };
    // Avro reserves the names of its own types, and these two are not words of Java.
    let name = if ["string", "bytes"].contains(&name.as_str()) { format!("_{name}") } else { name };
    avro::Record {
        name,
        table: table.unwrap_or("QueryResult").to_owned(),
        columns: columns.fields().iter().map(notes).collect(),
    }
}
