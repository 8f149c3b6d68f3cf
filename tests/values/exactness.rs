//! Values that other tools damage: each arrives exactly, or the run fails and says where.

use crate::support::*;

/// The column `odd` of the row 4711 fails with the ways out, and each way out works.
#[track_caller]
fn assert_unrepresentable(format: Format, sql_type: &str, value: &str) {
    let setup = format!(
        "CREATE TABLE t (id int PRIMARY KEY, odd {sql_type}); INSERT INTO t VALUES (1, NULL), (4711, '{value}')"
    );
    println!("{setup}");
    let db = Database::new(Postgres, &setup);
    let import = db.import("--table t").format(format);
    import.clone().fails(&["odd", "4711", "--map-column-java odd=String", "--on-unrepresentable null"]);

    let nulled = import.clone().flags("--on-unrepresentable null").succeeds();
    assert_eq!(nulled.table().lines(), ["1|<NULL>", "4711|<NULL>"]);
    assert_eq!(nulled.warnings(), ["unrepresentable odd 1"]);
    assert_mentions(&nulled.warning_text(), &["odd"]);

    let as_text = import.flags("--map-column-java odd=String").succeeds();
    assert_eq!(as_text.table().lines(), ["1|<NULL>".into(), format!("4711|{value}")]);
}

#[test]
fn a_numeric_with_no_scale_keeps_every_digit_and_one_type_in_all_files() {
    let values = ["4", "0.0625", "0.0000000000000000000000001", "12345678901234567890123456789012345678901.5"];
    let db = Database::new(Postgres, "CREATE TABLE t (id serial PRIMARY KEY, v numeric)");
    db.execute(&format!("INSERT INTO t (v) VALUES ({})", values.join("), (")));
    for format in FORMATS {
        let table = db.import("--table t --columns v --split-by id -m 4").format(format).succeeds().table();
        assert!(table.rows_per_file.len() > 1);
        assert_eq!(table.lines(), sorted(values));

        let average = db.import("--query 'SELECT avg(v) FROM t WHERE id < 4'").format(format).succeeds().table();
        assert_eq!(average.lines(), db.lines("SELECT avg(v) FROM t WHERE id < 4"));
    }
}

#[test]
fn nan_in_a_decimal_column_never_becomes_zero() {
    for format in [Parquet, Avro] {
        assert_unrepresentable(format, "numeric(8,3)", "NaN");
    }
}

#[test]
fn text_keeps_nan_and_infinite_numbers() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (d numeric(8,3), u numeric, f float8);
         INSERT INTO t VALUES ('NaN', 'Infinity', 'NaN'), (2.5, '-Infinity', '-Infinity')",
    );
    assert_eq!(db.import("--table t").succeeds().lines(), ["2.500,-Infinity,-Infinity", "NaN,Infinity,NaN"]);
}

#[test]
fn an_infinite_date_or_timestamp_is_unrepresentable() {
    assert_unrepresentable(Parquet, "date", "infinity");
    assert_unrepresentable(Parquet, "timestamp", "-infinity");
    assert_unrepresentable(Avro, "timestamptz", "infinity");
}

#[test]
fn a_timestamp_past_the_range_of_microseconds_is_unrepresentable() {
    assert_unrepresentable(Parquet, "timestamp", "294276-12-31 23:59:59");
}

#[test]
fn the_end_of_the_day_is_kept_as_text_and_does_not_wrap_in_avro() {
    let db = Database::new(Postgres, "CREATE TABLE t (tm time); INSERT INTO t VALUES ('24:00:00')");
    for format in [Parquet, Text] {
        assert_eq!(db.import("--table t").format(format).succeeds().table().lines(), ["24:00:00"]);
    }
    assert_unrepresentable(Avro, "time", "24:00:00");
}

#[test]
fn a_date_before_the_common_era_keeps_its_era() {
    let db = Database::new(Postgres, "CREATE TABLE t (d date); INSERT INTO t VALUES ('0044-03-15 BC')");
    // ISO 8601 has a year 0, so 44 BC is the year -43.
    assert_eq!(db.import("--table t").format(Parquet).succeeds().table().lines(), ["-043-03-15"]);
    let text = db.import("--table t").succeeds().text();
    assert!(["0044-03-15 BC\n", "-0043-03-15\n"].contains(&text.as_str()), "{text}");
}

