//! Rows that become visible after a run has passed their place.

use std::time::{Duration, Instant};

use super::*;

const LATE: &str = "BEGIN; INSERT INTO t VALUES (5, 'late', '2025-01-10 12:00:01')";
const PROMPT: &str = "INSERT INTO t VALUES (6, 'prompt', '2025-01-10 12:00:02')";
const TIED: &str = "INSERT INTO t VALUES (7, 'tied', '2025-01-10 12:00:02')";

/// Row 5 is open while a run takes row 6. Returns that run; the writer has committed by then.
fn run_past_an_open_writer(db: &Login, import: &Command, rows: usize) -> Run {
    let mut writer = db.session();
    writer.execute(LATE);
    db.execute(PROMPT);
    let run = import.takes(rows);
    writer.execute("COMMIT");
    run
}

fn assert_late_and_tied_rows_come_once(engine: Engine) {
    for mode in [APPEND, MODIFIED] {
        let db = Database::new(engine, &create_table(engine));
        let import = nightly(db.import(mode).format(Parquet));
        run_past_an_open_writer(&db, &import, 1);
        db.execute(TIED);
        let run = import.takes(2);
        assert_eq!(run.report["increment"]["already_delivered"], 1);
        assert_eq!(caveats(&run), "");
        assert_eq!(pairs(&import.takes(0).table()), ["5|late", "6|prompt", "7|tied"]);
    }
}

#[test]
fn a_late_commit_and_a_tie_come_once_on_postgres() {
    assert_late_and_tied_rows_come_once(Postgres);
}

#[test]
fn a_late_commit_and_a_tie_come_once_on_mysql() {
    assert_late_and_tied_rows_come_once(MySql);
}

#[test]
fn a_late_commit_and_a_tie_come_once_on_mariadb() {
    assert_late_and_tied_rows_come_once(MariaDb);
}

#[test]
fn a_row_that_ties_with_the_cursor_comes_once() {
    for engine in [Postgres, Sqlite] {
        for mode in [MODIFIED, BY_TIME] {
            let db = events(engine);
            let import = nightly(db.import(mode).format(Text));
            import.takes(3);
            db.execute(&insert(4, "tied", 3));
            import.takes(1);
            assert_mirrors(&db, &import.takes(0));
        }
    }
}

#[test]
fn an_update_that_keeps_the_cursors_time_is_merged() {
    let db = events(Postgres);
    let import = nightly(db.import(MERGE).format(Avro));
    import.takes(3);
    // Back to a content that was delivered before, too.
    for v in ["other", "three"] {
        db.execute(&update(3, v, 3));
        assert_mirrors(&db, &import.takes(1));
    }
}

#[test]
fn an_update_of_a_row_that_was_appended_by_id_does_not_repeat_it() {
    let db = events(Postgres);
    let import = nightly(db.import(APPEND).flags("--columns id,v"));
    run_past_an_open_writer(&db, &import, 4);
    db.execute(&update(6, "edited", 11));
    // In these two columns, an edit of the last row looks like a new row under its key.
    import.clone().fails(&["given out again", "--trust-cursor"]);
    let import = import.flags("--trust-cursor");
    assert_eq!(import.takes(1).lines(), ["1,one", "2,two", "3,three", "5,late", "6,prompt"]);
}

#[test]
fn a_writer_may_stay_open_over_several_runs_and_none_waits_long() {
    let db = events(Postgres);
    let import = nightly(db.import(APPEND).format(Avro));
    import.takes(3);
    let mut writer = db.session();
    writer.execute(&format!("BEGIN; {}", insert(4, "slow", 4)));
    for id in 5..=6 {
        db.execute(&insert(id, "prompt", 5));
        let start = Instant::now();
        import.takes(1);
        assert!(start.elapsed() < Duration::from_secs(20));
    }
    writer.execute("COMMIT");
    assert_mirrors(&db, &import.takes(1));
    // The overlap ends with the writer.
    assert!(import.takes(0).report["increment"]["already_delivered"].as_u64().unwrap() <= 1);
}

#[test]
fn a_transaction_that_has_not_written_yet_may_still_use_its_starting_time() {
    let db = events(Postgres);
    let import = nightly(db.import(MODIFIED).format(Text));
    let mut writer = db.session();
    writer.execute("BEGIN; SELECT 1");
    db.execute("INSERT INTO t VALUES (5, 'prompt', now())");
    import.takes(4);
    writer.execute("INSERT INTO t VALUES (4, 'late', now()); COMMIT");
    assert_mirrors(&db, &import.takes(1));
}

