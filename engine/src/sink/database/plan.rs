//! Everything about an export that is decided before a row moves.

use std::num::NonZeroU64;
use std::sync::Arc;

use sqarrow_connectors::db::write::{self, Action, Load, Writer};
use sqarrow_connectors::names;

use super::mapping::{Mapper, Matching, Slot};
use super::reader::{Part, Started};
use super::repeats::Among;
use super::writers::sizes;
use super::{Context, csv, guard, partitions};
use crate::files::read::csv::Inference;
use crate::pipeline::{Input, LoadPlan, Split};
use crate::{Commit, Error, Result, WriteMode};

/// The input, and the destination if it exists yet.
pub struct Survey {
    pub(super) input: Arc<Input>,
    inference: Option<Arc<Inference>>,
    /// The first part that has any fields.
    pub(super) first: Option<Started>,
    pub(super) existing: Option<write::Destination>,
}

pub struct Plan {
    pub input: Arc<Input>,
    /// What works out how the input is written, if it is CSV.
    pub inference: Option<Arc<Inference>>,
    pub mapper: Mapper,
    /// Positions in the destination.
    pub filled: Vec<usize>,
    pub load: Load,
    /// The same rows into the staging table.
    pub staging: Option<Load>,
    /// This run has made the table.
    pub is_new: bool,
    /// The rows go straight to the target, in one transaction.
    pub is_atomic: bool,
}

/// The streams in which one machine reads the input.
fn parts(input: &Input) -> Vec<Part> {
    let splits = input.splits().to_vec();
    match &input.stage {
        Some(_) => vec![Part { name: "the transform's result".to_owned(), splits }],
        None if splits.is_empty() && !input.scan.plan().text.has_records => {
            vec![Part { name: "the source".to_owned(), splits }]
        }
        None => splits.into_iter().map(|split| Part { name: split.name.clone(), splits: vec![split] }).collect(),
    }
}

impl Plan {
    pub fn parts(&self) -> Vec<Part> {
        parts(&self.input)
    }

    /// The streams in which workers read these splits.
    pub fn parts_by_split(&self, splits: &[Split]) -> Vec<Part> {
        let prefix = if self.input.stage.is_some() { "the transform's result for " } else { "" };
        splits
            .iter()
            .map(|split| Part { name: format!("{prefix}{}", split.name), splits: vec![split.clone()] })
            .collect()
    }

    pub fn has_records(&self) -> bool {
        self.input.scan.plan().text.has_records
    }

    pub fn uses_staging(&self) -> bool {
        self.staging.is_some() && !self.is_atomic
    }

    /// That by which the input is written: to the staging table, or else to the target.
    pub fn first_load(&self) -> &Load {
        self.staging.as_ref().filter(|_| self.uses_staging()).unwrap_or(&self.load)
    }

