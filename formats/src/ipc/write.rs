//! Writing Arrow's stream format, and its file format.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::ipc::CompressionType;
use arrow::ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use bytes::Bytes;

use crate::{Codec, Encoder, Error, Losses, Result};

/// The end-of-stream marker and the footer are written only by `finish`, so a stream that was given up has neither.
enum Writer {
    Stream(StreamWriter<Vec<u8>>),
    File(FileWriter<Vec<u8>>),
}

pub fn encoder(schema: &Schema, codec: Codec, has_footer: bool) -> Result<Box<dyn Encoder>> {
    let compression = match codec {
        Codec::None => None,
        Codec::Zstd => Some(CompressionType::ZSTD),
        other => {
            return Err(Error::Unsupported(format!("Arrow IPC is written with zstd or no codec, and not {other}")));
        }
    };
    let options = IpcWriteOptions::default().try_with_compression(compression)?;
    Ok(Box::new(match has_footer {
        true => Writer::File(FileWriter::try_new_with_options(Vec::new(), schema, options)?),
        false => Writer::Stream(StreamWriter::try_new_with_options(Vec::new(), schema, options)?),
    }))
}

impl Encoder for Writer {
    fn write(&mut self, batch: &RecordBatch, _: &mut Losses) -> Result<Vec<Bytes>> {
        let bytes = match self {
            Self::Stream(writer) => writer.write(batch).map(|()| std::mem::take(writer.get_mut())),
            Self::File(writer) => writer.write(batch).map(|()| std::mem::take(writer.get_mut())),
        };
        Ok(vec![bytes?.into()])
    }

    fn finish(self: Box<Self>) -> Result<Vec<Bytes>> {
        let bytes = match *self {
            Self::Stream(writer) => writer.into_inner(),
            Self::File(writer) => writer.into_inner(),
        };
        Ok(vec![bytes?.into()])
    }
}
