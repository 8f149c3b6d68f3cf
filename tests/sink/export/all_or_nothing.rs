//! `--staging-table` and `--atomic`.

use super::harness::*;
use crate::support::tripwire::{Effect, Tripwire, has};

const GUARDS: [&str; 2] = ["--atomic", "--staging-table stage"];
const SETUP: &str = "CREATE TABLE t (id int PRIMARY KEY, name varchar(20), qty int CHECK (qty >= 0));
                     CREATE TABLE stage (id int, name varchar(20), qty int);
                     INSERT INTO t VALUES (1000, 'old', 0)";

#[test]
fn a_guarded_export_loads_everything_and_leaves_nothing_behind() {
    let dir = input(records(1..=500));
    on_each_route(&ENGINES, SETUP, |db, route| {
        for guard in GUARDS {
            db.export(&dir, guard).flags(route).generic(SMALL_TRANSACTIONS).loads(500);
            assert_eq!((db.count("t"), db.count("stage")), (501, 0));
            db.execute("DELETE FROM t WHERE id < 1000");
        }
        assert_eq!(db.tables(), ["stage", "t"]);
    });
}

#[test]
fn a_late_bad_record_leaves_the_table_as_it_was() {
    // The first is caught while reading, and the second only by the target table.
    let files = ["501,x,many\n", "1000,again,1\n"].map(|last| input(records(1..=500) + last));
    on_each_route(&ENGINES, SETUP, |db, route| {
        for dir in &files {
            for guard in ["--atomic", "--staging-table stage --clear-staging-table"] {
                let run = db.export(dir, guard).flags(route).generic(SMALL_TRANSACTIONS).stops(&["committed"]);
                assert_eq!(db.stored(), ["1000|old|0"]);
                assert_eq!(run.figure("rows"), 0);
                assert_eq!(listed(&run, "committed", "part"), [0; 0]);
            }
        }
    });
}

#[test]
fn an_atomic_export_names_the_record_that_the_database_refused() {
    let dir = input(records(1..=500) + "1000,again,1\n");
    on_each_route(&ENGINES, SETUP, |db, route| drop(db.export(&dir, "--atomic").flags(route).stops(&["part:501"])));
}

#[test]
fn updates_and_upserts_are_guarded_too() {
    let changes = "1000,new,1\n".to_owned() + &records(1..=300);
    let (good, bad) = (input(&changes), input(changes.clone() + "1000,negative,-1\n"));
    for engine in ENGINES {
        let db = Database::new(engine, SETUP);
        for guard in ["--atomic", "--staging-table stage --clear-staging-table"] {
            for (mode, rows, unmatched) in [("--update-key id", 1, Some(300)), (UPSERT, 301, None)] {
                db.export(&bad, mode).flags(guard).generic(SMALL_TRANSACTIONS).stops(&[]);
                assert_eq!(db.stored(), ["1000|old|0"]);
                let run = db.export(&good, mode).flags(guard).generic(SMALL_TRANSACTIONS).loads(301);
                assert!(unmatched.is_none_or(|count| run.figure("unmatched") == count), "{}", run.report);
                assert_eq!((db.count("t"), db.count("t WHERE name = 'new'"), db.count("stage")), (rows, 1, 0));
                db.execute("DELETE FROM t; INSERT INTO t VALUES (1000, 'old', 0)");
            }
        }
    }
}

#[test]
fn a_staging_table_with_rows_is_refused_unless_it_is_to_be_cleared() {
    let dir = input(records(1..=2));
    for engine in ENGINES {
        let db = Database::new(engine, &format!("{SETUP}; INSERT INTO stage VALUES (99, 'stale', 0)"));
        db.export(&dir, "--staging-table stage").stops(&["stage", "--clear-staging-table"]);
        assert_eq!((db.count("t"), db.count("stage")), (1, 1));
        db.export(&dir, "--staging-table stage --clear-staging-table").loads(2);
        assert_eq!((db.ids(), db.count("stage")), (vec![1, 2, 1000], 0));
    }
}

#[test]
fn the_target_is_never_cleared_as_its_own_staging_table() {
    for (engine, spelling) in [(Postgres, "t"), (Postgres, "public.t"), (MariaDb, "t"), (Sqlite, "T")] {
        let db = Database::new(engine, SETUP);
        db.export(&input(records(1..=2)), "--clear-staging-table")
            .with("--staging-table", spelling)
            .stops(&["staging"]);
        assert_eq!(db.stored(), ["1000|old|0"]);
    }
}

