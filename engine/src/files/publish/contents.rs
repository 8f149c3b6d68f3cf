//! Whether what lies in a directory is one data set, and so may be removed.

use sqarrow_connectors::hive::partition_path;
use sqarrow_connectors::store::loaders::{self, FileKind};
use sqarrow_connectors::store::{Entry, Location};

use super::SUCCESS;
use super::governed::{LogCheck, Purpose};
use super::tree::{self, Tree};
use super::workspace::{PREFIX, Workspace};
use crate::state::manifest;
use crate::{Error, Result};

/// They belong to the file system, whose top the target may be, and a replace leaves them.
const OF_FILE_SYSTEM: [&str; 3] = ["lost+found", ".Trash", ".snapshot"];

/// What says that the files of a directory belong together.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Owner {
    /// Only their names.
    #[default]
    Unknown,
    /// The Metastore does. `LOAD DATA` keeps a file's name, and each partition may have been loaded by itself.
    HiveTable,
}

/// Whether an entry of the target stays, whatever is replaced.
pub fn stays(target: &Location, directory: &str, name: &str) -> bool {
    directory.is_empty() && (Workspace::inside(target).owns(name) || OF_FILE_SYSTEM.contains(&name))
}

/// All that lies in `scope`, which is the target (empty) or a partition of it. It fails unless that is one data set.
pub async fn survey(target: &Location, scope: &str, owner: Owner) -> Result<Tree> {
    let enters = |directory: &str, entry: &Entry| {
        let is_loaders = tree::is_partition(entry) || loaders::is_data_directory(&entry.name);
        !entry.is_link && (is_loaders || is_scratch(directory) || loaders::is_scratch_directory(&entry.name))
    };
    let tree = Tree::walk(target, scope, enters).await?;
    LogCheck::new(Purpose::Write).tree(target, &tree).await?;
    let found = obstacle(target, scope, &tree, owner).await?.or_else(|| stray_in_scratch(scope, &tree));
    match found.or_else(|| separate_partition(scope, &tree).filter(|_| owner == Owner::Unknown)) {
        Some(obstacle) => Err(refusal(&target.join(scope), &obstacle)),
        None => Ok(tree),
    }
}

/// Whether a manifest or `_SUCCESS` shows that one job wrote the directory as a whole.
pub fn is_marked(tree: &Tree) -> bool {
    [manifest::FILE_NAME, SUCCESS].iter().any(|marker| tree.find("", marker).is_some())
}

/// Refuses partitions that may each be a data set of their own. They are one if the run makes such partitions itself, if a
/// job has written to the top, or if their files are named after one job.
pub fn check_partitioning(target: &Location, tree: &Tree, columns: &[String]) -> Result<()> {
    if is_marked(tree) {
        return Ok(());
    }
    let is_other = |name: &str| {
        partition_path::parse(name)
            .is_some_and(|(column, _)| !columns.iter().any(|own| own.eq_ignore_ascii_case(&column)))
    };
    let is_whole = tree.find("", "_metadata").is_some()
        || tree
            .of("")
            .iter()
            .any(|entry| !entry.is_dir && loaders::file_kind(&entry.name, entry.bytes) == FileKind::Part);
    let mut first = None;
    for (directory, entry) in tree.entries().filter(|(directory, entry)| is_data(directory, entry)) {
        let partition: Vec<_> = directory.split('/').filter(|name| is_other(name)).collect();
        if partition.is_empty() {
            continue;
        }
        // Sqoop's `--append` leaves no `_SUCCESS` to know its target by.
        if loaders::is_task_file(&entry.name) {
            return Err(refusal(target, &loaded_by_itself(directory)));
        }
        let job = loaders::job_of(&entry.name);
        let (place, their_partition, their_job) =
            first.get_or_insert_with(|| (directory, partition.clone(), job.clone()));
        if !is_whole && partition != *their_partition && (job.is_none() || job != *their_job) {
            return Err(Error::new(
                format!(
                    "{target} is not replaced, because `{place}` and `{directory}` may have been loaded one by one"
                ),
                "name one of them, or check the path for an unset variable; if they are one data set, partition the new \
                 rows alike with [[partition-by]], or put an empty file _SUCCESS beside them",
            ));
        }
    }
    Ok(())
}

/// Whether some of the directory's files may be delimited text, to judge by their names.
pub async fn may_hold_text(target: &Location) -> Result<bool> {
    let is_text = |name: &str| matches!(loaders::format_of(name), None | Some("csv" | "tsv" | "txt" | "dat" | "tbl"));
    Ok(Tree::sample(target)
        .await?
        .entries()
        .any(|(directory, entry)| is_data(directory, entry) && is_text(&entry.name)))
}

