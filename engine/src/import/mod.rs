//! Imports: a database as the source, and files as the sink.

pub mod append;
mod column_types;
mod columns;
mod explain;
mod guard;
mod plan;
mod pushdown;
mod quoting;
pub mod remote;
mod resume;
pub mod run;
mod splits;
mod stream;
mod tables;

use std::sync::Arc;
use std::time::Instant;

use sqarrow_connectors::db::{self, Database};

use crate::cluster::Cluster;
use crate::hive::Load;
use crate::memory::Budget;
use crate::pace::Throttle;
use crate::publish::{self, Publication};
use crate::read::Pool;
use crate::retry::Retry;
use crate::{
    Engine, Error, IfExists, Import, LossKind, Progress, Report, Result, RunningJob, Source, Types, increment,
};
pub use explain::{explain, explain_reading};
pub use plan::{Context, Plan, ReadRequest, describe, table_name};
pub use stream::Batches;

impl Engine {
    /// Imports one table or query. If it fails, or is cancelled, the target is left as it was.
    pub async fn import(&self, job: &Import, source: &Source, target: &str, progress: &Progress) -> Result<Report> {
        self.import_as(None, job, source, target, progress).await
    }

    /// As [`Engine::import`]. If it is the run of a saved job, an increment goes by that job's cursor, and moves it.
    #[doc(hidden)]
    pub async fn import_as(
        &self,
        saved: Option<&mut RunningJob>,
        job: &Import,
        source: &Source,
        target: &str,
        progress: &Progress,
    ) -> Result<Report> {
        let cluster = Cluster::of(&job.runner, self, job.memory_limit, None);
        let outcome = self.import_on(cluster.as_ref(), saved, job, source, target, progress).await;
        Cluster::stop(cluster).await;
        outcome
    }

    async fn import_on(
        &self,
        cluster: Option<&Cluster>,
        mut saved: Option<&mut RunningJob>,
        job: &Import,
        source: &Source,
        target: &str,
        progress: &Progress,
    ) -> Result<Report> {
        let (started, mut retry) = (Instant::now(), Retry::of_run(job.retries, progress));
        loop {
            let saved = saved.as_deref_mut();
            let once = async {
                match &job.hive {
                    Some(spec) => {
                        Load::open(self, job, spec, source, target)?.run(self, saved, source, cluster, progress).await
                    }
                    None => {
                        self.import_files(saved, &Context { cluster, ..self.context(job)? }, source, target, progress)
                            .await
                    }
                }
            };
            if let Some(report) = retry.conclude(Box::pin(once).await, started).await? {
                return Ok(report);
            }
        }
    }

    pub(crate) async fn import_files(
        &self,
        saved: Option<&mut RunningJob>,
        context: &Context<'_>,
        source: &Source,
        target: &str,
        progress: &Progress,
    ) -> Result<Report> {
        if let Some(increment) = &context.job.increment {
            let target = self.stores.resolve(target)?;
            return increment::Run { context, increment, source, target, progress }.run(saved).await;
        }
        let prepare = async {
            let target = self.stores.resolve(target)?;
            let mut database = db::connect(&context.endpoint).await?;
            let plan = Plan::new(context, database.as_mut(), source, target).await?;
            let pool = open_pool(context, database.as_mut(), &[&plan], progress).await?;
            Ok((database, plan, pool))
        };
        // The planning connection holds the locks and the snapshot to the end.
        let (_database, plan, pool) = progress.unless_cancelled(prepare).await?;
        run::run(context, &plan, &pool, None, progress).await
    }

    /// Describes what [`Engine::import`] would do. It reads the catalog and the split keys, and writes nothing.
    pub async fn explain(&self, job: &Import, source: &Source, target: &str) -> Result<String> {
        self.explain_as(None, job, source, target).await
    }

    /// Describes what [`Engine::import_as`] would do.
    #[doc(hidden)]
    pub async fn explain_as(
        &self,
        saved: Option<&mut RunningJob>,
        job: &Import,
        source: &Source,
        target: &str,
    ) -> Result<String> {
        match &job.hive {
            Some(spec) => self.explain_hive(saved, job, spec, source, target).await,
            None => self.explain_files(saved, &self.context(job)?, source, target).await,
        }
    }

