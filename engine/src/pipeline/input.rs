//! The first half of the pipeline: a source, planned and transformed, as a sink reads it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};

use super::{Batch, BatchStream, LoadPlan, Run, Scan, ScanRequest, ScanState, SinkInfo, Source, SourceInfo, Split};
use crate::files::read::SetAside;
use crate::files::read::csv::Inference;
use crate::files::read::records::RecordStream;
use crate::runtime::throttle::Throttle;
use crate::state::Definition;
use crate::transform::Stage;
use crate::values::losses::LossCounter;
use crate::{Error, LossKind, Progress, RanOn, Result, Runner, Transform};

/// The rows that a sink is to get: a scan, with its transform applied.
pub struct Input {
    pub run: Run,
    pub scan: Arc<dyn Scan>,
    pub source: SourceInfo,
    pub stage: Option<Arc<Stage>>,
    /// Of the batches that [`Input::read`] gives.
    pub schema: SchemaRef,
    /// Those of planning, and of the tries that have succeeded.
    pub losses: Arc<LossCounter>,
    /// For a run whose rate neither end limits.
    throttle: Throttle,
}

/// One try at one task. Its counts join the run's only if it succeeds.
#[derive(Clone)]
pub struct Attempt {
    /// No other try of any run has the same.
    pub id: String,
    pub losses: Arc<LossCounter>,
    pub progress: Progress,
    /// An earlier try at this task has failed.
    pub is_retry: bool,
    /// An earlier try, at any task, may have left something behind.
    pub follows_failure: bool,
    /// The rows are only looked at, so reading them must have no effect on a cursor.
    pub is_trial: bool,
    /// Takes the records that cannot be read, if they are not to fail the run.
    pub set_aside: Option<SetAside>,
    rows_read: Arc<AtomicU64>,
    /// The splits that were asked for, and have not been read to their end.
    unfinished: Arc<AtomicUsize>,
}

impl Attempt {
    pub fn new(losses: &LossCounter, progress: &Progress) -> Self {
        Self {
            id: format!("{:012x}", fastrand::u64(..1 << 48)),
            losses: Arc::new(losses.afresh()),
            progress: progress.clone(),
            is_retry: false,
            follows_failure: false,
            is_trial: false,
            set_aside: None,
            rows_read: Arc::default(),
            unfinished: Arc::default(),
        }
    }

    pub fn rows_read(&self) -> u64 {
        self.rows_read.load(Relaxed)
    }

    /// Whether every row was read. A transform may have had enough before the end.
    pub fn is_complete(&self) -> bool {
        self.unfinished.load(Relaxed) == 0
    }

    fn add_rows(&self, rows: usize) {
        self.rows_read.fetch_add(rows as u64, Relaxed);
        self.progress.add_rows(rows as u64);
    }
}

impl Input {
    /// Describes the source and the lookups, plans the transform, and scans what that needs.
    pub async fn plan(
        run: &Run,
        source: &mut dyn Source,
        lookups: &mut [(String, Box<dyn Source>)],
        target: &SinkInfo,
    ) -> Result<Arc<Self>> {
        let (info, options) = (source.describe(target).await?, &run.job.options);
        // These two happen only where a setting asks for them.
        let asked = [LossKind::HiveDelimitersChanged, LossKind::RoundedToFloat];
        let allowed = [&options.allowed_losses[..], &info.allowed_losses, &asked].concat();
        let losses = Arc::new(LossCounter::new(allowed, info.key.clone()));
        let mut request = ScanRequest {
            columns: (0..info.schema.fields().len()).collect(),
            stage: None,
            schema: info.schema.clone(),
            losses: losses.clone(),
            is_spread: !matches!(options.runner, Runner::Local),
        };
        if let Some(transform) = &run.job.transform {
            let stage = plan_stage(run, transform, &info, lookups, &request).await?;
            request.columns.clone_from(&stage.query.columns);
            request.schema = stage.schema.clone();
            request.is_spread &= stage.query.is_row_wise;
            request.stage = Some(stage);
        }
        let scan = source.scan(request.clone()).await?;
        let is_throttled = scan.plan().is_throttled || target.is_throttled;
        let throttle = if is_throttled { Throttle::default() } else { run.throttle.clone() };
        let ScanRequest { stage, schema, .. } = request;
        Ok(Arc::new(Self { run: run.clone(), scan, source: info, stage, schema, losses, throttle }))
    }

