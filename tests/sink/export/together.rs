//! The default: several connections commit together at the end, or not at all.

use super::harness::*;
use crate::support::tripwire::{Effect, Tripwire, has};

const UNCHANGED: &str = "0 rows were committed, so the table is as it was";
const LENIENT: &str = "--max-errors 9 --reject-dir rejects";

#[track_caller]
fn assert_each_record_once(db: &Login) {
    let ids = db.ids();
    assert!(ids == Vec::from_iter(1..=SPREAD_ROWS), "the table's {} rows are not the input", ids.len());
}

#[test]
fn a_bad_last_record_leaves_the_table_as_it_was_and_the_rerun_loads_each_row_once() {
    side_by_side(ENGINES, |engine| {
        on_each_route(&[engine], &format!("{PEOPLE}; INSERT INTO t VALUES (0, 'old', 0)"), |db, route| {
            let dir = spread_input();
            let export = db.export(&dir, SPREAD).flags(route);
            // The first is caught while reading, and the second only by the table.
            for bad in ["9999,x,many\n", "0,again,1\n"] {
                dir.write("in/part-3", records(3001..=4000) + bad);
                let run = export.clone().stops_at_data(&["part-3:1001", UNCHANGED]);
                assert_eq!(db.stored(), ["0|old|0"]);
                assert_eq!(
                    (run.figure("rows"), listed(&run, "committed", ""), listed(&run, "in_doubt", "")),
                    (0, vec![], vec![])
                );
            }
            dir.write("in/part-3", records(3001..=4000));
            export.loads(SPREAD_ROWS);
            assert_eq!((db.count("t"), db.tables()), (SPREAD_ROWS + 1, vec!["t".to_owned()]));
        });
    });
}

#[test]
fn only_some_flags_and_the_name_sqoop_commit_as_they_go() {
    // More than any of them puts in one transaction.
    let dir = input(String::from_iter((1..=60_001).map(|id| format!("{id}\n"))));
    let db = Database::new(Postgres, "CREATE TABLE t (id int CHECK (id <= 60000))");
    let export = || db.export(&dir, "-m 1");
    for (export, keeps_rows) in [
        (export(), false),
        (export().generic("-D sqoop.export.records.per.statement=100"), false),
        (export().flags("--commit-every 25000"), true),
        (export().flags("--resume"), true),
        (export().generic("-D sqoop.export.statements.per.transaction=20"), true),
        (export().like_sqoop(), true),
    ] {
        let rows = export.stops(&["part:60001"]).figure("rows");
        assert_eq!((db.count("t") as u64, rows > 0), (rows, keeps_rows));
        db.execute("TRUNCATE t");
    }
}

#[test]
fn commit_every_is_the_number_of_rows_in_a_transaction() {
    let dir = input(records(1..=250) + "1,again,1\n");
    on_each_route(&ENGINES, PEOPLE, |db, route| {
        let run = db.export(&dir, "-m 1 --commit-every 100").flags(route).stops_at_data(&["part:251"]);
        assert_eq!(db.ids(), Vec::from_iter(1..=200));
        assert_eq!(listed(&run, "committed", "part"), db.ids());
    });
    let db = Database::new(Sqlite, PEOPLE);
    for size in ["0", "often"] {
        db.export(&dir, "").with("--commit-every", size).stops_at_usage(&["--commit-every"]);
    }
}

#[test]
fn several_connections_write_and_no_row_shows_before_the_end() {
    side_by_side([(Postgres, "pg_backend_pid()"), (MariaDb, "connection_id()")], |(engine, connection)| {
        let setup = format!("CREATE TABLE t (id int, name text, qty int, writer int DEFAULT {connection})");
        on_each_route(&[engine], &setup, |db, route| {
            let wire = Tripwire::new();
            wire.arm(|packet, is_request| is_request && has(packet, "name3990"), 1, Effect::Hold);
            let export = wire.before(db).export(&spread_input(), "-m 3 --columns id,name,qty --validate");
            let mut export = export.flags(SPREAD).flags(route).begin();
            wire.must_catch(&mut export.running);
            assert_eq!(db.count("t"), 0);
            wire.release();
            export.wait().assert_succeeded();
            assert_each_record_once(db);
            let writers = db.count("(SELECT DISTINCT writer FROM t) AS writers");
            assert!((2..=3).contains(&writers), "{writers} connections wrote");
        });
    });
}

