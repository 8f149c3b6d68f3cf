//! CSV whose rows or values mean one thing to their writer, and another at first sight.

use super::*;

/// A directory whose `in` is DuckDB's CSV of a query's result.
fn by_duckdb(query: &str) -> Directory {
    let dir = Directory::new();
    duckdb(&format!("COPY ({query}) TO '{}' (FORMAT csv)", dir.path("in").display()));
    dir
}

#[test]
fn a_row_of_nulls_is_left_out_only_if_it_can_be_no_row() {
    let db = Database::new(Postgres, "CREATE TABLE t (id int, name text); CREATE TABLE keyed (id serial, name text)");
    for rows in ["(1, 'a'), (NULL, NULL), (2, 'b')", "(1, 'a'), (2, 'b'), (NULL, NULL)"] {
        let dir = by_duckdb(&format!("FROM (VALUES {rows}) AS v (id, name)"));
        for flags in ["", "--transform 'SELECT * FROM source'", "--table fresh --create-table"] {
            db.export(&dir, flags).flags("--input-csv").stops(&["row of NULLs", "--input-null-non-string ''"]);
        }
        db.export(&dir, "--input-csv --table keyed").loads(2);
        db.export(&dir, "--input-csv --input-null-non-string '' --validate").loads(3);
        assert_eq!(take(&db, "*"), ["1|a", "2|b", "<NULL>|<NULL>"]);
        db.export(&dir, "--input-csv").like_sqoop().succeeds();
        assert_eq!(take(&db, "*").len(), 3);
    }
    assert_eq!(loaded(&db, "id,name\r\n1,a\r\n,\r\n,\r\n", "", "*"), ["1|a"]);
    refused(&db, "id;name\r\n1;a\r\n;\r\n2;b\r\n", "--input-csv", &["part:3", "empty row"]);
    let strings = by_duckdb("SELECT '' AS a, '' AS b");
    db.export(&strings, "--input-csv --table strings --create-table").loads(1);
}

#[test]
fn duckdbs_blobs_are_told_from_hex() {
    let db = Database::new(Postgres, "CREATE TABLE t (id int, b bytea)");
    let blobs =
        by_duckdb(r"SELECT id, b::BLOB AS b FROM (VALUES (1, '\x00ab'), (2, 'ab'), (3, 'a \xFF'), (4, '')) v (id, b)");
    for flags in ["", "--transform 'SELECT * FROM source'"] {
        db.export(&blobs, flags).flags("--input-csv").loads(4);
        assert_eq!(take(&db, "b"), [r"\x006162", r"\x6162", r"\x6120ff", r"\x"]);
        assert_eq!(loaded(&db, "id,b\n1,\\x00ab\n2,\\xdead\n", flags, "b"), [r"\x00ab", r"\xdead"]);
    }
    let unclear = by_duckdb(r"SELECT 1 AS id, '\x0041'::BLOB AS b");
    db.export(&unclear, "--input-csv").stops(&["`b`", "DuckDB", "--input-bytes hex"]);
    let decoding = r"SELECT id, decode(replace(b, '\x', ''), 'hex') AS b FROM source";
    db.export(&unclear, "--input-csv").with("--transform", decoding).loads(1);
    assert_eq!(take(&db, "b"), [r"\x0041"]);
}

#[test]
fn bytes_that_read_both_ways_need_other_evidence_or_a_flag() {
    let db = Database::new(Postgres, "CREATE TABLE t (id int, b bytea, ok boolean, other bytea)");
    for (blob, as_written, as_hex) in [
        (r"\x0012345678901234", r"\x003132333435363738393031323334", r"\x0012345678901234"),
        ("12 34", r"\x3132203334", r"\x1234"),
    ] {
        let dir = by_duckdb(&format!("SELECT 1 AS id, '{blob}'::BLOB AS b, true AS ok"));
        db.export(&dir, "--input-csv").stops(&["in:2", "`b`", "--input-bytes hex", "--input-bytes escaped"]);
        refused(&db, dir.read("in").replace('\n', "\r\n"), "--input-csv", &["--input-bytes hex"]);
        for (notation, stored) in [("escaped", as_written), ("hex", as_hex)] {
            db.export(&dir, "--input-csv").with("--input-bytes", notation).loads(1);
            assert_eq!(take(&db, "b"), [stored]);
        }
        let dir = by_duckdb(&format!(r"SELECT 1 AS id, '{blob}'::BLOB AS b, 'a\x00'::BLOB AS other"));
        db.export(&dir, "--input-csv").loads(1);
        assert_eq!(take(&db, "b"), [as_written]);
        assert_eq!(loaded(&db, format!("id,b,ok\n1,{blob},t\n"), "", "b"), [as_hex]);
        assert_eq!(loaded(&db, format!("id,b,other\n1,{blob},\\x0a\n"), "", "b"), [as_hex]);
    }
    let printable = by_duckdb("SELECT 1 AS id, 'hello'::BLOB AS b");
    db.export(&printable, "--input-csv").stops(&["hello", "--input-bytes escaped"]);
    db.export(&printable, "--input-csv --input-bytes escaped").loads(1);
    assert_eq!(take(&db, "b"), [r"\x68656c6c6f"]);
    db.export(&printable, "--input-bytes escaped").fails(&["--input-csv"]);
}

