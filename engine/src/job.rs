//! What an import is to do. The defaults are sqarrow's own.

use std::num::NonZeroUsize;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use sqarrow_connectors::db::Endpoint;

use crate::{
    Codec, Database, EpochUnits, Error, Format, HiveImport, Increment, LossKind, Pace, Result, Runner, TextLayout,
    Types, Validation,
};

/// The rows to read.
#[derive(Debug, Clone)]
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

/// Its serialised form is only for a cluster's workers. It is partial, and may change.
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
    /// The target is then only where files wait, if Hive itself must load them.
    #[serde(skip)]
    pub hive: Option<HiveImport>,
    #[serde(skip)]
    pub increment: Option<Increment>,
    #[serde(skip)]
    pub validation: Option<Validation>,
    pub output: Output,
    /// The target is named after the table, so one that holds another schema's or database's table is not replaced.
    #[serde(skip)]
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
    #[serde(skip)]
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

    pub(crate) fn allows(&self, kind: LossKind) -> bool {
        self.allowed_losses.contains(&kind)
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
}

impl Transform {
    pub fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), lookups: Vec::new(), now: None }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Lookup {
    /// A directory, a file or a glob.
    Files(String),
    /// A table of the same database.
    Table(String),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Output {
    pub format: Format,
    /// The format's default if unset: Snappy for Parquet, and none for the others.
    pub codec: Option<Codec>,
    pub types: Types,
    /// Under [`Types::Sqoop`], write decimals as decimals and not as text.
    pub sqoop_logical_decimals: bool,
    /// The name of Avro's record, or of a SequenceFile's class. The table's if unset.
    pub record_name: Option<String>,
    /// The package of a class that is named after its table.
    pub package_name: Option<String>,
    /// File names start with it.
    pub basename: String,
    pub partition_by: Vec<String>,
    pub max_file_bytes: Option<u64>,
    pub if_exists: IfExists,
    /// Write `_SUCCESS`.
    pub success_marker: bool,
}

impl Default for Output {
    fn default() -> Self {
        Self {
            format: Format::Text(TextLayout::lossless()),
            codec: None,
            types: Types::Native,
            sqoop_logical_decimals: false,
            record_name: None,
            package_name: None,
            basename: "part".to_owned(),
            partition_by: Vec::new(),
            max_file_bytes: None,
            if_exists: IfExists::Fail,
            success_marker: true,
        }
    }
}

/// What to do with a target that is already there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum IfExists {
    Fail,
    Replace,
    Append,
    /// Replace only the partitions that this run writes.
    ReplacePartitions,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Zone {
    Utc,
    /// The zone of this process.
    System,
    /// An IANA name, or an offset such as `+05:30`.
    Named(String),
}

impl Zone {
    pub(crate) fn resolve(&self) -> Result<TimeZone> {
        match self {
            Self::Utc => Ok(TimeZone::UTC),
            Self::System => Ok(Some(TimeZone::system()).filter(|zone| !zone.is_unknown()).unwrap_or(TimeZone::UTC)),
            Self::Named(name) => Endpoint::time_zone(name).ok_or_else(|| {
                Error::new(format!("there is no time zone `{name}`"), "use a name such as Europe/Berlin, or +05:30")
            }),
        }
    }
}

/// The same zone, for a process on another machine.
pub(crate) fn portable_zone(zone: &TimeZone) -> Result<Zone> {
    match zone.iana_name().is_some() || zone.to_fixed_offset().is_ok() {
        true => Ok(Zone::Named(zone_name(zone))),
        false => Err(Error::new("this machine's time zone has no name that workers could know", "give [[time-zone]]")),
    }
}

/// The zone's IANA name, or failing that its present offset.
pub(crate) fn zone_name(zone: &TimeZone) -> String {
    let offset = || jiff::Timestamp::now().to_zoned(zone.clone()).strftime("%:z").to_string();
    zone.iana_name().map_or_else(offset, str::to_owned)
}
