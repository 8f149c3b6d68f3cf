//! Dropping the rows that an earlier run delivered, and noting those that the next run will read again.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use serde::{Deserialize, Serialize};
use sqarrow_connectors::db::check::{CheckColumn, DAY, Kind, Position};
use sqarrow_connectors::store::Location;
use sqarrow_formats::column::is_string;

use super::window::Window;
use crate::Result;
use crate::runtime::memory::Budget;
use crate::runtime::mutex::Locked;
use crate::state::cursor::{Bound, DeliveredFile};
use crate::state::delivered::{Delivered, KEY, UNORDERED};
use crate::values::keys::{Entry, Sorter, Texts};

/// Beyond this many rows at the end of a time that is past, as after a bulk load, they are not read again.
const MAX_TIES: u64 = 20_000;

pub struct Overlap {
    pub rules: Rules,
    pub earlier: Option<Arc<Delivered>>,
    pub ties: AtomicU64,
    pub noted: Sorter,
    pub changed: Mutex<Changed>,
    /// With no key: the values of new rows that delivered rows had too.
    shared_values: Mutex<HashSet<i64>>,
}

/// Delivered rows that are no longer as the target has them.
#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Changed {
    /// Appended rows that had no check value, or one ahead of the clock, and have changed since.
    pub moved: u64,
    /// Appended rows that have come with no check value, and may have been taken with one.
    pub emptied: u64,
    /// A new column in which such a row has a value.
    pub column: Option<String>,
}

/// For each row of a batch. Each is absent if it would be the same for all.
#[derive(Default)]
pub struct Verdict {
    pub kept: Option<BooleanArray>,
    /// Those of [`Changed::moved`], and those that may have had a check value before. All are kept.
    pub moved: Option<BooleanArray>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Rules {
    /// Rows are known by their check value alone, since no two share one.
    pub by_value: bool,
    /// In an append, the primary key.
    pub key: Vec<String>,
    /// It is an append in which a changed row looks like a new one.
    pub is_keyless: bool,
    /// It is an append by the mode, with no merge.
    pub appends: bool,
    /// The first column of the key, and its greatest value in the last run. A row above that is new.
    pub greatest_key: Option<(String, i64)>,
    /// Columns that must not be hashed, since all who read the target can read the list.
    pub hidden: Vec<String>,
    /// A row that is kept replaces its old self.
    pub merges: bool,
    pub trusts_cursor: bool,
    /// Rows with no check value count as delivered.
    pub passes_unordered: bool,
    /// Those that the delivered rows came without.
    pub new_columns: Vec<String>,
    /// The columns that a row is known by.
    identity: Vec<String>,
    check_column: String,
    kind: Kind,
    /// Rough values: rows from the first on are noted, and those below the second need not be if they are many.
    noted_from: i64,
    closed_below: i64,
    /// Above this rough value a row is ahead of the clock, or has no check value.
    now: i64,
    /// From this one on, all rows that share a rough value are read.
    read_from: i64,
}

impl Rules {
    /// `data_type` is the check column's, as it is read, and `lower` the bound that the run reads from.
    pub fn new(
        check: &CheckColumn,
        data_type: &DataType,
        identity: Vec<String>,
        window: &Window,
        lower: Option<&Bound<Position>>,
    ) -> Self {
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
        // Which rows the database cannot place is not seen from here, so then all are noted.
        let (low_watermark, closed) =
            if window.has_unreadable { (&None, &None) } else { (&window.low_watermark, &window.closed) };
        let past = |bound: &Bound<Position>| rough(&bound.value).saturating_add(slack(&bound.value) + 1);
        Self {
            by_value: false,
            key: Vec::new(),
            is_keyless: false,
            appends: false,
            greatest_key: None,
            hidden: Vec::new(),
            merges: false,
            trusts_cursor: false,
            passes_unordered: false,
            new_columns: Vec::new(),
            identity,
            check_column: check.name.clone(),
            kind: check.kind,
            noted_from: low_watermark.as_ref().map_or(i64::MIN, from),
            closed_below: closed.as_ref().map_or(i64::MIN, |closed| below(closed) + 1),
            now: window.now.as_ref().map_or(KEY, rough),
            read_from: lower.filter(|_| check.kind == Kind::Number && !data_type.is_integer()).map_or(i64::MIN, past),
        }
    }
}

impl Changed {
    pub fn add(&mut self, other: Self) {
        self.moved += other.moved;
        self.emptied += other.emptied;
        self.column = self.column.take().or(other.column);
    }
}

impl Overlap {
    pub fn new(rules: Rules, earlier: Option<Arc<Delivered>>) -> Self {
        let (changed, shared_values) = Default::default();
        Self { rules, earlier, ties: AtomicU64::new(0), noted: Sorter::default(), changed, shared_values }
    }

