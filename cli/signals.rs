//! SIGINT and SIGTERM during a transfer.

use std::sync::OnceLock;

use sqarrow_engine::{Error, Progress, Result};
use tokio::signal::unix::{SignalKind, signal};

static STATUS: OnceLock<u8> = OnceLock::new();

/// From now on, the first signal lets the run clean up. A second ends it at once, and leaves that to the next run.
pub fn cancel_on_signal(progress: &Progress) -> Result<()> {
    for (kind, status) in [(SignalKind::interrupt(), 130), (SignalKind::terminate(), 143)] {
        let unavailable =
            |error| Error::new(format!("cannot listen for signals: {error}"), "check the limit on open files");
        let (mut signals, progress) = (signal(kind).map_err(unavailable)?, progress.clone());
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                if STATUS.set(status).is_err() {
                    std::process::exit(status.into());
                }
                progress.cancel();
            }
        });
    }
    Ok(())
}

/// As a shell reports a process that the signal ended.
pub fn exit_status() -> Option<u8> {
    STATUS.get().copied()
}