    pub fn explain(&self, context: &Context) -> LoadPlan {
        let (job, load) = (&context.job, self.first_load());
        let mut lines = vec![format!("Target: {} in {}\nColumns:", self.load.destination.label, context.endpoint)];
        lines.extend(load.columns.iter().map(|column| format!("  {}: {}", column.name, column.sql_type)));
        let sizes = sizes(context, self, load, self.is_atomic);
        let commits = match sizes.transaction_rows {
            u64::MAX => "one transaction".to_owned(),
            rows => format!("up to {rows} rows in a transaction"),
        };
        let statement_rows = if load.takes_many_rows() { sizes.statement_rows } else { 1 };
        lines.push(format!(
            "Writers: {}, with up to {statement_rows} row(s) in a statement and {commits}",
            sizes.writers
        ));
        let clearing = self.replaces(context).then(|| format!("DELETE FROM {}", load.destination.sql));
        let moves = if self.uses_staging() { self.load.apply_from(&load.destination.sql) } else { Vec::new() };
        lines
            .extend(clearing.into_iter().chain(load.describe()).chain(moves).map(|statement| format!("  {statement}")));
        let reasons = [
            (job.commit == Commit::Atomic, "[[atomic]] is one transaction"),
            (self.is_atomic, "the table is loaded in one transaction"),
            (self.repeats(context) == Some(Among::All), "a merge sorts all keys in one place"),
            (job.statements_per_transaction == Some(NonZeroU64::MAX), "nothing is to be committed before the end"),
            (job.rejects.is_some(), "[[max-errors]] counts the bad records in one place"),
            (load.may_duplicate(), "two writers could insert the same key, which has no unique index"),
            (!load.destination.has_transactions, "the table has no transactions, so a task could not be tried again"),
            (!load.destination.dialect.is_native_server(), "only PostgreSQL and MySQL can keep the progress of tasks"),
        ];
        LoadPlan {
            explanation: lines.join("\n"),
            obstacle: reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason)),
        }
    }

    /// Which repeats of the key would lose one row to another, if any can occur.
    pub fn repeats(&self, context: &Context) -> Option<Among> {
        let (input, key) = (&self.input, context.run.job.mode.key());
        let is_in_key = |name: &String| names::position(name, key.iter().map(String::as_str)).is_some();
        let is_unique =
            input.copies_of(&input.source.key).is_some_and(|own| !own.is_empty() && own.iter().all(is_in_key));
        if key.is_empty() || is_unique || input.scan.plan().has_versions {
            return None;
        }
        let has_no_order =
            sizes(context, self, self.first_load(), self.is_atomic).writers > 1 && self.parts().len() > 1;
        if context.job.copies_definition { Some(Among::All) } else { has_no_order.then_some(Among::Files) }
    }

    /// Whether the table's old rows are deleted, in the transaction that loads the new ones.
    pub fn replaces(&self, context: &Context) -> bool {
        context.run.job.mode == WriteMode::Replace && self.is_atomic
    }
}

impl Survey {
    pub async fn new(context: &Context, input: &Arc<Input>, existing: Option<write::Destination>) -> Result<Self> {
        let (inference, mut first) = (csv::inference(context, input, existing.as_ref()).await?, None);
        for part in parts(input) {
            let started =
                part.start(input, &input.trial(), inference.as_ref(), &context.job.columns, existing.as_ref()).await?;
            if !started.records.is_void {
                first = Some(started);
                break;
            }
        }
        Ok(Self { input: input.clone(), inference, first, existing })
    }

    /// The destination must exist by now.
    pub async fn into_plan(self, context: &Context, admin: &mut Writer, is_new: bool) -> Result<Plan> {
        let (job, mode) = (&context.job, &context.run.job.mode);
        let target = match self.existing {
            Some(target) => target,
            None => admin.table(context.table_name()).await?,
        };
        for (name, _) in &job.epoch_units.columns {
            target.position(name).map_err(|error| Error::from(error).during("[[epoch-unit]]"))?;
        }
        if !is_new {
            guard::check(context, admin, &target, self.first.is_some()).await?;
        }
        let matching = Matching { by_position: target.is_procedure(), ignore_unknown: job.ignore_unknown_columns };
        let mut mapper = Mapper::new(target.clone(), &job.columns, matching)?;
        let filled: Vec<_> = match self.first {
            Some(first) => {
                let mapping = first.mapping(&mapper)?;
                for &(column, slot) in &mapping.columns {
                    let field = match slot {
                        Slot::Field(index) => first.records.fields.get(index),
                        Slot::Partition(index) => first.partitions.get(index).map(|(field, _)| field),
                    };
                    field
                        .into_iter()
                        .for_each(|field| mapper.destination.columns[column].adopt_type(field.data_type()));
                }
                mapping
                    .ignored
                    .iter()
                    .for_each(|name| log::warn!("{} has no column `{name}`, so that field is left out", target.label));
                if mapping.has_row_numbers {
                    log::info!("The files' unnamed index has no column in the table, and is left out.");
                }
                mapping.columns.into_iter().map(|(column, _)| column).collect()
            }
            None => mapper.in_order(),
        };
        partitions::check_filled(&self.input.scan.plan().text.outer_partitions, &target, &filled, context)?;
        if job.columns.is_empty() {
            name_unfilled(&target, &filled, mode);
        }
        let key_position = |name: &String| {
            let column = target.position(name)?;
            let missing = || {
                Error::new(
                    format!("the files have no values for the key `{name}`"),
                    "check [[update-key]] and [[columns]]",
                )
            };
            filled.iter().position(|&filled| filled == column).ok_or_else(missing)
        };
        let key = mode.key().iter().map(key_position).collect::<Result<Vec<_>>>()?;
        let action = match mode {
            WriteMode::Create | WriteMode::Append | WriteMode::Replace | WriteMode::ReplacePartitions => Action::Insert,
            WriteMode::Update(_) => Action::Update(key),
            WriteMode::Merge(_) => Action::Upsert { key, on_any_unique_key: job.upsert_on_any_unique_key },
        };
        let columns = filled.iter().map(|&column| mapper.destination.columns[column].clone()).collect();
        let mut load = Load::new(target, columns, action, job.direct);
        if let Action::Upsert { key, on_any_unique_key: false } = &load.action {
            key.iter().for_each(|&column| load.columns[column].limits.is_merge_key = true);
        }
        admin.study_key(&mut load).await?;
        let staging = match &job.commit {
            Commit::Staged { table, .. } => Some(staging_load(&load, admin.table(table).await?, job.direct)?),
            _ => None,
        };
        // An index on other columns than the key could refuse rows that the target would take.
        let is_unsuitable = |staging: &Load| load.key() != staging.key() && staging.destination.has_unique_index();
        let is_atomic = job.commit == Commit::Atomic
            || staging.as_ref().is_some_and(is_unsuitable)
            || (!is_new && staging.is_none() && job.is_all_or_nothing);
        if (is_atomic || staging.is_some()) && !load.destination.has_transactions {
            let cause =
                format!("{} has no transactions, so it cannot be loaded all or nothing", load.destination.label);
            let other_way = match job.is_all_or_nothing {
                true => "fill it with `sqarrow export`",
                false => "export without [[atomic]] and [[staging-table]]",
            };
            return Err(Error::new(cause, format!("convert it to InnoDB, or {other_way}")));
        }
        Ok(Plan { input: self.input, inference: self.inference, mapper, filled, load, staging, is_new, is_atomic })
    }
}

