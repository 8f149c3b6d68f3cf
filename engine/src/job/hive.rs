//! Which Hive table a job concerns, and how Hive is reached.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Beeline;

/// A Hive table, and how to reach Hive.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HiveTable {
    /// Perhaps as `database.name`. An import takes its source's name if this is unset.
    pub name: Option<String>,
    pub database: Option<String>,
    /// Partition columns that have one value for the whole run.
    pub partition: Vec<(String, String)>,
    /// `thrift://` addresses with commas between them. If unset, those of `hive-site.xml`.
    pub metastore: Option<String>,
    /// Where `bin/hive` and `conf/hive-site.xml` are.
    pub home: Option<PathBuf>,
    /// Statements go to HiveServer2, and not to `hive -f`.
    #[serde(skip)]
    pub beeline: Option<Beeline>,
}

/// The settings of a load into Hive.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HiveImport {
    pub table: HiveTable,
    pub creation: Creation,
    /// Replace the rows of the fixed partition, or of the table.
    pub overwrite: bool,
    /// These three concern a new table only.
    pub external_directory: Option<String>,
    pub column_types: Vec<(String, String)>,
    /// HiveQL, such as `STORED AS ORC`.
    pub storage: Option<String>,
    /// A column of a text table that has no namesake in the source is filled by its position.
    pub matches_by_position: bool,
    /// A column that the source lacks is NULL, and last columns that the table lacks are left out, with a warning.
    pub allows_unmatched_columns: bool,
    /// Settings for text that an existing table overrules are not refused.
    pub ignores_text_settings: bool,
    /// `LOAD DATA` may fill a text table whose columns have other names, or finer types.
    pub accepts_similar_table: bool,
    /// Statements have Sqoop's words: its comment, `IF NOT EXISTS`, and partition keys with no quotes.
    pub writes_sqoop_statements: bool,
}

/// Whether a load creates its Hive table.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Creation {
    #[default]
    IfMissing,
    /// It must not exist.
    Always,
    /// It must exist.
    Never,
    /// One that exists is dropped.
    Anew,
}
