//! An export's files on a cluster. Each task has a list of them, and the progress table says what is loaded.

use std::cmp::Reverse;
use std::num::{NonZeroU64, NonZeroUsize};
use std::sync::Arc;

use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use sqarrow_connectors::db::write::{Journal, Load, Writer};

use super::csv::AllFiles;
use super::intact;
use super::ledger::{Ledger, Notices};
use super::plan::{Context, Plan, Survey};
use super::rejects::Rejects;
use super::resume::{self, Resume};
use super::run::Run;
use super::source::Part as Input;
use super::supply::{Supply, result_name};
use crate::cluster::{self, Cluster, Work};
use crate::database::Login;
use crate::dataset::{Listed, Listing, SentFile};
use crate::error::Again;
use crate::hbase::ONE_GATEWAY;
use crate::job::portable_zone;
use crate::publish::new_run_id;
use crate::retry::Retry;
use crate::{Commit, Destination, Engine, Error, Export, Progress, Result, Runner};

/// Refuses what no cluster can do.
pub fn check(context: &Context<'_>, supply: &Supply) -> Result<()> {
    let job = context.job;
    if let Supply::Files { listing, .. } = supply {
        listing.files.iter().try_for_each(|listed| job.runner.check_reach("the file", &listed.location))?;
    }
    let lookups =
        job.transform.clone().map_or(Ok(Vec::new()), |mut transform| transform.make_portable(context.engine))?;
    lookups.iter().try_for_each(|lookup| job.runner.check_reach("the lookup", lookup))
}

/// Why the rows must pass through the submitting machine.
pub fn obstacle(context: &Context<'_>, plan: &Plan, supply: &Supply) -> Option<&'static str> {
    let (job, load) = (context.job, plan.staging.as_ref().unwrap_or(&plan.load));
    let reasons = [
        (matches!(supply, Supply::HBase(_)), ONE_GATEWAY),
        (job.transform.is_some() && plan.by_file.is_none(), "the transform needs all rows in one place"),
        (job.commit == Commit::Atomic, "[[atomic]] is one transaction"),
        (job.statements_per_transaction == Some(NonZeroU64::MAX), "nothing is to be committed before the end"),
        (job.rejects.is_some(), "[[max-errors]] counts the bad records in one place"),
        (load.may_duplicate(), "two writers could insert the same key, which has no unique index"),
        (!load.destination.has_transactions, "the table has no transactions, so a task could not be tried again"),
        (!load.destination.dialect.is_native_server(), "only PostgreSQL and MySQL can keep the progress of tasks"),
    ];
    reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason))
}

#[derive(Serialize, Deserialize)]
pub struct Order {
    job: Export,
    login: Login,
    destination: Destination,
    filled: Vec<usize>,
    /// The file from which a transform takes its columns.
    first: Option<SentFile>,
    /// For CSV, whose notation all files decide together.
    all_files: Option<AllFiles<SentFile>>,
    /// The names of the job and the run in the progress table.
    journal: (String, String),
}

#[derive(Serialize, Deserialize)]
pub struct Part {
    task: usize,
    attempt: String,
    files: Vec<SentFile>,
}

/// The submitter's side.
pub struct Workers<'a> {
    cluster: &'a Cluster,
    files: &'a [Listed],
    destination: &'a Destination,
}

impl<'a> Workers<'a> {
    /// `None` if the export is to run here.
    pub async fn of(
        context: &Context<'a>,
        plan: &Plan,
        supply: &'a Supply,
        destination: &'a Destination,
    ) -> Result<Option<Self>> {
        let obstacle = obstacle(context, plan, supply);
        context.job.runner.log_staying(obstacle);
        let (Some(cluster), Supply::Files { listing, .. }) = (context.cluster, supply) else { return Ok(None) };
        if obstacle.is_some() || listing.files.is_empty() {
            return intact::check_files(&listing.files, true).await.map(|()| None);
        }
        Ok(Some(Self { cluster, files: &listing.files, destination }))
    }

    pub async fn load(&self, run: &Run<'_>, load: &Load) -> Result<()> {
        let own;
        let resume = match &run.resume {
            Some(resume) => &**resume,
            None => {
                let id = new_run_id();
                let journal = Journal::new(&run.context.endpoint, &load.destination, resume::digest(&id), id);
                journal.claim(journal.open().await?.0, b"", None).await?;
                own = Resume::of(journal, &mut []);
                &own
            }
        };
        let outcome = run.progress.unless_cancelled(self.run_tasks(run, &resume.journal)).await;
        self.cluster.release().await;
        let settled = self.settle(run, resume).await;
        if settled.is_ok()
            && run.resume.is_none()
            && let Err(error) = resume.journal.forget().await
        {
            log::warn!("the progress could not be removed ({error}); run: {}", resume.journal.forgetting());
        }
        settled.and(outcome)
    }

