//! The data files under a directory, a file or a glob.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use arrow::datatypes::{Fields, SchemaRef};
use serde::{Deserialize, Serialize};
use sqarrow_connectors::hive::partition_path;
use sqarrow_connectors::store::loaders::{is_data_directory, is_query_file};
use sqarrow_connectors::store::{Entry, Location};
use sqarrow_formats::ipc;

use super::{databricks, globs};
use crate::files::publish::Stamp;
use crate::files::publish::governed::{LogCheck, Purpose};
use crate::state::manifest::{self, Manifest};
use crate::{Engine, Error, Format, Result};

/// A link that leads to its own parent would otherwise be followed for ever.
const MAX_DEPTH: usize = 32;
/// How tools end the name of a file that they have not finished, or of a spare copy.
const TEMPORARY: [&str; 18] = [
    "._copying_",
    ".tmp",
    ".temp",
    ".inprogress",
    ".in-progress",
    ".pending",
    ".partial",
    ".filepart",
    ".crdownload",
    ".bak",
    ".backup",
    ".bkp",
    ".orig",
    ".old",
    ".save",
    ".prev",
    ".copy",
    "~",
];

#[derive(Clone)]
pub struct Listed {
    /// It opens only as the file that was listed, so that old and new files of a replace are never read together.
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
    /// The columns that were inferred for it, where its format has no types.
    pub schema: Option<SchemaRef>,
}

impl Listed {
    /// The columns to read it with, if it is of a `format` that has no types: those inferred, or its manifest's.
    pub fn given_schema(&self, format: &Format) -> Option<SchemaRef> {
        self.schema.clone().or_else(|| Some(self.manifest.as_ref().filter(|own| own.is_of(format))?.stored_schema()))
    }

    /// The manifest's entry for it, unless it has been replaced since.
    pub fn recorded(&self) -> Option<&manifest::File> {
        self.entry().filter(|file| file.bytes == self.bytes)
    }

    /// The manifest's entry of the same name.
    pub fn entry(&self) -> Option<&manifest::File> {
        let files = &self.manifest.as_ref()?.files;
        files.get(files.binary_search_by(|file| file.path.cmp(&self.in_table)).ok()?)
    }

    /// The partitions that are not among the file's own `fields`, where polars repeats them.
    pub fn partitions_beside<'a>(&'a self, fields: &'a Fields) -> impl Iterator<Item = &'a (String, Option<String>)> {
        self.partitions.iter().filter(|(name, _)| !fields.iter().any(|field| field.name() == name))
    }

    /// The partitions at or above the given or matched path, outermost first. The Metastore's paths have none.
    pub fn outer_partitions(&self) -> Vec<(String, Option<String>)> {
        if self.manifest.as_ref().is_some_and(|manifest| manifest.hive_table.is_some()) {
            return Vec::new();
        }
        let directories = self.location.path().rsplit('/').skip(1).skip_while(|name| is_of_union(name));
        let mut outer: Vec<_> = directories.map_while(partition_path::parse).collect();
        outer.retain(|(name, _)| self.partitions.iter().all(|(inner, _)| inner != name));
        outer.reverse();
        outer
    }

    /// That of its partition. Empty, or ending in `/`.
    pub fn directory(&self) -> &str {
        let end_of_parent = |path: &str| path.rfind('/').map_or(0, |slash| slash + 1);
        let directory = &self.relative[..end_of_parent(&self.relative)];
        let (parent, name) = directory.split_at(end_of_parent(directory.trim_end_matches('/')));
        if is_of_union(name.trim_end_matches('/')) { parent } else { directory }
    }
}

/// A file on its way to a worker. Its manifest lists no other.
#[derive(Serialize, Deserialize)]
pub struct SentFile {
    uri: String,
    version: Option<String>,
    bytes: u64,
    relative: String,
    in_table: String,
    partitions: Vec<(String, Option<String>)>,
    manifest: Option<Manifest>,
    hive_table: Option<String>,
    /// In Arrow IPC.
    schema: Option<Vec<u8>>,
}

