//! Exports load what the local runner loads.

use super::harness::*;

const PROGRESS: &str = "sqarrow_export_progress";

#[test]
fn a_direct_export_is_reported_as_the_local_one_is() {
    let (db, hdfs) = (lineitem(), Hdfs::new());
    hdfs.targeting("in", db.import("--table lineitem --split-by l_orderkey -m 5").format(Parquet)).succeeds();
    db.execute("CREATE TABLE t (LIKE lineitem)");
    let export = export_from(&hdfs, &db, "-m 2 --direct --validate");
    let local = export.clone().loads(50_000);
    db.execute("TRUNCATE t");
    let spark = Spark::stand_in().on("yarn");
    let run = spark.runs(export).loads(50_000);

    assert_runner(&local, "local");
    assert_runner(&run, "spark");
    for field in ["files", "warnings", "validation", "committed", "in_doubt", "retries"] {
        assert_eq!(run.report[field], local.report[field], "{field}");
    }
    assert_same_rows(&db, "lineitem");
}

#[test]
fn each_server_is_loaded_and_the_same_export_again_loads_again() {
    let dir = files_of_records(5, 200);
    for engine in SERVERS {
        let (db, spark) = (Database::new(engine, KEYLESS), Spark::stand_in());
        let export = spark.runs(db.export(&dir, "-m 3 --commit-every 50000"));
        assert_runner(&export.clone().loads(1000), "spark");
        assert_loaded_once(&db, 1000);
        // Without --resume, what the first run recorded must not count.
        export.loads(1000);
        assert_eq!(db.count("t"), 2000);
    }
}

#[test]
fn a_row_wise_transform_with_a_lookup_gives_the_local_runners_rows() {
    let (db, dir, spark) = (Database::new(Postgres, KEYLESS), files_of_records(4, 250), Spark::stand_in());
    dir.write("days.csv", "qty,day\n0,Sunday\n1,Monday\n");
    let query = "SELECT id, day AS name, s.qty + 1 AS qty FROM source s JOIN days d ON CAST(d.qty AS INT) = s.qty";
    let export = db.export(&dir, "-m 2 --lookup days=days.csv").with("--transform", query);
    export.clone().loads(285);
    let expected = db.stored();
    db.execute("DELETE FROM t");
    assert_runner(&spark.runs(export).loads(285), "spark");
    assert_eq!(db.stored(), expected);
}

#[test]
fn each_worker_reads_csv_in_the_notation_that_all_files_show() {
    let (db, spark) = (Database::new(Postgres, "CREATE TABLE t (id int, name text, day date)"), Spark::stand_in());
    // The submitter meets the doubt in the first, and only the workers do in the second.
    for plain_rows in [0, 2000] {
        let rows: String = (0..plain_rows).map(|_| format!("0;{:600};\n", "x")).collect();
        let dir = input(format!("id;name;day\n{rows}1;a;01/02/2024\n"));
        dir.write("in/second", "id;name;day\n2;b;12/31/2024\n");
        assert_runner(&spark.runs(db.export(&dir, "--input-csv -m 2")).loads(plain_rows + 2), "spark");
        assert_eq!(db.lines("SELECT day FROM t WHERE id > 0 ORDER BY id"), ["2024-01-02", "2024-12-31"]);
        db.execute("DELETE FROM t");
    }
}

#[test]
fn a_staging_table_makes_it_all_or_nothing() {
    let (dir, spark) = (files_of_records(4, 250), Spark::stand_in());
    let db = Database::new(Postgres, &format!("{KEYLESS}; CREATE TABLE s (LIKE t)"));
    let export = spark.runs(db.export(&dir, "-m 2 --staging-table s").generic(SMALL_TRANSACTIONS));
    dir.write("in/part-9", records(1001..=1200) + "1201,name,many\n");
    assert_ends(&export.clone().stops(&["part-9:201", "qty", "many"]), DATA, &[]);
    assert_eq!((db.count("t"), db.count("s")), (0, 0));

    dir.write("in/part-9", records(1001..=1201));
    assert_runner(&export.loads(1201), "spark");
    assert_loaded_once(&db, 1201);
    assert_eq!(db.count("s"), 0);
}

