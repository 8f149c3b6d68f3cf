//! The conformance suite for sources. Each has the rows 1 to 90, in three splits.

use std::num::NonZeroUsize;
use std::sync::Arc;

use serde_json::{Value, json};
use sqarrow_engine::pipeline::{Pipeline, SinkInfo, TableInfo};
use sqarrow_engine::{
    ExportSource, FileSourceSpec, Hadoop, Import, Increment, IncrementMode, Report, Result, SinkSpec, Source,
    SourceSpec, SplitStrategy, Start, TextInput, Transfer, Validation, ends,
};

use super::collecting::{Collecting, Seen};
use super::{alone, database, hbase_table, rows, run_of};
use crate::sink::warehouse::harness::*;

enum Origin {
    Table(Database),
    /// The table also has rows up to 0, where the increment starts.
    Increment(Database),
    Files(Directory),
    HBase(HBase),
}

fn table(engine: Engine, first_id: i64) -> Database {
    let rows = Vec::from_iter((first_id..=90).map(|id| format!("({id}, 'n{id}')"))).join(", ");
    Database::new(engine, &format!("CREATE TABLE t (id bigint PRIMARY KEY, name text); INSERT INTO t VALUES {rows}"))
}

impl Origin {
    /// DuckDB writes them, in the format that `ending` names.
    fn files(ending: &str) -> Self {
        let directory = Directory::new();
        for (file, first) in [1, 31, 61].into_iter().enumerate() {
            let rows = format!("SELECT range AS id, 'n' || range AS name FROM range({first}, {first} + 30)");
            duckdb(&format!("COPY ({rows}) TO '{}'", directory.path(&format!("{file}.{ending}")).display()));
        }
        Self::Files(directory)
    }

    fn hbase() -> Self {
        let hbase = HBase::new().create(&["f"], &["3", "60"]);
        hbase.put(Value::from_iter((1..=90).map(|id| json!([id.to_string(), "f", "name", format!("n{id}")]))));
        Self::HBase(hbase)
    }

    fn job(&self) -> Transfer {
        let of_files = |place| {
            let spec = FileSourceSpec {
                place,
                text: TextInput::default(),
                infer_csv: true,
                type_mappings: Some(Vec::new()),
                is_only_here: false,
            };
            Transfer::new(SourceSpec::Files(Box::new(spec)), SinkSpec::Caller)
        };
        let mut job = match self {
            Self::Table(db) | Self::Increment(db) => {
                let mut import = Import::new(database(db));
                import.split_strategy = SplitStrategy::Even { limit: None, allow_keyless: false };
                import.split_by = Some("id".into());
                import.to(&Source::table("t"), SinkSpec::Caller)
            }
            Self::Files(directory) => of_files(ExportSource::Files(directory.url(""))),
            Self::HBase(hbase) => Transfer::new(SourceSpec::HBase(hbase_table(&hbase.name)), SinkSpec::Caller),
        };
        if let Self::Increment(_) = self {
            job.increment.insert(Increment::new(IncrementMode::Append, "id")).start = Start::Value("0".into());
        }
        job.options.connections = NonZeroUsize::new(3).unwrap();
        job.options.validation = Some(Validation::default());
        job
    }

    fn run(&self, job: Transfer, mut sink: Collecting) -> (Report, Result<()>, Seen) {
        // HBase has no schema, so the target names the columns. An increment needs a target that doubles no row.
        let table = matches!(self, Self::HBase(_)).then(|| TableInfo {
            has_rows: false,
            existing: None,
            in_order: Vec::new(),
            chosen: vec!["id".into(), "name".into()],
            in_records: Vec::new(),
            csv: Default::default(),
        });
        sink.info = SinkInfo { table, replaces_rows: true, ..SinkInfo::default() };
        let (report, outcome) = alone(async {
            let run = run_of(job, &Hadoop::default());
            let (source, lookups) = ends::sources(&run, None).unwrap();
            Pipeline { run, source, lookups, sink: Box::new(sink.clone()), workers: None }.run().await
        });
        let seen = sink.seen.lock().unwrap().clone();
        (report, outcome, seen)
    }
}

