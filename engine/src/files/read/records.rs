//! The records of a file as they stand in it, for a sink that parses text by the types of its own columns.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use jiff::tz::TimeZone;
use sqarrow_formats::text::Records;
use sqarrow_formats::text::parse::Parsing;

use super::csv::{Inference, Watch};
use super::{Listed, Opened, TextFile, TextOptions, sequence_file, unreadable};
use crate::runtime::cpu::{blocking, pull};
use crate::state::manifest::manifest_field;
use crate::{Result, TextInput};

pub enum Original {
    Text(Records),
    Typed(RecordBatch),
}

impl Original {
    pub fn len(&self) -> usize {
        match self {
            Self::Text(run) => run.records.len(),
            Self::Typed(batch) => batch.num_rows(),
        }
    }
}

/// An input whose fields are known, and whose records are still to be read.
pub struct RecordStream {
    pub name: String,
    /// Absent if the rows come from no one file.
    pub listed: Option<Listed>,
    /// For text: how it is written, and its header as it stands.
    pub text: Option<(TextOptions, Option<Vec<u8>>)>,
    /// Empty for text that does not name them.
    pub fields: Vec<Field>,
    pub naming: Naming,
    pub parsing: Parsing,
    /// The first record of text, to be sure that it is not a header.
    pub first_record: Vec<String>,
    /// Whether it has neither records nor columns.
    pub is_void: bool,
    pub originals: BoxStream<'static, Result<Original>>,
}

/// Where the names of an input's fields come from.
#[derive(Clone, Copy)]
pub enum Naming {
    Named,
    /// From a manifest, which may describe another table.
    Recorded,
    Unnamed,
}

impl RecordStream {
    /// `text` and `zone` say how its strings are parsed.
    pub fn of_batches(
        name: String,
        schema: &Schema,
        text: &TextInput,
        zone: &TimeZone,
        batches: BoxStream<'static, Result<RecordBatch>>,
    ) -> Self {
        Self {
            name,
            listed: None,
            text: None,
            fields: schema.fields().iter().map(|field| field.as_ref().clone()).collect(),
            naming: Naming::Named,
            parsing: Parsing {
                zone: zone.clone(),
                date_formats: text.date_formats.clone(),
                decimal_separator: text.decimal_separator.unwrap_or('.'),
                ..Parsing::default()
            },
            first_record: Vec::new(),
            is_void: false,
            originals: batches.map_ok(Original::Typed).boxed(),
        }
    }

    /// `in_records` has the fields of a SequenceFile with no manifest. `csv` works out how CSV is written.
    pub async fn open(
        listed: &Listed,
        text: &TextInput,
        zone: &TimeZone,
        in_records: Vec<Field>,
        csv: Option<Arc<Inference>>,
    ) -> Result<Self> {
        let (opened, text, zone) = (listed.open(Some(text)).await?, text.clone(), zone.clone());
        let (listed, location) = (opened.with_own_partitions(listed.clone()), listed.location.clone());
        let start = move || {
            let (schema, batches) = match &opened {
                Opened::Text(bytes) => {
                    let file = TextFile::open_watched(
                        &listed,
                        bytes.clone(),
                        &text,
                        &zone,
                        false,
                        csv.as_ref().map(Watch::new),
                    )?;
                    return Ok(Self::text(listed, file));
                }
                Opened::Sequence(file) => sequence_file::read(&listed, file, in_records, &zone)?,
                typed => super::read_typed(&listed, typed, Some(&zone))?,
            };
            let records = Self::of_batches(listed.location.to_string(), &schema, &text, &zone, pull(batches).boxed());
            let is_void = listed.schema.as_ref().is_some_and(|inferred| inferred.fields().is_empty());
            Ok(Self { listed: Some(listed), is_void, ..records })
        };
        let records = blocking(start).await.map_err(|error| unreadable(&location, error))?;
        Ok(Self { originals: records.originals.map_err(move |error| unreadable(&location, error)).boxed(), ..records })
    }

    fn text(listed: Listed, mut file: TextFile) -> Self {
        let recorded: Vec<_> =
            file.options.manifest.iter().flat_map(|manifest| &manifest.columns).map(manifest_field).collect();
        let (naming, fields): (_, Vec<Field>) = match &file.header {
            Some((names, _)) => {
                let known = |name: &String| recorded.iter().find(|field| field.name() == name).cloned();
                (
                    Naming::Named,
                    names
                        .iter()
                        .map(|name| known(name).unwrap_or_else(|| Field::new(name, DataType::Utf8, true)))
                        .zip(file.column_names())
                        .map(|(field, column)| super::text::named_for(field, column))
                        .collect(),
                )
            }
            None if recorded.is_empty() => (Naming::Unnamed, recorded),
            None if file.options.manifest.as_ref().is_some_and(|manifest| manifest.hive_table.is_some()) => {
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
            name: listed.location.to_string(),
            listed: Some(listed),
            text: Some(file.as_it_stands()),
            is_void: first_record.is_empty() && fields.is_empty(),
            parsing: file.options.parsing.clone(),
            originals: crate::runtime::cpu::pull(std::iter::from_fn(move || file.next_run().transpose()))
                .map_ok(Original::Text)
                .boxed(),
            fields,
            naming,
            first_record,
        }
    }
}
