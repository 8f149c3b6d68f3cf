//! Where rows go.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::Field;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use sqarrow_connectors::db::write;
use sqarrow_connectors::store::Location;

use super::{Attempt, Input, Needs, NextCursor, Order, ScanState, Split};
use crate::files::read::csv;
use crate::files::rewrite::Rewrite;
use crate::files::target::FileTarget;
use crate::state::manifest::{self, Manifest};
use crate::values::losses::Count;
use crate::{Codec, Error, Output, RanOn, Report, Result, Types};

/// A target that can be loaded. Each try at a run describes it, and then prepares a load or aborts.
#[async_trait]
pub trait Sink: Send {
    /// Says what the target holds and can take. It writes nothing but the lock, if the source follows the target.
    async fn describe(&mut self, _needs: Needs) -> Result<SinkInfo> {
        Ok(SinkInfo::default())
    }

    /// Decides how the input's columns are stored.
    async fn prepare(&mut self, input: &Arc<Input>) -> Result<Box<dyn Load>>;

    /// Takes the place of [`Sink::prepare`] in a dry run. A sink that writes there must not call that.
    async fn explain(&mut self, input: &Arc<Input>) -> Result<LoadPlan> {
        Ok(self.prepare(input).await?.plan())
    }

    /// Undoes what the steps above did, for a try that has no load. Returns the reason.
    async fn abort(&mut self, reason: Error) -> Error {
        reason
    }

    /// Clears up after the last try.
    async fn close(&mut self) {}
}

/// One try at loading a target. It ends with a commit that succeeds, or with an abort.
#[async_trait]
pub trait Load: Send + Sync {
    fn plan(&self) -> LoadPlan;

    /// Takes the lock, and says how the splits are shared out. `work` has the usual way, with a task for each.
    async fn begin(&mut self, work: Work, _scan: ScanState, _place: RanOn) -> Result<Work> {
        Ok(work)
    }

    /// Writes the rows of a task. Only those of a try whose receipt is given to [`Load::finish`] may count.
    async fn write(&self, task: &Task, attempt: &Attempt) -> Result<Receipt>;

    /// Hears, on the submitter, of a try that has succeeded.
    async fn keep(&self, _task: &Task, _attempt: &Attempt, _receipt: &Receipt) -> Result<()> {
        Ok(())
    }

    /// Brings the tasks' rows together, so that they can be counted, and gives their figures.
    async fn finish(&mut self, receipts: Vec<Receipt>, report: &mut Report) -> Result<()>;

    /// Asks the target how many of the run's rows it has.
    async fn count(&self) -> Result<Counted>;

    /// Writes stored files again, less the rows that leave. Returns the target as it will be, if it is of files.
    async fn merge(&mut self, _rewrite: Option<Rewrite>, _report: &mut Report) -> Result<Option<Staged>> {
        Ok(None)
    }

    /// Makes the rows and the cursor visible together.
    async fn commit(&mut self, cursor: Option<NextCursor>, report: &mut Report) -> Result<()>;

    /// Undoes what it can, also after a commit that failed. Returns the reason, with what stays.
    async fn abort(&mut self, reason: Error, report: &mut Report) -> Error;

    /// Adds to `order` what a worker needs to write its tasks.
    async fn hand_over(&self, _order: &mut Order) -> Result<()> {
        Ok(())
    }
}

/// What a target holds and can take. By default that is every native type, and no cursor.
#[derive(Clone, Default)]
pub struct SinkInfo {
    /// It has no lists, so a source gives its own text for them.
    pub has_no_lists: bool,
    /// It holds any text, such as a date's `infinity`.
    pub takes_any_text: bool,
    /// It compresses, so a split may be larger.
    pub compresses: bool,
    /// A row that is written again takes the place of its old self.
    pub replaces_rows: bool,
    /// The sink keeps to the run's limit on the rate, if the source does not.
    pub is_throttled: bool,
    /// Set for a directory, which keeps cursors beside its rows.
    pub files: Option<Arc<FileTarget>>,
    /// Set for a database, which parses text by the types of its columns.
    pub table: Option<TableInfo>,
}

