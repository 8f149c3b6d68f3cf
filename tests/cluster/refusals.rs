//! What cannot run on Spark says why, and moves nothing.

use super::harness::*;

#[test]
fn on_real_spark_a_worker_of_another_version_is_refused() {
    let (db, hdfs) = (people(Postgres), Hdfs::new());
    let spark = Spark::real()
        .shipping_script(r#"exec "$sqarrow" "$@" < <(exec sed -uE 's/("version": *")[^"]*/\10.0.0-other/')"#);
    let run = spark.runs(hdfs.targeting("out", db.import("--table people"))).fails(&[]);
    assert_ends(&run, USAGE, &["version", "0.0.0-other"]);
    assert!(hdfs.download().contents().is_empty(), "files were left");
}

#[test]
fn on_real_spark_its_own_refusal_is_passed_on() {
    let (db, spark) = (people(Postgres), Spark::real());
    let run =
        spark.runs(db.import("--table people --spark-conf spark.executor.memory=plenty")).fails(&["Executor memory"]);
    assert_eq!(run.report["status"], "failed");
}

#[test]
fn a_worker_that_cannot_start_is_explained() {
    let db = people(Postgres);
    let spark = Spark::stand_in().shipping_script("echo 'version GLIBC_2.34 not found' >&2; exit 1");
    spark.runs(db.import("--table people")).fails(&["GLIBC_2.34"]);
    Spark::stand_in().shipping_script("exit 0").runs(db.import("--table people")).fails(&["before the work was done"]);
}

#[test]
fn what_the_nodes_cannot_reach_is_refused_before_spark_starts() {
    let (db, hdfs, dir) = (people(Postgres), Hdfs::new(), input(records(1..=3)));
    let (sqlite, mysql, spark) = (people(Sqlite), people(MySql), Spark::stand_in().on("yarn"));
    dir.write("teams.csv", "name,team\nann,red\n");
    let join = "--lookup teams=teams.csv --transform 'SELECT id, team FROM source JOIN teams USING (name)'";
    for (command, facts) in [
        (db.import("--table people"), ["local disk", "out"]),
        (db.import("--table people --dry-run"), ["local disk", "out"]),
        (db.command("import-all-tables {connect} --warehouse-dir wh"), ["local disk", "wh"]),
        (db.export(&dir, "--table people"), ["local disk", "in"]),
        (hdfs.targeting("out", db.import("--table people").flags(join)), ["local disk", "teams"]),
        (hdfs.targeting("out", sqlite.import("--table people")), ["SQLite", "--runner"]),
        (hdfs.targeting("out", mysql.import("--table people --consistent")), ["--consistent", "snapshot"]),
    ] {
        assert_ends(&spark.runs(command).within(&dir).fails(&facts), USAGE, &[]);
    }
    assert_eq!(spark.applications(), 0);
    assert!(hdfs.download().contents().is_empty(), "files were left");
}

#[test]
fn a_cluster_that_only_sparks_defaults_name_refuses_local_disk_too() {
    let (db, spark) = (people(Postgres), Spark::stand_in());
    spark.set("spark.master", "yarn");
    let import = db.import("--table people --runner spark").with("--spark-worker", &format!("local:{BINARY}"));
    assert_ends(&spark.found_by(import).fails(&["local disk"]), USAGE, &[]);
}

#[test]
fn a_missing_spark_submit_or_worker_is_named() {
    let (db, empty) = (people(Postgres), Directory::new());
    let nowhere = empty.path("").to_str().unwrap().to_owned();
    let import = db.import("--table people --runner spark --spark-master local[2]").env("PATH", &nowhere);
    assert_ends(&import.clone().fails(&["spark-submit", "SPARK_HOME"]), USAGE, &[]);
    assert_ends(&import.clone().env("SPARK_HOME", &nowhere).fails(&["spark-submit", &nowhere]), USAGE, &[]);

    let spark = Spark::stand_in();
    assert_ends(&spark.found_by(import).flags("--spark-worker nosuch").fails(&["nosuch"]), USAGE, &[]);
}

#[test]
fn mistakes_in_the_flags_are_named() {
    let (db, spark) = (people(Postgres), Spark::stand_in());
    let import = db.import("--table people");
    for (command, facts) in [
        (import.clone().flags("--runner flink"), ["flink", "spark"]),
        (import.clone().flags("--spark-master local[2]"), ["--spark-master", "--runner"]),
        (spark.runs(import).flags("--spark-conf spark.speculation"), ["--spark-conf", "="]),
    ] {
        assert_ends(&command.fails(&facts), USAGE, &[]);
    }
    assert_eq!(spark.applications(), 0);
}
