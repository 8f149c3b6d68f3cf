//! S3 and stores like it, through `object_store`. A directory is a prefix that some key has.

mod settings;
mod upload;

use std::time::UNIX_EPOCH;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::aws::AmazonS3;
use object_store::client::HttpError;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, UpdateVersion};

use super::{Entry, FileReader, FileWriter, HadoopConfig, STAGING, Store, replaced};
use crate::{Error, ErrorKind, Result};
use upload::{MAX_NOTE_BYTES, Pending, Upload};

const REQUESTS_AT_ONCE: usize = 16;
/// Anything smaller is read in one request.
const SMALL_BYTES: u64 = 8 << 10;

pub struct S3 {
    client: AmazonS3,
    root: String,
}

impl S3 {
    pub fn connect(root: &str, bucket: &str, config: &HadoopConfig) -> Result<Self> {
        let client =
            settings::client(bucket, config).map_err(|error| error.during(format_args!("cannot use {root}")))?;
        Ok(Self { client, root: root.to_owned() })
    }

    pub async fn create_deferred(&self, note: &str, destination: &str) -> Result<Box<dyn FileWriter>> {
        Ok(Box::new(Upload::start(&self.client, key(destination)?, Some(key(note)?)).await?))
    }

    pub async fn deliver(&self, from: &str, to: &str) -> Result<()> {
        let (from, to) = (self.client.head(&key(from)?).await.map_err(failure)?, key(to)?);
        match self.pending(&from).await? {
            Some(pending) => pending.complete(&self.client, &to).await,
            None => self.client.copy(&from.location, &to).await.map_err(failure),
        }
    }

    /// Deletes this one key, and none that start with it.
    pub async fn remove_object(&self, path: &str) -> Result<()> {
        self.delete_if_present(&key(path)?).await
    }

    /// Deletes the empty object with which Hadoop marks a directory.
    pub async fn remove_marker(&self, directory: &str) -> Result<()> {
        // Its key ends in a slash, which parsing would drop.
        self.delete_if_present(&key(directory)?.join("")).await
    }

    /// A bucket with versions would record even the deletion of nothing.
    async fn delete_if_present(&self, key: &Path) -> Result<()> {
        match self.object(key).await? {
            Some(_) => self.client.delete(key).await.map_err(failure),
            None => Ok(()),
        }
    }

    /// Whether any key starts with `prefix`. A page may be empty though more follow, as after many deletions.
    async fn has_keys(&self, prefix: &str) -> Result<bool> {
        let mut options = PaginatedListOptions { max_keys: Some(1), ..Default::default() };
        loop {
            let page = self.client.list_paginated(Some(prefix), options).await.map_err(failure)?;
            let page_token = page.page_token.filter(|token| !token.is_empty());
            if !page.result.objects.is_empty() || page_token.is_none() {
                return Ok(!page.result.objects.is_empty());
            }
            options = PaginatedListOptions { page_token, ..Default::default() };
        }
    }

    /// The upload that an object stands for, if it does.
    async fn pending(&self, object: &ObjectMeta) -> Result<Option<Pending>> {
        if object.size > MAX_NOTE_BYTES || !object.location.as_ref().contains(STAGING) {
            return Ok(None);
        }
        Ok(Pending::of_note(&self.whole(&object.location).await?.0))
    }

    async fn whole(&self, key: &Path) -> Result<(Bytes, Option<String>)> {
        let found = self.client.get(key).await.map_err(failure)?;
        let tag = found.meta.e_tag.clone();
        Ok((found.bytes().await.map_err(failure)?, tag))
    }

    async fn object(&self, key: &Path) -> Result<Option<ObjectMeta>> {
        match self.client.head(key).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            object => object.map(Some).map_err(failure),
        }
    }
}

fn key(path: &str) -> Result<Path> {
    Path::parse(path)
        .map_err(|error| Error::new(error.to_string()).help("an object's name cannot hold control characters"))
}

