//! The engine as a library, through the programs in `engine/examples`.

use std::io::Read;
use std::path::Path;
use std::process::{self, Child, Output, Stdio};
use std::time::{Duration, Instant};

use crate::support::*;

fn example(name: &str, login: &Login, arguments: &[&str]) -> Child {
    let program = Path::new(BINARY).with_file_name("examples").join(name);
    let account = login.with_parameters(&login.fill("user={user}&password={password}"));
    let mut command = process::Command::new(&program);
    command.arg(account.url()).args(arguments).env_clear().stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().unwrap_or_else(|error| panic!("{}: {error}; tests/run builds it", program.display()))
}

fn assert_failed(output: &Output, facts: &[&str]) {
    assert_eq!(output.status.code(), Some(1));
    assert_mentions(&String::from_utf8_lossy(&output.stderr), facts);
}

/// Has pyarrow read the stream, and store it as `out/rows.parquet`.
fn through_pyarrow(mut streaming: Child) -> Directory {
    let dir = Directory::new();
    std::fs::create_dir(dir.path("out")).unwrap();
    let script = "import sys, pyarrow as pa, pyarrow.parquet as pq
pq.write_table(pa.ipc.open_stream(sys.stdin.buffer).read_all(), 'out/rows.parquet')";
    let mut python = process::Command::new(setting("TEST_PYTHON"));
    let status = python.args(["-c", script]).current_dir(dir.path("")).stdin(streaming.stdout.take().unwrap()).status();
    let output = streaming.wait_with_output().unwrap();
    assert!(output.status.success() && status.unwrap().success(), "{}", String::from_utf8_lossy(&output.stderr));
    dir
}

#[test]
fn the_import_example_writes_parquet_and_reports_a_missing_table() {
    let (db, dir) = (people(Postgres), Directory::new());
    let output = example("import_table", &db, &["people", &dir.url("out")]).wait_with_output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), format!("3 rows in {}\n", dir.url("out")));
    assert_eq!(dir.table("out", Parquet).lines(), ["1|ann|10", "2|bob|<NULL>", "3|<NULL>|30"]);

    let before = dir.contents();
    let output = example("import_table", &db, &["peeple", &dir.url("out")]).wait_with_output().unwrap();
    assert_failed(&output, &["peeple", "help: "]);
    dir.assert_unchanged(&before);
}

#[test]
fn a_stream_has_each_row_of_every_split_once() {
    for engine in ENGINES {
        let db = numbered(engine, MANY);
        assert_each_once(&through_pyarrow(example("stream_batches", &db, &["t"])).table("out", Parquet), MANY);
    }
}

#[test]
fn a_stream_has_native_types_even_with_no_rows() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE vacant (price numeric(30,14), day date, sizes int[]); CREATE TABLE t (LIKE vacant);
         INSERT INTO t VALUES (1234567890123456.00000000000001, '2024-02-29', '{1,2}')",
    );
    let read = |table| through_pyarrow(example("stream_batches", &db, &[table])).table("out", Parquet);
    let (vacant, filled) = (read("vacant"), read("t"));
    assert_eq!(vacant.types, ["decimal(30,14)", "date", "list<int32>"]);
    assert_eq!((&filled.types, vacant.rows.len()), (&vacant.types, 0));
    assert_eq!(filled.rows[0][..2], ["1234567890123456.00000000000001", "2024-02-29"]);
}

#[test]
fn a_stream_that_is_not_read_holds_the_database_back() {
    const ROWS: usize = 500_000;
    let db = numbered(Postgres, ROWS);
    let relay = Relay::to(&db);
    let streaming = example("stream_batches", &db.through(&relay), &["t"]);
    let (mut received, mut since) = (0, Instant::now());
    wait_until("the reading stalls", || {
        if relay.received() != received {
            (received, since) = (relay.received(), Instant::now());
        }
        relay.has_passed_many_rows() && since.elapsed() > Duration::from_secs(3)
    });

    let dir = through_pyarrow(streaming);
    assert!(received < relay.received() / 2, "{received} of {} bytes were read ahead", relay.received());
    let counts =
        duckdb(&format!("SELECT count(*), count(DISTINCT id) FROM '{}'", dir.path("out/rows.parquet").display()));
    assert_eq!(counts, [format!("{ROWS}|{ROWS}")]);
}

#[test]
fn a_stream_fails_at_a_value_that_does_not_fit_and_names_its_row() {
    let db =
        Database::new(Postgres, "CREATE TABLE t (id int PRIMARY KEY, day date); INSERT INTO t VALUES (7, 'infinity')");
    assert_failed(
        &example("stream_batches", &db, &["t"]).wait_with_output().unwrap(),
        &["`day`", "id = 7", "infinity"],
    );
}

#[test]
fn a_stream_whose_connection_is_lost_fails_and_does_not_just_end() {
    let db = numbered(Postgres, 10 * MANY);
    let mut streaming = example("stream_batches", &db, &["t"]);
    streaming.stdout.as_mut().unwrap().read_exact(&mut [0; 100_000]).unwrap();
    db.execute(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
         WHERE datname = current_database() AND application_name = 'sqarrow'",
    );
    assert_failed(&streaming.wait_with_output().unwrap(), &["cannot read"]);
}
