//! Arrow's tensors, which are stored flat, with their shape in the metadata.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeListArray};
use arrow::datatypes::{DataType, Field};
use serde_json::Value;

use crate::marks;
use crate::restore::Column;

/// NumPy's limit.
const MAX_DIMENSIONS: usize = 32;

/// As lists within lists, one for each dimension.
pub fn shaped(column: Column, metadata: &str) -> Column {
    let metadata: Value = serde_json::from_str(metadata).unwrap_or_default();
    let shape: Vec<i32> = serde_json::from_value(metadata["shape"].clone()).unwrap_or_default();
    let is_in_order =
        metadata["permutation"].as_array().into_iter().flatten().zip(0_u64..).all(|(axis, at)| axis == at);
    let count = shape.iter().try_fold(1_i32, |count, &size| count.checked_mul(size).filter(|&count| count > 0));
    let count = count.filter(|_| is_in_order && shape.len() <= MAX_DIMENSIONS);
    let (DataType::List(item) | DataType::FixedSizeList(item, _), Some(count)) = (column.data_type().clone(), count)
    else {
        return column.marked(marks::UNREADABLE, "tensors whose axes are permuted or empty");
    };
    if shape.len() < 2 {
        return column;
    }
    let member = |data_type: &DataType| Arc::new(Field::new_list_field(data_type.clone(), true));
    let nested =
        shape.iter().rfold(item.data_type().clone(), |inner, &size| DataType::FixedSizeList(member(&inner), size));
    column.cast(DataType::FixedSizeList(member(item.data_type()), count)).then(nested, move |flat| {
        let values = flat.as_fixed_size_list().values().clone();
        shape.iter().enumerate().try_rfold(values, |values, (axis, &size)| {
            let nulls = flat.nulls().filter(|_| axis == 0).cloned();
            Ok(Arc::new(FixedSizeListArray::try_new(member(values.data_type()), size, values, nulls)?) as ArrayRef)
        })
    })
}