impl SinkInfo {
    /// For files that are written as `output` says.
    pub fn of_output(output: &Output) -> Self {
        let format = output.format.capabilities();
        Self {
            has_no_lists: !format.holds_lists || (format.follows_types && output.types == Types::Sqoop),
            takes_any_text: format.holds_non_finite,
            compresses: output.codec.unwrap_or(format.default_codec) != Codec::None,
            ..Self::default()
        }
    }

    pub fn of_files(target: FileTarget) -> Self {
        let mut info = Self::of_output(&target.output);
        if let Some(table) = &target.table {
            info.has_no_lists |= table.has_no_lists();
            info.takes_any_text = false;
        }
        Self { files: Some(Arc::new(target)), ..info }
    }
}

/// What a source of files must know to read them for a database's table.
#[derive(Clone)]
pub struct TableInfo {
    /// Absent if it is yet to be created.
    pub existing: Option<write::Destination>,
    /// Whether it has any. That is asked only for a source that follows the target.
    pub has_rows: bool,
    /// The columns that unnamed fields fill, in order.
    pub in_order: Vec<Field>,
    /// The columns that the user has chosen.
    pub chosen: Vec<String>,
    /// The fields of Sqoop's class for the table, by which a SequenceFile with no manifest is read.
    pub in_records: Vec<Field>,
    /// What the reading of CSV goes by.
    pub csv: csv::Target,
}

/// What a load would do.
#[derive(Default)]
pub struct LoadPlan {
    /// The target's part of a dry run, in whole lines.
    pub explanation: String,
    /// Why the tasks cannot go to a cluster.
    pub obstacle: Option<&'static str>,
}

/// The splits that one writer takes, as one stream.
#[derive(Clone, Serialize, Deserialize)]
pub struct Task {
    pub number: usize,
    pub splits: Vec<Split>,
}

/// The tasks into which a load has shared the splits.
pub struct Work {
    pub tasks: Vec<Task>,
    /// The tasks that earlier runs have finished, by their numbers.
    pub finished: BTreeMap<usize, Receipt>,
    /// A task that has failed may be tried again, by itself.
    pub is_repeatable: bool,
    /// Writers heed a cancellation themselves, since one that is dropped could not say what it has committed.
    pub stops_itself: bool,
}

impl Work {
    pub fn of(tasks: impl IntoIterator<Item = Vec<Split>>) -> Self {
        let tasks = tasks.into_iter().enumerate().map(|(number, splits)| Task { number, splits }).collect();
        Self { tasks, finished: BTreeMap::new(), is_repeatable: true, stops_itself: false }
    }

    /// All splits as one task, which is tried once.
    pub fn as_one(self) -> Self {
        let splits = self.tasks.into_iter().flat_map(|task| task.splits).collect();
        Self { is_repeatable: false, ..Self::of([splits]) }
    }
}

/// What a finished task adds to the run. The notes of a resumable run store it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Receipt {
    pub files: Vec<manifest::File>,
    /// What else the sink wants to know of the task.
    #[serde(default, skip_serializing_if = "serde_json::Value::is_null")]
    pub notes: serde_json::Value,
    /// This and the losses are filled in by the runner.
    pub rows_read: u64,
    pub losses: Vec<Count>,
}

/// A target's answer in a validation.
#[derive(Default)]
pub struct Counted {
    /// The rows that the sink was given.
    pub given: u64,
    /// Those that the target has.
    pub found: u64,
    /// The likely remedy, if they differ.
    pub remedy: Option<&'static str>,
}

/// A directory as it will be once the run is committed.
pub struct Staged {
    pub run: String,
    pub directory: Location,
    /// Of the staged files.
    pub manifest: Manifest,
    /// The paths of the target's files that leave it.
    pub removed: Vec<String>,
}
