//! `sqarrow codegen`, and the class that it writes.

use std::fs;

use super::harness::*;

const FIELDS: [&str; 3] = ["id Integer 1", "name String ann", "qty Integer 10"];

/// The class must print each record of a text import as it stands. Every record starts with its key, and a value's
/// line breaks are followed by a letter.
#[track_caller]
fn assert_reprints(db: &Login, flags: &str, terminator: char) {
    let class = Class::generate(db, &format!("--table t {flags}"));
    let text =
        db.import("--table t -m 1 --allow-loss null_marker_in_value,delimiter_in_value").flags(flags).succeeds().text();
    let mut records = Vec::<String>::new();
    for line in text.split_inclusive(terminator) {
        match records.last_mut().filter(|_| line.starts_with(char::is_alphabetic)) {
            Some(record) => record.push_str(line),
            None => records.push(line.into()),
        }
    }
    assert_eq!(records.len().to_string(), db.value("SELECT count(*) FROM t"));
    let printed = class.reprint(&Vec::from_iter(records.iter().map(String::as_str)));
    for (printed, record) in printed.iter().zip(&records) {
        assert_eq!(printed, record);
    }
}

#[test]
fn the_jar_holds_the_class_and_nothing_of_hadoops() {
    let db = people(Postgres);
    let run = with_java(db.command("codegen {connect} --table people --outdir src --bindir lib")).succeeds();
    assert_eq!(run.directory.data_files(""), ["lib/people.jar", "src/people.avsc", "src/people.java"]);
    let jar = fs::read(run.directory.path("lib/people.jar")).unwrap();
    assert!(!jar.windows(14).any(|bytes| bytes == b"Writable.class"), "a stub would hide Hadoop's own class");

    let class = Class::from(&run.directory, "lib/people.jar", "people");
    assert_eq!(class.fields("1,ann,10"), FIELDS);
    let import = db.import("--table people --as-sequencefile").succeeds();
    assert_eq!(class.records(&import.directory, "out"), ["1,ann,10", "2,bob,null", "3,null,30"]);
}

