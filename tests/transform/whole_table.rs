//! Queries that need all rows give the database's own answer, whatever `-m` is.

use super::transformed;
use crate::support::*;

const READERS: [&str; 2] = ["--table lineitem -m 1", "--table lineitem -m 4"];

#[track_caller]
fn assert_equals_postgres(db: &Database, query: &str) {
    let expected = db.lines(query);
    assert!(!expected.is_empty());
    for flags in READERS {
        let table = transformed(db, flags, query);
        let is_equal = if query.contains("\nORDER BY") {
            table.lines_in_order() == expected
        } else {
            table.lines() == sorted(expected.clone())
        };
        assert!(
            is_equal,
            "{} rows from {:?}, but PostgreSQL has {} from {:?}",
            table.rows.len(),
            table.rows.first(),
            expected.len(),
            expected[0]
        );
    }
}

#[test]
fn tpch_query_1_equals_the_answer_of_postgres() {
    let query = |averages: &str| {
        format!(
            "SELECT l_returnflag, l_linestatus, sum(l_quantity) AS sum_qty, sum(l_extendedprice) AS sum_base_price,
                    sum(l_extendedprice * (1 - l_discount)) AS sum_disc_price,
                    sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) AS sum_charge, {averages},
                    count(*) AS count_order
             FROM lineitem WHERE l_shipdate <= DATE '1998-12-01' - INTERVAL '90' DAY
             GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus"
        )
    };
    let averaged = ["l_quantity", "l_extendedprice", "l_discount"];
    let db = lineitem();
    for flags in READERS {
        let table =
            transformed(&db, flags, &query(&averaged.map(|name| format!("avg({name}) AS avg_{name}")).join(", ")));
        let scale = table.rows[0][6].split_once('.').unwrap().1.len();
        assert!(scale >= 2 && table.types[6].starts_with("decimal"), "an average is a {}", table.types[6]);
        // An average may be rounded or cut to its scale.
        let answers = ["round", "trunc"]
            .map(|cut| db.lines(&query(&averaged.map(|name| format!("{cut}(avg({name}), {scale})")).join(", "))));
        assert!(answers.contains(&table.lines_in_order()), "{:#?} is neither of {answers:#?}", table.lines_in_order());
    }
}

#[test]
fn tpch_query_6_equals_the_answer_of_postgres() {
    assert_equals_postgres(
        &lineitem(),
        "SELECT sum(l_extendedprice * l_discount) AS revenue FROM lineitem
         WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1994-01-01' + INTERVAL '1' YEAR
           AND l_discount BETWEEN 0.06 - 0.01 AND 0.06 + 0.01 AND l_quantity < 24",
    );
}

#[test]
fn a_window_keeps_the_latest_row_of_each_key() {
    assert_equals_postgres(
        &lineitem(),
        "SELECT l_partkey, l_orderkey, l_linenumber, l_shipdate, l_comment FROM (
             SELECT *, row_number() OVER (PARTITION BY l_partkey
             ORDER BY l_shipdate DESC, l_orderkey, l_linenumber) AS age
             FROM lineitem
         ) AS ranked WHERE age = 1",
    );
}

#[test]
fn distinct_order_limit_subqueries_and_self_joins_see_every_split() {
    let db = lineitem();
    for query in [
        "SELECT DISTINCT l_shipmode, l_returnflag FROM lineitem",
        "SELECT l_shipmode FROM lineitem UNION SELECT l_shipinstruct FROM lineitem",
        "SELECT count(*) AS n, count(DISTINCT l_partkey) AS parts FROM lineitem",
        "SELECT l_extendedprice, l_orderkey FROM lineitem\nORDER BY 1 DESC, 2",
        "SELECT l_shipdate, l_orderkey FROM lineitem\nORDER BY 1, 2 LIMIT 7 OFFSET 3",
        "SELECT l_orderkey FROM lineitem WHERE l_extendedprice = (SELECT max(l_extendedprice) FROM lineitem)",
        "SELECT l_orderkey FROM lineitem WHERE l_orderkey IN (SELECT l_partkey * 6 FROM lineitem
         WHERE l_quantity = 50)",
        "SELECT a.l_orderkey, b.l_quantity FROM lineitem a JOIN lineitem b ON a.l_orderkey = 12501 - b.l_orderkey
         WHERE a.l_linenumber = 1 AND b.l_linenumber = 2",
    ] {
        assert_equals_postgres(&db, query);
    }
}

#[test]
fn a_limit_applies_to_the_table_and_not_to_each_split() {
    let db = numbered(Postgres, MANY);
    assert_eq!(transformed(&db, "--table t -m 4", "SELECT id FROM source LIMIT 5").rows.len(), 5);
}

#[test]
fn rows_that_do_not_come_from_the_source_appear_once() {
    let db = people(Postgres);
    let flags = "--table people --split-by id -m 3";
    assert_eq!(transformed(&db, flags, "SELECT id FROM source UNION ALL SELECT 9").lines(), ["1", "2", "3", "9"]);
    assert_eq!(transformed(&db, flags, "SELECT 9 AS nine").lines(), ["9"]);
}

#[test]
fn an_aggregate_of_no_rows_gives_one_row() {
    let table = transformed(
        &people(MariaDb),
        "--table people --where 'id < 0'",
        "SELECT count(*) AS n, sum(qty) AS total FROM source",
    );
    assert_eq!(table.lines(), ["0|<NULL>"]);
}
