//! The process that a Spark task runs.

use std::io::{self, BufRead};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sqarrow_connectors::channel::SharedKey;
use sqarrow_connectors::store::{HadoopConfig, Stores};
use tokio::net::TcpStream;
use tokio::sync::mpsc;

use super::message::{Counts, FromWorker, Invitation, Link, ToWorker, VERSION};
use crate::pipeline::{Order, Run, Worker};
use crate::{Engine, Error, Progress, Result, ends, finish_cancelling};

/// The first argument that makes `sqarrow` a worker.
pub const WORKER_COMMAND: &str = "spark-worker";
const HEARTBEAT: Duration = Duration::from_millis(250);
const REFUSED: u8 = 64;
const CUT_OFF: u8 = 75;

/// All that a worker's process does. Returns its exit status.
pub fn serve_as_worker() -> u8 {
    let outcome = read_invitation().map_err(|error| (REFUSED, error)).and_then(|invitation| {
        std::thread::spawn(|| {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            std::process::exit(CUT_OFF.into());
        });
        let runtime = tokio::runtime::Runtime::new().map_err(|error| (CUT_OFF, error))?;
        let outcome = runtime.block_on(serve(&invitation));
        runtime.shutdown_timeout(Duration::from_millis(500));
        let Invitation { host, port, .. } = invitation;
        outcome
            .map_err(|error| (CUT_OFF, io::Error::other(format!("no link to the submitter at {host}:{port}: {error}"))))
    });
    outcome.map_or_else(
        |(status, error)| {
            eprintln!("{error}");
            status
        },
        |()| 0,
    )
}

fn read_invitation() -> io::Result<Invitation> {
    let invitation: Value = serde_json::from_str(&io::stdin().lock().lines().next().unwrap_or(Ok(String::new()))?)
        .map_err(|_| io::Error::other("this command is only for the tasks that sqarrow starts on Spark"))?;
    match invitation["version"].as_str().unwrap_or_default() {
        VERSION => Ok(serde_json::from_value(invitation)?),
        other => Err(io::Error::other(format!("its version is {VERSION}, and the submitter's is {other}"))),
    }
}

struct Forwarder(mpsc::UnboundedSender<FromWorker>);

impl log::Log for Forwarder {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.target().starts_with("sqarrow")
    }

    fn log(&self, record: &log::Record<'_>) {
        if self.enabled(record.metadata()) {
            let _ =
                self.0.send(FromWorker::Log { level: record.level().to_string(), message: record.args().to_string() });
        }
    }

    fn flush(&self) {}
}

async fn serve(invitation: &Invitation) -> io::Result<()> {
    let socket = TcpStream::connect((invitation.host.as_str(), invitation.port)).await?;
    let mut link = Link::new(SharedKey::new(&invitation.key)?.connect(socket).await?);
    link.send(&FromWorker::Hello { task: invitation.task }).await?;
    let ToWorker::Settings { hadoop, is_verbose } = link.receive().await? else { return Ok(()) };
    let mut config = HadoopConfig::default();
    hadoop.iter().for_each(|(name, value)| config.set(name, value));
    let (sender, mut logs) = mpsc::unbounded_channel();
    let _ = log::set_boxed_logger(Box::new(Forwarder(sender)));
    let level = if is_verbose { log::LevelFilter::Debug } else { log::LevelFilter::Info };
    let mut process = Process { engine: Engine::of(Stores::new(config)), order: Value::Null, worker: None, level };

    loop {
        let part = match link.receive().await? {
            ToWorker::Order(order) => {
                (process.order, process.worker) = (order, None);
                continue;
            }
            ToWorker::Part(part) => part,
            ToWorker::End => return Ok(()),
            ToWorker::Cancel | ToWorker::Settings { .. } => continue,
        };
        let (progress, mut is_last) = (Progress::default(), false);
        let counts = || {
            FromWorker::Counts(Counts { rows: progress.rows(), bytes: progress.bytes(), retries: progress.retries() })
        };
        let (mut work, mut heartbeat) = (process.run(part, &progress).boxed_local(), tokio::time::interval(HEARTBEAT));
        let outcome = loop {
            tokio::select! {
                outcome = &mut work => break outcome,
                Some(line) = logs.recv() => link.send(&line).await?,
                _ = heartbeat.tick() => link.send(&counts()).await?,
                message = link.receive() => {
                    is_last |= matches!(message?, ToWorker::End);
                    progress.cancel();
                }
            }
        };
        drop(work);
        if outcome.is_err() {
            finish_cancelling().await;
        }
        while let Ok(line) = logs.try_recv() {
            link.send(&line).await?;
        }
        link.send(&counts()).await?;
        link.send(&FromWorker::Done(outcome.map_err(Into::into))).await?;
        if is_last {
            return Ok(());
        }
    }
}

struct Process {
    engine: Engine,
    order: Value,
    /// It serves all tasks of the order, unless one fails.
    worker: Option<Worker>,
    level: log::LevelFilter,
}

impl Process {
    async fn run(&mut self, part: Value, progress: &Progress) -> Result<Value> {
        // The submitter has already said all that planning has to say.
        log::set_max_level(log::LevelFilter::Off);
        let worker = match self.worker.take() {
            Some(worker) => worker,
            None => {
                let Order { transfer, handover, .. } = parse(self.order.clone())?;
                let run = Run { handover: Some(Arc::new(handover)), ..Run::new(&self.engine, transfer, progress)? };
                progress.unless_cancelled(Box::pin(Worker::new(ends::pipeline(run, None)?))).await?
            }
        };
        log::set_max_level(self.level);
        let outcome = worker.run(parse(part)?, progress).await?;
        self.worker = Some(worker);
        Ok(outcome)
    }
}

fn parse<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_json::from_value(value).map_err(Error::internal)
}
