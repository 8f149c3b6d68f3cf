//! Imports: a database as the source, and files as the sink.

pub mod append;
mod explain;
mod plan;
mod resume;
pub mod run;
mod splits;

use std::sync::Arc;
use std::time::Instant;

use futures::{StreamExt, stream};
use sqarrow_connectors::db::{self, Database};
use sqarrow_connectors::names;
use sqarrow_connectors::store::Location;

use crate::error::Again;
use crate::hive::Load;
use crate::memory::Budget;
use crate::pace::Throttle;
use crate::publish::{self, Publication};
use crate::read::Pool;
use crate::retry::Retry;
use crate::{Engine, Error, IfExists, Import, Progress, Report, Result, RunningJob, Source, Types, increment};
pub use explain::{explain, explain_reading};
pub use plan::{Context, Demands, Plan, describe, table_name};

impl Engine {
    /// Imports one table or query. If it fails, or is cancelled, the target is left as it was.
    pub async fn import(&self, job: &Import, source: &Source, target: &str, progress: &Progress) -> Result<Report> {
        self.import_as(None, job, source, target, progress).await
    }

    /// As [`Engine::import`]. If it is the run of a saved job, an increment goes by that job's cursor, and moves it.
    pub async fn import_as(
        &self,
        mut saved: Option<&mut RunningJob>,
        job: &Import,
        source: &Source,
        target: &str,
        progress: &Progress,
    ) -> Result<Report> {
        let (started, mut retry) = (Instant::now(), Retry::of_run(job.retries, progress));
        loop {
            match Box::pin(self.import_once(saved.as_deref_mut(), job, source, target, progress)).await {
                Ok(report) => {
                    return Ok(Report {
                        retries: progress.retries(),
                        seconds: started.elapsed().as_secs_f64(),
                        ..report
                    });
                }
                Err(error) => retry.after(error, "the import").await?,
            }
            progress.start_again();
        }
    }

