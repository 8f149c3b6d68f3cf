//! Tables of every type, and their generated classes in Hadoop's hands.

use std::path::{Path, PathBuf};
use std::process;

use serde_json::{Value, json};

pub use crate::support::*;

pub const FIRST_FILE: &str = "out/part-m-00000";
/// A flag's value and Hadoop's class, for each codec that Hadoop reads without its native library.
pub const CODECS: [(&str, &str); 4] =
    [("deflate", "DeflateCodec"), ("gzip", "GzipCodec"), ("bzip2", "BZip2Codec"), ("snappy", "SnappyCodec")];

pub const TYPED_TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY, small smallint, big bigint, ok boolean, single real,
    ratio float8, price numeric(10,2), wide numeric(38,10), note text, day date, at time, seen timestamp,
    instant timestamptz, raw bytea, tag uuid, list int[])";

/// The table `t`: each type at its edges, and NULL. The strings' lengths take one, two, three and four bytes.
pub fn typed() -> Database {
    let rows = r"INSERT INTO t VALUES
        (1, 32767, 9223372036854775807, true, 3.4028235e38, 0.1, 12.5, 1234567890123456789012345678.0123456789,
            'Zürich 🥄', '2024-02-29', '01:02:03.456', '2024-02-29 01:02:03.456789', '2024-07-01 12:00:00.5+02',
            '\xde00010a5c', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{1}'),
        (2, -32768, -9223372036854775808, false, 'NaN', '-Infinity', -0.01, -0.0000000001,
            '', '1969-12-31', '00:00:00', '1969-12-31 23:59:59.999999', '1950-01-01 00:00:00+00', '', NULL, '{}');
        INSERT INTO t (id, wide, note, day, at, seen) VALUES
            (3, 922337203.6854775806, repeat('a', 127), '9999-12-31', '23:59:59.999', '9999-12-31 23:59:59'),
            (4, 922337203.6854775807, repeat('é', 64), '1970-01-01', NULL, '1970-01-01 00:00:00.000001'),
            (5, -922337203.6854775808, repeat('b', 256), NULL, NULL, NULL),
            (6, 0, repeat('c', 70000), NULL, NULL, NULL);
        INSERT INTO t (id) VALUES (7)";
    Database::new(Postgres, &format!("{TYPED_TABLE}; {rows}"))
}

pub fn sample(name: &str) -> PathBuf {
    in_project("tests/sqoop-cases/samples").join(name)
}

pub fn sample_text(name: &str) -> String {
    std::fs::read_to_string(sample(name)).unwrap()
}

/// The rows of `t`, in the order of its first column.
pub fn stored(db: &Login) -> Vec<String> {
    db.lines("SELECT * FROM t ORDER BY 1")
}

/// An export of `out` into the table `t`.
pub fn export(directory: &Directory, db: &Login) -> Command {
    db.command("export {connect} --table t --export-dir out").within(directory)
}

/// The lines of a text import of `t`, in the order of its key.
pub fn text_records(db: &Login, flags: &str) -> Vec<String> {
    let text = db.import("--table t -m 1 --fields-terminated-by ,").flags(flags).succeeds().text();
    text.lines().map(String::from).collect()
}

/// Lets the command find the JDK.
pub fn with_java(command: Command) -> Command {
    command.env("PATH", &setting("PATH"))
}

pub fn without_java(command: Command) -> Command {
    command.env("PATH", "/nonexistent")
}

/// A generated class, in the JVM that all tests share. `tests/readers/SequenceFiles.java` has the functions.
#[derive(Clone)]
pub struct Class {
    pub name: String,
    /// Its jar, or its source file.
    code: PathBuf,
    zone: &'static str,
    _directory: Directory,
}

/// A file as Hadoop reads it.
pub struct Contents {
    /// Such as `NONE`, or `BLOCK GzipCodec`.
    pub compression: String,
    pub keys: Vec<usize>,
    /// As the class prints them.
    pub records: Vec<String>,
    /// Each value in hex.
    pub bytes: Vec<String>,
}

impl Class {
    /// Runs `codegen` without a JDK, and takes the one source file that it writes.
    pub fn generate(db: &Login, arguments: &str) -> Self {
        let directory =
            without_java(db.command("codegen {connect} --outdir src").flags(arguments)).succeeds().directory;
        let sources = Vec::from_iter(directory.contents().into_keys().filter(|name| name.ends_with(".java")));
        let [source] = &sources[..] else { panic!("the source files are {sources:?}") };
        let name = source.strip_prefix("src/").unwrap().strip_suffix(".java").unwrap().replace('/', ".");
        Self::from(&directory, source, &name)
    }

    pub fn from(directory: &Directory, code: &str, name: &str) -> Self {
        Self { name: name.into(), code: directory.path(code), zone: "UTC", _directory: directory.clone() }
    }

    pub fn in_zone(&self, zone: &'static str) -> Self {
        Self { zone, ..self.clone() }
    }

    pub fn read(&self, file: &Path) -> Contents {
        let mut reply = self.ask("read", &[file.to_str().unwrap()]);
        Contents {
            compression: reply["compression"].as_str().unwrap().into(),
            keys: serde_json::from_value(reply["keys"].take()).unwrap(),
            records: serde_json::from_value(reply["records"].take()).unwrap(),
            bytes: serde_json::from_value(reply["bytes"].take()).unwrap(),
        }
    }

    /// The records of all files in a target, sorted.
    pub fn records(&self, directory: &Directory, target: &str) -> Vec<String> {
        let files = directory.data_files(target);
        sorted(files.iter().flat_map(|file| self.read(&directory.path(target).join(file)).records))
    }

    pub fn keys_in_splits(&self, file: &Path, count: usize) -> Vec<Vec<usize>> {
        serde_json::from_value(self.ask("read_in_splits", &[file.to_str().unwrap(), &count.to_string()])).unwrap()
    }

    /// `by` is `NONE`, `RECORD` or `BLOCK`.
    pub fn write(&self, file: &Path, by: &str, codec: &str, records: &[impl AsRef<str>]) {
        let records = records.iter().map(AsRef::as_ref);
        self.ask("write", &Vec::from_iter([file.to_str().unwrap(), by, codec].into_iter().chain(records)));
    }

    pub fn reprint(&self, records: &[&str]) -> Vec<String> {
        serde_json::from_value(self.ask("reprint", records)).unwrap()
    }

    pub fn fields(&self, record: &str) -> Vec<String> {
        serde_json::from_value(self.ask("fields", &[record])).unwrap()
    }

    fn ask(&self, function: &str, arguments: &[&str]) -> Value {
        static HADOOP: SharedReader = SharedReader::new(|| process::Command::new(setting("TEST_SEQUENCEFILE_READER")));
        HADOOP.ask(json!([&[function, self.code.to_str().unwrap(), &self.name, self.zone], arguments].concat()))
    }
}
