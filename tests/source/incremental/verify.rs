//! `sqarrow verify`.

use super::*;

/// Returns the lines that name a difference, sorted, and the report. The target must stay as it is.
#[track_caller]
fn verify(db: &Login, dir: &Directory, flags: &str) -> (Vec<String>, [u64; 5]) {
    let (before, side) = (dir.contents(), Directory::new());
    let command = db.command("verify {connect} --target-dir out").with("--report", side.path("r").to_str().unwrap());
    let run = command.flags(flags).within(dir).run();
    dir.assert_unchanged(&before);
    let report = side.json("r");
    let counts =
        ["missing", "extra", "changed", "source_rows", "target_rows"].map(|name| report[name].as_u64().unwrap());
    assert_eq!(run.status, Some(if counts[..3] == [0; 3] { 0 } else { 65 }));
    let is_difference = |line: &&str| ["missing: ", "extra: ", "changed: "].iter().any(|kind| line.starts_with(kind));
    (sorted(run.stdout.lines().filter(is_difference).map(String::from)), counts)
}

/// The lines without the values that differ.
fn keys(lines: Vec<String>) -> Vec<String> {
    Vec::from_iter(lines.iter().map(|line| line.split(": `").next().unwrap().to_owned()))
}

#[test]
fn missing_extra_and_changed_rows_are_named_on_each_database_and_in_each_format() {
    for (engine, format) in ENGINES.into_iter().zip(ALL_FORMATS) {
        let db = events(engine);
        let dir = db.import("--table t").format(format).succeeds().directory;
        assert_eq!(verify(&db, &dir, "--table t"), (vec![], [0, 0, 0, 3, 3]));

        let rows = [insert(4, "four", 4), insert(5, "five", 4), update(2, "Two", 2)].join("; ");
        db.execute(&format!("{rows}; DELETE FROM t WHERE id = 1"));
        let (lines, counts) = verify(&db, &dir, "--table t");
        let changed = "changed: id = 2: `v` is Two in the source, and two in the files";
        assert_eq!(lines, [changed, "extra: id = 1", "missing: id = 4", "missing: id = 5"]);
        assert_eq!(counts, [2, 1, 1, 4, 3]);
    }
}

#[test]
fn one_changed_character_is_found_in_a_million_rows() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t AS SELECT n AS id, 'row ' || n AS v FROM generate_series(1, 1000000) AS n",
    );
    let dir = db.import("--table t").format(Parquet).succeeds().directory;
    db.execute("UPDATE t SET v = 'rOw 765432' WHERE id = 765432");
    let (lines, counts) = verify(&db, &dir, "--table t --key id");
    assert_eq!(keys(lines), ["changed: id = 765432"]);
    assert_eq!(counts, [0, 0, 1, 1_000_000, 1_000_000]);
}

#[test]
fn the_smallest_differences_count_and_equal_values_do_not() {
    for format in FORMATS {
        let db = Database::new(
            Postgres,
            r"CREATE TABLE t (id int PRIMARY KEY, a text, b text, d numeric(30,14), f float8,
                  at timestamptz, x bytea, l int[]);
              INSERT INTO t SELECT n, 'ab', '', 1, 'NaN', '2025-10-26 00:30Z', '\x00', '{1}'
              FROM generate_series(1, 8) AS n",
        );
        let dir = db.import("--table t").format(format).succeeds().directory;
        let changes = [
            "a = 'a', b = 'b'",
            "b = NULL",
            "d = d + 1e-14",
            "f = 0",
            "at = at + '1us'",
            r"x = '\x0000'",
            "l = '{1,NULL}'",
        ];
        db.execute(&String::from_iter(
            (1..).zip(changes).map(|(id, set)| format!("UPDATE t SET {set} WHERE id = {id};")),
        ));
        assert_eq!(
            keys(verify(&db, &dir, "--table t").0),
            Vec::from_iter((1..=7).map(|id| format!("changed: id = {id}")))
        );
    }
}

#[test]
fn the_manifest_tells_how_the_files_were_written() {
    let db = events(Postgres);
    db.execute("ALTER TABLE t ADD \"unit cost\" numeric(6,2) DEFAULT 2.5, ADD at timestamptz DEFAULT now()");
    for flags in [
        "--as-avrodatafile --types sqoop --time-zone Asia/Tokyo --allow-loss time_cut_to_millis",
        "--as-parquetfile --types hive --partition-by v",
        r"--fields-terminated-by \t --time-zone Europe/Berlin -z",
    ] {
        let dir = db.import("--table t").flags(flags).succeeds().directory;
        assert_eq!(verify(&db, &dir, "--table t"), (vec![], [0, 0, 0, 3, 3]));
    }
}

#[test]
fn a_string_that_the_files_cannot_tell_from_null_is_counted() {
    let db = events(Postgres);
    db.execute(&update(1, "null", 4));
    let dir = db.import("--table t").like_sqoop().succeeds().directory;
    let run = db.command("verify {connect} --table t --target-dir out").within(&dir).succeeds();
    assert_mentions(&run.warning_text(), &["`v`", "1 value", "NULL"]);
}

#[test]
fn the_source_may_be_narrowed_as_in_the_import() {
    for (source, key, difference) in [
        ("--table t --where 'id > 1' --columns id,v", "", "changed: id = 2"),
        ("--query 'SELECT id AS n, v FROM t WHERE id > 1'", "--key n", "changed: n = 2"),
        ("--table t --transform 'SELECT id, upper(v) AS v FROM source WHERE id > 1'", "", "changed: id = 2"),
    ] {
        let db = events(Postgres);
        let dir = db.import(source).format(Avro).succeeds().directory;
        db.execute(&[update(1, "uno", 4), update(2, "dos", 4), update(3, "three", 4)].join("; "));
        let (lines, counts) = verify(&db, &dir, &format!("{source} {key}"));
        assert_eq!((keys(lines), counts), (vec![difference.into()], [0, 0, 1, 2, 2]));
    }
}

#[test]
fn a_repeated_record_is_extra_in_a_directory_that_sqoop_wrote() {
    let (db, dir) = (people(Sqlite), Directory::new());
    dir.write("out/part-m-00000", "1,ann,10\n2,bob,null\n").write("out/part-m-00001", "3,null,30\n1,ann,10\n");
    assert_eq!(verify(&db, &dir, "--table people"), (vec!["extra: id = 1".into()], [0, 1, 0, 3, 4]));
}

#[test]
fn twenty_differences_are_shown_and_all_are_counted() {
    let db = many_events(50);
    let dir = db.import("--table t").succeeds().directory;
    db.execute("UPDATE t SET changed = NULL");
    let (lines, counts) = verify(&db, &dir, "--table t --key id,v");
    assert_eq!((lines.len(), counts), (20, [0, 0, 50, 50, 50]));
    assert_mentions(&lines[0], &["changed: id = ", "v = ", "old"]);
}

#[test]
fn what_cannot_be_compared_is_an_error() {
    let db = events(Sqlite);
    let dir = db.import("--table t --columns id,v").format(Parquet).succeeds().directory;
    let verify = |flags: &str| db.command("verify {connect} --table t").flags(flags).within(&dir);
    verify("--target-dir absent").fails(&["absent"]);
    verify("--target-dir out").fails(&["changed"]);
    verify("--target-dir out --columns id,v --key nosuch").fails(&["nosuch"]);
}
