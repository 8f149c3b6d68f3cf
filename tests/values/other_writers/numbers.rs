//! Bits, large whole numbers, and what SQLite stores of them.

use super::by_duckdb;
use crate::sink::export::harness::*;

#[test]
fn bits_keep_their_value_between_postgres_and_mysql() {
    let postgres =
        Database::new(Postgres, "CREATE TABLE t (a bit(8), b varbit); INSERT INTO t VALUES ('00001010', '11')");
    let mysql = Database::new(MariaDb, "CREATE TABLE t (a bit(8), b bit(4))");
    for format in ["--as-parquetfile", "--as-csv", ""] {
        mysql.export(&postgres.imported(&format!("--table t -m 1 {format}")), "").loads(1);
        assert_eq!(mysql.lines("SELECT a + 0, b + 0 FROM t"), ["10|3"]);
        postgres.execute("DELETE FROM t");
        postgres.export(&mysql.imported(&format!("--table t -m 1 {format}")), "").loads(1);
        assert_eq!(postgres.stored(), ["00001010|0011"]);
        mysql.execute("DELETE FROM t");
    }
    let dump = input(format!("a\n{}\n", postgres.value("SELECT b FROM t")));
    mysql.export(&dump, "--input-csv").stops(&["`a`", "0011", "'b' || a"]);
    for advised in ["'b' || a", "CAST(a AS DECIMAL(20, 0))"] {
        mysql.export(&dump, "--input-csv").with("--transform", &format!("SELECT {advised} AS a FROM source")).loads(1);
    }
    assert_eq!(mysql.lines("SELECT a + 0 FROM t ORDER BY 1"), ["3", "11"]);
}

#[test]
fn a_whole_float_keeps_all_its_digits() {
    let dir = by_duckdb("SELECT pow(2, 62) AS a, pow(2, 40)::FLOAT AS b, pow(2, 62) AS c, pow(2, 62) AS d");
    let expected = ["4611686018427387904|1099511627776|4611686018427387904|4611686018427387904"];
    for (engine, any) in [(Postgres, "numeric"), (MariaDb, "decimal(65)"), (Sqlite, "numeric")] {
        let db = Database::new(engine, &format!("CREATE TABLE t (a bigint, b bigint, c decimal(30), d {any})"));
        db.export(&dir, "").loads(1);
        assert_eq!(db.stored(), expected);
    }
    let db = Database::new(Postgres, "CREATE TABLE t (a bigint); CREATE TABLE f AS SELECT 2::float8 ^ 62 AS a");
    for flags in ["--as-csv", "--as-parquetfile --map-type a=int64"] {
        db.export(&db.imported(&format!("--table f -m 1 {flags}")), "").loads(1);
    }
    assert_eq!(db.stored(), ["4611686018427387904"; 2]);
}

#[test]
fn sqlite_gets_a_large_decimal_exactly_or_not_at_all_and_takes_its_own_floats() {
    let db = Database::new(Sqlite, "CREATE TABLE t (a decimal(30,2), b numeric, c money)");
    let all =
        |value: &str| by_duckdb(&format!("SELECT v AS a, v AS b, v AS c FROM (SELECT {value}::DECIMAL(30,2) AS v)"));
    db.export(&all("123456789012345000"), "").loads(1);
    assert_eq!(db.stored(), [["123456789012345000"; 3].join("|")]);
    for column in ["a", "b", "c"] {
        db.export(&all("123456789012345000000000"), "")
            .with("--columns", column)
            .stops(&[&format!("`{column}`"), "TEXT"]);
    }
    db.execute("DELETE FROM t; INSERT INTO t VALUES (NULL, 0.1 + 0.2, 1e300 / 3)");
    db.export(&db.imported("--table t -m 1 --as-parquetfile"), "").loads(1);
    assert_eq!(db.value("SELECT count(*) FROM t WHERE b = 0.1 + 0.2 AND c = 1e300 / 3"), "2");
}

#[test]
fn partitions_of_integers_make_a_column_of_integers() {
    let (db, dir) = (Database::new(Postgres, ""), Directory::new());
    let rows = "FROM (VALUES (1, 2024, '01'), (2, 999, '10')) v (id, y, m)";
    duckdb(&format!("COPY ({rows}) TO '{}' (FORMAT parquet, PARTITION_BY (y, m))", dir.path("in").display()));
    db.export(&dir, "--create-table").loads(2);
    assert_eq!(db.lines("SELECT y, pg_typeof(y), m FROM t ORDER BY y"), ["999|bigint|10", "2024|bigint|01"]);
}