#[test]
fn updates_and_upserts_are_counted_as_they_are_locally() {
    let (dir, spark) = (files_of_records(4, 25), Spark::stand_in());
    let db = Database::new(Postgres, &KEYLESS.replace("id int", "id int PRIMARY KEY"));
    db.execute("INSERT INTO t SELECT n, 'old' FROM generate_series(1, 60) AS n");
    let export = spark.runs(db.export(&dir, "-m 2 --update-key id"));
    let run = export.clone().loads(100);
    assert_runner(&run, "spark");
    assert_eq!((run.figure("unmatched"), db.count("t WHERE name = 'name' || id")), (40, 60));
    assert_runner(&export.flags("--update-mode allowinsert").loads(100), "spark");
    assert_loaded_once(&db, 100);
}

#[test]
fn m_caps_the_connections() {
    let (db, dir, spark) = (Database::new(Postgres, KEYLESS), files_of_records(20, 50), Spark::stand_in());
    let account = db.reader("three-at-most");
    let user = &account.user;
    db.execute(&format!(
        "ALTER ROLE {user} CONNECTION LIMIT 3; GRANT INSERT ON t TO {user}; GRANT CREATE ON SCHEMA public TO {user}"
    ));
    assert_runner(&spark.runs(account.export(&dir, "-m 2 --retries 0")).loads(1000), "spark");
    assert_loaded_once(&db, 1000);
}

#[test]
fn a_failure_says_what_is_committed_and_a_resumed_export_loads_the_rest() {
    let (dir, spark) = (files_of_records(4, 500), Spark::stand_in());
    let db = Database::new(Postgres, &KEYLESS.replace("id int", "id int CONSTRAINT fussy CHECK (id <> 1250)"));
    let export = spark.runs(db.export(&dir, "-m 2 --resume").generic(SMALL_TRANSACTIONS));
    let failed = export.clone().stops(&["part-2:250", "fussy"]);
    assert_ends(&failed, DATA, &[]);
    let loaded = db.count("t");
    assert!(loaded >= 200, "only {loaded} rows were committed");
    assert_eq!(failed.figure("rows"), loaded as u64);

    db.execute("ALTER TABLE t DROP CONSTRAINT fussy");
    assert_eq!(export.clone().loads(2000 - loaded).figure("resumed_rows"), loaded as u64);
    assert_mentions(&export.loads(0).warning_text(), &["already exported"]);
    assert_loaded_once(&db, 2000);
}

#[test]
fn an_account_that_may_not_create_the_progress_table_is_told_before_spark_starts() {
    let (db, dir, spark) = (Database::new(Postgres, KEYLESS), input(records(1..=10)), Spark::stand_in());
    let account = db.reader("inserting-only");
    db.execute(&format!("GRANT INSERT ON t TO {}", account.user));
    assert_ends(
        &spark.runs(account.export(&dir, "--commit-every 50000")).stops(&[PROGRESS, "CREATE TABLE"]),
        USAGE,
        &[],
    );
    assert_eq!((spark.applications(), db.count("t")), (0, 0));
}

#[test]
fn a_damaged_file_is_named_and_not_loaded() {
    let dir = numbered(Sqlite, 1000).imported("--table t --split-strategy even -m 2");
    dir.write("in/part-m-00001", dir.read("in/part-m-00001").replacen("900,", "901,", 1));
    let (db, spark) = (Database::new(Postgres, "CREATE TABLE t (id int, pad text)"), Spark::stand_in());
    assert_ends(&spark.runs(db.export(&dir, "-m 2")).stops(&["part-m-00001", "checksum"]), DATA, &[]);
    assert_eq!(db.count("t WHERE id > 600"), 0);
}

/// The sample is of a run that was killed when its task had committed two of five records. It knows its file by this
/// path, size and time.
#[test]
fn a_tasks_progress_of_version_1_is_resumed_by_either_runner() {
    let (hdfs, spark) = (Hdfs { user: "stored_tasks".into() }, Spark::stand_in());
    hdfs.make_directory("");
    hdfs.targeting("in", numbered(Sqlite, 5).import("--table t --columns id -m 1 --delete-target-dir")).succeeds();
    hdfs.put("in/part-m-00000", "SETTIMES&modificationtime=1767225600000");
    for is_on_spark in [false, true] {
        let db = Database::new(Postgres, concat!("CREATE TABLE t (id int);", include_str!("../stored/v1-tasks.sql")));
        let export = export_from(&hdfs, &db, "--resume");
        if is_on_spark { spark.runs(export) } else { export }.loads(3);
        assert_eq!(db.ids(), [3, 4, 5]);
    }
}

