//! Writing delimited text.
//!
//! Columns are written and protected one at a time, then woven into records. One scan of a column for the few
//! characters that matter usually shows that none of its values needs a closer look.

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BinaryBuilder, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Schema, TimestampMicrosecondType};
use bytes::Bytes;
use jiff::tz::TimeZone;

use super::compress::Compressor;
use super::csv::binary::Notation;
use super::formatter::Formatter;
use super::{Enclose, Layout, MAX_WRITTEN_RECORD_BYTES};
use crate::calendar::{self, Occurs};
use crate::{Codec, Encoder, Error, LossKind, Losses, Result};

const SHORT: usize = 32;
const HIVE_DELIMITERS: [char; 3] = ['\n', '\r', '\x01'];

pub struct Writer {
    layout: Layout,
    formatter: Formatter,
    /// Whether each column takes `null_string`.
    is_string: Vec<bool>,
    /// A byte of each character that makes a value need care.
    special: Vec<u8>,
    /// Whether hex that could be DuckDB's escapes gets quotes, which DuckDB would not give it.
    marks_hex: bool,
    header: Vec<u8>,
    compressor: Compressor,
}

impl Writer {
    pub fn new(schema: &Schema, is_string: Vec<bool>, layout: Layout, zone: TimeZone, codec: Codec) -> Result<Self> {
        let formatter = Formatter::of(&layout, zone);
        for field in schema.fields() {
            formatter.column(&arrow::array::new_empty_array(field.data_type()))?;
        }
        let mut special = vec![layout.field_terminator, layout.line_terminator, '\r'];
        special.extend(layout.escape.into_iter().chain(layout.enclose.map(Enclose::character)));
        special.extend(layout.passes_for_csv().then_some('"'));
        special.extend(layout.hive_replacement.iter().flat_map(|_| HIVE_DELIMITERS));
        let special = special.into_iter().map(|character| character.to_string().as_bytes()[0]).collect();
        let mut writer = Self {
            layout,
            formatter,
            is_string,
            special,
            marks_hex: false,
            header: Vec::new(),
            compressor: Compressor::new(codec)?,
        };
        if writer.layout.csv {
            let name = |name: &str| {
                let mut field = String::new();
                writer.protect(name, name.is_empty(), &mut field);
                BinaryArray::from(StringArray::from(vec![field]))
            };
            writer.header =
                writer.weave(&schema.fields().iter().map(|field| name(field.name())).collect::<Vec<_>>(), 1);
        }
        Ok(writer)
    }

    /// For CSV that has no manifest to say how its bytes are written.
    pub fn standing_alone(self) -> Self {
        Self { marks_hex: self.layout.csv, ..self }
    }

    /// The column's fields as they stand in the file.
    fn fields(&self, index: usize, array: &ArrayRef, losses: &mut Losses) -> Result<BinaryArray> {
        let is_string = self.is_string[index];
        let values = if is_string { self.formatter.column(array)? } else { self.formatter.number_column(array)? };
        self.note_repeated_hours(index, array, losses);
        let marker = self.layout.null_marker(is_string);
        let offsets = values.value_offsets();
        let bytes = &values.value_data()[offsets[0] as usize..offsets[values.len()] as usize];
        let all_plain = !matches!(self.layout.enclose, Some(Enclose::Always(_))) && !self.has_special(bytes);
        let is_marker = |ends: &[i32]| {
            (ends[1] - ends[0]) as usize == marker.len()
                && values.value_data()[ends[0] as usize..].starts_with(marker.as_bytes())
        };
        let has_marker =
            || memchr::memmem::find(bytes, marker.as_bytes()).is_some() && offsets.windows(2).any(is_marker);
        // Most readers pass over a blank line.
        let encloses_empty = self.layout.rfc_4180_quotes && self.is_string.len() == 1;
        let marks_hex = self.marks_hex && array.data_type() == &DataType::Binary;
        let is_unclear_hex =
            |value: &[u8]| str::from_utf8(value).is_ok_and(|hex| Notation::of(hex) == Notation::Unclear);
        if all_plain && values.null_count() == 0 && !has_marker() && !encloses_empty && !marks_hex {
            return Ok(values);
        }

        let mut null = String::new();
        if self.layout.hive {
            null.push_str(marker);
        } else {
            self.protect(marker, false, &mut null);
        }
        let mut fields = BinaryBuilder::with_capacity(values.len(), bytes.len() + values.null_count() * null.len());
        let mut field = String::new();
        for (row, value) in values.iter().enumerate() {
            let Some(value) = value else {
                fields.append_value(&null);
                continue;
            };
            let is_plain =
                all_plain || !(matches!(self.layout.enclose, Some(Enclose::Always(_))) || self.has_special(value));
            let is_ambiguous = |value: &[u8]| {
                value == marker.as_bytes()
                    || (encloses_empty && value.is_empty())
                    || (marks_hex && is_unclear_hex(value))
            };
            if is_plain && !is_ambiguous(value) {
                fields.append_value(value);
                continue;
            }
            let mut value = String::from_utf8_lossy(value);
            if let Some(replacement) = self.layout.hive_replacement.as_ref().filter(|_| is_string)
                && value.contains(HIVE_DELIMITERS)
            {
                value = value.replace(HIVE_DELIMITERS, replacement).into();
                losses.note(LossKind::HiveDelimitersChanged, index, row);
            }
            field.clear();
            if !self.protect(&value, self.layout.doubles_quotes() && is_ambiguous(value.as_bytes()), &mut field) {
                losses.note(LossKind::DelimiterInValue, index, row);
            } else if self.layout.passes_for_csv() && value.starts_with('"') {
                losses.note(LossKind::QuoteInValue, index, row);
            }
            if value == marker && (field == null || !self.layout.tells_null_apart()) {
                losses.note(LossKind::NullMarkerInValue, index, row);
            }
            fields.append_value(&field);
        }
        Ok(fields.finish())
    }

