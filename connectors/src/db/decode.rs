//! Building Arrow arrays a column at a time.
//!
//! Each database first locates the fields of a chunk's rows. A [`Decoder`], chosen once per column, then runs one
//! tight loop over that column's [`Cells`], with no dispatch per value.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, NullBufferBuilder, PrimitiveArray, StringArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Decimal128Type, TimeUnit, TimestampMicrosecondType};

/// Where a field lies in its chunk.
#[derive(Clone, Copy)]
pub struct Span {
    start: u32,
    len: u32,
}

impl Span {
    pub const NULL: Self = Self { start: u32::MAX, len: u32::MAX };

    #[inline]
    pub fn new(start: usize, len: usize) -> Self {
        Self { start: start as u32, len: len as u32 }
    }

    #[inline]
    pub fn start(self) -> usize {
        self.start as usize
    }

    #[inline]
    pub fn of(self, data: &[u8]) -> Option<&[u8]> {
        // NULL lies beyond any chunk, so one bounds check serves for both.
        data.get(self.start as usize..self.start as usize + self.len as usize)
    }
}

/// One column of a chunk.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub data: &'a [u8],
    pub spans: &'a [Span],
}

impl<'a> Cells<'a> {
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = Option<&'a [u8]>> {
        self.spans.iter().map(move |span| span.of(self.data))
    }
}

/// A value that its column's form cannot hold.
#[derive(Debug, Clone)]
pub struct BadValue {
    pub value: String,
    /// Completes "the value ...".
    pub reason: &'static str,
    pub zero_date: bool,
}

impl BadValue {
    #[cold]
    pub fn new(value: impl ToString, reason: &'static str) -> Box<Self> {
        Box::new(Self { value: value.to_string(), reason, zero_date: false })
    }

    #[cold]
    pub(crate) fn malformed(bytes: &[u8]) -> Box<Self> {
        Self::new(bytes[..bytes.len().min(64)].escape_ascii(), "does not have the form of its type")
    }
}

pub type ValueResult<T> = Result<T, Box<BadValue>>;

/// The bad values of one kind in one column of a batch, where they now read as NULL.
#[derive(Debug, Clone)]
pub struct BadValues {
    pub first_row: usize,
    pub first: BadValue,
    pub count: u64,
}

#[derive(Default)]
pub struct BadValueLog(pub Vec<BadValues>);

impl BadValueLog {
    #[cold]
    pub fn note(&mut self, row: usize, bad_value: BadValue) {
        match self.0.iter_mut().find(|bad| bad.first.zero_date == bad_value.zero_date) {
            Some(bad) => bad.count += 1,
            None => self.0.push(BadValues { first_row: row, first: bad_value, count: 1 }),
        }
    }
}

