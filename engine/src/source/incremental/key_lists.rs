//! Lists of hashes beside the manifest, for what the target's files cannot show. They cover only stored columns.

use sqarrow_connectors::db::Relation;
use sqarrow_connectors::store::Location;
use sqarrow_formats::type_names;

use super::audit::Extras;
use super::checks::{Checks, Outcome, restrict};
use super::drift::Drift;
use super::plan::Planned;
use super::target::Kind;
use crate::state::cursor::{Bound, Content, Coverage, Cursor, DeliveredFile, KeyList};
use crate::state::delivered::Delivered;
use crate::state::file_source::server;
use crate::state::lineage::Lineage;
use crate::values::keys::{Entry, Sorter};
use crate::{Error, Fault, IncrementReport, Result};

/// A list that has so many files is written again as one.
const MOST_FILES: usize = 32;

impl Checks<'_> {
    /// The cursors of other servers, schemas, tables and queries. Their rows are not versions of this source's.
    fn shards(&self) -> Vec<&Cursor> {
        let own = &self.planned.draft;
        let is_shard = |other: &&Cursor| {
            let commands = own.lineage.as_ref().zip(other.lineage.as_ref());
            let has_other_rows = |(new, old): (&Lineage, _)| match own.table.is_some() && other.table.is_some() {
                true => !new.reads_the_same(old),
                false => own.table == other.table && !own.reads_the_same(other),
            };
            server(&other.database) != server(&own.database) || commands.is_some_and(has_other_rows)
        };
        self.target.others(self.planned.supersedes.as_ref()).into_iter().filter(is_shard).collect()
    }

    /// Which keys this source's cursor must list.
    fn listed_keys(&self) -> Option<Content> {
        let history = &self.planned.draft.history;
        if self.target.merges {
            return (!self.shards().is_empty()).then_some(Content::Merged);
        }
        if self.run.increment.trusts_cursor || history.coverage == Coverage::Drained {
            return None;
        }
        if self.target.kind == Kind::LoadedTable {
            return Some(Content::Loaded);
        }
        let floor = &self.planned.floor.as_ref()?.value;
        let is_start =
            history.coverage == Coverage::Slice && history.start.as_ref().is_some_and(|at| at.value == *floor);
        (!is_start).then(|| Content::AbsentUpTo(floor.clone()))
    }

    /// Where delivered rows are known by their stored columns alone, a change to another shows only in the result.
    fn listed_values(&self) -> Option<Content> {
        let rules = &self.planned.overlap.rules;
        (!rules.hidden.is_empty() && rules.key.is_empty() && !rules.by_value).then_some(Content::Transformed)
    }

    fn hashed_columns(&self, content: &Content) -> (Vec<usize>, Vec<String>) {
        let has_values = *content == Content::Transformed;
        let columns = if has_values { [self.values(), self.computed_values()].concat() } else { self.key() };
        let name = |&column: &usize| {
            let field = self.planned.plan.shape.input.field(column);
            if has_values {
                format!("{} {}", field.name(), type_names::name(field.data_type()))
            } else {
                field.name().clone()
            }
        };
        let names = columns.iter().map(name).collect();
        (columns, names)
    }

    fn list_of<'a>(&self, cursor: &'a Cursor, content: &Content) -> Option<&'a KeyList> {
        let names = self.hashed_columns(content).1;
        cursor.key_lists.iter().find(|list| list.content == *content && list.columns == names)
    }

    /// The list of the last run, if it still holds.
    fn earlier_list(&self, content: &Content) -> Option<&KeyList> {
        let (Planned { supersedes, followed, .. }, target) = (self.planned, self.target);
        let own = target.cursors().iter().find(|cursor| Some(&cursor.source) == supersedes.as_ref())?;
        let is_followed = followed.as_ref().is_some_and(|followed| followed.run == own.run);
        let holds = match content {
            Content::Merged => !self.run.increment.full_refresh,
            Content::AbsentUpTo(_) => is_followed && (target.should_be_whole || target.listing.rows_gone() == 0),
            Content::Loaded | Content::Transformed => is_followed,
        };
        self.list_of(own, content).filter(|_| holds)
    }

    /// For an append: the keys below the low watermark that its files need not show.
    pub fn keys_outside_files(&self) -> Option<&[DeliveredFile]> {
        Some(&self.earlier_list(&self.listed_keys().filter(|_| !self.target.merges)?)?.files)
    }

    pub fn lists_read_staged_files(&self) -> bool {
        let is_new =
            |content: Content| matches!(content, Content::AbsentUpTo(_)) && self.earlier_list(&content).is_none();
        self.listed_keys().is_some_and(is_new)
            || self.listed_values().is_some_and(|content| self.earlier_list(&content).is_some())
    }

    /// Refuses a merge that would replace the rows of another shard.
    pub async fn other_shards(&self, figures: &IncrementReport, outcome: &Outcome<'_>) -> Result<()> {
        let (Planned { plan, supersedes, .. }, shards) = (self.planned, self.shards());
        if self.run.increment.trusts_cursor || figures.rows_replaced == 0 || shards.is_empty() {
            return Ok(());
        }
        let (key, raw) = (self.key(), Some(plan.origins(&self.key())));
        let count = match self.earlier_list(&Content::Merged) {
            _ if supersedes.is_none() => figures.rows_replaced,
            Some(own) => {
                let removed: std::collections::HashSet<_> = outcome.removed.iter().collect();
                let files = self.target.listing.files.iter().filter(|listed| removed.contains(&listed.relative));
                let files: Vec<_> = files.cloned().collect();
                let extras = Extras { lists: &own.files, raw, missing: None };
                self.audit(&plan.relation, &files).run_with(&key, extras).await?.unlisted
            }
            // This source was there first, and the others have listed their keys since they joined.
            None => {
                let lists = shards.iter().filter_map(|shard| self.list_of(shard, &Content::Merged));
                let lists: Vec<_> = lists.flat_map(|list| list.files.clone()).collect();
                let extras = Extras { lists: &lists, raw, missing: None };
                self.audit(&plan.relation, &[]).run_with(&key, extras).await?.present()
            }
        };
        if count == 0 {
            return Ok(());
        }
        let sources: Vec<_> = shards.iter().map(|shard| shard.describe_source()).collect();
        Err(Error::data(
            format!(
                "{count} row(s) from {} have this source's merge keys, and would be replaced",
                sources.join(" or ")
            ),
            "add a column that tells the sources apart to [[merge-key]]; if the server only has another address, say so with \
             `sqarrow cursor [[move]]`; [[trust-cursor]] replaces them",
        ))
    }

    /// Finds rows that were dropped as delivered, though a column that the transform hides has changed their result.
    pub async fn hidden_changes(&self, figures: &IncrementReport, outcome: &Outcome<'_>) -> Result<Option<Drift>> {
        let is_due = figures.already_delivered > 0 && !self.run.increment.trusts_cursor;
        let Some(list) = self.listed_values().filter(|_| is_due).and_then(|content| self.earlier_list(&content)) else {
            return Ok(None);
        };
        let (files, columns) = (self.staged_files(outcome).await?, self.hashed_columns(&list.content).0);
        let extras = Extras { lists: &list.files, ..Extras::default() };
        let count = self.audit(&self.planned.plan.relation, &files).run_with(&columns, extras).await?.missing;
        Ok((count > 0).then(|| Drift(format!("{count} row(s) have changed only in columns that the transform hides"))))
    }

    /// Writes the lists for the cursor `next` to `staging`. A run that has taken no row adds nothing to them.
    pub async fn key_lists(
        &self,
        next: &Cursor,
        rows_read: u64,
        outcome: &Outcome<'_>,
        staging: &Location,
    ) -> Result<Vec<KeyList>> {
        let mut lists = Vec::new();
        for (number, content) in self.listed_keys().into_iter().chain(self.listed_values()).enumerate() {
            let earlier = self.earlier_list(&content);
            let has_same_bound =
                self.planned.followed.as_ref().is_some_and(|last| last.low_watermark == next.low_watermark);
            let is_as_it_was = match content {
                Content::AbsentUpTo(_) => true,
                Content::Loaded => has_same_bound,
                Content::Merged => rows_read == 0,
                Content::Transformed => has_same_bound && rows_read == 0,
            };
            if let Some(earlier) = earlier.filter(|_| is_as_it_was) {
                lists.push(earlier.clone());
                continue;
            }
            let earlier = earlier.filter(|_| content != Content::Transformed);
            let relation = self.listed_rows(&content, earlier.is_some(), next)?;
            let mut files = earlier.map(|list| list.files.clone()).unwrap_or_default();
            let ((columns, names), hashes) = (self.hashed_columns(&content), Sorter::default());
            let is_merge = content == Content::Merged;
            let extras = || Extras {
                lists: if is_merge { &files[..] } else { &[] },
                raw: is_merge.then(|| self.planned.plan.origins(&columns)),
                missing: Some(&hashes),
            };
            let stored =
                if matches!(content, Content::AbsentUpTo(_)) { self.files(outcome).await? } else { Vec::new() };
            match self.audit(&relation, &stored).run_with(&columns, extras()).await {
                // Damaged text shows no key.
                Err(error) if error.fault() == Fault::Data && !stored.is_empty() => {
                    self.audit(&relation, &[]).run_with(&columns, extras()).await?
                }
                audited => audited?,
            };
            if files.len() >= MOST_FILES {
                for file in std::mem::take(&mut files) {
                    let list = Delivered::load(self.target.directory()?, &file).await?;
                    list.for_each_block(|marks| hashes.add(marks.map(|key| Entry { key, tag: 0 })))?;
                }
            }
            let name = format!(".sqarrow-delivered-{}-{number}", next.run);
            let file = DeliveredFile { name, rows: 0, crc32: 0, columns: names.clone() };
            let hashes = hashes.sorted(&self.run.context.run.budget).await?;
            files.extend(Delivered::store(staging, file, hashes, i64::MIN).await?);
            lists.push(KeyList { content, columns: names, files });
        }
        Ok(lists)
    }

    /// The rows that a list is made of, or that it gains if it `is_extended`.
    fn listed_rows(&self, content: &Content, is_extended: bool, next: &Cursor) -> Result<Relation> {
        let Planned { plan, covered, check, .. } = self.planned;
        let mut relation =
            if is_extended || *content == Content::Transformed { &plan.relation } else { covered }.clone();
        let parse =
            |bound: &Bound<String>| check.parse(&bound.value).map(|value| Bound { value, inclusive: bound.inclusive });
        let (bound, unordered) = (next.low_watermark.as_ref().map(parse).transpose()?, check.unordered());
        let condition = match (content, bound) {
            (Content::AbsentUpTo(floor), _) => {
                format!("NOT {unordered} AND {}", check.compare("<=", &check.parse(floor)?))
            }
            (Content::Loaded, Some(bound)) => format!("NOT {unordered} AND {}", bound.below(check)),
            (Content::Loaded, None) => "1 = 0".to_owned(),
            (Content::Transformed, Some(bound)) => format!("({} OR {unordered})", bound.above(check)),
            (Content::Transformed | Content::Merged, _) => return Ok(relation),
        };
        restrict(&mut relation, &condition);
        Ok(relation)
    }
}
