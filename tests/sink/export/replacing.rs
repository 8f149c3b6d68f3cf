//! `--replace`, `--replace-where` and `--delete-missing`.

use super::harness::*;

const OLD: [&str; 3] = ["1|old|1", "2|old|2", "3|old|2"];
const OLD_ROWS: &str = "INSERT INTO t VALUES (1, 'old', 1), (2, 'old', 2), (3, 'old', 2)";
const DELETE_MISSING: &str = "--update-key id --update-mode allowinsert --delete-missing";
/// With these rows, each of them makes the table hold just the input.
const WAYS: [&str; 3] = ["--replace", "--replace-where 'qty >= 0'", DELETE_MISSING];

fn with_old_rows(engine: Engine, more: &str) -> Database {
    let table = "CREATE TABLE t (id int PRIMARY KEY, name varchar(20) NOT NULL, qty int)";
    Database::new(engine, &format!("{table}; {OLD_ROWS}; {more}"))
}

#[test]
fn the_table_then_holds_exactly_the_input_however_often_it_runs() {
    let dir = input("2,new,5\n4,new,6\n");
    side_by_side(ENGINES, |engine| {
        for way in WAYS {
            let db = with_old_rows(engine, "");
            for route in routes(engine) {
                db.export(&dir, way).flags(route).flags("--validate").loads(2);
                assert_eq!(db.stored(), ["2|new|5", "4|new|6"]);
            }
            assert_eq!(db.tables(), ["t"]);
        }
    });
}

#[test]
fn a_table_with_no_key_is_replaced_by_records_that_may_repeat() {
    for engine in ENGINES {
        let db = Database::new(engine, &format!("CREATE TABLE t (id int, name text, qty int); {OLD_ROWS}"));
        db.export(&input("2,new,5\n2,new,5\n"), "--replace").loads(2);
        assert_eq!(db.stored(), ["2|new|5", "2|new|5"]);
    }
}

#[test]
fn a_bad_last_record_leaves_the_old_rows() {
    side_by_side(ENGINES, |engine| {
        let db = with_old_rows(engine, "");
        for way in WAYS {
            for bad in ["9999,x,many\n", "9999,null,1\n"] {
                let run = db.export(&input(records(2..=1500) + bad), way).stops_at_data(&["part:1500"]);
                assert_eq!(db.stored(), OLD);
                assert_eq!(run.figure("rows"), 0);
            }
        }
    });
}

#[test]
fn readers_see_the_old_rows_or_the_new() {
    let dir = input(records(11..=1010));
    side_by_side(SERVERS, |engine| {
        for way in WAYS {
            let db = with_old_rows(engine, "");
            let (mut export, mut seen) = (db.export(&dir, way).flags("--max-rows-per-second 1000").begin(), Vec::new());
            wait_until("the export ends", || {
                std::thread::sleep(std::time::Duration::from_millis(50));
                let has_ended = export.running.has_ended();
                seen.push(db.value("SELECT count(*), min(id) FROM t"));
                has_ended
            });
            export.wait().assert_succeeded();
            seen.dedup();
            assert_eq!(seen, ["3|1", "1000|11"]);
        }
    });
}

#[test]
fn a_snapshot_from_before_keeps_the_old_rows() {
    let db = with_old_rows(Postgres, "");
    let mut reader = db.session();
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    db.export(&input("4,new,1\n"), "--replace").loads(1);
    // After a TRUNCATE it would find no row, and divide by zero.
    reader.execute("SELECT 1 / count(*) FROM t WHERE name = 'old'");
}

#[test]
fn grants_views_and_indexes_stay() {
    for engine in SERVERS {
        let db = with_old_rows(engine, "CREATE VIEW v AS SELECT id FROM t; CREATE INDEX by_name ON t (name)");
        let reader = db.reader("reading-only");
        db.export(&input("4,new,1\n"), "--replace").loads(1);
        assert_eq!(reader.lines("SELECT * FROM t JOIN v USING (id)"), ["4|new|1"]);
        db.execute(if engine == Postgres { "DROP INDEX by_name" } else { "DROP INDEX by_name ON t" });
    }
}

