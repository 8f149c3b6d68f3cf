//! A target that other commands and programs write to as well.

use std::fs;

use super::*;
use crate::sink::warehouse::harness::Hive;

const BY_QUERY: &str = "--incremental lastmodified --check-column changed --merge-key id -m 1";

/// Beside `t`, the table `u` with the ids 101 to 103.
fn two_tables(engine: Engine) -> Database {
    let db = events(engine);
    db.execute(&create_table(engine).replace("TABLE t", "TABLE u"));
    db.execute("INSERT INTO u SELECT id + 100, 'of u', changed FROM t");
    db
}

/// Joins the text files of `out` into one, as another program would.
fn compact(dir: &Directory, keeps: impl Fn(&str) -> bool) {
    let lines: String = dir.lines("out").iter().filter(|line| keeps(line)).map(|line| format!("{line}\n")).collect();
    for name in dir.data_files("out") {
        fs::remove_file(dir.path("out").join(name)).unwrap();
    }
    dir.write("out/part-00000-c000", lines);
}

#[track_caller]
fn assert_same_lines(db: &Login, run: &Run) {
    assert_eq!(run.lines(), db.import("--table t").succeeds().lines());
}

fn job(db: &Login, dir: &Directory, flags: &str) -> Command {
    db.command(&format!("job --create nightly -- import {{connect}} --target-dir out {flags}")).within(dir).succeeds();
    sqarrow("job --exec nightly").within(dir)
}

#[test]
fn a_merge_neither_replaces_nor_deletes_rows_that_a_plain_import_of_another_table_brought() {
    for name in ["sqarrow", "sqoop"] {
        let (db, dir) = (two_tables(Sqlite), Directory::new());
        let import = |flags: &str| db.import(flags).flags("-m 1").named(name).within(&dir);
        import(MERGE).takes(3);
        import("--table u --append").succeeds();
        // Small files that are written again would be joined.
        for day in [4, 5] {
            db.execute(&update(1, "uno", day));
            assert_eq!(import(MERGE).takes(1).lines().len(), 6);
        }
        import(MERGE).flags("--detect-deletes").fails(&["3 row(s) of another source", "--detect-deletes"]);
        import(MERGE).flags("--detect-deletes --trust-cursor").fails(&["3 row(s) of another source"]);
        db.execute(&insert(102, "of t", 6));
        import(MERGE).fails(&["1 row(s) from another table", "would be replaced"]);

        // The other table's rows are not lost sight of when their file is.
        db.execute("DELETE FROM t WHERE id = 102");
        compact(&dir, |_| true);
        import(MERGE).takes(0);
        import(MERGE).flags("--detect-deletes").fails(&["of another source"]);
        assert_same_lines(&db, &import(MERGE).flags("--detect-deletes --full-refresh").succeeds());
    }
}

#[test]
fn a_first_load_by_another_command_is_merged_into_once_it_is_said_to_be_this_sources() {
    let (db, dir) = (events(Postgres), Directory::new());
    db.import("--query 'SELECT * FROM t WHERE $CONDITIONS' --split-by id -m 3").within(&dir).succeeds();
    let import = db.import(MERGE).within(&dir);
    db.execute(&update(1, "uno", 5));
    import.clone().flags("--last-value 2025-01-04").fails(&["would be replaced", "--trust-cursor"]);
    import.clone().flags("--last-value 2025-01-04 --trust-cursor").takes(1);
    db.execute(&format!("{}; DELETE FROM t WHERE id = 2", update(3, "tres", 6)));
    assert_same_lines(&db, &import.flags("--detect-deletes").takes(1));
}

#[test]
fn a_filtered_merge_removes_only_its_own_rows() {
    let (db, dir) = (events(Postgres), Directory::new());
    let import = |flags: &str| db.import(flags).format(Text).within(&dir);
    let merge = import(MERGE).with("--where", "v <> 'three'");
    merge.takes(2);
    import("--table t --append --where id=3").succeeds();
    db.execute(&[update(1, "three", 4), update(3, "three", 4)].join("; "));
    assert_eq!(pairs(&merge.takes(0).table()), ["2|two", "3|three"]);
    merge.clone().flags("--detect-deletes").fails(&["1 row(s) of another source"]);
    db.execute(&update(3, "tres", 5));
    assert_eq!(pairs(&merge.takes(1).table()), ["2|two", "3|tres"]);
}

