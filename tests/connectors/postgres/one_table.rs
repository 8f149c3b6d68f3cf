//! A run sees one table, whatever is done to its name or its parts meanwhile.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

use super::*;

/// More splits than connections, so that most start after the change.
const MANY_SPLITS: &str = "-m 1 --split-by id --split-strategy even --split-limit 5000";

/// `t` has the odd keys up to `MANY`, and `even` the others.
fn halves() -> Database {
    let db = numbered(Postgres, MANY);
    db.execute("CREATE TABLE even AS SELECT * FROM t WHERE id % 2 = 0; DELETE FROM t WHERE id % 2 = 0");
    db
}

fn import_beside(db: &Database, source: &str, change: &str) -> Run {
    let relay = Relay::to(db);
    let running = relay.hold_midway(db.through(&relay).import(source).flags(MANY_SPLITS).format(Parquet), 1);
    db.execute(change);
    relay.release();
    let run = running.wait();
    run.assert_succeeded();
    run
}

/// The odd keys and the even ones that a run took.
fn parities(run: &Run) -> [usize; 2] {
    let keys = Vec::from_iter(run.table().column(0).iter().map(|key| key.parse::<usize>().unwrap()));
    [1, 0].map(|parity| keys.iter().filter(|&&key| key % 2 == parity).count())
}

const ODD: [usize; 2] = [MANY / 2, 0];
const EVEN: [usize; 2] = [0, MANY / 2];

fn partitioned() -> Database {
    let db = halves();
    db.execute(
        "CREATE TABLE whole (id int, pad varchar(200)) PARTITION BY LIST ((id % 2));
         ALTER TABLE whole ATTACH PARTITION t FOR VALUES IN (1); CREATE VIEW v AS SELECT * FROM whole",
    );
    db
}

#[test]
fn a_partition_that_is_attached_midway_arrives_whole() {
    for source in ["--table whole", "--table v", "--query 'SELECT * FROM whole WHERE $CONDITIONS'"] {
        let run = import_beside(&partitioned(), source, "ALTER TABLE whole ATTACH PARTITION even FOR VALUES IN (0)");
        assert_each_once(&run.table(), MANY);
        assert_eq!(run.figure("retries"), 1);
    }
}

#[test]
fn a_partition_that_is_detached_midway_stays_whole() {
    let db = partitioned();
    db.execute("ALTER TABLE whole ATTACH PARTITION even FOR VALUES IN (0)");
    let (relay, mut session) = (Relay::to(&db), db.session());
    let running = relay.hold_midway(db.through(&relay).import("--table whole").flags(MANY_SPLITS).format(Parquet), 1);
    session.send("ALTER TABLE whole DETACH PARTITION even CONCURRENTLY");
    wait_until("it is marked", || db.value("SELECT count(*) FROM pg_inherits WHERE inhdetachpending") == "1");
    // Its parent no longer shows its rows, so it counts as a table.
    assert_eq!(db.command("list-tables {connect}").succeeds().stdout, "even\nwhole\n");
    relay.release();
    assert_each_once(&running.wait().table(), MANY);
    session.wait();
}

#[test]
fn a_child_that_is_adopted_midway_arrives_whole_or_not_at_all() {
    let adopt = "ALTER TABLE even ALTER id SET NOT NULL, INHERIT t";
    assert_eq!(parities(&import_beside(&halves(), "--table t", adopt)), ODD);
    assert_each_once(&import_beside(&halves(), "--table t --where 'id > 0'", adopt).table(), MANY);
}

#[test]
fn a_name_that_passes_to_another_table_midway_gives_that_table_whole() {
    let swap = "ALTER SCHEMA public RENAME TO old; ALTER SCHEMA next RENAME TO public";
    let shadow = "ALTER SCHEMA next RENAME TO tester";
    let query = "--query 'SELECT * FROM t WHERE $CONDITIONS'";
    for (source, change) in [("--table t", swap), (query, swap), (query, shadow)] {
        let db = halves();
        db.execute("CREATE SCHEMA next; ALTER TABLE even SET SCHEMA next; ALTER TABLE next.even RENAME TO t");
        assert_eq!(parities(&import_beside(&db, source, &change.replace("tester", &db.user))), EVEN, "{source}");
    }
}

#[test]
fn a_function_that_is_replaced_midway_is_not_mixed_with_the_old_one() {
    let define =
        |parity| format!("CREATE OR REPLACE FUNCTION wanted() RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT {parity}'");
    for source in ["--table v", "--table t --where 'id % 2 = wanted()'"] {
        let db = numbered(Postgres, MANY);
        db.execute(&format!("{}; CREATE VIEW v AS SELECT * FROM t WHERE id % 2 = wanted()", define(1)));
        assert_eq!(parities(&import_beside(&db, source, &define(0))), EVEN, "{source}");
    }
}

