//! The way by which rows reach a table: over how many connections, through which staging tables, and in which
//! transactions.

use std::num::NonZeroU64;

use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::db::write::{Action, Destination, Load, Stage, StageKind, TargetColumn, Writer};

use super::Context;
use super::fallback::Fallback;
use super::removal::Removal;
use super::staged;
use crate::{Commit, Error, Isolation, Result};

/// The way by which a load's rows reach its table.
pub struct Route {
    pub fallback: Fallback,
    /// Nothing is committed to the target before the end.
    pub is_all_or_nothing: bool,
    /// The user's staging table. It is checked and held even if the rows do not go through it.
    pub given: Option<Stage>,
    /// The temporary table of each connection that writes to the target.
    pub temporary: Option<Stage>,
    pub removal: Option<Removal>,
    /// Why only one connection may write to the target.
    pub alone: Option<&'static str>,
    /// Staging tables are filled by the bulk path.
    pub stages_in_bulk: bool,
}

impl Route {
    /// Returns it with the statements that write to the target.
    pub async fn plan(
        context: &Context,
        admin: &mut Writer,
        mut target: Destination,
        columns: Vec<TargetColumn>,
        mut action: Action,
        mut removal: Option<Removal>,
    ) -> Result<(Self, Load)> {
        let (job, fallback) = (&context.job, context.fallback());
        let is_all_or_nothing = !context.commits_as_it_goes();
        if is_all_or_nothing && !target.has_transactions {
            return Err(Error::new(
                format!("{} has no transactions, so it cannot be loaded all or nothing", target.label),
                "convert it to InnoDB; or only add or update rows, and commit each, with [[commit-every]] 1",
            ));
        }
        if let Some(removal) = &mut removal {
            admin.add_references(&mut target).await?;
            // To look for the children that stay, a query would name a temporary table twice, which MySQL refuses.
            if !removal.is_replace && target.may_hide_foreign_keys && target.cascades_to_itself() {
                return Err(Error::new(
                    format!(
                        "{} has a cascading foreign key to itself, and may have children that this account cannot see",
                        target.label
                    ),
                    "use [[replace]] in place of the upsert and [[delete-missing]], or an account with global rights",
                ));
            }
            action = match action {
                // A row that another key matched would then go as missing.
                Action::Upsert { key, .. } => Action::Upsert { key, on_any_unique_key: false },
                action => removal.spare_children(&target, &columns)?.unwrap_or(action),
            };
        }
        let prefers_bulk = job.prefers_bulk && job.rows_per_statement.is_none();
        let stages_in_bulk = (job.direct || prefers_bulk) && target.server_takes_bulk;
        let is_bulk = job.direct || (stages_in_bulk && Load::is_same_in_bulk(&target, &columns));
        let mut route =
            Self { fallback, is_all_or_nothing, given: None, temporary: None, removal, alone: None, stages_in_bulk };
        let mut load = Load::new(target, columns, action, is_bulk);
        load.resets_rows = route.is_replace();
        if let Action::Upsert { key, on_any_unique_key: false } = &load.action {
            key.iter().for_each(|&column| load.columns[column].limits.is_merge_key = !load.resets_rows);
        }
        admin.study_key(&mut load).await?;
        if let Commit::Staged { table, .. } = &job.commit {
            route.given = Some(staged::given(&load, admin.table(table).await?, stages_in_bulk)?);
        }
        route.add_temporary_tables(context, admin, &mut load).await?;
        route.alone = route.reason_for_one_connection(context, &load);
        Ok((route, load))
    }

    async fn add_temporary_tables(&mut self, context: &Context, admin: &mut Writer, load: &mut Load) -> Result<()> {
        let (table, has_key) = (&load.destination, !load.key().is_empty());
        let kind = match &load.action {
            Action::Upsert { on_any_unique_key: true, .. } if load.takes_many_rows() => None,
            _ if !table.has_transactions => None,
            // That is faster than a load and a move. A removal and a merge must see all keys together.
            _ if load.upserts_in_order()
                && self.removal.is_none()
                && !context.job.copies_definition
                && !table.refers_to_itself() =>
            {
                None
            }
            // One statement lets a child come before its parent.
            _ if self.is_all_or_nothing
                && self.fallback < Fallback::ByBatch
                && (has_key || table.refers_to_itself()) =>
            {
                Some(StageKind::Whole)
            }
            _ => (has_key && !load.takes_many_rows()).then_some(StageKind::Batch),
        };
        if let Some(kind) = kind {
            self.temporary = can_stage(admin, kind, load, self.stages_in_bulk).await?;
        }
        let is_bulk = self.temporary.is_some() && self.stages_in_bulk;
        if is_bulk {
            load.prepare_bulk();
        }
        let has_all_rows = self.whole().is_some();
        if let Some(removal) = self.removal.as_mut().filter(|_| has_key && !has_all_rows) {
            let keys = can_stage(admin, StageKind::Keys { are_unique: removal.is_replace }, load, is_bulk).await?;
            removal.keys = Some(keys.ok_or_else(|| {
                Error::new(
                    format!(
                        "rows go by their keys, which needs a temporary table, and none can be made on this {}",
                        load.destination.dialect
                    ),
                    "let the account create temporary tables; or only upsert the rows, and delete the others yourself",
                )
            })?);
        }
        Ok(())
    }

