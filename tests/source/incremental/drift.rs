//! A command or a source that changes behind the cursor, and `--full-refresh`.

use super::*;

const MASK: &str = "--transform 'SELECT * REPLACE (md5(v) AS v) FROM source'";

#[test]
fn a_changed_command_is_refused_until_a_full_refresh() {
    let db = events(Sqlite);
    for (before, after, fact) in [
        ("", MASK, "--transform is added"),
        (MASK, "", "--transform is left out"),
        (MASK, &MASK.replace("md5", "upper"), "--transform has changed"),
        ("--columns id,v", "--columns id,v,changed", "--columns has changed"),
        ("", "--map-column-java v=String", "--map-column-java is added"),
        ("--where 'id > 1'", "--where 'id > 0'", "no cursor"),
        ("--where \"v <> 'a b'\"", "--where \"v <> 'a  b'\"", "--where has changed"),
    ] {
        for (mode, name) in [(APPEND, "sqoop"), (MERGE, "sqarrow")] {
            let import = nightly(db.import(mode).named(name).format(Avro));
            import.clone().flags(before).succeeds();
            let import = import.flags(after);
            import.clone().fails(&[fact, "--full-refresh"]);
            import.clone().flags("--full-refresh").takes(3);
            let full = db.import("--table t").flags(after).named(name).format(Avro).succeeds();
            assert_eq!(import.takes(0).table().lines(), full.table().lines());
        }
    }
}

#[test]
fn sql_that_is_only_laid_out_anew_and_the_time_of_loading_are_no_change() {
    let db = events(Postgres);
    let import = nightly(db.import(APPEND).format(Parquet));
    import.clone().with("--transform", "SELECT id, v, now() AS loaded FROM source").takes(3);
    db.execute(&insert(4, "four", 4));
    let laid_out = "SELECT id, v, -- as they are\n    now() AS loaded\nFROM source;\n";
    assert_mirrors(&db, &import.with("--transform", laid_out).takes(1));

    let import = db.import("--incremental append --check-column id");
    let import = nightly(import.with("--query", "SELECT id, v, clock_timestamp()::text AS loaded FROM t"));
    import.takes(4);
    import.takes(0);
}

#[test]
fn a_lookup_may_grow_but_old_rows_never_keep_what_it_no_longer_says() {
    for mode in [APPEND, MERGE] {
        let db = events(Postgres);
        let dir = Directory::new();
        let import = db.import(mode).flags("--lookup names=names.csv").format(Parquet).within(&dir);
        let import = import.with("--transform", "SELECT id, word FROM source LEFT JOIN names USING (v)");
        dir.write("names.csv", "v,word\none,uno\ntwo,dos\n");
        import.takes(3);
        dir.write("names.csv", "v,word\ntwo,dos\none,uno\nfour,cuatro\n");
        db.execute(&insert(4, "four", 4));
        assert_eq!(import.clone().succeeds().table().lines(), ["1|uno", "2|dos", "3|<NULL>", "4|cuatro"]);

        dir.write("names.csv", "v,word\none,eins\ntwo,dos\nthree,tres\nfour,cuatro\n");
        if mode == APPEND {
            import.clone().fails(&["lookup", "2 old row(s)", "--full-refresh"]);
        }
        let run = import.flags(if mode == APPEND { "--full-refresh" } else { "" }).succeeds();
        assert_eq!(run.table().lines(), ["1|eins", "2|dos", "3|tres", "4|cuatro"]);
    }
}

#[test]
fn rows_that_a_transform_admits_by_the_clock_are_not_left_behind_the_cursor() {
    for mode in [APPEND, MERGE] {
        let db = events(Postgres);
        db.execute("ALTER TABLE t ADD due timestamptz DEFAULT '2000-01-01'");
        let import = db.import(mode).with("--transform", "SELECT id, v FROM source WHERE due < now()");
        let import = nightly(import.format(Text));
        import.takes(3);
        assert_mentions(&import.clone().succeeds().stderr, &["by the clock"]);
    }
}