    async fn import_once(
        &self,
        saved: Option<&mut RunningJob>,
        job: &Import,
        source: &Source,
        target: &str,
        progress: &Progress,
    ) -> Result<Report> {
        match &job.hive {
            Some(spec) => Load::open(self, job, spec, source, target)?.run(self, saved, source, progress).await,
            None => self.import_files(saved, &self.context(job)?, source, target, progress).await,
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
        let (started, job) = (Instant::now(), context.job);
        if let Some(increment) = &job.increment {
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
        run::run(context, &plan, &pool, progress, started).await
    }

    /// Describes what [`Engine::import`] would do. It reads the catalog and the split keys, and writes nothing.
    pub async fn explain(&self, job: &Import, source: &Source, target: &str) -> Result<String> {
        self.explain_as(None, job, source, target).await
    }

    /// Describes what [`Engine::import_as`] would do.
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
        Ok(explain(context, &plan, Publication::check(&plan.target, job.output.if_exists).await?))
    }

    /// Imports each table to its own directory under `warehouse`, through one pool of connections and, where the
    /// database can, from one snapshot. A table that fails does not stop the others; `on_table` hears of each.
    /// Tables that go to Hive are read one after another, each from a snapshot of its own.
    pub async fn import_tables(
        &self,
        job: &Import,
        tables: &[String],
        warehouse: &str,
        progress: &Progress,
        mut on_table: impl FnMut(&str, Result<Report>),
    ) -> Result<()> {
        let context = self.context(job)?;
        if job.increment.is_some() || job.resume {
            return Err(Error::new("an increment, or a run that resumes, is of one table", "import each by itself"));
        }
        let root = self.stores.resolve(warehouse)?;
        if job.hive.is_some() {
            for table in tables {
                progress.unless_cancelled(async { Ok(()) }).await?;
                let target = root.join(&Self::directory_name(table)).to_string();
                on_table(table, self.import(job, &Source::table(table), &target, progress).await);
            }
            return Ok(());
        }
        let (mut tables, mut retry) = (tables.to_vec(), Retry::of_run(job.retries, progress));
        loop {
            let mut unlucky = Vec::new();
            let sort = |table: &str, outcome: Result<Report>| match outcome {
                Err(error) if error.again >= Again::WholeRun => unlucky.push((table.to_owned(), error)),
                outcome => on_table(table, outcome),
            };
            if let Err(error) = Self::import_together(&context, &tables, &root, progress, sort).await {
                retry.after(error, "the import").await?;
                continue;
            }
            let Some((_, error)) = unlucky.first() else { return Ok(()) };
            if retry.after(error.clone(), "the import of the remaining tables, from a new snapshot,").await.is_err() {
                unlucky.into_iter().for_each(|(table, error)| on_table(&table, Err(error)));
                return Ok(());
            }
            tables = unlucky.into_iter().map(|(table, _)| table).collect();
        }
    }

    /// From one snapshot. It fails as a whole only before `on_table` has heard of any.
    async fn import_together(
        context: &Context<'_>,
        tables: &[String],
        root: &Location,
        progress: &Progress,
        mut on_table: impl FnMut(&str, Result<Report>),
    ) -> Result<()> {
        let mut database = progress.unless_cancelled(async { Ok(db::connect(&context.endpoint).await?) }).await?;
        let (mut plans, mut unplanned) = (Vec::new(), Vec::new());
        for table in tables {
            let (source, target) = (Source::table(table), root.join(&Self::directory_name(table)));
            let planned = async { Ok(Plan::new(context, database.as_mut(), &source, target).await) };
            match progress.unless_cancelled(planned).await? {
                Ok(plan) => plans.push((table, plan)),
                // The connection is of no use to the others either.
                Err(error) if error.again >= Again::WholeRun => return Err(error),
                Err(error) => unplanned.push((table, error)),
            }
        }
        let all: Vec<_> = plans.iter().map(|(_, plan)| plan).collect();
        let pool = &progress.unless_cancelled(open_pool(context, database.as_mut(), &all, progress)).await?;
        // Made once, so that a table that fails does not take it away from one that is starting.
        let created = publish::make_dirs(root).await.map_err(|error| error.at_most(Again::IfReached))?;
        unplanned.into_iter().for_each(|(table, error)| on_table(table, Err(error)));
        let mut outcomes = stream::iter(&plans)
            .map(|(table, plan)| async move { (table, run::run(context, plan, pool, progress, Instant::now()).await) })
            .buffer_unordered(context.job.connections.get());
        while let Some((table, outcome)) = outcomes.next().await {
            on_table(table, outcome);
        }
        publish::remove_if_empty(&created).await;
        Ok(())
    }

    /// The tables of [`crate::Database::tables`] without the `excluded`. A name that matches none is warned of.
    pub fn without_tables(mut tables: Vec<String>, excluded: &[String]) -> Vec<String> {
        for name in excluded {
            match names::position(name, tables.iter().map(String::as_str)) {
                Some(index) => drop(tables.remove(index)),
                None => log::warn!("there is no table `{name}` to exclude"),
            }
        }
        tables
    }

    /// The directory that a table has in a warehouse: its name, unless that would lead elsewhere.
    pub fn directory_name(table: &str) -> String {
        match table {
            "." | ".." => table.replace('.', "%2E"),
            _ => table.replace('%', "%25").replace('/', "%2F"),
        }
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
                "--overwrite-partitions needs partitions",
                "add --partition-by, or use --delete-target-dir",
            ));
        }
        let mut endpoint = job.database.endpoint(&job.time_zone)?;
        endpoint.tinyint_is_boolean.get_or_insert(job.output.types == Types::Sqoop);
        if job.consistent && endpoint.read_uncommitted {
            return Err(Error::new("--consistent and --relaxed-isolation contradict each other", "remove one"));
        }
        if job.resume && job.increment.is_some() {
            return Err(Error::new(
                "--resume does not go with --incremental",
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
    let readers = database.readers(&relations, connections, context.job.consistent).await?;
    Ok(Arc::new(
        Pool::new(readers, connections, context.budget.clone(), progress.clone()).throttled(context.throttle.clone()),
    ))
}