impl SentFile {
    pub fn of(listed: &Listed) -> Self {
        let Listed { location, bytes, relative, in_table, partitions, manifest, schema } = listed.clone();
        let schema = schema.map(|schema| ipc::encode_schema(&schema));
        let hive_table = manifest.as_ref().and_then(|manifest| manifest.hive_table.clone());
        let manifest = manifest.map(|manifest| manifest.with_files(listed.entry().cloned().into_iter().collect()));
        let version = location.pinned_version().map(str::to_owned);
        Self { uri: location.to_string(), version, bytes, relative, in_table, partitions, manifest, hive_table, schema }
    }

    pub fn into_listed(self, engine: &Engine) -> Result<Listed> {
        let Self { uri, version, bytes, relative, in_table, partitions, manifest, hive_table, schema } = self;
        let manifest = manifest.map(|manifest| Arc::new(Manifest { hive_table, ..manifest }));
        let location = version.iter().fold(engine.stores.resolve(&uri)?, |location, version| location.pinned(version));
        let schema = schema.as_deref().map(ipc::decode_schema).transpose()?;
        Ok(Listed { location, bytes, relative, in_table, partitions, manifest, schema })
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
    /// They are not read, but may hold a table's log.
    hidden_directories: Vec<Location>,
    temporary_files: Vec<Location>,
    /// The table's directory, and the path in it of the directory that was named. A glob or a file has none.
    scope: Option<(Location, String)>,
    /// Partitions that were imported by themselves, and so have a manifest of their own.
    nested: Vec<Listing>,
}

impl Listing {
    /// A path that exists is taken as it is, and any other as a glob.
    pub async fn of(path: &Location) -> Result<Self> {
        Self::checked_by(path, &mut LogCheck::new(Purpose::Read)).await
    }

    /// The same, for one of many paths in a table.
    pub async fn checked_by(path: &Location, logs: &mut LogCheck) -> Result<Self> {
        let (mut roots, named) = (Vec::new(), path.entry().await?);
        let mut stamps = BTreeMap::new();
        match named.clone() {
            Some(entry) => roots.push((path.clone(), entry)),
            None => {
                // The matches are a listing too, and must be of the same publication as the files.
                let fixed = path.path().split('/').take_while(|name| !name.contains(['*', '?', '[', '{']));
                let table = table_directory(&path.root().join(&fixed.collect::<Vec<_>>().join("/"))).await?;
                if table.entry().await?.is_some_and(|entry| entry.is_dir) {
                    stamps.insert(table.path().to_owned(), Stamp::take(&table).await?);
                }
                roots = globs::expand(path).await?;
            }
        }
        roots.sort_by(|(a, _), (b, _)| a.path().cmp(b.path()));
        roots.dedup_by(|(a, _), (b, _)| a.path() == b.path());
        if roots.is_empty() {
            return Err(Error::new(format!("{path} does not exist, and matches nothing"), "check the path"));
        }
        let mut listing = Self::default();
        let mut known: Option<(String, Option<Arc<Manifest>>)> = None;
        let mut tables = BTreeMap::new();
        for (root, entry) in roots {
            let directory = if entry.is_dir { root.clone() } else { root.join("..") };
            if !tables.contains_key(directory.path()) {
                tables.insert(directory.path().to_owned(), table_directory(&directory).await?);
            }
            let table = tables[directory.path()].clone();
            logs.path(&table).await?;
            if !entry.is_dir {
                logs.path(&root.real().join("..")).await?;
            }
            if known.as_ref().is_none_or(|(directory, _)| directory != table.path()) {
                if !stamps.contains_key(table.path()) {
                    stamps.insert(table.path().to_owned(), Stamp::take(&table).await?);
                }
                known = Some((table.path().to_owned(), Manifest::read(&table).await?.map(Arc::new)));
            }
            if named.is_none() && !entry.is_dir && is_temporary(&entry.name) {
                listing.temporary_files.push(root.clone());
            }
            if named.is_some() && entry.is_dir {
                listing.scope = Some((table.clone(), root.path()[table.path().len()..].trim_matches('/').to_owned()));
            }
            let root = if entry.is_dir { root } else { root.pinned(&entry.version) };
            listing.is_whole_table = table.path() == path.path();
            let file_bytes = (!entry.is_dir).then_some(entry.bytes);
            let manifest = known.as_ref().and_then(|(_, manifest)| manifest.clone());
            for partition in listing.add(&root, &table, file_bytes, manifest, OwnManifests::Rule).await? {
                listing.add_nested(&partition, Box::pin(Self::checked_by(&partition.location, logs)).await?);
            }
        }
        if !listing.nested.is_empty() {
            listing.files.sort_by(|a, b| a.location.path().cmp(b.location.path()));
        }
        for stamp in stamps.values() {
            stamp.confirm().await?;
        }
        for other in listing.other_directories.iter().chain(&listing.hidden_directories) {
            logs.subdirectory(&other.join(".."), other.name()).await?;
        }
        listing.drop_repeats()?;
        listing.check_job_finished().await?;
        for listed in &listing.files {
            logs.file(&listed.location)?;
        }
        databricks::check_committed(&listing.files).await?;
        if let Some(file) = listing.temporary_files.first() {
            return Err(Error::transient(
                format!("{file} is named like a file that is still being written, or like a spare copy"),
                "wait for its writer, remove or rename it, or name the other files with a glob",
            ));
        }
        match listing.other_directories.first() {
            Some(other) => Err(Error::new(
                format!("{other} is a directory, and not named as a partition is, with COLUMN=VALUE"),
                "name the directory that has the files, or use a glob such as 'DIR/*'",
            )),
            None => Ok(listing),
        }
    }

