//! Looking for each of the source's rows in the target, old ones too. It shares nothing with the cursor.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use sqarrow_connectors::db::Relation;
use sqarrow_connectors::db::split::Split;
use sqarrow_formats::Losses;

use super::columns::Plan;
use crate::Result;
use crate::files::key_encoder::KeyEncoder;
use crate::files::read::Listed;
use crate::runtime::cpu::compute;
use crate::runtime::memory::{Batch, BatchStream};
use crate::source::database::Context;
use crate::source::database::read::Pool;
use crate::state::cursor::DeliveredFile;
use crate::state::delivered::Delivered;
use crate::values::keys::{Entry, Sketch, Sorter, Texts};

/// Tags. The target's rows sort first.
const LISTED: i64 = -1;
const TARGET: i64 = 0;
const SOURCE: i64 = 1;

pub struct Audit<'a> {
    pub context: &'a Context,
    pub plan: &'a Plan,
    /// The run's own, and so its snapshot.
    pub pool: &'a Arc<Pool>,
    /// All rows that the target should have.
    pub relation: &'a Relation,
    /// As the target will be once the run is published.
    pub files: &'a [Listed],
}

#[derive(Default)]
pub struct Audited {
    pub source_rows: u64,
    pub missing: u64,
    /// The target's copies of the source's rows, beyond as many as the source has.
    pub repeated: u64,
    /// The source's rows that the files have, and the lists do not.
    pub unlisted: u64,
}

impl Audited {
    pub fn present(&self) -> u64 {
        self.source_rows - self.missing
    }
}

#[derive(Default)]
pub struct Extras<'a> {
    /// Hashes of further rows that count as the target's.
    pub lists: &'a [DeliveredFile],
    /// The feed's columns to read in place of the compared ones, with no transform.
    pub raw: Option<Vec<usize>>,
    /// Takes the hashes of the missing rows.
    pub missing: Option<&'a Sorter>,
}

impl Audit<'_> {
    /// Rows are compared by these columns of the shape's input, and with none they are only counted. The target may
    /// have more: rows that the source has deleted, old versions, and those of other sources.
    pub async fn run(&self, columns: &[usize]) -> Result<Audited> {
        self.run_with(columns, Extras::default()).await
    }

    pub async fn run_with(&self, columns: &[usize], extras: Extras<'_>) -> Result<Audited> {
        let (compared, sorter) = (columns.len(), Arc::new(Sorter::default()));
        let columns = if columns.is_empty() { self.plan.stored_columns().take(1).collect() } else { columns.to_vec() };
        let encoder = Arc::new(KeyEncoder { shape: self.plan.shape.clone(), columns });
        let note = |texts: Texts, tag: i64, only: Option<Arc<Sketch>>| {
            let sorter = sorter.clone();
            compute(move || {
                let entries = (0..texts.rows).map(|row| Entry { key: texts.hash(0..compared, row), tag });
                sorter.add(entries.filter(|entry| only.as_ref().is_none_or(|only| only.may_have(entry.key))))
            })
        };
        let (batches, positions) = self.source(&encoder.columns, extras.raw).await?;
        let to_text = |batch: Batch| {
            let (encoder, positions) = (encoder.clone(), positions.clone());
            compute(move || encoder.of_source(batch.rows.project(&positions)?.columns(), &mut Losses::default()))
        };
        batches.and_then(to_text).try_for_each_concurrent(2, |texts| note(texts, SOURCE, None)).await?;
        let wanted = Arc::new(sorter.sketch()?);
        for file in extras.lists {
            Delivered::load(self.plan.location()?, file).await?.for_each_block(|marks| {
                sorter.add(marks.filter(|key| wanted.may_have(*key)).map(|key| Entry { key, tag: LISTED }))
            })?;
        }
        let files: Vec<_> = self.files.iter().map(|listed| encoder.of_file(listed)).collect();
        let runs = stream::iter(files).flatten_unordered(self.context.run.connections()).boxed();
        runs.try_for_each_concurrent(2, |texts| note(texts, TARGET, Some(wanted.clone()))).await?;

        let (mut audited, mut key, mut spare) = (Audited::default(), None, 0_u64);
        // The part of `spare` that counts as repeated so far.
        let mut counted = 0;
        let mut first_tag = SOURCE;
        let mut sorted = sorter.sorted(&self.context.run.budget).await?;
        while let Some(entries) = sorted.try_next().await? {
            let mut missing = Vec::new();
            for entry in entries {
                if key.replace(entry.key) != Some(entry.key) {
                    (spare, counted, first_tag) = (0, 0, entry.tag);
                }
                audited.source_rows += u64::from(entry.tag == SOURCE);
                match (entry.tag, spare) {
                    (LISTED | TARGET, _) => spare += 1,
                    (_, 0) => missing.push(entry),
                    _ => spare -= 1,
                }
                if entry.tag == SOURCE {
                    audited.repeated = audited.repeated - std::mem::replace(&mut counted, spare) + spare;
                    audited.unlisted += u64::from(first_tag == TARGET);
                }
            }
            audited.missing += missing.len() as u64;
            extras.missing.map_or(Ok(()), |sorter| sorter.add(missing.into_iter()))?;
        }
        Ok(audited)
    }

    /// The rows as a full import would make them, and the positions of `columns` in them. See [`Extras::raw`].
    pub(super) async fn source(&self, columns: &[usize], raw: Option<Vec<usize>>) -> Result<(BatchStream, Vec<usize>)> {
        let plan = self.plan;
        let stage = plan.stage.as_ref().filter(|_| raw.is_none());
        let read: Vec<_> = match stage {
            Some(_) => (0..plan.feed.schema.fields().len()).collect(),
            None => raw.unwrap_or_else(|| columns.into()),
        };
        plan.load_lookups().await?;
        let batches = self.pool.read(plan.feed_of(self.relation, &read), Split::default());
        Ok(match stage {
            Some(stage) => (stage.apply(batches), columns.to_vec()),
            None => (batches, (0..columns.len()).collect()),
        })
    }
}
