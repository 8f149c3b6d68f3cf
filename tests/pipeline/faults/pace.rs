//! Sparing the database: limits on the rate, and connections that say whose they are.

use super::harness::*;

/// The limits in these tests allow a second and a half, less what may pass at the start.
#[track_caller]
fn assert_was_held_back(run: &Run) {
    let seconds = run.report["seconds"].as_f64().unwrap();
    assert!(seconds > 1.2, "it took only {seconds} s");
}

#[test]
fn the_readers_of_an_import_share_one_limit() {
    side_by_side([Postgres, MySql, Sqlite], |engine| {
        let db = numbered(engine, 1500);
        side_by_side(["--max-rows-per-second 1000", "--max-bytes-per-second 200K"], |limit| {
            let run = db.import("--table t --split-strategy even -m 4").flags(limit).format(Text).succeeds();
            assert_was_held_back(&run);
            assert_each_once(&run.table(), 1500);
        });
    });
}

#[test]
fn the_tables_of_import_all_tables_share_one_limit() {
    let db = marked(Postgres);
    db.execute("CREATE TABLE a AS TABLE t; CREATE TABLE z AS TABLE t");
    let start = std::time::Instant::now();
    db.command("import-all-tables {connect} --warehouse-dir wh --max-rows-per-second 2000").succeeds();
    assert!(start.elapsed().as_secs_f64() > 1.2);
}

#[test]
fn the_writers_of_an_export_share_one_limit() {
    let dir = input(String::from_iter((1..=1500).map(|id| format!("{id},{id:0200}\n"))));
    side_by_side([Postgres, MySql, Sqlite], |engine| {
        side_by_side(["--max-rows-per-second 1000", "--max-bytes-per-second 200K --direct"], |limit| {
            let db = Database::new(engine, "CREATE TABLE t (id int, pad text)");
            assert_was_held_back(&db.export(&dir, limit).generic(SMALL_TRANSACTIONS).loads(1500));
            assert!(db.ids() == Vec::from_iter(1..=1500));
        });
    });
}

#[test]
fn a_limit_that_is_no_positive_number_is_refused() {
    let db = people(Sqlite);
    for (flag, value) in [
        ("--max-rows-per-second", "0"),
        ("--max-rows-per-second", "fast"),
        ("--max-bytes-per-second", "0"),
        ("--retries", "often"),
    ] {
        assert_ends(&db.import("--table people").with(flag, value).fails(&[flag, value]), USAGE, &[]);
    }
}

#[test]
fn connections_carry_an_application_name() {
    let on_mysql = "SELECT attr_value FROM performance_schema.session_connect_attrs
        WHERE processlist_id = connection_id() AND attr_name = 'program_name'";
    for (engine, query) in [(Postgres, "SELECT current_setting('application_name')"), (MySql, on_mysql)] {
        let db = Database::new(engine, "CREATE TABLE t (id int, name varchar(20))");
        for (parameters, name) in [("", "sqarrow"), ("ApplicationName=nightly", "nightly")] {
            let import = db.with_parameters(parameters).import("-m 1").with("--query", query);
            assert_eq!(import.succeeds().lines(), [name]);
        }
    }
    let db = Database::new(Postgres, "CREATE TABLE t (id int, name text DEFAULT current_setting('application_name'))");
    db.export(&input("1\n"), "--columns id").loads(1);
    assert_eq!(db.stored(), ["1|sqarrow"]);
}
