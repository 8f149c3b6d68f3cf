//! A run's workers on Spark, and the process that each of them is.

mod application;
mod message;
mod spark;
mod worker;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use sqarrow_connectors::store::{HadoopConfig, Location};

pub use worker::{WORKER_COMMAND, serve_as_worker};

use crate::pipeline::{Order, Part, Workers};
use crate::runtime::mutex::Locked;
use crate::{Engine, Error, Progress, Result, RunOptions, Runner, Spark};
use application::Application;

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
    pub fn of(options: &RunOptions, engine: &Engine, lasting_workers: Option<usize>) -> Option<Arc<Self>> {
        let Runner::Spark(spark) = options.runner.clone() else { return None };
        let (hadoop, memory_limit) = (engine.stores.config.clone(), options.memory_limit);
        Some(Arc::new(Self { spark, hadoop, memory_limit, lasting_workers, applications: Mutex::default() }))
    }

    fn application(&self, order: &Order) -> Arc<Application> {
        let mut applications = self.applications.locked();
        if let Some(running) = applications.last().filter(|application| !application.is_dismissed()) {
            return running.clone();
        }
        let started = Arc::new(Application::start(spark::Submission {
            spark: self.spark.clone(),
            hadoop: self.hadoop.clone(),
            workers: self.busy(order.workers),
            memory_limit: self.memory_limit,
            file_systems: file_systems(&order.places),
        }));
        applications.push(started.clone());
        started
    }

    fn applications(&self) -> Vec<Arc<Application>> {
        self.applications.locked().clone()
    }

    /// Waits until Spark has ended.
    pub async fn stop(cluster: Option<Arc<Self>>) {
        for application in cluster.iter().flat_map(|cluster| cluster.applications()) {
            application.stop().await;
        }
    }
}

#[async_trait]
impl Workers for Cluster {
    async fn run(&self, order: &Arc<Order>, part: &Part, progress: &Progress) -> Result<serde_json::Value> {
        let part = serde_json::to_value(part).map_err(Error::internal)?;
        self.application(order).run(order.clone(), part, progress.clone()).await
    }

    fn busy(&self, own: usize) -> usize {
        self.lasting_workers.unwrap_or(own).max(1)
    }

    async fn release(&self) {
        for application in self.applications().iter().filter(|_| self.lasting_workers.is_none()) {
            application.dismiss_workers().await;
        }
    }
}

/// Those of `places` for which workers need tokens.
fn file_systems(places: &[Location]) -> Vec<String> {
    let roots: BTreeSet<_> = places.iter().map(|place| place.root().to_string()).collect();
    roots.into_iter().filter(|root| root.starts_with("hdfs:") || root.starts_with("viewfs:")).collect()
}
