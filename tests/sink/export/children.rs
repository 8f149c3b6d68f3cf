//! Replacing or changing rows to which other rows refer.

use super::harness::*;

const DELETE_MISSING: &str = "--update-key id --update-mode allowinsert --delete-missing";
const MYSQLS: [Engine; 2] = [MariaDb, MySql];

fn pets(action: &str) -> String {
    format!(
        "CREATE TABLE pets (owner int, FOREIGN KEY (owner) REFERENCES t (id) {action}); INSERT INTO pets VALUES (1)"
    )
}

/// An account of MySQL's that sees no table but `t`.
fn confined(db: &Database) -> Login {
    let account = db.reader("one-table");
    let (user, name) = (&account.user, &db.database);
    db.execute(&format!("REVOKE SELECT ON {name}.* FROM {user}; GRANT SELECT, INSERT, UPDATE, DELETE ON t TO {user}"));
    account
}

#[test]
fn a_row_that_stays_takes_the_records_spelling_and_its_defaults() {
    side_by_side([(MariaDb, ""), (MySql, ""), (Sqlite, "COLLATE NOCASE")], |(engine, collation)| {
        let setup = format!(
            "CREATE TABLE t (k varchar(9) {collation} PRIMARY KEY, n int DEFAULT 7); INSERT INTO t VALUES ('mcdonald', 1);
             CREATE TABLE pets (k varchar(9), FOREIGN KEY (k) REFERENCES t (k)); INSERT INTO pets VALUES ('mcdonald')"
        );
        let db = Database::new(engine, &setup);
        db.export(&input("McDonald\n"), "--replace --columns k").loads(1);
        assert_eq!((db.stored(), db.count("pets")), (vec!["McDonald|7".to_owned()], 1));
    });
}

#[test]
fn a_table_is_replaced_by_the_natural_key_that_its_children_have() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id serial PRIMARY KEY, code text UNIQUE, n int DEFAULT 7); INSERT INTO t (code, n) VALUES ('a', 1), ('b', 2);
         CREATE TABLE pets (code text REFERENCES t (code)); INSERT INTO pets VALUES ('a')",
    );
    db.export(&input("a\nc\n"), "--replace --columns code").loads(2);
    assert_eq!(db.lines("SELECT id = 1, code, n FROM t ORDER BY code"), ["t|a|7", "f|c|7"]);
}

#[test]
fn unique_values_may_move_between_rows_and_no_good_record_is_set_aside() {
    side_by_side(ENGINES, |engine| {
        let table = "CREATE TABLE t (id int PRIMARY KEY, mail varchar(9) UNIQUE, n int CHECK (n > 0));
                     INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 1), (3, 'c', 1)";
        let db = Database::new(engine, &format!("{table}; {}", pets("")));
        let dir = input("1,b,1\n2,c,1\n4,a,1\n5,x,-1\n");
        db.export(&dir, "--replace").stops_at_data(&["part:4"]);
        db.export(&dir, "--replace --max-errors 9 --reject-dir rejects").loads(3);
        assert_eq!((db.stored().join(" "), rejected_lines(&dir)), ("1|b|1 2|c|1 4|a|1".to_owned(), vec![4]));
        db.export(&input("1,b,1\n6,c,1\n"), DELETE_MISSING).loads(2);
        assert_eq!(db.stored(), ["1|b|1", "6|c|1"]);
    });
}

#[test]
fn children_that_the_account_cannot_see_stay_with_their_parents() {
    side_by_side(MYSQLS, |engine| {
        for own_key in ["", ", FOREIGN KEY (boss) REFERENCES t (id)"] {
            let table = format!("CREATE TABLE t (id int PRIMARY KEY, mail varchar(9) UNIQUE, boss int{own_key})");
            let rows = "INSERT INTO t VALUES (1, 'a', NULL), (2, 'b', 1), (3, 'c', 2), (4, 'd', 3)";
            let db = Database::new(engine, &format!("{table}; {rows}; {}", pets("ON DELETE CASCADE")));
            confined(&db).export(&input("2,a,1\n1,b,null\n"), "--replace").loads(2);
            assert_eq!((db.ids(), db.count("pets")), (vec![1, 2], 1));

            let db = Database::new(engine, &format!("{table}; {rows}; {}", pets("")));
            confined(&db).export(&input("2,b,null\n"), "--replace").stops_at_data(&["foreign key"]);
            assert_eq!(db.ids(), [1, 2, 3, 4]);
        }
    });
}

#[test]
fn a_child_that_is_committed_meanwhile_is_not_deleted() {
    side_by_side(SERVERS, |engine| {
        let db = Database::new(
            engine,
            &format!("{PEOPLE}; INSERT INTO t (id) VALUES (1), (2); {}", pets("ON DELETE CASCADE")),
        );
        let mut other = db.session();
        other.execute("BEGIN; INSERT INTO pets VALUES (2)");
        other.send(if engine == Postgres { "SELECT pg_sleep(2); COMMIT" } else { "DO sleep(2); COMMIT" });
        db.export(&input("1,new,1\n"), "--replace").stops_at_data(&["pets"]);
        other.wait();
        assert_eq!((db.ids(), db.count("pets")), (vec![1, 2], 2));
    });
}

