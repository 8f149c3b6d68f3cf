//! What an increment does with each row that it reads: drop it if it was delivered before, and note its key for the merge.
//!
//! On a cluster each try at a split has a dedup filter of its own, whose notes join the run's if it succeeds.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::array::{BooleanArray, RecordBatch};
use serde::{Deserialize, Serialize};
use sqarrow_connectors::store::Location;

use super::overlap::{Changed, Overlap, Rules, Verdict};
use crate::Result;
use crate::files::changes::Changes;
use crate::files::key_encoder::KeyEncoder;
use crate::files::shape::Shape;
use crate::runtime::mutex::Locked;
use crate::source::database::read::RowFilter;
use crate::state::cursor::DeliveredFile;
use crate::state::delivered::Delivered;
use crate::values::keys::KeyRange;

const NOTED: &str = ".noted";
const CHANGED: &str = ".changed";

pub struct DedupFilter {
    overlap: Arc<Overlap>,
    changes: Option<Arc<Changes>>,
    pub merge_key: Option<Arc<KeyEncoder>>,
    /// The merge key's positions in the feed.
    key: Vec<usize>,
    left_out: AtomicU64,
}

#[derive(Serialize, Deserialize)]
pub struct DedupOrder {
    rules: Rules,
    earlier: Option<DeliveredFile>,
    /// Those of the target's files, if changes are to be noted.
    ranges: Option<Vec<Option<KeyRange>>>,
    merge_key: Option<Vec<usize>>,
    key: Vec<usize>,
}

/// What a worker's dedup filter has found, besides the hashes in its files.
#[derive(Serialize, Deserialize)]
pub struct DedupOutcome {
    left_out: u64,
    ties: u64,
    changed: Changed,
    suspects: Vec<usize>,
}

impl DedupFilter {
    pub fn new(
        overlap: Arc<Overlap>,
        changes: Option<Arc<Changes>>,
        merge_key: Option<Arc<KeyEncoder>>,
        key: Vec<usize>,
    ) -> Self {
        Self { overlap, changes, merge_key, key, left_out: 0.into() }
    }

    /// The rows that go on, if not all. It sees the scan's columns as they came, then the feed's.
    pub fn filter(&self, scanned: &RecordBatch, fed: &RecordBatch) -> Result<Option<BooleanArray>> {
        let Verdict { kept, moved } = self.overlap.filter(scanned)?;
        self.left_out.fetch_add(kept.as_ref().map_or(0, |kept| kept.false_count() as u64), Relaxed);
        // In an append, only a row that has moved replaces its old self.
        let is_append = !self.overlap.rules.merges;
        if let Some(changes) = self.changes.as_ref().filter(|_| !is_append || moved.is_some()) {
            let (keys, rows) = (fed.project(&self.key)?, if is_append { &moved } else { &kept });
            let keys =
                rows.as_ref().map_or(Ok(keys.clone()), |rows| arrow::compute::filter_record_batch(&keys, rows))?;
            changes.note_changed(keys.columns())?;
            // Another row of the same key may be one that the filter excludes.
            if let Some(kept) = kept.as_ref().filter(|_| !is_append) {
                let dropped =
                    arrow::compute::filter_record_batch(&fed.project(&self.key)?, &arrow::compute::not(kept)?)?;
                changes.note_present(dropped.columns())?;
            }
        }
        Ok(kept)
    }

    pub fn for_feed(self: &Arc<Self>) -> RowFilter {
        let filter = self.clone();
        Arc::new(move |scanned, fed| filter.filter(scanned, fed))
    }

    pub fn left_out(&self) -> u64 {
        self.left_out.load(Relaxed)
    }

    /// Whether rows that are alike would have to be counted against those that were delivered.
    pub fn counts_repeats(&self) -> bool {
        self.overlap.earlier.is_some() && !self.overlap.rules.by_value
    }

    /// Workers find the delivered rows in `shared`.
    pub async fn order(&self, shared: &Location) -> Result<DedupOrder> {
        if let Some(earlier) = &self.overlap.earlier {
            earlier.copy_to(shared).await?;
        }
        Ok(DedupOrder {
            rules: self.overlap.rules.clone(),
            earlier: self.overlap.earlier.as_ref().map(|earlier| earlier.stored.clone()),
            ranges: self.changes.as_ref().map(|changes| changes.ranges()),
            merge_key: self.merge_key.as_ref().map(|key| key.columns.clone()),
            key: self.key.clone(),
        })
    }

    pub async fn of_order(order: DedupOrder, shape: Arc<Shape>, shared: &Location) -> Result<Self> {
        let earlier = match &order.earlier {
            Some(stored) => Some(Arc::new(Delivered::load(shared, stored).await?)),
            None => None,
        };
        let key = order.merge_key.map(|columns| Arc::new(KeyEncoder { shape, columns }));
        let changes = key.clone().zip(order.ranges).map(|(key, ranges)| Arc::new(Changes::of_ranges(key, ranges)));
        Ok(Self::new(Arc::new(Overlap::new(order.rules, earlier)), changes, key, order.key))
    }

    /// The same rules, with nothing noted. Only one of them may be in use at a time.
    pub fn afresh(&self) -> Self {
        let Overlap { rules, earlier, .. } = &*self.overlap;
        earlier.iter().for_each(|earlier| earlier.forget_meetings());
        let changes = self.changes.as_ref().map(|changes| Arc::new(changes.afresh()));
        Self::new(
            Arc::new(Overlap::new(rules.clone(), earlier.clone())),
            changes,
            self.merge_key.clone(),
            self.key.clone(),
        )
    }

    pub async fn hand_in(&self, directory: &Location) -> Result<DedupOutcome> {
        self.overlap.noted.move_to(&directory.join(NOTED)).await?;
        if let Some(changes) = &self.changes {
            changes.entries.move_to(&directory.join(CHANGED)).await?;
        }
        let suspects = self.changes.as_ref().map(|changes| changes.suspects()).unwrap_or_default();
        let changed = self.overlap.changed.locked().clone();
        Ok(DedupOutcome { left_out: self.left_out(), ties: self.overlap.ties.load(Relaxed), changed, suspects })
    }

    pub async fn absorb(&self, deduped: DedupOutcome, directory: &Location) -> Result<()> {
        self.left_out.fetch_add(deduped.left_out, Relaxed);
        self.overlap.ties.fetch_add(deduped.ties, Relaxed);
        self.overlap.changed.locked().add(deduped.changed);
        self.overlap.noted.add_from(&directory.join(NOTED)).await?;
        if let Some(changes) = &self.changes {
            changes.suspect(&deduped.suspects);
            changes.entries.add_from(&directory.join(CHANGED)).await?;
        }
        Ok(())
    }
}
