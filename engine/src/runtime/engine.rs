//! The engine: the file systems that runs reach, and their configuration.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use sqarrow_connectors::Keytab;
use sqarrow_connectors::store::{HadoopConfig, Location, Stores};

use super::mutex::Locked;
use crate::{Error, Result, Secret};

/// Additions to the Hadoop configuration that is found through `HADOOP_CONF_DIR` or `HADOOP_HOME`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Hadoop {
    pub files: Vec<PathBuf>,
    /// They win over all files.
    pub properties: Vec<(String, String)>,
    /// A Kerberos principal, and the path of its keytab. If unset, the ticket cache or a delegation token serves.
    pub keytab: Option<(String, String)>,
}

/// Runs jobs. Paths are `hdfs://`, `viewfs://`, `s3a://` or `file://` URIs, or bare ones that follow `fs.defaultFS`.
#[derive(Clone)]
pub struct Engine {
    /// Behind a trait object, so that the compiler need not look through its clients' types in each `async` method.
    pub(crate) stores: Arc<dyn std::ops::Deref<Target = Stores> + Send + Sync>,
    /// Files that settings came from. No run replaces a directory that holds one.
    settings_files: Arc<Mutex<Vec<Location>>>,
}

impl Engine {
    pub fn new(hadoop: &Hadoop) -> Result<Self> {
        let mut config = HadoopConfig::from_environment()?;
        hadoop.files.iter().try_for_each(|file| config.add_file(file))?;
        hadoop.properties.iter().for_each(|(name, value)| config.set(name, value));
        if let Some((principal, path)) = hadoop.keytab.clone() {
            let unreadable = |error| {
                Error::new(
                    format!("cannot read the keytab {path}: {error}"),
                    "name a local file that this user may read",
                )
            };
            std::fs::File::open(&path).map_err(unreadable)?;
            config.keytab = Some(Keytab { principal, path });
        }
        let engine = Self::of(Stores::new(config));
        let keytab = hadoop.keytab.iter().map(|(_, path)| Path::new(path));
        hadoop.files.iter().map(PathBuf::as_path).chain(keytab).for_each(|file| engine.protect(file));
        Ok(engine)
    }

    pub(crate) fn of(stores: Stores) -> Self {
        Self { stores: Arc::new(Box::new(stores)), settings_files: Arc::default() }
    }

    /// Keeps runs from replacing a directory that holds this local file.
    #[doc(hidden)]
    pub fn protect(&self, file: &Path) {
        self.settings_files.locked().extend(self.stores.local(file));
    }

    pub(crate) fn files_read(&self) -> Vec<Location> {
        self.settings_files.locked().clone()
    }

    /// Whether a path is on local disk only because no default file system is configured.
    #[doc(hidden)]
    pub fn is_local_by_default(&self, path: &str) -> bool {
        self.stores.is_local_by_default(path)
    }

    #[doc(hidden)]
    pub async fn is_directory(&self, path: &str) -> Result<bool> {
        Ok(self.stores.resolve(path)?.entry().await?.is_some_and(|entry| entry.is_dir))
    }

    /// A password from the JCEKS stores that `hadoop.security.credential.provider.path` names.
    pub async fn credential(&self, alias: &str) -> Result<Secret> {
        self.stores.credential(alias).await.map_err(|error| Error::from(error).during("[[password-alias]]"))
    }

    /// A small file, such as one that holds a password.
    #[doc(hidden)]
    pub async fn read_small_file(&self, path: &str) -> Result<Vec<u8>> {
        let file = self.stores.resolve(path)?;
        self.settings_files.locked().push(file.clone());
        Ok(file.read(1 << 20).await?.into())
    }
}