    fn reason_for_one_connection(&self, context: &Context, load: &Load) -> Option<&'static str> {
        let (table, has_key) = (&load.destination, !load.key().is_empty());
        let reasons = [
            (context.job.commit == Commit::Atomic, "[[atomic]] is one transaction"),
            (table.dialect.is_file(), "the database has one writer at a time"),
            (self.removal.is_some(), "the old rows go in the transaction that writes the new"),
            (self.fallback > Fallback::None, "the rows could not be written side by side"),
            (
                self.is_all_or_nothing && table.has_triggers,
                "the table's triggers or rules could make writers wait for each other",
            ),
            (table.refers_to_itself(), "the table has a foreign key to itself"),
            (load.may_duplicate(), "two writers could insert the same key, which has no unique index"),
            (has_key && self.is_all_or_nothing, "the last record of a key must win"),
            (self.temporary.is_some() && !load.has_unique_key(), "each writer would lock rows that the others look at"),
            (
                self.is_all_or_nothing && context.job.isolation == Some(Isolation::Serializable),
                "serializable transactions can fail each other's commits",
            ),
            (self.is_all_or_nothing && !table.is_plain, "it is not known whether writers could wait for each other"),
        ];
        reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason))
    }

    /// The temporary table, if it takes all rows before any is applied.
    pub fn whole(&self) -> Option<&Stage> {
        self.temporary.as_ref().filter(|stage| stage.kind == StageKind::Whole)
    }

    /// The user's staging table, if the rows go through it. A file has one writer, which needs none.
    pub fn staging(&self) -> Option<&Stage> {
        self.given.as_ref().filter(|stage| self.fallback == Fallback::None && !stage.load.destination.dialect.is_file())
    }

    pub fn is_replace(&self) -> bool {
        self.removal.as_ref().is_some_and(|removal| removal.is_replace)
    }
}

/// A temporary table for the load, if this account can make one.
async fn can_stage(admin: &mut Writer, kind: StageKind, load: &Load, is_bulk: bool) -> Result<Option<Stage>> {
    let name = if matches!(kind, StageKind::Keys { .. }) { "sqarrow_keys" } else { "sqarrow_rows" };
    let Some(stage) = Stage::new(kind, name, load, is_bulk) else { return Ok(None) };
    admin.begin().await?;
    let made = admin.execute_each(&stage.creation(load)).await;
    admin.execute("ROLLBACK").await?;
    match made {
        Ok(_) => Ok(Some(stage)),
        Err(error) if matches!(error.kind, ErrorKind::ConnectionLost | ErrorKind::Busy | ErrorKind::Deadlock) => {
            Err(error.into())
        }
        Err(error) => {
            log::info!(
                "No temporary table can be made, so rows go to {} one statement at a time: {error}.",
                load.destination.label
            );
            Ok(None)
        }
    }
}

/// When the writers of one load commit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Commits {
    AsTheyGo,
    /// There is one, which commits when its rows end.
    AtTheEnd,
    /// They leave their transactions open.
    Never,
}

/// How a load's rows are cut and shared.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub writers: usize,
    pub statement_rows: usize,
    pub transaction_rows: u64,
    /// Whether a transaction also ends once it can no longer be kept for a replay.
    pub ends_by_size: bool,
    /// Whether the records of one file must stay in order.
    pub in_order: bool,
}

impl Sizes {
    /// For rows that are written by `load`. Only one writer may, if `is_alone`.
    pub fn of(context: &Context, load: &Load, commits: Commits, is_alone: bool) -> Self {
        let job = &context.job;
        let in_order = load.action != Action::Insert || !load.takes_many_rows();
        // Updates hold locks that others wait for, so they commit sooner, unless each commit costs a scan.
        let usual = if in_order && (load.key().is_empty() || load.has_unique_key()) { 1000 } else { 50_000 };
        let statement_rows = context.statement_rows(load) as u64;
        let asked = job.statements_per_transaction.map(|statements| statements.get().saturating_mul(statement_rows));
        let asked = job.commit_every.map(NonZeroU64::get).or(asked);
        let transaction_rows = match commits {
            Commits::AtTheEnd | Commits::Never => u64::MAX,
            // Nothing could undo the part of a statement that came before a bad record.
            Commits::AsTheyGo if !load.destination.has_transactions => 1,
            Commits::AsTheyGo => asked.unwrap_or(usual.max(statement_rows) / statement_rows * statement_rows),
        };
        Self {
            writers: if is_alone || commits == Commits::AtTheEnd { 1 } else { context.run.connections() },
            statement_rows: statement_rows as usize,
            transaction_rows,
            ends_by_size: commits == Commits::AsTheyGo && asked.is_none(),
            in_order,
        }
    }
}
