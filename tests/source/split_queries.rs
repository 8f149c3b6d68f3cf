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

/// The server's own answer to the query is the oracle. Returns the number of splits.
#[track_caller]
fn assert_adds_up(db: &Database, query: &str, key: &str) -> u64 {
    let import = db.import("-m 3").with("--query", query).with("--split-by", key).format(Text);
    let expected = sorted(db.lines(&query.replace("$CONDITIONS", "1 = 1")));
    assert_eq!(import.clone().like_sqoop().succeeds().table().lines(), expected, "{query}");
    let run = import.succeeds();
    assert_eq!(run.table().lines(), expected, "{query}");
    run.figure("splits")
}

#[test]
fn a_query_that_looks_at_several_rows_at_once_gives_what_the_server_gives() {
    for engine in ENGINES {
        let db = numbered(engine, 40);
        for query in [
            "SELECT min(id) AS id, count(*) AS n FROM t WHERE $CONDITIONS GROUP BY id % 3",
            "SELECT max(id) AS id FROM t WHERE $CONDITIONS",
            "SELECT max(id) AS id FROM t WHERE $CONDITIONS HAVING count(*) > 0",
            "SELECT DISTINCT id % 7 AS id FROM t WHERE $CONDITIONS",
            "SELECT id, count(*) OVER () AS n FROM t WHERE $CONDITIONS",
            "SELECT id % 7 AS id FROM t WHERE $CONDITIONS UNION SELECT id % 5 FROM t WHERE $CONDITIONS",
            "SELECT id FROM t WHERE $CONDITIONS EXCEPT SELECT id + 20 FROM t WHERE $CONDITIONS",
            "SELECT id FROM t WHERE id % 5 IN (SELECT id % 5 FROM t WHERE $CONDITIONS)",
            "SELECT id, (SELECT count(*) FROM t WHERE $CONDITIONS) AS n FROM t WHERE $CONDITIONS",
            "SELECT id FROM t WHERE CASE WHEN id > 0 AND $CONDITIONS AND id > 1 THEN id > 9 ELSE id < 0 END",
            "SELECT a.id FROM (SELECT id FROM t WHERE $CONDITIONS) a JOIN (SELECT id + 15 AS n FROM t WHERE $CONDITIONS) b \
             ON a.id = b.n",
            "SELECT a.id, b.n FROM (SELECT id FROM t WHERE $CONDITIONS) a \
             LEFT JOIN (SELECT id + 15 AS n FROM t WHERE $CONDITIONS) b ON a.id = b.n",
        ] {
            assert_adds_up(&db, query, "id");
        }
    }
}

#[test]
fn a_filter_that_draws_rows_or_escapes_its_brackets_is_applied_once() {
    for engine in ENGINES {
        let db = numbered(engine, 200);
        let random = if MYSQL_FAMILY.contains(&engine) { "rand()" } else { "random()" };
        let drawn = format!("id IN (SELECT id FROM (SELECT id FROM t ORDER BY {random} LIMIT 50) s)");
        let tied = "id IN (SELECT id FROM (SELECT id FROM t ORDER BY id % 2 LIMIT 50) s)";
        for filter in [drawn.as_str(), tied, "id <= 25) OR (id > 175"] {
            let run = db.import("--table t --split-by id").with("--where", filter).succeeds();
            assert_eq!((run.figure("rows"), run.figure("splits")), (50, 1));
        }
    }
}

#[test]
fn ordinary_queries_are_still_split() {
    for engine in ENGINES {
        let db = numbered(engine, 40);
        for (query, key) in [
            ("SELECT id FROM t WHERE (id < 10 OR id > 30) AND $CONDITIONS ORDER BY id -- no limit", "id"),
            ("SELECT id, 'group by' AS a FROM t WHERE ($CONDITIONS AND id BETWEEN 2 AND 30)", "id"),
            ("SELECT a.id, b.id AS b FROM t a LEFT JOIN t b ON b.id = a.id + 15 WHERE $CONDITIONS", "a.id"),
            ("SELECT a.id, count(*) AS n FROM t a JOIN t b ON b.id < a.id WHERE $CONDITIONS GROUP BY a.id", "a.id"),
            ("SELECT * FROM (SELECT id % 9 AS k, count(*) AS n FROM t GROUP BY id % 9) g WHERE $CONDITIONS", "k"),
            ("WITH w AS (SELECT id FROM t) SELECT id FROM w WHERE CURRENT_DATE > '2000-01-01' AND $CONDITIONS", "id"),
        ] {
            assert!(assert_adds_up(&db, query, key) > 1, "{query}");
        }
    }
}

