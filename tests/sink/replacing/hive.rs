//! What an import to Hive may remove, and who can read its rows on the way.

use super::*;
use crate::sink::warehouse::harness::{Hive, PEOPLE, StandIn, with_real_hive};

#[test]
fn a_location_is_the_same_only_on_the_same_file_system() {
    let (db, hive) = (people(Postgres), Hive::new());
    let import = hive.import(&db, "--table people --delete-target-dir");
    let rows = || hive.hdfs.download().lines("db/people").len();
    import.clone().succeeds();
    import.clone().with("--target-dir", &format!("file://{}", hive.hdfs.path("db/people"))).succeeds();
    assert_eq!(rows(), 6);
    let elsewhere = format!("file://{}", hive.hdfs.path("db/people"));
    import.clone().with("--external-table-dir", &elsewhere).fails(&["and not at"]);

    let by_service = import.env("HADOOP_CONF_DIR", &setting("TEST_HADOOP_CONF_DIR"));
    by_service.with("--target-dir", &hive.hdfs.path("db/people")).succeeds();
    assert_eq!(rows(), 3);
}

#[test]
fn a_partition_on_another_file_system_is_refused() {
    let (db, hive, dir) = (people(Postgres), Hive::new(), Directory::new());
    // A path that can be made on both.
    let path = hive.hdfs.path("db/t");
    hive.execute(&[&format!(
        "CREATE EXTERNAL TABLE t (id int, name string, qty int) PARTITIONED BY (day string) LOCATION '{}'",
        dir.url("t")
    )]);
    hive.execute(&[&format!(
        "ALTER TABLE t ADD PARTITION (day = '1') LOCATION '{}/day=1'",
        setting("TEST_HDFS_URL") + &path
    )]);
    hive.import(&db, "--table people --hive-table t --hive-partition-key day --hive-partition-value 1")
        .fails(&["elsewhere"]);
}

#[test]
fn an_overwrite_takes_a_tables_own_files_whatever_their_names_and_nothing_else() {
    let (db, hive, dir) = (people(Postgres), Hive::new(), holding("t", &["kv1.txt", "more"]));
    let import = hive.import(&db, "--table people --hive-overwrite").with("--external-table-dir", &dir.url("t"));
    import.clone().fails(&["kv1.txt"]);
    hive.execute(&[&format!(
        "CREATE EXTERNAL TABLE people (id int, name string, qty int) LOCATION '{}'",
        dir.url("t")
    )]);
    import.clone().succeeds();
    assert_eq!(hive.lines("people"), PEOPLE);
    dir.write("t/orders/part-m-00000", "9\n");
    import.fails(&["orders/"]);

    let other = people(Postgres);
    fs::remove_dir_all(dir.path("t/orders")).unwrap();
    hive.import(&other, "--table people --hive-overwrite").fails(&["public.people", "--hive-table"]);
    hive.import(&other, "--table people --hive-overwrite --hive-table people").succeeds();
}

#[test]
fn a_directory_that_hive_would_empty_is_guarded_too() {
    let (db, hive, dir) = (people(Sqlite), StandIn::new(), holding("out", &[".git/HEAD"]));
    let import = hive.serving(db.import("--table people --hive-import")).like_sqoop().within(&dir);
    import.clone().flags("--append").fails(&[".git/"]);
    import.clone().flags("--append --target-dir .").fails(&["working directory"]);
    import.clone().flags("--target-dir new --external-table-dir new/t").fails(&["would go with it"]);
    import.flags("--target-dir new --hive-overwrite --external-table-dir out").fails(&[".git/"]);
    assert_eq!(hive.take("script"), "");
}

#[test]
fn rows_that_wait_for_hive_are_closed_to_other_users() {
    let (db, hive, program) = (numbered(Postgres, MANY), Hive::new(), StandIn::new());
    hive.execute(&["CREATE TABLE t (id int, pad string) STORED AS ORC"]);
    let scratch = || Vec::from_iter(hive.hdfs.temporary_entries().iter().map(|entry| entry["permission"].clone()));
    let relay = Relay::to(&db);
    let running = relay.hold_midway(program.serving(hive.import(&db.through(&relay), "--table t -m 1")), 1);
    assert_eq!(scratch(), ["700"]);
    relay.release();
    running.wait().assert_succeeded();
    assert_eq!(scratch(), [""; 0]);
}