#[test]
fn a_merge_leaves_the_partitions_of_other_imports_alone() {
    let (db, hive) = (events(Postgres), Hive::new());
    let import = |flags: &str, part: &str| {
        hive.import(&db, flags).flags("--hive-partition-key part --hive-partition-value").flags(part)
    };
    import("--table t", "snapshot").succeeds();
    import(MERGE, "live").flags("--last-value none").fails(&["3 row(s) from", "partition", "part=snapshot"]);
    import(MERGE, "live").flags("--full-refresh").takes(3);
    db.execute(&update(1, "uno", 4));
    import(MERGE, "live").fails(&["1 row(s) from", "part=snapshot"]);
}

#[test]
fn shards_that_are_given_by_queries_do_not_replace_each_others_rows() {
    for [north, south] in [["t", "u"], ["both_ WHERE v <> 'of u'", "both_ WHERE v = 'of u'"]] {
        let (db, dir) = (two_tables(Sqlite), Directory::new());
        db.execute("CREATE VIEW both_ AS SELECT * FROM t UNION ALL SELECT * FROM u");
        let import = |rows: &str| db.import(BY_QUERY).with("--query", &format!("SELECT * FROM {rows}")).within(&dir);
        import(north).takes(3);
        import(south).flags("--last-value none").takes(3);
        for (rows, table, v, id) in [(north, "t", "new", 101), (south, "u", "of u", 1)] {
            db.execute(&format!("INSERT INTO {table} VALUES ({id}, '{v}', '2025-01-05 00:00:00')"));
            import(rows).fails(&["1 row(s) from", "would be replaced"]);
            db.execute(&format!("DELETE FROM {table} WHERE id = {id}"));
        }
        db.execute(&update(1, "uno", 6));
        assert_eq!(import(north).takes(1).lines().len(), 6);
    }
}

#[test]
fn a_query_with_other_dates_is_no_other_shard() {
    let (db, dir) = (events(Sqlite), Directory::new());
    let night = |day: u8| {
        let query = format!("SELECT * FROM t WHERE changed >= '2025-01-0{day}'");
        db.import(BY_QUERY).with("--query", &query).flags(&format!("--last-value 2025-01-0{day}"))
    };
    night(1).within(&dir).takes(3);
    db.execute(&update(1, "uno", 4));
    assert_same_lines(&db, &night(2).within(&dir).takes(3));
}

#[test]
fn a_merge_does_not_replace_the_rows_of_a_shard_that_appends() {
    let (shards, dir) = ([events(Sqlite), events(Sqlite)], Directory::new());
    shards[1].execute("UPDATE t SET id = id + 100");
    shards[0].import(MERGE).within(&dir).takes(3);
    shards[1].import(APPEND).flags("--last-value none").within(&dir).takes(3);
    shards[0].execute(&insert(101, "intruder", 4));
    shards[0].import(MERGE).within(&dir).fails(&["1 row(s) from", "would be replaced"]);
}

#[test]
fn a_full_refresh_is_guarded_as_any_replace_is() {
    let (db, dir) = (two_tables(Sqlite), Directory::new());
    dir.write("out/dt=1/part-m-00000", "1\n").write("out/dt=2/part-m-00000", "2\n");
    for flags in ["", "--dry-run"] {
        db.import(APPEND).flags("--full-refresh").flags(flags).within(&dir).fails(&["is not replaced", "dt="]);
    }

    let other = events(Sqlite);
    let import =
        |db: &Login, flags: &str| db.command("import {connect} --warehouse-dir lake").flags(flags).within(&dir);
    import(&db, "--table t").succeeds();
    import(&other, APPEND).flags("--full-refresh --dry-run").fails(&["already exists, and holds"]);
    import(&db, APPEND).flags("--full-refresh").takes(3);
}

