//! Splits cover every row once, whatever the keys are.

use fastrand::Rng;

use crate::support::*;

const SEEDS: std::ops::Range<u64> = 0..3;
const ALLOW_TEXT: &str = "-D org.apache.sqoop.splitter.allow_text_splitter=true";

/// A key's SQL type, and the literals that a table's keys are drawn from.
fn key_kinds(engine: Engine, random: &mut Rng) -> Vec<(&'static str, Vec<String>)> {
    let mut draw = |edges: &[&str], make: fn(&mut Rng) -> String| {
        let count = random.usize(1..40);
        let mut values = Vec::from_iter((0..count).map(|_| make(random)));
        values.extend(edges.iter().filter(|_| random.bool()).map(|edge| edge.to_string()));
        Vec::from_iter(values.iter().map(|value| format!("'{}'", value.replace('\'', "''"))))
    };
    let timestamp = if engine == Postgres { "timestamp" } else { "datetime(6)" };
    let mut kinds = vec![
        ("int", draw(&[], |random| random.i32(-5..5).to_string())),
        ("bigint", draw(&["-9223372036854775808", "9223372036854775807"], |random| random.i64(..).to_string())),
        (
            "decimal(12,3)",
            draw(&["-999999999.999", "0"], |random| format!("{}.{:03}", random.i8(..), random.u16(..1000))),
        ),
        ("double precision", draw(&["-1.7e308", "1.7e308", "1e-300"], |random| (random.f64() - 0.5).to_string())),
        (
            "date",
            draw(&["1000-01-01", "9999-12-31"], |random| format!("{}-02-1{}", random.u16(1960..2030), random.u8(..10))),
        ),
        (timestamp, draw(&["1000-01-01 00:00:00"], |random| format!("2025-03-30 02:30:00.{:06}", random.u32(..3000)))),
        ("varchar(9)", draw(&["", " ", "%", "\\", "?", "$1"], random_word)),
    ];
    match engine {
        Postgres => kinds.extend([
            ("real", draw(&["NaN", "Infinity", "-Infinity", "-0"], |random| random.f32().to_string())),
            ("numeric", draw(&["NaN", "1e50", "1e-50"], |random| random.f64().to_string())),
            ("timestamptz", draw(&["infinity", "-infinity"], |random| format!("2025-10-26 02:30+0{}", random.u8(..9)))),
            ("boolean", draw(&[], |random| random.bool().to_string())),
            ("text COLLATE \"und-x-icu\"", draw(&[], random_word)),
        ]),
        MariaDb | MySql => kinds.extend([
            ("float", draw(&[], |random| random.f32().to_string())),
            ("bigint unsigned", draw(&["0", "18446744073709551615"], |random| random.u64(..).to_string())),
            ("varchar(9) COLLATE utf8mb4_bin", draw(&[], random_word)),
            // An enum sorts by position, but compares with a string by its label.
            ("enum('z', 'm', 'a', 'q')", draw(&[], |random| ["z", "m", "a", "q"][random.usize(..4)].into())),
        ]),
        Sqlite => kinds.extend([
            ("text COLLATE NOCASE", draw(&[], random_word)),
            ("integer", draw(&["many", "2.5"], |random| random.i8(..).to_string())),
        ]),
    }
    kinds
}

fn random_word(random: &mut Rng) -> String {
    const LETTERS: [char; 14] = ['a', 'A', 'b', 'B', 'z', 'Z', 'é', 'É', '0', '_', '\'', ' ', '\\', '🙂'];
    (0..random.usize(1..5)).map(|_| LETTERS[random.usize(..LETTERS.len())]).collect()
}

fn assert_random_keys_are_covered(engine: Engine) {
    let db = Database::new(engine, "");
    for seed in SEEDS {
        let random = &mut Rng::with_seed(seed);
        let (kinds, rows) = (key_kinds(engine, random), random.usize(1..300));
        let mut sql =
            String::from(if MYSQL_FAMILY.contains(&engine) { "SET sql_mode = 'NO_BACKSLASH_ESCAPES';" } else { "" });
        let columns: String = kinds.iter().enumerate().map(|(n, (sql_type, _))| format!(", k{n} {sql_type}")).collect();
        sql += &format!("CREATE TABLE t{seed} (id int{columns});");
        for id in 1..=rows {
            let key = |(_, values): &(_, Vec<String>)| {
                if random.u8(..8) == 0 { "NULL".into() } else { values[random.usize(..values.len())].clone() }
            };
            sql += &format!("INSERT INTO t{seed} VALUES ({id}, {});", Vec::from_iter(kinds.iter().map(key)).join(", "));
        }
        // With and without an index and statistics, since the cuts then come from different places.
        for n in (0..kinds.len()).filter(|_| random.bool()) {
            sql += &format!("CREATE INDEX t{seed}_k{n} ON t{seed} (k{n});");
        }
        db.execute(&sql);
        if seed % 2 == 1 {
            db.execute(&format!("ANALYZE {} t{seed}", if MYSQL_FAMILY.contains(&engine) { "TABLE" } else { "" }));
        }
        for (n, (sql_type, _)) in kinds.iter().enumerate() {
            println!("seed {seed}, {sql_type}");
            for strategy in ["auto", "even"] {
                let readers = random.u8(2..=8);
                let flags =
                    format!("--table t{seed} --columns id --split-by k{n} -m {readers} --split-strategy {strategy}");
                assert_each_once(&db.import(&flags).generic(ALLOW_TEXT).format(Text).succeeds().table(), rows);
            }
        }
    }
}

