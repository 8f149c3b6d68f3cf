//! Importing many tables in one run: many transfers over one session.

use std::sync::{Arc, OnceLock};

use futures::{StreamExt, stream};
use sqarrow_connectors::names;
use sqarrow_connectors::store::Location;
use tokio::sync::Semaphore;

use crate::cluster::Cluster;
use crate::error::RetryScope;
use crate::files::publish::{self, Guard, Leftovers};
use crate::job::type_mapping::check_names;
use crate::pipeline::{Pipeline, Planned, Run, SinkInfo};
use crate::runtime::retry::Retry;
use crate::sink::{FileSink, SharedRun};
use crate::source::{Session, TableSource};
use crate::{Engine, Error, Import, Progress, RanOn, Report, Result, SinkSpec, Transfer, ends};

const DESCRIBED_TOGETHER: usize = 100;
/// Tables that may be publishing, beside those that are read. They mostly wait for the store.
const PUBLISHED_TOGETHER: usize = 8;

/// The tables of one run.
struct Tables<'a> {
    job: &'a Import,
    /// That of no table in particular. All share its memory and its limit on the rate.
    run: Run,
    session: Arc<Session>,
    cluster: Option<Arc<Cluster>>,
    root: Location,
}

impl Engine {
    /// Imports each table to its own directory under `warehouse`, through one pool of connections and, where the
    /// database can, from one snapshot. A table that fails does not stop the others; `on_table` hears of each.
    /// A parent leaves out the rows of tables in its schema that inherit from it, since those have their own.
    /// Tables that go to Hive are read one after another, each from a snapshot of its own.
    pub async fn import_tables(
        &self,
        job: &Import,
        tables: &[String],
        warehouse: &str,
        progress: &Progress,
        on_table: impl FnMut(&str, Result<Report>),
    ) -> Result<()> {
        if job.increment.is_some() || job.resume {
            return Err(Error::new("an increment, or a run that resumes, is of one table", "import each by itself"));
        }
        let job = &Import { is_target_named_after_table: true, is_of_whole_schema: true, ..job.clone() };
        let run = Run::new(self, job.to_files(&crate::Source::table(""), warehouse), progress)?;
        let session =
            Session::of_source(&run, run.job.database().ok_or_else(|| Error::internal("there is no database"))?)?;
        let (root, cluster) =
            (self.stores.resolve(warehouse)?, Cluster::of(&run.job.options, self, Some(run.connections())));
        let all = Tables { job, run, session, cluster, root };
        let outcome = if job.hive.is_some() {
            all.in_turn(tables, on_table).await
        } else {
            all.with_retries(tables, on_table).await
        };
        Cluster::stop(all.cluster).await;
        outcome
    }

    /// The tables of [`crate::Database::tables`] without the `excluded`, and an error for each name that matches none.
    #[doc(hidden)]
    pub fn without_tables(tables: &[String], excluded: &[String]) -> (Vec<String>, Vec<Error>) {
        let known = tables.iter().map(String::as_str);
        let (mut is_kept, mut unknown) = (vec![true; tables.len()], Vec::new());
        for name in excluded {
            let Some(index) = names::position(name, known.clone()) else {
                let bare = name.rsplit('.').next().unwrap_or(name);
                let advice = "name each table as `list-tables` prints it, with no schema and no pattern";
                let help = names::nearest(bare, known.clone())
                    .map_or(advice.to_owned(), |near| format!("did you mean `{near}`? {advice}"));
                unknown.push(Error::new(format!("there is no table `{name}` to exclude"), help));
                continue;
            };
            is_kept[index] = false;
        }
        (tables.iter().zip(is_kept).filter(|(_, is_kept)| *is_kept).map(|(table, _)| table.clone()).collect(), unknown)
    }

    /// The directory that a table has in a warehouse: its name, unless that would lead elsewhere, or HDFS forbids it.
    #[doc(hidden)]
    pub fn directory_name(table: &str) -> String {
        match table {
            "." | ".." => table.replace('.', "%2E"),
            _ => table.replace('%', "%25").replace('/', "%2F").replace(':', "%3A"),
        }
    }
}

