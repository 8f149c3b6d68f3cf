//! The local file system.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use bytes::Bytes;
use rustix::fs::{CWD, RenameFlags, XattrFlags, getxattr, renameat_with, setxattr};
use rustix::io::Errno;

use super::{Access, Acl, Entry, FileReader, FileWriter, Store, foreign_acl, replaced};
use crate::{Error, ErrorKind, Result};

/// The attribute in which Linux keeps an ACL.
const ACL: &str = "system.posix_acl_access";
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

pub struct Local;

impl Local {
    pub fn working_directory() -> Result<String> {
        let directory = std::env::current_dir().map_err(|error| failure(error).during("no working directory"))?;
        let not_text = |_| Error::new("the working directory's name is not UTF-8").help("give an absolute path");
        directory.into_os_string().into_string().map_err(not_text)
    }

    /// Whether `inner` is `outer` or lies below it, by whatever links or mounts either is reached.
    pub fn holds(outer: &str, inner: &str) -> bool {
        let identity = |path: &Path| fs::metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino()));
        let Some(outer) = identity(Path::new(outer)) else { return false };
        // A path that passes through `outer` and leaves it by a link depends on it too.
        let mut real = Path::new(inner).ancestors().filter_map(|path| fs::canonicalize(path).ok());
        real.any(|path| path.ancestors().any(|above| identity(above) == Some(outer)))
    }

    /// The path with the links resolved in as much of it as exists.
    pub fn real_path(path: &str) -> String {
        let real = |above: &Path| Some(fs::canonicalize(above).ok()?.join(Path::new(path).strip_prefix(above).ok()?));
        let real = Path::new(path).ancestors().find_map(real);
        real.and_then(|real| real.into_os_string().into_string().ok()).unwrap_or_else(|| path.to_owned())
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::other).flatten().map_err(failure)
}

async fn at<T: Send + 'static>(path: &str, work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static) -> Result<T> {
    let path = PathBuf::from(path);
    blocking(move || work(&path)).await
}

/// Follows a symbolic link, unless it leads nowhere.
fn entry(path: &Path) -> io::Result<Option<Entry>> {
    let own = match fs::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        metadata => metadata?,
    };
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let is_link = own.is_symlink();
    let metadata = if is_link { fs::metadata(path).unwrap_or(own) } else { own };
    Ok(Some(Entry {
        name,
        is_dir: metadata.is_dir(),
        bytes: metadata.len(),
        modified: metadata.modified()?,
        is_link,
        version: version_of(&metadata),
        access: Some(Access { mode: metadata.mode() & 0o7777, group: metadata.gid().to_string(), acl: acl(path) }),
    }))
}

fn acl(path: &Path) -> Option<Acl> {
    let read = |room: usize| {
        let mut bytes = vec![0_u8; room];
        getxattr(path, ACL, &mut bytes[..]).map(|length| Acl::Local(bytes[..length].to_vec()))
    };
    match read(256) {
        Err(Errno::RANGE) => Some(read(MAX_ATTRIBUTE_BYTES).unwrap_or(Acl::Unread)),
        outcome => outcome.ok(),
    }
}

/// The device is left out, since its number differs among the machines that share a file system.
fn version_of(metadata: &fs::Metadata) -> String {
    format!("{} {} {}.{}", metadata.ino(), metadata.len(), metadata.mtime(), metadata.mtime_nsec())
}

#[async_trait]
impl Store for Local {
    fn root(&self) -> &str {
        "file://"
    }

    async fn entry(&self, path: &str) -> Result<Option<Entry>> {
        at(path, entry).await
    }

    async fn list(&self, path: &str) -> Result<Vec<Entry>> {
        at(path, |path| {
            fs::read_dir(path)?.filter_map(|item| item.and_then(|i| entry(&i.path())).transpose()).collect()
        })
        .await
    }

    async fn make_dir(&self, path: &str) -> Result<()> {
        at(path, |path| fs::create_dir(path).or_else(|error| if path.is_dir() { Ok(()) } else { Err(error) })).await
    }

    async fn create(&self, path: &str) -> Result<Box<dyn FileWriter>> {
        Ok(Box::new(Output { file: Arc::new(at(path, |path| File::create_new(path)).await?), unstarted: 0 }))
    }

    async fn open(&self, path: &str, version: Option<&str>) -> Result<Box<dyn FileReader>> {
        let version = version.map(Arc::from);
        let open = |path: &Path| match fs::metadata(path)? {
            metadata if metadata.is_file() => {
                let file = File::open(path)?;
                let input = Input { size: file.metadata()?.len(), file: Arc::new(file), version };
                Ok(input.check_version().map(|()| input))
            }
            // A pipe has no length, and would read as empty.
            _ => Err(io::Error::other("it is not a regular file; save a pipe's content to one first")),
        };
        Ok(Box::new(at(path, open).await??))
    }

