//! Old servers, others that speak the protocol, Unix sockets, and a full lock table.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::*;

#[test]
fn a_unix_socket_is_named_as_libpq_names_it() {
    let db = database_on(NEWEST, "CREATE TABLE t (id int PRIMARY KEY, port int DEFAULT inet_server_port())");
    let (directory, name, port) = (setting("TEST_POSTGRES_NEWEST_SOCKETS"), &db.database, db.port);
    for (id, url) in [
        format!("postgresql:///{name}?host={directory}&port={port}"),
        format!("postgresql://{}:{port}/{name}?sslmode=require", directory.replace('/', "%2F")),
    ]
    .iter()
    .enumerate()
    {
        let command = |tool: &str| {
            db.command(&format!("{tool} --connect {url} --username {{user}} --password {{password}} --table t"))
        };
        command("export").flags("--export-dir in --columns id").within(&input(format!("{id}\n"))).succeeds();
        assert_eq!(command("import").flags("--target-dir out").succeeds().lines()[id], format!("{id},null"));
    }
}

#[test]
fn the_oldest_server_shows_its_policies_and_the_caches_of_its_sequences() {
    let db = database_on(OLDEST, "CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t DEFAULT VALUES");
    let increment = db.import("--table t --incremental append --check-column id");
    assert!(!increment.clone().succeeds().stderr.contains("cache"));
    db.execute("ALTER SEQUENCE t_id_seq CACHE 10");
    assert_mentions(&increment.succeeds().stderr, &["t_id_seq", "cache"]);

    let reader = db.reader("a password");
    db.execute("ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY some_rows ON t USING (id > 1)");
    reader.import("--table t").fails(&["row security"]);
    db.execute("ALTER POLICY some_rows ON t USING (true)");
    assert_eq!(reader.import("--table t").succeeds().lines(), ["1"]);
}

#[test]
fn more_tables_than_the_lock_table_holds_are_imported_from_one_snapshot() {
    let db = database_on("TEST_POSTGRES_FEW_LOCKS_URL", "");
    let unique = ", UNIQUE (id, a), UNIQUE (a, id), UNIQUE (id, b), UNIQUE (b, id), UNIQUE (a, b), UNIQUE (b, a)";
    let table = |n| {
        format!(
            "CREATE TABLE t{n} (id int PRIMARY KEY, a int UNIQUE, b int UNIQUE{unique}); INSERT INTO t{n} VALUES ({n});"
        )
    };
    db.execute(&(0..150).map(table).collect::<String>());
    let run = db.command("import-all-tables {connect} --warehouse-dir w --consistent -m 2").succeeds();
    for n in 0..150 {
        assert_eq!(run.directory.lines(&format!("w/t{n}")), [format!("{n},null,null")]);
    }
}

/// TimescaleDB itself is not at hand, so the catalog only says that it is.
#[test]
fn the_chunks_of_a_hypertable_are_not_read_by_page_ranges() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE chunk () INHERITS (t); INSERT INTO chunk SELECT generate_series(1, 70000)",
    );
    assert_eq!(db.import("--table t").succeeds().report["split_method"], "page ranges");
    db.execute("CREATE EXTENSION tcn; UPDATE pg_extension SET extname = 'timescaledb' WHERE extname = 'tcn'");
    let run = db.import("--table t").succeeds();
    assert_ne!(run.report["split_method"], "page ranges");
    assert_eq!(run.figure("rows"), 70000);
}

