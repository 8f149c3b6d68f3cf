//! SequenceFiles as the input of `export` and `inspect`.

use std::fs;

use super::harness::*;

const NUMBERED_TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY, pad varchar(200))";

fn with_sample(name: &str) -> Directory {
    let directory = Directory::new();
    directory.write(FIRST_FILE, fs::read(sample(name)).unwrap());
    directory
}

/// The samples' table, named `t`, and empty.
fn orders() -> Database {
    Database::new(Postgres, &sample_text("orders.sql").replace("orders", "t"))
}

#[test]
fn every_type_comes_back_under_every_codec_with_or_without_the_manifest() {
    let (db, copy) = (typed(), Database::new(Postgres, TYPED_TABLE));
    for codec in ["none", "deflate", "gzip", "bzip2", "snappy", "zstd"] {
        let directory =
            db.import("--table t --as-sequencefile").with("--compression-codec", codec).succeeds().directory;
        export(&directory, &copy).succeeds();
        assert_eq!(stored(&copy), stored(&db));
        copy.execute("TRUNCATE t");

        fs::remove_file(directory.path("out").join(MANIFEST)).unwrap();
        export(&directory, &copy).succeeds();
        assert_eq!(stored(&copy), stored(&db));
        copy.execute("TRUNCATE t");
    }
}

#[test]
fn local_times_come_back_in_the_zone_of_their_import() {
    let (db, copy) = (typed(), Database::new(Postgres, TYPED_TABLE));
    let directory = db.import("--table t --as-sequencefile --time-zone America/Los_Angeles").succeeds().directory;
    export(&directory, &copy).succeeds();
    assert_eq!(stored(&copy), stored(&db));

    copy.execute("TRUNCATE t");
    fs::remove_file(directory.path("out").join(MANIFEST)).unwrap();
    export(&directory, &copy).flags("--time-zone America/Los_Angeles").succeeds();
    assert_eq!(stored(&copy), stored(&db));
}

#[test]
fn each_database_gets_its_rows_back_without_a_manifest() {
    for engine in ENGINES {
        let db = people(engine);
        let directory = db.import("--table people --as-sequencefile").succeeds().directory;
        fs::remove_file(directory.path("out").join(MANIFEST)).unwrap();
        db.execute("CREATE TABLE t (id int PRIMARY KEY, name varchar(20), qty int)");
        export(&directory, &db).succeeds();
        assert_eq!(stored(&db), ["1|ann|10", "2|bob|<NULL>", "3|<NULL>|30"]);
    }
}

#[test]
fn sqoops_samples_are_exported() {
    let (db, expected) = (orders(), orders());
    expected.execute(&sample_text("orders-rows.sql").replace("INTO orders", "INTO t"));
    for name in ["orders.seq", "orders-block-deflate.seq"] {
        export(&with_sample(name), &db).succeeds();
        assert_eq!(stored(&db), stored(&expected));
        db.execute("TRUNCATE t");
    }
}

#[test]
fn hadoops_files_are_exported_whether_compressed_by_record_or_by_block() {
    let (db, copy) = (typed(), Database::new(Postgres, TYPED_TABLE));
    // Enough for several blocks and sync marks.
    db.execute("INSERT INTO t (id, note) SELECT n, repeat(md5(n::text), 60) FROM generate_series(8, 100) AS n");
    let (class, records) = (Class::generate(&db, "--table t"), text_records(&db, ""));
    let compressed = CODECS.into_iter().flat_map(|(_, codec)| [("RECORD", codec), ("BLOCK", codec)]);
    for (by, codec) in [("NONE", "DefaultCodec")].into_iter().chain(compressed) {
        println!("{by} {codec}");
        let directory = Directory::new();
        class.write(&directory.path(FIRST_FILE), by, codec, &records);
        class.write(&directory.path("out/part-m-00001"), by, codec, &records[..0]);
        export(&directory, &copy).succeeds();
        assert!(stored(&copy) == stored(&db), "the rows differ");
        copy.execute("TRUNCATE t");
    }
}

#[test]
fn columns_name_the_fields_of_a_file_without_a_manifest() {
    let db = people(Postgres);
    let directory = db.import("--table people --as-sequencefile").succeeds().directory;
    fs::remove_file(directory.path("out").join(MANIFEST)).unwrap();
    db.execute("CREATE TABLE t (qty int, extra text DEFAULT 'x', id int, name text)");
    export(&directory, &db).flags("--columns id,name,qty").succeeds();
    assert_eq!(db.lines("SELECT * FROM t ORDER BY id"), ["10|x|1|ann", "<NULL>|x|2|bob", "30|x|3|<NULL>"]);
}

#[test]
fn a_table_of_other_columns_gets_no_row() {
    let directory = with_sample("orders.seq");
    for change in
        ["DROP token", "ADD extra int", "ALTER id TYPE bigint", "ALTER qty TYPE int", "ALTER weight TYPE text"]
    {
        let db = orders();
        db.execute(&format!("ALTER TABLE t {change}"));
        export(&directory, &db).fails(&["part-m-00000", "column"]);
        assert_eq!(stored(&db), [""; 0]);
    }
}

