//! Committing the transactions of several connections as one.
//!
//! In two phases, each is prepared and then each committed, the first connection's first. They are rolled back in the
//! reverse order. So what a killed run leaves says what to do with it: if the first is still prepared, nothing has been
//! committed, and otherwise all must be. Each connection holds a lock of its transaction's name for as long as it lives.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use futures::future::join_all;

use super::{Destination, ServerSql, Writer};
use crate::db::Endpoint;
use crate::{Error, ErrorKind, Result};

/// The pauses, in milliseconds, between tries at ending prepared transactions after a connection is lost.
const PAUSES: [u64; 9] = [50, 200, 500, 1000, 2000, 3000, 4000, 5000, 5000];

/// The transactions of one run on one table.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SharedCommit {
    /// What their names begin with.
    run: String,
    /// The most that there can be.
    count: usize,
}

/// A commit that did not succeed for all. Those of the transactions that it does not list are rolled back.
pub struct CommitFailure {
    pub error: Box<Error>,
    pub committed: Vec<usize>,
    pub in_doubt: Vec<usize>,
}

/// Later runs read the names, so they have a version.
fn prefix(table: &Destination) -> String {
    format!("sqarrow_v1_{:08x}_", table.number())
}

fn random() -> String {
    format!("{:x}", RandomState::new().hash_one(()))
}

impl SharedCommit {
    /// A name for a transaction that is never prepared.
    pub fn unique_name() -> String {
        format!("sqarrow_{}", random())
    }

    /// `None` unless the server can commit so many transactions in two phases.
    pub async fn if_possible(writer: &mut Writer, table: &Destination, count: usize) -> Result<Option<Self>> {
        let Some(server) = writer.server().filter(|_| !writer.is_pooled()) else { return Ok(None) };
        match server.can_prepare(writer, count).await {
            Err(error) if error.kind == ErrorKind::ConnectionLost => Err(error),
            answer => Ok(answer.unwrap_or(false).then(|| Self { run: prefix(table) + &random(), count })),
        }
    }

    /// That of a connection's transaction, for [`Writer::begin_named`].
    pub fn name(&self, number: usize) -> String {
        format!("{}_{}_{number}", self.run, self.count)
    }

    /// Commits in two phases if there is a `shared` commit, and otherwise all at the same moment. Each writer has its
    /// number, in ascending order from 0.
    pub async fn commit(
        shared: Option<&Self>,
        endpoint: &Endpoint,
        writers: Vec<(usize, Writer)>,
    ) -> Result<(), CommitFailure> {
        let server = writers.first().and_then(|(_, writer)| writer.server());
        match shared.zip(server).filter(|_| writers.len() > 1) {
            Some((shared, server)) => shared.in_two_phases(server, endpoint, writers).await,
            None => at_once(writers).await,
        }
    }

    async fn in_two_phases(
        &self,
        server: &dyn ServerSql,
        endpoint: &Endpoint,
        mut writers: Vec<(usize, Writer)>,
    ) -> Result<(), CommitFailure> {
        let numbers: Vec<_> = writers.iter().map(|(number, _)| *number).collect();
        let mut commits_sent = 0;
        let phases = async {
            for (number, writer) in &mut writers {
                writer.try_lock(&self.name(*number)).await?;
                writer.execute_each(&server.prepare(&self.name(*number))).await?;
            }
            for (number, writer) in &mut writers {
                commits_sent += 1;
                writer.execute(&server.end_prepared(&self.name(*number), true)).await?;
            }
            Ok::<_, Error>(())
        };
        let Err(error) = phases.await else { return Ok(()) };
        drop(writers);
        // A server that has restarted may have lost some, and the first is then not committed either.
        let is_whole = |left: &[usize]| numbers[commits_sent..].iter().all(|number| left.contains(number));
        let mut was_whole = None;
        let mut decide = |left: &[usize]| {
            let was_whole = *was_whole.get_or_insert_with(|| is_whole(left));
            commits_sent > 0 && (was_whole || !left.contains(&0))
        };
        let mut outcome = Ok(None);
        for pause in PAUSES {
            tokio::time::sleep(Duration::from_millis(pause)).await;
            outcome = self.resolve(server, endpoint, &mut decide).await;
            if matches!(outcome, Ok(Some(_))) {
                break;
            }
        }
        let (committed, rest) = numbers.split_at(commits_sent.saturating_sub(1));
        let in_doubt = match outcome {
            Ok(Some(true)) if was_whole == Some(true) => return Ok(()),
            Ok(Some(false)) => Vec::new(),
            _ if commits_sent == 0 => Vec::new(),
            _ => rest.to_vec(),
        };
        let error = match outcome {
            Ok(Some(_)) => error,
            _ => Error::new(format!("{error}; transactions named {}_... may stay prepared, and hold locks", self.run))
                .kind(ErrorKind::Busy)
                .help("run the job again, which first ends them"),
        };
        Err(CommitFailure { error: Box::new(error), committed: committed.to_vec(), in_doubt })
    }