    /// Without its offset, an instant in the hour that autumn repeats could be either of two.
    fn note_repeated_hours(&self, index: usize, array: &ArrayRef, losses: &mut Losses) {
        let zone = &self.formatter.zone;
        if !self.formatter.as_java
            || !matches!(array.data_type(), DataType::Timestamp(_, Some(_)))
            || zone == &TimeZone::UTC
        {
            return;
        }
        for (row, instant) in array.as_primitive::<TimestampMicrosecondType>().iter().enumerate() {
            let local = instant.map(|instant| instant.saturating_add(calendar::offset_at(zone, instant)));
            if local.is_some_and(|local| calendar::offset_of_local(zone, local).1 == Occurs::Twice) {
                losses.note(LossKind::ClockChange, index, row);
            }
        }
    }

    fn has_special(&self, bytes: &[u8]) -> bool {
        self.special
            .chunks(3)
            .any(|set| memchr::memchr3(set[0], set[set.len() / 2], set[set.len() - 1], bytes).is_some())
    }

    /// Escapes and encloses a value. Returns whether a reader can tell where it ends.
    fn protect(&self, value: &str, must_enclose: bool, out: &mut String) -> bool {
        let Layout { field_terminator, line_terminator, escape, enclose, .. } = self.layout;
        let doubles_quotes = self.layout.doubles_quotes();
        let delimiters = [field_terminator, line_terminator];
        if let Some(escape) = escape.filter(|_| self.layout.hive) {
            return self.protect_for_hive(value, escape, out);
        }
        let encloser = enclose.map(Enclose::character);
        let has_encloser = encloser.is_some_and(|encloser| value.contains(encloser));
        let enclosed = must_enclose
            || matches!(enclose, Some(Enclose::Always(_)))
            || (enclose.is_some() && value.contains(delimiters))
            || (doubles_quotes && (has_encloser || value.contains('\r')));
        out.extend(encloser.filter(|_| enclosed));
        let needs_escape = |c: char| {
            if doubles_quotes {
                Some(c) == encloser
            } else {
                Some(c) == escape || encloser.map_or(delimiters.contains(&c), |e| c == e)
            }
        };
        let mut rest = value;
        if let Some(escape) = if doubles_quotes { encloser } else { escape } {
            let mut copied = 0;
            for (at, _) in value.match_indices(needs_escape) {
                out.push_str(&value[copied..at]);
                out.push(escape);
                copied = at;
            }
            rest = &value[copied..];
        }
        out.push_str(rest);
        out.extend(encloser.filter(|_| enclosed));
        match encloser {
            _ if doubles_quotes || escape.is_some() => true,
            Some(_) if enclosed => !has_encloser,
            // Hadoop's readers end a line at a carriage return too.
            _ if line_terminator == '\n' && value.contains('\r') => false,
            Some(encloser) => !value.starts_with(encloser),
            None => !value.contains(delimiters),
        }
    }

