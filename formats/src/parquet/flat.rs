//! Pages for the commonest columns: integers, dates, timestamps, decimals and strings, at the top level.
//!
//! The library's general writer spends most of an import's time on these. It still writes all other columns, the
//! page headers and the footer.

use std::io::{self, Write};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanBufferBuilder};
use arrow::datatypes::{DataType, Decimal128Type, Int64Type};
use bytes::Bytes;
use parquet::basic::{Compression, Encoding, Type as Physical};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::bounds::Bounds;
use super::dictionary::{Dictionary, write_varint};
use super::read::Input;
use crate::ReadAt;

const PAGE_ROWS: usize = 32 << 10;
/// With the rows of one step, it keeps a position within 16 bits.
const DICTIONARY_ENTRIES: usize = 32 << 10;
const STEP_ROWS: usize = 4 << 10;

/// One column of one row group.
pub struct FlatColumn {
    descriptor: ColumnDescPtr,
    compression: Compression,
    /// The most that the open page, and the dictionary, may take.
    page_bytes: usize,
    dictionary: Dictionary,
    /// Whether values still go through the dictionary.
    pub uses_dictionary: bool,
    /// The name by which pages of positions go.
    dictionary_encoding: Encoding,
    /// The open page: which rows have values, and those as positions or as they are.
    present: BooleanBufferBuilder,
    positions: Vec<u32>,
    plain: Vec<u8>,
    pages: Vec<Bytes>,
    encodings: Vec<Encoding>,
    bounds: Bounds,
    totals: Totals,
}

#[derive(Default)]
struct Totals {
    rows: usize,
    nulls: usize,
    string_bytes: usize,
    compressed: usize,
    uncompressed: usize,
}

impl FlatColumn {
    /// Whether it can write this type in this form. Views, dictionaries and all else are left to the library.
    pub fn takes(data_type: &DataType, physical: Physical) -> bool {
        use DataType::*;
        matches!(
            (data_type, physical),
            (Int8 | Int16 | Int32 | Date32, Physical::INT32)
                | (Int64 | Timestamp(..) | Time64(_), Physical::INT64)
                | (Utf8 | Binary, Physical::BYTE_ARRAY)
                | (Decimal128(..), Physical::INT32 | Physical::INT64 | Physical::FIXED_LEN_BYTE_ARRAY)
        )
    }

    /// The column must be optional.
    pub fn new(descriptor: ColumnDescPtr, compression: Compression, page_bytes: usize, uses_dictionary: bool) -> Self {
        Self {
            descriptor,
            compression,
            page_bytes,
            dictionary: Dictionary::new(),
            uses_dictionary,
            dictionary_encoding: Encoding::RLE_DICTIONARY,
            present: BooleanBufferBuilder::new(0),
            positions: Vec::new(),
            plain: Vec::new(),
            pages: Vec::new(),
            encodings: vec![Encoding::PLAIN, Encoding::RLE],
            bounds: Bounds::default(),
            totals: Totals::default(),
        }
    }

    /// As Hive itself writes: dictionaries under their old name, the only one that Impala 3 knows, and none of decimals.
    pub fn for_hive(self) -> Self {
        let uses_dictionary = self.uses_dictionary && self.descriptor.physical_type() != Physical::FIXED_LEN_BYTE_ARRAY;
        Self { uses_dictionary, dictionary_encoding: Encoding::PLAIN_DICTIONARY, ..self }
    }

    pub fn encoded_bytes(&self) -> usize {
        let position_bits = self.dictionary.len().max(2).ilog2() as usize + 1;
        self.totals.compressed
            + self.dictionary.plain.len()
            + self.plain.len()
            + self.positions.len() * position_bits / 8
    }

    pub fn memory(&self) -> usize {
        self.totals.compressed + self.dictionary.memory() + self.plain.len() + 4 * self.positions.len()
    }

