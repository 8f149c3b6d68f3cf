//! DuckDB stores `-infinity` as the negative of the greatest number, where databases and sqarrow's batches have the least.

use arrow::array::{Array, ArrayRef, AsArray, make_array};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Int32Type, Int64Type, TimeUnit};
use arrow::error::ArrowError;

use crate::restore::{Column, Converted, retype};

pub fn as_least(column: Column) -> Column {
    match column.data_type().clone() {
        // In nanoseconds these are real times for other writers, so a batch cannot say that they are infinite.
        own @ DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            let name = column.field.name().clone();
            column.then(own, move |array| {
                let ticks = retype(array, &DataType::Int64)?;
                match ticks
                    .as_primitive::<Int64Type>()
                    .iter()
                    .flatten()
                    .any(|ticks| ticks == i64::MAX || ticks == -i64::MAX)
                {
                    true => Err(ArrowError::CastError(format!(
                        "column `{name}` has an infinite TIMESTAMP_NS; have DuckDB cast it to TIMESTAMP or VARCHAR"
                    ))),
                    false => Ok(array.clone()),
                }
            })
        }
        own @ (DataType::Date32 | DataType::Timestamp(..)) => {
            column.then(own, |array| replace_times(array, [-i32::MAX, i32::MIN], [-i64::MAX, i64::MIN]))
        }
        _ => column,
    }
}

/// The array with any `-infinity` as it is to be written.
pub fn with_stored_infinity(array: &ArrayRef) -> Converted {
    replace_times(array, [i32::MIN, -i32::MAX], [i64::MIN, -i64::MAX])
}

/// Each pair has the old value, then the new.
fn replace_times(array: &ArrayRef, days: [i32; 2], ticks: [i64; 2]) -> Converted {
    match array.data_type() {
        DataType::Date32 => replace::<Int32Type>(array, days),
        DataType::Timestamp(..) => replace::<Int64Type>(array, ticks),
        nested if nested.is_nested() => {
            let data = array.to_data();
            let children = data.child_data().iter().map(|child| replace_times(&make_array(child.clone()), days, ticks));
            let children = children.map(|child| child.map(|child| child.to_data())).collect::<Result<_, _>>()?;
            data.into_builder().child_data(children).build().map(make_array)
        }
        _ => Ok(array.clone()),
    }
}

fn replace<T: ArrowPrimitiveType>(array: &ArrayRef, [old, new]: [T::Native; 2]) -> Converted {
    let numbers = retype(array, &T::DATA_TYPE)?;
    let numbers = numbers.as_primitive::<T>();
    if !numbers.values().contains(&old) {
        return Ok(array.clone());
    }
    let replaced = numbers.unary::<_, T>(|number| if number == old { new } else { number });
    retype(&make_array(replaced.into_data()), array.data_type())
}