#[test]
fn a_full_refresh_of_a_new_hive_table_does_not_take_the_files_of_another() {
    let (db, hive, dir) = (two_tables(Sqlite), Hive::new(), Directory::new());
    let import = |flags: &str| hive.import(&db, flags).with("--external-table-dir", &dir.url("t"));
    import("--table u").succeeds();
    import(APPEND).flags("--full-refresh").fails(&["holds the table `u`", "--external-table-dir"]);
}

#[test]
fn a_directory_is_not_written_to_while_it_is_unknown_whether_a_log_governs_it() {
    let (db, dir) = (events(Sqlite), Directory::new());
    dir.write("out/part-m-00000", "9,nine,null\n");
    std::os::unix::fs::symlink("metadata", dir.path("metadata")).unwrap();
    db.import(APPEND).flags("--full-refresh").within(&dir).run().assert_failed(&["metadata"]);
    assert_eq!(dir.lines("out"), ["9,nine,null"]);
}

#[test]
fn a_job_does_not_trust_its_cursor_in_a_target_that_was_replaced() {
    for replace in ["--table t --where id=1", "--query 'SELECT * FROM t WHERE id = 1'", "--table u", ""] {
        for mode in [APPEND, MERGE] {
            let (db, dir) = (two_tables(Sqlite), Directory::new());
            let exec = job(&db, &dir, mode);
            exec.takes(3);
            if replace.is_empty() {
                compact(&dir, |line| line.starts_with('1'));
                remove_state(&dir);
            } else {
                db.import(replace).flags("-m 1 --delete-target-dir").within(&dir).succeeds();
            }
            if mode == APPEND || replace.contains("--query") {
                exec.run().assert_failed(&[if mode == APPEND { "--full-refresh" } else { "would be replaced" }]);
            } else {
                exec.takes(3);
                assert_eq!(dir.lines("out").iter().filter(|line| !line.contains("of u")).count(), 3);
            }
        }
    }
}

#[test]
fn a_merge_makes_good_rows_that_have_left_its_target_in_any_way() {
    let lose_inherited = |_: &Login, dir: &Directory| fs::remove_file(dir.path("out/part-m-00000")).unwrap();
    let lose_in_compaction = |_: &Login, dir: &Directory| compact(dir, |line| !line.starts_with('2'));
    let lose_before_append = |db: &Login, dir: &Directory| {
        fs::remove_file(dir.path("out").join(dir.data_files("out").pop().unwrap())).unwrap();
        db.import("--table t --where id=0 --append").within(dir).succeeds();
    };
    let ways = [&lose_inherited as &dyn Fn(&Login, &Directory), &lose_in_compaction, &lose_before_append];
    for lose in ways {
        let (db, dir) = (events(Postgres), Directory::new());
        db.import("--table t -m 1").within(&dir).succeeds();
        remove_state(&dir);
        let import = db.import(MERGE).within(&dir);
        db.execute(&[insert(4, "four", 5), insert(5, "five", 6)].join("; "));
        import.clone().flags("--last-value 2025-01-04").takes(2);
        lose(&db, &dir);
        assert_same_lines(&db, &import.takes(5));
        compact(&dir, |_| true);
        assert_mentions(&import.takes(0).stderr, &["looked up"]);
        assert!(!import.takes(0).stderr.contains("looked up"));
    }
}

