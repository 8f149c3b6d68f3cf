//! Which directories a replace refuses, and what it says of those that it takes.

use std::os::unix::fs::symlink;

use super::*;

#[test]
fn the_working_and_home_directories_and_those_above_them_are_refused() {
    let (db, dir) = (people(Sqlite), Directory::new());
    // They hold only what a loader writes, so that nothing but their place can be the reason.
    dir.write("homes/user=me/part-m-00000", "9\n");
    symlink(dir.path("homes"), dir.path("link")).unwrap();
    let home = dir.path("homes/user=me");
    for (target, fact) in [
        (".", "is the working directory"),
        ("missing/..", "is the working directory"),
        ("homes/user=me", "is the home directory"),
        ("homes/user=me/..", "holds the home directory"),
        ("link", "holds the home directory"),
        ("link/user=me", "is the home directory"),
    ] {
        for flags in
            ["--delete-target-dir", "--delete-target-dir --dry-run", "--partition-by qty --overwrite-partitions"]
        {
            let import = db.import("--table people").flags(flags).with("--target-dir", target);
            import.env("HOME", home.to_str().unwrap()).within(&dir).fails(&[fact]);
        }
    }
    db.import(REPLACE).with("--target-dir", ".").like_sqoop().within(&dir).fails(&["working directory"]);
}

#[test]
fn a_directory_that_holds_what_the_run_reads_is_refused() {
    let (db, dir) = (people(Sqlite), Directory::new());
    dir.write("out/part-0", "");
    let source = format!("--connect sqlite:{}", dir.path("out/part-0").display());
    sqarrow("eval --query 'CREATE TABLE t (id int)'").flags(&source).within(&dir).succeeds();
    sqarrow("import --table t --target-dir out --delete-target-dir")
        .flags(&source)
        .within(&dir)
        .fails(&["part-0", "reads"]);

    dir.write("out/part-0", "--verbose\n");
    for flag in ["--options-file", "--password-file"] {
        db.import(REPLACE).with(flag, "out/part-0").within(&dir).fails(&["part-0", "reads"]);
    }
    dir.write("out/part-1.csv", "id\n1\n");
    let join = "--lookup l=out/part-1.csv --transform 'SELECT source.id FROM source, l'";
    db.import(REPLACE).flags(join).within(&dir).fails(&["part-1.csv", "reads"]);
}

#[test]
fn a_merge_may_take_the_place_of_an_input_but_not_of_what_holds_one() {
    let dir = Directory::new();
    dir.write("t/v=old/part-m-00000", "1,a\n2,b\n").write("t/v=new/part-m-00000", "2,c\n");
    let merge = sqarrow("merge --onto t/v=old --new-data t/v=new --merge-key c1 --delete-target-dir").within(&dir);
    merge.clone().flags("--target-dir t").fails(&["v=old", "reads"]);
    merge.clone().flags("--target-dir .").fails(&["working directory"]);
    merge.flags("--target-dir t/v=old").succeeds();
    assert_eq!(dir.lines("t/v=old"), ["1,a", "2,c"]);
}

#[test]
fn other_data_sets_and_what_no_loader_writes_are_refused_and_no_error_offers_the_flag() {
    let db = people(Sqlite);
    for (paths, fact) in [
        (&["main.rs"][..], "main.rs"),
        (&["Makefile"], "Makefile"),
        (&["part-m-00000", "notes.txt"], "notes.txt"),
        (&["part-m-00000", "part-1.py"], "part-1.py"),
        (&["part-m-00000", ".git/HEAD"], ".git/"),
        (&["part-m-00000", ".env"], ".env"),
        (&["part-m-00000", "_config.yml"], "_config.yml"),
        (&["day=1/part-m-00000", "day=1/load.sh"], "day=1/load.sh"),
        (&["20250131_120000.txt"], "20250131_120000.txt"),
        (&["orders/part-m-00000", "users/part-m-00000"], "orders/"),
        (&["2025-01-31/part-m-00000"], "2025-01-31/"),
        (&["orders.parquet", "users.parquet"], "users.parquet"),
        (&["t1.csv", "t2.csv"], "t2.csv"),
        (&["table=a/part-m-00000", "table=a/.sqarrow-manifest.json"], "table=a/"),
        (&["dt=1/part-m-00000", "dt=1/_SUCCESS", "dt=2/part-m-00000", "dt=2/_SUCCESS"], "dt=1/"),
        (&["_SUCCESS", "y=1/m=2/part-00000.snappy.parquet", "y=1/m=2/_SUCCESS"], "y=1/m=2/"),
        (&["dt=1/part-m-00000", "dt=1/part-m-00001"], "dt=1/"),
        (&["table=a/part-0.parquet", "table=b/part-0.csv"], "table=b/"),
        (&["_logs/app.log"], "_logs/app.log"),
        (&["part-m-00000", ".temp/thesis.docx"], "thesis.docx"),
        (&[".metadata/.plugins/state"], ".plugins"),
        (&["202401_1_report.txt", "202402_1_notes.json"], "202401_1_report.txt"),
    ] {
        let dir = holding("out", paths);
        for command in [db.import(REPLACE), db.import(REPLACE).flags("--dry-run"), db.import(REPLACE).like_sqoop()] {
            let before = dir.contents();
            command.within(&dir).run().assert_failed(&["not replaced", fact]);
            dir.assert_unchanged(&before);
        }
        let run = db.import("--table people").within(&dir).fails(&["already exists"]);
        assert!(!run.stderr.contains("--delete-target-dir"), "{paths:?}");
    }
}

