//! The least and the greatest key, as the table has them or as `--boundary-query` gives them.

use super::{Key, query};
use crate::db::answer::Answer;
use crate::db::{Class, Database, Dialect, Relation, Value};
use crate::{Error, Result};

#[derive(Clone)]
pub struct Bounds {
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
            Some(bounds) => match relation.dialect.parts().split.read_bounds(database, relation, key, bounds).await? {
                None => return Ok(None),
                bounds => bounds,
            },
            None => None,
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
    let end = |operator: &str, bound: &Value| {
        let own = dialect.parts().split.bound_condition(key, bounds.class, operator, bound);
        own.unwrap_or_else(|| format!("{} {operator} {}", key.inside, dialect.literal(bound)))
    };
    format!("{} AND {}", end(">=", &bounds.low), end("<=", &bounds.high))
}