#[test]
fn the_jdk_is_found_under_java_home() {
    let path = setting("PATH");
    let javac = std::env::split_paths(&path).find_map(|directory| directory.join("javac").canonicalize().ok()).unwrap();
    let db = Database::new(Postgres, r#"CREATE TABLE "größe 1" ("é" int, raw bytea)"#);
    let codegen = without_java(db.command("codegen {connect} --table 'größe 1' --class-name org --null-string ∅"));
    let run = codegen.env("JAVA_HOME", javac.ancestors().nth(2).unwrap().to_str().unwrap()).succeeds();
    assert_eq!(Class::from(&run.directory, "org.jar", "org").reprint(&["1,0a"]), ["1,0a\n"]);
}

#[test]
fn without_a_jdk_it_writes_the_sources_and_says_that_there_is_no_jar() {
    let db = people(Sqlite);
    let run = without_java(db.command("codegen {connect} --table people")).succeeds();
    assert_eq!(run.directory.data_files(""), ["people.avsc", "people.java"]);
    assert_mentions(&run.stderr, &["javac", "jar"]);
}

#[test]
fn a_missing_table_or_a_bad_name_writes_nothing() {
    let db = people(Sqlite);
    let codegen = without_java(db.command("codegen {connect}"));
    codegen.clone().fails(&["--table"]);
    codegen.clone().flags("--table missing").fails(&["missing"]);
    codegen.clone().flags("--table people --columns id,absent").fails(&["absent"]);
    codegen.clone().flags("--table people --class-name ../up").fails(&["--class-name"]);
    codegen.clone().flags("--table people --input-escaped-by ~").fails(&["--input-escaped-by", "--escaped-by"]);
    codegen.flags("--table people --package-name 'a b'").fails(&["--package-name"]);
}

#[test]
fn the_schema_is_that_of_an_avro_import() {
    let db = typed();
    for flags in ["", "--columns id,price --map-column-java price=String", "--class-name Row"] {
        for name in ["sqarrow", "sqoop"] {
            let codegen = without_java(db.command("codegen {connect} --table t")).named(name).flags(flags).succeeds();
            let import = db.import("--table t --where 'id = 7'").format(Avro).named(name).flags(flags).succeeds();
            let file = if flags.contains("Row") { "Row.avsc" } else { "t.avsc" };
            assert_eq!(codegen.directory.json(file), import.table().details["schema"]);
        }
    }
}

#[test]
fn each_column_has_accessors_of_its_java_type() {
    let db = typed();
    assert_eq!(
        Class::generate(&db, "--table t").fields(&text_records(&db, "")[0]),
        [
            "id Integer 1",
            "small Integer 32767",
            "big Long 9223372036854775807",
            "ok Boolean true",
            "single Float 3.4028235E38",
            "ratio Double 0.1",
            "price BigDecimal 12.50",
            "wide BigDecimal 1234567890123456789012345678.0123456789",
            "note String Zürich 🥄",
            "day Date 2024-02-29",
            "at Time 01:02:03",
            "seen Timestamp 2024-02-29 01:02:03.456789",
            "instant Timestamp 2024-07-01 10:00:00.5",
            "raw BytesWritable de 00 01 0a 5c",
            "tag String a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
            "list String {1}",
        ]
    );
    let mapped = Class::generate(&db, "--table t --columns price,id --map-column-java id=Long,price=String");
    assert_eq!(mapped.fields("12.50,1"), ["price String 12.50", "id Long 1"]);
}

#[test]
fn the_class_reprints_an_imports_text_under_any_delimiters() {
    let db = typed();
    db.execute(
        r#"INSERT INTO t (id, note, day, at, seen, list) VALUES
            (8, 'a,b;c|d', '0044-03-15 BC', '24:00:00', '0044-03-15 12:00:00 BC', '{1,2}'),
            (9, E'"quoted" it''s \\ back\\', '10000-01-01', '01:02:03.000001', NULL, NULL),
            (10, E'line\nbreak\ttab\rreturn', NULL, NULL, NULL, NULL), (11, '"', NULL, NULL, NULL, NULL)"#,
    );
    for (flags, terminator) in [
        (r"--escaped-by \\", '\n'),
        ("--mysql-delimiters", '\n'),
        (r#"--enclosed-by '"' --escaped-by \\ --fields-terminated-by ; --null-string \\N --null-non-string ''"#, '\n'),
        (r#"--optionally-enclosed-by '"' --escaped-by \\ --fields-terminated-by ' '"#, '\n'),
        (r#"--enclosed-by '"' --escaped-by '"'"#, '\n'),
        (r#"--fields-terminated-by ~ --lines-terminated-by ^ --null-string '∅"*/' --null-non-string \\u000a"#, '^'),
    ] {
        assert_reprints(&db, flags, terminator);
    }
}

/// Before version 19, Java's own spelling of some of these is longer.
#[test]
fn the_class_spells_floats_as_an_import_does() {
    let mut random = fastrand::Rng::with_seed(1);
    let edges = [(1e10, 2e23), (1e-45, 5e-324), (-0.0, 1e7), (9999999.0, 0.001), (0.0009999, 100.0)];
    let powers_of_two = (-126..127).map(|power| (2_f32.powi(power), 2_f64.powi(power * 8)));
    let any = (0..500).map(|_| (f32::from_bits(random.u32(..)), f64::from_bits(random.u64(..))));
    let rows = edges.into_iter().chain(powers_of_two).chain(any).zip(1..);
    let rows = Vec::from_iter(rows.map(|((single, double), id)| format!("({id}, '{single:e}', '{double:e}')")));
    let table = "CREATE TABLE t (id int, single real, ratio float8)";
    assert_reprints(&Database::new(Postgres, &format!("{table}; INSERT INTO t VALUES {}", rows.join(","))), "", '\n');
}

#[test]
fn the_class_refuses_what_is_no_record_of_its_table() {
    let db = Database::new(Postgres, "CREATE TABLE t (id int, ok boolean, day date, note text)");
    let class = Class::generate(&db, r#"--table t --optionally-enclosed-by '"' --escaped-by \\"#);
    assert_eq!(class.reprint(&["+1,YES,2024-2-9,", ",,,null"]), ["1,true,2024-02-09,\n", "null,null,null,null\n"]);
    for (record, fact) in [
        ("1,true,null", "4 fields"),
        ("1,true,null,a,b", "4 fields"),
        ("1.5,true,null,a", "id"),
        ("1,maybe,null,a", "ok"),
        ("1,true,2023-02-29,a", "day"),
        ("1,true,null,\"a", "never closed"),
        ("1,true,null,\"a\"b", "closing quote"),
        ("1,true,null,a\\", "escape"),
    ] {
        assert_mentions(&class.reprint(&[record])[0], &["IllegalArgumentException", fact]);
    }
}

#[test]
fn any_table_name_gives_a_class_that_reads_its_files() {
    let db = people(Postgres);
    for name in ["String", "Object", "org", "java", "Writable", "class", "record", "2nd try", "Kind__", "a/b*/é"] {
        db.execute(&format!(r#"CREATE TABLE "{name}" AS SELECT *, '\x0a'::bytea AS raw FROM people WHERE id = 1"#));
        let flags = format!("--table '{name}'");
        let run = db.import("--as-sequencefile -m 1").flags(&flags).succeeds();
        assert_eq!(Class::generate(&db, &flags).records(&run.directory, "out"), ["1,ann,10,0a"]);
    }
}

#[test]
fn any_column_name_gives_accessors_under_its_name_in_avro() {
    let db = Database::new(
        Postgres,
        r#"CREATE TABLE t ("unit cost" int, "2nd" int, "größe" int, "class" int, "Tag" int, tag int, "values" int,
            "Record__" int, "/*KINDS*/" int, "a""b\u000a" int)"#,
    );
    let avro = db.import("--table t -m 1").format(Avro).succeeds().table();
    let expected = avro.names.iter().zip(0..).map(|(name, value)| format!("{name} Integer {value}"));
    assert_eq!(Class::generate(&db, "--table t").fields("0,1,2,3,4,5,6,7,8,9"), Vec::from_iter(expected));
}
