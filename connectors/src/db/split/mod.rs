//! Cutting a relation into splits that together hold each row once.

mod even;
mod key;
mod pages;
mod query;
mod survey;

use serde::{Deserialize, Serialize};

pub use key::Key;
pub use pages::Extent;
pub use survey::Survey;

use super::answer::Answer;
use super::{Class, Database, Relation, Value};
use crate::{Error, Result};

/// A table is not cut into pieces smaller than this unless a split column is named.
const MIN_SPLIT_ROWS: u64 = 10_000;
/// An increment this small is one split, or a year of nights would leave thousands of tiny files.
const MIN_INCREMENT_ROWS: u64 = 200_000;
/// So that little is lost with those that are under way, unless that makes them smaller than these bytes.
const RESUMABLE_SPLITS: u64 = 32;
const MIN_RESUMABLE_BYTES: u64 = 16 << 20;
const MAX_SPLITS: usize = 100_000;

/// The unit of work: the rows that meet a condition, or all of them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    pub condition: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Strategy {
    /// Page ranges, or key ranges that hold equal numbers of rows.
    Auto,
    /// Key ranges of equal width, as Sqoop cuts them.
    Even {
        /// The widest that a range may be.
        limit: Option<u64>,
        /// Read a table with no key as one split, and do not refuse it.
        allow_keyless: bool,
    },
}

#[derive(Debug, Clone)]
pub struct Request {
    pub strategy: Strategy,
    pub connections: usize,
    /// A column's name, or SQL.
    pub split_by: Option<String>,
    pub boundary_query: Option<String>,
    /// A column to split by, in place of pages or the primary key, if none is named.
    pub preferred: Option<usize>,
    /// The number of rows, if it is known.
    pub rows: Option<u64>,
    /// The size in the database beyond which a split that costs no extra scan is cut again.
    pub bytes_per_split: u64,
    /// Each row must stay in its split from one snapshot to another.
    pub is_resumable: bool,
}

#[derive(Debug)]
pub struct Plan {
    pub splits: Vec<Split>,
    /// How they were cut, or why they were not.
    pub method: String,
    /// The split key, if an update could move a row from one range to another.
    pub movable_key: Option<String>,
    /// A rough count, if planning came across one.
    pub rows: Option<u64>,
}

impl Plan {
    fn whole(reason: &str) -> Self {
        Self { splits: vec![Split::default()], method: reason.to_owned(), movable_key: None, rows: None }
    }
}

pub async fn plan(database: &mut dyn Database, relation: &Relation, request: &Request) -> Result<Plan> {
    let is_bounded = request.boundary_query.is_some();
    if let Some(given) = database.given_splits(relation) {
        return Ok(given);
    }
    if request.rows == Some(0) {
        return Ok(Plan { splits: Vec::new(), ..Plan::whole("there are no rows to read") });
    }
    if request.is_resumable {
        return resumable(database, relation, request).await;
    }
    if !relation.takes_conditions() {
        return match is_bounded {
            true => Err(Error::new("--boundary-query needs a place for its bounds in the query")
                .help("add `WHERE $CONDITIONS` to the query")),
            false => Ok(Plan::whole("the query has no $CONDITIONS")),
        };
    }
    let (is_auto, limit, allow_keyless) = match request.strategy {
        Strategy::Auto => (true, None, true),
        Strategy::Even { limit, allow_keyless } => (false, limit, allow_keyless),
    };
    let key = match &request.split_by {
        Some(split_by) => Some(Key::named(relation, split_by)?),
        None => request.preferred.map(|column| Key::of_column(relation, column)).or(Key::natural(relation, is_auto)),
    };
    if is_auto && !is_bounded && request.rows.is_some_and(|rows| rows < MIN_INCREMENT_ROWS) {
        return Ok(Plan::whole("the increment is small"));
    }
    if request.connections == 1 && !is_bounded && limit.is_none() {
        return Ok(Plan::whole("one connection"));
    }
    if is_auto
        && !is_bounded
        && request.split_by.is_none()
        && request.preferred.is_none()
        && let Some(extent) = database.extent(relation).await?
    {
        return Ok(Plan { rows: extent.rows.filter(|_| relation.is_whole()), ..pages::plan(&extent, request) });
    }
    let Some(key) = key else {
        if is_bounded || !(allow_keyless || request.connections == 1) {
            return Err(Error::new(format!("{} has no primary key to split by", relation.label()))
                .help("name a column with --split-by, or read it whole with -m 1 or --autoreset-to-one-mapper"));
        }
        let keyless = if is_auto { database.keyless_splits(relation, request.connections).await? } else { None };
        return Ok(keyless.unwrap_or_else(|| Plan::whole("there is no key to split by; name one with --split-by")));
    };
    if let Some(reason) = query::obstacle(database, relation).await? {
        if is_bounded {
            return Err(Error::new(format!("the query cannot be split: {reason}"))
                .help("correct it, or remove --boundary-query"));
        }
        log::warn!("the query is read as one split, because {reason}");
        return Ok(Plan::whole(reason));
    }
    by_key(database, relation, request, &key, limit)
        .await
        .map_err(|error| error.during(format_args!("cannot split {} by {}", relation.label(), key.name)))
}

