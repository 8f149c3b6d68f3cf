//! Files, or a transform's result, as streams of rows that are ready to send.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use jiff::tz::TimeZone;
use sqarrow_connectors::db::write::{Destination, Kind, TargetColumn};
use sqarrow_formats::marks;
use sqarrow_formats::text::parse::Parsing;

use super::convert::Converter;
use super::ledger::Ledger;
use super::mapping::{Fields, Mapper, Mapping, Slot};
use super::rejects::Rejects;
use super::resume::Resume;
use super::rows::{Input, Original, Rows, Run};
use super::{partitions, records};
use crate::cpu::{blocking, compute};
use crate::dataset::csv::{Inference, Watch};
use crate::dataset::{self, Listed, Opened, TextFile, manifest_field, sequence_file, unreadable};
use crate::memory::Pieces;
use crate::transform::Stage;
use crate::values::native::is_extension_key;
use crate::values::typed;
use crate::{Error, Export, LossKind, Result};

/// One stream's worth of input.
#[derive(Clone)]
pub enum Part {
    /// With what works out how the files are written, if they are CSV.
    File(Listed, Option<Arc<Inference>>),
    Batches(Batches),
}

/// Rows that come from no one file, and can be read more than once.
#[derive(Clone)]
pub struct Batches {
    pub name: String,
    pub schema: SchemaRef,
    pub open: Arc<dyn Fn() -> Pieces + Send + Sync>,
    /// For the columns that a transform copies from CSV.
    inference: Option<Arc<Inference>>,
}

impl Batches {
    pub fn new(name: String, schema: SchemaRef, open: impl Fn() -> Pieces + Send + Sync + 'static) -> Self {
        Self { name, schema, open: Arc::new(open), inference: None }
    }

    pub fn transformed(self, stage: Arc<Stage>, name: String, inference: Option<Arc<Inference>>) -> Self {
        let schema = Arc::new(result_fields(&stage.schema, &self.schema));
        Self { name, schema, open: Arc::new(move || stage.apply((self.open)())), inference }
    }
}

/// A part whose fields are known, and whose records are still to be read.
pub struct Started {
    input: Input,
    /// Empty for text that does not name them.
    pub fields: Vec<Field>,
    pub partitions: Vec<(Field, Option<String>)>,
    naming: Naming,
    parsing: Parsing,
    /// The first record of text, to be sure that it is not a header.
    first_record: Vec<String>,
    /// Whether it has neither records nor columns.
    pub is_void: bool,
    originals: BoxStream<'static, Result<Original>>,
}

#[derive(Clone, Copy)]
enum Naming {
    Named,
    Recorded,
    Unnamed,
}

impl Part {
    pub fn inference(&self) -> Option<&Arc<Inference>> {
        let (Self::File(_, inference) | Self::Batches(Batches { inference, .. })) = self;
        inference.as_ref()
    }

    pub async fn start(&self, job: &Export, zone: &TimeZone, target: Option<&Destination>) -> Result<Started> {
        let parsing = Parsing {
            zone: zone.clone(),
            date_formats: job.text.date_formats.clone(),
            decimal_separator: job.text.decimal_separator.unwrap_or('.'),
            ..Parsing::default()
        };
        let listed = match self {
            Self::File(listed, _) => listed.clone(),
            Self::Batches(Batches { name, schema, open, .. }) => {
                let input = Input {
                    name: name.clone(),
                    directory: String::new(),
                    text: None,
                    slots: Vec::new(),
                    json_fields: Vec::new(),
                };
                return Ok(Started::new(
                    input,
                    schema,
                    parsing,
                    open().map_ok(|piece| Original::Typed(piece.batch)).boxed(),
                ));
            }
        };
        let (opened, text_input) = (listed.open(Some(&job.text)).await?, job.text.clone());
        let listed = opened.with_own_partitions(listed);
        let in_records = match opened {
            Opened::Sequence(_) => records::fields(job, target)?,
            _ => Vec::new(),
        };
        let location = listed.location.clone();
        let watch = self.inference().map(Watch::new);
        let start = move || {
            let started = match &opened {
                Opened::Text(bytes) => {
                    let file =
                        TextFile::open_watched(&listed, bytes.clone(), &text_input, &parsing.zone, false, watch)?;
                    Started::text(&listed, file)
                }
                typed => {
                    let (schema, batches) = match typed {
                        Opened::Sequence(file) => sequence_file::read(&listed, file, in_records, &parsing.zone)?,
                        _ => dataset::read_typed(&listed, typed, Some(&parsing.zone))?,
                    };
                    let originals = crate::cpu::pull(batches).map_ok(Original::Typed).boxed();
                    let is_void = listed.schema.as_ref().is_some_and(|inferred| inferred.fields().is_empty());
                    Started { is_void, ..Started::new(Input::of_file(&listed, None), &schema, parsing, originals) }
                }
            };
            let location = listed.location.clone();
            let originals = started.originals.map_err(move |error| unreadable(&location, error)).boxed();
            Ok((Started { originals, ..started }, listed))
        };
        let (started, listed) = blocking(start).await.map_err(|error| unreadable(&location, error))?;
        let positions = match started.naming {
            Naming::Named => None,
            Naming::Recorded => Some(started.fields.len()),
            Naming::Unnamed => Some(started.first_record.len()),
        };
        let own = partitions::Own { fields: started.fields.clone().into(), positions };
        Ok(Started { partitions: partitions::of_file(&listed, &own, job, target), ..started })
    }
}

