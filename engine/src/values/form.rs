//! The form that a native column takes in a file, by format and `--types`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, ListArray, StructArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Field, Fields, Int64Type, TimeUnit, TimestampMillisecondType};
use jiff::tz::TimeZone;
use sqarrow_connectors::db::{jdbc, metadata};
use sqarrow_formats::calendar::{self, MICROS_PER_DAY, Occurs};
use sqarrow_formats::text::spell::Spelling;
use sqarrow_formats::{LossKind, Losses};

use super::{java, names};
use crate::tally::show;
use crate::{Error, Format, Output, Result, Types};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Container {
    Parquet,
    Avro,
    Sequence,
    Text,
}

#[derive(Clone)]
pub struct Form {
    container: Container,
    types: Types,
    logical_decimals: bool,
    zone: TimeZone,
}

/// Notes a loss at a row of the array at hand.
pub type Note<'a> = dyn FnMut(LossKind, usize, Option<String>) + 'a;

impl Form {
    pub fn new(output: &Output, zone: TimeZone) -> Self {
        let container = match output.format {
            Format::Parquet => Container::Parquet,
            Format::Avro => Container::Avro,
            Format::SequenceFile => Container::Sequence,
            Format::Text(_) => Container::Text,
        };
        Self { container, types: output.types, logical_decimals: output.sqoop_logical_decimals, zone }
    }

    pub fn names<'a>(&self, names: impl Iterator<Item = &'a str>) -> Vec<String> {
        match (self.container, self.types) {
            (Container::Text, _) => names::distinct(names, str::to_owned, str::to_owned),
            // Hive and Spark ignore case.
            (Container::Parquet, Types::Native) => names::distinct(names, str::to_owned, str::to_lowercase),
            _ => names::distinct(names, names::legal, str::to_lowercase),
        }
    }

    pub fn convert(&self, array: &ArrayRef, field: &Field, column: usize, losses: &mut Losses) -> Result<ArrayRef> {
        let mut note = |kind, row, detail| losses.note_with(kind, column, row, || detail);
        match (self.container, self.types) {
            (Container::Text, _) => {
                Spelling::plain().column(&array.slice(0, 0)).map(|_| array.clone()).map_err(Error::from)
            }
            (Container::Sequence, _) => self.as_java(array, field, &mut note),
            (_, Types::Sqoop) => self.as_sqoop(array, field, &mut note),
            _ => self.as_native(array, false, &mut note),
        }
    }

    fn as_native(&self, array: &ArrayRef, is_nested: bool, note: &mut Note) -> Result<ArrayRef> {
        use DataType::*;
        let (is_avro, for_hive) = (self.container == Container::Avro, self.types == Types::Hive);
        Ok(match array.data_type() {
            Int8 | Int16 if is_avro => cast(array, &Int32)?,
            Time64(_) if is_avro && !for_hive => {
                let is_end_of_day =
                    arrow::compute::kernels::cmp::gt_eq(&micros(array)?, &Int64Array::new_scalar(MICROS_PER_DAY))?;
                for row in (0..array.len()).filter(|&row| array.is_valid(row) && is_end_of_day.value(row)) {
                    note(
                        LossKind::Unrepresentable,
                        row,
                        Some("the value 24:00:00 is not one of Avro's times of day".to_owned()),
                    );
                }
                arrow::compute::nullif(array, &is_end_of_day)?
            }
            // Spark and Hive have no time of day.
            Time64(_) | Duration(_) => text(array)?,
            // Hive 2 and 3 know only Avro's `timestamp-millis`.
            Timestamp(..) if for_hive && is_avro => Arc::new(
                to_millis(&micros(array)?, note).reinterpret_cast::<TimestampMillisecondType>().with_timezone("UTC"),
            ),
            Timestamp(..) if for_hive && is_nested => text(array)?,
            List(item) => {
                let lists = array.as_list::<i32>();
                let row_of = |index: usize| {
                    lists.value_offsets().partition_point(|&start| start as usize <= index).clamp(1, lists.len()) - 1
                };
                let values =
                    self.as_native(lists.values(), true, &mut |kind, index, detail| note(kind, row_of(index), detail))?;
                let item = Arc::new(item.as_ref().clone().with_data_type(values.data_type().clone()));
                Arc::new(ListArray::try_new(item, lists.offsets().clone(), values, lists.nulls().cloned())?)
            }
            Struct(members) if !members.is_empty() => {
                let columns = array.as_struct().columns().iter().map(|member| self.as_native(member, true, note));
                let columns = columns.collect::<Result<Vec<_>>>()?;
                let names = self.names(members.iter().map(|member| member.name().as_str()));
                let fields: Fields =
                    names.iter().zip(&columns).map(|(name, c)| Field::new(name, c.data_type().clone(), true)).collect();
                Arc::new(StructArray::try_new(fields, columns, array.nulls().cloned())?)
            }
            Boolean | Int8 | Int16 | Int32 | Int64 | Float32 | Float64 | Decimal128(..) | Utf8 | Binary | Date32
            | Timestamp(..) => array.clone(),
            other => {
                return Err(sqarrow_formats::Error::Unsupported(format!("the format has no form for {other}")).into());
            }
        })
    }

    /// The fields of Sqoop's record class.
    fn as_java(&self, array: &ArrayRef, field: &Field, note: &mut Note) -> Result<ArrayRef> {
        match array.data_type() {
            moment if moment.is_temporal() && !matches!(moment, DataType::Interval(_)) => {
                java::store_moments(array, &self.zone, note)
            }
            DataType::Utf8 if java::is_number_as_text(field) => Ok(Arc::new(java::decimals(array.as_string(), note))),
            DataType::Decimal128(..) if self.types != Types::Sqoop || jdbc_type(field) != jdbc::BIGINT => {
                Ok(array.clone())
            }
            _ => self.as_sqoop(array, field, note),
        }
    }

    /// Sqoop's Avro schema, from which it also makes Parquet.
    fn as_sqoop(&self, array: &ArrayRef, field: &Field, note: &mut Note) -> Result<ArrayRef> {
        use DataType::*;
        let is_integer = || matches!(jdbc_type(field), jdbc::BIGINT);
        Ok(match array.data_type() {
            Int8 | Int16 => cast(array, &Int32)?,
            Decimal128(..) if is_integer() => {
                let narrow = |(row, units): (usize, Option<i128>)| {
                    let too_large = || Some(format!("the value {} does not fit Sqoop's signed long", show(array, row)));
                    i64::try_from(units?).map_err(|_| note(LossKind::Unrepresentable, row, too_large())).ok()
                };
                Arc::new(array.as_primitive::<Decimal128Type>().iter().enumerate().map(narrow).collect::<Int64Array>())
            }
            Decimal128(..) if self.logical_decimals => array.clone(),
            Timestamp(_, Some(_)) => Arc::new(to_millis(&micros(array)?, note)),
            Date32 => {
                // In milliseconds, since PostgreSQL's last dates do not fit in microseconds.
                let midnight = |day: i64| {
                    day * 86_400_000
                        - calendar::offset_of_local(&self.zone, day.saturating_mul(MICROS_PER_DAY)).0 / 1000
                };
                Arc::new(
                    cast(&cast(array, &Int32)?, &Int64)?.as_primitive::<Int64Type>().unary::<_, Int64Type>(midnight),
                )
            }
            Timestamp(_, None) | Time64(_) | Duration(_) => {
                let instant = |(row, local): (usize, Option<i64>)| {
                    let (offset, occurs) = calendar::offset_of_local(&self.zone, local?);
                    if occurs == Occurs::Never {
                        note(LossKind::ClockChange, row, None);
                    }
                    Some(local?.saturating_sub(offset))
                };
                let instants = micros(array)?.iter().enumerate().map(instant).collect();
                Arc::new(to_millis(&instants, note))
            }
            Boolean | Int32 | Int64 | Float32 | Float64 | Utf8 | Binary => array.clone(),
            _ => text(array)?,
        })
    }
}

