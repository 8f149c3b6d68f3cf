//! The form that a native column takes in a file, by format and types.

use arrow::array::ArrayRef;
use arrow::datatypes::Field;
use jiff::tz::TimeZone;
use sqarrow_formats::Losses;
use sqarrow_formats::column::source_column;
use sqarrow_formats::format::StoreOptions;

use crate::{Format, Output, Result};

/// A format, with the settings that decide its stored forms.
#[derive(Clone)]
pub struct Form {
    format: Format,
    pub options: StoreOptions,
}

impl Form {
    pub fn new(output: &Output, zone: TimeZone) -> Self {
        let options = StoreOptions { types: output.types, logical_decimals: output.sqoop_logical_decimals, zone };
        Self { format: output.format.clone(), options }
    }

    /// Converts a native column to its stored form. Losses are noted under `column`.
    pub fn convert(&self, array: &ArrayRef, field: &Field, column: usize, losses: &mut Losses) -> Result<ArrayRef> {
        let mut note = |kind, row, detail| losses.note_with(kind, column, row, || detail);
        Ok(self.format.implementation().store(array, &source_column(field), &self.options, &mut note)?)
    }
}
