//! A task that runs twice delivers each row once.

use std::time::{Duration, Instant};

use super::harness::*;

/// Kills an executor that has a worker, as the loss of its container would, and sees that the worker goes too.
fn kill_an_executor(spark: &Spark) {
    let executors = spark.processes().into_iter().filter(Process::is_executor);
    let mut families = executors.map(|executor| executor.family());
    let family = families.find(|family| family.iter().any(Process::is_worker)).expect("no executor has a worker");
    family[0].kill();
    assert_all_end(&family);
}

#[track_caller]
fn assert_retried(run: &Run) {
    run.assert_succeeded();
    assert_runner(run, "spark");
    assert!(run.figure("retries") >= 1, "no retry was counted");
    assert_mentions(&run.warning_text(), &["(retry 1 "]);
}

#[test]
fn on_real_spark_an_import_outlives_an_executor() {
    let (db, hdfs, spark) = (numbered(Postgres, MANY), Hdfs::new(), Spark::real());
    let relay = Relay::to(&db);
    // Small files, so that the lost try has finished some.
    let import = db.through(&relay).import("--table t -m 2 --split-strategy even --max-file-size 100K").format(Text);
    let running = relay.hold_midway(spark.runs(hdfs.targeting("out", import)), 2);
    kill_an_executor(&spark);
    relay.release();
    let run = running.wait();
    assert_retried(&run);
    assert_eq!([run.figure("rows"), run.figure("rows_read")], [MANY as u64; 2]);
    assert_eq!(run.report["point_in_time"], true);
    assert_each_once(&published(&hdfs).table("out", Text), MANY);
}

#[test]
fn on_real_spark_an_export_outlives_an_executor() {
    let (db, hdfs) = (numbered(Postgres, 4000), Hdfs::new());
    hdfs.targeting("in", db.import("--table t -m 2 --split-strategy even").format(Parquet)).succeeds();
    db.execute("DROP TABLE t; CREATE TABLE t (id int, pad text)");
    let spark = Spark::real();
    let export = export_from(&hdfs, &db, "-m 2 --max-rows-per-second 400 --validate").generic(SMALL_TRANSACTIONS);
    let mut export = spark.runs(export).begin();
    let files_begun = "(SELECT DISTINCT id > 2000 FROM t) AS files";
    wait_during(&mut export.running, "both files are begun", || db.count(files_begun) == 2);
    // Holds both workers in the middle of their files.
    let mut holder = db.session();
    holder.execute("BEGIN; LOCK t");
    kill_an_executor(&spark);
    holder.execute("COMMIT");
    let run = export.wait();
    assert_retried(&run);
    assert_loaded_once(&db, 4000);
    assert_eq!(run.figure("rows"), 4000);
}

#[test]
fn an_export_with_a_transform_or_to_mysql_outlives_a_worker() {
    let dir = files_of_records(3, 500);
    for (engine, flags) in [(Postgres, "--transform 'SELECT * FROM source'"), (MariaDb, ""), (MySql, "--direct")] {
        let (db, spark) = (Database::new(engine, KEYLESS), Spark::stand_in());
        let export = db.export(&dir, flags).flags("-m 1 --max-rows-per-second 400").generic(SMALL_TRANSACTIONS);
        let mut export = spark.runs(export).begin();
        wait_during(&mut export.running, "rows are committed", || db.count("t") > 0);
        spark.workers()[0].kill();
        let run = export.wait();
        assert_retried(&run);
        assert_loaded_once(&db, 1500);
        assert_eq!(run.figure("rows"), 1500);
    }
}

/// As when a node is cut off: Spark tries the task again, and the first try wakes while the second is at work.
#[test]
fn a_worker_that_was_given_up_adds_nothing_when_it_wakes() {
    for engine in [Postgres, MySql] {
        let (db, dir, spark) = (Database::new(engine, KEYLESS), files_of_records(1, 2000), Spark::stand_in());
        let mut export =
            spark.runs(db.export(&dir, "-m 1 --max-rows-per-second 400").generic(SMALL_TRANSACTIONS)).begin();
        wait_during(&mut export.running, "rows are committed", || db.count("t") > 0);
        let first = spark.workers().remove(0);
        first.signal("STOP");
        let (loaded, start) = (db.count("t"), Instant::now());
        spark.home.write("again", "");
        // If it was stopped just before a commit, the second try must wait for its lock.
        let has_waited = || start.elapsed() > Duration::from_secs(8);
        wait_during(&mut export.running, "the second try loads", || db.count("t") > loaded + 100 || has_waited());
        first.signal("CONT");
        let run = export.wait();
        assert_retried(&run);
        assert_loaded_once(&db, 2000);
        assert_eq!(run.figure("rows"), 2000);
    }
}

#[test]
fn a_workers_lost_connection_is_retried() {
    let (db, spark) = (numbered(Postgres, MANY), Spark::stand_in());
    let relay = Relay::to(&db);
    let running = relay.hold_midway(spark.runs(db.through(&relay).import("--table t -m 2").format(Text)), 2);
    relay.cut();
    let run = running.wait();
    assert_retried(&run);
    assert_each_once(&run.table(), MANY);
    run.directory.assert_tidy();
}

#[test]
fn with_no_retries_left_a_lost_worker_fails_the_run() {
    let (db, spark) = (numbered(Postgres, MANY), Spark::stand_in());
    let relay = Relay::to(&db);
    let running = relay.hold_midway(spark.runs(db.through(&relay).import("--table t -m 2 --retries 0")), 2);
    let processes = spark.processes();
    spark.workers()[0].kill();
    let run = running.wait();
    assert_ends(&run, TRANSIENT, &["worker"]);
    assert!(run.directory.contents().is_empty(), "files were left");
    assert_all_end(&processes);
}

#[test]
fn the_death_of_the_application_fails_the_run() {
    let (db, spark) = (numbered(Postgres, MANY), Spark::stand_in());
    let relay = Relay::to(&db);
    let running = relay.hold_midway(spark.runs(db.through(&relay).import("--table t -m 2")), 2);
    spark.processes().iter().for_each(Process::kill);
    let run = running.wait();
    run.assert_failed(&["Spark"]);
    assert!(run.directory.contents().is_empty(), "files were left");
}
