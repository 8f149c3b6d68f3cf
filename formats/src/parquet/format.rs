//! Parquet as a [`FileFormat`].

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, SchemaRef};

use super::{File, Options, Writer};
use crate::format::*;
use crate::{Batches, Codec, Encoder, Error, Result, forms, names};

pub struct Parquet;

impl FileFormat for Parquet {
    fn name(&self) -> &'static str {
        "parquet"
    }

    fn endings(&self) -> &'static [&'static str] {
        &[".parquet"]
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            names_columns: true,
            holds_lists: true,
            holds_durations: false,
            holds_non_finite: false,
            follows_types: true,
            is_text: false,
            default_codec: Codec::Snappy,
            usual_codec: Codec::Snappy,
        }
    }

    fn recognises(&self, file: &Input) -> Result<bool> {
        let has_footer = |magic: &[u8]| -> Result<bool> {
            let length = file.tail()?.strip_suffix(magic).and_then(|length| length.try_into().ok());
            Ok(length.map(u32::from_le_bytes).is_some_and(|length| u64::from(length) < file.bytes.size()))
        };
        match file.head[..] {
            [b'P', b'A', b'R', b'E', ..] if has_footer(b"PARE")? => Err(Error::not_read("encrypted Parquet")),
            // A page's header starts so, and tells a file that has lost its end.
            [b'P', b'A', b'R', b'1', next, ..] => Ok(next == 0x15 || has_footer(b"PAR1")?),
            _ => Ok(false),
        }
    }

    fn stored_names(&self, names: &[&str], types: Types) -> Vec<String> {
        let rule = if types == Types::Native { str::to_owned } else { names::legal };
        // Hive and Spark ignore case.
        names::distinct(names.iter().copied(), rule, str::to_lowercase)
    }

    fn store(
        &self,
        array: &ArrayRef,
        source: &SourceColumn,
        options: &StoreOptions,
        note: &mut Note,
    ) -> Result<ArrayRef> {
        if options.types == Types::Sqoop {
            return forms::as_sqoop(array, source, options, note);
        }
        let has_text_times = options.types == Types::Hive && array.data_type().is_nested();
        let leaf = |array: &ArrayRef, _: &mut Note| match array.data_type() {
            // Spark and Hive have no time of day.
            DataType::Time64(_) | DataType::Duration(_) => forms::text(array),
            DataType::Timestamp(..) if has_text_times => forms::text(array),
            _ => forms::unchanged(array),
        };
        forms::map_leaves(array, &|names| self.stored_names(names, options.types), &leaf, note)
    }

    fn encoder(&self, options: &WriteOptions<'_>) -> Result<Box<dyn Encoder>> {
        let own = Options {
            codec: options.codec,
            for_hive: options.store.types == Types::Hive,
            row_group_bytes: options.buffer_bytes,
            parallel: options.parallel,
        };
        Ok(Box::new(Writer::new(options.schema.clone(), own)?))
    }

    fn reader(&self, file: &Input) -> Result<Reader> {
        Ok(Reader::Typed(Arc::new(File::open(file.bytes.clone())?)))
    }
}

impl TypedFile for File {
    fn schema(&self) -> Option<&SchemaRef> {
        Some(self.schema())
    }

    fn read(&self, options: &ReadOptions<'_>) -> Result<Batches> {
        options.needed.map_or_else(|| self.read(), |columns| self.read_columns(columns))
    }

    fn rows(&self) -> Result<Option<u64>> {
        Ok(Some(self.rows()))
    }

    fn notes(&self, field: usize) -> Option<ColumnNotes> {
        self.notes(field)
    }

    fn quirks(&self) -> Quirks {
        Quirks { has_null_word_in_paths: self.is_of_duckdb(), ..Quirks::default() }
    }
}
