//! Records that wait for others: for a parent in the same table, or for a row to give up a unique value.

use std::collections::HashMap;

use arrow::array::{Array, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use sqarrow_connectors::db::write::Load;
use sqarrow_formats::text::show;

use super::rows::Rows;
use crate::Result;

/// The same rows in the reverse order, except that each parent comes before its children.
pub fn reorder(rows: Rows, load: &Load) -> Result<Rows> {
    let position = |name: &String| load.columns.iter().position(|column| column.name == *name);
    let mut parents = vec![Vec::new(); rows.len()];
    for key in load.destination.references().filter(|key| key.is_recursive()) {
        let [own, referred] = [&key.child_columns, &key.parent_columns]
            .map(|names| names.iter().map(position).collect::<Option<Vec<_>>>());
        let Some((own, referred)) = own.zip(referred) else { continue };
        let by_key: HashMap<_, _> =
            (0..rows.len()).filter_map(|row| Some((values(&rows.batch, &referred, row)?, row))).collect();
        for (row, parents) in parents.iter_mut().enumerate() {
            parents.extend(values(&rows.batch, &own, row).and_then(|key| by_key.get(&key).copied()));
        }
    }
    let (mut order, mut is_seen) = (Vec::new(), vec![false; rows.len()]);
    // Each entry says whether the row's parents have been placed.
    let mut stack: Vec<_> = (0..rows.len()).map(|row| (row, false)).collect();
    while let Some((row, is_ready)) = stack.pop() {
        if is_ready {
            order.push(row as u32);
        } else if !std::mem::replace(&mut is_seen[row], true) {
            stack.push((row, true));
            stack.extend(parents[row].iter().map(|&parent| (parent, false)));
        }
    }
    let places = order.iter().map(|&row| rows.places[row as usize].clone()).collect();
    Ok(Rows { batch: take_record_batch(&rows.batch, &UInt32Array::from(order))?, places, bytes: rows.bytes })
}

/// `None` if one is NULL.
fn values(batch: &RecordBatch, columns: &[usize], row: usize) -> Option<Vec<String>> {
    columns
        .iter()
        .map(|&column| Some(batch.column(column)).filter(|array| array.is_valid(row)).map(|array| show(array, row)))
        .collect()
}
