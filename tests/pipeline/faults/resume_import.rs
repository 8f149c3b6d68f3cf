//! `import --resume`.

use super::harness::*;
use crate::sink::warehouse::harness::Hive;

/// A table of ten splits behind a wire, and a directory to run in.
struct Resumable {
    db: Database,
    wire: Tripwire,
    login: Login,
    dir: Directory,
}

impl Resumable {
    fn new() -> Self {
        let (db, wire) = (marked(Postgres), Tripwire::new());
        Self { login: wire.before(&db), db, wire, dir: Directory::new() }
    }

    fn import(&self, flags: &str) -> Command {
        self.login.import(TEN_SPLITS).flags("--resume").flags(flags).within(&self.dir)
    }

    /// Kills the command once it has finished so many more splits.
    fn kill_after(&self, splits: usize, command: Command) {
        self.wire.arm(reads, splits + 1, Stall);
        let mut running = command.flags("-m 1").start();
        self.wire.must_catch(&mut running);
        running.kill();
        self.wire.arm(reads, usize::MAX, Stall);
    }

    /// Marks the rows that are read from now on.
    fn change_rows(&self) {
        self.db.execute("UPDATE t SET v = 'new'");
    }
}

#[track_caller]
fn assert_kept(table: &Table, splits: usize) {
    assert_each_once(table, ROWS);
    assert_eq!(ids_with(table, "old"), Vec::from_iter(1..=100 * splits), "the rows of the first run");
}

#[test]
fn after_a_crash_only_the_rest_is_read_and_the_result_is_said_to_span_snapshots() {
    side_by_side([Parquet, Avro, Text, Csv], |format| {
        let job = Resumable::new();
        job.kill_after(8, job.import("").format(format));
        assert_eq!(job.dir.names(""), [""; 0]);
        job.change_rows();
        let run = job.import("-m 1").format(format).succeeds();
        assert_kept(&run.table(), 8);
        assert_eq!(job.wire.counted(), 2, "the splits that were read");
        assert_eq!(["splits", "resumed_splits", "rows", "files"].map(|name| run.figure(name)), [10, 8, 1000, 10]);
        assert_mentions(&run.stderr, &["8 of 10 splits", "more than one snapshot"]);
        let manifest = job.dir.json(&format!("out/{MANIFEST}"));
        assert_eq!([&run.report["point_in_time"], &manifest["last_run"]["point_in_time"]], [false; 2]);
        for file in manifest["files"].as_array().unwrap() {
            assert_eq!(file["crc32"], crc32(&job.dir.path("out").join(file["path"].as_str().unwrap())));
        }
    });
}

#[test]
fn mysql_and_sqlite_are_resumed_too_and_the_speed_settings_may_change() {
    side_by_side([MariaDb, MySql, Sqlite], |engine| {
        let (db, dir) = (marked(engine), Directory::new());
        let import = db.import(TEN_SPLITS).flags("--resume").format(Parquet).within(&dir);
        let running = import.clone().flags("-m 1 --max-rows-per-second 100").start();
        wait_until("a second split begins", || dir.working_files().iter().any(|name| name.contains("part-m-00001")));
        running.kill();
        db.execute("UPDATE t SET v = 'new'");
        let run = import.flags("-m 3 --memory-limit 64M --retries 9 --max-bytes-per-second 1G").succeeds();
        assert!((1..10).contains(&run.figure("resumed_splits")));
        assert_kept(&run.table(), run.figure("resumed_splits") as usize);
    });
}

#[test]
fn a_run_with_nothing_to_resume_is_one_point_in_time() {
    let job = Resumable::new();
    job.kill_after(0, job.import("--where 'id > 5'"));
    let run = job.import("").format(Text).succeeds();
    assert_eq!((run.figure("resumed_splits"), &run.report["point_in_time"]), (0, &true.into()));
    assert_each_once(&run.table(), ROWS);
}

#[test]
fn a_failure_a_signal_and_a_second_crash_keep_what_is_finished() {
    let job = Resumable::new();
    let import = || job.import("").format(Parquet);
    job.wire.arm(reads, 3, Cut);
    let failed = import().flags("-m 1 --retries 0").run();
    assert_ends(&failed, TRANSIENT, &[]);
    assert_mentions(&failed.stderr, &["finished splits are kept"]);

    job.wire.arm(reads, 3, Stall);
    let mut running = import().flags("-m 1").start();
    job.wire.must_catch(&mut running);
    running.signal("TERM");
    assert_eq!(running.wait().status, Some(143));

    job.kill_after(2, import());
    job.change_rows();
    assert_kept(&import().succeeds().table(), 6);
}

