//! Delimited text as a [`FileFormat`].

use arrow::array::ArrayRef;

use super::formatter::Formatter;
use super::{Layout, Verbatim, Writer};
use crate::format::*;
use crate::{Codec, Encoder, Result, names};

impl FileFormat for Layout {
    fn name(&self) -> &'static str {
        if self.csv { "csv" } else { "text" }
    }

    fn endings(&self) -> &'static [&'static str] {
        if self.csv { &[".csv", ".tsv"] } else { &[] }
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            names_columns: false,
            holds_lists: false,
            holds_durations: true,
            holds_non_finite: true,
            follows_types: false,
            is_text: true,
            default_codec: Codec::None,
            usual_codec: Codec::Gzip,
        }
    }

    /// It has no sign of its own.
    fn recognises(&self, _: &Input) -> Result<bool> {
        Ok(false)
    }

    fn stored_names(&self, names: &[&str], _: Types) -> Vec<String> {
        names::distinct(names.iter().copied(), str::to_owned, str::to_owned)
    }

    fn store(&self, array: &ArrayRef, _: &SourceColumn, _: &StoreOptions, _: &mut Note) -> Result<ArrayRef> {
        Formatter::plain().column(&array.slice(0, 0)).map(|_| array.clone())
    }

    fn encoder(&self, options: &WriteOptions<'_>) -> Result<Box<dyn Encoder>> {
        let is_string = options.sources.iter().map(|source| source.is_string).collect();
        let writer = Writer::new(options.schema, is_string, self.clone(), options.store.zone.clone(), options.codec)?;
        let writer = if options.file_name.is_some() { writer.standing_alone() } else { writer };
        Ok(if options.is_copying { Box::new(Verbatim(writer)) } else { Box::new(writer) })
    }

    fn reader(&self, _: &Input) -> Result<Reader> {
        Ok(Reader::Delimited)
    }
}