/// A result that keeps a file's name for a column also keeps the name that it had in its database, and no other does.
fn result_fields(result: &Schema, source: &Schema) -> Schema {
    let field = |field: &Arc<Field>| {
        let mut facts = source.field_with_name(field.name()).map(|known| known.metadata().clone()).unwrap_or_default();
        // What its bytes are follows the values, and not the name.
        let is_of_values =
            |key: &str| is_extension_key(key) || [marks::UNREADABLE, marks::UNION_AS_TEXT].contains(&key);
        facts.retain(|key, _| !is_of_values(key));
        for (key, value) in field.metadata().iter().filter(|(key, _)| is_of_values(key)) {
            facts.insert(key.clone(), value.clone());
        }
        // It is no number of milliseconds, whatever column it goes to.
        facts.insert(
            sqarrow_connectors::db::metadata::JDBC_TYPE.to_owned(),
            crate::values::form::jdbc_type(field).to_string(),
        );
        field.as_ref().clone().with_metadata(facts)
    };
    Schema::new(result.fields().iter().map(field).collect::<Vec<_>>())
}

impl Started {
    fn new(input: Input, schema: &Schema, parsing: Parsing, originals: BoxStream<'static, Result<Original>>) -> Self {
        let fields = schema.fields().iter().map(|field| field.as_ref().clone()).collect();
        Self {
            input,
            fields,
            partitions: Vec::new(),
            naming: Naming::Named,
            parsing,
            first_record: Vec::new(),
            is_void: false,
            originals,
        }
    }

    fn text(listed: &Listed, mut file: TextFile) -> Self {
        let recorded: Vec<_> =
            file.spelled.manifest.iter().flat_map(|manifest| &manifest.columns).map(manifest_field).collect();
        let (naming, fields): (_, Vec<Field>) = match &file.header {
            Some((names, _)) => {
                let known = |name: &String| recorded.iter().find(|field| field.name() == name).cloned();
                (
                    Naming::Named,
                    names
                        .iter()
                        .map(|name| known(name).unwrap_or_else(|| Field::new(name, DataType::Utf8, true)))
                        .zip(file.column_names())
                        .map(|(field, column)| dataset::text::named_for(field, column))
                        .collect(),
                )
            }
            None if recorded.is_empty() => (Naming::Unnamed, recorded),
            None if file.spelled.manifest.as_ref().is_some_and(|manifest| manifest.hive_table.is_some()) => {
                (Naming::Named, recorded)
            }
            None => (Naming::Recorded, recorded),
        };
        let first_record: Vec<String> = file.peek().map_or(Vec::new(), |(run, record)| {
            (0..record.field_count())
                .filter_map(|field| run.field(record, field))
                .map(|(bytes, _)| String::from_utf8_lossy(&bytes[..bytes.len().min(256)]).into_owned())
                .collect()
        });
        Self {
            input: Input::of_file(listed, Some(&file)),
            is_void: first_record.is_empty() && fields.is_empty(),
            parsing: file.spelled.parsing.clone(),
            originals: crate::cpu::pull(std::iter::from_fn(move || file.next_run().transpose()))
                .map_ok(Original::Text)
                .boxed(),
            partitions: Vec::new(),
            fields,
            naming,
            first_record,
        }
    }

