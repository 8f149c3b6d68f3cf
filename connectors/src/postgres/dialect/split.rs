//! Whether a split key is steady, as PostgreSQL's plan shows.

use async_trait::async_trait;

use super::{OdbcSql, Sql};
use crate::db::relation::with_condition;
use crate::db::split::{Key, SplitSql, Style, calls, reads_clock};
use crate::db::{Database, Origin, Relation, Value};
use crate::postgres::dialect::POSTGRES;
use crate::{ErrorKind, Result};

#[async_trait]
impl SplitSql for Sql {
    fn style(&self, _: &Key, _: &[Value]) -> Style {
        Style::Plain
    }

    async fn volatility(&self, database: &mut dyn Database, relation: &Relation, key: &Key) -> Result<Option<String>> {
        in_plan(database, relation, key).await
    }
}

impl SplitSql for OdbcSql {
    fn style(&self, _: &Key, _: &[Value]) -> Style {
        Style::Plain
    }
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
    let names: Vec<_> = calls(&lines.join("\n")).iter().map(|call| POSTGRES.string(&call.name)).collect();
    // A user's stable function may read the clock.
    let unsteady = format!(
        "SELECT p.proname FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace \
         WHERE lower(p.proname) = ANY (ARRAY[{}]::text[]) AND (p.provolatile = 'v' OR p.proname = 'pg_backend_pid' \
         OR p.provolatile = 's' AND n.nspname <> 'pg_catalog')",
        names.join(", ")
    );
    Ok(database.answer(&unsteady).await?.first_column().first().map(|name| format!("{name}()")))
}