#[test]
fn columns_and_flags_that_do_not_fit_the_table_are_refused() {
    let (db, hive) = (people(Postgres), Hive::new());
    hive.execute(&[
        "CREATE TABLE renamed (id int, title string, qty int) STORED AS TEXTFILE",
        "CREATE TABLE narrow (id int, name string) STORED AS TEXTFILE",
        "CREATE TABLE wide (id int, name string, qty int, more int) STORED AS TEXTFILE",
        "CREATE TABLE people (id int, name string, qty int) ROW FORMAT DELIMITED FIELDS TERMINATED BY ';'",
    ]);
    for (table, column) in [("renamed", "title"), ("narrow", "qty"), ("wide", "more")] {
        hive.import(&db, "--table people").with("--hive-table", table).fails(&[column]);
    }
    for flag in ["--fields-terminated-by", "--escaped-by", "--null-string"] {
        hive.import(&db, "--table people").with(flag, "~").fails(&[flag, "no effect"]);
    }
    hive.import(&db, "--table people --fields-terminated-by ';'").succeeds();
    assert_eq!(hive.lines("people"), PEOPLE);
}

#[test]
fn a_new_table_does_not_overwrite_the_files_of_another() {
    let (db, hive, dir) = (people(Postgres), Hive::new(), Directory::new());
    db.execute("CREATE TABLE other AS SELECT 7 AS id");
    let import = |flags| hive.import(&db, flags).with("--external-table-dir", &dir.url("t"));
    import("--table people --hive-table one").succeeds();
    let before = dir.contents();
    import("--table other --hive-table two --hive-overwrite").fails(&["public.people", "--external-table-dir"]);
    dir.assert_unchanged(&before);
}

#[test]
fn what_hive_would_misread_is_refused() {
    let (db, hive) = (Database::new(Postgres, "CREATE TABLE t AS SELECT 1 AS id, NULL::boolean AS ok"), Hive::new());
    let import = hive.import(&db, "--table t");
    import.clone().flags("--partition-by ok").fails(&["`ok`", "boolean", "true"]);
    for flag in ["--enclosed-by", "--optionally-enclosed-by"] {
        import.clone().with(flag, "~").fails(&["no quotes"]);
    }
    import.flags("--mysql-delimiters").fails(&["no quotes"]);
}

#[test]
fn a_table_that_hive_loads_is_not_overwritten_by_a_namesake() {
    let (db, other, hive) = (people(Postgres), people(Postgres), Hive::new());
    let import = |db: &Login| {
        let import = db.import("--table people --hive-import --hive-overwrite").with("--hive-database", hive.name());
        with_real_hive(hive.hdfs.targeting("staging", import))
    };
    import(&db).succeeds();
    import(&other).fails(&[&db.database, "--hive-table"]);
    assert_eq!(hive.lines("people"), PEOPLE);
}

#[test]
fn an_orc_table_is_given_its_origin_and_keeps_to_it() {
    let (db, other, hive, program) = (people(Postgres), people(Postgres), Hive::new(), StandIn::new());
    hive.execute(&["CREATE TABLE people (id int, name string, qty int) STORED AS ORC"]);
    let import = |db: &Login| program.serving(hive.import(db, "--table people --hive-overwrite"));
    import(&db).succeeds();
    let script = program.take("script");
    hive.execute(&[script.lines().last().unwrap().trim_end_matches(';')]);
    import(&other).fails(&[&db.database, "--hive-table"]);
    import(&db).succeeds();
    assert!(!program.take("script").contains("ALTER"));
    import(&other).flags("--hive-table people").succeeds();
    assert_mentions(&program.take("script"), &["ALTER", &other.database]);
}

#[test]
fn as_sqoop_files_go_only_into_a_table_that_reads_them_rightly() {
    let (db, hive) = (people(Postgres), Hive::new());
    hive.execute(&["CREATE TABLE people (id bigint, title string, qty decimal(12,2)) \
                    ROW FORMAT DELIMITED FIELDS TERMINATED BY ','"]);
    let import = db.import("--table people --where 'id = 1' --hive-import").with("--hive-database", hive.name());
    let import = with_real_hive(hive.hdfs.targeting("staging", import)).like_sqoop();
    import.clone().fails(&["would misread", "other delimiters"]);
    import.flags("--fields-terminated-by ,").succeeds();
    assert_eq!(hive.lines("people"), ["1|ann|10.00"]);
}
