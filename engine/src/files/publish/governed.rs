//! Tables whose rows are decided by a log, and not by which files are there.
//!
//! Such a table does not see a file that is added, breaks when one is removed, and keeps files whose rows are dead.

use std::collections::HashSet;

use futures::future::join_all;
use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::store::Location;

use super::tree::Tree;
use crate::{Error, Result};

const ACID: &str = "a transactional Hive table";
const DUCKLAKE: &str = "a DuckLake table";
const LANCE: &str = "a Lance table";
const ICEBERG: &str = "an Iceberg table";
/// A path in a table's directory, and what it shows that to be.
const LOGS: [(&str, &str); 4] = [
    ("_delta_log", "a Delta Lake table"),
    (".hoodie", "a Hudi table"),
    ("schema/schema-0", "a Paimon table"),
    ("_spark_metadata", "the output of a Spark stream"),
];

#[derive(Clone, Copy)]
pub enum Purpose {
    Read,
    Write,
}

/// Refuses paths in such tables. It looks at each directory once.
pub struct LogCheck {
    purpose: Purpose,
    seen: HashSet<String>,
}

impl LogCheck {
    pub fn new(purpose: Purpose) -> Self {
        Self { purpose, seen: HashSet::new() }
    }

    /// Looks at a directory, which need not exist, and at all above it.
    pub async fn path(&mut self, directory: &Location) -> Result<()> {
        let mut directories = Vec::new();
        for start in [directory.clone(), directory.real()] {
            directories.extend(std::iter::successors(Some(start), Location::parent));
        }
        directories.retain(|directory| self.seen.insert(directory.to_string()));
        let kinds = join_all(directories.iter().map(kind_of).collect::<Vec<_>>()).await;
        for (directory, kind) in directories.iter().zip(kinds) {
            if let Some(kind) = kind? {
                return Err(self.refusal(directory, kind));
            }
        }
        Ok(())
    }

    /// Looks at the directories of a tree. A transactional table shows only in those of its partitions.
    pub async fn tree(&self, root: &Location, tree: &Tree) -> Result<()> {
        for (directory, entry) in tree.entries() {
            match entry.is_dir {
                true => self.subdirectory(&root.join(directory), &entry.name).await?,
                false => self.file(&root.join(directory).join(&entry.name))?,
            }
        }
        Ok(())
    }

    /// Looks at `directory`, if the name of this one in it is a reason to.
    pub async fn subdirectory(&self, directory: &Location, name: &str) -> Result<()> {
        let kind = match name {
            _ if is_acid_directory(name) => Some(ACID),
            "_versions" if has_lance_manifest(directory.join(name)).await? => Some(LANCE),
            _ if name == "metadata" || LOGS.iter().any(|(log, _)| log.split('/').next() == Some(name)) => {
                kind_of(directory).await?
            }
            _ => None,
        };
        kind.map_or(Ok(()), |kind| Err(self.refusal(directory, kind)))
    }

    /// Looks at the name of a data file. DuckLake keeps its log in a database, so nothing else shows its tables.
    pub fn file(&self, file: &Location) -> Result<()> {
        match file.name() {
            name if is_ducklake_file(name) => Err(self.refusal(&file.join(".."), DUCKLAKE)),
            name if name.ends_with(".lance") => Err(self.refusal(&file.join(".."), LANCE)),
            _ => Ok(()),
        }
    }

    fn refusal(&self, table: &Location, kind: &str) -> Error {
        let (harm, remedy) = match (self.purpose, kind) {
            (Purpose::Read, ACID) => ("read", "export it with [[hive-table]], which has Hive read it"),
            (Purpose::Write, ACID) => ("written", "import with [[hive-import]], which has Hive load it"),
            (Purpose::Read, _) => ("read", "have the table's own engine write its rows to plain files, and name those"),
            (Purpose::Write, _) => {
                ("written", "name a directory outside it, and load that with the table's own engine")
            }
        };
        Error::new(
            format!("{table} is {kind}, whose log decides its rows, so it cannot be {harm} as plain files"),
            remedy,
        )
    }
}

async fn kind_of(directory: &Location) -> Result<Option<&'static str>> {
    if is_acid_directory(directory.name()) {
        return Ok(Some(ACID));
    }
    if directory.name().ends_with(".ducklake.files") {
        return Ok(Some(DUCKLAKE));
    }
    let logs: Vec<_> = LOGS.iter().map(|(log, _)| exists(directory.join(log))).collect();
    let (logs, is_iceberg) = futures::join!(join_all(logs), has_iceberg_metadata(directory.join("metadata")));
    for ((_, kind), has_log) in LOGS.iter().zip(logs) {
        if has_log? {
            return Ok(Some(kind));
        }
    }
    Ok(is_iceberg?.then_some(ICEBERG))
}

async fn exists(log: Location) -> Result<bool> {
    unless_closed(log.exists().await)
}

async fn is_directory(place: &Location) -> Result<bool> {
    Ok(unless_closed(place.entry().await)?.is_some_and(|entry| entry.is_dir))
}

async fn has_iceberg_metadata(metadata: Location) -> Result<bool> {
    let entries = match metadata.list().await {
        // A closed directory beside `data` may well be a table's.
        Err(error)
            if error.kind == ErrorKind::Other
                && is_directory(&metadata).await?
                && is_directory(&metadata.join("../data")).await? =>
        {
            return Err(error.into());
        }
        listed => unless_closed(listed)?,
    };
    // `v3.metadata.json` or `00003-UUID.metadata.json`, perhaps compressed.
    let is_version = |name: &str| name.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit());
    Ok(entries.iter().any(|entry| is_version(&entry.name) && entry.name.contains(".metadata.json")))
}

async fn has_lance_manifest(versions: Location) -> Result<bool> {
    Ok(versions.list().await?.iter().any(|entry| entry.name.ends_with(".manifest")))
}

/// A user may have no right to look into the directories above their own, and a file may be in the way. Any other
/// failure leaves it unknown whether there is a log.
fn unless_closed<T: Default>(outcome: sqarrow_connectors::Result<T>) -> Result<T> {
    match outcome {
        Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::Other) => Ok(T::default()),
        outcome => Ok(outcome?),
    }
}

/// `ducklake-UUID.parquet`, or `ducklake-UUID-delete.parquet`.
fn is_ducklake_file(name: &str) -> bool {
    let id = name.strip_prefix("ducklake-").and_then(|rest| rest.get(..36));
    id.is_some_and(|id| id.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit()))
}

/// Such as `base_0000005` or `delta_0000006_0000006_0000`. Hive pads to seven digits, which tells them from dates.
fn is_acid_directory(name: &str) -> bool {
    let is_write_id = |text: &str| text.len() == 7 && text.bytes().all(|byte| byte.is_ascii_digit());
    match name.trim_start_matches("delete_").split('_').collect::<Vec<_>>()[..] {
        ["base", id, ..] => is_write_id(id),
        ["delta", first, last, ..] => is_write_id(first) && is_write_id(last),
        _ => false,
    }
}
