//! Writing SequenceFiles. Compressed ones are so by block, and a block ends with its batch at the latest.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, new_empty_array};
use arrow::datatypes::*;
use bytes::Bytes;

use super::decimal::{self, Decimal};
use super::{CODEC_PACKAGE, CODECS, MAGIC, MAX_BYTES, Record, SYNC_ESCAPE, write_length, write_string};
use crate::text::compress;
use crate::{Codec, Encoder, Error, Losses, Result};

const KEY_CLASS: &str = "org.apache.hadoop.io.LongWritable";
const KEY_BYTES: usize = 8;
/// Hadoop's own spans between sync marks, with compression and without.
const BLOCK_BYTES: usize = 1_000_000;
const SYNC_INTERVAL: usize = 100 << 10;

/// Appends one row's value, which is not NULL.
type Field<'a> = Box<dyn Fn(usize, &mut Vec<u8>) -> Result<()> + 'a>;

pub struct Writer {
    is_number: Vec<bool>,
    codec: Codec,
    sync: [u8; 16],
    /// What is still to be handed out.
    ready: Vec<u8>,
    rows: u64,
    bytes_since_sync: usize,
    block: Block,
}

#[derive(Default)]
struct Block {
    rows: usize,
    lengths: Vec<u8>,
    values: Vec<u8>,
}

impl Writer {
    /// `class` is the full name of the values' class.
    pub fn new(record: &Record, class: &str, codec: Codec) -> Result<Self> {
        for (column, &is_number) in record.schema.fields().iter().zip(&record.is_number) {
            field(&new_empty_array(column.data_type()), is_number).map(drop)?;
        }
        let (mut header, sync) = (MAGIC.to_vec(), fastrand::u128(..).to_le_bytes());
        write_string(KEY_CLASS.as_bytes(), &mut header);
        write_string(class.as_bytes(), &mut header);
        header.extend([u8::from(codec != Codec::None); 2]);
        match CODECS.iter().find(|(known, _)| *known == codec && codec != Codec::Lz4) {
            Some((_, name)) => write_string(format!("{CODEC_PACKAGE}{name}").as_bytes(), &mut header),
            None if codec == Codec::None => {}
            None => return Err(Error::Unsupported(format!("SequenceFile has no {codec} codec"))),
        }
        // No metadata.
        header.extend([0; 4]);
        header.extend(sync);
        let is_number = record.is_number.clone();
        Ok(Self { is_number, codec, sync, ready: header, rows: 0, bytes_since_sync: 0, block: Block::default() })
    }

    fn mark(&mut self) {
        self.ready.extend(SYNC_ESCAPE);
        self.ready.extend(self.sync);
        self.bytes_since_sync = 0;
    }

    fn add_plain(&mut self, value: &[u8]) {
        if self.bytes_since_sync >= SYNC_INTERVAL {
            self.mark();
        }
        let start = self.ready.len();
        self.ready.extend(((KEY_BYTES + value.len()) as u32).to_be_bytes());
        self.ready.extend((KEY_BYTES as u32).to_be_bytes());
        self.ready.extend(self.rows.to_be_bytes());
        self.ready.extend_from_slice(value);
        self.bytes_since_sync += self.ready.len() - start;
    }

    fn end_block(&mut self) -> Result<()> {
        let Block { rows, lengths, values } = std::mem::take(&mut self.block);
        if rows == 0 {
            return Ok(());
        }
        self.mark();
        write_length(rows, &mut self.ready);
        let keys = (self.rows - rows as u64..self.rows).flat_map(u64::to_be_bytes).collect();
        for part in [vec![KEY_BYTES as u8; rows], keys, lengths, values] {
            write_string(&compress(self.codec, part)?, &mut self.ready);
        }
        Ok(())
    }
}

