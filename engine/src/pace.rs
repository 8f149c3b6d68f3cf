//! Keeping a run below a rate, to spare a busy database.

use serde::{Deserialize, Serialize};
use std::num::NonZeroU64;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Time that a run has not used is made up for only this far.
const CREDIT: Duration = Duration::from_millis(100);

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

/// Clones share the same allowance.
#[derive(Clone, Default)]
pub struct Throttle {
    pace: Pace,
    /// When all that has been admitted will have been paid for.
    due: Arc<Mutex<Option<Instant>>>,
}

impl Throttle {
    pub fn new(pace: Pace) -> Self {
        Self { pace, due: Arc::default() }
    }

    pub fn is_on(&self) -> bool {
        self.pace.rows_per_second.or(self.pace.bytes_per_second).is_some()
    }

    /// The time that so much may take at the least.
    pub fn cost(&self, rows: usize, bytes: usize) -> Duration {
        let seconds =
            |amount: usize, rate: Option<NonZeroU64>| rate.map_or(0.0, |rate| amount as f64 / rate.get() as f64);
        Duration::from_secs_f64(
            seconds(rows, self.pace.rows_per_second).max(seconds(bytes, self.pace.bytes_per_second)),
        )
    }

    /// Returns how long to wait before they go on.
    pub fn admit(&self, rows: usize, bytes: usize) -> Duration {
        let (now, mut due) = (Instant::now(), self.due.lock().unwrap_or_else(PoisonError::into_inner));
        let start = due.map_or(now, |due| due.max(now.checked_sub(CREDIT).unwrap_or(now)));
        due.insert(start + self.cost(rows, bytes)).saturating_duration_since(now)
    }
}
