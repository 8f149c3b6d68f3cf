//! One Spark application as the submitting process sees it: workers that come and go, and take parts from one queue.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use sqarrow_connectors::channel::SharedKey;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Mutex, mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::Order;
use super::message::{Counts, FromWorker, Link, ToWorker};
use super::spark::{Driver, Submission};
use crate::runtime::cpu::Task;
use crate::{Error, Progress, Result};

/// A worker that is silent for so long is taken for lost. It speaks several times a second.
const SILENCE: Duration = Duration::from_secs(120);
const GREETING: Duration = Duration::from_secs(60);
const PARTING: Duration = Duration::from_secs(15);
const LAST_TASKS: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    Working,
    Dismissed,
    WorkersGone,
    Ended,
}

struct Assignment {
    order: Arc<Order>,
    part: Value,
    progress: Progress,
    reply: oneshot::Sender<Result<Value>>,
}

struct Shared {
    waiting: Mutex<mpsc::UnboundedReceiver<Assignment>>,
    stage: watch::Sender<Stage>,
    failure: watch::Sender<Option<Error>>,
}

pub struct Application {
    queue: mpsc::UnboundedSender<Assignment>,
    shared: Arc<Shared>,
    _supervisor: Task<()>,
}

impl Application {
    pub fn start(submission: Submission) -> Self {
        let (queue, waiting) = mpsc::unbounded_channel();
        let (stage, failure) = (watch::Sender::new(Stage::Working), watch::Sender::new(None));
        let shared = Arc::new(Shared { waiting: Mutex::new(waiting), stage, failure });
        let own = shared.clone();
        let supervisor = Task::spawn(async move {
            if let Err(error) = supervise(&own, submission).await {
                own.failure.send_replace(Some(error));
            }
            own.stage.send_replace(Stage::Ended);
            Ok(())
        });
        Self { queue, shared, _supervisor: supervisor }
    }

    pub async fn run(&self, order: Arc<Order>, part: Value, progress: Progress) -> Result<Value> {
        let ((reply, replied), mut failure) = (oneshot::channel(), self.shared.failure.subscribe());
        let _ = self.queue.send(Assignment { order, part, progress, reply });
        tokio::select! {
            biased;
            Ok(error) = failure.wait_for(Option::is_some) => Err(error.clone().unwrap_or_else(Error::interrupted)),
            outcome = replied => outcome.unwrap_or_else(|_| Err(lost("Spark started it again"))),
        }
    }

    pub fn is_dismissed(&self) -> bool {
        *self.shared.stage.borrow() > Stage::Working && self.shared.failure.borrow().is_none()
    }

    pub async fn dismiss_workers(&self) {
        self.shared.advance(Stage::Dismissed);
        self.shared.reached(Stage::WorkersGone).await;
    }

    pub async fn stop(&self) {
        self.shared.advance(Stage::Dismissed);
        self.shared.reached(Stage::Ended).await;
    }
}

impl Shared {
    fn advance(&self, to: Stage) {
        self.stage.send_modify(|stage| *stage = if *stage < to { to } else { *stage });
    }

    async fn reached(&self, wanted: Stage) {
        let _ = self.stage.subscribe().wait_for(|stage| *stage >= wanted).await;
    }
}

fn lost(how: impl std::fmt::Display) -> Error {
    Error::retryable(format!("a worker was lost: {how}"), "look for the cause in the logs of Spark's executors")
}

async fn supervise(shared: &Arc<Shared>, submission: Submission) -> Result<()> {
    let (host, port) = submission.address()?;
    let deaf = |error: io::Error| {
        Error::new(
            format!("cannot listen for workers on {host}:{port}: {error}"),
            "check spark.driver.bindAddress and spark.sqarrow.port",
        )
    };
    let listener = TcpListener::bind((host.as_str(), port)).await.map_err(deaf)?;
    let seed = SharedKey::random_seed().map_err(Error::internal)?;
    let key = SharedKey::new(&seed).map_err(Error::internal)?;
    let is_verbose = log::max_level() >= log::Level::Debug;
    let settings = Arc::new(ToWorker::Settings { hadoop: submission.hadoop.for_another_machine(), is_verbose });
    let mut driver = Driver::start(&submission, listener.local_addr().map_err(deaf)?, &seed).await?;

    let (mut greetings, mut workers) = (JoinSet::new(), HashMap::new());
    let outcome = loop {
        tokio::select! {
            Ok((socket, _)) = listener.accept() => {
                greetings.spawn(timeout(GREETING, greet(socket, key.clone(), settings.clone())));
            }
            Some(greeted) = greetings.join_next() => match greeted {
                // One that had the same task is cut off, so there are never more than there are tasks.
                Ok(Ok(Ok((task, link)))) => drop(workers.insert(task, Task::spawn(employ(link, shared.clone())))),
                _ => log::debug!("a caller was not a worker of this run"),
            },
            failure = driver.end() => break Err(failure),
            () = shared.reached(Stage::Dismissed) => break Ok(()),
        }
    };
    shared.failure.send_replace(outcome.clone().err());
    shared.advance(Stage::Dismissed);
    let is_orderly = outcome.is_ok() && !workers.is_empty();
    let _ = timeout(PARTING, futures::future::join_all(workers.into_values().map(Task::join))).await;
    shared.advance(Stage::WorkersGone);
    // So that Spark records its tasks as done, and not as cancelled.
    if is_orderly {
        drop(greetings);
        tokio::select! {
            _ = timeout(LAST_TASKS, driver.end()) => {}
            () = turn_away(&listener, &key) => {}
        }
    }
    driver.stop().await;
    outcome
}

