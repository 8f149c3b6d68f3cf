//! Which old rows leave. Only the hashes of keys are sorted, and only those of files that a changed key may be in.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow::array::ArrayRef;
use futures::{StreamExt, TryStreamExt, stream};
use sqarrow_formats::Losses;

use super::key_encoder::KeyEncoder;
use super::rewrite::Old;
use crate::files::read::Listed;
use crate::runtime::cpu::{Task, compute};
use crate::runtime::memory::Budget;
use crate::values::keys::{Entry, KeyRange, Sketch, Sorter, Texts};
use crate::{Error, Result};

/// Tags, which put these before the old rows of their key. An old row's is its file, then its place in it.
const CHANGED: i64 = -3;
const PRESENT: i64 = -2;
const EXCLUDED: i64 = -1;
const ROW_BITS: u32 = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    /// Rows with a changed or an excluded key leave.
    Replace,
    /// So do those whose key is not present.
    ReplaceAndDelete,
    /// Of the rows with one key, only the last stays. The first so many files have the older rows.
    KeepLast(usize),
}

#[derive(Default)]
pub struct Counts {
    pub replaced: u64,
    pub deleted: u64,
    /// Those that would be deleted, were they not in files that are kept from that.
    pub spared: u64,
    /// Those of `replaced` whose place is taken by a row that is no newer.
    pub repeated: u64,
}

pub struct Changes {
    key: Arc<KeyEncoder>,
    pub entries: Sorter,
    /// Each old file's range if it is known, and whether a changed key may be in it.
    files: Vec<(Option<KeyRange>, AtomicBool)>,
}

impl Changes {
    pub fn new(key: Arc<KeyEncoder>, files: &[Listed]) -> Self {
        let range = |listed: &Listed| listed.recorded()?.keys.clone().filter(|range| range.column == key.name(0));
        let ranges = files.iter().map(range).collect();
        Self::of_ranges(key, ranges)
    }

    pub fn of_ranges(key: Arc<KeyEncoder>, ranges: Vec<Option<KeyRange>>) -> Self {
        let files = ranges.into_iter().map(|range| (range, AtomicBool::new(false))).collect();
        Self { key, entries: Sorter::default(), files }
    }

    pub fn ranges(&self) -> Vec<Option<KeyRange>> {
        self.files.iter().map(|(range, _)| range.clone()).collect()
    }

    /// For the same files, with nothing noted.
    pub fn afresh(&self) -> Self {
        Self::of_ranges(self.key.clone(), self.ranges())
    }

    /// The files that a changed key may be in.
    pub fn suspects(&self) -> Vec<usize> {
        (0..self.files.len()).filter(|&file| self.files[file].1.load(Relaxed)).collect()
    }

    pub fn suspect(&self, files: &[usize]) {
        files
            .iter()
            .filter_map(|&file| self.files.get(file))
            .for_each(|(_, is_suspect)| is_suspect.store(true, Relaxed));
    }

    /// `keys` are native arrays, from the source.
    pub fn note_changed(&self, keys: &[ArrayRef]) -> Result<()> {
        self.note_leaving(keys, CHANGED)
    }

    /// For rows that no longer pass the source's filter.
    pub fn note_excluded(&self, keys: &[ArrayRef]) -> Result<()> {
        self.note_leaving(keys, EXCLUDED)
    }

    fn note_leaving(&self, keys: &[ArrayRef], tag: i64) -> Result<()> {
        let texts = self.note(keys, tag)?;
        let mut ranks: Vec<_> = texts.ranks().collect();
        ranks.sort_unstable();
        for (range, is_suspect) in &self.files {
            let reaches = |range: &KeyRange| {
                ranks.get(ranks.partition_point(|rank| *rank < range.least)).is_some_and(|rank| *rank <= range.greatest)
            };
            is_suspect.fetch_or(range.as_ref().map_or(!ranks.is_empty(), reaches), Relaxed);
        }
        Ok(())
    }

    pub fn note_present(&self, keys: &[ArrayRef]) -> Result<()> {
        self.note(keys, PRESENT).map(drop)
    }

    fn note(&self, keys: &[ArrayRef], tag: i64) -> Result<Texts> {
        // What is lost in storing a key is counted where the row is written.
        let texts = self.key.of_source(keys, &mut Losses::default())?;
        self.add(&texts, None, |_| tag).map(|()| texts)
    }