    pub fn write(&mut self, array: &ArrayRef) -> Result<()> {
        for start in (0..array.len()).step_by(STEP_ROWS) {
            let step = array.slice(start, STEP_ROWS.min(array.len() - start));
            let strings = step.as_string_opt::<i32>().map(|strings| (strings.value_offsets(), strings.value_data()));
            let strings =
                strings.or(step.as_binary_opt::<i32>().map(|bytes| (bytes.value_offsets(), bytes.value_data())));
            // Long values seldom repeat, and a huge one would be held twice.
            let are_long =
                strings.is_some_and(|(offsets, _)| (offsets[step.len()] - offsets[0]) as usize > 512 * step.len());
            if self.uses_dictionary
                && (are_long
                    || self.are_all_distinct()
                    || self.dictionary.len() > DICTIONARY_ENTRIES
                    || self.dictionary.plain.len() > self.page_bytes)
            {
                self.end_page()?;
                self.uses_dictionary = false;
            }
            match step.nulls() {
                Some(nulls) => self.present.append_buffer(nulls.inner()),
                None => self.present.append_n(step.len(), true),
            }
            match strings {
                Some((offsets, data)) => self.add_strings(&step, offsets, data),
                None if self.descriptor.physical_type() == Physical::FIXED_LEN_BYTE_ARRAY => self.add_fixed(&step),
                None => self.add_numbers(&step)?,
            }
            if self.present.len() >= PAGE_ROWS || self.plain.len().max(4 * self.positions.len()) >= self.page_bytes {
                self.end_page()?;
            }
        }
        Ok(())
    }

    /// Values that repeat this seldom come from a set too large for a dictionary.
    fn are_all_distinct(&self) -> bool {
        let seen = self.totals.rows - self.totals.nulls + self.positions.len();
        seen >= 2048 && self.dictionary.len() * 64 > seen * 63
    }

    fn add_numbers(&mut self, array: &ArrayRef) -> Result<()> {
        let wide = match array.as_primitive_opt::<Decimal128Type>() {
            // Its precision is at most 18 digits, and has been checked.
            Some(decimals) => decimals.unary::<_, Int64Type>(|units| units as i64),
            None => arrow::compute::cast(array, &DataType::Int64)?.as_primitive().clone(),
        };
        let without_nulls: Vec<_>;
        let values = match wide.null_count() {
            0 => &wide.values()[..],
            _ => {
                without_nulls = wide.iter().flatten().collect();
                &without_nulls
            }
        };
        self.bounds.add_numbers(values);
        let (dictionary, is_wide) = (&mut self.dictionary, self.descriptor.physical_type() == Physical::INT64);
        match (self.uses_dictionary, is_wide) {
            (true, _) => {
                self.positions.extend(values.iter().map(|&value| dictionary.number(value, if is_wide { 8 } else { 4 })))
            }
            (false, true) => self.plain.extend(values.iter().flat_map(|value| value.to_le_bytes())),
            (false, false) => self.plain.extend(values.iter().flat_map(|&value| (value as i32).to_le_bytes())),
        }
        Ok(())
    }

    /// Decimals as big-endian bytes. Their precision has been checked, so the bytes that are left out hold only the sign.
    fn add_fixed(&mut self, array: &ArrayRef) {
        let width = self.descriptor.type_length() as usize;
        for units in array.as_primitive::<Decimal128Type>().iter().flatten() {
            self.bounds.add_decimal(units);
            match self.uses_dictionary {
                true => self.positions.push(self.dictionary.decimal(units, width)),
                false => {
                    crate::append_prefix::<16>(&(units << (128 - 8 * width)).to_be_bytes(), width, &mut self.plain)
                }
            }
        }
    }

    fn add_strings(&mut self, array: &ArrayRef, offsets: &[i32], data: &[u8]) {
        let (nulls, bytes) = (array.nulls(), (offsets[array.len()] - offsets[0]) as usize);
        let rows = offsets.windows(2).enumerate().filter(|(row, _)| nulls.is_none_or(|nulls| nulls.is_valid(*row)));
        let values = rows.map(|(_, ends)| (&data[ends[0] as usize..], (ends[1] - ends[0]) as usize));
        self.totals.string_bytes += bytes;
        if self.uses_dictionary {
            self.positions.reserve(array.len());
            return values.for_each(|(data, length)| self.positions.push(self.dictionary.string(data, length)));
        }
        self.plain.reserve(bytes + 4 * array.len());
        for (data, length) in values {
            self.bounds.add_string(&data[..length]);
            self.plain.extend_from_slice(&(length as u32).to_le_bytes());
            crate::append_prefix::<48>(data, length, &mut self.plain);
        }
    }