async fn resumable(database: &mut dyn Database, relation: &Relation, request: &Request) -> Result<Plan> {
    let named = request.split_by.as_ref().map(|split_by| Key::named(relation, split_by)).transpose()?;
    let Some(key) = named.or(Key::natural(relation, false)).filter(|key| key.is_primary) else {
        return Err(Error::new(format!("--resume must split {} by a column of its primary key", relation.label()))
            .help("import a table that has one, with no other --split-by; or remove --resume"));
    };
    let limit = if let Strategy::Even { limit, .. } = request.strategy { limit } else { None };
    by_key(database, relation, request, &key, limit)
        .await
        .map_err(|error| error.during(format_args!("cannot split {} by {}", relation.label(), key.name)))
}

async fn by_key(
    database: &mut dyn Database,
    relation: &Relation,
    request: &Request,
    key: &Key,
    limit: Option<u64>,
) -> Result<Plan> {
    let bounds = match (&request.boundary_query, request.strategy) {
        (Some(query), _) => Some(Bounds::from_boundary_query(&database.answer(query).await?)?),
        (None, Strategy::Auto) => None,
        (None, Strategy::Even { .. }) => {
            let rows = relation.rows_where("", "1 = 1");
            let sql = format!("SELECT MIN({0}), MAX({0}) {rows}", key.outside);
            match database.answer(&sql).await {
                Ok(answer) => Some(Bounds::of(&answer)),
                // Some ordered types, such as uuid, have no MIN. If the fault is the key's, the survey meets it too.
                Err(_) if limit.is_none() => None,
                Err(error) => return Err(error),
            }
        }
    };
    let even_cuts = match &bounds {
        Some(bounds) => even::cuts(relation.dialect, bounds, request.connections, limit)?,
        None => None,
    };
    let mut rows = None;
    let (cuts, method) = match even_cuts {
        Some(cuts) => (cuts, format!("even ranges of {}", key.name)),
        None if request.connections == 1 && !request.is_resumable => (Vec::new(), "one connection".to_owned()),
        None => {
            let least = if request.is_resumable { RESUMABLE_SPLITS as usize } else { 1 };
            let survey = database.survey(relation, key, request.connections.max(least)).await?;
            rows = Some(survey.rows);
            match parts(&survey, key, request) {
                1 => (Vec::new(), "the table is small".to_owned()),
                parts => (survey.cuts(parts), format!("ranges of {} cut at quantiles", key.name)),
            }
        }
    };
    let ends = bounds.filter(|_| request.boundary_query.is_some());
    if ends.as_ref().is_some_and(Bounds::are_empty) {
        log::warn!("--boundary-query gave NULL, or its greater bound first, so no key lies within its bounds");
    }
    let splits = key.ranges(relation.dialect, &cuts, ends.as_ref());
    let movable_key = (splits.len() > 1 && !key.is_primary).then(|| key.name.clone());
    Ok(Plan { splits, method, movable_key, rows })
}

fn parts(survey: &Survey, key: &Key, request: &Request) -> usize {
    let connections = request.connections;
    if request.strategy != Strategy::Auto {
        return connections;
    }
    let worthwhile = match request.split_by {
        Some(_) => connections,
        None => (survey.rows / MIN_SPLIT_ROWS).clamp(1, connections as u64) as usize,
    };
    if key.is_indexed { more_for_size(worthwhile, survey.bytes, request) } else { worthwhile }
}

/// Raises a count of splits until each is small enough, in whole rounds so that no connection idles at the end.
fn more_for_size(parts: usize, bytes: u64, request: &Request) -> usize {
    let for_resume = (bytes / MIN_RESUMABLE_BYTES).min(if request.is_resumable { RESUMABLE_SPLITS } else { 0 });
    match bytes.div_ceil(request.bytes_per_split).max(for_resume).min(MAX_SPLITS as u64) as usize {
        needed if needed > request.connections => needed.next_multiple_of(request.connections),
        needed => parts.max(needed),
    }
}

/// The least and the greatest key. Either is absent when there are no keys.
struct Bounds {
    class: Class,
    low: Option<Value>,
    high: Option<Value>,
}

impl Bounds {
    fn of(answer: &Answer) -> Self {
        let value = |column| answer.rows.first().and_then(|row| row.get(column)).cloned();
        let class = match &answer.headings[..] {
            [low, high, ..] if low.class == high.class => low.class,
            [_, high, ..] if high.class == Class::Fraction => Class::Fraction,
            [low, ..] => low.class,
            [] => Class::Other,
        };
        Self { class, low: value(0), high: value(1) }
    }

    fn are_empty(&self) -> bool {
        let number = |value: &Value| value.text().parse::<f64>().ok().filter(|_| self.class != Class::Other);
        self.low
            .as_ref()
            .zip(self.high.as_ref())
            .is_none_or(|(low, high)| number(low).zip(number(high)).is_some_and(|(low, high)| low > high))
    }

    fn from_boundary_query(answer: &Answer) -> Result<Self> {
        if answer.headings.len() < 2 || answer.rows.is_empty() {
            return Err(Error::new("--boundary-query did not return a row with two columns")
                .help("select the least and the greatest key, as in SELECT MIN(id), MAX(id) FROM t"));
        }
        Ok(Self::of(answer))
    }
}
