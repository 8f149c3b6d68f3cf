//! An application does not outlive the process that submitted it.

use super::harness::*;

/// Returns the import, held with both workers midway, and the application's processes.
fn held_import(spark: &Spark, db: &Login, relay: &Relay, hdfs: &Hdfs) -> (Running, Vec<Process>) {
    let import = db.through(relay).import("--table t -m 2 --max-file-size 100K");
    let running = relay.hold_midway(spark.runs(hdfs.targeting("out", import)), 2);
    assert_eq!(spark.workers().len(), 2);
    (running, spark.processes())
}

#[test]
fn on_real_spark_ctrl_c_leaves_no_process_and_no_file() {
    let (db, hdfs, spark) = (numbered(Postgres, MANY), Hdfs::new(), Spark::real());
    let relay = Relay::to(&db);
    let (running, processes) = held_import(&spark, &db, &relay, &hdfs);
    assert_eq!(processes.iter().filter(|process| process.is_executor()).count(), 2);
    running.signal("INT");
    assert_eq!(running.wait().status, Some(130));
    assert_all_end(&processes);
    assert_eq!(Vec::from_iter(hdfs.download().contents().into_keys()), [""; 0]);
    assert_eq!(spark.events("ApplicationEnd").len(), 1, "Spark was given no chance to clear up");
}

#[test]
fn the_death_of_the_submitter_ends_the_application() {
    let (db, hdfs, spark) = (numbered(Postgres, MANY), Hdfs::new(), Spark::stand_in());
    let relay = Relay::to(&db);
    let (running, processes) = held_import(&spark, &db, &relay, &hdfs);
    running.kill();
    assert_all_end(&processes);
    assert_eq!(hdfs.download().names(""), [""; 0]);
}

#[test]
fn a_signal_ends_an_application_that_has_no_executor_yet() {
    let (db, spark) = (people(Postgres), Spark::stand_in());
    spark.add("conf/spark-env.sh", "exec sleep 300");
    let mut running = spark.runs(db.import("--table people")).start();
    wait_during(&mut running, "it submits", || spark.applications() == 1);
    let processes = spark.processes();
    running.signal("TERM");
    let run = running.wait();
    assert_eq!(run.status, Some(143));
    assert_all_end(&processes);
    assert!(run.directory.contents().is_empty(), "files were left");
}

#[test]
fn an_interrupted_export_reports_what_it_committed() {
    let (db, dir, spark) = (Database::new(Postgres, KEYLESS), files_of_records(2, 5000), Spark::stand_in());
    let mut export = spark.runs(db.export(&dir, "-m 2 --max-rows-per-second 400").generic(SMALL_TRANSACTIONS)).begin();
    wait_during(&mut export.running, "rows are committed", || db.count("t") > 0);
    let processes = spark.processes();
    export.running.signal("INT");
    let run = export.wait();
    assert_all_end(&processes);
    assert_eq!((run.status, run.figure("rows")), (Some(130), db.count("t") as u64));
}
