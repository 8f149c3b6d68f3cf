//! Making a run's files appear all at once, or not at all.
//!
//! Files are written to a hidden staging directory, under a lock. A new target is that directory, renamed. An
//! existing one takes several renames, which are first written down as an [`intent`]. A store
//! with no rename has steps of its own, in [`objects`]. No publication begins until its [`Guard`] has passed the target.

mod access;
mod contents;
pub mod governed;
mod guard;
mod intent;
mod lock;
mod moves;
mod objects;
mod parents;
mod replaced;
mod single;
mod stamp;
mod trash;
mod tree;
mod workspace;

use std::collections::{BTreeSet, HashSet};

use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::store::Location;

pub use access::narrow_to;
pub use contents::{Owner, may_hold_text};
pub use guard::Guard;
pub use parents::{make_dirs, remove_if_empty};
pub use replaced::explain;
pub use single::SingleFile;
pub use stamp::Stamp;
pub use workspace::{is_tidy, kept_notes};

use crate::error::RetryScope;
use crate::state::manifest::{self, Manifest};
use crate::{Error, IfExists, Replaced, Result};
use access::Ceiling;
use intent::Intent;
use lock::Lock;
use moves::Changes;
use tree::Tree;
use workspace::{INTENT, Workspace};

const SUCCESS: &str = "_SUCCESS";
/// The directory in staging that has the target's new content.
const NEW: &str = "new";
const INTENT_DRAFT: &str = "intent";
/// The directory in staging that says what a later run may keep of it.
const RESUME: &str = "resume";
const REQUESTS_AT_ONCE: usize = 16;

fn new_content(staging: &Location) -> Location {
    staging.join(NEW).disguising()
}

pub fn new_run_id() -> String {
    format!("{}-{:08x}", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ"), fastrand::u32(..))
}

/// What to do about the files of earlier runs on a target.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leftovers {
    Remove,
    /// Take over a staging directory that was kept, and keep this one if the run fails.
    Resume,
    /// Remove them, but [`is_tidy`] has found none in the parent. To list that for each of many tables is quadratic.
    NoneBeside,
}

/// It must end with [`Publication::commit`] or [`Publication::abort`]. If it is dropped, the next run clears up.
pub struct Publication {
    pub target: Location,
    if_exists: IfExists,
    pub existed: bool,
    /// Files of the target that leave it, by their paths in it.
    pub removed: Vec<String>,
    pub run: String,
    /// Whether staging is taken over from an earlier run, and left for a later one.
    is_resumable: bool,
    owner: Owner,
    keeps_origin: bool,
    /// What the target's old files allow.
    ceiling: Ceiling,
    /// What the files allow that the run copies, if it copies any.
    inherited: Option<Ceiling>,
    workspace: Workspace,
    staging: Location,
    lock: Lock,
    /// Outermost first.
    created_parents: Vec<Location>,
}

impl Publication {
    /// Whether the target exists. It fails where [`Publication::begin`] would refuse it, and changes nothing.
    pub async fn check(target: &Location, if_exists: IfExists, guard: &Guard<'_>) -> Result<bool> {
        Ok(Self::survey(target, if_exists, guard).await?.is_some())
    }

    /// The same, with what the guard has seen of a target that exists.
    async fn survey(target: &Location, if_exists: IfExists, guard: &Guard<'_>) -> Result<Option<Tree>> {
        match Self::exists(target).await? {
            true => guard.check_existing(target, if_exists).await.map(Some),
            false => guard.check_new(target).await.map(|()| None),
        }
    }

    async fn exists(target: &Location) -> Result<bool> {
        let entry = target.entry().await.map_err(|error| Error::from(error).at_most(RetryScope::IfReached))?;
        match entry {
            None => Ok(false),
            Some(_) if target.parent().is_none() => {
                Err(Error::new(format!("the target {target} is the root"), "name a directory"))
            }
            Some(entry) if !entry.is_dir => {
                Err(Error::new(format!("the target {target} already exists, as a file"), "name a directory"))
            }
            Some(_) if target.is_in_object_store() && objects::is_unused(target).await? => Ok(false),
            Some(_) => Ok(true),
        }
    }

