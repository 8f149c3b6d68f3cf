//! A query's splits must add up to the query, however `$CONDITIONS` is placed.

use crate::support::*;

#[test]
fn a_query_whose_splits_would_repeat_rows_is_read_whole() {
    for engine in ENGINES {
        let db = numbered(engine, 40);
        for query in [
            "SELECT id FROM t WHERE id < 10 OR id > 30 AND $CONDITIONS",
            "SELECT id FROM t /* $CONDITIONS */",
            "SELECT id FROM t WHERE $CONDITIONS UNION ALL SELECT 99",
            "SELECT id FROM t WHERE $CONDITIONS ORDER BY id LIMIT 7",
        ] {
            let run = db.import("--split-by id").with("--query", query).succeeds();
            let mut expected = db.lines(&query.replace("$CONDITIONS", "1 = 1"));
            expected.sort();
            assert_eq!(run.lines(), expected, "{query}");
            assert_mentions(&run.stderr, &["one split"]);
        }
    }
}

#[test]
fn a_random_split_key_is_refused() {
    numbered(Postgres, 40).import("--table t --split-by 'random()'").fails(&["random", "hash"]);
}

#[test]
fn bounds_that_hold_no_key_are_warned_of() {
    let run = numbered(Postgres, 40).import("--table t --boundary-query 'SELECT 30, 1'").succeeds();
    assert_mentions(&run.stderr, &["warning", "--boundary-query", "Retrieved 0 records."]);
}

#[test]
fn a_querys_order_survives_when_its_columns_must_be_rewritten() {
    for engine in MYSQL_FAMILY {
        let db = Database::new(
            engine,
            "CREATE TABLE t (id int, at timestamp NULL); INSERT INTO t (id) VALUES (1), (3), (2)",
        );
        let import = db.import("--time-zone Europe/Berlin").with("--query", "SELECT id, at FROM t ORDER BY id DESC");
        assert_eq!(import.succeeds().text(), "3,null\n2,null\n1,null\n");
    }
}
