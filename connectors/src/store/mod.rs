//! File stores: local disk, HDFS and S3.

mod address;
mod credentials;
mod disguise;
mod hadoop;
mod hdfs;
pub mod loaders;
mod local;
mod location;
mod s3;
mod stores;

use std::time::SystemTime;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::runtime::Handle;

pub(crate) use hadoop::variable;
pub use hadoop::{HadoopConfig, user_name};
pub use location::Location;
pub use stores::Stores;

use crate::{Error, ErrorKind, Result};

/// Only below a directory whose name starts so can an object stand for an unfinished upload.
pub const STAGING: &str = ".sqarrow-staging-";

#[derive(Debug, Clone)]
pub struct Entry {
    pub name: String,
    pub is_dir: bool,
    pub bytes: u64,
    pub modified: SystemTime,
    /// Whether it is a symbolic link. The other fields then describe what it leads to.
    pub is_link: bool,
    /// It differs for another file of the same name, and after a change of content.
    pub version: String,
    /// An object store has none.
    pub access: Option<Access>,
}

/// Who may use a file or a directory.
#[derive(Debug, Clone, PartialEq)]
pub struct Access {
    pub mode: u32,
    /// A name on HDFS, and a number on local disk.
    pub group: String,
    /// With an ACL, the group's bits of the mode are its mask.
    pub acl: Option<Acl>,
}

/// An access control list, in its store's own form.
#[derive(Debug, Clone, PartialEq)]
pub enum Acl {
    /// There may be one, which a listing does not show. [`Location::acl`] reads it.
    Unread,
    Local(Vec<u8>),
    Hdfs(Vec<hdfs_native::acl::AclEntry>),
}

fn foreign_acl() -> Error {
    Error::new("the ACL is of another kind of file system")
}

/// A name that cannot be guessed.
pub fn secret_name() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| Error::new(format!("the system gives no random numbers: {error}")))?;
    Ok(hex::encode(bytes))
}

/// The error for a file that is no longer the one that was listed.
fn replaced() -> Error {
    Error::new("it was replaced, changed or removed after this run began to read its directory")
        .kind(ErrorKind::Busy)
        .help("run the job again once nothing writes there")
}

/// Paths are absolute. Nothing creates a missing parent or overwrites: a run whose staging directory has been taken
/// away must fail, and not make it again. An object store, having no directories, cannot keep to that.
#[async_trait]
trait Store: Send + Sync {
    /// The scheme and authority that make a path a URI.
    fn root(&self) -> &str;

    async fn entry(&self, path: &str) -> Result<Option<Entry>>;

    async fn list(&self, path: &str) -> Result<Vec<Entry>>;

    /// Succeeds if the directory exists.
    async fn make_dir(&self, path: &str) -> Result<()>;

    async fn create(&self, path: &str) -> Result<Box<dyn FileWriter>>;

    /// With a `version`, it yields the bytes of that [`Entry::version`] of a finished file, or fails.
    async fn open(&self, path: &str, version: Option<&str>) -> Result<Box<dyn FileReader>>;

    /// Atomic.
    async fn rename(&self, from: &str, to: &str) -> Result<()>;

    /// The same for a file, which takes the place of one that is there.
    async fn rename_over(&self, from: &str, to: &str) -> Result<()>;

    /// Succeeds if nothing is there. Unless `recursive`, a directory must be empty.
    async fn remove(&self, path: &str, recursive: bool) -> Result<()>;

    /// Sets the time of modification to now.
    async fn touch(&self, path: &str) -> Result<()>;

    /// Makes a directory's entries survive a loss of power.
    async fn sync_dir(&self, path: &str) -> Result<()>;

    async fn set_mode(&self, path: &str, mode: u32) -> Result<()>;

    async fn set_group(&self, path: &str, group: &str) -> Result<()>;

    /// The entries that govern access, without a directory's defaults.
    async fn acl(&self, _path: &str) -> Result<Option<Acl>> {
        Ok(None)
    }

    /// The mode is to be set afterwards.
    async fn set_acl(&self, _path: &str, _acl: &Acl) -> Result<()> {
        Err(foreign_acl())
    }

    fn objects(&self) -> Option<&s3::S3> {
        None
    }

    fn cluster(&self) -> Option<&hdfs::Hdfs> {
        None
    }
}

#[async_trait]
pub trait FileWriter: Send {
    async fn write(&mut self, bytes: Bytes) -> Result<()>;

    /// Returns once the bytes are durable. A file that is dropped instead is left incomplete.
    async fn close(self: Box<Self>) -> Result<()>;
}

#[async_trait]
pub trait FileReader: Send + Sync {
    fn size(&self) -> u64;

    /// Fewer bytes come only at the end of the file.
    async fn read(&self, offset: u64, bytes: usize) -> Result<Bytes>;

    /// The same, on a thread that may block.
    fn read_blocking(&self, runtime: &Handle, offset: u64, bytes: usize) -> Result<Bytes> {
        runtime.block_on(self.read(offset, bytes))
    }
}
