//! Other sessions' open transactions, whose rows may commit after a read that should have had them.

use std::time::{Duration, SystemTime};

use super::check::{CheckColumn, Kind};
use super::relation::has_word;
use super::{Database, Dialect, Origin, Relation};
use crate::{ErrorKind, Result};

/// The relations that PostgreSQL's planning session has described. Any account may see locks, and it holds one on each.
pub(super) const READ: &str =
    "SELECT relation FROM pg_catalog.pg_locks WHERE pid = pg_backend_pid() AND relation >= 16384";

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

    /// Why the server's list of transactions may lack some that write `relation`, even for an account that sees it all.
    /// `None` only where every table, and the source of the check column's values, is of a kind known to show them.
    pub async fn blind_spot(
        database: &mut dyn Database,
        relation: &Relation,
        check: &CheckColumn,
    ) -> Result<Option<String>> {
        match relation.dialect {
            Dialect::Postgres => postgres_blind_spot(database, check).await,
            Dialect::MySql => mysql_blind_spot(database, relation, check).await,
            _ => Ok(None),
        }
    }
}

/// The sequences that may give values to the relations that are read: those that their defaults name, and all others
/// but those that belong to an unrelated table.
fn postgres_sequences() -> String {
    let (class, default) = ("'pg_catalog.pg_class'::regclass", "'pg_catalog.pg_attrdef'::regclass");
    format!(
        "SELECT s.oid FROM pg_catalog.pg_class s WHERE s.relkind = 'S' AND (s.oid IN ( \
           SELECT d.refobjid FROM pg_catalog.pg_depend d JOIN pg_catalog.pg_attrdef a ON a.oid = d.objid \
           WHERE d.classid = {default} AND a.adrelid IN ({READ})) \
         OR s.oid NOT IN ( \
           SELECT objid FROM pg_catalog.pg_depend \
           WHERE classid = {class} AND refclassid = {class} AND deptype IN ('a', 'i') AND refobjid NOT IN ({READ} \
             UNION SELECT confrelid FROM pg_catalog.pg_constraint WHERE conrelid IN ({READ}) \
             UNION SELECT inhparent FROM pg_catalog.pg_inherits WHERE inhrelid IN ({READ}))))"
    )
}

/// The PostgreSQL that the server says it is. One that names none is taken for a recent one.
pub(super) async fn postgres_version(database: &mut dyn Database) -> Result<(u32, u32)> {
    let text = database.answer("SELECT version()").await?.first_column().concat();
    let mut numbers = text.trim_start_matches("PostgreSQL ").split(|c: char| !c.is_ascii_digit()).map(str::parse);
    let mut next = || numbers.next().and_then(Result::ok);
    Ok((next().unwrap_or(u32::MAX), next().unwrap_or(0)))
}