#[test]
fn a_table_that_is_named_like_a_folder_leaves_the_folder() {
    let (db, dir) =
        (Database::new(Sqlite, "CREATE TABLE src (id int); CREATE TABLE t (id int)"), holding("src", &["a.c"]));
    db.command("import {connect} --table src --delete-target-dir").within(&dir).fails(&["a.c"]);
    db.command("import-all-tables {connect} --delete-target-dir").within(&dir).run().assert_failed(&["a.c"]);
    assert_eq!((dir.names(""), dir.names("src")), (vec!["src".into(), "t".into()], vec!["a.c".to_owned()]));
}

#[test]
fn the_output_of_other_loaders_is_replaced() {
    let db = people(Sqlite);
    for paths in [
        &["part-m-00000", "part-m-00001.gz", ".part-m-00000.crc", "_SUCCESS", "._SUCCESS.crc", "_logs/history/job.xml"]
            [..],
        &[
            "_lob/large_obj_attempt_1_m_000000_00.lob",
            "orders-m-00000.lzo",
            "orders-m-00000.lzo.index",
            "part-r-00000.avro",
            "part-m-00002._COPYING_",
        ],
        &["0c5f4c9e-7f3a-4d0b-9d59-1a2b3c4d5e6f.parquet", ".metadata/schemas/1.avsc", ".signals/unbounded"],
        &["000000_0", "000000_0_copy_1", "000001_0.deflate", ".hive-staging_hive_2025-01-31_1/-ext-10000/000000_0"],
        &["HIVE_UNION_SUBDIR_1/000000_0", "day=__HIVE_DEFAULT_PARTITION__/000000_0", "_tmp.-ext-10000/x"],
        &[
            "y=1/m=2/part-00000-3f2a9c1e-beef-4c3d-8e7f-0123456789ab.c000.snappy.parquet",
            "part-00001-3f2a9c1e-beef-4c3d-8e7f-0123456789ab-c000.json",
            "_temporary/0/_temporary/attempt_1/part-00000.txt",
            "_metadata",
            "_common_metadata",
            "_committed_123",
        ],
        &["_year=2025/part-00000-tid-123-3f2a9c1e-beef-4c3d-8e7f-0123456789ab-1-1-c000.zstd.orc"],
        &["a44b5c6d7e8f9012-1b2c3d4e00000000_123456_data.0.parq", "a44b5c6d7e8f9012-1b2c3d4e00000001_77_data.0."],
        &["20250131_020000_00001_xk7qz_0c5f4c9e-7f3a-4d0b-9d59-1a2b3c4d5e6f"],
        &["day=1/data_0.csv", "day=2/data_0.csv.gz", "data_1.json"],
        &["_SUCCESS", "day=1/part-r-00000", "day=2/part-r-00000"],
        &["day=1/5d41402abc4b2a76b9719d911017c592-0.parquet", "part-0.arrow", "part.1.parquet"],
        &["sales_2024.parquet", "sales_2025.parquet"],
        &["result.csv"],
        &["part-r-00000", ".pig_schema", ".pig_header", "_schema.avsc", "_DONE"],
        &["part-3f2a9c1e-beef-4c3d-8e7f-0123456789ab-task-0-file-0"],
    ] {
        let dir = holding("out", paths);
        fs::create_dir_all(dir.path("out/empty/too")).unwrap();
        assert_eq!(db.import(REPLACE).within(&dir).succeeds().lines(), IDS);
        let left = Vec::from_iter(dir.contents().into_keys());
        assert_eq!(left, ["out", "out/.sqarrow-manifest.json", "out/_SUCCESS", "out/part-m-00000"]);
    }
    let dir = Directory::new();
    let out = dir.path("out");
    duckdb(&format!("COPY (SELECT 1 AS a, 2 AS b) TO '{}' (FORMAT parquet, PARTITION_BY (a))", out.display()));
    assert_eq!(db.import(REPLACE).within(&dir).succeeds().lines(), IDS);
}

