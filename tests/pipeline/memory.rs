//! Memory does not grow with the table. The rows come from views, so that the servers need not store them.

use std::time::Duration;

use crate::support::*;

const MIB: u64 = 1 << 20;
/// What the process may need beside its budget: stacks, the allocator's spare pages, the SQL planner.
const OVERHEAD: u64 = 64 * MIB;

/// The view `t`: a key `id`, and a `body` of 1 KiB.
fn kibibyte_rows(engine: Engine, rows: usize) -> Database {
    let body = if engine == Postgres { "md5(n::text)" } else { "md5(n)" };
    Database::new(
        engine,
        &format!("CREATE VIEW t AS SELECT n AS id, repeat({body}, 32) AS body FROM {}", engine.series(rows)),
    )
}

fn query_output(run: &Run, sql: &str) -> Vec<String> {
    let files = run.directory.path("out/*.parquet");
    duckdb(
        &sql.replace(
            "{files}",
            &format!("read_parquet('{}', filename = true, file_row_number = true)", files.display()),
        ),
    )
}

#[track_caller]
fn assert_within(run: &Run, limit: u64) {
    assert!(run.peak_memory <= limit + OVERHEAD, "{} MiB were used", run.peak_memory / MIB);
}

#[test]
fn ten_times_the_rows_take_about_the_same_memory() {
    let uncompressed = "--as-parquetfile --compression-codec none";
    for (engine, flags) in [
        (MariaDb, uncompressed),
        (Postgres, "--as-avrodatafile"),
        (Postgres, "--transform 'SELECT id, body FROM source WHERE id % 100 <> 0'"),
    ] {
        let [small, large] = [30_000, 300_000].map(|rows| {
            let run = kibibyte_rows(engine, rows).import("--table t -m 1 --memory-limit 32M").flags(flags).succeeds();
            assert_eq!(run.figure("rows_read"), rows as u64);
            assert_within(&run, 32 * MIB);
            run.peak_memory / MIB
        });
        assert!(large <= small * 5 / 4 + 16, "{small} MiB grew to {large} MiB");
    }
}

#[test]
fn huge_values_after_small_ones_stay_within_the_limit_and_are_not_cut() {
    for engine in [MariaDb, Postgres] {
        let body = "concat(n, repeat('x', CASE WHEN n > 20000 THEN 8000000 ELSE 1000 END))";
        let db = Database::new(
            engine,
            &format!("CREATE VIEW t AS SELECT n AS id, {body} AS body FROM {}", engine.series(20_040)),
        );
        let run = db.import("--table t -m 1 --memory-limit 96M").format(Parquet).succeeds();
        assert_within(&run, 96 * MIB);
        let huge =
            query_output(&run, "SELECT count(*) FROM {files} WHERE id > 20000 AND body = id || repeat('x', 8000000)");
        assert_eq!(huge, ["40"]);
    }
}

#[test]
fn a_value_larger_than_the_limit_arrives_whole() {
    // Also longer than one packet of MySQL's protocol.
    for engine in SERVERS {
        let db = Database::new(engine, "CREATE VIEW t AS SELECT repeat('x', 20000000) AS body");
        let run = db.import("--table t --memory-limit 16M").succeeds();
        assert!(run.text() == "x".repeat(20_000_000) + "\n");
    }
}

#[test]
fn a_stalled_target_holds_back_the_source_and_every_row_still_arrives() {
    let rows = 150_000;
    let (db, hdfs) = (kibibyte_rows(MariaDb, rows), Hdfs::new());
    let (source, name_node) = (Relay::to(&db), Relay::to_address(setting("TEST_HDFS_URL").replace("hdfs://", "")));
    let target = format!("hdfs://127.0.0.1:{}{}", name_node.port(), hdfs.path("out"));
    let import = db.through(&source).import(&format!("--table t -m 1 --memory-limit 16M --target-dir {target}"));
    // A writer asks the NameNode for each new block.
    let running =
        source.hold_midway(hdfs.signed_in(import).generic("-D dfs.blocksize=4m -D dfs.replication=1").format(Text), 1);
    name_node.hold();
    source.release();
    std::thread::sleep(Duration::from_secs(10));
    assert!(source.received() < 64 * MIB, "{} MiB were read with nowhere to put them", source.received() / MIB);
    name_node.release();
    running.wait().assert_succeeded();
    assert_each_once(&hdfs.download().table("out", Text), rows);
}

#[test]
fn mysql_is_told_to_wait_for_a_slow_reader() {
    for engine in MYSQL_FAMILY {
        let run = Database::new(engine, "").import("--query 'SELECT @@session.net_write_timeout'").succeeds();
        assert!(run.text().trim().parse::<u64>().unwrap() >= 3600, "net_write_timeout is {}", run.text());
    }
}

#[test]
fn a_sort_of_ten_times_the_limit_finishes_in_order() {
    let db = kibibyte_rows(Postgres, 165_000);
    let import = db.import("--table t --memory-limit 16M --transform 'SELECT id, body FROM source ORDER BY body DESC'");
    let run = import.format(Parquet).succeeds();
    assert_within(&run, 16 * MIB);
    let order = "SELECT count(DISTINCT id), count(*) FILTER (earlier < key) FROM (
                     SELECT id, body[:32] AS key, lag(body[:32]) OVER (ORDER BY filename, file_row_number) AS earlier
                     FROM {files})";
    assert_eq!(query_output(&run, order), ["165000|0"]);
}

#[test]
fn an_aggregate_and_a_self_join_larger_than_the_limit_finish() {
    let db = kibibyte_rows(Postgres, 80_000);
    for (query, expected) in [
        ("SELECT min(id) AS id FROM source GROUP BY body", "80000|80000"),
        ("SELECT a.id FROM source a JOIN source b ON a.id = b.id + 1 WHERE a.body <> b.body", "79999|79999"),
    ] {
        let run = db.import("--table t --memory-limit 32M").with("--transform", query).format(Parquet).succeeds();
        assert_within(&run, 32 * MIB);
        assert_eq!(query_output(&run, "SELECT count(*), count(DISTINCT id) FROM {files}"), [expected]);
    }
}

#[test]
fn a_lookup_or_a_window_partition_that_cannot_fit_fails_clearly() {
    let db = kibibyte_rows(Postgres, 80_000);
    let import = db.import("--table t --memory-limit 16M");
    let join = "SELECT s.id, huge.body FROM source s JOIN huge ON huge.id = s.id";
    import.clone().flags("--lookup huge=table:t").with("--transform", join).fails(&["huge", "--memory-limit"]);
    import.with("--transform", "SELECT body, count(*) OVER () AS total FROM source").fails(&["--memory-limit"]);
}

#[test]
fn ten_thousand_partitions_need_few_open_files_and_little_memory() {
    let db =
        Database::new(Postgres, "CREATE VIEW t AS SELECT n AS id, n % 10000 AS k FROM generate_series(1, 30000) AS n");
    let run =
        db.import("--table t --partition-by k --memory-limit 64M").format(Parquet).with_open_files(256).succeeds();
    assert_within(&run, 64 * MIB);
    assert_eq!(run.directory.names("out").len(), 10_001);
    let files =
        format!("read_parquet('{}', hive_partitioning = true)", run.directory.path("out/*/*.parquet").display());
    let summary = duckdb(&format!("SELECT count(*), count(DISTINCT id) FILTER (id % 10000 = k) FROM {files}"));
    assert_eq!(summary, ["30000|30000"]);
}
