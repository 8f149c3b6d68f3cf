//! HDFS, through `hdfs-native`.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use bytes::Bytes;
use hdfs_native::acl::{AclEntry, AclEntryScope, AclEntryType, FsAction};
use hdfs_native::client::FileStatus;
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};

use super::{Access, Acl, Entry, FileReader, FileWriter, HadoopConfig, Store, foreign_acl, replaced};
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
    /// Whether this client's configuration asks for the trash.
    wants_trash: bool,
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
            wants_trash: config.get("fs.trash.interval").and_then(|text| text.parse().ok()).unwrap_or(0.0_f64) > 0.0,
            block_size: config.block_size()?,
            replication: config.replication()?,
        })
    }

    pub fn home(&self) -> &str {
        &self.home
    }

    /// Whether `fs.trash.interval` is set, here or on the NameNode that has `directory`.
    pub async fn has_trash(&self, directory: &str) -> Result<bool> {
        if self.wants_trash {
            return Ok(true);
        }
        // The library tells the NameNode's setting only when it is asked to move something, so it is given nothing.
        let nothing = format!("{directory}/.sqarrow-absent-{}", super::secret_name()?);
        call(async {
            match self.client.trash(&nothing).await {
                Err(HdfsError::TrashNotEnabled) | Ok(None) => Ok(false),
                Err(HdfsError::FileNotFound(_)) | Ok(Some(_)) => Ok(true),
                Err(error) => Err(error),
            }
        })
        .await
    }

    /// Fails unless the file is this version, and closed. Blocks never change, so a reader that has them stays right.
    async fn check_version(&self, path: &str, version: &str) -> Result<()> {
        let (status, summary) =
            futures::try_join!(call(self.client.get_file_info(path)), call(self.client.get_content_summary(path)))?;
        // A file's length leaves out the block that is being written, while its quota is charged for that block in full.
        let copies = u64::from(status.replication.unwrap_or(0));
        let block = status.blocksize.unwrap_or(0).saturating_mul(copies);
        let unfilled = summary.space_consumed.saturating_sub(summary.length.saturating_mul(copies));
        if (1..=block).contains(&unfilled) && summary.space_consumed.is_multiple_of(block) {
            return Err(Error::new("it is still open for writing, so its end cannot be read")
                .kind(ErrorKind::Busy)
                .help("wait for its writer; if that has died, run `hdfs debug recoverLease -path` on the file"));
        }
        if entry(status).version == version { Ok(()) } else { Err(replaced()) }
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
        is_link: false,
        version: format!("{} {}", status.length, status.modification_time),
        access: Some(Access {
            mode: u32::from(status.permission) & 0o1777,
            group: status.group,
            acl: Some(Acl::Unread),
        }),
    }
}

#[async_trait]
impl Store for Hdfs {
    fn root(&self) -> &str {
        &self.root
    }

    fn cluster(&self) -> Option<&Hdfs> {
        Some(self)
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

    async fn open(&self, path: &str, version: Option<&str>) -> Result<Box<dyn FileReader>> {
        let file = call(self.client.read(path)).await?;
        if let Some(version) = version {
            self.check_version(path, version).await?;
        }
        Ok(Box::new(file))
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

    async fn rename_over(&self, from: &str, to: &str) -> Result<()> {
        call(self.client.rename(from, to, true)).await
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

    async fn set_mode(&self, path: &str, mode: u32) -> Result<()> {
        call(self.client.set_permission(path, mode)).await
    }

    async fn acl(&self, path: &str) -> Result<Option<Acl>> {
        let mut entries = call(async {
            match self.client.get_acl_status(path).await {
                // The cluster has them turned off.
                Err(HdfsError::RPCError(class, _))
                    if class.ends_with(".AclException") || class.ends_with(".UnsupportedOperationException") =>
                {
                    Ok(Vec::new())
                }
                status => status.map(|status| status.entries),
            }
        })
        .await?;
        entries.retain(|entry| entry.scope == AclEntryScope::Access);
        Ok((!entries.is_empty()).then_some(Acl::Hdfs(entries)))
    }

    async fn set_acl(&self, path: &str, acl: &Acl) -> Result<()> {
        let Acl::Hdfs(entries) = acl else { return Err(foreign_acl()) };
        // A NameNode demands these, though it reports them only in the mode.
        let of_mode = [(AclEntryType::User, FsAction::PermAll), (AclEntryType::Other, FsAction::None)]
            .map(|(class, rights)| AclEntry::new(class, AclEntryScope::Access, rights, None));
        call(self.client.set_acl(path, [&entries[..], &of_mode[..]].concat())).await
    }

    async fn set_group(&self, path: &str, group: &str) -> Result<()> {
        call(self.client.set_owner(path, None, Some(group))).await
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
