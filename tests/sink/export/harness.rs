//! What the export tests add to the common harness.

use serde_json::Value;

pub use crate::support::*;

pub const PEOPLE: &str = "CREATE TABLE t (id int PRIMARY KEY, name varchar(20), qty int)";
pub const NO_ROWS: [&str; 0] = [];
pub const UPSERT: &str = "--update-key id --update-mode allowinsert";
/// Each writer commits every 100 rows.
pub const SMALL_TRANSACTIONS: &str =
    "-D sqoop.export.records.per.statement=20 -D sqoop.export.statements.per.transaction=5";

/// Under a limit on the rate, rows go on in small chunks, so that each connection gets some of [`spread_input`].
pub const SPREAD: &str = "--max-rows-per-second 8000";
pub const SPREAD_ROWS: usize = 4000;

/// Runs a test on a new database for each engine: by prepared statements, and with `--direct` where that is another way in.
pub fn on_each_route(engines: &[Engine], setup: &str, test: impl Fn(&Database, &str)) {
    for &engine in engines {
        for route in routes(engine) {
            println!("on {engine:?} {route}");
            test(&Database::new(engine, setup), route);
        }
    }
}

pub fn routes(engine: Engine) -> &'static [&'static str] {
    if engine == Sqlite { &[""] } else { &["--no-direct", "--direct"] }
}

/// A directory with the one file `in/part`.
pub fn input(content: impl AsRef<[u8]>) -> Directory {
    let dir = Directory::new();
    dir.write("in/part", content);
    dir
}

/// Four files of [`records`], with the ids from 1 to [`SPREAD_ROWS`].
pub fn spread_input() -> Directory {
    let (dir, each) = (Directory::new(), SPREAD_ROWS / 4);
    for file in 0..4 {
        dir.write(&format!("in/part-{file}"), records(file * each + 1..=(file + 1) * each));
    }
    dir
}

/// A line for [`PEOPLE`] for each id.
pub fn records(ids: impl IntoIterator<Item = usize>) -> String {
    ids.into_iter().map(|id| format!("{id},name{id},{}\n", id % 7)).collect()
}

pub trait Target {
    fn export(&self, files: &Directory, arguments: &str) -> Command;
    /// A directory whose `in` holds what an import with these arguments wrote.
    fn imported(&self, arguments: &str) -> Directory;
    /// The rows of `t`, in the order of its first column.
    fn stored(&self) -> Vec<String>;
    fn count(&self, table: &str) -> usize;
    fn ids(&self) -> Vec<usize>;
    fn tables(&self) -> Vec<String>;
}

impl Target for Login {
    fn export(&self, files: &Directory, arguments: &str) -> Command {
        let table = if arguments.contains("--table") || arguments.contains("--call") { "" } else { "--table t" };
        let source = if arguments.contains("--export-dir") { "" } else { "--export-dir in" };
        self.command(&format!("export {{connect}} {table} {source} {arguments}")).within(files)
    }

    #[track_caller]
    fn imported(&self, arguments: &str) -> Directory {
        self.import(arguments).flags("--target-dir in").succeeds().directory
    }

    fn stored(&self) -> Vec<String> {
        self.lines("SELECT * FROM t ORDER BY 1")
    }

    fn count(&self, table: &str) -> usize {
        self.value(&format!("SELECT count(*) FROM {table}")).parse().unwrap()
    }

    fn ids(&self) -> Vec<usize> {
        self.lines("SELECT id FROM t ORDER BY id").iter().map(|id| id.parse().unwrap()).collect()
    }

    fn tables(&self) -> Vec<String> {
        sorted(self.lines(match self.engine {
            Postgres => "SELECT tablename FROM pg_tables WHERE schemaname NOT IN ('pg_catalog', 'information_schema')",
            MariaDb | MySql => "SHOW TABLES",
            Sqlite => "SELECT name FROM sqlite_master WHERE type = 'table'",
        }))
    }
}

/// Ways to run an export. All of them ask for its report.
pub trait Export {
    fn begin(self) -> Exporting;
    /// It must succeed, and count this many rows in its log and its report.
    fn loads(self, rows: usize) -> Run;
    /// It must exit with 1, and mention each fact in its error.
    fn stops(self, facts: &[&str]) -> Run;
    /// It must stop with the status that blames the input.
    fn stops_at_data(self, facts: &[&str]) -> Run;
    /// It must stop with the status that blames the command.
    fn stops_at_usage(self, facts: &[&str]) -> Run;
}

impl Export for Command {
    fn begin(self) -> Exporting {
        let side = Directory::new();
        Exporting { running: self.with("--report", side.path("report.json").to_str().unwrap()).start(), side }
    }

    #[track_caller]
    fn loads(self, rows: usize) -> Run {
        let run = self.begin().wait();
        run.assert_succeeded();
        assert_mentions(&run.stderr, &[&format!("Exported {rows} records.")]);
        assert_eq!(run.figure("rows"), rows as u64, "the rows in the report");
        run
    }

    #[track_caller]
    fn stops(self, facts: &[&str]) -> Run {
        let run = self.begin().wait();
        run.assert_failed(facts);
        run
    }

    #[track_caller]
    fn stops_at_data(self, facts: &[&str]) -> Run {
        let run = self.stops(facts);
        assert_eq!(run.status, Some(65), "the exit status");
        run
    }

    #[track_caller]
    fn stops_at_usage(self, facts: &[&str]) -> Run {
        let run = self.stops(facts);
        assert_eq!(run.status, Some(64), "the exit status");
        run
    }
}

pub struct Exporting {
    pub running: Running,
    side: Directory,
}

impl Exporting {
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut is_done: impl FnMut() -> bool) {
        wait_until(what, || {
            assert!(!self.running.has_ended(), "it ended before {what}:\n{}", self.running.output("stderr"));
            is_done()
        });
    }

    #[track_caller]
    pub fn wait(self) -> Run {
        let mut run = self.running.wait();
        if self.side.path("report.json").exists() {
            run.report = self.side.json("report.json");
        }
        run
    }
}

/// The count of one kind of warning, over all columns.
pub fn warned(run: &Run, kind: &str) -> u64 {
    let warnings = run.report["warnings"].as_array().unwrap().iter();
    warnings.filter(|warning| warning["kind"] == kind).map(|warning| warning["count"].as_u64().unwrap()).sum()
}

/// Each line of the file that the report lists under `committed` or `in_doubt`.
pub fn listed(run: &Run, list: &str, file: &str) -> Vec<usize> {
    let ranges = run.report[list].as_array().unwrap_or_else(|| panic!("the report has no {list}: {}", run.report));
    let in_file = ranges.iter().filter(|range| range["file"].as_str().unwrap().ends_with(file));
    let number = |value: &Value| value.as_u64().unwrap() as usize;
    sorted(in_file.flat_map(|range| number(&range["first"])..=number(&range["last"])))
}

/// The entries of `rejects/_reasons.jsonl`, in the order of their lines.
pub fn reasons(dir: &Directory) -> Vec<Value> {
    let text = dir.read("rejects/_reasons.jsonl");
    let mut reasons = Vec::from_iter(text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    reasons.sort_by_key(|reason| reason["line"].as_u64());
    reasons
}

pub fn rejected_lines(dir: &Directory) -> Vec<u64> {
    reasons(dir).iter().map(|reason| reason["line"].as_u64().unwrap()).collect()
}
