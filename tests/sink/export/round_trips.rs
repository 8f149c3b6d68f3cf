//! Values that tools are known to damage, imported and then exported again.

use super::harness::*;

const TYPED: [&str; 2] = ["--as-parquetfile", "--as-avrodatafile"];

/// Imports `source` with each set of flags and exports it to `t`, where the query must then give the same rows.
#[track_caller]
fn assert_come_back(db: &Login, imports: &[&str], select: &str) {
    let rows = |table: &str| db.lines(&format!("SELECT {select} FROM {table} ORDER BY id"));
    let (expected, count) = (rows("source"), db.count("source"));
    for flags in imports {
        let dir = db.imported(&format!("--table source {flags}"));
        for route in routes(db.engine) {
            db.export(&dir, "-m 4").flags(route).loads(count);
            assert_eq!(rows("t"), expected);
            db.execute("DELETE FROM t");
        }
    }
}

fn twins(engine: Engine, columns: &str, rows: &str) -> Database {
    let tables = format!("CREATE TABLE source (id int PRIMARY KEY, {columns}); CREATE TABLE t (id int, {columns})");
    Database::new(engine, &format!("{tables}; INSERT INTO source {rows}"))
}

#[test]
fn delimiters_inside_values_come_back_with_an_escape_or_an_encloser() {
    let rows =
        r#"VALUES (1, E'up\ndown', 10), (2, E'x\r\ny', 20), (3, 'a,"b"', 30), (4, E'p\001q', 40), (5, E'\\', 50)"#;
    let db = twins(Postgres, "s text, n int", rows);
    let imports = [
        r"--escaped-by \\",
        r#"--enclosed-by '"' --escaped-by \\"#,
        r#"--optionally-enclosed-by '"' --escaped-by \\"#,
        r"--fields-terminated-by \001 --escaped-by \\",
        "--mysql-delimiters",
        "--as-csv",
    ];
    assert_come_back(&db, &imports, "id, to_json(s), n");
}

