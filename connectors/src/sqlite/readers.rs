//! Reading connections, each on a thread of its own since SQLite blocks.

use arrow::datatypes::DataType;
use async_trait::async_trait;
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::{failure, open_file, values};
use crate::db::fields::Fields;
use crate::db::fixed::FixedReaders;
use crate::db::split::Split;
use crate::db::{Chunk, Column, Reader, Scan};
use crate::{Error, Result};

const SNAPSHOT_ATTEMPTS: usize = 200;

/// Opens transactions until `witness` has seen no commit between the first and the last. Failing that, one reads all.
pub fn open(path: &str, witness: &Connection, count: usize) -> Result<FixedReaders> {
    let mut connections = (0..count).map(|_| open_file(path)).collect::<Result<Vec<_>>>()?;
    let version = || witness.query_row("PRAGMA data_version", [], |row| row.get::<_, i64>(0)).map_err(failure);
    let mut shared = false;
    for attempt in 0..SNAPSHOT_ATTEMPTS {
        let before = version()?;
        connections.iter().try_for_each(begin)?;
        shared = count == 1 || version()? == before;
        if shared || attempt + 1 == SNAPSHOT_ATTEMPTS {
            break;
        }
        connections.iter().try_for_each(|connection| connection.execute_batch("ROLLBACK")).map_err(failure)?;
    }
    connections.truncate(if shared { count } else { 1 });
    let reader = |connection| Box::new(RowReader::Idle(connection)) as Box<dyn Reader>;
    Ok(FixedReaders::new(connections.into_iter().map(reader).collect(), true))
}

fn begin(connection: &Connection) -> Result<()> {
    // BEGIN alone takes no snapshot.
    connection.execute_batch("BEGIN").map_err(failure)?;
    connection.query_row("SELECT count(*) FROM sqlite_master", [], |_| Ok(())).map_err(failure)
}

enum RowReader {
    Idle(Connection),
    Reading(mpsc::Receiver<Chunk>, JoinHandle<Result<Connection>>),
    Failed,
}

#[async_trait]
impl Reader for RowReader {
    async fn start(&mut self, scan: &Scan, split: &Split) -> Result<()> {
        let Self::Idle(connection) = std::mem::replace(self, Self::Failed) else {
            return Err(Error::new("a SQLite reader was started before it had finished"));
        };
        let sql = scan.sql(split);
        log::debug!("SQL: {sql}");
        let (sender, receiver) = mpsc::channel(1);
        let json: Vec<_> = scan.columns().map(Jsonb::of).collect();
        let read = move || send_rows(&connection, &sql, &json, &sender).map(|()| connection);
        *self = Self::Reading(receiver, tokio::task::spawn_blocking(read));
        Ok(())
    }

    async fn next(&mut self, _bytes: usize) -> Result<Option<Chunk>> {
        let Self::Reading(chunks, thread) = self else { return Ok(None) };
        if let Some(chunk) = chunks.recv().await {
            return Ok(Some(chunk));
        }
        let ended = thread.await;
        *self = Self::Failed;
        *self = Self::Idle(ended.map_err(|error| Error::new(format!("a SQLite reader stopped: {error}")))??);
        Ok(None)
    }

    async fn count(&mut self, scan: &Scan, split: &Split) -> Result<u64> {
        let Self::Idle(connection) = self else { return Err(Error::new("a SQLite reader had not finished")) };
        let count = || connection.query_row(&scan.count_sql(split), [], |row| row.get::<_, i64>(0));
        Ok(tokio::task::block_in_place(count).map_err(failure)? as u64)
    }
}

/// Which of a column's blobs are read as the JSON that they encode, if they are valid JSONB.
#[derive(Clone, Copy)]
enum Jsonb {
    None,
    /// Other short bytes are too often a valid scalar.
    ArraysAndObjects,
    All,
}

impl Jsonb {
    fn of(column: &Column) -> Self {
        match column.data_type() {
            DataType::Utf8 if column.sql_type.to_lowercase().contains("json") => Self::All,
            DataType::Utf8 => Self::ArraysAndObjects,
            _ => Self::None,
        }
    }

    fn decode(self, connection: &Connection, blob: &[u8]) -> rusqlite::Result<Option<String>> {
        match (self, blob.first().map(|header| header & 15)) {
            (Self::All, _) | (Self::ArraysAndObjects, Some(11 | 12)) => connection
                .prepare_cached("SELECT CASE WHEN json_valid(?1, 8) THEN json(?1) END")?
                .query_row([blob], |row| row.get(0)),
            _ => Ok(None),
        }
    }
}

fn send_rows(connection: &Connection, sql: &str, json: &[Jsonb], sender: &mpsc::Sender<Chunk>) -> Result<()> {
    let mut statement = connection.prepare(sql).map_err(failure)?;
    let columns = statement.column_count();
    let (mut cursor, mut fields) = (statement.query([]).map_err(failure)?, Fields::default());
    let is_abandoned = |chunk: Option<Chunk>| chunk.is_some_and(|chunk| sender.blocking_send(chunk).is_err());
    while let Some(row) = cursor.next().map_err(failure)? {
        for column in 0..columns {
            match (row.get_ref(column).map_err(failure)?, json.get(column)) {
                (ValueRef::Blob(blob), Some(json))
                    if let Some(text) = json.decode(connection, blob).map_err(failure)? =>
                {
                    values::write_field(ValueRef::Text(text.as_bytes()), &mut fields)
                }
                (value, _) => values::write_field(value, &mut fields),
            }
        }
        if is_abandoned(fields.end_row()?) {
            break;
        }
    }
    is_abandoned(fields.take());
    Ok(())
}
