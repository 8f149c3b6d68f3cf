//! Lists, structs and maps, for columns of JSON, arrays, vectors and text.

use super::{by_duckdb, sample};
use crate::sink::export::harness::*;

#[test]
fn nested_values_and_scalars_are_json_in_every_database() {
    let dir = by_duckdb(
        "SELECT []::INT[] AS a, {'n': 9007199254740993, 'day': DATE '2024-01-02', 'raw': '\\x00'::BLOB} AS b,
            MAP {1: ['nan'::DOUBLE, 0.5]} AS c, true AS d, DATE '2024-01-02' AS e",
    );
    on_each_route(&ENGINES, "CREATE TABLE t (a json, b json, c json, d json, e json)", |db, route| {
        db.export(&dir, route).loads(1);
        let stored = db.rows("SELECT * FROM t").concat();
        let stored = Vec::from_iter(stored.iter().map(|text| serde_json::from_str::<serde_json::Value>(text).unwrap()));
        let record = serde_json::json!({"n": 9007199254740993_i64, "day": "2024-01-02", "raw": "\\x00"});
        assert_eq!(serde_json::json!(stored), serde_json::json!([[], record, {"1": ["NaN", 0.5]}, true, "2024-01-02"]));
    });
}

#[test]
fn a_text_column_takes_a_list_as_an_array_and_a_struct_as_json() {
    let dir = by_duckdb("SELECT [true, NULL] AS a, ['x y'] AS b, {'price': 1234567890.123456789012} AS c");
    let db = Database::new(Sqlite, "CREATE TABLE t (a text, b text, c text)");
    db.export(&dir, "").loads(1);
    assert_eq!(db.stored(), [r#"{t,NULL}|{"x y"}|{"price":1234567890.123456789012}"#]);
    let db = Database::new(Sqlite, "CREATE TABLE t (a int, b text, c text)");
    db.export(&dir, "--dry-run").fails(&["column `a`", "list<boolean>"]);
}

#[test]
fn an_array_that_was_imported_as_text_does_not_pass_for_an_object() {
    let db = Database::new(Postgres, "CREATE TABLE source AS SELECT '{}'::int[] AS v; CREATE TABLE t (v jsonb)");
    for format in ["--as-csv", "--as-parquetfile --types sqoop"] {
        db.export(&db.imported(&format!("--table source {format}")), "").stops(&["column `v`", "not JSON"]);
    }
    db.export(&db.imported("--table source --as-parquetfile"), "").loads(1);
    assert_eq!(db.stored(), ["[]"]);
}

#[test]
fn a_map_that_repeats_a_key_is_refused() {
    let dir = sample("repeated_key");
    let db = Database::new(
        Postgres,
        "CREATE EXTENSION hstore; CREATE TABLE t (id int, v jsonb); CREATE TABLE h (id int, v hstore)",
    );
    db.export(&dir, "").stops(&["row 2", "column `v`", "same key"]);
    db.export(&dir, "--table h --max-errors 1 --reject-dir rejects").loads(1);
    assert_eq!(db.lines("TABLE h"), [r#"1|"a"=>"1", "b"=>"2""#]);
}

#[test]
fn bad_records_keep_their_nested_values() {
    let dir = by_duckdb("SELECT 1 AS id, []::INT[] AS a, [1, 2] AS b, {'s': 'x,\"y\"'} AS c, INTERVAL 1 MONTH AS d");
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int CONSTRAINT big CHECK (id > 1), a jsonb, b int[], c jsonb, d interval)",
    );
    db.export(&dir, "--max-errors 1 --reject-dir rejects").loads(0);
    db.execute("ALTER TABLE t DROP CONSTRAINT big");
    db.export(&dir, "--export-dir rejects").loads(1);
    assert_eq!(db.stored(), [r#"1|[]|{1,2}|{"s": "x,\"y\""}|1 mon"#]);
}

#[test]
fn each_element_of_an_array_is_judged_as_a_column_would_be() {
    let setup = "CREATE DOMAIN cents AS numeric(5,2);
        CREATE TABLE t (a int[], b timestamptz[], c jsonb[], d int[][], e box[], f cents[], g real[], h interval[], i date[])";
    let good = by_duckdb(
        "SELECT [1.0::DOUBLE, NULL] AS a, [TIMESTAMP '2024-01-02 09:00'] AS b, [{'n': 1}] AS c, [[1, 2], [3, 4]] AS d,
            ['(1,1),(0,0)', '(2,2),(0,0)'] AS e, [1.5] AS f",
    );
    let bad = by_duckdb(
        "SELECT [1.5] AS a, [[], []]::INT[][] AS d, [1.005] AS f, [16777217] AS g, [90] AS h,
            [TIMESTAMP '2024-01-02 09:00'] AS i",
    );
    on_each_route(&[Postgres], setup, |db, route| {
        for column in ["a", "d", "f", "g", "h", "i"] {
            db.export(&bad, route).with("--columns", column).stops(&[&format!("column `{column}`")]);
        }
        db.export(&good, route).flags("--time-zone Asia/Tokyo").loads(1);
        assert_eq!(
            db.lines("SELECT a, b[1], c[1], d, e, f FROM t"),
            [r#"{1,NULL}|2024-01-02 00:00:00+00|{"n": 1}|{{1,2},{3,4}}|{(1,1),(0,0);(2,2),(0,0)}|{1.50}"#]
        );
    });
}

#[test]
fn floats_go_into_vectors() {
    let newest = Login::from_setting(Postgres, "TEST_POSTGRES_NEWEST_URL", "postgres");
    let table = "CREATE TABLE t (id int, v vector(2))";
    let postgres = Database::on_server(newest, unique_name(), "", &format!("CREATE EXTENSION vector; {table}"));
    let mysql = Database::new(MySql, table);
    let floats = by_duckdb("SELECT 1 AS id, [0.1, -2]::FLOAT[2] AS v UNION ALL SELECT 2, NULL");
    for (db, printed) in [(&postgres, "v"), (&mysql, "hex(v)")] {
        let expected = if db.engine == Postgres { "[0.1,-2]" } else { "CDCCCC3D000000C0" };
        for route in routes(db.engine) {
            db.export(&floats, route).loads(2);
            assert_eq!(db.lines(&format!("SELECT {printed} FROM t ORDER BY id")), [expected, NULL]);
            db.execute("DELETE FROM t");
        }
        for value in ["[1, NULL]", "[1, 'nan'::FLOAT]", "[1, 2, 3]", "[1, 0.123456789012::DOUBLE]", "'[1,2,x]'"] {
            db.export(&by_duckdb(&format!("SELECT {value} AS v")), "").stops(&["column `v`"]);
        }
    }

    // From each to the other.
    postgres.export(&floats, "").loads(2);
    for format in ["--as-parquetfile", "--as-csv"] {
        mysql.export(&postgres.imported(&format!("--table t -m 1 {format}")), "").loads(2);
    }
    postgres.export(&mysql.imported("--table t -m 1 --as-parquetfile"), "").loads(4);
    assert_eq!(postgres.lines("SELECT v FROM t WHERE id = 1"), ["[0.1,-2]"; 3]);

    postgres.execute("DROP TABLE t; CREATE TABLE t (id int, v halfvec)");
    postgres.export(&floats, "").loads(2);
    postgres.export(&by_duckdb("SELECT [0.123456::FLOAT] AS v"), "").stops(&["column `v`", "rounded"]);
}

#[test]
fn sqlite_takes_json_where_a_check_asks_for_it_and_rounds_no_number_there() {
    let db = Database::new(Sqlite, r#"CREATE TABLE t ("My list" TEXT CHECK (JSON_VALID( "My list" )), n json)"#);
    let dir = by_duckdb(r#"SELECT []::INT[] AS "My list", 1234567890.123456789012 AS n"#);
    db.export(&dir, "").stops(&["column `n`", "digits"]);
    db.export(&dir, "--columns 'My list'").loads(1);
    assert_eq!(db.stored(), ["[]|<NULL>"]);
}
