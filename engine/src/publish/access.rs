//! Keeping new files as private as the old ones whose place they take, or that they join.

use std::collections::BTreeSet;

use sqarrow_connectors::store::{Access, Entry, Location};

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
}

impl Default for Ceiling {
    fn default() -> Self {
        Self { mode: 0o777, groups: BTreeSet::new() }
    }
}

impl Ceiling {
    /// What all of these allow, if there are any.
    pub fn of<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Option<Self> {
        let mut all = entries.into_iter().filter_map(|entry| entry.access.as_ref()).peekable();
        all.peek()?;
        Some(all.fold(Self::default(), |ceiling, access| ceiling.and(access.mode, &access.group)))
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
            Some(access) if entry.is_dir => Self::of_table(&Tree::sample(&place).await?).and_directory(access),
            _ => Self::of([&entry]).unwrap_or_default(),
        })
    }

    /// Those who cannot enter a directory have no right to its files.
    fn and_directory(self, access: &Access) -> Self {
        self.and(0o700 | ((access.mode & 0o011) * 7), &access.group)
    }

    pub fn and_also(mut self, other: &Self) -> Self {
        self.mode &= other.mode;
        self.groups.extend(other.groups.iter().cloned());
        self
    }

    fn and(mut self, mode: u32, group: &str) -> Self {
        self.mode &= mode;
        if (mode & GROUP) >> 3 != mode & OTHERS {
            self.groups.insert(group.to_owned());
        }
        self
    }

    /// Takes from the staged `entry`, which is at `location`, each right that the old ones do not give.
    /// Returns whether the old group has lost a right by that.
    pub async fn apply(&self, location: &Location, entry: &Entry) -> Result<bool> {
        let Some(Access { mode, group }) = &entry.access else { return Ok(false) };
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
        if wanted != *mode {
            location.set_mode(wanted).await?;
        }
        Ok(wanted != with_group)
    }

    pub fn groups(&self) -> impl Iterator<Item = &str> {
        self.groups.iter().map(String::as_str)
    }

    /// Closes a staging directory to all but those who could clear up after its run, and may read the old rows.
    pub async fn close(&self, staging: &Location) -> Result<()> {
        let Some(Access { mode, group }) = staging.entry().await?.and_then(|entry| entry.access) else { return Ok(()) };
        let has_group = self.groups.iter().all(|old| *old == group);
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
    match (directory.entry().await?, Ceiling::of(&model.entry().await?)) {
        (Some(entry), Some(ceiling)) => ceiling.apply(directory, &entry).await.map(drop),
        _ => Ok(()),
    }
}

pub fn is_data(entry: &Entry) -> bool {
    !entry.is_dir && !tree::is_hidden(&entry.name)
}
