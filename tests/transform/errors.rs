//! A bad query fails before any row moves, and a bad value fails the run.

use super::transformed;
use crate::support::*;

#[test]
fn a_mistake_in_the_query_fails_before_any_row_moves() {
    let db = numbered(Postgres, MANY);
    for (query, facts) in [
        ("SELECT id\nFROM source WHERE id = = 1", &["line", "2", "column"][..]),
        ("SELECT padd FROM source", &["padd", "help", "pad"]),
        ("SELECT id FROM sourse", &["sourse", "source"]),
        ("SELECT uppr(pad) FROM source", &["uppr", "upper"]),
        ("SELECT pad, count(*) FROM source", &["pad", "GROUP BY"]),
        ("SELECT named_struct('a', pad) AS pair FROM source", &["pair"]),
        ("", &["query"]),
    ] {
        let relay = Relay::to(&db);
        db.through(&relay).import("--table t").with("--transform", query).fails(facts);
        assert!(!relay.has_passed_many_rows());
    }
}

#[test]
fn only_one_query_over_the_given_tables_is_accepted() {
    let (db, dir) = (people(Sqlite), Directory::new());
    dir.write("private.csv", "word\nhidden\n");
    for statement in [
        "CREATE TABLE copy AS SELECT * FROM source",
        "SELECT * INTO copy FROM source",
        "CREATE EXTERNAL TABLE p STORED AS CSV LOCATION 'private.csv'",
        "DROP TABLE source",
        "INSERT INTO source SELECT * FROM source",
        "COPY source TO 'leak.csv'",
        "EXPLAIN ANALYZE COPY source TO 'leak.csv'",
        "SET datafusion.execution.batch_size = 1",
        "SELECT * FROM 'private.csv'",
        "SELECT * FROM source; SELECT * FROM source",
    ] {
        db.import("--table people").with("--transform", statement).within(&dir).fails(&[]);
    }
}

fn edge_values() -> Database {
    Database::new(
        Postgres,
        "CREATE TABLE t (id int PRIMARY KEY, i int, big bigint, least bigint, wide numeric(38,0), d numeric(9,2),
         word text);
         INSERT INTO t VALUES (1, 1, 1, 1, 1, 1, '1'),
             (2, 2147483647, 9223372036854775807, -9223372036854775808, 1e38 - 1, 9999999.99, 'many')",
    )
}

#[test]
fn finite_numbers_never_become_infinity_or_nan() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int, x float8); INSERT INTO t VALUES (1, 1), (2, 1e300), (3, 'Infinity'), (4, NULL)",
    );
    for (expression, fact) in [
        ("CAST(x AS REAL)", "1e300"),
        ("power(x, 2)", "1e300"),
        ("exp(x)", "1e300"),
        ("ln(x - 1)", "0.0"),
        ("acos(x)", "1e300"),
        ("ln(0)", "0.0"),
    ] {
        let query = format!("SELECT id, {expression} AS result FROM source");
        db.import("--table t").with("--transform", &query).format(Parquet).fails(&["no finite result", fact]);
    }
    let query = "SELECT id, TRY_CAST(x AS REAL) IS NULL, CASE WHEN id <> 2 THEN power(x, 2) > 1 END, power(2, 3) = 8, \
                 CASE WHEN x > 1 THEN ln(x - 1) > 0 END FROM source";
    let expected =
        ["1|false|false|true|<NULL>", "2|true|<NULL>|true|true", "3|false|true|true|true", "4|true|<NULL>|true|<NULL>"];
    assert_eq!(transformed(&db, "--table t", query).lines(), expected);
}

#[test]
fn an_overflow_fails_rather_than_wraps() {
    let db = edge_values();
    for expression in [
        "i + i",
        "big + 1",
        "big * 2",
        "least - 1",
        "-least",
        "abs(least)",
        "power(big, 2) + big * big",
        "9223372036854775807 + 1",
        "wide + wide",
        "wide + 1",
        "wide * 10",
        "sum(wide)",
    ] {
        let import = db.import("--table t").with("--transform", &format!("SELECT {expression} AS result FROM source"));
        import.format(Parquet).fails(&[]);
    }
}

#[test]
fn a_sum_of_integers_widens_rather_than_wraps() {
    let db = edge_values();
    for query in ["SELECT sum(big) AS total FROM t", "SELECT sum(big) OVER () AS total FROM t"] {
        assert_eq!(transformed(&db, "--table t", query).lines(), db.lines(query));
    }
}

#[test]
fn a_failed_cast_or_a_division_by_zero_fails_the_run_and_keeps_the_old_data() {
    let (db, dir) = (edge_values(), Directory::new());
    dir.write("out/part-m-00000", "old\n");
    for (expression, fact) in [
        ("CAST(word AS INT)", "many"),
        ("CAST(big AS INT)", "9223372036854775807"),
        ("CAST(d AS DECIMAL(4,2))", "9999999"),
        ("10 / (id - 2)", "zero"),
        ("10 % (id - 2)", "zero"),
        ("d / (id - 2)", "zero"),
    ] {
        let query = format!("SELECT {expression} AS result FROM source");
        db.import("--table t --split-by id -m 2 --delete-target-dir")
            .with("--transform", &query)
            .within(&dir)
            .fails(&[fact]);
    }
}

#[test]
fn a_number_carried_as_text_needs_a_cast_before_it_is_compared_sorted_or_summed() {
    let db = Database::new(Postgres, "CREATE TABLE t (price numeric); INSERT INTO t VALUES (9), (10.5), (100)");
    for query in [
        "SELECT price FROM source WHERE price > 10",
        "SELECT price FROM source WHERE price > '10'",
        "SELECT price FROM source ORDER BY price",
        "SELECT p FROM (SELECT price AS p FROM source) AS renamed ORDER BY p",
        "SELECT rank() OVER (ORDER BY price) AS place FROM source",
        "SELECT max(price) AS most FROM source",
        "SELECT sum(price) AS total FROM source",
    ] {
        db.import("--table t").with("--transform", query).fails(&["CAST"]);
    }
    let cast =
        "SELECT price FROM source WHERE CAST(price AS DECIMAL(9,2)) > 9 ORDER BY CAST(price AS DECIMAL(9,2)) DESC";
    assert_eq!(transformed(&db, "--table t", cast).lines_in_order(), ["100", "10.5"]);
}
