//! The rows that a replace deletes only to insert them again, on a server that can switch foreign keys off. Their
//! children must not notice.

use arrow::array::RecordBatch;
use sqarrow_connectors::db::write::{Action, Destination, Load, TargetColumn, Writer};
use sqarrow_connectors::{ErrorKind, Violation};

use crate::Result;

pub struct Returning {
    by_key: Load,
    /// Present if an unseen foreign key may refer to another unique key, so that the server must see that change.
    other_keys: Option<OtherKeys>,
}

struct OtherKeys {
    /// Deletes the rows in which no unique value changes.
    unchanged: Load,
    update: Load,
    /// The positions in a batch of the columns that it takes.
    columns: Vec<usize>,
}

impl Returning {
    /// `key` has positions in `columns`.
    pub fn new(table: &Destination, columns: &[TargetColumn], key: Vec<usize>, condition: Option<&String>) -> Self {
        let delete = |key| {
            Load::new(table.clone(), columns.to_vec(), Action::Delete { key, condition: condition.cloned() }, false)
        };
        let is_other =
            |at: &usize| !key.contains(at) && table.unique_keys().flatten().any(|name| *name == columns[*at].name);
        let unique: Vec<_> = key.iter().copied().chain((0..columns.len()).filter(is_other)).collect();
        let other_keys = (table.may_hide_foreign_keys && unique.len() > key.len()).then(|| {
            let own = unique.iter().map(|&at| columns[at].clone()).collect();
            let update = Load::new(table.clone(), own, Action::Update((0..key.len()).collect()), false);
            OtherKeys { unchanged: delete(unique.clone()), update, columns: unique }
        });
        Self { by_key: delete(key), other_keys }
    }

    pub fn key(&self) -> &[usize] {
        self.by_key.key()
    }

    /// Deletes the rows that have these records' keys, and returns their number.
    pub async fn delete(&self, writer: &mut Writer, batch: &RecordBatch) -> Result<u64> {
        let Some(OtherKeys { unchanged, update, columns }) = &self.other_keys else {
            return delete_unchecked(writer, &self.by_key, batch).await;
        };
        let deleted = delete_unchecked(writer, unchanged, batch).await?;
        if deleted == batch.num_rows() as u64 {
            return Ok(deleted);
        }
        let values = batch.project(columns)?;
        if !is_taken(writer, update, &values).await? {
            for row in 0..values.num_rows() {
                is_taken(writer, update, &values.slice(row, 1)).await?;
            }
        }
        Ok(deleted + delete_unchecked(writer, &self.by_key, batch).await?)
    }
}

async fn delete_unchecked(writer: &mut Writer, load: &Load, batch: &RecordBatch) -> Result<u64> {
    writer.check_foreign_keys(false).await?;
    let absent = writer.write(load, batch, load.usual_rows()).await?;
    writer.check_foreign_keys(true).await?;
    Ok(batch.num_rows() as u64 - absent)
}

/// Fails if a child needs an old value. Any other refusal is left to the insert, which may not meet it.
async fn is_taken(writer: &mut Writer, update: &Load, values: &RecordBatch) -> Result<bool> {
    match writer.write(update, values, 1).await {
        Err(error) if error.kind == ErrorKind::BadData && error.violation != Some(Violation::Referenced) => Ok(false),
        outcome => Ok(outcome.map(|_| true)?),
    }
}
