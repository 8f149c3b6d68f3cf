//! Calls the programs in `tests/readers`. They stay up between calls, since starting costs more than reading.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use serde_json::{Value, json};

use super::{Table, in_project, setting};

/// It ends by itself when the tests do, because its input closes.
struct Reader(Child);

impl Reader {
    fn start(mut program: Command) -> Self {
        let child = program
            .env_remove("HADOOP_CONF_DIR")
            .current_dir(std::env::temp_dir())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        Self(child.expect("cannot start the reader"))
    }

    fn ask(&mut self, request: &Value) -> Value {
        self.0.stdin.as_mut().unwrap().write_all(format!("{request}\n").as_bytes()).unwrap();
        let mut reply = String::new();
        BufReader::new(self.0.stdout.as_mut().unwrap()).read_line(&mut reply).unwrap();
        serde_json::from_str(&reply).expect("the reader stopped")
    }
}

/// A reader that is slow to start, so that all tests take turns with one.
pub struct SharedReader {
    program: fn() -> Command,
    reader: Mutex<Option<Reader>>,
}

impl SharedReader {
    pub const fn new(program: fn() -> Command) -> Self {
        Self { program, reader: Mutex::new(None) }
    }

    pub fn ask(&self, request: Value) -> Value {
        let mut reader = self.reader.lock().unwrap_or_else(PoisonError::into_inner);
        value_of(reader.get_or_insert_with(|| Reader::start((self.program)())).ask(&request))
    }
}

fn python(program: &str, arguments: &[&str]) -> Command {
    let mut python = Command::new(setting("TEST_PYTHON"));
    python.arg("-B").arg(in_project("tests/readers").join(program)).args(arguments);
    python
}

fn value_of(mut reply: Value) -> Value {
    assert!(reply["error"].is_null(), "{}", reply["error"].as_str().unwrap());
    reply["value"].take()
}

/// Calls a function of `main.py`. The request is its name, then its arguments.
pub fn call(request: Value) -> Value {
    static IDLE: Mutex<Vec<Reader>> = Mutex::new(Vec::new());
    let idle = IDLE.lock().unwrap().pop();
    let mut reader = idle.unwrap_or_else(|| Reader::start(python("main.py", &[])));
    let reply = reader.ask(&request);
    IDLE.lock().unwrap().push(reader);
    value_of(reply)
}

/// A Spark session has one Metastore, so there is a Spark for each.
#[derive(Clone, Copy)]
pub enum Metastore {
    Hive4,
    Hive2,
}

impl Metastore {
    pub fn url(self) -> String {
        setting(match self {
            Self::Hive4 => "TEST_HIVE_METASTORE_URL",
            Self::Hive2 => "TEST_HIVE2_METASTORE_URL",
        })
    }

    /// Calls a function of `spark.py`.
    pub fn ask(self, request: Value) -> Value {
        static ON_HIVE_4: SharedReader = SharedReader::new(|| python("spark.py", &["4"]));
        static ON_HIVE_2: SharedReader = SharedReader::new(|| python("spark.py", &["2"]));
        // Spark cannot start without it.
        self.url();
        match self {
            Self::Hive4 => ON_HIVE_4.ask(request),
            Self::Hive2 => ON_HIVE_2.ask(request),
        }
    }
}

/// Reads a directory with the Spark that all tests share. Values are spelled as Spark casts them to text.
pub fn spark(format: &str, url: &str) -> Table {
    Table::from_reply(Metastore::Hive4.ask(json!(["read", format, url])))
}

/// Sums up output that is too large to hand over row by row. Columns are joined by `|`.
pub fn duckdb(sql: &str) -> Vec<String> {
    let rows: Vec<Vec<String>> = serde_json::from_value(call(json!(["duckdb_query", sql]))).unwrap();
    rows.iter().map(|row| row.join("|")).collect()
}

pub fn crc32(path: &Path) -> u64 {
    call(json!(["crc32", path])).as_u64().unwrap()
}
