//! Writing Arrow's stream format.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::ipc::CompressionType;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use bytes::Bytes;

use crate::{Codec, Encoder, Error, Losses, Result};

/// The end-of-stream marker is written only by `finish`, so a stream that was given up never has one.
pub struct Writer(StreamWriter<Vec<u8>>);

impl Writer {
    pub fn new(schema: &Schema, codec: Codec) -> Result<Self> {
        let compression = match codec {
            Codec::None => None,
            Codec::Zstd => Some(CompressionType::ZSTD),
            other => {
                return Err(Error::Unsupported(format!("Arrow IPC is written with zstd or no codec, and not {other}")));
            }
        };
        let options = IpcWriteOptions::default().try_with_compression(compression)?;
        Ok(Self(StreamWriter::try_new_with_options(Vec::new(), schema, options)?))
    }
}

impl Encoder for Writer {
    fn write(&mut self, batch: &RecordBatch, _: &mut Losses) -> Result<Vec<Bytes>> {
        self.0.write(batch)?;
        Ok(vec![std::mem::take(self.0.get_mut()).into()])
    }

    fn finish(self: Box<Self>) -> Result<Vec<Bytes>> {
        Ok(vec![self.0.into_inner()?.into()])
    }
}
