//! What leaves a target that exists, and what arrives in it.
//!
//! Files move one by one, never in their directories: in staging they must not lie under their real names. So the
//! target, and each partition that stays, keeps its group, mode and ACLs.

use std::collections::{BTreeSet, HashMap, HashSet};

use futures::future::try_join_all;
use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::hive::partition_path;
use sqarrow_connectors::store::{Entry, Location};

use super::access::{self, Ceiling, ShutOut};
use super::contents::{self, Owner};
use super::intent::Move;
use super::tree::{self, Tree};
use super::{REQUESTS_AT_ONCE, SUCCESS};
use crate::state::manifest;
use crate::{Error, IfExists, Replaced, Result};

/// The marker leaves first and arrives last, so a reader that waits for it never sees a mixture.
const MARKERS: [&str; 2] = [SUCCESS, manifest::FILE_NAME];

/// Paths are from the target. The markers are not among them.
#[derive(Default)]
pub struct Changes {
    pub files_out: Vec<String>,
    /// The outermost of those that the replace empties and does not fill.
    directories_out: Vec<String>,
    /// Every directory within what is replaced.
    pub replaced_directories: Vec<String>,
    /// Outermost first.
    directories_in: Vec<String>,
    files_in: Vec<String>,
    pub replaced: Replaced,
    /// What the target holds where something changes.
    old: Tree,
    new: Tree,
}

impl Changes {
    /// For a target that does not exist.
    pub async fn of_new_target(staged: &Location) -> Result<Self> {
        Ok(Self { new: Tree::walk(staged, "", |_, _| true).await?, ..Self::default() })
    }

    /// `removed` leave it whatever else does.
    pub async fn plan(
        target: &Location,
        staged: &Location,
        if_exists: IfExists,
        owner: Owner,
        removed: &[String],
    ) -> Result<Self> {
        let mut changes = Self { files_out: removed.to_vec(), ..Self::of_new_target(staged).await? };
        let scopes = match if_exists {
            IfExists::Replace => vec![String::new()],
            _ => changes.follow_partitions(target, if_exists == IfExists::ReplacePartitions).await?,
        };
        for scope in scopes {
            let mut old = contents::survey(target, &scope, owner).await?;
            changes.take_out(target, &scope, &old);
            changes.old.0.append(&mut old.0);
        }
        changes.old = std::mem::take(&mut changes.old).with_acls(target).await?;
        changes.files_out.sort();
        changes.files_out.dedup();
        changes.bring_in(target)?;
        Ok(changes)
    }

    /// Lists the old directories that get new entries. Returns those that are replaced.
    async fn follow_partitions(&mut self, target: &Location, replaces: bool) -> Result<Vec<String>> {
        let (mut scopes, mut pending) = (Vec::new(), vec![(String::new(), String::new())]);
        while let Some((directory, old_directory)) = pending.pop() {
            let new = self.new.of(&directory);
            if replaces && !directory.is_empty() && new.iter().any(|entry| !entry.is_dir) {
                scopes.push(old_directory);
                continue;
            }
            // Other writers escape more characters than Hive does, so one partition may have several names.
            let staged_as: HashMap<_, _> =
                new.iter().filter_map(|entry| Some((partition_path::parse(&entry.name)?, &entry.name))).collect();
            let old = target.join(&old_directory).list().await?;
            for entry in old.iter().filter(|entry| entry.is_dir) {
                let twin = partition_path::parse(&entry.name).and_then(|partition| staged_as.get(&partition));
                if let Some(name) = twin.filter(|name| replaces || ***name == entry.name) {
                    pending.push((format!("{directory}{name}/"), format!("{old_directory}{}/", entry.name)));
                }
            }
            self.old.0.insert(old_directory, old);
        }
        Ok(scopes)
    }

    fn take_out(&mut self, target: &Location, scope: &str, old: &Tree) {
        self.replaced.count(target, old);
        for (directory, entry) in old.entries() {
            let path = format!("{directory}{}", entry.name);
            if contents::stays(target, directory, &entry.name) || MARKERS.contains(&path.as_str()) {
                continue;
            }
            if !entry.is_dir || entry.is_link {
                self.files_out.push(path);
                continue;
            }
            if !self.new.has(&format!("{path}/")) && (directory == scope || self.new.has(directory)) {
                self.directories_out.push(path.clone());
            }
            self.replaced_directories.push(path);
        }
    }

    fn bring_in(&mut self, target: &Location) -> Result<()> {
        let leaving: HashSet<_> = self.files_out.iter().collect();
        for (directory, entry) in self.new.entries() {
            let path = format!("{directory}{}", entry.name);
            match self.old.find(directory, &entry.name).filter(|_| !leaving.contains(&path)) {
                _ if MARKERS.contains(&path.as_str()) => {}
                None if entry.is_dir => self.directories_in.push(path),
                None => self.files_in.push(path),
                Some(old) if old.is_dir && entry.is_dir => {}
                Some(_) => {
                    let cause = format!("{} has appeared meanwhile", target.join(&path));
                    return Err(Error::transient(cause, "run the job again"));
                }
            }
        }
        Ok(())
    }