fn file(object: &ObjectMeta) -> Entry {
    let name = object.location.filename().unwrap_or_default().to_owned();
    // Some stores quote the tag in a header, and not in a listing.
    let version = format!("{} {}", object.size, object.e_tag.as_deref().unwrap_or_default().trim_matches('"'));
    let modified = object.last_modified.into();
    Entry { name, is_dir: false, bytes: object.size, modified, is_link: false, version, access: None }
}

fn directory(prefix: &Path) -> Entry {
    let name = prefix.filename().unwrap_or_default().to_owned();
    Entry { name, is_dir: true, bytes: 0, modified: UNIX_EPOCH, is_link: false, version: String::new(), access: None }
}

#[async_trait]
impl Store for S3 {
    fn root(&self) -> &str {
        &self.root
    }

    fn objects(&self) -> Option<&S3> {
        Some(self)
    }

    async fn entry(&self, path: &str) -> Result<Option<Entry>> {
        let key = key(path)?;
        if path == "/" {
            return Ok(Some(directory(&key)));
        }
        // The list comes first, because its errors have reasons, and those of a HEAD have none.
        match self.has_keys(&format!("{key}/")).await? {
            true => Ok(Some(directory(&key))),
            false => Ok(self.object(&key).await?.as_ref().map(file)),
        }
    }

    async fn list(&self, path: &str) -> Result<Vec<Entry>> {
        let prefix = key(path)?;
        let found = self.client.list_with_delimiter(Some(&prefix)).await.map_err(failure)?;
        // Hadoop marks a directory with an empty object of its name.
        let files = found.objects.iter().filter(|object| object.location != prefix).map(file);
        Ok(files.chain(found.common_prefixes.iter().map(directory)).collect())
    }

    async fn make_dir(&self, _path: &str) -> Result<()> {
        Ok(())
    }

    async fn create(&self, path: &str) -> Result<Box<dyn FileWriter>> {
        Ok(Box::new(Upload::start(&self.client, key(path)?, None).await?))
    }

    async fn open(&self, path: &str, version: Option<&str>) -> Result<Box<dyn FileReader>> {
        let object = self.client.head(&key(path)?).await.map_err(failure)?;
        if version.is_some_and(|listed| listed != file(&object).version) {
            return Err(replaced());
        }
        Ok(Box::new(Input { client: self.client.clone(), object, is_pinned: version.is_some() }))
    }

    async fn rename_over(&self, from: &str, to: &str) -> Result<()> {
        self.deliver(from, to).await?;
        self.remove_object(from).await
    }

    /// For small files. `to` appears atomically, and only if it is not there.
    async fn rename(&self, from: &str, to: &str) -> Result<()> {
        let (from, to) = (key(from)?, key(to)?);
        let (content, _) = self.whole(&from).await?;
        if let Err(error) = self.client.put_opts(&to, content.clone().into(), PutMode::Create.into()).await {
            // The request may have worked, and been repeated.
            if !self.whole(&to).await.is_ok_and(|(there, _)| there == content) {
                return Err(failure(error));
            }
        }
        self.client.delete(&from).await.map_err(failure)
    }

    async fn remove(&self, path: &str, recursive: bool) -> Result<()> {
        if !recursive {
            return Ok(());
        }
        let key = key(path)?;
        let mut objects: Vec<_> = self.client.list(Some(&key)).try_collect().await.map_err(failure)?;
        objects.extend(self.object(&key).await?);
        let abort = |object| async move {
            match self.pending(object).await {
                Ok(Some(pending)) => pending.abort(&self.client).await,
                Err(error) if error.kind != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
            Ok(())
        };
        let aborts: Vec<_> = objects.iter().map(abort).collect();
        stream::iter(aborts).buffer_unordered(REQUESTS_AT_ONCE).boxed().try_collect::<()>().await?;
        let keys = stream::iter(objects.into_iter().map(|object| Ok(object.location))).boxed();
        self.client.delete_stream(keys).map_ok(drop).try_collect().await.map_err(failure)
    }

    async fn touch(&self, path: &str) -> Result<()> {
        let key = key(path)?;
        let (content, e_tag) = self.whole(&key).await?;
        let if_unchanged = PutMode::Update(UpdateVersion { e_tag, version: None });
        self.client.put_opts(&key, content.into(), if_unchanged.into()).await.map(drop).map_err(failure)
    }

    async fn sync_dir(&self, _path: &str) -> Result<()> {
        Ok(())
    }

    async fn set_mode(&self, _path: &str, _mode: u32) -> Result<()> {
        Ok(())
    }

    async fn set_group(&self, _path: &str, _group: &str) -> Result<()> {
        Ok(())
    }
}

struct Input {
    client: AmazonS3,
    object: ObjectMeta,
    is_pinned: bool,
}

#[async_trait]
impl FileReader for Input {
    fn size(&self) -> u64 {
        self.object.size
    }

