//! The fields that Sqoop's class for a table has, by which its SequenceFiles are read.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field};
use sqarrow_connectors::db::fit::is_number;
use sqarrow_connectors::db::metadata;
use sqarrow_connectors::db::write::{Destination, TargetColumn};
use sqarrow_connectors::names::position;
use sqarrow_formats::column::jdbc_type;

use super::Context;
use super::mapping::Mapper;
use crate::Result;

/// None if the table is yet to be made.
pub fn fields(context: &Context, target: Option<&Destination>) -> Result<Vec<Field>> {
    let job = &context.job;
    let Some(target) = target else { return Ok(Vec::new()) };
    let tinyint_is_boolean = context.endpoint.tinyint_is_boolean != Some(false);
    let field = |column: &TargetColumn| {
        let names = job.column_types.iter().map(|(name, _)| name.as_str());
        let asked = position(&column.name, names).map(|at| job.column_types[at].1);
        let data_type = match &column.data_type {
            _ if let Some(asked) = asked => asked.arrow_type().unwrap_or(DataType::Utf8),
            _ if let Some(own) = target.record_type(column, tinyint_is_boolean) => own,
            DataType::Int8 | DataType::Int16 => DataType::Int32,
            // The records may have another scale, which is for the export to round or refuse. SQL needs real numbers.
            DataType::Decimal128(..) if context.run.job.transform.is_none() => DataType::Utf8,
            other => other.clone(),
        };
        let field = Field::new(&column.name, data_type, true);
        let mut metadata = HashMap::from([(metadata::JDBC_TYPE.to_owned(), jdbc_type(&field).to_string())]);
        if asked.is_none() && field.data_type() == &DataType::Utf8 && is_number(column) {
            metadata.insert(metadata::NUMBER_AS_TEXT.to_owned(), "true".to_owned());
        }
        field.with_metadata(metadata)
    };
    Ok(Mapper::in_order_of(target, &job.columns)?.into_iter().map(field).collect())
}
