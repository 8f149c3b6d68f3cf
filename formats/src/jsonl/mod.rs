//! JSON lines: one object on each line, with a key for each column.
//!
//! Numbers have all their digits. What JSON has no type for is a string, as [`crate::json`] writes it.

mod infer;
mod lines;
mod read;
mod value;
mod write;

use std::io::{BufRead, BufReader};
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, TimeUnit};

use crate::format::*;
use crate::{Codec, Encoder, Result, forms, names, text};

pub struct JsonLines;

impl FileFormat for JsonLines {
    fn name(&self) -> &'static str {
        "jsonl"
    }

    fn endings(&self) -> &'static [&'static str] {
        &[".jsonl", ".ndjson", ".json"]
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            names_columns: true,
            holds_lists: true,
            holds_durations: true,
            holds_non_finite: false,
            follows_types: false,
            is_text: true,
            default_codec: Codec::None,
            usual_codec: Codec::Gzip,
        }
    }

    /// By its name, if it starts with an object or is blank.
    fn recognises(&self, file: &Input) -> Result<bool> {
        if !self.endings().iter().any(|ending| text::without_suffix(&file.name).ends_with(ending)) {
            return Ok(false);
        }
        let is_padding = |byte: &u8| byte.is_ascii_whitespace() || lines::BYTE_ORDER_MARK.as_bytes().contains(byte);
        let mut plain = BufReader::new(lines::decompressed(file)?);
        Ok(plain.fill_buf()?.iter().find(|byte| !is_padding(byte)).is_none_or(|&first| first == b'{'))
    }

    fn stored_names(&self, names: &[&str], _: Types) -> Vec<String> {
        names::distinct(names.iter().copied(), str::to_owned, str::to_owned)
    }

    fn store(&self, array: &ArrayRef, _: &SourceColumn, options: &StoreOptions, note: &mut Note) -> Result<ArrayRef> {
        let leaf = |array: &ArrayRef, _: &mut Note| match array.data_type() {
            DataType::Time64(TimeUnit::Microsecond) | DataType::Duration(TimeUnit::Microsecond) => Ok(array.clone()),
            _ => forms::unchanged(array),
        };
        let stored = forms::map_leaves(array, &|names| self.stored_names(names, options.types), &leaf, note)?;
        Ok(cast(&stored, &without_extensions(stored.data_type()))?)
    }

    fn encoder(&self, options: &WriteOptions<'_>) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(write::Writer::new(options)?))
    }

    fn reader(&self, file: &Input) -> Result<Reader> {
        Ok(Reader::Typed(Arc::new(read::File(file.clone()))))
    }

    fn inference(&self) -> Option<Box<dyn SchemaInference>> {
        Some(Box::new(infer::Inference::default()))
    }
}

/// The type with no marks on its members, so that a string that holds JSON is written, and read back, as a string.
fn without_extensions(data_type: &DataType) -> DataType {
    let plain = |field: &Field| Field::new(field.name(), without_extensions(field.data_type()), true);
    match data_type {
        DataType::List(item) => DataType::List(Arc::new(plain(item))),
        DataType::Struct(members) => DataType::Struct(members.iter().map(|member| plain(member)).collect()),
        other => other.clone(),
    }
}
