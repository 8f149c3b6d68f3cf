//! Tables in which rows wait, and the statements that apply them to the destination as a set.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::DataType;

use super::{Action, Destination, Load, TargetColumn, Writer};
use crate::{Error, ErrorKind, Result};

/// The column that gives each row its place in the input.
pub const ORDER: &str = "sqarrow_order";

/// The SQL of the staging tables that sqarrow makes.
pub(crate) trait StageSql: Sync {
    /// Whether a load's rows may wait in one, and not only its keys.
    fn holds_rows(&self) -> bool {
        true
    }

    /// Adapts the column [`ORDER`], which follows the `others`.
    fn adapt_order(&self, _order: &mut TargetColumn, _others: &[TargetColumn]) {}

    /// A temporary table is created in each transaction that uses it. `columns` selects its own from the target, `t`.
    fn create(&self, stage: &Stage, target: &Load, columns: &str) -> Vec<String>;

    /// The name by which statements know a temporary table.
    fn temporary_name(&self, name: &str, target: &Load) -> String {
        target.destination.sibling(name)
    }

    fn clear(&self, stage: &str) -> String {
        format!("DELETE FROM {stage}")
    }

    /// What lets the planner join a table that has just been filled.
    fn analyze(&self, _stage: &str, _target: &Load) -> Option<String> {
        None
    }

    /// Statements of which the last deletes each row that a later one with the same key follows.
    fn drop_superseded(&self, stage: &str, target: &Load) -> Vec<String> {
        let last = format!("SELECT max({ORDER}) AS last FROM {stage} GROUP BY {}", target.key_names(""));
        let is_last = format!("SELECT 1 FROM ({last}) w WHERE w.last = {stage}.{ORDER}");
        vec![format!("DELETE FROM {stage} WHERE {} AND NOT EXISTS ({is_last})", target.has_key())]
    }

    /// Statements to run first, and then the condition that the target lacks the key of the row `s`.
    fn is_missing(&self, _stage: &str, target: &Load) -> (Vec<String>, String) {
        (Vec::new(), target.is_missing())
    }

    /// The condition that a row of the target has none of the keys in `stage`.
    fn is_absent(&self, stage: &str, target: &Load) -> String {
        let matches = target.keys_match_in(&target.destination.sql, "sqarrow_input");
        format!("NOT EXISTS (SELECT 1 FROM {stage} sqarrow_input WHERE {matches})")
    }

    /// What makes an index on a key that has none, and what drops it again in the same transaction.
    fn temporary_index(&self, _target: &Load) -> Option<[String; 2]> {
        None
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StageKind {
    /// The user's table, which has no column for the rows' order.
    Given,
    /// It has all rows, from several connections.
    Shared,
    /// It is temporary, and has all rows.
    Whole,
    /// It is temporary, and has one batch at a time.
    Batch,
    /// It is temporary, and has only the keys, with a unique index if so asked.
    Keys { are_unique: bool },
}

/// What becomes of staged rows that have the same key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repeats {
    LastWins,
    Refused,
}

/// The outcome of applying staged rows. Unless they are applied, the target is unchanged.
pub enum Applied {
    All {
        unmatched: u64,
    },
    /// Rows have this key, as the server compares it.
    Repeated(String),
    /// A join would confuse a value with another.
    Ambiguous,
}

/// A staging table.
#[derive(Debug, Clone)]
pub struct Stage {
    /// What fills it.
    pub load: Load,
    pub kind: StageKind,
}

impl Stage {
    /// `None` if sqarrow cannot make such a table in this database. `name` needs no quotes.
    pub fn new(kind: StageKind, name: &str, target: &Load, bulk: bool) -> Option<Self> {
        let (dialect, is_of_keys) = (target.destination.dialect, matches!(kind, StageKind::Keys { .. }));
        let sql = target.sql().stages().filter(|sql| is_of_keys || sql.holds_rows())?;
        let mut columns = match is_of_keys {
            true => target.key().iter().map(|&column| target.columns[column].clone()).collect(),
            false => target.columns.clone(),
        };
        let mut order = TargetColumn::new(ORDER.to_owned(), "bigint".to_owned(), DataType::Int64, DataType::Int64);
        sql.adapt_order(&mut order, &columns);
        columns.push(order);
        let name =
            if kind == StageKind::Shared { target.destination.sibling(name) } else { sql.temporary_name(name, target) };
        let destination = Destination {
            label: target.destination.label.clone(),
            is_plain: true,
            lacks_identities: target.destination.lacks_identities,
            ..Destination::table(dialect, "", name, columns.clone())
        };
        Some(Self { load: Load::new(destination, columns, Action::Insert, bulk), kind })
    }

    pub fn name(&self) -> &str {
        &self.load.destination.sql
    }

    fn sql(&self) -> Option<&'static dyn StageSql> {
        self.load.sql().stages().filter(|_| self.kind != StageKind::Given)
    }

