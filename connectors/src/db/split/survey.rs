//! How a relation's rows spread over a key.

use super::Key;
use crate::Result;
use crate::db::{Database, Relation, Value};

/// Enough for quantiles within a few percent.
const SAMPLE_ROWS: u64 = 10_000;

#[derive(Debug, Default)]
pub struct Survey {
    /// An estimate, as is `bytes`, which is zero if it is not known.
    pub rows: u64,
    pub bytes: u64,
    /// Keys in the database's order, each with a weight: the rows from it up to the next.
    pub points: Vec<(Value, u64)>,
}

impl Survey {
    /// Takes each row by chance, for a table whose length is roughly known.
    pub(crate) async fn of_table(
        database: &mut dyn Database,
        relation: &Relation,
        key: &Key,
        table_rows: u64,
    ) -> Result<Self> {
        let chance = (SAMPLE_ROWS as f64 / table_rows.max(1) as f64).min(1.0);
        let taken = format!("{} < {chance}", relation.dialect.grammar().random_fraction);
        Self::of_sample(database, key, &relation.rows_where("", &taken), chance).await
    }

    /// `rows` is a FROM clause that yields about `chance` of the rows.
    pub(crate) async fn of_sample(database: &mut dyn Database, key: &Key, rows: &str, chance: f64) -> Result<Self> {
        // The limit matters only if the table is far longer than its statistics say.
        let limit = SAMPLE_ROWS * 20;
        let sql = format!("SELECT k FROM (SELECT {} AS k {rows} LIMIT {limit}) AS s ORDER BY k", key.outside);
        let answer = database.answer(&sql).await?;
        let points = answer.rows.iter().filter_map(|row| Some((row.get(0)?.clone(), 1))).collect();
        Ok(Self { rows: (answer.rows.len() as f64 / chance) as u64, bytes: 0, points })
    }

    /// Keeps the rows that draw the lowest numbers, for a view or a query of unknown length. It takes one pass.
    pub(crate) async fn of_any(database: &mut dyn Database, relation: &Relation, key: &Key) -> Result<Self> {
        let (random, rows) = (relation.dialect.grammar().random_fraction, relation.rows_where("", "1 = 1"));
        let drawn = format!("SELECT {} AS k, {random} AS r {rows} ORDER BY 2", key.outside);
        let drawn = relation.dialect.subquery(&relation.dialect.first_rows(&drawn, SAMPLE_ROWS), "s");
        let answer =
            database.answer(&format!("SELECT k, r FROM {drawn} ORDER BY k")).await.map_err(|error| {
                error.help("split by a column that the query selects under a name of its own, or give the key's bounds with [[boundary-query]]")
            })?;
        let highest_draw = answer.rows.iter().filter_map(|row| row.parse(1)).fold(f64::MIN_POSITIVE, f64::max);
        let rows = match answer.rows.len() as u64 {
            SAMPLE_ROWS => (SAMPLE_ROWS as f64 / highest_draw) as u64,
            all => all,
        };
        let points = answer.rows.iter().filter_map(|row| Some((row.get(0)?.clone(), 1))).collect();
        Ok(Self { rows, bytes: 0, points })
    }

    /// Has the database sort the keys into equal runs, in standard SQL, which has neither a sample nor chance.
    pub(crate) async fn of_tiles(
        database: &mut dyn Database,
        relation: &Relation,
        key: &Key,
        parts: usize,
    ) -> Result<Self> {
        let (key, tiles) = (&key.outside, parts * 16);
        let rows = relation.rows_where("", &format!("{key} IS NOT NULL"));
        let sql = format!(
            "SELECT k, n FROM (SELECT k, t, COUNT(*) OVER (PARTITION BY t) AS n, \
             ROW_NUMBER() OVER (PARTITION BY t ORDER BY k) AS place \
             FROM (SELECT {key} AS k, NTILE({tiles}) OVER (ORDER BY {key}) AS t {rows}) AS a) AS b WHERE place = 1 ORDER BY t"
        );
        let answer = database.answer(&sql).await.map_err(|error| {
            error.help("check the key; for a database without window functions, use [[split-strategy]] even or [[num-mappers]] 1")
        })?;
        let points: Vec<_> = answer.rows.iter().filter_map(|row| Some((row.get(0)?.clone(), row.parse(1)?))).collect();
        Ok(Self { rows: points.iter().map(|(_, rows)| rows).sum(), bytes: 0, points })
    }

    /// Up to `parts - 1` distinct keys that divide the weight most evenly.
    pub(super) fn cuts(&self, parts: usize) -> Vec<Value> {
        let total: u128 = self.points.iter().map(|(_, weight)| u128::from(*weight)).sum();
        let mut cuts = Vec::new();
        let (mut below, mut last_part) = (0, 0);
        for run in self.points.chunk_by(|a, b| a.0 == b.0) {
            let weight: u128 = run.iter().map(|(_, weight)| u128::from(*weight)).sum();
            // A key belongs to the part that holds the middle of its weight.
            let part = ((2 * below + weight) * parts as u128 / (2 * total).max(1)).min(parts as u128 - 1);
            if part > last_part && below > 0 {
                cuts.push(run[0].0.clone());
            }
            (below, last_part) = (below + weight, part);
        }
        cuts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cuts(keys: &[u32], parts: usize) -> Vec<String> {
        let points = keys.iter().map(|key| (Value::Number(key.to_string()), 1)).collect();
        Survey { points, ..Survey::default() }.cuts(parts).iter().map(|cut| cut.text().into_owned()).collect()
    }

    #[test]
    fn cuts_follow_the_rows_and_not_the_values() {
        assert_eq!(cuts(&[1, 2, 3, 4, 5, 6, 7, 9_000_000], 4), ["3", "5", "7"]);
        assert_eq!(cuts(&[1, 2, 3], 8), ["2", "3"]);
        assert_eq!(cuts(&[1, 5, 5, 5, 5, 5, 5, 9], 4), ["5", "9"]);
        assert!(cuts(&[], 4).is_empty());
    }
}