/// The oldest server under another version, which must be as long as its own. Returns all that clients send, too.
fn disguised(db: &Database, version: &'static str) -> (Login, Arc<Mutex<String>>) {
    let (listener, sent) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(String::new())));
    let login = Login { port: listener.local_addr().unwrap().port(), ..db.with_parameters("sslmode=disable") };
    let (address, own, log) = ((db.host.clone(), db.port), db.value("SHOW server_version"), sent.clone());
    assert_eq!(own.len(), version.len());
    type Look = Box<dyn Fn(&mut [u8]) + Send>;
    let pass = |mut from: TcpStream, mut to: TcpStream, look: Look| {
        std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                look(&mut buffer[..length]);
                let _ = to.write_all(&buffer[..length]);
            }
            let _ = to.shutdown(Shutdown::Both);
        })
    };
    std::thread::spawn(move || {
        for client in listener.incoming().map(Result::unwrap) {
            let (server, own, log) = (TcpStream::connect(address.clone()).unwrap(), own.clone(), log.clone());
            let note = move |bytes: &mut [u8]| log.lock().unwrap().push_str(&String::from_utf8_lossy(bytes));
            let disguise = move |bytes: &mut [u8]| {
                while let Some(at) = bytes.windows(own.len()).position(|window| window == own.as_bytes()) {
                    bytes[at..at + own.len()].copy_from_slice(version.as_bytes());
                }
            };
            pass(client.try_clone().unwrap(), server.try_clone().unwrap(), Box::new(note));
            pass(server, client, Box::new(disguise));
        }
    });
    (login, sent)
}

const OF_MANY_TYPES: &str = "CREATE TABLE t (id int PRIMARY KEY, n numeric(5,2), at timestamptz, span interval);
    INSERT INTO t SELECT n, 1.5, '2024-01-02 03:04Z', '1 day' FROM generate_series(1, 3000) AS n";

#[track_caller]
fn assert_never_sent(sent: &Mutex<String>, words: &str) {
    let sent = sent.lock().unwrap().to_lowercase();
    assert_eq!(Vec::from_iter(words.split(',').filter(|word| sent.contains(word))), NO_ROWS);
}

#[test]
fn a_server_with_the_version_of_redshift_is_sent_nothing_that_it_lacks() {
    let db = database_on(OLDEST, OF_MANY_TYPES);
    let (redshift, sent) = disguised(&db, "8.0.2");
    assert_eq!(redshift.command("list-tables {connect}").succeeds().stdout, "t\n");
    let table = redshift.import("--table t").format(Parquet).succeeds().table();
    assert_each_once(&table, 3000);
    assert_eq!(table.rows[0][1..], ["1.50", "2024-01-02 03:04:00Z", "1 day"]);
    let split = redshift.import("--table t --split-by id --split-strategy even --allow-loss moved_rows").succeeds();
    assert_eq!((split.figure("splits"), split.figure("rows")), (4, 3000));
    redshift.export(&input("1\n"), "").fails(&["Redshift", "COPY"]);
    assert_never_sent(
        &sent,
        "intervalstyle,bytea_output,savepoint,snapshot,unnest,array[,format(,recursive,row_security,lock_timeout",
    );
}

#[test]
fn a_server_with_the_version_of_greenplum_6_is_sent_nothing_that_it_lacks() {
    let db = database_on(OLDEST, OF_MANY_TYPES);
    let (greenplum, sent) = disguised(&db, "9.4.9");
    let increment =
        greenplum.import("--table t --incremental append --check-column id").format(Parquet).within(&Directory::new());
    assert_each_once(&increment.clone().succeeds().table(), 3000);
    greenplum.export(&input("1,2\n3001,2\n"), &format!("--columns id,n {UPSERT}")).loads(2);
    assert_eq!(db.value("SELECT count(*) FROM t WHERE n = 2"), "2");
    assert_each_once(&increment.flags("--trust-cursor").succeeds().table(), 3001);
    greenplum.command("import-all-tables {connect} --warehouse-dir w").succeeds();
    assert_never_sent(
        &sent,
        "snapshot,row_security,relrowsecurity,idle_in_transaction,tablesample,on conflict,overriding,attidentity,pg_sequence",
    );
}

#[test]
fn a_parents_primary_key_is_not_taken_to_cover_its_children() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int PRIMARY KEY, changed timestamp); CREATE TABLE child () INHERITS (t);
         INSERT INTO t VALUES (1, '2024-01-01'), (2, '2024-01-01'); INSERT INTO child VALUES (1, '2024-01-01')",
    );
    db.import("--table t --incremental lastmodified --check-column changed --merge-key id").fails(&["--merge-key"]);
    assert_eq!(db.import("--table t").like_sqoop().succeeds().figure("rows"), 3);
}