#[test]
fn random_keys_are_covered_once_on_postgres() {
    assert_random_keys_are_covered(Postgres);
}

#[test]
fn random_keys_are_covered_once_on_mariadb() {
    assert_random_keys_are_covered(MariaDb);
}

#[test]
fn random_keys_are_covered_once_on_mysql() {
    assert_random_keys_are_covered(MySql);
}

#[test]
fn random_keys_are_covered_once_on_sqlite() {
    assert_random_keys_are_covered(Sqlite);
}

#[test]
fn an_indexed_float_with_few_digits_loses_no_row() {
    for engine in MYSQL_FAMILY {
        let db = Database::new(
            engine,
            "CREATE TABLE t (id int, k float(7,2), INDEX (k)); INSERT INTO t VALUES (1, 0.1), (2, 0.7), (3, 0.9), (4, 1.3)",
        );
        for flags in ["", "--split-strategy even", "--boundary-query 'SELECT MIN(k), MAX(k) FROM t'"] {
            let run = db.import("--table t --split-by k").flags(flags).format(Text).succeeds();
            assert_each_once(&run.table(), 4);
            assert!(run.figure("splits") > 1);
        }
    }
}

#[test]
fn the_bounds_of_a_timestamp_hold_in_any_zone_and_in_the_hour_that_comes_twice() {
    for engine in MYSQL_FAMILY {
        // In Berlin, these are 02:10, 02:45, 02:05 and 02:30.
        let db = Database::new(
            engine,
            "CREATE TABLE ev (id int, ts timestamp NULL, INDEX (ts));
             INSERT INTO ev VALUES (1, '2024-10-27 00:10:00'), (2, '2024-10-27 00:45:00'), (3, '2024-10-27 01:05:00'),
                 (4, '2024-10-27 01:30:00')",
        );
        let import = db.import("--table ev --columns id --split-by ts").format(Text);
        let import = import.with("--boundary-query", "SELECT MIN(ts), MAX(ts) FROM ev");
        assert_each_once(&import.clone().flags("--time-zone Europe/Berlin").succeeds().table(), 4);
        assert_each_once(&import.like_sqoop().env("TZ", "Europe/Berlin").succeeds().table(), 4);
    }
}

#[test]
fn the_bounds_that_an_index_gives_for_an_enum_leave_no_label_out() {
    for engine in MYSQL_FAMILY {
        let db = Database::new(
            engine,
            "CREATE TABLE t (id int, k enum('a', 'z', 'm'), INDEX (k)); INSERT INTO t VALUES (1, 'a'), (2, 'z'), (3, 'm')",
        );
        let import = db.import("--table t --split-by k --boundary-query 'SELECT MIN(k), MAX(k) FROM t'");
        assert_each_once(&import.format(Text).succeeds().table(), 3);
    }
}

