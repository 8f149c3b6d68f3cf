//! Where rows come from.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqarrow_connectors::db::Endpoint;
use sqarrow_connectors::store::Location;

use super::{Attempt, BatchStream, Order, SinkInfo, Staged};
use crate::files::key_encoder::KeyEncoder;
use crate::files::read::Listed;
use crate::files::read::csv::Inference;
use crate::files::read::records::RecordStream;
use crate::files::rewrite::Rewrite;
use crate::files::shape::Shape;
use crate::state::cursor::Cursor;
use crate::state::fingerprint::Fingerprint;
use crate::state::lineage::Lineage;
use crate::state::manifest::Manifest;
use crate::state::{Definition, Origin};
use crate::transform::Stage;
use crate::values::losses::LossCounter;
use crate::{Error, LossKind, RanOn, Report, Result, TextInput, Warning};

/// Rows that can be planned and read. Each try at a run describes it, scans it and releases it.
#[async_trait]
pub trait Source: Send {
    /// Does what comes before the target is looked at, such as listing files.
    async fn open(&mut self) -> Result<()> {
        Ok(())
    }

    /// What the sink must know before it is described.
    fn needs(&self) -> Result<Needs> {
        Ok(Needs::default())
    }

    /// Finds the columns, in forms that `target` can hold.
    async fn describe(&mut self, target: &SinkInfo) -> Result<SourceInfo>;

    /// Cuts what was last described into splits. No row is read yet.
    async fn scan(&mut self, request: ScanRequest) -> Result<Arc<dyn Scan>>;

    /// Gives up the connections and the locks of a try that has ended.
    fn release(&mut self) {}

    /// Clears up after the last try.
    async fn close(&mut self) {}
}

/// A planned reading of a source.
#[async_trait]
pub trait Scan: Send + Sync {
    fn plan(&self) -> &ScanPlan;

    /// Opens the reading, as by taking a snapshot.
    async fn start(&self, _place: RanOn) -> Result<ScanState> {
        Ok(ScanState::default())
    }

    /// Whether a split that has just failed may be read again, by itself.
    fn is_repeatable(&self) -> bool {
        true
    }

    /// The rows of one split. Nothing happens until it is polled, and it ends without an error only if it is complete.
    fn read(self: Arc<Self>, split: &Split, attempt: &Attempt) -> BatchStream;

    /// The records of a split as its file has them, if the plan [says that there are such](TextPlan::has_records).
    async fn records(&self, _split: &Split, _csv: Option<Arc<Inference>>) -> Result<RecordStream> {
        Err(Error::internal("the source has no files"))
    }

    /// How many rows all splits should have given. It is asked afresh, and shares nothing with the splits.
    async fn count(&self) -> Result<u64>;

    /// Adds what decides the rows, by which a later run knows that it may resume this one.
    async fn fingerprint(&self, _fingerprint: &mut Fingerprint) -> Result<()> {
        Err(Error::new("a run from this source cannot be resumed", "remove [[resume]]"))
    }

    /// Concludes the reading, once all rows are written. Returns the stored files that are to be written again.
    async fn finish(&self, _report: &mut Report) -> Result<Option<Rewrite>> {
        Ok(None)
    }

    /// Checks the result before it is committed, and gives the cursor that goes with it.
    async fn confirm(&self, _staged: Option<&Staged>, _report: &mut Report) -> Result<Option<NextCursor>> {
        Ok(None)
    }

    /// Hears that the result is committed.
    async fn acknowledge(&self) -> Result<()> {
        Ok(())
    }

    /// Adds to `order` what a worker needs to read the same splits.
    async fn hand_over(&self, _order: &mut Order) -> Result<()> {
        Ok(())
    }

    /// On a worker, what a try has found besides its rows.
    async fn hand_in(&self, _attempt: &Attempt) -> Result<Value> {
        Ok(Value::Null)
    }

    /// On the submitter, takes what [`Scan::hand_in`] gave.
    async fn take_in(&self, _findings: Value, _attempt: &Attempt) -> Result<()> {
        Ok(())
    }

    fn explain(&self) -> Explanation {
        Explanation { source: self.plan().provenance.place.clone(), ..Explanation::default() }
    }
}

/// What a source asks of the sink, before either is described.
#[derive(Default)]
pub struct Needs {
    /// The files and directories that are read, which no replace may remove.
    pub inputs: Vec<Location>,
    /// It goes by what the target holds, so the target is locked first.
    pub follows_target: bool,
}