    pub fn filter(&self, batch: &RecordBatch) -> Result<Verdict> {
        let rules = &self.rules;
        let values = rough_values(batch.column(batch.schema_ref().index_of(&rules.check_column)?), rules.kind)?;
        self.note(batch, &values)?;
        let may_have_lost_value = |value: i64| rules.appends && value == UNORDERED;
        if self.earlier.is_none() && !rules.passes_unordered && !values.iter().copied().any(may_have_lost_value) {
            return Ok(Verdict::default());
        }
        let mut kept: Vec<_> = values.iter().map(|&value| !(rules.passes_unordered && value == UNORDERED)).collect();
        let (mut moved, mut changed) = (vec![false; values.len()], Changed::default());
        if let Some(earlier) = &self.earlier {
            let suspects: Vec<_> = (0..values.len()).filter(|&row| earlier.may_have(values[row])).collect();
            for (&row, hash) in suspects.iter().zip(hash_rows(batch, &suspects, &earlier.stored.columns)?) {
                kept[row] &= !earlier.meet([values[row], hash], rules.by_value)?;
            }
            if !rules.key.is_empty() && earlier.has_unordered() {
                let old_columns: Vec<_> = self.names(batch).filter(|name| !rules.new_columns.contains(name)).collect();
                let hashes = hash_rows(batch, &suspects, &rules.key)?.into_iter();
                for (&row, (key, all)) in suspects.iter().zip(hashes.zip(hash_rows(batch, &suspects, &old_columns)?)) {
                    moved[row] = (kept[row] || !rules.trusts_cursor)
                        && earlier.find([KEY, key], false)?.is_some()
                        && earlier.find([KEY, all], false)?.is_none();
                    kept[row] |= moved[row];
                    changed.moved += u64::from(moved[row]);
                }
            }
            for value in suspects.iter().filter(|&&row| rules.is_keyless && kept[row]).map(|&row| values[row]) {
                if earlier.find([value, 0], true)?.is_some() {
                    self.shared_values.locked().insert(value);
                }
            }
        }
        let keys = rules.greatest_key.as_ref().and_then(|(name, top)| Some((batch.column_by_name(name)?, *top)));
        let keys = keys.map(|(keys, top)| cast(keys, &DataType::Int64).map(|keys| (keys, top))).transpose()?;
        for row in (0..values.len()).filter(|&row| kept[row] && may_have_lost_value(values[row])) {
            moved[row] |= !rules.key.is_empty();
            let is_new = |(keys, top): &(ArrayRef, i64)| {
                keys.is_valid(row) && keys.as_primitive::<Int64Type>().value(row) > *top
            };
            changed.emptied += u64::from(!keys.as_ref().is_some_and(is_new));
        }
        let new_columns = rules.new_columns.iter().filter(|_| !rules.trusts_cursor);
        for (name, array) in new_columns.filter_map(|name| Some((name, batch.column_by_name(name)?))) {
            for (_, is_kept) in kept.iter_mut().enumerate().filter(|(row, is_kept)| !**is_kept && array.is_valid(*row))
            {
                *is_kept = rules.merges;
                changed.column = (!rules.merges).then(|| name.clone());
            }
        }
        self.changed.locked().add(changed);
        Ok(Verdict {
            kept: kept.contains(&false).then(|| kept.into()),
            moved: moved.contains(&true).then(|| moved.into()),
        })
    }