#[test]
fn a_citext_key_whose_extension_is_outside_the_search_path_repeats_no_row() {
    let db = Database::new(
        Postgres,
        "CREATE SCHEMA aside; CREATE EXTENSION citext SCHEMA aside;
         CREATE TABLE t (id int, k aside.citext COLLATE \"C\");
         INSERT INTO t SELECT n, chr(65 + n % 26 + n % 3 % 2 * 32) FROM generate_series(1, 500) AS n",
    );
    assert_each_once(&db.import("--table t --split-by k -m 8").format(Text).succeeds().table(), 500);
}

#[test]
fn page_ranges_cover_a_table_with_holes_moved_rows_and_stale_statistics() {
    let db = numbered(Postgres, MANY);
    db.execute("ALTER TABLE t SET (autovacuum_enabled = false); ALTER TABLE t DROP CONSTRAINT t_pkey");
    let mut rows = MANY;
    for seed in SEEDS {
        let mut random = Rng::with_seed(seed);
        let (start, grown) = (random.usize(..rows), rows + random.usize(..5000));
        db.execute(&format!(
            "UPDATE t SET pad = pad WHERE id BETWEEN {start} AND {start} + 8000 OR id % {} = 0; {}
             INSERT INTO t SELECT n, 'new' FROM generate_series({rows} + 1, {grown}) AS n",
            random.u8(2..9),
            if random.bool() { "VACUUM t;" } else { "" },
        ));
        rows = grown;
        let run = db.import(&format!("--table t --columns id -m {}", random.u8(2..=8))).format(Text).succeeds();
        assert!(run.figure("splits") > 1, "page ranges need no key");
        assert_each_once(&run.table(), rows);
    }
}

#[test]
fn rows_with_null_in_the_split_column_are_kept() {
    for engine in ENGINES {
        let db = Database::new(
            engine,
            "CREATE TABLE t (id int, k int, nothing_yet int);
             INSERT INTO t (id, k) VALUES (1, 10), (2, NULL), (3, 90), (4, NULL)",
        );
        for format in FORMATS {
            for split in ["k", "nothing_yet", "k --split-strategy even", "nothing_yet --split-strategy even"] {
                assert_each_once(
                    &db.import("--table t -m 3 --split-by").flags(split).format(format).succeeds().table(),
                    4,
                );
            }
        }
    }
}

#[test]
fn a_text_key_with_a_case_blind_collation_gives_each_row_once() {
    let keys = ["0x", "a1", "B2", "c3", "é4", "o'5", "Z6", "_7"];
    for engine in MYSQL_FAMILY {
        let db = Database::new(
            engine,
            "CREATE TABLE t (k varchar(8) COLLATE utf8mb4_general_ci PRIMARY KEY);
             INSERT INTO t VALUES ('0x'), ('a1'), ('B2'), ('c3'), ('é4'), ('o''5'), ('Z6'), ('_7')",
        );
        for (readers, format) in (2..=8).zip(FORMATS.into_iter().cycle()) {
            let import = db.import(&format!("--table t --split-by k -m {readers}")).generic(ALLOW_TEXT).format(format);
            for command in [import.clone(), import.like_sqoop()] {
                assert_eq!(command.succeeds().table().lines(), sorted(keys));
            }
        }
    }
}

#[test]
fn one_far_key_does_not_put_most_rows_in_one_split() {
    for engine in ENGINES {
        let series = engine.series(200_000);
        let db = Database::new(
            engine,
            &format!(
                "CREATE TABLE t (id bigint PRIMARY KEY); INSERT INTO t SELECT n FROM {series};
                 INSERT INTO t VALUES (8000000000)"
            ),
        );
        for split in ["", "--split-by id"] {
            let run = db.import("--table t -m 4").flags(split).format(Parquet).succeeds();
            let files = run.directory.path("out/*.parquet");
            let files = format!("read_parquet('{}', filename = true)", files.display());
            assert_eq!(duckdb(&format!("SELECT count(*), count(DISTINCT id) FROM {files}")), ["200001|200001"]);
            let largest = duckdb(&format!("SELECT count(*) FROM {files} GROUP BY filename ORDER BY 1 DESC LIMIT 1"));
            assert!(largest[0].parse::<u32>().unwrap() <= 100_000, "one split has {largest:?} rows");
        }
    }
}

#[test]
fn more_readers_than_rows_give_each_row_once_and_no_empty_file() {
    for engine in ENGINES {
        let db = people(engine);
        for format in FORMATS {
            let table = db.import("--table people --split-by id -m 8").format(format).succeeds().table();
            assert_each_once(&table, 3);
            assert!(!table.rows_per_file.contains(&0), "{:?}", table.rows_per_file);
        }
    }
}

#[test]
fn a_large_table_is_split_but_a_small_one_and_one_reader_give_one_file() {
    for engine in ENGINES {
        let db = numbered(engine, MANY);
        let table = db.import("--table t").format(Parquet).succeeds().table();
        assert!(table.rows_per_file.len() > 1);
        assert_each_once(&table, MANY);
        assert_eq!(db.import("--table t -m 1").format(Parquet).succeeds().files(), ["part-m-00000.parquet"]);
        assert_eq!(numbered(engine, 1000).import("--table t -m 8").succeeds().files(), ["part-m-00000"]);
    }
}

#[test]
fn a_composite_key_and_a_binary_key_are_split() {
    let db = numbered(MariaDb, MANY);
    db.execute(
        "CREATE TABLE composite (id int, shop int, pad text, PRIMARY KEY (shop, id)) SELECT id, id % 7 AS shop, pad
         FROM t;
         CREATE TABLE hashed (id int, k binary(16) PRIMARY KEY, pad text) SELECT id, unhex(md5(id)) AS k, pad FROM t;
         ANALYZE TABLE composite, hashed",
    );
    for name in ["composite", "hashed"] {
        let run = db.import("--columns id").with("--table", name).format(Text).succeeds();
        assert!(run.figure("splits") > 1);
        assert_each_once(&run.table(), MANY);
    }
}

#[test]
fn a_table_with_no_key_is_one_split_and_the_summary_says_so() {
    let db = numbered(MariaDb, MANY);
    db.execute("ALTER TABLE t DROP PRIMARY KEY");
    let run = db.import("--table t").succeeds();
    assert_eq!((run.figure("splits"), run.figure("rows")), (1, 30_000));
    assert_mentions(&run.stderr, &["key", "--split-by"]);
}

#[test]
fn an_expression_can_split_a_table() {
    for (engine, expression) in
        [(Postgres, "hashtext(pad)"), (MariaDb, "crc32(pad) % 16"), (MySql, "id % 5"), (Sqlite, "id % 5")]
    {
        let db = numbered(engine, 500);
        for strategy in ["auto", "even"] {
            let import = db.import("--table t -m 3").with("--split-by", expression).with("--split-strategy", strategy);
            let table = import.format(Text).succeeds().table();
            assert!(table.rows_per_file.len() > 1);
            assert_each_once(&table, 500);
        }
    }
}

#[test]
fn a_boundary_query_leaves_out_the_rows_beyond_its_ends() {
    for engine in ENGINES {
        let db = numbered(engine, 9);
        for flags in ["-m 1", "-m 3", "-m 3 --split-by id", "-m 3 --split-strategy even"] {
            let run = db.import("--table t --columns id --boundary-query 'SELECT 3, 7'").flags(flags).succeeds();
            assert_eq!(run.lines(), ["3", "4", "5", "6", "7"]);
        }
        db.import("--table t --boundary-query 'SELECT 3'").fails(&["boundary"]);
    }
}

#[test]
fn even_splits_cut_where_sqoop_cuts() {
    for engine in ENGINES {
        let db = numbered(engine, 10);
        let rows_per_file = |flags| {
            db.import("--table t --split-strategy even").flags(flags).format(Text).succeeds().table().rows_per_file
        };
        assert_eq!(rows_per_file("-m 4"), [3, 2, 2, 3]);
        assert_eq!(rows_per_file("-m 4 --where 'id <= 5'"), [1, 1, 1, 1, 1]);
        assert_eq!(rows_per_file("-m 4 --where 'id IN (1, 10)'"), [1, 0, 0, 1]);
        assert_eq!(rows_per_file("-m 1 --split-limit 3"), [3, 3, 4]);
    }
}

#[test]
fn even_splits_need_a_key_unless_one_reader_will_do() {
    let db = Database::new(MariaDb, "CREATE TABLE t (id int); INSERT INTO t VALUES (1), (2)");
    let import = db.import("--table t --split-strategy even");
    import.clone().fails(&["--split-by", "-m 1"]);
    import.clone().flags("--autoreset-to-one-mapper --split-by id").like_sqoop().fails(&["--autoreset-to-one-mapper"]);
    assert_eq!(import.flags("--autoreset-to-one-mapper").succeeds().files(), ["part-m-00000"]);
}

#[test]
fn a_split_limit_is_in_seconds_for_timestamps_and_is_refused_for_text() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t AS SELECT n AS id, timestamp '2024-01-01' + (n - 1) * interval '1 hour' AS at, 'x' || n AS word
         FROM generate_series(1, 7) AS n",
    );
    let table =
        db.import("--table t --split-by at -m 2 --split-limit 7200").like_sqoop().format(Text).succeeds().table();
    assert_eq!(table.rows_per_file, [2, 2, 3]);
    db.import("--table t --split-by word --split-limit 2").generic(ALLOW_TEXT).like_sqoop().fails(&["--split-limit"]);
}

#[test]
fn no_more_connections_read_at_once_than_asked_for() {
    let db = numbered(Postgres, MANY);
    let relay = Relay::to(&db);
    let running = relay.hold_midway(db.through(&relay).import("--table t -m 2 --split-limit 4000").like_sqoop(), 2);
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert_eq!(relay.stalled(), 2);
    relay.release();
    assert_eq!(running.wait().figure("files"), 8);
}
