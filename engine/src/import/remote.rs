//! An import's splits on a cluster: the order that the submitter writes, and what a worker does with it.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};
use sqarrow_connectors::db::split::Split;
use sqarrow_connectors::db::{self, Selection};
use sqarrow_connectors::store::Location;

use super::plan::{self, Context, Plan, ReadRequest};
use super::run::writes_empty_splits;
use super::splits::{self, Receipt};
use crate::cluster::{self, Cluster, Work};
use crate::database::Login;
use crate::error::Again;
use crate::increment::{DedupFilter, DedupOrder, DedupOutcome};
use crate::job::portable_zone;
use crate::keys::Speller;
use crate::publish::new_run_id;
use crate::read::Pool;
use crate::sink::FileSink;
use crate::{Engine, Error, IfExists, Import, Progress, Result, Runner, manifest};

/// The directory in staging that has a directory for each try.
const TRIES: &str = "tries";

/// Refuses what no cluster can do.
pub fn check(context: &Context<'_>, target: &Location) -> Result<()> {
    let (job, dialect) = (context.job, context.endpoint.dialect);
    job.runner.check_reach("the target", target)?;
    for lookup in
        job.transform.clone().map_or(Ok(Vec::new()), |mut transform| transform.make_portable(context.engine))?
    {
        job.runner.check_reach("the lookup", &lookup)?;
    }
    match () {
        () if dialect.is_file() && job.runner.is_spread() => {
            Err(Error::new("the nodes of a cluster cannot read a SQLite file on this machine", "use [[runner]] local"))
        }
        () if dialect.capabilities().exports_snapshots => Ok(()),
        _ if job.consistent && !matches!(job.runner, Runner::Local) => Err(Error::new(
            format!("[[consistent]] does not go with [[runner]] spark on {dialect}, whose snapshots cannot be shared"),
            "remove one, or read from a replica that is paused",
        )),
        _ => Ok(()),
    }
}

/// Why the rows must pass through the submitting machine.
pub fn obstacle(plan: &Plan) -> Option<&'static str> {
    if plan.needs_all_rows() {
        return Some("the transform needs all rows in one place");
    }
    let counts_repeats =
        plan.relation.primary_key.is_empty() && plan.feed.dedup.get().is_some_and(|dedup| dedup.counts_repeats());
    counts_repeats.then_some("rows with no primary key can be told from those of the last run only in one place")
}

pub fn cluster_for<'a>(context: &Context<'a>, plan: &Plan) -> Option<&'a Cluster> {
    context.cluster.filter(|_| obstacle(plan).is_none() && !plan.splits.splits.is_empty())
}

pub fn workers(context: &Context<'_>, plan: &Plan) -> usize {
    context.job.connections.get().min(plan.splits.splits.len())
}

#[derive(Serialize, Deserialize)]
pub struct Order {
    job: Import,
    login: Login,
    selection: Selection,
    reading: db::ReadOptions,
    restriction: Option<String>,
    demands: ReadRequest,
    snapshot: Option<String>,
    server: Option<String>,
    /// The worker's plan must have the same.
    outline: String,
    merge_key: Option<Vec<usize>>,
    dedup: Option<DedupOrder>,
    staged: String,
    tag: Option<String>,
    deferred_to: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Part {
    number: u64,
    split: Split,
    attempt: String,
}

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    receipt: Receipt,
    deduped: Option<DedupOutcome>,
}

fn outline(plan: &Plan) -> String {
    let columns = plan.projection.iter().map(|&column| &plan.relation.columns[column]);
    let read: Vec<_> = columns.map(|column| format!("{} {}", column.name, column.sql_type)).collect();
    format!("({}) as {}", read.join(", "), manifest::list(&plan.shape.manifest().columns))
}

fn tries(staged: &Location) -> Location {
    staged.join("..").join(TRIES)
}

/// The submitter's side.
pub struct Workers<'a> {
    cluster: &'a Cluster,
    order: Arc<cluster::Order>,
    /// Staging may be taken over from an earlier run, whose tries must not be met again.
    id: String,
    attempts: AtomicU64,
}

impl<'a> Workers<'a> {
    pub async fn new(
        cluster: &'a Cluster,
        context: &Context<'_>,
        plan: &Plan,
        pool: &Pool,
        sink: &FileSink,
    ) -> Result<Self> {
        let (workers, mut job) = (cluster.busy_workers(workers(context, plan)), context.job.clone());
        (job.connections, job.pace, job.resume) = (NonZeroUsize::MIN, job.pace.divided(workers), false);
        (job.time_zone, job.output.if_exists) = (portable_zone(&context.zone)?, IfExists::Fail);
        job.output.format = plan.shape.output.format.clone();
        let mut places =
            job.transform.as_mut().map_or(Ok(Vec::new()), |transform| transform.make_portable(context.engine))?;
        places.push(sink.directory.clone());
        tries(&sink.directory).make_dir().await?;
        let dedup = match plan.feed.dedup.get() {
            Some(dedup) => Some(dedup.order(&tries(&sink.directory)).await?),
            None => None,
        };
        let order = Order {
            login: Login::new(&job.database, &context.endpoint),
            job,
            selection: plan.relation.selection.clone(),
            reading: plan::reading(context),
            restriction: plan.relation.restriction.clone(),
            // Nothing is to be split again.
            demands: ReadRequest { rows: Some(0), ..plan.demands.clone() },
            snapshot: pool.readers.snapshot(),
            server: pool.readers.server(),
            outline: outline(plan),
            merge_key: sink.key.as_ref().map(|key| key.columns.clone()),
            dedup,
            staged: sink.directory.to_string(),
            tag: sink.tag.clone(),
            deferred_to: sink.deferred_to.as_ref().map(Location::to_string),
        };
        let order = cluster::Order::new(&Work::Import(Box::new(order)), workers, &places)?;
        Ok(Self { cluster, order, id: format!("{:08x}", crc32fast::hash(new_run_id().as_bytes())), attempts: 0.into() })
    }

