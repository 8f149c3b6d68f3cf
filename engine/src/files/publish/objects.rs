//! Publishing where there is no rename.
//!
//! New files have names that no old one has. They appear first, then the manifest, which is the commit, and the old
//! files go last. So a run that dies is undone or finished by deleting objects alone.

use std::collections::HashSet;

use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::store::Location;

use super::intent::{self, Move};
use super::{NEW, REQUESTS_AT_ONCE, SUCCESS, Workspace, new_content};
use crate::state::manifest;
use crate::{Error, Result};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Intent {
    version: u32,
    /// Of the new manifest. It is committed once the target's has this.
    manifest_crc32: u32,
    added: Vec<String>,
    removed: Vec<String>,
    /// Whether `_SUCCESS` leaves first, and whether one arrives last.
    takes_success: bool,
    gives_success: bool,
}

impl Intent {
    /// `added` and `removed` are files. `moves` are those that a file system would make.
    pub fn new(manifest: &str, added: Vec<String>, mut removed: Vec<String>, moves: &[Move]) -> Self {
        let new: HashSet<_> = added.iter().collect();
        removed.retain(|path| !new.contains(path));
        Self {
            version: VERSION,
            manifest_crc32: crc32fast::hash(manifest.as_bytes()),
            takes_success: moves.contains(&Move::Out(SUCCESS.to_owned())),
            gives_success: moves.contains(&Move::In(SUCCESS.to_owned())),
            added,
            removed,
        }
    }

    pub fn parse(json: &[u8]) -> Result<Self> {
        intent::parse(json, VERSION, |intent: &Self| {
            intent.version == VERSION
                && intent.added.iter().chain(&intent.removed).all(|path| intent::stays_inside(path))
        })
    }

    pub async fn publish(&self, workspace: &Workspace, staging: &Location) -> Result<()> {
        let (target, staged) = (&workspace.directory, new_content(staging));
        workspace.intent().write(serde_json::to_vec(self).map_err(Error::internal)?).await?;
        let bring = |path: &str| {
            let (from, to) = (staged.join(path), target.join(path));
            async move { Ok(from.deliver(&to).await?) }
        };
        let steps = async {
            if self.takes_success {
                target.join(SUCCESS).remove_object().await?;
            }
            all(self.added.iter().map(|path| bring(path)).collect()).await?;
            bring(manifest::FILE_NAME).await
        };
        let outcome = steps.await;
        // Without its manifest this run has been stopped by another, whose intent it now is.
        if outcome.is_err() && !staged.join(manifest::FILE_NAME).exists().await? {
            remove(target, &self.added).await?;
            return outcome;
        }
        let unfinished =
            |error: Error| error.followed_by(format!("the next run to {target} finishes or undoes this one"));
        if self.resolve(target).await.map_err(unfinished)? {
            return Ok(());
        }
        workspace.intent().remove().await?;
        outcome.and(Err(Error::transient(
            format!("another writer has replaced the manifest of {target}"),
            "run the job again",
        )))
    }

    /// Finishes it if it is committed, and returns whether it is. Otherwise undoes it. It may be cut short and repeated.
    pub async fn resolve(&self, target: &Location) -> Result<bool> {
        let is_committed = match target.join(manifest::FILE_NAME).read(1 << 30).await {
            Err(error) if error.kind == ErrorKind::NotFound => false,
            json => crc32fast::hash(&json?) == self.manifest_crc32,
        };
        let (unwanted, has_success) =
            if is_committed { (&self.removed, self.gives_success) } else { (&self.added, self.takes_success) };
        remove(target, unwanted).await?;
        if has_success {
            target.join(SUCCESS).write("").await?;
        }
        Ok(is_committed)
    }
}

/// By exact key. An old object may be named like a directory that now has new files.
async fn remove(target: &Location, paths: &[String]) -> Result<()> {
    all(paths
        .iter()
        .map(|path| target.join(path))
        .map(|object| async move { Ok(object.remove_object().await?) })
        .collect())
    .await
}

/// Deletes the empty objects with which Hadoop has marked these directories.
pub async fn remove_markers(directories: &[Location]) -> Result<()> {
    all(directories.iter().map(remove_marker).collect()).await
}

async fn remove_marker(directory: &Location) -> Result<()> {
    Ok(directory.remove_marker().await?)
}

/// None is dropped half done, since it might then take effect after it has been undone.
async fn all(requests: Vec<impl Future<Output = Result<()>> + Send>) -> Result<()> {
    let outcomes: Vec<_> = stream::iter(requests).buffer_unordered(REQUESTS_AT_ONCE).boxed().collect().await;
    outcomes.into_iter().collect()
}

/// Keeps the run that has this staging directory from committing.
pub async fn stop(staging: &Location) -> Result<()> {
    Ok(staging.join(NEW).join(manifest::FILE_NAME).remove().await?)
}

/// Whether nothing but the machinery of publishing has the target's prefix.
pub async fn is_unused(target: &Location) -> Result<bool> {
    let (workspace, entries) = (Workspace::inside(target), target.list().await?);
    Ok(entries.iter().all(|entry| workspace.owns(&entry.name)))
}
