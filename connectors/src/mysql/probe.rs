//! The spread of an indexed integer key, found by index probes. MySQL has no cheap sample: one reads every row.

use super::wire::Session;
use crate::Result;
use crate::db::split::{Key, Survey};
use crate::db::{Class, Value};

/// Ranges measured for each split wanted.
const RANGES_PER_PART: usize = 12;
/// Below this many rows, counting is quick, and the optimiser's guess is poor.
const COUNT_BELOW: u64 = 20_000;

/// The keys from `low` to `high`, both of which exist.
struct Range {
    low: i128,
    high: i128,
    rows: u64,
}

/// `None` if the key is not an integer.
pub async fn survey(session: &mut Session, table: &str, key: &Key, parts: usize) -> Result<Option<Survey>> {
    let key = &key.outside;
    let bounds = session.answer(&format!("SELECT MIN({key}), MAX({key}) FROM {table}")).await?;
    let is_integer = bounds.headings.first().is_some_and(|heading| heading.class == Class::Integer);
    let Some((low, high)) = bounds.rows.first().filter(|_| is_integer).and_then(|row| row.parse(0).zip(row.parse(1)))
    else {
        return Ok(None);
    };
    let mut ranges = vec![measure(session, table, key, low, high).await?];
    // Halving the heaviest range, and dropping the gap at the cut, gets past an outlying key in one step.
    while ranges.len() < (parts * RANGES_PER_PART).min(2000) {
        let divisible = ranges.iter().enumerate().filter(|(_, range)| range.low < range.high);
        let Some((index, &Range { low, high, .. })) = divisible.max_by_key(|(_, range)| range.rows) else { break };
        let middle = low + (high - low) / 2;
        let sql = format!(
            "SELECT (SELECT MAX({key}) FROM {table} WHERE {key} <= {middle}), \
             (SELECT MIN({key}) FROM {table} WHERE {key} > {middle})"
        );
        let around = session.answer(&sql).await?;
        let edge = |column| around.rows.first().and_then(|row| row.parse::<i128>(column));
        // Rows may be deleted meanwhile, so the edges are kept inside the range.
        let below = edge(0).unwrap_or(low).clamp(low, middle);
        let above = edge(1).unwrap_or(high).clamp(middle + 1, high);
        ranges[index] = measure(session, table, key, low, below).await?;
        ranges.insert(index + 1, measure(session, table, key, above, high).await?);
    }
    let points = ranges.iter().map(|range| (Value::Number(range.low.to_string()), range.rows)).collect();
    Ok(Some(Survey { points, ..Survey::default() }))
}

async fn measure(session: &mut Session, table: &str, key: &str, low: i128, high: i128) -> Result<Range> {
    let rows = format!("FROM {table} WHERE {key} BETWEEN {low} AND {high}");
    let rows = match estimate(session, &format!("SELECT {key} {rows}")).await? {
        guess if guess < COUNT_BELOW / 10 => {
            let counted =
                session.answer(&format!("SELECT COUNT(*) FROM (SELECT 1 {rows} LIMIT {COUNT_BELOW}) AS s")).await?;
            // InnoDB doubles what it does not count, so counts are doubled to weigh the same.
            2 * counted.scalar::<u64>().unwrap_or(guess)
        }
        guess => guess,
    };
    Ok(Range { low, high, rows })
}

/// How many rows the optimiser expects a query on one table to read.
pub async fn estimate(session: &mut Session, query: &str) -> Result<u64> {
    let format = if session.server_kind.is_mariadb || session.server_kind.is_tidb { "" } else { "FORMAT=TRADITIONAL " };
    let plan = session.answer(&format!("EXPLAIN {format}{query}")).await?;
    // The second is TiDB's, which has a fraction.
    let column = plan.headings.iter().position(|heading| ["rows", "estRows"].contains(&heading.name.as_str()));
    Ok(column.and_then(|column| plan.rows.first()?.parse::<f64>(column)).unwrap_or(0.0) as u64)
}