type Decode = dyn Fn(Cells<'_>, &mut BadValueLog) -> ArrayRef + Send + Sync;

#[derive(Clone)]
pub struct Decoder {
    pub data_type: DataType,
    decode: Arc<Decode>,
}

impl Decoder {
    pub fn new(
        data_type: DataType,
        decode: impl Fn(Cells<'_>, &mut BadValueLog) -> ArrayRef + Send + Sync + 'static,
    ) -> Self {
        Self { data_type, decode: Arc::new(decode) }
    }

    pub fn decode(&self, cells: Cells<'_>, bad_values: &mut BadValueLog) -> ArrayRef {
        (self.decode)(cells, bad_values)
    }

    pub fn primitive<T: ArrowPrimitiveType>(
        parse: impl Fn(&[u8]) -> ValueResult<T::Native> + Send + Sync + 'static,
    ) -> Self {
        Self::typed::<T>(T::DATA_TYPE, None, parse)
    }

    pub fn decimal(
        precision: u8,
        scale: u8,
        parse: impl Fn(&[u8]) -> ValueResult<i128> + Send + Sync + 'static,
    ) -> Self {
        Self::typed::<Decimal128Type>(DataType::Decimal128(precision, scale as i8), None, parse)
    }

    /// `instant` tells a moment in time from the reading of a wall clock.
    pub fn timestamp(
        instant: bool,
        for_zero_date: Option<i64>,
        parse: impl Fn(&[u8]) -> ValueResult<i64> + Send + Sync + 'static,
    ) -> Self {
        let data_type = DataType::Timestamp(TimeUnit::Microsecond, instant.then(|| "UTC".into()));
        Self::typed::<TimestampMicrosecondType>(data_type, for_zero_date, parse)
    }

    pub fn typed<T: ArrowPrimitiveType>(
        data_type: DataType,
        for_zero_date: Option<T::Native>,
        parse: impl Fn(&[u8]) -> ValueResult<T::Native> + Send + Sync + 'static,
    ) -> Self {
        Self::new(data_type.clone(), move |cells, bad_values| {
            let mut absent = Vec::new();
            let values: Vec<T::Native> = (cells.iter().enumerate())
                .map(|(row, cell)| {
                    let stand_in = match cell.map(&parse) {
                        Some(Ok(value)) => return value,
                        None => None,
                        Some(Err(bad_value)) => {
                            let stand_in = for_zero_date.filter(|_| bad_value.zero_date);
                            bad_values.note(row, *bad_value);
                            stand_in
                        }
                    };
                    stand_in.unwrap_or_else(|| {
                        absent.push(row);
                        T::Native::default()
                    })
                })
                .collect();
            let nulls = nulls(values.len(), &absent);
            Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(data_type.clone()))
        })
    }

    pub fn boolean(parse: impl Fn(&[u8]) -> ValueResult<bool> + Send + Sync + 'static) -> Self {
        Self::new(DataType::Boolean, move |cells, bad_values| {
            let values = cells.iter().enumerate();
            let values =
                values.map(|(row, cell)| parse(cell?).map_err(|bad_value| bad_values.note(row, *bad_value)).ok());
            Arc::new(values.collect::<BooleanArray>())
        })
    }

    /// The field's bytes, which should be UTF-8.
    pub fn text() -> Self {
        Self::new(DataType::Utf8, |cells, bad_values| as_text(concatenate(cells), bad_values))
    }

    pub fn binary() -> Self {
        Self::new(DataType::Binary, |cells, _| Arc::new(concatenate(cells)))
    }

    pub fn bytes(write: impl Fn(&[u8], &mut Vec<u8>) -> ValueResult<()> + Send + Sync + 'static) -> Self {
        Self::new(DataType::Binary, move |cells, bad_values| Arc::new(gather(cells, bad_values, &write)))
    }

    /// Text that `write` makes from the field.
    pub fn formatted(write: impl Fn(&[u8], &mut Vec<u8>) -> ValueResult<()> + Send + Sync + 'static) -> Self {
        Self::new(DataType::Utf8, move |cells, bad_values| as_text(gather(cells, bad_values, &write), bad_values))
    }
}

/// One check of the whole column; values are looked at singly only to find the culprit.
fn as_text(bytes: BinaryArray, bad_values: &mut BadValueLog) -> ArrayRef {
    Arc::new(StringArray::try_from_binary(bytes.clone()).unwrap_or_else(|_| valid_text(&bytes, bad_values)))
}

/// A chunk is shorter than 2 GiB, so the offsets fit.
fn concatenate(cells: Cells<'_>) -> BinaryArray {
    /// A copy of fixed length is a few instructions, where one of any length is a call.
    const SHORT: usize = 48;
    let bytes: usize = cells.iter().map(|cell| cell.map_or(0, <[u8]>::len)).sum();
    let (mut values, mut absent) = (Vec::with_capacity(bytes + SHORT), Vec::new());
    let mut offsets = Vec::with_capacity(cells.spans.len() + 1);
    offsets.push(0);
    offsets.extend(cells.spans.iter().enumerate().map(|(row, span)| {
        let block = cells.data.get(span.start()..).and_then(<[u8]>::first_chunk::<SHORT>);
        match (block.filter(|_| span.len as usize <= SHORT), span.of(cells.data)) {
            (Some(block), _) => {
                values.extend_from_slice(block);
                values.truncate(values.len() - SHORT + span.len as usize);
            }
            (None, Some(value)) => values.extend_from_slice(value),
            (None, None) => absent.push(row),
        }
        values.len() as i32
    }));
    BinaryArray::new(OffsetBuffer::new(offsets.into()), values.into(), nulls(cells.spans.len(), &absent))
}

fn gather(
    cells: Cells<'_>,
    bad_values: &mut BadValueLog,
    write: impl Fn(&[u8], &mut Vec<u8>) -> ValueResult<()>,
) -> BinaryArray {
    let mut values = Vec::with_capacity(cells.iter().map(|cell| cell.map_or(0, <[u8]>::len)).sum());
    let mut offsets = Vec::with_capacity(cells.spans.len() + 1);
    let mut absent = Vec::new();
    offsets.push(0);
    offsets.extend(cells.iter().enumerate().map(|(row, cell)| {
        let start = values.len();
        let written = cell.map(|bytes| {
            write(bytes, &mut values)?;
            i32::try_from(values.len()).map_err(|_| BadValue::new("...", "is longer than 2 GiB"))
        });
        match written {
            Some(Ok(end)) => return end,
            Some(Err(bad_value)) => bad_values.note(row, *bad_value),
            None => {}
        }
        values.truncate(start);
        absent.push(row);
        start as i32
    }));
    BinaryArray::new(OffsetBuffer::new(offsets.into()), values.into(), nulls(cells.spans.len(), &absent))
}

#[cold]
fn valid_text(bytes: &BinaryArray, bad_values: &mut BadValueLog) -> StringArray {
    let check = |(row, value): (usize, Option<_>)| {
        let value: &[u8] = value?;
        let bad_value = || *BadValue::new(value[..value.len().min(64)].escape_ascii(), "is not valid UTF-8");
        str::from_utf8(value).map_err(|_| bad_values.note(row, bad_value())).ok().map(str::to_owned)
    };
    bytes.iter().enumerate().map(check).collect()
}

/// `absent` is in ascending order.
pub fn nulls(rows: usize, absent: &[usize]) -> Option<arrow::buffer::NullBuffer> {
    let mut builder = NullBufferBuilder::new(rows);
    for &row in absent {
        builder.append_n_non_nulls(row - builder.len());
        builder.append_null();
    }
    builder.append_n_non_nulls(rows - builder.len());
    builder.finish()
}

#[inline]
pub fn exactly<const N: usize>(bytes: &[u8]) -> ValueResult<[u8; N]> {
    bytes.try_into().map_err(|_| BadValue::malformed(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_cut_between_two_values_is_found() {
        let spans = [Span::new(0, 2), Span::new(2, 1), Span::NULL, Span::new(3, 1)];
        let mut bad_values = BadValueLog::default();
        let array = Decoder::text().decode(Cells { data: "aéb".as_bytes(), spans: &spans }, &mut bad_values);
        assert_eq!(array.as_ref(), &StringArray::from(vec![None, None, None, Some("b")]));
        assert_eq!((bad_values.0[0].first_row, bad_values.0[0].count), (0, 2));
    }
}
