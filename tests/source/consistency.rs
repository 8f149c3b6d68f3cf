//! One point in time, whatever else the database is doing.

use std::sync::mpsc::{TryRecvError, channel};
use std::time::Duration;

use crate::support::*;

fn accounts(engine: Engine) -> Database {
    let db = numbered(engine, MANY);
    db.execute("ALTER TABLE t ADD COLUMN balance int NOT NULL DEFAULT 100");
    db
}

fn transfer(random: &mut fastrand::Rng) -> String {
    let (from, to) = (random.usize(1..=MANY / 2), random.usize(MANY / 2 + 1..=MANY));
    format!("UPDATE t SET balance = balance + CASE id WHEN {from} THEN -7 ELSE 7 END WHERE id IN ({from}, {to})")
}

/// Money keeps moving from the low keys to the high ones, while each connection is let in later than the one before.
fn beside_transfers(db: &Login, work: impl FnOnce(&Relay)) {
    let relay = Relay::to(db);
    relay.stagger_connections();
    let mut session = db.session();
    if db.engine != Postgres {
        // A transfer that has to queue for long fails.
        session.execute("SET lock_wait_timeout = 5, innodb_lock_wait_timeout = 5");
    }
    // On a busy machine, the import could otherwise be over before the client has started.
    session.execute(&transfer(&mut fastrand::Rng::with_seed(0)));
    std::thread::scope(|scope| {
        // Dropping the sender stops the transfers, on a panic too.
        let (_go_on, stop) = channel::<()>();
        scope.spawn(move || {
            let mut random = fastrand::Rng::with_seed(1);
            while stop.try_recv() == Err(TryRecvError::Empty) {
                session.execute(&transfer(&mut random));
                std::thread::sleep(Duration::from_millis(1));
            }
        });
        work(&relay);
    });
}

fn assert_total_is_kept_under_transfers(db: &Database, flags: &str) {
    assert_total_is_kept(db, db, &format!("--table t --columns id,balance {flags}"));
}

fn assert_total_is_kept(db: &Database, account: &Login, source: &str) {
    beside_transfers(db, |relay| {
        let run = account.through(relay).import("-m 4").flags(source).format(Parquet).succeeds();
        let table = run.table();
        let balances = Vec::from_iter(table.column(1).iter().map(|balance| balance.parse::<i64>().unwrap()));
        assert!(
            run.figure("splits") > 1 && balances.iter().any(|&balance| balance != 100),
            "nothing was put to the test"
        );
        assert_each_once(&table, MANY);
        assert_eq!(balances.iter().sum::<i64>(), 3_000_000);
        assert_eq!(run.report["point_in_time"], true);
    });
}

#[test]
fn postgres_readers_share_a_snapshot_under_concurrent_transfers() {
    let db = accounts(Postgres);
    for flags in ["", "--split-by id", "--split-by balance+id", "--split-strategy even --split-limit 3000"] {
        assert_total_is_kept_under_transfers(&db, flags);
    }
}

#[test]
fn mysql_readers_share_a_snapshot_under_concurrent_transfers() {
    for engine in MYSQL_FAMILY {
        let db = accounts(engine);
        for flags in ["", "--split-by balance+id", "--consistent --split-strategy even --split-limit 3000"] {
            assert_total_is_kept_under_transfers(&db, flags);
        }
        db.execute("CREATE VIEW v AS SELECT id, balance FROM t");
        assert_total_is_kept(&db, &db, "--table v --split-by id");
        assert_total_is_kept(&db, &db, "--query 'SELECT id, balance FROM v WHERE $CONDITIONS' --split-by id");
    }
}

#[test]
fn an_account_that_cannot_lock_reads_one_snapshot_if_its_key_can_change_or_it_asks_for_one() {
    for engine in MYSQL_FAMILY {
        let db = accounts(engine);
        let reader = db.reader("reading-only");
        for flags in ["--split-by balance+id", "--consistent"] {
            assert_total_is_kept(&db, &reader, &format!("--table t --columns id,balance {flags}"));
        }
        beside_transfers(&db, |relay| {
            let run = reader.through(relay).import("--table t --columns id,balance").format(Parquet).succeeds();
            let table = run.table();
            assert_each_once(&table, MANY);
            let total: i64 = table.column(1).iter().map(|balance| balance.parse::<i64>().unwrap()).sum();
            assert!(total == 3_000_000 || run.report["point_in_time"] == false);
        });
    }
}

