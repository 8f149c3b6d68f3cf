//! One try at loading a table: its tasks, its account of what is committed, and what a failure leaves.

use std::cmp::Reverse;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use sqarrow_connectors::db::write::{Journal, Writer};

use super::ledger::{self, Ledger, Notices};
use super::plan::Plan;
use super::resume::{self, Resume};
use super::validate::Check;
use super::writers::Writers;
use super::{Context, staged};
use crate::error::RetryScope;
use crate::files::publish::new_run_id;
use crate::files::read::csv::Findings;
use crate::pipeline::{Attempt, Counted, Load, LoadPlan, NextCursor, Order, Receipt, ScanState, Split, Task, Work};
use crate::runtime::memory::count_rows;
use crate::runtime::mutex::Locked;
use crate::runtime::retry::Retry;
use crate::state::fingerprint::digest;
use crate::{Commit, DatabaseSinkSpec, Error, ExportReport, Fault, RanOn, Report, Result, SinkSpec};

pub struct DatabaseLoad {
    writers: Writers,
    /// The connection that has planned, and that moves staged rows and counts.
    admin: tokio::sync::Mutex<Option<Writer>>,
    check: Option<Check>,
    /// Where workers record what they commit. It is that of a resumable run, if this is one.
    journal: Option<Arc<Resume>>,
    /// The rows go through the staging table.
    is_staging: bool,
    /// Rows may have been sent.
    has_begun: bool,
    /// The records that the tasks were given.
    given: u64,
    report: ExportReport,
}

/// What a worker needs to load its tasks.
#[derive(Serialize, Deserialize)]
pub struct TaskOrder {
    /// For CSV, whose notation all files decide together.
    pub findings: Option<Findings>,
    /// The submitter has made the table.
    pub is_new: bool,
    /// The names of the job and the run in the progress table.
    journal: (String, String),
}

/// A task's part of a receipt.
#[derive(Default, Serialize, Deserialize)]
struct TaskNotes {
    given: u64,
    /// A worker's losses.
    notices: Notices,
}

impl DatabaseLoad {
    pub fn new(context: &Arc<Context>, plan: Plan, admin: Writer) -> Result<Self> {
        let (context, plan, rejects) = (context.clone(), Arc::new(plan), Arc::new(context.rejects()?));
        Ok(Self {
            is_staging: plan.uses_staging(),
            writers: Writers { context, plan, rejects, ledger: Arc::default(), resume: None },
            admin: Some(admin).into(),
            check: None,
            journal: None,
            has_begun: false,
            given: 0,
            report: ExportReport::default(),
        })
    }

    /// The connection that has planned, or another if that is gone.
    async fn take_admin(&self) -> Result<Writer> {
        let (context, admin) = (&self.writers.context, self.admin.lock().await.take());
        match admin {
            Some(admin) => Ok(admin),
            None => Ok(Writer::connect(&context.endpoint, context.job.isolation).await?),
        }
    }

    /// A worker's task. The progress table says what earlier tries at it have committed.
    async fn write_share(&self, order: TaskOrder, task: &Task, attempt: &Attempt) -> Result<TaskNotes> {
        let Writers { context, plan, .. } = &self.writers;
        let (load, mut admin) = (plan.first_load(), self.take_admin().await?);
        let mut journal = Journal::new(&context.endpoint, &load.destination, order.journal.0, order.journal.1);
        let mut loaded = journal.enter(&mut admin, task.number, &attempt.id).await?;
        // A worker has one connection at a time.
        drop(admin);
        let mut resume = Resume::of(journal, &mut loaded);
        resume.recounts = !context.run.job.options.resume;
        let (resume, parts, mut given) = (Arc::new(resume), plan.parts_by_split(&task.splits), 0);
        let writers = Writers { ledger: Arc::default(), resume: Some(resume.clone()), ..self.writers.clone() };
        if plan.has_records() {
            given = writers.load(load, &parts, attempt, false).await?;
        } else {
            // Other rows may come the next time, so a split is loaded whole or not at all.
            for part in parts {
                given += match resume.done_in(&part.name).has(0) {
                    true => count_rows(plan.input.read(&part.splits, attempt)).await?,
                    false => writers.load(load, &[part], attempt, true).await?,
                };
            }
        }
        Ok(TaskNotes { given, notices: writers.ledger.notices() })
    }