    /// Links, and patterns that overlap, lead to one file in several ways.
    fn drop_repeats(&mut self) -> Result<()> {
        let values = |listed: &Listed| [listed.outer_partitions(), listed.partitions.clone()].concat();
        let mut places = HashMap::new();
        for listed in std::mem::take(&mut self.files) {
            let place = *places.entry(listed.location.real().to_string()).or_insert(self.files.len());
            match self.files.get(place) {
                None => self.files.push(listed),
                Some(first) if values(first) == values(&listed) => {}
                Some(first) => {
                    return Err(Error::new(
                        format!("{} and {} are one file, in two partitions", first.location, listed.location),
                        "remove the link, or name the files with a glob that leaves it out",
                    ));
                }
            }
        }
        Ok(())
    }

    /// Hadoop's jobs move their files out of `_temporary` one by one, and leave `_SUCCESS` after the last.
    async fn check_job_finished(&self) -> Result<()> {
        for scratch in self.hidden_directories.iter().filter(|directory| directory.name() == "_temporary") {
            let directory = scratch.join("..");
            let is_finished =
                directory.join("_SUCCESS").exists().await? || directory.join(manifest::FILE_NAME).exists().await?;
            if !is_finished && !scratch.files_below().await?.is_empty() {
                return Err(Error::transient(
                    format!(
                        "{scratch} has files, and there is no _SUCCESS, so a job is still writing there, or has died"
                    ),
                    "wait for the job, or run it again; to read only the files that it has finished, use a glob such as 'DIR/*'",
                ));
            }
        }
        Ok(())
    }

    fn add_nested(&mut self, partition: &Listed, nested: Self) {
        self.files.extend(nested.files.iter().map(|listed| Listed {
            relative: partition.relative.clone() + &listed.relative,
            partitions: [&partition.partitions[..], &listed.partitions].concat(),
            ..listed.clone()
        }));
        if self.manifest.is_none() {
            (self.manifest, self.scope, self.is_whole_table) = (nested.manifest.clone(), None, false);
        }
        self.nested.push(nested);
    }

