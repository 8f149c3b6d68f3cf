//! Tables in which rows wait, and the statements that apply them to the destination as a set.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::DataType;

use super::{Action, Destination, Load, StateTables, TargetColumn, Writer};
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
        format!("NOT EXISTS (SELECT 1 FROM {stage} s WHERE {})", target.keys_match(&target.destination.sql))
    }

    /// What makes an index on a key that has none, and what drops it again in the same transaction.
    fn passing_index(&self, _target: &Load) -> Option<[String; 2]> {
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
            (Action::Search(_), _) => Vec::new(),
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
    pub fn passing_index(&self) -> Option<[String; 2]> {
        let is_needed = !self.key().is_empty() && !self.has_unique_key();
        self.sql().stages().filter(|_| is_needed)?.passing_index(self)
    }
}

impl Writer {
    pub async fn analyze(&mut self, stage: &Stage, target: &Load) -> Result<()> {
        let statement =
            stage.sql().filter(|_| !target.key().is_empty()).and_then(|sql| sql.analyze(stage.name(), target));
        self.execute_each(statement.as_slice()).await.map(drop)
    }

    /// Whether the stage has rows whose order matters, or that a join would confuse with others.
    async fn has_repeats(&mut self, stage: &Stage, target: &Load) -> Result<bool> {
        if target.key().is_empty() {
            return Ok(false);
        }
        let repeated = format!("{} GROUP BY {} HAVING count(*) > 1", target.has_key(), target.key_names(""));
        for condition in [repeated].into_iter().chain(target.sql().ambiguous_in_join(target)) {
            if self.has_row(&target.destination.dialect.any_row(&format!("{} WHERE {condition}", stage.name()))).await?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Applies the `rows` of a stage that has been analysed. Returns how many updates matched no row, or `None`, with the
    /// target unchanged, if they cannot be applied as a set. Of rows with one key only the last stays, if they `may_repeat`.
    pub async fn apply(
        &mut self,
        stage: &Stage,
        target: &Load,
        mut rows: u64,
        may_repeat: bool,
    ) -> Result<Option<u64>> {
        let has_repeats = self.has_repeats(stage, target).await?;
        let is_update = matches!(target.action, Action::Update(_));
        let mut unmatched = None;
        if is_update && (has_repeats || !target.has_unique_key() || target.destination.dialect.is_foreign()) {
            unmatched = Some(self.count_missing(stage, target).await?);
        }
        if has_repeats {
            let Some(sql) = stage.sql().filter(|_| may_repeat) else { return Ok(None) };
            let superseded = self.execute_each(&sql.drop_superseded(stage.name(), target)).await?;
            rows = rows.saturating_sub(superseded);
            if self.has_repeats(stage, target).await? {
                return Ok(None);
            }
        }
        let expected = match &target.action {
            _ if !target.destination.counts_rows() => 0,
            Action::Update(_) if unmatched.is_none() || !target.may_skip_rows() => 0,
            Action::Update(_) => self.count(&stage.join(target)).await?,
            Action::Upsert { .. } if target.may_skip_rows() && !target.has_unique_key() => {
                self.count(&stage.join(target)).await? + self.count_missing(stage, target).await?
            }
            _ => rows,
        };
        let changed = self.run_statements(stage, target).await?;
        if changed < expected {
            return Err(Error::new(format!("the server took {changed} of {expected} rows")).kind(ErrorKind::BadData));
        }
        Ok(Some(unmatched.unwrap_or(if is_update { rows.saturating_sub(changed) } else { 0 })))
    }

    /// Returns the target's rows that the server has counted.
    async fn run_statements(&mut self, stage: &Stage, target: &Load) -> Result<u64> {
        let table = &target.destination;
        let [off, on] = if stage.kind == StageKind::Batch { [None, None] } else { self.switches_of_keys(table) };
        self.execute_each(off.as_slice()).await?;
        let (routed, statements) = (self.routed_rows(table).await?, stage.statements(target));
        let (first, writing) = statements.split_at(statements.len().saturating_sub(2));
        self.execute_each(first).await?;
        let mut changed = 0;
        for statement in writing {
            changed += self.move_rows(statement).await?.changed;
        }
        self.execute_each(on.as_slice()).await?;
        let lock = table.dialect.parts().tables.map_or(StateTables::PLAIN, |tables| tables.state_tables()).shared_lock;
        for key in if off.is_some() { &table.foreign_keys[..] } else { &[] } {
            if self.has_row(&table.any_orphan(key, lock)).await? {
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
        let same = |column: usize| {
            let name = target.name(column);
            let pieces = self.holds_value(&target.columns[column], &format!("t.{name}"))?;
            Some(format!(" AND ({})", pieces.join(&format!("s.{name}"))))
        };
        let values: String = target.outside_key().into_iter().filter_map(same).collect();
        let held = format!("(SELECT DISTINCT s.{ORDER} FROM {}{values}) held", stage.join(target));
        let rows = self.count(&format!("{} WHERE {}", stage.name(), target.has_key())).await?;
        Ok(rows.saturating_sub(self.count(&held).await?))
    }
}