fn is_data(directory: &str, entry: &Entry) -> bool {
    !entry.is_dir && !is_scratch(directory) && !tree::is_hidden(&entry.name) && !entry.name.ends_with("_$folder$")
}

fn refusal(directory: &Location, obstacle: &str) -> Error {
    Error::new(
        format!("{directory} is not replaced, because it holds {obstacle}"),
        "name the directory of this one data set, or move that away first; check the path for an unset variable",
    )
}

fn loaded_by_itself(directory: &str) -> String {
    format!("`{directory}`, a data set that was loaded by itself")
}

/// A job that writes partitions gives them one format, and puts `_SUCCESS` only at the top.
fn separate_partition(scope: &str, tree: &Tree) -> Option<String> {
    let mut first = None;
    for (directory, entry) in tree.entries().filter(|(directory, _)| *directory != scope && !is_scratch(directory)) {
        let directory = &directory[scope.len()..];
        if entry.name == SUCCESS {
            return Some(loaded_by_itself(directory));
        }
        if let Some(format) = loaders::format_of(&entry.name).filter(|_| !entry.is_dir && !tree::is_hidden(&entry.name))
        {
            let (place, theirs) = *first.get_or_insert((directory, format));
            if place != directory && theirs != format {
                return Some(format!(
                    "{format} in `{directory}` and {theirs} in `{place}`, which seem to be different data sets"
                ));
            }
        }
    }
    None
}

fn stray_in_scratch(scope: &str, tree: &Tree) -> Option<String> {
    let (directory, entry) = tree.entries().find(|(directory, entry)| {
        let directory = directory.trim_end_matches('/');
        let (above, name) = directory.rsplit_once('/').unwrap_or(("", directory));
        !is_scratch(above) && !loaders::belongs_in(name, &entry.name)
    })?;
    Some(format!("`{}{}`, which no loader writes", &directory[scope.len()..], entry.name))
}

fn is_scratch(directory: &str) -> bool {
    directory.split('/').any(loaders::is_scratch_directory)
}

async fn obstacle(target: &Location, scope: &str, tree: &Tree, owner: Owner) -> Result<Option<String>> {
    let is_judged =
        |(directory, entry): &(&str, &Entry)| !is_scratch(directory) && !stays(target, directory, &entry.name);
    let entries: Vec<_> = tree.entries().filter(is_judged).collect();
    let foreign = |path: &str| Ok(Some(format!("`{path}`, which no loader writes")));
    let (mut link, mut has_data) = (None, false);
    // The first file of a directory, and the words that all others there must share.
    let mut first: Option<(&str, &str, FileKind)> = None;
    for (directory, entry) in entries {
        let (name, path) = (entry.name.as_str(), format!("{}{}", &directory[scope.len()..], entry.name));
        if entry.is_dir && entry.is_link && !tree::is_partition(entry) {
            link = Some(path);
        } else if entry.is_dir {
            let is_known = entry.is_link || tree.has(&format!("{directory}{name}/"));
            if !is_known && has_files(&target.join(directory).join(name)).await? {
                return Ok(Some(format!("`{path}/`, which is no partition, and may be another data set")));
            }
        } else if name.starts_with(PREFIX) {
            let is_own = directory == scope || owner == Owner::HiveTable;
            if Workspace::inside(target).owns(name) && !directory.is_empty() {
                return Ok(Some(format!("`{path}`, the work of another run")));
            } else if !is_own && name == manifest::FILE_NAME {
                return Ok(Some(loaded_by_itself(&directory[scope.len()..])));
            }
        } else {
            let kind = loaders::file_kind(name, entry.bytes);
            has_data |= kind != FileKind::Marker;
            match (kind, &first) {
                (FileKind::Marker, _) => {}
                (FileKind::Foreign, _) => return foreign(&path),
                _ if owner == Owner::HiveTable && !tree::is_hidden(name) => {}
                (FileKind::Unclear, _) => return foreign(&path),
                (kind, Some((place, other, theirs))) if *place == directory => {
                    if kind != *theirs {
                        return Ok(Some(format!("`{path}` beside `{other}`, which seem to be of different data sets")));
                    }
                }
                (kind, _) => first = Some((directory, name, kind)),
            }
        }
    }
    // A link beside a table's files goes, and what it leads to stays. Links alone are someone's index of directories.
    link.filter(|_| !has_data).map_or(Ok(None), |path| foreign(&path))
}

async fn has_files(directory: &Location) -> Result<bool> {
    let mut pending = vec![directory.clone()];
    while let Some(directory) = pending.pop() {
        for entry in directory.list().await? {
            if !entry.is_dir || entry.is_link {
                return Ok(true);
            }
            pending.push(directory.join(&entry.name));
        }
    }
    Ok(false)
}
