//! Split keys, which MySQL's indexes may compare otherwise than its filters do.

use async_trait::async_trait;
use jiff::civil::DateTime;

use super::{OdbcSql, Sql};
use crate::db::split::{Bounds, Call, Key, SplitSql, Style, calls};
use crate::db::{Class, Column, Database, Origin, Relation, Value, calendar, jdbc};
use crate::mysql::dialect::MYSQL;
use crate::mysql::zone;
use crate::{Error, Result};

#[async_trait]
impl SplitSql for Sql {
    fn adapt_key(&self, key: Key, column: &Column) -> Key {
        let is_instant = !key.is_exact && column.sql_type.starts_with("timestamp");
        let name = &key.inside;
        let sql = match column.expression {
            _ if is_instant => format!("CAST(UNIX_TIMESTAMP({name}) AS DECIMAL(20, 6))"),
            _ if column.jdbc_type == jdbc::OTHER => format!("ST_AsText({name})"),
            Some(expression) if column.jdbc_type == jdbc::BIT => expression(name),
            _ => name.clone(),
        };
        Key {
            inside: sql.clone(),
            outside: sql,
            is_indexed: key.is_exact && key.is_indexed,
            may_be_null: key.may_be_null || is_instant,
            is_instant,
            ..key
        }
    }

    fn style(&self, key: &Key, cuts: &[Value]) -> Style {
        let is_of_its_type = |cut: &Value| matches!(cut, Value::Number(_)) == key.is_number;
        match key.column {
            Some(_) if key.is_exact && cuts.iter().all(is_of_its_type) => Style::Plain,
            Some(_) => Style::Guarded,
            None => OdbcSql.style(key, cuts),
        }
    }

    fn can_compare(&self, value: &Value) -> bool {
        !is_false_date(&value.text())
    }

    async fn read_bounds(
        &self,
        database: &mut dyn Database,
        relation: &Relation,
        key: &Key,
        bounds: Bounds,
    ) -> Result<Option<Bounds>> {
        read_bounds(database, relation, key, bounds).await
    }

    fn bound_condition(&self, key: &Key, class: Class, operator: &str, bound: &Value) -> Option<String> {
        bound_condition(key, class, operator, bound)
    }

    fn counts_rows(&self, filter: &str, _: &dyn Fn(&[&str]) -> bool) -> bool {
        filter.contains(":=")
    }

    async fn other_volatility(&self, database: &mut dyn Database, sql: &str) -> Result<Option<String>> {
        let calls = calls(sql);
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
}

#[async_trait]
impl SplitSql for OdbcSql {
    fn style(&self, key: &Key, cuts: &[Value]) -> Style {
        let is_integer = |cut: &Value| matches!(cut, Value::Number(digits) if digits.parse::<i128>().is_ok());
        let index_agrees = (key.is_integer || key.column.is_none()) && cuts.iter().all(is_integer);
        if index_agrees { Style::Plain } else { Style::Guarded }
    }

    fn can_compare(&self, value: &Value) -> bool {
        !is_false_date(&value.text())
    }

    async fn read_bounds(
        &self,
        database: &mut dyn Database,
        relation: &Relation,
        key: &Key,
        bounds: Bounds,
    ) -> Result<Option<Bounds>> {
        read_bounds(database, relation, key, bounds).await
    }

    fn bound_condition(&self, key: &Key, class: Class, operator: &str, bound: &Value) -> Option<String> {
        bound_condition(key, class, operator, bound)
    }