    /// Makes columns of the partitions whose directories a wildcard of `glob` has matched.
    pub fn keep_matched_partitions(&mut self, glob: &Location) {
        let names: Vec<_> = glob.path().split('/').collect();
        let Some(first) = names.iter().position(|name| name.contains(['*', '?', '[', '{'])) else { return };
        for listed in &mut self.files {
            let matched: Vec<_> =
                listed.location.path().split('/').skip(first).filter_map(partition_path::parse).collect();
            let outer = listed.outer_partitions().into_iter().filter(|partition| matched.contains(partition));
            listed.partitions.splice(..0, outer.collect::<Vec<_>>());
        }
    }

    /// Whether a pattern or a name has chosen the files, and not only their directory.
    pub fn is_of_glob(&self) -> bool {
        self.scope.is_none() && self.nested.is_empty()
    }

    pub fn of_files(files: Vec<Listed>) -> Self {
        Self { manifest: files.iter().find_map(|listed| listed.manifest.clone()), files, ..Self::default() }
    }

    /// The rows of the files that the manifest lists, and that are not there.
    pub fn rows_gone(&self) -> u64 {
        let listed: u64 = self.manifest.iter().flat_map(|manifest| &manifest.files).map(|file| file.rows).sum();
        listed.saturating_sub(self.files.iter().filter_map(Listed::entry).map(|file| file.rows).sum())
    }

    /// Refuses a directory that has lost files of its manifest.
    ///
    /// A partition whose directory is gone was dropped, and a directory with only other files was written anew.
    pub async fn check_complete(&self) -> Result<()> {
        for nested in &self.nested {
            Box::pin(nested.check_complete()).await?;
        }
        let (Some((table, scope)), Some(manifest)) = (&self.scope, &self.manifest) else { return Ok(()) };
        fn parent(path: &str) -> &str {
            path.rsplit_once('/').map_or("", |(parent, _)| parent)
        }
        let present: HashSet<_> = self
            .files
            .iter()
            .map(|listed| listed.location.path()[table.path().len()..].trim_start_matches('/'))
            .collect();
        let filled: HashSet<_> = present.iter().map(|path| parent(path)).collect();
        let (kept, gone): (Vec<_>, Vec<_>) =
            manifest.files.iter().partition(|file| present.contains(file.path.as_str()));
        let kept: HashSet<_> = kept.into_iter().map(|file| parent(&file.path)).collect();
        let mut seen = HashSet::new();
        for file in gone {
            let directory = parent(&file.path);
            if file.rows == 0 || !std::path::Path::new(directory).starts_with(scope) || !seen.insert(directory) {
                continue;
            }
            let is_written_anew = filled.contains(directory) || (directory.is_empty() && !filled.is_empty());
            let is_emptied = !is_written_anew && (directory.is_empty() || table.join(directory).exists().await?);
            if kept.contains(directory) || is_emptied {
                return Err(Error::data(
                    format!(
                        "{} is missing, though the manifest lists it with {} row(s)",
                        table.join(&file.path),
                        file.rows
                    ),
                    "restore it, or import again; to read only what is left, name it with a glob such as 'DIR/*'",
                ));
            }
        }
        Ok(())
    }

    /// For the holder of its lock.
    pub async fn of_directory(directory: &Location) -> Result<Self> {
        Self::described_by(directory, Manifest::read(directory).await?).await
    }

    pub async fn described_by(directory: &Location, manifest: Option<Manifest>) -> Result<Self> {
        let mut listing = Self::default();
        listing.add(directory, directory, None, manifest.map(Arc::new), OwnManifests::AreIgnored).await?;
        Ok(listing)
    }

