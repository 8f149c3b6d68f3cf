//! The least and the greatest key, as the table has them or as `--boundary-query` gives them.

use jiff::civil::DateTime;

use super::{Key, query};
use crate::db::answer::Answer;
use crate::db::mysql::zone;
use crate::db::{Class, Database, Dialect, Origin, Relation, Value, calendar, jdbc};
use crate::{Error, Result};

const MICROS: i128 = 1_000_000;

#[derive(Clone)]
pub(super) struct Bounds {
    pub class: Class,
    pub low: Value,
    pub high: Value,
}

impl Bounds {
    /// `None` if either is NULL.
    pub fn of(answer: &Answer) -> Option<Self> {
        let row = answer.rows.first()?;
        let class = match &answer.headings[..] {
            [low, high, ..] if low.class == high.class => low.class,
            [_, high, ..] if high.class == Class::Fraction => Class::Fraction,
            [low, ..] => low.class,
            [] => Class::Other,
        };
        Some(Self { class, low: row.get(0)?.clone(), high: row.get(1)?.clone() })
    }

    /// Seconds without their fractions, so that `--split-limit` can count them.
    pub fn in_whole_seconds(self) -> Self {
        let whole = |value: &Value| Value::Number(value.text().split('.').next().unwrap_or_default().to_owned());
        Self { class: Class::Integer, low: whole(&self.low), high: whole(&self.high) }
    }

    fn numbers(&self) -> Option<(f64, f64)> {
        let number = |value: &Value| value.text().parse().ok().filter(|_| self.class != Class::Other);
        number(&self.low).zip(number(&self.high))
    }
}

/// The bounds of `--boundary-query`, beyond which rows are left out.
pub(super) struct Ends {
    pub bounds: Bounds,
    /// It holds for a key within them, and for NULL.
    pub condition: String,
}

impl Ends {
    /// `None` if they would leave nothing out. That is so for no bounds at all only if no row has a key.
    pub async fn ask(database: &mut dyn Database, relation: &Relation, key: &Key, sql: &str) -> Result<Option<Self>> {
        let answer = database.answer(sql).await?;
        let is_like_first = |column| answer.rows.iter().all(|row| row.get(column) == answer.rows[0].get(column));
        if answer.headings.len() < 2 || answer.rows.is_empty() || !is_like_first(0) || !is_like_first(1) {
            return Err(Error::new("[[boundary-query]] did not return one row with two columns")
                .help("select the least and the greatest key, as in SELECT MIN(id), MAX(id) FROM t"));
        }
        let bounds = match Bounds::of(&answer) {
            Some(bounds) if key.is_instant => Some(in_seconds(database, &bounds).await?),
            Some(bounds) if are_first_and_last_labels(database, relation, key, &bounds).await? => return Ok(None),
            bounds => bounds,
        };
        let fault = match bounds {
            None => "NULL",
            Some(bounds) if are_reversed(database, relation, key, &bounds).await? => "its greater bound first",
            Some(bounds) => {
                let mut condition = within(relation.dialect, key, &bounds);
                if key.may_be_null {
                    condition = format!("{condition} OR {} IS NULL", key.inside);
                }
                return Ok(Some(Self { bounds, condition }));
            }
        };
        if !query::has_rows(database, relation, &format!("{} IS NOT NULL", key.inside)).await? {
            return Ok(None);
        }
        Err(Error::new(format!("[[boundary-query]] gave {fault}, which would leave out every row that has a key"))
            .help("select the least and then the greatest key; to choose rows, use [[where]]"))
    }
}

/// MySQL compares an enum or a set by its labels, but with an index it takes MIN and MAX by their positions.
async fn are_first_and_last_labels(
    database: &mut dyn Database,
    relation: &Relation,
    key: &Key,
    bounds: &Bounds,
) -> Result<bool> {
    let has_labels = |column: usize| relation.columns[column].jdbc_type == jdbc::CHAR && !key.is_exact;
    if relation.dialect.grammar() != Dialect::MySql || !key.column.is_some_and(has_labels) {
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

async fn are_reversed(database: &mut dyn Database, relation: &Relation, key: &Key, bounds: &Bounds) -> Result<bool> {
    match bounds.numbers() {
        Some((low, high)) if low > high => return Ok(true),
        Some((low, high)) if low < high && (key.is_number || key.is_instant || key.column.is_none()) => {
            return Ok(false);
        }
        _ => {}
    }
    // Only the server knows the key's order.
    let swapped = Bounds { class: bounds.class, low: bounds.high.clone(), high: bounds.low.clone() };
    Ok(!query::has_rows(database, relation, &within(relation.dialect, key, bounds)).await?
        && query::has_rows(database, relation, &within(relation.dialect, key, &swapped)).await?)
}

fn within(dialect: Dialect, key: &Key, bounds: &Bounds) -> String {
    let (sql, is_mysql) = (&key.inside, dialect.grammar() == Dialect::MySql);
    let may_be_float = bounds.class == Class::Fraction && !key.is_exact && !key.is_instant;
    let end = |operator: &str, bound: &Value| match dialect.literal(bound) {
        // MySQL refuses a zero date in a comparison. It lies below all others.
        _ if is_mysql && is_zero_date(bound) => match operator {
            ">=" => format!("{sql} IS NOT NULL"),
            _ => format!("{sql} + 0 = 0"),
        },
        // It prints a float with too few digits to tell it from its neighbours, so a key that prints alike is within.
        bound if is_mysql && may_be_float => {
            format!("({sql} + 0e0 {operator} {bound} OR CONCAT({sql}) + 0e0 = {bound})")
        }
        bound => format!("{sql} {operator} {bound}"),
    };
    format!("{} AND {}", end(">=", &bounds.low), end("<=", &bounds.high))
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