#[test]
fn rows_are_known_again_whatever_the_transform_made_of_them() {
    let db = events(Postgres);
    let transform = "SELECT v, random() AS noise, id % 2 AS odd FROM source";
    let import = nightly(db.import(MODIFIED).with("--transform", transform).flags("--partition-by odd").format(Avro));
    run_past_an_open_writer(&db, &import, 4);
    assert_eq!(sorted(import.takes(1).table().column(0)), ["late", "one", "prompt", "three", "two"]);
}

#[test]
fn equal_rows_of_a_table_without_a_key_each_come_once() {
    let db = events(Postgres);
    db.execute("ALTER TABLE t DROP CONSTRAINT t_pkey");
    let import = nightly(db.import(MODIFIED).format(Text));
    run_past_an_open_writer(&db, &import, 4);
    db.execute(PROMPT);
    assert_mirrors(&db, &import.takes(2));
}

#[test]
fn the_printed_last_value_carries_the_late_commit_state() {
    for (mode, name) in [(APPEND, "sqoop"), (MODIFIED, "sqoop"), (MODIFIED, "sqarrow")] {
        let db = events(Postgres);
        let import = nightly(db.import(mode).named(name).format(Text));
        let first = run_past_an_open_writer(&db, &import, 4);
        let run = import.with("--last-value", printed_last_value(&first)).takes(1);
        assert_mirrors(&db, &run);
        assert_eq!(caveats(&run), "");
    }
}

#[test]
fn a_bare_last_value_is_said_not_to_cover_late_commits() {
    let run = events(Postgres).import(APPEND).flags("--last-value 2").takes(1);
    assert_mentions(&caveats(&run), &["late"]);
    assert_mentions(&run.stderr, &[&caveats(&run)]);
}

#[test]
fn an_account_that_can_only_select_loses_no_late_commit() {
    for engine in SERVERS {
        for mode in [APPEND, MODIFIED] {
            let db = events(engine);
            let import = nightly(db.reader("reading-only").import(mode).format(Text));
            let first = run_past_an_open_writer(&db, &import, 4);
            if engine != Postgres {
                assert_mentions(&first.stderr, &["--lookback"]);
            }
            assert_mirrors(&db, &import.takes(1));
        }
    }
}

#[test]
fn lookback_sets_the_overlap_where_writers_cannot_be_seen() {
    // Row 8 is a day older than the cursor, and row 9 three days.
    for (lookback, late) in [("", 0), ("--lookback 30m", 0), ("--lookback 25h", 1), ("--lookback 4d", 2)] {
        let db = events(MariaDb);
        db.execute(&insert(4, "four", 10));
        let import = nightly(db.reader("reading-only").import(MODIFIED).flags(lookback).format(Text));
        import.takes(4);
        db.execute(&[insert(8, "late", 9), insert(9, "later", 7)].join("; "));
        match late {
            2 => assert_mirrors(&db, &import.takes(2)),
            _ => drop(import.fails(&[&format!("{} row(s) have appeared below the cursor", 2 - late)])),
        }
    }
}

#[test]
fn a_late_commit_reaches_the_target_through_a_standby() {
    for mode in [APPEND, MODIFIED] {
        let pair = Lagging::new(&create_table(Postgres));
        let import = nightly(pair.standby.import(mode).format(Parquet));
        let mut writer = pair.primary.session();
        writer.execute(LATE);
        pair.primary.execute(PROMPT);
        pair.catch_up();
        assert_mentions(&import.takes(1).stderr, &["--lookback"]);
        writer.execute(&format!("COMMIT; {TIED}"));
        pair.catch_up();
        assert_mirrors(&pair.primary, &import.takes(2));
    }
}

#[test]
fn the_cursor_never_passes_what_a_standby_has_replayed() {
    let pair = Lagging::new(&format!("{}; {}", create_table(Postgres), insert(1, "one", 1)));
    let import = nightly(pair.standby.import(MODIFIED).flags("--lookback 1m").format(Text));
    pair.primary.execute("INSERT INTO t VALUES (2, 'far behind', now() - interval '1 day')");
    import.takes(1);
    import.takes(0);
    pair.catch_up();
    assert_mirrors(&pair.primary, &import.takes(1));
}