#[test]
fn rows_that_come_or_go_between_runs_leave_the_others_once() {
    let job = Resumable::new();
    job.kill_after(4, job.import("").format(Text));
    job.db.execute(
        "DELETE FROM t WHERE id <= 150; INSERT INTO t SELECT n, 'new' FROM generate_series(1001, 1300) AS n;
         VACUUM FULL t",
    );
    let run = job.import("").format(Text).succeeds();
    assert_eq!(run.figure("splits"), 10);
    assert_each_once(&run.table(), 1300);
}

#[test]
fn a_changed_job_or_schema_is_refused_with_the_difference_and_nothing_is_lost() {
    let job = Resumable::new();
    let import = |flags: &str| job.import(flags).format(Parquet);
    job.kill_after(4, import("--where 'id > 0'"));
    let refused = |command: Command, facts: &[&str]| {
        assert_ends(&command.run(), USAGE, &[&["cannot resume"], facts].concat());
    };
    refused(import("--where 'id > 7'"), &["--where was id > 0", "now id > 7"]);
    refused(import(""), &["--where was id > 0", "absent"]);
    refused(job.import("--where 'id > 0'").format(Avro), &["format was parquet", "now avro"]);
    for (flags, fact) in [
        ("--columns id", "`v`"),
        ("--transform 'SELECT id, upper(v) AS v FROM source'", "upper(v)"),
        ("--compression-codec gzip", "gzip"),
        ("--partition-by v", "partition"),
        ("--types hive", "--types"),
    ] {
        refused(import("--where 'id > 0'").flags(flags), &[fact]);
    }
    for (change, back, facts) in [
        ("ADD COLUMN extra int", "DROP COLUMN extra", ["`extra` was absent", "now int"]),
        ("ALTER id TYPE bigint", "ALTER id TYPE int", ["`id` was int", "now bigint"]),
        ("RENAME v TO w", "RENAME w TO v", ["`v`", "`w`"]),
    ] {
        job.db.execute(&format!("ALTER TABLE t {change}"));
        refused(import("--where 'id > 0'"), &facts);
        job.db.execute(&format!("ALTER TABLE t {back}"));
    }
    job.change_rows();
    assert_kept(&import("--where 'id > 0'").succeeds().table(), 4);
}

#[test]
fn a_run_without_resume_discards_what_was_kept_and_says_so() {
    let job = Resumable::new();
    job.kill_after(4, job.import("").format(Text));
    job.change_rows();
    let run = job.login.import(TEN_SPLITS).format(Text).within(&job.dir).succeeds();
    assert_mentions(&run.warning_text(), &["--resume", "discarded"]);
    assert_kept(&run.table(), 0);
}

#[test]
fn a_live_run_is_not_resumed_by_another() {
    let job = Resumable::new();
    job.wire.arm(reads, 5, Hold);
    let mut first = job.import("-m 1").format(Text).start();
    job.wire.must_catch(&mut first);
    assert_ends(&job.import("").format(Text).run(), TRANSIENT, &["another run"]);
    job.wire.release();
    assert_kept(&first.wait().table(), 10);
}

