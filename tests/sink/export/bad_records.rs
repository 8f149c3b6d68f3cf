//! Nothing is cut, rounded or replaced: a value that does not fit is named with its place.

use super::harness::*;

/// A column's type, a value that just fits it, and values that do not.
type Case = (&'static str, &'static str, &'static [&'static str]);

const MALFORMED: [Case; 5] = [
    ("int", "-7", &["12x", "2.5", " 7", "0x10", "-", "１２"]),
    ("bigint", "-9223372036854775808", &["9223372036854775808", "-9223372036854775809"]),
    ("double precision", "1.7976931348623157E308", &["fast", "1e999", "1.5.1"]),
    (
        "date",
        "2024-02-29",
        &["2023-02-29", "2024-13-01", "0000-00-00", "2019-07-00", "infinity", "2024-02-29 01:02:03"],
    ),
    ("boolean", "true", &["maybe"]),
];

const OVER_THE_LIMIT: [Case; 8] = [
    ("smallint", "32767", &["32768", "-32769"]),
    ("integer", "2147483647", &["2147483648"]),
    ("decimal(6,2)", "-9999.9900", &["10000", "1.005", "9999.995", "1E-3", "NaN", "Infinity", "$5"]),
    ("varchar(3)", "é🥄é", &["abcd", "abc "]),
    ("char(2)", "éé", &["abc"]),
    ("time(0)", "23:59:59.0", &["12:00:00.5", "12:60:00"]),
    ("time(3)", "00:00:00.001", &["00:00:00.0001"]),
    ("float4", "3.4E38", &["1e39"]),
];

const ON_POSTGRES: [Case; 14] = [
    ("timestamp(0)", "2024-01-01 00:00:00.0", &["2024-01-01 23:59:59.5", "2024-01-01 25:00:00", "infinity", "now"]),
    ("timestamptz", "2024-01-01 00:00:00.000001", &["2024-01-01 00:00:00.0000001"]),
    ("text", "fine", &["nul\0byte"]),
    ("bytea", "de ad", &["zz", "de a"]),
    ("uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", &["a0eebc99"]),
    ("jsonb", "{}", &["{open"]),
    ("inet", "192.0.2.1", &["192.0.2.256"]),
    ("interval", "1 day", &["a while"]),
    ("tone", "low", &["shrill"]),
    ("pct", "99.5", &["1.005", "101"]),
    ("int[]", "{1,NULL}", &["{1,x}", "{1"]),
    ("numeric(4,1)[]", "{1.5}", &["{1.55}"]),
    ("bit(3)", "101", &["1010"]),
    ("numeric", "NaN", &["1.2.3"]),
];

const ON_MYSQL: [Case; 16] = [
    ("datetime", "2024-01-01 00:00:00.0", &["2024-01-01 23:59:59.5", "2024-01-01 25:00:00", "0000-00-00 00:00:00"]),
    ("datetime(6)", "2024-01-01 00:00:00.000001", &["2024-01-01 00:00:00.0000001"]),
    ("timestamp NULL", "1970-01-01 00:00:01", &["1960-01-01 00:00:00", "2200-01-01 00:00:00"]),
    ("time", "-838:59:59", &["839:00:00"]),
    ("year", "2155", &["1800", "2156"]),
    ("tinyint", "-128", &["128"]),
    ("mediumint", "8388607", &["8388608"]),
    ("int unsigned", "4294967295", &["-1", "4294967296"]),
    ("decimal(6,2) unsigned", "0", &["-0.01"]),
    ("double", "0", &["NaN", "Infinity"]),
    ("double(5,2)", "1.25", &["1.255"]),
    ("bit(3)", "7", &["8"]),
    ("enum('low', 'high')", "low", &["shrill", "2"]),
    ("set('p', 'q')", "p,q", &["p,z"]),
    ("varchar(9) CHARSET latin1", "€ü", &["🥄", "北京"]),
    ("varbinary(2)", "00 ff", &["00 01 02"]),
];

