//! Where the increments of one source stand. It is stored in manifests and saved jobs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::evidence::{Definition, RowCount, SampleHashes};
use super::file_source::server;
use super::lineage::Lineage;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// A hash of what says which rows are meant: the database, the table or query, the filter and the check column.
    pub source: String,
    pub database: String,
    /// The search path or the account, where they decide which rows are meant.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub scope: String,
    /// The database that `source` was hashed with, from a move to another until the next run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<String>,
    /// Absent for a query, whose text could hold anything.
    pub table: Option<String>,
    /// `--where`, without its strings, for people to read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filter: Option<String>,
    pub check_column: String,
    /// A hash of the table or query, the filter and the check column, which no layout of their SQL changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows: Option<String>,
    /// The same without the dates in that SQL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undated_rows: Option<String>,
    /// The run that wrote it.
    pub run: String,
    /// What `--last-value` would be. Absent until there has been a row.
    pub value: Option<String>,
    /// `value` was set by hand, and stands for no more than a `--last-value` would.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_bare: bool,
    /// No row will appear below it. The next run reads from here.
    #[serde(rename = "settled")]
    pub low_watermark: Option<Bound<String>>,
    pub pending: Option<Pending>,
    /// The rows that the target has been given, among those that the next run reads.
    pub delivered: Option<DeliveredFile>,
    /// Absent in version 1, as are the fields below. Such a cursor has left out the rows with no check value.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "recipe")]
    pub lineage: Option<Lineage>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definition: Option<Definition>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "census")]
    pub row_count: Option<RowCount>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "witnesses")]
    pub sample_hashes: Option<SampleHashes>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub key_lists: Vec<KeyList>,
    /// A hash of the target's files as its run left them, which shows that something else has changed them since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_files: Option<String>,
    #[serde(default)]
    pub history: History,
}

/// What the runs so far have made of the target.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    pub coverage: Coverage,
    /// The last value that they began at, if the source had rows below it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<Bound<String>>,
    /// As in Sqoop, a row that is ahead of the clock is taken when its time has come.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub waits_for_clock: bool,
    /// Changed rows have been added beside their old selves.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_versions: bool,
    /// The directory of the fixed partition, if all have had the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merging: Option<Merging>,
    /// The last run that was a full refresh.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refreshed_by: Option<String>,
    /// The SQL type of each column of the merge key, or else of the primary key.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub key_types: BTreeMap<String, String>,
    /// Files that name no source may have another table's rows, as after a compaction of its files.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_mixed: bool,
}

/// Which of the source's rows the target should have.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Coverage {
    /// All, since increments have taken them from the first on.
    All,
    /// All, if something else has brought the earlier ones.
    #[default]
    Inherited,
    /// Those from the start on.
    Slice,
    /// Only the latest, since the cursor has gone on after the target was emptied.
    Drained,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bound<T> {
    pub value: T,
    /// Whether rows with this very value are read.
    pub inclusive: bool,
}

/// A value that becomes the low watermark in the first run that starts after these transactions have ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pending {
    pub value: String,
    pub writers: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeliveredFile {
    /// Beside the manifest.
    pub name: String,
    pub rows: u64,
    pub crc32: u32,
    /// Those that each row's hash is made of.
    pub columns: Vec<String>,
}

impl Cursor {
    pub fn describe_source(&self) -> String {
        let rows = self.table.as_ref().map_or("a query".to_owned(), |table| format!("table `{table}`"));
        let scope = if self.scope.is_empty() { String::new() } else { format!(" ({})", self.scope) };
        let filter = self.filter.as_ref().map(|filter| format!(", where {filter}")).unwrap_or_default();
        format!("{rows} in {}{scope}{filter}", self.database)
    }

    /// Whether both read one table of one server, or queries with the same `FROM` clauses.
    pub fn reads_the_same(&self, other: &Self) -> bool {
        let lineages = self.lineage.as_ref().zip(other.lineage.as_ref());
        server(&self.database) == server(&other.database)
            && (other.table.is_some() || self.scope == other.scope)
            && lineages.map_or(self.table.is_some() && self.table == other.table, |(new, old)| new.reads_the_same(old))
    }

    /// The same, or one is a query that names a table of the other.
    pub fn may_share_rows(&self, other: &Self) -> bool {
        let lineages = self.lineage.as_ref().zip(other.lineage.as_ref());
        let may_name_it = match (&self.table, &other.table) {
            (Some(_), Some(_)) => false,
            (None, None) => self.scope == other.scope,
            _ => true,
        };
        let is_near = may_name_it && server(&self.database) == server(&other.database);
        self.reads_the_same(other) || (is_near && lineages.is_some_and(|(new, old)| new.shares_a_table(old)))
    }

    /// The names of its files beside the manifest.
    pub fn files(&self) -> impl Iterator<Item = &String> {
        self.delivered.iter().chain(self.key_lists.iter().flat_map(|list| &list.files)).map(|file| &file.name)
    }

    /// Those that its own run wrote.
    pub fn new_files(&self) -> impl Iterator<Item = &String> {
        self.files().filter(|name| name.contains(&self.run))
    }

    /// Whether the next run would do the same from either.
    pub fn is_like(&self, other: &Self) -> bool {
        let outline = |cursor: &Self| Self {
            run: String::new(),
            row_count: cursor.row_count.clone().map(RowCount::without_mark),
            delivered: cursor.delivered.clone().map(|file| DeliveredFile { name: String::new(), ..file }),
            ..cursor.clone()
        };
        outline(self) == outline(other)
    }
}

/// How the runs so far have merged.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Merging {
    /// That of the last run, sorted and in lower case. It is empty if that did not merge.
    pub key: Vec<String>,
    /// Every run has merged, so a run that does not is a slip.
    pub is_habit: bool,
    /// An append takes a row again only if its check value rises, which that of a key does not.
    pub takes_rows_again: bool,
}

/// A list of hashes beside the manifest, for what the target's files cannot show.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyList {
    pub content: Content,
    /// Those that are hashed.
    pub columns: Vec<String>,
    pub files: Vec<DeliveredFile>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    /// The keys below the low watermark, for a table that Hive itself loads.
    Loaded,
    /// The keys up to this floor that the target lacks for a good reason.
    AbsentUpTo(String),
    /// The keys that this source has merged into a target that other shards share.
    Merged,
    /// What the transform made of the rows that the next run reads again.
    Transformed,
}
