//! A task that runs twice delivers each row once.

use std::time::{Duration, Instant};

use super::harness::*;
use crate::connectors::s3::bucket::Bucket;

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
fn on_real_spark_an_import_outlives_an_executor_and_its_password_is_nowhere() {
    let (db, hdfs, spark) = (numbered(Postgres, MANY), Hdfs::new(), Spark::real());
    let (relay, password, side) = (Relay::to(&db), unique_name(), Directory::new());
    let reader = db.reader(&password).through(&relay);
    let import = reader
        .command("import --connect {url}?password={password} --username {user}")
        .with("--report", side.path("report.json").to_str().unwrap());
    // Small files, so that the lost try has finished some.
    let import = import
        .flags("--table t -m 1 --max-file-size 100K --max-rows-per-second 1000000 --verbose")
        .env("SQARROW_PASSWORD", &password);
    let running = relay.hold_midway(spark.runs(hdfs.targeting("out", import)).format(Text), 1);

    // There is room for two.
    assert_eq!(spark.workers().len(), 1);
    let mut places = spark.written();
    let processes = spark.processes();
    places.extend(processes.iter().map(|process| (process.arguments(), process.arguments() + &process.environment())));
    let staged = hdfs.download().contents().into_iter();
    places.extend(staged.map(|(name, bytes)| (name, String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned())));
    kill_an_executor(&spark);
    relay.release();
    // This also looks for the password in the output, which has Spark's own log.
    let mut run = running.wait();
    run.report = side.json("report.json");
    assert_retried(&run);
    assert_mentions(&run.stderr, &["SparkContext"]);
    assert_eq!([run.figure("rows"), run.figure("rows_read")], [MANY as u64; 2]);
    assert_each_once(&published(&hdfs).table("out", Text), MANY);
    assert_all_end(&processes);

    assert_eq!((spark.events("TaskStart").len(), spark.executors_of_tasks().len()), (2, 1), "tries, and successes");
    places.extend(spark.written());
    assert!(places.iter().any(|(name, text)| name.ends_with("stderr") && text.contains("Running task")));
    let showing = places.iter().filter(|(_, text)| text.contains(&password));
    assert_eq!(Vec::from_iter(showing.map(|(name, _)| name)), [""; 0], "these hold the password");
}

#[test]
fn on_real_spark_an_export_outlives_an_executor_and_loads_the_rows_that_the_local_one_does() {
    let (db, hdfs) = (lineitem(), Hdfs::new());
    db.execute(
        "CREATE TABLE part AS SELECT row_number() OVER () AS n, * FROM lineitem LIMIT 4000; CREATE TABLE t (LIKE part)",
    );
    let import = db.import("--table part -m 2 --split-by n --split-strategy even").format(Parquet);
    hdfs.targeting("in", import).succeeds();
    let export = export_from(&hdfs, &db, "-m 2 --validate").generic(SMALL_TRANSACTIONS);
    let local = export.clone().loads(4000);
    // The trigger holds both workers in the middle of their files.
    db.execute(
        "CREATE TABLE by_local AS TABLE t; TRUNCATE t;
         CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NEW; END';
         CREATE TRIGGER midway BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.n % 2000 = 1050) EXECUTE FUNCTION hold()",
    );
    let (mut holder, spark) = (db.session(), Spark::real());
    holder.execute("BEGIN; DO 'BEGIN PERFORM pg_advisory_xact_lock(1); END'");
    let mut export = spark.runs(export).begin();
    let held = "pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";
    wait_during(&mut export.running, "both workers are midway", || db.count(held) == 2);
    assert_eq!(db.count("t"), 2000);
    kill_an_executor(&spark);
    holder.execute("COMMIT");
    let run = export.wait();
    assert_retried(&run);
    for field in ["rows", "files", "warnings", "validation", "committed", "in_doubt"] {
        assert_eq!(run.report[field], local.report[field], "{field}");
    }
    assert_same_rows(&db, "by_local");
    assert_same_rows(&db, "part");
    assert_eq!(db.count("sqarrow_export_progress"), 0);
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

#[test]
fn a_lost_workers_uploads_to_s3_are_aborted() {
    let (db, bucket, spark) = (numbered(Postgres, MANY), Bucket::new(), Spark::stand_in().on("yarn"));
    let relay = Relay::to(&db);
    let import = bucket.import(&db.through(&relay), "--table t -m 1 --max-file-size 1M").format(Text);
    // With a limit on the rate, rows go on in small chunks, and files are begun before the hold.
    let mut running = relay.hold_midway(spark.runs(import.flags("--max-rows-per-second 1000000")), 1);
    wait_during(&mut running, "an upload is open", || !bucket.incomplete_uploads().is_empty());
    spark.workers()[0].kill();
    relay.release();
    assert_retried(&running.wait());
    assert_each_once(&bucket.published().table("out", Text), MANY);
}
