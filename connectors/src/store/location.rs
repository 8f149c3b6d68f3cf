//! A place in a store, and what can be done there.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;

use super::local::Local;
use super::s3::S3;
use super::{Acl, Entry, FileReader, FileWriter, Store, disguise, replaced};
use crate::{Error, ErrorKind, Result};

fn normalise(path: &str) -> String {
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    format!("/{}", names.join("/"))
}

/// A file or directory, which need not exist. It displays as a URI.
#[derive(Clone)]
pub struct Location {
    pub(super) store: Arc<dyn Store>,
    path: String,
    /// Whether the files at and below it are stored under disguised names.
    disguises: bool,
    /// The only [`Entry::version`] of the file that may be read.
    version: Option<Arc<str>>,
}

impl Location {
    pub(super) fn new(store: Arc<dyn Store>, absolute: &str) -> Self {
        Self { store, path: normalise(absolute), disguises: false, version: None }
    }

    fn at(&self, path: String) -> Self {
        Self { store: self.store.clone(), path, disguises: self.disguises, version: None }
    }

    /// The same directory, in which files are stored under names that no reader's glob matches. Through it and what
    /// is joined to it they go by their real names, and files that are stored under those are found too.
    pub fn disguising(self) -> Self {
        Self { disguises: true, ..self }
    }

    /// The same place, with every name taken as it is stored.
    pub fn undisguised(self) -> Self {
        Self { disguises: false, ..self }
    }

    fn disguised_path(&self) -> Option<String> {
        self.disguises.then(|| disguise::of_path(&self.path)).flatten()
    }

    /// The path under which a file is created here.
    fn new_path(&self) -> String {
        self.disguised_path().unwrap_or_else(|| self.path.clone())
    }

    /// Acts on a file that exists, under whichever name it is stored.
    async fn as_stored<T, F: Future<Output = Result<T>>>(&self, act: impl Fn(String) -> F) -> Result<T> {
        if let Some(path) = self.disguised_path() {
            match act(path).await {
                Err(error) if error.kind == ErrorKind::NotFound => {}
                outcome => return outcome,
            }
        }
        act(self.path.clone()).await
    }

    /// The same file, which can be opened and read only while it is this [`Entry::version`].
    pub fn pinned(self, version: &str) -> Self {
        Self { version: Some(version.into()), ..self }
    }

    pub fn pinned_version(&self) -> Option<&str> {
        self.version.as_deref()
    }

    /// The same place, with the links of a local path resolved.
    pub fn real(&self) -> Self {
        if self.is_on_local_disk() { self.at(normalise(&Local::real_path(&self.path))) } else { self.clone() }
    }

    /// This user's home directory on the same cluster, if it is on HDFS.
    pub fn cluster_home(&self) -> Option<Self> {
        self.store.cluster().map(|cluster| self.at(normalise(cluster.home())))
    }

    /// Whether what is removed from this directory belongs in the HDFS trash.
    pub async fn has_trash(&self) -> Result<bool> {
        match self.store.cluster() {
            Some(cluster) => cluster.has_trash(&self.path).await.map_err(self.failed("look up the trash of")),
            None => Ok(false),
        }
    }

    /// `relative` must not hold `..`.
    pub fn join(&self, relative: &str) -> Self {
        self.at(normalise(&format!("{}/{relative}", self.path)))
    }

    /// The top of its store.
    pub fn root(&self) -> Self {
        self.at("/".to_owned())
    }