    pub async fn begin(target: &Location, if_exists: IfExists, guard: &Guard<'_>, run: &str) -> Result<Self> {
        Self::begin_with(target, if_exists, guard, run, Leftovers::Remove).await
    }

    pub async fn begin_with(
        target: &Location,
        if_exists: IfExists,
        guard: &Guard<'_>,
        run: &str,
        leftovers: Leftovers,
    ) -> Result<Self> {
        let parent = target.parent().unwrap_or_else(|| target.clone());
        let (inside, beside) = (Workspace::inside(target), Workspace::beside(target, &parent));
        let (mut checked, in_object_store) =
            (Self::survey(target, if_exists, guard).await, target.is_in_object_store());
        // What a dead run left is cleared up even where this run will not work. Objects of its own may be all that is there.
        let is_reached = !checked.as_ref().is_err_and(|error| error.retry != RetryScope::Nothing);
        if is_reached && (checked.is_err() || in_object_store) && inside.has_leftovers().await.unwrap_or(false) {
            clear_up(&inside, run, target, true).await?;
            checked = Self::survey(target, if_exists, guard).await;
        }
        if is_reached && !matches!(checked, Ok(None)) && beside.lock().exists().await.unwrap_or(false) {
            let _ = clear_up(&beside, run, target, false).await;
        }
        let old = checked?;
        let existed = old.is_some();
        let created_parents = if existed || in_object_store { Vec::new() } else { make_dirs(&parent).await? };
        let workspace = if existed || in_object_store { inside } else { beside };
        let lock = match Lock::acquire(&workspace, run, target).await {
            Ok(lock) => lock,
            Err(error) => {
                remove_if_empty(&created_parents).await;
                return Err(error);
            }
        };
        // A run that has died since would have left its lock.
        let is_tidy = leftovers == Leftovers::NoneBeside && !existed && !in_object_store && !lock.was_taken_over;
        let staging = workspace.scratch("staging", run);
        let mut publication = Self {
            target: target.clone(),
            if_exists,
            existed,
            removed: Vec::new(),
            run: run.to_owned(),
            is_resumable: leftovers == Leftovers::Resume,
            owner: guard.owner,
            keeps_origin: guard.keeps_origin,
            ceiling: Ceiling::default(),
            inherited: None,
            workspace,
            staging,
            lock,
            created_parents,
        };
        match publication.prepare(is_tidy, old).await {
            Ok(()) => Ok(publication),
            Err(error) => Err(publication.abort(error).await),
        }
    }

    async fn prepare(&mut self, is_tidy: bool, old: Option<Tree>) -> Result<()> {
        let kept = if is_tidy { None } else { self.workspace.recover(self.is_resumable).await? };
        match kept {
            Some(kept) if self.target.is_in_object_store() => self.staging = kept,
            Some(kept) => {
                kept.rename(&self.staging).await?;
                self.staging.join(INTENT_DRAFT).remove().await?;
            }
            None => self.staging.make_dir().await?,
        }
        // No rename will find that another run has published there since the check.
        if self.target.is_in_object_store() {
            self.existed = Self::exists(&self.target).await?;
            if self.existed && self.if_exists == IfExists::Fail {
                return Err(has_appeared(&self.target));
            }
        } else if let Some(old) = old {
            // The files that a dead run had taken out are back by now.
            let is_stale = self.lock.was_taken_over || old.find("", INTENT).is_some();
            let old = if is_stale { Tree::sample(&self.target).await? } else { old };
            self.ceiling = Ceiling::of_table(&old.with_acls(&self.target).await?);
            self.ceiling.close(&self.staging).await?;
        }
        Ok(self.directory().make_dir().await?)
    }

    /// Keeps the new files as private as those at `input`, whose rows they will have.
    pub async fn inherit_access(&mut self, input: &Location) -> Result<()> {
        let ceiling = Ceiling::of_input(input).await?.and_also(&self.inherited.take().unwrap_or_default());
        self.inherited.insert(ceiling).close(&self.staging).await
    }

    /// Where the run writes. Its files are stored under [other names](Location::disguising) until they are published.
    pub fn directory(&self) -> Location {
        new_content(&self.staging)
    }

    /// Where a resumable run notes its plan, and each split that is finished.
    pub fn notes(&self) -> Location {
        self.staging.join(RESUME)
    }

