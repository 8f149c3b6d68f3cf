//! `--merge-key`.

use super::*;

#[test]
fn changed_rows_replace_their_old_copies_on_each_database_and_in_each_format() {
    for (engine, format) in ENGINES.into_iter().zip([Csv, Text, Avro, Parquet]) {
        let db = events(engine);
        let import = nightly(db.import(MERGE).format(format));
        import.takes(3);
        db.execute(&format!("{}; {}; DELETE FROM t WHERE id = 1", update(2, "a,\"b\"\nc", 4), insert(4, "four", 4)));
        let run = import.takes(2);
        assert_eq!(pairs(&run.table()), ["1|one", "2|a,\"b\"\nc", "3|three", "4|four"]);
        assert_eq!([&run.report["increment"]["rows_replaced"], &run.report["increment"]["rows_deleted"]], [1, 0]);
        assert_mentions(&sqarrow("inspect out").within(&run.directory).succeeds().stdout, &["Rows: 4"]);
    }
}

#[test]
fn files_that_no_changed_key_touches_keep_their_name_and_bytes() {
    for format in FORMATS {
        let db = many_events(1000);
        let import = nightly(db.import(MERGE).flags("--split-strategy even --split-limit 100").format(format));
        let before = data(&import.takes(1000).directory);
        assert!(before.len() >= 10);
        db.execute(&[update(50, "new", 1), update(950, "new", 1)].join("; "));
        let run = import.takes(2);
        assert_mirrors(&db, &run);
        let after = data(&run.directory);
        assert_eq!(before.iter().filter(|(name, bytes)| after.get(*name) != Some(bytes)).count(), 2);
        assert_eq!(run.report["increment"]["files_rewritten"], 2);

        let manifest = run.directory.json(&format!("out/{MANIFEST}"));
        let files = manifest["files"].as_array().unwrap();
        assert_eq!(sorted(files.iter().map(|file| file["path"].as_str().unwrap())), run.files());
        for file in files {
            assert_eq!(file["crc32"], crc32(&run.directory.path("out").join(file["path"].as_str().unwrap())));
        }
    }
}

#[test]
fn as_sqoop_a_merge_leaves_one_file() {
    for (format, file) in [(Text, "part-r-00000"), (Avro, "part-r-00000.avro")] {
        let db = events(MariaDb);
        let import = nightly(db.import(MERGE).like_sqoop().format(format));
        let first = import.takes(3);
        db.execute(&update(1, "uno", 4));
        let run = import.with("--last-value", printed_last_value(&first)).takes(1);
        assert_eq!(run.directory.names("out"), ["_SUCCESS", file]);
        assert_mirrors(&db, &run);
    }
}

#[test]
fn a_composite_key_is_matched_column_by_column() {
    for format in FORMATS {
        let db = Database::new(
            Postgres,
            "CREATE TABLE t (a text, b text, n int, changed date, UNIQUE (a, b));
             INSERT INTO t VALUES ('x', 'yz', 1, '2025-01-01'), ('xy', 'z', 2, '2025-01-01'),
                 ('x', 'YZ', 3, '2025-01-01'), ('x', '', 4, '2025-01-01'), ('x', NULL, 5, '2025-01-01')",
        );
        let import = db.import("--table t --incremental lastmodified --check-column changed --merge-key a,b");
        let import = nightly(import.flags("--columns a,b,n").format(format));
        import.takes(5);
        db.execute("UPDATE t SET n = -n, changed = '2025-01-02' WHERE n IN (1, 5)");
        assert_eq!(import.takes(2).table().lines(), ["xy|z|2", "x|<NULL>|-5", "x|YZ|3", "x|yz|-1", "x||4"]);
    }
}

#[test]
fn rows_that_a_merge_only_copies_keep_every_value() {
    let db = Database::new(
        Postgres,
        r"CREATE TABLE t (id int PRIMARY KEY, changed timestamp, d numeric(30,14), f float8, r real, b bytea,
              at timestamptz, day date, clock time, ok boolean, list int[], u uuid, s text);
          INSERT INTO t SELECT n, '2025-01-01', -1.00000000000001, 'NaN', 0.1, '\x00ff', '1969-12-31 23:59:59.5Z',
              '0001-01-01', '23:59:59', true, '{1,NULL}', md5('u')::uuid, 'é🥄' FROM generate_series(1, 2) AS n;
          INSERT INTO t (id, changed) VALUES (3, '2025-01-01')",
    );
    let variants = ["--types native", "--types sqoop --time-zone Asia/Tokyo", "--types hive"];
    let cases = FORMATS.into_iter().flat_map(|format| variants.map(|flags| (format, flags)));
    for (day, (format, flags)) in (2..).zip(cases) {
        let import = nightly(db.import(MERGE).flags(flags).flags("-m 1").format(format));
        import.takes(3);
        db.execute(&format!("UPDATE t SET changed = '2025-01-{day:02}' WHERE id = 1"));
        let [merged, whole] = [import.takes(1), db.import("--table t").flags(flags).format(format).succeeds()];
        assert_eq!((merged.table().types, merged.table().lines()), (whole.table().types, whole.table().lines()));
    }
}