#[test]
fn without_a_manifest_the_same_flags_read_the_text_back() {
    let db = twins(Postgres, "s text, n int", r#"VALUES (1, E'up\ndown', 10), (2, E'x\r\ny', 20), (3, 'a,"b"', NULL)"#);
    for flags in [r"--escaped-by \\", r#"--enclosed-by '"' --escaped-by \\"#, "--mysql-delimiters"] {
        let dir = db.imported(&format!("--table source {flags}"));
        std::fs::remove_file(dir.path(&format!("in/{MANIFEST}"))).unwrap();
        db.export(&dir, flags).loads(3);
        assert_eq!(db.count("(TABLE source EXCEPT TABLE t) AS missing"), 0);
        db.execute("DELETE FROM t");
    }
}

#[test]
fn a_carriage_return_that_ends_the_last_field_is_not_taken_for_crlf() {
    let db = twins(Postgres, "s text", r"VALUES (1, E'x\r'), (2, E'\r')");
    assert_come_back(&db, &[r"--escaped-by \\", "--as-csv"], "id, to_json(s)");
}

#[test]
fn empty_null_and_the_word_null_stay_apart() {
    for engine in ENGINES {
        let db = twins(engine, "s varchar(9)", "VALUES (-5, ''), (-4, NULL), (-3, 'null'), (-2, 'NULL'), (-1, ' ')");
        db.execute(&format!("INSERT INTO source SELECT n, '' FROM {}", engine.series(20000)));
        for (flags, route) in
            [TYPED[0], TYPED[1], r"--null-string \\N", "--as-csv"].iter().zip(routes(engine).iter().cycle())
        {
            db.export(&db.imported(&format!("--table source {flags}")), route).loads(20005);
            let first = db.lines("SELECT length(s), replace(s, 'NULL', 'caps') FROM t WHERE id < 0 ORDER BY id");
            assert_eq!(first, ["0|", "<NULL>|<NULL>", "4|null", "4|caps", "1| "]);
            assert_eq!(db.count("t WHERE length(s) = 0"), 20001);
            db.execute("DELETE FROM t");
        }
    }
}

#[test]
fn a_lone_column_keeps_its_empty_and_null_rows() {
    let setup = "CREATE TABLE source (s text); INSERT INTO source VALUES ('a'), (''), (NULL); CREATE TABLE t (s text)";
    let db = Database::new(Postgres, setup);
    for format in ["--as-textfile", "--as-csv"] {
        db.export(&db.imported(&format!("--table source {format}")), "").loads(3);
        assert_eq!(db.stored(), ["", "a", NULL]);
        db.execute("DELETE FROM t");
    }
}

#[test]
fn character_sets_get_their_bytes_back_and_what_one_lacks_is_refused() {
    let columns = "a varchar(9) CHARSET latin1, b varchar(9) CHARSET gbk, c varchar(9) CHARSET utf8mb4";
    for engine in MYSQL_FAMILY {
        let setup = format!(
            "CREATE TABLE source (id int, {columns}); CREATE TABLE t LIKE source;
             INSERT INTO source VALUES (1, X'805AFC72696368', X'B1B1BEA9', X'F09FA584')"
        );
        let db = Database::with_options(engine, "CHARSET latin1", &setup);
        assert_come_back(&db, &[TYPED[0], TYPED[1], ""], "hex(a), hex(b), hex(c)");
        let dir = db.imported("--query 'SELECT c AS a FROM source' --as-parquetfile");
        for route in routes(engine) {
            db.export(&dir, route).stops(&["part-m-00000", "🥄"]);
        }
        assert_eq!(db.stored(), NO_ROWS);
    }
}

#[test]
fn a_postgresql_database_in_another_encoding_gets_its_own_bytes() {
    let db = Database::with_options(Postgres, "ENCODING LATIN1 LOCALE 'C' TEMPLATE template0", PEOPLE);
    for route in routes(Postgres) {
        db.export(&input("1,Zürich,1\n"), route).loads(1);
        db.export(&input("2,北京,1\n"), route).stops(&["part:1"]);
        assert_eq!(db.lines("SELECT name, octet_length(name) FROM t"), ["Zürich|6"]);
        db.execute("DELETE FROM t");
    }
}

#[test]
fn no_time_zone_of_the_client_or_the_database_moves_a_value() {
    let rows = "VALUES (1, '1990-06-20', '2025-03-30 02:30', '2025-10-26 00:30'),
                       (2, '2018-11-04', '2025-10-26 02:30', '2025-10-26 01:30')";
    for (engine, columns) in
        [(Postgres, "d date, w timestamp, i timestamptz"), (MySql, "d date, w datetime, i timestamp NULL")]
    {
        let db = twins(engine, columns, rows);
        if engine == Postgres {
            for setting in ["TimeZone = 'America/Sao_Paulo'", "DateStyle = 'SQL, DMY'"] {
                db.execute(&format!("ALTER DATABASE {} SET {setting}", db.database));
            }
        }
        for format in [TYPED[0], TYPED[1], "--as-textfile"] {
            let dir = db.imported(&format!("--table source {format}"));
            for route in routes(engine) {
                db.export(&dir, route).env("TZ", "Europe/Berlin").loads(2);
                assert_eq!(db.stored(), db.lines("SELECT * FROM source ORDER BY id"));
                db.execute("DELETE FROM t");
            }
        }
    }
}

#[test]
fn the_manifest_supplies_the_time_zone_and_the_spelling_of_booleans() {
    let db = twins(Postgres, "i timestamptz, ok boolean", "VALUES (1, '2025-01-10 12:00+00', true), (2, NULL, false)");
    let imports = ["--time-zone Asia/Shanghai", "-- --boolean-true-string ja --boolean-false-string nein"];
    assert_come_back(&db, &imports, "*");
}

#[test]
fn sqoops_types_come_back_from_milliseconds_and_strings() {
    let rows = "VALUES (1, -12.50, '1969-07-20', '13:14:15', '2024-02-29 01:02:03.456'), (2, NULL, NULL, NULL, NULL)";
    for (engine, timestamp) in [(Postgres, "timestamp"), (MariaDb, "datetime(3)")] {
        let db = twins(engine, &format!("price decimal(6,2), day date, clock time, at {timestamp}"), rows);
        assert_come_back(&db, &["--as-parquetfile --types sqoop", "--as-avrodatafile --types sqoop"], "*");
        let import =
            db.import("--table source --target-dir in --as-avrodatafile").like_sqoop().env("TZ", "Asia/Shanghai");
        let dir = import.succeeds().directory;
        std::fs::remove_file(dir.path(&format!("in/{MANIFEST}"))).unwrap();
        db.export(&dir, "").like_sqoop().env("TZ", "Asia/Shanghai").loads(2);
        assert_eq!(db.stored(), db.lines("SELECT * FROM source ORDER BY id"));
    }
}

#[test]
fn every_codec_that_an_import_writes_is_read() {
    let db = twins(Sqlite, "s text", &format!("SELECT n, 'row ' || n FROM {}", Sqlite.series(500)));
    for (format, codecs) in [
        ("--as-textfile", "gzip bzip2 deflate zstd snappy"),
        ("--as-csv", "gzip"),
        ("--as-avrodatafile", "deflate snappy zstd bzip2 xz"),
        ("--as-parquetfile", "none gzip zstd"),
    ] {
        for codec in codecs.split(' ') {
            assert_come_back(&db, &[&format!("{format} --compression-codec {codec}")], "*");
        }
    }
}

#[test]
fn a_value_of_many_megabytes_comes_back_whole() {
    for (engine, sql_type) in [(Postgres, "text"), (MySql, "longtext")] {
        let db =
            twins(engine, &format!("body {sql_type}"), "VALUES (1, 'a'), (2, repeat('0123456é', 2000000)), (3, 'b')");
        assert_come_back(&db, &[TYPED[0]], "id, length(body), right(body, 9)");
    }
}
