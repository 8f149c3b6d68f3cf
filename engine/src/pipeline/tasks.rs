//! Doing each task by itself, here or on a worker, so that one that fails can start again without the others.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures::{StreamExt, TryStreamExt, stream};

use super::order::Outcome;
use super::{Attempt, Input, Load, Order, Part, Receipt, Task, Work, Workers};
use crate::error::RetryScope;
use crate::runtime::retry::Retry;
use crate::{Error, Result};

/// One try at one task. It is the same here and in a worker.
pub async fn attempt(load: &dyn Load, task: &Task, attempt: &Attempt) -> Result<Receipt> {
    let receipt =
        load.write(task, attempt).await.inspect_err(|_| attempt.progress.take_back_rows(attempt.rows_read()))?;
    Ok(Receipt { rows_read: attempt.rows_read(), losses: attempt.losses.counts(), ..receipt })
}

/// Runs a load's tasks, here or on workers, and tries again those that may be.
pub struct Tasks<'a> {
    input: &'a Input,
    load: &'a dyn Load,
    remote: Option<(&'a dyn Workers, Arc<Order>)>,
    has_failed: AtomicBool,
    is_complete: AtomicBool,
}

impl<'a> Tasks<'a> {
    pub fn new(input: &'a Input, load: &'a dyn Load, remote: Option<(&'a dyn Workers, Arc<Order>)>) -> Self {
        Self { input, load, remote, has_failed: false.into(), is_complete: true.into() }
    }

    /// Returns the receipts, and whether every split was read to its end.
    pub async fn run(self, work: Work) -> Result<(Vec<Receipt>, bool)> {
        // Workers are as many as the connections. They should not wait while the results of their last tasks are taken in.
        let at_once = self.input.run.connections() * if self.remote.is_some() { 2 } else { 1 };
        let tasks: Vec<_> = work.tasks.iter().map(|task| self.finish(task, &work)).collect();
        let receipts = stream::iter(tasks).buffer_unordered(at_once).boxed().try_collect().await?;
        Ok((receipts, self.is_complete.load(Relaxed)))
    }

    async fn finish(&self, task: &Task, work: &Work) -> Result<Receipt> {
        let run = &self.input.run;
        if let Some(receipt) = work.finished.get(&task.number) {
            run.progress.add_rows(receipt.rows_read);
            return Ok(receipt.clone());
        }
        let mut retry = Retry::of_part(run.job.options.retries, &run.progress);
        let what = format!("{} {}", if task.splits.len() == 1 { "split" } else { "task" }, task.number + 1);
        loop {
            let mut own = self.input.attempt();
            own.follows_failure = self.has_failed.load(Relaxed);
            own.is_retry = retry.has_retried();
            match self.attempt(task, &own).await {
                Ok(receipt) => return Ok(receipt),
                Err(error) if !work.is_repeatable || !self.input.scan.is_repeatable() => return Err(error),
                Err(error) => retry.after(error, &what).await?,
            }
            self.has_failed.store(true, Relaxed);
        }
    }

    async fn attempt(&self, task: &Task, own: &Attempt) -> Result<Receipt> {
        let Some((workers, order)) = &self.remote else {
            let receipt = attempt(self.load, task, own).await?;
            self.is_complete.fetch_and(own.is_complete(), Relaxed);
            return self.load.keep(task, own, &receipt).await.map(|()| receipt);
        };
        let part = Part { task: task.clone(), attempt: own.id.clone() };
        let outcome = workers.run(order, &part, &own.progress).await?;
        let Outcome { receipt, findings } = serde_json::from_value(outcome).map_err(Error::internal)?;
        self.load.keep(task, own, &receipt).await?;
        // A part of them may have been taken in, so this task must not simply be tried again.
        self.input.scan.take_in(findings, own).await.map_err(|error| error.at_most(RetryScope::WholeRun))?;
        Ok(receipt)
    }
}
