//! The session's time zone, as the server itself reckons it.
//!
//! A server's zone is often `SYSTEM`, which has no name that means anything here. So its offsets are asked for.

use super::wire::Session;
use crate::db::answer::Answer;
use crate::{Error, Result};

/// No zone has changed its clocks twice within this many seconds.
const STEP: i64 = 4 * 86_400;

/// A zone's offsets from UTC over the range of `TIMESTAMP`, all in seconds.
pub struct Offsets {
    first: i64,
    /// In order: the instant of each change, and the offset from then on.
    changes: Vec<(i64, i64)>,
}

impl Offsets {
    pub async fn of(session: &mut Session) -> Result<Self> {
        if session.is_utc {
            return Ok(Self { first: 0, changes: Vec::new() });
        }
        let digits: Vec<_> = (0..24).map(|digit| format!("SELECT {digit} AS n")).collect();
        let digits = format!("({})", digits.join(" UNION ALL "));
        let end = if session.server_kind.is_mariadb { 1_i64 << 32 } else { 1 << 31 };
        let steps = format!(
            "SELECT t FROM (SELECT {STEP} * (a.n + 24 * b.n + 576 * c.n) AS t FROM {digits} a, {digits} b, {digits} c) s \
             WHERE t < {end} AND TIMESTAMPDIFF(SECOND, FROM_UNIXTIME(t), FROM_UNIXTIME(t + {STEP})) <> {STEP} ORDER BY t"
        );
        // Each change comes after `before`, and no later than `before + width`.
        let mut before: Vec<i64> = session.answer(&steps).await?.rows.iter().filter_map(|row| row.parse(0)).collect();
        let instants: Vec<_> = [0].into_iter().chain(before.iter().map(|start| start + STEP)).collect();
        let offsets = read_offsets(&session.answer(&offsets_sql(&instants)).await?)?;
        let mut width = if before.is_empty() { 0 } else { STEP };
        while width > 1 {
            width -= width / 2;
            let middles: Vec<_> = before.iter().map(|start| start + width).collect();
            let found = read_offsets(&session.answer(&offsets_sql(&middles)).await?)?;
            for (start, (found, earlier)) in before.iter_mut().zip(found.iter().zip(&offsets)) {
                *start += if found == earlier { width } else { 0 };
            }
        }
        let mut offsets = offsets.into_iter();
        let first = offsets.next().unwrap_or_default();
        Ok(Self { first, changes: before.into_iter().map(|start| start + 1).zip(offsets).collect() })
    }

    pub fn ever_change(&self) -> bool {
        !self.changes.is_empty()
    }

    pub fn at(&self, instant: i64) -> i64 {
        self.after(self.changes.partition_point(|&(at, _)| at <= instant))
    }

    fn after(&self, changes: usize) -> i64 {
        changes.checked_sub(1).map_or(self.first, |last| self.changes[last].1)
    }

    /// Whether the clocks show the same time at another instant too.
    pub fn is_ambiguous(&self, instant: i64) -> bool {
        let passed = self.changes.partition_point(|&(at, _)| at <= instant);
        (passed.saturating_sub(1)..self.changes.len().min(passed + 1)).any(|change| {
            let (at, offset) = self.changes[change];
            let repeated = self.after(change) - offset;
            (at - repeated..at + repeated).contains(&instant)
        })
    }
}

/// A query for the session's offsets at these instants, in seconds.
pub fn offsets_sql(instants: &[i64]) -> String {
    let offset = |instant: &i64| format!("TIMESTAMPDIFF(SECOND, '1970-01-01', FROM_UNIXTIME({instant})) - {instant}");
    format!("SELECT {}", instants.iter().map(offset).collect::<Vec<_>>().join(", "))
}

pub fn read_offsets(answer: &Answer) -> Result<Vec<i64>> {
    let offsets = |row: &crate::db::answer::Row| (0..answer.headings.len()).map(|column| row.parse(column)).collect();
    answer.rows.first().and_then(offsets).ok_or_else(|| Error::protocol("no offset from UTC"))
}

/// SQL that holds for a `TIMESTAMP` near a change of the clocks. The server compares local times, which may be alike there.
pub fn is_near_change(column: &str) -> String {
    let shifted = |sign| format!("FROM_UNIXTIME(UNIX_TIMESTAMP({column}) {sign} 7200)");
    format!("TIMESTAMPDIFF(SECOND, {}, {}) < 14400", shifted('-'), shifted('+'))
}