    /// In an object store, what makes the names of this run's files differ from all others.
    pub fn tag(&self) -> Option<String> {
        self.target.is_in_object_store().then(|| self.run.clone())
    }

    /// Where a run that does not read its files back may upload them at once.
    pub fn deferring(&self) -> Option<Location> {
        Some(self.target.clone()).filter(Location::is_in_object_store)
    }

    /// `manifest` lists the new files. Those of `earlier` that stay are added to it.
    pub async fn commit(
        self,
        manifest: Manifest,
        earlier: Vec<manifest::File>,
        success_marker: bool,
    ) -> Result<Option<Replaced>> {
        match self.publish(manifest, earlier, success_marker).await {
            Ok(changes) => {
                self.finish(&changes).await;
                Ok(Some(changes.replaced).filter(|replaced| replaced.files > 0))
            }
            // It may have worked after all, and an append must not be made twice.
            Err(error) => Err(self.abort(error.at_most(RetryScope::Nothing)).await),
        }
    }

    async fn publish(
        &self,
        mut manifest: Manifest,
        mut earlier: Vec<manifest::File>,
        success_marker: bool,
    ) -> Result<Changes> {
        let staged = self.directory();
        let mut changes = Changes::default();
        if self.existed {
            let origin = manifest.last_run.as_mut().and_then(|run| run.origin.as_mut());
            match origin.filter(|_| self.keeps_origin) {
                Some(origin) if self.replaces() => origin.check(&self.target).await?,
                Some(origin) => origin.note_others(&self.target).await,
                None => {}
            }
            // It looks at what is to go once more, since the run may have taken hours.
            changes = Changes::plan(&self.target, &staged, self.if_exists, self.owner, &self.removed).await?;
        }
        let leaving: HashSet<_> = changes.files_out.iter().collect();
        earlier.retain(|file| !leaving.contains(&file.path));
        let new_files: Vec<_> = manifest.files.iter().map(|file| file.path.clone()).collect();
        manifest.files.extend(earlier);
        manifest.files.sort_by(|a, b| a.path.cmp(&b.path));
        let json = manifest.to_json()?;
        staged.join(manifest::FILE_NAME).write(json.clone()).await?;
        if success_marker {
            staged.join(SUCCESS).write("").await?;
        }
        staged.sync_dir().await?;
        if !self.lock.is_still_held().await? {
            return Err(self.taken_over());
        }
        if self.target.is_in_object_store() {
            // Its uploads are about to be spent.
            self.notes().remove().await?;
            let delivered =
                manifest.cursors.iter().filter(|cursor| cursor.run == self.run).flat_map(|cursor| cursor.new_files());
            let added = new_files.into_iter().chain(delivered.cloned()).collect();
            let moves = changes.moves(success_marker, self.if_exists);
            let intent = objects::Intent::new(&json, added, changes.files_out.clone(), &moves);
            intent.publish(&self.workspace, &self.staging).await?;
        } else if self.existed {
            let mut intent = Intent::new(&self.run, changes.moves(success_marker, self.if_exists));
            intent.uses_trash = self.replaces() && changes.replaced.files > 0 && self.target.has_trash().await?;
            changes.restrict_files(&staged, &self.ceiling, &self.inherited.clone().unwrap_or_default()).await?;
            self.make_new_directories(&intent, changes.partition_ceiling()).await?;
            self.move_all(&intent).await?;
            let trash = trash::keep(&intent, &self.target, &self.staging).await;
            changes.replaced.trash = trash.as_ref().map(Location::to_string);
        } else {
            if let Some(inherited) = &self.inherited {
                Changes::of_new_target(&staged).await?.restrict_files(&staged, &self.ceiling, inherited).await?;
            }
            moves::reveal(&staged).await?;
            match staged.undisguised().rename(&self.target).await {
                Err(error) if error.kind == ErrorKind::AlreadyExists => return Err(has_appeared(&self.target)),
                renamed => renamed?,
            }
        }
        Ok(changes)
    }

    fn replaces(&self) -> bool {
        matches!(self.if_exists, IfExists::Replace | IfExists::ReplacePartitions)
    }