    /// Has a worker try a split, and takes its files if it succeeds.
    pub async fn attempt(&self, plan: &Plan, sink: &FileSink, number: u64, split: &Split) -> Result<Receipt> {
        let attempt = format!("{}{:x}", self.id, self.attempts.fetch_add(1, Relaxed));
        let own = tries(&sink.directory).join(&attempt);
        let part = Part { number, split: split.clone(), attempt };
        let Outcome { receipt, deduped } = self.cluster.run(&self.order, &part, &sink.progress).await?;
        for file in &receipt.files {
            sink.adopt(&own, &file.path).await?;
        }
        if let Some((dedup, deduped)) = plan.feed.dedup.get().zip(deduped) {
            // A part of it may have been taken in, so this split must not simply be tried again.
            dedup.absorb(deduped, &own).await.map_err(|error| error.at_most(Again::WholeRun))?;
        }
        Ok(receipt)
    }
}

/// The worker's side: its own plan of the order, and its connection.
pub struct Reading {
    plan: Plan,
    pool: Arc<Pool>,
    sink: FileSink,
    dedup: Option<DedupFilter>,
    even_if_empty: bool,
}

impl Order {
    pub async fn prepare(self, engine: &Engine) -> Result<Reading> {
        let job = Import { database: self.login.into_database(), ..self.job };
        let mut context = engine.context(&job)?;
        context.endpoint.snapshot = self.snapshot;
        let mut database = db::connect(&context.endpoint).await.map_err(|error| Error::from(error).after_contact())?;
        if let Some(server) = &self.server {
            database.join(server).await?;
        }
        let mut relation = database.describe(&self.selection, &self.reading).await?;
        relation.restriction = self.restriction;
        let staged = engine.stores.resolve(&self.staged)?.disguising();
        let plan = Plan::of(&context, database.as_mut(), relation, staged.clone(), self.demands).await?;
        if outline(&plan) != self.outline {
            return Err(Error::transient(
                format!(
                    "{} was planned with {}, and a worker finds {}",
                    plan.relation.label(),
                    self.outline,
                    outline(&plan)
                ),
                "if the table was altered meanwhile, run the job again",
            ));
        }
        let readers = database.readers(&plan.relations().collect::<Vec<_>>(), 1, false).await?;
        drop(database);
        let pool = Arc::new(
            Pool::new(readers, 1, context.budget.clone(), Progress::default()).throttled(context.throttle.clone()),
        );
        plan.load_lookups(&pool).await?;

        let key = self.merge_key.map(|columns| Arc::new(Speller { shape: plan.shape.clone(), columns }));
        let dedup = match self.dedup {
            Some(order) => Some(DedupFilter::of_order(order, key.clone(), &tries(&staged)).await?),
            None => None,
        };
        let sink = FileSink {
            tag: self.tag,
            deferred_to: self.deferred_to.map(|target| engine.stores.resolve(&target)).transpose()?,
            key,
            ..FileSink::at(staged, plan.shape.clone(), plan.tally.clone(), &context.budget, &Progress::default())
        };
        Ok(Reading { plan, pool, sink, dedup, even_if_empty: writes_empty_splits(&context) })
    }
}

impl Reading {
    pub async fn run(&mut self, part: Part, progress: &Progress) -> Result<Outcome> {
        let (own, mut sink) = (tries(&self.sink.directory).join(&part.attempt), self.sink.clone());
        (sink.progress, self.pool) = (progress.clone(), Arc::new(self.pool.counting_for(progress)));
        own.make_dir().await?;
        // Objects cannot be moved, so there each try's files have names of their own.
        match &mut sink.tag {
            Some(tag) => *tag = format!("{tag}-{}", part.attempt),
            None => sink.directory = own.clone(),
        }
        let dedup = self.dedup.as_ref().map(|dedup| Arc::new(dedup.afresh()));
        let (number, split) = (part.number, &part.split);
        let receipt =
            splits::attempt(&self.plan, &self.pool, sink, dedup.clone(), (number, split), self.even_if_empty).await?;
        let deduped = match dedup {
            Some(dedup) => Some(dedup.hand_in(&own).await?),
            None => None,
        };
        Ok(Outcome { receipt, deduped })
    }
}
