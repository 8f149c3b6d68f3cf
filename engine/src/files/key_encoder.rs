//! Formatting some of a target's columns alike, whether they come from the source or from its files.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray};
use arrow::compute::{max, min};
use arrow::datatypes::{DataType, Int64Type};
use futures::stream::BoxStream;
use sqarrow_formats::Losses;
use sqarrow_formats::column::is_string;
use sqarrow_formats::text::formatter::Formatter;
use sqarrow_formats::text::{Record, Records};

use super::shape::Shape;
use crate::files::read::{Listed, StoredRows, read_stored};
use crate::values::keys::{KeyRange, Rank, Texts};
use crate::values::losses::LossCounter;
use crate::{Error, Format, LossKind, Result, TextLayout};

pub struct KeyEncoder {
    pub shape: Arc<Shape>,
    /// Positions in the shape's input.
    pub columns: Vec<usize>,
}

impl KeyEncoder {
    pub fn name(&self, index: usize) -> &str {
        self.shape.stored_name(self.columns[index])
    }

    /// `arrays` has a native array for each of the columns, or for the first few.
    pub fn of_source(&self, arrays: &[ArrayRef], losses: &mut Losses) -> Result<Texts> {
        let shape = &self.shape;
        let to_text = |(index, (array, &column)): (usize, (&ArrayRef, &usize))| match &shape.output.format {
            _ if shape.in_paths.contains(&column) => {
                Ok(shape.partition_values(array, column, &mut Losses::default())?.into())
            }
            Format::Text(layout) => {
                let values = shape.fit(array, column, index, losses)?;
                self.as_written(&values, column, layout, |row| losses.note(LossKind::NullMarkerInValue, index, row))
            }
            _ => Texts::format(&shape.convert_column(array, column, index, losses)?),
        };
        let columns = arrays.iter().zip(&self.columns).enumerate().map(to_text).collect::<Result<_>>()?;
        Ok(self.texts(columns, arrays.first().map_or(0, |array| array.len())))
    }

    /// Of a native array of the first column.
    pub fn range(&self, array: &ArrayRef) -> Result<Option<KeyRange>> {
        if !array.data_type().is_integer() || array.null_count() > 0 {
            return Ok(self.of_source(std::slice::from_ref(array), &mut Losses::default())?.range(self.name(0)));
        }
        let numbers = arrow::compute::cast(array, &DataType::Int64)?;
        let ends = min(numbers.as_primitive::<Int64Type>()).zip(max(numbers.as_primitive::<Int64Type>()));
        let column = self.name(0).to_owned();
        Ok(ends.map(|(least, greatest)| KeyRange {
            column,
            least: Rank::Number(least),
            greatest: Rank::Number(greatest),
        }))
    }

    /// What a reader of the text gets back. `on_null` hears of each row whose value becomes NULL.
    fn as_written(
        &self,
        array: &ArrayRef,
        column: usize,
        layout: &TextLayout,
        mut on_null: impl FnMut(usize),
    ) -> Result<BinaryArray> {
        let is_string = is_string(self.shape.input.field(column));
        let formatter = Formatter::of(layout, self.shape.zone.clone());
        let mut values = if is_string { formatter.column(array)? } else { formatter.number_column(array)? };
        if let Some(replacement) = layout.hive_replacement.as_ref().filter(|_| is_string) {
            let replace = |value| String::from_utf8_lossy(value).replace(['\n', '\r', '\x01'], replacement);
            values = values.iter().map(|value| value.map(replace)).collect();
        }
        let marker = layout.null_marker(is_string).as_bytes();
        let mut is_value = |row, value| {
            let is_null = !layout.tells_null_apart() && value == marker;
            if is_null {
                on_null(row);
            }
            !is_null
        };
        Ok(values.iter().enumerate().map(|(row, value)| value.filter(|&value| is_value(row, value))).collect())
    }

    pub fn of_file(self: &Arc<Self>, listed: &Listed) -> BoxStream<'static, Result<Texts>> {
        let (encoder, partitions) = (self.clone(), listed.partitions.clone());
        let fields: Vec<_> = self.columns.iter().filter_map(|&column| self.shape.field_of(column)).collect();
        read_stored(listed, &self.shape, fields, move |rows| {
            let shape = &encoder.shape;
            let mut typed = if let StoredRows::Typed(batch) = &rows { batch.columns() } else { &[] }.iter();
            let to_text = |&column: &usize| match (shape.field_of(column), &rows, &shape.output.format) {
                (Some(field), StoredRows::Text(run), Format::Text(layout)) => {
                    Ok(fields_of(run, field, layout, is_string(shape.input.field(column))))
                }
                (Some(_), ..) if let Some(array) = typed.next() => Texts::format(array),
                _ => {
                    let place = shape.in_paths.iter().position(|&in_path| in_path == column);
                    let value = place.and_then(|place| partitions.get(place)?.1.as_deref());
                    Ok(std::iter::repeat_n(value, rows.len()).collect())
                }
            };
            Ok(encoder.texts(encoder.columns.iter().map(to_text).collect::<Result<_>>()?, rows.len()))
        })
    }

    /// Refuses a key that has lost digits or characters. Two that are stored alike would later take each other's rows away.
    pub fn check_is_exact(&self, counter: &LossCounter) -> Result<()> {
        use LossKind::{HiveDelimitersChanged, RoundedToColumn, RoundedToFloat, TimeCutToMillis};
        let is_of_key =
            |name: &String| self.columns.iter().any(|&column| self.shape.input.field(column).name() == name);
        let is_changed = |kind: &LossKind| {
            matches!(kind, HiveDelimitersChanged | RoundedToColumn | RoundedToFloat | TimeCutToMillis)
        };
        match counter.counts().into_iter().find(|((name, kind), _)| is_of_key(name) && is_changed(kind)) {
            Some(((name, _), count)) => Err(Error::data(
                format!(
                    "{count} value(s) of the merge key `{name}` cannot be stored exactly, so rows could be taken for each other"
                ),
                "store that column in a type that holds it, such as text, or merge by another key",
            )),
            None => Ok(()),
        }
    }

    fn texts(&self, columns: Vec<BinaryArray>, rows: usize) -> Texts {
        let are_strings = self.columns.iter().map(|&column| is_string(self.shape.input.field(column)));
        Texts { columns: columns.into_iter().zip(are_strings).collect(), rows }
    }
}

fn fields_of(run: &Records, field: usize, layout: &TextLayout, is_string: bool) -> BinaryArray {
    let marker = layout.null_marker(is_string).as_bytes();
    let value = |record: &Record| {
        run.field(record, field).filter(|&(bytes, enclosed)| bytes != marker || (enclosed && layout.tells_null_apart()))
    };
    run.records.iter().map(|record| value(record).map(|(bytes, _)| bytes)).collect()
}