    fn add(&self, texts: &Texts, only: Option<&Sketch>, tag: impl Fn(i64) -> i64) -> Result<()> {
        let entry = |row| Entry { key: texts.hash(0..texts.columns.len(), row), tag: tag(row as i64) };
        self.entries.add((0..texts.rows).map(entry).filter(|entry| only.is_none_or(|only| only.may_have(entry.key))))
    }

    /// Marks the rows that leave. `old` has the files that `self` was made with.
    pub async fn apply(self: &Arc<Self>, old: &mut [Old], policy: Policy, budget: &Budget) -> Result<Counts> {
        let is_read = |&file: &usize| policy != Policy::Replace || self.files[file].1.load(Relaxed);
        // Where nothing is deleted, an old row matters only if its key has changed.
        let changed = Arc::new((policy == Policy::Replace).then(|| self.entries.sketch()).transpose()?);
        let scans: Vec<_> = (0..old.len())
            .filter(is_read)
            .map(|file| self.clone().scan(file, old[file].listed.clone(), changed.clone()))
            .collect();
        let scans =
            stream::iter(scans).map(|scan| Task::spawn(scan).join()).buffer_unordered(rayon::current_num_threads());
        for (file, rows, range) in scans.boxed().try_collect::<Vec<_>>().await? {
            (old[file].rows, old[file].keys) = (Some(rows), range);
        }

        let mut counts = Counts::default();
        let is_kept: Vec<_> = old.iter().map(|old| old.is_kept_from_deletes).collect();
        let mut leave = |tag: i64, count: &mut u64| {
            old[(tag >> ROW_BITS) as usize].drop_row(tag as u64 & ((1 << ROW_BITS) - 1));
            *count += 1;
        };
        // The first entry of the key at hand, and the one before the entry at hand.
        let mut group: Option<(Entry, Entry)> = None;
        let mut repeats = 0;
        let mut sorted = self.entries.sorted(budget).await?;
        while let Some(entries) = sorted.try_next().await? {
            for entry in entries {
                let earlier = group.filter(|(first, _)| first.key == entry.key);
                if earlier.is_none() {
                    repeats = 0;
                }
                match (earlier.map(|(first, previous)| (first.tag, previous.tag)), entry.tag) {
                    (Some(_), CHANGED) => return Err(self.repeated_key()),
                    (_, CHANGED | EXCLUDED | PRESENT) => {}
                    (Some((CHANGED, _)), row) => leave(row, &mut counts.replaced),
                    (Some((PRESENT, _)), _) => {}
                    (first, row) if matches!(first, Some((EXCLUDED, _))) || policy == Policy::ReplaceAndDelete => {
                        match is_kept[(row >> ROW_BITS) as usize] {
                            true => counts.spared += 1,
                            false => leave(row, &mut counts.deleted),
                        }
                    }
                    (Some((_, previous)), row) if let Policy::KeepLast(older) = policy => {
                        leave(previous, &mut counts.replaced);
                        let is_older = |tag: i64| ((tag >> ROW_BITS) as usize) < older;
                        // A new row stands for all the old ones of its key.
                        match is_older(previous) == is_older(row) {
                            true => (counts.repeated, repeats) = (counts.repeated + 1, repeats + 1),
                            false => counts.repeated -= std::mem::take(&mut repeats),
                        }
                    }
                    _ => {}
                }
                group = Some((earlier.map_or(entry, |(first, _)| first), entry));
            }
        }
        Ok(counts)
    }

    async fn scan(
        self: Arc<Self>,
        file: usize,
        listed: Listed,
        only: Arc<Option<Sketch>>,
    ) -> Result<(usize, u64, Option<KeyRange>)> {
        let (mut runs, mut rows, mut range) = (self.key.of_file(&listed), 0, None);
        while let Some(texts) = runs.try_next().await? {
            let (changes, first) = (self.clone(), (file as i64) << ROW_BITS | rows as i64);
            rows += texts.rows as u64;
            let only = only.clone();
            let found = compute(move || {
                changes
                    .add(&texts, only.as_ref().as_ref(), |row| first + row)
                    .map(|()| texts.range(changes.key.name(0)))
            })
            .await?;
            range = range.into_iter().chain(found).reduce(KeyRange::union);
        }
        Ok((file, rows, range))
    }

    fn repeated_key(&self) -> Error {
        let names = (0..self.key.columns.len()).map(|index| self.key.name(index)).collect::<Vec<_>>().join(", ");
        Error::data(
            format!("the merge key ({names}) is not unique: two of the source's rows have the same"),
            format!("add columns to [[merge-key]]; `GROUP BY {names} HAVING count(*) > 1` finds the rows"),
        )
    }
}