/// The tables that workers fill by default.
fn staging_tables(db: &Login) -> Vec<String> {
    db.tables().into_iter().filter(|table| table.starts_with("sqarrow_staging_")).collect()
}

#[test]
fn by_default_workers_load_side_by_side_and_no_row_shows_before_the_end() {
    let dir = files_of_records(4, 500);
    for engine in SERVERS {
        let (db, spark) = (Database::new(engine, KEYLESS), Spark::stand_in());
        let mut export = spark.runs(db.export(&dir, "-m 2 --max-rows-per-second 800")).begin();
        wait_during(&mut export.running, "two workers run", || spark.workers().len() == 2);
        assert_eq!((db.count("t"), staging_tables(&db).len()), (0, 1));
        let run = export.wait();
        run.assert_succeeded();
        assert_runner(&run, "spark");
        assert_loaded_once(&db, 2000);
        assert_eq!((run.figure("rows"), staging_tables(&db).len()), (2000, 0));
    }
}

#[test]
fn by_default_a_bad_record_in_one_task_leaves_the_table_as_it_was() {
    for engine in [Postgres, MariaDb] {
        let db = Database::new(engine, &KEYLESS.replace("id int", "id int PRIMARY KEY"));
        db.execute("INSERT INTO t VALUES (0, 'old', 0)");
        // A worker finds the first, and only the table the second.
        for bad in ["1201,name,many\n", "0,again,1\n"] {
            let (dir, spark) = (files_of_records(4, 250), Spark::stand_in());
            dir.write("in/part-9", records(1001..=1200) + bad);
            let run = spark.runs(db.export(&dir, "-m 2")).stops_at_data(&["part-9:201"]);
            assert_eq!((run.figure("rows"), spark.applications(), staging_tables(&db).len()), (0, 1, 0));
            assert_eq!(db.stored(), ["0|old|0"]);
        }
    }
}

#[test]
fn by_default_a_lost_workers_rows_arrive_once() {
    let (db, dir, spark) = (Database::new(Postgres, KEYLESS), files_of_records(3, 500), Spark::stand_in());
    let mut export = spark.runs(db.export(&dir, "-m 1 --max-rows-per-second 250")).begin();
    let is_staged = || staging_tables(&db).iter().any(|table| db.count(table) > 0);
    wait_during(&mut export.running, "rows are staged", || is_staged() && !spark.workers().is_empty());
    spark.workers().iter().for_each(Process::kill);
    export.wait().assert_succeeded();
    assert_loaded_once(&db, 1500);
}

#[test]
fn the_last_record_of_a_key_wins_across_tasks() {
    let dir = Directory::new();
    // The first file is the longest, so that its task ends last.
    dir.write("in/part-0", "1,early,0\n2,early,0\n".repeat(2000) + "3,last,0\n");
    dir.write("in/part-1", "1,early,1\n2,early,1\n2,last,1\n").write("in/part-2", "1,last,2\n");
    for engine in SERVERS {
        let db = Database::new(engine, &KEYLESS.replace("id int", "id int PRIMARY KEY"));
        db.execute("INSERT INTO t VALUES (1, 'old', 9)");
        let spark = Spark::stand_in();
        assert_runner(
            &spark.runs(db.export(&dir, "-m 3 --update-key id --update-mode allowinsert")).loads(4005),
            "spark",
        );
        assert_eq!(db.stored(), ["1|last|2", "2|last|1", "3|last|0"]);
    }
}

#[test]
fn workers_replace_a_table() {
    let (db, dir, spark) = (Database::new(Postgres, KEYLESS), files_of_records(4, 50), Spark::stand_in());
    db.execute("INSERT INTO t VALUES (0, 'old', 0), (1, 'old', 0)");
    assert_runner(&spark.runs(db.export(&dir, "-m 2 --replace")).loads(200), "spark");
    assert_loaded_once(&db, 200);
}
