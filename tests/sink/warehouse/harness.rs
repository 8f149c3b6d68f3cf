//! What these tests add to the common harness.

use std::process;

use serde_json::{Value, json};

pub use crate::support::*;

pub const NO_ROWS: [&str; 0] = [];
/// The rows of [`people`].
pub const PEOPLE: [&str; 3] = ["1|ann|10", "2|bob|<NULL>", "3|<NULL>|30"];
/// An empty table for those rows.
pub const PEOPLE_TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY, name varchar(20), qty int)";
/// A name for a Hive table in each format, with the flag that asks for the format.
pub const STORED_AS: [(&str, &str); 3] =
    [("in_text", ""), ("in_parquet", "--as-parquetfile"), ("in_avro", "--as-avrodatafile")];

/// The table `t (id, day, shop)`.
pub fn sales() -> Database {
    Database::new(
        Postgres,
        "CREATE TABLE t (id int PRIMARY KEY, day date, shop text);
         INSERT INTO t VALUES (1, '2024-12-31', 'north'), (2, '2025-01-01', 'north'), (3, '2025-01-01', 'south'),
             (4, '2025-01-02', 'north')",
    )
}

/// The table `t` of [`numbered`] on PostgreSQL, just long enough for a [`Relay`] to hold its one reader midway.
pub fn long_table() -> Database {
    numbered(Postgres, LONG)
}

pub const LONG: usize = 5_000;

/// A database in a Metastore for each test. Its files are in the home directory of a user of its own.
pub struct Hive {
    pub hdfs: Hdfs,
    metastore: Metastore,
}

impl Hive {
    pub fn new() -> Self {
        Self::on(Metastore::Hive4)
    }

    pub fn on(metastore: Metastore) -> Self {
        let hive = Self { hdfs: Hdfs::new(), metastore };
        // Spark is the superuser, and the tables that it makes must be open to this user too.
        hive.hdfs.put("", &format!("MODIFYACLENTRIES&aclspec=default:user:{}:rwx", hive.name()));
        hive.hdfs.make_directory("db");
        let create = format!("CREATE DATABASE {} LOCATION '{}'", hive.name(), hive.hdfs.url("db"));
        metastore.ask(json!(["execute", "default", true, [create]]));
        hive
    }

    pub fn name(&self) -> &str {
        &self.hdfs.user
    }

    /// Gives the command this user and this Metastore.
    pub fn reached_by(&self, command: Command) -> Command {
        self.hdfs.signed_in(command).with("--hive-metastore", &self.metastore.url())
    }

    pub fn import(&self, db: &Login, arguments: &str) -> Command {
        self.reached_by(db.import(arguments).flags("--hive-import").with("--hive-database", self.name()))
    }

    /// An import that names the database as HCatalog's flags do.
    pub fn hcatalog_import(&self, db: &Login, arguments: &str) -> Command {
        self.reached_by(db.import(arguments).with("--hcatalog-database", self.name()))
    }

    /// An export of a Hive table into the table `t`.
    pub fn export(&self, table: &str, db: &Login) -> Command {
        self.reached_by(db.command(&format!("export {{connect}} --table t --hive-table {}.{table}", self.name())))
    }

    /// Runs statements in Spark, with Hive's writers.
    pub fn execute(&self, statements: &[&str]) {
        self.metastore.ask(json!(["execute", self.name(), true, statements]));
    }

    pub fn execute_with_sparks_writers(&self, statements: &[&str]) {
        self.metastore.ask(json!(["execute", self.name(), false, statements]));
    }

    /// Runs a query in Spark, with Hive's readers.
    pub fn query(&self, sql: &str) -> Table {
        Table::from_reply(self.metastore.ask(json!(["query", self.name(), true, sql])))
    }

    pub fn query_with_sparks_readers(&self, sql: &str) -> Table {
        Table::from_reply(self.metastore.ask(json!(["query", self.name(), false, sql])))
    }

    pub fn lines(&self, table: &str) -> Vec<String> {
        self.query(&format!("SELECT * FROM {table}")).lines()
    }

    pub fn tables(&self) -> Vec<String> {
        serde_json::from_value(self.metastore.ask(json!(["tables", self.name()]))).unwrap()
    }

    /// What the Metastore holds. `describe` in `tests/readers/spark.py` names the fields.
    pub fn describe(&self, table: &str) -> Value {
        self.metastore.ask(json!(["describe", self.name(), table]))
    }

    /// Each as `NAME TYPE`, without the partition keys.
    pub fn columns(&self, table: &str) -> Vec<String> {
        serde_json::from_value(self.describe(table)["columns"].take()).unwrap()
    }

    /// The values of each, joined by `/`.
    pub fn partitions(&self, table: &str) -> Vec<String> {
        sorted(self.describe(table)["partitions"].as_object().unwrap().keys().cloned())
    }

    /// Marks the statistics of the table, or of each partition, as accurate.
    pub fn vouch_for_count(&self, table: &str, rows: usize) {
        self.metastore.ask(json!(["vouch_for_count", self.name(), table, rows]));
    }

    /// Runs a script in Hive 4's own command line, which takes many seconds. Returns the rows, as `lines` does.
    pub fn run_in_hive(&self, script: &str) -> Vec<String> {
        self.run_in_hive_at("UTC", script)
    }