#[test]
fn a_staging_table_that_shows_the_targets_rows_is_refused() {
    let view = "CREATE VIEW twin AS SELECT * FROM t";
    for (engine, twin) in
        [(Postgres, view), (MariaDb, view), (Postgres, "CREATE TABLE twin (LIKE t); ALTER TABLE t INHERIT twin")]
    {
        let db = Database::new(engine, &format!("{SETUP}; {twin}"));
        db.export(&input(records(1..=2)), "--clear-staging-table --staging-table twin")
            .stops(&["twin", "other tables"]);
        assert_eq!(db.stored(), ["1000|old|0"]);
    }
}

#[test]
fn a_staging_table_must_exist_and_have_the_exported_columns() {
    let (db, dir) = (Database::new(Postgres, &format!("{SETUP}; CREATE TABLE narrow (id int)")), input(records(1..=2)));
    db.export(&dir, "--staging-table absent").stops(&["absent"]);
    db.export(&dir, "--staging-table narrow").stops(&["narrow", "name"]);
    assert_eq!(db.stored(), ["1000|old|0"]);
}

#[test]
fn staging_moves_columns_by_name_and_keeps_the_targets_defaults() {
    let setup =
        "CREATE TABLE t (id int, name text, qty int DEFAULT 42); CREATE TABLE stage (qty int, name text, id int)";
    for engine in ENGINES {
        let db = Database::new(engine, setup);
        db.export(&input("1,ann\n"), "--columns id,name --staging-table stage").loads(1);
        assert_eq!(db.stored(), ["1|ann|42"]);
    }
}

#[test]
fn neither_a_coarser_staging_table_nor_a_coarser_target_rounds_a_value() {
    let setup = "CREATE TABLE fine (price decimal(8,3)); CREATE TABLE coarse (price decimal(8,1))";
    for engine in SERVERS {
        let db = Database::new(engine, setup);
        for flags in ["--table fine --staging-table coarse", "--table coarse --staging-table fine"] {
            db.export(&input("1.234\n"), flags).stops(&["price"]);
        }
        assert_eq!((db.count("fine"), db.count("coarse")), (0, 0));
    }
}

#[test]
fn as_sqoop_staging_with_updates_is_refused() {
    let db = Database::new(Postgres, SETUP);
    db.export(&input("1000,new,1\n"), "--staging-table stage --update-key id").like_sqoop().stops(&["staging"]);
    assert_eq!(db.stored(), ["1000|old|0"]);
}

#[test]
fn atomic_is_refused_for_a_table_without_transactions() {
    for engine in MYSQL_FAMILY {
        let db = Database::new(engine, &format!("{PEOPLE} ENGINE = MyISAM"));
        db.export(&input(records(1..=2)), "--atomic").stops(&["transaction"]);
        assert_eq!(db.stored(), NO_ROWS);
    }
}

/// Starts an export of 500 rows, and returns once it has staged some and is held.
fn held_while_staging(db: &Login, wire: &Tripwire) -> Exporting {
    wire.arm(|packet, is_request| is_request && has(packet, "name250"), 1, Effect::Hold);
    let export = wire.before(db).export(&input(records(1..=500)), "-m 1 --staging-table stage --clear-staging-table");
    let mut export = export.flags("--retries 0").generic(SMALL_TRANSACTIONS).begin();
    export.wait_until("rows are staged", || wire.trips() > 0 && db.count("stage") > 0);
    export
}

#[test]
fn a_staging_table_is_held_by_one_run() {
    side_by_side(SERVERS, |engine| {
        let (db, wire) = (Database::new(engine, SETUP), Tripwire::new());
        let first = held_while_staging(&db, &wire);
        let second = db.export(&input(records(601..=700)), "--staging-table stage --clear-staging-table");
        assert_eq!(second.flags("--retries 0").stops(&["stage"]).status, Some(75));
        wire.release();
        first.wait().assert_succeeded();
        assert_eq!((db.ids(), db.count("stage")), (Vec::from_iter((1..=500).chain([1000])), 0));
    });
}

#[test]
fn a_staging_table_that_has_lost_or_gained_rows_is_not_moved() {
    side_by_side(SERVERS, |engine| {
        for change in ["DELETE FROM stage WHERE id = 7", "INSERT INTO stage VALUES (900, 'stray', 0)"] {
            let (db, wire) = (Database::new(engine, SETUP), Tripwire::new());
            // So that the change does not wait for the rows that are being written.
            db.execute("CREATE INDEX by_id ON stage (id)");
            let export = held_while_staging(&db, &wire);
            db.execute(change);
            wire.release();
            export.wait().assert_failed(&["stage"]);
            assert_eq!(db.stored(), ["1000|old|0"]);
        }
    });
}