    /// Returns the partitions that it left out, because their own manifests rule.
    async fn add(
        &mut self,
        root: &Location,
        table: &Location,
        file_bytes: Option<u64>,
        manifest: Option<Arc<Manifest>>,
        own_manifests: OwnManifests,
    ) -> Result<Vec<Listed>> {
        let mut left_out = Vec::new();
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
                schema: None,
            },
            is_dir,
        )];
        while let Some((listed, is_dir)) = pending.pop() {
            if !is_dir {
                let in_table = listed.location.path()[table.path().len()..].trim_start_matches('/').to_owned();
                self.files.push(Listed { in_table, ..listed });
                continue;
            }
            let entries = listed.location.list().await?;
            let is_own_table = || entries.iter().any(|entry| Stamp::MARKS.contains(&entry.name.as_str()));
            if own_manifests == OwnManifests::Rule && !listed.partitions.is_empty() && is_own_table() {
                left_out.push(listed);
                continue;
            }
            // Directories that people have numbered may be versions, or values of a column.
            let is_numbered = listed.directory() != listed.relative && !is_data_directory(listed.location.name());
            if is_numbered && !entries.iter().all(|entry| is_hidden(entry) || is_query_file(&entry.name)) {
                self.other_directories.push(listed.location);
                continue;
            }
            for entry in entries.into_iter().rev() {
                if is_hidden(&entry) {
                    self.hidden_directories.extend(entry.is_dir.then(|| listed.location.join(&entry.name)));
                    continue;
                }
                let mut child =
                    Listed { location: listed.location.join(&entry.name), bytes: entry.bytes, ..listed.clone() };
                child.relative += &entry.name;
                match partition_path::parse(&entry.name).filter(|_| listed.partitions.len() < MAX_DEPTH) {
                    _ if !entry.is_dir && is_temporary(&entry.name) => self.temporary_files.push(child.location),
                    _ if !entry.is_dir => {
                        pending.push((Listed { location: child.location.pinned(&entry.version), ..child }, false));
                    }
                    Some(partition) => {
                        child.partitions.push(partition);
                        child.relative.push('/');
                        pending.push((child, true));
                    }
                    None if own_manifests == OwnManifests::Rule
                        && is_of_union(&entry.name)
                        && listed.directory() == listed.relative =>
                    {
                        child.relative.push('/');
                        pending.push((child, true));
                    }
                    None => self.other_directories.push(child.location),
                }
            }
        }
        Ok(left_out)
    }
}

/// What becomes of a manifest in a partition's directory.
#[derive(Clone, Copy, PartialEq)]
enum OwnManifests {
    Rule,
    AreIgnored,
}

/// Whether it is no part of the data.
pub(super) fn is_hidden(Entry { name, is_dir, .. }: &Entry) -> bool {
    // Spark partitions by such columns as `_year`. Hive's unfinished partitions start with `_tmp.`.
    let is_partition = *is_dir && name.split_once('=').is_some_and(|(column, _)| !column.contains('.'));
    // hadoop-lzo keeps an index beside each file, EMR marks a directory with an object beside it, and people keep a schema.
    let is_companion = !is_dir && [".lzo.index", "_$folder$", ".avsc"].iter().any(|end| name.ends_with(end));
    is_companion || (name.starts_with(['.', '_']) && !is_partition)
}

/// Tez leaves each branch of a union in a directory of its own, whose name is `1` or `HIVE_UNION_SUBDIR_1`.
fn is_of_union(name: &str) -> bool {
    let number = name.strip_prefix("HIVE_UNION_SUBDIR_").unwrap_or(name);
    (1..=3).contains(&number.len()) && !number.starts_with('0') && number.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_temporary(name: &str) -> bool {
    let name = name.to_lowercase();
    TEMPORARY.iter().any(|end| name.ends_with(end))
}

/// Where the manifest of a directory's files would be: in the nearest that has one, or else above all partitions.
async fn table_directory(directory: &Location) -> Result<Location> {
    let mut directory = directory.clone();
    while partition_path::parse(directory.name()).is_some() {
        for mark in Stamp::MARKS {
            if directory.join(mark).exists().await? {
                return Ok(directory);
            }
        }
        directory = directory.join("..");
    }
    Ok(directory)
}