    /// Asks the database what the workers have committed, also those that died before they could say.
    async fn account_for_workers(&mut self) -> Result<()> {
        let (Some(resume), Writers { context, plan, ledger, .. }) = (self.journal.take(), &self.writers) else {
            return Ok(());
        };
        let mut retry = Retry::of_part(context.run.job.options.retries, &context.run.progress);
        let loaded = loop {
            let error = match resume.journal.dismiss_tasks().await {
                Ok(loaded) => break loaded,
                Err(error) => Error::from(error).after_contact().during("cannot read the workers' progress"),
            };
            if let Err(error) = retry.after(error, "that").await {
                ledger.lose_track();
                return Err(error.at_most(RetryScope::Nothing));
            }
        };
        let names = plan.parts_by_split(plan.input.splits()).into_iter().map(|part| part.name);
        ledger.commit(resume::written(loaded, names, &resume));
        if self.writers.resume.is_none()
            && let Err(error) = resume.journal.forget().await
        {
            log::warn!("the progress could not be removed ({error}); run: {}", resume.journal.forgetting());
        }
        Ok(())
    }

    /// Puts the account in the report. Returns how many records are in doubt, if that is known.
    fn fill(&mut self, report: &mut Report) -> Option<u64> {
        let in_doubt = self.writers.ledger.fill(&mut self.report);
        report.warnings.extend(self.writers.ledger.take_warnings());
        report.target = format!("{} in {}", self.writers.plan.load.destination.label, self.writers.context.endpoint);
        report.rows = self.report.rows;
        report.load = Some(self.report.clone());
        in_doubt
    }
}

#[async_trait]
impl Load for DatabaseLoad {
    fn plan(&self) -> LoadPlan {
        self.writers.plan.explain(&self.writers.context)
    }

    async fn begin(&mut self, work: Work, _scan: ScanState, place: RanOn) -> Result<Work> {
        let Writers { context, plan, rejects, .. } = self.writers.clone();
        let (run, mut admin) = (&context.run, self.take_admin().await?);
        if run.job.options.resume {
            let resume = run.progress.unless_cancelled(Resume::begin(&context, &plan, &rejects)).await?;
            self.report.resumed_rows = resume.records;
            if resume.is_complete {
                let statement = resume.journal.forgetting();
                log::warn!("these files were already exported with [[resume]]; to load them again, run: {statement}");
                return Ok(Work::of([]));
            }
            self.writers.resume = Some(Arc::new(resume));
        }
        self.check = Check::begin(&context, &mut admin, &plan).await?;
        self.has_begun = true;
        if let (Commit::Staged { clear, .. }, Some(staging)) = (&context.job.commit, &plan.staging) {
            let is_ready = staged::make_ready(&mut admin, staging, *clear).await;
            self.is_staging &= is_ready.is_ok();
            is_ready?;
        }
        self.admin = Some(admin).into();
        if place == RanOn::Local {
            // Writers replay their own transactions.
            return Ok(Work { stops_itself: true, ..work.as_one() });
        }
        self.journal = Some(match self.writers.resume.clone() {
            Some(resume) => resume,
            None => {
                let id = new_run_id();
                let journal = Journal::new(&context.endpoint, &plan.first_load().destination, digest(&id), id);
                journal.claim(journal.open().await?.0, b"", None).await?;
                Arc::new(Resume::of(journal, &mut []))
            }
        });
        Ok(Work::of(share(plan.input.splits(), run.connections())))
    }

    async fn write(&self, task: &Task, attempt: &Attempt) -> Result<Receipt> {
        let (Writers { context, plan, .. }, writers) = (&self.writers, &self.writers);
        let notes = match context.run.handed::<TaskOrder>()? {
            Some(order) => self.write_share(order, task, attempt).await?,
            None => {
                if plan.staging.is_some() && !self.is_staging {
                    staged::log_straight_load();
                }
                let given = writers.load(plan.first_load(), &plan.parts(), attempt, plan.is_atomic).await?;
                TaskNotes { given, notices: Notices::new() }
            }
        };
        Ok(Receipt { notes: serde_json::to_value(notes).map_err(Error::internal)?, ..Receipt::default() })
    }

    async fn finish(&mut self, receipts: Vec<Receipt>, report: &mut Report) -> Result<()> {
        for receipt in receipts {
            let TaskNotes { given, notices } = serde_json::from_value(receipt.notes).map_err(Error::internal)?;
            self.given += given;
            notices.into_iter().for_each(|((kind, column), count)| self.writers.ledger.count(kind, &column, count));
        }
        self.account_for_workers().await?;
        if std::mem::take(&mut self.is_staging) {
            let mut admin = self.take_admin().await?;
            staged::move_to_target(&mut self.writers, &mut admin).await?;
        }
        self.report.rejected = self.writers.rejects.close().await?;
        self.fill(report);
        if let Some(resume) = &self.writers.resume
            && let Err(error) = resume.journal.complete(resume.records + self.report.rows).await
        {
            log::warn!("all is loaded, but the same command must run once more to note that: {error}");
        }
        Ok(())
    }

