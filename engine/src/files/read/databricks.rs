//! Databricks' commit markers, by which its readers pass over the files of a write that failed or was overwritten.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;

use super::Listed;
use crate::{Error, Result};

const STARTED: &str = "_started_";
const COMMITTED: &str = "_committed_";
const MAX_MARKER_BYTES: u64 = 64 << 20;

#[derive(Deserialize)]
struct Commit {
    #[serde(default)]
    removed: HashSet<String>,
}

/// Refuses a file that Databricks would not read. With no such file, the directory is an ordinary one.
pub async fn check_committed(files: &[Listed]) -> Result<()> {
    let mut by_directory = BTreeMap::<_, Vec<_>>::new();
    for Listed { location, .. } in files {
        if let Some(write) = write_of(location.name()) {
            by_directory.entry(location.join("..").to_string()).or_default().push((location, write));
        }
    }
    for files in by_directory.into_values() {
        let directory = files[0].0.join("..");
        let names: HashSet<_> = directory.list().await?.into_iter().map(|entry| entry.name).collect();
        let mut removed = HashSet::new();
        for marker in names.iter().filter(|name| name.starts_with(COMMITTED)).map(|name| directory.join(name)) {
            let commit: Commit = serde_json::from_slice(&marker.read(MAX_MARKER_BYTES).await?).map_err(|error| {
                Error::data(format!("{marker} is not a whole commit of Databricks: {error}"), "wait for its writer")
            })?;
            removed.extend(commit.removed);
        }
        for (file, write) in files {
            let has = |marker: &str| names.contains(&format!("{marker}{write}"));
            if removed.contains(file.name()) || (has(STARTED) && !has(COMMITTED)) {
                return Err(Error::data(
                    format!("{file} is of a write that Databricks has not committed, or has since replaced"),
                    "wait for its writer, or have Databricks remove it with VACUUM",
                ));
            }
        }
    }
    Ok(())
}

/// The 42 of `part-00000-tid-42-UUID-1-c000.parquet`.
fn write_of(name: &str) -> Option<&str> {
    let (write, _) = name.split_once("-tid-")?.1.split_once('-')?;
    Some(write).filter(|write| write.bytes().all(|byte| byte.is_ascii_digit()))
}
