//! Writing old files again, less some rows. Records of text are copied byte for byte.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, BooleanArray, RecordBatch};
use futures::{StreamExt, TryStreamExt, stream};
use sqarrow_formats::native::conform;
use tokio::sync::Semaphore;

use super::series::FileSeries;
use super::staging::Staging;
use crate::Result;
use crate::files::read::{StoredRows, read_stored};
use crate::files::rewrite::Old;
use crate::runtime::cpu::Task;
use crate::state::manifest;
use crate::values::keys::KeyRange;

/// Files that are written again are joined up to this size, so that nightly increments do not pile up.
const JOINED_BYTES: u64 = 8 << 20;

pub struct Rewriter {
    /// One file for each directory and source.
    pub as_one: bool,
    pub first_number: u64,
    pub at_once: usize,
}

impl Rewriter {
    /// Writes to the directory of `like`, and in its shape.
    pub async fn rewrite(&self, like: &Staging, mut old: Vec<Old>) -> Result<Vec<manifest::File>> {
        let (shape, cores) = (Arc::new(like.shape.for_copying()), rayon::current_num_threads());
        // A large file keeps two cores busy, so more of them at once would only take more memory.
        let large_at_once = cores.div_ceil(2).min(self.at_once);
        let turns = Arc::new(Semaphore::new(large_at_once));
        let staging = Arc::new(Staging { shape, key: None, has_idle_cores: cores > large_at_once, ..like.clone() });
        old.retain(|old| old.rows != Some(old.dropped_rows()));
        old.sort_by(|a, b| (a.listed.directory(), &a.source).cmp(&(b.listed.directory(), &b.source)));
        let (mut groups, mut bytes): (Vec<Vec<Old>>, u64) = (Vec::new(), 0);
        for file in old {
            bytes += file.listed.bytes;
            let fits = |group: &&mut Vec<Old>| {
                group[0].listed.directory() == file.listed.directory()
                    && group[0].source == file.source
                    && (self.as_one || bytes <= JOINED_BYTES)
            };
            match groups.last_mut().filter(fits) {
                Some(group) => group.push(file),
                None => {
                    bytes = file.listed.bytes;
                    groups.push(vec![file]);
                }
            }
        }
        let series = groups.chunk_by(|a, b| !self.as_one || a[0].listed.directory() == b[0].listed.directory());
        let numbers: Vec<_> = series.flat_map(|groups| (self.first_number..).take(groups.len())).collect();
        let write = |(number, group): (u64, Vec<Old>)| {
            let (staging, turns) = (staging.clone(), turns.clone());
            let is_large = group.iter().any(|old| old.listed.bytes > JOINED_BYTES);
            async move {
                let _turn = if is_large { turns.acquire().await.ok() } else { None };
                join(staging, number, group).await
            }
        };
        let writes: Vec<_> = numbers.into_iter().zip(groups).map(write).collect();
        stream::iter(writes)
            .map(|write| Task::spawn(write).join())
            .buffer_unordered(self.at_once)
            .boxed()
            .try_concat()
            .await
    }
}

async fn join(staging: Arc<Staging>, number: u64, group: Vec<Old>) -> Result<Vec<manifest::File>> {
    let directory = group[0].listed.directory().to_owned();
    let source = group[0].source.clone();
    staging.make_partition(&directory).await?;
    let ranges: Option<Vec<_>> = group.iter().map(|old| old.keys.clone()).collect();
    let ranges = ranges.filter(|ranges| ranges.iter().all(|range| range.column == ranges[0].column));
    let keys = ranges.into_iter().flatten().reduce(KeyRange::union);
    let damage = group.iter().try_fold(Vec::new(), |mut all, old| {
        old.listed.recorded()?.damage.clone()?.into_iter().for_each(|damage| damage.add_to(&mut all));
        Some(all)
    });
    let mut series = FileSeries::new(staging.clone(), directory, number, 0);
    for old in group {
        let (listed, schema, mut start) = (old.listed.clone(), staging.shape.file_schema.clone(), 0);
        let fields =
            if staging.shape.manifest().text.is_some() { Vec::new() } else { (0..schema.fields().len()).collect() };
        let is_parquet = matches!(staging.shape.output.format, crate::Format::Parquet);
        let mut batches = read_stored(&listed, &staging.shape, fields, move |rows| {
            let places = start..start + rows.len();
            start = places.end;
            let kept = places.map(|row| old.keeps(row));
            Ok(match rows {
                StoredRows::Typed(batch) => {
                    let mut batch = conform(&batch, &schema)?;
                    if is_parquet {
                        let columns = batch.columns().iter().map(sqarrow_formats::parquet::with_stored_infinity);
                        batch = crate::values::batch_of(&schema, columns.collect::<Result<_, _>>()?, batch.num_rows())?;
                    }
                    arrow::compute::filter_record_batch(&batch, &BooleanArray::from(kept.collect::<Vec<_>>()))?
                }
                StoredRows::Text(run) => {
                    let records = run.records.iter().zip(kept).filter(|(_, is_kept)| *is_kept);
                    let records: BinaryArray = records.map(|(record, _)| Some(run.source(record))).collect();
                    RecordBatch::try_from_iter([("record", Arc::new(records) as ArrayRef)])?
                }
            })
        });
        // The next batch is read while this one is encoded.
        let mut next = batches.try_next().await?;
        while let Some(batch) = next {
            ((), next) = futures::try_join!(series.write(&batch), batches.try_next())?;
        }
    }
    let inherit = |file| manifest::File { keys: keys.clone(), damage: damage.clone(), source: source.clone(), ..file };
    Ok(series.finish().await?.into_iter().map(inherit).collect())
}
