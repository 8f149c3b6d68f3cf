//! Bringing a file's typed value to a column with its meaning.
//!
//! Only the pairs of types that are listed here go on to [`fit`], which judges each value. In any other pair a value's
//! text could mean something else to the column, as `90` does to an interval and `12` to bytes, so only NULL passes.

mod axes;
mod bits;
mod bytes;
mod exact;
mod geometry;
mod nested;
mod times;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field};
use jiff::tz::TimeZone;
use sqarrow_formats::column::jdbc_type;
use sqarrow_formats::extension::Extension;
use sqarrow_formats::text::notation::{is_unclear_interval, without_zero_fraction};
use sqarrow_formats::text::parse::Parsing;
use sqarrow_formats::{Result, from_millis, json, marks, scalar, type_names};

pub use axes::with_longitude_first;
pub(crate) use exact::changes_as_float;
pub use exact::{ValueError, ValueErrors, fit, is_number};
pub use geometry::{SRID_IN_VALUES, with_srids};

use crate::db::write::{Kind, TargetColumn};
use crate::db::{EpochUnit, EpochUnits, jdbc, metadata};

/// Why a value's type or shape does not suit a column, whatever its digits are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mismatch {
    OtherType,
    /// A number for a column of times.
    NoUnit,
    /// Digits such as `101`, for a column that takes the number of its bits.
    BitsOrNumber,
    UnclearInterval,
    /// An interval for a column of durations.
    HasMonths,
    RepeatedKey,
    NotRectangular,
    NotVector,
    /// PostgreSQL's `{1,2}` for a column of JSON.
    ArrayAsText,
    NotGeometry,
    UnknownCrs,
}

/// What is wrong with a column's values, by row.
#[derive(Default)]
pub struct Findings {
    pub errors: ValueErrors,
    pub mismatches: Vec<(usize, Mismatch)>,
}

/// What says how values are to be read, besides their types.
#[derive(Clone, Copy)]
pub struct Fitter<'a> {
    pub parsing: &'a Parsing,
    pub epoch_units: &'a EpochUnits,
    pub assume_sqoop_millis: bool,
}

/// What a column or a value is, apart from its width.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    /// Booleans are among them.
    Number,
    /// A date or a timestamp.
    Moment,
    /// A time of day, a duration or an interval.
    Span,
    Text,
    Other,
}

impl Family {
    fn of_type(data_type: &DataType) -> Self {
        match data_type {
            DataType::Date32 | DataType::Timestamp(..) => Self::Moment,
            DataType::Utf8 => Self::Text,
            _ if data_type.is_temporal() => Self::Span,
            _ if data_type.is_numeric() || data_type == &DataType::Boolean => Self::Number,
            _ => Self::Other,
        }
    }

    fn of_column(column: &TargetColumn) -> Self {
        match column.kind {
            Kind::Number => Self::Number,
            Kind::Interval | Kind::TimeOfDay => Self::Span,
            Kind::Plain if column.limits.stores_floats => Self::Number,
            Kind::Plain => Self::of_type(&column.data_type),
            _ => Self::Other,
        }
    }

    fn is_time(self) -> bool {
        matches!(self, Self::Moment | Self::Span)
    }
}

/// Refuses, before a row moves, a field whose shape the column cannot keep.
pub fn check(field: &Field, column: &TargetColumn) -> crate::Result<()> {
    if matches!(column.kind, Kind::Json) && field.metadata().contains_key(marks::UNION_AS_TEXT) {
        return Err(crate::Error::new(
            format!(
                "field `{}` is a union of strings and other values, which is read as text, so column `{}` would not have their types in JSON",
                field.name(),
                column.name
            )).help("make the column text, or make each value a string of JSON with to_json in a [[transform]]"));
    }
    if !field.data_type().is_nested() || nested::suits(field.data_type(), column) {
        return Ok(());
    }
    let (name, sql_type) = (&column.name, &column.sql_type);
    Err(crate::Error::new(format!(
        "field `{}` is {}, which cannot go in column `{name}`, of type {sql_type}",
        field.name(),
        type_names::name(field.data_type())
    ))
    .help("make the column json, leave it out with [[columns]], or take the field's parts in a [[transform]]"))
}

