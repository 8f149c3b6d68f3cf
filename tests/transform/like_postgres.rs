//! SQL on which DataFusion, left to itself, gives another answer than PostgreSQL does, or none.

use crate::support::*;

fn awkward_values() -> Database {
    Database::new(
        Postgres,
        "CREATE TABLE source (id int, f float8, c char(5), d date, ts timestamp, tz timestamptz, n numeric);
         INSERT INTO source VALUES
             (1, 1e-20, 'c1', '2025-03-29', '1600-03-01 10:00', '2025-03-29 23:30+00', 9),
             (2, 1e30, 'c2', '9999-12-21', '9999-12-31 23:59:59', '2025-03-29 22:30+00', 9.0),
             (3, NULL, NULL, NULL, NULL, NULL, NULL)",
    )
}

#[test]
fn mixed_types_far_dates_and_names_give_postgresqls_answers() {
    let db = awkward_values();
    for query in [
        "SELECT id FROM source WHERE f > 0.0",
        "SELECT id FROM source WHERE coalesce(f, 0.0) BETWEEN 0.0 AND 0.5 AND CASE WHEN id < 3 THEN f ELSE 0.0 END > 0",
        "SELECT count(*) AS n FROM (SELECT f FROM source UNION ALL SELECT 0.0) u WHERE f > 0",
        "SELECT id FROM source WHERE c = 'c1' OR c IN ('c2', 'c3')",
        "SELECT id FROM source WHERE tz >= DATE '2025-03-30'",
        "SELECT id FROM source WHERE CAST(tz AS TIMESTAMP) = TIMESTAMP '2025-03-30 00:30:00'",
        "SELECT id FROM source WHERE d + INTERVAL '12 hours' = TIMESTAMP '2025-03-29 12:00:00'",
        "SELECT CAST(coalesce(ts, '9999-12-30') AS DATE) AS day FROM source",
        "SELECT coalesce(d, '1900-01-01') AS day FROM source",
        "SELECT CAST(date_trunc('quarter', ts) AS DATE) AS day FROM source WHERE id < 3",
        "WITH Recent AS (SELECT id FROM source) SELECT R.id FROM recent r",
        "SELECT sum(id) OVER (PARTITION BY id % 2) AS total FROM source",
    ] {
        let import = db.import("--table source --time-zone Europe/Berlin").with("--transform", query);
        let mut expected = db.lines(&format!("SET TIME ZONE 'Europe/Berlin'; {query}"));
        expected.sort();
        assert_eq!(import.succeeds().lines(), expected, "{query}");
    }
}

#[test]
fn sql_that_would_be_misread_is_refused() {
    let db = awkward_values();
    for (query, fact) in [
        ("SELECT * REPLACE (md5(c) AS C) FROM source", "REPLACE"),
        ("SELECT id FROM source EXCEPT ALL SELECT 1", "EXCEPT ALL"),
        ("SELECT id FROM source TABLESAMPLE (1 PERCENT)", "TABLESAMPLE"),
        ("SELECT to_char(ts, 'YYYY-MM-DD') AS day FROM source", "%Y"),
        ("SELECT DISTINCT n FROM source", "CAST"),
    ] {
        db.import("--table source").with("--transform", query).fails(&[fact]);
    }
}

#[test]
fn a_window_over_many_small_partitions_needs_little_memory() {
    let view = "CREATE VIEW t AS SELECT n AS id, repeat('x', 500) AS pad FROM generate_series(0, 59999) AS n";
    let query = "SELECT count(*) AS n FROM (SELECT pad, count(*) OVER (PARTITION BY id / 12) AS size FROM source) \
                 WHERE size = 12 AND pad <> ''";
    let run =
        Database::new(Postgres, view).import("--table t --memory-limit 16M").with("--transform", query).succeeds();
    assert_eq!(run.lines(), ["60000"]);
}

#[test]
fn a_lookup_holds_only_the_columns_that_are_used() {
    let view = "CREATE VIEW t AS SELECT n AS id, repeat('x', 1000) AS pad FROM generate_series(1, 20000) AS n";
    let import = Database::new(Postgres, view);
    let import = import.import("--table t --columns id --memory-limit 16M --lookup wide=table:t");
    let run = import.with("--transform", "SELECT count(*) AS n FROM source JOIN wide USING (id)").succeeds();
    assert_eq!(run.lines(), ["20000"]);
}
