//! The local file system.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use bytes::Bytes;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use super::{Entry, FileReader, FileWriter, Store};
use crate::{Error, ErrorKind, Result};

pub struct Local;

impl Local {
    pub fn working_directory() -> Result<String> {
        let directory = std::env::current_dir().map_err(|error| failure(error).during("no working directory"))?;
        let not_text = |_| Error::new("the working directory's name is not UTF-8").help("give an absolute path");
        directory.into_os_string().into_string().map_err(not_text)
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
    let metadata = match fs::metadata(path).or_else(|_| fs::symlink_metadata(path)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        metadata => metadata?,
    };
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Ok(Some(Entry { name, is_dir: metadata.is_dir(), bytes: metadata.len(), modified: metadata.modified()? }))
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

    async fn open(&self, path: &str) -> Result<Box<dyn FileReader>> {
        let open = |path: &Path| match fs::metadata(path)? {
            metadata if metadata.is_file() => Ok(Input { size: metadata.len(), file: Arc::new(File::open(path)?) }),
            // A pipe has no length, and would read as empty.
            _ => Err(io::Error::other("it is not a regular file; save a pipe's content to one first")),
        };
        Ok(Box::new(at(path, open).await?))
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
}

#[async_trait]
impl FileReader for Input {
    fn size(&self) -> u64 {
        self.size
    }

    async fn read(&self, offset: u64, bytes: usize) -> Result<Bytes> {
        let input = self.clone();
        blocking(move || input.read_at(offset, bytes)).await
    }

    fn read_blocking(&self, _: &tokio::runtime::Handle, offset: u64, bytes: usize) -> Result<Bytes> {
        self.read_at(offset, bytes).map_err(failure)
    }
}

impl Input {
    fn read_at(&self, offset: u64, bytes: usize) -> io::Result<Bytes> {
        let mut buffer = vec![0; self.size.saturating_sub(offset).min(bytes as u64) as usize];
        self.file.read_exact_at(&mut buffer, offset).map(|()| buffer.into())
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
