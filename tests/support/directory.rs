//! A scratch directory: the binary's working directory and `HOME`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use tempfile::TempDir;

use super::{Format, Table, sorted};

pub const MANIFEST: &str = ".sqarrow-manifest.json";

/// Removed when its last clone is dropped.
#[derive(Clone)]
pub struct Directory(Arc<TempDir>);

impl Directory {
    pub fn new() -> Self {
        Self(Arc::new(TempDir::with_prefix("sqarrow-test-").unwrap()))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn url(&self, name: &str) -> String {
        format!("file://{}", self.path(name).display())
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// The entries that `ls` shows.
    pub fn names(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"));
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        sorted(names.filter(|name| !name.starts_with('.')))
    }

    /// The files that Hadoop's readers take for data, at any depth, relative to `name`.
    pub fn data_files(&self, name: &str) -> Vec<String> {
        let is_data = |file: &String| {
            !file.split('/').any(|part| part.starts_with(['.', '_'])) && self.path(name).join(file).is_file()
        };
        entries_under(&self.path(name)).into_iter().filter(is_data).collect()
    }

    pub fn table(&self, name: &str, format: Format) -> Table {
        Table::read(format, &Vec::from_iter(self.data_files(name).iter().map(|file| self.path(name).join(file))))
    }

    /// All data files as they are, one after another.
    pub fn text(&self, name: &str) -> String {
        self.data_files(name).iter().map(|file| self.read(&format!("{name}/{file}"))).collect()
    }

    pub fn lines(&self, name: &str) -> Vec<String> {
        sorted(self.text(name).lines().map(String::from))
    }

    /// Every entry, hidden ones too, with the content of each file.
    pub fn contents(&self) -> BTreeMap<String, Option<Vec<u8>>> {
        let entries = entries_under(self.0.path()).into_iter();
        entries.map(|name| (name.clone(), fs::read(self.path(&name)).ok())).collect()
    }

    #[track_caller]
    pub fn assert_unchanged(&self, before: &BTreeMap<String, Option<Vec<u8>>>) {
        let after = self.contents();
        assert_eq!(Vec::from_iter(after.keys()), Vec::from_iter(before.keys()), "entries came or went");
        assert!(after == *before, "a file's content changed");
    }

    /// Staging directories, locks, intents, and lists of delivered rows that no manifest refers to.
    pub fn working_files(&self) -> Vec<String> {
        let is_working =
            |entry: &String| entry.contains(".sqarrow-") && !entry.ends_with(MANIFEST) && !self.is_in_manifest(entry);
        entries_under(self.0.path()).into_iter().filter(is_working).collect()
    }

    fn is_in_manifest(&self, entry: &str) -> bool {
        let name = entry.rsplit('/').next().unwrap();
        name.starts_with(".sqarrow-delivered-")
            && fs::read_to_string(self.path(entry).with_file_name(MANIFEST)).is_ok_and(|text| text.contains(name))
    }

    #[track_caller]
    pub fn assert_tidy(&self) {
        assert_eq!(self.working_files(), [""; 0], "working files were left behind");
    }
}

fn entries_under(root: &Path) -> Vec<String> {
    let mut found = Vec::new();
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            found.push(entry.path().strip_prefix(root).unwrap().to_str().unwrap().to_owned());
            pending.push(entry.path());
        }
    }
    sorted(found)
}