#[test]
fn only_the_partitions_that_are_replaced_must_be_a_loaders() {
    let (db, dir) = (people(Sqlite), holding("out", &["qty=7/.notes", "qty=10/part-m-00005"]));
    let import = db.import("--table people --columns id,qty --partition-by qty --overwrite-partitions").within(&dir);
    assert_eq!(import.clone().succeeds().lines(), IDS);
    assert_eq!(dir.read("out/qty=7/.notes"), "9\n");
    dir.write("out/qty=10/.notes", "mine");
    import.fails(&["qty=10", ".notes"]);
}

#[test]
fn a_file_that_arrives_during_the_run_stops_the_replace() {
    let (db, dir) = (numbered(Postgres, MANY), holding("out", &["part-m-00000"]));
    let relay = Relay::to(&db);
    let running = relay.hold_midway(db.through(&relay).import("--table t -m 1 --delete-target-dir").within(&dir), 1);
    dir.write("out/thesis.tex", "mine");
    relay.release();
    running.wait().assert_failed(&["thesis.tex"]);
    assert_eq!(dir.lines("out"), ["9", "mine"]);
}

#[test]
fn the_dry_run_the_summary_and_the_report_say_what_goes() {
    let (db, dir) = (people(Sqlite), holding("out", &["part-m-00007", "day=1/000000_0", "_SUCCESS"]));
    let plan = db.import(REPLACE).flags("--dry-run").within(&dir).succeeds().stdout;
    assert_mentions(&plan, &["Removes: 2 files of 4 bytes", "  part-m-00007", "  day=1/000000_0"]);
    let run = db.import(REPLACE).within(&dir).succeeds();
    assert_mentions(&run.stderr, &["Removed 2 old files"]);
    assert_eq!(run.report["replaced"], serde_json::json!({ "files": 2, "bytes": 4, "trash": null }));
}

#[test]
fn tables_of_one_name_do_not_replace_each_other_under_a_warehouse() {
    let users = |schema: &str, id: u32| {
        format!("CREATE TABLE {schema}.users (id int); INSERT INTO {schema}.users VALUES ({id})")
    };
    let db = Database::new(Postgres, &format!("CREATE SCHEMA b; {}; {}", users("public", 1), users("b", 2)));
    let (other, dir) = (Database::new(Postgres, &users("public", 3)), Directory::new());
    let all = |db: &Login| db.command("import-all-tables {connect} --warehouse-dir l --delete-target-dir").within(&dir);
    all(&db).succeeds();
    all(&db).flags("-- --schema b").fails(&["public.users", "b.users", "--warehouse-dir"]);
    all(&db).flags("--dry-run -- --schema b").fails(&["public.users"]);
    all(&other).fails(&["public.users"]);
    let run = other.command("import {connect} --table users --warehouse-dir l").within(&dir).fails(&["already exists"]);
    assert!(!run.stderr.contains("--delete-target-dir"));

    // Another address of the same database.
    let relay = Relay::to(&db);
    all(&db.through(&relay)).succeeds();
    assert_eq!(dir.lines("l/users"), ["1"]);
    other.import("--table users --target-dir l/users --delete-target-dir").within(&dir).succeeds();
    assert_eq!(dir.lines("l/users"), ["3"]);

    // Adding to a directory does not make it one's own.
    let own = db.command("import {connect} --table users --warehouse-dir l").within(&dir);
    for _ in 0..2 {
        own.clone().flags("--append").succeeds();
        own.clone().flags("--delete-target-dir").fails(&[&other.database]);
    }
}

