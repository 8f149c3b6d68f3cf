//! One try at loading a table: its tasks, its account of what is committed, and what a failure leaves.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use sqarrow_connectors::db::write::{Action, StageKind, Writer};
use tokio::sync::Mutex;

use super::fallback::Fallback;
use super::ledger::{self, Ledger, Notices};
use super::plan::Plan;
use super::resume::Resume;
use super::route::Commits;
use super::staged::Staging;
use super::transaction::{Failure, Transaction};
use super::validate::{Check, Totals};
use super::workers::{TaskOrder, Workers};
use super::writers::Writers;
use super::{Context, commit};
use crate::error::RetryScope;
use crate::pipeline::{Attempt, Counted, Load, LoadPlan, NextCursor, Order, Receipt, ScanState, Task, Work};
use crate::runtime::mutex::Locked;
use crate::{Commit, Error, ExportReport, Fault, LossKind, RanOn, Report, Result};

pub struct DatabaseLoad {
    writers: Writers,
    /// The connection that has planned. It is then the first writer, and at last counts.
    admin: Mutex<Option<Writer>>,
    /// The transactions that have the rows, in a load that is all or nothing.
    open: Mutex<Vec<Transaction>>,
    check: Option<Check>,
    staging: Option<Staging>,
    /// Present if a cluster does the tasks.
    workers: Option<Workers>,
    /// Rows may have been sent.
    has_begun: bool,
    /// The records that the tasks were given.
    given: u64,
    report: ExportReport,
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
        let staging = plan.route.staging().cloned();
        Ok(Self {
            writers: Writers {
                context,
                plan,
                rejects,
                ledger: Arc::default(),
                resume: None,
                staging,
                epoch: Arc::default(),
            },
            admin: Some(admin).into(),
            open: Mutex::default(),
            check: None,
            staging: None,
            workers: None,
            has_begun: false,
            given: 0,
            report: ExportReport::default(),
        })
    }

    /// The connection that has planned, or another if that is gone.
    async fn take_admin(&self) -> Result<Writer> {
        let (context, admin) = (&self.writers.context, self.admin.lock().await.take());
        let connect = async {
            match admin {
                Some(mut admin) => admin.revive(&context.endpoint, context.job.isolation).await.map(|()| admin),
                None => Writer::connect(&context.endpoint, context.job.isolation).await,
            }
        };
        connect.await.map_err(|error| Error::from(error).after_contact())
    }

    /// Makes the table that workers fill, so that one transaction can give the target their rows.
    async fn stage_for_workers(&mut self, admin: &mut Writer) -> Result<usize> {
        let Writers { context, plan, .. } = &self.writers;
        let made = Staging::create(context, admin, &plan.load, plan.route.stages_in_bulk).await;
        let (staging, slot) = made.map_err(|error| match error.retry {
            RetryScope::Nothing => context.fall_back(plan.route.fallback, Fallback::OneConnection, error),
            _ => error,
        })?;
        self.writers.staging = Some(self.staging.insert(staging).stage.clone());
        Ok(slot)
    }

    async fn account_for_workers(&mut self) -> Result<()> {
        let Some(workers) = self.workers.take() else { return Ok(()) };
        workers.account(&self.writers).await
    }

    /// Begins the transaction that moves the staged rows.
    async fn open_move(&mut self) -> Result<()> {
        let Some(staging) = self.staging.as_ref().filter(|_| self.writers.staging.is_some()) else { return Ok(()) };
        let (mut admin, written) = (self.take_admin().await?, self.writers.ledger.take_staged());
        staging.keep(&mut admin).await?;
        let to_target = Writers { staging: None, ..self.writers.clone() };
        let shared = to_target.share(Commits::Never, None, &to_target.context.run.progress);
        let mut transaction = Transaction::new(shared, admin, 0);
        transaction.open_early().await?;
        staging.check_count(&mut transaction.writer, written.rows()).await?;
        transaction.done.written = written;
        self.open.get_mut().push(transaction);
        Ok(())
    }

    async fn check_durability(&mut self) -> Result<()> {
        let mut admin = self.take_admin().await?;
        self.writers.check_durability(&mut admin).await?;
        *self.admin.get_mut() = Some(admin);
        Ok(())
    }

    /// Moves the sequences of a load that commits as it goes, in a transaction of their own.
    async fn advance_sequences(&mut self) -> Result<()> {
        if self.writers.plan.load.columns.iter().all(|column| column.sequence.is_none()) {
            return Ok(());
        }
        let mut admin = self.take_admin().await?;
        admin.begin().await?;
        commit::advance_sequences(&self.writers, &mut admin).await.map_err(|failure| match failure {
            Failure::Database(error) => Error::from(error).during("cannot move a sequence"),
            Failure::Other(error) => error,
        })?;
        admin.commit().await?;
        *self.admin.get_mut() = Some(admin);
        Ok(())
    }

    /// Takes what the load holds until its end, and returns the tasks.
    async fn start(&mut self, work: Work, place: RanOn) -> Result<Work> {
        let Writers { context, plan, rejects, .. } = self.writers.clone();
        let (run, route, mut admin) = (&context.run, &plan.route, self.take_admin().await?);
        let needs_epoch = !route.is_all_or_nothing || run.job.options.resume;
        let epoch = if needs_epoch { admin.epoch(&plan.load.destination).await? } else { None };
        *self.writers.epoch.locked() = epoch.clone().filter(|_| !route.is_all_or_nothing);
        if run.job.options.resume {
            let resume = Resume::begin(&context, &plan, &rejects, epoch.as_ref()).await?;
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
        if let (Commit::Staged { clear, .. }, Some(stage)) = (&context.job.commit, &route.given) {
            self.staging = Some(Staging::take(&context, &mut admin, stage, *clear).await?);
        }
        let needs_staging = place != RanOn::Local && route.is_all_or_nothing && self.staging.is_none();
        let slot = if needs_staging { Some(self.stage_for_workers(&mut admin).await?) } else { None };
        self.admin = Some(admin).into();
        // A missing right must not show only after the last commit.
        if !route.is_all_or_nothing && !run.job.allows(LossKind::StaleSequence) {
            self.advance_sequences().await?;
        }
        if place == RanOn::Local {
            // Writers replay their own transactions, or else the whole run starts again.
            return Ok(Work { stops_itself: true, ..work.as_one() });
        }
        Ok(self.workers.insert(Workers::begin(&self.writers, slot).await?).work())
    }

    /// Puts the account in the report. Returns how many records are in doubt, if that is known.
    fn fill(&mut self, report: &mut Report) -> Option<u64> {
        let Writers { context, plan, ledger, .. } = &self.writers;
        let in_doubt = ledger.fill(&mut self.report);
        report.warnings.extend(ledger.take_warnings());
        let skipped = if matches!(plan.load.action, Action::Update(_)) { 0 } else { self.report.unmatched };
        self.report.rows -= skipped;
        if skipped > 0 {
            report.warnings.retain(|warning| warning.kind != LossKind::SkippedRow.name());
            report.warnings.push(ledger::warning(LossKind::SkippedRow, "", skipped));
        }
        report.target = format!("{} in {}", plan.load.destination.label, context.endpoint);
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
        self.writers.context.run.progress.clone().unless_cancelled(self.start(work, place)).await
    }

    async fn write(&self, task: &Task, attempt: &Attempt) -> Result<Receipt> {
        let (Writers { context, plan, staging, .. }, admin) = (&self.writers, self.take_admin().await?);
        let notes = if let Some(order) = context.run.handed::<TaskOrder>()? {
            let (given, notices) = order.write(&self.writers, admin, task, attempt).await?;
            TaskNotes { given, notices }
        } else {
            let stays_open = plan.route.is_all_or_nothing && staging.is_none();
            let commits = if stays_open { Commits::Never } else { Commits::AsTheyGo };
            let (given, transactions) = self.writers.write(&plan.parts(), attempt, commits, Some(admin)).await?;
            match stays_open {
                true => *self.open.lock().await = transactions,
                false => *self.admin.lock().await = transactions.into_iter().next().map(|first| first.writer),
            }
            TaskNotes { given, notices: Notices::new() }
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
        let progress = self.writers.context.run.progress.clone();
        if self.writers.plan.route.is_all_or_nothing {
            progress.unless_cancelled(self.open_move()).await?;
            progress.unless_cancelled(commit::complete(self.open.get_mut(), self.writers.staging.as_ref())).await?;
        } else {
            if progress.retries() > 0 {
                progress.unless_cancelled(self.check_durability()).await?;
            }
            progress.unless_cancelled(self.advance_sequences()).await?;
        }
        self.report.rejected = self.writers.rejects.close().await?;
        self.fill(report);
        Ok(())
    }

    async fn count(&self) -> Result<Counted> {
        let check = self.check.as_ref().ok_or_else(|| Error::internal("no validation has begun"))?;
        let (Writers { plan, staging, ledger, .. }, mut open) = (&self.writers, self.open.lock().await);
        let mut committed = ExportReport::default();
        ledger.fill(&mut committed);
        let rows = committed.rows + open.iter().map(|open| open.done.written.rows()).sum::<u64>();
        let unmatched = committed.unmatched + open.iter().map(|open| open.done.written.unmatched).sum::<u64>();
        let totals =
            Totals { given: self.given, resumed: self.report.resumed_rows, stored: rows - unmatched, unmatched };
        if !open.is_empty() {
            let stage = staging.as_ref().or(plan.route.whole()).filter(|stage| stage.kind != StageKind::Given);
            return check
                .count(&self.writers, open.iter_mut().map(|open| &mut open.writer).collect(), stage, totals)
                .await;
        }
        // The connection's end rolls this back.
        let mut admin = self.take_admin().await?;
        admin.begin().await?;
        if let Some([create, _]) = plan.load.temporary_index() {
            admin.execute(&create).await?;
        }
        check.count(&self.writers, vec![&mut admin], None, totals).await
    }

    async fn commit(&mut self, _cursor: Option<NextCursor>, report: &mut Report) -> Result<()> {
        // What the ledger has from now on is in the target.
        self.writers.staging = None;
        commit::commit(std::mem::take(self.open.get_mut())).await?;
        self.writers.context.new_file.locked().iter_mut().for_each(|file| file.disable_cleanup(true));
        self.fill(report);
        if let Some(staging) = self.staging.take().filter(|staging| staging.stage.kind == StageKind::Shared) {
            staging.clear_up(&self.writers.context).await;
        }
        if let Some(resume) = &self.writers.resume
            && let Err(error) = resume.journal.complete(resume.records + self.report.rows).await
        {
            log::warn!("all is loaded, but the same command must run once more to note that: {error}");
        }
        Ok(())
    }

    async fn abort(&mut self, reason: Error, report: &mut Report) -> Error {
        // Closing the connections rolls them back.
        self.open.get_mut().clear();
        *self.admin.get_mut() = None;
        let mut reason = self.account_for_workers().await.err().unwrap_or(reason);
        let Writers { context, plan, rejects, ledger, .. } = self.writers.clone();
        if self.writers.staging.is_some() {
            ledger.take_staged();
        }
        if let Some(staging) = self.staging.take() {
            staging.clear_up(&context).await;
        }
        self.report.rejected = self.report.rejected.max(rejects.close().await.unwrap_or(0));
        context.has_rejected.store(self.report.rejected > 0, Relaxed);
        if self.fill(report).is_some() && self.report.rows > 0 && !plan.route.is_all_or_nothing {
            let may_have_restarted = reason.fault() == Fault::Transient || context.run.progress.retries() > 0;
            if may_have_restarted
                && let (Err(error), None) = (context.clear_up(self.check_durability()).await, self.fill(report))
            {
                reason = reason.followed_by(error.to_string());
            }
            if let Err(error) = context.clear_up(self.advance_sequences()).await {
                log::warn!("the table's sequences may be behind its rows: {error}");
            }
        }
        let mut in_doubt = self.fill(report);
        let is_untouched = self.report.rows == 0 && in_doubt == Some(0);
        if plan.is_new && (is_untouched || plan.route.is_all_or_nothing) && context.drop_created().await {
            self.writers.ledger = Arc::<Ledger>::default();
            in_doubt = self.fill(report);
        }
        if !self.has_begun {
            return reason;
        }
        // The whole run starts again only while the table is as it was.
        let is_as_it_was = self.report.rows == 0 && in_doubt == Some(0);
        let mut reason = if is_as_it_was { reason } else { reason.at_most(RetryScope::Nothing) };
        // The same command is to work again, and needs the directory empty.
        if is_as_it_was
            && reason.fault() == Fault::Transient
            && context.has_rejected.load(Relaxed)
            && context.clear_up(rejects.clear_directory()).await.is_ok()
        {
            self.report.rejected = 0;
            self.fill(report);
        }
        let adds = plan.load.key().is_empty() && plan.route.removal.is_none() && !context.run.job.options.resume;
        if adds && !is_as_it_was && reason.fault() == Fault::Transient {
            reason = reason.with_caveat("first delete the rows that were committed, or they are inserted twice");
        }
        reason.followed_by(account(&context, report, &self.report, in_doubt))
    }

    async fn hand_over(&self, order: &mut Order) -> Result<()> {
        self.workers
            .as_ref()
            .ok_or_else(|| Error::internal("there is no progress table"))?
            .hand_over(&self.writers, order)
    }
}

/// What a failed run has left in the database.
fn account(context: &Context, run: &Report, load: &ExportReport, in_doubt: Option<u64>) -> String {
    let Some(in_doubt) = in_doubt else { return "it is not known which rows were committed".to_owned() };
    let committed = match load.rows {
        0 if in_doubt == 0 => return "0 rows were committed, so the table is as it was".to_owned(),
        rows if !context.commits_as_it_goes() => format!("{rows} rows were committed ([[report]] lists them)"),
        rows if run.validation.is_some() => format!("{rows} rows were committed before the check, and stay"),
        rows if context.run.job.options.resume => {
            format!("{rows} rows were committed, and the same command loads the rest")
        }
        rows if context.job.commit_every.is_some() => {
            format!("{rows} rows were committed ([[report]] lists them, and without [[commit-every]] none would be)")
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
