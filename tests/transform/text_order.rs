//! Strings that stand for numbers, dates or labels are never sorted as text unasked.

use crate::support::*;

const SALES: &str = "name,amt,day,local\nbob,9,2024-01-02,31/12/2023\nann,100,2024-01-10,01/01/2024\n";

fn with_sales(query: &str) -> (Database, Command) {
    let (db, dir) = (Database::new(Postgres, "CREATE TABLE t (v text); INSERT INTO t VALUES ('x')"), Directory::new());
    dir.write("sales.csv", SALES).write("months/m=9/a.csv", "k\na\n").write("months/m=10/a.csv", "k\nb\n");
    let lookups = "--table t --lookup l=sales.csv --lookup months=months";
    let import = db.import(lookups).with("--transform", query).within(&dir);
    (db, import)
}

#[test]
fn a_files_numbers_and_local_dates_are_not_ordered_as_text() {
    for (query, column) in [
        ("SELECT max(amt) FROM l", "`amt`"),
        ("SELECT min(trim(a)) FROM (SELECT amt AS a FROM l)", "`a`"),
        ("SELECT name FROM l ORDER BY amt DESC LIMIT 1", "`amt`"),
        ("SELECT name FROM l WHERE amt > '50'", "`amt`"),
        ("SELECT rank() OVER (ORDER BY amt) FROM l", "`amt`"),
        ("SELECT a.name FROM l a JOIN l b ON a.amt < b.amt", "`amt`"),
        ("SELECT max(x) FROM (SELECT trim(amt) AS x FROM l)", "`amt`"),
        ("SELECT max(replace(amt, ',', '')) FROM l", "`amt`"),
        ("SELECT array_max(array_agg(amt)) FROM l", "`amt`"),
        ("SELECT max(local) FROM l", "`local`"),
        ("SELECT max(m) FROM months", "`m`"),
    ] {
        let (_db, import) = with_sales(query);
        import.fails(&[column, "CAST("]);
    }
    let (db, dir) = (Database::new(Postgres, "CREATE TABLE t (v text)"), Directory::new());
    let export = db
        .command("export {connect} --table t --export-dir sales.csv --input-csv")
        .within(dir.write("sales.csv", SALES));
    export.clone().with("--transform", "SELECT max(amt) AS v FROM source").fails(&["`amt`", "CAST("]);
    export.with("--transform", "SELECT max(CAST(amt AS INT)) AS v FROM source").succeeds();
    assert_eq!(db.lines("SELECT v FROM t"), ["100"]);
}

#[test]
fn numbers_that_come_late_in_a_file_are_noticed() {
    let (db, dir) = (people(Sqlite), Directory::new());
    dir.write("late.csv", format!("amt,k\n{}9,a\n100,a\n", "none,a\n".repeat(200_000)));
    let import = db.import("--table people --lookup l=late.csv").within(&dir);
    import
        .with("--transform", "SELECT max(a) FROM (SELECT amt AS a FROM l) WHERE a <> 'none'")
        .fails(&["`amt`", "CAST("]);
}

#[test]
fn words_iso_dates_equality_and_casts_need_nothing() {
    for (query, answer) in [
        ("SELECT max(name), max(day) FROM l", "bob,2024-01-10"),
        ("SELECT name FROM l WHERE amt > 50", "ann"),
        ("SELECT name FROM l WHERE amt BETWEEN 8.5 AND 10", "bob"),
        ("SELECT name FROM l WHERE amt = '9'", "bob"),
        ("SELECT max(amt) FROM (SELECT CAST(trim(amt) AS INT) AS amt FROM l)", "100"),
        ("SELECT max(CAST(amt AS VARCHAR)) FROM l", "9"),
    ] {
        let (_db, import) = with_sales(query);
        assert_eq!(import.succeeds().lines(), [answer], "{query}");
    }
}

#[test]
fn a_databases_type_that_travels_as_text_keeps_its_order_or_is_refused() {
    let db = Database::new(
        Postgres,
        "CREATE TYPE size AS ENUM ('small', 'large'); CREATE TABLE t (i interval, e size, a inet, u uuid, s text);
         INSERT INTO t VALUES ('9 days', 'small', '10.0.0.9', gen_random_uuid(), '9')",
    );
    for column in ["i", "e", "a"] {
        db.import("--table t").with("--transform", &format!("SELECT max({column}) FROM source")).fails(&["CAST("]);
    }
    let import =
        db.import("--table t").with("--transform", "SELECT max(s), count(*) FROM source GROUP BY e, u ORDER BY u");
    assert_eq!(import.succeeds().lines(), ["9,1"]);
}
