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
    fn start(program: &str) -> Self {
        let child = Command::new(setting("TEST_PYTHON"))
            .arg("-B")
            .arg(in_project("tests/readers").join(program))
            .env_remove("HADOOP_CONF_DIR")
            .current_dir(std::env::temp_dir())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        Self(child.expect("cannot start TEST_PYTHON"))
    }

    fn ask(&mut self, request: &Value) -> Value {
        self.0.stdin.as_mut().unwrap().write_all(format!("{request}\n").as_bytes()).unwrap();
        let mut reply = String::new();
        BufReader::new(self.0.stdout.as_mut().unwrap()).read_line(&mut reply).unwrap();
        serde_json::from_str(&reply).expect("the reader stopped")
    }
}

fn value_of(mut reply: Value) -> Value {
    assert!(reply["error"].is_null(), "{}", reply["error"].as_str().unwrap());
    reply["value"].take()
}

/// Calls a function of `main.py`. The request is its name, then its arguments.
pub fn call(request: Value) -> Value {
    static IDLE: Mutex<Vec<Reader>> = Mutex::new(Vec::new());
    let idle = IDLE.lock().unwrap().pop();
    let mut reader = idle.unwrap_or_else(|| Reader::start("main.py"));
    let reply = reader.ask(&request);
    IDLE.lock().unwrap().push(reader);
    value_of(reply)
}

/// Reads a directory with the one Spark that all tests share. Values are spelled as Spark casts them to text.
pub fn spark(format: &str, url: &str) -> Table {
    static SPARK: Mutex<Option<Reader>> = Mutex::new(None);
    let mut spark = SPARK.lock().unwrap_or_else(PoisonError::into_inner);
    let reply = spark.get_or_insert_with(|| Reader::start("spark.py")).ask(&json!(["read", format, url]));
    Table::from_reply(value_of(reply))
}

/// Sums up output that is too large to hand over row by row. Columns are joined by `|`.
pub fn duckdb(sql: &str) -> Vec<String> {
    let rows: Vec<Vec<String>> = serde_json::from_value(call(json!(["duckdb_query", sql]))).unwrap();
    rows.iter().map(|row| row.join("|")).collect()
}

pub fn crc32(path: &Path) -> u64 {
    call(json!(["crc32", path])).as_u64().unwrap()
}
