//! A run's counters, and its cancellation.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::watch;

use crate::{Error, Result};

/// A view of a run from outside, and the way to stop it. Clones share the same run.
#[derive(Debug, Clone, Default)]
pub struct Progress(Arc<Counters>);

#[derive(Debug, Default)]
struct Counters {
    rows: AtomicU64,
    expected_rows: AtomicU64,
    bytes: AtomicU64,
    retries: AtomicU64,
    cancelled: watch::Sender<bool>,
}

impl Progress {
    /// Rows read so far.
    pub fn rows(&self) -> u64 {
        self.0.rows.load(Relaxed)
    }

    /// An estimate, where planning came across one.
    pub fn expected_rows(&self) -> Option<u64> {
        Some(self.0.expected_rows.load(Relaxed)).filter(|&rows| rows > 0)
    }

    /// Bytes written to files so far.
    pub fn bytes(&self) -> u64 {
        self.0.bytes.load(Relaxed)
    }

    /// Makes the run clean up and fail, unless it is already publishing.
    pub fn cancel(&self) {
        self.0.cancelled.send_replace(true);
    }

    pub(crate) fn add_rows(&self, rows: u64) {
        self.0.rows.fetch_add(rows, Relaxed);
    }

    pub(crate) fn expect_rows(&self, rows: u64) {
        self.0.expected_rows.fetch_add(rows, Relaxed);
    }

    pub(crate) fn add_bytes(&self, bytes: u64) {
        self.0.bytes.fetch_add(bytes, Relaxed);
    }

    /// For rows that will be read again.
    pub(crate) fn take_back_rows(&self, rows: u64) {
        let _ = self.0.rows.fetch_update(Relaxed, Relaxed, |all| Some(all.saturating_sub(rows)));
    }

    pub(crate) fn start_again(&self) {
        [&self.0.rows, &self.0.expected_rows, &self.0.bytes].iter().for_each(|count| count.store(0, Relaxed));
    }

    pub(crate) fn add_retries(&self, retries: u64) {
        self.0.retries.fetch_add(retries, Relaxed);
    }

    pub(crate) fn retries(&self) -> u64 {
        self.0.retries.load(Relaxed)
    }

    pub(crate) async fn pause(&self, time: Duration) -> Result<()> {
        if time.is_zero() { Ok(()) } else { self.unless_cancelled(tokio::time::sleep(time).map(Ok)).await }
    }

    #[doc(hidden)]
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut cancelled = self.0.cancelled.subscribe();
        tokio::select! {
            biased;
            _ = cancelled.wait_for(|&cancelled| cancelled) => Err(Error::interrupted()),
            outcome = work => outcome,
        }
    }
}
