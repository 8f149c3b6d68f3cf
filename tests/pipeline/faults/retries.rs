//! Imports whose database fails them.

use super::harness::*;
use crate::support::tripwire::any_request;

/// Holds the reader of row 550 in the middle of its statement.
struct Gate<'a> {
    db: &'a Login,
    keeper: Session,
}

impl<'a> Gate<'a> {
    fn new(db: &'a Login) -> Self {
        let mut keeper = db.session();
        keeper.execute(if db.engine == Postgres { "SELECT pg_advisory_lock(1)" } else { "DO GET_LOCK(database(), 0)" });
        Self { db, keeper }
    }

    /// Starts an import of ten splits, and returns it with the server's id of the reader that waits.
    fn hold(&self, flags: &str) -> (Running, String) {
        let (pass, waiting) = match self.db.engine {
            Postgres => (
                "pg_advisory_xact_lock_shared(1)::text = ''",
                format!("SELECT pid {OTHER_BACKENDS} AND wait_event = 'advisory'"),
            ),
            _ => (
                "GET_LOCK(database(), 600) AND RELEASE_LOCK(database())",
                format!("SELECT id {OTHER_THREADS} AND state = 'User lock'"),
            ),
        };
        let import = self.db.import(TEN_SPLITS).flags(flags).flags("--boundary-query 'SELECT 1, 1000'").format(Parquet);
        let mut running = import.with("--where", &format!("CASE WHEN id = 550 THEN {pass} ELSE true END")).start();
        wait_until("a reader waits", || running.has_ended() || !self.db.value(&waiting).is_empty());
        assert!(!running.has_ended(), "{}", running.output("stderr"));
        (running, self.db.value(&waiting))
    }

    fn open(mut self) {
        let is_postgres = self.db.engine == Postgres;
        self.keeper.execute(if is_postgres { "SELECT pg_advisory_unlock(1)" } else { "DO RELEASE_LOCK(database())" });
    }
}

#[track_caller]
fn assert_all_are(run: &Run, value: &str) {
    assert!(ids_with(&run.table(), value) == Vec::from_iter(1..=ROWS), "not each row is there once, and {value}");
    assert_eq!([run.figure("rows"), run.figure("rows_read")], [ROWS as u64; 2]);
}

#[test]
fn a_connection_that_is_cut_or_silent_costs_only_its_split() {
    side_by_side(SERVERS, |engine| {
        let db = marked(engine);
        side_by_side([(Cut, Avro), (Stall, Text)], |(effect, format)| {
            let wire = Tripwire::new();
            wire.arm(marked_rows, 4, effect);
            let run = wire.before(&impatient(&db)).import(TEN_SPLITS).flags("-m 2 --validate").format(format).run();
            assert_retried(&run, 1..=1);
            assert_mentions(&run.warning_text(), &["split", "retry 1 of 3"]);
            assert_all_are(&run, "old");
            assert_eq!(run.files().len(), 10);
        });
    });
}

#[test]
fn a_split_that_is_cut_after_it_has_written_files_leaves_none_of_them_and_is_counted_once() {
    let db = numbered(Postgres, MANY);
    db.execute("ALTER TABLE t ADD COLUMN note text DEFAULT 'a,b', ADD COLUMN word text DEFAULT 'null'");
    let by_block = "--transform 'SELECT id, note, word, pad, id / 8000 AS block FROM source' --partition-by block";
    side_by_side(["--max-file-size 1M", by_block], |flags| {
        let (wire, dir) = (Tripwire::new(), Directory::new());
        // About two thirds of the table.
        wire.arm(|_, is_request| !is_request, 300, Hold);
        let import = wire.before(&db).import("--table t -m 1 --memory-limit 16M");
        let import = import.flags("--null-string null --allow-loss delimiter_in_value,null_marker_in_value");
        let mut running = import.flags(flags).within(&dir).start();
        wire.must_catch(&mut running);
        // Rows for partitions may still be gathered in memory.
        let is_staged = || dir.working_files().iter().any(|name| name.contains("part-m-"));
        wait_until("a file is staged", || flags == by_block || is_staged());
        wire.arm(|_, is_request| !is_request, 1, Cut);
        wire.pass_on();
        let run = running.wait();
        assert_retried(&run, 1..=1);
        let ids = sorted(run.lines().iter().map(|line| line.split(',').next().unwrap().parse::<usize>().unwrap()));
        assert!(ids == Vec::from_iter(1..=MANY), "{} rows are not each row once", ids.len());
        let counts = Vec::from_iter(run.report["warnings"].as_array().unwrap().iter().map(|warning| &warning["count"]));
        assert_eq!(counts, [MANY; 2], "{:?}", run.warnings());
    });
}

