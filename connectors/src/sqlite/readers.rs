//! Reading connections, each on a thread of its own since SQLite blocks.

use async_trait::async_trait;
use rusqlite::Connection;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::{failure, open_file, values};
use crate::db::fields::Fields;
use crate::db::fixed::FixedReaders;
use crate::db::split::Split;
use crate::db::{Chunk, Reader, Scan};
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
        let read = move || send_rows(&connection, &sql, &sender).map(|()| connection);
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

fn send_rows(connection: &Connection, sql: &str, sender: &mpsc::Sender<Chunk>) -> Result<()> {
    let mut statement = connection.prepare(sql).map_err(failure)?;
    let columns = statement.column_count();
    let (mut cursor, mut fields) = (statement.query([]).map_err(failure)?, Fields::default());
    let is_abandoned = |chunk: Option<Chunk>| chunk.is_some_and(|chunk| sender.blocking_send(chunk).is_err());
    while let Some(row) = cursor.next().map_err(failure)? {
        for column in 0..columns {
            values::write_field(row.get_ref(column).map_err(failure)?, &mut fields);
        }
        if is_abandoned(fields.end_row()?) {
            break;
        }
    }
    is_abandoned(fields.take());
    Ok(())
}
