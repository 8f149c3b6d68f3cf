//! Bringing a column to the type that a table already has. What is rounded is counted, and what cannot fit is unrepresentable.

use arrow::array::AsArray;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Int64Type};
use jiff::tz::TimeZone;
use sqarrow_connectors::db::write::TargetColumn;
use sqarrow_formats::calendar::{self, MICROS_PER_DAY};
use sqarrow_formats::text::parse::Parsing;
use sqarrow_formats::text::spell::Spelling;
use sqarrow_formats::{LossKind, Losses};

use super::fit::{Misfit, fit};
use super::form::Form;
use super::type_names;
use crate::values::losses::show;
use crate::{Error, Format, Output, Result, TextLayout, Types};

#[derive(Clone)]
pub struct Conversion {
    column: TargetColumn,
    /// In text, a decimal keeps its digits, though the reader will make a float of it.
    only_checks: bool,
    zone: TimeZone,
}

impl Conversion {
    /// `None` where no value of one type is a value of the other. `name` is the table's for `to`.
    pub fn new(
        from: &DataType,
        to: DataType,
        characters: Option<usize>,
        name: &str,
        is_text: bool,
        zone: &TimeZone,
    ) -> Option<Self> {
        let is_number = |data_type: &DataType| data_type.is_numeric() || data_type == &DataType::Boolean;
        let is_moment = |data_type: &DataType| matches!(data_type, DataType::Date32 | DataType::Timestamp(..));
        let is_possible = (to == DataType::Utf8 && !matches!(from, DataType::Struct(_)))
            || from == &DataType::Utf8
            || (is_number(from) && is_number(&to))
            || (is_moment(from) && is_moment(&to))
            || (from.is_temporal() && to == DataType::Int64);
        let only_checks = is_text && to.is_floating() && from != &DataType::Boolean;
        let mut column = TargetColumn::new(String::new(), name.to_owned(), to.clone(), to);
        column.limits.characters = characters;
        is_possible.then(|| Self { column, only_checks, zone: zone.clone() })
    }

    /// For a type such as `varchar(10)`, its word and its length.
    pub fn bound(&self) -> Option<(String, usize)> {
        Some((self.column.sql_type.split_once('(')?.0.to_owned(), self.column.limits.characters?))
    }

    /// Losses are noted under `index`.
    pub fn apply(&self, array: &ArrayRef, field: &Field, index: usize, losses: &mut Losses) -> Result<ArrayRef> {
        let zone = self.zone.clone();
        // Tables that Sqoop made have its spelling in their strings, and its milliseconds in their integers.
        let given: ArrayRef = match (array.data_type(), &self.column.data_type) {
            (from, DataType::Int64) if from.is_temporal() => {
                let sqoop = Output { format: Format::Parquet, types: Types::Sqoop, ..Output::default() };
                return Form::new(&sqoop, zone).convert(array, field, index, losses);
            }
            (_, DataType::Utf8) => Arc::new(Spelling::of(&TextLayout::default(), zone.clone()).strings(array)?),
            _ => array.clone(),
        };
        let mut misfits = Vec::new();
        let fitted = fit(&given, &self.column, &Parsing { zone, ..Parsing::default() }, false, &mut misfits)?;
        let result = if self.only_checks { given } else { fitted };
        if misfits.is_empty() {
            return Ok(result);
        }
        let mut is_unfit = vec![false; array.len()];
        for (row, misfit) in misfits {
            is_unfit[row] |= misfit != Misfit::TooPrecise;
            let detail =
                || Some(format!("the value {} does not fit the table's {}", show(array, row), self.column.sql_type));
            match misfit {
                Misfit::TooPrecise => losses.note(LossKind::RoundedToColumn, index, row),
                _ => losses.note_with(LossKind::Unrepresentable, index, row, detail),
            }
        }
        Ok(arrow::compute::nullif(&result, &BooleanArray::from(is_unfit))?)
    }
}

/// Sqoop's form of a date, a time or a timestamp: the instant at which the zone's clocks show it.
pub fn from_millis(millis: &ArrayRef, to: &DataType, zone: &TimeZone) -> Result<ArrayRef> {
    let local = |millis: i64| millis.checked_add(calendar::offset_at(zone, millis.saturating_mul(1000)) / 1000);
    let convert = |millis: i64| {
        let value = match to {
            DataType::Timestamp(_, Some(_)) => millis.checked_mul(1000),
            DataType::Date32 => local(millis).map(|local| local.div_euclid(MICROS_PER_DAY / 1000)),
            _ => local(millis).and_then(|local| local.checked_mul(1000)),
        };
        value.ok_or_else(|| Error::data(format!("{millis} is beyond any time in milliseconds"), "correct the value"))
    };
    let values = millis.as_primitive::<Int64Type>().try_unary::<_, Int64Type, _>(convert)?;
    let strict = arrow::compute::CastOptions { safe: false, ..Default::default() };
    let whole = arrow::compute::cast_with_options(
        &values,
        if to == &DataType::Date32 { &DataType::Int32 } else { &DataType::Int64 },
        &strict,
    )?;
    Ok(cast(&whole, to)?)
}

/// Whether the type named `to` holds every value of `from`. A string does if it carries numbers.
pub fn widens(from: &str, to: &str, carries_numbers: bool) -> bool {
    if from == to {
        return true;
    }
    let (from, to) = (type_names::of_text(from), type_names::of_text(to));
    match (digits(&from), digits(&to)) {
        (Some(from_digits), Some(to_digits)) => {
            (from.is_integer() || !to.is_integer()) && to_digits.0 >= from_digits.0 && to_digits.1 >= from_digits.1
        }
        (Some(_), None) => to == DataType::Utf8 && carries_numbers,
        _ => (from, to) == (DataType::Float32, DataType::Float64),
    }
}

/// Before the point and after it.
fn digits(data_type: &DataType) -> Option<(i16, i16)> {
    Some(match *data_type {
        DataType::Int8 => (3, 0),
        DataType::Int16 => (5, 0),
        DataType::Int32 => (10, 0),
        DataType::Int64 => (19, 0),
        DataType::Decimal128(precision, scale) => (i16::from(precision) - i16::from(scale), scale.into()),
        _ => return None,
    })
}
