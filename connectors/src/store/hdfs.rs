//! HDFS, through `hdfs-native`.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use bytes::Bytes;
use hdfs_native::client::FileStatus;
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};

use super::{Entry, FileReader, FileWriter, HadoopConfig, Store};
use crate::security::{NO_TICKET, address_in_token};
use crate::{Error, ErrorKind, Result};

/// No call to a NameNode, with all its failovers, may take longer. Nor may a read, or a write of so many bytes.
const CALL_LIMIT: Duration = Duration::from_secs(300);
const WRITE_BYTES: usize = 8 << 20;

pub struct Hdfs {
    client: Client,
    root: String,
    home: String,
    umask: u32,
    block_size: Option<u64>,
    replication: Option<u32>,
}

impl Hdfs {
    pub fn connect(root: &str, config: &HadoopConfig) -> Result<Self> {
        let mut settings = config.expanded();
        let authority = root.split_once("://").map_or(root, |(_, authority)| authority);
        let is_name_service = settings.contains_key(&format!("dfs.ha.namenodes.{authority}"));
        let is_host = root.starts_with("hdfs") && !is_name_service;
        if is_host {
            // With one NameNode there is nothing to fail over to, and a mistyped address should fail quickly.
            settings.entry("dfs.client.failover.max.attempts".to_owned()).or_insert_with(|| "2".to_owned());
        }
        let mut url = if is_host && !authority.contains(':') { format!("{root}:8020") } else { root.to_owned() };
        if let Some(name_node) = url.strip_prefix("hdfs://").filter(|_| is_host && config.keytab.is_none()) {
            url = address_in_token(name_node)?.map_or(url.clone(), |address| format!("hdfs://{address}"));
        }
        let user = super::user_name(config.keytab.as_ref());
        let homes = settings.get("dfs.user.home.dir.prefix").map_or("/user", String::as_str);
        let home = format!("{homes}/{user}");
        // The library would read the configuration again, without `${...}` or includes; it is given ours instead.
        let mut builder = ClientBuilder::new().with_url(url).with_config_dir("/dev/null").with_config(settings);
        if let Some(keytab) = &config.keytab {
            keytab.check()?;
            builder = builder.with_kerberos_principal(&keytab.principal).with_kerberos_keytab(&keytab.path);
        }
        Ok(Self {
            client: builder.build().map_err(|error| failure(error).during(format_args!("cannot use {root}")))?,
            root: root.to_owned(),
            home,
            umask: config.umask()?,
            block_size: config.block_size()?,
            replication: config.replication()?,
        })
    }

    pub fn home(&self) -> &str {
        &self.home
    }
}

async fn call<T>(request: impl Future<Output = hdfs_native::Result<T>>) -> Result<T> {
    let silence = || HdfsError::IOError(std::io::Error::other(format!("no answer in {CALL_LIMIT:?}")));
    tokio::time::timeout(CALL_LIMIT, request).await.unwrap_or_else(|_| Err(silence())).map_err(failure)
}

fn entry(status: FileStatus) -> Entry {
    Entry {
        name: status.path.rsplit('/').next().unwrap_or_default().to_owned(),
        is_dir: status.isdir,
        bytes: status.length as u64,
        modified: UNIX_EPOCH + Duration::from_millis(status.modification_time),
    }
}

#[async_trait]
impl Store for Hdfs {
    fn root(&self) -> &str {
        &self.root
    }

    async fn entry(&self, path: &str) -> Result<Option<Entry>> {
        match call(self.client.get_file_info(path)).await {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
            status => status.map(entry).map(Some),
        }
    }

    async fn list(&self, path: &str) -> Result<Vec<Entry>> {
        Ok(call(self.client.list_status(path, false)).await?.into_iter().map(entry).collect())
    }

    async fn make_dir(&self, path: &str) -> Result<()> {
        call(self.client.mkdirs(path, 0o777 & !self.umask, false)).await
    }

    async fn create(&self, path: &str) -> Result<Box<dyn FileWriter>> {
        let options = WriteOptions {
            block_size: self.block_size,
            replication: self.replication,
            permission: 0o666 & !self.umask,
            overwrite: false,
            create_parent: false,
        };
        Ok(Box::new(call(self.client.create(path, options)).await?))
    }

    async fn open(&self, path: &str) -> Result<Box<dyn FileReader>> {
        Ok(Box::new(call(self.client.read(path)).await?))
    }

