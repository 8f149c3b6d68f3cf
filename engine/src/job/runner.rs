//! Where a run is done, and how fast it may go.

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};
use sqarrow_connectors::store::Location;

use crate::{Error, Result};

/// Where a run's tasks are done.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Runner {
    #[default]
    Local,
    Spark(Spark),
}

/// How the workers are submitted to Spark.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spark {
    pub master: Option<String>,
    pub settings: Vec<(String, String)>,
    /// The `sqarrow` binary to ship, or `local:PATH` for one that the nodes have. If unset, the running program, which
    /// is right only if that is `sqarrow` itself.
    pub worker: Option<String>,
}

impl Spark {
    pub(crate) fn setting(&self, name: &str) -> Option<&str> {
        self.settings.iter().rev().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    pub(crate) fn is_one_machine(&self) -> bool {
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
    pub(crate) fn explain(&self, obstacle: Option<&str>, workers: usize) -> Option<String> {
        match (self, obstacle) {
            (Self::Local, _) => None,
            (_, None) => Some(format!("Runner: Spark, with {workers} worker(s)")),
            (_, Some(reason)) => Some(format!("Runner: the submitting machine, and not Spark, because {reason}")),
        }
    }

    pub(crate) fn log_staying(&self, obstacle: Option<&str>) {
        if let (Self::Spark(_), Some(reason)) = (self, obstacle) {
            log::info!("This runs on the submitting machine, and not on Spark, because {reason}.");
        }
    }
}

/// The most that all of a run's connections together may move.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pace {
    pub rows_per_second: Option<NonZeroU64>,
    pub bytes_per_second: Option<NonZeroU64>,
}

impl Pace {
    /// For each of so many workers.
    pub(crate) fn divided(self, workers: usize) -> Self {
        let share = |rate: NonZeroU64| NonZeroU64::new(rate.get() / workers as u64).unwrap_or(NonZeroU64::MIN);
        Self { rows_per_second: self.rows_per_second.map(share), bytes_per_second: self.bytes_per_second.map(share) }
    }
}