#[test]
fn consistent_lets_writers_go_on_once_the_readers_have_started() {
    let db = numbered(MariaDb, MANY);
    let relay = Relay::to(&db);
    let running = relay.hold_midway(db.through(&relay).import("--table t -m 2 --consistent").format(Parquet), 2);
    db.execute("SET lock_wait_timeout = 60; DELETE FROM t");
    relay.release();
    assert_each_once(&running.wait().table(), MANY);
}

#[test]
fn a_transaction_that_stays_open_stops_neither_the_import_nor_other_writers() {
    for engine in MYSQL_FAMILY {
        let db = accounts(engine);
        db.execute("INSERT INTO t (id, balance) VALUES (30001, 0)");
        let mut writer = db.session();
        writer.execute("BEGIN; UPDATE t SET pad = '' WHERE id = 30001");
        for flags in ["--split-by balance+id", "--consistent"] {
            assert_total_is_kept_under_transfers(&db, &format!("--where 'id <= 30000' {flags}"));
        }
    }
}

#[test]
fn consistent_is_refused_for_a_table_without_transactions() {
    let db = numbered(MariaDb, MANY);
    db.execute("ALTER TABLE t ENGINE = MyISAM");
    db.import("--table t --consistent").fails(&["MyISAM"]);
}

#[test]
fn a_table_without_snapshots_is_split_by_its_primary_key_or_not_at_all() {
    for engine in MYSQL_FAMILY {
        let db = numbered(engine, MANY);
        db.execute(
            "ALTER TABLE t ENGINE = MyISAM, ADD COLUMN k int; UPDATE t SET k = -id; CREATE VIEW v AS SELECT * FROM t",
        );
        let import = |flags| db.import("--columns id --split-by k").flags(flags).format(Text).succeeds();
        let method = |run: &Run| run.report["split_method"].as_str().unwrap().to_owned();
        for (flags, rows) in [("--table t", MANY), ("--table t --boundary-query 'SELECT -500, 0'", 500)] {
            let run = import(flags);
            assert_each_once(&run.table(), rows);
            assert_mentions(&method(&run), &["ranges of `id`", "MyISAM"]);
            assert_eq!(run.report["point_in_time"], false);
        }
        let whole = import("--table v");
        assert_eq!((whole.figure("splits"), &whole.report["point_in_time"]), (1, &true.into()));
        let as_asked = import("--table t --allow-loss moved_rows");
        assert_mentions(&method(&as_asked), &["ranges of `k`"]);
        assert_mentions(&as_asked.warning_text(), &["missed or repeated"]);
    }
}

#[test]
fn rows_that_change_their_split_key_midway_arrive_once() {
    for (engine, storage) in [(MariaDb, "InnoDB"), (MySql, "InnoDB"), (MariaDb, "MyISAM")] {
        let db = numbered(engine, MANY);
        db.execute(&format!("ALTER TABLE t ENGINE = {storage}, ADD COLUMN k int; UPDATE t SET k = id"));
        let relay = Relay::to(&db);
        let import = db.reader("reading-only").through(&relay).import("--table t -m 2 --split-by k --split-limit 3000");
        let running = relay.hold_midway(import.like_sqoop().format(Text), 1);
        let mut session = db.session();
        session.send("UPDATE t SET k = 30001 - k");
        // MyISAM's writer waits for the statements that are under way.
        if storage == "InnoDB" {
            session.wait();
        }
        relay.release();
        assert_each_once(&running.wait().table(), MANY);
    }
}

#[test]
fn uncommitted_rows_are_not_imported() {
    for engine in SERVERS {
        let db = people(engine);
        let mut writer = db.session();
        writer.execute("BEGIN; INSERT INTO people VALUES (4, 'maybe', 0); DELETE FROM people WHERE id = 1");
        assert_each_once(&db.import("--table people --split-by id").format(Text).succeeds().table(), 3);
    }
}

