//! Where a run's parts are done: in this process, or by workers that Spark starts.
//!
//! The submitting process plans and publishes either way. A worker gets an order, from which it makes the same plan, and
//! then parts of that order, one at a time. It runs each with the code that a local run uses.

mod application;
mod message;
mod spark;
mod worker;

use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqarrow_connectors::store::{HadoopConfig, Location};

pub use message::Work;
pub use worker::{WORKER_COMMAND, serve_as_worker};

use crate::{Engine, Error, Progress, Result};
use application::Application;

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub enum Runner {
    #[default]
    Local,
    Spark(Spark),
}

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Spark {
    pub master: Option<String>,
    pub settings: Vec<(String, String)>,
    /// The `sqarrow` binary to ship, or `local:PATH` for one that the nodes have. If unset, the running program, which
    /// is right only if that is `sqarrow` itself.
    pub worker: Option<String>,
}

/// Where the rows were moved.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RanOn {
    #[default]
    Local,
    Spark,
}

impl Spark {
    fn setting(&self, name: &str) -> Option<&str> {
        self.settings.iter().rev().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    fn is_one_machine(&self) -> bool {
        self.master.as_deref().or(self.setting("spark.master")).is_some_and(|master| master.starts_with("local"))
    }
}

impl Runner {
    /// Whether workers may be on other machines.
    pub(crate) fn is_spread(&self) -> bool {
        matches!(self, Self::Spark(spark) if !spark.is_one_machine())
    }

    pub(crate) fn check_reach(&self, what: &str, location: &Location) -> Result<()> {
        match self.is_spread() && location.is_on_local_disk() {
            true => Err(Error::new(
                format!("{what} {location} is on local disk, which the nodes of a cluster do not share"),
                "use HDFS or S3, or [[runner]] local; Spark on this machine alone is [[spark-master]] 'local[*]'",
            )),
            false => Ok(()),
        }
    }

    /// A line for a plan. `obstacle` is what keeps the work from a cluster.
    pub(crate) fn explain(&self, obstacle: Option<&str>, workers: usize) -> String {
        match (self, obstacle) {
            (Self::Local, _) => String::new(),
            (_, None) => format!("Runner: Spark, with {workers} worker(s)\n"),
            (_, Some(reason)) => format!("Runner: the submitting machine, and not Spark, because {reason}\n"),
        }
    }

    pub(crate) fn log_staying(&self, obstacle: Option<&str>) {
        if let (Self::Spark(_), Some(reason)) = (self, obstacle) {
            log::info!("This runs on the submitting machine, and not on Spark, because {reason}.");
        }
    }
}

/// What several parts have in common. A worker gets it once.
pub struct Order {
    work: serde_json::Value,
    /// How many workers it can keep busy.
    workers: usize,
    /// Those for which they need tokens.
    file_systems: Vec<String>,
}

impl Order {
    pub fn new(work: &Work, workers: usize, places: &[Location]) -> Result<Arc<Self>> {
        let mut file_systems: Vec<_> = places.iter().map(|place| place.root().to_string()).collect();
        file_systems.retain(|root| root.starts_with("hdfs:") || root.starts_with("viewfs:"));
        file_systems.sort();
        file_systems.dedup();
        Ok(Arc::new(Self { work: serde_json::to_value(work).map_err(Error::internal)?, workers, file_systems }))
    }
}

/// A run's workers. Spark is started when there is first a part for them.
pub struct Cluster {
    spark: Spark,
    hadoop: HadoopConfig,
    memory_limit: u64,
    /// If it serves many tables, the number of workers that it keeps to the end.
    lasting_workers: Option<usize>,
    /// The last one may be at work, and the others are ending.
    applications: Mutex<Vec<Arc<Application>>>,
}

impl Cluster {
    pub fn of(runner: &Runner, engine: &Engine, memory_limit: u64, lasting_workers: Option<usize>) -> Option<Self> {
        let Runner::Spark(spark) = runner.clone() else { return None };
        let hadoop = engine.stores.config.clone();
        Some(Self { spark, hadoop, memory_limit, lasting_workers, applications: Mutex::default() })
    }

    /// Has the next free worker do a part. Dropping the future stops it.
    pub async fn run<T: DeserializeOwned>(
        &self,
        order: &Arc<Order>,
        part: &impl Serialize,
        progress: &Progress,
    ) -> Result<T> {
        let part = serde_json::to_value(part).map_err(Error::internal)?;
        let outcome = self.application(order).run(order.clone(), part, progress.clone()).await?;
        serde_json::from_value(outcome).map_err(Error::internal)
    }

    /// How many workers may be busy, on this order and on others, while one that has work for `own` is done.
    pub fn busy_workers(&self, own: usize) -> usize {
        self.lasting_workers.unwrap_or(own).max(1)
    }

    fn application(&self, order: &Order) -> Arc<Application> {
        let mut applications = self.applications.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(running) = applications.last().filter(|application| !application.is_dismissed()) {
            return running.clone();
        }
        let started = Arc::new(Application::start(spark::Submission {
            spark: self.spark.clone(),
            hadoop: self.hadoop.clone(),
            workers: self.busy_workers(order.workers),
            memory_limit: self.memory_limit,
            file_systems: order.file_systems.clone(),
        }));
        applications.push(started.clone());
        started
    }

    fn applications(&self) -> Vec<Arc<Application>> {
        self.applications.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// For when a table's rows have moved, or failed to. Unless others are to come, it waits until no worker writes.
    pub async fn release(&self) {
        for application in self.applications().iter().filter(|_| self.lasting_workers.is_none()) {
            application.dismiss_workers().await;
        }
    }

    /// Waits until Spark has ended.
    pub async fn stop(cluster: Option<Self>) {
        for application in cluster.iter().flat_map(Self::applications) {
            application.stop().await;
        }
    }
}
