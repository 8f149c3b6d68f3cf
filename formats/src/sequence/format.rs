//! SequenceFile as a [`FileFormat`].

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::DataType;

use super::{Record, Writer, java};
use crate::format::*;
use crate::{Codec, Encoder, Result, forms, names};

pub struct SequenceFile;

impl FileFormat for SequenceFile {
    fn name(&self) -> &'static str {
        "sequencefile"
    }

    fn endings(&self) -> &'static [&'static str] {
        &[]
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            names_columns: false,
            holds_lists: false,
            holds_durations: false,
            holds_non_finite: false,
            follows_types: true,
            is_text: false,
            default_codec: Codec::None,
            usual_codec: Codec::Deflate,
        }
    }

    fn recognises(&self, file: &Input) -> Result<bool> {
        Ok(matches!(file.head[..], [b'S', b'E', b'Q', 2..=6, ..]))
    }

    fn stored_names(&self, names: &[&str], _: Types) -> Vec<String> {
        names::distinct(names.iter().copied(), names::legal, str::to_lowercase)
    }

    /// As the fields of Sqoop's record class.
    fn store(
        &self,
        array: &ArrayRef,
        source: &SourceColumn,
        options: &StoreOptions,
        note: &mut Note,
    ) -> Result<ArrayRef> {
        match array.data_type() {
            moment if moment.is_temporal() && !matches!(moment, DataType::Interval(_)) => {
                java::store_moments(array, &options.zone, note)
            }
            DataType::Utf8 if source.is_number_as_text => Ok(Arc::new(java::decimals(array.as_string(), note))),
            DataType::Decimal128(..) if options.types != Types::Sqoop || !forms::is_long(source) => Ok(array.clone()),
            _ => forms::as_sqoop(array, source, options, note),
        }
    }

    fn encoder(&self, options: &WriteOptions<'_>) -> Result<Box<dyn Encoder>> {
        let record = Record::new(options.schema.clone(), &options.sources);
        Ok(Box::new(Writer::new(&record, options.class, options.codec)?))
    }

    fn reader(&self, _: &Input) -> Result<Reader> {
        Ok(Reader::JavaRecords)
    }
}
