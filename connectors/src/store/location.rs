//! Turning what a user typed into a place in a store.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;

use super::hdfs::Hdfs;
use super::local::Local;
use super::s3::S3;
use super::{Entry, FileReader, FileWriter, HadoopConfig, Store};
use crate::{Error, Result};

/// Resolves paths as Hadoop does, with one client for each file system.
pub struct Stores {
    pub config: HadoopConfig,
    clusters: Mutex<HashMap<String, Arc<Hdfs>>>,
    buckets: Mutex<HashMap<String, Arc<S3>>>,
}

impl Stores {
    pub fn new(config: HadoopConfig) -> Self {
        Self { config, clusters: Mutex::default(), buckets: Mutex::default() }
    }

    /// Whether a path is on local disk only because no default file system is configured.
    pub fn is_local_by_default(&self, path: &str) -> bool {
        split_uri(path).is_none() && self.config.default_fs().is_none()
    }

    /// A path is taken as it is typed: `%` and `?` are ordinary characters in it.
    pub fn resolve(&self, typed: &str) -> Result<Location> {
        if typed.is_empty() {
            return Err(Error::new("a path is empty").help("check for an unset variable in the command"));
        }
        let default_fs = self.config.default_fs().unwrap_or_else(|| "file:///".to_owned());
        // Hadoop reads a bare host and port there as HDFS.
        let (default_scheme, default_authority, _) = split_uri(&default_fs).unwrap_or(("hdfs".into(), &default_fs, ""));
        let (scheme, authority, path) = match split_uri(typed) {
            Some((scheme, "", path)) if scheme == default_scheme => (scheme, default_authority, path),
            Some(parts) => parts,
            None => (default_scheme, default_authority, typed),
        };
        let (store, home): (Arc<dyn Store>, _) = match (scheme.as_str(), authority) {
            ("file", "" | "localhost") if path.starts_with('/') => (Arc::new(Local), String::new()),
            ("file", "" | "localhost") => (Arc::new(Local), Local::working_directory()?),
            ("file", _) => {
                return Err(Error::new(format!("{typed} names a host, `{authority}`"))
                    .help("a local path has three slashes, as in file:///data"));
            }
            ("hdfs", "") => {
                return Err(Error::new(format!("{typed} names no NameNode, and fs.defaultFS is not an HDFS address"))
                    .help("write hdfs://HOST:PORT/PATH, or set HADOOP_CONF_DIR"));
            }
            ("hdfs" | "viewfs", _) => {
                let cluster = client(&self.clusters, format!("{scheme}://{authority}"), |root| {
                    Hdfs::connect(root, &self.config)
                })?;
                let home = cluster.home().to_owned();
                (cluster, home)
            }
            // Old scripts put the keys there. No message may repeat them, and a secret may hold a slash.
            ("s3" | "s3a" | "s3n", _) if authority.is_empty() || authority.contains([':', '@']) => {
                return Err(Error::new(format!("an {scheme}:// path must start with a bucket's name")).help(
                    "give keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and a server in AWS_ENDPOINT_URL",
                ));
            }
            ("s3" | "s3a" | "s3n", bucket) => {
                let connect = |root: &str| S3::connect(root, bucket, &self.config);
                (client(&self.buckets, format!("{scheme}://{bucket}"), connect)?, String::new())
            }
            _ => {
                return Err(Error::new(format!("sqarrow cannot reach `{scheme}://` paths"))
                    .help("use an hdfs://, viewfs://, s3a:// or file:// path"));
            }
        };
        let absolute = if path.starts_with('/') { path.to_owned() } else { format!("{home}/{path}") };
        Ok(Location { store, path: normalise(&absolute) })
    }
}

fn client<T>(
    known: &Mutex<HashMap<String, Arc<T>>>,
    root: String,
    connect: impl FnOnce(&str) -> Result<T>,
) -> Result<Arc<T>> {
    let mut known = known.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(client) = known.get(&root) {
        return Ok(client.clone());
    }
    let client = Arc::new(connect(&root)?);
    Ok(known.entry(root).or_insert(client).clone())
}

/// The scheme in lower case, the authority and the path.
fn split_uri(text: &str) -> Option<(String, &str, &str)> {
    let (scheme, rest) = text.split_once(':')?;
    if !rest.starts_with('/') || scheme.is_empty() || !scheme.chars().all(|c| c.is_ascii_alphanumeric()) {
        return None;
    }
    let (authority, path) = match rest.strip_prefix("//") {
        Some(rest) => rest.find('/').map_or((rest, "/"), |slash| rest.split_at(slash)),
        None => ("", rest),
    };
    Some((scheme.to_ascii_lowercase(), authority, path))
}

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
    store: Arc<dyn Store>,
    path: String,
}

impl Location {
    /// `relative` must not hold `..`.
    pub fn join(&self, relative: &str) -> Self {
        Self { store: self.store.clone(), path: normalise(&format!("{}/{relative}", self.path)) }
    }

    /// The top of its store.
    pub fn root(&self) -> Self {
        Self { store: self.store.clone(), path: "/".to_owned() }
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
        self.store.entry(&self.path).await.map_err(self.failed("look up"))
    }

    pub async fn exists(&self) -> Result<bool> {
        Ok(self.entry().await?.is_some())
    }

    /// In order of name.
    pub async fn list(&self) -> Result<Vec<Entry>> {
        let mut entries = self.store.list(&self.path).await.map_err(self.failed("list"))?;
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
        self.objects()?.create_deferred(&self.path, &destination.path).await.map_err(destination.failed("create"))
    }

    /// Completes the upload that this object stands for, or else copies it. It stays, and `destination` is overwritten.
    pub async fn deliver(&self, destination: &Self) -> Result<()> {
        self.objects()?.deliver(&self.path, &destination.path).await.map_err(destination.failed("publish"))
    }

    /// The parent must exist. The directory may.
    pub async fn make_dir(&self) -> Result<()> {
        self.store.make_dir(&self.path).await.map_err(self.failed("create the directory"))
    }

    /// The parent must exist. The file must not.
    pub async fn create(&self) -> Result<Box<dyn FileWriter>> {
        self.store.create(&self.path).await.map_err(self.failed("create"))
    }

    pub async fn write(&self, bytes: impl Into<Bytes>) -> Result<()> {
        let mut file = self.create().await?;
        file.write(bytes.into()).await.map_err(self.failed("write"))?;
        file.close().await.map_err(self.failed("write"))
    }

    pub async fn open(&self) -> Result<Box<dyn FileReader>> {
        self.store.open(&self.path).await.map_err(self.failed("open"))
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
        let renamed = self.store.rename(&self.path, &to.path).await;
        renamed.map_err(|error| error.during(format_args!("cannot rename {self} to {}", to.path)))
    }

    /// With all that is below it. Nothing need be there.
    pub async fn remove(&self) -> Result<()> {
        self.store.remove(&self.path, true).await.map_err(self.failed("remove"))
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
        move |error| error.during(format_args!("cannot {action} {self}"))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.store.root(), self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_paths_resolve_in_every_spelling() {
        let stores = Stores::new(HadoopConfig::default());
        for typed in ["/a/b", "file:/a/b/", "FILE:///a//c/../b", "file://localhost/a/./b"] {
            assert_eq!(stores.resolve(typed).unwrap().to_string(), "file:///a/b");
        }
        assert!(stores.resolve("a:b").unwrap().to_string().ends_with("/a:b"));
        assert!(stores.resolve("file://a/b").is_err());
    }
}