#[test]
fn an_array_is_never_flattened_or_shifted() {
    for format in [Parquet, Avro] {
        assert_unrepresentable(format, "int[]", "{{1,2},{3,4}}");
    }
    assert_unrepresentable(Parquet, "int[]", "[0:1]={1,2}");

    let db =
        Database::new(Postgres, "CREATE TABLE t (a int[]); INSERT INTO t VALUES ('{{1,2},{3,4}}'), ('[0:1]={1,2}')");
    assert_eq!(db.import("--table t").format(Text).succeeds().table().lines(), ["[0:1]={1,2}", "{{1,2},{3,4}}"]);
}

#[test]
fn an_unrepresentable_element_fails_or_becomes_null_alone() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int PRIMARY KEY, odd numeric(4,1)[]); INSERT INTO t VALUES (4711, '{1.5,NaN}')",
    );
    let import = db.import("--table t").format(Parquet);
    import.clone().fails(&["odd", "4711"]);
    let run = import.flags("--on-unrepresentable null").succeeds();
    assert_eq!(run.table().lines(), ["4711|[1.5,<NULL>]"]);
    assert_eq!(run.warnings(), ["unrepresentable odd 1"]);
}

#[test]
fn the_error_names_the_rows_key_even_when_that_column_is_not_imported() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (shop text, id int, odd date, PRIMARY KEY (shop, id));
         INSERT INTO t VALUES ('north', 4711, 'infinity')",
    );
    db.import("--table t").format(Parquet).fails(&["odd", "north", "4711"]);
    db.import("--table t --columns odd").format(Parquet).fails(&["odd", "north", "4711"]);
}

#[test]
fn json_keeps_its_digits_and_its_two_nulls_apart() {
    let db = Database::new(
        Postgres,
        r#"CREATE TABLE t (j jsonb); INSERT INTO t VALUES ('{"n": 12345678901234567891}'), ('null'), (NULL)"#,
    );
    for format in FORMATS {
        let table = db.import("--table t").format(format).succeeds().table();
        assert_eq!(table.lines(), [NULL, "null", r#"{"n": 12345678901234567891}"#]);
    }
}

fn zero_dates(engine: Engine) -> Database {
    Database::new(
        engine,
        "SET sql_mode = '';
         CREATE TABLE t (id int PRIMARY KEY, born date NOT NULL, seen datetime NOT NULL);
         INSERT INTO t VALUES (4711, '0000-00-00', '0000-00-00 00:00:00'), (4712, '2019-07-00', '2019-00-11 08:00:00'),
             (4713, '2019-07-04', '2019-07-04 08:00:00')",
    )
}

#[test]
fn a_zero_date_fails_by_default() {
    for engine in MYSQL_FAMILY {
        let db = zero_dates(engine);
        for format in FORMATS {
            db.import("--table t --columns id,born").format(format).fails(&["born", "4711", "--on-unrepresentable"]);
            db.import("--table t --columns id,seen --where 'id > 4711'").format(format).fails(&["seen", "4712"]);
        }
    }
}

#[test]
fn a_zero_date_becomes_a_counted_null_on_request_even_in_a_not_null_column() {
    for engine in MYSQL_FAMILY {
        let db = zero_dates(engine);
        for format in FORMATS {
            let run = db.import("--table t --on-unrepresentable null").format(format).succeeds();
            let kept = format!("4713|2019-07-04|2019-07-04 08:00:00{}", format.typed_or_text("", ".0"));
            assert_eq!(run.table().lines(), ["4711|<NULL>|<NULL>", "4712|<NULL>|<NULL>", &kept]);
            let counts =
                run.warnings().iter().map(|warning| warning.split_once(' ').unwrap().1.to_owned()).collect::<Vec<_>>();
            assert_eq!(counts, ["born 2", "seen 2"]);
        }
    }
}

#[test]
fn as_sqoop_a_zero_date_is_a_counted_null() {
    let run = zero_dates(MariaDb).import("--table t --where 'id <> 4712'").like_sqoop().succeeds();
    assert_eq!(run.lines(), ["4711,null,null", "4713,2019-07-04,2019-07-04 08:00:00.0"]);
    assert_eq!(run.warnings(), ["zero_date born 1", "zero_date seen 1"]);
}

#[test]
fn a_zero_date_can_be_kept_as_text() {
    for engine in MYSQL_FAMILY {
        let db = zero_dates(engine);
        let run = db.import("--table t --map-column-java born=String,seen=String").format(Parquet).succeeds();
        assert_eq!(run.table().lines(), db.lines("SELECT * FROM t ORDER BY id"));
    }
}

#[test]
fn a_day_that_the_month_does_not_have_never_becomes_a_neighbouring_day() {
    let db = Database::new(
        MariaDb,
        "SET sql_mode = 'ALLOW_INVALID_DATES'; CREATE TABLE t (id int PRIMARY KEY, born date);
         INSERT INTO t VALUES (4711, '2023-02-31')",
    );
    db.import("--table t").format(Parquet).fails(&["born", "4711"]);
}

#[test]
fn timestamps_beyond_the_range_of_nanoseconds_arrive_exactly() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (ts timestamp);
         INSERT INTO t VALUES ('1600-03-01'), ('2300-01-01'), ('9999-12-31 23:59:59.999999')",
    );
    for format in FORMATS {
        let midnight = format.typed_or_text("00:00:00", "00:00:00.0");
        let expected =
            [format!("1600-03-01 {midnight}"), format!("2300-01-01 {midnight}"), "9999-12-31 23:59:59.999999".into()];
        assert_eq!(db.import("--table t").format(format).succeeds().table().lines(), expected);
    }
    let run = db.import("--table t").format(Parquet).succeeds();
    let micros =
        duckdb(&format!("SELECT epoch_us(ts) FROM '{}' ORDER BY 1", run.directory.path("out/*.parquet").display()));
    assert_eq!(micros, ["-11670912000000000", "10413792000000000", "253402300799999999"]);
}