#[test]
fn a_split_whose_note_or_file_is_lost_or_cut_short_is_read_again() {
    let job = Resumable::new();
    job.kill_after(6, job.import("").format(Text));
    let staged = |end: &str| job.dir.working_files().into_iter().find(|name| name.ends_with(end)).unwrap();
    job.dir.write(&staged("/5.json"), r#"{"files": ["#).write(&staged("part-m-00003"), "301\x1fold\x1e");
    std::fs::remove_file(job.dir.path(&staged("part-m-00004"))).unwrap();
    job.change_rows();
    assert_kept(&job.import("").format(Text).succeeds().table(), 3);
}

#[test]
fn partitions_and_counted_warnings_are_carried_over() {
    let job = Resumable::new();
    let query = "SELECT id, v, 'a,b' AS note, id % 3 AS part FROM source";
    let import = || {
        job.import("--partition-by part --null-string null --allow-loss delimiter_in_value").with("--transform", query)
    };
    job.kill_after(4, import());
    job.change_rows();
    let run = import().succeeds();
    assert_eq!(job.dir.names("out"), ["_SUCCESS", "part=0", "part=1", "part=2"]);
    assert_eq!(run.lines(), sorted((1..=ROWS).map(|id| format!("{id},{},a,b", if id <= 400 { "old" } else { "new" }))));
    assert_eq!(run.report["warnings"][0]["count"], ROWS);
}

#[test]
fn an_append_and_a_replace_leave_the_old_files_until_they_are_complete() {
    for (mode, rows) in [("--append", 2 * ROWS), ("--delete-target-dir", ROWS)] {
        let job = Resumable::new();
        let before = job.import("").format(Text).succeeds().lines();
        job.kill_after(4, job.import(mode).format(Text));
        assert_eq!(job.dir.lines("out"), before);
        job.change_rows();
        let table = job.import(mode).format(Text).succeeds().table();
        assert_eq!((table.rows.len(), ids_with(&table, "new")), (rows, Vec::from_iter(401..=ROWS)));
    }
}

#[test]
fn an_import_to_hdfs_and_one_to_hive_are_resumed() {
    let (job, hive) = (Resumable::new(), Hive::new());
    let to_files = || hive.hdfs.targeting("out", job.import("").format(Parquet));
    let to_hive = || hive.import(&job.login, TEN_SPLITS).flags("--resume --as-parquetfile");
    job.kill_after(4, to_files());
    job.kill_after(6, to_hive());
    job.change_rows();
    to_files().succeeds();
    to_hive().succeeds();
    assert_kept(&hive.query("SELECT * FROM t"), 6);
    let files = hive.hdfs.download();
    assert_kept(&files.table("out", Parquet), 4);
    files.assert_tidy();
}

#[test]
fn validate_counts_the_splits_of_both_runs_and_a_failure_discards_them() {
    let job = Resumable::new();
    let import = || job.import("--validate").format(Parquet);
    job.kill_after(4, import());
    let file = job.dir.working_files().into_iter().find(|name| name.ends_with("00001%2Eparquet")).unwrap();
    let other = std::fs::read(job.dir.path(&file.replace("00001", "00002"))).unwrap();
    job.dir.write(&file, vec![0; other.len()]);
    if import().run().status != Some(0) {
        job.dir.assert_tidy();
        import().succeeds();
    }
    assert_each_once(&job.dir.table("out", Parquet), ROWS);

    let import = || import().flags("--delete-target-dir");
    job.kill_after(4, import());
    let run = import().succeeds();
    assert_eq!(run.figure("resumed_splits"), 4);
    assert_mentions(&run.report["validation"].to_string(), &["1000"]);
}

#[test]
fn what_cannot_be_resumed_is_refused_at_once() {
    let db = marked(Postgres);
    db.execute("CREATE TABLE keyless AS TABLE t; CREATE VIEW seen AS TABLE t");
    for (flags, fact) in [
        ("--table keyless", "primary key"),
        ("--table seen", "primary key"),
        ("--query 'SELECT * FROM t'", "primary key"),
        ("--table t --split-by v", "primary key"),
        ("--table t --incremental append --check-column id", "--incremental"),
        ("--table t --transform 'SELECT count(*) AS n FROM source'", "all rows"),
    ] {
        assert_ends(&db.import(flags).flags("--resume").fails(&[fact, "--resume"]), USAGE, &[]);
    }
}

/// The sample has two of three splits. It knows its database by the server's address and this name.
#[test]
fn stored_notes_are_resumed_and_those_of_a_later_version_are_refused() {
    let db = Database::named(
        "stored_resume",
        "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t SELECT n, 'new' FROM generate_series(1, 6) AS n",
    );
    for (sample, first, losses) in [("v1-resume", "1,a,b", Some(1)), ("v2-resume", "1,\"a,b\"", None)] {
        let (dir, sample) = (Directory::new(), in_project(&format!("tests/stored/{sample}/.")));
        assert!(std::process::Command::new("cp").arg("-R").args([sample, dir.path("")]).status().unwrap().success());
        let import = db.import("--table t --resume --where '1 / length(v) >= 0'").within(&dir);

        let plan = || dir.working_files().into_iter().find(|name| name.ends_with("plan.json")).unwrap();
        let notes = dir.read(&plan());
        dir.write(&plan(), r#"{"version": 3}"#);
        import.clone().run().assert_failed(&["upgrade"]);

        dir.write(&plan(), notes);
        // The finished splits' filter ran in UTC.
        db.execute("ALTER DATABASE stored_resume SET timezone = 'America/New_York'");
        import.clone().run().assert_failed(&["the session's zone", "America/New_York"]);
        db.execute("ALTER DATABASE stored_resume RESET timezone");
        let run = import.succeeds();
        assert_eq!(run.lines(), [first, "2,old", "3,old", "4,old", "5,new", "6,new"]);
        assert_eq!((run.figure("resumed_splits"), run.report["warnings"][0]["count"].as_u64()), (2, losses));
    }
}