#[test]
fn a_resumed_export_clears_only_its_own_files_from_the_reject_directory() {
    let (db, dir) = (Database::new(Sqlite, "CREATE TABLE t (id int)"), Directory::new());
    dir.write("in/part", "1\nx\n2\ny\n");
    let export = db.command("export {connect} --table t --export-dir in --resume --reject-dir rejects").within(&dir);
    export.clone().flags("--max-errors 1").run().assert_failed(&["--max-errors"]);
    dir.write("rejects/notes.txt", "mine");
    export.clone().flags("--max-errors 2").fails(&["reject directory"]);
    fs::remove_file(dir.path("rejects/notes.txt")).unwrap();
    export.flags("--max-errors 2").succeeds();
    assert_eq!(db.lines("SELECT id FROM t ORDER BY id"), ["1", "2"]);
}

#[test]
fn days_that_were_loaded_one_by_one_are_replaced_only_one_by_one() {
    let (db, dir) = (people(Sqlite), holding("out", &["qty=10/part-m-00000", "qty=10/_SUCCESS", "qty=7/_SUCCESS"]));
    let import = db.import("--table people --columns id,qty --partition-by qty").within(&dir);
    import.clone().flags("--delete-target-dir").fails(&["qty=10/", "by itself"]);
    assert_eq!(import.flags("--overwrite-partitions").succeeds().lines(), IDS);
    assert!(dir.path("out/qty=7/_SUCCESS").exists());
}

#[test]
fn unmarked_partitions_are_one_data_set_only_if_something_shows_it() {
    let db = people(Sqlite);
    let spark = |day, job| format!("qty={day}/part-00000-3f2a9c1e-beef-4c3d-8e7f-0123456789a{job}.c000.snappy.parquet");
    for paths in [
        [spark(1, 1), spark(2, 2)],
        ["qty=1/000000_0", "qty=2/000000_0"].map(String::from),
        ["qty=1/data_0.parquet", "qty=2/data_0.parquet"].map(String::from),
    ] {
        let days = || holding("out", &[&paths[0], &paths[1]]);
        let dir = days();
        db.import(REPLACE).within(&dir).fails(&["qty=1/", "qty=2/", "one by one"]);
        db.import(REPLACE).like_sqoop().within(&dir).fails(&["one by one"]);
        dir.write("out/_SUCCESS", "");
        assert_eq!(db.import(REPLACE).within(&dir).succeeds().lines(), IDS);
        let alike = db.import("--table people --columns id,qty --partition-by qty --delete-target-dir");
        assert_eq!(alike.within(&days()).succeeds().lines(), IDS);
    }
    assert_eq!(db.import(REPLACE).within(&holding("out", &[&spark(1, 1), &spark(2, 1)])).succeeds().lines(), IDS);
}

#[test]
fn a_manifest_of_version_1_is_told_from_a_namesake_by_its_columns_and_rows() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE users AS SELECT 1 AS id; CREATE SCHEMA b; CREATE TABLE b.users AS SELECT 2 AS code;
         CREATE SCHEMA c; CREATE TABLE c.users AS SELECT generate_series(1, 9) AS id",
    );
    let dir = Directory::new();
    let import = db.command("import {connect} --table users -m 1 --warehouse-dir l --delete-target-dir").within(&dir);
    import.clone().succeeds();
    let mut manifest = dir.json("l/users/.sqarrow-manifest.json");
    manifest["version"] = 1.into();
    manifest["last_run"].as_object_mut().unwrap().remove("origin");
    dir.write("l/users/.sqarrow-manifest.json", manifest.to_string());
    for schema in ["b", "c"] {
        import.clone().with("--schema", schema).fails(&["may hold", "--target-dir"]);
    }
    db.execute("INSERT INTO users VALUES (2)");
    import.succeeds();
    assert_eq!(dir.lines("l/users"), ["1", "2"]);
}

#[test]
fn a_replace_brings_no_quotes_to_text_that_had_none() {
    let db = Database::new(Sqlite, r#"CREATE TABLE t (id int, s text); INSERT INTO t VALUES (1, '5" disk')"#);
    let replace = db.import("--table t -m 1 --delete-target-dir");
    let dirs = [holding("out", &["000000_0"]), replace.clone().like_sqoop().succeeds().directory];
    for dir in &dirs {
        assert_eq!(replace.clone().within(dir).succeeds().lines(), ["1,5\" disk"]);
    }
    db.execute("UPDATE t SET s = 'a,b'");
    for dir in &dirs {
        replace.clone().within(dir).fails(&["delimiter_in_value", "remove it first"]);
        fs::remove_dir_all(dir.path("out")).unwrap();
        assert_eq!(replace.clone().within(dir).succeeds().lines(), ["1,\"a,b\""]);
    }
    assert_eq!(replace.within(&holding("out", &["part-0.parquet"])).succeeds().lines(), ["1,\"a,b\""]);
}