#[test]
fn a_killed_postgresql_reader_goes_on_in_the_same_snapshot() {
    let db = marked(Postgres);
    let gate = Gate::new(&db);
    let (running, reader) = gate.hold("-m 2");
    db.execute(&format!("UPDATE t SET v = 'new'; SELECT pg_terminate_backend({reader}, 60000)"));
    gate.open();
    let run = running.wait();
    assert_retried(&run, 1..=1);
    assert_all_are(&run, "old");
    assert_eq!(run.report["point_in_time"], true);
}

#[test]
fn a_killed_postgresql_planner_takes_the_snapshot_with_it_so_that_all_starts_again() {
    let db = marked(Postgres);
    let gate = Gate::new(&db);
    let (running, _) = gate.hold("-m 2");
    let kill = format!("SELECT pg_terminate_backend(pid) {OTHER_BACKENDS} AND application_name = 'sqarrow'");
    db.execute(&format!("UPDATE t SET v = 'new'; {kill}"));
    gate.open();
    let run = running.wait();
    assert_retried(&run, 1..=3);
    assert_mentions(&run.warning_text(), &["the import starts again"]);
    assert_all_are(&run, "new");
    assert_eq!(run.report["point_in_time"], true);
}

#[test]
fn a_planner_that_is_killed_alone_never_mixes_two_snapshots() {
    let db = marked(Postgres);
    let gate = Gate::new(&db);
    let (running, _) = gate.hold("-m 1");
    let planner =
        format!("SELECT pid {OTHER_BACKENDS} AND application_name = 'sqarrow' ORDER BY backend_start LIMIT 1");
    db.execute(&format!("UPDATE t SET v = 'new'; SELECT pg_terminate_backend(({planner}), 60000)"));
    gate.open();
    let run = running.wait();
    assert_retried(&run, 0..=2);
    assert_all_are(&run, &run.table().rows[0][1]);
}

#[test]
fn a_killed_mysql_reader_leaves_its_split_to_another_and_the_last_one_starts_all_again() {
    side_by_side(MYSQL_FAMILY, |engine| {
        side_by_side([("-m 2 --consistent", "old"), ("-m 1", "new")], |(flags, value)| {
            let db = marked(engine);
            let gate = Gate::new(&db);
            let (running, reader) = gate.hold(flags);
            db.execute(&format!("UPDATE t SET v = 'new'; KILL {reader}"));
            gate.open();
            let run = running.wait();
            assert_retried(&run, 1..=1);
            assert_all_are(&run, value);
            assert_eq!(run.report["point_in_time"], true);
        });
    });
}

/// It takes the 30 seconds for which a standby lets a query hold up its replay.
#[test]
fn a_read_that_a_standby_cancels_starts_again() {
    let pair = Lagging::new(
        "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t SELECT n, 'old' FROM generate_series(1, 1000) AS n",
    );
    let slow = "CASE WHEN id = 550 AND v = 'old' THEN pg_sleep(600)::text = '' ELSE true END";
    let import = pair.standby.import(TEN_SPLITS).flags("-m 2 --boundary-query 'SELECT 1, 1000'").with("--where", slow);
    let running = import.format(Parquet).start();
    let sleepers = format!("SELECT count(*) {OTHER_BACKENDS} AND wait_event = 'PgSleep'");
    wait_until("the read is under way", || pair.standby.value(&sleepers) == "1");
    pair.primary.execute("UPDATE t SET v = 'new'; VACUUM t");
    pair.catch_up();
    let run = running.wait();
    assert_retried(&run, 1..=3);
    assert_mentions(&run.warning_text(), &["conflict with recovery"]);
    assert_all_are(&run, "new");
    assert_eq!(run.report["point_in_time"], true);
}

