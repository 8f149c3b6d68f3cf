//! One run at a time on a target.

use std::collections::BTreeSet;
use std::fs;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::store::Location;

use super::Workspace;
use crate::runtime::cpu::Task;
use crate::runtime::mutex::Locked;
use crate::{Error, Result};

const HEARTBEAT: Duration = Duration::from_secs(15);
/// Long enough for a NameNode's failover, and for clocks that differ a little.
const EXPIRY: Duration = Duration::from_secs(300);

/// The runs of this process that hold a lock, or are taking one. A run that could not release its own is not here.
fn live_runs() -> MutexGuard<'static, BTreeSet<String>> {
    static RUNS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    RUNS.locked()
}

struct Live(String);

impl Drop for Live {
    fn drop(&mut self) {
        live_runs().remove(&self.0);
    }
}

/// What a lock file holds. Fields may be added, but these keep their meaning in every version.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct Holder {
    version: u32,
    run: String,
    host: String,
    pid: u32,
    /// Equal for processes that can see each other's ids: the boot, and the namespace. Empty without `/proc`.
    pid_space: String,
    /// Tells the process from a later one with the same id.
    started: String,
}

impl Holder {
    fn this_process(run: &str) -> Self {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id");
        let pid_space =
            boot.and_then(|boot| Ok(format!("{} {}", boot.trim(), fs::read_link("/proc/self/ns/pid")?.display())));
        Self {
            version: 1,
            run: run.to_owned(),
            host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            pid: std::process::id(),
            pid_space: pid_space.unwrap_or_default(),
            started: start_time(std::process::id()).flatten().unwrap_or_default(),
        }
    }

    fn is_seen_dead(&self, observer: &Self) -> bool {
        if self.pid_space.is_empty() || self.pid_space != observer.pid_space {
            return false;
        }
        if (self.pid, &self.started) == (observer.pid, &observer.started) {
            return self.run == observer.run || !live_runs().contains(&self.run);
        }
        match start_time(self.pid) {
            Some(started) => started.as_ref() != Some(&self.started),
            // `/proc` may hide other users' processes, and a signal does not.
            None => rustix::process::Pid::from_raw(self.pid.min(i32::MAX as u32) as i32)
                .is_some_and(|pid| rustix::process::test_kill_process(pid) == Err(rustix::io::Errno::SRCH)),
        }
    }
}

/// `None` if the process cannot be seen, and `Some(None)` if it has ended and waits to be reaped.
fn start_time(pid: u32) -> Option<Option<String>> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    Some(fields.get(19).filter(|_| fields[0] != "Z").map(|ticks| (*ticks).to_owned()))
}

pub struct Lock {
    file: Location,
    holder: Holder,
    pub was_taken_over: bool,
    _heartbeat: Task<()>,
    _live: Live,
}

impl Lock {
    /// Takes over a lock whose holder is gone. `target` is for messages.
    pub async fn acquire(workspace: &Workspace, run: &str, target: &Location) -> Result<Self> {
        let (file, holder) = (workspace.lock(), Holder::this_process(run));
        live_runs().insert(run.to_owned());
        let live = Live(run.to_owned());
        // Written aside and renamed, so that a lock is never seen without its holder.
        let draft = workspace.scratch("lock", run);
        match draft.write(serde_json::to_vec(&holder).map_err(Error::internal)?).await {
            // A run that has just taken the lock cleared the draft away.
            Err(error) if error.kind == ErrorKind::NotFound => return Err(being_taken(target)),
            written => written?,
        }
        let placed = place(&draft, &file, &workspace.scratch("stale", run), &holder, target).await;
        if placed.is_err() {
            let _ = draft.remove().await;
        }
        let was_taken_over = placed?;
        let beating = file.clone();
        let heartbeat = Task::spawn(async move {
            loop {
                tokio::time::sleep(HEARTBEAT).await;
                // If beats are missed for too long the lock may be taken, which is found before publishing.
                let _ = beating.touch().await;
            }
        });
        Ok(Self { file, holder, was_taken_over, _heartbeat: heartbeat, _live: live })
    }

    pub async fn is_still_held(&self) -> Result<bool> {
        Ok(read_holder(&self.file).await?.as_ref() == Some(&self.holder))
    }

    pub async fn release(self) -> Result<()> {
        if self.is_still_held().await? {
            self.file.remove().await?;
        }
        Ok(())
    }
}

/// Returns whether another lock was in the way.
async fn place(draft: &Location, file: &Location, aside: &Location, me: &Holder, target: &Location) -> Result<bool> {
    for attempt in 0..5 {
        match draft.rename(file).await {
            Err(error) if error.kind == ErrorKind::AlreadyExists => {}
            // A run that has just taken the lock cleared the draft away.
            Err(error) if error.kind == ErrorKind::NotFound => break,
            outcome => return Ok(outcome.map(|()| attempt > 0)?),
        }
        let (Some(holder), Some(entry)) = (read_holder(file).await?, file.entry().await?) else { continue };
        if !holder.is_seen_dead(me) && entry.modified.elapsed().unwrap_or_default() < EXPIRY {
            return Err(Error::transient(
                format!(
                    "another run is writing to {target}: process {} on {} holds the lock {file}",
                    holder.pid, holder.host
                ),
                "wait for it to end; the lock of a run that died elsewhere expires after five minutes",
            ));
        }
        // Of two runs that both found it stale, the slower would move the faster one's new lock, and puts it back.
        if file.rename(aside).await.is_ok() {
            if read_holder(aside).await?.is_some_and(|moved| moved != holder) {
                let _ = aside.rename(file).await;
            }
            aside.remove().await?;
        }
    }
    Err(being_taken(target))
}

fn being_taken(target: &Location) -> Error {
    Error::transient(format!("another run is taking the lock on {target}"), "wait for it to end")
}

async fn read_holder(file: &Location) -> Result<Option<Holder>> {
    match file.read(1 << 16).await {
        // One that cannot be understood has no known holder, and expires.
        Ok(json) => Ok(Some(serde_json::from_slice(&json).unwrap_or_default())),
        Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.into()),
    }
}
