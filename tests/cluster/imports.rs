//! Imports give what the local runner gives.

use std::time::Instant;

use super::harness::*;
use crate::connectors::s3::bucket::Bucket;
use crate::sink::warehouse::harness::{Hive, sales};

const TEN_SPLITS: &str = "--table t --split-strategy even --split-limit 100";

/// Each partition's directory, with its rows.
fn partitions(copy: &Directory, target: &str) -> Vec<(String, Vec<String>)> {
    let names = copy.names(target).into_iter().filter(|name| name.contains('='));
    names.map(|name| (name.clone(), copy.table(&format!("{target}/{name}"), Parquet).lines())).collect()
}

#[test]
fn on_real_spark_a_transformed_and_partitioned_import_matches_the_local_one() {
    let (db, hdfs) = (lineitem(), Hdfs::new());
    db.execute(
        "UPDATE lineitem SET l_receiptdate = 'infinity' WHERE l_orderkey % 1000 = 0; ANALYZE lineitem;
         CREATE TABLE modes AS SELECT DISTINCT l_shipmode AS mode, lower(l_shipmode) AS label FROM lineitem",
    );
    hdfs.targeting("modes", db.import("--table modes -m 1").format(Parquet)).succeeds();
    let reader = db.reader("three-at-most");
    db.execute(&format!("ALTER ROLE {} CONNECTION LIMIT 3", reader.user));
    let import = reader
        .import("--table lineitem -m 2 --split-by l_orderkey --split-limit 2000 --partition-by l_returnflag")
        .flags("--validate --on-unrepresentable null --retries 0")
        .with("--lookup", &format!("modes={}", hdfs.url("modes")))
        .with(
            "--transform",
            "SELECT s.*, label FROM source s JOIN modes ON mode = l_shipmode WHERE length(l_comment) > 10",
        )
        .format(Parquet);
    let local = hdfs.targeting("local", import.clone()).succeeds();
    let spark = Spark::real().shipping_the_binary();
    let run = spark.runs(hdfs.targeting("spark", import)).flags("--spark-conf spark.app.name=nightly").succeeds();

    assert_runner(&local, "local");
    assert_runner(&run, "spark");
    for field in ["rows", "rows_read", "splits", "files", "warnings", "validation", "point_in_time", "retries"] {
        assert_eq!(run.report[field], local.report[field], "{field}");
    }
    assert!(run.figure("splits") > 2 && run.figure("rows") < run.figure("rows_read"));
    assert_mentions(&run.warnings().concat(), &["unrepresentable l_receiptdate"]);
    assert_eq!(run.warning_text(), local.warning_text());
    assert_mentions(&run.stderr, &[&format!("Retrieved {} records.", run.figure("rows")), "successfully validated"]);
    assert!(!run.stderr.contains("SparkContext"), "Spark's log is shown only with --verbose");

    let copy = published(&hdfs);
    assert_eq!(copy.data_files("spark"), copy.data_files("local"));
    let rows = partitions(&copy, "spark");
    assert!(rows.len() == 3 && rows == partitions(&copy, "local"), "the rows differ");
    for file in copy.json(&format!("spark/{MANIFEST}"))["files"].as_array().unwrap() {
        assert_eq!(file["crc32"], crc32(&copy.path("spark").join(file["path"].as_str().unwrap())));
    }
    assert_eq!((spark.applications(), spark.executors_of_tasks().len()), (1, 2), "applications and tasks");
    assert_eq!([spark.property("spark.app.name"), spark.property("spark.speculation")], ["nightly", "false"]);
}

