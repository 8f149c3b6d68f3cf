//! The database is asked for less only where that cannot change the answer.

use super::transformed;
use crate::support::*;

#[test]
fn unused_columns_and_rows_that_a_number_rules_out_stay_in_the_database() {
    for engine in [Postgres, MariaDb] {
        let db = numbered(engine, 5000);
        for (query, rows) in [("SELECT id FROM source", 5000), ("SELECT * FROM source WHERE id <= 10", 10)] {
            let relay = Relay::to(&db);
            assert_each_once(&transformed(&db.through(&relay), "--table t", query), rows);
            assert!(!relay.has_passed_many_rows(), "{} bytes were sent", relay.received());
        }
    }
}

#[test]
fn an_unrepresentable_value_in_an_unused_column_does_no_harm() {
    let db = Database::new(Postgres, "CREATE TABLE t (id int, ends date); INSERT INTO t VALUES (1, 'infinity')");
    assert_eq!(transformed(&db, "--table t", "SELECT id FROM source").lines(), ["1"]);
}

#[test]
fn text_is_compared_by_its_bytes_whatever_the_collation() {
    for (engine, sql_type) in [
        (MariaDb, "varchar(9) COLLATE utf8mb4_general_ci"),
        (MySql, "varchar(9)"),
        (Postgres, "text COLLATE \"und-x-icu\""),
        (Sqlite, "text COLLATE NOCASE"),
    ] {
        let db = Database::new(
            engine,
            &format!("CREATE TABLE t (s {sql_type}); INSERT INTO t VALUES ('ann'), ('Ann'), ('ann '), ('Bob')"),
        );
        for (filter, expected) in [
            ("s = 'ann'", &["ann"][..]),
            ("s <> 'ann'", &["Ann", "Bob", "ann "]),
            ("s < 'a'", &["Ann", "Bob"]),
            ("s NOT LIKE 'a%'", &["Ann", "Bob"]),
        ] {
            assert_eq!(
                transformed(&db, "--table t", &format!("SELECT s FROM source WHERE {filter}")).lines(),
                expected
            );
        }
    }
}

#[test]
fn a_filter_sees_the_null_that_stands_for_an_unrepresentable_value() {
    for (engine, setup) in [
        (Postgres, "CREATE TABLE t (id int, d date); INSERT INTO t VALUES (1, '-infinity'), (2, '2024-01-01')"),
        (
            MariaDb,
            "SET sql_mode = ''; CREATE TABLE t (id int, d date);
             INSERT INTO t VALUES (1, '2019-07-00'), (2, '2024-01-01')",
        ),
        (Sqlite, "CREATE TABLE t (id int, d date); INSERT INTO t VALUES (1, '1st of May'), (2, '2024-01-01')"),
    ] {
        let db = Database::new(engine, setup);
        for (filter, id) in [("d IS NULL", "1"), ("d IS NOT NULL", "2"), ("d < DATE '2030-01-01'", "2")] {
            let query = format!("SELECT id FROM source WHERE {filter}");
            assert_eq!(transformed(&db, "--table t --on-unrepresentable null", &query).lines(), [id]);
        }
    }
}

#[test]
fn a_filter_sees_the_type_that_a_column_is_mapped_to() {
    let db = numbered(Postgres, 10);
    let table = transformed(&db, "--table t --map-column-java id=Double", "SELECT id FROM source WHERE id / 4 = 0.5");
    assert_eq!(table.lines(), ["2.0"]);
}

#[test]
fn a_pushed_filter_narrows_the_users_own() {
    for engine in ENGINES {
        let table = transformed(
            &people(engine),
            "--table people --where 'id = 1 OR id = 3'",
            "SELECT id FROM source WHERE id > 1",
        );
        assert_eq!(table.lines(), ["3"]);
    }
}

#[test]
fn a_dry_run_shows_the_plan_the_pushed_sql_and_the_output_schema() {
    let query = "SELECT upper(name) AS shout FROM source WHERE id > 4711 AND name <> 'nobody'";
    let run = people(Postgres).import("--table people --dry-run").with("--transform", query).succeeds();
    assert_mentions(&run.stdout, &["Filter", "shout"]);
    let pushed =
        run.stdout.lines().find(|line| line.contains("SELECT") && line.contains("people")).expect("no SQL is shown");
    assert!(pushed.contains("4711") && !pushed.contains("nobody") && !pushed.contains("qty"), "{pushed}");
    assert!(run.directory.contents().is_empty());
}
