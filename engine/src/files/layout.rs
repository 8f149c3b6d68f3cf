//! Which of a source's columns go where in a Hive table's files. It is plain data, so workers need no Metastore.

use std::sync::Arc;

use arrow::array::new_empty_array;
use arrow::datatypes::{DataType, Field, Schema};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use sqarrow_connectors::db::{jdbc, metadata};
use sqarrow_connectors::hive::types as hive_types;
use sqarrow_formats::Losses;
use sqarrow_formats::column::jdbc_type;

use super::shape::{Arrangement, Shape};
use crate::values::conversion::Conversion;
use crate::values::form::Form;
use crate::{Error, Format, Output, Result, Types};

#[derive(Clone, Serialize, Deserialize)]
pub struct Layout {
    /// For messages.
    pub label: String,
    pub table: String,
    /// Columns that follow the source's, each with its one value.
    pub constants: Vec<(String, Option<String>)>,
    pub in_files: Vec<Placed>,
    pub in_paths: Vec<Placed>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Placed {
    /// Among the source's columns and the constants.
    pub position: usize,
    pub name: String,
    pub hive_type: String,
}

impl Layout {
    pub fn shape(&self, source: &Schema, output: &Output, zone: &TimeZone) -> Result<Shape> {
        let constants = self.constants.iter().map(|(name, _)| Arc::new(Field::new(name, DataType::Utf8, true)));
        let input = Schema::new(source.fields().iter().cloned().chain(constants).collect::<Vec<_>>());
        let arrange = |columns: &[Placed], is_partition| {
            let arranged = |column: &Placed| {
                let conversion = conversion(input.field(column.position), column, is_partition, output, zone);
                Ok((column.position, column.name.clone(), conversion?))
            };
            columns.iter().map(arranged).collect::<Result<_>>().map_err(|error| error.during(&self.label))
        };
        let arrangement = Arrangement {
            in_files: arrange(&self.in_files, false)?,
            in_paths: arrange(&self.in_paths, true)?,
            constants: self.constants.iter().map(|(_, value)| value.clone()).collect(),
        };
        Shape::arranged(Arc::new(input), arrangement, output, zone.clone(), Some(&self.table))
    }
}

fn conversion(
    field: &Field,
    column: &Placed,
    is_partition: bool,
    output: &Output,
    zone: &TimeZone,
) -> Result<Option<Conversion>> {
    let is_instant = matches!(field.data_type(), DataType::Timestamp(_, Some(_)));
    let is_same = if is_partition {
        hive_types::of_arrow(field.data_type()) == column.hive_type && !is_instant
    } else {
        is_stored_as(field, &column.hive_type, output)
    };
    if is_same {
        return Ok(None);
    }
    let is_text = !is_partition && matches!(output.format, Format::Text(_));
    let convert =
        |(to, characters)| Conversion::new(field.data_type(), to, characters, &column.hive_type, is_text, zone);
    hive_types::parse(&column.hive_type).and_then(convert).map(Some).ok_or_else(|| {
        let (name, from) = (&column.name, hive_types::of_arrow(field.data_type()));
        Error::new(
            format!("column `{name}` is {}, which cannot hold the source's {from}", column.hive_type),
            "cast it in a [[transform]]",
        )
    })
}

/// Whether a source's values are stored as the table's type just as they are.
pub fn is_stored_as(field: &Field, hive_type: &str, output: &Output) -> bool {
    let is_plain_text = matches!(output.format, Format::Text(_)) && hive_type == "string";
    let is_time = matches!(field.data_type(), DataType::Time64(_) | DataType::Duration(_));
    let is_nested_alike =
        field.data_type().is_nested() && hive_type_of(field, output).is_ok_and(|own| own == hive_type);
    is_plain_text || is_nested_alike || (hive_types::of_arrow(field.data_type()) == hive_type && !is_time)
}

/// The type of a new table's column.
pub fn hive_type_of(field: &Field, output: &Output) -> Result<String> {
    use DataType::*;
    if !matches!(output.format, Format::Text(_)) {
        let sample = Form::new(output, TimeZone::UTC).convert(
            &new_empty_array(field.data_type()),
            field,
            0,
            &mut Losses::default(),
        )?;
        return Ok(hive_types::of_arrow(sample.data_type()));
    }
    let is_number = field.metadata().contains_key(metadata::NUMBER_AS_TEXT);
    Ok(match (field.data_type(), output.types) {
        (List(_) | Struct(_), _) => "string".to_owned(),
        (Int8 | Int16, Types::Sqoop) => {
            if jdbc_type(field) == jdbc::TINYINT && field.data_type() == &Int8 { "tinyint" } else { "int" }.to_owned()
        }
        (Decimal128(..), Types::Sqoop) if jdbc_type(field) == jdbc::BIGINT => "bigint".to_owned(),
        (Float32 | Decimal128(..), Types::Sqoop) => "double".to_owned(),
        (Utf8, Types::Sqoop) if is_number => "double".to_owned(),
        (Date32 | Timestamp(..) | Binary, Types::Sqoop) => "string".to_owned(),
        (other, _) => hive_types::of_arrow(other),
    })
}
