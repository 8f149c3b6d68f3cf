//! Exports that end early must say exactly what is in the table.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;

use super::harness::*;

/// For a file of [`records`] from 1, whose ids are their line numbers.
#[track_caller]
fn assert_accounts_for_the_table(run: &Run, db: &Login) {
    let ids = db.ids();
    assert_eq!(listed(run, "committed", "part"), ids);
    assert_eq!(listed(run, "in_doubt", "part"), [0; 0]);
    assert_eq!(run.figure("rows"), ids.len() as u64);
    if !ids.is_empty() {
        assert_mentions(&run.stderr, &[&format!("{} rows were committed", ids.len())]);
    }
}

#[test]
fn a_failure_says_which_rows_were_committed() {
    let files = ["x,y,z\n", "1,again,1\n"].map(|bad| input(records(1..=950) + bad + &records(952..=2000)));
    on_each_route(&ENGINES, PEOPLE, |db, route| {
        for (dir, writers) in [(&files[0], "-m 3"), (&files[1], "-m 1")] {
            let run =
                db.export(dir, writers).flags(route).generic(SMALL_TRANSACTIONS).stops(&["part:951", "committed"]);
            assert_accounts_for_the_table(&run, db);
            db.execute("DELETE FROM t");
        }
    });
}

#[test]
fn rows_that_a_table_without_transactions_kept_are_committed_or_in_doubt() {
    let dir = input(records(1..=150) + "1,again,1\n");
    on_each_route(&[MariaDb], &format!("{PEOPLE} ENGINE = MyISAM"), |db, route| {
        let run = db.export(&dir, "-m 1").flags(route).generic(SMALL_TRANSACTIONS).stops(&[]);
        let known = [listed(&run, "committed", "part"), listed(&run, "in_doubt", "part")].concat();
        assert!(db.ids().iter().all(|id| known.contains(id)), "{}", run.report);
    });
}

/// Starts an export of 500 rows, and returns once it waits for row 250, which the other session has inserted.
fn blocked(db: &Login, via: &Login, flags: &str) -> (Exporting, impl Sized + use<>) {
    let mut blocker = db.session();
    blocker.execute("BEGIN; INSERT INTO t (id) VALUES (250)");
    let mut export = via.export(&input(records(1..=500)), "-m 1").flags(flags).generic(SMALL_TRANSACTIONS).begin();
    export.wait_until("it waits for the row", || match db.engine {
        Postgres => db.count("pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") == 1,
        _ => db.value("SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED; SELECT count(*) FROM t WHERE id = 249") == "1",
    });
    (export, blocker)
}

#[test]
fn ctrl_c_stops_a_waiting_export_and_says_which_rows_were_committed() {
    for engine in [Postgres, MariaDb] {
        let db = Database::new(engine, PEOPLE);
        let (export, blocker) = blocked(&db, &db, "");
        export.running.signal("INT");
        let run = export.wait();
        assert_eq!(run.status, Some(130));
        let (committed, in_doubt) = (listed(&run, "committed", "part"), listed(&run, "in_doubt", "part"));
        assert_eq!(committed, Vec::from_iter(1..=200));
        assert_mentions(&run.stderr, &["200 rows were committed", "inserted twice"]);
        drop(blocker);
        assert!(db.ids().iter().all(|id| committed.contains(id) || in_doubt.contains(id)), "{}", run.report);
    }
}

#[test]
fn a_killed_atomic_export_leaves_no_row_and_no_table() {
    on_each_route(&[Postgres, MariaDb], PEOPLE, |db, route| {
        let (export, blocker) = blocked(db, db, &format!("--atomic {route}"));
        export.running.kill();
        drop(blocker);
        db.export(&input(records(1..=500)), "--atomic").loads(500);
        assert_eq!(db.tables(), ["t"]);
    });
}

#[test]
fn a_connection_lost_midway_never_loses_or_repeats_a_row_unsaid() {
    on_each_route(&SERVERS, PEOPLE, |db, route| {
        let relay = Relay::to(db);
        let (mut export, blocker) = blocked(db, &db.through(&relay), route);
        relay.hold();
        drop(blocker);
        export.wait_until("a reply is held", || relay.stalled() > 0);
        relay.cut();
        let run = export.wait();
        if run.status == Some(0) {
            assert_eq!(db.ids(), Vec::from_iter(1..=500));
        } else {
            run.assert_failed(&["committed"]);
            assert_brackets_the_table(&run, db);
        }
    });
}

