//! With no flags every value arrives, or the run fails. Loss is asked for by name, and never read back as a value.

use serde_json::json;

use crate::state::stored_formats::copy_of;
use crate::support::*;

const TABLES: &str = "CREATE TABLE t (id int PRIMARY KEY, s text); CREATE TABLE back (id int, s text)";
const AWKWARD: &str = r#"(1, 'null'), (2, E'Order\n7,shipped'), (3, '"open'), (4, 'plain'), (5, NULL), (6, ''),
                         (7, 'say "hi"'), (8, E'cr\r'), (9, 'c:\dir')"#;

fn holding(rows: &str) -> Database {
    Database::new(Postgres, &format!("{TABLES}; INSERT INTO t VALUES {rows}"))
}

fn export(db: &Login, dir: &Directory, flags: &str) -> Command {
    db.command("export {connect} --table back --export-dir out").flags(flags).within(dir)
}

#[track_caller]
fn assert_came_back(db: &Login) {
    assert_eq!(db.lines("(TABLE t EXCEPT ALL TABLE back) UNION ALL (TABLE back EXCEPT ALL TABLE t)"), [""; 0]);
}

/// Makes the manifest one of version 1, which records no damage.
fn forget_damage(dir: &Directory) {
    let name = format!("out/{MANIFEST}");
    let mut manifest = dir.json(&name);
    manifest["version"] = json!(1);
    for file in manifest["files"].as_array_mut().unwrap() {
        file.as_object_mut().unwrap().remove("damage");
    }
    dir.write(&name, manifest.to_string());
}

#[test]
fn default_text_encloses_only_the_values_that_need_it() {
    let db = holding(AWKWARD);
    let run = db.import("--table t -m 1 --validate").succeeds();
    let text = "1,\"null\"\n2,\"Order\n7,shipped\"\n3,\"\"\"open\"\n4,plain\n5,null\n6,\n7,\"say \"\"hi\"\"\"\n8,\"cr\r\"\n9,c:\\dir\n";
    assert_eq!(run.text(), text);
    assert_eq!(run.warning_text(), "");
    let dir = &run.directory;
    assert_eq!(dir.json(&format!("out/{MANIFEST}"))["text"]["rfc_4180_quotes"], true);

    let read = format!(
        "SELECT id, md5(s) FROM read_csv('{}', header = false, columns = {{id: 'int', s: 'text'}}, auto_detect = false, \
         nullstr = 'null', allow_quoted_nulls = false) ORDER BY id",
        dir.path("out/part-m-00000").display()
    );
    assert_eq!(duckdb(&read), db.lines("SELECT id, md5(s) FROM t ORDER BY id"));
    db.command("verify {connect} --table t --target-dir out").within(dir).succeeds();
    for export in [
        export(&db, dir, ""),
        export(&db, dir, "").like_sqoop(),
        export(&db, dir, "--transform 'SELECT * FROM source'"),
    ] {
        db.execute("TRUNCATE back");
        export.succeeds();
        assert_came_back(&db);
    }
}

#[test]
fn the_empty_string_of_a_single_column_is_no_blank_line() {
    let db = holding("(1, ''), (2, NULL), (3, 'x')");
    let run = db.import("--table t --columns s -m 1").succeeds();
    assert_eq!(run.text(), "\"\"\nnull\nx\n");
    export(&db, &run.directory, "").succeeds();
    assert_eq!(db.lines("SELECT quote_nullable(s) FROM back ORDER BY s"), ["''", "'x'", NULL]);
}

#[test]
fn a_record_of_any_size_that_was_written_is_read() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (b bytea); CREATE TABLE back (LIKE t); INSERT INTO t VALUES (repeat('ab', 11500000)::bytea)",
    );
    let run = db.import("--table t").succeeds();
    assert!(run.figure("bytes") > 64 << 20);
    export(&db, &run.directory, "").succeeds();
    assert_eq!(db.value("SELECT md5(b) FROM back"), db.value("SELECT md5(b) FROM t"));
}

