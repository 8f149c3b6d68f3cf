//! Reading and writing each split by itself, so that one that fails can start again without the others.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use sqarrow_connectors::db::split::Split;

use super::plan::{Context, Plan};
use super::resume::Notes;
use super::run::writes_empty_splits;
use crate::cpu::Task;
use crate::read::Pool;
use crate::retry::Retry;
use crate::sink::FileSink;
use crate::tally::Count;
use crate::{Result, manifest, publish, validate};

/// What a finished split adds to the run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Receipt {
    pub files: Vec<manifest::File>,
    rows_read: u64,
    /// How many more rows the server counted than arrived.
    shortfall: i64,
    losses: Vec<Count>,
}

pub struct Splits<'a> {
    pub context: &'a Context<'a>,
    pub plan: &'a Plan,
    pub pool: &'a Arc<Pool>,
    pub sink: &'a FileSink,
    pub notes: Option<&'a Notes>,
}

impl Splits<'_> {
    pub async fn transfer(&self, first_number: u64) -> Result<Vec<manifest::File>> {
        let plan = self.plan;
        validate::prepare(self.context, plan);
        plan.load_lookups(self.pool).await?;
        let splits = self.notes.map_or(&plan.splits.splits, |notes| &notes.splits);
        let has_strays = AtomicBool::new(self.notes.is_some_and(|notes| notes.is_taken_over));
        let work: Vec<_> = splits
            .iter()
            .enumerate()
            .map(|(index, split)| self.finish(index, first_number, split, &has_strays))
            .collect();
        let receipts: Vec<_> =
            stream::iter(work).buffer_unordered(self.context.job.connections.get()).boxed().try_collect().await?;
        let mut files = Vec::new();
        for receipt in receipts {
            plan.feed.rows.fetch_add(receipt.rows_read, Relaxed);
            plan.feed.shortfall.get().map(|shortfall| shortfall.fetch_add(receipt.shortfall, Relaxed));
            plan.tally.add(&receipt.losses);
            files.extend(receipt.files);
        }
        if has_strays.into_inner() {
            self.sweep(&files).await?;
        }
        Ok(files)
    }

    async fn finish(&self, index: usize, first_number: u64, split: &Split, has_strays: &AtomicBool) -> Result<Receipt> {
        let progress = &self.sink.progress;
        if let Some(receipt) = self.notes.and_then(|notes| notes.finished.get(&index)) {
            progress.add_rows(receipt.rows_read);
            return Ok(receipt.clone());
        }
        let mut retry = Retry::of_part(self.context.job.retries, progress);
        let receipt = loop {
            match self.attempt(first_number + index as u64, split, has_strays.load(Relaxed)).await {
                Ok(receipt) => break receipt,
                Err(error) if !self.pool.readers.are_replaceable() => return Err(error),
                Err(error) => retry.after(error, &format!("split {}", index + 1)).await?,
            }
            has_strays.store(true, Relaxed);
            self.pool.close_idle();
        };
        if let Some(notes) = self.notes {
            notes.record(index, &receipt).await?;
        }
        Ok(receipt)
    }

    async fn attempt(&self, number: u64, split: &Split, overwrites: bool) -> Result<Receipt> {
        let tally = Arc::new(self.plan.tally.afresh());
        let feed = Arc::new(self.plan.feed.afresh(tally.clone()));
        let mut pieces = self.pool.read(feed.clone(), split.clone());
        if let Some(stage) = &self.plan.stage {
            pieces = stage.apply(pieces);
        }
        let sink = Arc::new(FileSink { tally: tally.clone(), overwrites, ..self.sink.clone() });
        let written = Task::spawn(sink.write(number, pieces, writes_empty_splits(self.context))).join().await;
        let (rows_read, shortfall) =
            (feed.rows.load(Relaxed), feed.shortfall.get().map_or(0, |rows| rows.load(Relaxed)));
        let files = written.inspect_err(|_| self.sink.progress.take_back_rows(rows_read))?;
        Ok(Receipt { files, rows_read, shortfall, losses: tally.counts() })
    }

    /// Removes whatever the tries that failed have left in staging.
    async fn sweep(&self, files: &[manifest::File]) -> Result<()> {
        let (staged, wanted) = (&self.sink.directory, files.iter().map(|file| &file.path).collect::<HashSet<_>>());
        for stray in staged.files_below().await?.iter().filter(|path| !wanted.contains(path)) {
            staged.join(stray).remove().await?;
        }
        let needed: HashSet<_> =
            wanted.iter().flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..end])).collect();
        let (mut pending, mut empty) = (vec![String::new()], BTreeSet::new());
        while let Some(directory) = pending.pop() {
            for entry in staged.join(&directory).list().await?.into_iter().filter(|entry| entry.is_dir) {
                let path = format!("{directory}{}", entry.name);
                pending.push(format!("{path}/"));
                empty.extend(Some(path).filter(|path| !needed.contains(path.as_str())));
            }
        }
        publish::remove_if_empty(&empty.iter().map(|path| staged.join(path)).collect::<Vec<_>>()).await;
        Ok(())
    }
}