/// The first and the last file each end with the key that the other starts with.
fn crossed_keys() -> Directory {
    let dir = spread_input();
    dir.write("in/part-0", records((1..=1000).chain([3001]))).write("in/part-3", records((3001..=4000).chain([1])));
    dir
}

#[test]
fn a_key_that_repeats_among_the_connections_is_a_bad_record_and_no_wait() {
    side_by_side(SERVERS, |engine| {
        on_each_route(&[engine], PEOPLE, |db, route| {
            let dir = crossed_keys();
            let export = db.export(&dir, "-m 4 --retries 0").flags(SPREAD).flags(route);
            let run = export.clone().stops_at_data(&[UNCHANGED]);
            let places = ["part-0:1:", "part-0:1001:", "part-3:1:", "part-3:1001:"];
            assert!(places.iter().any(|place| run.stderr.contains(place)), "a good record is blamed");
            assert_eq!(db.count("t"), 0);

            assert_eq!(export.flags(LENIENT).loads(SPREAD_ROWS).figure("rejected"), 2);
            assert_each_record_once(db);
            assert_eq!(dir.lines("rejects"), sorted(records([1, 3001]).lines()));
        });
    });
}

#[test]
fn a_deferred_constraint_that_fails_on_one_connection_undoes_all() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE known (id int PRIMARY KEY); INSERT INTO known SELECT generate_series(1, 3999);
         CREATE TABLE t (id int REFERENCES known INITIALLY DEFERRED, name text, qty int);
         CREATE TABLE u (id int UNIQUE INITIALLY DEFERRED, name text, qty int)",
    );
    db.export(&spread_input(), SPREAD).stops_at_data(&[UNCHANGED]);
    db.export(&crossed_keys(), "--table u").flags(SPREAD).stops_at_data(&[UNCHANGED]);
    assert_eq!((db.count("t"), db.count("u")), (0, 0));
}

#[test]
fn a_trigger_that_keeps_a_summary_does_not_deadlock_the_export() {
    let add = "UPDATE summary SET total = total + 1 WHERE qty = NEW.qty";
    side_by_side(SERVERS, |engine| {
        let trigger = match engine {
            Postgres => format!(
                "CREATE FUNCTION count_it() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {add}; RETURN NULL; END';
                 CREATE TRIGGER count_it AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION count_it()"
            ),
            _ => format!("CREATE TRIGGER count_it AFTER INSERT ON t FOR EACH ROW {add}"),
        };
        let summary = "CREATE TABLE summary (qty int PRIMARY KEY, total int)";
        let totals = format!("INSERT INTO summary SELECT n - 1, 0 FROM {}", engine.series(7));
        let db = Database::new(engine, &format!("{PEOPLE}; {summary}; {totals}; {trigger}"));
        let run = db.export(&spread_input(), "-m 4 --retries 0").flags(SPREAD).loads(SPREAD_ROWS);
        assert_each_record_once(&db);
        assert_eq!((db.value("SELECT sum(total) FROM summary"), run.figure("retries")), (SPREAD_ROWS.to_string(), 0));
    });
}

#[test]
fn an_account_with_few_connections_goes_on_with_those_it_gets() {
    side_by_side(SERVERS, |engine| {
        let db = Database::new(engine, PEOPLE);
        let account = db.reader("three-at-most");
        let limit = if engine == Postgres { "CONNECTION LIMIT 3" } else { "WITH MAX_USER_CONNECTIONS 3" };
        db.execute(&format!("GRANT INSERT ON t TO {0}; ALTER USER {0} {limit}", account.user));
        for flags in ["", "--commit-every 100"] {
            db.execute("DELETE FROM t");
            account.export(&spread_input(), "-m 8 --retries 0").flags(SPREAD).flags(flags).loads(SPREAD_ROWS);
            assert_each_record_once(&db);
        }
    });
}