    async fn read(&self, offset: u64, bytes: usize) -> Result<Bytes> {
        let range = offset..self.size().min(offset.saturating_add(bytes as u64));
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        // Pieces of two versions must not be joined. A lock, which is small, is put again while it is read.
        let if_match = self.object.e_tag.clone().filter(|_| self.is_pinned || self.size() > SMALL_BYTES);
        let options = GetOptions { range: Some(range.into()), if_match, ..GetOptions::default() };
        match self.client.get_opts(&self.object.location, options).await {
            Err(object_store::Error::NotFound { .. }) if self.is_pinned => Err(replaced()),
            found => found.map_err(failure)?.bytes().await.map_err(failure),
        }
    }
}

fn failure(error: object_store::Error) -> Error {
    use object_store::Error::{AlreadyExists, NotFound, PermissionDenied, Precondition, Unauthenticated};
    let text = error.to_string();
    // The rest of a reply may repeat the request, with its token.
    let tag = |name: &str| Some(text.split_once(&format!("<{name}>"))?.1.split_once("</")?.0);
    let code = tag("Code").unwrap_or_default();
    let cause = tag("Message")
        .map_or(text.split("<?xml").next().unwrap_or(&text).to_owned(), |message| format!("{message} ({code})"));
    let sources: Vec<_> =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).collect();
    let of_network =
        sources.last().filter(|_| sources.iter().any(|source| source.is::<HttpError>())).map(ToString::to_string);
    let is_of_tls =
        of_network.as_ref().is_some_and(|root| root.contains("certificate") || root.contains("corrupt message"));
    let is_passing = of_network.is_some()
        || ["500", "502", "503", "504", "429"].iter().any(|status| text.contains(&format!("status code: {status}")));
    let (kind, help) = match &error {
        _ if code == "NoSuchBucket" => (ErrorKind::Other, "check the bucket's name, and the endpoint"),
        _ if is_of_tls => {
            (ErrorKind::Other, "check the endpoint's scheme, and name its authority's certificate in AWS_CA_BUNDLE")
        }
        _ if code == "NotImplemented" => {
            (ErrorKind::Other, "ask for no encryption that the store lacks; it must have conditional writes")
        }
        NotFound { .. } => (ErrorKind::NotFound, "check the path"),
        AlreadyExists { .. } => (ErrorKind::AlreadyExists, "check the path"),
        Precondition { .. } => (ErrorKind::Busy, "the object was replaced meanwhile; run the job again"),
        PermissionDenied { .. } | Unauthenticated { .. } => {
            (ErrorKind::Other, "check the keys, and what they may do in the bucket")
        }
        _ if text.contains("status code: 403") => {
            (ErrorKind::Other, "check the keys, and what they may do in the bucket")
        }
        _ if is_passing => (ErrorKind::ConnectionLost, "check the endpoint and the keys, and that the store is up"),
        _ => (ErrorKind::Failed, "check the endpoint, and the bucket's region in AWS_REGION"),
    };
    Error::new(of_network.map_or(cause, |root| format!("the request to the store failed: {root}")))
        .kind(kind)
        .help(help)
}
