//! Turning what a user typed into a place in a store.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::address::Address;
use super::hdfs::Hdfs;
use super::local::Local;
use super::s3::S3;
use super::{HadoopConfig, Location, Store};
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
        Ok(Location::new(store, &absolute))
    }

    /// A path on this machine, whatever the default file system is.
    pub fn local(&self, path: &std::path::Path) -> Option<Location> {
        let path = std::fs::canonicalize(path).or_else(|_| std::path::absolute(path)).ok()?;
        self.resolve(&format!("file://localhost{}", path.to_str()?)).ok()
    }

    /// Whether they are one place, on one file system, however each is written.
    pub fn is_same(&self, one: &Location, other: &Location) -> bool {
        self.paths_together(&one.real(), &other.real()).is_some_and(|(one, other)| one == other)
    }

    /// Whether `inner` is the directory `outer`, or lies below it.
    pub fn holds(&self, outer: &Location, inner: &Location) -> bool {
        let is_below = |(outer, inner): (String, String)| std::path::Path::new(&inner).starts_with(outer);
        self.paths_together(outer, inner).is_some_and(is_below)
            || (outer.is_on_local_disk() && inner.is_on_local_disk() && Local::holds(outer.path(), inner.path()))
    }

    /// Their paths, if they are on one file system.
    fn paths_together(&self, one: &Location, other: &Location) -> Option<(String, String)> {
        if one.store.root() == other.store.root() {
            return Some((one.path().to_owned(), other.path().to_owned()));
        }
        let [one, other] = [one, other].map(|place| Address::of(place.store.root(), place.path(), &self.config));
        one.is_on_same_file_system(&other).then_some((one.path, other.path))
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
pub(super) fn split_uri(text: &str) -> Option<(String, &str, &str)> {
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
