//! What PostgreSQL's catalog says of a relation, and of the sessions that write it.

use async_trait::async_trait;

use super::{OdbcSql, Sql};
use crate::db::activity::seconds;
use crate::db::check::{CheckColumn, Kind};
use crate::db::definition::{Catalog, Numbers};
use crate::db::{Activity, Database, Endpoint, Relation};
use crate::postgres::dialect::POSTGRES;
use crate::{Error, Result};

#[async_trait]
impl Catalog for Sql {
    fn not_null_query(&self, relation: &Relation) -> Option<String> {
        let id = relation.object_id?;
        // Old rows need not meet a constraint that is NOT VALID. Servers before 9.1 have no `convalidated` to ask.
        let not_valid = format!(
            "SELECT conkey[1] FROM pg_catalog.pg_constraint \
             WHERE conrelid = {id} AND contype = 'n' AND pg_catalog.pg_get_constraintdef(oid) LIKE '% NOT VALID'"
        );
        // A foreign table's constraints are not enforced, and a table that inherits may do without its parent's.
        let in_children = format!(
            "SELECT a.attname FROM pg_catalog.pg_inherits JOIN pg_catalog.pg_class k ON k.oid = inhrelid \
             JOIN pg_catalog.pg_attribute a ON a.attrelid = k.oid WHERE inhparent = {id} AND {} \
             AND (NOT a.attnotnull OR k.relkind = 'f' OR (k.relkind = 'r' AND k.relhassubclass))",
            !relation.leaves_out_children
        );
        Some(format!(
            "SELECT attname FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_class c ON c.oid = attrelid \
             WHERE attrelid = {id} AND attnum > 0 AND attnotnull AND relkind IN ('r', 'p') \
             AND attnum NOT IN ({not_valid}) AND attname NOT IN ({in_children})"
        ))
    }

    async fn activity(&self, database: &mut dyn Database) -> Result<Activity> {
        activity(database).await
    }

    async fn blind_spot(
        &self,
        database: &mut dyn Database,
        _: &Relation,
        check: &CheckColumn,
    ) -> Result<Option<String>> {
        blind_spot(database, check).await
    }

    fn storage_queries(&self, relation: &Relation) -> Vec<String> {
        let Some(id) = relation.object_id else { return Vec::new() };
        vec![format!(
            "SELECT pg_catalog.concat_ws(' ', c.oid, c.relfilenode, (SELECT pg_catalog.max(s.relfilenode) \
             FROM pg_catalog.pg_depend d JOIN pg_catalog.pg_class s ON s.oid = d.objid AND s.relkind = 'S' \
             WHERE d.refobjid = c.oid AND d.classid = c.tableoid)) \
             FROM pg_catalog.pg_class c WHERE c.oid = {id} AND c.relkind = 'r' AND NOT c.relhassubclass"
        )]
    }

    async fn scope(&self, database: &mut dyn Database, endpoint: &Endpoint, has_names: bool) -> Result<Vec<String>> {
        if version(database).await? < (9, 6) {
            return crate::db::dialect::Standard.scope(database, endpoint, has_names).await;
        }
        let sql = format!(
            "SELECT pg_catalog.current_schemas(false)::text, CASE WHEN EXISTS (SELECT FROM pg_catalog.pg_class \
             WHERE oid IN ({READ}) AND relrowsecurity AND pg_catalog.row_security_active(oid)) THEN current_user END"
        );
        let answer = database.answer(&sql).await?;
        let row = answer.rows.first().ok_or_else(|| Error::protocol("no search path"))?;
        let parts = [has_names.then(|| row.text(0)), row.get(1).map(|user| format!("as {}", user.text()))];
        Ok(parts.into_iter().flatten().collect())
    }

    async fn views(&self, database: &mut dyn Database, _: &Relation) -> Result<Vec<String>> {
        let sql = format!(
            "SELECT pg_catalog.pg_get_viewdef(oid) FROM pg_catalog.pg_class \
             WHERE oid IN ({READ}) AND relkind IN ('v', 'm')"
        );
        Ok(database.answer(&sql).await?.first_column())
    }

    async fn enum_labels(&self, database: &mut dyn Database) -> Result<Vec<(u32, String)>> {
        let sql = format!(
            "SELECT DISTINCT e.oid, e.enumlabel FROM pg_catalog.pg_attribute a \
             JOIN pg_catalog.pg_type t ON t.oid = a.atttypid \
             JOIN pg_catalog.pg_enum e ON e.enumtypid IN (t.oid, t.typelem, t.typbasetype) WHERE a.attrelid IN ({READ})"
        );
        match database.answer(&sql).await {
            Ok(answer) => Ok(answer.rows.iter().filter_map(|row| Some((row.parse(0)?, row.text(1)))).collect()),
            Err(error) if error.kind == crate::ErrorKind::ConnectionLost => Err(error),
            // A server that only speaks the protocol may have no enums.
            Err(_) => Ok(Vec::new()),
        }
    }

    async fn numbers(&self, database: &mut dyn Database, relation: &Relation) -> Result<Option<Numbers>> {
        let Some(table) = relation.object_id else { return Ok(None) };
        let sql = format!(
            "SELECT attname, attnum FROM pg_catalog.pg_attribute \
             WHERE attrelid = {table} AND attnum > 0 AND NOT attisdropped"
        );
        let rows = database.answer(&sql).await?.rows;
        Ok(Some((table, rows.iter().filter_map(|row| Some((row.text(0), row.parse(1)?))).collect())))
    }
}

#[async_trait]
impl Catalog for OdbcSql {
    async fn numbers(&self, database: &mut dyn Database, relation: &Relation) -> Result<Option<Numbers>> {
        Sql.numbers(database, relation).await
    }
}

/// The relations that PostgreSQL's planning session has described. Any account may see locks, and it holds one on each.
pub const READ: &str = "SELECT relation FROM pg_catalog.pg_locks WHERE pid = pg_backend_pid() AND relation >= 16384";

/// The sequences that may give values to the relations that are read: those that their defaults name, and all others
/// but those that belong to an unrelated table.
fn sequences() -> String {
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
async fn version(database: &mut dyn Database) -> Result<(u32, u32)> {
    let text = database.answer("SELECT version()").await?.first_column().concat();
    let mut numbers = text.trim_start_matches("PostgreSQL ").split(|c: char| !c.is_ascii_digit()).map(str::parse);
    let mut next = || numbers.next().and_then(Result::ok);
    Ok((next().unwrap_or(u32::MAX), next().unwrap_or(0)))
}

async fn activity(database: &mut dyn Database) -> Result<Activity> {
    let is_subscribed = match version(database).await? {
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
        sequences()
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

async fn blind_spot(database: &mut dyn Database, check: &CheckColumn) -> Result<Option<String>> {
    let cached = match version(database).await? {
        (10.., _) => format!(
            "SELECT min(seqrelid::regclass::text) FROM pg_catalog.pg_sequence WHERE seqcache > 1 AND seqrelid IN ({})",
            sequences()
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
        sequences()
    );
    let mut queries = vec!["SELECT NULL::text".to_owned()];
    for row in database.answer(&sql).await?.rows {
        let name = row.text(0);
        let source = if row.text(1) == "t" { format!(" FROM {name} WHERE cache_value > 1") } else { String::new() };
        queries.push(format!("SELECT {}{source}", POSTGRES.string(&name)));
    }
    Ok(format!("SELECT min(name) FROM ({}) AS cached (name)", queries.join(" UNION ALL ")))
}