    pub fn creation(&self, target: &Load) -> Vec<String> {
        let columns = self.load.each(0..self.load.columns.len().saturating_sub(1), ", ", |name| format!("t.{name}"));
        self.sql().map(|sql| sql.create(self, target, &columns)).unwrap_or_default()
    }

    pub fn clearing(&self) -> String {
        self.sql().map_or_else(|| format!("DELETE FROM {}", self.name()), |sql| sql.clear(self.name()))
    }

    /// A batch of the target's, as this table takes it. `order` has a number for each row.
    pub fn rows(&self, target: &Load, batch: &RecordBatch, order: Vec<i64>) -> Result<RecordBatch> {
        let Some(column) = self.load.columns.last().filter(|_| self.kind != StageKind::Given) else {
            return Ok(batch.clone());
        };
        let rows = || {
            let own =
                if matches!(self.kind, StageKind::Keys { .. }) { batch.project(target.key())? } else { batch.clone() };
            let order = cast(&(Arc::new(Int64Array::from(order)) as ArrayRef), &column.sent_as)?;
            let names = self.load.columns.iter().map(|column| &column.name);
            RecordBatch::try_from_iter(names.zip(own.columns().iter().cloned().chain([order])))
        };
        rows().map_err(|error| Error::new(format!("cannot stage the rows: {error}")))
    }

    /// The condition that a row of the target has none of its keys. `None` if that cannot be asked.
    pub fn is_absent(&self, target: &Load) -> Option<String> {
        Some(target.sql().stages()?.is_absent(self.name(), target))
    }

    /// Those that apply its rows, once no key repeats. Any before the last two only prepare them.
    pub fn statements(&self, target: &Load) -> Vec<String> {
        let (first, is_missing) = self.is_missing(target);
        let (stage, sql) = (self.name(), target.sql());
        let row = target.each(0..target.columns.len(), ", ", |name| format!("s.{name}"));
        let insert = format!("{} SELECT {row} FROM {stage} s", target.insert_into());
        match (&target.action, sql.update_from(target, stage)) {
            (Action::Insert, _) => vec![insert],
            (Action::Search(_) | Action::Delete { .. }, _) => Vec::new(),
            (_, None) => vec![target.merge_from(stage)],
            (Action::Update(_), Some(update)) => vec![update],
            // SQLite would take the clause for a join's.
            _ if target.upserts_by_clause() => vec![format!("{insert} WHERE true{}", sql.upsert_clause(target))],
            (Action::Upsert { .. }, Some(update)) => {
                first.into_iter().chain([update, format!("{insert} WHERE {is_missing}")]).collect()
            }
        }
    }

    fn is_missing(&self, target: &Load) -> (Vec<String>, String) {
        self.sql().map_or_else(|| (Vec::new(), target.is_missing()), |sql| sql.is_missing(self.name(), target))
    }

    /// The join of its rows, as `s`, with those of the target that have their keys, as `t`.
    fn join(&self, target: &Load) -> String {
        format!("{} s JOIN {} t ON {}", self.name(), target.destination.sql, target.keys_match("t"))
    }
}

impl Load {
    /// What makes an index on the key, and what drops it before the commit, where rows are looked up one by one.
    pub fn temporary_index(&self) -> Option<[String; 2]> {
        let is_needed = !self.key().is_empty() && !self.has_unique_key();
        self.sql().stages().filter(|_| is_needed)?.temporary_index(self)
    }
}

impl Writer {
    pub async fn analyze(&mut self, stage: &Stage, target: &Load) -> Result<()> {
        let statement =
            stage.sql().filter(|_| !target.key().is_empty()).and_then(|sql| sql.analyze(stage.name(), target));
        self.execute_each(statement.as_slice()).await.map(drop)
    }

    /// A key that several of the stage's rows have.
    async fn repeated_key(&mut self, stage: &Stage, target: &Load) -> Result<Option<String>> {
        if target.key().is_empty() {
            return Ok(None);
        }
        let key = target.key_names("");
        let query =
            format!("SELECT {key} FROM {} WHERE {} GROUP BY {key} HAVING count(*) > 1", stage.name(), target.has_key());
        let row = self.execute(&target.destination.dialect.first_rows(&query, 1)).await?.rows.pop();
        Ok(row.map(|row| (0..target.key().len()).map(|part| row.text(part)).collect::<Vec<_>>().join(", ")))
    }