    /// Narrows each staged file to the old ones of its directory, or if there are none to those of the `table`,
    /// and to the `inputs` that it is a copy of.
    pub async fn restrict_files(&self, staged: &Location, table: &Ceiling, inputs: &Ceiling) -> Result<()> {
        let markers = staged.list().await?;
        let (mut shut_out, mut is_private) = (BTreeSet::new(), false);
        for (directory, entries) in &self.new.0 {
            let own = Ceiling::of(self.old.of(directory).iter().filter(|entry| access::is_data(entry)));
            let ceiling = &own.unwrap_or_else(|| table.clone()).and_also(inputs);
            // The top is listed again, since the manifest has been written meanwhile.
            let entries = if directory.is_empty() { &markers } else { entries };
            let files: Vec<_> = entries.iter().filter(|entry| !entry.is_dir).collect();
            for batch in files.chunks(REQUESTS_AT_ONCE) {
                let mut requests = Vec::new();
                for entry in batch {
                    requests.push(restrict(ceiling, staged.join(directory).join(&entry.name), entry));
                }
                let outcomes = try_join_all(requests).await?;
                is_private |= outcomes.contains(&Some(ShutOut::AllButOwner));
                if outcomes.contains(&Some(ShutOut::Group)) {
                    shut_out.extend(ceiling.groups().map(str::to_owned));
                }
            }
        }
        if is_private {
            log::warn!(
                "the old files have no one ACL that the new ones can be given, so only their owner can read those; put \
                 a default ACL on the directory"
            );
        }
        if !shut_out.is_empty() {
            let groups = Vec::from_iter(shut_out).join(", ");
            log::warn!(
                "new files cannot be given the old ones' group ({groups}), so no group gets its rights; run as a member \
                 of it, or give the directory that group"
            );
        }
        Ok(())
    }

    /// What the partitions that were there allow, and so the most that a new one may.
    pub fn partition_ceiling(&self) -> Option<Ceiling> {
        Ceiling::of(self.old.entries().map(|(_, entry)| entry).filter(|entry| tree::is_partition(entry)))
    }

    /// All renames, with the markers' around those of the data. An old `_SUCCESS` stays if the run adds files and no marker.
    pub fn moves(&self, new_success: bool, if_exists: IfExists) -> Vec<Move> {
        let stays = |marker: &str| marker == SUCCESS && !new_success && if_exists != IfExists::Replace;
        let markers = MARKERS.into_iter().filter(|marker| !stays(marker) && self.old.find("", marker).is_some());
        let mut moves: Vec<_> = markers.map(|marker| Move::Out(marker.to_owned())).collect();
        moves.extend(self.files_out.iter().chain(&self.directories_out).cloned().map(Move::Out));
        moves.extend(self.directories_in.iter().cloned().map(Move::Directory));
        moves.extend(self.files_in.iter().cloned().map(Move::In));
        moves.push(Move::In(manifest::FILE_NAME.to_owned()));
        moves.extend(new_success.then(|| Move::In(SUCCESS.to_owned())));
        moves
    }
}

async fn restrict(ceiling: &Ceiling, location: Location, entry: &Entry) -> Result<Option<ShutOut>> {
    ceiling.apply(&location, entry).await
}

/// Gives the staged files their real names, so that their directory can become a new target in one rename.
pub async fn reveal(staged: &Location) -> Result<()> {
    let stored = Tree::walk(&staged.clone().undisguised(), "", |_, _| true).await?;
    let real = Tree::walk(staged, "", |_, _| true).await?;
    let mut files = Vec::new();
    for (directory, entry) in real.entries().filter(|(directory, entry)| stored.find(directory, &entry.name).is_none())
    {
        files.push(staged.join(directory).join(&entry.name));
    }
    for batch in files.chunks(REQUESTS_AT_ONCE) {
        try_join_all(batch.iter().map(reveal_file).collect::<Vec<_>>()).await?;
    }
    // The directory's own rename must not outlast these in a loss of power.
    for directory in real.0.keys() {
        staged.join(directory).sync_dir().await?;
    }
    Ok(())
}

/// Disguises the files of a staging directory that is taken over. Its run may have died while it revealed them.
pub async fn conceal(staged: &Location) -> Result<()> {
    let plain = staged.clone().undisguised();
    let stored = Tree::walk(&plain, "", |_, _| true).await?;
    for (directory, entry) in stored.entries().filter(|(_, entry)| access::is_data(entry)) {
        let path = format!("{directory}{}", entry.name);
        match plain.join(&path).rename(&staged.join(&path)).await {
            // Of two tries at one file neither can be trusted, so its split is read again.
            Err(error) if error.kind == ErrorKind::AlreadyExists => staged.join(&path).remove().await?,
            renamed => renamed?,
        }
    }
    Ok(())
}

async fn reveal_file(file: &Location) -> Result<()> {
    Ok(file.rename(&file.clone().undisguised()).await?)
}