async fn postgres(database: &mut dyn Database) -> Result<Activity> {
    let is_subscribed = match postgres_version(database).await? {
        (10.., _) => "oid IN (SELECT srrelid FROM pg_catalog.pg_subscription_rel)",
        (9, 6) => "false",
        _ => return Ok(Activity { hides_writers: true, hides_ages: true, ..Activity::default() }),
    };
    // A number drawn from a sequence may be written later.
    let writers = format!(
        "SELECT DISTINCT CASE WHEN l.pid IS NULL THEN '{}' ELSE l.virtualtransaction END FROM pg_catalog.pg_locks l \
         JOIN pg_catalog.pg_database d ON d.oid = l.database AND d.datname = current_database() \
         WHERE l.mode = 'RowExclusiveLock' AND l.relation IN ({READ} UNION {}) ORDER BY 1",
        Activity::PREPARED,
        postgres_sequences()
    );
    let others = format!(
        "SELECT pg_catalog.pg_stat_clear_snapshot(); \
         SELECT extract(epoch FROM max(clock_timestamp() - xact_start)), count(*) > count(xact_start), \
           pg_catalog.pg_is_in_recovery() OR EXISTS (SELECT FROM pg_catalog.pg_class WHERE oid IN ({READ}) \
             AND (relkind = 'f' OR {is_subscribed})) \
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

async fn postgres_blind_spot(database: &mut dyn Database, check: &CheckColumn) -> Result<Option<String>> {
    let cached = match postgres_version(database).await? {
        (10.., _) => format!(
            "SELECT min(seqrelid::regclass::text) FROM pg_catalog.pg_sequence WHERE seqcache > 1 AND seqrelid IN ({})",
            postgres_sequences()
        ),
        (9, 6) => cached_sequence_of_old(database).await?,
        _ => return Ok(Some("this server does not show who writes a table".to_owned())),
    };
    let sql = format!(
        "SELECT (SELECT min(relname::text) FROM pg_catalog.pg_class WHERE oid IN ({READ}) \
             AND relkind NOT IN ('r', 'p', 'v', 'i', 'I', 't', 'S')), \
           ({cached}), \
           NOT EXISTS (SELECT FROM pg_catalog.pg_class WHERE oid IN ({READ}) AND relkind IN ('r', 'p')), \
           version() !~ '^PostgreSQL [0-9]' OR version() ~ 'Greenplum|Cloudberry|-YB-' OR EXISTS ( \
             SELECT FROM pg_catalog.pg_extension WHERE extname IN ('citus', 'bdr', 'pglogical', 'spock', 'pgactive'))"
    );
    let answer = database.answer(&sql).await?;
    let text = |column| answer.rows.first().map(|row| row.text(column)).unwrap_or_default();
    Ok(match (text(0), text(1)) {
        (table, _) if !table.is_empty() => Some(format!("the rows of `{table}` are written elsewhere")),
        (_, sequence) if !sequence.is_empty() && check.kind == Kind::Number => {
            Some(format!("sessions keep values of the sequence `{sequence}` in a cache"))
        }
        _ if text(2) != "f" => Some("the rows come from no table of this server".to_owned()),
        _ if text(3) != "f" => Some("this server may be one of several that write".to_owned()),
        _ => None,
    })
}

/// A query for the name of a sequence that may have a cache. Before version 10 only the sequence itself says, and only to
/// an account that may read it.
async fn cached_sequence_of_old(database: &mut dyn Database) -> Result<String> {
    let sql = format!(
        "SELECT oid::regclass, pg_catalog.has_table_privilege(oid, 'SELECT') FROM pg_catalog.pg_class \
         WHERE oid IN ({}) AND relpersistence <> 't'",
        postgres_sequences()
    );
    let mut queries = vec!["SELECT NULL::text".to_owned()];
    for row in database.answer(&sql).await?.rows {
        let name = row.text(0);
        let source = if row.text(1) == "t" { format!(" FROM {name} WHERE cache_value > 1") } else { String::new() };
        queries.push(format!("SELECT {}{source}", Dialect::Postgres.string(&name)));
    }
    Ok(format!("SELECT min(name) FROM ({}) AS cached (name)", queries.join(" UNION ALL ")))
}

/// Only InnoDB lists its transactions, and one that has only drawn a number from a sequence is not among them.
async fn mysql_blind_spot(
    database: &mut dyn Database,
    relation: &Relation,
    check: &CheckColumn,
) -> Result<Option<String>> {
    let string = |text: &str| Dialect::MySql.string(text);
    let (mut texts, mut scope) = (Vec::new(), "table_schema NOT IN ('information_schema', 'sys')".to_owned());
    match &relation.origin {
        Origin::Table { schema, name, sql, is_view } => {
            let own = format!("table_schema = {} AND table_name = {}", string(schema), string(name));
            let column = format!(
                "SELECT extra LIKE '%auto_increment%', column_default LIKE '%next%val%' \
                 FROM information_schema.columns WHERE {own} AND column_name = {}",
                string(&check.name)
            );
            let column = database.answer(&column).await?;
            let is = |index| column.rows.first().is_some_and(|row| row.text(index) == "1");
            if is(1) {
                return Ok(Some(format!("`{}` is drawn from a sequence", check.name)));
            }
            match (is_view, is(0) || check.kind != Kind::Number) {
                (true, _) => {}
                (false, true) => scope = own,
                (false, false) => scope = format!("table_schema = {}", string(schema)),
            }
            texts.push(sql.clone());
        }
        Origin::Query(text) => texts.push(text.clone()),
    }
    let sql = format!(
        "SELECT table_schema, table_name, table_type, engine, table_schema = DATABASE() FROM information_schema.tables \
         WHERE {scope} AND (engine IS NULL OR engine <> 'InnoDB' OR table_type = 'SEQUENCE')"
    );
    let mut others = database.answer(&sql).await?.rows;
    if let Some(sequence) = others.iter().find(|row| check.kind == Kind::Number && row.text(2) == "SEQUENCE") {
        return Ok(Some(format!("`{}` may be drawn from the sequence `{}`", check.name, sequence.text(1))));
    }
    // The server does not say which tables a query or a view reads, so each one that its text names is taken.
    while let Some(index) = others.iter().position(|row| {
        let names_it = |text: &String| {
            has_word(text, &row.text(1).replace('`', "``")) && (row.text(4) == "1" || has_word(text, &row.text(0)))
        };
        texts.iter().any(names_it)
    }) {
        let row = others.swap_remove(index);
        let (schema, name) = (row.text(0), row.text(1));
        if row.text(2) != "VIEW" {
            return Ok(Some(format!("`{name}` is a {} table, whose writers are not listed", row.text(3))));
        }
        let sql = format!(
            "SELECT view_definition FROM information_schema.views WHERE table_schema = {} AND table_name = {}",
            string(&schema),
            string(&name)
        );
        match database.answer(&sql).await?.first_column().concat() {
            definition if definition.is_empty() => {
                return Ok(Some(format!("this account may not see which tables the view `{name}` reads")));
            }
            definition => texts.push(definition),
        }
    }
    Ok(None)
}

async fn mysql(database: &mut dyn Database) -> Result<Activity> {
    let roles = "SHOW GLOBAL VARIABLES WHERE variable_name IN \
                 ('read_only', 'innodb_read_only', 'wsrep_on', 'group_replication_group_name')";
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