const ZONES: [&str; 4] = ["UTC", "Asia/Shanghai", "America/Sao_Paulo", "Europe/Berlin"];

#[track_caller]
fn assert_clock_changes_arrive(db: &Login, client_zone: &str) {
    for format in FORMATS {
        let (wall, instant) = format.typed_or_text(("", "Z"), (".0", ".0"));
        let expected = [
            format!("1990-06-20|2025-03-30 02:30:00{wall}|2025-10-26 00:30:00{instant}"),
            format!("2018-11-04|2025-10-26 02:30:00{wall}|2025-10-26 01:30:00{instant}"),
        ];
        assert_eq!(db.import("--table t").env("TZ", client_zone).format(format).succeeds().table().lines(), expected);
    }
}

fn clock_changes() -> Database {
    Database::new(
        Postgres,
        "CREATE TABLE t (d date, w timestamp, i timestamptz);
         INSERT INTO t VALUES ('1990-06-20', '2025-03-30 02:30', '2025-10-26 02:30+02'),
             ('2018-11-04', '2025-10-26 02:30', '2025-10-26 02:30+01')",
    )
}

#[test]
fn the_time_zones_of_client_and_server_change_nothing_on_postgres() {
    let db = clock_changes();
    for (server_zone, client_zone) in ZONES.iter().zip(ZONES.iter().rev()) {
        db.execute(&format!("ALTER DATABASE {} SET timezone = '{server_zone}'", db.database));
        assert_clock_changes_arrive(&db, client_zone);
    }
}

#[test]
fn the_time_zones_of_client_and_writer_change_nothing_on_mysql() {
    for engine in MYSQL_FAMILY {
        let db = Database::new(
            engine,
            "CREATE TABLE t (d date, w datetime, i timestamp NULL);
             SET time_zone = '+02:00'; INSERT INTO t VALUES ('1990-06-20', '2025-03-30 02:30', '2025-10-26 02:30');
             SET time_zone = '+01:00'; INSERT INTO t VALUES ('2018-11-04', '2025-10-26 02:30', '2025-10-26 02:30')",
        );
        for zone in ZONES {
            assert_clock_changes_arrive(&db, zone);
        }
    }
}