    pub fn splits(&self) -> &[Split] {
        &self.scan.plan().splits
    }

    pub fn needs_all_rows(&self) -> bool {
        self.stage.as_ref().is_some_and(|stage| !stage.query.is_row_wise)
    }

    /// Why the rows must pass through the submitting machine.
    pub(super) fn obstacle(&self, load: &LoadPlan) -> Option<&'static str> {
        let needs_all_rows = self.needs_all_rows().then_some("the transform needs all rows in one place");
        needs_all_rows.or(self.scan.plan().obstacle).or(load.obstacle)
    }

    /// The splits that each stream may have: one, or all of them if the transform needs that.
    pub fn groups(&self) -> Vec<Vec<Split>> {
        match self.needs_all_rows() {
            true => vec![self.splits().to_vec()],
            false => self.splits().iter().map(|split| vec![split.clone()]).collect(),
        }
    }

    /// The names under which these columns of the source reach the sink, if all do, and in rows of their own.
    pub fn copies_of(&self, names: &[String]) -> Option<Vec<String>> {
        let Some(stage) = &self.stage else { return Some(names.to_vec()) };
        let copy = |name: &String| {
            let column = self.source.schema.index_of(name).ok()?;
            Some(
                self.schema
                    .field(stage.query.origins.iter().position(|origin| *origin == Some(column))?)
                    .name()
                    .clone(),
            )
        };
        names.iter().map(copy).collect::<Option<_>>().filter(|_| stage.query.is_row_wise && stage.readers.is_empty())
    }

    /// What the source's definition says of the columns that [`Input::read`] gives.
    pub fn definition(&self) -> Definition {
        let Some(stage) = &self.stage else { return self.source.definition.clone() };
        let copies = self.schema.fields().iter().zip(&stage.query.sole_origins).filter_map(|(copy, origin)| {
            let own = self.source.schema.fields().get((*origin)?)?;
            (own.data_type() == copy.data_type() || own.data_type().is_temporal()).then(|| (own.name(), copy.name()))
        });
        let mut definition = self.source.definition.of_copies(copies);
        // A join or a rollup may add NULL.
        if !(stage.query.is_row_wise && stage.readers.is_empty()) {
            definition.not_null.clear();
        }
        definition
    }

    pub fn attempt(&self) -> Attempt {
        Attempt::new(&self.losses, &self.run.progress)
    }

    /// For a further reading, which the run's progress does not show.
    pub fn trial(&self) -> Attempt {
        Attempt { is_trial: true, ..Attempt::new(&self.losses, &Progress::default()) }
    }

    /// Starts the scan, and reads the lookups if they are needed here.
    pub async fn start(&self, place: RanOn) -> Result<ScanState> {
        let state = self.scan.start(place).await?;
        if let Some(stage) = self.stage.as_ref().filter(|_| place == RanOn::Local) {
            stage.load_lookups().await?;
        }
        Ok(state)
    }

    /// The transformed rows of these splits, as one stream.
    pub fn read(&self, splits: &[Split], attempt: &Attempt) -> BatchStream {
        let rows = self.read_source(splits, attempt);
        let Some(stage) = self.stage.clone() else { return rows };
        stream::once(async move { stage.load_lookups().await.map(|()| stage.apply(rows)) }).try_flatten().boxed()
    }

    /// All transformed rows, in any order.
    pub fn read_all(&self, attempt: &Attempt) -> BatchStream {
        let streams: Vec<_> = self.groups().iter().map(|splits| self.read(splits, attempt)).collect();
        self.join(streams)
    }

    /// The rows of these splits before the transform.
    pub fn read_source(&self, splits: &[Split], attempt: &Attempt) -> BatchStream {
        attempt.unfinished.fetch_add(splits.len(), Relaxed);
        let read = |split| {
            let (counts, unfinished, throttle) = (attempt.clone(), attempt.unfinished.clone(), self.throttle.clone());
            let count = move |batch: Batch| {
                counts.add_rows(batch.rows.num_rows());
                let pause = throttle.admit(batch.rows.num_rows(), batch.rows.get_array_memory_size());
                let progress = counts.progress.clone();
                async move { progress.pause(pause).await.map(|()| batch) }
            };
            let end = stream::poll_fn(move |_| {
                unfinished.fetch_sub(1, Relaxed);
                std::task::Poll::Ready(None)
            });
            self.scan.clone().read(split, attempt).and_then(count).chain(end.fuse()).boxed()
        };
        self.join(splits.iter().map(read).collect())
    }

    /// The records of a split as they stand in its file, for a scan that [has them](super::TextPlan::has_records).
    pub async fn records(&self, split: &Split, csv: Option<Arc<Inference>>, attempt: &Attempt) -> Result<RecordStream> {
        let mut records = self.scan.records(split, csv).await?;
        let attempt = attempt.clone();
        records.originals = records.originals.inspect_ok(move |original| attempt.add_rows(original.len())).boxed();
        Ok(records)
    }

    fn join(&self, mut streams: Vec<BatchStream>) -> BatchStream {
        match streams.len() {
            1 => streams.remove(0),
            _ if self.scan.plan().is_sequential => stream::iter(streams).flatten().boxed(),
            _ => stream::iter(streams).flatten_unordered(self.run.connections()).boxed(),
        }
    }
}