impl Fitter<'_> {
    /// Returns the array in the form that is sent.
    pub fn typed(
        self,
        array: &ArrayRef,
        field: &Field,
        column: &TargetColumn,
        found: &mut Findings,
    ) -> Result<ArrayRef> {
        if let (DataType::List(_), Kind::Array { element, delimiter }) = (array.data_type(), &column.kind) {
            return nested::array(self, array, element, *delimiter, found);
        }
        let adapted = self.adapt(array, field, column, found)?;
        fit(&adapted, column, self.parsing, false, &mut found.errors)
    }

    /// The same for the fields of a text file. `field` is what a manifest or a header says of them.
    pub fn text(
        self,
        array: &ArrayRef,
        field: Option<&Field>,
        column: &TargetColumn,
        found: &mut Findings,
    ) -> Result<ArrayRef> {
        let texts = array.as_string::<i32>();
        field.into_iter().for_each(|field| find_arrays_as_text(texts, field, column, found));
        let bits = bits::reformat(self, texts, field, column, found);
        let numbers = bits.or_else(|| exact::whole_floats(texts, field?.data_type(), column));
        let texts = numbers.as_ref().unwrap_or(texts);
        let reformatted = match self.unit(column) {
            Some(unit) => times::from_epoch_text(texts, unit, column, self.parsing, found)?,
            None => bytes::reformat(texts, column, self.parsing)?,
        };
        self.check_intervals(&reformatted, column, found);
        fit(&(Arc::new(reformatted) as ArrayRef), column, self.parsing, true, &mut found.errors)
    }

    /// PostgreSQL would read `90` as seconds, and guess at other figures.
    fn check_intervals(self, texts: &StringArray, column: &TargetColumn, found: &mut Findings) {
        if !matches!(column.kind, Kind::Interval) {
            return;
        }
        let unclear = texts.iter().enumerate().filter(|(_, text)| text.is_some_and(is_unclear_interval));
        found.mismatches.extend(unclear.map(|(row, _)| (row, Mismatch::UnclearInterval)));
        if self.unit(column).is_none() && !self.assume_sqoop_millis {
            let is_count = |text: &str| text.trim().parse::<f64>().is_ok_and(|count| count.is_finite() && count != 0.0);
            let counts = texts.iter().enumerate().filter(|(_, text)| text.is_some_and(is_count));
            found.mismatches.extend(counts.map(|(row, _)| (row, Mismatch::NoUnit)));
        }
    }

    fn unit(self, column: &TargetColumn) -> Option<EpochUnit> {
        self.epoch_units
            .named(&column.name)
            .or(self.epoch_units.default.filter(|_| Family::of_column(column).is_time()))
    }

    /// Returns values of a type that [`fit`] converts to the column's without changing their meaning.
    fn adapt(self, array: &ArrayRef, field: &Field, column: &TargetColumn, found: &mut Findings) -> Result<ArrayRef> {
        let from = array.data_type();
        let to = Family::of_column(column);
        let extension = Extension::of(field);
        match (from, &column.kind) {
            (DataType::Binary, _) => return bytes::from_binary(array, field, column, found),
            (DataType::Utf8, Kind::Json) if extension == Some(Extension::Uuid) => return to_json(array, field, found),
            (DataType::Utf8, _) => {
                let texts = array.as_string::<i32>();
                find_arrays_as_text(texts, field, column, found);
                let adapted = match self.unit(column) {
                    Some(unit) => Arc::new(times::from_epoch_text(texts, unit, column, self.parsing, found)?),
                    None if let Some(bits) = bits::reformat(self, texts, Some(field), column, found) => Arc::new(bits),
                    None => bytes::from_strings(array, field, column, found),
                };
                adapted.as_string_opt().into_iter().for_each(|texts| self.check_intervals(texts, column, found));
                return Ok(adapted);
            }
            _ if from.is_numeric() && column.limits.holds_bits && to != Family::Number => {
                let numbers = scalar::strings(array, None, &TimeZone::UTC)?;
                return Ok(Arc::new(bits::reformat(self, &numbers, Some(field), column, found).unwrap_or(numbers)));
            }
            _ if from.is_numeric()
                && let Some(unit) = self.unit(column) =>
            {
                let times = times::from_epoch(array, unit, column, found)?;
                return self.adapt(&times, field, column, found);
            }
            (_, Kind::Json) => return to_json(array, field, found),
            _ if from.is_nested() => return nested::adapt(self, array, field, column, found),
            _ => {}
        }
        // Sqoop's own files have milliseconds, and not all of them say so.
        let is_undescribed_long = from == &DataType::Int64 && !field.metadata().contains_key(metadata::JDBC_TYPE);
        let is_sqoop_millis =
            is_undescribed_long && (self.assume_sqoop_millis || field.metadata().contains_key(marks::SQOOP_MILLIS));
        match (Family::of_type(from), to) {
            (Family::Number, Family::Number) if from == &DataType::Boolean && column.data_type == DataType::Utf8 => {
                Ok(cast(array, &DataType::Int8)?)
            }
            (Family::Number, Family::Number) | (_, Family::Text) => Ok(array.clone()),
            (Family::Span, _) if matches!(column.kind, Kind::TimeOfDay) => {
                times::with_offset(&times::to_micros(array, column, found)?, &self.parsing.zone)
            }
            (Family::Moment, Family::Moment) | (Family::Span, Family::Span) => times::to_micros(array, column, found),
            // As 20240102.
            (_, Family::Moment) if from.is_numeric() && !self.parsing.date_formats.is_empty() => {
                let texts = scalar::strings(array, None, &TimeZone::UTC)?;
                let digits = texts.iter().map(|text| text.map(without_zero_fraction));
                Ok(Arc::new(digits.collect::<StringArray>()))
            }
            _ if is_sqoop_millis && column.data_type.is_temporal() => {
                from_millis(array, &column.data_type, &self.parsing.zone)
            }
            _ if from.is_numeric() && to.is_time() => Ok(refuse(array, column, Mismatch::NoUnit, found)),
            _ => Ok(refuse(array, column, Mismatch::OtherType, found)),
        }
    }
}