    async fn rename(&self, from: &str, to: &str) -> Result<()> {
        match call(self.client.rename(from, to, false)).await {
            // The call is not repeated after a lost reply, and may have worked.
            Err(error) if error.kind == ErrorKind::ConnectionLost => {
                let moved = self.entry(from).await?.is_none() && self.entry(to).await?.is_some();
                if moved { Ok(()) } else { Err(error) }
            }
            outcome => outcome,
        }
    }

    async fn remove(&self, path: &str, recursive: bool) -> Result<()> {
        call(self.client.delete(path, recursive)).await.map(drop)
    }

    async fn touch(&self, path: &str) -> Result<()> {
        /// Java's -1. A NameNode may be set to refuse access times.
        const UNCHANGED: u64 = u64::MAX;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        call(self.client.set_times(path, now.as_millis() as u64, UNCHANGED)).await
    }

    async fn sync_dir(&self, _path: &str) -> Result<()> {
        // The NameNode journals each change before it answers.
        Ok(())
    }
}

#[async_trait]
impl FileWriter for hdfs_native::file::FileWriter {
    async fn write(&mut self, bytes: Bytes) -> Result<()> {
        for start in (0..bytes.len()).step_by(WRITE_BYTES) {
            call(self.write_bytes(bytes.slice(start..bytes.len().min(start + WRITE_BYTES)))).await?;
        }
        Ok(())
    }

    async fn close(mut self: Box<Self>) -> Result<()> {
        call(Self::close(&mut self)).await
    }
}

#[async_trait]
impl FileReader for hdfs_native::file::FileReader {
    fn size(&self) -> u64 {
        self.file_length() as u64
    }

    async fn read(&self, offset: u64, bytes: usize) -> Result<Bytes> {
        // The library panics on a range past the end.
        match self.size().saturating_sub(offset).min(bytes as u64) {
            0 => Ok(Bytes::new()),
            bytes => call(self.read_range(offset as usize, bytes as usize)).await,
        }
    }
}

fn failure(error: HdfsError) -> Error {
    let (exception, cause) = match &error {
        // A Java stack trace follows the first line.
        HdfsError::RPCError(class, message) | HdfsError::FatalRPCError(class, message) => {
            (class.rsplit('.').next().unwrap_or_default(), message.lines().next().unwrap_or(class).to_owned())
        }
        HdfsError::GSSAPIError(.., reason) => {
            ("AuthenticationException", format!("there is no valid Kerberos ticket: {reason}"))
        }
        other => ("", other.to_string()),
    };
    let (kind, help) = match (&error, exception) {
        (HdfsError::FileNotFound(_), _) | (_, "FileNotFoundException") => (ErrorKind::NotFound, "check the path"),
        (HdfsError::AlreadyExists(_), _) | (_, "FileAlreadyExistsException") => {
            (ErrorKind::AlreadyExists, "check the path")
        }
        (HdfsError::IOError(_), _) => (
            ErrorKind::ConnectionLost,
            "check the NameNode's host and RPC port, or HADOOP_CONF_DIR for a name service, and that the cluster is up",
        ),
        (HdfsError::DataTransferError(_) | HdfsError::OperationFailed(_), _)
        | (_, "RetriableException" | "SafeModeException" | "NotReplicatedYetException") => {
            (ErrorKind::ConnectionLost, "check the health of the DataNodes and the NameNodes")
        }
        (HdfsError::ChecksumError | HdfsError::BlocksNotFound(_), _) => {
            (ErrorKind::Failed, "check the file with hdfs fsck")
        }
        (HdfsError::NoSASLMechanism, _) | (_, "AuthenticationException" | "SecretManager$InvalidToken") => {
            (ErrorKind::Other, NO_TICKET)
        }
        _ if cause.contains("SIMPLE authentication is not enabled") => (
            ErrorKind::Other,
            "the cluster wants a Kerberos ticket: point HADOOP_CONF_DIR at its configuration, and run kinit",
        ),
        (_, "AccessControlException") => {
            (ErrorKind::Other, "give this user access there, or name another in HADOOP_USER_NAME")
        }
        (_, "StandbyException") => (ErrorKind::ConnectionLost, "use the name service's name, with HADOOP_CONF_DIR set"),
        (_, "DSQuotaExceededException" | "NSQuotaExceededException") => {
            (ErrorKind::Failed, "raise the quota, or free some")
        }
        _ => (ErrorKind::Failed, "check the path and the cluster's health"),
    };
    Error::new(cause).kind(kind).help(help)
}
