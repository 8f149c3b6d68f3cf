//! The table in which an export records what it has loaded, in the same transactions as the rows.
//!
//! Each job has a head row, which names the run that owns it. A writer holds a shared lock on that row from just before
//! its COMMIT. So whoever gets the exclusive lock knows that no COMMIT is still on its way, and an ousted run stops.

use std::ops::Range;

use super::{Destination, Writer};
use crate::db::{Dialect, Endpoint};
use crate::{Error, ErrorKind, Result};

const TABLE: &str = "sqarrow_export_progress";
const HEAD: &str = "input = 'head'";
/// In place of an owner.
const COMPLETE: &str = "complete";
const ROWS_IN_A_STATEMENT: usize = 1000;

/// Records of one input, which is named by at most 32 letters and digits.
pub type Stretch = (String, Range<u64>);

/// It opens a connection for each step of its own, so that those see what others have committed.
pub struct Journal {
    endpoint: Endpoint,
    table: String,
    job: String,
    run: String,
}

/// What earlier runs of the job have left.
pub struct Earlier {
    pub facts: Vec<u8>,
    pub stretches: Vec<Stretch>,
    /// The number of records, if one of them finished.
    pub complete: Option<u64>,
}

impl Journal {
    /// The table is in the destination's schema. `job` and `run` are short, and need no quoting.
    pub fn new(endpoint: &Endpoint, destination: &Destination, job: String, run: String) -> Self {
        let quote = &endpoint.dialect.quote("")[..1];
        let schema =
            destination.sql.split_once(&format!("{quote}.{quote}")).map(|(schema, _)| format!("{schema}{quote}."));
        Self { endpoint: endpoint.clone(), table: schema.unwrap_or_default() + TABLE, job, run }
    }

    fn rows(&self) -> String {
        format!("FROM {} WHERE job = '{}'", self.table, self.job)
    }

    /// For a user who wants to start again.
    pub fn forgetting(&self) -> String {
        format!("DELETE {}", self.rows())
    }

    /// Creates the table if it is missing. The job is locked until the connection commits or is dropped.
    pub async fn open(&self) -> Result<(Writer, Option<Earlier>)> {
        let mut writer = Writer::connect(&self.endpoint, None).await?;
        let probe = format!("SELECT 1 FROM {} WHERE 1 = 0", self.table);
        if writer.execute(&probe).await.is_err() {
            let (text, engine) =
                if self.endpoint.dialect == Dialect::MySql { ("LONGTEXT", " ENGINE = InnoDB") } else { ("TEXT", "") };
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
                    .during(format_args!("--resume cannot create {}", self.table))
                    .help(format!("have someone run: {create}")));
            }
        }
        let Some((owner, total, facts)) = self.lock(&mut writer).await? else { return Ok((writer, None)) };
        let answer =
            writer.execute(&format!("SELECT input, first_record, end_record {} AND NOT ({HEAD})", self.rows())).await?;
        let number = |text: &str| text.parse().map_err(|_| self.damaged());
        let stretches =
            answer.rows.iter().map(|row| Ok((row.text(0).to_string(), number(&row.text(1))?..number(&row.text(2))?)));
        let earlier = Earlier {
            facts: hex::decode(facts).map_err(|_| self.damaged())?,
            stretches: stretches.collect::<Result<_>>()?,
            complete: (owner == COMPLETE).then(|| number(&total)).transpose()?,
        };
        Ok((writer, Some(earlier)))
    }

    pub fn damaged(&self) -> Error {
        Error::new(format!("the progress in {} is damaged", self.table))
            .help(format!("start again after: {}", self.forgetting()))
    }

    async fn lock(&self, writer: &mut Writer) -> Result<Option<(String, String, String)>> {
        writer.begin().await?;
        let lock = if self.endpoint.dialect == Dialect::Sqlite { "" } else { " FOR UPDATE" };
        let head = writer.execute(&format!("SELECT owner, end_record, facts {} AND {HEAD}{lock}", self.rows())).await?;
        Ok(head.rows.first().map(|row| (row.text(0).to_string(), row.text(1).to_string(), row.text(2).to_string())))
    }

    /// Makes this run the owner, on the connection that [`Journal::open`] gave.
    pub async fn claim(&self, mut writer: Writer, facts: &[u8], earlier: Option<&Earlier>) -> Result<()> {
        let Self { table, job, run, .. } = self;
        let facts = hex::encode(facts);
        if earlier.is_some_and(|earlier| !earlier.stretches.is_empty()) {
            writer
                .execute(&format!(
                    "UPDATE {table} SET owner = '{run}', facts = '{facts}' WHERE job = '{job}' AND {HEAD}"
                ))
                .await?;
        } else {
            // A head that another run has added meanwhile must stay, and make the insert fail.
            if earlier.is_some() {
                writer.execute(&self.forgetting()).await?;
            }
            let inserted = writer
                .execute(&format!("INSERT INTO {table} VALUES ('{job}', 'head', 0, 0, '{run}', '{facts}')"))
                .await;
            inserted.map_err(|error| if error.kind == ErrorKind::BadData { ousted() } else { error })?;
        }
        writer.execute("COMMIT").await.map(drop)
    }

    /// The last step of a writer's transaction.
    pub async fn record(&self, writer: &mut Writer, stretches: &[Stretch]) -> Result<()> {
        let share = match self.endpoint.dialect {
            Dialect::Postgres => " FOR SHARE",
            Dialect::MySql => " LOCK IN SHARE MODE",
            Dialect::Sqlite => "",
        };
        let owner =
            writer.execute(&format!("SELECT owner {} AND {HEAD}{share}", self.rows())).await?.scalar::<String>();
        if owner.as_ref() != Some(&self.run) {
            return Err(ousted());
        }
        for some in stretches.chunks(ROWS_IN_A_STATEMENT) {
            let row =
                |(input, records): &Stretch| format!("('{}', '{input}', {}, {})", self.job, records.start, records.end);
            let values = some.iter().map(row).collect::<Vec<_>>().join(", ");
            writer
                .execute(&format!("INSERT INTO {} (job, input, first_record, end_record) VALUES {values}", self.table))
                .await?;
        }
        Ok(())
    }

    /// Whether the transaction that recorded this, and whose COMMIT had no answer, was committed.
    pub async fn has(&self, (input, records): &Stretch) -> Result<bool> {
        let mut writer = Writer::connect(&self.endpoint, None).await?;
        if self.lock(&mut writer).await?.is_none_or(|(owner, ..)| owner != self.run) {
            return Err(ousted());
        }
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
