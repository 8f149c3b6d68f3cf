//! Everything about an export that is decided before a row moves.

use std::sync::Arc;

use sqarrow_connectors::db::write::{self, Action, Load, Stage, Writer};
use sqarrow_connectors::names;

use super::mapping::{Mapper, Matching, Slot};
use super::reader::{Part, Started};
use super::removal::Removal;
use super::repeats::Among;
use super::route::{Commits, Route, Sizes};
use super::{Context, csv, guard, partitions};
use crate::files::read::csv::Inference;
use crate::pipeline::{Input, Split};
use crate::{Error, Result, WriteMode};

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
    pub route: Route,
    /// This run has made the table.
    pub is_new: bool,
}

/// The streams in which one machine reads the input.
fn parts(input: &Input) -> Vec<Part> {
    let splits = input.splits().to_vec();
    match &input.stage {
        Some(_) => vec![Part { name: "the transform's result".to_owned(), splits, rank: 0 }],
        None if splits.is_empty() && !input.scan.plan().text.has_records => {
            vec![Part { name: "the source".to_owned(), splits, rank: 0 }]
        }
        None => splits
            .into_iter()
            .zip(0..)
            .map(|(split, rank)| Part { name: split.name.clone(), splits: vec![split], rank })
            .collect(),
    }
}

impl Plan {
    pub fn parts(&self) -> Vec<Part> {
        parts(&self.input)
    }

    /// The streams in which workers read these splits, each of which comes with its rank.
    pub fn parts_by_split(&self, splits: &[Split], ranks: impl Iterator<Item = u32>) -> Vec<Part> {
        let prefix = if self.input.stage.is_some() { "the transform's result for " } else { "" };
        let part = |(split, rank): (&Split, u32)| Part {
            name: format!("{prefix}{}", split.name),
            splits: vec![split.clone()],
            rank,
        };
        splits.iter().zip(ranks).map(part).collect()
    }

    pub fn has_records(&self) -> bool {
        self.input.scan.plan().text.has_records
    }

    /// For writers that fill `staging`, or else the target.
    pub fn sizes(&self, context: &Context, staging: Option<&Stage>, commits: Commits) -> Sizes {
        match staging {
            Some(stage) => Sizes::of(context, &stage.load, commits, false),
            None => Sizes::of(
                context,
                &self.load,
                commits,
                self.route.alone.is_some() || self.input.scan.plan().has_versions,
            ),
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
        let has_no_order = !self.route.is_all_or_nothing
            && self.sizes(context, None, Commits::AsTheyGo).writers > 1
            && self.parts().len() > 1;
        if context.job.copies_definition { Some(Among::All) } else { has_no_order.then_some(Among::Files) }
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
        let (route, load) =
            Route::plan(context, admin, target, columns, action, Removal::of(context).filter(|_| !is_new)).await?;
        Ok(Plan { input: self.input, inference: self.inference, mapper, filled, load, route, is_new })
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
