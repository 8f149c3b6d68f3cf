//! A transaction that the server rolls back is replayed whole, a bounded number of times.

use super::harness::*;

/// Row 150 reports a deadlock the first `times` times that it is inserted. The counter is not rolled back.
fn deadlocking(engine: Engine, times: u32) -> String {
    let trigger = if engine == Postgres {
        format!(
            "CREATE SEQUENCE tries;
             CREATE FUNCTION clash() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                 IF nextval('tries') <= {times} THEN RAISE 'deadlock detected' USING ERRCODE = '40P01'; END IF;
                 RETURN NEW;
             END $$;
             CREATE TRIGGER clash BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.id = 150) EXECUTE FUNCTION clash()"
        )
    } else {
        format!(
            "CREATE TABLE tries (n int) ENGINE = MyISAM;\nDELIMITER //
             CREATE TRIGGER clash BEFORE INSERT ON t FOR EACH ROW IF NEW.id = 150 THEN
                 INSERT INTO tries VALUES (1);
                 IF (SELECT count(*) FROM tries) <= {times} THEN
                     SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213, MESSAGE_TEXT = 'Deadlock found';
                 END IF;
             END IF//"
        )
    };
    // With no key, a row that is replayed twice shows.
    format!("CREATE TABLE t (id int, name text, qty int); {trigger}")
}

#[test]
fn a_deadlocked_transaction_is_replayed_whole() {
    let dir = input(records(1..=300));
    for engine in [Postgres, MariaDb] {
        on_each_route(&[engine], &deadlocking(engine, 2), |db, route| {
            db.export(&dir, "-m 1").flags(route).generic(SMALL_TRANSACTIONS).loads(300);
            assert_eq!(db.ids(), Vec::from_iter(1..=300));
        });
    }
}

#[test]
fn a_deadlock_in_an_atomic_export_gives_all_rows_or_none() {
    let db = Database::new(Postgres, &deadlocking(Postgres, 1));
    let run = db.export(&input(records(1..=300)), "--atomic").generic(SMALL_TRANSACTIONS).run();
    if run.status == Some(0) {
        assert_eq!(db.ids(), Vec::from_iter(1..=300));
    } else {
        run.assert_failed(&["deadlock"]);
        assert_eq!(db.stored(), NO_ROWS);
    }
}

#[test]
fn endless_deadlocks_fail_the_run_and_reject_no_record() {
    let (db, dir) = (Database::new(Postgres, &deadlocking(Postgres, 1_000_000)), input(records(1..=300)));
    let export = db.export(&dir, "-m 1 --max-errors 10 --reject-dir rejects").generic(SMALL_TRANSACTIONS);
    let run = export.stops(&["deadlock", "100 rows were committed"]);
    assert_eq!(db.ids(), Vec::from_iter(1..=100));
    assert_eq!(run.figure("rejected"), 0);
}

#[test]
fn a_real_deadlock_with_another_session_is_overcome_on_mysql() {
    let setup = format!("{PEOPLE}; CREATE TABLE ballast (n int)");
    on_each_route(&MYSQL_FAMILY, &setup, |db, route| {
        // InnoDB rolls back whichever transaction has changed less.
        let mut rival = db.session();
        rival.execute(&format!("BEGIN; INSERT INTO ballast SELECT n FROM {}", db.engine.series(2000)));
        rival.execute("INSERT INTO t (id) VALUES (90)");
        let mut export = db.export(&input(records(1..=300)), "-m 1").flags(route).generic(SMALL_TRANSACTIONS).begin();
        let written = "SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED; SELECT count(*) FROM t WHERE id = 89";
        export.wait_until("it waits for the rival", || db.value(written) == "1");
        rival.execute("INSERT INTO t (id) VALUES (1); ROLLBACK");
        export.wait().assert_succeeded();
        assert_eq!(db.count("t WHERE name IS NOT NULL"), 300);
    });
}

#[test]
fn two_writers_that_upsert_the_same_keys_in_opposite_orders_beside_a_third_session_finish() {
    let line = |id: usize| format!("{id},{id},1\n");
    let dir = input((1..=5000).map(line).collect::<String>());
    dir.write("in/reversed", (1..=5000).rev().map(line).collect::<String>());
    for engine in SERVERS {
        let db = Database::new(engine, "CREATE TABLE t (id int PRIMARY KEY, code int UNIQUE, v int)");
        let (mut export, mut third) = (db.export(&dir, UPSERT).flags("-m 2 --commit-every 1000").begin(), db.session());
        let mut ids = (1..=5000).step_by(97).cycle();
        wait_until("the export ends", || {
            // One row at a time, since a session that loses a deadlock ends.
            third.execute(&format!("UPDATE t SET v = 1 WHERE id = {}", ids.next().unwrap()));
            export.running.has_ended()
        });
        export.wait().assert_succeeded();
        assert_eq!(db.count("t WHERE code = id AND v = 1"), 5000);
    }
}