/// Notes each value, and returns NULLs in their place.
fn refuse(array: &ArrayRef, column: &TargetColumn, mismatch: Mismatch, found: &mut Findings) -> ArrayRef {
    found.mismatches.extend((0..array.len()).filter(|&row| array.is_valid(row)).map(|row| (row, mismatch)));
    new_null_array(&column.data_type, array.len())
}

fn to_json(array: &ArrayRef, field: &Field, found: &mut Findings) -> Result<ArrayRef> {
    let json = json::encode(array, Extension::of(field).as_ref())?;
    found.mismatches.extend(json.repeated_keys.into_iter().map(|row| (row, Mismatch::RepeatedKey)));
    Ok(Arc::new(json.texts))
}

/// The empty array's text is JSON too, but an object.
fn find_arrays_as_text(texts: &StringArray, field: &Field, column: &TargetColumn, found: &mut Findings) {
    if matches!(column.kind, Kind::Json) && jdbc_type(field) == jdbc::ARRAY {
        let arrays = texts.iter().enumerate().filter(|(_, text)| text.is_some_and(|text| text.starts_with('{')));
        found.mismatches.extend(arrays.map(|(row, _)| (row, Mismatch::ArrayAsText)));
    }
}

/// Values of any type as the text that reads back as them. A list is PostgreSQL's array, unless `as_json` is set.
pub fn text_of(array: &ArrayRef, field: &Field, as_json: bool) -> Result<StringArray> {
    let extension = Extension::of(field);
    match (array.data_type(), &extension) {
        (DataType::Struct(_), Some(Extension::Union)) if !as_json => nested::union_text(array, &TimeZone::UTC),
        (from, _) if from.is_nested() && (as_json || !nested::is_list_of_scalars(from)) => {
            Ok(json::encode(array, extension.as_ref())?.texts)
        }
        (DataType::List(_), _) => nested::array_text(array, &TimeZone::UTC),
        (DataType::Binary, Some(Extension::Geometry { metadata })) => {
            let texts = geometry::to_text(array.as_binary(), metadata, &mut Findings::default());
            let plain = scalar::strings(array, None, &TimeZone::UTC)?;
            Ok(texts.iter().zip(&plain).map(|(text, plain)| text.or(plain)).collect())
        }
        _ => Ok(scalar::strings(array, extension.as_ref(), &TimeZone::UTC)?),
    }
}

impl Mismatch {
    /// The reason, and a remedy. `from` is the field's type.
    pub fn advice(self, from: &DataType, column: &TargetColumn) -> (String, String) {
        let TargetColumn { name, sql_type, .. } = column;
        let as_date = "; for a date such as 20240102, pass [[input-date-format]] yyyyMMdd";
        let (reason, help) = match self {
            Self::OtherType => (
                format!("is of type {}, which {sql_type} does not hold", type_names::name(from)),
                "convert it in a [[transform]], or change the column's type".to_owned(),
            ),
            Self::NoUnit => (
                format!("is a number, and nothing says which {sql_type} it stands for"),
                format!(
                    "name its unit, as in [[epoch-unit]] {name}=seconds (or millis, micros, nanos){}",
                    if Family::of_column(column) == Family::Moment { as_date } else { "" }
                ),
            ),
            Self::BitsOrNumber => (
                "may be a number, or bits as PostgreSQL writes them".to_owned(),
                format!(
                    "say which in a [[transform]]: CAST({name} AS DECIMAL(20, 0)) for a number, or 'b' || {name} for bits"
                ),
            ),
            Self::UnclearInterval => (
                "has a figure whose unit or sign is open, at which the server would guess".to_owned(),
                "write it as 1.5 hours, 2 days 05:00:00 or P2DT5H, as with replace() in a [[transform]]".to_owned(),
            ),
            Self::HasMonths => (
                format!("has months, which have no fixed length in {sql_type}"),
                "use a column of intervals, or of text".to_owned(),
            ),
            Self::RepeatedKey => (
                "has the same key twice, and one of the values would be lost".to_owned(),
                "correct the value, or make it a list with map_entries in a [[transform]]".to_owned(),
            ),
            Self::NotRectangular => (
                "has lists within it that are empty, NULL or of unequal lengths, which no array has".to_owned(),
                "make the column jsonb".to_owned(),
            ),
            Self::NotVector => {
                (format!("is not a list of finite numbers, as {sql_type} needs"), "correct the value".to_owned())
            }
            Self::ArrayAsText => (
                "is an array that was stored as text, and not JSON".to_owned(),
                "import it as Parquet or Avro with [[types]] native, which keep lists".to_owned(),
            ),
            Self::NotGeometry => ("is not well-known binary".to_owned(), "correct the value".to_owned()),
            Self::UnknownCrs => (
                "is in a coordinate system that has no EPSG code, and so no SRID".to_owned(),
                "write the file in one that has, or load its bytes into a binary column".to_owned(),
            ),
        };
        (reason, help)
    }
}