#[test]
fn bytes_are_decoded_under_a_transform_that_needs_all_rows() {
    let db = Database::new(Postgres, "CREATE TABLE t (id int, b bytea)");
    for sql in ["SELECT * FROM source ORDER BY CAST(id AS INT)", "SELECT DISTINCT * FROM source"] {
        assert_eq!(loaded(&db, "id,b\n1,\\xdead\n", &format!("--transform '{sql}'"), "b"), [r"\xdead"]);
    }
}

#[test]
fn an_interval_at_which_the_server_would_guess_is_refused() {
    let db = Database::new(Postgres, "CREATE TABLE t (id int, v interval, list interval[])");
    for value in ["1,5 hours", "2.05:00:00", "1 000 hours", "1h30", "-1 2:03:04"] {
        refused(&db, format!("v\n\"{value}\"\n"), "--input-csv --allow-loss rounded", &["`v`", value, "P2DT5H"]);
        refused(&db, format!("list\n\"{{\"\"{value}\"\"}}\"\n"), "--input-csv", &["`list`", value]);
    }
    let clear =
        ["1 day, 2:00:00", "-1 days +23:58:29.5", "@ 1 hour 2.5 mins ago", "1h30m", "+1-2 -3 +4:05:06", "3 4:05"];
    for value in clear {
        let expected = db.value(&format!("SELECT interval '{value}'"));
        assert_eq!(loaded(&db, format!("v\n\"{value}\"\n"), "", "v"), [expected]);
    }
}

#[test]
fn null_in_an_array_is_null_whatever_the_servers_setting() {
    let db = Database::new(Postgres, "CREATE TABLE t (id int, v text[])");
    db.execute(&format!("ALTER DATABASE {} SET array_nulls = off", db.database));
    assert_eq!(loaded(&db, "v\n{NULL}\n", "", "v[1] IS NULL"), ["t"]);
}

#[test]
fn a_cast_does_not_take_a_point_between_thousands_for_a_decimal_one() {
    let (db, dir) = (Database::new(Postgres, SALES), input("id,kg\n1,1.500\n"));
    dir.write("l.csv", "id;grams\n1;1.500\n");
    let export = |flags: &str, weight: &str| {
        let query = format!("SELECT id, {weight} AS weight FROM source JOIN l USING (id)");
        db.export(&dir, flags).flags("--input-csv --lookup l=l.csv").with("--transform", &query)
    };
    let german = "--input-decimal-separator ,";
    export(german, "CAST(kg AS DECIMAL(9, 3))").stops(&["`kg`", "1.500", "replace("]);
    export(german, "TRY_CAST(trim(kg) AS DOUBLE)").stops(&["`kg`", "1.500"]);
    export("", "CAST(grams AS DOUBLE) * 2").stops(&["`grams`", "1.500"]);
    export("", "coalesce(grams, 0.0)").stops(&["1.500"]);
    for (flags, weight, expected) in [
        ("", "CAST(kg AS DECIMAL(9, 3))", "1.500"),
        (german, "CAST(replace(replace(kg, '.', ''), ',', '.') AS DECIMAL(9, 3))", "1500.000"),
        ("", "CAST(replace(grams, ',', '') AS DECIMAL(9, 3))", "1.500"),
    ] {
        export(flags, weight).loads(1);
        assert_eq!(take(&db, "weight"), [expected]);
    }
}

#[test]
fn infinity_loads_and_no_value_is_advised_to_be_null() {
    let db = Database::new(Postgres, "CREATE TABLE t (id int, day date, at timestamptz)");
    db.export(&by_duckdb("SELECT 'infinity'::DATE AS day, '-infinity'::TIMESTAMP AS at"), "--input-csv").loads(1);
    db.export(&db.imported("--table t --map-type day=string,at=string --as-parquetfile"), "").loads(1);
    assert_eq!(take(&db, "day, at"), ["infinity|-infinity"; 2]);
    assert!(!refused(&db, "id\nTrue\n", "--input-csv", &["`id`", "AS BOOLEAN"]).contains("NULL"));
    let advised = "--transform 'SELECT CAST(CAST(id AS BOOLEAN) AS INT) AS id FROM source'";
    assert_eq!(loaded(&db, "id\nTrue\n", advised, "id"), ["1"]);
}
