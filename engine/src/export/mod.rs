//! Exports: files as the source, and a database as the sink.

mod advice;
mod axes;
mod convert;
mod csv;
mod explain;
mod intact;
mod job;
mod ledger;
mod mapping;
mod partitions;
mod plan;
mod queue;
mod records;
mod rejects;
pub mod remote;
mod resume;
mod rows;
mod run;
mod source;
mod supply;
mod validate;
mod writer;

use std::sync::Arc;
use std::time::Instant;

use sqarrow_connectors::db::write::{Writer, drop_table};

pub use job::{Commit, Destination, Export, ExportMode, ExportReport, ExportSource, RecordRange};

use crate::cluster::Cluster;
use crate::memory::Budget;
use crate::pace::Throttle;
use crate::retry::Retry;
use crate::{Engine, Error, Fault, Progress, RanOn, Result};
use plan::{Context, Survey};
use rejects::Rejects;
use remote::Workers;
use resume::Resume;
use run::Run;
use supply::Supply;
use validate::Check;

impl Engine {
    /// Exports files, or a table of Hive or HBase. The report says what was committed, also when the export fails.
    pub async fn export(
        &self,
        job: &Export,
        source: &ExportSource,
        destination: &Destination,
        progress: &Progress,
    ) -> (ExportReport, Result<()>) {
        let (started, mut report) = (Instant::now(), ExportReport::default());
        let mut job = job.clone();
        let outcome = match progress.unless_cancelled(Supply::open(self, &mut job, source, true)).await {
            Ok(supply) => {
                let cluster = Cluster::of(&job.runner, self, job.memory_limit, None);
                let outcome =
                    self.export_with_retries(&mut report, &job, cluster.as_ref(), &supply, destination, progress).await;
                Cluster::stop(cluster).await;
                supply.clear_away().await;
                outcome
            }
            Err(error) => Err(error),
        };
        (report.retries, report.seconds) = (progress.retries(), started.elapsed().as_secs_f64());
        (report, outcome)
    }

    /// Writers replay their own transactions. The whole export starts again only while the table is as it was.
    async fn export_with_retries(
        &self,
        report: &mut ExportReport,
        job: &Export,
        cluster: Option<&Cluster>,
        supply: &Supply,
        destination: &Destination,
        progress: &Progress,
    ) -> Result<()> {
        let context = Context { cluster, ..self.export_context(job, destination)? };
        remote::check(&context, supply)?;
        let (mut retry, mut is_checked) = (Retry::of_run(job.retries, progress), false);
        let mut damage = Vec::new();
        loop {
            let once = async {
                if !is_checked {
                    progress.unless_cancelled(supply.check(job)).await?;
                    damage = progress.unless_cancelled(supply.damage(job)).await?;
                    is_checked = true;
                }
                report.warnings =
                    damage.iter().map(|((column, kind), count)| ledger::warning(*kind, column, *count)).collect();
                self.export_into(report, &context, supply, destination, progress).await
            };
            match Box::pin(once).await {
                Err(error) if report.rows == 0 && report.in_doubt.is_empty() => {
                    retry.after(error, "the export").await?
                }
                outcome => return outcome,
            }
            if std::mem::take(report).rejected > 0 {
                self.rejects(job)?.clear_directory().await?;
            }
            progress.start_again();
        }
    }

    fn rejects(&self, job: &Export) -> Result<Rejects> {
        let allowed =
            job.rejects.as_ref().map(|(most, path)| self.stores.resolve(path).map(|directory| (*most, directory)));
        Ok(Rejects::new(allowed.transpose()?))
    }

