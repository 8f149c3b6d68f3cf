//! Filters and expressions, which stream split by split.

use super::transformed;
use crate::support::*;

#[test]
fn a_transform_works_from_each_database_into_each_format() {
    let query = "SELECT id, upper(name) AS shout, qty * 2 AS twice FROM source WHERE id <> 2";
    for engine in ENGINES {
        let db = people(engine);
        for format in FORMATS {
            let run = db.import("--table people").with("--transform", query).format(format).succeeds();
            assert_eq!(run.table().lines(), ["1|ANN|20", "3|<NULL>|60"]);
            assert_mentions(&run.stderr, &["Retrieved 2 records."]);
        }
    }
}

#[test]
fn the_rows_go_by_the_name_source_and_by_the_tables_own() {
    let db = people(Sqlite);
    assert_eq!(transformed(&db, "--table people", "SELECT people.name FROM people WHERE id = 1").lines(), ["ann"]);
    assert_eq!(
        transformed(&db, "--query 'SELECT name AS who FROM people'", "SELECT max(who) FROM source").lines(),
        ["bob"]
    );
}

#[test]
fn a_transform_may_come_from_a_file() {
    let (db, dir) = (people(Sqlite), Directory::new());
    dir.write("clean.sql", "-- Only the first.\nSELECT name\nFROM source\nWHERE id = 1;\n");
    assert_eq!(db.import("--table people --transform-file clean.sql").within(&dir).succeeds().lines(), ["ann"]);
    db.import("--table people --transform-file missing.sql").fails(&["missing.sql"]);
}

#[test]
fn names_work_as_the_database_spells_them() {
    let db = Database::new(
        Postgres,
        r#"CREATE TABLE "Visit" ("lastSeen" int, "unit cost" int, "a.b" int, "Tag" int, tag int);
           INSERT INTO "Visit" VALUES (1, 2, 3, 4, 5)"#,
    );
    let query = r#"SELECT lastSeen, "unit cost", "a.b", "Tag" AS upperTag, tag FROM Visit"#;
    let table = transformed(&db, "--table Visit", query);
    assert_eq!(table.names, ["lastSeen", "unit cost", "a.b", "upperTag", "tag"]);
    assert_eq!(table.lines(), ["1|2|3|4|5"]);
}

#[test]
fn selecting_everything_changes_no_type_or_value() {
    let db = Database::new(
        Postgres,
        r"CREATE TABLE t (s smallint, n numeric(30,14), u numeric, tm time, tz timestamptz, a int[], b bytea,
          j jsonb, c char(3));
          INSERT INTO t VALUES (1, 0.5, 1.50, '01:02:03.5', '2024-02-29 01:00+01', '{1,NULL}', '\x00', '[1]', 'a')",
    );
    for format in FORMATS {
        for types in ["native", "sqoop"] {
            let import = db.import("--table t").with("--types", types).format(format);
            let [plain, selected] = [import.clone(), import.with("--transform", "SELECT * FROM source")]
                .map(|command| command.succeeds().table());
            assert_eq!((selected.types, selected.rows), (plain.types, plain.rows));
        }
    }
}

#[test]
fn string_date_pattern_hash_and_array_functions_are_there() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (s text, ts timestamp, a int[]);
         INSERT INTO t VALUES ('abc', '2024-02-29 13:14:15.5', '{3,1,2}')",
    );
    let expectations = [
        ("initcap(s) || lpad(reverse(s), 5, '*')", "Abc**cba"),
        ("substr(s, 2)", "bc"),
        ("regexp_replace(s, '[ac]', '-', 'g')", "-b-"),
        ("s ~ '^a.c$'", "true"),
        ("md5(s)", "900150983cd24fb0d6963f7d28e17f72"),
        ("encode(sha256(s), 'hex')", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"),
        ("CAST(ts AS DATE)", "2024-02-29"),
        ("CAST(ts AS TIME)", "13:14:15.5"),
        ("date_trunc('month', ts)", "2024-02-01 00:00:00"),
        ("ts + INTERVAL '1 year'", "2025-02-28 13:14:15.5"),
        ("extract(year FROM ts)", "2024"),
        ("to_char(ts, '%d.%m.%Y')", "29.02.2024"),
        ("to_timestamp('2024-01-02 03:04:05')", "2024-01-02 03:04:05Z"),
        ("array_sort(a)", "[1,2,3]"),
        ("array_length(a)", "3"),
        ("a[1]", "3"),
        ("string_to_array(s, 'b')", "[a,c]"),
        ("TRY_CAST(s AS INT)", NULL),
        ("NULL", NULL),
    ];
    let columns =
        Vec::from_iter(expectations.iter().zip(0..).map(|((expression, _), n)| format!("{expression} AS c{n}")));
    let table = transformed(&db, "--table t", &format!("SELECT {} FROM source", columns.join(", ")));
    assert_eq!(table.rows, [expectations.map(|(_, value)| value)]);
    assert!(
        !table.types.iter().any(|name| name.starts_with("uint") || name.contains("[ns")),
        "Spark cannot read {:?}",
        table.types
    );
}

