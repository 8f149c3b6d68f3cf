//! SIGINT and SIGTERM stop the work on the server too, and promptly.

use std::time::{Duration, Instant};

use super::harness::*;

/// Generous for a busy machine, and far less than the waits that it must cut short.
const PROMPTLY: Duration = Duration::from_secs(20);

#[track_caller]
fn assert_stops(running: Running, signal: &str) -> Run {
    let start = Instant::now();
    running.signal(signal);
    let run = running.wait();
    assert_eq!(run.status, Some(if signal == "INT" { 130 } else { 143 }));
    assert!(start.elapsed() < PROMPTLY, "it took {:?}", start.elapsed());
    run.directory.assert_tidy();
    run
}

fn sleepers(db: &Login) -> usize {
    let sleeping = match db.engine {
        Postgres => format!("{OTHER_BACKENDS} AND wait_event = 'PgSleep'"),
        _ => format!("{OTHER_THREADS} AND state = 'User sleep'"),
    };
    db.value(&format!("SELECT count(*) {sleeping}")).parse().unwrap()
}

/// A server may find by itself that a client has gone, so the wire must also see the order to stop.
fn assert_stops_sleepers(db: &Login, count: usize, signal: &str, command: impl Fn(&Login) -> Command) {
    let wire = Tripwire::new();
    let cancels = |packet: &[u8], _| has(packet, "KILL") || packet.get(4..8) == Some(&80_877_102_u32.to_be_bytes());
    wire.arm(cancels, usize::MAX, Hold);
    let mut running = command(&wire.before(db)).start();
    wait_until("the statements run", || running.has_ended() || sleepers(db) == count);
    assert_stops(running, signal);
    assert!(wire.counted() >= count, "only {} of {count} statements were cancelled", wire.counted());
    let start = Instant::now();
    wait_until("the statements end", || sleepers(db) == 0 || start.elapsed() > PROMPTLY);
    let left = sleepers(db);
    if left > 0 && db.engine != Postgres {
        // They would keep the database from being dropped.
        db.lines(&format!("SELECT id {OTHER_THREADS}")).iter().for_each(|id| db.execute(&format!("KILL {id}")));
    }
    assert_eq!(left, 0, "statements that still run");
}

#[test]
fn a_signal_stops_the_silent_queries_of_an_import_and_of_eval() {
    side_by_side([(Postgres, "TERM"), (MariaDb, "INT"), (MySql, "TERM")], |(engine, signal)| {
        let db = marked(engine);
        let sleep = if engine == Postgres { "pg_sleep(200)::text = ''" } else { "SLEEP(200) = 0" };
        let import = |login: &Login| login.import(TEN_SPLITS).flags("-m 3").with("--where", sleep);
        assert_stops_sleepers(&db, 3, signal, |login| import(login).flags("--boundary-query 'SELECT 1, 1000'"));
        // While it plans.
        assert_stops_sleepers(&db, 1, signal, import);
        let query = format!("SELECT {sleep}");
        assert_stops_sleepers(&db, 1, signal, |login| login.command("eval {connect}").with("--query", &query));
    });
}

#[test]
fn a_signal_stops_the_silent_statement_of_an_export() {
    side_by_side([(Postgres, "INT"), (MariaDb, "TERM"), (MySql, "INT")], |(engine, signal)| {
        let trigger = match engine {
            Postgres => {
                "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql
                 AS 'BEGIN PERFORM pg_sleep(200); RETURN NEW; END';
                 CREATE TRIGGER slow BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION slow()"
            }
            _ => "CREATE TRIGGER slow BEFORE INSERT ON t FOR EACH ROW SET NEW.qty = SLEEP(200)",
        };
        let (db, dir) = (Database::new(engine, &format!("{KEYLESS}; {trigger}")), input(records(1..=2000)));
        assert_stops_sleepers(&db, 1, signal, |login| login.export(&dir, "-m 1"));
        assert_eq!(db.count("t"), 0);
    });
}

#[test]
fn a_signal_ends_the_pause_of_a_rate_limit_and_that_before_a_retry() {
    let (db, wire, dir) = (marked(Postgres), Tripwire::new(), Directory::new());
    wire.arm(marked_rows, 1, Hold);
    let mut running = wire.before(&db).import("--table t --max-rows-per-second 1").within(&dir).start();
    wire.must_catch(&mut running);
    wire.release();
    assert_stops(running, "INT");

    wire.arm_from(reads, 1, Cut);
    let running = wire.before(&db).import("--table t --retries 99").within(&dir).start();
    wait_until("it pauses", || running.output("stderr").contains("retry 1 of"));
    assert_eq!(assert_stops(running, "TERM").report["fault"], "transient");
    assert!(dir.contents().is_empty());
}

#[test]
fn a_signal_ends_a_run_whose_database_no_longer_answers_at_all() {
    side_by_side([Postgres, MySql], |engine| {
        let (db, wire) = (marked(engine), Tripwire::new());
        wire.arm_from(marked_rows, 1, Stall);
        let mut running = wire.before(&db).import(TEN_SPLITS).start();
        wire.must_catch(&mut running);
        wire.arm_from(|_, _| true, 1, Stall);
        assert_stops(running, "TERM");
    });
}

#[test]
fn a_publication_that_has_begun_is_finished_first_unless_a_second_signal_comes() {
    let (db, hdfs, wire) = (marked(Sqlite), Hdfs::new(), Tripwire::new());
    let target = wire.before_url(&setting("TEST_HDFS_URL")) + &hdfs.path("out");
    let import = hdfs.signed_in(db.import("--table t --delete-target-dir").format(Text).with("--target-dir", &target));
    import.clone().flags("--where 'id = 1'").succeeds();
    for signals in [1, 2] {
        wire.arm(
            |packet, is_request| is_request && has(packet, "rename2") && has(packet, "/new/.staged-part-m"),
            1,
            Hold,
        );
        let mut running = import.clone().start();
        wire.must_catch(&mut running);
        running.signal("TERM");
        if signals == 2 {
            wait_until("it ends", || {
                running.signal("TERM");
                running.has_ended()
            });
            // The rename that was held may still arrive, as it may on any network.
            wire.release();
            wire.wait_until_quiet();
            assert_mentions(&import.clone().succeeds().warning_text(), &["undone"]);
        } else {
            std::thread::sleep(Duration::from_millis(200));
            wire.release();
            running.wait().assert_succeeded();
        }
    }
    let files = hdfs.download();
    assert_each_once(&files.table("out", Text), ROWS);
    files.assert_tidy();
}
