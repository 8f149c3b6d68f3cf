//! A thread for a driver that blocks, may panic, and may need to stay where it was started.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::cancel;
use crate::db::socket::within;
use crate::{Error, ErrorKind, Result};

/// A driver that is still closing when the process exits may crash it.
const TIME_TO_CLOSE: Duration = Duration::from_secs(2);

type Job<S> = Box<dyn FnOnce(&mut S) + Send>;

pub struct Thread<S> {
    jobs: Option<mpsc::Sender<Job<S>>>,
    /// Nothing is sent. It is disconnected when the thread ends.
    ended: Mutex<mpsc::Receiver<()>>,
    handle: Option<JoinHandle<()>>,
    pub patience: Patience,
}

/// How long a driver may keep silent. It cannot be interrupted, so after that its connection counts as lost.
#[derive(Clone)]
pub struct Patience {
    pub limit: Option<Duration>,
    lost: Arc<OnceLock<Error>>,
}

impl Patience {
    pub async fn wait<T>(&self, answer: impl Future<Output = T>) -> Result<T> {
        if let Some(error) = self.lost.get() {
            return Err(error.clone());
        }
        within(self.limit, answer).await.map_err(|error| self.lost.get_or_init(|| error).clone())
    }
}

impl<S: 'static> Thread<S> {
    pub async fn start(limit: Option<Duration>, open: impl FnOnce() -> Result<S> + Send + 'static) -> Result<Self> {
        let ((jobs, waiting), (alive, ended)) = (mpsc::channel::<Job<S>>(), mpsc::channel());
        let ((opened, outcome), runtime, pending) = (oneshot::channel(), Handle::current(), cancel::pending());
        let serve = move || {
            let _held = (alive, pending, runtime.enter());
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
            Error::new(format!("cannot start a thread: {error}")).kind(ErrorKind::Failed).help("lower [[num-mappers]]")
        })?;
        let patience = Patience { limit, lost: Arc::default() };
        let thread = Self { jobs: Some(jobs), ended: Mutex::new(ended), handle: Some(handle), patience };
        thread.patience.wait(outcome).await?.map_err(|_| abandoned())?.map(|()| thread)
    }

    /// The work starts at once, whether or not its outcome is awaited. Only that wait is limited.
    pub fn call<T: Send + 'static, W: FnOnce(&mut S) -> Result<T> + Send + 'static>(
        &self,
        work: W,
    ) -> impl Future<Output = Result<T>> + Send + use<S, T, W> {
        let ((done, outcome), patience) = (oneshot::channel(), self.patience.clone());
        if let (Some(jobs), None) = (&self.jobs, patience.lost.get()) {
            jobs.send(Box::new(move |state| drop(done.send(guarded(|| work(state)))))).ok();
        }
        async move { patience.wait(outcome).await?.map_err(|_| abandoned())? }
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
            .help("[[verbose]] shows the statement; try it with `sqarrow eval`"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_is_an_error_with_its_cause() {
        let thread = Thread::start(None, || Ok("ORA-01555".to_owned())).await.unwrap();
        let error = thread.call(|text| Ok(text.parse::<u8>().unwrap())).await.unwrap_err();
        assert_eq!(error.cause, "the driver failed: ParseIntError { kind: InvalidDigit }");
        assert_eq!(thread.call(|text| Ok(text.len())).await.unwrap(), 9);
    }

    #[tokio::test]
    async fn nothing_runs_after_a_call_that_timed_out() {
        let ((release, held), (commit, commits)) = (mpsc::channel::<()>(), mpsc::channel());
        let mut thread = Thread::start(None, || Ok(())).await.unwrap();
        thread.patience.limit = Some(Duration::from_millis(1));
        let silent = thread.call(move |()| Ok(held.recv())).await;
        drop(release);
        let next = thread.call(move |()| Ok(commit.send(()))).await;
        assert_eq!([silent.unwrap_err().kind, next.unwrap_err().kind], [ErrorKind::ConnectionLost; 2]);
        assert!(commits.recv().is_err());
    }
}