#[test]
fn replace_where_touches_only_the_rows_that_match() {
    for engine in ENGINES {
        let db = with_old_rows(engine, "INSERT INTO t VALUES (9, 'old', NULL)");
        db.export(&input("3,new,2\n4,new,7\n"), "--replace-where 'qty = 2 OR qty = 7'").loads(2);
        assert_eq!(db.stored(), ["1|old|1", "3|new|2", "4|new|7", "9|old|<NULL>"]);
    }
}

#[test]
fn a_record_outside_the_condition_is_bad() {
    side_by_side(ENGINES, |engine| {
        on_each_route(&[engine], &format!("{PEOPLE}; {OLD_ROWS}"), |db, route| {
            // For NULL the condition is neither true nor false, and the next run would not replace that row.
            let dir = input("4,new,2\n5,outside,1\n6,new,2\n7,unknown,null\n");
            let export = db.export(&dir, "--replace-where 'qty = 2'").flags(route);
            export.clone().stops_at_data(&["part:2", "--replace-where"]);
            assert_eq!(db.stored(), OLD);
            export.flags("--max-errors 2 --reject-dir rejects").loads(2);
            assert_eq!(db.stored(), ["1|old|1", "4|new|2", "6|new|2"]);
            assert_eq!(rejected_lines(&dir), [2, 4]);
        });
    });
}

#[test]
fn a_condition_that_the_database_refuses_changes_nothing() {
    for engine in ENGINES {
        let db = with_old_rows(engine, "");
        db.export(&input("4,new,2\n"), "--replace-where 'absent = 2'").stops_at_usage(&["absent"]);
        assert_eq!(db.stored(), OLD);
    }
}

#[test]
fn delete_missing_keeps_the_other_columns_of_the_keys_that_stay() {
    for engine in ENGINES {
        let db = with_old_rows(engine, "");
        db.export(&input("2,first\n4,new\n2,last\n"), DELETE_MISSING).flags("--columns id,name").loads(3);
        assert_eq!(db.stored(), ["2|last|2", "4|new|<NULL>"]);
    }
}

#[test]
fn an_empty_input_changes_nothing_unless_that_is_allowed() {
    let dir = input("");
    side_by_side(ENGINES, |engine| {
        for (way, left) in [("--replace", &[][..]), ("--replace-where 'qty = 2'", &OLD[..1]), (DELETE_MISSING, &[])] {
            let db = with_old_rows(engine, "");
            db.export(&dir, way).stops_at_data(&["--allow-empty"]);
            assert_eq!(db.stored(), OLD);
            db.export(&dir, way).flags("--allow-empty").loads(0);
            assert_eq!(db.stored(), left);
        }
    });
}

#[test]
fn an_input_whose_records_are_all_set_aside_or_filtered_out_is_empty() {
    let db = with_old_rows(Postgres, "");
    for way in WAYS {
        for bad in ["4,new,many\n", "4,null,1\n"] {
            let export = db.export(&input(bad), way).flags("--max-errors 1 --reject-dir rejects");
            match way.contains("--delete-missing") {
                true => export.stops_at_usage(&["--max-errors"]),
                false => export.stops_at_data(&["--allow-empty"]),
            };
        }
        let filtered = db.export(&input("4,new,1\n"), way).with("--transform", "SELECT * FROM source WHERE id < 0");
        filtered.stops_at_data(&["--allow-empty"]);
        assert_eq!(db.stored(), OLD);
    }
}

#[test]
fn flags_that_would_replace_in_parts_or_have_no_key_are_refused() {
    let (db, dir) = (with_old_rows(Postgres, ""), input("4,new,1\n"));
    for way in WAYS {
        db.export(&dir, way).flags("--commit-every 10").stops_at_usage(&["--commit-every"]);
        db.export(&dir, way).flags("--resume").stops_at_usage(&["--resume"]);
    }
    db.export(&dir, "--delete-missing").stops_at_usage(&["--delete-missing", "--update-key"]);
    db.export(&dir, "--delete-missing --update-key id").stops_at_usage(&["--delete-missing", "allowinsert"]);
    assert_eq!(db.stored(), OLD);
}

#[test]
fn a_replace_is_one_transaction_as_sqoop_too() {
    let (db, dir) = (with_old_rows(Postgres, ""), input(records(1..=10_500) + "0,null,1\n"));
    db.export(&dir, "--replace -m 1").like_sqoop().stops(&["part:10501"]);
    assert_eq!(db.stored(), OLD);
}