#[test]
fn a_pool_of_one_connection_is_enough_for_all_or_nothing() {
    let (db, dir) = (Database::new(Postgres, PEOPLE), spread_input());
    let export = Login::from_setting(Postgres, "TEST_PGBOUNCER_SINGLE_URL", &db.database).export(&dir, SPREAD);
    dir.write("in/part-4", "1,again,1\n");
    export.clone().stops_at_data(&[UNCHANGED]);
    assert_eq!(db.count("t"), 0);
    dir.write("in/part-4", "");
    export.loads(SPREAD_ROWS);
    assert_each_record_once(&db);
}

#[test]
fn a_failed_validation_changes_nothing() {
    for engine in ENGINES {
        let db = Database::new(engine, &format!("{PEOPLE}; INSERT INTO t VALUES (1, 'old', 0)"));
        let run = db.export(&input(records(1..=2)), "--update-key id --validate").stops_at_data(&["validation"]);
        assert_eq!((db.stored(), run.figure("rows")), (vec!["1|old|0".to_owned()], 0));
    }
    // The server counts the row, and then the trigger takes it away.
    let undo = "CREATE FUNCTION undo() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN DELETE FROM t WHERE id = 2; RETURN NULL; END';
        CREATE TRIGGER undo AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION undo(); INSERT INTO t VALUES (0, 'old', 0)";
    let db = Database::new(Postgres, &format!("{PEOPLE}; {undo}"));
    for flags in ["", "--atomic", "--replace"] {
        db.export(&input(records(1..=3)), "--validate").flags(flags).stops_at_data(&[UNCHANGED]);
        assert_eq!(db.stored(), ["0|old|0"]);
    }
}

#[test]
fn a_table_without_transactions_or_a_view_over_one_needs_commit_every() {
    let setup = format!("{PEOPLE} ENGINE = MyISAM; CREATE VIEW v AS SELECT * FROM t");
    for engine in MYSQL_FAMILY {
        let db = Database::new(engine, &setup);
        for table in ["--table t", "--table v"] {
            let export = db.export(&input(records(1..=3)), table);
            export.clone().stops_at_usage(&["--commit-every"]);
            export.clone().flags("--atomic").flags(LENIENT).stops_at_usage(&[]);
            export.clone().flags("--replace").stops_at_usage(&[]);
            assert_eq!(db.stored(), NO_ROWS);
            export.flags("--commit-every 100").loads(3);
            db.execute("DELETE FROM t");
        }
    }
}

#[test]
fn a_bad_record_doubles_no_row_in_a_view_over_a_table_without_transactions() {
    let setup = "CREATE TABLE t (id int, name text, qty int CHECK (qty >= 0)) ENGINE = MyISAM;
                 CREATE VIEW v AS SELECT * FROM t";
    on_each_route(&MYSQL_FAMILY, setup, |db, route| {
        let dir = input(records(1..=50) + "99,negative,-1\n" + &records(51..=60));
        db.export(&dir, "--table v --commit-every 100").flags(LENIENT).flags(route).loads(60);
        assert_eq!((db.ids(), rejected_lines(&dir)), (Vec::from_iter(1..=60), vec![51]));
    });
}

#[test]
fn a_mysql_procedure_that_commits_needs_commit_every_and_is_then_counted_truly() {
    let procedure = "CREATE PROCEDURE put(k int) BEGIN INSERT INTO t (id) VALUES (k); COMMIT; END";
    for engine in MYSQL_FAMILY {
        let db = Database::new(engine, &format!("{PEOPLE};\nDELIMITER //\n{procedure}//"));
        db.export(&input("1\n2\n3\n"), "--call put").stops(&["--commit-every"]);
        assert_eq!(db.stored(), NO_ROWS);
        db.export(&input("1\n2\n3\n"), "--call put --commit-every 100").loads(3);
        let run = db.export(&input("4\n5\n1\n6\n"), "--call put --commit-every 100").stops_at_data(&["part:3"]);
        assert_eq!((db.ids(), run.figure("rows")), (vec![1, 2, 3, 4, 5], 2));
    }
}

#[test]
fn serializable_transactions_do_not_fail_each_others_commits() {
    let db = Database::new(Postgres, "CREATE TABLE t (id serial PRIMARY KEY, name text, qty int)");
    let export = db.export(&spread_input(), "--validate --retries 0").flags(SPREAD);
    export.generic("-D jdbc.transaction.isolation=TRANSACTION_SERIALIZABLE").loads(SPREAD_ROWS);
    assert_each_record_once(&db);
}