#[test]
fn relaxed_isolation_reads_uncommitted_rows_on_mysql() {
    let db = people(MariaDb);
    let mut writer = db.session();
    writer.execute("BEGIN; INSERT INTO people VALUES (4, 'maybe', 0)");
    let run = db.import("--table people -m 1 --relaxed-isolation").succeeds();
    assert_eq!(run.figure("rows"), 4);
    assert_eq!(run.report["point_in_time"], false);
}

const OTHER_SESSIONS: &str = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";

/// Queues a TRUNCATE behind an import that is under way, then lets the import go on.
fn import_beside_truncate(flags: &str) -> Run {
    let db = numbered(Postgres, MANY);
    let relay = Relay::to(&db);
    let running = relay.hold_midway(db.through(&relay).import("--table t -m 2").flags(flags).format(Parquet), 2);
    let mut session = db.session();
    session.send("TRUNCATE t");
    let waiting = format!("SELECT count(*) {OTHER_SESSIONS} AND wait_event_type = 'Lock'");
    wait_until("the TRUNCATE waits for its lock", || db.value(&waiting) != "0");
    relay.release();
    let run = running.wait();
    session.wait();
    run
}

#[test]
fn a_truncate_waits_for_the_import() {
    let run = import_beside_truncate("");
    run.assert_succeeded();
    assert_each_once(&run.table(), MANY);
}

#[test]
fn splits_that_start_behind_a_waiting_truncate_neither_hang_nor_come_back_empty() {
    let run = import_beside_truncate("--split-strategy even --split-limit 3000");
    run.assert_succeeded();
    assert_each_once(&run.table(), MANY);
}

#[test]
fn a_lost_snapshot_never_mixes_two_points_in_time() {
    let db = accounts(Postgres);
    let relay = Relay::to(&db);
    let running = relay.hold_midway(db.through(&relay).import("--table t -m 2").format(Parquet), 2);
    db.execute(&format!("SELECT pg_terminate_backend(pid) {OTHER_SESSIONS}"));
    relay.cut();
    // Moves rows to other pages, where a page range that is read again would miss them or find them twice.
    db.execute("UPDATE t SET balance = 0 WHERE id % 3 = 0");
    let run = running.wait();
    run.assert_whole_or_nothing(MANY);
}

#[test]
fn the_servers_time_outs_do_not_end_a_slow_import() {
    let db = numbered(Postgres, 3 * MANY);
    for setting in ["statement_timeout", "idle_in_transaction_session_timeout"] {
        db.execute(&format!("ALTER DATABASE {} SET {setting} = '1s'", db.database));
    }
    let relay = Relay::to(&db);
    let import = db.through(&relay).import("--table t -m 2 --split-limit 40000 --split-strategy even");
    let running = relay.hold_midway(import.format(Text), 2);
    std::thread::sleep(Duration::from_secs(2));
    relay.release();
    let run = running.wait();
    run.assert_succeeded();
    assert_each_once(&run.table(), 3 * MANY);
}

#[test]
fn a_standby_is_read_in_parallel_by_an_account_that_can_only_select() {
    let db = numbered(Postgres, MANY);
    let reader = db.reader("reading-only");
    let standby = Login { port: db.on_standby().port, ..reader };
    assert_eq!(standby.value("SELECT pg_is_in_recovery()"), "t");
    for flags in ["", "--split-by id", "--split-by pad", "--split-strategy even"] {
        let run = standby.import("--table t -m 3").flags(flags).format(Parquet).succeeds();
        assert!(run.figure("splits") > 1);
        assert_eq!(run.report["point_in_time"], true);
        assert_each_once(&run.table(), MANY);
    }
}

#[test]
fn mysql_is_read_in_parallel_by_an_account_that_can_only_select() {
    for engine in MYSQL_FAMILY {
        let db = numbered(engine, MANY);
        let run = db.reader("reading-only").import("--table t -m 3").format(Parquet).succeeds();
        assert!(run.figure("splits") > 1);
        assert_each_once(&run.table(), MANY);
    }
}

#[test]
fn an_account_with_rights_on_some_columns_can_import_those() {
    let db = numbered(Postgres, MANY);
    let reader = db.reader("reading-only");
    db.execute(&format!("REVOKE SELECT ON t FROM {0}; GRANT SELECT (id) ON t TO {0}", reader.user));
    assert_each_once(&reader.import("--table t --columns id").format(Text).succeeds().table(), MANY);
}
