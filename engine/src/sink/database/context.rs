//! What all tries at loading a table share.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::db::Endpoint;
use sqarrow_connectors::db::write::{self, Writer, drop_table};
use tempfile::TempPath;

use super::fallback::Fallback;
use super::rejects::Rejects;
use super::settings;
use crate::pipeline::{Needs, Run};
use crate::runtime::mutex::Locked;
use crate::{Commit, DatabaseSinkSpec, Destination, Error, LossKind, Result, TextInput, WriteMode};

const GRACE: Duration = Duration::from_secs(3);

/// What a load is planned with.
pub struct Context {
    pub run: Run,
    pub job: DatabaseSinkSpec,
    pub endpoint: Endpoint,
    /// An earlier try has set records aside.
    pub has_rejected: AtomicBool,
    /// The way that earlier tries have shown to be needed.
    pub fallback: Mutex<Fallback>,
    /// The places in the input of the records that the server has refused, where a replace must know them beforehand.
    pub refused: Mutex<HashSet<i64>>,
    /// The file of a database that this run has made. It goes again, unless the run commits.
    pub new_file: Mutex<Option<TempPath>>,
}

impl Context {
    pub fn new(run: &Run, job: &DatabaseSinkSpec) -> Result<Self> {
        let endpoint = job.database.endpoint(&run.job.options.time_zone)?;
        settings::check(&run.job, job, endpoint.dialect)?;
        Ok(Self {
            run: run.clone(),
            job: job.clone(),
            endpoint,
            has_rejected: false.into(),
            fallback: Mutex::default(),
            refused: Mutex::default(),
            new_file: Mutex::default(),
        })
    }

    pub fn table_name(&self) -> &str {
        let (Destination::Table(name) | Destination::Procedure(name)) = &self.job.destination;
        name
    }

    /// Whether writers commit to the target before the end. A removal never does.
    pub fn commits_as_it_goes(&self) -> bool {
        let job = &self.job;
        match job.commit {
            _ if self.run.job.mode == WriteMode::Replace || job.delete_missing => false,
            Commit::AsItGoes => true,
            Commit::Together => {
                self.run.job.options.resume || job.commit_every.or(job.statements_per_transaction).is_some()
            }
            Commit::Atomic | Commit::Staged { .. } => false,
        }
    }

    pub fn statement_rows(&self, load: &write::Load) -> usize {
        self.job.rows_per_statement.map_or(load.usual_rows(), usize::from)
    }

    /// Does the clearing up after a failure. A run that is told to stop gives it a few seconds more.
    pub async fn clear_up(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        let stopped = async {
            let stop = self.run.progress.unless_cancelled(std::future::pending()).await;
            tokio::time::sleep(GRACE).await;
            stop
        };
        tokio::select! {
            outcome = work => outcome,
            stop = stopped => stop,
        }
    }

    /// For a database that is a file: refuses one that the run also reads, and for a copy makes one that is missing.
    pub fn check_file(&self, needs: &Needs) -> Result<()> {
        let (stores, path) = (&self.run.engine.stores, Path::new(&self.endpoint.database));
        let Some(file) = stores.local(path).filter(|_| self.endpoint.dialect.is_file()) else { return Ok(()) };
        if self.run.job.database().is_some() && needs.inputs.iter().any(|input| stores.is_same(input, &file)) {
            let cause = format!("{file} is both the source and the target, and its reader would lock its writer out");
            return Err(Error::new(cause, "copy to files first, or run INSERT ... SELECT with `sqarrow eval`"));
        }
        if self.job.copies_definition && !path.exists() {
            let made = std::fs::File::create_new(path).and_then(|_| TempPath::try_from_path(path));
            let unmade =
                |error| Error::new(format!("cannot create {file}: {error}"), "check that its directory exists");
            *self.new_file.locked() = Some(made.map_err(unmade)?);
        }
        Ok(())
    }

    /// Connects, and finds the destination. It is `None` for a table that is to be created.
    pub async fn look_up(&self) -> Result<(Writer, Option<write::Destination>)> {
        let of_second = |error: Error| match self.run.job.database() {
            Some(_) => error.of_second_database(),
            None => error,
        };
        let admin = Writer::connect(&self.endpoint, self.job.isolation).await;
        let mut admin = admin.map_err(|error| of_second(error.into()))?;
        let is_foreign = self.endpoint.dialect.is_foreign();
        let found = match &self.job.destination {
            Destination::Procedure(name) => Some(admin.procedure(name).await?),
            Destination::Table(name) => match admin.table(name).await {
                Err(error) if error.kind == ErrorKind::NotFound && !is_foreign => {
                    let remedy = format!("{}; [[create-table]] makes it", error.help.unwrap_or_default());
                    return if self.job.create_table {
                        Ok((admin, None))
                    } else {
                        Err(Error::new(error.cause, remedy))
                    };
                }
                table => Some(table?),
            },
        };
        Ok((admin, found))
    }

    pub fn rejects(&self) -> Result<Rejects> {
        let resolve =
            |(most, path): &(u64, String)| self.run.engine.stores.resolve(path).map(|directory| (*most, directory));
        Ok(Rejects::new(self.job.rejects.as_ref().map(resolve).transpose()?))
    }

    /// Whether a loss is counted, where it would make a bad record. `text` says how the source's is read.
    pub fn allows(&self, kind: LossKind, text: &TextInput) -> bool {
        let is_asked = (kind == LossKind::Rounded && self.job.allow_rounding)
            || (kind == LossKind::ShortRow && text.allow_short_rows);
        self.run.job.allows(kind) || (is_asked && !self.run.job.options.strict)
    }

    /// Drops the table that a failed run has made. Returns whether it is gone.
    pub async fn drop_created(&self) -> bool {
        let statement = drop_table(&self.endpoint, self.table_name());
        let dropped = self
            .clear_up(async { Ok(Writer::connect(&self.endpoint, None).await?.execute(&statement).await.map(drop)?) })
            .await;
        dropped.inspect_err(|error| log::warn!("the new table could not be dropped: {error}")).is_ok()
    }
}