    pub(crate) async fn explain_files(
        &self,
        saved: Option<&mut RunningJob>,
        context: &Context<'_>,
        source: &Source,
        target: &str,
    ) -> Result<String> {
        let job = context.job;
        let target = self.stores.resolve(target)?;
        if let Some(increment) = &job.increment {
            return increment::Run { context, increment, source, target, progress: &Progress::default() }
                .explain(saved)
                .await;
        }
        let plan = Plan::new(context, db::connect(&context.endpoint).await?.as_mut(), source, target).await?;
        let (if_exists, guard) = (job.output.if_exists, context.guard_for(&plan).await?);
        let exists = Publication::check(&plan.target, if_exists, &guard).await?;
        Ok(explain(context, &plan, exists) + &publish::explain(&plan.target, if_exists, &guard).await?)
    }

    pub(crate) fn context<'a>(&'a self, job: &'a Import) -> Result<Context<'a>> {
        self.context_for(job, None)
    }

    pub(crate) fn context_for<'a>(&'a self, job: &'a Import, hive: Option<&'a Load>) -> Result<Context<'a>> {
        if job.output.if_exists == IfExists::ReplacePartitions
            && job.increment.is_none()
            && hive.is_none()
            && job.output.partition_by.is_empty()
        {
            return Err(Error::new(
                "[[overwrite-partitions]] needs partitions",
                "add [[partition-by]], or use [[delete-target-dir]]",
            ));
        }
        let mut endpoint = job.database.endpoint(&job.time_zone)?;
        endpoint.tinyint_is_boolean.get_or_insert(job.output.types == Types::Sqoop);
        endpoint.allows_hidden_rows = job.allows(LossKind::RowSecurity);
        if job.consistent && endpoint.read_uncommitted {
            return Err(Error::new("[[consistent]] and [[relaxed-isolation]] contradict each other", "remove one"));
        }
        if job.resume && job.increment.is_some() {
            return Err(Error::new(
                "[[resume]] does not go with [[incremental]]",
                "remove it; an increment goes on from its cursor",
            ));
        }
        let budget = Budget::new(job.memory_limit, job.connections.get())?;
        Ok(Context {
            engine: self,
            job,
            endpoint,
            budget,
            throttle: Throttle::new(job.pace),
            zone: job.time_zone.resolve()?,
            hive,
            cluster: None,
        })
    }
}

pub async fn open_pool(
    context: &Context<'_>,
    database: &mut dyn Database,
    plans: &[&Plan],
    progress: &Progress,
) -> Result<Arc<Pool>> {
    let relations: Vec<_> = plans.iter().flat_map(|plan| plan.relations()).collect();
    let connections =
        plans.iter().map(|plan| plan.splits.splits.len()).sum::<usize>().clamp(1, context.job.connections.get());
    progress.expect_rows(plans.iter().map(|plan| plan.splits.rows).sum::<Option<u64>>().unwrap_or(0));
    let statements =
        plans.iter().map(|plan| plan.splits.splits.len() + plan.lookups.relations().count()).sum::<usize>();
    if context.job.consistent && context.endpoint.dialect.capabilities().has_tables_without_snapshots && statements > 1
    {
        for relation in &relations {
            if let Some(reason) = database.snapshot_obstacle(relation).await? {
                return Err(Error::new(
                    format!("[[consistent]] needs one snapshot, but {reason}"),
                    "read one table at a time with -m 1, which is one statement",
                ));
            }
        }
    }
    let insist = context.job.consistent || plans.iter().any(|plan| plan.splits.needs_snapshot);
    // Workers have connections of their own.
    let is_remote = plans.iter().all(|plan| remote::cluster_for(context, plan).is_some());
    let count = if is_remote && !insist { 1 } else { connections };
    let readers = database.readers(&relations, count, insist).await?;
    Ok(Arc::new(
        Pool::new(readers, connections, context.budget.clone(), progress.clone()).throttled(context.throttle.clone()),
    ))
}