    fn note(&self, batch: &RecordBatch, values: &[i64]) -> Result<()> {
        let rules = &self.rules;
        let is_tie = |value: i64| (rules.noted_from..rules.closed_below).contains(&value);
        let ties = values.iter().filter(|&&value| is_tie(value)).count() as u64;
        let has_many_ties = self.ties.fetch_add(ties, Relaxed) + ties > MAX_TIES;
        let is_noted = |&row: &usize| values[row] >= rules.noted_from && !(has_many_ties && is_tie(values[row]));
        let mut noted: Vec<_> = (0..values.len()).filter(is_noted).collect();
        let hashes = hash_rows(batch, &noted, &rules.identity)?;
        self.noted.add(noted.iter().zip(hashes).map(|(&row, hash)| Entry { key: [values[row], hash], tag: 0 }))?;
        noted.retain(|&row| !rules.key.is_empty() && values[row] > rules.now);
        let hashes =
            [hash_rows(batch, &noted, &rules.key)?, hash_rows(batch, &noted, &Vec::from_iter(self.names(batch)))?];
        self.noted.add(hashes.concat().into_iter().map(|hash| Entry { key: [KEY, hash], tag: 0 }))
    }

    /// With no key: whether a delivered row is gone, while one of the `new_rows` may be what it has become.
    pub fn may_repeat_a_row(&self, new_rows: u64) -> Result<bool> {
        let rules = &self.rules;
        let Some(earlier) = self.earlier.as_ref().filter(|_| rules.is_keyless && new_rows > 0) else {
            return Ok(false);
        };
        let shared = self.shared_values.locked();
        earlier.has_unmet(|value| value > rules.now || (value >= rules.read_from && shared.contains(&value)))
    }

    /// Whether a delivered row is gone, or has changed.
    pub fn has_lost_rows(&self) -> Result<bool> {
        // An appended row that never had a check value cannot have lost it.
        let is_wanted = |value: i64| self.rules.merges || (self.rules.read_from..KEY).contains(&value);
        self.earlier.as_ref().map_or(Ok(false), |earlier| earlier.has_unmet(is_wanted))
    }

    /// The columns that may be hashed.
    fn names(&self, batch: &RecordBatch) -> impl Iterator<Item = String> {
        let names = batch.schema_ref().fields().iter().map(|field| field.name().clone());
        names.filter(|name| !self.rules.hidden.contains(name))
    }

    /// Whether the window's `closed` takes the place of its `low_watermark`.
    pub fn has_closed(&self) -> bool {
        self.ties.load(Relaxed) > MAX_TIES
    }

    pub async fn store(&self, directory: &Location, run: &str, budget: &Budget) -> Result<Option<DeliveredFile>> {
        let stored = DeliveredFile {
            name: format!(".sqarrow-delivered-{run}"),
            rows: 0,
            crc32: 0,
            columns: self.rules.identity.clone(),
        };
        let least = if self.has_closed() { self.rules.closed_below } else { i64::MIN };
        Delivered::store(directory, stored, self.noted.sorted(budget).await?, least).await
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
        .map(|value| value.map_or(UNORDERED, |value| value.saturating_mul(unit)))
        .collect())
}

fn hash_rows(batch: &RecordBatch, rows: &[usize], names: &[String]) -> Result<Vec<i64>> {
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let indices: arrow::array::UInt32Array = rows.iter().map(|&row| row as u32).collect();
    let to_text = |(column, field): (usize, &arrow::datatypes::Field)| {
        Ok((Texts::format(&arrow::compute::take(batch.column(column), &indices, None)?)?, is_string(field)))
    };
    let columns = names.iter().filter_map(|name| batch.schema_ref().column_with_name(name)).map(to_text);
    let texts = Texts { columns: columns.collect::<Result<_>>()?, rows: rows.len() };
    Ok((0..rows.len()).map(|row| texts.hash(0..texts.columns.len(), row)[0]).collect())
}