#[test]
fn a_chosen_time_zone_moves_instants_in_text_and_nothing_else() {
    let db = clock_changes();
    let expected = [
        "1990-06-20,2025-03-30 02:30:00.0,2025-10-26 08:30:00.0",
        "2018-11-04,2025-10-26 02:30:00.0,2025-10-26 09:30:00.0",
    ];
    assert_eq!(db.import("--table t --time-zone Asia/Shanghai").succeeds().lines(), expected);
    assert_eq!(db.import("--table t -m 1").like_sqoop().env("TZ", "Asia/Shanghai").succeeds().lines(), expected);

    let typed = db.import("--table t --columns i --time-zone Asia/Shanghai").format(Parquet).succeeds();
    assert_eq!(typed.table().lines(), ["2025-10-26 00:30:00Z", "2025-10-26 01:30:00Z"]);
}

#[test]
fn an_empty_string_is_not_null() {
    for engine in ENGINES {
        let db = Database::new(
            engine,
            &format!(
                "CREATE TABLE t (id integer PRIMARY KEY, s text);
                 INSERT INTO t VALUES (1, ''), (2, NULL), (3, 'null'), (4, 'NULL'), (5, ' ');
                 INSERT INTO t SELECT n + 5, '' FROM {}",
                engine.series(20_000)
            ),
        );
        for format in FORMATS {
            let table = db.import("--table t").format(format).succeeds().table();
            assert_each_once(&table, 20_005);
            let not_empty = Vec::from_iter(table.lines().into_iter().filter(|line| !line.ends_with('|')));
            assert_eq!(not_empty, ["2|<NULL>", "3|null", "4|NULL", "5| "]);
        }
    }
}

#[test]
fn every_character_set_of_mysql_arrives_as_utf8() {
    for engine in MYSQL_FAMILY {
        let db = Database::with_options(
            engine,
            "CHARACTER SET latin1",
            "CREATE TABLE t (a varchar(9) CHARSET latin1, b varchar(9) CHARSET gbk, c varchar(9) CHARSET utf8mb4);
             INSERT INTO t VALUES (X'805AFC72696368', X'B1B1BEA9', X'F09FA584'), ('x', 'y', 'z')",
        );
        for format in FORMATS {
            let run = db.import("--table t").with("--where", "b = '北京'").env("LC_ALL", "C").format(format).succeeds();
            assert_eq!(run.table().lines(), ["€Zürich|北京|🥄"]);
        }
    }
}

#[test]
fn a_postgres_database_in_another_encoding_arrives_as_utf8() {
    let db = Database::with_options(
        Postgres,
        "TEMPLATE template0 ENCODING 'WIN1252' LOCALE 'C'",
        "CREATE TABLE t (größe text, a text[]); INSERT INTO t VALUES ('€Zürich', '{ü}'), ('other', NULL)",
    );
    let table = db.import("--table t").with("--where", "größe LIKE '€%'").format(Parquet).succeeds().table();
    assert_eq!(table.names, ["größe", "a"]);
    assert_eq!(table.lines(), ["€Zürich|[ü]"]);
}

#[test]
fn bytes_that_are_not_text_fail_rather_than_turn_into_replacement_characters() {
    let db = Database::with_options(
        Postgres,
        "TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C'",
        r"CREATE TABLE t (id int PRIMARY KEY, s text); INSERT INTO t VALUES (1, E'caf\xe9')",
    );
    db.import("--table t").format(Parquet).fails(&["UTF"]);
}

#[test]
fn nan_and_infinity_go_back_from_our_own_text() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (n numeric(8,3), d date, ts timestamp(0)); CREATE TABLE back (LIKE t);
         INSERT INTO t VALUES ('NaN', 'infinity', '-infinity')",
    );
    let dir = db.import("--table t").succeeds().directory;
    db.command("export {connect} --table back --export-dir out").within(&dir).succeeds();
    assert_eq!(db.lines("SELECT * FROM back"), ["NaN|infinity|-infinity"]);
}