#[test]
fn a_source_that_was_emptied_or_dropped_and_filled_again_stops_an_append() {
    for (engine, emptying) in [
        (Postgres, "TRUNCATE t RESTART IDENTITY".to_owned()),
        (MySql, format!("DROP TABLE t; {}", create_table(MySql))),
        (Sqlite, "DELETE FROM t".to_owned()),
    ] {
        // The new ids stay below the cursor, reach it, or pass it.
        for rows in [1, 3, 5] {
            let db = events(engine);
            let import = nightly(db.import(APPEND).format(Text));
            import.takes(3);
            db.execute(&format!(
                "{emptying}; {}",
                Vec::from_iter((1..=rows).map(|id| insert(id, "new", 9))).join("; ")
            ));
            import.clone().fails(&["filled again", "--full-refresh"]);
            import.clone().flags("--full-refresh").takes(rows);
            db.execute(&insert(rows + 1, "next", 9));
            assert_mirrors(&db, &import.takes(1));
        }
    }
}

#[test]
fn so_does_one_that_starts_again_below_all_its_old_ids_or_after_a_run_has_found_it_empty() {
    for runs_between in [false, true] {
        let db = events(Postgres);
        db.execute("UPDATE t SET id = id + 100");
        let import = nightly(db.import(APPEND));
        import.takes(3);
        db.execute("TRUNCATE t");
        runs_between.then(|| import.takes(0));
        db.execute(&insert(1, "new", 9));
        import.fails(&["below the cursor", "--full-refresh"]);
    }
}

#[test]
fn a_merge_reads_all_rows_again_once_after_a_change_below_the_cursor() {
    for change in [
        insert(9, "backdated", 1),
        // The update takes a row from the count that the insert adds one to.
        format!("{}; {}", insert(9, "backdated", 1), update(2, "dos", 5)),
        "UPDATE t SET v = 'in silence' WHERE id = 1".to_owned(),
    ] {
        let db = events(MariaDb);
        let import = nightly(db.import(MERGE).format(Parquet));
        import.takes(3);
        db.execute(&change);
        let run = import.clone().succeeds();
        assert_mentions(&run.warning_text(), &["all rows are read again"]);
        assert_mirrors(&db, &run);
        import.takes(0);
    }
}

#[test]
fn a_merge_makes_good_a_file_that_has_left_its_target() {
    let db = many_events(100);
    let import = nightly(db.import(MERGE).flags("--split-strategy even -m 2").format(Text));
    let first = import.takes(100);
    std::fs::remove_file(first.directory.path("out").join(&first.files()[0])).unwrap();
    assert_mirrors(&db, &import.succeeds());
}

#[test]
fn validation_finds_an_old_row_that_the_target_lacks_though_others_were_deleted() {
    for flags in ["", MASK, "--columns v"] {
        let db = events(Postgres);
        let import = nightly(db.import(MODIFIED).flags(flags).flags("--trust-cursor").format(Parquet));
        import.takes(3);
        // With no key in the target there are only counts to go by.
        let delete = if flags == "--columns v" { "" } else { "DELETE FROM t WHERE id = 2" };
        db.execute(&format!("{}; {delete}", insert(9, "backdated", 1)));
        let run = import.clone().flags("--validate").fails(&["validation failed", "--full-refresh"]);
        assert!(!run.stderr.contains("successfully validated"));
        import.clone().flags("--validate --full-refresh").succeeds();
        assert_mentions(&import.flags("--validate").takes(0).stderr, &["successfully validated"]);
    }
}

#[test]
fn a_merge_does_not_join_versions_that_an_append_has_kept() {
    let (db, dir) = (events(Sqlite), Directory::new());
    db.import(MODIFIED).within(&dir).takes(3);
    db.execute(&update(1, "uno", 4));
    db.import(MODIFIED).within(&dir).takes(1);
    db.import(MERGE).within(&dir).fails(&["each version", "--full-refresh"]);
}

#[test]
fn a_full_refresh_that_fails_leaves_the_old_rows_and_cursor() {
    let db = events(Postgres);
    let import = nightly(db.import(APPEND).format(Parquet));
    import.takes(3);
    db.execute("INSERT INTO t VALUES (4, 'four', 'infinity')");
    import.clone().flags("--full-refresh").fails(&["changed"]);
    import.clone().flags("--full-refresh --last-value 2").fails(&["--full-refresh", "--last-value"]);
    db.execute(&update(4, "four", 4));
    assert_mirrors(&db, &import.takes(1));
}