    async fn make_new_directories(&self, intent: &Intent, ceiling: Option<Ceiling>) -> Result<()> {
        for directory in intent.new_directories(&self.target, &self.staging) {
            directory.make_dir().await?;
            if let Some(ceiling) = &ceiling
                && let Some(entry) = directory.entry().await?
            {
                ceiling.apply(&directory, &entry).await?;
            }
        }
        // An undo takes a directory that is not there for one that has moved.
        Ok(self.staging.sync_dir().await?)
    }

    async fn move_all(&self, intent: &Intent) -> Result<()> {
        let draft = self.staging.join(INTENT_DRAFT);
        draft.write(serde_json::to_vec(intent).map_err(Error::internal)?).await?;
        draft.rename(&self.workspace.intent()).await?;
        self.target.sync_dir().await?;
        let Err(error) = intent.carry_out(&self.target, &self.staging).await else { return Ok(()) };
        // Without its staging this run has been stopped by another, whose intent it now is.
        if self.staging.exists().await? {
            if intent.resolve(&self.target, &self.staging).await? {
                return Ok(());
            }
            self.workspace.intent().remove().await?;
        }
        Err(error)
    }

    fn taken_over(&self) -> Error {
        Error::transient(
            format!("another run has taken over the lock on {}", self.target),
            "run the job again after it",
        )
    }

    /// The data is published, so whatever fails here is only untidy.
    async fn finish(self, changes: &Changes) {
        let tidy = async {
            self.workspace.directory.sync_dir().await?;
            self.workspace.intent().remove().await?;
            self.staging.remove().await?;
            if self.target.is_in_object_store() {
                let marked: Vec<_> = changes.replaced_directories.iter().map(|path| self.target.join(path)).collect();
                objects::remove_markers(&marked).await?;
            }
            let parents = self.removed.iter().flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..end]));
            let partitions: Vec<_> =
                parents.collect::<BTreeSet<_>>().iter().map(|path| self.target.join(path)).collect();
            remove_if_empty(&partitions).await;
            self.lock.release().await
        };
        if let Err(error) = tidy.await {
            log::warn!("the result is published, but clearing up failed, and is left to the next run: {error}");
        }
    }

    /// Leaves the target as it was, and returns the reason.
    pub async fn abort(self, reason: Error) -> Error {
        if self.lock.is_still_held().await.is_ok_and(|is_held| !is_held) {
            return self.taken_over();
        }
        let may_keep = self.is_resumable && !reason.is_in_staging;
        // Notes that cannot be listed now may be there all the same.
        let is_kept = may_keep
            && self
                .notes()
                .list()
                .await
                .map_or_else(|error| error.kind != ErrorKind::NotFound, |notes| notes.len() > 1);
        let tidy = async {
            // An intent that could not be undone needs its staging, which has the old files.
            if is_kept {
                log::info!("The finished splits are kept in {}, and the same command does the rest.", self.staging);
            } else if !self.workspace.intent().exists().await? {
                // Renamed first, as a write that is still under way could otherwise add a file during the removal.
                let abandoned = self.workspace.scratch("abandoned", &self.run);
                if !self.target.is_in_object_store() {
                    let _ = self.staging.rename(&abandoned).await;
                    abandoned.remove().await?;
                }
                self.staging.remove().await?;
            }
            self.lock.release().await
        };
        if let Err(error) = tidy.await {
            log::warn!("clearing up failed, and is left to the next run: {error}");
        }
        remove_if_empty(&self.created_parents).await;
        reason
    }
}

/// The manifest of a target, after what a dead run left there has been finished or undone.
pub async fn recovered_manifest(target: &Location) -> Result<Option<Manifest>> {
    let inside = Workspace::inside(target);
    if inside.intent().exists().await? {
        clear_up(&inside, &new_run_id(), target, true).await?;
    }
    Manifest::read(target).await
}

async fn clear_up(workspace: &Workspace, run: &str, target: &Location, keeps_resumable: bool) -> Result<()> {
    let lock = Lock::acquire(workspace, run, target).await?;
    let recovered = workspace.recover(keeps_resumable).await.map(drop);
    lock.release().await.and(recovered)
}

fn has_appeared(target: &Location) -> Error {
    Error::new(format!("the target {target} already exists"), "another run has made it meanwhile; name another")
}
