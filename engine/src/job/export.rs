//! What an export is to do. The defaults are sqarrow's own.

use std::num::{NonZeroU64, NonZeroUsize};

use serde::{Deserialize, Serialize};

use crate::{
    ColumnType, Database, EpochUnits, HBaseTable, HiveTable, Isolation, LossKind, Pace, Runner, TextInput, Transform,
    Validation, Zone,
};

/// The rows to export.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ExportSource {
    /// A directory, a file or a glob.
    Files(String),
    /// `filter` is SQL over the partition columns.
    Hive {
        table: HiveTable,
        filter: Option<String>,
    },
    HBase(HBaseTable),
}

/// What takes an export's rows.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Destination {
    /// Perhaps as `schema.name`.
    Table(String),
    /// It is called once for each record.
    Procedure(String),
}

/// The settings of an export.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Export {
    #[serde(skip, default = "Database::unnamed")]
    pub database: Database,
    /// The columns to fill. For text, they also name its first fields.
    pub columns: Vec<String>,
    /// The types that columns were imported as in place of their own, for SequenceFiles that have no manifest.
    pub column_types: Vec<(String, ColumnType)>,
    pub mode: ExportMode,
    pub commit: Commit,
    pub connections: NonZeroUsize,
    /// Commit each connection's rows whenever there are this many, and not all together at the end.
    pub commit_every: Option<NonZeroU64>,
    /// With an upsert, delete the rows whose keys the input lacks.
    pub delete_missing: bool,
    /// Let an input with no rows delete the table's.
    pub allow_empty: bool,
    /// Insert by COPY or LOAD DATA.
    pub direct: bool,
    /// Do so wherever the result is known to be the same.
    pub prefers_bulk: bool,
    /// Create the table from the files' schema, if it does not exist.
    pub create_table: bool,
    pub transform: Option<Transform>,
    pub text: TextInput,
    /// Work out what `text` leaves unsaid about CSV, wherever the files have one meaning.
    pub infer_csv: bool,
    pub rows_per_statement: Option<NonZeroUsize>,
    pub statements_per_transaction: Option<NonZeroU64>,
    pub isolation: Option<Isolation>,
    /// Set aside up to this many bad records, in this directory, and load the rest.
    pub rejects: Option<(u64, String)>,
    /// Round a value with too many places, and count it, where it would be a bad record.
    pub allow_rounding: bool,
    /// Leave out, with a warning, a file's columns that the table does not have.
    pub ignore_unknown_columns: bool,
    /// On MySQL, an upsert replaces a row that clashes on any unique key, as Sqoop's does.
    pub upsert_on_any_unique_key: bool,
    /// The kinds of loss that are counted. Any other makes a bad record, unless another setting asks for it.
    pub allowed_losses: Vec<LossKind>,
    /// Allow no loss but `allowed_losses`, whatever the other settings ask for.
    pub strict: bool,
    pub validation: Option<Validation>,
    /// In bytes.
    pub memory_limit: u64,
    /// For instants that are written without an offset, unless a manifest gives the zone.
    pub time_zone: Zone,
    /// Says that the files' numbers are times.
    pub epoch_units: EpochUnits,
    /// Take a 64-bit integer that nothing describes, and that goes to a date or a time, for Sqoop's milliseconds.
    pub assume_sqoop_millis: bool,
    /// How often the export, or one that commits as it goes a transaction, starts again after its connection is lost.
    pub retries: u32,
    /// Record in the database what is loaded, and pass over what earlier runs have recorded.
    pub resume: bool,
    pub pace: Pace,
    pub runner: Runner,
}

impl Export {
    pub fn new(database: Database) -> Self {
        Self {
            database,
            columns: Vec::new(),
            column_types: Vec::new(),
            mode: ExportMode::Insert,
            commit: Commit::Together,
            commit_every: None,
            delete_missing: false,
            allow_empty: false,
            prefers_bulk: true,
            connections: NonZeroUsize::MIN.saturating_add(3),
            direct: false,
            create_table: false,
            transform: None,
            text: TextInput::default(),
            infer_csv: true,
            rows_per_statement: None,
            statements_per_transaction: None,
            isolation: None,
            rejects: None,
            allow_rounding: false,
            ignore_unknown_columns: false,
            upsert_on_any_unique_key: false,
            allowed_losses: Vec::new(),
            strict: false,
            validation: None,
            memory_limit: 1 << 30,
            time_zone: Zone::Utc,
            epoch_units: EpochUnits::default(),
            assume_sqoop_millis: false,
            retries: 3,
            resume: false,
            pace: Pace::default(),
            runner: Runner::Local,
        }
    }
}

/// Updates and upserts name the columns of their key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ExportMode {
    Insert,
    Update(Vec<String>),
    Upsert(Vec<String>),
    /// The table is to hold exactly the input.
    Replace,
    /// So are those of its rows that meet this condition.
    ReplaceWhere(String),
}

/// When an export's rows are committed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Commit {
    /// All connections commit at the end, unless the job resumes or gives the size of a transaction.
    Together,
    /// Each writer commits every so many rows, and a failure leaves those.
    AsItGoes,
    /// One transaction on one connection.
    Atomic,
    /// The rows are loaded into this table side by side, and then moved in one transaction.
    Staged { table: String, clear: bool },
}