    /// Hive cuts lines before it looks at escapes, so a line break is safe only as a letter.
    fn protect_for_hive(&self, value: &str, escape: char, out: &mut String) -> bool {
        for character in value.chars() {
            match character {
                '\n' if self.layout.escaped_line_breaks => out.extend([escape, 'n']),
                '\r' if self.layout.escaped_line_breaks => out.extend([escape, 'r']),
                _ if character == escape || character == self.layout.field_terminator => {
                    out.extend([escape, character])
                }
                _ => out.push(character),
            }
        }
        self.layout.escaped_line_breaks || !value.contains(['\n', '\r'])
    }

    fn emit(&mut self, columns: &[BinaryArray], rows: usize) -> Result<Vec<Bytes>> {
        let length = |row| columns.iter().map(|column| column.value(row).len() + 1).sum::<usize>();
        let is_large =
            columns.iter().map(|column| column.value_data().len() + rows).sum::<usize>() > MAX_WRITTEN_RECORD_BYTES;
        if is_large && (0..rows).any(|row| length(row) > MAX_WRITTEN_RECORD_BYTES) {
            return Err(Error::Unsupported("a row takes more than 1 GiB as text; Parquet and Avro hold it".to_owned()));
        }
        let chunks = [std::mem::take(&mut self.header), self.weave(columns, rows)];
        let chunks = chunks.into_iter().filter(|chunk| !chunk.is_empty());
        chunks.map(|chunk| Ok(self.compressor.push(chunk)?.into())).collect()
    }

    fn weave(&self, columns: &[BinaryArray], rows: usize) -> Vec<u8> {
        let between = self.layout.field_terminator.to_string().into_bytes();
        let end =
            if self.layout.csv { "\r\n".to_owned() } else { self.layout.line_terminator.to_string() }.into_bytes();
        let columns: Vec<_> = columns.iter().map(|column| (column.value_offsets(), column.value_data())).collect();
        let field_bytes: usize = columns.iter().map(|(offsets, _)| (offsets[rows] - offsets[0]) as usize).sum();
        // A cursor stays in a register, which a vector's length does not.
        let mut out = vec![0; field_bytes + rows * (columns.len() * between.len() + end.len()) + SHORT];
        let mut at = 0;
        for row in 0..rows {
            for (offsets, data) in &columns {
                let (field, length) = (&data[offsets[row] as usize..], (offsets[row + 1] - offsets[row]) as usize);
                match field.first_chunk::<SHORT>() {
                    Some(block) if length <= SHORT => out[at..][..SHORT].copy_from_slice(block),
                    _ => out[at..][..length].copy_from_slice(&field[..length]),
                }
                at += length;
                match between[..] {
                    [byte] => out[at] = byte,
                    _ => out[at..][..between.len()].copy_from_slice(&between),
                }
                at += between.len();
            }
            at -= if columns.is_empty() { 0 } else { between.len() };
            out[at..][..end.len()].copy_from_slice(&end);
            at += end.len();
        }
        out.truncate(at);
        out
    }
}

impl Encoder for Writer {
    fn write(&mut self, batch: &RecordBatch, losses: &mut Losses) -> Result<Vec<Bytes>> {
        let columns = batch.columns().iter().enumerate().map(|(index, array)| self.fields(index, array, losses));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        self.emit(&columns, batch.num_rows())
    }

    fn finish(mut self: Box<Self>) -> Result<Vec<Bytes>> {
        Ok(vec![self.compressor.push(self.header)?.into(), self.compressor.finish()?.into()])
    }
}

/// Writes whole records as they stood in another file of the same layout. They come as one binary column.
pub struct Verbatim(pub Writer);

impl Encoder for Verbatim {
    fn write(&mut self, batch: &RecordBatch, _: &mut Losses) -> Result<Vec<Bytes>> {
        let records = batch.columns().iter().filter_map(|array| array.as_binary_opt().cloned());
        self.0.emit(&records.collect::<Vec<_>>(), batch.num_rows())
    }

    fn finish(self: Box<Self>) -> Result<Vec<Bytes>> {
        Box::new(self.0).finish()
    }
}
