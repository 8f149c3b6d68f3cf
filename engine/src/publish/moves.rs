//! The renames that bring staged files into a target that exists.

use std::collections::{HashMap, HashSet};

use sqarrow_connectors::store::Location;

use super::intent::Move;
use super::{SUCCESS, Workspace};
use crate::sink::partition_path;
use crate::{Error, IfExists, Result, manifest};

/// The marker leaves first and arrives last, so a reader that waits for it never sees a mixture.
const MARKERS: [&str; 2] = [SUCCESS, manifest::FILE_NAME];

/// The moves of data alone. The target itself never moves, and so keeps its group, mode and ACLs.
pub async fn of_data(
    target: &Location,
    staged: &Location,
    if_exists: IfExists,
    removed: &[String],
) -> Result<Vec<Move>> {
    let workspace = Workspace::inside(target);
    let (mut outs, mut ins): (Vec<_>, _) = (removed.iter().cloned().map(Move::Out).collect(), Vec::new());
    let removed: HashSet<_> = removed.iter().collect();
    let mut directories = vec![(String::new(), String::new())];
    while let Some((directory, old_directory)) = directories.pop() {
        let is_root = directory.is_empty();
        let is_data = |name: &str| !(is_root && (MARKERS.contains(&name) || workspace.owns(name)));
        let mut new = staged.join(&directory).list().await?;
        let mut old = target.join(&old_directory).list().await?;
        new.retain(|entry| is_data(&entry.name));
        old.retain(|entry| is_data(&entry.name) && !removed.contains(&format!("{old_directory}{}", entry.name)));
        let is_replaced = match if_exists {
            IfExists::ReplacePartitions => !is_root && new.iter().any(|entry| !entry.is_dir),
            policy => policy == IfExists::Replace,
        };
        if is_replaced {
            outs.extend(old.drain(..).map(|entry| Move::Out(format!("{old_directory}{}", entry.name))));
        }
        // Other writers escape more characters than Hive does, so one partition may have several names.
        let staged_as: HashMap<_, _> =
            new.iter().filter_map(|entry| Some((partition_path::parse(&entry.name)?, &entry.name))).collect();
        for entry in old.iter().filter(|entry| entry.is_dir && if_exists == IfExists::ReplacePartitions) {
            let twin = partition_path::parse(&entry.name).and_then(|partition| staged_as.get(&partition));
            if let Some(name) = twin.filter(|name| ***name != entry.name || directory != old_directory) {
                directories.push((format!("{directory}{name}/"), format!("{old_directory}{}/", entry.name)));
            }
        }
        if directory != old_directory {
            continue;
        }
        let is_dir: HashMap<_, _> = old.into_iter().map(|entry| (entry.name, entry.is_dir)).collect();
        for entry in new {
            let path = format!("{directory}{}", entry.name);
            match is_dir.get(&entry.name) {
                None => ins.push(Move::In(path)),
                Some(true) if entry.is_dir => directories.push((format!("{path}/"), format!("{path}/"))),
                Some(_) => {
                    return Err(Error::transient(
                        format!("{} has appeared meanwhile", target.join(&path)),
                        "run the job again",
                    ));
                }
            }
        }
    }
    Ok([outs, ins].concat())
}

/// Puts the markers' moves around those of the data. An old `_SUCCESS` stays if the run adds files and no marker.
pub async fn with_markers(
    target: &Location,
    data: Vec<Move>,
    new_success: bool,
    if_exists: IfExists,
) -> Result<Vec<Move>> {
    let mut moves = Vec::new();
    for marker in MARKERS {
        let stays = marker == SUCCESS && !new_success && if_exists != IfExists::Replace;
        if !stays && target.join(marker).exists().await? {
            moves.push(Move::Out(marker.to_owned()));
        }
    }
    moves.extend(data);
    moves.push(Move::In(manifest::FILE_NAME.to_owned()));
    moves.extend(new_success.then(|| Move::In(SUCCESS.to_owned())));
    Ok(moves)
}