/// For the workers of tasks that had to wait for a core until the work was done.
async fn turn_away(listener: &TcpListener, key: &SharedKey) {
    let mut greetings = JoinSet::new();
    while let Ok((socket, _)) = listener.accept().await {
        greetings.spawn(greet(socket, key.clone(), Arc::new(ToWorker::End)));
    }
}

async fn greet(socket: TcpStream, key: SharedKey, answer: Arc<ToWorker>) -> io::Result<(usize, Link)> {
    let mut link = Link::new(key.accept(socket).await?);
    let FromWorker::Hello { task } = link.receive().await? else { return Err(io::ErrorKind::InvalidData.into()) };
    link.send(&*answer).await.map(|()| (task, link))
}

/// Gives a worker one part after another, until it is lost or dismissed.
async fn employ(mut link: Link, shared: Arc<Shared>) -> Result<()> {
    let mut known: Option<Arc<Order>> = None;
    let work = async {
        loop {
            let next = tokio::select! {
                next = async { shared.waiting.lock().await.recv().await } => next,
                // An idle worker says nothing, so this is its end.
                _ = link.receive::<FromWorker>() => None,
            };
            let Some(mut assignment) = next else { return };
            if assignment.reply.is_closed() {
                continue;
            }
            let is_news =
                !known.replace(assignment.order.clone()).is_some_and(|known| Arc::ptr_eq(&known, &assignment.order));
            let mut counted = Counts::default();
            let outcome = oversee(&mut link, &mut assignment, is_news, &mut counted).await;
            let is_lost = outcome.is_err();
            let outcome = outcome.unwrap_or_else(|error| Err(lost(error)));
            if outcome.is_err() {
                assignment.progress.take_back_rows(counted.rows);
            }
            let _ = assignment.reply.send(outcome);
            if is_lost {
                return;
            }
        }
    };
    tokio::select! {
        () = work => return Ok(()),
        () = shared.reached(Stage::Dismissed) => {}
    }
    if link.send(&ToWorker::End).await.is_ok() {
        while link.receive::<FromWorker>().await.is_ok() {}
    }
    Ok(())
}

/// The outer error is the loss of the worker.
async fn oversee(
    link: &mut Link,
    assignment: &mut Assignment,
    has_new_order: bool,
    counted: &mut Counts,
) -> io::Result<Result<Value>> {
    let Assignment { order, part, progress, reply } = assignment;
    if has_new_order {
        link.send(&ToWorker::Order(serde_json::to_value(&*order)?)).await?;
    }
    link.send(&ToWorker::Part(part.take())).await?;
    let mut is_cancelled = false;
    loop {
        let message = tokio::select! {
            message = timeout(SILENCE, link.receive()) => message.map_err(|_| io::Error::other("it fell silent"))?,
            () = reply.closed(), if !is_cancelled => {
                is_cancelled = true;
                link.send(&ToWorker::Cancel).await?;
                continue;
            }
        };
        let ended = |error: io::Error| match error.kind() {
            io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset => io::Error::other("its process ended"),
            _ => error,
        };
        match message.map_err(ended)? {
            FromWorker::Counts(counts) => {
                progress.add_rows(counts.rows.saturating_sub(counted.rows));
                progress.add_bytes(counts.bytes.saturating_sub(counted.bytes));
                progress.add_retries(counts.retries.saturating_sub(counted.retries));
                *counted = counts;
            }
            FromWorker::Log { level, message } => log::log!(level.parse().unwrap_or(log::Level::Info), "{message}"),
            FromWorker::Done(outcome) => return Ok(outcome.map_err(Error::from)),
            FromWorker::Hello { .. } => {}
        }
    }
}
