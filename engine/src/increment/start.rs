//! Where a run begins: at a value that was given, at a saved job's cursor, or at the target's.

use sqarrow_connectors::db::check::CheckColumn;
use sqarrow_connectors::store::Location;

use super::cursor::{Bound, Cursor};
use super::delivered::Delivered;
use super::window::Earlier;
use super::{Increment, IncrementMode, Start};
use crate::dataset::Listing;
use crate::{Error, Result, RunningJob};

#[derive(Default)]
pub struct Beginning {
    pub earlier: Earlier,
    pub delivered: Option<Delivered>,
    pub caveats: Vec<String>,
}

pub struct Sources<'a> {
    pub increment: &'a Increment,
    pub check: &'a CheckColumn,
    /// This source's cursor, with no values yet.
    pub blank: &'a Cursor,
    pub target: &'a Location,
    pub listing: &'a Listing,
}

impl Sources<'_> {
    pub async fn beginning(&self, job: Option<&mut RunningJob>) -> Result<Beginning> {
        let given = match &self.increment.start {
            Start::Value(text) => {
                Some(self.check.parse(text).map_err(|error| Error::from(error).during("the last value"))?)
            }
            _ => None,
        };
        // The value that a run ended with stands for all that it knew.
        let is_at_given =
            |cursor: &Cursor| given.is_some() && cursor.value.as_ref().and_then(|v| self.check.parse(v).ok()) == given;
        if let Some(job) = job
            && let Some(cursor) = job.cursor().filter(|cursor| !job.is_overridden || is_at_given(cursor))
        {
            if (&cursor.table, &cursor.check_column) != (&self.blank.table, &self.blank.check_column) {
                let cause = format!("the job's cursor is on `{}` of {}", cursor.check_column, cursor.describe_source());
                return Err(Error::new(cause, "to move the job to other rows, override its last value too"));
            }
            if cursor.source != self.blank.source {
                log::warn!(
                    "the job's server or filter is not that of its last run, and its cursor moves all the same: no later run \
                     takes the rows that this one passes over"
                );
            }
            return Ok(Beginning { delivered: job.delivered(&cursor).await?, ..self.after(&cursor)? });
        }
        let cursors = self.listing.manifest.iter().flat_map(|manifest| &manifest.cursors);
        let own = cursors.clone().find(|cursor| cursor.source == self.blank.source);
        if let Some(cursor) = own.filter(|cursor| self.increment.start == Start::Target || is_at_given(cursor)) {
            let mut beginning = self.after(cursor)?;
            if let Some(facts) = &cursor.delivered {
                beginning.delivered = Some(Delivered::load(self.target, facts).await?);
            }
            return Ok(beginning);
        }
        if self.increment.start == Start::Target && self.has_rows() {
            let others: Vec<_> = cursors.map(|c| format!("`{}` of {}", c.check_column, c.describe_source())).collect();
            let only = if others.is_empty() { String::new() } else { format!(" (only for {})", others.join(", ")) };
            return Err(Error::new(
                format!(
                    "{} has data, but no cursor for this server, table or query, filter and check column{only}",
                    self.target
                ),
                "say where its rows end with --last-value, or give --last-value none to add all of this source's",
            ));
        }
        let mut caveats = Vec::new();
        if given.is_some() {
            caveats.push("a bare last value knows of no open transactions, so rows that committed late below it are not looked for".to_owned());
        }
        if let Some(value) = own.and_then(|cursor| cursor.value.as_ref()) {
            caveats.push(format!(
                "the target's own cursor, at {value}, was passed over, so rows may be repeated or missed"
            ));
        }
        let inclusive = self.increment.mode == IncrementMode::LastModified;
        let settled = given.clone().map(|value| Bound { value, inclusive });
        Ok(Beginning { earlier: Earlier { value: given, settled, pending: None }, delivered: None, caveats })
    }

    fn after(&self, cursor: &Cursor) -> Result<Beginning> {
        let parse = |text: &str| self.check.parse(text).map_err(|error| Error::from(error).during("the stored cursor"));
        let bound =
            |bound: &Bound<String>| parse(&bound.value).map(|value| Bound { value, inclusive: bound.inclusive });
        let earlier = Earlier {
            value: cursor.value.as_deref().map(parse).transpose()?,
            settled: cursor.settled.as_ref().map(bound).transpose()?,
            pending: cursor.pending.clone(),
        };
        Ok(Beginning { earlier, ..Beginning::default() })
    }

    fn has_rows(&self) -> bool {
        self.listing.files.iter().any(|listed| listed.recorded().map_or(listed.bytes, |file| file.rows) > 0)
    }
}