/// Exports one record for each value, and lists those that were judged wrongly.
#[track_caller]
fn assert_each_is_rejected(engines: &[Engine], setup: &str, cases: &[Case]) {
    let (mut text, mut columns, mut records) = (String::new(), String::new(), Vec::new());
    for (index, (sql_type, good, bad)) in cases.iter().enumerate() {
        columns += &format!(", c{index} {sql_type}");
        for value in [good].into_iter().chain(*bad) {
            records.push((index, *value, value == good));
            let (before, after) = ("\tnull".repeat(index), "\tnull".repeat(cases.len() - index - 1));
            text += &format!("{}{before}\t{value}{after}\n", records.len());
        }
    }
    let mut faults = Vec::new();
    for (engine, route) in engines.iter().flat_map(|&engine| routes(engine).iter().map(move |route| (engine, route))) {
        let db = Database::new(engine, &format!("{setup} CREATE TABLE t (id int{columns})"));
        let dir = input(&text);
        db.export(&dir, r"--input-fields-terminated-by \t --max-errors 99 --reject-dir rejects")
            .flags(route)
            .succeeds();
        let (ids, reasons) = (db.ids(), reasons(&dir));
        for (line, &(index, value, is_good)) in (1..).zip(&records) {
            let reason = reasons.iter().find(|reason| reason["line"] == line);
            let is_named =
                reason.is_some_and(|reason| reason["column"] == format!("c{index}") && reason["value"] == value);
            let copies = ids.iter().filter(|&&id| id == line).count();
            if copies != usize::from(is_good) || is_named == is_good {
                let (sql_type, reason) = (cases[index].0, reason.map(ToString::to_string).unwrap_or_default());
                faults.push(format!("{engine:?} {route}: {value:?} in {sql_type} was stored {copies} times {reason}"));
            }
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn malformed_values_are_bad_records_on_every_database() {
    assert_each_is_rejected(&ENGINES, "", &MALFORMED);
}

#[test]
fn values_that_are_too_long_too_large_or_too_fine_are_bad_records() {
    assert_each_is_rejected(&SERVERS, "", &OVER_THE_LIMIT);
}

#[test]
fn values_that_postgresqls_own_types_cannot_hold_are_bad_records() {
    let setup = "CREATE TYPE tone AS ENUM ('low'); CREATE DOMAIN pct AS numeric(5,2) CHECK (VALUE <= 100);";
    assert_each_is_rejected(&[Postgres], setup, &ON_POSTGRES);
}

#[test]
fn values_that_mysqls_own_types_cannot_hold_are_bad_records() {
    assert_each_is_rejected(&MYSQL_FAMILY, "", &ON_MYSQL);
}

#[test]
fn a_decimal_that_sqlite_would_turn_into_another_number_is_a_bad_record() {
    let cases = [
        ("decimal(6,2)", "0.29", &["1.005", "10000"][..]),
        ("decimal(30,10)", "1.5", &["1234567890123456789.0123456789"]),
    ];
    assert_each_is_rejected(&[Sqlite], "", &cases);
}

#[test]
fn the_error_gives_file_line_column_value_and_remedy() {
    let setup = "CREATE TABLE t (id int, label varchar(3), qty int, price decimal(6,2))";
    on_each_route(&ENGINES, setup, |db, route| {
        let cases = [("a,N/A,1", "qty", "N/A"), ("toolong,1,1", "label", "toolong"), ("a,1,1.005", "price", "1.005")];
        // SQLite puts no limit on text.
        for (fields, column, value) in cases.into_iter().filter(|case| db.engine != Sqlite || case.1 != "label") {
            let dir = input(format!("1,a,1,1\n2,a,1,1\n3,{fields}\n4,a,1,1\n"));
            db.export(&dir, route).stops(&["in/part:3", column, value, "help:"]);
        }
        assert_eq!(db.count("t WHERE id = 3"), 0);
    });
}

#[test]
fn a_lax_sql_mode_does_not_let_mysql_cut_or_replace_a_value() {
    // On MyISAM even the default mode is lax, after a statement's first row.
    let setup = "CREATE TABLE t (id int, label varchar(3) CHARSET latin1 NOT NULL, qty tinyint) ENGINE = MyISAM";
    on_each_route(&MYSQL_FAMILY, setup, |db, route| {
        for (fields, column) in [("toolong,1", "label"), ("北,1", "label"), ("null,1", "label"), ("a,300", "qty")] {
            db.export(&input(format!("1,a,1\n2,{fields}\n")), "--commit-every 50000")
                .flags(route)
                .stops(&["part:2", column]);
        }
        assert_eq!(db.count("t WHERE id = 2"), 0);
    });
}

#[test]
fn a_constraint_violation_is_traced_to_its_record() {
    let setup = "CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
                 CREATE TABLE t (id int PRIMARY KEY, label varchar(9) NOT NULL, qty int, owner int,
                                 CONSTRAINT qty_is_positive CHECK (qty > 0),
                                 FOREIGN KEY (owner) REFERENCES parent (id));
                 INSERT INTO t VALUES (4711, 'old', 1, 1)";
    let good = |ids: std::ops::Range<usize>| ids.map(|id| format!("{id},a,1,1\n")).collect::<String>();
    on_each_route(&ENGINES, setup, |db, route| {
        let cases = [
            ("4711,a,1,1", "4711"),
            ("12,a,1,1", "12"),
            ("137,null,1,1", "label"),
            ("137,a,-5,1", "qty"),
            ("137,a,1,99", "owner"),
        ];
        // SQLite enforces foreign keys only for connections that ask.
        for (bad, fact) in cases.into_iter().filter(|case| db.engine != Sqlite || case.1 != "owner") {
            let dir = input(format!("{}{bad}\n{}", good(1..137), good(138..200)));
            db.export(&dir, "-m 1").flags(route).stops(&["part:137", fact, "help:"]);
            db.execute("DELETE FROM t WHERE id <> 4711");
        }
        assert_eq!(db.stored(), ["4711|old|1|1"]);
    });
}

#[test]
fn a_deferred_constraint_that_fails_at_commit_is_a_failure_and_no_doubt() {
    let setup = "CREATE TABLE t (id int UNIQUE DEFERRABLE INITIALLY DEFERRED)";
    on_each_route(&[Postgres], setup, |db, route| {
        let run = db.export(&input("1\n2\n1\n"), "-m 1").flags(route).stops(&["part", "t_id_key"]);
        assert_eq!(listed(&run, "in_doubt", "part"), [0; 0]);
        assert_eq!(run.figure("rows"), db.count("t") as u64);
    });
}

#[test]
fn a_bad_row_of_parquet_or_avro_is_named_by_file_and_row() {
    let db = Database::new(Postgres, "CREATE TABLE t (id int, qty smallint)");
    let query = "SELECT n AS id, CASE n WHEN 12345 THEN 99999 ELSE 1 END AS qty FROM generate_series(1, 13000) AS n";
    for format in ["--as-parquetfile", "--as-avrodatafile"] {
        let dir = db.imported(&format!("--query '{query}' {format}"));
        for route in routes(Postgres) {
            db.export(&dir, route).stops(&["part-m-00000", "12345", "qty", "99999", "help:"]);
        }
    }
}

#[test]
fn typed_values_are_converted_only_where_nothing_is_lost() {
    let setup = "CREATE TABLE t (whole int, price decimal(6,2), day date, at timestamp(0), label varchar(9))";
    let db = Database::new(Postgres, setup);
    let export = |select: &str| db.export(&db.imported(&format!("--query \"SELECT {select}\" --as-parquetfile")), "");
    export(
        "2.00::numeric(9,2) AS whole, 0.1::float8 AS price, '2024-02-29'::timestamp AS day,
         '2024-02-29'::date AS at, 42 AS label",
    )
    .loads(1);
    export("'3' AS whole, 7 AS price, '2024-03-01' AS day").loads(1);
    for (select, column) in [
        ("2.5::float8", "whole"),
        ("2.5::numeric(9,2)", "whole"),
        ("3000000000", "whole"),
        ("'NaN'::float8", "whole"),
        ("1.005::numeric(9,3)", "price"),
        ("0.125::float8", "price"),
        ("'2024-02-29 01:00'::timestamp", "day"),
        ("'2024-02-29 01:00:00.5'::timestamp", "at"),
        ("12345678901", "label"),
    ] {
        export(&format!("{select} AS {column}")).stops(&[column, "help:"]);
    }
    assert_eq!(db.stored(), ["2|0.10|2024-02-29|2024-02-29 00:00:00|42", "3|7.00|2024-03-01|<NULL>|<NULL>"]);
}

#[test]
fn nan_is_not_stored_as_null_in_sqlite() {
    let db = Database::new(Sqlite, "CREATE TABLE t (ratio real)");
    db.export(&input("NaN\n"), "").stops(&["part:1", "ratio", "NaN"]);
    assert_eq!(db.stored(), NO_ROWS);
}

#[test]
fn as_sqoop_rounding_is_counted_and_warned_of_and_strict_refuses_it() {
    let dir = input("1,1.005,2024-01-01 00:00:00.25\n2,2.994,2024-01-01 00:00:01.0\n3,3.500,null\n");
    on_each_route(&SERVERS, "CREATE TABLE t (id int, price decimal(6,2), at timestamp(0) NULL)", |db, route| {
        db.export(&dir, "--strict").flags(route).like_sqoop().stops(&["part:1", "price"]);
        db.execute("DELETE FROM t");
        let run = db.export(&dir, route).like_sqoop().loads(3);
        assert_eq!(db.stored(), ["1|1.01|2024-01-01 00:00:00", "2|2.99|2024-01-01 00:00:01", "3|3.50|<NULL>"]);
        assert_eq!(run.warnings(), ["rounded at 1", "rounded price 2"]);
        assert_mentions(&run.warning_text(), &["price"]);
    });
}

#[test]
fn a_damaged_file_fails_the_run_and_is_named() {
    let db = numbered(Postgres, 2000);
    db.execute("CREATE TABLE copy (LIKE t)");
    for format in
        ["--as-parquetfile", "--as-avrodatafile", "-z", "--compression-codec bzip2", "--compression-codec zstd"]
    {
        let dir = db.imported(&format!("--table t -m 1 {format}"));
        let name = format!("in/{}", dir.data_files("in")[0]);
        let bytes = std::fs::read(dir.path(&name)).unwrap();
        std::fs::remove_file(dir.path(&format!("in/{MANIFEST}"))).unwrap();
        dir.write(&name, &bytes[..bytes.len() * 2 / 3]);
        db.export(&dir, "--table copy --atomic").stops(&[&name]);
    }
    assert_eq!(db.count("copy"), 0);
}

#[test]
fn money_is_not_rounded_and_an_empty_field_is_null_where_it_can_be_no_value() {
    let db = Database::new(Postgres, "CREATE TABLE t (price money, id uuid)");
    db.export(&input("1.239,\n"), "").stops(&["part:1", "price", "rounded"]);
    db.export(&input("1.23,\n"), "").loads(1);
    assert_eq!(db.lines("SELECT price::numeric, id FROM t"), ["1.23|<NULL>"]);
}

#[test]
fn a_pipe_is_not_taken_for_an_empty_file() {
    let (db, dir) = (Database::new(Sqlite, PEOPLE), input(""));
    assert!(std::process::Command::new("mkfifo").arg(dir.path("in/pipe")).status().unwrap().success());
    let run = db.command("export {connect} --table t --export-dir in").within(&dir).run();
    run.assert_failed(&["pipe", "regular file"]);
}

#[test]
fn rejects_are_read_again_with_the_same_skipped_lines() {
    let (db, dir) = (Database::new(Postgres, PEOPLE), input("Staff\n1,ann,x\n2,bob,20\n"));
    db.export(&dir, "--skip-lines 1 --max-errors 1 --reject-dir rejects").loads(1);
    dir.write("rejects/rejected-00000", dir.read("rejects/rejected-00000").replace('x', "10"));
    db.export(&dir, "--skip-lines 1 --export-dir rejects").loads(1);
    assert_eq!(db.stored(), ["1|ann|10", "2|bob|20"]);
}
