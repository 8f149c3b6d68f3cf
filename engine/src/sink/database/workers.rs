//! A load on a cluster. Workers commit as they go, to the target or to a staging table, and the progress table says what.

use std::cmp::Reverse;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sqarrow_connectors::db::write::{Journal, Writer};

use super::ledger::Notices;
use super::resume::{self, Resume};
use super::route::Commits;
use super::staged;
use super::writers::Writers;
use crate::error::RetryScope;
use crate::files::publish::new_run_id;
use crate::files::read::csv::Findings;
use crate::pipeline::{Attempt, Order, Split, Task, Work};
use crate::runtime::memory::count_rows;
use crate::runtime::retry::Retry;
use crate::state::fingerprint::digest;
use crate::{DatabaseSinkSpec, Error, Result, SinkSpec};

/// The submitter's side.
pub struct Workers {
    /// Where they record what they commit. It is that of a resumable run, if this is one.
    journal: Arc<Resume>,
    /// Each task's splits, with their ranks.
    tasks: Vec<Vec<(u32, Split)>>,
    slot: Option<usize>,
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
    /// The slot of the staging table that the submitter has made.
    slot: Option<usize>,
    /// For each task, the places of its splits in the input.
    ranks: Vec<Vec<u32>>,
}

impl Workers {
    /// `slot` is that of the staging table that has been made for them.
    pub async fn begin(writers: &Writers, slot: Option<usize>) -> Result<Self> {
        let Writers { context, plan, resume, .. } = writers;
        let journal = match resume.clone() {
            Some(resume) => resume,
            None => {
                let id = new_run_id();
                let journal = Journal::new(&context.endpoint, &writers.load().destination, digest(&id), id);
                journal.claim(journal.open().await?.0, b"", None).await?;
                Arc::new(Resume::of(journal, &mut []))
            }
        };
        Ok(Self { journal, tasks: share(plan.input.splits(), context.run.connections()), slot })
    }

    pub fn work(&self) -> Work {
        Work::of(self.tasks.iter().map(|task| task.iter().map(|(_, split)| split.clone()).collect()))
    }

    pub fn hand_over(&self, Writers { context, plan, .. }: &Writers, order: &mut Order) -> Result<()> {
        let database = context.job.database.for_workers(&context.endpoint);
        order.transfer.sink =
            SinkSpec::Database(Box::new(DatabaseSinkSpec { database, create_table: false, ..context.job.clone() }));
        let Journal { job, run, .. } = &self.journal.journal;
        order.handover.put(&TaskOrder {
            findings: plan.inference.as_ref().and_then(|inference| inference.findings_so_far().cloned()),
            is_new: plan.is_new,
            journal: (job.clone(), run.clone()),
            slot: self.slot,
            ranks: self.tasks.iter().map(|task| task.iter().map(|(rank, _)| *rank).collect()).collect(),
        })
    }

    /// Asks the database what they have committed, also those that died before they could say.
    pub async fn account(self, writers: &Writers) -> Result<()> {
        let (Writers { context, plan, ledger, .. }, journal) = (writers, &self.journal.journal);
        let mut retry = Retry::of_part(context.run.job.options.retries, &context.run.progress);
        let loaded = loop {
            let error = match journal.dismiss_tasks().await {
                Ok(loaded) => break loaded,
                Err(error) => Error::from(error).after_contact().during("cannot read the workers' progress"),
            };
            if let Err(error) = retry.after(error, "that").await {
                ledger.lose_track();
                return Err(error.at_most(RetryScope::Nothing));
            }
        };
        let names = plan.parts_by_split(plan.input.splits(), 0..).into_iter().map(|part| part.name);
        ledger.commit(resume::written(loaded, names, &self.journal));
        if writers.resume.is_none()
            && let Err(error) = journal.forget().await
        {
            log::warn!("the progress could not be removed ({error}); run: {}", journal.forgetting());
        }
        Ok(())
    }
}

impl TaskOrder {
    /// Does a task, less what earlier tries at it have committed. Returns how many records it has, and its losses.
    pub async fn write(
        self,
        writers: &Writers,
        mut admin: Writer,
        task: &Task,
        attempt: &Attempt,
    ) -> Result<(u64, Notices)> {
        let Writers { context, plan, .. } = writers;
        let staging = self.slot.and_then(|slot| staged::for_workers(&plan.load, slot, plan.route.stages_in_bulk));
        let mut writers =
            Writers { ledger: Arc::default(), staging: staging.or(writers.staging.clone()), ..writers.clone() };
        let mut journal = Journal::new(&context.endpoint, &writers.load().destination, self.journal.0, self.journal.1);
        let mut loaded = journal.enter(&mut admin, task.number, &attempt.id).await?;
        let mut resume = Resume::of(journal, &mut loaded);
        resume.recounts = !context.run.job.options.resume;
        let resume = writers.resume.insert(Arc::new(resume)).clone();
        let parts = plan.parts_by_split(&task.splits, self.ranks.into_iter().nth(task.number).into_iter().flatten());
        if plan.has_records() {
            let (given, _) = writers.write(&parts, attempt, Commits::AsTheyGo, Some(admin)).await?;
            return Ok((given, writers.ledger.notices()));
        }
        // Other rows may come the next time, so a split is loaded whole or not at all.
        let (mut given, mut admin) = (0, Some(admin));
        for part in parts {
            given += match resume.done_in(&part.name).has(0) {
                true => count_rows(plan.input.read(&part.splits, attempt)).await?,
                false => writers.write(&[part], attempt, Commits::AtTheEnd, admin.take()).await?.0,
            };
        }
        Ok((given, writers.ledger.notices()))
    }
}

/// At most `tasks` lists of about equal bytes, each in the order of the splits, which come with their ranks.
fn share(splits: &[Split], tasks: usize) -> Vec<Vec<(u32, Split)>> {
    let mut lists = vec![(0, Vec::new()); tasks.min(splits.len())];
    let mut by_size: Vec<_> = (0..).zip(splits.iter().cloned()).collect();
    by_size.sort_by_key(|(_, split)| Reverse(split.bytes));
    for (rank, split) in by_size {
        if let Some((bytes, list)) = lists.iter_mut().min_by_key(|(bytes, _)| *bytes) {
            *bytes += split.bytes.max(1);
            list.push((rank, split));
        }
    }
    lists.iter_mut().for_each(|(_, list)| list.sort_by_key(|(rank, _)| *rank));
    lists.into_iter().map(|(_, list)| list).collect()
}
