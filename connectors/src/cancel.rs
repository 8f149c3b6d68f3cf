//! Telling servers to stop a statement or an upload that was given up. Closing a socket alone may go unnoticed there.

use std::sync::LazyLock;
use std::time::Duration;

use futures::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::Result;

const LIMIT: Duration = Duration::from_secs(2);

/// Each session, and each request that is under way, holds a receiver.
static PENDING: LazyLock<watch::Sender<()>> = LazyLock::new(watch::Sender::default);

pub struct Cancel {
    request: Box<dyn FnOnce() -> BoxFuture<'static, Result<()>> + Send + Sync>,
    pending: watch::Receiver<()>,
}

/// Until it is dropped, [`finish_cancelling`] waits.
pub fn pending() -> watch::Receiver<()> {
    PENDING.subscribe()
}

impl Cancel {
    pub fn new(request: impl FnOnce() -> BoxFuture<'static, Result<()>> + Send + Sync + 'static) -> Self {
        Self { request: Box::new(request), pending: pending() }
    }

    /// `kept` is dropped once the request has ended.
    pub fn start(self, kept: impl Send + 'static) {
        let Self { request, pending } = self;
        in_background(pending, async move {
            if let Ok(Err(error)) = tokio::time::timeout(LIMIT, request()).await {
                log::debug!("a statement could not be cancelled: {error}");
            }
            drop(kept);
        });
    }
}

/// Holds `pending` until the request ends. With no runtime left, nothing is sent.
pub fn in_background(pending: watch::Receiver<()>, request: impl Future<Output = ()> + Send + 'static) {
    let Ok(runtime) = Handle::try_current() else { return };
    runtime.spawn(async move {
        request.await;
        drop(pending);
    });
}

/// Waits briefly until every session is closed, and the servers have been told to stop what was running in them.
pub async fn finish_cancelling() {
    let _ = tokio::time::timeout(LIMIT, PENDING.closed()).await;
}
