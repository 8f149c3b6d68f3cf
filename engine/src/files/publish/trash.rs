//! Moving replaced files to the HDFS trash, where `hdfs dfs -rm` would put them.

use std::collections::{BTreeSet, HashSet};

use futures::future::try_join_all;
use sqarrow_connectors::store::Location;

use super::intent::Intent;
use super::{REQUESTS_AT_ONCE, make_dirs, remove_if_empty};
use crate::Result;

const TRASH: &str = ".Trash";

/// Takes the old files of a finished intent from its staging. Returns where they are, if there is a trash.
/// If none will have them they are left to be deleted, as Hive does.
pub async fn keep(intent: &Intent, target: &Location, staging: &Location) -> Option<Location> {
    try_to_keep(intent, target, staging).await.unwrap_or_else(|error| {
        log::warn!("the replaced files of {target} cannot go to the trash, and are deleted: {error}");
        None
    })
}

/// Moves a file that is about to be replaced to the trash, if there is one. Returns where it is.
pub async fn keep_file(file: &Location, parent: &Location) -> Result<Option<Location>> {
    let Some(home) = file.cluster_home() else { return Ok(None) };
    if !parent.has_trash().await? {
        return Ok(None);
    }
    let place = move_to(&home.join(TRASH), parent, parent, &[(file.name().to_owned(), file.name())]).await?;
    Ok(Some(place.join(file.name())))
}

async fn try_to_keep(intent: &Intent, target: &Location, staging: &Location) -> Result<Option<Location>> {
    let Some(home) = target.cluster_home().filter(|_| intent.uses_trash) else { return Ok(None) };
    let present: HashSet<_> =
        staging.list().await?.into_iter().filter(|entry| !entry.is_dir).map(|entry| entry.name).collect();
    let files: Vec<_> = intent.old_entries().filter(|(name, _)| present.contains(name)).collect();
    if files.is_empty() {
        return Ok(None);
    }
    let mut outcome = move_to(&home.join(TRASH), target, staging, &files).await;
    // A rename cannot leave an encryption zone, so each has a trash of its own at its top.
    let above: Vec<_> = std::iter::successors(Some(target.clone()), Location::parent).collect();
    for zone in above.iter().filter(|zone| zone.path() != home.path()) {
        if outcome.is_err() && zone.join(TRASH).exists().await.unwrap_or(false) {
            outcome = move_to(&zone.join(TRASH).join(home.name()), target, staging, &files).await;
        }
    }
    outcome.map(Some)
}

/// `files` are names in staging, each with its path in the target.
async fn move_to(
    trash: &Location,
    target: &Location,
    staging: &Location,
    files: &[(String, &str)],
) -> Result<Location> {
    if !make_dirs(trash).await?.is_empty() {
        trash.set_mode(0o700).await?;
    }
    let mut place = trash.join("Current").join(target.path());
    if place.exists().await? {
        place = trash.join("Current").join(&format!("{}{}", target.path(), jiff::Timestamp::now().as_millisecond()));
    }
    let mut created = make_dirs(&place).await?;
    let parents = files.iter().flat_map(|(_, path)| path.match_indices('/').map(|(end, _)| &path[..end]));
    let parents: BTreeSet<_> = parents.collect();
    for parent in parents {
        place.join(parent).make_dir().await?;
        created.push(place.join(parent));
    }
    for batch in files.chunks(REQUESTS_AT_ONCE) {
        let renames: Vec<_> = batch.iter().map(|(name, path)| rename(staging.join(name), place.join(path))).collect();
        if let Err(error) = try_join_all(renames).await {
            remove_if_empty(&created).await;
            return Err(error);
        }
    }
    Ok(place)
}

async fn rename(from: Location, to: Location) -> Result<()> {
    Ok(from.rename(&to).await?)
}