#[test]
fn an_append_repeats_no_row_whatever_has_put_it_in_the_target() {
    let backfill = "--table t --where id=4 --append";
    for (commands, compacts) in [
        (&[backfill, "--table u --append"][..], false),
        (&["--query 'SELECT * FROM t WHERE id = 4' -m 1 --append"], false),
        (&[&format!("{APPEND} --where id=4 --last-value none")], false),
        (&[backfill, "--table u --append"], true),
    ] {
        let (db, dir) = (two_tables(Sqlite), Directory::new());
        let import = db.import(APPEND).within(&dir);
        import.takes(3);
        db.execute(&insert(4, "four", 4));
        for flags in commands {
            db.import(flags).within(&dir).succeeds();
        }
        compacts.then(|| compact(&dir, |_| true));
        import.fails(&["1 of the new rows already"]);
    }

    let (db, dir) = (events(Sqlite), Directory::new());
    let import = db.import(APPEND).within(&dir);
    import.takes(3);
    compact(&dir, |_| true);
    db.execute(&insert(4, "four", 4));
    assert_same_lines(&db, &import.takes(1));
    db.execute(&insert(5, "five", 5));
    db.import("--table t --where id=5 --append").within(&dir).succeeds();
    db.execute(&update(5, "updated", 5));
    import.clone().fails(&["1 of the new rows already", "--merge-key"]);
    assert_same_lines(&db, &import.flags("--merge-key id").succeeds());
}

#[test]
fn a_first_increment_repeats_no_row_of_a_plain_import() {
    let query = "--query 'SELECT * FROM t WHERE $CONDITIONS' -m 1";
    for (name, first) in [("sqarrow", query), ("sqarrow", "--table t"), ("sqoop", query)] {
        let (db, dir) = (events(Sqlite), Directory::new());
        db.import(first).named(name).within(&dir).succeeds();
        db.execute(&insert(4, "four", 4));
        let import = db.import(query).flags("--incremental append --check-column id").named(name).within(&dir);
        import.clone().flags("--last-value 1").fails(&["2 of these rows", "repeated"]);
        import.clone().fails(&["--last-value", "--full-refresh"][usize::from(name == "sqoop")..]);
        assert_eq!(import.flags("--last-value 3").takes(1).lines().len(), 4);
    }
}

#[test]
fn an_earlier_night_of_a_job_is_not_given_the_rows_of_later_ones() {
    let (db, dir) = (events(Sqlite), Directory::new());
    let _ = job(&db, &dir, &format!("{APPEND} --columns id"));
    let night = |rest: &str| sqarrow(&format!("job --exec nightly -- --target-dir {rest}")).within(&dir);
    night("first").takes(3);
    db.execute(&insert(4, "four", 4));
    night("second").takes(1);
    night("second").takes(0);
    night("first").run().assert_failed(&["gone on to 4", "--last-value '3'"]);
    assert_eq!(dir.lines("first"), ["1", "2", "3"]);
    night("first --last-value 3").takes(1);
}

#[test]
fn a_job_goes_on_from_the_cursor_of_a_target_that_was_restored() {
    let (db, dir) = (events(Sqlite), Directory::new());
    let exec = job(&db, &dir, &format!("{APPEND} --columns id"));
    exec.takes(3);
    let backup = dir.contents();
    db.execute(&insert(4, "four", 4));
    exec.takes(1);
    fs::remove_dir_all(dir.path("out")).unwrap();
    for (name, content) in backup.into_iter().filter(|(name, _)| name.starts_with("out/")) {
        dir.write(&name, content.unwrap_or_default());
    }
    exec.takes(1);
    assert_eq!(dir.lines("out"), ["1", "2", "3", "4"]);
}

#[test]
fn a_row_that_lost_its_check_value_before_the_first_increment_is_not_doubled() {
    for rows in ["--table t", "--query 'SELECT * FROM t' -m 1"] {
        let (db, dir) = (events(Sqlite), Directory::new());
        db.import(rows).within(&dir).succeeds();
        let import = db.import(rows).flags("--incremental append --check-column changed --last-value 2025-01-03");
        let import = import.within(&dir);
        db.execute("UPDATE t SET changed = NULL WHERE id = 1");
        import.clone().fails(&["1 of its rows", "no value in `changed`"]);
        db.execute(&format!("{}; INSERT INTO t VALUES (7, 'never', NULL)", update(1, "one", 1)));
        assert_same_lines(&db, &import.takes(1));
    }
}
