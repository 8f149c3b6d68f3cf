//! What an import is to do. The defaults are sqarrow's own.

use std::num::NonZeroUsize;

use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};

use crate::{Database, EpochUnits, HiveImport, Increment, LossKind, Output, Pace, Runner, Validation, Zone};

/// The rows to read.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Source {
    /// `name` is a table or view, perhaps as `schema.name`. `filter` is SQL.
    Table { name: String, filter: Option<String> },
    /// It is split only if it holds `$CONDITIONS`.
    Query(String),
}

impl Source {
    pub fn table(name: impl Into<String>) -> Self {
        Self::Table { name: name.into(), filter: None }
    }
}

/// The settings of an import.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Import {
    #[serde(skip, default = "Database::unnamed")]
    pub database: Database,
    /// All of them if empty.
    pub columns: Vec<String>,
    pub column_types: Vec<(String, ColumnType)>,
    /// Other types to read columns as, chosen by name or by the source's type.
    pub type_mappings: Vec<crate::TypeMapping>,
    /// Reading connections. One more does the planning.
    pub connections: NonZeroUsize,
    pub split_strategy: SplitStrategy,
    /// A column's name, or SQL.
    pub split_by: Option<String>,
    /// A query for the least and the greatest key. Rows outside them are left out.
    pub boundary_query: Option<String>,
    /// Insist on one snapshot, which on MySQL takes a brief lock.
    pub consistent: bool,
    pub transform: Option<Transform>,
    /// The Hive table to load. The target is then only where files wait, if Hive itself must load them.
    pub hive: Option<HiveImport>,
    pub increment: Option<Increment>,
    pub validation: Option<Validation>,
    pub output: Output,
    /// The target is named after the table, so one that holds another schema's or database's table is not replaced.
    pub is_target_named_after_table: bool,
    pub on_unrepresentable: OnUnrepresentable,
    /// The kinds of loss that are counted. Any other fails the run, unless another setting asks for it.
    pub allowed_losses: Vec<LossKind>,
    /// Fail on a zero date even if the URL, or [`OnUnrepresentable::NullForZeroDates`], would replace it.
    pub strict: bool,
    /// It is one of [`crate::Engine::import_tables`], where no two tables may have the same row.
    pub(crate) is_of_whole_schema: bool,
    /// In bytes.
    pub memory_limit: u64,
    /// For instants that are written or read without an offset.
    pub time_zone: Zone,
    /// Says that a SQLite database's integers are times.
    pub epoch_units: EpochUnits,
    /// How often a split, or the whole run, starts again after a failure that may pass.
    pub retries: u32,
    /// Keep finished splits if the run fails, and use those that an earlier run has kept.
    pub resume: bool,
    pub pace: Pace,
    pub runner: Runner,
}

impl Import {
    pub fn new(database: Database) -> Self {
        Self {
            database,
            columns: Vec::new(),
            column_types: Vec::new(),
            type_mappings: Vec::new(),
            connections: NonZeroUsize::MIN.saturating_add(3),
            split_strategy: SplitStrategy::Auto,
            split_by: None,
            boundary_query: None,
            consistent: false,
            transform: None,
            hive: None,
            increment: None,
            validation: None,
            output: Output::default(),
            is_target_named_after_table: false,
            on_unrepresentable: OnUnrepresentable::Fail,
            allowed_losses: Vec::new(),
            strict: false,
            is_of_whole_schema: false,
            memory_limit: 1 << 30,
            time_zone: Zone::Utc,
            epoch_units: EpochUnits::default(),
            retries: 3,
            resume: false,
            pace: Pace::default(),
            runner: Runner::Local,
        }
    }
}

/// A form that a column is read in, in place of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ColumnType {
    /// The database's own text.
    String,
    Integer,
    Long,
    Float,
    Double,
    Boolean,
}

impl ColumnType {
    /// Its Arrow type. `None` for text, which the database makes.
    pub(crate) fn arrow_type(self) -> Option<DataType> {
        match self {
            Self::String => None,
            Self::Integer => Some(DataType::Int32),
            Self::Long => Some(DataType::Int64),
            Self::Float => Some(DataType::Float32),
            Self::Double => Some(DataType::Float64),
            Self::Boolean => Some(DataType::Boolean),
        }
    }
}

/// How a table is cut into splits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum SplitStrategy {
    /// Page ranges, or key ranges with equal numbers of rows.
    Auto,
    /// Sqoop's key ranges of equal width, at most `limit` wide. A table with no key is refused unless `allow_keyless`.
    Even { limit: Option<u64>, allow_keyless: bool },
}

/// What becomes of a value that its column's form cannot hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum OnUnrepresentable {
    Fail,
    /// MySQL's zero dates become NULL, and are counted. Anything else fails.
    NullForZeroDates,
    /// It becomes NULL, and is counted.
    Null,
}

/// SQL that is applied in flight to the table `source`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Transform {
    pub sql: String,
    /// Further tables, by the names that the SQL uses.
    pub lookups: Vec<(String, Lookup)>,
    /// What `now()` gives, if not the moment of planning.
    pub(crate) now: Option<std::time::SystemTime>,
    /// A lookup's CSV gets types that hold all its values, as the source of a copy does, and not only strings.
    #[doc(hidden)]
    pub infers_lookup_types: bool,
}

impl Transform {
    pub fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), lookups: Vec::new(), infers_lookup_types: false, now: None }
    }

    pub(crate) fn reads_tables(&self) -> bool {
        self.lookups.iter().any(|(_, lookup)| matches!(lookup, Lookup::Table(_)))
    }
}

/// A further table that a transform may join.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Lookup {
    /// A directory, a file or a glob.
    Files(String),
    /// A table of the same database.
    Table(String),
}
