//! Keeping new files as private as the old ones whose place they take, or that they join.

use std::collections::BTreeSet;

use sqarrow_connectors::store::{Access, Acl, Entry, Location};

use super::tree::{self, Tree};
use crate::Result;

const GROUP: u32 = 0o070;
const OTHERS: u32 = 0o007;

/// The most that something new may allow.
#[derive(Clone)]
pub struct Ceiling {
    mode: u32,
    /// The old groups whose rights differ from everyone else's.
    groups: BTreeSet<String>,
    /// The different ACLs of the old ones, with `None` for those that have none. Two are enough to know.
    acls: Vec<Option<Acl>>,
}

/// Who cannot be given the rights that they had.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ShutOut {
    Group,
    AllButOwner,
}

impl Default for Ceiling {
    fn default() -> Self {
        Self { mode: 0o777, groups: BTreeSet::new(), acls: Vec::new() }
    }
}

impl Ceiling {
    /// What all of these allow, if there are any.
    pub fn of<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Option<Self> {
        let mut all = entries.into_iter().filter_map(|entry| entry.access.as_ref()).peekable();
        all.peek()?;
        Some(all.fold(Self::default(), |ceiling, access| ceiling.and(access.mode, &access.group).and_acl(&access.acl)))
    }

    /// For a file whose directory has no old ones. A partition's directory may be all that keeps its files private.
    pub fn of_table(old: &Tree) -> Self {
        let entries = || old.entries().map(|(_, entry)| entry);
        let files = Self::of(entries().filter(|entry| is_data(entry))).unwrap_or_default();
        let partitions = entries().filter(|entry| tree::is_partition(entry)).filter_map(|entry| entry.access.as_ref());
        partitions.fold(files, Self::and_directory)
    }

    /// For a copy of what `input` names: a directory, a file, or a glob, for which the directory above it stands.
    pub async fn of_input(input: &Location) -> Result<Self> {
        let mut place = input.clone();
        let entry = loop {
            match (place.entry().await?, place.parent()) {
                (Some(entry), _) => break entry,
                (None, Some(parent)) => place = parent,
                (None, None) => return Ok(Self::default()),
            }
        };
        Ok(match &entry.access {
            Some(access) if entry.is_dir => {
                Self::of_table(&Tree::sample(&place).await?.with_acls(&place).await?).and_directory(access)
            }
            _ => Self::of(&with_acl(&place, Some(entry.clone())).await?).unwrap_or_default(),
        })
    }

    /// Those who cannot enter a directory have no right to its files.
    fn and_directory(self, access: &Access) -> Self {
        self.and(0o700 | ((access.mode & 0o011) * 7), &access.group)
    }

    pub fn and_also(mut self, other: &Self) -> Self {
        self.mode &= other.mode;
        self.groups.extend(other.groups.iter().cloned());
        other.acls.iter().fold(self, Self::and_acl)
    }

    fn and_acl(mut self, acl: &Option<Acl>) -> Self {
        if self.acls.len() < 2 && !self.acls.contains(acl) {
            self.acls.push(acl.clone());
        }
        self
    }

    fn has_acls(&self) -> bool {
        self.acls.iter().any(Option::is_some)
    }

    fn and(mut self, mode: u32, group: &str) -> Self {
        self.mode &= mode;
        if (mode & GROUP) >> 3 != mode & OTHERS {
            self.groups.insert(group.to_owned());
        }
        self
    }

    /// Takes from the staged `entry`, which is at `location`, each right that the old ones do not give.
    /// Returns who has lost a right by that.
    pub async fn apply(&self, location: &Location, entry: &Entry) -> Result<Option<ShutOut>> {
        let Some(Access { mode, group, acl }) = &entry.access else { return Ok(None) };
        // Its owner must still be able to read a file, and to fill a directory.
        let mut wanted = mode & (self.mode | if entry.is_dir { 0o7700 } else { 0o400 });
        let has_group = match Vec::from_iter(&self.groups)[..] {
            [] => true,
            [old] => old == group || location.set_group(old).await.is_ok(),
            _ => false,
        };
        let with_group = wanted;
        if !has_group {
            let common = wanted & (wanted >> 3) & OTHERS;
            wanted = (wanted & !(GROUP | OTHERS)) | (common << 3) | common;
        }
        let is_copied = match &self.acls[..] {
            [Some(old)] if *old != Acl::Unread => location.set_acl(old).await.is_ok(),
            _ => false,
        };
        let mut shut_out = (wanted != with_group).then_some(ShutOut::Group);
        // Without an ACL, the old mask would become the group's right, and those who were denied by name would be let in.
        if self.has_acls() && !is_copied && wanted & (GROUP | OTHERS) != 0 && !has_acl(location, acl).await? {
            (wanted, shut_out) = (wanted & !(GROUP | OTHERS), Some(ShutOut::AllButOwner));
        }
        if wanted != *mode || is_copied {
            location.set_mode(wanted).await?;
        }
        Ok(shut_out)
    }

    pub fn groups(&self) -> impl Iterator<Item = &str> {
        self.groups.iter().map(String::as_str)
    }

    /// Closes a staging directory to all but those who could clear up after its run, and may read the old rows.
    pub async fn close(&self, staging: &Location) -> Result<()> {
        let Some(Access { mode, group, acl }) = staging.entry().await?.and_then(|entry| entry.access) else {
            return Ok(());
        };
        let has_group =
            self.groups.iter().all(|old| *old == group) && (!self.has_acls() || has_acl(staging, &acl).await?);
        let is_open_to = |class: &u32| has_group && mode & class & 0o222 != 0 && self.mode & class & 0o444 != 0;
        let open: u32 = [GROUP, OTHERS].into_iter().filter(is_open_to).sum();
        match staging.set_mode(mode & (0o7700 | open)).await {
            // Some file systems have no modes.
            Err(_) if has_group && mode & 0o044 & !self.mode == 0 => Ok(()),
            set => Ok(set?),
        }
    }
}

/// Takes from a directory each right that the directory `model` does not give.
pub async fn narrow_to(directory: &Location, model: &Location) -> Result<()> {
    match (directory.entry().await?, Ceiling::of(&with_acl(model, model.entry().await?).await?)) {
        (Some(entry), Some(ceiling)) => ceiling.apply(directory, &entry).await.map(drop),
        _ => Ok(()),
    }
}

async fn has_acl(location: &Location, listed: &Option<Acl>) -> Result<bool> {
    Ok(if *listed == Some(Acl::Unread) { location.acl().await?.is_some() } else { listed.is_some() })
}

async fn with_acl(location: &Location, mut entry: Option<Entry>) -> Result<Option<Entry>> {
    if let Some(access) = entry.as_mut().and_then(|entry| entry.access.as_mut()).filter(|access| access.acl.is_some()) {
        access.acl = location.acl().await?;
    }
    Ok(entry)
}

pub fn is_data(entry: &Entry) -> bool {
    !entry.is_dir && !tree::is_hidden(&entry.name)
}