    async fn rename(&self, from: &str, to: &str) -> Result<()> {
        let to = PathBuf::from(to);
        at(from, move |from| match renameat_with(CWD, from, CWD, &to, RenameFlags::NOREPLACE) {
            // NFS cannot refuse to replace. A link can, and a directory only ever replaces an empty one.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) if from.is_dir() => fs::rename(from, &to),
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
                fs::hard_link(from, &to).and_then(|()| fs::remove_file(from))
            }
            renamed => Ok(renamed?),
        })
        .await
    }

    async fn rename_over(&self, from: &str, to: &str) -> Result<()> {
        let to = PathBuf::from(to);
        at(from, move |from| fs::rename(from, to)).await
    }

    async fn remove(&self, path: &str, recursive: bool) -> Result<()> {
        at(path, move |path| match fs::symlink_metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            Ok(metadata) if metadata.is_dir() && recursive => fs::remove_dir_all(path),
            _ if recursive => fs::remove_file(path),
            _ => fs::remove_dir(path),
        })
        .await
    }

    async fn touch(&self, path: &str) -> Result<()> {
        at(path, |path| File::open(path)?.set_modified(SystemTime::now())).await
    }

    async fn sync_dir(&self, path: &str) -> Result<()> {
        at(path, |path| File::open(path)?.sync_all()).await
    }

    async fn set_mode(&self, path: &str, mode: u32) -> Result<()> {
        at(path, move |path| fs::set_permissions(path, fs::Permissions::from_mode(mode))).await
    }

    async fn acl(&self, path: &str) -> Result<Option<Acl>> {
        at(path, |path| Ok(acl(path))).await
    }

    async fn set_acl(&self, path: &str, acl: &Acl) -> Result<()> {
        let Acl::Local(bytes) = acl.clone() else { return Err(foreign_acl()) };
        at(path, move |path| Ok(setxattr(path, ACL, &bytes, XattrFlags::empty())?)).await
    }

    async fn set_group(&self, path: &str, group: &str) -> Result<()> {
        let group = group.parse().map_err(|_| Error::new(format!("`{group}` is not the number of a group")))?;
        at(path, move |path| std::os::unix::fs::chown(path, None, Some(group))).await
    }
}

const WRITEBACK_BYTES: usize = 8 << 20;

struct Output {
    file: Arc<File>,
    /// Bytes written since the disk was last told to start.
    unstarted: usize,
}

#[async_trait]
impl FileWriter for Output {
    async fn write(&mut self, bytes: Bytes) -> Result<()> {
        let file = self.file.clone();
        self.unstarted += bytes.len();
        let starts_writeback = self.unstarted >= WRITEBACK_BYTES;
        self.unstarted %= WRITEBACK_BYTES;
        blocking(move || {
            (&*file).write_all(&bytes)?;
            // Only advice. It has the disk work while rows are still read, so that little is left for `close`.
            #[cfg(target_os = "linux")]
            if starts_writeback {
                let _ = rustix::fs::fadvise(&*file, 0, None, rustix::fs::Advice::DontNeed);
            }
            Ok(())
        })
        .await
    }

    async fn close(self: Box<Self>) -> Result<()> {
        // Also where a full disk or a lost NFS server shows.
        blocking(move || self.file.sync_data()).await
    }
}

#[derive(Clone)]
struct Input {
    file: Arc<File>,
    size: u64,
    version: Option<Arc<str>>,
}

#[async_trait]
impl FileReader for Input {
    fn size(&self) -> u64 {
        self.size
    }

    async fn read(&self, offset: u64, bytes: usize) -> Result<Bytes> {
        let input = self.clone();
        blocking(move || Ok(input.read_at(offset, bytes))).await?
    }

    fn read_blocking(&self, _: &tokio::runtime::Handle, offset: u64, bytes: usize) -> Result<Bytes> {
        self.read_at(offset, bytes)
    }
}

impl Input {
    fn read_at(&self, offset: u64, bytes: usize) -> Result<Bytes> {
        let mut buffer = vec![0; self.size.saturating_sub(offset).min(bytes as u64) as usize];
        let read = self.file.read_exact_at(&mut buffer, offset);
        // An open file outlives a rename or a removal, but not a write in place.
        self.check_version()?;
        read.map(|()| buffer.into()).map_err(failure)
    }

    fn check_version(&self) -> Result<()> {
        match &self.version {
            Some(listed) if **listed != *version_of(&self.file.metadata().map_err(failure)?) => Err(replaced()),
            _ => Ok(()),
        }
    }
}

fn failure(error: io::Error) -> Error {
    let (kind, help) = match error.kind() {
        io::ErrorKind::NotFound => (ErrorKind::NotFound, "check the path"),
        io::ErrorKind::AlreadyExists | io::ErrorKind::DirectoryNotEmpty => (ErrorKind::AlreadyExists, "check the path"),
        io::ErrorKind::PermissionDenied => (ErrorKind::Other, "give this user access there, or use another path"),
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            (ErrorKind::Failed, "free some space, and run again")
        }
        io::ErrorKind::NotADirectory
        | io::ErrorKind::IsADirectory
        | io::ErrorKind::InvalidFilename
        | io::ErrorKind::Other => (ErrorKind::Other, "check the path"),
        _ => (ErrorKind::Failed, "check the path and its disk"),
    };
    Error::new(error.to_string()).kind(kind).help(help)
}
