//! `export --resume`.

use super::harness::*;

const PROGRESS: &str = "sqarrow_export_progress";

fn export(db: &Login, dir: &Directory, flags: &str) -> Command {
    db.export(dir, flags).flags("--resume").generic(SMALL_TRANSACTIONS)
}

/// Kills a slow export of some thousand records once it has committed more of them. Returns how many the table has.
fn kill_midway(db: &Login, dir: &Directory, flags: &str) -> usize {
    let (wire, before) = (Tripwire::new(), db.count("t"));
    let mut slow = export(&wire.before(db), dir, flags).flags("--max-rows-per-second 200").begin();
    slow.wait_until("rows are committed", || db.count("t") > before);
    slow.running.kill();
    wire.wait_until_quiet();
    db.count("t")
}

#[test]
fn after_crashes_the_same_command_loads_each_record_once_with_any_number_of_writers() {
    let dir = Directory::new();
    dir.write("in/a", records(1..=1250)).write("in/b", records(1251..=1300)).write("in/c", records(1301..=3000));
    side_by_side(ENGINES, |engine| {
        let db = Database::new(engine, KEYLESS);
        kill_midway(&db, &dir, "-m 3");
        let loaded = kill_midway(&db, &dir, "-m 1 --direct");
        let run = export(&db, &dir, "-m 2 --validate").loads(3000 - loaded);
        assert_eq!(run.figure("resumed_rows"), loaded as u64);
        assert_mentions(&run.stderr, &[&format!("{loaded} records are already committed")]);
        assert!(db.ids() == Vec::from_iter(1..=3000));
        assert_eq!(db.count(PROGRESS), 1);
    });
}

#[test]
fn each_format_is_resumed_in_the_middle_of_a_file() {
    let source = numbered(Sqlite, 3000);
    side_by_side(["--as-parquetfile", "--as-avrodatafile", "--as-csv", "--compress"], |format| {
        let dir = source.imported(&format!("--table t -m 2 --split-strategy even {format}"));
        let db = Database::new(Postgres, "CREATE TABLE t (id int, pad text)");
        let loaded = kill_midway(&db, &dir, "-m 2");
        export(&db, &dir, "").loads(3000 - loaded);
        assert!(db.ids() == Vec::from_iter(1..=3000));
    });
}

#[test]
fn a_rerun_after_success_loads_nothing_but_other_files_or_tables_are_a_new_export() {
    side_by_side([Postgres, MySql, Sqlite], |engine| {
        let db = Database::new(engine, &format!("{KEYLESS}; {}", KEYLESS.replace(" t ", " other ")));
        let dir = input(records(1..=250));
        export(&db, &dir, "").loads(250);
        assert_mentions(&export(&db, &dir, "").loads(0).warning_text(), &["already exported", "DELETE"]);
        export(&db, &dir, "--table other").loads(250);
        dir.write("in/part", records(251..=400));
        export(&db, &dir, "").loads(150);
        assert_eq!(db.ids(), Vec::from_iter(1..=400));
    });
}

#[test]
fn changed_files_or_settings_are_refused_with_the_difference_and_a_way_to_start_again() {
    side_by_side([Postgres, MariaDb, Sqlite], |engine| {
        let (db, dir) = (Database::new(engine, KEYLESS), input(records(1..=3000)));
        let loaded = kill_midway(&db, &dir, "");
        let refused = |flags: &str, facts: &[&str]| {
            let run = export(&db, &dir, flags).stops(facts);
            assert_ends(&run, USAGE, &["cannot resume"]);
            assert_eq!(db.count("t"), loaded);
            run
        };
        refused("--columns qty,name,id", &["--columns", "qty,name,id"]);
        refused("--input-null-string name7", &["name7"]);
        dir.write("in/extra", records(3001..=3001));
        refused("", &["in/extra was absent"]);
        std::fs::remove_file(dir.path("in/extra")).unwrap();
        dir.write("in/part", records((1..=3000).rev()));
        let run = refused("", &["in/part was", "changed at"]);

        let forget = &run.stderr[run.stderr.find("DELETE FROM").unwrap()..];
        db.execute(&format!("DELETE FROM t; {}", forget.lines().next().unwrap()));
        export(&db, &dir, "").loads(3000);
    });
}

#[test]
fn a_second_run_takes_over_and_the_first_fails_at_its_next_commit() {
    side_by_side(SERVERS, |engine| {
        let (db, wire, dir) = (Database::new(engine, KEYLESS), Tripwire::new(), input(records(1..=500)));
        wire.arm(|packet, is_request| is_request && has(packet, "name250"), 1, Hold);
        let mut first = export(&wire.before(&db), &dir, "-m 1").begin();
        wire.must_catch(&mut first.running);
        export(&db, &dir, "").loads(300);
        wire.release();
        assert_ends(&first.wait(), TRANSIENT, &["another run"]);
        assert_eq!(db.ids(), Vec::from_iter(1..=500));
    });
}