#[test]
fn on_real_spark_all_tables_share_one_application_and_one_that_fails_for_good_publishes_nothing() {
    let (db, hdfs) = (numbered(Postgres, 3000), Hdfs::new());
    db.execute(
        "CREATE TABLE broken AS SELECT id, CASE id WHEN 2947 THEN date 'infinity' END AS ends FROM t;
         ALTER TABLE broken ADD PRIMARY KEY (id); CREATE TABLE keyless AS SELECT 7 AS v; CREATE TABLE empty (v int)",
    );
    // More tasks than the executors have cores.
    let import = db.command("import-all-tables {connect} -m 5 --split-strategy even --autoreset-to-one-mapper");
    let (import, spark) = (hdfs.signed_in(import).with("--warehouse-dir", &hdfs.url("wh")), Spark::real());
    let run = spark.runs(import).format(Parquet).run();
    assert_ends(&run, DATA, &["broken", "ends", "2947"]);
    assert!(!run.stderr.contains("Traceback") && !run.stderr.contains("\tat "), "a stack trace is no help");

    let copy = published(&hdfs);
    assert_eq!(copy.names("wh"), ["empty", "keyless", "t"]);
    assert_each_once(&copy.table("wh/t", Parquet), 3000);
    assert_eq!(copy.table("wh/keyless", Parquet).lines(), ["7"]);
    assert_eq!(copy.table("wh/empty", Parquet).lines(), [""; 0]);
    assert_eq!(spark.applications(), 1);
}

#[test]
fn a_bad_value_gives_the_local_runners_error_and_the_old_files_stay() {
    let (db, hdfs) = (numbered(Postgres, 1000), Hdfs::new());
    db.execute("ALTER TABLE t ADD ends date; UPDATE t SET ends = 'infinity' WHERE id = 947");
    hdfs.targeting("out", db.import("--table t --where 'id < 4'").format(Parquet)).succeeds();
    let before = hdfs.download().contents();
    let import = hdfs.targeting("out", db.import(TEN_SPLITS).flags("-m 2 --delete-target-dir").format(Parquet));
    let local = import.clone().fails(&[]);
    let run = Spark::stand_in().runs(import).fails(&[]);
    assert_ends(&run, DATA, &["ends", "947"]);
    assert_eq!([&run.report["error"], &run.report["fault"]], [&local.report["error"], &local.report["fault"]]);
    hdfs.download().assert_unchanged(&before);
}

#[test]
fn each_database_and_format_gives_the_local_runners_files() {
    for (engine, format) in [(Postgres, Text), (Postgres, Csv), (MariaDb, Avro), (MySql, Parquet)] {
        let (db, spark) = (numbered(engine, 1000), Spark::stand_in());
        let import = db.import(TEN_SPLITS).flags("-m 3 --where 'id <> 500'").format(format);
        let (local, run) = (import.clone().succeeds(), spark.runs(import).succeeds());
        assert_runner(&run, "spark");
        assert_eq!((run.files(), run.figure("rows")), (local.files(), 999));
        assert!(run.table().lines() == local.table().lines(), "the rows differ");
    }
}

#[test]
fn workers_that_share_no_snapshot_split_by_the_primary_key() {
    let (db, spark) = (numbered(MariaDb, 1000), Spark::stand_in());
    let run = spark.runs(db.import("--table t --split-by pad").format(Text)).succeeds();
    assert_runner(&run, "spark");
    assert_each_once(&run.table(), 1000);
    assert_mentions(run.report["split_method"].as_str().unwrap(), &["ranges of `id`", "workers"]);
}

#[test]
fn m_caps_the_connections() {
    let (db, spark) = (numbered(Postgres, 1000), Spark::stand_in());
    let reader = db.reader("four-at-most");
    db.execute(&format!("ALTER ROLE {} CONNECTION LIMIT 4", reader.user));
    let import = reader.import("--table t --split-strategy even --split-limit 25 -m 3 --retries 0").format(Text);
    let run = spark.runs(import).succeeds();
    assert_eq!(run.figure("splits"), 40);
    assert_each_once(&run.table(), 1000);
}

