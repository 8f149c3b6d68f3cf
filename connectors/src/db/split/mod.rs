//! Cutting a relation into splits that together hold each row once.

mod bounds;
mod dialect;
mod even;
mod key;
mod pages;
mod query;
mod ranges;
mod steady;
mod survey;
mod tokens;

use serde::{Deserialize, Serialize};

pub use key::Key;
pub use pages::Extent;
pub(crate) use steady::{Call, calls, reads_clock};
pub use steady::{is_stable, is_volatile};
pub use survey::Survey;
pub(crate) use {bounds::Bounds, dialect::SplitSql, ranges::Style};

use super::{Database, Relation, Value};
use crate::{Error, ErrorKind, Result};
use bounds::Ends;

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
    /// The splits are read by other processes.
    pub is_spread: bool,
    /// Keep a key that can change even with no snapshot, though a row may then be missed or repeated.
    pub allows_moved_rows: bool,
}

#[derive(Debug)]
pub struct Plan {
    pub splits: Vec<Split>,
    /// How they were cut, or why they were not.
    pub method: String,
    /// The splits must be read from one snapshot, since an update could move a row from one to another.
    pub needs_snapshot: bool,
    /// A rough count, if planning came across one.
    pub rows: Option<u64>,
}

impl Plan {
    fn whole(reason: &str) -> Self {
        Self { splits: vec![Split::default()], method: reason.to_owned(), needs_snapshot: false, rows: None }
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
            true => Err(Error::new("[[boundary-query]] needs a place for its bounds in the query")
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
    if let Some(obstacle) = query::in_filter(relation).filter(|_| !is_bounded) {
        return Ok(Plan::whole(obstacle.reason()));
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
                .help("name a column with [[split-by]], or read it whole with [[num-mappers]] 1 or [[autoreset-to-one-mapper]]"));
        }
        let keyless = if is_auto { database.keyless_splits(relation, request.connections).await? } else { None };
        return Ok(match keyless {
            Some(plan) if steady::snapshot_obstacle(database, relation, request).await?.is_none() => plan,
            Some(plan) if request.allows_moved_rows => Plan { needs_snapshot: false, ..plan },
            _ => Plan::whole("there is no key to split by; name one with [[split-by]]"),
        });
    };
    by_named_key(database, relation, request, &key, limit).await.map_err(|error| failure(error, relation, &key))
}

fn failure(error: Error, relation: &Relation, key: &Key) -> Error {
    error.during(format_args!("cannot split {} by {}", relation.label(), key.name))
}

async fn resumable(database: &mut dyn Database, relation: &Relation, request: &Request) -> Result<Plan> {
    let named = request.split_by.as_ref().map(|split_by| Key::named(relation, split_by)).transpose()?;
    let Some(key) = named.or(Key::natural(relation, false)).filter(|key| key.is_primary) else {
        return Err(Error::new(format!("[[resume]] must split {} by a column of its primary key", relation.label()))
            .help("import a table that has one, with no other [[split-by]]; or remove [[resume]]"));
    };
    let limit = if let Strategy::Even { limit, .. } = request.strategy { limit } else { None };
    by_named_key(database, relation, request, &key, limit).await.map_err(|error| failure(error, relation, &key))
}