    async fn run_tasks(&self, run: &Run<'_>, journal: &Journal) -> Result<()> {
        let (context, mut job) = (run.context, run.context.job.clone());
        let lists = share(self.files, job.connections.get());
        (job.connections, job.pace) = (NonZeroUsize::MIN, job.pace.divided(lists.len()));
        (job.time_zone, job.create_table) = (portable_zone(&context.zone)?, false);
        let mut places =
            job.transform.as_mut().map_or(Ok(Vec::new()), |transform| transform.make_portable(context.engine))?;
        places.extend(self.files.iter().map(|listed| listed.location.clone()));
        let order = Order {
            login: Login::new(&job.database, &context.endpoint),
            first: self
                .files
                .iter()
                .find(|listed| listed.bytes > 0)
                .filter(|_| job.transform.is_some())
                .map(SentFile::of),
            all_files: run.plan.parts.first().and_then(Input::inference).map(|inference| AllFiles::of(inference)),
            job,
            destination: self.destination.clone(),
            filled: run.plan.filled.clone(),
            journal: (journal.job.clone(), journal.run.clone()),
        };
        let order = &cluster::Order::new(&Work::Export(Box::new(order)), lists.len(), &places)?;
        let finish = |(task, files): (usize, Vec<&Listed>)| {
            let mut part = Part { task, attempt: String::new(), files: files.into_iter().map(SentFile::of).collect() };
            async move {
                let mut retry = Retry::of_part(context.job.retries, run.progress);
                let notices: Notices = loop {
                    part.attempt = new_run_id();
                    match self.cluster.run(order, &part, run.progress).await {
                        Ok(notices) => break notices,
                        Err(error) => retry.after(error, &format!("task {}", task + 1)).await?,
                    }
                };
                notices.into_iter().for_each(|((notice, column), count)| run.ledger.count(notice, &column, count));
                Ok(())
            }
        };
        let tasks: Vec<_> = lists.into_iter().enumerate().map(finish).collect();
        try_join_all(tasks).await.map(drop)
    }

    /// The database knows what was committed, also of workers that died before they could say.
    async fn settle(&self, run: &Run<'_>, resume: &Resume) -> Result<()> {
        let mut retry = Retry::of_part(run.context.job.retries, run.progress);
        let stretches = loop {
            let error = match resume.journal.dismiss_tasks().await {
                Ok(stretches) => break stretches,
                Err(error) => Error::from(error).after_contact().during("cannot read the workers' progress"),
            };
            if let Err(error) = retry.after(error, "that").await {
                run.ledger.lose_track();
                return Err(error.at_most(Again::Nothing));
            }
        };
        let is_transformed = run.context.job.transform.is_some();
        let name = |listed: &Listed| if is_transformed { result_name(listed) } else { listed.location.to_string() };
        run.ledger.commit(resume::written(stretches, self.files.iter().map(name), resume));
        Ok(())
    }
}

/// At most `tasks` lists of about equal bytes, each in the order of the files.
fn share(files: &[Listed], tasks: usize) -> Vec<Vec<&Listed>> {
    let mut lists = vec![(0, Vec::new()); tasks.min(files.len())];
    let mut by_size: Vec<_> = (0..files.len()).collect();
    by_size.sort_by_key(|&file| Reverse(files[file].bytes));
    for file in by_size {
        if let Some((bytes, list)) = lists.iter_mut().min_by_key(|(bytes, _)| *bytes) {
            *bytes += files[file].bytes.max(1);
            list.push(file);
        }
    }
    let in_order = |(_, mut list): (u64, Vec<usize>)| {
        list.sort_unstable();
        list.into_iter().map(|file| &files[file]).collect()
    };
    lists.into_iter().map(in_order).collect()
}

/// The worker's side: its own plan of one task.
pub struct Loading {
    job: Export,
    destination: Destination,
    plan: Plan,
    inputs: Vec<Input>,
    resume: Arc<Resume>,
}

impl Order {
    pub async fn prepare(self, engine: &Engine, part: Part) -> Result<Loading> {
        let job = Export { database: self.login.into_database(), runner: Runner::Local, ..self.job };
        let context = engine.export_context(&job, &self.destination)?;
        let own_from = self.first.iter().len();
        let files = self.first.into_iter().chain(part.files).map(|file| file.into_listed(engine));
        let listing = Listing::of_files(files.collect::<Result<_>>()?);
        intact::check_files(&listing.files[own_from..], true).await?;
        let supply = Supply::Files {
            listing: Box::new(listing),
            place: format!("the share of task {}", part.task + 1),
            copy: None,
            path: None,
            all_files: self.all_files.map(|all| all.receive(engine)).transpose()?,
        };

        let admin = Writer::connect(&context.endpoint, None).await;
        let mut admin = admin.map_err(|error| Error::from(error).after_contact())?;
        let rejects = Arc::new(Rejects::new(None));
        let mut survey = Survey::new(&context, &mut admin, &supply, &self.destination, Some(&rejects)).await?;
        survey.filled = Some(self.filled);
        let plan = survey.into_plan(&context, &mut admin, &self.destination).await?;
        let inputs = plan.by_file.as_ref().unwrap_or(&plan.parts)[own_from..].to_vec();
        let table = &plan.staging.as_ref().unwrap_or(&plan.load).destination;
        let mut journal = Journal::new(&context.endpoint, table, self.journal.0, self.journal.1);
        let mut stretches = journal.enter(&mut admin, part.task, &part.attempt).await?;
        let mut resume = Resume::of(journal, &mut stretches);
        resume.recounts = !job.resume;
        Ok(Loading { job, destination: self.destination, plan, inputs, resume: Arc::new(resume) })
    }
}

impl Loading {
    pub async fn run(self, engine: &Engine, progress: &Progress) -> Result<Notices> {
        let (context, plan) = (&engine.export_context(&self.job, &self.destination)?, &self.plan);
        let (rejects, ledger) = (Arc::new(Rejects::new(None)), Arc::<Ledger>::default());
        let run = Run { context, plan, rejects, ledger, resume: Some(self.resume.clone()), progress, workers: None };
        let load = plan.staging.as_ref().unwrap_or(&plan.load);
        if plan.by_file.is_none() {
            run.load_here(load, &self.inputs, false).await?;
        }
        // A transform may give other rows the next time, so a file is loaded whole or not at all.
        for input in &self.inputs {
            if matches!(input, Input::Batches(result) if !self.resume.done_in(&result.name).has(0)) {
                run.load_here(load, std::slice::from_ref(input), true).await?;
            }
        }
        Ok(run.ledger.notices())
    }
}
