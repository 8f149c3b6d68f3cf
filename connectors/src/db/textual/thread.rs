//! A thread for a driver that blocks, may panic, and may need to stay where it was started.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, Once, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::db::cancel;
use crate::{Error, ErrorKind, Result};

/// A driver that is still closing when the process exits may crash it.
const TIME_TO_CLOSE: Duration = Duration::from_secs(2);

type Job<S> = Box<dyn FnOnce(&mut S) + Send>;

thread_local!(static IS_DRIVERS: Cell<bool> = const { Cell::new(false) });

pub struct Thread<S> {
    jobs: Option<mpsc::Sender<Job<S>>>,
    /// Nothing is sent. It is disconnected when the thread ends.
    ended: Mutex<mpsc::Receiver<()>>,
    handle: Option<JoinHandle<()>>,
}

impl<S: 'static> Thread<S> {
    pub async fn start(open: impl FnOnce() -> Result<S> + Send + 'static) -> Result<Self> {
        silence_drivers_panics();
        let ((jobs, waiting), (alive, ended)) = (mpsc::channel::<Job<S>>(), mpsc::channel());
        let ((opened, outcome), runtime, pending) = (oneshot::channel(), Handle::current(), cancel::pending());
        let serve = move || {
            let _held = (alive, pending, runtime.enter());
            IS_DRIVERS.set(true);
            match guarded(open) {
                Ok(mut state) => {
                    opened.send(Ok(())).ok();
                    waiting.iter().for_each(|job| job(&mut state));
                    panic::catch_unwind(AssertUnwindSafe(|| drop(state))).ok();
                }
                Err(error) => drop(opened.send(Err(error))),
            }
        };
        let handle = std::thread::Builder::new().name("driver".to_owned()).spawn(serve).map_err(|error| {
            Error::new(format!("cannot start a thread: {error}")).kind(ErrorKind::Failed).help("lower -m")
        })?;
        let thread = Self { jobs: Some(jobs), ended: Mutex::new(ended), handle: Some(handle) };
        outcome.await.map_err(|_| abandoned())?.map(|()| thread)
    }

    /// The work starts at once, whether or not its outcome is awaited.
    pub fn call<T: Send + 'static, W: FnOnce(&mut S) -> Result<T> + Send + 'static>(
        &self,
        work: W,
    ) -> impl Future<Output = Result<T>> + Send + use<S, T, W> {
        let (done, outcome) = oneshot::channel();
        if let Some(jobs) = &self.jobs {
            jobs.send(Box::new(move |state| drop(done.send(guarded(|| work(state)))))).ok();
        }
        async { outcome.await.map_err(|_| abandoned())? }
    }
}

impl<S> Drop for Thread<S> {
    fn drop(&mut self) {
        self.jobs = None;
        let has_closed =
            |ended: &mut mpsc::Receiver<()>| ended.recv_timeout(TIME_TO_CLOSE) != Err(mpsc::RecvTimeoutError::Timeout);
        // Drivers also clean up as a thread exits.
        if self.ended.get_mut().is_ok_and(has_closed) {
            self.handle.take().map(JoinHandle::join);
        }
    }
}

pub fn abandoned() -> Error {
    Error::new("the statement was given up").kind(ErrorKind::Failed)
}

/// connectorx unwraps the error of a query that fails.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let message = message.unwrap_or("it gave no reason");
        let cause = message.split_once("`Err` value: ").map_or(message, |(_, cause)| cause);
        Err(Error::new(format!("the driver failed: {cause}"))
            .kind(ErrorKind::Failed)
            .help("--verbose shows the statement; try it with `sqarrow eval`"))
    })
}

/// They become errors, and so need no report of their own.
fn silence_drivers_panics() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_DRIVERS.get() {
                report(panic);
            }
        }));
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_is_an_error_with_its_cause() {
        let thread = Thread::start(|| Ok("ORA-01555".to_owned())).await.unwrap();
        let error = thread.call(|text| Ok(text.parse::<u8>().unwrap())).await.unwrap_err();
        assert_eq!(error.cause, "the driver failed: ParseIntError { kind: InvalidDigit }");
        assert_eq!(thread.call(|text| Ok(text.len())).await.unwrap(), 9);
    }
}
