//! Chunks that are put together here, from a driver's values. Each field is its length and then its bytes.

use super::Chunk;
use super::decode::Span;
use super::socket::{MAX_ROW_BYTES, too_large};
use crate::Result;

const NULL: u32 = u32::MAX;
const CHUNK_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Fields {
    data: Vec<u8>,
    rows: usize,
    row_start: usize,
}

impl Fields {
    #[inline]
    pub fn push(&mut self, value: Option<&[u8]>) {
        match value {
            Some(bytes) => self.push_with(|out| out.extend_from_slice(bytes)),
            None => self.data.extend_from_slice(&NULL.to_le_bytes()),
        }
    }

    #[inline]
    pub fn push_with<T>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        self.data.extend_from_slice(&[0; 4]);
        let start = self.data.len();
        let outcome = write(&mut self.data);
        let length = (self.data.len() - start) as u32;
        self.data[start - 4..start].copy_from_slice(&length.to_le_bytes());
        outcome
    }

    /// Returns a chunk once there is enough for one.
    #[inline]
    pub fn end_row(&mut self) -> Result<Option<Chunk>> {
        if self.data.len() - self.row_start > MAX_ROW_BYTES {
            return Err(too_large());
        }
        (self.rows, self.row_start) = (self.rows + 1, self.data.len());
        Ok(if self.data.len() < CHUNK_BYTES { None } else { self.take() })
    }

    pub fn take(&mut self) -> Option<Chunk> {
        let Self { data, rows, .. } = std::mem::take(self);
        (rows > 0).then(|| Chunk { data: data.into(), rows })
    }
}

pub fn locate(data: &[u8], rows: usize, spans: &mut [Span]) -> Option<()> {
    let mut at = 0;
    for row in 0..rows {
        for span in spans[row..].iter_mut().step_by(rows) {
            let length = u32::from_le_bytes(*data.get(at..)?.first_chunk()?);
            at += 4;
            if length != NULL {
                *span = Span::new(at, length as usize);
                at += length as usize;
            }
        }
    }
    Some(())
}