/// A source's columns, and what its definition says of them.
pub struct SourceInfo {
    pub schema: SchemaRef,
    /// The table's name, which a transform may use too.
    pub name: Option<String>,
    /// The columns of the primary key.
    pub key: Vec<String>,
    /// It may lack what the target has no use for.
    pub definition: Definition,
    /// The kinds of loss that the source's own settings ask for.
    pub allowed_losses: Vec<LossKind>,
}

impl SourceInfo {
    pub fn new(schema: SchemaRef) -> Self {
        Self { schema, name: None, key: Vec::new(), definition: Definition::default(), allowed_losses: Vec::new() }
    }
}

/// What is wanted of a source. It may give all columns, and rows that the transform will filter out.
#[derive(Clone)]
pub struct ScanRequest {
    /// Positions in the described schema, ascending.
    pub columns: Vec<usize>,
    /// The transform that the rows will pass through. Its conditions may be applied at the source.
    pub stage: Option<Arc<Stage>>,
    /// The columns that reach the sink.
    pub schema: SchemaRef,
    /// The run's counts, for losses that are found outside any split.
    pub losses: Arc<LossCounter>,
    /// The splits are likely to be read by a cluster's workers.
    pub is_spread: bool,
}

/// A part of a source's rows: the unit of reading, of retries and of resuming. All splits have each row once.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Split {
    /// What the source knows it by.
    pub key: Value,
    /// For messages.
    pub name: String,
    /// Its size, if that is known.
    pub bytes: u64,
}

/// The splits of a scan, and what is known of their rows.
#[derive(Clone, Default)]
pub struct ScanPlan {
    pub splits: Vec<Split>,
    /// How they were cut, or why there is only one.
    pub method: String,
    /// An estimate.
    pub rows: Option<u64>,
    /// Rows that are read as one stream must come split after split.
    pub is_sequential: bool,
    /// A key may recur in later splits, so one writer must take them in order.
    pub has_versions: bool,
    /// The source keeps to the run's limit on the rate.
    pub is_throttled: bool,
    /// Why the splits cannot go to a cluster.
    pub obstacle: Option<&'static str>,
    pub provenance: Provenance,
    /// The directories whose rows are copied. New files are no more open than theirs.
    pub copied: Vec<Location>,
    /// What is known to be lost before a row is read.
    pub warnings: Vec<Warning>,
    /// The columns of the input whose range each file records, for later merges.
    pub merge_key: Option<Arc<KeyEncoder>>,
    pub text: TextPlan,
    /// The layout and the description of the files, if they are those of the source's own.
    pub stored_as: Option<(Arc<Shape>, Manifest)>,
}

/// What a sink that parses text must know of a source of files.
#[derive(Clone, Default)]
pub struct TextPlan {
    /// Each split is a file, to be taken by [`Scan::records`] and not as batches.
    pub has_records: bool,
    pub settings: TextInput,
    /// The files, if they are CSV whose notation is to be worked out.
    pub csv_files: Option<Vec<Listed>>,
    /// The names of the partitions that the source's path itself names.
    pub outer_partitions: Vec<String>,
    /// It is another program's CSV with no commas between its fields, which may have points between thousands.
    pub may_group_by_points: bool,
}

/// Where the rows come from, as a target records it.
#[derive(Clone, Default)]
pub struct Provenance {
    /// A URL or a path, with no login.
    pub place: String,
    /// The search path or the account, where they decide which rows are meant.
    pub scope: String,
    pub table: Option<String>,
    pub origin: Option<Origin>,
    /// The database, which can be asked for other tables of the same name.
    pub endpoint: Option<Endpoint>,
    pub lineage: Option<Lineage>,
    /// The id of an increment's cursor.
    pub cursor: Option<String>,
}

/// What is known of a scan once it has started.
#[derive(Clone, Copy, Default)]
pub struct ScanState {
    pub is_point_in_time: bool,
    /// [`Scan::confirm`] may read the staged files.
    pub reads_back: bool,
}

/// A cursor to commit with the rows.
pub struct NextCursor {
    pub cursor: Cursor,
    /// The id of the target's cursor that it takes the place of.
    pub supersedes: Option<String>,
    /// It is stored even if there are no rows, and the target has no cursor yet.
    pub creates_target: bool,
}

/// A source's part of a dry run.
#[derive(Default)]
pub struct Explanation {
    pub source: String,
    /// The statements of the first few splits.
    pub splits: Vec<String>,
    pub notes: Vec<String>,
}
