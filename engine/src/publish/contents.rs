//! Whether what lies in a directory is one data set, and so may be removed.

use sqarrow_connectors::store::{Entry, Location};

use super::governed::{LogCheck, Purpose};
use super::loaders::{self, FileKind};
use super::tree::{self, Tree};
use super::workspace::{PREFIX, Workspace};
use crate::{Error, Result, manifest};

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
    match obstacle(target, scope, &tree, owner).await? {
        Some(obstacle) => Err(Error::new(
            format!("{} is not replaced, because it holds {obstacle}", target.join(scope)),
            "name the directory of this one data set, or move that away first; check the path for an unset variable",
        )),
        None => Ok(tree),
    }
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
                return Ok(Some(format!("`{}`, a data set that was imported by itself", &directory[scope.len()..])));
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
