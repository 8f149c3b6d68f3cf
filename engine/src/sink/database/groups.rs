//! Regrouping a stream of rows into what one savepoint covers.

use std::time::Duration;

use futures::TryStreamExt;
use futures::stream::BoxStream;

use super::rows::Rows;
use super::writers::Shared;
use crate::Result;

/// The rows of a group, unless their bytes are reached first.
const GROUP_ROWS: u64 = 50_000;
/// Under a limit on the rate, a group has about this much of the allowance.
const THROTTLED_GROUP: Duration = Duration::from_millis(100);

/// Groups of whole statements.
pub struct Groups {
    rows: BoxStream<'static, Result<Rows>>,
    waiting: Vec<Rows>,
    has_ended: bool,
}

impl Groups {
    pub fn new(rows: BoxStream<'static, Result<Rows>>) -> Self {
        Self { rows, waiting: Vec::new(), has_ended: false }
    }

    /// Whether it is known that no rows follow those that it has given.
    pub fn is_done(&self) -> bool {
        self.has_ended && self.waiting.is_empty()
    }

    pub async fn next(&mut self, most_rows: u64, shared: &Shared) -> Result<Option<Rows>> {
        let statement_rows = shared.sizes.statement_rows;
        let most_rows = most_rows.min(GROUP_ROWS.next_multiple_of(statement_rows as u64));
        let total = |waiting: &[Rows], size: fn(&Rows) -> usize| waiting.iter().map(size).sum::<usize>();
        while !self.has_ended
            && (total(&self.waiting, Rows::len) as u64) < most_rows
            && total(&self.waiting, |rows| rows.bytes) < shared.kept_bytes / 2
            && shared.throttle.cost(total(&self.waiting, Rows::len), 0) < THROTTLED_GROUP
        {
            match self.rows.try_next().await? {
                Some(rows) => self.waiting.extend(Some(rows).filter(|rows| rows.len() > 0)),
                None => self.has_ended = true,
            }
        }
        let Some(mut group) = Rows::concat(std::mem::take(&mut self.waiting))? else { return Ok(None) };
        let cost = shared.throttle.cost(group.len(), group.value_bytes());
        let most_rows = most_rows.min((group.len() as f64 * THROTTLED_GROUP.div_duration_f64(cost)).max(1.0) as u64);
        let count = match group.len() {
            rows if rows as u64 >= most_rows => most_rows as usize,
            rows if self.has_ended || rows < statement_rows => rows,
            rows => rows - rows % statement_rows,
        };
        self.waiting.extend(Some(group.split_off(count)).filter(|rest| rest.len() > 0));
        Ok(Some(group))
    }
}