fn the_splits_have_every_row_once_as_described(origin: &Origin) {
    let (report, outcome, seen) = origin.run(origin.job(), Collecting::default());
    outcome.unwrap();
    assert_eq!(seen.committed, Some(rows(1..=90)));
    assert_eq!((report.splits, report.rows_read), (3, 90));
    assert!(seen.tasks.iter().all(|rows| !rows.is_empty()), "a split is empty");
    // The sink has compared each batch with these.
    let id = if matches!(origin, Origin::HBase(_)) { "id Utf8" } else { "id Int64" };
    assert_eq!(seen.columns, [id, "name Utf8"]);
}

fn a_split_that_is_read_again_gives_the_same_rows(origin: &Origin) {
    let (report, outcome, seen) = origin.run(origin.job(), Collecting { fails_once: true, ..Collecting::default() });
    outcome.unwrap();
    assert!(seen.tasks.contains(&seen.dropped.unwrap()), "the second reading differs");
    assert_eq!((report.retries, report.rows_read, seen.committed), (1, 90, Some(rows(1..=90))));
}

fn the_count_shares_nothing_with_the_splits(origin: &Origin) {
    let (_, outcome, seen) = origin.run(origin.job(), Collecting { skips_a_split: true, ..Collecting::default() });
    let error = outcome.unwrap_err();
    let found = error.validation().unwrap_or_else(|| panic!("{error}"));
    assert_eq!((found.source_rows, found.target_rows), (90, seen.tasks.concat().len() as u64));
    assert_eq!(seen.committed, None);
}

fn an_error_is_never_a_quiet_end(origin: &Origin) {
    let (mut sink, mut job) = (Collecting::default(), origin.job());
    job.options.validation = None;
    job.options.retries = 0;
    let cause = match origin {
        Origin::Table(db) | Origin::Increment(db) if db.engine == Sqlite => {
            db.execute("UPDATE t SET name = CAST(x'ff' AS text) WHERE id = 50");
            "name"
        }
        Origin::Table(db) | Origin::Increment(db) => {
            db.execute(
                "ALTER TABLE t RENAME TO base; CREATE VIEW t AS
                 SELECT id, (SELECT b.name FROM base b WHERE b.id = a.id OR a.id = 50) AS name FROM base a",
            );
            "more than"
        }
        Origin::Files(directory) => {
            let file = directory.path(&directory.names("")[1]);
            // In text, the cut is at the end of a line.
            let cut = move || {
                let bytes = std::fs::read(&file).unwrap();
                let line_end = bytes[..bytes.len() / 2].iter().rposition(|&byte| byte == b'\n');
                std::fs::write(&file, &bytes[..=line_end.unwrap_or(bytes.len() / 2)]).unwrap();
            };
            sink.on_begin = Some(Arc::new(cut));
            "/1."
        }
        Origin::HBase(hbase) => {
            hbase.put(json!([["50", "f", "NAME", "a second cell for one column"]]));
            "row '50'"
        }
    };
    let (report, outcome, seen) = origin.run(job, sink);
    let error = outcome.unwrap_err().to_string();
    assert_mentions(&error, &[cause]);
    assert_eq!(report.splits, 3, "it failed before the reading: {error}");
    assert_eq!(seen.committed, None);
}

macro_rules! suite {
    ($name:ident, $origin:expr) => {
        suite!($name, $origin;
            the_splits_have_every_row_once_as_described, a_split_that_is_read_again_gives_the_same_rows,
            the_count_shares_nothing_with_the_splits, an_error_is_never_a_quiet_end);
    };
    ($name:ident, $origin:expr; $($case:ident),*) => {
        mod $name {
            use super::*;

            $(#[test]
            fn $case() {
                super::$case(&$origin);
            })*
        }
    };
}

suite!(postgres_table, Origin::Table(table(Postgres, 1)));
suite!(mariadb_table, Origin::Table(table(MariaDb, 1)));
suite!(sqlite_table, Origin::Table(table(Sqlite, 1)));
suite!(postgres_increment, Origin::Increment(table(Postgres, -9)));
suite!(sqlite_increment, Origin::Increment(table(Sqlite, -9)));
suite!(parquet_files, Origin::files("parquet"));
suite!(csv_files, Origin::files("csv"));
suite!(json_lines, Origin::files("jsonl"));
suite!(hbase_regions, Origin::hbase());
