//! All connections of a MySQL import see one server, and one version of each table.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use crate::support::*;

const WAITING: &str = "SELECT count(*) FROM information_schema.processlist \
                       WHERE db = database() AND state = 'Waiting for table metadata lock'";

/// Runs `change` while the table `a` is read, before `t` and its view `v` are.
fn import_all_tables_beside(engine: Engine, change: &str, flags: &str) {
    let db = numbered(engine, MANY);
    db.execute(
        "RENAME TABLE t TO a; CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2);
         CREATE VIEW v AS SELECT * FROM t; CREATE TABLE z_new LIKE t",
    );
    let relay = Relay::to(&db);
    let all = "import-all-tables {connect} --warehouse-dir w --exclude-tables z_new -m 1";
    let running = relay.hold_midway(db.through(&relay).command(all).flags(flags), 1);
    db.execute("INSERT INTO z_new VALUES (7, 7)");
    let mut session = db.session();
    session.send(change);
    wait_until("the change waits for the import", || db.value(WAITING) != "0");
    relay.release();
    let run = running.wait();
    run.assert_succeeded();
    session.wait();
    for name in ["w/t", "w/v"] {
        assert_eq!(run.directory.lines(name), ["1,1", "2,2"], "{name} beside {change}");
    }
}

#[test]
fn a_table_or_view_that_is_replaced_during_a_run_is_read_as_it_was() {
    for engine in MYSQL_FAMILY {
        for (change, flags) in [
            ("RENAME TABLE t TO old, z_new TO t", "--consistent"),
            ("TRUNCATE t", ""),
            ("ALTER TABLE t ADD COLUMN extra int FIRST", ""),
            ("CREATE OR REPLACE VIEW v AS SELECT * FROM z_new", ""),
        ] {
            import_all_tables_beside(engine, change, flags);
        }
    }
}

#[test]
fn the_tables_of_a_query_and_those_without_transactions_are_held_between_splits() {
    for engine in MYSQL_FAMILY {
        for (storage, source) in
            [("InnoDB", "--query 'SELECT id, pad FROM t WHERE $CONDITIONS' --split-by id"), ("MyISAM", "--table t")]
        {
            let db = numbered(engine, MANY);
            db.execute(&format!("ALTER TABLE t ENGINE = {storage}; CREATE TABLE empty_one LIKE t"));
            let relay = Relay::to(&db);
            let import = db.through(&relay).import("-m 2 --split-strategy even --split-limit 3000").flags(source);
            let running = relay.hold_midway(import.format(Text), 2);
            let mut session = db.session();
            session.send("RENAME TABLE t TO old, empty_one TO t");
            wait_until("the RENAME waits", || db.value(WAITING) != "0");
            relay.release();
            let run = running.wait();
            session.wait();
            assert_each_once(&run.table(), MANY);
            assert_eq!(run.figure("retries"), 0);
        }
    }
}

/// Sends each connection to the next of some local ports.
struct Balancer {
    port: u16,
    is_closed: Arc<AtomicBool>,
}

impl Balancer {
    fn new(mut ports: impl Iterator<Item = u16> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let balancer = Self { port: listener.local_addr().unwrap().port(), is_closed: Arc::default() };
        let is_closed = balancer.is_closed.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !is_closed.load(SeqCst)) {
                let server = TcpStream::connect(("127.0.0.1", ports.next().unwrap())).unwrap();
                carry(client.try_clone().unwrap(), server.try_clone().unwrap());
                carry(server, client);
            }
        });
        balancer
    }
}

