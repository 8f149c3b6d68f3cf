//! The order of a run's steps, and starting them again after a failure that may pass.

use std::sync::Arc;
use std::time::Instant;

use super::tasks::Tasks;
use super::{Input, Load, Order, Run, Sink, Source, Work, Workers, explain, validate};
use crate::runtime::retry::Retry;
use crate::{RanOn, Report, Result};

/// The further tables of a transform, by name.
pub type Lookups = Vec<(String, Box<dyn Source>)>;

/// A source and a sink, ready to run.
pub struct Pipeline {
    pub run: Run,
    pub source: Box<dyn Source>,
    pub lookups: Lookups,
    pub sink: Box<dyn Sink>,
    pub workers: Option<Arc<dyn Workers>>,
}

/// One try at a run, before a row has moved.
pub struct Planned {
    pub input: Arc<Input>,
    pub load: Box<dyn Load>,
    /// Why the rows stay on this machine.
    obstacle: Option<&'static str>,
    /// Absent if they do.
    workers: Option<Arc<dyn Workers>>,
}

impl Pipeline {
    /// With no lookups, on this machine.
    pub fn new(run: Run, source: impl Source + 'static, sink: impl Sink + 'static) -> Self {
        Self { run, source: Box::new(source), lookups: Vec::new(), sink: Box::new(sink), workers: None }
    }

    /// Moves the rows. If it fails, the report says what stays in the target.
    pub async fn run(mut self) -> (Report, Result<()>) {
        let started = Instant::now();
        let progress = self.run.progress.clone();
        let mut retry = Retry::of_run(self.run.job.options.retries, &progress);
        let (mut report, outcome) = loop {
            let mut report = Report::default();
            let outcome = match Box::pin(self.plan()).await {
                Ok(planned) => Box::pin(planned.run(&mut report)).await,
                Err(error) => Err(error),
            };
            self.release();
            let Err(error) = outcome else { break (report, Ok(())) };
            if let Err(error) = retry.after(error, self.run.job.noun()).await {
                break (report, Err(error));
            }
            progress.start_again();
        };
        self.source.close().await;
        self.sink.close().await;
        report.retries = progress.retries();
        report.seconds = started.elapsed().as_secs_f64();
        (report, outcome)
    }

    /// Describes what [`Pipeline::run`] would do. The run must be [dry](Run::is_dry).
    pub async fn explain(mut self) -> Result<String> {
        let text = async {
            let input = self.plan_input().await?;
            Ok(explain::plan(&input, &self.sink.explain(&input).await?))
        };
        let text = Box::pin(text).await;
        self.source.close().await;
        text
    }

    /// Decides all that can be before a row moves.
    pub async fn plan(&mut self) -> Result<Planned> {
        let prepare = async {
            let input = self.plan_input().await?;
            self.sink.prepare(&input).await.map(|load| (input, load))
        };
        let (input, load) = match prepare.await {
            Ok(prepared) => prepared,
            Err(error) => return Err(self.sink.abort(error).await),
        };
        let obstacle = input.obstacle(&load.plan());
        let workers = self.workers.clone().filter(|_| obstacle.is_none() && !input.splits().is_empty());
        Ok(Planned { input, load, obstacle, workers })
    }

    async fn plan_input(&mut self) -> Result<Arc<Input>> {
        self.run.progress.unless_cancelled(self.source.open()).await?;
        let run = &self.run;
        let mut needs = self.source.needs()?;
        for (_, lookup) in &self.lookups {
            let inputs = lookup.needs()?.inputs;
            inputs.iter().try_for_each(|input| run.job.options.runner.check_reach("the lookup", input))?;
            needs.inputs.extend(inputs);
        }
        let target = self.sink.describe(needs).await?;
        let input = Box::pin(Input::plan(run, self.source.as_mut(), &mut self.lookups, &target));
        run.progress.unless_cancelled(input).await
    }

    pub fn release(&mut self) {
        self.source.release();
        self.lookups.iter_mut().for_each(|(_, lookup)| lookup.release());
    }
}

impl Planned {
    /// Where its tasks are done.
    pub fn place(&self) -> RanOn {
        if self.workers.is_some() { RanOn::Spark } else { RanOn::Local }
    }

    /// Makes the try, and ends its load with a commit or an abort.
    pub async fn run(mut self, report: &mut Report) -> Result<()> {
        let started = Instant::now();
        let outcome = self.load_and_commit(report).await;
        report.seconds = started.elapsed().as_secs_f64();
        let Err(error) = outcome else { return self.input.scan.acknowledge().await };
        self.release_workers().await;
        Err(self.load.abort(error, report).await)
    }

    async fn load_and_commit(&mut self, report: &mut Report) -> Result<()> {
        let input = self.input.clone();
        let place = self.place();
        let (scan, options, progress) = (&input.scan, &input.run.job.options, &input.run.progress);
        options.runner.log_staying(self.obstacle);
        progress.expect_rows(scan.plan().rows.unwrap_or(0));
        report.runner = place;
        report.splits = input.splits().len();
        report.split_method.clone_from(&scan.plan().method);
        report.warnings.clone_from(&scan.plan().warnings);

        let state = progress.unless_cancelled(input.start(place)).await?;
        report.point_in_time = state.is_point_in_time;
        let mut work = self.load.begin(Work::of(input.groups()), state, place).await?;
        // An earlier run has loaded all of it.
        if work.tasks.is_empty() && !input.splits().is_empty() {
            return self.load.commit(None, report).await;
        }
        work.is_repeatable &= !input.needs_all_rows();
        let stops_itself = work.stops_itself;
        let writing = async {
            let remote = match &self.workers {
                Some(workers) => Some((workers.as_ref(), Order::new(self, workers.as_ref(), work.tasks.len()).await?)),
                None => None,
            };
            Tasks::new(&input, self.load.as_ref(), remote).run(work).await
        };
        let (receipts, is_complete) =
            if stops_itself { writing.await } else { progress.unless_cancelled(writing).await }?;
        self.release_workers().await;
        for receipt in &receipts {
            report.rows_read += receipt.rows_read;
            input.losses.add(&receipt.losses);
        }
        report.warnings.extend(input.losses.warnings());
        self.load.finish(receipts, report).await?;

        let load = &mut self.load;
        let check = async {
            if let Some(validation) = options.validation {
                validate::compare(validation, &input, load.as_ref(), is_complete, report).await?;
            }
            let rewrite = scan.finish(report).await?;
            let staged = load.merge(rewrite, report).await?;
            scan.confirm(staged.as_ref(), report).await
        };
        let cursor = progress.unless_cancelled(Box::pin(check)).await?;
        self.load.commit(cursor, report).await
    }

    /// No worker may write once the target is read, or cleared.
    async fn release_workers(&self) {
        if let Some(workers) = &self.workers {
            workers.release().await;
        }
    }
}