impl Tables<'_> {
    fn transfer(&self, table: &str) -> Transfer {
        self.job.to_files(&crate::Source::table(table), &self.root.join(&Engine::directory_name(table)).to_string())
    }

    async fn each_row_once(&self, tables: &[String]) -> Result<Vec<String>> {
        let connection = self.session.connect(None).await?;
        Ok(connection.endpoint.each_row_once(connection.database().await?.0.as_mut(), tables).await?)
    }

    async fn in_turn(&self, tables: &[String], mut on_table: impl FnMut(&str, Result<Report>)) -> Result<()> {
        let Run { engine, progress, .. } = &self.run;
        let tables = progress.unless_cancelled(self.each_row_once(tables)).await?;
        self.session.release();
        for table in &tables {
            progress.unless_cancelled(async { Ok(()) }).await?;
            let (report, outcome) =
                engine.transfer_on(self.cluster.clone(), self.transfer(table), None, progress).await;
            on_table(table, outcome.map(|()| report));
        }
        Ok(())
    }

    /// Tables that fail by ill luck start again together, from a new snapshot.
    async fn with_retries(&self, tables: &[String], mut on_table: impl FnMut(&str, Result<Report>)) -> Result<()> {
        self.job.runner.check_reach("the target", &self.root)?;
        let (count, mut tables) = (tables.len(), tables.to_vec());
        let mut retry = Retry::of_run(self.job.retries, &self.run.progress);
        loop {
            let (mut unlucky, mut has_failure) = (Vec::new(), false);
            let sort = |table: &str, outcome: Result<Report>| match outcome {
                Err(error) if error.retry >= RetryScope::WholeRun => unlucky.push((table.to_owned(), error)),
                outcome => {
                    has_failure |= outcome.is_err();
                    on_table(table, outcome);
                }
            };
            let outcome = Box::pin(self.together(&tables, tables.len() == count, sort)).await;
            self.session.release();
            if let Err(error) = outcome {
                retry.after(error, "the import").await?;
                continue;
            }
            let Some((_, error)) = unlucky.first() else { return Ok(()) };
            // A table that fails takes its connections with it, which is no fault of the others and costs them no retry.
            if !has_failure
                && retry.after(error.clone(), "the import of the remaining tables, from a new snapshot,").await.is_err()
            {
                unlucky.into_iter().for_each(|(table, error)| on_table(&table, Err(error)));
                return Ok(());
            }
            tables = unlucky.into_iter().map(|(table, _)| table).collect();
        }
    }

    /// From one snapshot. It fails as a whole only before `on_table` has heard of any.
    async fn together(
        &self,
        tables: &[String],
        are_all: bool,
        mut on_table: impl FnMut(&str, Result<Report>),
    ) -> Result<()> {
        let (progress, connections, root) = (&self.run.progress, self.run.connections(), &self.root);
        let tables =
            &if are_all { progress.unless_cancelled(self.each_row_once(tables)).await? } else { tables.to_vec() };
        let shared =
            &Arc::new(SharedRun { transfers: Arc::new(Semaphore::new(connections)), leftovers: OnceLock::new() });
        let (mut plans, mut unplanned) = (Vec::new(), Vec::new());
        for group in tables.chunks(DESCRIBED_TOGETHER) {
            for (table, outcome) in group.iter().zip(progress.unless_cancelled(self.plan_group(group, shared)).await?) {
                match outcome {
                    Ok(plan) => plans.push((table, plan)),
                    Err(error) => unplanned.push((table, error)),
                }
            }
        }
        let connection = self.session.connect(None).await?;
        if are_all && unplanned.is_empty() {
            let claims = connection.claims();
            check_names(
                &self.job.type_mappings,
                claims.iter().filter(|claim| claim.splits.is_some()).map(|claim| &claim.relation),
            )?;
        }
        let is_remote = plans.iter().all(|(_, plan)| plan.place() == RanOn::Spark);
        progress.unless_cancelled(connection.open(if is_remote { RanOn::Spark } else { RanOn::Local })).await?;
        Guard::check_logs(root).await.map_err(|error| error.at_most(RetryScope::IfReached))?;
        // Made once, so that a table that fails does not take it away from one that is starting.
        let created = publish::make_dirs(root).await.map_err(|error| error.at_most(RetryScope::IfReached))?;
        unplanned.into_iter().for_each(|(table, error)| on_table(table, Err(error)));
        let leftovers = if publish::is_tidy(root).await { Leftovers::NoneBeside } else { Leftovers::Remove };
        shared.leftovers.get_or_init(|| leftovers);
        let run = |(table, plan): (&String, Planned)| {
            let (table, mut report) = (table.clone(), Report::default());
            async move { (table, Box::pin(plan.run(&mut report)).await.map(|()| report)) }
        };
        let runs: Vec<_> = plans.into_iter().map(run).collect();
        let mut outcomes = stream::iter(runs).buffer_unordered(connections + PUBLISHED_TOGETHER);
        while let Some((table, outcome)) = outcomes.next().await {
            on_table(&table, outcome);
        }
        publish::remove_if_empty(&created).await;
        Ok(())
    }

    /// Each table's plan, or why it has none. It fails as a whole if the connection is of no more use.
    async fn plan_group(&self, tables: &[String], shared: &Arc<SharedRun>) -> Result<Vec<Result<Planned>>> {
        let (mut described, mut plans) = (None, Vec::new());
        for table in tables {
            let run = Run { job: Arc::new(self.transfer(table)), ..self.run.clone() };
            let (Some(source), SinkSpec::Files(sink)) = (run.job.database(), &run.job.sink) else {
                return Err(Error::internal("the transfer is no import"));
            };
            let mut source = TableSource::new(&run, source, &self.session);
            if described.is_none() {
                let (options, connection) =
                    (source.read_options(&SinkInfo::of_output(&sink.output)), self.session.connect(None).await?);
                let together =
                    connection.database().await?.0.describe_tables(tables, &options).await.map_err(Error::from);
                // Whichever table is at fault fails again by itself.
                described = Some(unless_fatal(together)?.unwrap_or_default().into_iter());
            }
            source.known = described.as_mut().and_then(Iterator::next);
            let mut pipeline = Pipeline::new(run.clone(), source, FileSink::new(&run, sink).sharing(shared));
            pipeline.lookups = ends::lookups(&run, Some(self.session.clone()))?;
            pipeline.workers = self.cluster.clone().map(|cluster| cluster as _);
            plans.push(unless_fatal(Box::pin(pipeline.plan()).await)?);
        }
        Ok(plans)
    }
}

/// Passes on an error after which only a new run can succeed.
fn unless_fatal<T>(outcome: Result<T>) -> Result<Result<T>> {
    match outcome {
        Err(error) if error.retry >= RetryScope::WholeRun => Err(error),
        outcome => Ok(outcome),
    }
}