#[test]
fn updates_of_all_rows_do_not_stop_an_append() {
    for (engine, name) in ENGINES.into_iter().zip(["sqoop", "sqarrow", "sqarrow", "sqoop"]) {
        let db = events(engine);
        db.execute("ALTER TABLE t ADD c int");
        let import = nightly(db.import(APPEND).named(name).format(Text));
        import.takes(3);
        db.execute(&format!("UPDATE t SET v = 'done', c = 5; {}", insert(4, "four", 4)));
        import.takes(1);
    }
    // With no column left as it was, only the table's storage tells.
    for engine in [Postgres, MySql, MariaDb] {
        let db = events(engine);
        let import = nightly(db.import(APPEND).format(Text));
        import.takes(3);
        db.execute(&format!("UPDATE t SET v = 'done', changed = '2025-02-01'; {}", insert(4, "four", 4)));
        import.takes(1);
        db.execute(&format!("TRUNCATE t; {}", insert(4, "new", 4)));
        import.fails(&["filled again"]);
    }
}

#[test]
fn a_column_that_is_only_named_like_the_clock_hides_no_refill() {
    let db = events(Sqlite);
    let query = "SELECT id, v AS current_balance FROM t";
    let import = nightly(db.import("--incremental append --check-column id").with("--query", query));
    import.takes(3);
    db.execute(&format!("DELETE FROM t; {}", Vec::from_iter((1..=4).map(|id| insert(id, "new", 9))).join("; ")));
    import.fails(&["filled again"]);
}

#[test]
fn a_delete_hides_no_late_row() {
    for engine in ENGINES {
        for mode in [APPEND, MODIFIED, MERGE, &format!("{MERGE} --detect-deletes")] {
            let db = events(engine);
            db.execute(&[insert(5, "five", 5), insert(6, "six", 6), insert(7, "seven", 7)].join("; "));
            let import = nightly(db.import(mode).flags("--lookback 0").format(Parquet));
            import.takes(6);
            db.execute("DELETE FROM t WHERE id = 2");
            import.takes(0);
            db.execute(&format!("DELETE FROM t WHERE id = 3; {}", insert(4, "late", 4)));
            if mode.contains("--merge-key") {
                assert!(pairs(&import.succeeds().table()).contains(&"4|late".to_owned()));
            } else {
                import.fails(&["1 row(s) have appeared below the cursor", "--full-refresh"]);
            }
        }
    }
}