#[test]
fn a_layout_that_was_chosen_fails_on_what_it_cannot_hold_unless_that_kind_is_allowed() {
    for (value, flags, kind) in [
        ("'a|b'", "--fields-terminated-by |", "delimiter_in_value"),
        ("'NA'", "--null-string NA", "null_marker_in_value"),
        (r#"'"open'"#, "--fields-terminated-by ,", "quote_in_value"),
    ] {
        let db = holding(&format!("(1, 'fine'), (2, {value})"));
        let import = db.import("--table t").flags(flags);
        let remedy = format!("--allow-loss {kind}");
        assert_eq!(import.clone().fails(&["`s`", "id = 2", &remedy]).status, Some(65));
        import.clone().flags("--allow-loss clock_change").fails(&[&remedy]);
        let allowed = import.clone().flags("--allow-loss clock_change").flags(&remedy).succeeds();
        assert_eq!(allowed.warnings(), [format!("{kind} s 1")]);
        assert_eq!(import.clone().like_sqoop().succeeds().warnings(), [format!("{kind} s 1")]);
        import.like_sqoop().flags("--strict").fails(&[&remedy]);
    }
    holding("(1, 'x')")
        .import("--table t --allow-loss clock_chnage")
        .fails(&["clock_chnage", "did you mean clock_change"]);
}

#[test]
fn text_that_joins_a_target_takes_its_quoting() {
    for flags in ["--append", "--incremental append --check-column id"] {
        for has_manifest in [true, false] {
            let db = holding("(1, 'one')");
            let dir = db.import("--table t").like_sqoop().succeeds().directory;
            if !has_manifest {
                std::fs::remove_file(dir.path("out").join(MANIFEST)).unwrap();
            }
            let from_two = if flags == "--append" { "--where 'id > 1'" } else { "--last-value 1" };
            let add = db.import("--table t").flags(flags).flags(from_two).within(&dir);
            db.execute("INSERT INTO t VALUES (2, 'a,b')");
            add.clone().fails(&["id = 2", "delimiter_in_value"]);
            db.execute(r#"UPDATE t SET s = '5" disk' WHERE id = 2"#);
            assert_eq!(add.succeeds().lines(), ["1,one", "2,5\" disk"]);
        }
    }
    let db = holding("(1, 'a,b')");
    let dir = db.import("--table t").succeeds().directory;
    assert_eq!(db.import("--table t --append").like_sqoop().within(&dir).succeeds().lines(), ["1,\"a,b\""; 2]);
}

#[test]
fn a_merge_joins_text_with_and_without_quotes_unless_a_value_would_change() {
    let (db, dir) = (holding(r#"(1, '5" disk'), (2, 'old')"#), Directory::new());
    let old = db.import("--table t --target-dir old --delete-target-dir").like_sqoop().within(&dir);
    old.clone().succeeds();
    db.execute("UPDATE t SET s = 'a,b' WHERE id = 2");
    db.import("--table t --where 'id = 2' --target-dir new").within(&dir).succeeds();
    let merge =
        sqarrow("merge --onto old --new-data new --merge-key id --target-dir out --delete-target-dir").within(&dir);
    merge.clone().succeeds();
    export(&db, &dir, "").succeeds();
    assert_came_back(&db);

    db.execute(r#"UPDATE t SET s = '"quoted"'"#);
    old.succeeds();
    merge.fails(&["old/part-m-", "starts with a quote"]);
}

#[test]
fn rows_that_a_line_break_has_cut_are_never_exported() {
    let db = holding(r"(1, 'one'), (2, E'Order\n7,shipped')");
    let dir = db.import("--table t -m 1").like_sqoop().succeeds().directory;
    let damage = json!([{"kind": "delimiter_in_value", "column": "s", "count": 1}]);
    assert_eq!(dir.json(&format!("out/{MANIFEST}"))["files"][0]["damage"], damage);
    for _ in ["as it is written", "as the first release wrote it"] {
        let facts = ["part-m-00000", "3 records", "2 rows"];
        export(&db, &dir, "").fails(&facts);
        export(&db, &dir, "").like_sqoop().fails(&facts);
        export(&db, &dir, "--transform 'SELECT * FROM source'").fails(&facts);
        db.import("--table t --lookup l=out --transform 'SELECT * FROM l' --target-dir x").within(&dir).fails(&facts);
        assert_eq!(db.value("SELECT count(*) FROM back"), "0");
        forget_damage(&dir);
    }
    export(&db, &dir, "--allow-loss delimiter_in_value").succeeds();
    assert_eq!(db.value("SELECT count(*) FROM back"), "3");
}

#[test]
fn a_carriage_return_that_only_misleads_hadoop_is_exported() {
    let db = holding(r"(1, E'a\rb')");
    let run = db.import("--table t").like_sqoop().succeeds();
    assert_eq!(run.warnings(), ["delimiter_in_value s 1"]);
    export(&db, &run.directory, "").succeeds();
    assert_came_back(&db);
}

#[test]
fn a_string_that_was_written_as_null_is_not_exported_as_null_even_after_a_merge() {
    let db = holding("(1, 'null'), (2, 'two')");
    db.execute("ALTER TABLE t ADD changed timestamp DEFAULT '2025-01-01'; ALTER TABLE back ADD changed timestamp");
    let flags = "--table t -m 1 --incremental lastmodified --check-column changed --merge-key id --null-string null";
    let import = db.import(flags).flags("--allow-loss null_marker_in_value").within(&Directory::new());
    import.clone().succeeds();
    db.execute("UPDATE t SET s = 'dos', changed = '2025-01-02' WHERE id = 2");
    let dir = import.succeeds().directory;
    export(&db, &dir, "").fails(&["`s`", "NULL", "--allow-loss null_marker_in_value"]);
    assert_mentions(
        &export(&db, &dir, "--allow-loss null_marker_in_value").succeeds().warning_text(),
        &["`s`", "1 value"],
    );
    assert_eq!(db.lines("SELECT id, s FROM back ORDER BY id"), ["1|<NULL>", "2|dos"]);
}

#[test]
fn text_with_no_manifest_is_refused_where_it_has_two_meanings() {
    for (text, flags, fact, remedy, rows) in [
        ("1,\\N\n", "", "hive_null_marker", r"--input-null-string \\N", &["1|<NULL>"][..]),
        ("1,\"say \"\"hi\"\"\"\n", "", "quote_in_value", "--input-optionally-enclosed-by '\"'", &["1|say \"hi\""]),
        ("a\n\nb\n", "--columns s", "part:2", "--input-null-string ''", &["<NULL>|a", "<NULL>|b", "<NULL>|<NULL>"]),
        (
            "s\r\na\r\n\r\nb\r\n",
            "--input-csv",
            "part:3",
            "--input-null-string ''",
            &["<NULL>|a", "<NULL>|b", "<NULL>|<NULL>"],
        ),
    ] {
        let (db, dir) = (Database::new(Postgres, TABLES), Directory::new());
        dir.write("out/part", text);
        export(&db, &dir, flags).fails(&[fact]);
        export(&db, &dir, flags).flags(remedy).succeeds();
        assert_eq!(db.lines("SELECT * FROM back ORDER BY s"), rows);
    }
    let (db, dir) = (Database::new(Postgres, TABLES), Directory::new());
    export(&db, dir.write("out/part", "\ns\na\n\"\"\n\n\n"), "--input-csv").succeeds();
    assert_eq!(db.lines("SELECT quote_nullable(s) FROM back ORDER BY s"), ["''", "'a'"]);
}

#[test]
fn the_chosen_columns_of_an_export_find_their_fields_by_the_manifest() {
    let db = holding("(1, '2')");
    let dir = db.import("--table t").succeeds().directory;
    export(&db, &dir, "--columns s,id").succeeds();
    export(&db, &dir, "--columns s").succeeds();
    assert_eq!(db.lines("SELECT * FROM back ORDER BY id"), ["1|2", "<NULL>|2"]);
}

#[test]
fn a_directory_that_is_named_as_a_partition_is_read_by_its_own_manifest() {
    let (db, dir) = (holding(AWKWARD), Directory::new());
    db.execute(
        "ALTER TABLE t ADD at timestamptz DEFAULT '2025-01-01 05:04Z'; ALTER TABLE back ADD at timestamptz, ADD dt int",
    );
    let import = |flags: &str| db.import("--table t").flags(flags).within(&dir).succeeds();
    import("--where 'id < 3' --target-dir out/dt=1 --time-zone Asia/Tokyo");
    import("--where 'id >= 3' --target-dir out/dt=2 --columns at,s,id");
    for (paths, days) in
        [(&["out"][..], "2"), (&["out/*"], "0"), (&["out/*/part*"], "0"), (&["out/dt=1", "out/dt=2"], "0")]
    {
        db.execute("TRUNCATE back");
        for path in paths {
            db.command("export {connect} --table back")
                .with("--export-dir", path)
                .flags(if days == "0" { "--columns id,s,at" } else { "" })
                .within(&dir)
                .succeeds();
        }
        assert_eq!(db.lines("TABLE t EXCEPT SELECT id, s, at FROM back"), [""; 0]);
        assert_eq!(db.lines("SELECT count(*), count(DISTINCT dt) FROM back"), [format!("9|{days}")]);
    }
    db.import("--table t -m 1 --target-dir out/dt=3").like_sqoop().within(&dir).succeeds();
    export(&db, &dir, "").fails(&["dt=3", "--allow-loss"]);
}

#[test]
fn a_file_that_another_program_added_is_not_read_with_our_quotes() {
    let db = holding("(1, 'a,b')");
    let dir = db.import("--table t").succeeds().directory;
    dir.write("out/part-00009", "4,\"b\n5,c\"\n");
    export(&db, &dir, "").succeeds();
    assert_eq!(db.lines("SELECT * FROM back ORDER BY id"), ["1|a,b", "4|\"b", "5|c\""]);
    dir.write("out/part-00009", "3,\"a\"\n");
    for flags in ["", "--transform 'SELECT * FROM source'"] {
        export(&db, &dir, flags).fails(&["part-00009:1", "quote_in_value"]);
    }
}

#[test]
fn an_upsert_of_appended_versions_ends_with_the_newest() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int PRIMARY KEY, s text, changed timestamp); CREATE TABLE back (LIKE t INCLUDING ALL);
         INSERT INTO t SELECT n, 'z', '2025-01-01' FROM generate_series(1, 3000) AS n",
    );
    let flags = "--table t --incremental lastmodified --check-column changed --append --partition-by s";
    let import = db.import(flags).within(&Directory::new());
    import.clone().succeeds();
    db.execute("UPDATE t SET s = 'a', changed = '2025-01-02' WHERE id > 2990");
    export(&db, &import.succeeds().directory, "--update-key id --update-mode allowinsert").succeeds();
    assert_came_back(&db);
}

#[test]
fn a_manifest_of_version_2_keeps_its_quotes_and_its_damage() {
    let (db, dir) = (holding(AWKWARD), copy_of("v2-text"));
    export(&db, &dir, "").succeeds();
    assert_came_back(&db);
    assert_eq!(
        db.import("--table t --append --validate").within(&dir).succeeds().text().matches("1,\"null\"").count(),
        2
    );
    export(&db, &copy_of("v2-damaged"), "").fails(&["`s`", "null_marker_in_value"]);
}

#[test]
fn default_text_does_not_replace_that_of_a_hive_table() {
    let db = holding(r#"(1, '5" pipe')"#);
    let dir = db.import("--table t --types hive").like_sqoop().succeeds().directory;
    let replace = db.import("--table t --delete-target-dir").within(&dir);
    replace.clone().fails(&["Hive table", "--fields-terminated-by"]);
    assert_eq!(replace.flags("--fields-terminated-by ,").succeeds().lines(), ["1,5\" pipe"]);
}
