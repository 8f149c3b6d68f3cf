//! `--max-errors` and `--reject-dir`.

use super::harness::*;

const LENIENT: &str = "--max-errors 9 --reject-dir rejects";

/// Edits the rejected records in place, as a user would.
fn mend(dir: &Directory, from: &str, to: &str) {
    for file in dir.data_files("rejects") {
        let name = format!("rejects/{file}");
        dir.write(&name, dir.read(&name).replace(from, to));
    }
}

#[test]
fn bad_records_are_set_aside_as_they_were_and_the_rest_is_loaded() {
    let bad = [(3, "3,cy,many"), (150, "7,again,+01"), (151, "151,short"), (152, "152,too,long,1"), (300, "9,last,1")];
    let line = |id| bad.iter().find(|bad| bad.0 == id).map_or(records([id]), |bad| format!("{}\n", bad.1));
    let text: String = (1..=300).map(line).collect();
    on_each_route(&ENGINES, PEOPLE, |db, route| {
        let dir = input(&text);
        let run = db.export(&dir, LENIENT).flags("-m 1").flags(route).generic(SMALL_TRANSACTIONS).loads(295);
        assert_eq!(db.ids(), Vec::from_iter((1..=300).filter(|id| bad.iter().all(|bad| bad.0 != *id))));
        assert_eq!(db.count("t WHERE name NOT LIKE 'name%'"), 0);
        assert_eq!(run.figure("rejected"), 5);
        assert_mentions(&run.stderr, &["rejects"]);
        assert_eq!(dir.lines("rejects"), sorted(bad.map(|bad| bad.1)));
        assert_eq!(rejected_lines(&dir), [3, 150, 151, 152, 300]);
        let reasons = reasons(&dir);
        assert!(reasons[0]["column"] == "qty" && reasons[0]["value"] == "many", "{}", reasons[0]);
        for reason in reasons {
            assert!(reason["file"].as_str().unwrap().ends_with("part"), "{reason}");
            assert_ne!(reason["reason"].as_str().unwrap(), "");
        }
    });
}

#[test]
fn the_limit_counts_over_all_files_and_writers() {
    on_each_route(&[Postgres, MySql], &format!("{PEOPLE}; INSERT INTO t (id) VALUES (0)"), |db, route| {
        let dir = Directory::new();
        for (file, bad) in ["x,y,z\n", "0,again,1\n"].repeat(2).into_iter().enumerate() {
            dir.write(&format!("in/part-{file}"), records(file * 100 + 1..=file * 100 + 100) + bad);
        }
        let run = db
            .export(&dir, "--max-errors 3 --reject-dir first --commit-every 50000")
            .flags(route)
            .stops(&["--max-errors", "committed"]);
        assert_eq!(run.figure("rows"), db.count("t WHERE id > 0") as u64);
        db.execute("DELETE FROM t WHERE id > 0");
        db.export(&dir, "--max-errors 4 --reject-dir rejects").flags(route).loads(400);
        assert_eq!(rejected_lines(&dir), [101; 4]);
    });
}

#[test]
fn mended_text_is_exported_again_with_the_same_flags() {
    let (db, dir) = (Database::new(Postgres, PEOPLE), input("1;ann;10\n2;'b;\nb';many\n3;cy;many"));
    let flags = "--input-fields-terminated-by ; --input-optionally-enclosed-by \"'\"";
    db.export(&dir, LENIENT).flags(flags).loads(1);
    mend(&dir, "many", "5");
    db.export(&dir, "--export-dir rejects").flags(flags).loads(2);
    assert_eq!(
        db.lines(r"SELECT id, replace(name, E'\n', '/'), qty FROM t ORDER BY id"),
        ["1|ann|10", "2|b;/b|5", "3|cy|5"]
    );
}

#[test]
fn mended_csv_keeps_the_header_of_each_file() {
    let (db, dir) = (Database::new(Postgres, PEOPLE), input("qty,id,name\r\n10,1,ann\r\nmany,2,\"b,\"\"b\"\r\n"));
    dir.write("in/second", "id,name,qty\n3,cy,many\n");
    db.export(&dir, LENIENT).flags("--input-csv").loads(1);
    mend(&dir, "many", "5");
    db.export(&dir, "--export-dir rejects --input-csv").loads(2);
    assert_eq!(db.stored(), ["1|ann|10", "2|b,\"b|5", "3|cy|5"]);
}

#[test]
fn mended_records_from_partitions_keep_their_partition_values() {
    let (db, dir) = (Database::new(Postgres, PEOPLE), Directory::new());
    dir.write("in/name=ann/part", "1,10\n2,many\n").write("in/name=bob/part", "3,many\n");
    db.export(&dir, LENIENT).loads(1);
    mend(&dir, "many", "5");
    db.export(&dir, "--export-dir rejects").loads(2);
    assert_eq!(db.stored(), ["1|ann|10", "2|ann|5", "3|bob|5"]);
}