#[test]
fn of_runs_that_start_together_one_finishes_and_no_record_is_loaded_twice() {
    side_by_side(ENGINES, |engine| {
        let (db, dir) = (Database::new(engine, KEYLESS), input(records(1..=1000)));
        let runs = [1, 2, 3].map(|_| export(&db, &dir, "-m 2").begin()).map(|export| export.wait());
        assert!(runs.iter().any(|run| run.status == Some(0)), "none finished");
        runs.iter().filter(|run| run.status != Some(0)).for_each(|run| assert_ends(run, TRANSIENT, &["another run"]));
        assert!(db.ids() == Vec::from_iter(1..=1000));
    });
}

#[test]
fn different_exports_share_the_progress_table_without_hindering_each_other() {
    side_by_side(SERVERS, |engine| {
        let db = Database::new(engine, KEYLESS);
        side_by_side(0..3, |part| drop(export(&db, &input(records(500 * part + 1..=500 * part + 500)), "").loads(500)));
        assert!(db.ids() == Vec::from_iter(1..=1500));
    });
}

#[test]
fn bad_records_are_found_again_and_set_aside_once() {
    side_by_side([Postgres, MySql, Sqlite], |engine| {
        let db = Database::new(engine, &KEYLESS.replace("id int", "id int CHECK (id <> 20)"));
        let dir = input(records(1..=9) + "x,y,z\n" + &records(11..=2989) + "x,y,z\n" + &records(2991..=3000));
        let flags = "-m 1 --max-errors 3 --reject-dir rejects";
        let loaded = kill_midway(&db, &dir, flags);
        let run = export(&db, &dir, flags).loads(2997 - loaded);
        assert_eq!((run.figure("rejected"), rejected_lines(&dir)), (3, vec![10, 20, 2990]));
        assert_eq!(db.value("SELECT count(*), count(DISTINCT id) FROM t"), "2997|2997");
    });
}

#[test]
fn a_run_that_a_record_stopped_goes_on_once_the_table_takes_it() {
    let db = Database::new(Postgres, &KEYLESS.replace("id int", "id int CONSTRAINT fussy CHECK (id <> 250)"));
    let dir = input(records(1..=500));
    assert_ends(&export(&db, &dir, "-m 1").stops(&["part:250", "same command loads the rest"]), DATA, &[]);
    db.execute("ALTER TABLE t DROP CONSTRAINT fussy");
    export(&db, &dir, "").loads(300);
    assert_eq!(db.ids(), Vec::from_iter(1..=500));
}

#[test]
fn an_account_that_may_not_create_the_progress_table_is_given_the_statement() {
    side_by_side([Postgres, MySql], |engine| {
        let (db, dir) = (Database::new(engine, KEYLESS), input(records(1..=10)));
        let account = db.reader("inserting-only");
        db.execute(&format!("GRANT INSERT ON t TO {}", account.user));
        let run = export(&account, &dir, "").stops(&[PROGRESS]);
        let create = run.stderr[run.stderr.find("CREATE TABLE").unwrap()..].lines().next().unwrap();
        db.execute(&format!("{create}; GRANT SELECT, INSERT, UPDATE, DELETE ON {PROGRESS} TO {}", account.user));
        export(&account, &dir, "").loads(10);
    });
}

#[test]
fn what_cannot_be_resumed_is_refused_at_once() {
    let (db, dir) = (Database::new(MariaDb, &format!("{KEYLESS} ENGINE = MyISAM")), input(records(1..=10)));
    for (flags, fact) in [
        ("", "transactions"),
        ("--transform 'SELECT * FROM source'", "--transform"),
        ("--staging-table s", "--staging"),
    ] {
        assert_ends(&export(&db, &dir, flags).stops(&[fact, "--resume"]), USAGE, &[]);
    }
    assert_eq!((db.tables(), db.count("t")), (vec!["t".to_owned()], 0));
}

/// The sample records the first two of five records. It knows its file by this path, size and time.
#[test]
fn progress_of_version_1_is_resumed() {
    let hdfs = Hdfs { user: "stored_progress".into() };
    hdfs.make_directory("");
    let source = numbered(Sqlite, 5);
    hdfs.targeting("in", source.import("--table t --columns id -m 1 --delete-target-dir")).succeeds();
    hdfs.put("in/part-m-00000", "SETTIMES&modificationtime=1767225600000");
    let db = Database::new(Postgres, concat!("CREATE TABLE t (id int);", include_str!("../../stored/v1-progress.sql")));
    hdfs.signed_in(db.command("export {connect} --table t --resume").with("--export-dir", &hdfs.url("in"))).loads(3);
    assert_eq!(db.ids(), [3, 4, 5]);
}
