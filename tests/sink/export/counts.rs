//! The count is the server's, and success means that the table holds the rows.

use super::harness::*;

/// The table drops each row whose id ends in 3.
fn dropping(engine: Engine) -> String {
    let trigger = match engine {
        Postgres => {
            "CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
             CREATE TRIGGER skip BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.id % 10 = 3) EXECUTE FUNCTION skip()"
        }
        _ => "CREATE TRIGGER skip BEFORE INSERT ON t WHEN NEW.id % 10 = 3 BEGIN SELECT RAISE(IGNORE); END",
    };
    format!("{PEOPLE}; CREATE TABLE stage (id int, name varchar(20), qty int); {trigger}")
}

fn kept_ids() -> Vec<usize> {
    (1..=20).filter(|id| id % 10 != 3).collect()
}

const WAYS: [&str; 6] = ["", "--direct", "--commit-every 100", "--staging-table stage", "--replace", UPSERT];

#[test]
fn a_row_that_a_trigger_drops_is_a_bad_record() {
    for engine in [Postgres, Sqlite] {
        let db = Database::new(engine, &dropping(engine));
        for way in WAYS {
            let dir = input(records(1..=20));
            db.export(&dir, way).stops_at_data(&["part:3", "skipped_row"]);
            assert_eq!(db.stored(), NO_ROWS);
            db.export(&dir, way).flags("--max-errors 2 --reject-dir rejects").loads(18);
            assert_eq!((db.ids(), rejected_lines(&dir)), (kept_ids(), vec![3, 13]));
            db.execute("DELETE FROM t");
        }
    }
}

#[test]
fn rows_that_may_be_dropped_are_not_counted_as_exported() {
    for engine in [Postgres, Sqlite] {
        let db = Database::new(engine, &dropping(engine));
        for way in WAYS {
            let run = db.export(&input(records(1..=20)), way).flags("--allow-loss skipped_row").loads(18);
            assert_eq!((db.ids(), warned(&run, "skipped_row")), (kept_ids(), 2));
            db.execute("DELETE FROM t");
        }
    }
}

/// Partitions as they were made before PostgreSQL 10. The trigger has no place for an id above 100.
const ROUTED: &str = "CREATE TABLE low (PRIMARY KEY (id)) INHERITS (t); CREATE TABLE high (PRIMARY KEY (id)) INHERITS (t);
    CREATE FUNCTION route() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF NEW.id <= 10 THEN INSERT INTO low SELECT NEW.*; ELSIF NEW.id <= 100 THEN INSERT INTO high SELECT NEW.*; END IF;
        RETURN NULL;
    END $$;
    CREATE TRIGGER route BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION route()";

#[test]
fn rows_that_a_trigger_sends_to_a_child_are_exported() {
    let db = Database::new(Postgres, &format!("{PEOPLE}; CREATE TABLE stage (LIKE t); {ROUTED}"));
    // A parent is never replaced, since that would empty its children.
    for way in WAYS.into_iter().filter(|way| *way != "--replace") {
        db.export(&input(records(1..=30)), way).flags("--validate").loads(30);
        assert_eq!((db.count("ONLY t"), db.count("low"), db.count("high")), (0, 10, 20));
        db.execute("DELETE FROM t");
    }
}

#[test]
fn a_row_that_a_trigger_sends_to_no_child_is_a_bad_record() {
    on_each_route(&[Postgres], &format!("{PEOPLE}; {ROUTED}"), |db, route| {
        db.export(&input(records([1, 11, 101, 2])), route).stops_at_data(&["part:3"]);
        assert_eq!(db.stored(), NO_ROWS);
    });
}

#[test]
fn an_upsert_into_a_parent_updates_the_childs_row() {
    let db =
        Database::new(Postgres, &format!("{PEOPLE}; CREATE TABLE stage (LIKE t); CREATE TABLE child () INHERITS (t)"));
    for way in ["", "--commit-every 100", "--staging-table stage"] {
        db.execute("DELETE FROM t; INSERT INTO child VALUES (1, 'old', 0)");
        db.export(&input("1,new,1\n2,new,2\n"), UPSERT).flags(way).loads(2);
        assert_eq!(db.lines("SELECT tableoid::regclass, * FROM t ORDER BY id"), ["child|1|new|1", "t|2|new|2"]);
    }
}

#[test]
fn a_rule_sends_the_rows_to_the_same_table_on_every_route() {
    let rule =
        "CREATE TABLE other (LIKE t); CREATE RULE aside AS ON INSERT TO t DO INSTEAD INSERT INTO other VALUES (NEW.*)";
    let db = Database::new(Postgres, &format!("{PEOPLE}; {rule}"));
    for route in ["--no-direct", "", "--direct"] {
        db.export(&input(records(1..=30)), route).loads(30);
        assert_eq!((db.count("t"), db.count("other")), (0, 30));
        db.execute("DELETE FROM other");
    }
}

#[test]
fn an_update_that_a_trigger_drops_is_a_bad_record_unless_it_changes_nothing() {
    let triggers = [
        (
            Postgres,
            "CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
             CREATE TRIGGER skip BEFORE UPDATE ON t FOR EACH ROW WHEN (NEW.id = 2) EXECUTE FUNCTION skip()",
        ),
        (Sqlite, "CREATE TRIGGER skip BEFORE UPDATE ON t WHEN NEW.id = 2 BEGIN SELECT RAISE(IGNORE); END"),
    ];
    for (engine, trigger) in triggers {
        let db =
            Database::new(engine, &format!("{PEOPLE}; INSERT INTO t VALUES (1, 'old', 1), (2, 'old', 2); {trigger}"));
        for way in ["--update-key id", "--update-key id --commit-every 9", UPSERT] {
            let changed = db.export(&input("1,new,1\n2,new,2\n"), way);
            changed.clone().stops_at_data(&["part:2", "skipped_row"]);
            let run = changed.flags("--allow-loss skipped_row").succeeds();
            assert!(run.stderr.contains("1 record(s) were not stored"), "{}", run.stderr);
            assert_eq!(db.export(&input("1,newer,1\n2,old,2\n"), way).loads(2).figure("unmatched"), 0);
            assert_eq!(db.stored(), ["1|newer|1", "2|old|2"]);
        }
    }
}
