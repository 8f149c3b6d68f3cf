//! Saying what a replace removes.

use sqarrow_connectors::store::Location;

use super::tree::{self, Tree};
use super::{Guard, Publication, contents};
use crate::{IfExists, Replaced, Result};

const NAMES_SHOWN: usize = 10;

impl Replaced {
    pub(super) fn count(&mut self, target: &Location, old: &Tree) {
        for (_, bytes) in data_files(target, old, "") {
            self.files += 1;
            self.bytes += bytes;
        }
    }
}

/// The paths and sizes of those at or below `scope`.
fn data_files<'a>(target: &'a Location, old: &'a Tree, scope: &'a str) -> impl Iterator<Item = (String, u64)> {
    let files = old.entries().filter(move |(directory, entry)| {
        !entry.is_dir && directory.starts_with(scope) && !contents::stays(target, directory, &entry.name)
    });
    let is_visible = |path: &str| path.split('/').all(|name| !tree::is_hidden(name) || name.contains('='));
    files
        .map(|(directory, entry)| (format!("{directory}{}", entry.name), entry.bytes))
        .filter(move |(path, _)| is_visible(path))
}

/// The lines of a dry run that say what would go. It fails where the run would be refused.
pub async fn explain(target: &Location, if_exists: IfExists, guard: &Guard<'_>) -> Result<String> {
    let Some(old) = Publication::survey(target, if_exists, guard).await? else { return Ok(String::new()) };
    let scope = match (if_exists, &guard.partition) {
        (IfExists::Replace, _) => "",
        (IfExists::ReplacePartitions, Some(partition)) => partition,
        (IfExists::ReplacePartitions, None) => {
            return Ok("Removes: the old files of each partition that gets rows\n".to_owned());
        }
        _ => return Ok(String::new()),
    };
    let files: Vec<_> = data_files(target, &old, scope).collect();
    let bytes: u64 = files.iter().map(|(_, bytes)| bytes).sum();
    let fate = if target.has_trash().await? { ", to the trash" } else { "" };
    let plural = if files.len() == 1 { "" } else { "s" };
    let mut lines = vec![format!("Removes: {} file{plural} of {bytes} bytes{fate}", files.len())];
    lines.extend(files.iter().take(NAMES_SHOWN).map(|(path, _)| format!("  {path}")));
    lines.extend((files.len() > NAMES_SHOWN).then(|| format!("  and {} more", files.len() - NAMES_SHOWN)));
    Ok(lines.join("\n") + "\n")
}
