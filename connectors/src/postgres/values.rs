//! Rows, and values in the binary format.

use std::sync::Arc;

use arrow::array::ListArray;
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field};

use super::wire::HEADER;
use crate::db::BadValue;
use crate::db::calendar::MICROS_PER_DAY;
use crate::db::decode::{BadValueLog, Cells, Decoder, Span, ValueResult, exactly, nulls};

/// PostgreSQL counts from the year 2000.
pub const EPOCH_DAY: i32 = 10_957;

/// Fills `spans`, column after column, from DataRow messages.
pub fn locate_fields(data: &[u8], rows: usize, spans: &mut [Span]) -> Option<()> {
    let columns = spans.len() / rows;
    let mut at = 0;
    for row in 0..rows {
        let count = data.get(at + HEADER..)?.first_chunk()?;
        if usize::from(u16::from_be_bytes(*count)) != columns {
            return None;
        }
        at += HEADER + 2;
        for span in spans[row..].iter_mut().step_by(rows) {
            *span = next_field(data, &mut at)?;
        }
    }
    (at == data.len()).then_some(())
}

#[inline]
fn next_field(data: &[u8], at: &mut usize) -> Option<Span> {
    let length = i32::from_be_bytes(*data.get(*at..)?.first_chunk()?);
    *at += 4;
    let Ok(length) = usize::try_from(length) else { return Some(Span::NULL) };
    *at += length;
    Some(Span::new(*at - length, length))
}

#[inline]
pub fn date(bytes: &[u8], non_finite: bool) -> ValueResult<i32> {
    match i32::from_be_bytes(exactly(bytes)?) {
        infinite @ (i32::MIN | i32::MAX) if non_finite => Ok(infinite),
        i32::MIN => Err(BadValue::new("-infinity", "is not a day of the calendar")),
        days => days.checked_add(EPOCH_DAY).ok_or_else(|| BadValue::new("infinity", "is not a day of the calendar")),
    }
}

#[inline]
pub fn timestamp(bytes: &[u8], non_finite: bool) -> ValueResult<i64> {
    match i64::from_be_bytes(exactly(bytes)?) {
        infinite @ (i64::MIN | i64::MAX) if non_finite => Ok(infinite),
        i64::MIN => Err(BadValue::new("-infinity", "is not a moment in time")),
        i64::MAX => Err(BadValue::new("infinity", "is not a moment in time")),
        micros => micros
            .checked_add(i64::from(EPOCH_DAY) * MICROS_PER_DAY)
            .ok_or_else(|| BadValue::new("after the year 294247", "is beyond a timestamp's range")),
    }
}

pub fn jsonb(bytes: &[u8], out: &mut Vec<u8>) -> ValueResult<()> {
    const VERSION: &[u8] = &[1];
    out.extend_from_slice(bytes.strip_prefix(VERSION).ok_or_else(|| BadValue::malformed(bytes))?);
    Ok(())
}

pub fn uuid(bytes: &[u8], out: &mut Vec<u8>) -> ValueResult<()> {
    for (index, byte) in exactly::<16>(bytes)?.into_iter().enumerate() {
        if matches!(index, 4 | 6 | 8 | 10) {
            out.push(b'-');
        }
        out.extend([byte >> 4, byte & 15].map(|nibble| b"0123456789abcdef"[usize::from(nibble)]));
    }
    Ok(())
}

/// Arrays of one dimension. The catalog does not say how many a column's arrays have, so each value is checked.
pub fn list(element: Decoder) -> Decoder {
    let field = Arc::new(Field::new("element", element.data_type.clone(), true));
    Decoder::new(DataType::List(field.clone()), move |cells, bad_values| {
        let (mut spans, mut offsets, mut absent) = (Vec::new(), vec![0], Vec::new());
        for (row, span) in cells.spans.iter().enumerate() {
            let before = spans.len();
            let located = span.of(cells.data).map(|bytes| locate_elements(bytes, span.start(), &mut spans));
            if !matches!(located, Some(Ok(()))) {
                spans.truncate(before);
                absent.push(row);
            }
            if let Some(Err(bad_value)) = located {
                bad_values.note(row, *bad_value);
            }
            offsets.push(spans.len() as i32);
        }
        let mut element_flaws = BadValueLog::default();
        let values = element.decode(Cells { data: cells.data, spans: &spans }, &mut element_flaws);
        for mut bad in element_flaws.0 {
            bad.first_row = offsets.partition_point(|&start| start as usize <= bad.first_row) - 1;
            bad_values.0.push(bad);
        }
        let nulls = nulls(cells.spans.len(), &absent);
        Arc::new(ListArray::new(field.clone(), OffsetBuffer::new(offsets.into()), values, nulls))
    })
}

fn locate_elements(array: &[u8], array_start: usize, spans: &mut Vec<Span>) -> ValueResult<()> {
    let word = |index: usize| {
        array.as_chunks().0.get(index).map(|word| i32::from_be_bytes(*word)).ok_or_else(|| BadValue::malformed(array))
    };
    // The words are: dimensions, flags, element type, then a length and a lower bound for each dimension.
    match word(0)? {
        0 => return Ok(()),
        1 if word(4)? == 1 => {}
        1 => return Err(BadValue::new(format!("[{}:...]={{...}}", word(4)?), "is an array that does not start at 1")),
        _ => {
            return Err(BadValue::new(
                "{{...},...}",
                "is an array of more than one dimension, which a list cannot hold",
            ));
        }
    }
    let mut at = 20;
    for _ in 0..word(3)? {
        let span =
            next_field(array, &mut at).filter(|_| at <= array.len()).ok_or_else(|| BadValue::malformed(array))?;
        spans.push(span.of(array).map_or(Span::NULL, |bytes| Span::new(array_start + span.start(), bytes.len())));
    }
    Ok(())
}