    pub fn parent(&self) -> Option<Self> {
        (self.path != "/").then(|| self.join(".."))
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub async fn entry(&self) -> Result<Option<Entry>> {
        if let Some(path) = self.disguised_path()
            && let Some(entry) = self.store.entry(&path).await.map_err(self.failed("look up"))?
        {
            return Ok(Some(Entry { name: self.name().to_owned(), ..entry }));
        }
        self.store.entry(&self.path).await.map_err(self.failed("look up"))
    }

    pub async fn exists(&self) -> Result<bool> {
        Ok(self.entry().await?.is_some())
    }

    /// In order of name.
    pub async fn list(&self) -> Result<Vec<Entry>> {
        let mut entries = self.store.list(&self.path).await.map_err(self.failed("list"))?;
        for entry in entries.iter_mut().filter(|_| self.disguises) {
            entry.name = disguise::real_name(std::mem::take(&mut entry.name));
        }
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    /// The paths, from here, of all files below.
    pub async fn files_below(&self) -> Result<Vec<String>> {
        let (mut files, mut directories) = (Vec::new(), vec![String::new()]);
        while let Some(directory) = directories.pop() {
            for entry in self.join(&directory).list().await? {
                match entry.is_dir {
                    true => directories.push(format!("{directory}{}/", entry.name)),
                    false => files.push(format!("{directory}{}", entry.name)),
                }
            }
        }
        Ok(files)
    }

    pub fn is_on_local_disk(&self) -> bool {
        self.store.root().starts_with("file:")
    }

    /// Then nothing but a small file can be renamed, and not atomically.
    pub fn is_in_object_store(&self) -> bool {
        self.store.objects().is_some()
    }

    fn objects(&self) -> Result<&S3> {
        self.store.objects().ok_or_else(|| Error::new(format!("{self} is in no object store")))
    }

    /// Uploads to `destination`, where nothing appears yet. This object, which is in staging, then stands for the upload.
    pub async fn create_deferred(&self, destination: &Self) -> Result<Box<dyn FileWriter>> {
        self.objects()?.create_deferred(&self.new_path(), &destination.path).await.map_err(destination.failed("create"))
    }

    /// Completes the upload that this object stands for, or else copies it. It stays, and `destination` is overwritten.
    pub async fn deliver(&self, destination: &Self) -> Result<()> {
        let objects = self.objects()?;
        let delivered = self.as_stored(|path| async move { objects.deliver(&path, &destination.path).await }).await;
        delivered.map_err(destination.failed("publish"))
    }

    /// Deletes the object of exactly this name, if there is one.
    pub async fn remove_object(&self) -> Result<()> {
        self.objects()?.remove_object(&self.path).await.map_err(self.failed("remove"))
    }

    /// Deletes the empty object that marks this directory, if there is one, and nothing below it.
    pub async fn remove_marker(&self) -> Result<()> {
        self.objects()?.remove_marker(&self.path).await.map_err(self.failed("remove the marker of"))
    }

    /// The parent must exist. The directory may.
    pub async fn make_dir(&self) -> Result<()> {
        self.store.make_dir(&self.path).await.map_err(self.failed("create the directory"))
    }

    /// The parent must exist. The file must not.
    pub async fn create(&self) -> Result<Box<dyn FileWriter>> {
        self.store.create(&self.new_path()).await.map_err(self.failed("create"))
    }

    pub async fn write(&self, bytes: impl Into<Bytes>) -> Result<()> {
        let mut file = self.create().await?;
        file.write(bytes.into()).await.map_err(self.failed("write"))?;
        file.close().await.map_err(self.failed("write"))
    }

    pub async fn open(&self) -> Result<Box<dyn FileReader>> {
        let version = self.pinned_version();
        match self.as_stored(|path| async move { self.store.open(&path, version).await }).await {
            Err(error) if error.kind == ErrorKind::NotFound && version.is_some() => Err(replaced()),
            opened => opened,
        }
        .map_err(self.failed("open"))
    }

    /// A whole file of at most `limit` bytes.
    pub async fn read(&self, limit: u64) -> Result<Bytes> {
        let file = self.open().await?;
        if file.size() > limit {
            return Err(Error::new(format!("{self} has {} bytes, and at most {limit} are expected", file.size()))
                .help("check that it is the right file"));
        }
        file.read(0, file.size() as usize).await.map_err(self.failed("read"))
    }

    /// Atomic, and within one store. It fails if `to` exists or its parent does not.
    pub async fn rename(&self, to: &Self) -> Result<()> {
        let renamed = self.as_stored(|path| async move { self.store.rename(&path, &to.new_path()).await }).await;
        renamed.map_err(|error| error.during(format_args!("cannot rename {self} to {}", to.path)))
    }

    /// Puts this file in the place of `to`, which may exist, in one step.
    pub async fn rename_over(&self, to: &Self) -> Result<()> {
        let renamed = self.as_stored(|path| async move { self.store.rename_over(&path, &to.path).await }).await;
        renamed.map_err(to.failed("publish"))
    }

    /// With all that is below it. Nothing need be there.
    pub async fn remove(&self) -> Result<()> {
        if let Some(path) = self.disguised_path() {
            self.store.remove(&path, true).await.map_err(self.failed("remove"))?;
        }
        self.store.remove(&self.path, true).await.map_err(self.failed("remove"))
    }

    pub async fn set_mode(&self, mode: u32) -> Result<()> {
        let set = self.as_stored(|path| async move { self.store.set_mode(&path, mode).await }).await;
        set.map_err(self.failed("set the mode of"))
    }

    pub async fn set_group(&self, group: &str) -> Result<()> {
        let set = self.as_stored(|path| async move { self.store.set_group(&path, group).await }).await;
        set.map_err(self.failed("set the group of"))
    }

    pub async fn acl(&self) -> Result<Option<Acl>> {
        self.as_stored(|path| async move { self.store.acl(&path).await }).await.map_err(self.failed("read the ACL of"))
    }

    /// The mode is to be set afterwards.
    pub async fn set_acl(&self, acl: &Acl) -> Result<()> {
        let set = self.as_stored(|path| async move { self.store.set_acl(&path, acl).await }).await;
        set.map_err(self.failed("set the ACL of"))
    }

    pub async fn remove_empty_dir(&self) -> Result<()> {
        self.store.remove(&self.path, false).await.map_err(self.failed("remove"))
    }

    pub async fn touch(&self) -> Result<()> {
        self.store.touch(&self.path).await.map_err(self.failed("touch"))
    }

    pub async fn sync_dir(&self) -> Result<()> {
        self.store.sync_dir(&self.path).await.map_err(self.failed("sync"))
    }

    /// Puts this place into the error of a reader or writer.
    pub fn failed(&self, action: &str) -> impl FnOnce(Error) -> Error {
        move |error| Error {
            file: Some(self.to_string().into()),
            ..error.during(format_args!("cannot {action} {self}"))
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.store.root(), self.path)
    }
}