#[test]
fn an_array_can_be_unnested_into_rows() {
    let db =
        Database::new(Postgres, "CREATE TABLE t (id int, a text[]); INSERT INTO t VALUES (1, '{x,y}'), (2, '{z}')");
    assert_eq!(
        transformed(&db, "--table t", "SELECT id, unnest(a) AS item FROM source").lines(),
        ["1|x", "1|y", "2|z"]
    );
}

#[test]
fn literals_are_decimals_and_microseconds() {
    let query = "SELECT 0.1 + 0.2 AS exact, qty * 1.10 AS raised, TIMESTAMP '9999-12-31 23:59:59.999999' AS far,
                        CAST('1600-03-01' AS TIMESTAMP) AS early
                 FROM source WHERE id = 1";
    let table = transformed(&people(Postgres), "--table people", query);
    assert_eq!(table.lines(), ["0.3|11.00|9999-12-31 23:59:59.999999|1600-03-01 00:00:00"]);
    assert!(table.types[..2].iter().all(|name| name.starts_with("decimal")), "{:?}", table.types);
    assert_eq!(table.types[2..], ["timestamp[us]"; 2]);
}

#[test]
fn timestamps_beyond_the_range_of_nanoseconds_are_compared_and_kept() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (ts timestamp);
         INSERT INTO t VALUES ('1600-03-01'), ('2300-01-01'), ('9999-12-31 23:59:59.999999')",
    );
    for filter in [
        "ts > TIMESTAMP '2290-01-01 00:00:00'",
        "ts > '2290-01-01 00:00:00'",
        "ts > DATE '2290-01-01'",
        "ts > now()",
        "ts - INTERVAL '1 day' > TIMESTAMP '2290-01-01 00:00:00'",
        "CAST(ts AS DATE) > TIMESTAMP '2290-01-01 00:00:00'",
    ] {
        let table = transformed(&db, "--table t", &format!("SELECT ts FROM source WHERE {filter}"));
        assert_eq!(table.lines(), ["2300-01-01 00:00:00", "9999-12-31 23:59:59.999999"]);
    }
}

#[test]
fn now_has_one_value_for_all_splits() {
    let db = numbered(Postgres, 100);
    let table =
        transformed(&db, "--table t -m 2 --split-strategy even --split-limit 10", "SELECT now() AS at FROM source");
    assert_eq!(table.types, ["timestamp[us, UTC]"]);
    assert_eq!(table.rows_per_file.len(), 10);
    assert_eq!(table.column(0), [table.column(0)[0]; 100]);
}

#[test]
fn the_zone_of_the_process_does_not_move_a_cast_to_a_date() {
    let db = Database::new(Postgres, "CREATE TABLE t (at timestamptz); INSERT INTO t VALUES ('2024-02-29 23:00+00')");
    let import = db.import("--table t --transform 'SELECT CAST(at AS DATE) AS day FROM source'");
    assert_eq!(import.env("TZ", "Asia/Shanghai").succeeds().lines(), ["2024-02-29"]);
}

#[test]
fn a_row_wise_query_keeps_one_file_for_each_split() {
    let db = numbered(Postgres, 10);
    let table =
        transformed(&db, "--table t --split-strategy even", "SELECT id + 0 AS id FROM source WHERE id % 9 <> 0");
    assert_eq!(table.rows_per_file, [3, 2, 2, 2]);
}

#[test]
fn a_query_that_keeps_no_row_gives_a_valid_empty_result() {
    let table = transformed(&people(Sqlite), "--table people", "SELECT name FROM source WHERE false");
    assert_eq!((table.names, table.rows_per_file), (vec!["name".into()], vec![0]));
}
