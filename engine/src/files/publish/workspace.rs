//! Where a target's lock, intent and staging directories lie, and clearing up after runs that died there.

use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::store::Location;

use super::intent::Intent;
use super::{RESUME, moves, new_content, objects, trash};
use crate::{Error, Fault, Result};

pub const PREFIX: &str = ".sqarrow-";
pub const INTENT: &str = ".sqarrow-intent";
/// Entries that belong to one run, and are named `KIND-RUN`.
const SCRATCH_KINDS: [&str; 5] = ["staging", "abandoned", "lock", "stale", "intent"];

/// Whether a directory is known to have no workspace in it.
pub async fn is_tidy(directory: &Location) -> bool {
    directory.list().await.is_ok_and(|entries| entries.iter().all(|entry| !entry.name.contains(PREFIX)))
}

/// The notes that an earlier run has kept for this target, as far as can be told without its lock.
pub async fn kept_notes(target: &Location) -> Option<Location> {
    let workspace = match target.exists().await.ok()? {
        true => Workspace::inside(target),
        false => Workspace::beside(target, &target.parent()?),
    };
    let (entries, staging) = (workspace.directory.list().await.ok()?, workspace.scratch("staging", ""));
    let kept = entries.iter().find(|entry| entry.name.starts_with(staging.name()))?;
    Some(workspace.directory.join(&kept.name).join(RESUME))
}

/// Inside a target that exists, and otherwise beside it: a rename cannot cross an encryption zone.
pub struct Workspace {
    pub directory: Location,
    prefix: String,
}

impl Workspace {
    pub fn inside(target: &Location) -> Self {
        Self { directory: target.clone(), prefix: PREFIX.to_owned() }
    }

    pub fn beside(target: &Location, parent: &Location) -> Self {
        let name = match target.name() {
            short if short.len() <= 128 => short.to_owned(),
            long => format!("{:08x}", crc32fast::hash(long.as_bytes())),
        };
        Self { directory: parent.clone(), prefix: format!(".{name}{PREFIX}") }
    }

    pub fn lock(&self) -> Location {
        self.directory.join(&format!("{}lock", self.prefix))
    }

    pub fn intent(&self) -> Location {
        self.directory.join(&format!("{}intent", self.prefix))
    }

    pub fn scratch(&self, kind: &str, run: &str) -> Location {
        self.directory.join(&format!("{}{kind}-{run}", self.prefix))
    }

    /// Whether an entry is the machinery of publishing, which a replace does not move.
    pub fn owns(&self, name: &str) -> bool {
        name.strip_prefix(&self.prefix).is_some_and(|rest| SCRATCH_KINDS.iter().any(|kind| rest.starts_with(kind)))
    }

    pub async fn has_leftovers(&self) -> Result<bool> {
        Ok(self.lock().exists().await? || self.intent().exists().await?)
    }

    /// For the holder of the lock. Stops earlier runs from publishing, resolves their intent, and removes their files.
    /// If asked, it spares and returns a staging directory that can be resumed.
    pub async fn recover(&self, keeps_resumable: bool) -> Result<Option<Location>> {
        let staging_prefix = format!("{}staging-", self.prefix);
        let mut leftovers = Vec::new();
        for entry in self.directory.list().await? {
            let mut location = self.directory.join(&entry.name);
            match entry.name.strip_prefix(&staging_prefix) {
                Some(_) if location.is_in_object_store() => objects::stop(&location).await?,
                Some(run) => {
                    let abandoned = self.scratch("abandoned", run);
                    location.rename(&abandoned).await?;
                    location = abandoned;
                }
                None => {}
            }
            if self.owns(&entry.name) && ![self.lock().name(), self.intent().name()].contains(&entry.name.as_str()) {
                leftovers.push((location, entry.is_dir));
            }
        }
        let is_published = self.resolve_intent().await?;
        let mut kept = None;
        for (leftover, is_dir) in leftovers {
            let is_resumable = is_dir && !is_published && leftover.join(RESUME).exists().await?;
            if is_resumable && keeps_resumable && kept.is_none() {
                if !leftover.is_in_object_store() {
                    moves::conceal(&new_content(&leftover)).await?;
                }
                kept = Some(leftover);
                continue;
            }
            if is_resumable && !keeps_resumable {
                log::warn!("the splits that an earlier run kept for [[resume]] are discarded");
            }
            leftover.remove().await?;
        }
        Ok(kept)
    }

    /// Returns whether there was one, and it had been carried out.
    async fn resolve_intent(&self) -> Result<bool> {
        let file = self.intent();
        let json = match file.read(1 << 30).await {
            Err(error) if error.kind == ErrorKind::NotFound => return Ok(false),
            json => json?,
        };
        let unreadable = |error: Error| error.during(format_args!("cannot read {file}"));
        let is_published = if self.directory.is_in_object_store() {
            objects::Intent::parse(&json).map_err(unreadable)?.resolve(&self.directory).await?
        } else {
            let intent = Intent::parse(&json).map_err(unreadable)?;
            let staging = self.scratch("abandoned", &intent.run);
            if !staging.exists().await? {
                return Err(Error::new(
                    format!("a run died while it published {}, and its staging directory is gone", self.directory),
                    format!("the directory may be incomplete: check it, then remove {file}"),
                )
                .with_fault(Fault::Other));
            }
            let is_published = intent.resolve(&self.directory, &staging).await?;
            if is_published {
                trash::keep(&intent, &self.directory, &staging).await;
            }
            is_published
        };
        if !is_published {
            log::warn!("a run died while it published {}; its changes have been undone", self.directory);
        }
        file.remove().await?;
        Ok(is_published)
    }
}