#[test]
fn import_all_tables_retries_a_split_and_after_a_lost_snapshot_the_tables_that_are_left() {
    side_by_side([Cut, Hold], |effect| {
        let (db, wire) = (marked(Postgres), Tripwire::new());
        db.execute("CREATE TABLE a AS TABLE t; CREATE TABLE z AS TABLE t");
        wire.arm(reads, 2, effect);
        let import = wire.before(&db).command("import-all-tables {connect} --warehouse-dir wh -m 1");
        let mut running = import.format(Parquet).start();
        wire.must_catch(&mut running);
        db.execute("UPDATE a SET v = 'new'; UPDATE t SET v = 'new'; UPDATE z SET v = 'new'");
        if effect == Hold {
            db.execute(&format!("SELECT pg_terminate_backend(pid, 60000) {OTHER_BACKENDS}"));
        }
        wire.release();
        let run = running.wait();
        run.assert_succeeded();
        run.directory.assert_tidy();
        let later = if effect == Hold { "new" } else { "old" };
        for (table, value) in [("wh/a", "old"), ("wh/t", later), ("wh/z", later)] {
            assert!(ids_with(&run.directory.table(table, Parquet), value) == Vec::from_iter(1..=ROWS), "{table}");
        }
    });
}

#[test]
fn an_increment_and_a_transform_of_all_rows_start_again_as_a_whole() {
    let increment = "--incremental append --check-column id";
    let merge = "--incremental append --check-column id --merge-key id";
    side_by_side([increment, merge, "--transform 'SELECT * FROM source ORDER BY id DESC'"], |flags| {
        let (db, wire, dir) = (marked(Postgres), Tripwire::new(), Directory::new());
        let import = wire.before(&db).import(TEN_SPLITS).flags("-m 2").flags(flags).format(Parquet).within(&dir);
        wire.arm(marked_rows, 6, Cut);
        let run = import.clone().run();
        assert_retried(&run, 1..=1);
        assert_all_are(&run, "old");
        if flags.contains("--incremental") {
            db.execute("INSERT INTO t SELECT id + 1000, v FROM t");
            wire.arm(marked_rows, 6, Cut);
            let run = import.run();
            assert_retried(&run, 1..=1);
            assert_eq!(run.figure("rows"), ROWS as u64);
            assert_each_once(&run.table(), 2 * ROWS);
        }
    });
}

#[test]
fn a_connection_that_is_lost_while_planning_is_opened_again() {
    side_by_side(SERVERS, |engine| {
        let (db, wire) = (marked(engine), Tripwire::new());
        wire.arm(any_request, 8, Cut);
        let run = wire.before(&db).import(TEN_SPLITS).format(Text).run();
        assert_retried(&run, 1..=1);
        assert_all_are(&run, "old");
    });
}

#[test]
fn retries_are_bounded_and_then_the_run_fails_as_worth_another_try() {
    let db = marked(Postgres);
    side_by_side([0, 1, 2], |retries| {
        let wire = Tripwire::new();
        wire.arm_from(reads, 3, Cut);
        let run = wire.before(&db).import(TEN_SPLITS).flags(&format!("-m 1 --retries {retries}")).fails(&[]);
        assert_eq!((run.status, &run.report["fault"]), (Some(TRANSIENT), &"transient".into()));
        assert_eq!((wire.trips(), retries_warned_of(&run)), (retries + 1, retries as u64));
        if retries > 0 {
            run.assert_failed(&[&format!("tried {} times", retries + 1), "--retries"]);
        }
    });
}

#[test]
fn each_split_has_its_own_count_of_retries() {
    let (db, wire) = (marked(Postgres), Tripwire::new());
    wire.arm(reads, 2, Cut);
    let mut running = wire.before(&db).import(TEN_SPLITS).flags("-m 1 --retries 1").format(Text).start();
    wire.must_catch(&mut running);
    wire.arm(reads, 5, Cut);
    let run = running.wait();
    assert_retried(&run, 2..=2);
    assert_all_are(&run, "old");
}

#[test]
fn an_error_that_would_only_come_again_is_not_retried() {
    let (db, nowhere) = (marked(Postgres), UnusedPort::new());
    db.execute("ALTER TABLE t ADD COLUMN ends date; UPDATE t SET ends = 'infinity' WHERE id = 550");
    for (command, cause) in [
        (db.import(TEN_SPLITS).flags("--columns id --where '1 / (id - 550) < 9'"), "division by zero"),
        (db.import(TEN_SPLITS).format(Parquet), "infinity"),
        (db.import("--table missing"), "missing"),
        (Login { password: "not-the-right-one".into(), ..db.clone() }.import("--table t"), "password"),
        (Login { port: nowhere.number(), ..db.clone() }.import("--table t"), "refused"),
    ] {
        assert_eq!(retries_warned_of(&command.fails(&[cause])), 0);
    }
}