async fn plan_stage(
    run: &Run,
    transform: &Transform,
    source: &SourceInfo,
    lookups: &mut [(String, Box<dyn Source>)],
    request: &ScanRequest,
) -> Result<Arc<Stage>> {
    let of_lookup = |name: &str, error: Error| error.during(format_args!("lookup `{name}`"));
    let mut schemas = Vec::new();
    for (name, lookup) in lookups.iter_mut() {
        let info = lookup.describe(&SinkInfo::default()).await.map_err(|error| of_lookup(name, error))?;
        schemas.push((name.clone(), info.schema));
    }
    let name = source.name.as_deref();
    let mut stage = Stage::plan(transform, &source.schema, name, schemas, &run.budget, &run.zone).await?;
    if run.job.options.resume && !stage.query.is_row_wise {
        return Err(Error::new(
            "the transform needs all rows at once, so no part of it can be kept",
            "remove [[resume]]",
        ));
    }
    for (index, (name, lookup)) in lookups.iter_mut().enumerate() {
        let columns = stage.query.lookup_columns(index).to_vec();
        let request = ScanRequest { columns, is_spread: false, ..request.clone() };
        let attempt = Attempt { losses: request.losses.clone(), ..Attempt::new(&request.losses, &run.progress) };
        let scan = lookup.scan(request).await.map_err(|error| of_lookup(name, error))?;
        stage.lookups_may_group |= scan.plan().text.may_group_by_points;
        stage.readers.push(Box::new(move || {
            let (scan, attempt) = (scan.clone(), attempt.clone());
            let read = async move {
                scan.start(RanOn::Local).await?;
                let splits = stream::iter(scan.plan().splits.clone());
                Ok::<_, Error>(splits.flat_map(move |split| scan.clone().read(&split, &attempt)))
            };
            stream::once(read).try_flatten().boxed()
        }));
    }
    Ok(Arc::new(stage))
}
