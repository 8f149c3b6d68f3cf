//! SIGINT and SIGTERM while a database is at work.

use std::sync::OnceLock;

use sqarrow_engine::{Error, Progress, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;

static STATUS: OnceLock<u8> = OnceLock::new();

/// From now on, the first signal lets the run clean up. A second ends it at once, and leaves that to the next run.
pub fn cancel_on_signal(progress: &Progress) -> Result<()> {
    let progress = progress.clone();
    on_signal(move || progress.cancel())
}

/// For work that has nothing to clear up. Dropping it has the server cancel its statement.
pub async fn unless_signalled<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    static SIGNALLED: Notify = Notify::const_new();
    on_signal(|| SIGNALLED.notify_one())?;
    tokio::select! {
        outcome = work => outcome,
        () = SIGNALLED.notified() => Err(Error::interrupted()),
    }
}

fn on_signal(stop: impl Fn() + Clone + Send + 'static) -> Result<()> {
    for (kind, status) in [(SignalKind::interrupt(), 130), (SignalKind::terminate(), 143)] {
        let unavailable =
            |error| Error::new(format!("cannot listen for signals: {error}"), "check the limit on open files");
        let (mut signals, stop) = (signal(kind).map_err(unavailable)?, stop.clone());
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                if STATUS.set(status).is_err() {
                    std::process::exit(status.into());
                }
                stop();
            }
        });
    }
    Ok(())
}

/// As a shell reports a process that the signal ended.
pub fn exit_status() -> Option<u8> {
    STATUS.get().copied()
}
