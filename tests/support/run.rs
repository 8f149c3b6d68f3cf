//! What a finished command left.

use serde_json::Value;

use super::{Directory, Format, Table, assert_each_once, assert_mentions, sorted};

pub struct Run {
    /// `None` if a signal killed it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// What `--report` wrote. [`Login::import`](super::Login::import) always asks for it.
    pub report: Value,
    /// In bytes, sampled.
    pub peak_memory: u64,
    pub directory: Directory,
    pub(super) format: Option<Format>,
}

impl Run {
    #[track_caller]
    pub fn assert_succeeded(&self) {
        assert_eq!(self.status, Some(0), "it should have succeeded");
    }

    /// The facts must be in the error itself, not in the log above it.
    #[track_caller]
    pub fn assert_failed(&self, facts: &[&str]) {
        assert!(matches!(self.status, Some(1 | 64 | 65 | 75)), "it should have failed");
        let start = self.stderr.find("error: ").or_else(|| self.stderr.find(" ERROR "));
        assert_mentions(&self.stderr[start.expect("no error was printed")..], facts);
    }

    /// After a fault that a run may or may not overcome: either each key up to `rows` once, or a clean failure.
    #[track_caller]
    pub fn assert_whole_or_nothing(&self, rows: usize) {
        if self.status == Some(0) {
            assert_each_once(&self.table(), rows);
        } else {
            self.assert_failed(&[]);
            assert!(!self.directory.path("out").exists(), "a failed run made its target");
        }
        self.directory.assert_tidy();
    }

    /// The target `out`, read in the format that the command chose.
    pub fn table(&self) -> Table {
        self.directory.table("out", self.format.expect("the command chose no format"))
    }

    /// The text files in `out`, as they are.
    pub fn text(&self) -> String {
        self.directory.text("out")
    }

    /// The lines of the text files in `out`, sorted.
    pub fn lines(&self) -> Vec<String> {
        self.directory.lines("out")
    }

    pub fn files(&self) -> Vec<String> {
        self.directory.data_files("out")
    }

    /// The report's warnings as `KIND COLUMN COUNT`, sorted.
    pub fn warnings(&self) -> Vec<String> {
        sorted(self.report["warnings"].as_array().unwrap().iter().map(|warning| {
            let (kind, column) = (warning["kind"].as_str().unwrap(), warning["column"].as_str().unwrap());
            format!("{kind} {column} {}", warning["count"])
        }))
    }

    /// The lines of the log that warn.
    pub fn warning_text(&self) -> String {
        Vec::from_iter(self.stderr.lines().filter(|line| line.to_lowercase().contains("warn"))).join("\n")
    }

    pub fn figure(&self, name: &str) -> u64 {
        self.report[name].as_u64().unwrap_or_else(|| panic!("the report has no {name}: {}", self.report))
    }
}