    /// Applies the `rows` of a stage that has been analysed.
    pub async fn apply(&mut self, stage: &Stage, target: &Load, mut rows: u64, repeats: Repeats) -> Result<Applied> {
        let (table, is_update) = (&target.destination, matches!(target.action, Action::Update(_)));
        if let Some(condition) = target.sql().ambiguous_in_join(target).filter(|_| !target.key().is_empty())
            && self.has_row(&table.dialect.any_row(&format!("{} WHERE {condition}", stage.name()))).await?
        {
            return Ok(Applied::Ambiguous);
        }
        let mut repeated = self.repeated_key(stage, target).await?;
        let is_one_to_one =
            repeated.is_none() && target.has_unique_key() && table.counts_rows() && !target.may_skip_rows();
        let unmatched = if is_update && !is_one_to_one { Some(self.count_missing(stage, target).await?) } else { None };
        if let Some(sql) = stage.sql().filter(|_| repeated.is_some() && repeats == Repeats::LastWins) {
            rows = rows.saturating_sub(self.execute_each(&sql.drop_superseded(stage.name(), target)).await?);
            repeated = self.repeated_key(stage, target).await?;
        }
        if let Some(key) = repeated {
            return Ok(Applied::Repeated(key));
        }
        let expected = match &target.action {
            _ if !table.counts_rows() || (is_update && !target.may_skip_rows()) => 0,
            Action::Update(_) => self.count(&stage.join(target)).await?,
            Action::Upsert { .. } if target.may_skip_rows() && !target.has_unique_key() => {
                self.count(&stage.join(target)).await? + self.count_missing(stage, target).await?
            }
            _ => rows,
        };
        let changed = self.run_statements(stage, target).await?;
        if changed < expected && !self.holds_all(stage, target).await? {
            return Err(Error::new(format!("the server took {changed} of {expected} rows")).kind(ErrorKind::BadData));
        }
        Ok(Applied::All { unmatched: unmatched.unwrap_or(if is_update { rows.saturating_sub(changed) } else { 0 }) })
    }

    /// Whether the rows that were not counted have their values all the same, as when a trigger passes over a change
    /// that is none.
    async fn holds_all(&mut self, stage: &Stage, target: &Load) -> Result<bool> {
        if stage.sql().is_none() || target.key().is_empty() {
            return Ok(false);
        }
        let matched = format!("(SELECT DISTINCT s.{ORDER} FROM {}) matched", stage.join(target));
        let wanted = if matches!(target.action, Action::Update(_)) { &matched } else { stage.name() };
        Ok(self.count_held(stage, target).await? == self.count(wanted).await?)
    }

    /// Returns the target's rows that the server has counted.
    async fn run_statements(&mut self, stage: &Stage, target: &Load) -> Result<u64> {
        let table = &target.destination;
        // A child may come before its parent. No trigger may run meanwhile, and no value change that others could refer to.
        let keeps_parents = target.key().is_empty() || (target.has_unique_key() && table.unique_keys().count() == 1);
        let is_unchecked = stage.kind != StageKind::Batch
            && table.refers_to_itself()
            && table.can_switch_off_keys()
            && table.is_plain
            && keeps_parents;
        if is_unchecked {
            self.check_foreign_keys(false).await?;
        }
        let (routed, statements) = (self.routed_rows(table).await?, stage.statements(target));
        let (first, writing) = statements.split_at(statements.len().saturating_sub(2));
        self.execute_each(first).await?;
        let mut changed = 0;
        for statement in writing {
            changed += self.move_rows(statement).await?.changed;
        }
        if is_unchecked {
            self.check_foreign_keys(true).await?;
            let own = table.foreign_keys.iter().filter(|key| key.child == table.sql).collect();
            if let Some(key) = self.broken_key(table, own).await? {
                let cause = format!("a row of {} has no parent in {}", key.child, key.parent);
                return Err(Error::new(cause).kind(ErrorKind::BadData));
            }
        }
        self.confirm(table).await?;
        Ok(changed + self.routed_rows(table).await?.saturating_sub(routed))
    }

    async fn count_missing(&mut self, stage: &Stage, target: &Load) -> Result<u64> {
        let (first, is_missing) = stage.is_missing(target);
        self.execute_each(&first).await?;
        self.count(&format!("{} s WHERE {is_missing}", stage.name())).await
    }

    /// The rows of a stage that sqarrow has made which the target lacks, by their keys or by their values.
    pub async fn count_unlike(&mut self, stage: &Stage, target: &Load) -> Result<u64> {
        let rows = self.count(&format!("{} WHERE {}", stage.name(), target.has_key())).await?;
        Ok(rows.saturating_sub(self.count_held(stage, target).await?))
    }

    async fn count_held(&mut self, stage: &Stage, target: &Load) -> Result<u64> {
        let same = |column: usize| {
            let name = target.name(column);
            let pieces = self.holds_value(&target.columns[column], &format!("t.{name}"))?;
            Some(format!(" AND ({})", pieces.join(&format!("s.{name}"))))
        };
        let values: String = target.compared().into_iter().filter_map(same).collect();
        let held = format!("(SELECT DISTINCT s.{ORDER} FROM {}{values}) held", stage.join(target));
        self.count(&held).await
    }
}