    fn counts_rows(&self, filter: &str, _: &dyn Fn(&[&str]) -> bool) -> bool {
        filter.contains(":=")
    }
}

/// MySQL stores dates such as 2024-00-00, but refuses to compare with them.
fn is_false_date(text: &str) -> bool {
    let is_shaped = |date: &&str| date.split('-').map(str::len).eq([4, 2, 2]);
    text.get(..10).filter(is_shaped).is_some_and(|date| date.parse::<jiff::civil::Date>().is_err())
}

async fn read_bounds(
    database: &mut dyn Database,
    relation: &Relation,
    key: &Key,
    bounds: Bounds,
) -> Result<Option<Bounds>> {
    if key.is_instant {
        return in_seconds(database, &bounds).await.map(Some);
    }
    Ok((!are_first_and_last_labels(database, relation, key, &bounds).await?).then_some(bounds))
}

fn bound_condition(key: &Key, class: Class, operator: &str, bound: &Value) -> Option<String> {
    let sql = &key.inside;
    // MySQL refuses a zero date in a comparison. It lies below all others.
    if is_zero_date(bound) {
        return Some(if operator == ">=" { format!("{sql} IS NOT NULL") } else { format!("{sql} + 0 = 0") });
    }
    // It prints a float with too few digits to tell it from its neighbours, so a key that prints alike is within.
    let may_be_float = class == Class::Fraction && !key.is_exact && !key.is_instant;
    let bound = MYSQL.literal(bound);
    may_be_float.then(|| format!("({sql} + 0e0 {operator} {bound} OR CONCAT({sql}) + 0e0 = {bound})"))
}

const MICROS: i128 = 1_000_000;

/// MySQL compares an enum or a set by its labels, but with an index it takes MIN and MAX by their positions.
async fn are_first_and_last_labels(
    database: &mut dyn Database,
    relation: &Relation,
    key: &Key,
    bounds: &Bounds,
) -> Result<bool> {
    let has_labels = |column: usize| relation.columns[column].jdbc_type == jdbc::CHAR && !key.is_exact;
    if !key.column.is_some_and(has_labels) {
        return Ok(false);
    }
    let (sql, has_key) = (&key.outside, format!("{} IS NOT NULL", key.outside));
    let rows = match &relation.origin {
        Origin::Table { sql: table, .. } => format!("FROM {table} WHERE {has_key}"),
        Origin::Query(_) => relation.rows_where("", &has_key),
    };
    let end = |order| format!("(SELECT {sql} {rows} ORDER BY {sql} {order} LIMIT 1)");
    let ends = Bounds::of(&database.answer(&format!("SELECT {}, {}", end("ASC"), end("DESC"))).await?);
    Ok(ends.is_some_and(|ends| (&ends.low, &ends.high) == (&bounds.low, &bounds.high)))
}

fn is_zero_date(value: &Value) -> bool {
    matches!(value, Value::Text(text) if text.starts_with("0000-00-00"))
}

/// MySQL gives the bounds of a `TIMESTAMP` as local times. One that comes twice is taken so as to keep both.
async fn in_seconds(database: &mut dyn Database, bounds: &Bounds) -> Result<Bounds> {
    let low = instants_of(database, &bounds.low).await?.into_iter().min();
    let high = instants_of(database, &bounds.high).await?.into_iter().max();
    // No TIMESTAMP is before 1970.
    let [low, high] = [low, high].map(|micros| micros.unwrap_or(0).max(0));
    let seconds = |micros: i128| Value::Number(format!("{}.{:06}", micros / MICROS, micros % MICROS));
    Ok(Bounds { class: Class::Fraction, low: seconds(low), high: seconds(high) })
}

/// The instants, in microseconds, at which the session's clocks show this time. For one that they skip, the two nearest.
async fn instants_of(database: &mut dyn Database, bound: &Value) -> Result<Vec<i128>> {
    const DAY: i128 = 86_400 * MICROS;
    if is_zero_date(bound) {
        return Ok(Vec::new());
    }
    let local = bound.text().parse::<DateTime>().map_err(|_| {
        Error::new(format!("[[boundary-query]] gave {}, which is not a time", bound.text()))
            .help("select the least and the greatest value of the TIMESTAMP column itself")
    })?;
    let local = calendar::nanos_of(local) / 1000;
    let candidates = by_offsets_at(database, local, &[local - DAY, local + DAY]).await?;
    let again = by_offsets_at(database, local, &candidates).await?;
    let shown: Vec<_> =
        candidates.iter().zip(again).filter(|(one, other)| *one == other).map(|(one, _)| *one).collect();
    Ok(if shown.is_empty() { candidates } else { shown })
}

/// The instant that a local time would be, under the offset in force at each of `instants`.
async fn by_offsets_at(database: &mut dyn Database, local: i128, instants: &[i128]) -> Result<Vec<i128>> {
    let seconds: Vec<_> = instants.iter().map(|micros| (micros / MICROS).clamp(0, i32::MAX.into()) as i64).collect();
    let offsets = zone::read_offsets(&database.answer(&zone::offsets_sql(&seconds)).await?)?;
    Ok(offsets.into_iter().map(|offset| local - i128::from(offset) * MICROS).collect())
}
