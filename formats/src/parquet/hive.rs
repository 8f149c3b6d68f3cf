//! The physical forms that Hive 2 and 3 and Impala read: INT96 timestamps, and decimals as fixed bytes.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::TimestampMicrosecondType;
use parquet::basic::{LogicalType, Type as Physical};
use parquet::data_type::{Int96, Int96Type};
use parquet::errors::Result;
use parquet::file::writer::SerializedColumnWriter;
use parquet::schema::types::{Type, TypePtr};

use crate::calendar::MICROS_PER_DAY;
use crate::legacy::FIRST_GREGORIAN_DAY;
use crate::{LossKind, Losses};

const JULIAN_DAY_OF_EPOCH: i64 = 2_440_588;

pub fn legacy_type(node: &TypePtr) -> Result<TypePtr> {
    let info = node.get_basic_info();
    let primitive = |physical| Type::primitive_type_builder(info.name(), physical).with_repetition(info.repetition());
    let legacy = match (node.as_ref(), info.logical_type_ref()) {
        (Type::GroupType { basic_info, fields }, _) => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(legacy_type).collect::<Result<_>>()?,
        },
        (_, Some(LogicalType::Timestamp { .. })) => primitive(Physical::INT96).build()?,
        (&Type::PrimitiveType { precision, scale, .. }, Some(decimal @ LogicalType::Decimal { .. })) => {
            // The fewest bytes that hold the digits and a sign, which the Arrow writer assumes too.
            let bytes = ((f64::from(precision) * 10_f64.log2() + 1.0) / 8.0).ceil() as i32;
            let fixed = primitive(Physical::FIXED_LEN_BYTE_ARRAY).with_length(bytes);
            fixed.with_logical_type(Some(decimal.clone())).with_precision(precision).with_scale(scale).build()?
        }
        _ => return Ok(node.clone()),
    };
    Ok(Arc::new(legacy))
}

/// The Arrow writer has no INT96. The arrays are those of an optional column at the top level.
pub fn write_int96(arrays: &[ArrayRef], mut column: SerializedColumnWriter<'_>) -> Result<()> {
    let int96 = |micros: i64| {
        let nanos = micros.rem_euclid(MICROS_PER_DAY) as u64 * 1000;
        let day = micros.div_euclid(MICROS_PER_DAY) + JULIAN_DAY_OF_EPOCH;
        let mut value = Int96::new();
        value.set_data(nanos as u32, (nanos >> 32) as u32, day as u32);
        value
    };
    for array in arrays {
        let values: Vec<_> = array.as_primitive::<TimestampMicrosecondType>().iter().flatten().map(int96).collect();
        let levels: Vec<_> = (0..array.len()).map(|row| i16::from(array.is_valid(row))).collect();
        column.typed::<Int96Type>().write_batch(&values, Some(&levels), None)?;
    }
    column.close()
}

/// Hive reads INT96 by the Julian calendar whatever the file says, and all others by the Gregorian.
pub fn note_julian(array: &ArrayRef, column: usize, losses: &mut Losses) {
    for (row, micros) in array.as_primitive_opt::<TimestampMicrosecondType>().into_iter().flatten().enumerate() {
        if micros.is_some_and(|micros| micros < FIRST_GREGORIAN_DAY * MICROS_PER_DAY) {
            losses.note(LossKind::JulianInHive, column, row);
        }
    }
}
