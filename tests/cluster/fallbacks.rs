//! What needs all rows in one place runs on the submitting machine, and says so.

use super::harness::*;
use crate::sink::warehouse::harness::{HBase, PEOPLE_CELLS};

const HERE: &str = "the submitting machine, and not";

/// Runs the command after a dry run of it.
#[track_caller]
fn assert_runs_here(command: Command, reason: &str) -> Run {
    let spark = Spark::stand_in();
    let command = spark.runs(command);
    assert_mentions(&command.clone().flags("--dry-run").succeeds().stdout, &[HERE, reason]);
    let run = command.begin().wait();
    run.assert_succeeded();
    assert_mentions(&run.stderr, &[HERE, reason]);
    assert_runner(&run, "local");
    assert_eq!(spark.applications(), 0);
    run
}

#[test]
fn a_dry_run_names_spark_and_does_not_start_it() {
    let (db, dir, spark) = (people(Postgres), input(records(4..=5)), Spark::stand_in());
    for command in [db.import("--table people"), db.export(&dir, "--table people")] {
        let run = spark.runs(command).flags("--dry-run").succeeds();
        assert_mentions(&run.stdout, &["Spark"]);
    }
    assert_eq!((spark.applications(), db.tables()), (0, vec!["people".to_owned()]));
}

#[test]
fn an_aggregate_runs_here() {
    let db = people(Postgres);
    let import = db.command("import {connect} --table people --target-dir out");
    let run = assert_runs_here(import.with("--transform", "SELECT sum(qty) AS total FROM source"), "transform");
    assert_eq!(run.lines(), ["40"]);
}

#[test]
fn hbase_is_written_from_here() {
    let (db, hbase) = (people(Postgres), HBase::new());
    let import = hbase.named_in(db.command("import {connect} --table people --hbase-create-table"));
    assert_runs_here(import.with("--hbase-thrift", &setting("TEST_HBASE_THRIFT")), "HBase");
    assert_eq!(hbase.cells(), PEOPLE_CELLS);
}

#[test]
fn an_increment_without_a_key_runs_here_while_rows_must_be_told_apart() {
    let db = Database::new(Postgres, "CREATE TABLE t AS SELECT 1 AS id, timestamp '2025-01-01' AS at");
    let import = db.command("import {connect} --table t --columns id --target-dir out --append -m 1");
    let import = import.flags("--incremental lastmodified --check-column at").within(&Directory::new());
    import.clone().succeeds();
    db.execute("INSERT INTO t VALUES (2, '2025-01-01')");
    assert_eq!(assert_runs_here(import, "primary key").lines(), ["1", "2"]);
}

#[test]
fn exports_that_need_one_place_run_here() {
    for (engine, table_options, flags, reason) in [
        (Postgres, "", "--atomic", "--atomic"),
        (Postgres, "", "--max-errors 1 --reject-dir rejects", "--max-errors"),
        (Postgres, "", "--update-key id --update-mode allowinsert --commit-every 1000", "unique index"),
        (Postgres, "", "--transform 'SELECT DISTINCT * FROM source'", "transform"),
        (MariaDb, "ENGINE = MyISAM", "--commit-every 50000", "transactions"),
        (Sqlite, "", "", "only PostgreSQL and MySQL"),
    ] {
        let (db, dir) = (Database::new(engine, &format!("{KEYLESS} {table_options}")), files_of_records(2, 10));
        assert_runs_here(db.export(&dir, flags), reason);
        assert_loaded_once(&db, 20);
        assert_eq!(db.tables(), ["t"]);
    }
}
