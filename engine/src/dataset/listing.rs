//! The data files under a directory, a file or a glob.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sqarrow_connectors::store::{Entry, Location};

use crate::manifest::{self, Manifest};
use crate::sink::partition_path;
use crate::{Engine, Error, Result, publish};

/// A link that leads to its own parent would otherwise be followed for ever.
const MAX_DEPTH: usize = 32;
const MAX_ALTERNATIVES: usize = 10_000;

#[derive(Clone)]
pub struct Listed {
    pub location: Location,
    pub bytes: u64,
    /// From the given or matched path.
    pub relative: String,
    /// From the directory of its table, as a manifest has it.
    pub in_table: String,
    /// Those below the given or matched path, outermost first.
    pub partitions: Vec<(String, Option<String>)>,
    /// That of the table it belongs to.
    pub manifest: Option<Arc<Manifest>>,
}

impl Listed {
    /// The manifest's entry for it, unless it has been replaced since.
    pub fn recorded(&self) -> Option<&manifest::File> {
        self.entry().filter(|file| file.bytes == self.bytes)
    }

    /// The manifest's entry of the same name.
    pub fn entry(&self) -> Option<&manifest::File> {
        let files = &self.manifest.as_ref()?.files;
        files.get(files.binary_search_by(|file| file.path.cmp(&self.in_table)).ok()?)
    }

    /// Empty, or ending in `/`.
    pub fn directory(&self) -> &str {
        &self.relative[..self.relative.rfind('/').map_or(0, |slash| slash + 1)]
    }
}

/// A file on its way to a worker. Its manifest lists no other.
#[derive(Serialize, Deserialize)]
pub struct SentFile {
    uri: String,
    bytes: u64,
    relative: String,
    in_table: String,
    partitions: Vec<(String, Option<String>)>,
    manifest: Option<Manifest>,
    hive_table: Option<String>,
}

impl SentFile {
    pub fn of(listed: &Listed) -> Self {
        let Listed { location, bytes, relative, in_table, partitions, manifest } = listed.clone();
        let hive_table = manifest.as_ref().and_then(|manifest| manifest.hive_table.clone());
        let manifest = manifest.map(|manifest| manifest.with_files(listed.entry().cloned().into_iter().collect()));
        Self { uri: location.to_string(), bytes, relative, in_table, partitions, manifest, hive_table }
    }

    pub fn into_listed(self, engine: &Engine) -> Result<Listed> {
        let Self { uri, bytes, relative, in_table, partitions, manifest, hive_table } = self;
        let manifest = manifest.map(|manifest| Arc::new(Manifest { hive_table, ..manifest }));
        Ok(Listed { location: engine.stores.resolve(&uri)?, bytes, relative, in_table, partitions, manifest })
    }
}

#[derive(Clone, Default)]
pub struct Listing {
    pub files: Vec<Listed>,
    /// The first one found.
    pub manifest: Option<Arc<Manifest>>,
    /// Whether it is of the very directory that has the manifest.
    pub is_whole_table: bool,
    /// Subdirectories that are not partitions.
    other_directories: Vec<Location>,
}

impl Listing {
    /// A path that exists is taken as it is, and any other as a glob.
    pub async fn of(path: &Location) -> Result<Self> {
        let mut roots = Vec::new();
        match path.entry().await? {
            Some(entry) => roots.push((path.clone(), entry)),
            None => {
                for pattern in alternatives(path.path())? {
                    roots.extend(matches(path, &pattern).await?);
                }
            }
        }
        roots.sort_by(|(a, _), (b, _)| a.path().cmp(b.path()));
        roots.dedup_by(|(a, _), (b, _)| a.path() == b.path());
        if roots.is_empty() {
            return Err(Error::new(format!("{path} does not exist, and matches nothing"), "check the path"));
        }
        let mut listing = Self::default();
        let mut known: Option<(String, Option<Arc<Manifest>>)> = None;
        for (root, entry) in roots {
            let table = table_directory(&root, entry.is_dir);
            if known.as_ref().is_none_or(|(directory, _)| directory != table.path()) {
                known = Some((table.path().to_owned(), settled_manifest(&table).await?));
            }
            listing.is_whole_table = table.path() == path.path();
            let file_bytes = (!entry.is_dir).then_some(entry.bytes);
            listing.add(&root, &table, file_bytes, known.as_ref().and_then(|(_, manifest)| manifest.clone())).await?;
        }
        match listing.other_directories.first() {
            Some(other) => Err(Error::new(
                format!("{other} is a directory, and not named as a partition is, with COLUMN=VALUE"),
                "name the directory that has the files, or use a glob such as 'DIR/*'",
            )),
            None => Ok(listing),
        }
    }

    pub fn of_files(files: Vec<Listed>) -> Self {
        Self { manifest: files.iter().find_map(|listed| listed.manifest.clone()), files, ..Self::default() }
    }

