//! Dropping the rows that an earlier run delivered, and noting those that the next run will read again.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use serde::{Deserialize, Serialize};
use sqarrow_connectors::db::check::{CheckColumn, DAY, Kind, Position};
use sqarrow_connectors::store::Location;

use super::cursor::{Bound, DeliveredFile};
use super::delivered::Delivered;
use super::window::Window;
use crate::Result;
use crate::keys::{Entry, Sorter, Texts};
use crate::memory::Budget;
use crate::values::form::is_string;

/// Beyond this many rows at the end of a time that is past, as after a bulk load, they are not read again.
const MAX_TIES: u64 = 20_000;

pub struct Overlap {
    pub rules: Rules,
    pub earlier: Option<Arc<Delivered>>,
    pub ties: AtomicU64,
    pub noted: Sorter,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Rules {
    /// Rows are known by their check value alone, since no two share one.
    pub by_value: bool,
    /// The columns that a row is known by.
    identity: Vec<String>,
    check_column: String,
    kind: Kind,
    /// Rough values: rows from the first on are noted, and those below the second need not be if they are many.
    noted_from: i64,
    closed_below: i64,
}

impl Rules {
    /// `data_type` is the check column's, as it is read.
    pub fn new(check: &CheckColumn, data_type: &DataType, identity: Vec<String>, window: &Window) -> Self {
        let rough = |position: &Position| position.whole().clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        // Noting a row too many does no harm. Text has lost its zone or some digits, and SQLite rounds its times.
        let slack = |position: &Position| match (data_type, check.kind) {
            (DataType::Utf8, Kind::Number) => 1 + (rough(position) >> 50).abs(),
            (DataType::Utf8, _) => DAY,
            (_, Kind::Number) => 0,
            _ => check.rounding(),
        };
        let below = |position: &Position| rough(position).saturating_sub(slack(position));
        let from = |bound: &Bound<Position>| {
            below(&bound.value).saturating_add((!bound.inclusive && data_type.is_integer()).into())
        };
        Self {
            by_value: false,
            identity,
            check_column: check.name.clone(),
            kind: check.kind,
            noted_from: window.settled.as_ref().map_or(i64::MIN, from),
            closed_below: window.closed.as_ref().map_or(i64::MIN, |closed| below(closed) + 1),
        }
    }
}

impl Overlap {
    pub fn new(rules: Rules, earlier: Option<Arc<Delivered>>) -> Self {
        Self { rules, earlier, ties: AtomicU64::new(0), noted: Sorter::default() }
    }

    /// The rows to keep, if not all.
    pub fn sift(&self, batch: &RecordBatch) -> Result<Option<BooleanArray>> {
        let values =
            rough_values(batch.column(batch.schema_ref().index_of(&self.rules.check_column)?), self.rules.kind)?;
        let is_tie = |value: i64| (self.rules.noted_from..self.rules.closed_below).contains(&value);
        let ties = values.iter().filter(|&&value| is_tie(value)).count() as u64;
        let has_many_ties = self.ties.fetch_add(ties, Relaxed) + ties > MAX_TIES;
        let is_noted = |&row: &usize| values[row] >= self.rules.noted_from && !(has_many_ties && is_tie(values[row]));
        let noted: Vec<_> = (0..values.len()).filter(is_noted).collect();
        let hashes = hash_rows(batch, &noted, &self.rules.identity)?;
        self.noted.add(noted.iter().zip(hashes).map(|(&row, hash)| Entry { key: [values[row], hash], tag: 0 }))?;

        let Some(earlier) = &self.earlier else { return Ok(None) };
        let suspects: Vec<_> = (0..values.len()).filter(|&row| earlier.may_have(values[row])).collect();
        let mut kept = vec![true; values.len()];
        for (&row, hash) in suspects.iter().zip(hash_rows(batch, &suspects, &earlier.facts.columns)?) {
            kept[row] = !earlier.meet([values[row], hash], self.rules.by_value)?;
        }
        Ok(kept.contains(&false).then(|| kept.into()))
    }

    /// Whether the window's `closed` takes the place of its `settled`.
    pub fn has_closed(&self) -> bool {
        self.ties.load(Relaxed) > MAX_TIES
    }

    pub async fn store(&self, directory: &Location, run: &str, budget: &Budget) -> Result<Option<DeliveredFile>> {
        let facts = DeliveredFile {
            name: format!(".sqarrow-delivered-{run}"),
            rows: 0,
            crc32: 0,
            columns: self.rules.identity.clone(),
        };
        let least = if self.has_closed() { self.rules.closed_below } else { i64::MIN };
        Delivered::store(directory, facts, self.noted.sorted(budget).await?, least).await
    }
}

/// Whole numbers in the order of the values, and exact for integers and times. One that has none comes last.
fn rough_values(array: &ArrayRef, kind: Kind) -> Result<Vec<i64>> {
    let typed = match (array.data_type(), kind) {
        (DataType::Utf8, Kind::Number) => cast(array, &DataType::Float64)?,
        (DataType::Utf8, _) => cast(array, &DataType::Timestamp(TimeUnit::Microsecond, None))?,
        _ => array.clone(),
    };
    let unit = if typed.data_type() == &DataType::Date32 { DAY } else { 1 };
    let whole = cast(&typed, &DataType::Int64)?;
    Ok(whole
        .as_primitive::<Int64Type>()
        .iter()
        .map(|value| value.map_or(i64::MAX, |value| value.saturating_mul(unit)))
        .collect())
}

fn hash_rows(batch: &RecordBatch, rows: &[usize], names: &[String]) -> Result<Vec<i64>> {
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let indices: arrow::array::UInt32Array = rows.iter().map(|&row| row as u32).collect();
    let spell = |(column, field): (usize, &arrow::datatypes::Field)| {
        Ok((Texts::spell(&arrow::compute::take(batch.column(column), &indices, None)?)?, is_string(field)))
    };
    let columns = names.iter().filter_map(|name| batch.schema_ref().column_with_name(name)).map(spell);
    let texts = Texts { columns: columns.collect::<Result<_>>()?, rows: rows.len() };
    Ok((0..rows.len()).map(|row| texts.hash(0..texts.columns.len(), row)[0]).collect())
}
