//! Comparing the content of a source and a directory, row by row.
//!
//! Each side gives a hash of each row's key and one of its values. These are sorted, and only if some differ are the
//! sides read again, to name the first few.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use arrow::datatypes::{DataType, Field, Schema};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use serde::Serialize;
use sqarrow_connectors::store::Location;
use sqarrow_formats::{Losses, marks};

use crate::files::key_encoder::KeyEncoder;
use crate::files::read::{Listing, Opened};
use crate::files::shape::Shape;
use crate::files::target::FileTarget;
use crate::pipeline::{Attempt, Input, Run, SinkInfo, Split};
use crate::runtime::cpu::compute;
use crate::runtime::memory::Batch;
use crate::runtime::mutex::Locked;
use crate::values::keys::{Entry, Sorter, Texts};
use crate::{Engine, Error, Format, Import, LossKind, Progress, RanOn, Result, SinkSpec, Source, Warning, Zone, ends};

const SHOWN: usize = 20;
const SOURCE: usize = 0;
const TARGET: usize = 1;

#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Verified {
    pub source_rows: u64,
    pub target_rows: u64,
    /// Rows of the source that the target lacks.
    pub missing: u64,
    pub extra: u64,
    pub changed: u64,
    /// Some of them, for people to read.
    pub examples: Vec<String>,
    /// Loss that the files' form builds in, which is no difference.
    pub warnings: Vec<Warning>,
}

struct Comparison {
    input: Arc<Input>,
    listing: Listing,
    encoder: Arc<KeyEncoder>,
    key: Arc<[usize]>,
}

impl Engine {
    /// Compares the files at `path` with what `job` would write, whose format and types the manifest overrides. Rows are
    /// paired by `key`, else by the primary key, else by all their values.
    pub async fn verify(
        &self,
        job: &Import,
        source: &Source,
        path: &str,
        key: &[String],
        progress: &Progress,
    ) -> Result<Verified> {
        let target = self.stores.resolve(path)?;
        let listing = Listing::of(&target).await?;
        let job = like_files(job, &listing).await?;
        let work = async {
            let run = Run::new(self, job.to(source, SinkSpec::Caller), progress)?;
            let target = FileTarget::new(target, &job.output, &run.zone);
            let input = ends::input(&run, &SinkInfo::of_files(target.clone())).await?;
            let shape = target.shape(&input.schema, input.source.name.as_deref())?;
            check_columns(&shape, &target.location, &listing).await?;
            let all: Vec<_> = (0..shape.input.fields().len()).collect();
            let primary: Result<Vec<_>> = input.source.key.iter().map(|name| shape.position(name)).collect();
            let key = match key {
                [] => primary.ok().filter(|parts| !parts.is_empty()).unwrap_or(all.clone()),
                names => names.iter().map(|name| shape.position(name)).collect::<Result<_>>()?,
            };
            input.start(RanOn::Local).await?;
            progress.expect_rows(input.scan.plan().rows.unwrap_or(0));
            let encoder = Arc::new(KeyEncoder { shape, columns: all });
            Comparison { input, listing, encoder, key: key.into() }.run().await
        };
        progress.unless_cancelled(work).await
    }
}

async fn like_files(job: &Import, listing: &Listing) -> Result<Import> {
    let mut job = Import { hive: None, increment: None, validation: None, ..job.clone() };
    // What the files' form cannot hold was the import's to refuse. Here it is counted, and is no difference.
    job.allowed_losses.extend([
        LossKind::TimeCutToMillis,
        LossKind::ClockChange,
        LossKind::JulianInHive,
        LossKind::NullMarkerInValue,
    ]);
    let first = listing.files.iter().find(|listed| listed.bytes > 0);
    if let Some(manifest) = &listing.manifest {
        job.output = manifest.output();
        // To name the zone puts the session in it too, as it was for these files.
        let lineage = manifest.last_run.as_ref().and_then(|run| run.lineage.as_ref());
        if lineage.is_none_or(|lineage| !lineage.is_in_server_zone)
            || manifest.time_zone != crate::job::zone_name(&job.time_zone.resolve()?)
        {
            job.time_zone = Zone::Named(manifest.time_zone.clone());
        }
        let origin = manifest.last_run.as_ref().and_then(|run| run.origin.as_ref());
        job.is_of_whole_schema = origin.is_some_and(|origin| origin.without_children);
    } else if let Some(first) = first {
        match Opened::open(&first.location).await? {
            Opened::Text(_) if let Format::Text(layout) = &mut job.output.format => *layout = layout.without_quotes(),
            Opened::Text(_) => {}
            other => job.output.format = other.format(),
        }
    }
    if let Some(first) =
        first.filter(|first| listing.manifest.is_none() || first.partitions.len() < job.output.partition_by.len())
    {
        job.output.partition_by = first.partitions.iter().map(|(name, _)| name.clone()).collect();
    }
    Ok(job)
}