#[test]
fn a_mysql_query_whose_columns_share_a_name_is_checked_too() {
    for engine in MYSQL_FAMILY {
        let query = "SELECT a.id, b.id FROM t a JOIN t b ON b.id = a.id WHERE a.id = 1 OR a.id > 1 AND $CONDITIONS";
        let db = numbered(engine, 9);
        let import = db.import("--split-by a.id --boundary-query 'SELECT 1, 9'");
        import.with("--query", query).fails(&["do not depend on $CONDITIONS"]);
    }
}

#[test]
fn cuts_that_are_sorted_as_text_and_compared_as_numbers_repeat_no_row() {
    for engine in ENGINES {
        let cast = if MYSQL_FAMILY.contains(&engine) { "char" } else { "text" };
        let query = format!("SELECT CAST(id AS {cast}) AS id FROM t WHERE $CONDITIONS");
        let run = numbered(engine, 2000).import("--split-by id -m 8").with("--query", &query).format(Text).succeeds();
        assert_each_once(&run.table(), 2000);
    }
}

#[test]
fn a_key_that_is_volatile_within_a_view_a_subquery_or_a_function_gives_each_row_once() {
    for engine in ENGINES {
        let db = numbered(engine, 300);
        let (random, function) = match engine {
            Postgres => {
                ("random()", "CREATE FUNCTION f(n int) RETURNS float8 LANGUAGE plpgsql AS 'BEGIN RETURN random(); END'")
            }
            Sqlite => ("random()", ""),
            _ => ("rand()", "CREATE FUNCTION f(n int) RETURNS double NO SQL RETURN rand()"),
        };
        db.execute(&format!(
            "CREATE VIEW inner_view AS SELECT id, {random} AS k FROM t; CREATE VIEW v AS SELECT * FROM inner_view; {function}"
        ));
        let query = |from: &str| format!("--query 'SELECT id, k FROM {from} WHERE $CONDITIONS' --split-by k");
        let mut sources =
            vec!["--table v --split-by k".into(), query("v"), query(&format!("(SELECT id, {random} AS k FROM t) s"))];
        sources.extend((engine != Sqlite).then(|| "--table t --split-by f(id)".to_owned()));
        for source in sources {
            assert_each_once(&db.import(&source).format(Text).succeeds().table(), 300);
        }
    }
}

#[test]
fn bounds_that_are_null_or_reversed_are_refused_unless_no_row_has_a_key() {
    for engine in ENGINES {
        let db = people(engine);
        let import = |key: &str, bounds: &str| {
            db.import("--table people --columns id").with("--split-by", key).with("--boundary-query", bounds)
        };
        import("id", "SELECT 30, 1").fails(&["--boundary-query", "greater bound first"]);
        import("id", "SELECT 30, 1").like_sqoop().fails(&["greater bound first"]);
        import("name", "SELECT max(name), min(name) FROM people").fails(&["greater bound first"]);
        import("id", "SELECT min(id), max(id) FROM people WHERE id < 0").fails(&["--boundary-query", "NULL"]);
        import("id", "SELECT id, id FROM people").fails(&["one row"]);
        assert_eq!(import("id", "SELECT 10, 20").succeeds().figure("rows"), 0);
        db.execute("UPDATE people SET qty = NULL");
        assert_eq!(import("qty", "SELECT min(qty), max(qty) FROM people").succeeds().lines(), ["1", "2", "3"]);
    }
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
