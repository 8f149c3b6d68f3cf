//! Publishing one file that is a target by itself. It is staged beside its place, under a lock, and then renamed.

use sqarrow_connectors::store::{FileWriter, Location};

use super::access::Ceiling;
use super::lock::Lock;
use super::workspace::Workspace;
use super::{Guard, has_appeared, make_dirs, new_content, new_run_id, remove_if_empty, trash};
use crate::{Error, Replaced, Result};

/// It must end with [`SingleFile::close`]. If it is dropped, the next run clears up.
pub struct SingleFile {
    target: Location,
    parent: Location,
    /// The size of the file that is to be replaced.
    old_bytes: Option<u64>,
    /// What that file, and those whose rows are copied, allow.
    ceiling: Ceiling,
    staging: Location,
    lock: Lock,
    created_parents: Vec<Location>,
}

impl SingleFile {
    /// The size of the target, if it exists. It fails where [`SingleFile::begin`] would refuse it, and changes nothing.
    pub async fn check(target: &Location, replaces: bool) -> Result<Option<u64>> {
        Guard::check_logs(&target.parent().unwrap_or_else(|| target.root())).await?;
        let refuse = |cause: &str, remedy: &str| Err(Error::new(format!("the target {target} {cause}"), remedy));
        match target.entry().await? {
            Some(entry) if entry.is_dir => refuse("is a directory", "end its name with /, or name a file"),
            Some(entry) if !replaces && entry.bytes > 0 => {
                refuse("already exists", "replace it with [[replace]], or name another")
            }
            entry => Ok(entry.map(|entry| entry.bytes)),
        }
    }

    /// The new file will be no more open than the old one, or than the `copied` ones.
    pub async fn begin(target: &Location, replaces: bool, copied: &[Location]) -> Result<Self> {
        // A link stays, and leads to the new file.
        let target = target.real();
        let old_bytes = Self::check(&target, replaces).await?;
        let mut ceiling = Ceiling::default();
        for model in copied.iter().chain(old_bytes.map(|_| &target)) {
            ceiling = ceiling.and_also(&Ceiling::of_input(model).await?);
        }
        let parent = target.parent().unwrap_or_else(|| target.root());
        let (workspace, run) = (Workspace::beside(&target, &parent), new_run_id());
        let created_parents = if target.is_in_object_store() { Vec::new() } else { make_dirs(&parent).await? };
        let lock = match Lock::acquire(&workspace, &run, &target).await {
            Ok(lock) => lock,
            Err(error) => {
                remove_if_empty(&created_parents).await;
                return Err(error);
            }
        };
        let staging = workspace.scratch("staging", &run);
        let file = Self { target, parent, old_bytes, ceiling, staging, lock, created_parents };
        if let Err(error) = file.make_staging(&workspace).await {
            file.close().await;
            return Err(error);
        }
        Ok(file)
    }

    async fn make_staging(&self, workspace: &Workspace) -> Result<()> {
        workspace.recover(false).await?;
        self.staging.make_dir().await?;
        self.ceiling.close(&self.staging).await?;
        Ok(self.directory().make_dir().await?)
    }

    /// The directory in which the file waits, under its own name.
    pub fn directory(&self) -> Location {
        new_content(&self.staging)
    }

    /// Unless it `is_read_back`, an object is uploaded to its place, where it appears with the commit.
    pub async fn create(&self, is_read_back: bool) -> Result<Box<dyn FileWriter>> {
        let staged = self.directory().join(self.target.name());
        Ok(match self.target.is_in_object_store() && !is_read_back {
            true => staged.create_deferred(&self.target).await?,
            false => staged.create().await?,
        })
    }

    pub async fn commit(&self) -> Result<Option<Replaced>> {
        let staged = self.directory().join(self.target.name());
        if let Some(entry) = staged.entry().await? {
            self.ceiling.apply(&staged, &entry).await?;
        }
        if !self.lock.is_still_held().await? || (self.old_bytes.is_none() && self.target.exists().await?) {
            return Err(has_appeared(&self.target));
        }
        let trashed = if self.old_bytes.is_some() { trash::keep_file(&self.target, &self.parent).await? } else { None };
        if let Err(error) = staged.rename_over(&self.target).await {
            if let Some(old) = &trashed {
                old.rename(&self.target).await?;
            }
            return Err(error.into());
        }
        let trash = trashed.as_ref().map(Location::to_string);
        Ok(self.old_bytes.map(|bytes| Replaced { files: 1, bytes, trash }))
    }

    /// Removes what is left of staging, and gives up the lock.
    pub async fn close(self) {
        let tidy = async {
            self.parent.sync_dir().await?;
            self.staging.remove().await?;
            self.lock.release().await
        };
        if let Err(error) = tidy.await {
            log::warn!("clearing up failed, and is left to the next run: {error}");
        }
        remove_if_empty(&self.created_parents).await;
    }
}
