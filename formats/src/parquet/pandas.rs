//! pandas' index and periods, which only its metadata explains.

use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, RecordBatch, RecordBatchIterator, StringArray};
use arrow::datatypes::{DataType, Field, Int64Type, Schema, SchemaRef};
use arrow::error::ArrowError;
use serde_json::Value;

use crate::restore::Column;
use crate::{Batches, marks};

const LOST_INDEX: &str = "an index that pandas stored for other rows than this file's (reset_index() keeps it)";
const UNNAMED_INDEX: &str = "__index_level_0__";

/// An index of evenly spaced integers, of which the footer has only the ends.
#[derive(Clone)]
pub struct RangeIndex {
    name: String,
    start: i64,
    step: i64,
    /// The range is that of a whole frame, whose rows were dealt out to several files, or filtered.
    is_lost: bool,
}

impl RangeIndex {
    /// Only one that has a name of its own, or other numbers than those of its rows.
    pub fn of(pandas: &Value, stored: &Schema, rows: u64) -> Option<Self> {
        let [index] = &pandas["index_columns"].as_array()?[..] else { return None };
        let name = match &index["name"] {
            Value::Null => UNNAMED_INDEX.to_owned(),
            name => name.as_str().map_or_else(|| name.to_string(), str::to_owned),
        };
        let (start, stop, step) = (index["start"].as_i64()?, index["stop"].as_i64()?, index["step"].as_i64()?);
        let span = (i128::from(stop) - i128::from(start)) * i128::from(step.signum());
        let fits = step != 0 && span.max(0).unsigned_abs().div_ceil(step.unsigned_abs().into()) == rows.into();
        let is_data = name != UNNAMED_INDEX || (fits && (start, step) != (0, 1));
        let is_column = index["kind"] == "range" && is_data && stored.field_with_name(&name).is_err();
        is_column.then_some(Self { name, start, step, is_lost: !fits })
    }

    /// It comes last, as a stored index does.
    pub fn after(&self, schema: &Schema) -> SchemaRef {
        let mut field = Field::new(&self.name, DataType::Int64, self.is_lost);
        if self.is_lost {
            field.metadata_mut().insert(marks::UNREADABLE, LOST_INDEX);
        } else if self.name == UNNAMED_INDEX {
            field.metadata_mut().insert(marks::ROW_NUMBERS, marks::PERHAPS);
        }
        Arc::new(Schema::new([&schema.fields()[..], &[Arc::new(field)]].concat()))
    }

    pub fn append_to(&self, batches: Batches) -> Batches {
        let schema = self.after(&batches.schema());
        let (whole, step, mut next, is_lost) = (schema.clone(), self.step, self.start, self.is_lost);
        let append = move |batch: Result<RecordBatch, ArrowError>| {
            let (_, mut arrays, rows) = batch?.into_parts();
            let label = |_| {
                let after = next.wrapping_add(step);
                std::mem::replace(&mut next, after)
            };
            let labels =
                if is_lost { Int64Array::new_null(rows) } else { Int64Array::from_iter_values((0..rows).map(label)) };
            arrays.push(Arc::new(labels));
            RecordBatch::try_new(whole.clone(), arrays)
        };
        Box::new(RecordBatchIterator::new(batches.map(append), schema))
    }
}

/// Marks an index that may only number the rows, or that `set_index(drop=False)` left as a column too.
pub fn mark_spare_index(pandas: &Value, column: Column) -> Column {
    let field = &column.field;
    if !field.name().starts_with("__index_level_") {
        return column;
    }
    let mut columns = pandas["columns"].as_array().into_iter().flatten();
    let own = columns.find(|column| column["field_name"] == field.name().as_str());
    let is_named = own.and_then(|column| column["name"].as_str()).is_some_and(|name| name != field.name());
    match field.data_type().is_integer() && !field.metadata().contains_key(marks::UNREADABLE) {
        _ if is_named => column.marked(marks::ROW_NUMBERS, "true"),
        true => column.marked(marks::ROW_NUMBERS, marks::PERHAPS),
        false => column,
    }
}

/// Periods are stored as their count since 1970. Days become dates, and longer ones are written as pandas prints them.
pub fn period(column: Column, metadata: &str) -> Column {
    let metadata: Value = serde_json::from_str(metadata).unwrap_or_default();
    let format: fn(i64) -> String = match metadata["freq"].as_str().unwrap_or_default() {
        "D" => return column.cast(DataType::Int32).retyped(DataType::Date32),
        "M" => |months| format!("{:04}-{:02}", 1970 + months.div_euclid(12), 1 + months.rem_euclid(12)),
        "Q-DEC" => |quarters| format!("{:04}Q{}", 1970 + quarters.div_euclid(4), 1 + quarters.rem_euclid(4)),
        "Y-DEC" | "A-DEC" => |years| format!("{:04}", 1970 + i128::from(years)),
        other => return column.marked(marks::UNREADABLE, format!("pandas' periods of the frequency `{other}`")),
    };
    column.then(DataType::Utf8, move |counts| {
        Ok(Arc::new(counts.as_primitive::<Int64Type>().iter().map(|count| count.map(format)).collect::<StringArray>()))
    })
}