#[test]
fn a_number_that_was_drawn_before_its_row_is_written_is_not_passed() {
    for (engine, sequence, draw) in [
        (
            MariaDb,
            "CREATE SEQUENCE s; CREATE TABLE t (id int PRIMARY KEY DEFAULT nextval(s), v text)",
            "SELECT nextval(s)",
        ),
        (MariaDb, "CREATE SEQUENCE s; CREATE TABLE t (id int PRIMARY KEY, v text)", "SELECT nextval(s)"),
        (Postgres, "CREATE SEQUENCE s CACHE 20; CREATE TABLE t (id int PRIMARY KEY, v text)", "SELECT nextval('s')"),
    ] {
        let db = Database::new(engine, sequence);
        let import = nightly(db.import(APPEND).format(Text));
        db.execute(&format!("{draw}; INSERT INTO t VALUES (21, 'prompt')"));
        assert_mentions(&caveats(&import.takes(1)), &["sequence", "--lookback"]);
        db.execute("INSERT INTO t VALUES (1, 'late')");
        assert_mirrors(&db, &import.takes(1));
    }
}

#[test]
fn a_table_whose_writers_are_not_listed_gets_the_lookback_however_it_is_reached() {
    for (engine, setup) in [
        (MariaDb, "CREATE TABLE base (id int PRIMARY KEY, v text) ENGINE = Aria; CREATE VIEW t AS SELECT * FROM base"),
        (MySql, "CREATE TABLE base (id int PRIMARY KEY, v text) ENGINE = MyISAM; CREATE VIEW t AS SELECT * FROM base"),
        (Postgres, "CREATE TABLE base (id int, v text); CREATE MATERIALIZED VIEW t AS SELECT * FROM base"),
    ] {
        let db = Database::new(engine, setup);
        let refresh = if engine == Postgres { "; REFRESH MATERIALIZED VIEW t" } else { "" };
        let imports =
            [db.import(APPEND), db.import("--query 'SELECT * FROM t' --incremental append --check-column id")];
        let imports = imports.map(|import| nightly(import.format(Text)));
        for id in [2, 1] {
            db.execute(&format!("INSERT INTO base VALUES ({id}, 'row'){refresh}"));
            for import in &imports {
                let run = import.takes(1);
                assert_mentions(&caveats(&run), &["--lookback"]);
                assert_mirrors(&db, &run);
            }
        }
    }
}

#[test]
fn an_idle_writer_of_another_table_holds_nothing_back_and_one_of_this_table_is_announced() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE other (id serial); CREATE TABLE t (id serial PRIMARY KEY, v text);
         INSERT INTO t (v) SELECT 'old' FROM generate_series(1, 50)",
    );
    let mut writer = db.session();
    writer.execute("BEGIN; INSERT INTO other DEFAULT VALUES");
    let import = nightly(db.import(APPEND).format(Text));
    assert_eq!(caveats(&import.takes(50)), "");
    assert_eq!(import.takes(0).report["increment"]["already_delivered"], 0);

    writer.execute("SELECT nextval('t_id_seq')");
    db.execute("INSERT INTO t (v) VALUES ('prompt')");
    assert_mentions(&import.takes(1).warning_text(), &["1 transaction(s) are still open", "reads again from 50"]);
    writer.execute("INSERT INTO t VALUES (51, 'late'); COMMIT");
    assert_mirrors(&db, &import.takes(1));
}

/// As Aurora's readers are. It is a server of the test's own, which is killed when it is dropped.
struct ReadOnlyServer(std::process::Child);

impl Drop for ReadOnlyServer {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn a_server_whose_innodb_is_read_only_gets_the_lookback() {
    use std::process::{Command, Stdio};

    let dir = Directory::new();
    let setup = format!("CREATE DATABASE shop;\nUSE shop;\n{};\n{};\n", create_table(MariaDb), insert(1, "one", 1));
    dir.write("setup.sql", setup);
    let server = || {
        let mut server = Command::new("/usr/sbin/mariadbd");
        server.args(["--no-defaults", "--user=root", "--skip-grant-tables", "--innodb-log-file-size=4M"]);
        server.arg(format!("--datadir={}", dir.path("").display())).stdout(Stdio::null()).stderr(Stdio::null());
        server
    };
    let script = std::fs::File::open(dir.path("setup.sql")).unwrap();
    assert!(server().arg("--bootstrap").stdin(script).status().unwrap().success());
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let address = ["--bind-address=127.0.0.1", &format!("--port={port}"), "--socket=socket"];
    let _server = ReadOnlyServer(server().arg("--innodb-read-only=1").args(address).spawn().unwrap());
    wait_until("the server listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());

    let import = sqarrow(&format!("import --connect mysql://anyone@127.0.0.1:{port}/shop --target-dir out {APPEND}"));
    assert_mentions(&import.takes(1).warning_text(), &["replica", "--lookback"]);
}
