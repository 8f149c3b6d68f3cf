//! How a run's native batches are laid out in files: which columns, under which names, in which forms.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray, new_empty_array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use jiff::tz::TimeZone;
use sqarrow_connectors::db::metadata;
use sqarrow_connectors::hive::partition_path;
use sqarrow_connectors::names::{position, suggestion};
use sqarrow_formats::column::source_column;
use sqarrow_formats::format::{SourceColumn, WriteOptions};
use sqarrow_formats::text::formatter::Formatter;
use sqarrow_formats::{Encoder, Losses, avro};

use super::class_name;
use crate::job::zone_name;
use crate::state::manifest::{self, Manifest};
use crate::values::batch_of;
use crate::values::conversion::Conversion;
use crate::values::form::Form;
use crate::{Codec, Error, Format, Output, Renamed, Result, Types};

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
    /// Absent for a query.
    table: Option<String>,
    /// The full name of a SequenceFile's record class.
    pub class: String,
    /// Its batches come from other files: in their stored form, or for text as whole records.
    is_copying: bool,
    /// For each input column.
    conversions: Vec<Option<Conversion>>,
    /// The values of the last input columns, which no source gives.
    constants: Vec<Option<String>>,
}

/// Input columns, each with the name and the conversion that it is stored with. One that is in neither list is left out.
pub struct Arrangement {
    pub in_files: Vec<(usize, String, Option<Conversion>)>,
    pub in_paths: Vec<(usize, String, Option<Conversion>)>,
    pub constants: Vec<Option<String>>,
}

impl Shape {
    /// Fails for a column that the format cannot hold. `table` is absent for a query.
    pub fn new(input: SchemaRef, output: &Output, zone: TimeZone, table: Option<&str>) -> Result<Self> {
        let input_names = input.fields().iter().map(|field| field.name().as_str());
        let stored_names =
            output.format.implementation().stored_names(&Vec::from_iter(input_names.clone()), output.types);
        let unknown = |name: &str| {
            Error::new(format!("there is no column `{name}` to partition by"), suggestion(name, input_names.clone()))
        };
        let in_paths =
            output.partition_by.iter().map(|name| position(name, input_names.clone()).ok_or_else(|| unknown(name)));
        let in_paths = in_paths.collect::<Result<Vec<_>>>()?;
        let as_it_is = |column: usize| (column, stored_names[column].clone(), None);
        let arrangement = Arrangement {
            in_files: (0..input.fields().len()).filter(|column| !in_paths.contains(column)).map(as_it_is).collect(),
            in_paths: in_paths.iter().copied().map(as_it_is).collect(),
            constants: Vec::new(),
        };
        Self::arranged(input, arrangement, output, zone, table)
    }

    pub fn arranged(
        input: SchemaRef,
        arrangement: Arrangement,
        output: &Output,
        zone: TimeZone,
        table: Option<&str>,
    ) -> Result<Self> {
        if output.basename.is_empty() || output.basename.starts_with(['.', '_']) || output.basename.contains('/') {
            let cause = format!("files cannot be named {:?}: readers would not find them", output.basename);
            return Err(Error::new(cause, "choose a base name with no `/`, that starts with neither `.` nor `_`"));
        }
        let Arrangement { in_files, in_paths, constants } = arrangement;
        if in_files.is_empty() {
            return Err(Error::new("no column is left for the files", "partition by fewer columns"));
        }
        let positions: Vec<_> = in_files.iter().map(|(column, ..)| *column).collect();
        let mut shape = Self {
            output: output.clone(),
            codec: codec_of(output),
            form: Form::new(output, zone.clone()),
            zone,
            stored: input.fields().iter().map(|field| field.as_ref().clone()).collect(),
            table: table.map(str::to_owned),
            class: if output.format == Format::SequenceFile { class_name::of(output, table)? } else { String::new() },
            in_files: positions,
            in_paths: Vec::new(),
            file_schema: input.clone(),
            is_copying: false,
            conversions: vec![None; input.fields().len()],
            constants,
            input: input.clone(),
        };
        for (column, name, _) in &in_paths {
            check_partition_column(input.field(*column), name, shape.in_paths.contains(column))?;
            shape.in_paths.push(*column);
        }
        for (column, name, conversion) in in_files.into_iter().chain(in_paths) {
            shape.conversions[column] = conversion;
            let (field, losses) = (input.field(column), &mut Losses::default());
            let unsupported = |error: Error| {
                error
                    .during(format_args!("column `{}` cannot be written", field.name()))
                    .or_help("cast it in the transform")
            };
            let empty = new_empty_array(field.data_type());
            let sample = if shape.in_paths.contains(&column) {
                shape.fit(&empty, column, 0, losses)
            } else {
                shape.convert_column(&empty, column, 0, losses)
            };
            shape.stored[column] = Field::new(name, sample.map_err(unsupported)?.data_type().clone(), true);
        }
        shape.file_schema = Arc::new(Schema::new(
            shape.in_files.iter().map(|&column| shape.stored[column].clone()).collect::<Vec<_>>(),
        ));
        shape.encoder(1 << 20, false).map_err(|error| error.or_help("choose another [[compression-codec]]"))?;
        Ok(shape)
    }

