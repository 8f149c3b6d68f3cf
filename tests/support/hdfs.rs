//! A user and a home directory on HDFS for each test, seen through WebHDFS.

use serde_json::{Value, json};

use super::{Command, Directory, python, setting, unique_name};

/// The text of a file such as `core-site.xml`.
pub fn configuration(settings: &[(&str, &str)]) -> String {
    let property =
        |(name, value): &(&str, &str)| format!("<property><name>{name}</name><value>{value}</value></property>");
    format!(
        "<?xml version=\"1.0\"?>\n<configuration>{}</configuration>",
        String::from_iter(settings.iter().map(property))
    )
}

pub struct Hdfs {
    pub user: String,
}

impl Hdfs {
    pub fn new() -> Self {
        // The reader in Python needs it.
        setting("TEST_WEBHDFS_URL");
        let hdfs = Self { user: unique_name() };
        hdfs.make_directory("");
        hdfs
    }

    /// The absolute path of a name in the home directory.
    pub fn path(&self, name: &str) -> String {
        format!("/user/{}/{name}", self.user).trim_end_matches('/').into()
    }

    /// With the active NameNode's address.
    pub fn url(&self, name: &str) -> String {
        setting("TEST_HDFS_URL") + &self.path(name)
    }

    pub fn signed_in(&self, command: Command) -> Command {
        command.env("HADOOP_USER_NAME", &self.user)
    }

    /// Sends the command's output to a name in the home directory.
    pub fn targeting(&self, name: &str, command: Command) -> Command {
        self.signed_in(command).with("--target-dir", &self.url(name))
    }

    pub fn make_directory(&self, name: &str) {
        self.put(name, "MKDIRS");
        self.put(name, &format!("SETOWNER&owner={}", self.user));
    }

    /// A WebHDFS operation with its parameters, as the superuser.
    pub fn put(&self, name: &str, operation: &str) {
        python::call(json!(["hdfs_call", "PUT", self.path(name), operation]));
    }

    pub fn get(&self, name: &str, operation: &str) -> Value {
        python::call(json!(["hdfs_call", "GET", self.path(name), operation]))
    }

    /// The entries of the cluster's `/tmp` that this user owns.
    pub fn temporary_entries(&self) -> Vec<Value> {
        let listing = python::call(json!(["hdfs_call", "GET", "/tmp", "LISTSTATUS"]));
        let all = listing["FileStatuses"]["FileStatus"].as_array().unwrap().iter();
        all.filter(|entry| entry["owner"] == self.user).cloned().collect()
    }

    pub fn status(&self, name: &str) -> Value {
        self.get(name, "GETFILESTATUS")["FileStatus"].take()
    }

    /// A local copy of the home directory, hidden files included.
    pub fn download(&self) -> Directory {
        let copy = Directory::new();
        python::call(json!(["hdfs_download", self.path(""), copy.path("")]));
        copy
    }
}

impl Drop for Hdfs {
    fn drop(&mut self) {
        // A second panic would abort all the tests, and the cluster starts empty anyway.
        if !std::thread::panicking() {
            python::call(json!(["hdfs_call", "DELETE", self.path(""), "DELETE&recursive=true"]));
        }
    }
}
