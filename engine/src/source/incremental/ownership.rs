//! Which of the target's files have this source's rows, and whether they have changed since its last run.

use std::collections::HashSet;

use super::target::{Target, has_rows};
use crate::files::read::Listed;
use crate::files::rewrite::Old;
use crate::state::cursor::Cursor;
use crate::state::file_source::FileSource;
use crate::state::lineage::hash;
use crate::state::{Origin, manifest};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    This,
    /// Another command on the same table. A newer version may replace such a row, but nothing may delete it.
    SameTable,
    Other,
}

pub struct Ownership {
    pub own: FileSource,
    is_query: bool,
    /// The ids that this source's cursor has had.
    ids: Vec<String>,
    /// The ids of the other cursors, each with whether it may bring this source's rows too.
    others: Vec<(String, bool)>,
    /// Those of them that are of this command with other dates in its SQL.
    nights: Vec<String>,
    /// The directory of the run's fixed partition.
    partition: Option<String>,
    /// The key tells apart all the table's rows, and not only those that pass the filter.
    is_unique: bool,
    /// See [`crate::state::cursor::History::is_mixed`].
    pub is_mixed: bool,
}

impl Ownership {
    /// `draft` is the run's cursor, and `ids` those of the cursors that it goes on from or takes the place of.
    pub fn of(
        target: &Target,
        draft: &Cursor,
        origin: Option<&Origin>,
        mut ids: Vec<String>,
        partition: Option<String>,
        is_unique: bool,
    ) -> Self {
        ids.push(draft.source.clone());
        let others = target.cursors().iter().filter(|cursor| !ids.contains(&cursor.source));
        let is_night = |other: &&Cursor| draft.reads_the_same(other) && other.undated_rows == draft.undated_rows;
        let nights = others.clone().filter(is_night).map(|other| other.source.clone()).collect();
        // A merge replaces a row that another cursor has brought.
        let others = others.map(|other| (other.source.clone(), !target.merges && draft.may_share_rows(other)));
        let own = FileSource::new(&draft.database, &draft.scope, draft.lineage.as_ref(), Some(draft.source.clone()));
        let mut ownership = Self {
            own,
            is_query: draft.table.is_none(),
            others: others.collect(),
            nights,
            ids,
            partition,
            is_unique,
            is_mixed: false,
        };

        let recorded = target.listing.manifest.as_ref().map_or(&[][..], |manifest| &manifest.files);
        let present: HashSet<_> =
            target.listing.files.iter().filter_map(Listed::recorded).map(|file| &file.path).collect();
        let is_lost_track_of = |file: &manifest::File| match &file.source {
            Some(source) => {
                !present.contains(&file.path) && ownership.is_another_table(source) && !ownership.has_cursor(source)
            }
            // An older manifest names only the tables of its last runs.
            None => target.last_plain_run().zip(origin).is_some_and(|(run, origin)| origin.is_beside_others(run)),
        };
        let is_old = recorded.iter().all(|file| file.source.is_none());
        let mut files = recorded.iter().filter(|file| file.rows > 0 && (is_old || file.source.is_some()));
        ownership.is_mixed = draft.history.is_mixed || files.any(is_lost_track_of);
        ownership
    }

    pub fn owner(&self, listed: &Listed) -> Owner {
        let is_elsewhere = self.partition.as_ref().is_some_and(|partition| !listed.relative.starts_with(partition));
        match source_of(listed) {
            Some(source) if self.is_own(source) => Owner::This,
            Some(source) if source.cursor.as_ref().is_some_and(|id| self.nights.contains(id)) => Owner::SameTable,
            _ if is_elsewhere => Owner::Other,
            None if self.is_mixed => Owner::Other,
            None if self.others.is_empty() => Owner::This,
            None => Owner::SameTable,
            Some(source) if self.is_another_table(source) => Owner::Other,
            Some(source) if self.takes_in(source) => Owner::This,
            Some(source) if self.is_unique || source.filter.is_none() => Owner::SameTable,
            Some(_) => Owner::Other,
        }
    }

    /// Whether it is known not to stand in for this source's rows.
    pub fn is_of_another_table(&self, listed: &Listed) -> bool {
        source_of(listed).is_some_and(|source| !self.is_own(source) && self.is_another_table(source))
    }