    /// Makes a source's batch one of the input.
    pub fn pad(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        if self.constants.is_empty() {
            return Ok(batch.clone());
        }
        let constant = |value: &Option<String>| {
            Arc::new(std::iter::repeat_n(value.as_deref(), batch.num_rows()).collect::<StringArray>()) as ArrayRef
        };
        batch_of(
            &self.input,
            batch.columns().iter().cloned().chain(self.constants.iter().map(constant)).collect(),
            batch.num_rows(),
        )
    }

    /// The one directory that all rows go to, if there is one: empty, or ending in `/`.
    pub fn fixed_directory(&self) -> Result<Option<String>> {
        let first_constant = self.input.fields().len() - self.constants.len();
        let mut values = Vec::new();
        for &column in &self.in_paths {
            let Some(value) = column.checked_sub(first_constant).map(|at| &self.constants[at]) else { return Ok(None) };
            let texts = self.partition_values(
                &(Arc::new(StringArray::from(vec![value.clone()])) as ArrayRef),
                column,
                &mut Losses::default(),
            )?;
            let name = self.stored_name(column);
            let invalid = || {
                Error::new(
                    format!(
                        "{:?} cannot be a value of the partition column `{name}`",
                        value.clone().unwrap_or_default()
                    ),
                    "correct it",
                )
            };
            values.push((
                name.to_owned(),
                Some(texts.iter().flatten().find(|text| !text.is_empty()).ok_or_else(invalid)?.to_owned()),
            ));
        }
        Ok(Some(partition_path::of(&values)))
    }

    /// As the names of directories have them.
    pub fn partition_values(&self, array: &ArrayRef, column: usize, losses: &mut Losses) -> Result<StringArray> {
        Ok(Formatter { zone: self.zone.clone(), ..Formatter::plain() }
            .strings(&self.fit(array, column, column, losses)?)?)
    }

    /// Brings an input column to the type that a table has for it. Losses are noted under `index`.
    pub fn fit(&self, array: &ArrayRef, column: usize, index: usize, losses: &mut Losses) -> Result<ArrayRef> {
        match self.conversions.get(column) {
            Some(Some(conversion)) => conversion.apply(array, self.input.field(column), index, losses),
            _ => Ok(array.clone()),
        }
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
            table: None,
            class: output.record_name.clone().unwrap_or_else(|| "QueryResult".to_owned()),
            input: Arc::new(input),
            in_paths: (in_files.len()..stored.fields().len()).collect(),
            in_files,
            file_schema: Arc::new(Schema::new(file_schema.fields().iter().map(bare).collect::<Vec<_>>())),
            is_copying: true,
            conversions: Vec::new(),
            constants: Vec::new(),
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
        self.form.convert(&self.fit(array, column, index, losses)?, self.input.field(column), index, losses)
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

    pub fn encoder(&self, buffer_bytes: usize, parallel: bool) -> Result<Box<dyn Encoder>> {
        Ok(self.output.format.implementation().encoder(&WriteOptions {
            buffer_bytes,
            parallel,
            ..self.write_options()
        })?)
    }

    pub fn write_options(&self) -> WriteOptions<'_> {
        let source = |&column: &usize| SourceColumn {
            bound: self.conversions.get(column).and_then(|conversion| conversion.as_ref()?.bound()),
            ..source_column(self.input.field(column))
        };
        WriteOptions {
            schema: &self.file_schema,
            sources: self.in_files.iter().map(source).collect(),
            store: &self.form.options,
            codec: self.codec,
            table: self.table.as_deref(),
            record_name: self.output.record_name.as_deref(),
            class: &self.class,
            file_name: None,
            buffer_bytes: 0,
            parallel: false,
            is_copying: self.is_copying,
        }
    }