    /// Ends the transactions that are prepared. `decide` says from their numbers whether they commit, and that is
    /// returned. `None` if a connection of their run still lives.
    async fn resolve(
        &self,
        server: &dyn ServerSql,
        endpoint: &Endpoint,
        decide: &mut (dyn FnMut(&[usize]) -> bool + Send),
    ) -> Result<Option<bool>> {
        let mut writer = Writer::connect(endpoint, None).await?;
        writer.execute_each(server.allow_recovery().as_slice()).await?;
        for number in 0..self.count {
            if !writer.try_lock(&self.name(number)).await? {
                return Ok(None);
            }
        }
        let prepared = server.prepared(&mut writer).await?;
        let mut left: Vec<_> = (0..self.count).filter(|&number| prepared.contains(&self.name(number))).collect();
        let commits = decide(&left);
        if !commits {
            left.reverse();
        }
        for number in left {
            writer.execute(&server.end_prepared(&self.name(number), commits)).await?;
        }
        Ok(Some(commits))
    }

    /// Ends what killed runs have left prepared on the table. Returns whether that has committed any rows.
    pub async fn resolve_leftovers(writer: &mut Writer, endpoint: &Endpoint, table: &Destination) -> Result<bool> {
        let Some(server) = writer.server().filter(|_| !writer.is_pooled()) else { return Ok(false) };
        let names = match server.prepared(writer).await {
            Err(error) if error.kind == ErrorKind::ConnectionLost => return Err(error),
            // Then the account has prepared none.
            names => names.unwrap_or_default(),
        };
        let run_of = |name: &String| {
            let (run, count) = name.rsplit_once('_')?.0.rsplit_once('_')?;
            let is_own = run.strip_prefix(&prefix(table))?.bytes().all(|byte| byte.is_ascii_hexdigit());
            is_own.then_some(Self { run: run.to_owned(), count: count.parse::<u16>().ok()?.into() })
        };
        let runs: BTreeSet<_> = names.iter().filter_map(run_of).collect();
        let mut has_committed = false;
        for shared in runs {
            let mut decide = |left: &[usize]| left.first().is_some_and(|&first| first > 0);
            let resolved = shared.resolve(server, endpoint, &mut decide).await;
            let during = format!("cannot end the transactions {}_..., which a killed run left prepared", shared.run);
            has_committed |= resolved.map_err(|error| error.during(during))? == Some(true);
        }
        Ok(has_committed)
    }
}

async fn at_once(writers: Vec<(usize, Writer)>) -> Result<(), CommitFailure> {
    let commit = |(number, mut writer): (usize, Writer)| async move { (number, writer.commit().await) };
    let (mut committed, mut in_doubt, mut first_error) = (Vec::new(), Vec::new(), None);
    for (number, outcome) in join_all(writers.into_iter().map(commit)).await {
        match outcome {
            Ok(()) => committed.push(number),
            Err(error) => {
                in_doubt.extend((error.kind == ErrorKind::ConnectionLost).then_some(number));
                first_error.get_or_insert(error);
            }
        }
    }
    first_error.map_or(Ok(()), |error| Err(CommitFailure { error: Box::new(error), committed, in_doubt }))
}
