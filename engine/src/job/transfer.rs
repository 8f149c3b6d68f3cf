//! A transfer as plain data. The command line, the library's jobs and a cluster's order all make or carry one.

use std::num::{NonZeroU64, NonZeroUsize};

use serde::{Deserialize, Serialize};

use super::database::Login;
use super::import::Source;
use crate::{
    ColumnType, Commit, Database, Destination, EpochUnits, ExportSource, HBaseTable, HiveImport, Increment, Isolation,
    LossKind, Merge, OnUnrepresentable, Output, Pace, Runner, SplitStrategy, TextInput, Transform, TypeMapping, Types,
    Validation, Zone,
};

/// What is to be moved, from where to where. Its serialised form holds passwords.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Transfer {
    pub source: SourceSpec,
    /// Takes only the rows from a cursor on.
    pub increment: Option<Increment>,
    pub transform: Option<Transform>,
    pub sink: SinkSpec,
    pub mode: WriteMode,
    pub options: RunOptions,
}

/// The source of a transfer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum SourceSpec {
    Database(Box<DatabaseSourceSpec>),
    Files(Box<FileSourceSpec>),
    HBase(HBaseTable),
    /// The records of two directories, of which only the newest of each key stays.
    Merged {
        old: String,
        new: String,
        job: Box<Merge>,
    },
    /// The caller brings the source.
    Caller,
}

/// The target of a transfer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum SinkSpec {
    Files(Box<FileSinkSpec>),
    /// The files' path is only where they wait, if Hive itself must load them.
    Hive(Box<HiveImport>, Box<FileSinkSpec>),
    /// All rows as the one file of this path, or with none on standard output.
    Stream(Option<String>, Box<Output>),
    HBase(HBaseTable, Types),
    Database(Box<DatabaseSinkSpec>),
    /// The caller takes the rows.
    Caller,
}

/// What becomes of the rows that a target has.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum WriteMode {
    /// It must have none.
    Create,
    Append,
    Replace,
    /// Those of the partitions that this run writes are replaced.
    ReplacePartitions,
    /// Those with the same key are changed, and no row is added.
    Update(Vec<String>),
    /// Those with the same key are replaced, and other rows are added.
    Merge(Vec<String>),
}

/// The settings of any run. [`Import`] describes them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunOptions {
    pub connections: NonZeroUsize,
    pub memory_limit: u64,
    pub time_zone: Zone,
    pub allowed_losses: Vec<LossKind>,
    pub strict: bool,
    pub validation: Option<Validation>,
    pub retries: u32,
    pub resume: bool,
    pub pace: Pace,
    pub runner: Runner,
}

/// A table or a query to read. [`Import`] describes the settings.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DatabaseSourceSpec {
    #[serde(with = "Login")]
    pub database: Database,
    pub rows: Source,
    pub columns: Vec<String>,
    pub column_types: Vec<(String, ColumnType)>,
    pub type_mappings: Vec<TypeMapping>,
    pub split_strategy: SplitStrategy,
    pub split_by: Option<String>,
    pub boundary_query: Option<String>,
    pub consistent: bool,
    pub on_unrepresentable: OnUnrepresentable,
    pub epoch_units: EpochUnits,
    /// It is one of a schema's tables, no two of which may have the same row.
    pub is_of_whole_schema: bool,
}

/// Files to read, which may be those of a Hive table. [`Export`] describes the settings.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileSourceSpec {
    pub place: ExportSource,
    pub text: TextInput,
    pub infer_csv: bool,
    /// If set, CSV and JSON get the types that hold all their values, but for these.
    pub type_mappings: Option<Vec<TypeMapping>>,
    /// The file holds what a pipe gave to this machine.
    pub is_only_here: bool,
}

/// A directory to write. The transfer's mode overrules the output's `if_exists`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileSinkSpec {
    pub path: String,
    pub output: Output,
    /// A directory that holds another schema's or database's table is not replaced.
    pub is_named_after_table: bool,
    /// Each split has a file, even with no rows.
    pub writes_empty_splits: bool,
    /// [`WriteMode::Create`] goes by the rows: it takes an empty directory, and refuses a Hive table that has any.
    pub creates_if_empty: bool,
}

/// A table or a procedure to write to. [`Export`] describes the settings.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DatabaseSinkSpec {
    #[serde(with = "Login")]
    pub database: Database,
    pub destination: Destination,
    pub columns: Vec<String>,
    pub column_types: Vec<(String, ColumnType)>,
    pub commit: Commit,
    pub commit_every: Option<NonZeroU64>,
    /// Chooses the rows that [`WriteMode::Replace`] replaces.
    pub replace_where: Option<String>,
    pub delete_missing: bool,
    pub allow_empty: bool,
    pub direct: bool,
    pub prefers_bulk: bool,
    pub create_table: bool,
    /// A new table gets the source's key, NOT NULL and closest types.
    pub copies_definition: bool,
    pub rows_per_statement: Option<NonZeroUsize>,
    pub statements_per_transaction: Option<NonZeroU64>,
    pub isolation: Option<Isolation>,
    pub rejects: Option<(u64, String)>,
    pub allow_rounding: bool,
    pub ignore_unknown_columns: bool,
    pub upsert_on_any_unique_key: bool,
    pub epoch_units: EpochUnits,
    pub assume_sqoop_millis: bool,
}

impl Transfer {
    /// With the default settings.
    pub fn new(source: SourceSpec, sink: SinkSpec) -> Self {
        Self { source, increment: None, transform: None, sink, mode: WriteMode::Create, options: RunOptions::default() }
    }

    /// Has a source of files read this one instead, which no other machine can reach.
    pub fn read_local_file(&mut self, url: &str, may_be_csv: bool) {
        if let SourceSpec::Files(files) = &mut self.source {
            files.place = ExportSource::Files(url.to_owned());
            files.text.csv |= may_be_csv;
            files.is_only_here = true;
        }
    }

    pub(crate) fn allows(&self, kind: LossKind) -> bool {
        self.options.allowed_losses.contains(&kind)
    }

    pub(crate) fn is_full_refresh(&self) -> bool {
        self.increment.as_ref().is_some_and(|increment| increment.full_refresh)
    }

    /// The source, if it is a database.
    pub(crate) fn database(&self) -> Option<&DatabaseSourceSpec> {
        if let SourceSpec::Database(source) = &self.source { Some(source) } else { None }
    }

    /// What messages call it.
    pub(crate) fn noun(&self) -> &'static str {
        match (&self.source, &self.sink) {
            (SourceSpec::Files(_) | SourceSpec::HBase(_), SinkSpec::Database(_)) => "the export",
            (SourceSpec::Database(_), SinkSpec::Files(_) | SinkSpec::Hive(..) | SinkSpec::HBase(..)) => "the import",
            _ => "the run",
        }
    }
}

impl WriteMode {
    pub(crate) fn key(&self) -> &[String] {
        match self {
            Self::Update(key) | Self::Merge(key) => key,
            Self::Create | Self::Append | Self::Replace | Self::ReplacePartitions => &[],
        }
    }
}

impl Default for RunOptions {
    fn default() -> Self {
        Self {
            connections: NonZeroUsize::MIN.saturating_add(3),
            memory_limit: 1 << 30,
            time_zone: Zone::Utc,
            allowed_losses: Vec::new(),
            strict: false,
            validation: None,
            retries: 3,
            resume: false,
            pace: Pace::default(),
            runner: Runner::Local,
        }
    }
}