async fn check_columns(shape: &Shape, target: &Location, listing: &Listing) -> Result<()> {
    let theirs: Vec<String> = match (&listing.manifest, listing.files.iter().find(|listed| listed.bytes > 0)) {
        (Some(manifest), _) => manifest.columns.iter().map(|column| column.name.clone()).collect(),
        (None, Some(first)) if let Some(schema) = Opened::open(&first.location).await?.native_schema() => {
            let mut names = Vec::new();
            for field in schema.fields() {
                names.extend(is_compared(field, &shape.file_schema)?.then(|| field.name().clone()));
            }
            names
        }
        _ => return Ok(()),
    };
    let ours: Vec<_> = shape.file_schema.fields().iter().map(|field| field.name().clone()).collect();
    let only = |these: &[String], those: &[String]| {
        these.iter().find(|name| !those.iter().any(|other| other.eq_ignore_ascii_case(name))).cloned()
    };
    let cause = match (only(&ours, &theirs), only(&theirs, &ours)) {
        (Some(name), _) => format!("the source has the column `{name}`, and {} does not", target),
        (_, Some(name)) => format!("{} has the column `{name}`, and the source does not", target),
        _ if ours != theirs && !shape.output.format.capabilities().names_columns => {
            format!("{} has the columns in another order", target)
        }
        _ => return Ok(()),
    };
    Err(Error::new(cause, "give the [[columns]] or the [[transform]] that the import had"))
}

/// Whether a field of another writer's files must have a column in the source.
fn is_compared(field: &Field, source: &Schema) -> Result<bool> {
    let column = source.fields().iter().find(|column| column.name().eq_ignore_ascii_case(field.name()));
    // Each database writes these in its own way.
    let has_many_forms = matches!(field.data_type(), DataType::Interval(_) | DataType::Struct(_) | DataType::Map(..));
    let is_unreadable = field.metadata().contains_key(marks::UNREADABLE);
    match column {
        Some(column) if is_unreadable || (has_many_forms && column.data_type() == &DataType::Utf8) => Err(Error::new(
            format!("column `{}` has a form in the files that cannot be compared with the source's", field.name()),
            "name the other columns with [[columns]]",
        )),
        Some(_) => Ok(true),
        None => Ok(!has_many_forms && !is_unreadable && !field.metadata().contains_key(marks::ROW_NUMBERS)),
    }
}

impl Comparison {
    async fn run(&self) -> Result<Verified> {
        let (attempt, budget) = (self.input.attempt(), &self.input.run.budget);
        let (sorter, key) = (Arc::new(Sorter::default()), self.key.clone());
        let entries = sorter.clone();
        let rows = self.for_each_batch(&attempt, move |side, texts| {
            let tag = |row| texts.hash(0..texts.columns.len(), row)[0] & !1 | side as i64;
            entries.add((0..texts.rows).map(|row| Entry { key: texts.hash(key.iter().copied(), row), tag: tag(row) }))
        });
        let [source_rows, target_rows] = rows.await?;
        let read = attempt.rows_read();
        let counted = if attempt.is_complete() { self.input.scan.count().await? } else { read };
        if counted != read {
            return Err(Error::data(
                format!("the database counts {counted} rows, and {read} were read from it"),
                "check that the source gives the same rows each time, and verify it while it does not change",
            ));
        }
        self.input.losses.add(&attempt.losses.counts());
        let mut verified =
            Verified { source_rows, target_rows, warnings: self.input.losses.warnings(), ..Verified::default() };

        let mut differing = HashMap::new();
        // For the key at hand: the last entry, the balance of its equal rows, and each side's rows that have no equal.
        let (mut last, mut balance, mut unpaired): (Option<Entry>, i64, [u64; 2]) = (None, 0, [0; 2]);
        let end = stream::iter([Ok(vec![None])]);
        let mut sorted =
            sorter.sorted(budget).await?.map_ok(|entries| entries.into_iter().map(Some).collect()).chain(end);
        while let Some(entries) = sorted.try_next().await? {
            for entry in entries {
                let outline = |entry: Option<Entry>| entry.map(|entry| (entry.key, entry.tag >> 1));
                if outline(entry) != outline(last) {
                    unpaired[if balance > 0 { SOURCE } else { TARGET }] += balance.unsigned_abs();
                    balance = 0;
                }
                if let Some(last) =
                    last.filter(|last| unpaired != [0; 2] && entry.is_none_or(|entry| entry.key != last.key))
                {
                    let [ours, theirs] = std::mem::take(&mut unpaired);
                    verified.changed += ours.min(theirs);
                    verified.missing += ours.saturating_sub(theirs);
                    verified.extra += theirs.saturating_sub(ours);
                    differing.extend((differing.len() < SHOWN).then_some((last.key, [ours, theirs])));
                }
                balance += entry.map_or(0, |entry| if entry.tag & 1 == SOURCE as i64 { 1 } else { -1 });
                last = entry;
            }
        }
        if !differing.is_empty() {
            verified.examples = self.name_rows(differing).await?;
        }
        Ok(verified)
    }