    /// Whether no cursor accounts for its rows, as for those of a plain import or of another program.
    pub fn is_loose(&self, listed: &Listed) -> bool {
        has_rows(listed) && !source_of(listed).is_some_and(|source| self.has_cursor(source))
    }

    /// Whether it may have rows that this source has yet to take.
    pub fn may_be_ahead(&self, listed: &Listed) -> bool {
        has_rows(listed) && !source_of(listed).is_some_and(|source| self.is_own(source) || self.is_apart(source))
    }

    /// Whether an append must not repeat its rows. Each fixed partition may hold the same ones.
    pub fn must_not_repeat(&self, listed: &Listed) -> bool {
        self.partition.as_ref().is_none_or(|partition| listed.relative.starts_with(partition))
            && !source_of(listed).is_some_and(|source| self.is_apart(source))
    }

    /// A hash of the names and contents of these files, but for those of cursors that have other rows.
    pub fn fingerprint<'a>(&self, old: impl Iterator<Item = &'a Listed>, new: &[manifest::File]) -> String {
        let line = |file: &manifest::File| {
            let counts = file.rows > 0 && !file.source.as_ref().is_some_and(|source| self.is_apart(source));
            counts.then(|| format!("{} {} {}", file.path, file.bytes, file.crc32))
        };
        let old = old.filter(|listed| has_rows(listed)).filter_map(|listed| match listed.recorded() {
            Some(file) => line(file),
            None => Some(format!("{} {}", listed.relative, listed.bytes)),
        });
        let mut lines: Vec<_> = old.chain(new.iter().filter_map(line)).collect();
        lines.sort_unstable();
        hash(&lines.join("\0"))
    }

    /// Refuses a merge that has replaced rows of another source, unless it `trusts_cursor`. Returns the paths of the files
    /// that are this cursor's from now on.
    pub fn claim(&self, old: &[Old], trusts_cursor: bool) -> Result<HashSet<String>> {
        let hit: Vec<_> =
            old.iter().filter(|old| old.loses_rows() && self.owner(&old.listed) == Owner::Other).collect();
        if let Some(first) = hit.first().filter(|_| !trusts_cursor) {
            let count: u64 = hit.iter().map(|old| old.dropped_rows()).sum();
            return Err(Error::data(
                format!(
                    "{count} row(s) from another table, query, server or partition have this source's merge keys, and \
                     would be replaced; one is in {}",
                    first.listed.location
                ),
                "add a column that tells the sources apart to [[merge-key]], or give each a target of its own; if they are \
                 this source's own rows, remove any other cursor for them with `sqarrow cursor [[forget]]`, and add \
                 [[trust-cursor]] once",
            ));
        }
        let adopted: Vec<_> = hit.iter().map(|old| source_of(&old.listed)).collect();
        let is_claimed = |listed: &&Listed| {
            let is_free = source_of(listed).is_none_or(|source| self.is_own(source) || !self.has_cursor(source));
            is_free && (self.owner(listed) == Owner::This || adopted.contains(&source_of(listed)))
        };
        Ok(old.iter().map(|old| &old.listed).filter(is_claimed).map(|listed| listed.relative.clone()).collect())
    }

    /// Under another scope, a query's names are those of other tables.
    fn is_another_table(&self, source: &FileSource) -> bool {
        source.table != self.own.table || (self.is_query && self.own.differs_in_scope(source))
    }

    /// Whether this source has all the rows of another on the same table.
    fn takes_in(&self, source: &FileSource) -> bool {
        (self.own.filter.is_none() || source.filter == self.own.filter) && !self.own.differs_in_scope(source)
    }

    fn is_own(&self, source: &FileSource) -> bool {
        source.cursor.as_ref().is_some_and(|id| self.ids.contains(id))
    }

    fn has_cursor(&self, source: &FileSource) -> bool {
        self.is_own(source) || self.others.iter().any(|(id, _)| source.cursor.as_ref() == Some(id))
    }

    fn is_apart(&self, source: &FileSource) -> bool {
        self.others.iter().any(|(id, may_share_rows)| !may_share_rows && source.cursor.as_ref() == Some(id))
    }
}

fn source_of(listed: &Listed) -> Option<&FileSource> {
    listed.recorded()?.source.as_ref()
}
