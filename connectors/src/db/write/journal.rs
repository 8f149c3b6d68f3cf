//! The table in which an export records what it has loaded, in the same transactions as the rows.
//!
//! Each job has a head row, which names the run that owns it. A writer holds a shared lock on that row from just before
//! its COMMIT. So whoever gets the exclusive lock knows that no COMMIT is still on its way, and an ousted run stops.
//!
//! On a cluster each task has a row too, which names the one try at it that may commit.

use std::ops::Range;

use super::{Destination, StateTables, Writer};
use crate::db::Endpoint;
use crate::db::answer::Row;
use crate::{Error, ErrorKind, Result};

const TABLE: &str = "sqarrow_export_progress";
const HEAD: &str = "input = 'head'";
const TASKS: &str = "input = 'task'";
/// In place of an owner.
const COMPLETE: &str = "complete";
const ROWS_IN_A_STATEMENT: usize = 1000;

/// Records of one input.
pub struct LoadedRecords {
    /// At most 32 letters and digits.
    pub input: String,
    pub records: Range<u64>,
    /// At most 40 digits and spaces.
    pub note: String,
}

/// It opens a connection for each step of its own, so that those see what others have committed.
pub struct Journal {
    endpoint: Endpoint,
    table: String,
    pub job: String,
    pub run: String,
    /// The task, and this try at it.
    task: Option<(usize, String)>,
}

/// What earlier runs of the job have left.
pub struct EarlierRuns {
    pub fingerprint: Vec<u8>,
    pub loaded: Vec<LoadedRecords>,
    /// The number of records, if one of them finished.
    pub complete: Option<u64>,
}

impl Journal {
    /// The table is in the destination's schema. `job` and `run` are short, and need no quoting.
    pub fn new(endpoint: &Endpoint, destination: &Destination, job: String, run: String) -> Self {
        Self { endpoint: endpoint.clone(), table: destination.sibling(TABLE), job, run, task: None }
    }

    fn words(&self) -> StateTables {
        self.endpoint.state_tables().unwrap_or(StateTables::PLAIN)
    }

    fn rows(&self) -> String {
        format!("FROM {} WHERE job = '{}'", self.table, self.job)
    }

    /// For a user who wants to start again.
    pub fn forgetting(&self) -> String {
        format!("DELETE {}", self.rows())
    }

    /// Creates the table if it is missing. The job is locked until the connection commits or is dropped.
    pub async fn open(&self) -> Result<(Writer, Option<EarlierRuns>)> {
        let mut writer = Writer::connect(&self.endpoint, None).await?;
        let probe = format!("SELECT 1 FROM {} WHERE 1 = 0", self.table);
        if writer.execute(&probe).await.is_err() {
            let StateTables { text_type: text, options: engine, .. } = self.words();
            let create = format!(
                "CREATE TABLE IF NOT EXISTS {} (job CHAR(32), input VARCHAR(32), first_record BIGINT, end_record BIGINT, \
                 owner VARCHAR(40), facts {text}, PRIMARY KEY (job, input, first_record)){engine}",
                self.table
            );
            // Another run may create it at the same moment.
            if let Err(error) = writer.execute(&create).await
                && writer.execute(&probe).await.is_err()
            {
                return Err(error
                    .during(format_args!("cannot create {}, where the progress is kept", self.table))
                    .help(format!("have someone run: {create}")));
            }
        }
        let Some((owner, total, fingerprint)) = self.lock(&mut writer).await? else { return Ok((writer, None)) };
        let earlier = EarlierRuns {
            fingerprint: hex::decode(fingerprint).map_err(|_| self.damaged())?,
            loaded: self.loaded(&mut writer).await?,
            complete: (owner == COMPLETE).then(|| self.number(&total)).transpose()?,
        };
        Ok((writer, Some(earlier)))
    }

    async fn loaded(&self, writer: &mut Writer) -> Result<Vec<LoadedRecords>> {
        let sql = format!("SELECT input, first_record, end_record, owner {} AND NOT ({HEAD} OR {TASKS})", self.rows());
        let entry = |row: &Row| {
            let records = self.number(&row.text(1))?..self.number(&row.text(2))?;
            Ok(LoadedRecords { input: row.text(0), records, note: row.text(3) })
        };
        writer.execute(&sql).await?.rows.iter().map(entry).collect()
    }

    fn number(&self, text: &str) -> Result<u64> {
        text.parse().map_err(|_| self.damaged())
    }

    /// Begins a try at a task. Once it returns, no earlier try can add to what it returns.
    pub async fn enter(&mut self, writer: &mut Writer, task: usize, attempt: &str) -> Result<Vec<LoadedRecords>> {
        self.lock_as_owner(writer).await?;
        let Self { table, job, .. } = &*self;
        writer.execute(&format!("{} AND {TASKS} AND first_record = {task}", self.forgetting())).await?;
        writer
            .execute(&format!("INSERT INTO {table} VALUES ('{job}', 'task', {task}, {task}, '{attempt}', NULL)"))
            .await?;
        let loaded = self.loaded(writer).await?;
        writer.execute("COMMIT").await?;
        self.task = Some((task, attempt.to_owned()));
        Ok(loaded)
    }