    /// The rows of the files that the manifest lists, and that are not there.
    pub fn rows_gone(&self) -> u64 {
        let listed: u64 = self.manifest.iter().flat_map(|manifest| &manifest.files).map(|file| file.rows).sum();
        listed.saturating_sub(self.files.iter().filter_map(Listed::entry).map(|file| file.rows).sum())
    }

    /// For the holder of its lock.
    pub async fn of_directory(directory: &Location) -> Result<Self> {
        Self::described_by(directory, Manifest::read(directory).await?).await
    }

    pub async fn described_by(directory: &Location, manifest: Option<Manifest>) -> Result<Self> {
        let mut listing = Self::default();
        listing.add(directory, directory, None, manifest.map(Arc::new)).await?;
        Ok(listing)
    }

    async fn add(
        &mut self,
        root: &Location,
        table: &Location,
        file_bytes: Option<u64>,
        manifest: Option<Arc<Manifest>>,
    ) -> Result<()> {
        self.manifest = self.manifest.take().or(manifest.clone());
        let (is_dir, bytes) = (file_bytes.is_none(), file_bytes.unwrap_or(0));
        let relative = if is_dir { String::new() } else { root.name().to_owned() };
        let mut pending = vec![(
            Listed {
                location: root.clone(),
                bytes,
                relative,
                in_table: String::new(),
                partitions: Vec::new(),
                manifest,
            },
            is_dir,
        )];
        while let Some((listed, is_dir)) = pending.pop() {
            if !is_dir {
                let in_table = listed.location.path()[table.path().len()..].trim_start_matches('/').to_owned();
                self.files.push(Listed { in_table, ..listed });
                continue;
            }
            for entry in listed.location.list().await?.into_iter().rev().filter(|entry| !is_hidden(&entry.name)) {
                let mut child =
                    Listed { location: listed.location.join(&entry.name), bytes: entry.bytes, ..listed.clone() };
                child.relative += &entry.name;
                match partition_path::parse(&entry.name).filter(|_| listed.partitions.len() < MAX_DEPTH) {
                    _ if !entry.is_dir => pending.push((child, false)),
                    Some(partition) => {
                        child.partitions.push(partition);
                        child.relative.push('/');
                        pending.push((child, true));
                    }
                    None => self.other_directories.push(child.location),
                }
            }
        }
        Ok(())
    }
}

/// hadoop-lzo keeps an index beside each file.
fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '_']) || name.ends_with(".lzo.index")
}

/// Where the manifest of a file or a partition would be.
fn table_directory(path: &Location, is_dir: bool) -> Location {
    let mut directory = if is_dir { path.clone() } else { path.join("..") };
    while partition_path::parse(directory.name()).is_some() {
        directory = directory.join("..");
    }
    directory
}

async fn settled_manifest(directory: &Location) -> Result<Option<Arc<Manifest>>> {
    if directory.join(publish::INTENT).exists().await? {
        return Err(Error::transient(
            format!("{directory} may be incomplete: a run is publishing it, or died while it did"),
            "try again; after a crash, the next import to that directory repairs it",
        ));
    }
    Ok(Manifest::read(directory).await?.map(Arc::new))
}

/// Expands `{a,b}`, which Hadoop's globs have.
fn alternatives(pattern: &str) -> Result<Vec<String>> {
    let (mut pending, mut expanded) = (vec![pattern.to_owned()], Vec::new());
    while let Some(pattern) = pending.pop() {
        let braces = pattern.rfind('{').and_then(|open| Some((open, open + pattern[open..].find('}')?)));
        match braces {
            Some((open, close)) => pending.extend(
                pattern[open + 1..close]
                    .split(',')
                    .map(|choice| format!("{}{choice}{}", &pattern[..open], &pattern[close + 1..])),
            ),
            None => expanded.push(pattern),
        }
        if expanded.len() > MAX_ALTERNATIVES {
            return Err(Error::new("the glob has more than 10,000 alternatives", "use `*` in place of the braces"));
        }
    }
    Ok(expanded)
}

/// `anywhere` only names the store.
async fn matches(anywhere: &Location, pattern: &str) -> Result<Vec<(Location, Entry)>> {
    let mut candidates = vec![anywhere.root()];
    for name in pattern.split('/').filter(|name| !name.is_empty()) {
        let Some(glob) = glob::Pattern::new(&name.replace("[^", "[!")).ok().filter(|_| name.contains(['*', '?', '[']))
        else {
            candidates = candidates.iter().map(|parent| parent.join(name)).collect();
            continue;
        };
        for parent in std::mem::take(&mut candidates) {
            if parent.entry().await?.is_some_and(|entry| entry.is_dir) {
                let entries = parent
                    .list()
                    .await?
                    .into_iter()
                    .filter(|entry| !is_hidden(&entry.name) && glob.matches(&entry.name));
                candidates.extend(entries.map(|entry| parent.join(&entry.name)));
            }
        }
    }
    let mut found = Vec::new();
    for candidate in candidates {
        found.extend(candidate.entry().await?.map(|entry| (candidate, entry)));
    }
    Ok(found)
}