    fn end_page(&mut self) -> Result<()> {
        let present = self.present.finish();
        if present.is_empty() {
            return Ok(());
        }
        let (rows, nulls) = (present.len(), present.len() - present.count_set_bits());
        // Definition levels of one bit are a run, or else the bitmap as it is.
        let mut levels = Vec::new();
        write_varint(if nulls == 0 { rows << 1 } else { rows.div_ceil(8) << 1 | 1 }, &mut levels);
        levels.extend_from_slice(if nulls == 0 { &[1] } else { &present.values()[..rows.div_ceil(8)] });
        let encoding = if self.positions.is_empty() { Encoding::PLAIN } else { self.dictionary_encoding };
        if encoding != Encoding::PLAIN {
            self.dictionary.write_positions(&self.positions, &mut self.plain);
            self.encodings.extend((!self.encodings.contains(&encoding)).then_some(encoding));
        }
        let mut body = std::mem::take(&mut self.plain);
        body.splice(..0, (levels.len() as u32).to_le_bytes().into_iter().chain(levels));
        let (def_level_encoding, rep_level_encoding) = (Encoding::RLE, Encoding::RLE);
        let page = self.frame(&body, |buf| Page::DataPage {
            buf,
            num_values: rows as u32,
            encoding,
            def_level_encoding,
            rep_level_encoding,
            statistics: None,
        })?;
        self.pages.push(page);
        self.positions.clear();
        if body.capacity() <= 4 * self.page_bytes {
            body.clear();
            self.plain = body;
        }
        self.totals.rows += rows;
        self.totals.nulls += nulls;
        Ok(())
    }

    /// Compresses a page's body, and puts its header in front.
    fn frame(&mut self, body: &[u8], page: impl FnOnce(Bytes) -> Page) -> Result<Bytes> {
        let compressed = compress(self.compression, body)?;
        let mut sink = TrackedWrite::new(Vec::with_capacity(compressed.len() + 48));
        let written = SerializedPageWriter::new(&mut sink)
            .write_page(CompressedPage::new(page(compressed.into()), body.len()))?;
        self.totals.compressed += written.compressed_size;
        self.totals.uncompressed += written.uncompressed_size;
        Ok(sink.into_inner()?.into())
    }

    pub fn append_to<W: Write + Send>(mut self, row_group: &mut SerializedRowGroupWriter<'_, W>) -> Result<()> {
        self.end_page()?;
        let physical = self.descriptor.physical_type();
        let dictionary = std::mem::replace(&mut self.dictionary, Dictionary::new());
        let mut data_offset = 0;
        if dictionary.len() > 0 {
            let num_values = dictionary.len() as u32;
            let page = self.frame(&dictionary.plain, |buf| Page::DictionaryPage {
                buf,
                num_values,
                encoding: Encoding::PLAIN,
                is_sorted: false,
            })?;
            data_offset = page.len() as i64;
            self.pages.insert(0, page);
        }
        dictionary
            .strings()
            .filter(|_| physical == Physical::BYTE_ARRAY)
            .for_each(|value| self.bounds.add_string(value));
        let Totals { rows, nulls, string_bytes, compressed, uncompressed } = self.totals;
        let statistics = self.bounds.statistics(&self.descriptor, nulls as u64);
        let metadata = ColumnChunkMetaData::builder(self.descriptor)
            .set_compression(self.compression)
            .set_encodings(self.encodings)
            .set_num_values(rows as i64)
            .set_total_compressed_size(compressed as i64)
            .set_total_uncompressed_size(uncompressed as i64)
            .set_dictionary_page_offset((data_offset > 0).then_some(0))
            .set_data_page_offset(data_offset)
            .set_statistics(statistics)
            .set_unencoded_byte_array_data_bytes((physical == Physical::BYTE_ARRAY).then_some(string_bytes as i64))
            .build()?;
        let (bytes_written, rows_written) = (compressed as u64, rows as u64);
        let closed = ColumnCloseResult {
            bytes_written,
            rows_written,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        row_group.append_column(&Input(Arc::new(Pages::new(self.pages))), closed)
    }
}

fn compress(compression: Compression, body: &[u8]) -> io::Result<Vec<u8>> {
    match compression {
        Compression::SNAPPY => Ok(snap::raw::Encoder::new().compress_vec(body)?),
        Compression::ZSTD(level) => zstd::bulk::compress(body, level.compression_level()),
        Compression::GZIP(_) => {
            let mut stream = flate2::write::GzEncoder::new(Vec::new(), Default::default());
            stream.write_all(body).and_then(|()| stream.finish())
        }
        _ => Ok(body.to_vec()),
    }
}

/// Pages, each with its offset, as the file that the library copies a finished column from. It reads in sequence, so a
/// read may stop at a page's end.
struct Pages(Vec<(u64, Bytes)>);

impl Pages {
    fn new(pages: Vec<Bytes>) -> Self {
        let place = |end: &mut u64, page: Bytes| Some((std::mem::replace(end, *end + page.len() as u64), page));
        Self(pages.into_iter().scan(0, place).collect())
    }
}

impl ReadAt for Pages {
    fn size(&self) -> u64 {
        self.0.last().map_or(0, |(start, page)| start + page.len() as u64)
    }

