//! Imports into a bucket.

use super::*;

#[test]
fn each_format_is_written_with_its_manifest_and_marker() {
    let db = people(Postgres);
    for format in [Parquet, Avro, Text, Csv] {
        let bucket = Bucket::new();
        let flags = "--table people --split-by id -m 2";
        assert_eq!(bucket.import(&db, flags).format(format).succeeds().figure("rows"), 3);
        let on_disk = db.import(flags).format(format).succeeds().table();
        assert_eq!(bucket.published().table("out", format).lines(), on_disk.lines());
    }
}

#[test]
fn a_file_larger_than_a_part_is_uploaded_in_several() {
    let (db, bucket, gate) = (numbered(Postgres, 3 * MANY), Bucket::new(), Gate::new(|_| None));
    gate.before(bucket.import(&db, "--table t -m 1")).succeeds();
    assert!(gate.writes().iter().any(|line| line.contains("partNumber=2")));
    let copy = bucket.published();
    assert!(copy.text("out") == db.import("--table t -m 1").succeeds().text(), "it differs from a file on disk");
    let file = &copy.json(&format!("out/{MANIFEST}"))["files"][0];
    assert_eq!(file["crc32"], crc32(&copy.path("out").join(file["path"].as_str().unwrap())));
}

#[test]
fn an_existing_target_is_refused_appended_to_or_replaced_and_its_neighbours_stay() {
    let (db, bucket) = (numbered(Sqlite, 9), Bucket::new());
    let neighbours = ["out-old/part", "out.txt", "outer/part"];
    neighbours.iter().for_each(|name| bucket.write(name, "kept"));
    bucket.import(&db, "--table t --where 'id <= 3'").succeeds();
    let first = bucket.published();
    assert_eq!(bucket.import(&db, "--table t").fails(&["already exists"]).status, Some(64));
    bucket.import(&db, "--table t --append").format(Parquet).fails(&["parquet"]);
    bucket.assert_as_it_was(&first);

    bucket.import(&db, "--table t --where 'id IN (4, 5)' --append").succeeds();
    assert_eq!(ids(&bucket.published()), [1, 2, 3, 4, 5]);
    bucket.write("out/deep=1/er=2/part-00000", "1");
    bucket.import(&db, "--table t --where 'id > 7' --delete-target-dir").succeeds();
    let last = bucket.published();
    assert_eq!(ids(&last), [8, 9]);
    assert_eq!(neighbours.map(|name| last.read(name)), ["kept"; 3]);
}

#[test]
fn partitions_are_prefixes_and_only_those_written_are_overwritten() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int PRIMARY KEY, shop text);
         INSERT INTO t VALUES (1, 'north'), (2, 'north pole'), (3, 'a/b=ü+%#?'), (4, NULL)",
    );
    let (bucket, on_disk) = (Bucket::new(), Directory::new());
    let placed = |copy: &Directory| {
        let row = |file: &String| (copy.read(&format!("out/{file}")), file.split_once('/').unwrap().0.to_owned());
        sorted(copy.data_files("out").iter().map(row))
    };
    for (filter, expected) in [("id <= 4", [1, 2, 3, 4]), ("id > 4", [2, 4, 5, 6])] {
        let flags = format!("--table t -m 1 --partition-by shop --overwrite-partitions --where '{filter}'");
        bucket.import(&db, &flags).succeeds();
        db.import(&flags).within(&on_disk).succeeds();
        let copy = bucket.published();
        assert_eq!(ids(&copy), expected);
        assert_eq!(placed(&copy), placed(&on_disk));
        db.execute("INSERT INTO t VALUES (5, 'north'), (6, 'a/b=ü+%#?') ON CONFLICT DO NOTHING");
    }
}

#[test]
fn increments_keep_their_cursor_in_the_bucket_and_a_merge_replaces_rows() {
    for (mode, format, expected) in [
        ("append --check-column id", Avro, ["1|one", "2|two", "3|three"]),
        ("lastmodified --check-column changed --merge-key id", Parquet, ["1|one", "2|zwei", "3|three"]),
    ] {
        let db = Database::new(
            Postgres,
            "CREATE TABLE t (id int PRIMARY KEY, v text, changed timestamp);
             INSERT INTO t VALUES (1, 'one', '2025-01-01'), (2, 'two', '2025-01-02')",
        );
        let bucket = Bucket::new();
        let import = bucket.import(&db, &format!("--table t --incremental {mode}")).format(format);
        import.clone().succeeds();
        db.execute("UPDATE t SET v = 'zwei', changed = '2025-01-03' WHERE id = 2");
        db.execute("INSERT INTO t VALUES (3, 'three', '2025-01-03')");
        for _ in ["with changes", "with none"] {
            import.clone().succeeds();
            let table = bucket.published().table("out", format);
            assert_eq!(sorted(table.rows.iter().map(|row| row[..2].join("|"))), expected);
        }
    }
}

#[test]
fn validation_reads_the_objects_back_before_they_are_published() {
    let (db, bucket) = (people(Postgres), Bucket::new());
    for format in FORMATS {
        let run = bucket.import(&db, "--table people --validate --delete-target-dir").format(format).succeeds();
        assert_mentions(&run.stderr, &["successfully validated"]);
        assert_eq!(bucket.published().table("out", format).rows.len(), 3);
    }
}

#[test]
fn as_sqoop_an_import_an_increment_and_a_merge_work() {
    let db = Database::new(
        MariaDb,
        "CREATE TABLE t (id int PRIMARY KEY, changed datetime); INSERT INTO t VALUES (1, '2025-01-01')",
    );
    let bucket = Bucket::new();
    let import = bucket.import(&db, "--table t").like_sqoop();
    import.clone().succeeds();
    db.execute("INSERT INTO t VALUES (2, '2025-01-02')");
    import.clone().flags("--incremental append --check-column id --last-value 1").succeeds();
    assert_eq!(ids(&bucket.published()), [1, 2]);
    db.execute("REPLACE INTO t VALUES (1, '2025-01-04'), (3, '2025-01-04')");
    import.flags("--incremental lastmodified --check-column changed --merge-key id --last-value 2025-01-03").succeeds();
    let merged = ["1,2025-01-04 00:00:00.0", "2,2025-01-02 00:00:00.0", "3,2025-01-04 00:00:00.0"];
    assert_eq!(bucket.published().lines("out"), merged);
}
