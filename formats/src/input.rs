//! The bytes of a file, wherever it is.

use std::io::{self, BufRead, Read};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatchIterator;
use arrow::error::ArrowError;
use bytes::{Buf, Bytes};

use crate::{Batches, Error};

/// Blocking random access.
pub trait ReadAt: Send + Sync {
    fn size(&self) -> u64;

    /// Fewer bytes come only at the end of the file.
    fn read_at(&self, offset: u64, bytes: usize) -> io::Result<Bytes>;
}

impl ReadAt for Bytes {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, offset: u64, bytes: usize) -> io::Result<Bytes> {
        let start = offset.min(self.size()) as usize;
        Ok(self.slice(start..start.saturating_add(bytes).min(self.len())))
    }
}

/// A file that remembers a failure to read it. Libraries keep only its text, and it would pass for damage to the file.
pub(crate) struct Watched {
    file: Arc<dyn ReadAt>,
    failure: Mutex<Option<io::Error>>,
}

impl Watched {
    pub fn new(file: Arc<dyn ReadAt>) -> Arc<Self> {
        Arc::new(Self { file, failure: Mutex::default() })
    }

    fn take_failure(&self) -> Option<io::Error> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    /// The failure that led to this error, if there was one.
    pub fn cause_of(&self, error: Error) -> Error {
        self.take_failure().map_or(error, Error::Io)
    }

    /// The same for the errors among batches.
    pub fn watch(self: Arc<Self>, batches: Batches) -> Batches {
        let schema = batches.schema();
        let cause_of = move |error| self.take_failure().map_or(error, ArrowError::from);
        Box::new(RecordBatchIterator::new(batches.map(move |batch| batch.map_err(&cause_of)), schema))
    }
}

impl ReadAt for Watched {
    fn size(&self) -> u64 {
        self.file.size()
    }

    fn read_at(&self, offset: u64, bytes: usize) -> io::Result<Bytes> {
        self.file.read_at(offset, bytes).map_err(|failure| {
            let copy = io::Error::other(failure.to_string());
            *self.failure.lock().unwrap_or_else(PoisonError::into_inner) = Some(failure);
            copy
        })
    }
}

/// Reads on from an offset, in steps that grow, so that neither a header nor a whole file costs many requests.
pub struct Sequential {
    file: Arc<dyn ReadAt>,
    next_offset: u64,
    step: usize,
    buffer: Bytes,
}

impl Sequential {
    pub fn new(file: Arc<dyn ReadAt>, offset: u64) -> Self {
        Self { file, next_offset: offset, step: 8 << 10, buffer: Bytes::new() }
    }
}

impl BufRead for Sequential {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.buffer.is_empty() {
            self.buffer = self.file.read_at(self.next_offset, self.step)?;
            self.next_offset += self.buffer.len() as u64;
            self.step = (self.step * 4).min(2 << 20);
        }
        Ok(&self.buffer)
    }

    fn consume(&mut self, bytes: usize) {
        self.buffer.advance(bytes);
    }
}

impl Read for Sequential {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let bytes = self.fill_buf()?.read(out)?;
        self.consume(bytes);
        Ok(bytes)
    }
}