    /// `sequel` counts the files that a split has already filled.
    pub fn file_name(&self, number: u64, sequel: usize, tag: Option<&str>) -> String {
        let tag = tag.map(|tag| format!("-{tag}")).unwrap_or_default();
        let sequel = if sequel == 0 { String::new() } else { format!("_{sequel:05}") };
        let ending = self.output.format.ending(self.codec);
        // As Hadoop names the files of a map, and those of a merge.
        let kind = if self.is_copying { 'r' } else { 'm' };
        format!("{}-{kind}-{number:05}{sequel}{tag}{ending}", self.output.basename)
    }

    pub fn stored_type(&self, column: usize) -> &DataType {
        self.stored[column].data_type()
    }

    pub fn stored_name(&self, column: usize) -> &str {
        self.stored[column].name()
    }

    /// With no files yet.
    pub fn manifest(&self) -> Manifest {
        Manifest {
            columns: self.columns(&self.in_files),
            partition_columns: self.columns(&self.in_paths),
            ..Manifest::new(&self.output.format, self.output.types, zone_name(&self.zone))
        }
    }

    pub fn columns(&self, positions: &[usize]) -> Vec<manifest::Column> {
        let column = |&position: &usize| {
            let stored = &self.stored[position];
            manifest::Column::of(self.input.field(position), stored.name(), stored.data_type())
        };
        positions.iter().map(column).collect()
    }

    /// The columns of numbers that are written as strings, since no decimal is known to hold them.
    pub fn numbers_as_text(&self, money_as_text: &[String]) -> Vec<String> {
        let is_text = |field: &Field| {
            let is_list = matches!(field.data_type(), DataType::List(item) if item.data_type() == &DataType::Utf8);
            let is_of_numbers =
                field.metadata().get(metadata::SQL_TYPE).is_some_and(|name| name.starts_with("numeric"));
            field.metadata().contains_key(metadata::NUMBER_AS_TEXT)
                || field.metadata().contains_key(sqarrow_formats::marks::COMPUTED_NUMBERS)
                || (is_list && is_of_numbers)
                || money_as_text.iter().any(|name| name == field.name())
        };
        // Sqoop's types have every decimal as a string.
        let fields = self.input.fields().iter().enumerate().filter(|_| self.output.types != Types::Sqoop);
        let fields = fields.filter(|(column, field)| is_text(field) && !self.stored_type(*column).is_numeric());
        fields.map(|(_, field)| field.name().clone()).collect()
    }

    /// The columns, for a dry run.
    pub fn explain(&self) -> String {
        let mut text = "Columns written:\n".to_owned();
        for (positions, place) in [(&self.in_files, ""), (&self.in_paths, ", as a partition")] {
            text.extend(self.columns(positions).into_iter().map(|column| {
                let renamed =
                    if column.name == column.source_name { String::new() } else { format!(", as {}", column.name) };
                let from = column.sql_type.map(|sql_type| format!("{sql_type} -> ")).unwrap_or_default();
                format!("  {}: {from}{}{renamed}{place}\n", column.source_name, column.type_name)
            }));
        }
        text
    }

    pub fn renamed(&self) -> Vec<Renamed> {
        // Hive has no capitals, so there they are no news.
        let is_same = |input: &str, stored: &str| {
            input == stored || (self.output.types == Types::Hive && input.eq_ignore_ascii_case(stored))
        };
        let changed = self
            .input
            .fields()
            .iter()
            .zip(&self.stored)
            .filter(|(input, stored)| !is_same(input.name(), stored.name()));
        changed.map(|(input, stored)| Renamed { from: input.name().clone(), to: stored.name().clone() }).collect()
    }

    pub fn avro_name(&self) -> String {
        avro::Record::of(&self.write_options()).name
    }

    pub fn avro_schema(&self) -> Option<String> {
        let record = (self.output.format == Format::Avro).then(|| avro::Record::of(&self.write_options()))?;
        Some(format!("{:#}\n", avro::schema_json(&self.file_schema, &record).ok()?))
    }
}

fn codec_of(output: &Output) -> Codec {
    output.codec.unwrap_or(output.format.capabilities().default_codec)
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
        "choose another column, or make one with [[transform]]",
    ))
}