#[test]
fn compressed_and_escaped_text_is_merged() {
    let db = events(Postgres);
    db.execute(&update(1, "a,b", 1));
    let import = nightly(db.import(MERGE).flags(r"--columns id,v --escaped-by \\ -z -m 1"));
    import.takes(3);
    db.execute(&update(2, "dos", 4));
    let files = import.takes(1).directory;
    let query = format!(
        "FROM read_csv('{}/part*.gz', header = false, sep = ';', escape = '', columns = {{'line': 'text'}}) ORDER BY 1",
        files.path("out").display()
    );
    assert_eq!(duckdb(&query), [r"1,a\,b", "2,dos", "3,three"]);
}

#[test]
fn a_row_that_changes_partition_leaves_the_old_one() {
    for format in FORMATS {
        let db = events(Postgres);
        let import = nightly(db.import(MERGE).flags("--partition-by v").format(format));
        import.takes(3);
        db.execute(&update(1, "two", 4));
        let run = import.takes(1);
        assert_eq!(sorted(run.directory.table("out/v=two", format).column(0)), ["1", "2"]);
        assert_each_once(&run.table(), 3);
    }
}

#[test]
fn a_partition_column_can_be_part_of_the_key() {
    let db = events(Postgres);
    db.execute(&format!("ALTER TABLE t DROP CONSTRAINT t_pkey; {}", insert(1, "a/b", 1)));
    let import = db.import("--table t --incremental lastmodified --check-column changed --merge-key v,id");
    let import = nightly(import.flags("--partition-by v"));
    import.takes(4);
    db.execute("UPDATE t SET changed = '2025-01-04' WHERE v = 'a/b'");
    let dir = import.takes(1).directory;
    assert_eq!(dir.lines("out/v=one"), ["1,2025-01-01 00:00:00.0"]);
    assert_eq!(dir.lines("out/v=a%2Fb"), ["1,2025-01-04 00:00:00.0"]);
}

#[test]
fn a_row_that_no_longer_passes_the_transforms_filter_is_removed() {
    let db = events(Postgres);
    let transform = "SELECT id AS number, upper(v) AS loud FROM source WHERE v <> 'hidden'";
    let import = nightly(db.import(MERGE).with("--transform", transform).format(Parquet));
    import.takes(3);
    db.execute(&update(1, "hidden", 4));
    assert_eq!(import.clone().succeeds().table().lines(), ["2|TWO", "3|THREE"]);
    db.execute(&[update(1, "back", 5), update(2, "dos", 5)].join("; "));
    assert_eq!(import.takes(2).table().lines(), ["1|BACK", "2|DOS", "3|THREE"]);
}

#[test]
fn a_key_that_does_not_reach_the_target_unchanged_is_refused() {
    let db = events(Sqlite);
    for transform in ["SELECT v FROM source", "SELECT id + 1 AS id, v FROM source"] {
        db.import(MERGE).with("--transform", transform).fails(&["id", "key"]);
    }
    db.import("--table t --incremental lastmodified --check-column changed --merge-key nosuch").fails(&["nosuch"]);
}

#[test]
fn a_key_that_repeats_fails_the_run_and_leaves_the_old_data_and_cursor() {
    let db = events(Postgres);
    let import = db.import("--table t --incremental lastmodified --check-column changed --merge-key v");
    let import = nightly(import.format(Parquet));
    import.takes(3);
    db.execute(&[insert(4, "twin", 4), insert(5, "twin", 5)].join("; "));
    import.clone().fails(&["(v)", "not unique"]);
    db.execute("DELETE FROM t WHERE id = 5");
    assert_mirrors(&db, &import.takes(1));
}

#[test]
fn a_damaged_file_fails_the_merge_and_leaves_the_old_data_and_cursor() {
    let db = events(Postgres);
    let import = nightly(db.import(MERGE).flags("-m 1").format(Parquet));
    let dir = import.takes(3).directory;
    let (name, bytes) = data(&dir).pop_first().unwrap();
    db.execute(&update(1, "uno", 4));
    dir.write(&format!("out/{name}"), &bytes[..bytes.len() / 2]);
    import.clone().fails(&[&name]);
    dir.write(&format!("out/{name}"), bytes);
    assert_mirrors(&db, &import.takes(1));
}