    pub fn mapping(&self, mapper: &Mapper) -> Result<Mapping> {
        let fields = match self.naming {
            Naming::Named => Fields::Named(&self.fields),
            Naming::Recorded => Fields::Recorded(&self.fields),
            Naming::Unnamed => Fields::Unnamed,
        };
        let is_a_name = |value: &String| mapper.destination.position(value.trim_matches(['"', ' '])).is_ok();
        if matches!(self.naming, Naming::Unnamed)
            && self.first_record.len() > 1
            && self.first_record.iter().all(is_a_name)
        {
            let cause = format!("{}: the first line is a header, with the names of columns", self.input.name);
            return Err(Error::new(cause, "read it with [[input-csv]], or pass over it with [[skip-lines]] 1"));
        }
        let partitions: Vec<_> = self.partitions.iter().map(|(field, _)| field.clone()).collect();
        let mapping = mapper.map(fields, &partitions).map_err(|error| error.during(&self.input.name))?;
        for &(column, slot) in &mapping.columns {
            let (Slot::Field(index), column) = (slot, &mapper.destination.columns[column]) else {
                continue;
            };
            let Some(field) = self.fields.get(index) else { continue };
            if let Some(what) = field.metadata().get(marks::UNREADABLE) {
                return Err(Error::new(
                    format!("{}: field `{}` holds {what}, which sqarrow cannot load", self.input.name, field.name()),
                    "leave it out with [[columns]], or have its writer store it as a plain column",
                ));
            }
            typed::check(field, column).map_err(|error| error.during(&self.input.name))?;
        }
        Ok(mapping)
    }
}

/// Reads parts for one load.
pub struct Reader {
    pub job: Export,
    pub zone: TimeZone,
    pub mapper: Mapper,
    /// The destination's columns that every part must fill, and the same as the load takes them.
    pub filled: Vec<usize>,
    pub columns: Vec<TargetColumn>,
    pub ledger: Arc<Ledger>,
    pub rejects: Arc<Rejects>,
    pub resume: Option<Arc<Resume>>,
}

impl Reader {
    pub fn read(self: Arc<Self>, part: Part) -> BoxStream<'static, Result<Rows>> {
        stream::once(async move { self.rows(part).await }).try_flatten().boxed()
    }

    async fn rows(self: Arc<Self>, part: Part) -> Result<BoxStream<'static, Result<Rows>>> {
        let started = part.start(&self.job, &self.zone, Some(&self.mapper.destination)).await?;
        if started.is_void {
            return Ok(stream::empty().boxed());
        }
        let mapping = started.mapping(&self.mapper)?;
        if !mapping.columns.iter().map(|(column, _)| column).eq(&self.filled) {
            let cause = format!("{} fills other columns than the first file does", started.input.name);
            return Err(Error::new(
                cause,
                "export the files apart, or name the columns that all have with [[columns]]",
            ));
        }
        let slots = mapping.columns.iter().map(|&(_, slot)| slot).collect();
        let json_field = |(&(_, slot), column): (&(usize, Slot), &TargetColumn)| match (slot, &column.kind) {
            (Slot::Field(index), Kind::Json | Kind::Vector { .. }) => Some(index),
            _ => None,
        };
        let json_fields = mapping.columns.iter().zip(&self.columns).filter_map(json_field).collect();
        let is_inferred = match &part {
            Part::File(..) => started.input.text.as_ref().is_some_and(|(spelled, _)| spelled.manifest.is_none()),
            Part::Batches(_) => true,
        };
        let converter = Arc::new(Converter {
            inference: part.inference().filter(|_| is_inferred).cloned(),
            mapping,
            columns: self.columns.clone(),
            fields: started.fields,
            partitions: started.partitions,
            parsing: started.parsing,
            epoch_units: self.job.epoch_units.clone(),
            assume_sqoop_millis: self.job.assume_sqoop_millis,
            allowed: LossKind::NAMED.iter().map(|(_, kind)| *kind).filter(|kind| self.job.allows(*kind)).collect(),
            ledger: self.ledger.clone(),
        });
        let (input, mut next_start) = (Arc::new(Input { slots, json_fields, ..started.input }), 0);
        let done = Arc::new(self.resume.as_ref().map(|resume| resume.done_in(&input.name)).unwrap_or_default());
        let recounts = self.resume.as_ref().is_some_and(|resume| resume.recounts);
        let convert = move |original: Original| {
            let (converter, done, start) = (converter.clone(), done.clone(), next_start);
            next_start += original.len() as u64;
            let (is_wanted, run) =
                (recounts || !done.covers(start..next_start), Run { input: input.clone(), start, original });
            let convert = move || {
                let (rows, mut bad) = converter.convert(run)?;
                bad.retain(|bad| !done.has(bad.place.ordinal()));
                Ok((done.leave_out(rows)?, bad))
            };
            std::future::ready(Ok(is_wanted.then(|| compute(convert))))
        };
        let settle = move |(rows, bad): (Rows, Vec<_>)| {
            let rejects = self.rejects.clone();
            async move {
                bad.iter().try_for_each(|bad| rejects.admit(bad))?;
                rejects.set_aside(bad).await.map(|()| rows)
            }
        };
        Ok(started.originals.try_filter_map(convert).try_buffered(2).and_then(settle).boxed())
    }
}