#[test]
fn kept_keys_keep_their_children_and_a_row_with_children_does_not_go() {
    side_by_side(ENGINES, |engine| {
        for action in ["", "ON DELETE CASCADE", "ON DELETE SET NULL"] {
            let pets = format!("CREATE TABLE pets (owner int, FOREIGN KEY (owner) REFERENCES t (id) {action})");
            let db = with_old_rows(engine, &format!("{pets}; INSERT INTO pets VALUES (2)"));
            for way in WAYS {
                db.export(&input("1,new,5\n4,new,6\n"), way).stops(&["pets"]);
                assert_eq!(db.stored(), OLD);
                db.export(&input("2,new,5\n4,new,6\n"), way).loads(2);
                assert_eq!(db.stored(), ["2|new|5", "4|new|6"]);
                assert_eq!(db.lines("SELECT * FROM pets"), ["2"]);
                db.execute(
                    "DELETE FROM t WHERE id = 4; UPDATE t SET name = 'old', qty = 2;
                     INSERT INTO t VALUES (1, 'old', 1), (3, 'old', 2)",
                );
            }
        }
    });
}

#[test]
fn a_key_that_repeats_is_bad_also_where_the_table_is_replaced_by_its_key() {
    for engine in ENGINES {
        let db = with_old_rows(engine, "CREATE TABLE pets (owner int, FOREIGN KEY (owner) REFERENCES t (id))");
        db.export(&input("2,new,5\n2,again,6\n"), "--replace").stops_at_data(&["part:2"]);
        assert_eq!(db.stored(), OLD);
    }
}

#[test]
fn two_replaces_at_once_leave_exactly_one_input() {
    let inputs = [1..=1000, 2001..=3000];
    side_by_side(ENGINES, |engine| {
        for way in WAYS {
            // With no row to delete, only a lock on the table itself keeps them apart.
            let db = Database::new(engine, PEOPLE);
            let begin = |ids| db.export(&input(records(ids)), way).flags("--max-rows-per-second 1500").begin();
            let runs = inputs.clone().map(begin).map(Exporting::wait);
            assert!(runs.iter().all(|run| matches!(run.status, Some(0 | 75))), "one failed for good");
            let ids = db.ids();
            let mut winners = runs.iter().zip(inputs.clone()).filter(|(run, _)| run.status == Some(0));
            assert!(winners.any(|(_, input)| ids == Vec::from_iter(input)), "{} rows are not one input", ids.len());
        }
    });
}

#[test]
fn rows_that_a_trigger_or_a_policy_keeps_fail_the_run() {
    let keepers = [
        "CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
         CREATE TRIGGER keep BEFORE DELETE ON t FOR EACH ROW EXECUTE FUNCTION keep()",
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY r ON t FOR SELECT USING (true);
         CREATE POLICY w ON t FOR INSERT WITH CHECK (true)",
    ];
    for keeper in keepers {
        let db = with_old_rows(Postgres, keeper);
        let (account, name) = (db.reader("kept-rows"), &db.database);
        db.execute(&format!("GRANT ALL ON t TO {name}; GRANT TEMPORARY ON DATABASE {name} TO {name}"));
        for way in WAYS {
            account.export(&input("4,new,1\n"), way).stops_at_data(&["kept rows"]);
            assert_eq!(db.stored(), OLD);
        }
    }
}

#[test]
fn missing_keys_go_whatever_the_table_is_called_and_as_sqoop_too() {
    side_by_side(ENGINES, |engine| {
        let db = Database::new(engine, "CREATE TABLE s (id int PRIMARY KEY, mail varchar(9) UNIQUE)");
        for name in ["", "--compat sqoop"] {
            db.execute("DELETE FROM s; INSERT INTO s VALUES (1, 'a'), (5, 'b')");
            db.export(&input("2,a\n5,b\n"), "--table s").flags(DELETE_MISSING).flags(name).succeeds();
            assert_eq!(db.lines("SELECT * FROM s ORDER BY id"), ["2|a", "5|b"]);
        }
    });
}

#[test]
fn keys_that_change_between_two_readings_delete_nothing() {
    let db = with_old_rows(Sqlite, "");
    let export = db.export(&input(records(1..=200)), DELETE_MISSING);
    export.with("--transform", "SELECT * FROM source WHERE random() < 0.5").stops_at_data(&["read twice"]);
    assert_eq!(db.stored(), OLD);
}
