//! Whether a key gives each row the same value in every split.
//!
//! A key outside the primary key does so only if all splits see one snapshot, and it depends on nothing but the rows.

use super::{Key, Request, query};
use crate::db::relation::{has_word, with_condition};
use crate::db::{Database, Dialect, Origin, Relation};
use crate::{ErrorKind, Result};

/// Built-in functions whose value changes from call to call.
const VOLATILE: [&str; 17] = [
    "clock_timestamp",
    "connection_id",
    "gen_random_uuid",
    "getdate",
    "lastval",
    "newid",
    "nextval",
    "rand",
    "random",
    "random_bytes",
    "randomblob",
    "sys_guid",
    "sysdate",
    "uuid",
    "uuid_short",
    "uuid_v4",
    "uuid_v7",
];

/// Words for the present time, which each connection has for itself.
const CLOCKS: [&str; 13] = [
    "age",
    "curdate",
    "current_date",
    "current_time",
    "current_timestamp",
    "curtime",
    "localtime",
    "localtimestamp",
    "now",
    "statement_timestamp",
    "sysdate",
    "systimestamp",
    "transaction_timestamp",
];

/// Whether SQL may give other values each time, as far as its own text shows.
pub fn is_volatile(sql: &str) -> bool {
    let reads_time = ["utc_timestamp", "unix_timestamp()", "timeofday()"].into_iter().any(|word| has_word(sql, word));
    volatile_call(sql).is_some() || reads_clock(sql) || reads_time || has_word(sql, "dbms_random")
}

/// The function by which the text of a key plainly gives itself away.
pub(super) fn volatile_call(sql: &str) -> Option<String> {
    calls(sql).into_iter().map(|call| call.name).find(|name| name == "now" || VOLATILE.contains(&name.as_str()))
}

/// Why the splits would not see one snapshot.
pub(super) async fn snapshot_obstacle(
    database: &mut dyn Database,
    relation: &Relation,
    request: &Request,
) -> Result<Option<String>> {
    if request.is_spread && !matches!(relation.dialect, Dialect::Postgres | Dialect::Oracle) {
        return Ok(Some(format!("workers cannot share a snapshot of {}", relation.dialect)));
    }
    database.snapshot_obstacle(relation).await
}

/// What the key may depend on, other than the rows.
pub(super) async fn volatility(database: &mut dyn Database, relation: &Relation, key: &Key) -> Result<Option<String>> {
    let found = match relation.dialect {
        Dialect::Postgres => in_plan(database, relation, key).await?,
        _ => in_definitions(database, relation, key).await?,
    };
    Ok(found.map(|what| format!("it may depend on {what}")))
}

/// PostgreSQL's plan shows views expanded, and leaves out the columns that the key does not need.
async fn in_plan(database: &mut dyn Database, relation: &Relation, key: &Key) -> Result<Option<String>> {
    const EXPLAIN: &str = "EXPLAIN (VERBOSE, COSTS OFF)";
    if key.column.is_some() && matches!(relation.origin, Origin::Table { is_view: false, .. }) {
        return Ok(None);
    }
    let of_key = format!("{EXPLAIN} SELECT {} {}", key.outside, relation.rows_where("", "true"));
    let (plan, key_is_output) = match (database.answer(&of_key).await, &relation.origin) {
        // The query does not select its key.
        (Err(error), Origin::Query(text)) if error.kind != ErrorKind::ConnectionLost => {
            let filtered = with_condition(text, Some(&format!("{} IS NULL", key.inside)));
            (database.answer(&format!("{EXPLAIN} {filtered}")).await?, false)
        }
        (plan, _) => (plan?, true),
    };
    let lines = plan.first_column();
    for line in lines.iter().map(|line| line.trim_start_matches([' ', '-', '>'])) {
        // These choose among equal rows by chance, or read them from another server.
        let mut nodes = ["Limit", "WindowAgg", "Sample Scan", "Foreign Scan", "Async Foreign Scan", "Unique"].iter();
        if let Some(node) = nodes.find(|&node| line.starts_with(node)) {
            return Ok(Some(format!("the step {node} of the server's plan")));
        }
        let is_filter =
            line.split_once(':').is_some_and(|(label, _)| label.ends_with("Filter") || label.ends_with("Cond"));
        if !(is_filter && key_is_output) && reads_clock(line) {
            return Ok(Some("the clock".to_owned()));
        }
    }
    let names: Vec<_> = calls(&lines.join("\n")).iter().map(|call| Dialect::Postgres.string(&call.name)).collect();
    // A user's stable function may read the clock.
    let unsteady = format!(
        "SELECT p.proname FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace \
         WHERE lower(p.proname) = ANY (ARRAY[{}]::text[]) AND (p.provolatile = 'v' OR p.proname = 'pg_backend_pid' \
         OR p.provolatile = 's' AND n.nspname <> 'pg_catalog')",
        names.join(", ")
    );
    Ok(database.answer(&unsteady).await?.first_column().first().map(|name| format!("{name}()")))
}

