//! Counting the source's rows below the low watermark. Rows may leave from there, but none may come.

use sqarrow_connectors::db::check::{CheckColumn, Position, RowSets, Total, greatest_key};
use sqarrow_connectors::db::{Database, Relation};

use crate::state::cursor::Bound;
use crate::state::evidence::{Floor, RowCount};
use crate::{Error, Result};

/// What shows that no row has come below the bound.
#[derive(Clone, PartialEq, Eq)]
pub enum Proof {
    /// Nothing does: rows have left, and others may have taken their place.
    Missing,
    NoNewRowsBelow,
    /// So no key has come a second time either.
    SameKeys,
}

pub struct Counter<'a> {
    pub database: &'a mut dyn Database,
    pub relation: &'a Relation,
    pub check: &'a CheckColumn,
    /// The positions of the columns that a row is known by.
    pub key: &'a [usize],
    /// Whether to ask which of the old rows have been written, even if none has come.
    pub follows_updates: bool,
}

pub struct Counted {
    /// One for each bound that is given.
    pub row_counts: [Option<RowCount>; 3],
    pub proof: Proof,
    /// SQL for the rows below the first bound that may have been written since `earlier`, if there are any, and the
    /// server shows it.
    pub written: Option<String>,
}

impl Counter<'_> {
    /// `earlier` has the first of the bounds. It is taken before the snapshot, so it counts no row that the run misses.
    pub async fn take(self, bounds: [Option<&Bound<Position>>; 3], earlier: Option<&RowCount>) -> Result<Counted> {
        let Self { database, relation, check, key, follows_updates } = self;
        let during = |error| Error::from(error).during("cannot count the rows below the cursor");
        let mark = database.write_mark(relation).await.map_err(during)?;
        let top = match key == [check.position] {
            true => None,
            false => greatest_key(database, relation, key).await.map_err(during)?,
        };
        let name =
            key.first().map(|&column| relation.dialect.quote(&relation.columns[column].name)).unwrap_or_default();
        let below = |bound: &Bound<Position>| format!("NOT {} AND {}", check.unordered(), bound.below(check));
        let up_to = |top: i64| format!("({name} <= {top} OR {name} IS NULL)");
        let old_keys = earlier.and_then(|earlier| earlier.keys.as_ref()).filter(|_| top.is_some()).zip(bounds[0]);
        let tops: Vec<_> = top.into_iter().chain(old_keys.map(|((top, _), _)| *top)).collect();
        let old_keys = old_keys
            .map(|((top, total), bound)| (total, [up_to(*top), format!("{} AND {name} > {top}", below(bound))]));

        let mut given: Vec<_> = bounds.into_iter().flatten().collect();
        given.dedup();
        let (mut bulk, mut rest) = (vec![format!("NOT {}", check.unordered())], vec![check.unordered()]);
        bulk.extend(given.iter().map(|bound| bound.below(check)));
        rest.extend(given.iter().map(|bound| bound.above(check)));
        if let Some(top) = tops.iter().min() {
            bulk.push(format!("{name} <= {top}"));
            rest.push(format!("{name} > {top} OR {name} IS NULL"));
        }
        let large = given.iter().map(|bound| below(bound)).chain(tops.iter().map(|top| up_to(*top)));
        let mut sets: Vec<_> = large.map(|set| (set, true)).collect();
        sets.extend(old_keys.iter().map(|(_, [_, new])| (new.clone(), false)));
        sets.dedup();
        let rows = RowSets { bulk: bulk.join(" AND "), rest: rest.join(" OR "), sets };
        let (totals, least) = match rows.sets.is_empty() {
            true => Default::default(),
            false => check.totals(database, relation, key, &rows).await.map_err(during)?,
        };
        let total = |wanted: &String| totals.get(rows.sets.iter().position(|(set, _)| set == wanted)?);
        let row_counts = bounds.map(|bound| {
            let Total { rows, sum } = total(&below(bound?))?.clone();
            let least = least.as_ref().filter(|_| rows > 0).map(|least| check.format(least, true));
            let keys = top.and_then(|top| Some((top, total(&up_to(top))?.clone())));
            Some(RowCount { rows, least, sum, keys, floor: None, mark: mark.clone() })
        });

        let has_same_keys = old_keys.is_some_and(|(then, [old, new])| {
            then.sum.is_some() && total(&old) == Some(then) && total(&new).is_some_and(|new| new.rows == 0)
        });
        let has_same_rows = row_counts[0].as_ref().zip(earlier).is_none_or(|(now, then)| {
            now.rows == 0 || (now.sum.is_some() && (now.rows, &now.sum) == (then.rows, &then.sum))
        });
        let marks = earlier.and_then(|earlier| earlier.mark.as_ref()).zip(mark.as_ref());
        let is_asked = follows_updates || !(has_same_keys || has_same_rows);
        let written = marks.filter(|_| is_asked).and_then(|(then, now)| database.written_since(then, now));
        let suspects = written.zip(bounds[0]).map(|(written, bound)| format!("{written} AND {}", below(bound)));
        let is_untouched = match &suspects {
            Some(suspects) => !check.has_row(database, relation, suspects).await.map_err(during)?,
            None => false,
        };
        let proof = match (has_same_keys, has_same_rows || is_untouched) {
            (true, _) => Proof::SameKeys,
            (_, true) => Proof::NoNewRowsBelow,
            _ => Proof::Missing,
        };
        Ok(Counted { row_counts, proof, written: suspects.filter(|_| !is_untouched) })
    }
}

impl RowCount {
    pub fn with_floor(self, floor: Option<Floor>) -> Self {
        Self { floor, ..self }
    }

    /// An older mark serves as well as a newer one, so that alone is no reason to publish.
    pub fn without_mark(self) -> Self {
        Self { mark: None, ..self }
    }

    /// Whether the rows are others than those of `earlier`, which has the same bound.
    pub fn differs(&self, earlier: &Self) -> bool {
        (self.rows, &self.sum) != (earlier.rows, &earlier.sum)
    }

    pub fn greatest_key(&self) -> Option<i64> {
        self.keys.as_ref().map(|(top, _)| *top)
    }

    /// What shows that rows have come since `earlier`, which has the same bound.
    pub fn newcomers(&self, earlier: &Self, check: &CheckColumn) -> Option<String> {
        let least = |row_count: &Self| Some(check.parse(row_count.least.as_ref()?).ok()?.whole());
        let count = match self.rows.saturating_sub(earlier.rows) {
            0 if least(self).zip(least(earlier)).is_some_and(|(now, then)| now < then) => "rows".to_owned(),
            0 => return None,
            count => format!("{count} row(s)"),
        };
        Some(appeared(&count, check))
    }
}

/// What tells rows apart best where there is no key: the check value, and a first column of integers, as a query's is mostly its id.
pub fn stand_in_key(relation: &Relation, check: &CheckColumn) -> Vec<usize> {
    let has_id = check.position != 0 && relation.columns.first().is_some_and(|first| first.data_type().is_integer());
    has_id.then_some(0).into_iter().chain([check.position]).collect()
}

pub fn appeared(rows: &str, check: &CheckColumn) -> String {
    format!(
        "{rows} have appeared below the cursor on `{}`: they were backdated, committed very late or have come to pass a \
         filter, or the source was emptied and filled again",
        check.name
    )
}
