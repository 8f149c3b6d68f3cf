//! `--as-sequencefile`, as Hadoop's own reader sees it.

use super::harness::*;

#[test]
fn records_have_the_bytes_of_sqoops() {
    let db = Database::new(Postgres, &(sample_text("orders.sql") + &sample_text("orders-rows.sql")));
    let class = Class::generate(&db, "--table orders");
    let import = db.import("--table orders --as-sequencefile -m 1");
    for command in [import.clone(), import.like_sqoop()] {
        for (flags, name) in [("", "orders.seq"), ("-z", "orders-block-deflate.seq")] {
            let run = command.clone().flags(flags).succeeds();
            assert_eq!(run.files(), ["part-m-00000"]);
            let (ours, sqoops) = (class.read(&run.directory.path(FIRST_FILE)), class.read(&sample(name)));
            assert_eq!(sqoops.records, Vec::from_iter(sample_text("orders.txt").lines()));
            assert_eq!((ours.compression, ours.keys, ours.bytes), (sqoops.compression, sqoops.keys, sqoops.bytes));
        }
    }
}

#[test]
fn hadoop_reads_every_type_under_every_codec() {
    let db = typed();
    let (class, expected) = (Class::generate(&db, "--table t"), text_records(&db, ""));
    for (codec, hadoops) in [("none", "")].into_iter().chain(CODECS) {
        let run = db.import("--table t --as-sequencefile -m 1").with("--compression-codec", codec).succeeds();
        assert_eq!((run.files(), run.warnings()), (vec!["part-m-00000".to_owned()], vec![]));
        let file = class.read(&run.directory.path(FIRST_FILE));
        assert_eq!(file.compression, if codec == "none" { "NONE".into() } else { format!("BLOCK {hadoops}") });
        assert_eq!(file.keys, Vec::from_iter(0..7));
        assert_eq!(file.records, expected);
    }
}

#[test]
fn dates_and_times_are_local_to_the_time_zone() {
    let db = typed();
    let class = Class::generate(&db, "--table t");
    for zone in ["Asia/Kolkata", "America/Los_Angeles"] {
        let flags = format!("--time-zone {zone}");
        let run = db.import("--table t --as-sequencefile -m 1").flags(&flags).succeeds();
        assert_eq!(class.in_zone(zone).read(&run.directory.path(FIRST_FILE)).records, text_records(&db, &flags));
    }
}

/// `java.sql` changes to the Julian calendar before October 1582.
#[test]
fn java_sees_early_dates_as_the_database_has_them() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int PRIMARY KEY, day date, seen timestamp);
         INSERT INTO t VALUES (1, '0001-01-01', '0001-01-01 00:00:00'), (2, '1582-10-04', '1500-03-01 01:02:03.5'),
             (3, '1582-10-15', '1582-10-15 00:00:00')",
    );
    let run = db.import("--table t --as-sequencefile -m 1").succeeds();
    assert_eq!(Class::generate(&db, "--table t").records(&run.directory, "out"), text_records(&db, ""));
    let rows = stored(&db);
    db.execute("TRUNCATE t");
    export(&run.directory, &db).succeeds();
    assert_eq!(stored(&db), rows);
}

#[test]
fn mysqls_own_types_are_read_too() {
    let db = Database::new(
        MariaDb,
        "CREATE TABLE t (id int PRIMARY KEY, tiny tinyint, unsigned_int int unsigned, huge bigint unsigned, y year,
             flag bit(1), span time, kind enum('a', 'b'), seen datetime(6));
         INSERT INTO t VALUES (1, -128, 4294967295, 18446744073709551615, 2024, 1, '-838:59:59', 'b',
             '2024-02-29 01:02:03.000001'), (2, 0, 0, 0, 1901, 0, '01:02:03', 'a', NULL)",
    );
    let run = db.import("--table t --as-sequencefile").succeeds();
    assert_eq!(Class::generate(&db, "--table t").records(&run.directory, "out"), text_records(&db, ""));
}

#[test]
fn a_finer_time_of_day_is_cut_and_counted() {
    let db = Database::new(Postgres, "CREATE TABLE t (id int, at time); INSERT INTO t VALUES (1, '01:02:03.456789')");
    let import = db.import("--table t --as-sequencefile -m 1");
    let run = import.clone().flags("--allow-loss time_cut_to_millis").succeeds();
    assert_eq!(run.warnings(), ["time_cut_to_millis at 1"]);
    assert_eq!(Class::generate(&db, "--table t").records(&run.directory, "out"), ["1,01:02:03.456"]);
    import.fails(&["at"]);
}

#[test]
fn values_that_java_lacks_fail_the_import() {
    for (kind, value) in [
        ("numeric(5,2)", "NaN"),
        ("numeric", "NaN"),
        ("date", "infinity"),
        ("date", "1582-10-10"),
        ("timestamp", "-infinity"),
    ] {
        let db = Database::new(Postgres, &format!("CREATE TABLE t (odd {kind}); INSERT INTO t VALUES ('{value}')"));
        db.import("--table t --as-sequencefile -m 1").fails(&["odd", value]);
    }
}

