//! Importing many tables in one run.

use futures::{StreamExt, stream};
use sqarrow_connectors::db::{self, Database};
use sqarrow_connectors::names;
use sqarrow_connectors::store::Location;
use tokio::sync::Semaphore;

use super::plan::reading;
use super::run::Company;
use super::{Context, Plan, ReadRequest, open_pool, remote, run};
use crate::cluster::Cluster;
use crate::error::Again;
use crate::publish::{Guard, Leftovers};
use crate::retry::Retry;
use crate::{Engine, Error, Import, Progress, Report, Result, Source, publish};

const DESCRIBED_TOGETHER: usize = 100;
/// Tables that may be publishing, beside those that are read. They mostly wait for the store.
const PUBLISHED_TOGETHER: usize = 8;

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
        let job = &Import { is_target_named_after_table: true, ..job.clone() };
        let job = &Import { is_of_whole_schema: true, ..job.clone() };
        let cluster = Cluster::of(&job.runner, self, job.memory_limit, Some(job.connections.get()));
        let context = Context { cluster: cluster.as_ref(), ..self.context(job)? };
        let outcome = self.import_each(&context, tables, warehouse, progress, on_table).await;
        Cluster::stop(cluster).await;
        outcome
    }

    async fn import_each(
        &self,
        context: &Context<'_>,
        tables: &[String],
        warehouse: &str,
        progress: &Progress,
        mut on_table: impl FnMut(&str, Result<Report>),
    ) -> Result<()> {
        let job = context.job;
        if job.increment.is_some() || job.resume {
            return Err(Error::new("an increment, or a run that resumes, is of one table", "import each by itself"));
        }
        let root = self.stores.resolve(warehouse)?;
        if job.hive.is_some() {
            let listed = async { each_row_once(context, db::connect(&context.endpoint).await?.as_mut(), tables).await };
            for table in &progress.unless_cancelled(listed).await? {
                progress.unless_cancelled(async { Ok(()) }).await?;
                let target = root.join(&Self::directory_name(table)).to_string();
                on_table(
                    table,
                    self.import_on(context.cluster, None, job, &Source::table(table), &target, progress).await,
                );
            }
            return Ok(());
        }
        remote::check(context, &root)?;
        let (count, mut tables, mut retry) = (tables.len(), tables.to_vec(), Retry::of_run(job.retries, progress));
        loop {
            let (mut unlucky, mut has_failure) = (Vec::new(), false);
            let sort = |table: &str, outcome: Result<Report>| match outcome {
                Err(error) if error.again >= Again::WholeRun => unlucky.push((table.to_owned(), error)),
                outcome => {
                    has_failure |= outcome.is_err();
                    on_table(table, outcome);
                }
            };
            if let Err(error) =
                Self::import_together(context, &tables, tables.len() == count, &root, progress, sort).await
            {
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
    async fn import_together(
        context: &Context<'_>,
        tables: &[String],
        are_all: bool,
        root: &Location,
        progress: &Progress,
        mut on_table: impl FnMut(&str, Result<Report>),
    ) -> Result<()> {
        let mut database = progress.unless_cancelled(async { Ok(db::connect(&context.endpoint).await?) }).await?;
        let tables = &progress.unless_cancelled(each_row_once(context, database.as_mut(), tables)).await?;
        let (mut plans, mut unplanned) = (Vec::new(), Vec::new());
        for group in tables.chunks(DESCRIBED_TOGETHER) {
            let planned = progress.unless_cancelled(Self::plan_group(context, database.as_mut(), group, root)).await?;
            for (table, outcome) in group.iter().zip(planned) {
                match outcome {
                    Ok(plan) => plans.push((table, plan)),
                    Err(error) => unplanned.push((table, error)),
                }
            }
        }
        let all: Vec<_> = plans.iter().map(|(_, plan)| plan).collect();
        if are_all && unplanned.is_empty() {
            crate::type_mapping::check_names(&context.job.type_mappings, all.iter().map(|plan| &plan.relation))?;
        }
        let pool = &progress.unless_cancelled(open_pool(context, database.as_mut(), &all, progress)).await?;
        Guard::check_logs(root).await.map_err(|error| error.at_most(Again::IfReached))?;
        // Made once, so that a table that fails does not take it away from one that is starting.
        let created = publish::make_dirs(root).await.map_err(|error| error.at_most(Again::IfReached))?;
        unplanned.into_iter().for_each(|(table, error)| on_table(table, Err(error)));
        let connections = context.job.connections.get();
        let leftovers = if publish::is_tidy(root).await { Leftovers::NoneBeside } else { Leftovers::Remove };
        let company = &Company { transfers: Semaphore::new(connections), leftovers };
        let mut outcomes = stream::iter(&plans)
            .map(|(table, plan)| async move { (table, run::run(context, plan, pool, Some(company), progress).await) })
            .buffer_unordered(connections + PUBLISHED_TOGETHER);
        while let Some((table, outcome)) = outcomes.next().await {
            on_table(table, outcome);
        }
        publish::remove_if_empty(&created).await;
        Ok(())
    }

    /// Each table's plan, or why it has none. It fails as a whole if the connection is of no more use.
    async fn plan_group(
        context: &Context<'_>,
        database: &mut dyn Database,
        tables: &[String],
        root: &Location,
    ) -> Result<Vec<Result<Plan>>> {
        let described = database.describe_tables(tables, &reading(context)).await.map_err(Error::from);
        // Whichever table is at fault fails again by itself.
        let mut described = unless_fatal(described)?.unwrap_or_default().into_iter();
        let mut plans = Vec::new();
        for table in tables {
            let target = root.join(&Self::directory_name(table));
            plans.push(unless_fatal(match described.next() {
                Some(relation) => Plan::of(context, database, relation, target, ReadRequest::default()).await,
                None => Plan::new(context, database, &Source::table(table), target).await,
            })?);
        }
        Ok(plans)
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

/// Leaves out a MERGE table whose members are all among `tables`, and else those of its members that are.
async fn each_row_once(context: &Context<'_>, database: &mut dyn Database, tables: &[String]) -> Result<Vec<String>> {
    let (mut tables, mut partly_covered) = (tables.to_vec(), Vec::<(String, Vec<String>)>::new());
    let mut unions = context.endpoint.merge_tables(database).await?;
    unions.retain(|(union, members)| tables.contains(union) && !members.is_empty());
    for (union, members) in unions {
        if members.iter().all(|member| member.as_ref().is_some_and(|member| tables.contains(member))) {
            log::warn!("the MERGE table `{union}` is left out, since its rows are imported with its members");
            tables.retain(|table| *table != union);
            continue;
        }
        let members: Vec<_> = members.into_iter().flatten().collect();
        if let Some((other, _)) =
            partly_covered.iter().find(|(_, theirs)| theirs.iter().any(|one| members.contains(one)))
        {
            return Err(Error::new(
                format!("the MERGE tables `{other}` and `{union}` share a member, whose rows would be written twice"),
                "name one of them in [[exclude-tables]]",
            ));
        }
        partly_covered.push((union, members));
    }
    for (union, members) in partly_covered {
        for member in tables.extract_if(.., |table| members.contains(table)) {
            log::warn!("the table `{member}` is left out, since its rows are imported with the MERGE table `{union}`");
        }
    }
    Ok(tables)
}

/// Passes on an error after which only a new run can succeed.
fn unless_fatal<T>(outcome: Result<T>) -> Result<Result<T>> {
    match outcome {
        Err(error) if error.again >= Again::WholeRun => Err(error),
        outcome => Ok(outcome),
    }
}