#[test]
fn a_cut_or_damaged_file_fails_and_writes_no_row() {
    let (db, copy) = (numbered(Postgres, 500), Database::new(Postgres, NUMBERED_TABLE));
    for codec in ["none", "deflate", "snappy"] {
        let directory =
            db.import("--table t --as-sequencefile -m 1").with("--compression-codec", codec).succeeds().directory;
        let whole = fs::read(directory.path(FIRST_FILE)).unwrap();
        let with = |at: usize, bytes: &[u8]| [&whole[..at], bytes, &whole[at + bytes.len()..]].concat();
        let fails = |bytes: &[u8]| {
            directory.write(FIRST_FILE, bytes);
            assert_eq!(export(&directory, &copy).fails(&["part-m-00000"]).status, Some(65));
            assert_eq!(stored(&copy), [""; 0]);
        };
        // Only the manifest's checksum shows a changed letter.
        fails(&with(whole.len() - 9, &[!whole[whole.len() - 9]]));

        fs::remove_file(directory.path("out").join(MANIFEST)).unwrap();
        for length in [20, 55, whole.len() / 2, whole.len() - 1] {
            fails(&whole[..length]);
        }
        // The header ends with a count of no metadata, and the sync mark.
        let body = whole.windows(4).position(|bytes| bytes == [0; 4]).unwrap() + if codec == "none" { 22 } else { 20 };
        fails(&with(body, &[0x7f, 0xff, 0xff, 0xf0]));
        fails(&with(body + 4, &[0x80; 8]));
        fails(&[&whole[..], b"xy"].concat());
    }
}

#[test]
fn a_file_of_another_version_or_codec_is_refused() {
    let (db, directory) = (orders(), with_sample("orders-block-deflate.seq"));
    let whole = fs::read(directory.path(FIRST_FILE)).unwrap();
    let codec = whole.windows(7).position(|bytes| bytes == b"Deflate").unwrap();
    directory.write(FIRST_FILE, [&whole[..codec], b"Strange", &whole[codec + 7..]].concat());
    export(&directory, &db).fails(&["part-m-00000", "StrangeCodec"]);
    directory.write(FIRST_FILE, [b"SEQ\x04", &whole[4..]].concat());
    export(&directory, &db).fails(&["part-m-00000", "version"]);
}

#[test]
fn inspect_takes_the_columns_from_the_manifest() {
    let directory = people(Postgres).import("--table people --as-sequencefile -z").succeeds().directory;
    let run = sqarrow("inspect out").within(&directory).succeeds();
    assert_mentions(&run.stdout, &["sequence", "name", "qty", "ann"]);
}

#[test]
fn validate_reads_the_files_back() {
    let run = typed().import("--table t --as-sequencefile -z --validate").succeeds();
    assert_mentions(&run.stderr, &["valid"]);
}

#[test]
fn mysqls_types_are_those_of_sqoops_class_and_of_its_mappings() {
    let db = Database::new(
        MariaDb,
        "CREATE TABLE t (id int PRIMARY KEY, ok tinyint(1), tiny tinyint, medium mediumint unsigned, wide int unsigned,
             huge bigint unsigned, y year, flag bit(1), span time, price decimal(5,2), code int, seen timestamp(6) NULL);
         INSERT INTO t VALUES (1, 1, -128, 16777215, 4294967295, 5, 2024, 1, '-838:59:59', 1.5, 7, '2024-02-29 01:02:03.1')",
    );
    let (mapping, rows) = ("--map-column-java price=String,code=Long", stored(&db));
    let directory = db.import("--table t --as-sequencefile").flags(mapping).like_sqoop().succeeds().directory;
    fs::remove_file(directory.path("out").join(MANIFEST)).unwrap();
    db.execute("TRUNCATE t");
    export(&directory, &db).fails(&["part-m-00000", "price"]);
    export(&directory, &db).flags(mapping).succeeds();
    assert_eq!(stored(&db), rows);
}

#[test]
fn a_transform_sees_the_tables_columns() {
    let db = orders();
    export(&with_sample("orders.seq"), &db)
        .with("--transform", "SELECT id, total * 2 AS total, day FROM source WHERE paid")
        .succeeds();
    assert_eq!(db.lines("SELECT id, total, day FROM t"), ["1|39.98|2024-02-29"]);
}

#[test]
fn verify_compares_them_with_or_without_the_manifest() {
    let db = typed();
    let directory = db.import("--table t --as-sequencefile --partition-by ok").succeeds().directory;
    let verify = db.command("verify {connect} --table t --target-dir out").within(&directory);
    verify.clone().succeeds();
    fs::remove_file(directory.path("out").join(MANIFEST)).unwrap();
    verify.clone().succeeds();
    db.execute("UPDATE t SET seen = seen + '1 microsecond' WHERE id = 1");
    let run = verify.run();
    assert_ne!(run.status, Some(0));
    assert_mentions(&(run.stdout + &run.stderr), &["id = 1", "seen"]);
}