    /// Stops all tasks from committing, and returns all that is committed.
    pub async fn dismiss_tasks(&self) -> Result<Vec<LoadedRecords>> {
        let mut writer = Writer::connect(&self.endpoint, None).await?;
        self.lock_as_owner(&mut writer).await?;
        writer.execute(&format!("{} AND {TASKS}", self.forgetting())).await?;
        let loaded = self.loaded(&mut writer).await?;
        writer.execute("COMMIT").await?;
        Ok(loaded)
    }

    /// For a job that no later run will resume.
    pub async fn forget(&self) -> Result<()> {
        let mut writer = Writer::connect(&self.endpoint, None).await?;
        self.lock_as_owner(&mut writer).await?;
        writer.execute(&self.forgetting()).await?;
        writer.execute("COMMIT").await.map(drop)
    }

    async fn lock_as_owner(&self, writer: &mut Writer) -> Result<()> {
        self.lock(writer).await?.filter(|(owner, ..)| *owner == self.run).map(drop).ok_or_else(ousted)
    }

    pub fn damaged(&self) -> Error {
        Error::new(format!("the progress in {} is damaged", self.table))
            .help(format!("take the export's rows out of the table, then start again after: {}", self.forgetting()))
    }

    async fn lock(&self, writer: &mut Writer) -> Result<Option<(String, String, String)>> {
        writer.begin().await?;
        let lock = self.words().exclusive_lock;
        let head = writer.execute(&format!("SELECT owner, end_record, facts {} AND {HEAD}{lock}", self.rows())).await?;
        Ok(head.rows.first().map(|row| (row.text(0).to_string(), row.text(1).to_string(), row.text(2).to_string())))
    }

    /// Makes this run the owner, on the connection that [`Journal::open`] gave.
    pub async fn claim(&self, mut writer: Writer, fingerprint: &[u8], earlier: Option<&EarlierRuns>) -> Result<()> {
        let Self { table, job, run, .. } = self;
        let fingerprint = hex::encode(fingerprint);
        if earlier.is_some_and(|earlier| !earlier.loaded.is_empty()) {
            writer
                .execute(&format!(
                    "UPDATE {table} SET owner = '{run}', facts = '{fingerprint}' WHERE job = '{job}' AND {HEAD}"
                ))
                .await?;
        } else {
            // A head that another run has added meanwhile must stay, and make the insert fail.
            if earlier.is_some() {
                writer.execute(&self.forgetting()).await?;
            }
            let inserted = writer
                .execute(&format!("INSERT INTO {table} VALUES ('{job}', 'head', 0, 0, '{run}', '{fingerprint}')"))
                .await;
            inserted.map_err(|error| if error.kind == ErrorKind::BadData { ousted() } else { error })?;
        }
        writer.execute("COMMIT").await.map(drop)
    }

    /// The last step of a writer's transaction.
    pub async fn record(&self, writer: &mut Writer, loaded: &[LoadedRecords]) -> Result<()> {
        let share = self.words().shared_lock;
        let task = self.task.iter().map(|(task, attempt)| (format!("{TASKS} AND first_record = {task}"), attempt));
        for (row, owner) in [(HEAD.to_owned(), &self.run)].into_iter().chain(task) {
            let found = writer.execute(&format!("SELECT owner {} AND {row}{share}", self.rows())).await?;
            if found.scalar::<String>().as_ref() != Some(owner) {
                return Err(ousted());
            }
        }
        for some in loaded.chunks(ROWS_IN_A_STATEMENT) {
            let row = |LoadedRecords { input, records, note }: &LoadedRecords| {
                format!("('{}', '{input}', {}, {}, '{note}')", self.job, records.start, records.end)
            };
            let values = some.iter().map(row).collect::<Vec<_>>().join(", ");
            writer
                .execute(&format!(
                    "INSERT INTO {} (job, input, first_record, end_record, owner) VALUES {values}",
                    self.table
                ))
                .await?;
        }
        Ok(())
    }

    /// Whether the transaction that recorded this, and whose COMMIT had no answer, was committed.
    pub async fn has(&self, LoadedRecords { input, records, .. }: &LoadedRecords) -> Result<bool> {
        let mut writer = Writer::connect(&self.endpoint, None).await?;
        self.lock_as_owner(&mut writer).await?;
        let found = writer
            .execute(&format!("SELECT 1 {} AND input = '{input}' AND first_record = {}", self.rows(), records.start))
            .await?;
        Ok(!found.rows.is_empty())
    }

    /// Only the head stays, so that the same export does not load the same files twice.
    pub async fn complete(&self, records: u64) -> Result<()> {
        let mut writer = Writer::connect(&self.endpoint, None).await?;
        if self.lock(&mut writer).await?.is_some_and(|(owner, ..)| owner == self.run) {
            let Self { table, job, .. } = self;
            writer.execute(&format!("{} AND NOT ({HEAD})", self.forgetting())).await?;
            writer
                .execute(&format!(
                    "UPDATE {table} SET owner = '{COMPLETE}', end_record = {records} WHERE job = '{job}'"
                ))
                .await?;
        }
        writer.execute("COMMIT").await.map(drop)
    }
}

fn ousted() -> Error {
    Error::new("another run has taken over this export").kind(ErrorKind::Busy).help("let that one finish")
}