    pub fn run_in_hive_at(&self, zone: &str, script: &str) -> Vec<String> {
        let mut hive = process::Command::new(setting("TEST_HIVE_BIN") + "/hive");
        hive.args(["-S", "--database", self.name(), "-e", script]);
        let rows = output_of(hive.envs([("HADOOP_USER_NAME", self.name()), ("TZ", zone)]));
        sorted(rows.lines().map(|row| row.replace('\t', "|").replace("NULL", NULL)))
    }
}

/// Lets the command find the real `hive` on its `PATH`.
pub fn with_real_hive(command: Command) -> Command {
    command.env("PATH", &format!("{}:{}", setting("TEST_HIVE_BIN"), setting("PATH")))
}

/// A `hive` and a `beeline` that only record what they are given.
pub struct StandIn(Directory);

impl StandIn {
    pub fn new() -> Self {
        Self(Directory::new())
    }

    pub fn home() -> String {
        in_project("tests/sink/warehouse/stand_in").to_str().unwrap().into()
    }

    /// Records the command's calls, if it finds the stand-in by itself.
    pub fn recording(&self, command: Command) -> Command {
        command.env("RECORD", self.0.path("").to_str().unwrap()).env("PATH", "/usr/bin:/bin")
    }

    pub fn serving(&self, command: Command) -> Command {
        self.recording(command).with("--hive-home", &Self::home())
    }

    /// What has been recorded under this name since the last call. `stand_in/bin/hive` lists the names.
    pub fn take(&self, name: &str) -> String {
        let record = std::fs::read_to_string(self.0.path(name)).unwrap_or_default();
        self.0.write(name, "");
        record
    }
}

/// A table for each test, seen through HBase's own client. It does not exist until something creates it.
pub struct HBase {
    pub name: String,
    client: &'static SharedReader,
}

impl HBase {
    pub fn new() -> Self {
        static CLIENT: SharedReader = SharedReader::new(|| process::Command::new(setting("TEST_HBASE_READER")));
        Self { name: unique_name(), client: &CLIENT }
    }

    pub fn secured() -> Self {
        static CLIENT: SharedReader =
            SharedReader::new(|| process::Command::new(setting("TEST_KERBEROS_HBASE_READER")));
        Self { name: unique_name(), client: &CLIENT }
    }

    /// Each cell keeps five versions.
    pub fn create(self, families: &[&str], split_keys: &[&str]) -> Self {
        self.client.ask(json!(["create", self.name, families, split_keys, 5]));
        self
    }

    /// Gives the command this table and the family `f`, but no gateway.
    pub fn named_in(&self, command: Command) -> Command {
        command.with("--hbase-table", &self.name).flags("--column-family f")
    }

    pub fn import(&self, db: &Login, arguments: &str) -> Command {
        self.named_in(db.import(arguments)).with("--hbase-thrift", &setting("TEST_HBASE_THRIFT"))
    }

    /// An export into the table `t`.
    pub fn export(&self, db: &Login, arguments: &str) -> Command {
        let export = db.command(&format!("export {{connect}} --table t {arguments}"));
        self.named_in(export).with("--hbase-thrift", &setting("TEST_HBASE_THRIFT"))
    }

    /// Each cell is `[ROW, FAMILY, QUALIFIER, VALUE]`, and may have a timestamp after that.
    pub fn put(&self, cells: Value) {
        self.client.ask(json!(["put", self.name, cells]));
    }

    /// `null` if there is no such table.
    pub fn families(&self) -> Value {
        self.client.ask(json!(["families", self.name]))
    }

    /// Every version as `ROW FAMILY:QUALIFIER=VALUE`, in HBase's order: the newest of a cell comes first.
    pub fn cells(&self) -> Vec<String> {
        let spell = |cell: &Value| {
            let [row, family, qualifier, value] =
                ["row", "family", "qualifier", "value"].map(|name| cell[name].as_str().expect("it is not UTF-8"));
            format!("{row} {family}:{qualifier}={value}")
        };
        self.client.ask(json!(["cells", self.name])).as_array().unwrap().iter().map(spell).collect()
    }

    /// The newest version of each cell.
    pub fn newest_cells(&self) -> Vec<String> {
        let mut cells = self.cells();
        cells.dedup_by_key(|cell| cell.split_once('=').unwrap().0.to_owned());
        cells
    }

    /// It must hold the rows of [`long_table`], and nothing else.
    #[track_caller]
    pub fn assert_mirrors(&self, db: &Login) {
        let (found, expected) = (sorted(self.newest_cells()), sorted(db.lines("SELECT id || ' f:pad=' || pad FROM t")));
        assert_eq!(found.len(), expected.len(), "the number of cells");
        assert!(found == expected, "a cell differs");
    }
}

/// The cells of [`people`].
pub const PEOPLE_CELLS: [&str; 4] = ["1 f:name=ann", "1 f:qty=10", "2 f:name=bob", "3 f:qty=30"];

/// The rows of `t`, in the order of its first column.
pub fn stored(db: &Login) -> Vec<String> {
    db.lines("SELECT * FROM t ORDER BY 1")
}

#[track_caller]
pub fn output_of(program: &mut process::Command) -> String {
    let output = program.current_dir(std::env::temp_dir()).output().expect("cannot start the program");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Lets a run that `source` holds midway go on, and breaks its connections to `server` in the middle of a call.
pub fn finish_with_a_break(mut running: Running, source: &Relay, server: &Relay) -> Run {
    server.hold();
    source.release();
    wait_until("a call is under way", || {
        assert!(!running.has_ended(), "it ended before the break:\n{}", running.output("stderr"));
        server.stalled() > 0
    });
    server.cut();
    running.wait()
}