    fn read_at(&self, offset: u64, bytes: usize) -> io::Result<Bytes> {
        let page = self.0[..self.0.partition_point(|(start, _)| *start <= offset)].last();
        page.map_or(Ok(Bytes::new()), |(start, page)| page.read_at(offset - start, bytes))
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{Decimal128Array, Int32Array, Int64Array, RecordBatch, StringArray};
    use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
    use parquet::arrow::arrow_reader::statistics::StatisticsConverter;

    use super::*;
    use crate::parquet::{Options, Writer};
    use crate::{Codec, Encoder, Losses};

    #[test]
    fn the_librarys_reader_finds_the_same_values_and_true_bounds() {
        let mut random = fastrand::Rng::with_seed(21);
        for (distinct, null_share, codec) in
            [(1, 0.0, Codec::None), (3, 1.0, Codec::Snappy), (700, 0.1, Codec::Zstd), (90_000, 0.001, Codec::Gzip)]
        {
            let keys: Vec<_> =
                (0..70_001).map(|_| (random.f64() >= null_share).then(|| random.i64(0..distinct) - 2)).collect();
            let text = |key: i64| key.to_string().repeat(key.rem_euclid(19) as usize);
            let units: Decimal128Array = keys.iter().map(|key| key.map(|key| i128::from(key) << 60)).collect();
            let columns: [(_, ArrayRef, _); 4] = [
                ("units", Arc::new(units.with_precision_and_scale(25, 2).unwrap()), true),
                ("wide", Arc::new(keys.iter().map(|key| key.map(|key| key << 33)).collect::<Int64Array>()), true),
                ("narrow", Arc::new(keys.iter().map(|key| key.map(|key| key as i32)).collect::<Int32Array>()), true),
                ("text", Arc::new(keys.iter().map(|key| key.map(text)).collect::<StringArray>()), true),
            ];
            let batch = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
            let options = Options { codec, for_hive: false, row_group_bytes: 64 << 20, parallel: false };
            let mut writer = Box::new(Writer::new(batch.schema(), options).unwrap());
            let mut chunks = writer.write(&batch.slice(0, 4999), &mut Losses::default()).unwrap();
            chunks.extend(writer.write(&batch.slice(4999, keys.len() - 4999), &mut Losses::default()).unwrap());
            chunks.extend(writer.finish().unwrap());

            let reader = ParquetRecordBatchReaderBuilder::try_new(Bytes::from(chunks.concat())).unwrap();
            let groups = reader.metadata().row_groups().to_vec();
            let bounds = |name| {
                let converter = StatisticsConverter::try_new(name, reader.schema(), reader.parquet_schema()).unwrap();
                (converter.row_group_mins(&groups).unwrap(), converter.row_group_maxes(&groups).unwrap())
            };
            let ((least, greatest), (first, last)) = (bounds("wide"), bounds("text"));
            let wide = || keys.iter().flatten().map(|key| key << 33);
            assert_eq!(least.as_primitive::<Int64Type>().iter().next(), Some(wide().min()));
            assert_eq!(greatest.as_primitive::<Int64Type>().iter().next(), Some(wide().max()));
            let least_units = bounds("units").0.as_primitive::<Decimal128Type>().iter().next();
            assert_eq!(least_units, Some(wide().min().map(|least| i128::from(least) << 27)));
            let within = first.as_string::<i32>().value(0)..=last.as_string::<i32>().value(0);
            assert!(keys.iter().flatten().all(|&key| within.contains(&text(key).as_str())));
            let read = reader.with_batch_size(keys.len()).build().unwrap().next().unwrap().unwrap();
            assert_eq!(read.columns(), batch.columns());
        }
    }
}