#[test]
fn a_merge_that_is_killed_at_any_step_is_made_good_by_the_next_run() {
    let (db, dir) = (many_events(200), Directory::new());
    let import = db.import(MERGE).flags("--split-strategy even --split-limit 5").format(Text).within(&dir);
    import.takes(200);
    for (day, sign) in (1..).zip(["lock", "part-", "intent", "old-"]) {
        db.execute(&format!("UPDATE t SET v = '{sign}', changed = '2025-01-0{day}' WHERE id % 4 = {day} - 1"));
        kill_at(sign, &import, &dir);
        assert_mirrors(&db, &import.clone().succeeds());
    }
}

#[test]
fn a_directory_that_sqoop_wrote_is_taken_over() {
    let (db, dir) = (events(Postgres), Directory::new());
    dir.write("out/part-m-00000", "1,one,2025-01-01 00:00:00.0\n2,two,2025-01-02 00:00:00.0\n");
    dir.write("out/part-m-00001", "3,three,2025-01-03 00:00:00.0\n").write("out/.part-m-00000.crc", "crc");
    db.execute(&update(1, "uno", 5));
    let import = db.import(MERGE).within(&dir);
    import.clone().fails(&["--last-value"]);
    import.clone().flags("--last-value 2025-01-04").takes(1);
    // Hadoop would check a new file of that name against the old sum.
    assert!(!dir.path("out/.part-m-00000.crc").exists() || !dir.path("out/part-m-00000").exists());
    db.execute(&update(3, "tres", 6));
    assert_eq!(
        import.takes(1).lines(),
        ["1,uno,2025-01-05 00:00:00.0", "2,two,2025-01-02 00:00:00.0", "3,tres,2025-01-06 00:00:00.0"]
    );
}

#[test]
fn avro_and_parquet_without_a_manifest_are_taken_over_under_sqoops_types() {
    for format in [Avro, Parquet] {
        let db = events(Postgres);
        let dir = db.import("--table t").like_sqoop().format(format).succeeds().directory;
        remove_state(&dir);
        db.execute(&update(1, "uno", 5));
        let import = db.import(MERGE).flags("--last-value 2025-01-04").format(format).within(&dir);
        import.clone().fails(&["changed"]);
        assert_eq!(
            import.flags("--types sqoop").takes(1).table().lines(),
            ["1|uno|1736035200000", "2|two|1735776000000", "3|three|1735862400000"]
        );
    }
}

#[test]
fn a_merge_and_its_cursor_work_on_hdfs() {
    let (db, hdfs) = (events(Postgres), Hdfs::new());
    let import = hdfs.targeting("out", db.import(MERGE).flags("--detect-deletes --validate").format(Parquet));
    import.takes(3);
    db.execute(&format!("{}; {}; DELETE FROM t WHERE id = 1", update(2, "dos", 4), insert(4, "tied", 3)));
    import.takes(2);
    let copy = hdfs.download();
    assert_eq!(pairs(&copy.table("out", Parquet)), ["2|dos", "3|three", "4|tied"]);
    copy.assert_tidy();
}

#[test]
fn a_merge_of_more_keys_than_fit_in_memory_stays_within_the_limit() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t AS SELECT repeat(md5(n::text), 16) AS id, n,
             timestamp '2024-01-01' + n * interval '1s' AS changed
         FROM generate_series(1, 200000) AS n",
    );
    let import = nightly(db.import(MERGE).flags("--memory-limit 64M -m 1").format(Parquet));
    import.takes(200_000);
    db.execute("UPDATE t SET n = -n, changed = changed + interval '1 year' WHERE n > 1000");
    let run = import.takes(199_000);
    let sums = "SELECT count(*), count(DISTINCT id), sum(n) FROM";
    assert_eq!(
        duckdb(&format!("{sums} '{}/*.parquet'", run.directory.path("out").display())),
        db.lines(&format!("{sums} t"))
    );
    assert!(run.peak_memory < 128 << 20, "it took {} MiB", run.peak_memory >> 20);
}

#[test]
fn updates_cost_no_search_for_keys_that_start_with_an_integer_and_hide_no_late_row() {
    for engine in SERVERS {
        let db = Database::new(
            engine,
            "CREATE TABLE t (id int, line int, changed date, PRIMARY KEY (id, line));
             INSERT INTO t VALUES (1, 1, '2020-01-01'), (1, 2, '2020-01-01'), (2, 1, '2025-01-01')",
        );
        let flags = "--table t --incremental lastmodified --check-column changed --merge-key id,line";
        let import = nightly(db.import(flags));
        import.takes(3);
        db.execute("UPDATE t SET changed = '2025-01-02' WHERE line = 2; INSERT INTO t VALUES (3, 1, '2025-01-02')");
        assert!(!import.takes(2).stderr.contains("looked up"));
        db.execute("DELETE FROM t WHERE id = 1 AND line = 1; INSERT INTO t VALUES (1, 3, '2020-01-01')");
        assert!(import.succeeds().lines().contains(&"1,3,2020-01-01".to_owned()));
    }
}