    async fn export_into(
        &self,
        report: &mut ExportReport,
        context: &Context<'_>,
        supply: &Supply,
        destination: &Destination,
        progress: &Progress,
    ) -> Result<()> {
        let job = context.job;
        let prepare = async {
            let rejects = Arc::new(self.rejects(job)?);
            if !job.resume {
                rejects.check_directory().await?;
            }
            let mut admin = Writer::connect(&context.endpoint, job.isolation).await?;
            let survey = Survey::new(context, &mut admin, supply, destination, Some(&rejects)).await?;
            Ok((rejects, admin, survey))
        };
        let (rejects, mut admin, survey) = progress.unless_cancelled(prepare).await?;
        report.files = survey.files;
        let creation = survey.create_statement(context, destination)?;
        if let Some(statement) = &creation {
            admin.execute(statement).await.map_err(|error| Error::from(error).during("cannot create the table"))?;
        }
        let plan = survey.into_plan(context, &mut admin, destination).await;
        if plan.is_err() && creation.is_some() {
            drop_created(context, &mut admin, destination).await;
        }
        let plan = plan?;
        // MySQL's reads of the catalog began a transaction, whose locks would hold up others.
        admin.execute("ROLLBACK").await.ok();
        let workers = progress.unless_cancelled(Workers::of(context, &plan, supply, destination)).await?;
        report.runner = if workers.is_some() { RanOn::Spark } else { RanOn::Local };
        let mut resume = None;
        if job.resume {
            let begun = progress
                .unless_cancelled(Resume::begin(context, &plan, supply.place(), creation.is_some(), &rejects))
                .await?;
            report.resumed_rows = begun.records;
            if begun.is_complete {
                log::warn!(
                    "these files were already exported with [[resume]]; to load them again, run: {}",
                    begun.journal.forgetting()
                );
                return Ok(());
            }
            resume = Some(Arc::new(begun));
        }
        let check = Check::begin(context, &mut admin, &plan).await?;

        let mut run = Run {
            context,
            plan: &plan,
            rejects: rejects.clone(),
            ledger: Arc::default(),
            resume: resume.clone(),
            progress,
            workers,
        };
        let outcome = run.all(&mut admin).await;
        let in_doubt = run.ledger.fill(report);
        let closed = rejects.close().await.map(|count| report.rejected = count);
        if (outcome.is_err() && creation.is_some()) || (outcome.is_ok() && job.validation.is_some()) {
            admin.revive(&context.endpoint, job.isolation).await.ok();
        }
        if outcome.is_err() && creation.is_some() && report.rows == 0 && in_doubt == Some(0) {
            drop_created(context, &mut admin, destination).await;
        }
        let mut outcome = outcome.and(closed);
        if let Some(resume) = resume.filter(|_| outcome.is_ok()) {
            let noted = resume.journal.complete(resume.records + report.rows).await;
            noted
                .inspect_err(|error| {
                    log::warn!("all is loaded, but the same command must run once more to note that: {error}")
                })
                .ok();
        }
        if let Some(check) = check.filter(|_| outcome.is_ok()) {
            let compared = progress
                .unless_cancelled(Box::pin(check.compare(context, &mut admin, supply, destination, report)))
                .await;
            outcome = compared.and_then(|found| check.enforce(report.validation.insert(found)));
        }
        let would_repeat = job.mode == ExportMode::Insert && !job.resume && (report.rows > 0 || in_doubt != Some(0));
        let warn = |error: Error| match would_repeat && error.fault() == Fault::Transient {
            true => error.but("first delete the rows that were committed, or they are inserted twice"),
            false => error,
        };
        outcome.map_err(|error| warn(error).followed_by(account(job, report, in_doubt)))
    }

    fn export_context<'a>(&'a self, job: &'a Export, destination: &Destination) -> Result<Context<'a>> {
        let is_plain =
            job.mode == ExportMode::Insert && !job.create_table && !matches!(job.commit, Commit::Staged { .. });
        if matches!(destination, Destination::Procedure(_)) && !(is_plain && job.validation.is_none()) {
            return Err(Error::new(
                "[[call]] goes with neither [[update-key]], [[staging-table]], [[create-table]] nor [[validate]]",
                "remove them",
            ));
        }
        if job.mode != ExportMode::Insert && job.mode.key().is_empty() {
            return Err(Error::new("an update needs a key", "name its columns with [[update-key]]"));
        }
        if job.resume && (job.transform.is_some() || matches!(job.commit, Commit::Staged { .. })) {
            return Err(Error::new(
                "[[resume]] goes with neither [[transform]] nor [[staging-table]], since it must know each row's record",
                "remove it, and load all or nothing with [[atomic]] or [[staging-table]]",
            ));
        }
        let (budget, endpoint) =
            (Budget::new(job.memory_limit, job.connections.get())?, job.database.endpoint(&job.time_zone)?);
        if endpoint.dialect.is_foreign() && (job.resume || job.create_table) {
            return Err(Error::new(
                format!("[[resume]] and [[create-table]] do not work on {}", endpoint.dialect),
                "create the table with `eval`, and load all or nothing with [[atomic]] or [[staging-table]]",
            ));
        }
        Ok(Context {
            engine: self,
            job,
            endpoint,
            budget,
            throttle: Throttle::new(job.pace),
            zone: job.time_zone.resolve()?,
            cluster: None,
        })
    }
}

/// What a failed export has left in the database.
fn account(job: &Export, report: &ExportReport, in_doubt: Option<u64>) -> String {
    let Some(in_doubt) = in_doubt else { return "it is not known which rows were committed".to_owned() };
    let committed = match report.rows {
        0 if in_doubt == 0 => return "0 rows were committed, so the table is as it was".to_owned(),
        rows if report.validation.is_some() => format!("{rows} rows were committed before the check, and stay"),
        rows if job.resume => format!("{rows} rows were committed, and the same command loads the rest"),
        rows => format!("{rows} rows were committed ([[report]] lists them, and [[atomic]] loads all or nothing)"),
    };
    match in_doubt {
        0 => committed,
        rows => format!(
            "{committed}; {rows} more are in doubt, as their COMMIT had no answer: {}",
            ledger::describe(&report.in_doubt)
        ),
    }
}

/// Drops the table that a failed run has made, and left empty.
async fn drop_created(context: &Context<'_>, admin: &mut Writer, destination: &Destination) {
    let (Destination::Table(name) | Destination::Procedure(name)) = destination;
    if let Err(error) = admin.execute(&drop_table(&context.endpoint, name)).await {
        log::warn!("the new, empty table could not be dropped: {error}");
    }
}