#[test]
fn on_postgresql_a_delete_costs_no_comparison_unless_old_rows_were_written() {
    let db = many_events(200);
    // A transaction that another test holds open would make the first rows count as written since.
    let written: u64 = db.lines("SELECT txid_current()")[0].parse().unwrap();
    while db.lines(&format!("SELECT txid_snapshot_xmin(txid_current_snapshot()) > {written}")) != ["t"] {
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    let import = nightly(db.import(APPEND).format(Parquet));
    import.takes(200);
    db.execute("DELETE FROM t WHERE id = 20");
    assert!(!import.takes(0).stderr.contains("looked up"));
    db.execute("DELETE FROM t WHERE id = 30; UPDATE t SET v = 'new' WHERE id = 100");
    assert_mentions(&import.takes(0).stderr, &["looked up"]);
}

#[test]
fn a_renamed_enum_value_reaches_the_old_rows_and_a_new_one_is_no_change() {
    let db = events(Postgres);
    db.execute("CREATE TYPE word AS ENUM ('one', 'two', 'three'); ALTER TABLE t ALTER v TYPE word USING v::word");
    // Beyond the rows that are hashed at either end.
    db.execute("UPDATE t SET id = id + 100; INSERT INTO t SELECT n, 'one', '2024-01-01' FROM generate_series(1, 200) n ON CONFLICT DO NOTHING");
    let [append, merge] = [APPEND, MERGE].map(|mode| nightly(db.import(mode).format(Parquet)));
    append.takes(200);
    merge.takes(200);
    db.execute("ALTER TYPE word ADD VALUE 'four'");
    append.takes(0);
    merge.takes(0);
    db.execute("ALTER TYPE word RENAME VALUE 'two' TO 'deux'");
    append.fails(&["enum", "--full-refresh"]);
    assert_mirrors(&db, &merge.succeeds());
}

#[test]
fn an_update_hides_no_backdated_or_newly_admitted_row_and_alone_costs_no_comparison() {
    let db = many_events(200);
    let import = nightly(db.import(MODIFIED).format(Text));
    import.takes(200);
    db.execute(&update(50, "new", 1));
    assert!(!import.takes(1).stderr.contains("looked up"));
    db.execute(&format!("{}; INSERT INTO t VALUES (201, 'late', '2024-01-01 00:01:00')", update(51, "new", 2)));
    import.fails(&["1 row(s) have appeared"]);

    let import = nightly(db.import(APPEND).with("--where", "v = 'old'").format(Text));
    import.takes(198);
    db.execute("UPDATE t SET v = 'old' WHERE id = 50; UPDATE t SET v = 'done' WHERE id = 60");
    import.clone().fails(&["1 row(s) have appeared"]);
    // A difference that was accepted does not stop a later run.
    import.clone().flags("--trust-cursor").takes(0);
    import.takes(0);
    db.execute("DELETE FROM t WHERE id = 70");
    import.takes(0);
}

#[test]
fn a_deleted_row_hides_no_repeated_merge_key() {
    for runs_between in [false, true] {
        let db = events(Postgres);
        db.execute(&insert(4, "four", 4));
        let import = nightly(db.import("--table t --incremental lastmodified --check-column changed --merge-key v"));
        import.takes(4);
        db.execute("DELETE FROM t WHERE id = 2");
        runs_between.then(|| import.takes(0));
        db.execute(&insert(5, "three", 5));
        import.fails(&["(v)", "not unique"]);
    }
}

#[test]
fn a_merged_row_that_is_updated_out_of_the_filter_leaves() {
    for (engine, format) in ENGINES.into_iter().zip(ALL_FORMATS) {
        let db = events(engine);
        let import = nightly(db.import(MERGE).with("--where", "v <> 'gone'").flags("--validate").format(format));
        import.takes(3);
        db.execute(&format!("{}; UPDATE t SET v = NULL, changed = '2025-01-05' WHERE id = 2", update(1, "gone", 4)));
        assert_eq!(pairs(&import.takes(0).table()), ["3|three"]);
        db.execute(&update(1, "back", 6));
        assert_eq!(pairs(&import.takes(1).table()), ["1|back", "3|three"]);
    }
}

#[test]
fn files_that_were_taken_from_an_append_fail_neither_validation_nor_a_purge() {
    let db = events(Postgres);
    let import = nightly(db.import(APPEND).flags("--validate").format(Parquet));
    let first = import.takes(3);
    let old = first.directory.path("out").join(&first.files()[0]);
    db.execute(&insert(4, "four", 4));
    import.takes(1);
    std::fs::remove_file(old).unwrap();
    for id in [5, 6] {
        db.execute(&format!("{}; DELETE FROM t WHERE id = {}", insert(id, "next", 5), id - 3));
        import.takes(1);
    }
}

#[test]
fn validation_of_a_merge_finds_an_update_that_kept_its_time() {
    let db = many_events(200);
    // Without a filter, the merge would find it by itself.
    let import = nightly(db.import(MERGE).flags("--validate --where id>0").format(Parquet));
    import.takes(200);
    import.takes(0);
    db.execute("UPDATE t SET v = 'in silence' WHERE id = 50");
    import.fails(&["validation failed", "--full-refresh"]);
}

#[test]
fn the_time_of_loading_does_not_make_a_keyless_row_another() {
    let db = Database::new(Postgres, "CREATE TABLE t (d date, v int); INSERT INTO t VALUES (current_date, 1)");
    let import = db.import("--incremental append --check-column d").with("--query", "SELECT *, now() AS loaded FROM t");
    let import = nightly(import.format(Text));
    import.takes(1);
    db.execute("INSERT INTO t VALUES (current_date, 2)");
    assert_eq!(import.takes(1).table().rows.len(), 2);
}

#[test]
fn the_cursor_does_not_pass_rows_that_a_boundary_query_leaves_out() {
    let db = events(Postgres);
    let import = nightly(db.import(APPEND).flags("--split-by id").format(Text));
    import.clone().with("--boundary-query", "SELECT 1, 2").fails(&["1 row(s)", "--boundary-query"]);
    let import = import.with("--boundary-query", "SELECT min(id), max(id) FROM t").flags("--validate");
    import.takes(3);
    db.execute(&insert(4, "four", 4));
    assert_mentions(&import.takes(1).stderr, &["4 of the source's 4 rows"]);
}
