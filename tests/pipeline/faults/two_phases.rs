//! Faults while the connections of a default export commit together.

use super::harness::*;

fn prepares(packet: &[u8], is_request: bool) -> bool {
    is_request && (has(packet, "PREPARE TRANSACTION") || has(packet, "XA PREPARE"))
}

fn commits_prepared(packet: &[u8], is_request: bool) -> bool {
    is_request && (has(packet, "COMMIT PREPARED") || has(packet, "XA COMMIT"))
}

fn export(db: &Login, flags: &str) -> Command {
    db.export(&spread_input(), flags).flags("-m 3").flags(SPREAD)
}

/// Kills an export when so many of its prepared transactions are committed.
fn kill_after(commits: usize, server: &OwnServer, db: &Login) {
    let wire = Tripwire::new();
    wire.arm_from(commits_prepared, commits + 1, Stall);
    let mut export = export(&wire.before(db), "").begin();
    export.wait_until("it commits", || wire.trips() > 0 && (commits == 0 || db.count("t") > 0));
    export.running.kill();
    wire.wait_until_quiet();
    let (names, rows) = (server.prepared(), db.count("t"));
    assert!(names.iter().any(|name| name.starts_with("sqarrow_")), "{names:?}");
    assert!(rows < SPREAD_ROWS && (rows > 0) == (commits > 0), "{rows} rows are seen");
}

#[track_caller]
fn assert_settled_with_each_record_once(server: &OwnServer, db: &Login) {
    assert_eq!(server.prepared(), [""; 0]);
    let ids = db.ids();
    assert!(ids == Vec::from_iter(1..=SPREAD_ROWS), "the table's {} rows are not the input", ids.len());
}

fn the_next_run_rolls_back_if_nothing_was_committed(server: &OwnServer) {
    // With a key, the next run would wait for the rows that were left.
    let db = server.database(&KEYLESS.replace("id int", "id int PRIMARY KEY"));
    kill_after(0, server, &db);
    export(&db, "").loads(SPREAD_ROWS);
    assert_settled_with_each_record_once(server, &db);
}

fn the_next_append_commits_the_rest_and_adds_nothing(server: &OwnServer) {
    let db = server.database(KEYLESS);
    kill_after(1, server, &db);
    let left = server.prepared();
    export(&db, "--dry-run").succeeds();
    assert_eq!(server.prepared(), left);
    export(&db, "").stops(&["committed"]);
    assert_settled_with_each_record_once(server, &db);
}

fn the_next_replace_commits_the_rest_and_goes_on(server: &OwnServer) {
    let db = server.database(KEYLESS);
    kill_after(1, server, &db);
    export(&db, "--replace").loads(SPREAD_ROWS);
    assert_settled_with_each_record_once(server, &db);
}

fn a_run_into_another_table_settles_nothing(server: &OwnServer) {
    let db = server.database(&format!("{KEYLESS}; {}", KEYLESS.replace(" t ", " other ")));
    kill_after(0, server, &db);
    let left = sorted(server.prepared());
    db.export(&input(records(1..=3)), "--table other").loads(3);
    server.database(KEYLESS).export(&input(records(1..=3)), "").loads(3);
    assert_eq!(sorted(server.prepared()), left);
    export(&db, "").loads(SPREAD_ROWS);
    assert_settled_with_each_record_once(server, &db);
}

fn the_transactions_of_a_live_run_are_left_to_it(server: &OwnServer) {
    let (db, wire) = (server.database(KEYLESS), Tripwire::new());
    wire.arm_from(commits_prepared, 1, Hold);
    let mut first = export(&wire.before(&db), "").begin();
    wire.must_catch(&mut first.running);
    // The second may wait for the first.
    let (mut second, start) = (db.export(&input(records([0])), "").begin(), std::time::Instant::now());
    wait_until("the second has had its chance", || second.running.has_ended() || start.elapsed().as_secs() >= 2);
    wire.release();
    first.wait().assert_succeeded();
    second.wait().assert_succeeded();
    db.execute("DELETE FROM t WHERE id = 0");
    assert_settled_with_each_record_once(server, &db);
}

fn a_connection_lost_in_either_phase_loses_and_doubles_no_row(server: &OwnServer) {
    let phases: [tripwire::Counts; 2] = [prepares, commits_prepared];
    for phase in phases {
        for effect in [Cut, LoseAnswer] {
            let (db, wire) = (server.database(KEYLESS), Tripwire::new());
            wire.arm(phase, 2, effect);
            export(&wire.before(&db), "").loads(SPREAD_ROWS);
            assert_eq!(wire.trips(), 1);
            assert_settled_with_each_record_once(server, &db);
        }
    }
}

fn a_crash_of_the_server_between_two_commits_loses_no_row(server: &OwnServer) {
    let (db, wire) = (server.database(KEYLESS), Tripwire::new());
    wire.arm_from(commits_prepared, 2, Hold);
    let mut export = export(&wire.before(&db), "").begin();
    export.wait_until("a part is committed", || wire.trips() > 0 && db.count("t") > 0);
    server.crash();
    wire.release();
    export.wait().assert_succeeded();
    assert_settled_with_each_record_once(server, &db);
}

/// One test for all cases on each engine, since a server is slow to make.
macro_rules! on_one_server {
    ($engine:expr; $($case:ident),*) => {{
        let server = OwnServer::new($engine);
        $(println!(stringify!($case)); $case(&server);)*
    }};
}

fn all_cases(engine: Engine) {
    on_one_server!(engine;
        the_next_run_rolls_back_if_nothing_was_committed, the_next_append_commits_the_rest_and_adds_nothing,
        the_next_replace_commits_the_rest_and_goes_on, a_run_into_another_table_settles_nothing,
        the_transactions_of_a_live_run_are_left_to_it, a_connection_lost_in_either_phase_loses_and_doubles_no_row,
        a_crash_of_the_server_between_two_commits_loses_no_row);
}

#[test]
fn prepared_transactions_end_all_one_way_on_postgresql() {
    all_cases(Postgres);
}

#[test]
fn prepared_transactions_end_all_one_way_on_mariadb() {
    all_cases(MariaDb);
}

#[test]
fn prepared_transactions_end_all_one_way_on_mysql() {
    all_cases(MySql);
}

#[test]
fn without_two_phases_a_lost_commit_is_reported_with_its_rows() {
    let (db, wire) = (Database::new(Postgres, KEYLESS), Tripwire::new());
    assert_eq!(db.value("SHOW max_prepared_transactions"), "0");
    wire.arm(|packet, is_request| is_request && has(packet, "name3990"), 1, Hold);
    let mut export = wire.before(&db).export(&spread_input(), SPREAD).begin();
    wire.must_catch(&mut export.running);
    wire.arm(commits, 2, Cut);
    wire.pass_on();
    let run = export.wait();
    assert_ends(&run, TRANSIENT, &["in doubt"]);
    let ids_in = |list: &str| {
        let of_file =
            |file: usize| listed(&run, list, &format!("part-{file}")).into_iter().map(move |line| file * 1000 + line);
        sorted((0..4).flat_map(of_file))
    };
    let (ids, committed, in_doubt) = (db.ids(), ids_in("committed"), ids_in("in_doubt"));
    assert!(!ids.is_empty() && ids == committed, "the table has {} rows: {}", ids.len(), run.report);
    assert_eq!(run.figure("rows"), ids.len() as u64);
    assert!(sorted([committed, in_doubt].concat()) == Vec::from_iter(1..=SPREAD_ROWS), "{}", run.report);
}
