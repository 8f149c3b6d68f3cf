//! pandas' index and periods, which only its metadata explains.

use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, RecordBatch, RecordBatchIterator, StringArray};
use arrow::datatypes::{DataType, Field, Int64Type, Schema, SchemaRef};
use arrow::error::ArrowError;
use serde_json::Value;

use crate::restore::Column;
use crate::{Batches, marks};

/// An index of evenly spaced integers, of which the footer has only the ends.
#[derive(Clone)]
pub struct RangeIndex {
    name: String,
    start: i64,
    step: i64,
}

impl RangeIndex {
    /// Only one that has a name of its own. As in pandas, one that does not fit the rows is stale, and is passed over.
    pub fn of(pandas: &Value, stored: &Schema, rows: u64) -> Option<Self> {
        let [index] = &pandas["index_columns"].as_array()?[..] else { return None };
        let name = match &index["name"] {
            Value::Null => return None,
            name => name.as_str().map_or_else(|| name.to_string(), str::to_owned),
        };
        let (start, stop, step) = (index["start"].as_i64()?, index["stop"].as_i64()?, index["step"].as_i64()?);
        let span = (i128::from(stop) - i128::from(start)) * i128::from(step.signum());
        let fits = step != 0 && span.max(0).unsigned_abs().div_ceil(step.unsigned_abs().into()) == rows.into();
        (index["kind"] == "range" && fits && stored.field_with_name(&name).is_err()).then_some(Self {
            name,
            start,
            step,
        })
    }

    /// It comes last, as a stored index does.
    pub fn after(&self, schema: &Schema) -> SchemaRef {
        let field = Arc::new(Field::new(&self.name, DataType::Int64, false));
        Arc::new(Schema::new([&schema.fields()[..], &[field]].concat()))
    }

    pub fn append_to(&self, batches: Batches) -> Batches {
        let schema = self.after(&batches.schema());
        let (whole, step, mut next) = (schema.clone(), self.step, self.start);
        let append = move |batch: Result<RecordBatch, ArrowError>| {
            let (_, mut arrays, rows) = batch?.into_parts();
            let label = |_| {
                let after = next.wrapping_add(step);
                std::mem::replace(&mut next, after)
            };
            arrays.push(Arc::new(Int64Array::from_iter_values((0..rows).map(label))));
            RecordBatch::try_new(whole.clone(), arrays)
        };
        Box::new(RecordBatchIterator::new(batches.map(append), schema))
    }
}

/// Whether a column is an index that only numbers the rows, or that `set_index(drop=False)` left as a column too.
pub fn is_spare_index(pandas: &Value, field: &Field) -> bool {
    if !field.name().starts_with("__index_level_") {
        return false;
    }
    let mut columns = pandas["columns"].as_array().into_iter().flatten();
    let own = columns.find(|column| column["field_name"] == field.name().as_str());
    let is_named = own.and_then(|column| column["name"].as_str()).is_some_and(|name| name != field.name());
    field.data_type().is_integer() || is_named
}

/// Periods are stored as their count since 1970. Days become dates, and longer ones are spelled as pandas prints them.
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