impl Drop for Balancer {
    fn drop(&mut self) {
        self.is_closed.store(true, SeqCst);
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn carry(mut from: TcpStream, mut to: TcpStream) {
    std::thread::spawn(move || {
        let (_, mut buffer) = (to.set_nodelay(true), [0; 8192]);
        while let Ok(length @ 1..) = from.read(&mut buffer)
            && to.write_all(&buffer[..length]).is_ok()
        {}
        let _ = to.shutdown(Shutdown::Both);
    });
}

/// Two servers with one database and one account, of which the second lags by two rows.
fn primary_and_replica() -> (Database, Database, Login) {
    let table = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3), (4)";
    let primary = Database::new(MariaDb, &format!("{table}, (5), (6)"));
    let other_server = Login::from_setting(MySql, "TEST_MYSQL8_URL", "mysql");
    let replica = Database::on_server(other_server, primary.database.clone(), "", table);
    replica.reader("reading-only");
    let login = primary.reader("reading-only");
    (primary, replica, login)
}

#[test]
fn readers_behind_a_load_balancer_find_the_planners_server() {
    let (primary, replica, login) = primary_and_replica();
    for flags in ["--split-by id -m 3", "--incremental append --check-column id -m 1"] {
        let balancer = Balancer::new([primary.port, replica.port].into_iter().cycle());
        let run = Login { port: balancer.port, ..login.clone() }.import("--table t").flags(flags).succeeds();
        assert_eq!(run.lines(), ["1", "2", "3", "4", "5", "6"]);
    }
}

#[test]
fn readers_that_reach_only_another_server_fail_the_run() {
    let (primary, replica, login) = primary_and_replica();
    let balancer = Balancer::new([primary.port].into_iter().chain(std::iter::repeat(replica.port)));
    let import = Login { port: balancer.port, ..login }.import("--table t --incremental append --check-column id");
    import.flags("--retries 0").fails(&["another server"]);
}

#[test]
fn an_account_that_may_read_only_some_columns_must_name_them() {
    for engine in MYSQL_FAMILY {
        let db = Database::new(
            engine,
            "CREATE TABLE t (id int PRIMARY KEY, a int, b int, c int); INSERT INTO t VALUES (1, 2, 3, 4);
             CREATE VIEW v AS SELECT * FROM t; CREATE TABLE whole (id int); INSERT INTO whole VALUES (1)",
        );
        let reader = db.reader("reading-only");
        db.execute(&format!(
            "REVOKE SELECT ON {0}.* FROM {0}; GRANT SELECT (id, b), INSERT (c) ON t TO {0};
             GRANT SELECT (id, b) ON v TO {0}; GRANT SELECT (id) ON whole TO {0}",
            reader.user
        ));
        for table in ["t", "v"] {
            let import = reader.import("").with("--table", table);
            import.clone().fails(&["only some columns", "id, b", "--columns"]);
            import.clone().flags("-m 1").like_sqoop().fails(&["only some columns"]);
            import.clone().flags("--transform 'SELECT * FROM source'").fails(&["only some columns"]);
            assert_eq!(import.flags("--columns id,b").succeeds().lines(), ["1,3"]);
        }
        let joined = |list| format!("SELECT {list} FROM source JOIN l USING (id)");
        let import = reader.import("--table whole --lookup l=table:t");
        import.clone().with("--transform", &joined("*")).fails(&["only some columns"]);
        assert_eq!(import.with("--transform", &joined("b")).succeeds().lines(), ["3"]);

        let run = reader.command("import-all-tables {connect} --warehouse-dir w").run();
        run.assert_failed(&[]);
        assert_eq!(run.directory.lines("w/whole"), ["1"]);
        assert!(!run.directory.path("w/t").exists() && !run.directory.path("w/v").exists());
    }
}

#[test]
fn tables_that_fail_midway_do_not_use_up_the_connections_of_the_others() {
    let db = numbered(MariaDb, 3);
    for n in 0..5 {
        db.execute(&format!("CREATE VIEW bad{n} AS SELECT (SELECT id FROM t WHERE id >= o.id) AS id FROM t o"));
    }
    let run = db.command("import-all-tables {connect} --warehouse-dir w -m 1 --retries 0").run();
    run.assert_failed(&["bad0", "bad4"]);
    assert_eq!(run.directory.lines("w/t").len(), 3);
}

#[test]
fn all_splits_have_one_clock() {
    for engine in MYSQL_FAMILY {
        let query = "SELECT id, CAST(NOW(6) AS char) AS at FROM t WHERE $CONDITIONS";
        let run = numbered(engine, 40).import("--split-by id").with("--query", query).format(Text).succeeds();
        let table = run.table();
        assert!(run.figure("splits") > 1 && table.column(1).iter().all(|at| *at == table.rows[0][1]));
    }
}

#[test]
fn a_view_is_computed_once_and_not_while_its_tables_are_locked() {
    for engine in MYSQL_FAMILY {
        let db = people(engine);
        // A variable of the session counts the rows that the view has added up so far.
        db.execute(
            "CREATE FUNCTION tick() RETURNS int NO SQL RETURN (@n := coalesce(@n, 0) + 1);
             CREATE VIEW v AS SELECT max(tick()) AS n FROM people",
        );
        assert_eq!(db.import("--table v").succeeds().lines(), db.lines("SELECT n FROM v"));
    }
}

#[test]
fn readers_of_a_list_of_hosts_stay_with_the_planners_server() {
    let (primary, replica, login) = primary_and_replica();
    for (ports, rows) in [([primary.port, replica.port], 6), ([replica.port, primary.port], 4)] {
        let url = format!("mysql://127.0.0.1:{},127.0.0.1:{}/{}", ports[0], ports[1], login.database);
        let import = login.command("import --username {user} --password {password} --table t --target-dir out");
        let run = import.with("--connect", &url).flags("--split-by id -m 3 --validate").succeeds();
        assert_eq!(run.lines(), ["1", "2", "3", "4", "5", "6"][..rows]);
    }
}

#[test]
fn the_rows_of_a_merge_table_are_imported_once() {
    for engine in MYSQL_FAMILY {
        let db = Database::new(
            engine,
            "CREATE TABLE a (id int) ENGINE = MyISAM; CREATE TABLE `b,c` LIKE a; INSERT INTO a VALUES (1);
             INSERT INTO `b,c` VALUES (2); CREATE TABLE whole (id int) ENGINE = MERGE UNION = (a, `b,c`)",
        );
        let import = || db.command("import-all-tables {connect} --warehouse-dir w");
        let run = import().succeeds();
        assert_eq!(run.directory.names("w"), ["a", "b,c"]);
        assert_eq!([run.directory.lines("w/a"), run.directory.lines("w/b,c")], [["1"], ["2"]]);
        import().flags("--exclude-tables a").fails(&["`whole` has the rows of `a`", "--exclude-tables"]);
        assert_eq!(import().flags("--exclude-tables a,whole").succeeds().directory.names("w"), ["b,c"]);
    }
}