impl Encoder for Writer {
    fn write(&mut self, batch: &RecordBatch, _: &mut Losses) -> Result<Vec<Bytes>> {
        let columns = batch.columns().iter().zip(&self.is_number);
        let columns = columns.map(|(array, &is_number)| Ok((array.nulls(), field(array, is_number)?)));
        let (columns, mut value) = (columns.collect::<Result<Vec<_>>>()?, Vec::new());
        for row in 0..batch.num_rows() {
            value.clear();
            for (nulls, write) in &columns {
                let is_null = nulls.is_some_and(|nulls| nulls.is_null(row));
                value.push(is_null.into());
                if !is_null {
                    write(row, &mut value)?;
                }
            }
            if value.len() > MAX_BYTES - 2 * BLOCK_BYTES {
                return Err(Error::Unsupported("a row reaches 1 GiB, which is the limit of a SequenceFile".to_owned()));
            }
            if self.codec == Codec::None {
                self.add_plain(&value);
            } else {
                self.block.rows += 1;
                write_length(value.len(), &mut self.block.lengths);
                self.block.values.extend_from_slice(&value);
            }
            self.rows += 1;
            if self.block.values.len() >= BLOCK_BYTES {
                self.end_block()?;
            }
        }
        self.end_block()?;
        Ok(vec![std::mem::take(&mut self.ready).into()])
    }

    fn finish(self: Box<Self>) -> Result<Vec<Bytes>> {
        Ok(vec![self.ready.into()])
    }
}

fn field(array: &ArrayRef, is_number: bool) -> Result<Field<'_>> {
    Ok(match *array.data_type() {
        DataType::Int32 => each::<Int32Type>(array, |number, out| out.extend(number.to_be_bytes())),
        DataType::Int64 => each::<Int64Type>(array, |number, out| out.extend(number.to_be_bytes())),
        // Java writes one NaN for all.
        DataType::Float32 => each::<Float32Type>(array, |number, out| {
            out.extend(if number.is_nan() { f32::NAN } else { number }.to_be_bytes());
        }),
        DataType::Float64 => each::<Float64Type>(array, |number, out| {
            out.extend(if number.is_nan() { f64::NAN } else { number }.to_be_bytes());
        }),
        DataType::Decimal128(_, scale) => {
            each::<Decimal128Type>(array, move |units, out| decimal::write(units, scale.into(), out))
        }
        DataType::Timestamp(TimeUnit::Microsecond, _) => each::<TimestampMicrosecondType>(array, |micros, out| {
            out.extend(micros.div_euclid(1000).to_be_bytes());
            out.extend((micros.rem_euclid(1_000_000) as i32 * 1000).to_be_bytes());
        }),
        DataType::Boolean => {
            let values = array.as_boolean();
            infallible(move |row, out| out.push(values.value(row).into()))
        }
        DataType::Utf8 if is_number => {
            let values = array.as_string::<i32>();
            Box::new(move |row, out| {
                let no_number = || Error::Unsupported(format!("Java has no decimal {}", values.value(row)));
                Decimal::parse(values.value(row)).map(|number| number.write(out)).ok_or_else(no_number)
            })
        }
        DataType::Utf8 => {
            let values = array.as_string::<i32>();
            infallible(move |row, out| write_string(values.value(row).as_bytes(), out))
        }
        DataType::Binary => {
            let values = array.as_binary::<i32>();
            infallible(move |row, out| {
                out.extend(values.value_length(row).to_be_bytes());
                out.extend_from_slice(values.value(row));
            })
        }
        ref other => return Err(Error::Unsupported(format!("SequenceFile has no form for {other}"))),
    })
}

fn each<'a, T: ArrowPrimitiveType>(array: &'a ArrayRef, write: impl Fn(T::Native, &mut Vec<u8>) + 'a) -> Field<'a> {
    let values = array.as_primitive::<T>().values();
    infallible(move |row, out| write(values[row], out))
}

fn infallible<'a>(write: impl Fn(usize, &mut Vec<u8>) + 'a) -> Field<'a> {
    Box::new(move |row, out| {
        write(row, out);
        Ok(())
    })
}