    async fn count(&self) -> Result<Counted> {
        let check = self.check.as_ref().ok_or_else(|| Error::internal("no validation has begun"))?;
        let (context, mut admin) = (&self.writers.context, self.take_admin().await?);
        admin.revive(&context.endpoint, context.job.isolation).await.ok();
        check.count(&self.writers, &mut admin, self.given, &self.report).await
    }

    /// The writers have committed by now.
    async fn commit(&mut self, _cursor: Option<NextCursor>, report: &mut Report) -> Result<()> {
        self.writers.context.new_file.locked().iter_mut().for_each(|file| file.disable_cleanup(true));
        self.fill(report);
        Ok(())
    }

    async fn abort(&mut self, reason: Error, report: &mut Report) -> Error {
        let reason = self.account_for_workers().await.err().unwrap_or(reason);
        let Writers { context, plan, rejects, ledger, .. } = self.writers.clone();
        if self.is_staging && self.has_begun {
            ledger.take_staged();
            staged::clear_after_failure(&self.writers).await;
        }
        self.report.rejected = self.report.rejected.max(rejects.close().await.unwrap_or(0));
        context.has_rejected.store(self.report.rejected > 0, Relaxed);
        let mut in_doubt = self.fill(report);
        let is_untouched = self.report.rows == 0 && in_doubt == Some(0);
        if plan.is_new && (is_untouched || context.job.is_all_or_nothing) && context.drop_created().await {
            self.writers.ledger = Arc::<Ledger>::default();
            in_doubt = self.fill(report);
        }
        if !self.has_begun {
            return reason;
        }
        // The whole run starts again only while the table is as it was.
        let is_as_it_was = self.report.rows == 0 && in_doubt == Some(0);
        let mut reason = if is_as_it_was { reason } else { reason.at_most(RetryScope::Nothing) };
        let would_repeat = context.run.job.mode.key().is_empty() && !context.run.job.options.resume && !is_as_it_was;
        if would_repeat && reason.fault() == Fault::Transient {
            reason = reason.with_caveat("first delete the rows that were committed, or they are inserted twice");
        }
        reason.followed_by(account(&context, report, &self.report, in_doubt))
    }

    async fn hand_over(&self, order: &mut Order) -> Result<()> {
        let (Writers { context, plan, .. }, resume) = (&self.writers, self.journal.as_ref());
        let journal = &resume.ok_or_else(|| Error::internal("there is no progress table"))?.journal;
        let database = context.job.database.for_workers(&context.endpoint);
        let job = DatabaseSinkSpec { database, create_table: false, is_all_or_nothing: false, ..context.job.clone() };
        order.transfer.sink = SinkSpec::Database(Box::new(job));
        let findings = plan.inference.as_ref().and_then(|inference| inference.findings_so_far().cloned());
        order.handover.put(&TaskOrder {
            findings,
            is_new: plan.is_new,
            journal: (journal.job.clone(), journal.run.clone()),
        })
    }
}

/// What a failed run has left in the database.
fn account(context: &Context, run: &Report, load: &ExportReport, in_doubt: Option<u64>) -> String {
    let Some(in_doubt) = in_doubt else { return "it is not known which rows were committed".to_owned() };
    let committed = match load.rows {
        0 if in_doubt == 0 => return "0 rows were committed, so the table is as it was".to_owned(),
        rows if run.validation.is_some() => format!("{rows} rows were committed before the check, and stay"),
        rows if context.run.job.options.resume => {
            format!("{rows} rows were committed, and the same command loads the rest")
        }
        rows => format!("{rows} rows were committed ([[report]] lists them, and [[atomic]] loads all or nothing)"),
    };
    match in_doubt {
        0 => committed,
        rows => {
            format!(
                "{committed}; {rows} more are in doubt, as their COMMIT had no answer: {}",
                ledger::describe(&load.in_doubt)
            )
        }
    }
}

/// At most `tasks` lists of about equal bytes, each in the order of the splits.
fn share(splits: &[Split], tasks: usize) -> Vec<Vec<Split>> {
    let mut lists = vec![(0, Vec::new()); tasks.min(splits.len())];
    let mut by_size: Vec<_> = (0..splits.len()).collect();
    by_size.sort_by_key(|&split| Reverse(splits[split].bytes));
    for split in by_size {
        if let Some((bytes, list)) = lists.iter_mut().min_by_key(|(bytes, _)| *bytes) {
            *bytes += splits[split].bytes.max(1);
            list.push(split);
        }
    }
    let in_order = |(_, mut list): (u64, Vec<usize>)| {
        list.sort_unstable();
        list.into_iter().map(|split| splits[split].clone()).collect()
    };
    lists.into_iter().map(in_order).collect()
}
