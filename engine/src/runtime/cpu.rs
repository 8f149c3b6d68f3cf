//! Handing work to other threads. A panic there, which a library may raise on a damaged file, becomes an error.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::{JoinError, JoinHandle};

use crate::{Error, Result};

/// Starts `work` on rayon at once. The future only waits for it.
pub fn compute<T: Send + 'static, F>(work: F) -> impl Future<Output = Result<T>> + use<T, F>
where
    F: FnOnce() -> Result<T> + Send + 'static,
{
    let (sender, receiver) = oneshot::channel();
    rayon::spawn(move || {
        if !sender.is_closed() {
            let _ = sender.send(without_panic(work));
        }
    });
    async { receiver.await.unwrap_or_else(|error| Err(Error::internal(error))) }
}

/// For work that waits on files as well.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(stopped(error)))
}

/// Takes each item of a blocking iterator when it is asked for, all on one thread.
///
/// The allocator reuses memory only on the thread that took it. On tokio's pool, each of its threads would come to hold
/// a few batches' worth.
pub fn pull<T: Send + 'static>(
    mut items: impl Iterator<Item = Result<T>> + Send + 'static,
) -> BoxStream<'static, Result<T>> {
    let start = async move {
        let ((requests, waiting), runtime) = (mpsc::channel::<oneshot::Sender<_>>(), Handle::current());
        let serve = move || {
            let _entered = runtime.enter();
            waiting.iter().for_each(|reply| drop(reply.send(without_panic(|| items.next().transpose()))));
        };
        std::thread::Builder::new().spawn(serve).map_err(Error::internal)?;
        Ok::<_, Error>(stream::try_unfold(requests, |requests| async move {
            let (reply, item) = oneshot::channel();
            requests.send(reply).map_err(|_| Error::interrupted())?;
            Ok(item.await.map_err(Error::internal)??.map(|item| (item, requests)))
        }))
    };
    stream::once(start).try_flatten().boxed()
}

pub fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(panicked(&*panic)))
}

/// A task that ends when its handle is dropped, so that a failed run leaves none behind.
pub struct Task<T>(JoinHandle<Result<T>>);

impl<T: Send + 'static> Task<T> {
    pub fn spawn(work: impl Future<Output = Result<T>> + Send + 'static) -> Self {
        Self(tokio::spawn(work))
    }

    pub async fn join(mut self) -> Result<T> {
        (&mut self.0).await.unwrap_or_else(|error| Err(stopped(error)))
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

fn stopped(error: JoinError) -> Error {
    error.try_into_panic().map_or_else(|_| Error::interrupted(), |panic| panicked(&*panic))
}

fn panicked(panic: &(dyn Any + Send)) -> Error {
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    Error::from_panic(message.unwrap_or("a thread stopped"))
}
