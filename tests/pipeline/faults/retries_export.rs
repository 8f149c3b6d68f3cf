//! Exports whose database fails them.

use super::harness::*;

fn inserts(packet: &[u8], is_request: bool) -> bool {
    is_request && has(packet, "name250")
}

#[test]
fn a_transaction_whose_connection_is_cut_or_silent_is_written_again() {
    let dir = input(records(1..=500));
    side_by_side(SERVERS, |engine| {
        side_by_side(
            [(Cut, "-m 2"), (Stall, "-m 1"), (LoseAnswer, "--direct"), (Cut, "--atomic")],
            |(effect, flags)| {
                let (db, wire) = (Database::new(engine, KEYLESS), Tripwire::new());
                wire.arm(inserts, 1, effect);
                let login = if effect == Stall { impatient(&db) } else { db.clone() };
                let run = wire.before(&login).export(&dir, flags).generic(SMALL_TRANSACTIONS).loads(500);
                assert_retried(&run, 1..=1);
                assert_eq!(db.ids(), Vec::from_iter(1..=500));
            },
        );
    });
}

#[test]
fn a_staging_table_is_filled_once_though_a_connection_is_cut() {
    side_by_side(SERVERS, |engine| {
        let db = Database::new(engine, &format!("{KEYLESS}; {}", KEYLESS.replace(" t ", " stage ")));
        let wire = Tripwire::new();
        wire.arm(inserts, 1, Cut);
        let export = wire.before(&db).export(&input(records(1..=500)), "--staging-table stage");
        assert_retried(&export.generic(SMALL_TRANSACTIONS).loads(500), 1..=1);
        assert_eq!((db.ids(), db.count("stage")), (Vec::from_iter(1..=500), 0));
    });
}

#[test]
fn a_transaction_too_large_to_be_kept_starts_the_export_again() {
    let (db, wire, rows) = (Database::new(Postgres, "CREATE TABLE t (id int, pad text)"), Tripwire::new(), 20_000);
    let dir = input(String::from_iter((1..=rows).map(|id| format!("{id},{}-{id}-\n", "x".repeat(500)))));
    wire.arm(|packet, is_request| is_request && (has(packet, "-19000-") || has(packet, "-19001-")), 1, Cut);
    let run = wire.before(&db).export(&dir, "--atomic --memory-limit 16M").loads(rows);
    assert_retried(&run, 1..=1);
    assert_mentions(&run.warning_text(), &["the export starts again"]);
    assert!(db.ids() == Vec::from_iter(1..=rows));
}

#[test]
fn bad_records_in_a_transaction_that_is_written_again_are_set_aside_once() {
    let (db, wire) = (Database::new(Postgres, &KEYLESS.replace("id int", "id int CHECK (id <> 210)")), Tripwire::new());
    let dir = input(records(1..=219) + "x,y,z\n" + &records(221..=500));
    wire.arm(|packet, is_request| is_request && has(packet, "RELEASE"), 9, Cut);
    let export = wire.before(&db).export(&dir, "-m 1 --max-errors 2 --reject-dir rejects");
    let run = export.generic(SMALL_TRANSACTIONS).loads(498);
    assert_retried(&run, 1..=1);
    assert_eq!((run.figure("rejected"), rejected_lines(&dir), db.count("t")), (2, vec![210, 220], 498));
}

#[test]
fn a_commit_with_no_answer_is_in_doubt_and_is_not_made_again() {
    side_by_side([(Postgres, Cut), (Postgres, LoseAnswer), (MySql, LoseAnswer)], |(engine, effect)| {
        let (db, wire) = (Database::new(engine, KEYLESS), Tripwire::new());
        wire.arm(commits, 3, effect);
        let export = wire.before(&db).export(&input(records(1..=500)), "-m 1");
        let run = export.generic(SMALL_TRANSACTIONS).stops(&["in doubt"]);
        assert_eq!((run.status, retries_warned_of(&run)), (Some(TRANSIENT), 0));
        assert_eq!(listed(&run, "in_doubt", "part"), Vec::from_iter(201..=300));
        assert_eq!(db.ids(), Vec::from_iter(1..=if effect == Cut { 200 } else { 300 }));
    });
}

#[test]
fn with_resume_a_commit_with_no_answer_is_looked_up() {
    let dir = input(records(1..=500));
    side_by_side(SERVERS, |engine| {
        // The first COMMIT is that of the job's claim.
        side_by_side(
            [(3, Cut, "-m 1"), (3, LoseAnswer, "-m 2"), (2, LoseAnswer, "--atomic")],
            |(nth, effect, flags)| {
                let (db, wire) = (Database::new(engine, KEYLESS), Tripwire::new());
                wire.arm(commits, nth, effect);
                let run = wire.before(&db).export(&dir, "--resume").flags(flags).generic(SMALL_TRANSACTIONS).loads(500);
                assert_retried(&run, 1..=1);
                assert_eq!(listed(&run, "in_doubt", "part"), [0; 0]);
                assert_eq!(db.ids(), Vec::from_iter(1..=500));
            },
        );
    });
}

#[test]
fn retries_of_a_transaction_are_bounded() {
    side_by_side([0, 1], |retries| {
        let (db, wire) = (Database::new(Postgres, KEYLESS), Tripwire::new());
        wire.arm_from(inserts, 1, Cut);
        let export = wire.before(&db).export(&input(records(1..=500)), &format!("-m 1 --retries {retries}"));
        let run = export.generic(SMALL_TRANSACTIONS).stops(&["200 rows were committed"]);
        assert_eq!((run.status, wire.trips()), (Some(TRANSIENT), retries + 1));
        assert_eq!(db.ids(), Vec::from_iter(1..=200));
    });
}

#[test]
fn by_default_a_lost_connection_starts_the_whole_export_again() {
    let dir = spread_input();
    side_by_side(SERVERS, |engine| {
        let (db, wire) = (Database::new(engine, KEYLESS), Tripwire::new());
        let export = wire.before(&db).export(&dir, SPREAD);
        let late_rows = |packet: &[u8], is_request: bool| is_request && has(packet, "name3900");
        wire.arm(late_rows, 1, Cut);
        let run = export.clone().flags("--retries 0").stops(&["0 rows were committed"]);
        wire.wait_until_quiet();
        assert_eq!((run.status, db.count("t")), (Some(TRANSIENT), 0));
        wire.arm(late_rows, 1, Cut);
        assert_retried(&export.loads(SPREAD_ROWS), 1..=1);
        assert!(db.ids() == Vec::from_iter(1..=SPREAD_ROWS));
    });
}