#[test]
fn a_tree_loses_whole_branches_but_never_only_a_parent() {
    side_by_side(SERVERS, |engine| {
        for action in ["", "ON DELETE CASCADE"] {
            for way in [DELETE_MISSING, "--replace", "--replace-where 'id < 10'"] {
                let setup = format!(
                    "CREATE TABLE t (id int PRIMARY KEY, boss int, FOREIGN KEY (boss) REFERENCES t (id) {action});
                     INSERT INTO t VALUES (1, NULL), (2, 1), (3, 2), (4, 3)"
                );
                let db = Database::new(engine, &setup);
                db.export(&input("1,null\n4,3\n"), way).stops_at_data(&[]);
                assert_eq!(db.ids(), [1, 2, 3, 4]);
                db.export(&input("4,1\n1,null\n"), way).loads(2);
                assert_eq!(db.ids(), [1, 4]);
            }
        }
    });
}

#[test]
fn an_update_of_a_tree_reaches_the_children_in_other_tables() {
    side_by_side(SERVERS, |engine| {
        let db = Database::new(
            engine,
            "CREATE TABLE t (id int PRIMARY KEY, code int UNIQUE, boss int, FOREIGN KEY (boss) REFERENCES t (id));
             CREATE TABLE pets (code int, FOREIGN KEY (code) REFERENCES t (code) ON UPDATE CASCADE);
             INSERT INTO t VALUES (1, 10, NULL), (2, 20, 1); INSERT INTO pets VALUES (10)",
        );
        db.export(&input("1,11,null\n2,20,1\n"), "--update-key id").loads(2);
        assert_eq!(db.value("SELECT code FROM pets"), "11");
    });
}

#[test]
fn a_replace_needs_no_right_on_children_that_the_server_guards() {
    let db = Database::new(Postgres, &format!("{PEOPLE}; INSERT INTO t (id) VALUES (1), (2); {}", pets("")));
    let (account, name) = (db.reader("parents-only"), &db.database);
    db.execute(&format!(
        "REVOKE ALL ON pets FROM {name}; GRANT ALL ON t TO {name}; GRANT TEMPORARY ON DATABASE {name} TO {name}"
    ));
    account.export(&input("1,new,1\n"), "--replace").loads(1);
    assert_eq!(db.stored(), ["1|new|1"]);
}

#[test]
fn no_record_that_is_set_aside_or_changed_leaves_an_unseen_child_an_orphan() {
    side_by_side(MYSQLS, |engine| {
        let table = "CREATE TABLE t (id int PRIMARY KEY, mail int UNIQUE); INSERT INTO t VALUES (1, 1), (2, 2)";
        let db = Database::new(engine, &format!("{table}; {}", pets("")));
        let (account, lenient) = (confined(&db), "--replace --max-errors 1 --reject-dir rejects");
        account.export(&input("2,5\n1,5\n"), lenient).stops_at_data(&["foreign key"]);
        account.export(&input("1\n2\n"), "--replace --columns id").stops_at_usage(&["`mail`"]);
        assert_eq!(db.stored(), ["1|1", "2|2"]);
        account.export(&input("1,5\n2,5\n"), lenient).loads(1);

        db.execute(
            "CREATE TABLE letters (mail int, FOREIGN KEY (mail) REFERENCES t (mail)); INSERT INTO letters VALUES (5)",
        );
        account.export(&input("1,7\n"), "--replace").stops_at_data(&["foreign key"]);
        assert_eq!(db.stored(), ["1|5"]);
    });
}

#[test]
fn rows_stay_by_their_primary_key_and_a_unique_value_may_be_null() {
    side_by_side(ENGINES, |engine| {
        let table = "CREATE TABLE t (id int PRIMARY KEY, mail int UNIQUE); INSERT INTO t VALUES (1, 1), (2, 2);
                     CREATE TABLE letters (mail int, FOREIGN KEY (mail) REFERENCES t (mail))";
        let db = Database::new(engine, table);
        db.export(&input("1,1\n2,null\n"), "--replace").loads(2);
        db.execute(&pets(""));
        db.export(&input("1,9\n2,null\n"), "--replace").loads(2);
        assert_eq!(db.stored(), ["1|9", "2|<NULL>"]);
    });
}

#[test]
fn missing_keys_of_a_cascading_tree_are_not_deleted_behind_unseen_children() {
    side_by_side(MYSQLS, |engine| {
        let table =
            "CREATE TABLE t (id int PRIMARY KEY, boss int, FOREIGN KEY (boss) REFERENCES t (id) ON DELETE CASCADE);
                     INSERT INTO t VALUES (1, NULL), (2, NULL), (3, 2)";
        let db = Database::new(engine, &format!("{table}; {}", pets("")));
        let account = confined(&db);
        account.export(&input("2,null\n"), DELETE_MISSING).stops_at_usage(&["cannot see", "--replace"]);
        assert_eq!(db.ids(), [1, 2, 3]);
        account.export(&input("1,null\n"), "--replace").loads(1);
        assert_eq!((db.ids(), db.count("pets")), (vec![1], 1));
    });
}