fn name_unfilled(target: &write::Destination, filled: &[usize], mode: &WriteMode) {
    let unfilled =
        target.columns.iter().enumerate().filter(|(at, column)| !column.is_generated && !filled.contains(at));
    let names: Vec<_> = unfilled.map(|(_, column)| format!("`{}`", column.name)).collect();
    if !names.is_empty() {
        let outcome = match mode {
            WriteMode::Create | WriteMode::Append | WriteMode::Replace | WriteMode::ReplacePartitions => {
                "take their defaults"
            }
            WriteMode::Update(_) => "keep their values",
            WriteMode::Merge(_) => "keep their values, or take their defaults in new rows",
        };
        log::info!("The columns of {} that no field fills {outcome}: {}.", target.label, names.join(", "));
    }
}

fn staging_load(load: &Load, staging: write::Destination, direct: bool) -> Result<Load> {
    if staging.sql == load.destination.sql {
        return Err(Error::new("the staging table is the target itself", "name another table, or use [[atomic]]"));
    }
    if staging.shares_rows {
        let cause =
            format!("the staging {} shows rows of other tables, and emptying it would delete them", staging.label);
        return Err(Error::new(cause, "name a plain table with no parent or children, or use [[atomic]]"));
    }
    let twin = |column: &write::TargetColumn| {
        let twin = &staging.columns[staging.position(&column.name)?];
        // Values are checked against the table that they are written to, and the move would round them unseen.
        if twin.sql_type != column.sql_type {
            let cause = format!(
                "column `{}` is {} in the staging table, and {} in the target",
                twin.name, twin.sql_type, column.sql_type
            );
            return Err(Error::new(cause, "make the staging table like the target, or use [[atomic]]"));
        }
        let mut twin = twin.clone();
        twin.adopt_type(&column.data_type);
        Ok(twin)
    };
    let columns = load.columns.iter().map(twin).collect::<Result<_>>()?;
    // Its own index on the key would refuse a key that repeats, so there too the last row takes the place of the others.
    let key: Vec<_> = load.key().iter().map(|&column| load.columns[column].name.as_str()).collect();
    let action = match !key.is_empty() && staging.is_unique(&key) {
        true => Action::Upsert { key: load.key().to_vec(), on_any_unique_key: false },
        false => Action::Insert,
    };
    Ok(Load::new(staging, columns, action, direct))
}
