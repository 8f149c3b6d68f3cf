//! The tables that hold saved jobs, in SQLite, PostgreSQL or MySQL.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::db::write::{AdvisoryLock, StateTables};
use sqarrow_connectors::db::{self, Answer, Endpoint};
use sqarrow_connectors::names::suggestion;

use super::running::{RunningJob, State};
use crate::{Database, Error, Result, Zone};

/// The cursors of version 1 lack only fields that have defaults.
const VERSION: u32 = 2;
const MAX_NAME_BYTES: usize = 120;

/// It must hold no password.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SavedJob {
    pub tool: String,
    pub arguments: Vec<String>,
    /// It runs with Sqoop's defaults.
    pub as_sqoop: bool,
    /// A password was left out of the arguments.
    pub needs_password: bool,
    /// Where its increments stand, once one has run.
    #[serde(skip)]
    pub last_value: Option<String>,
}

pub struct JobStore {
    session: Box<dyn db::Database>,
    endpoint: Endpoint,
    words: StateTables,
    /// SQLite's lock on the job that is running.
    lock: Option<File>,
    /// Behind a pooler, the connection whose open transaction has that lock.
    holder: Option<Box<dyn db::Database>>,
}

impl JobStore {
    /// Creates the tables, and a SQLite file, if they are missing.
    pub async fn open(database: &Database) -> Result<Self> {
        let endpoint = database.endpoint(&Zone::Utc)?;
        let open = async {
            let words = endpoint.state_tables().ok_or_else(|| {
                Error::new(format!("{} cannot keep jobs", endpoint.dialect), "use PostgreSQL, MySQL or SQLite")
            })?;
            if endpoint.dialect.is_file() {
                private_file(&endpoint.database)?;
            }
            let mut store = Self {
                session: db::connect(&endpoint).await?,
                endpoint: endpoint.clone(),
                words,
                lock: None,
                holder: None,
            };
            // Of two runs that create the tables at once, one may fail, and then finds them.
            let version = match store.version().await {
                Err(_) => store.version().await?,
                Ok(version) => version,
            };
            match version {
                1..=VERSION => Ok(store),
                later => Err(Error::new(
                    format!("its version is {later}, and this sqarrow knows {VERSION}"),
                    "upgrade sqarrow",
                )),
            }
        };
        open.await.map_err(|error: Error| error.during(format_args!("cannot open the job store {endpoint}")))
    }

    async fn version(&mut self) -> Result<u32> {
        let stored = self.session.answer("SELECT MAX(version) FROM sqarrow_store").await;
        if let Some(version) = stored.ok().and_then(|answer| answer.scalar()) {
            return Ok(version);
        }
        let StateTables { name_type: name, text_type: text, options, unicode, .. } = self.words;
        for table in [
            format!(
                "sqarrow_jobs (name {name} NOT NULL PRIMARY KEY, definition {text} NOT NULL, state {text} NOT NULL)"
            ),
            format!(
                "sqarrow_job_rows (job {name} NOT NULL, file {name} NOT NULL, piece INT NOT NULL, hex {text} NOT NULL, PRIMARY KEY (job, file, piece))"
            ),
            "sqarrow_store (version INT NOT NULL PRIMARY KEY)".to_owned(),
        ] {
            self.session.answer(&format!("CREATE TABLE IF NOT EXISTS {table}{options}{unicode}")).await?;
        }
        self.session.answer(&format!("INSERT INTO sqarrow_store VALUES ({VERSION})")).await?;
        Ok(VERSION)
    }

    /// Before a cursor is saved, which an earlier release would misread. Another job may be doing the same.
    pub(super) async fn upgrade(&mut self) -> Result<()> {
        if self.version().await? < VERSION {
            let inserted = self.session.answer(&format!("INSERT INTO sqarrow_store VALUES ({VERSION})")).await;
            if self.version().await? < VERSION {
                inserted?;
            }
        }
        Ok(())
    }

    /// Each `?` in `sql` stands for one of the `values`.
    pub(super) async fn execute(&mut self, sql: &str, values: &[&str]) -> Result<Answer, sqarrow_connectors::Error> {
        let literals = values.iter().map(|value| self.endpoint.dialect.string(value)).chain([String::new()]);
        let sql: String = sql.split('?').zip(literals).map(|(text, literal)| text.to_owned() + &literal).collect();
        self.session.answer(&sql).await
    }