fn text(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(Arc::new(Spelling::plain().strings(array)?))
}

fn micros(array: &ArrayRef) -> Result<Int64Array> {
    Ok(cast(array, &DataType::Int64)?.as_primitive().clone())
}

fn to_millis(micros: &Int64Array, note: &mut Note) -> Int64Array {
    for (row, _) in micros.iter().enumerate().filter(|(_, value)| value.is_some_and(|value| value % 1000 != 0)) {
        note(LossKind::TimeCutToMillis, row, None);
    }
    micros.unary(|value| value.div_euclid(1000))
}

/// The source's code, or for a computed column the nearest one.
pub fn jdbc_type(field: &Field) -> i32 {
    field.metadata().get(metadata::JDBC_TYPE).and_then(|code| code.parse().ok()).unwrap_or(match field.data_type() {
        DataType::Boolean => jdbc::BIT,
        DataType::Int8 => jdbc::TINYINT,
        DataType::Int16 => jdbc::SMALLINT,
        DataType::Int32 => jdbc::INTEGER,
        DataType::Int64 => jdbc::BIGINT,
        DataType::Float32 => jdbc::REAL,
        DataType::Float64 => jdbc::DOUBLE,
        DataType::Decimal128(..) => jdbc::DECIMAL,
        DataType::Utf8 => jdbc::VARCHAR,
        DataType::Binary => jdbc::VARBINARY,
        DataType::Date32 => jdbc::DATE,
        DataType::Time64(TimeUnit::Microsecond) | DataType::Duration(_) => jdbc::TIME,
        DataType::Timestamp(..) => jdbc::TIMESTAMP,
        DataType::List(_) => jdbc::ARRAY,
        _ => jdbc::OTHER,
    })
}

/// Whether NULL in it is spelled as `--null-string` says.
pub fn is_string(field: &Field) -> bool {
    matches!(field.data_type(), DataType::Utf8 | DataType::List(_))
        && !field.metadata().contains_key(metadata::NUMBER_AS_TEXT)
}