#[test]
fn rejects_of_an_import_in_any_format_are_mended_and_exported_again_without_flags() {
    let db = Database::new(
        Postgres,
        r#"CREATE TABLE source (id int, qty int, note text, raw bytea, at timestamptz, tags int[]);
           INSERT INTO source VALUES (1, 1, 'a', '', now(), '{}'),
               (2, 777777, '', '\x00ff', '2024-02-29 01:02:03.5+01', '{1,NULL}'),
               (3, 777777, NULL, NULL, NULL, NULL), (4, 777777, E'a;,"b"\nc', '\x2c', '0001-01-01', '{}');
           CREATE TABLE t (LIKE source); ALTER TABLE t ALTER qty TYPE smallint"#,
    );
    for format in ["--as-parquetfile", "--as-avrodatafile", "--as-csv", r"-z --fields-terminated-by ; --escaped-by \\"]
    {
        let dir = db.imported(&format!("--table source -m 1 {format}"));
        assert_eq!(db.export(&dir, LENIENT).loads(1).figure("rejected"), 3);
        mend(&dir, "777777", "1");
        db.export(&dir, "--export-dir rejects").loads(3);
        assert_eq!(db.count("(SELECT id, 1, note, raw, at, tags FROM source EXCEPT TABLE t) AS missing"), 0);
        db.execute("DELETE FROM t");
    }
}

#[test]
fn a_record_that_is_not_utf_8_is_set_aside_byte_for_byte() {
    let (db, dir) = (Database::new(Postgres, PEOPLE), input(b"1,ann,10\n2,Z\xfcrich,20\n"));
    db.export(&dir, LENIENT).loads(1);
    db.export(&dir, "--export-dir rejects --input-encoding ISO-8859-1").loads(1);
    assert_eq!(db.stored(), ["1|ann|10", "2|Zürich|20"]);
}

#[test]
fn rejects_work_with_updates_and_with_all_or_nothing() {
    let setup = "CREATE TABLE t (id int PRIMARY KEY, qty int CHECK (qty >= 0));
                 CREATE TABLE stage (id int, qty int CHECK (qty >= 0)); INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)";
    for engine in ENGINES {
        let db = Database::new(engine, setup);
        for (value, flags) in (1..).zip(["--update-key id", UPSERT, "--update-key id --atomic"]) {
            let dir = input(format!("1,{value}\n2,-1\n3,many\n3,{value}\n"));
            db.export(&dir, LENIENT).flags(flags).loads(2);
            assert_eq!(db.stored(), [format!("1|{value}"), "2|0".into(), format!("3|{value}")]);
            assert_eq!(rejected_lines(&dir), [2, 3]);
        }
        for guard in ["--atomic", "--staging-table stage --clear-staging-table"] {
            let text = "4,4\n5,-1\n6,many\n7,7\n";
            db.export(&input(text), "--max-errors 1 --reject-dir rejects").flags(guard).stops(&["--max-errors"]);
            assert_eq!(db.ids(), [1, 2, 3]);
            db.export(&input(text), LENIENT).flags(guard).loads(2);
            assert_eq!(db.ids(), [1, 2, 3, 4, 7]);
            db.execute("DELETE FROM t WHERE id > 3");
        }
    }
}

#[test]
fn a_reject_directory_that_holds_files_is_refused_before_any_row_moves() {
    let (db, dir) = (Database::new(Postgres, PEOPLE), input(records(1..=3)));
    dir.write("rejects/earlier", "4,dee,many\n");
    db.export(&dir, LENIENT).fails(&["rejects"]);
    assert_eq!(db.stored(), NO_ROWS);
}

#[test]
fn a_run_without_bad_records_leaves_the_reject_directory_ready_for_the_next() {
    let (db, dir) = (Database::new(Postgres, PEOPLE), input(records(1..=3)));
    for _ in 0..2 {
        assert_eq!(db.export(&dir, LENIENT).flags(UPSERT).loads(3).figure("rejected"), 0);
    }
}

#[test]
fn records_of_another_encoding_can_be_mended_and_exported_by_the_same_flags() {
    let (db, dir) = (Database::new(Postgres, PEOPLE), input(b"A title\n1,Zo\xeb,many\n2,bob,20\n"));
    let flags = "--input-encoding windows-1252 --skip-lines 1";
    db.export(&dir, LENIENT).flags(flags).loads(1);
    mend(&dir, "many", "10");
    db.export(&input(dir.read(&format!("rejects/{}", dir.data_files("rejects")[0]))), flags).loads(1);
    assert_eq!(db.stored(), ["1|Zoë|10", "2|bob|20"]);
}