    pub async fn names(&mut self) -> Result<Vec<String>> {
        let mut names = self.execute("SELECT name FROM sqarrow_jobs", &[]).await?.first_column();
        names.sort();
        Ok(names)
    }

    pub async fn create(&mut self, name: &str, job: &SavedJob) -> Result<()> {
        if name.trim().is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
            return Err(Error::new("a job's name must be one line of 1 to 120 bytes", "choose another"));
        }
        let (definition, state) = (json(job)?, json(&State::default())?);
        match self.execute("INSERT INTO sqarrow_jobs VALUES (?, ?, ?)", &[name, &definition, &state]).await {
            Err(error) if error.kind == ErrorKind::BadData => {
                Err(Error::new(format!("the job `{name}` already exists"), "choose another name, or delete it first"))
            }
            outcome => Ok(outcome.map(drop)?),
        }
    }

    pub async fn get(&mut self, name: &str) -> Result<SavedJob> {
        Ok(self.read(name).await?.0)
    }

    /// A job that is running is not deleted.
    pub async fn delete(mut self, name: &str) -> Result<()> {
        self.lock(name).await?;
        if self.execute("DELETE FROM sqarrow_jobs WHERE name = ?", &[name]).await?.changed == 0 {
            return Err(self.unknown(name).await);
        }
        Ok(self.execute("DELETE FROM sqarrow_job_rows WHERE job = ?", &[name]).await.map(drop)?)
    }

    /// No other run of the job can start until the result is dropped.
    pub async fn start(mut self, name: &str) -> Result<(SavedJob, RunningJob)> {
        self.lock(name).await?;
        let (job, state) = self.read(name).await?;
        Ok((job, RunningJob::new(self, name, state)))
    }

    async fn read(&mut self, name: &str) -> Result<(SavedJob, State)> {
        let answer = self.execute("SELECT definition, state FROM sqarrow_jobs WHERE name = ?", &[name]).await?;
        let Some(row) = answer.rows.first() else { return Err(self.unknown(name).await) };
        let (job, state): (SavedJob, State) = (parse(name, &row.text(0))?, parse(name, &row.text(1))?);
        Ok((SavedJob { last_value: state.cursor.as_ref().and_then(|cursor| cursor.value.clone()), ..job }, state))
    }

    async fn unknown(&mut self, name: &str) -> Error {
        let names = self.names().await.unwrap_or_default();
        Error::new(
            format!("there is no job `{name}` in {}", self.endpoint),
            suggestion(name, names.iter().map(String::as_str)),
        )
    }

    /// The lock ends with the connection or the process, however that ends.
    async fn lock(&mut self, name: &str) -> Result<()> {
        let number = crc32fast::hash(name.as_bytes());
        let is_held = match self.endpoint.try_lock(self.session.as_mut(), number).await? {
            AdvisoryLock::Taken(holder) => {
                self.holder = holder;
                true
            }
            AdvisoryLock::Busy => false,
            AdvisoryLock::Unsupported => {
                let file = private_file(&format!("{}.{number:08x}.lock", self.endpoint.database))?;
                self.lock.insert(file).try_lock().is_ok()
            }
        };
        if is_held {
            Ok(())
        } else {
            Err(Error::transient(format!("the job `{name}` is already running"), "wait for it to end"))
        }
    }
}

fn private_file(path: &str) -> Result<File> {
    let directory = std::path::Path::new(path).parent().map_or(Ok(()), fs::create_dir_all);
    let file = directory.and_then(|()| File::options().append(true).create(true).mode(0o600).open(path));
    file.map_err(|error| {
        Error::new(format!("cannot write {path}: {error}"), "name another store with [[meta-connect]]")
    })
}

pub(super) fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(Error::internal)
}

fn parse<T: DeserializeOwned>(name: &str, json: &str) -> Result<T> {
    serde_json::from_str(json)
        .map_err(|error| Error::new(format!("the job `{name}` is damaged: {error}"), "delete it, and create it again"))
}
