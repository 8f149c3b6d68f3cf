//! Other sessions' open transactions, whose rows may commit after a read that should have had them.

use std::time::{Duration, SystemTime};

use super::{Database, Dialect};
use crate::{ErrorKind, Result};

#[derive(Debug, Clone, Default)]
pub struct Activity {
    /// Transactions that may have written the rows that are being read. Each keeps its name while it is open.
    pub writers: Vec<String>,
    /// The age of the oldest transaction or statement, which may still write the time at which it began.
    pub oldest: Duration,
    /// Rows are written on another server, and arrive here later.
    pub is_replica: bool,
    pub hides_writers: bool,
    pub hides_ages: bool,
}

impl Activity {
    /// Stands among the writers for all prepared transactions, which no longer have their first names.
    pub const PREPARED: &str = "prepared";

    /// `database` has described the relations in question.
    pub async fn of(database: &mut dyn Database, dialect: Dialect) -> Result<Self> {
        match dialect {
            Dialect::Postgres => postgres(database).await,
            Dialect::MySql => mysql(database).await,
            // It has one writer at a time, so rows commit in the order in which they are written.
            Dialect::Sqlite => Ok(Self::default()),
            _ => Ok(Self { hides_writers: true, hides_ages: true, ..Self::default() }),
        }
    }
}

/// Any account may see locks, and this session holds one on each table that it reads.
async fn postgres(database: &mut dyn Database) -> Result<Activity> {
    const READ: &str = "SELECT relation FROM pg_catalog.pg_locks WHERE pid = pg_backend_pid() AND relation >= 16384";
    // A number drawn from a sequence may be written later.
    let writers = format!(
        "SELECT DISTINCT CASE WHEN l.pid IS NULL THEN '{}' ELSE l.virtualtransaction END \
         FROM pg_catalog.pg_locks l JOIN pg_catalog.pg_class c ON c.oid = l.relation \
         JOIN pg_catalog.pg_database d ON d.oid = l.database AND d.datname = current_database() \
         WHERE l.mode = 'RowExclusiveLock' AND (c.relkind = 'S' OR c.oid IN ({READ})) ORDER BY 1",
        Activity::PREPARED
    );
    let others = format!(
        "SELECT pg_catalog.pg_stat_clear_snapshot(); \
         SELECT extract(epoch FROM max(clock_timestamp() - xact_start)), count(*) > count(xact_start), \
           pg_catalog.pg_is_in_recovery() OR EXISTS (SELECT FROM pg_catalog.pg_class WHERE oid IN ({READ}) \
             AND (relkind = 'f' OR oid IN (SELECT srrelid FROM pg_catalog.pg_subscription_rel))) \
         FROM pg_catalog.pg_stat_activity WHERE datname = current_database() AND usesysid IS NOT NULL \
           AND pid <> pg_backend_pid() AND pid IN (SELECT pid FROM pg_catalog.pg_locks WHERE locktype = 'virtualxid')"
    );
    // Ages come first: a transaction that ends between the two is then no concern of either.
    let others = database.answer(&others).await?;
    let is = |column| others.rows.first().is_some_and(|row| row.text(column) == "t");
    Ok(Activity {
        writers: database.answer(&writers).await?.first_column(),
        oldest: seconds(others.scalar().unwrap_or(0.0)),
        is_replica: is(2),
        hides_writers: is(2),
        hides_ages: is(1) || is(2),
    })
}

async fn mysql(database: &mut dyn Database) -> Result<Activity> {
    let roles =
        "SHOW GLOBAL VARIABLES WHERE variable_name IN ('read_only', 'wsrep_on', 'group_replication_group_name')";
    let has_role = database.answer(roles).await?.rows.iter().any(|row| !["", "OFF"].contains(&row.text(1).as_str()));
    // NOW() is the start of the statement. Ages are in whole seconds.
    let statements = "SELECT MAX(CASE WHEN command IN ('Query', 'Execute') THEN time + 1 END), \
                      MAX(user = 'system user' AND command <> 'Daemon') \
                      FROM information_schema.processlist WHERE id <> CONNECTION_ID()";
    let statements = database.answer(statements).await?;
    let is_replica = has_role || statements.rows.first().is_some_and(|row| row.text(1) == "1");
    let writers = if is_replica { None } else { innodb_writers(database).await? };
    Ok(Activity {
        oldest: seconds(statements.scalar().unwrap_or(0.0)),
        is_replica,
        hides_writers: writers.is_none(),
        hides_ages: writers.is_none(),
        writers: writers.unwrap_or_default(),
    })
}

/// `None` without the PROCESS privilege, or if the list stays stale.
async fn innodb_writers(database: &mut dyn Database) -> Result<Option<Vec<String>>> {
    // The list is renewed only when nobody has read it for 100 ms. It is fresh if it shows the query that reads it.
    for _ in 0..10 {
        let mark = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let sql = format!(
            "SELECT trx_query LIKE '%{mark}%', trx_rows_modified > 0 OR trx_lock_structs > 0, trx_id \
             FROM information_schema.innodb_trx ORDER BY 3"
        );
        database.answer("START TRANSACTION WITH CONSISTENT SNAPSHOT").await?;
        let answer = database.answer(&sql).await;
        database.answer("COMMIT").await?;
        let rows = match answer {
            Err(error) if error.kind != ErrorKind::ConnectionLost => return Ok(None),
            answer => answer?.rows,
        };
        if rows.iter().any(|row| row.text(0) == "1") {
            return Ok(Some(rows.iter().filter(|row| row.text(1) == "1").map(|row| row.text(2)).collect()));
        }
        tokio::time::sleep(Duration::from_millis(110 + (mark / 1000 % 200) as u64)).await;
    }
    Ok(None)
}

fn seconds(count: f64) -> Duration {
    Duration::try_from_secs_f64(count).unwrap_or_default()
}