async fn in_definitions(database: &mut dyn Database, relation: &Relation, key: &Key) -> Result<Option<String>> {
    let mut texts = database.definitions(relation).await?;
    if let Origin::Query(text) = &relation.origin {
        texts.push(query::sources(text, relation.dialect));
    }
    let mut choosers = ["limit", "over", "next value"].into_iter();
    if let Some(word) = choosers.find(|word| texts.iter().any(|text| has_word(text, word))) {
        return Ok(Some(format!("the {} in a view or a subquery", word.to_uppercase())));
    }
    texts.push(key.inside.clone());
    let text = texts.join("\n");
    let calls = calls(&text);
    if let Some(call) = calls.iter().find(|call| VOLATILE.contains(&call.name.as_str())) {
        return Ok(Some(format!("{}()", call.name)));
    }
    if relation.dialect != Dialect::MySql {
        return Ok((reads_clock(&text) || has_word(&text, "dbms_random")).then(|| "the clock, or chance".to_owned()));
    }
    // MySQL's readers are given one clock.
    if calls.is_empty() {
        return Ok(None);
    }
    let functions = "SELECT LOWER(routine_name), is_deterministic FROM information_schema.routines \
                     WHERE routine_type = 'FUNCTION'";
    let functions = database.answer(functions).await?.rows;
    let is_unsteady = |call: &&Call| {
        let mut stored = functions.iter().filter(|row| row.text(0) == call.name).peekable();
        // A view's definition quotes the names of stored functions, which this account may be unable to see.
        (stored.peek().is_none() && call.is_quoted) || stored.any(|row| row.text(1) != "YES")
    };
    Ok(calls.iter().find(is_unsteady).map(|call| format!("{}(), which is not DETERMINISTIC", call.name)))
}

fn reads_clock(sql: &str) -> bool {
    // `age` is also a common column.
    let is_called = |name| calls(sql).iter().any(|call| call.name == name);
    CLOCKS.into_iter().any(|word| if word == "age" { is_called(word) } else { has_word(sql, word) })
}

pub(in crate::db) struct Call {
    /// In lower case.
    pub name: String,
    pub is_quoted: bool,
}

/// Each name that stands before a bracket. Strings and comments are not told apart.
pub(in crate::db) fn calls(sql: &str) -> Vec<Call> {
    let call = |(at, _): (usize, &str)| {
        let before = sql[..at].trim_end();
        let (name, is_quoted) = match before.chars().next_back()? {
            quote @ ('`' | '"') => (before[..before.len() - 1].rsplit(quote).next()?, true),
            _ => (before.rsplit(|c: char| !c.is_alphanumeric() && c != '_' && c != '$').next()?, false),
        };
        (!name.is_empty()).then(|| Call { name: name.to_lowercase(), is_quoted })
    };
    sql.match_indices('(').filter_map(call).collect()
}
