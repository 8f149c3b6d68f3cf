//! The listings of a directory and of those below it.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::hive::partition_path;
use sqarrow_connectors::store::{Acl, Entry, Location};

use super::REQUESTS_AT_ONCE;
use crate::Result;

/// How many directories stand for a table whose partitions may be very many.
const SAMPLE: usize = 16;

/// Each directory's entries, by its path from the root. That is empty, or ends in `/`.
#[derive(Default)]
pub struct Tree(pub BTreeMap<String, Vec<Entry>>);

impl Tree {
    /// Lists `start`, and each directory below it for which `enters` holds, given its parent's path.
    pub async fn walk(root: &Location, start: &str, enters: impl Fn(&str, &Entry) -> bool) -> Result<Self> {
        let (mut tree, mut pending) = (Self::default(), vec![start.to_owned()]);
        while !pending.is_empty() {
            let batch = pending.split_off(pending.len().saturating_sub(REQUESTS_AT_ONCE));
            let lists: Vec<_> = batch.iter().map(|directory| list(root.join(directory))).collect();
            for (directory, entries) in batch.into_iter().zip(try_join_all(lists).await?) {
                let below = entries.iter().filter(|entry| entry.is_dir && enters(&directory, entry));
                pending.extend(below.map(|entry| format!("{directory}{}/", entry.name)));
                tree.0.insert(directory, entries);
            }
        }
        Ok(tree)
    }

    /// The root, and its last few partitions.
    pub async fn sample(root: &Location) -> Result<Self> {
        let (mut tree, mut pending) = (Self::default(), vec![String::new()]);
        while tree.0.len() < SAMPLE
            && let Some(directory) = pending.pop()
        {
            let entries = list(root.join(&directory)).await?;
            let below = entries.iter().filter(|entry| is_partition(entry));
            pending.extend(below.map(|entry| format!("{directory}{}/", entry.name)));
            tree.0.insert(directory, entries);
        }
        Ok(tree)
    }

    /// Reads the ACLs that the listings do not show.
    pub async fn with_acls(mut self, root: &Location) -> Result<Self> {
        let mut unread = Vec::new();
        for (directory, entries) in &mut self.0 {
            for entry in entries.iter_mut().filter(|entry| is_partition(entry) || !is_hidden(&entry.name)) {
                if let Some(access) = entry.access.as_mut().filter(|access| access.acl == Some(Acl::Unread)) {
                    unread.push((root.join(directory).join(&entry.name), &mut access.acl));
                }
            }
        }
        for batch in unread.chunks_mut(REQUESTS_AT_ONCE) {
            let mut requests = Vec::new();
            for (location, acl) in batch {
                requests.push(read_acl(location, acl));
            }
            try_join_all(requests).await?;
        }
        Ok(self)
    }

    /// Each entry with its directory, parents first.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.0.iter().flat_map(|(directory, entries)| entries.iter().map(move |entry| (directory.as_str(), entry)))
    }

    pub fn of(&self, directory: &str) -> &[Entry] {
        self.0.get(directory).map_or(&[], Vec::as_slice)
    }

    pub fn find(&self, directory: &str, name: &str) -> Option<&Entry> {
        let entries = self.of(directory);
        entries.get(entries.binary_search_by(|entry| entry.name.as_str().cmp(name)).ok()?)
    }

    pub fn has(&self, directory: &str) -> bool {
        self.0.contains_key(directory)
    }
}

pub fn is_partition(entry: &Entry) -> bool {
    entry.is_dir && !entry.name.starts_with('.') && partition_path::parse(&entry.name).is_some()
}

/// Hadoop's readers pass over such a name.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '_'])
}

/// Another run may have taken the directory away since its parent was listed.
async fn list(directory: Location) -> Result<Vec<Entry>> {
    match directory.list().await {
        Err(error) if error.kind == ErrorKind::NotFound => Ok(Vec::new()),
        entries => Ok(entries?),
    }
}

async fn read_acl(location: &Location, acl: &mut Option<Acl>) -> Result<()> {
    match location.acl().await {
        Err(error) if error.kind == ErrorKind::NotFound => *acl = None,
        read => *acl = read?,
    }
    Ok(())
}
