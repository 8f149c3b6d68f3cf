//! A crash of the server may take rows that it had said were committed.

use super::harness::*;

const UNLOGGED: &str = "CREATE UNLOGGED TABLE t (id int, name varchar(20), qty int)";
const AS_IT_GOES: &str = "--commit-every 100";

/// Starts an export of 500 rows, and returns once it has sent 200 and is held.
fn held(db: &Login, wire: &Tripwire, dir: &Directory, flags: &str) -> Exporting {
    dir.write("in/part", records(1..=500));
    wire.arm(|packet, is_request| is_request && has(packet, "name250"), 1, Hold);
    let mut export = wire.before(db).export(dir, flags).flags("-m 1").begin();
    wire.must_catch(&mut export.running);
    export
}

fn through_a_crash(server: &OwnServer, db: &Login, flags: &str) -> Run {
    let wire = Tripwire::new();
    let export = held(db, &wire, &Directory::new(), flags);
    server.crash();
    wire.release();
    export.wait()
}

#[track_caller]
fn assert_loaded(run: &Run, db: &Login) {
    run.assert_succeeded();
    assert_eq!((db.ids(), run.figure("rows")), (Vec::from_iter(1..=500), 500));
}

#[test]
fn commits_outlive_a_crash_though_the_database_has_synchronous_commit_off() {
    let server = OwnServer::new(Postgres);
    for flags in [AS_IT_GOES, "--resume --commit-every 100"] {
        let db = server.database(KEYLESS);
        db.execute(&format!("ALTER DATABASE {} SET synchronous_commit = off", db.database));
        assert_loaded(&through_a_crash(&server, &db, flags), &db);
    }
}

#[test]
fn a_crash_that_empties_an_unlogged_table_fails_only_a_run_that_has_committed() {
    let server = OwnServer::new(Postgres);
    for flags in [AS_IT_GOES, "--resume --commit-every 100"] {
        let db = server.database(UNLOGGED);
        through_a_crash(&server, &db, flags).assert_failed(&["unlogged"]);
        assert_eq!(db.count("t"), 0);
    }
    let db = server.database(UNLOGGED);
    assert_loaded(&through_a_crash(&server, &db, ""), &db);
}

#[test]
fn an_unlogged_table_is_resumed_unless_the_server_has_crashed() {
    let server = OwnServer::new(Postgres);
    for has_crashed in [false, true] {
        let (db, wire, dir) = (server.database(UNLOGGED), Tripwire::new(), Directory::new());
        let flags = "--resume --commit-every 100";
        held(&db, &wire, &dir, flags).running.kill();
        wire.release();
        wire.wait_until_quiet();
        assert_eq!(db.count("t"), 200);
        if has_crashed {
            server.crash();
            db.export(&dir, flags).stops(&["unlogged"]);
            assert_eq!(db.count("t"), 0);
        } else {
            db.export(&dir, flags).loads(300);
            assert_eq!(db.ids(), Vec::from_iter(1..=500));
        }
    }
}

#[test]
fn an_unlogged_staging_table_that_a_crash_has_emptied_is_not_moved_short() {
    let (server, wire) = (OwnServer::new(Postgres), Tripwire::new());
    let db = server.database(&format!("{KEYLESS}; CREATE UNLOGGED TABLE stage (LIKE t)"));
    wire.arm(|packet, is_request| is_request && has(packet, "name250"), 1, Hold);
    let export = wire.before(&db).export(&input(records(1..=500)), "-m 1 --staging-table stage");
    let mut export = export.generic(SMALL_TRANSACTIONS).begin();
    export.wait_until("rows are staged", || wire.trips() > 0 && db.count("stage") > 0);
    server.crash();
    wire.release();
    let run = export.wait();
    if run.status == Some(0) {
        assert_loaded(&run, &db);
    } else {
        run.assert_failed(&["stage"]);
        assert_eq!((db.count("t"), run.figure("rows")), (0, 0));
    }
}

#[test]
fn a_crash_fails_a_run_on_mariadb_only_if_its_commits_were_not_flushed() {
    let server = OwnServer::new(MariaDb);
    let db = server.database(KEYLESS);
    assert_loaded(&through_a_crash(&server, &db, AS_IT_GOES), &db);
    // The crash also sets this back, so the run must remember what it was.
    let db = server.database(&format!("{KEYLESS}; SET GLOBAL innodb_flush_log_at_trx_commit = 0"));
    through_a_crash(&server, &db, AS_IT_GOES).assert_failed(&["innodb_flush_log_at_trx_commit"]);
    assert!(db.count("t") <= 200, "it went on");
}
