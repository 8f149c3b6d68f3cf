//! Counting the source's rows below the settled bound. Rows may leave from there, but none may come.

use serde::{Deserialize, Serialize};
use sqarrow_connectors::db::check::{CheckColumn, Position};
use sqarrow_connectors::db::{Database, Relation};

use super::cursor::Bound;
use crate::{Error, Result};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Census {
    pub rows: u64,
    /// Their least check value.
    pub least: Option<String>,
}

impl Census {
    /// One for each bound that is given. It is taken before the snapshot, so it counts no row that the run misses.
    pub async fn take<const N: usize>(
        database: &mut dyn Database,
        relation: &Relation,
        check: &CheckColumn,
        bounds: [Option<&Bound<Position>>; N],
    ) -> Result<[Option<Self>; N]> {
        let mut conditions: Vec<_> = bounds.iter().flatten().map(|bound| bound.below(check)).collect();
        conditions.dedup();
        let during = |error| Error::from(error).during("cannot count the rows below the cursor");
        let (counts, least) = check.census(database, relation, &conditions).await.map_err(during)?;
        Ok(bounds.map(|bound| {
            let condition = bound?.below(check);
            let rows = *counts.get(conditions.iter().position(|counted| *counted == condition)?)?;
            Some(Self { rows, least: least.as_ref().filter(|_| rows > 0).map(|least| check.spell(least, true)) })
        }))
    }

    /// What shows that rows have come since `earlier`, which has the same bound.
    pub fn newcomers(&self, earlier: &Self, check: &CheckColumn) -> Option<String> {
        let least = |census: &Self| Some(check.parse(census.least.as_ref()?).ok()?.whole());
        let count = match self.rows.saturating_sub(earlier.rows) {
            0 if least(self).zip(least(earlier)).is_some_and(|(now, then)| now < then) => "rows".to_owned(),
            0 => return None,
            count => format!("{count} row(s)"),
        };
        Some(format!(
            "{count} have appeared below the cursor on `{}`: they were backdated or committed very late, or the source \
             was emptied and filled again",
            check.name
        ))
    }
}