#[test]
fn all_workers_read_the_submitters_snapshot() {
    let (db, spark) = (numbered(Postgres, 1000), Spark::stand_in());
    spark.add("conf/spark-env.sh", r#"until [[ -e $SPARK_HOME/go ]]; do sleep 0.1; done"#);
    let mut running = spark.runs(db.import(TEN_SPLITS).format(Text)).start();
    wait_during(&mut running, "it has planned", || spark.applications() == 1);
    db.execute("DELETE FROM t WHERE id % 2 = 0");
    spark.home.write("go", "");
    let run = running.wait();
    assert_each_once(&run.table(), 1000);
    assert_eq!(run.report["point_in_time"], true);
}

#[test]
fn a_table_is_a_lookup_and_now_is_one_moment_for_all_workers() {
    let (db, spark) = (numbered(Postgres, 1000), Spark::stand_in());
    db.execute("CREATE TABLE parity (rest int, word text); INSERT INTO parity VALUES (0, 'even'), (1, 'odd')");
    let import = db.import(TEN_SPLITS).flags("-m 3 --lookup parity=table:parity").format(Parquet);
    let query = "SELECT id, word, now() AS loaded FROM source JOIN parity ON rest = id % 2";
    // The workers plan at different times, and each has splits while the other is at work.
    let run = spark.runs(import.with("--transform", query).flags("--max-rows-per-second 600")).succeeds();
    assert_runner(&run, "spark");
    let table = run.table();
    assert_each_once(&table, 1000);
    assert!(table.rows.iter().all(|row| row[1] == ["even", "odd"][row[0].parse::<usize>().unwrap() % 2]));
    assert!(table.column(2).iter().all(|moment| *moment == table.rows[0][2]), "now() differs between rows");
}

#[test]
fn the_workers_share_a_rate_limit() {
    let (db, spark) = (numbered(Postgres, 1000), Spark::stand_in());
    let run = spark.runs(db.import(TEN_SPLITS).flags("-m 4 --max-rows-per-second 200")).succeeds();
    assert!(run.report["seconds"].as_f64().unwrap() > 3.5, "it took {} seconds", run.report["seconds"]);
}

#[test]
fn tables_that_are_read_side_by_side_share_a_rate_limit() {
    let (db, spark) = (numbered(Postgres, 300), Spark::stand_in());
    db.execute("CREATE TABLE u AS TABLE t; CREATE TABLE v AS TABLE t; CREATE TABLE w AS TABLE t");
    let start = Instant::now();
    spark.runs(db.command("import-all-tables {connect} --warehouse-dir wh -m 4 --max-rows-per-second 300")).succeeds();
    assert!(start.elapsed().as_secs_f64() > 3.5, "1,200 rows took {:?}", start.elapsed());
}

#[test]
fn increments_are_appended_or_merged_and_a_late_commit_comes_once() {
    for (mode, fifth) in [("append --check-column id", "old"), ("lastmodified --check-column at --merge-key id", "new")]
    {
        let db = Database::new(
            Postgres,
            "CREATE TABLE t (id int PRIMARY KEY, v text, at timestamp);
             INSERT INTO t SELECT n, 'old', date '2024-01-01' + n FROM generate_series(1, 300) AS n; ANALYZE t",
        );
        let (hdfs, spark) = (Hdfs::new(), Spark::stand_in().on("yarn"));
        let import = db.import(TEN_SPLITS).flags("-m 2 --incremental").flags(mode).format(Parquet);
        let import = spark.runs(hdfs.targeting("out", import));
        let takes = |rows: u64| {
            let run = import.clone().succeeds();
            assert_runner(&run, "spark");
            assert_mentions(&run.stderr, &[&format!("Retrieved {rows} records.")]);
            run
        };
        takes(300);
        let mut writer = db.session();
        writer.execute("BEGIN; INSERT INTO t VALUES (301, 'late', '2025-01-10 12:00:01')");
        db.execute("INSERT INTO t VALUES (302, 'prompt', '2025-01-10 12:00:02')");
        takes(1);
        writer.execute("COMMIT");
        db.execute("UPDATE t SET v = 'new', at = '2025-01-10 12:00:03' WHERE id = 5");
        let replaced = u64::from(fifth == "new");
        let run = takes(1 + replaced);
        assert_eq!(run.report["increment"]["rows_replaced"], replaced);
        assert!(run.report["increment"]["already_delivered"].as_u64().unwrap() >= 1);
        assert_eq!(spark.applications(), 3);
        assert_eq!(import.succeeds().figure("rows"), 0);

        let table = published(&hdfs).table("out", Parquet);
        assert_each_once(&table, 302);
        assert_eq!(table.rows.iter().find(|row| row[0] == "5").unwrap()[1], fifth);
    }
}

#[test]
fn a_hive_table_gets_its_rows_and_partitions() {
    let (db, hive, spark) = (sales(), Hive::new(), Spark::stand_in().on("yarn"));
    let import = hive.import(&db, "--table t --as-parquetfile --partition-by shop --split-by id -m 2");
    assert_runner(&spark.runs(import).succeeds(), "spark");
    assert_eq!(hive.partitions("t"), ["north", "south"]);
    assert_eq!(hive.lines("t"), db.lines("SELECT * FROM t ORDER BY id"));
    published(&hive.hdfs);
}

#[test]
fn s3_is_a_target_with_keys_that_only_the_submitter_was_given() {
    let (db, bucket, spark) = (numbered(Postgres, 1000), Bucket::new(), Spark::stand_in().on("yarn"));
    let (access, secret) = (setting("TEST_S3_ACCESS_KEY"), setting("TEST_S3_SECRET_KEY"));
    let keys = format!("-D fs.s3a.access.key={access} -D fs.s3a.secret.key={secret}");
    let import = spark.runs(bucket.import(&db, TEN_SPLITS).generic(&keys).flags("-m 3").format(Parquet));
    assert_runner(&import.clone().succeeds(), "spark");
    let before = bucket.published();
    assert_each_once(&before.table("out", Parquet), 1000);

    db.execute("ALTER TABLE t ADD ends date; UPDATE t SET ends = 'infinity' WHERE id = 947");
    import.flags("--delete-target-dir").fails(&["ends", "947"]);
    bucket.assert_as_it_was(&before);
}

#[test]
fn a_failed_import_is_resumed_by_either_runner() {
    for (first, second) in [(true, true), (true, false), (false, true)] {
        let (db, spark, dir) = (numbered(Postgres, 1000), Spark::stand_in(), Directory::new());
        db.execute("ALTER TABLE t ADD ends date; UPDATE t SET ends = 'infinity' WHERE id = 647");
        let import = db.import(TEN_SPLITS).flags("--resume").format(Parquet).within(&dir);
        let import = |is_on_spark: bool| if is_on_spark { spark.runs(import.clone()) } else { import.clone() };
        assert_ends(&import(first).flags("-m 1").run(), DATA, &["647"]);
        assert!(!dir.path("out").exists());

        db.execute("UPDATE t SET ends = NULL, pad = 'new'");
        let run = import(second).flags("-m 2").succeeds();
        let (table, kept) = (run.table(), run.figure("resumed_splits") as usize);
        assert_each_once(&table, 1000);
        assert!((5..10).contains(&kept), "{kept} splits were kept");
        assert_eq!(table.column(1).iter().filter(|pad| **pad != "new").count(), 100 * kept);
    }
}

/// Ten times the splits may take ten times as long, and not a hundred. The margin is for a busy machine.
#[test]
fn ten_thousand_splits_cost_no_more_each_than_a_thousand() {
    let db =
        Database::new(Postgres, "CREATE TABLE t AS SELECT generate_series(1, 20000) AS id; CREATE INDEX ON t (id)");
    let seconds = [1000, 10_000].map(|splits| {
        let import = db.import("--table t -m 4 --split-by id --split-strategy even");
        let run = Spark::stand_in().runs(import.with("--split-limit", &(20_000 / splits).to_string())).succeeds();
        assert_eq!((run.figure("splits"), run.files().len() as u64), (splits, splits));
        assert_eq!(sorted(run.text().lines().map(|id| id.parse::<u32>().unwrap())), Vec::from_iter(1..=20_000));
        run.report["seconds"].as_f64().unwrap()
    });
    assert!(seconds[1] < 40.0 * seconds[0], "{seconds:?} seconds");
}

#[test]
fn workers_are_told_how_to_encrypt_objects() {
    let seen = Directory::new();
    let script = format!(
        r#"echo "$AWS_SERVER_SIDE_ENCRYPTION $AWS_SSE_KMS_KEY_ID" >{}; exec "$sqarrow" "$@""#,
        seen.path("env").display()
    );
    let (db, spark) = (people(Postgres), Spark::stand_in().shipping_script(&script));
    let import = db.import("--table people").env("AWS_SERVER_SIDE_ENCRYPTION", "aws:kms");
    spark.runs(import.env("AWS_SSE_KMS_KEY_ID", "nightly")).succeeds();
    assert_eq!(seen.read("env"), "aws:kms nightly\n");
}
