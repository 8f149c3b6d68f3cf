//! A `SPARK_HOME` for each test, which keeps Spark's logs and counts its applications.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value;

pub use super::processes::Process;
pub use crate::sink::export::harness::{Export, SMALL_TRANSACTIONS, Target, input, records};
pub use crate::support::*;

pub const USAGE: i32 = 64;
pub const DATA: i32 = 65;
pub const TRANSIENT: i32 = 75;

/// A table for [`records`] that has no key, so that a row which is loaded twice shows.
pub const KEYLESS: &str = "CREATE TABLE t (id int, name varchar(20), qty int)";

/// The work is tiny, so a quick start counts for more than optimised code.
const QUICK_JAVA: &str = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Djava.net.preferIPv4Stack=true";

pub struct Spark {
    pub home: Directory,
    master: &'static str,
    /// The value of `--spark-worker`.
    worker: Option<String>,
    _turn: Option<MutexGuard<'static, ()>>,
}

impl Spark {
    /// Two executors of one core, each a process of its own. Tests take turns, since JVMs fill the machine.
    pub fn real() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let spark = Self::new("local-cluster[2,1,1024]", Some(TURN.lock().unwrap_or_else(PoisonError::into_inner)));
        for name in ["bin", "jars", "python"] {
            symlink(pyspark().join(name), spark.home.path(name)).unwrap();
        }
        for name in ["events", "tmp"] {
            fs::create_dir(spark.home.path(name)).unwrap();
        }
        spark.add("conf/spark-env.sh", &format!("SPARK_LAUNCHER_OPTS='{QUICK_JAVA}'"));
        spark.set("spark.pyspark.python", &setting("TEST_PYTHON"));
        spark.set("spark.ui.enabled", "false");
        spark.set("spark.eventLog.enabled", "true");
        spark.set("spark.eventLog.dir", &spark.home.url("events"));
        spark.set("spark.eventLog.compress", "false");
        spark.set("spark.eventLog.rolling.enabled", "false");
        // Otherwise Spark would hide some passwords that it had been given.
        spark.set("spark.redaction.regex", "^$");
        spark.set_java_options("");
        spark
    }

    /// No JVM. The master is one machine, so local files may be used.
    pub fn stand_in() -> Self {
        let spark = Self::new("local[4]", None);
        symlink(in_project("tests/cluster/stand_in/bin"), spark.home.path("bin")).unwrap();
        symlink(in_project("tests/cluster/stand_in/python"), spark.home.path("python")).unwrap();
        spark.add("conf/spark-env.sh", &format!("PYSPARK_PYTHON='{}'", setting("TEST_PYTHON")));
        spark
    }

    fn new(master: &'static str, turn: Option<MutexGuard<'static, ()>>) -> Self {
        // Shipping a binary that is not optimised takes seconds.
        let spark = Self { home: Directory::new(), master, worker: Some(format!("local:{BINARY}")), _turn: turn };
        spark.home.write("submitted", "");
        // spark-submit sources this file, and keeps its process id to the end.
        spark.add("conf/spark-env.sh", r#"echo $$ >>"$SPARK_HOME/submitted""#);
        spark
    }

    pub fn on(mut self, master: &'static str) -> Self {
        self.master = master;
        self
    }

    pub fn shipping_the_binary(mut self) -> Self {
        self.worker = None;
        self
    }

    /// Ships a shell script as the worker. In it, `$sqarrow` is the real binary.
    pub fn shipping_script(mut self, script: &str) -> Self {
        let file = self.home.write("wrapper", format!("#!/bin/bash\nsqarrow='{BINARY}'\n{script}\n")).path("wrapper");
        fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
        self.worker = Some(file.to_str().unwrap().into());
        self
    }

    /// Adds lines to a file in the home.
    pub fn add(&self, file: &str, lines: &str) {
        let before = fs::read_to_string(self.home.path(file)).unwrap_or_default();
        self.home.write(file, format!("{before}{lines}\n"));
    }

    pub fn set(&self, name: &str, value: &str) {
        self.add("conf/spark-defaults.conf", &format!("{name} {value}"));
    }

    pub fn set_java_options(&self, options: &str) {
        let options = format!("{QUICK_JAVA} -Djava.io.tmpdir={} {options}", self.home.path("tmp").display());
        self.set("spark.driver.extraJavaOptions", &options);
        self.set("spark.executor.extraJavaOptions", &options);
    }

    pub fn runs(&self, command: Command) -> Command {
        let command = command.flags("--runner spark").with("--spark-master", self.master);
        let command = self.worker.iter().fold(command, |command, worker| command.with("--spark-worker", worker));
        self.found_by(command)
    }

    /// Only the environment, with none of the flags.
    pub fn found_by(&self, command: Command) -> Command {
        let command = command.env("SPARK_HOME", self.home.path("").to_str().unwrap());
        command.env("PATH", &setting("PATH")).env("SPARK_LOCAL_IP", "127.0.0.1")
    }

    pub fn applications(&self) -> usize {
        self.home.read("submitted").lines().count()
    }

    /// `spark-submit` of the last application, and all that it has started.
    pub fn processes(&self) -> Vec<Process> {
        let submit = self.home.read("submitted").lines().last().and_then(|id| Process::find(id.parse().unwrap()));
        // The id may have passed to another process by now.
        let home = self.home.path("");
        let is_ours = |submit: &Process| submit.environment().contains(home.to_str().unwrap().trim_end_matches('/'));
        submit.filter(is_ours).map(|submit| submit.family()).unwrap_or_default()
    }

    pub fn workers(&self) -> Vec<Process> {
        self.processes().into_iter().filter(Process::is_worker).collect()
    }

    /// The name and text of each file that Spark has written by now.
    pub fn written(&self) -> Vec<(String, String)> {
        let files = |top: &'static str| self.home.data_files(top).into_iter().map(move |file| format!("{top}/{file}"));
        let read =
            |file: &str| String::from_utf8_lossy(&fs::read(self.home.path(file)).unwrap_or_default()).into_owned();
        ["events", "work", "tmp"].into_iter().flat_map(files).map(|file| (file.clone(), read(&file))).collect()
    }

    /// The entries of one kind in the event log, such as `TaskEnd`.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let log = self.home.text("events");
        let events = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        events.filter(|event| event["Event"] == format!("SparkListener{kind}")).collect()
    }

    /// The value that the application had for one of Spark's settings.
    pub fn property(&self, name: &str) -> Value {
        self.events("EnvironmentUpdate")[0]["Spark Properties"][name].take()
    }

    /// The executor of each task that succeeded.
    pub fn executors_of_tasks(&self) -> Vec<String> {
        let succeeded = self.events("TaskEnd").into_iter().filter(|end| end["Task End Reason"]["Reason"] == "Success");
        sorted(succeeded.map(|end| end["Task Info"]["Executor ID"].as_str().unwrap().to_owned()))
    }
}