/// Cuts by `key` if that gives each row once, or else by the primary key, or else not at all.
async fn by_named_key(
    database: &mut dyn Database,
    relation: &Relation,
    request: &Request,
    key: &Key,
    limit: Option<u64>,
) -> Result<Plan> {
    let obstacle = query::obstacle(database, relation, key).await?;
    let ends = match (&request.boundary_query, obstacle) {
        (Some(_), Some(obstacle)) if obstacle.defeats_bounds() => {
            return Err(Error::new(obstacle.reason()).help("correct the query, or remove [[boundary-query]]"));
        }
        (Some(sql), _) => Ends::ask(database, relation, key, sql).await?,
        (None, _) => None,
    };
    let uncut =
        |reason: &str| Plan { splits: ranges::splits(relation, key, &[], ends.as_ref()), ..Plan::whole(reason) };
    if let Some(obstacle) = obstacle {
        log::info!("It is read as one split, because {}.", obstacle.reason());
        return Ok(uncut(obstacle.reason()));
    }
    if request.connections == 1 && limit.is_none() && !request.is_resumable {
        return Ok(uncut("one connection"));
    }
    let (mut needs_snapshot, mut danger) = (!key.is_primary, None);
    if !key.is_primary {
        danger = steady::snapshot_obstacle(database, relation, request).await?;
        if let Some(reason) = danger.take_if(|_| request.allows_moved_rows) {
            log::warn!("a row whose key {} changes meanwhile may be missed or repeated, since {reason}", key.name);
            needs_snapshot = false;
        }
        if danger.is_none() {
            danger = steady::volatility(database, relation, key).await?;
        }
    }
    let Some(reason) = danger else {
        let bounds = ends.as_ref().map(|ends| ends.bounds.clone());
        let cuts = cut(database, relation, request, key, bounds, limit).await?;
        let plan = cuts.into_plan(relation, key, ends.as_ref());
        return Ok(Plan { needs_snapshot: needs_snapshot && plan.splits.len() > 1, ..plan });
    };
    let reason = format!("a row's {} could change between splits, since {reason}", key.name);
    let Some(primary) = Key::natural(relation, false) else {
        log::info!("It is read as one split, because {reason}.");
        return Ok(uncut(&reason));
    };
    let plan =
        cut(database, relation, request, &primary, None, None).await?.into_plan(relation, &primary, ends.as_ref());
    Ok(Plan { method: format!("{}, because {reason}", plan.method), ..plan })
}

struct Cuts {
    values: Vec<Value>,
    method: String,
    rows: Option<u64>,
}

impl Cuts {
    fn into_plan(mut self, relation: &Relation, key: &Key, ends: Option<&Ends>) -> Plan {
        self.values.retain(|cut| relation.dialect.parts().split.can_compare(cut));
        let splits = ranges::splits(relation, key, &self.values, ends);
        Plan { splits, method: self.method, needs_snapshot: false, rows: self.rows }
    }
}

/// Into even ranges if `bounds` are given or the strategy asks for that, and the key has a width. Otherwise at quantiles.
async fn cut(
    database: &mut dyn Database,
    relation: &Relation,
    request: &Request,
    key: &Key,
    mut bounds: Option<Bounds>,
    limit: Option<u64>,
) -> Result<Cuts> {
    let even = |values| Cuts { values, method: format!("even ranges of {}", key.name), rows: None };
    if bounds.is_none() && request.strategy != Strategy::Auto {
        let sql = format!("SELECT MIN({0}), MAX({0}) {1}", key.outside, relation.rows_where("", "1 = 1"));
        match database.answer(&sql).await.map(|answer| Bounds::of(&answer)) {
            Ok(None) => return Ok(even(Vec::new())),
            Ok(found) => bounds = found,
            // Some ordered types, such as uuid, have no MIN. If the fault is the key's, the survey meets it too.
            Err(error) if limit.is_none() && error.kind != ErrorKind::ConnectionLost => {}
            Err(error) => return Err(error),
        }
    }
    if let Some(bounds) = bounds.map(|bounds| if key.is_instant { bounds.in_whole_seconds() } else { bounds })
        && let Some(values) = even::cuts(relation.dialect, &bounds, request.connections, limit)?
    {
        return Ok(even(values));
    }
    if request.connections == 1 && !request.is_resumable {
        return Ok(Cuts { values: Vec::new(), method: "one connection".to_owned(), rows: None });
    }
    let least = if request.is_resumable { RESUMABLE_SPLITS as usize } else { 1 };
    let survey = database.survey(relation, key, request.connections.max(least)).await?;
    let (values, method) = match parts(&survey, key, request) {
        1 => (Vec::new(), "the table is small".to_owned()),
        parts => (survey.cuts(parts), format!("ranges of {} cut at quantiles", key.name)),
    };
    Ok(Cuts { values, method, rows: Some(survey.rows) })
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
