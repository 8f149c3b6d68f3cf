//! Lists, structs and maps, for the columns that hold them otherwise than as JSON.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, ListArray, StringArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Float32Type};
use jiff::tz::TimeZone;
use sqarrow_formats::extension::Extension;
use sqarrow_formats::text::formatter::Formatter;
use sqarrow_formats::{Error, Result, json, scalar};

use super::exact::prints_as;
use super::{Family, Findings, Fitter, Mismatch, ValueError, refuse, to_json};
use crate::db::write::{Kind, TargetColumn, push_quoted};

/// The decimal digits that every 16-bit float keeps.
const HALF_DIGITS: u32 = 3;

/// Whether the column can hold values of this nested type.
pub fn suits(from: &DataType, column: &TargetColumn) -> bool {
    match (from, &column.kind) {
        (_, Kind::Json) => true,
        (DataType::List(item), Kind::Array { element, .. }) => {
            let item = item.data_type();
            !item.is_nested() || suits(item, element) || suits(item, column)
        }
        (DataType::List(item), Kind::Vector { .. }) => !item.data_type().is_nested(),
        (DataType::Map(entries, _), Kind::KeyValue) => {
            matches!(entries.data_type(), DataType::Struct(pair) if pair.iter().all(|part| !part.data_type().is_nested()))
        }
        _ => Family::of_column(column) == Family::Text,
    }
}

/// With any number of dimensions.
pub fn is_list_of_scalars(data_type: &DataType) -> bool {
    matches!(data_type, DataType::List(item) if !item.data_type().is_nested() || is_list_of_scalars(item.data_type()))
}

/// As text or bytes, for any column but an array.
pub fn adapt(
    fitter: Fitter<'_>,
    array: &ArrayRef,
    field: &Field,
    column: &TargetColumn,
    found: &mut Findings,
) -> Result<ArrayRef> {
    match &column.kind {
        _ if !suits(array.data_type(), column) => Ok(refuse(array, column, Mismatch::OtherType, found)),
        Kind::Vector { element } => vector(fitter, array, element, column, found),
        Kind::KeyValue => key_values(array, &fitter.parsing.zone, found),
        _ if Extension::of(field) == Some(Extension::Union) => Ok(Arc::new(union_text(array, &fitter.parsing.zone)?)),
        _ if is_list_of_scalars(array.data_type()) => Ok(Arc::new(array_text(array, &fitter.parsing.zone)?)),
        _ => to_json(array, field, found),
    }
}

/// Each value of a union as its branch has it in a column of text, so that a string gains no quotes.
pub fn union_text(array: &ArrayRef, zone: &TimeZone) -> Result<StringArray> {
    let no_union = || Error::Unsupported("it is no union".to_owned());
    let branches = array.as_struct_opt().ok_or_else(no_union)?;
    let texts = |(values, field): (&ArrayRef, &FieldRef)| match values.data_type().is_nested() {
        true => Ok(json::encode(values, Extension::of(field).as_ref())?.texts),
        false => scalar::strings(values, Extension::of(field).as_ref(), zone),
    };
    let branches = branches.columns().iter().zip(branches.fields()).map(texts).collect::<Result<Vec<_>>>()?;
    let chosen =
        |row| branches.iter().find(|texts| array.is_valid(row) && texts.is_valid(row)).map(|texts| texts.value(row));
    Ok((0..array.len()).map(chosen).collect())
}

/// A list array's items, without those that a slice has left out.
struct Items<'a> {
    lists: &'a ListArray,
    field: &'a FieldRef,
    values: ArrayRef,
    offsets: OffsetBuffer<i32>,
}

impl<'a> Items<'a> {
    fn of(array: &'a ArrayRef) -> Result<Self> {
        let DataType::List(field) = array.data_type() else {
            return Err(Error::Unsupported("it is no list".to_owned()));
        };
        let lists = array.as_list::<i32>();
        let first = lists.value_offsets()[0] as usize;
        let count = lists.value_offsets()[lists.len()] as usize - first;
        let offsets = OffsetBuffer::from_lengths(lists.offsets().lengths());
        Ok(Self { lists, field, values: lists.values().slice(first, count), offsets })
    }

    /// The items of each row, or `None` for NULL.
    fn rows(&self) -> impl Iterator<Item = Option<Range<usize>>> {
        let range = |row: usize| self.offsets[row] as usize..self.offsets[row + 1] as usize;
        (0..self.lists.len()).map(move |row| self.lists.is_valid(row).then(|| range(row)))
    }

    /// Notes what was found among the items under their rows.
    fn pass_on(&self, within: Findings, found: &mut Findings) {
        // A NULL list may have items, which are not its values.
        let row = |item: usize| {
            Some(self.offsets.partition_point(|&start| start as usize <= item) - 1)
                .filter(|&row| self.lists.is_valid(row))
        };
        found.errors.extend(within.errors.into_iter().filter_map(|(item, error)| Some((row(item)?, error))));
        found.mismatches.extend(within.mismatches.into_iter().filter_map(|(item, other)| Some((row(item)?, other))));
    }
}