#[test]
fn a_long_file_can_be_read_from_the_middle() {
    const ROWS: usize = 20_000;
    let db = numbered(Postgres, ROWS);
    let class = Class::generate(&db, "--table t");
    for codec in ["none", "deflate", "snappy"] {
        let run = db.import("--table t --as-sequencefile -m 1").with("--compression-codec", codec).succeeds();
        let splits = class.keys_in_splits(&run.directory.path(FIRST_FILE), 3);
        assert!(splits[0].len() < ROWS, "there is no sync mark after the first third");
        assert!(splits.concat() == Vec::from_iter(0..ROWS), "a record is lost or repeated");
    }
}

#[test]
fn each_file_counts_its_rows_from_zero() {
    let db = numbered(Postgres, MANY);
    let class = Class::generate(&db, "--table t --columns id");
    let run = db.import("--table t --columns id --as-sequencefile -m 3 --split-by id").succeeds();
    assert!(run.files().len() > 1);
    let mut ids = Vec::new();
    for name in run.files() {
        let file = class.read(&run.directory.path("out").join(name));
        assert!(file.keys == Vec::from_iter(0..file.keys.len()), "the keys are not the rows' numbers");
        ids.extend(file.records.iter().map(|id| id.parse::<usize>().unwrap()));
    }
    assert!(sorted(ids) == Vec::from_iter(1..=MANY), "a row is lost or repeated");
}

#[test]
fn an_empty_result_is_a_file_without_records() {
    let db = people(Sqlite);
    let class = Class::generate(&db, "--table people");
    for flags in ["", "-z"] {
        let run = db.import("--table people --as-sequencefile -m 1 --where 'id > 9'").flags(flags).succeeds();
        assert_eq!(class.read(&run.directory.path(FIRST_FILE)).records, [""; 0]);
    }
}

#[test]
fn the_header_names_the_class_that_codegen_makes_from_the_same_flags() {
    let db = people(Postgres);
    for (flags, name) in [
        ("--table people --package-name com.example", "com.example.people"),
        ("--table people --class-name com.example.Person", "com.example.Person"),
        ("--query 'SELECT * FROM people WHERE $CONDITIONS'", "QueryResult"),
    ] {
        let class = Class::generate(&db, flags);
        assert_eq!(class.name, name);
        let run = db.import("--as-sequencefile -m 1").flags(flags).succeeds();
        assert_eq!(class.records(&run.directory, "out"), ["1,ann,10", "2,bob,null", "3,null,30"]);
    }
}

#[test]
fn a_codec_that_sequence_files_lack_is_refused() {
    let db = people(Sqlite);
    for codec in ["xz", "lzop"] {
        db.import("--table people --as-sequencefile").with("--compression-codec", codec).fails(&[codec]);
    }
}

/// Java's zones know no local mean time.
#[test]
fn java_sees_early_dates_alike_in_any_zone() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int PRIMARY KEY, day date, seen timestamp);
         INSERT INTO t VALUES (1, '0001-01-01', '1400-02-28 23:59:59'), (2, '1800-01-01', '1899-06-01 00:00:00'),
             (3, '1901-01-01', '1916-07-01 00:00:00'), (4, '2018-11-04', '9999-12-31 23:59:59')",
    );
    let (class, rows) = (Class::generate(&db, "--table t"), stored(&db));
    for zone in ["Europe/Berlin", "America/Sao_Paulo", "Asia/Kolkata"] {
        let run = db.import("--table t --as-sequencefile -m 1").with("--time-zone", zone).succeeds();
        assert_eq!(class.in_zone(zone).records(&run.directory, "out"), text_records(&db, ""));
        db.execute("TRUNCATE t");
        export(&run.directory, &db).succeeds();
        assert_eq!(stored(&db), rows);
    }
}

#[test]
fn a_numeric_of_any_size_is_a_big_decimal() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int PRIMARY KEY, n numeric);
         INSERT INTO t VALUES (1, 1.50), (2, -0.001), (3, 1e60), (4, -1e-100), (5, NULL), (6, 0.00)",
    );
    let (run, rows) = (db.import("--table t --as-sequencefile -m 1").succeeds(), stored(&db));
    let class = Class::generate(&db, "--table t");
    assert_eq!(class.fields("1,1.50")[1], "n BigDecimal 1.50");
    assert_eq!(class.records(&run.directory, "out"), text_records(&db, ""));
    db.command("verify {connect} --table t --target-dir out").within(&run.directory).succeeds();
    db.execute("TRUNCATE t");
    export(&run.directory, &db).succeeds();
    assert_eq!(stored(&db), rows);
}

#[test]
fn hive_is_refused() {
    people(Sqlite).import("--table people --as-sequencefile --hive-import").fails(&["--as-sequencefile", "Hive"]);
}