    /// `differing` has each side's count of unpaired rows, by the hash of their key.
    async fn name_rows(&self, differing: HashMap<[i64; 2], [u64; 2]>) -> Result<Vec<String>> {
        type Row = Vec<(Option<Vec<u8>>, String)>;
        let found: HashMap<_, [Option<Row>; 2]> = differing.keys().map(|&key| (key, [None, None])).collect();
        let (found, key) = (Arc::new(Mutex::new(found)), self.key.clone());
        let noted = found.clone();
        let note = move |side: usize, texts: &Texts| {
            let mut noted = noted.locked();
            for row in 0..texts.rows {
                if let Some(sides) = noted.get_mut(&texts.hash(key.iter().copied(), row)) {
                    let cell = |column| (texts.get(column, row).map(<[u8]>::to_vec), texts.show(column, row));
                    sides[side] = Some((0..texts.columns.len()).map(cell).collect());
                }
            }
            Ok(())
        };
        self.for_each_batch(&self.input.trial(), note).await?;
        let name = |column: usize| self.encoder.shape.input.field(column).name();
        let line = |(hash, [ours, theirs]): (&[i64; 2], &[Option<Row>; 2])| {
            let row = ours.as_ref().or(theirs.as_ref())?;
            let key = self
                .key
                .iter()
                .map(|&column| format!("{} = {}", name(column), row[column].1))
                .collect::<Vec<_>>()
                .join(" and ");
            Some(match (differing[hash], ours, theirs) {
                ([0, _], ..) => format!("extra: {key}"),
                ([_, (1..)], Some(ours), Some(theirs)) => {
                    let changed = (0..row.len()).filter(|&column| ours[column].0 != theirs[column].0);
                    let show = |at: usize| {
                        format!("`{}` is {} in the source, and {} in the files", name(at), ours[at].1, theirs[at].1)
                    };
                    format!("changed: {key}: {}", changed.map(show).collect::<Vec<_>>().join("; "))
                }
                _ => format!("missing: {key}"),
            })
        };
        let mut lines: Vec<_> = found.locked().iter().filter_map(line).collect();
        lines.sort();
        Ok(lines)
    }

    /// Shows all rows of both sides to `visit`. Returns each side's count.
    async fn for_each_batch(
        &self,
        attempt: &Attempt,
        visit: impl Fn(usize, &Texts) -> Result<()> + Send + Sync + 'static,
    ) -> Result<[u64; 2]> {
        let (encoder, counter, at_once) = (self.encoder.clone(), attempt.losses.clone(), self.input.run.connections());
        let to_text = move |batch: Batch| {
            let (encoder, counter) = (encoder.clone(), counter.clone());
            compute(move || {
                let mut losses = Losses::default();
                let texts = encoder.of_source(batch.rows.columns(), &mut losses)?;
                counter.record(losses, &batch.rows).map(|()| texts)
            })
        };
        let read = |splits: Vec<Split>| self.input.read(&splits, attempt).and_then(to_text.clone()).boxed();
        let source = self.input.groups().into_iter().map(read).collect();
        let target = self.listing.files.iter().map(|listed| self.encoder.of_file(listed)).collect();
        let visit = Arc::new(visit);
        let count = |side: usize, streams: Vec<BoxStream<'static, Result<Texts>>>| {
            let visit = visit.clone();
            let visited = stream::iter(streams).flatten_unordered(at_once).map_ok(move |texts| {
                let visit = visit.clone();
                compute(move || visit(side, &texts).map(|()| texts.rows as u64))
            });
            visited.try_buffer_unordered(at_once).boxed().try_fold(0, |sum, rows| async move { Ok(sum + rows) })
        };
        Ok(futures::try_join!(count(SOURCE, source), count(TARGET, target))?.into())
    }
}