/// The table has each row that is said to be committed, and beyond those only rows that are said to be in doubt.
#[track_caller]
fn assert_brackets_the_table(run: &Run, db: &Login) {
    let (ids, committed, in_doubt) = (db.ids(), listed(run, "committed", "part"), listed(run, "in_doubt", "part"));
    assert_eq!(run.figure("rows"), committed.len() as u64);
    assert!(committed.iter().all(|id| ids.contains(id)), "{}", run.report);
    assert!(ids.iter().all(|id| committed.contains(id) != in_doubt.contains(id)), "{}", run.report);
}

#[test]
fn a_commit_that_postgresql_never_answers_names_its_rows_as_in_doubt() {
    // The deferred trigger makes the COMMIT that covers row 250 wait for a lock.
    let gate = "CREATE TABLE stage (LIKE t);
        CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER gate AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.id = 250)
        EXECUTE FUNCTION gate()";
    let dir = input(records(1..=500));
    for (flags, doubted) in
        [("", 201..=300), ("--direct", 201..=300), ("--atomic", 1..=500), ("--staging-table stage", 1..=500)]
    {
        let db = Database::new(Postgres, &format!("{PEOPLE}; {gate}"));
        let (relay, mut keeper) = (Relay::to(&db), db.session());
        keeper.execute("SELECT pg_advisory_lock(1)");
        let mut export = db.through(&relay).export(&dir, "-m 1").flags(flags).generic(SMALL_TRANSACTIONS).begin();
        let waiting = "pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";
        export.wait_until("it commits", || db.count(waiting) == 1);
        relay.hold();
        keeper.execute("SELECT pg_advisory_unlock(1)");
        export.wait_until("the reply is held", || relay.stalled() > 0 && db.count("t WHERE id = 250") == 1);
        relay.cut();
        let run = export.wait();
        run.assert_failed(&["in doubt"]);
        assert_brackets_the_table(&run, &db);
        assert_eq!(listed(&run, "in_doubt", "part"), Vec::from_iter(doubted));
    }
}

#[test]
fn a_commit_that_mysql_never_answers_names_its_rows_as_in_doubt() {
    on_each_route(&MYSQL_FAMILY, PEOPLE, |db, route| {
        let export = losing_the_third_commit(db).export(&input(records(1..=500)), "-m 1").flags(route);
        let run = export.generic(SMALL_TRANSACTIONS).stops(&["in doubt", "201", "300", "200 rows were committed"]);
        assert_brackets_the_table(&run, db);
        assert_eq!(listed(&run, "in_doubt", "part"), Vec::from_iter(201..=300));
    });
}

/// MySQL has no deferred triggers to wait in, so this relay watches for the statement and drops the reply to it.
fn losing_the_third_commit(db: &Login) -> Login {
    let (listener, address) = (TcpListener::bind("127.0.0.1:0").unwrap(), format!("{}:{}", db.host, db.port));
    let login = Login { port: listener.local_addr().unwrap().port(), ..db.with_parameters("useSSL=false") };
    let commits = Arc::new(AtomicUsize::new(0));
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (server, commits) = (TcpStream::connect(&address).unwrap(), commits.clone());
            thread::spawn(move || {
                let is_lost = AtomicBool::new(false);
                thread::scope(|scope| {
                    scope.spawn(|| copy_while(&server, &client, |_| !is_lost.load(SeqCst)));
                    copy_while(&client, &server, |bytes| {
                        let text = String::from_utf8_lossy(bytes).to_uppercase();
                        let is_commit = text.split(|c: char| !c.is_ascii_alphabetic()).any(|word| word == "COMMIT");
                        is_lost.fetch_or(is_commit && commits.fetch_add(1, SeqCst) == 2, SeqCst);
                        true
                    });
                });
            });
        }
    });
    login
}

fn copy_while(mut from: &TcpStream, mut to: &TcpStream, mut may_pass: impl FnMut(&[u8]) -> bool) {
    let mut buffer = vec![0; 64 * 1024];
    let _ = to.set_nodelay(true);
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if !may_pass(&buffer[..length]) || to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
}