impl Drop for Spark {
    /// A failed test must not leave JVMs to slow the next.
    fn drop(&mut self) {
        self.processes().iter().for_each(Process::kill);
    }
}

fn pyspark() -> PathBuf {
    let libraries = fs::read_dir(Path::new(&setting("TEST_PYTHON")).ancestors().nth(2).unwrap().join("lib")).unwrap();
    let mut places = libraries.map(|python| python.unwrap().path().join("site-packages/pyspark"));
    places.find(|place| place.exists()).expect("the virtualenv has no pyspark")
}

#[track_caller]
pub fn assert_ends(run: &Run, status: i32, facts: &[&str]) {
    run.assert_failed(facts);
    assert_eq!(run.status, Some(status), "the exit status");
}

#[track_caller]
pub fn assert_runner(run: &Run, runner: &str) {
    assert_eq!(run.report["runner"], runner, "the runner in the report");
}

/// Gives them a while, which is generous for a busy machine and far less than any time-out of Spark's.
#[track_caller]
pub fn assert_all_end(processes: &[Process]) {
    let start = Instant::now();
    let left = || Vec::from_iter(processes.iter().filter(|process| process.is_running()));
    wait_until("the processes end", || left().is_empty() || start.elapsed() > Duration::from_secs(40));
    let commands = Vec::from_iter(left().into_iter().map(Process::arguments));
    processes.iter().for_each(Process::kill);
    assert_eq!(commands, [""; 0], "processes were left running");
}

/// Waits for something that takes seconds, and so asks seldom.
#[track_caller]
pub fn wait_during(running: &mut Running, what: &str, mut is_done: impl FnMut() -> bool) {
    wait_until(what, || {
        assert!(!running.has_ended(), "it ended before {what}:\n{}", running.output("stderr"));
        std::thread::sleep(Duration::from_millis(100));
        is_done()
    });
}

/// A copy of the home directory, which must have no working file.
#[track_caller]
pub fn published(hdfs: &Hdfs) -> Directory {
    let copy = hdfs.download();
    copy.assert_tidy();
    copy
}

/// An export of the directory `in` on HDFS into the table `t`.
pub fn export_from(hdfs: &Hdfs, db: &Login, arguments: &str) -> Command {
    hdfs.signed_in(db.command(&format!("export {{connect}} --table t --export-dir {} {arguments}", hdfs.url("in"))))
}

/// A directory whose `in` has this many files of [`records`], with ids from 1.
pub fn files_of_records(files: usize, each: usize) -> Directory {
    let dir = Directory::new();
    for file in 0..files {
        dir.write(&format!("in/part-{file}"), records(file * each + 1..=(file + 1) * each));
    }
    dir
}

/// The ids in `t` must be each number from 1 to `rows` once.
#[track_caller]
pub fn assert_loaded_once(db: &Login, rows: usize) {
    let found = db.value("SELECT count(*), count(DISTINCT id), min(id), max(id) FROM t");
    assert_eq!(found, format!("{rows}|{rows}|1|{rows}"), "rows, distinct ids, the least and the greatest");
}

/// `t` must hold just the rows of the other table.
#[track_caller]
pub fn assert_same_rows(db: &Login, other: &str) {
    let differing = format!("((TABLE t EXCEPT ALL TABLE {other}) UNION ALL (TABLE {other} EXCEPT ALL TABLE t)) d");
    assert_eq!(db.count(&differing), 0, "rows that differ from {other}");
}
