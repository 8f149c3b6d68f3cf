//! Bringing a column to the type that a table already has. What is rounded is counted, and what cannot fit is unrepresentable.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::datatypes::{DataType, Field};
use jiff::tz::TimeZone;
use sqarrow_connectors::db::fit::{ValueError, fit};
use sqarrow_connectors::db::write::TargetColumn;
use sqarrow_formats::text::formatter::Formatter;
use sqarrow_formats::text::parse::Parsing;
use sqarrow_formats::text::show;
use sqarrow_formats::{LossKind, Losses};

use super::form::Form;
use crate::{Format, Output, Result, TextLayout, Types};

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
        // Tables that Sqoop made have its notation in their strings, and its milliseconds in their integers.
        let given: ArrayRef = match (array.data_type(), &self.column.data_type) {
            (from, DataType::Int64) if from.is_temporal() => {
                let sqoop = Output { format: Format::Parquet, types: Types::Sqoop, ..Output::default() };
                return Form::new(&sqoop, zone).convert(array, field, index, losses);
            }
            (_, DataType::Utf8) => Arc::new(Formatter::of(&TextLayout::default(), zone.clone()).strings(array)?),
            _ => array.clone(),
        };
        let mut errors = Vec::new();
        let fitted = fit(&given, &self.column, &Parsing { zone, ..Parsing::default() }, false, &mut errors)?;
        let result = if self.only_checks { given } else { fitted };
        if errors.is_empty() {
            return Ok(result);
        }
        let mut is_invalid = vec![false; array.len()];
        for (row, error) in errors {
            is_invalid[row] |= error != ValueError::TooPrecise;
            let detail =
                || Some(format!("the value {} does not fit the table's {}", show(array, row), self.column.sql_type));
            match error {
                ValueError::TooPrecise => losses.note(LossKind::RoundedToColumn, index, row),
                _ => losses.note_with(LossKind::Unrepresentable, index, row, detail),
            }
        }
        Ok(arrow::compute::nullif(&result, &BooleanArray::from(is_invalid))?)
    }
}