/// PostgreSQL's array, with each element judged as a column of its type would judge it.
pub fn array(
    fitter: Fitter<'_>,
    lists: &ArrayRef,
    element: &TargetColumn,
    delimiter: char,
    found: &mut Findings,
) -> Result<ArrayRef> {
    let items = Items::of(lists)?;
    let mut within = Findings::default();
    let takes_lists = matches!(element.kind, Kind::Json | Kind::Vector { .. } | Kind::Array { .. });
    let inner = items.values.as_list_opt::<i32>().filter(|_| !takes_lists);
    let texts = match inner {
        Some(_) => array(fitter, &items.values, element, delimiter, &mut within)?,
        None => fitter.typed(&items.values, items.field, element, &mut within)?,
    };
    items.pass_on(within, found);
    let texts = texts.as_string::<i32>();
    let literal = |(row, range): (usize, Option<Range<usize>>)| {
        let range = range?;
        // The server would store `{{},{}}` as `{}`.
        let is_uneven = |inner: &ListArray| {
            let length = |item| if inner.is_valid(item) { inner.value_length(item) } else { 0 };
            range.clone().any(|item| length(item) == 0 || length(item) != length(range.start))
        };
        found.mismatches.extend(inner.is_some_and(is_uneven).then_some((row, Mismatch::NotRectangular)));
        let mut out = String::from('{');
        for item in range.clone() {
            out.extend((item > range.start).then_some(delimiter));
            match inner {
                Some(_) => out.push_str(texts.value(item)),
                None => write_quoted(texts, item, &mut out),
            }
        }
        Some(out + "}")
    };
    Ok(Arc::new(items.rows().enumerate().map(literal).collect::<StringArray>()))
}

/// As both arrays and `hstore` quote a value.
fn write_quoted(texts: &StringArray, index: usize, out: &mut String) {
    if texts.is_null(index) {
        return out.push_str("NULL");
    }
    push_quoted(texts.value(index), out);
}

/// Lists of scalars as PostgreSQL prints its arrays.
pub fn array_text(lists: &ArrayRef, zone: &TimeZone) -> Result<StringArray> {
    fn with_texts(array: &ArrayRef, field: Option<&Field>, zone: &TimeZone) -> Result<ArrayRef> {
        Ok(match array.data_type() {
            DataType::List(_) => {
                let Items { lists, field, values, offsets } = Items::of(array)?;
                let values = with_texts(&values, Some(field), zone)?;
                let item = Arc::new(Field::new_list_field(values.data_type().clone(), true));
                Arc::new(ListArray::try_new(item, offsets, values, lists.nulls().cloned())?)
            }
            DataType::Boolean => array.clone(),
            _ => Arc::new(scalar::strings(array, field.and_then(Extension::of).as_ref(), zone)?),
        })
    }
    Formatter::plain().strings(&with_texts(lists, None, zone)?)
}

/// `element` is the type of the floats that the column keeps.
fn vector(
    fitter: Fitter<'_>,
    lists: &ArrayRef,
    element: &DataType,
    column: &TargetColumn,
    found: &mut Findings,
) -> Result<ArrayRef> {
    let items = Items::of(lists)?;
    let mut within = Findings::default();
    let single = TargetColumn::new(String::new(), String::new(), DataType::Float32, DataType::Float32);
    let singles = fitter.typed(&items.values, items.field, &single, &mut within)?;
    let floats = singles.as_primitive::<Float32Type>();
    let is_missing = |&item: &usize| items.values.is_null(item) || !floats.value(item).is_finite();
    within.mismatches.extend((0..floats.len()).filter(is_missing).map(|item| (item, Mismatch::NotVector)));
    if column.data_type == DataType::Binary {
        items.pass_on(within, found);
        let bytes = |range: Range<usize>| range.flat_map(|item| floats.value(item).to_le_bytes()).collect::<Vec<_>>();
        return Ok(Arc::new(items.rows().map(|range| range.map(bytes)).collect::<BinaryArray>()));
    }
    let texts = Formatter::plain().strings(floats)?;
    if element == &DataType::Float16 {
        let halves = cast(&cast(floats, element)?, &DataType::Float32)?;
        let halves = halves.as_primitive::<Float32Type>();
        let is_kept = |item: usize| {
            let (half, float) = (halves.value(item), floats.value(item));
            half == float || (half.abs() > 1e-4 && prints_as(half.into(), texts.value(item), HALF_DIGITS))
        };
        within
            .errors
            .extend((0..floats.len()).filter(|&item| !is_kept(item)).map(|item| (item, ValueError::TooPrecise)));
    }
    items.pass_on(within, found);
    let text = |range: Range<usize>| format!("[{}]", range.map(|item| texts.value(item)).collect::<Vec<_>>().join(","));
    Ok(Arc::new(items.rows().map(|range| range.map(text)).collect::<StringArray>()))
}

/// A map as `hstore`.
fn key_values(array: &ArrayRef, zone: &TimeZone, found: &mut Findings) -> Result<ArrayRef> {
    let maps = array.as_map();
    let (key_field, value_field) = maps.entries_fields();
    let keys = scalar::strings(maps.keys(), Extension::of(key_field).as_ref(), zone)?;
    let values = scalar::strings(maps.values(), Extension::of(value_field).as_ref(), zone)?;
    let mut text = |row: usize| {
        let (mut out, mut seen) = (String::new(), HashSet::new());
        for entry in maps.value_offsets()[row] as usize..maps.value_offsets()[row + 1] as usize {
            found.mismatches.extend((!seen.insert(keys.value(entry))).then_some((row, Mismatch::RepeatedKey)));
            out.push_str(if out.is_empty() { "" } else { "," });
            write_quoted(&keys, entry, &mut out);
            out.push_str("=>");
            write_quoted(&values, entry, &mut out);
        }
        out
    };
    Ok(Arc::new((0..maps.len()).map(|row| maps.is_valid(row).then(|| text(row))).collect::<StringArray>()))
}
