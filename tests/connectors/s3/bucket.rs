//! A bucket for each test, seen through pyarrow.

use std::process;

use serde_json::json;

use crate::support::*;

static READER: SharedReader = SharedReader::new(|| {
    let mut python = process::Command::new(setting("TEST_PYTHON"));
    python.arg("-B").arg(in_project("tests/readers/buckets.py")).env_clear().env("AWS_EC2_METADATA_DISABLED", "true");
    python.envs(["PATH", "TEST_S3_URL", "TEST_S3_ACCESS_KEY", "TEST_S3_SECRET_KEY"].map(|name| (name, setting(name))));
    python
});

pub struct Bucket {
    pub name: String,
}

impl Bucket {
    pub fn new() -> Self {
        let name = unique_name().replace('_', "-");
        READER.ask(json!(["make_directory", name]));
        Self { name }
    }

    pub fn url(&self, path: &str) -> String {
        format!("s3a://{}/{path}", self.name)
    }

    pub fn signed_in(&self, command: Command) -> Command {
        command
            .env("AWS_ENDPOINT_URL", &setting("TEST_S3_URL"))
            .env("AWS_ACCESS_KEY_ID", &setting("TEST_S3_ACCESS_KEY"))
            .env("AWS_SECRET_ACCESS_KEY", &setting("TEST_S3_SECRET_KEY"))
            .env("AWS_EC2_METADATA_DISABLED", "true")
    }

    /// An import into the bucket's `out`.
    pub fn import(&self, db: &Login, arguments: &str) -> Command {
        self.signed_in(db.import(arguments)).with("--target-dir", &self.url("out"))
    }

    pub fn mark_directory(&self, path: &str) {
        READER.ask(json!(["make_directory", format!("{}/{path}", self.name)]));
    }

    /// Every prefix that some key has, those of markers too.
    pub fn directories(&self) -> Vec<String> {
        serde_json::from_value(READER.ask(json!(["directories", self.name]))).unwrap()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let local = Directory::new();
        READER.ask(json!(["upload", format!("{}/{path}", self.name), local.write("file", content).path("file")]));
    }

    /// A local copy of every object, hidden ones too.
    pub fn download(&self) -> Directory {
        let copy = Directory::new();
        READER.ask(json!(["download", self.name, copy.path("")]));
        copy
    }

    /// Leaves an upload of one part incomplete, and returns its id.
    pub fn begin_upload(&self, path: &str, part: &str) -> String {
        READER.ask(json!(["begin_upload", format!("{}/{path}", self.name), part])).as_str().unwrap().to_owned()
    }

    pub fn incomplete_uploads(&self) -> Vec<String> {
        serde_json::from_value(READER.ask(json!(["incomplete_uploads", self.name]))).unwrap()
    }

    /// A copy, which must have no working file, and in `out` a `_SUCCESS` and just the files of its manifest.
    #[track_caller]
    pub fn published(&self) -> Directory {
        let copy = self.download();
        copy.assert_tidy();
        assert_eq!(self.incomplete_uploads(), [""; 0], "uploads were left incomplete");
        assert!(copy.path("out/_SUCCESS").exists(), "there is no _SUCCESS");
        let manifest = copy.json(&format!("out/{MANIFEST}"));
        let listed = manifest["files"].as_array().unwrap().iter();
        let listed = listed.map(|file| (file["path"].as_str().unwrap().to_owned(), file["bytes"].as_u64().unwrap()));
        let size = |file: &str| copy.path("out").join(file).metadata().unwrap().len();
        let found = copy.data_files("out").into_iter().map(|file| (file.clone(), size(&file)));
        assert_eq!(sorted(found), sorted(listed), "the objects are not those of the manifest");
        copy
    }

    #[track_caller]
    pub fn assert_as_it_was(&self, before: &Directory) {
        self.download().assert_unchanged(&before.contents());
        assert_eq!(self.incomplete_uploads(), [""; 0], "uploads were left incomplete");
    }
}

impl Drop for Bucket {
    fn drop(&mut self) {
        // A second panic would abort all the tests, and the server starts empty anyway.
        if !std::thread::panicking() {
            READER.ask(json!(["remove_bucket", self.name]));
        }
    }
}
