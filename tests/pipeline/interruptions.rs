//! Runs that are cut short by a signal, an error or a lost connection.

use std::fs::File;
use std::time::{Duration, SystemTime};

use crate::support::*;

const MODES: [&str; 3] = ["", "--delete-target-dir", "--append"];

/// A directory whose target holds the first row, unless the mode needs a new target.
fn prepared(db: &Login, mode: &str) -> Directory {
    let dir = Directory::new();
    if !mode.is_empty() {
        db.import("--table t --where 'id = 1'").format(Parquet).within(&dir).succeeds();
    }
    dir
}

#[test]
fn ctrl_c_and_sigterm_stop_a_run_and_leave_the_target_as_it_was() {
    for (engine, signal, status) in [(Postgres, "INT", 130), (MariaDb, "INT", 130), (Postgres, "TERM", 143)] {
        let db = numbered(engine, MANY);
        for mode in MODES {
            let (relay, dir) = (Relay::to(&db), prepared(&db, mode));
            let before = dir.contents();
            let running = relay
                .hold_midway(db.through(&relay).import("--table t -m 2").flags(mode).format(Parquet).within(&dir), 2);
            running.signal(signal);
            let run = running.wait();
            assert_eq!(run.status, Some(status));
            assert_mentions(&run.stderr, &["interrupt"]);
            assert_eq!(run.report["status"], "failed");
            dir.assert_unchanged(&before);
        }
    }
}

#[test]
fn ctrl_c_stops_a_sqlite_query_that_never_ends() {
    let (db, dir) = (people(Sqlite), Directory::new());
    let endless = "WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s) SELECT n FROM s WHERE n < 0";
    let running = db.import("").with("--query", endless).within(&dir).start();
    wait_until("the run has started", || !dir.working_files().is_empty());
    running.signal("INT");
    assert_eq!(running.wait().status, Some(130));
    assert!(dir.contents().is_empty());
}

#[test]
fn ctrl_c_ends_the_query_on_the_server_too() {
    let db = people(Postgres);
    let sleepers =
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    let running = db.import("--query 'SELECT pg_sleep(600)::text'").start();
    wait_until("the query runs", || db.value(sleepers) == "1");
    running.signal("INT");
    assert_eq!(running.wait().status, Some(130));
    wait_until("the query ends", || db.value(sleepers) == "0");
}

#[test]
fn the_run_after_a_killed_one_takes_over_and_cleans_up() {
    let db = numbered(Postgres, MANY);
    for mode in MODES {
        let (relay, dir) = (Relay::to(&db), prepared(&db, mode));
        let before = dir.data_files("");
        let import = |login: &Login| login.import("--table t -m 2").flags(mode).format(Parquet).within(&dir);
        relay.hold_midway(import(&db.through(&relay)), 2).kill();
        assert_eq!(dir.data_files(""), before);
        assert!(!dir.working_files().is_empty());

        let rerun = import(&db).flags(if mode == "--append" { "--where 'id > 1'" } else { "" }).succeeds();
        assert_each_once(&rerun.table(), MANY);
    }
}

#[test]
fn a_frozen_run_whose_lock_has_expired_is_taken_over_and_can_no_longer_publish() {
    let db = numbered(Postgres, MANY);
    for mode in MODES {
        let (relay, dir) = (Relay::to(&db), prepared(&db, mode));
        let import = |login: &Login| login.import("--table t -m 2").flags(mode).format(Parquet).within(&dir);
        let frozen = relay.hold_midway(import(&db.through(&relay)), 2);
        frozen.signal("STOP");
        // The heartbeat is the lock's time of modification.
        for name in dir.working_files() {
            File::open(dir.path(&name)).unwrap().set_modified(SystemTime::now() - Duration::from_secs(86_400)).unwrap();
        }
        import(&db).flags("--where 'id = 2'").succeeds();
        let published = dir.contents();

        relay.release();
        frozen.signal("CONT");
        frozen.wait().assert_failed(&[]);
        dir.assert_unchanged(&published);
    }
}

#[test]
fn the_run_after_one_killed_while_publishing_finishes_or_undoes_it() {
    let db = numbered(Sqlite, 1200);
    let (old, new) = (Vec::from_iter(1..=600), Vec::from_iter(601..=1200));
    for (mode, finished) in [("--delete-target-dir", new.clone()), ("--append", [&old[..], &new].concat())] {
        let dir = Directory::new();
        // Many files, so that there are many renames to be killed between.
        let import = db.import("--table t --columns id --split-strategy even --split-limit 2").within(&dir);
        import.clone().flags("--where 'id <= 600'").succeeds();
        let count = dir.names("out").len();
        let mut running = import.flags("--where 'id > 600'").flags(mode).start();
        while dir.names("out").len() == count && !running.has_ended() {}
        running.kill();

        let rerun = db.import("--table t --columns id --where 'id < 0' --append").within(&dir).succeeds();
        let ids = sorted(rerun.lines().iter().map(|id| id.parse::<i32>().unwrap()));
        assert!(ids == old || ids == finished, "{} rows are neither the old nor the new", ids.len());
        let manifest = dir.json(&format!("out/{MANIFEST}"));
        assert_eq!(
            sorted(manifest["files"].as_array().unwrap().iter().map(|file| file["path"].as_str().unwrap())),
            rerun.files()
        );
    }
}

#[test]
fn a_sql_error_midway_leaves_the_target_as_it_was() {
    for (engine, filter, cause) in [
        (Postgres, "1 / (id - 29000) < 9", "division by zero"),
        (MariaDb, "(id = 29000) * 9223372036854775807 + id > 0", "out of range"),
        (MySql, "(id = 29000) * 9223372036854775807 + id > 0", "out of range"),
        (Sqlite, "abs(-9223372036854775807 - (id = 29000)) > 0", "overflow"),
    ] {
        let db = numbered(engine, MANY);
        for mode in MODES {
            let import = db.import("--table t -m 2").with("--where", filter).flags(mode).format(Parquet);
            import.within(&prepared(&db, mode)).fails(&[cause]);
        }
    }
}

#[test]
fn a_connection_lost_midway_never_gives_success_with_other_rows() {
    for engine in SERVERS {
        let db = numbered(engine, MANY);
        for (readers, format) in [(1, Text), (2, Parquet)] {
            let relay = Relay::to(&db);
            let running =
                relay.hold_midway(db.through(&relay).import(&format!("--table t -m {readers}")).format(format), 1);
            relay.cut();
            running.wait().assert_whole_or_nothing(MANY);
        }
    }
}

#[test]
fn a_query_killed_on_the_server_never_gives_success_with_fewer_rows() {
    // More than the sockets can buffer, so that the query is still running when it is killed.
    let rows = 5 * MANY;
    let db = numbered(MariaDb, rows);
    let relay = Relay::to(&db);
    let running = relay.hold_midway(db.through(&relay).import("--table t -m 1").format(Text), 1);
    let reading = "SELECT id FROM information_schema.processlist WHERE db = database() AND id <> connection_id()
    AND command <> 'Sleep'";
    db.execute(&format!("KILL QUERY {}", db.value(reading)));
    relay.release();
    running.wait().assert_whole_or_nothing(rows);
}
