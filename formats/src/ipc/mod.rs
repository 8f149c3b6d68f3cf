//! Arrow IPC. The stream format is written, and both it and the file format, or Feather, are read.

mod read;
mod write;

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Schema, SchemaRef, TimeUnit};
use arrow::ipc::convert::{IpcSchemaEncoder, try_fb_to_schema};

use crate::format::*;
use crate::{Codec, Encoder, Error, Result, forms, names};

const FILE_MAGIC: &[u8] = b"ARROW1\0\0";
/// What each message of a stream starts with. No text does.
const CONTINUATION: &[u8] = &[0xff; 4];

pub(crate) struct ArrowIpc;

impl FileFormat for ArrowIpc {
    fn name(&self) -> &'static str {
        "arrow"
    }

    fn endings(&self) -> &'static [&'static str] {
        &[".arrows", ".arrow", ".feather"]
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            names_columns: true,
            holds_lists: true,
            holds_durations: true,
            holds_non_finite: false,
            follows_types: false,
            is_text: false,
            default_codec: Codec::None,
            usual_codec: Codec::Zstd,
        }
    }

    fn recognises(&self, file: &Input) -> Result<bool> {
        Ok(file.head.starts_with(FILE_MAGIC) || file.head.starts_with(CONTINUATION))
    }

    fn stored_names(&self, names: &[&str], _: Types) -> Vec<String> {
        names::distinct(names.iter().copied(), str::to_owned, str::to_owned)
    }

    fn store(&self, array: &ArrayRef, _: &SourceColumn, options: &StoreOptions, note: &mut Note) -> Result<ArrayRef> {
        let leaf = |array: &ArrayRef, note: &mut Note| match array.data_type() {
            DataType::Time64(TimeUnit::Microsecond) => forms::without_end_of_day(array, "Arrow", note),
            _ => Ok(array.clone()),
        };
        forms::map_leaves(array, &|names| self.stored_names(names, options.types), &leaf, note)
    }

    fn encoder(&self, options: &WriteOptions<'_>) -> Result<Box<dyn Encoder>> {
        let name = options.file_name.unwrap_or_default().to_lowercase();
        write::encoder(options.schema, options.codec, name.ends_with(".arrow") || name.ends_with(".feather"))
    }

    fn reader(&self, file: &Input) -> Result<Reader> {
        Ok(Reader::Typed(Arc::new(read::File::open(file)?)))
    }
}

/// A schema as bytes, for another process.
pub fn encode_schema(schema: &Schema) -> Vec<u8> {
    IpcSchemaEncoder::new().schema_to_fb(schema).finished_data().to_vec()
}

pub fn decode_schema(bytes: &[u8]) -> Result<SchemaRef> {
    let schema = arrow::ipc::root_as_schema(bytes).map_err(|error| Error::Unsupported(error.to_string()))?;
    Ok(Arc::new(try_fb_to_schema(schema)?))
}
