//! Keeping a run below a rate, to spare a busy database.

use std::num::NonZeroU64;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::mutex::Locked;
use crate::Pace;

/// Time that a run has not used is made up for only this far.
const CREDIT: Duration = Duration::from_millis(100);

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
        let (now, mut due) = (Instant::now(), self.due.locked());
        let start = due.map_or(now, |due| due.max(now.checked_sub(CREDIT).unwrap_or(now)));
        due.insert(start + self.cost(rows, bytes)).saturating_duration_since(now)
    }
}