#[test]
fn a_table_that_only_a_function_reads_may_be_read_but_not_rewritten() {
    for (change, retries) in [("SELECT", 0), ("BEGIN; TRUNCATE flags; INSERT INTO flags VALUES (true); COMMIT", 1)] {
        let db = people(Postgres);
        db.execute(
            "CREATE TABLE flags AS SELECT true AS is_on;
             CREATE FUNCTION is_on() RETURNS boolean LANGUAGE plpgsql
               AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN (SELECT is_on FROM flags); END'",
        );
        let mut gate = db.session();
        gate.execute("SELECT pg_advisory_lock(1)");
        let running = db.import("--table people --where 'is_on()' -m 1").format(Parquet).start();
        let waiting =
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";
        wait_until("the function is called", || db.value(waiting) == "1");
        db.execute(change);
        gate.execute("SELECT pg_advisory_unlock(1)");
        let run = running.wait();
        assert_each_once(&run.table(), 3);
        assert_eq!(run.figure("retries"), retries);
    }
}

#[test]
fn a_table_that_is_truncated_after_the_locks_were_lost_is_not_published_empty() {
    let db = numbered(Postgres, MANY);
    db.execute("CREATE TABLE u AS SELECT 1 AS id");
    let relay = Relay::to(&db);
    let running = relay.hold_midway(db.through(&relay).command(ALL_TABLES).flags("-m 1"), 1);
    db.execute(
        "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE relation = 'u'::regclass
           AND database = (SELECT oid FROM pg_database WHERE datname = current_database());
         BEGIN; TRUNCATE u; INSERT INTO u VALUES (2); COMMIT",
    );
    relay.release();
    assert_eq!(running.wait().directory.lines("wh/u"), ["2"]);
}

#[test]
fn a_foreign_table_is_not_one_point_in_time() {
    let db = numbered(Postgres, MANY);
    let Login { host, port, user, password, database, .. } = &*db;
    db.execute(&format!(
        "CREATE EXTENSION postgres_fdw;
         CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '{host}', port '{port}', dbname '{database}');
         CREATE USER MAPPING FOR {user} SERVER far OPTIONS (user '{user}', password '{password}');
         CREATE FOREIGN TABLE f (id int, pad text) SERVER far OPTIONS (table_name 't');
         CREATE VIEW v AS SELECT * FROM f"
    ));
    for source in ["--table f", "--table v --split-by id"] {
        let run = db.import(source).format(Parquet).succeeds();
        assert_each_once(&run.table(), MANY);
        assert_eq!(run.report["point_in_time"], false);
    }
    db.import("--table f --consistent").fails(&["foreign"]);
}

#[cfg(feature = "odbc")]
#[test]
fn a_driver_that_vouches_for_no_snapshot_is_not_one_point_in_time() {
    let db = people(Postgres);
    let import = sqarrow("import --table people -m 1 --target-dir out").with("--connect", &through_odbc(&db));
    assert_mentions(&import.succeeds().stderr, &["not one point in time"]);
}

/// A port that hands its connections to these ports in turn, until the tests end.
fn balancer(ports: [u16; 2]) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let pump = |mut from: TcpStream, mut to: TcpStream| {
        std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                if to.write_all(&buffer[..length]).is_err() {
                    break;
                }
            }
            let _ = to.shutdown(Shutdown::Both);
        })
    };
    std::thread::spawn(move || {
        for (client, port) in listener.incoming().flatten().zip(ports.into_iter().cycle()) {
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            pump(client.try_clone().unwrap(), server.try_clone().unwrap());
            pump(server, client);
        }
    });
    port
}

#[test]
fn readers_behind_a_balancer_find_the_server_that_has_the_snapshot() {
    let db = numbered(Postgres, MANY);
    let balanced = Login { port: balancer([db.port, db.on_standby().port]), ..db.clone() };
    let run = balanced.import("--table t -m 2").format(Parquet).succeeds();
    assert_each_once(&run.table(), MANY);
}

#[test]
fn an_export_does_not_share_its_rows_between_two_clusters() {
    let create = "CREATE TABLE t (id int, pad text)";
    let db = Database::new(Postgres, create);
    let elsewhere = Login::from_setting(Postgres, "TEST_POSTGRES_LAGGING_URL", "postgres");
    let twin = Database::on_server(elsewhere, db.database.clone(), "", create);
    let balanced = Login { port: balancer([db.port, twin.port]), ..db.clone() };
    // The progress has a connection of its own.
    export(&balanced, &records(1..=3, "x"), "--table t --resume --retries 0").fails(&["another database cluster"]);
    assert_eq!(twin.value("SELECT count(*) FROM t"), "0");
}

#[test]
fn an_export_stops_when_its_table_is_swapped_for_another() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int PRIMARY KEY, pad text); CREATE SCHEMA next; CREATE TABLE next.t (LIKE t)",
    );
    let mut blocker = db.session();
    blocker.execute("BEGIN; INSERT INTO t VALUES (150, '')");
    let small = "-D sqoop.export.records.per.statement=100 -D sqoop.export.statements.per.transaction=1";
    let running = export(&db, &records(1..=300, "x"), "--table t -m 1").generic(small).start();
    let waiting =
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    wait_until("the second transaction waits", || db.value(waiting) == "1");
    db.execute("ALTER SCHEMA public RENAME TO old; ALTER SCHEMA next RENAME TO public");
    blocker.execute("ROLLBACK");
    running.wait().assert_failed(&["another table has taken its name"]);
    assert_eq!(db.value("SELECT count(*) FROM public.t"), "0");
}
