//! Which exports use `COPY` or `LOAD DATA` without being asked.

use super::harness::*;
use crate::support::tripwire::{Effect, Tripwire, has};

/// Exports three records, and tells whether either statement was sent.
#[track_caller]
fn loads_in_bulk(db: &Login, vary: impl Fn(Command) -> Command) -> bool {
    let wire = Tripwire::new();
    wire.arm(
        |packet, is_request| is_request && (has(packet, "COPY ") || has(packet, "LOAD DATA")),
        usize::MAX,
        Effect::Cut,
    );
    vary(wire.before(db).export(&input(records(1..=3)), "")).loads(3);
    assert_eq!(db.count("t"), 3);
    db.execute("DELETE FROM t");
    wire.counted() > 0
}

#[test]
fn plain_inserts_are_loaded_in_bulk_unless_statements_are_asked_for() {
    for engine in SERVERS {
        let db = Database::new(engine, PEOPLE);
        for flags in ["", "--atomic", "--commit-every 100", "--replace"] {
            assert!(loads_in_bulk(&db, |export| export.flags(flags)));
        }
        for flags in ["--no-direct", "--batch"] {
            assert!(!loads_in_bulk(&db, |export| export.flags(flags)));
        }
        assert!(!loads_in_bulk(&db, |export| export.generic("-D sqoop.export.records.per.statement=2")));
        assert!(!loads_in_bulk(&db, Command::like_sqoop));
        assert!(loads_in_bulk(&db, |export| export.like_sqoop().flags("--direct")));
    }
}

#[test]
fn a_table_with_a_trigger_or_a_rule_gets_statements() {
    let keep = "CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
                CREATE TRIGGER keep BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION keep()";
    let zero = "CREATE TRIGGER zero BEFORE INSERT ON t FOR EACH ROW SET NEW.qty = 0";
    let rule = "CREATE RULE tell AS ON INSERT TO t DO ALSO NOTIFY changes";
    for (engine, more) in [(Postgres, keep), (Postgres, rule), (MariaDb, zero), (MySql, zero)] {
        assert!(!loads_in_bulk(&Database::new(engine, &format!("{PEOPLE}; {more}")), |export| export));
    }
}

#[test]
fn a_table_with_row_security_gets_statements_and_its_policy_holds() {
    let db = Database::new(Postgres, PEOPLE);
    let account = db.reader("small-ids-only");
    db.execute(&format!(
        "GRANT INSERT, DELETE ON t TO {}; ALTER TABLE t ENABLE ROW LEVEL SECURITY;
         CREATE POLICY small ON t USING (id < 10)",
        account.user
    ));
    assert!(!loads_in_bulk(&account, |export| export));
    account.export(&input(records([1, 10])), "").stops(&["security"]);
    assert_eq!(db.stored(), NO_ROWS);
}

#[test]
fn an_auto_increment_column_that_no_field_fills_gets_statements() {
    for engine in MYSQL_FAMILY {
        let db = Database::new(engine, "CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, name text, qty int, n int)");
        assert!(loads_in_bulk(&db, |export| export.flags("--columns id,name,qty")));
        assert!(!loads_in_bulk(&db, |export| export.flags("--columns n,name,qty")));
    }
}

#[test]
fn a_server_that_forbids_load_data_gets_statements() {
    let server = OwnServer::new(MariaDb);
    let db = server.database(&format!("{PEOPLE}; SET GLOBAL local_infile = OFF"));
    assert!(!loads_in_bulk(&db, |export| export));
}
