//! `sqarrow job`. The default store is in `HOME`, which is the test's directory.

use super::*;

/// Saves an import into `out` as `nightly`, and returns the command that runs it.
fn saved(db: &Login, dir: &Directory, store: &str, flags: &str) -> Command {
    let create = format!("job {store} --create nightly -- import {{connect}} --target-dir out {flags}");
    db.command(&create).within(dir).succeeds();
    job(db, dir, &format!("{store} --exec nightly"))
}

fn job(db: &Login, dir: &Directory, flags: &str) -> Command {
    let command = db.command(&format!("job {flags}")).within(dir);
    if db.engine == Sqlite { command } else { command.env("SQARROW_PASSWORD", &db.password) }
}

fn store_flags(store: &Login) -> String {
    let login = if store.engine == Sqlite { "" } else { "--meta-username {user} --meta-password {password}" };
    store.fill(&format!("--meta-connect {{url}} {login}"))
}

#[test]
fn a_job_is_created_run_shown_and_deleted_in_each_kind_of_store() {
    for engine in ENGINES {
        let (db, store, dir) = (events(Sqlite), Database::new(engine, "SELECT 1"), Directory::new());
        let flags = store_flags(&store);
        // From another home, as a colleague would.
        let elsewhere = |action: &str| store.command(&format!("job {flags} {action}"));
        let exec = saved(&db, &dir, &flags, &format!("{APPEND} --columns id --where \"v <> 'é🥄\\'\""));
        assert!(dir.contents().is_empty());
        assert_eq!(elsewhere("--list").succeeds().stdout, "Available jobs:\n  nightly\n");
        elsewhere("--create nightly -- version").fails(&["nightly", "exists"]);

        exec.takes(3);
        db.execute(&insert(8, "eight", 4));
        assert_eq!(exec.takes(1).lines(), ["1", "2", "3", "8"]);
        let shown = elsewhere("--show nightly").succeeds().stdout;
        assert_mentions(&shown, &["Job: nightly", "Tool: import", "incremental.last.value = 8", "v <> 'é🥄\\'"]);

        elsewhere("--show NIGHTLY").fails(&["NIGHTLY"]);
        elsewhere("--delete nightly").succeeds();
        assert_eq!(elsewhere("--list").succeeds().stdout, "Available jobs:\n");
        for action in ["--exec", "--show", "--delete"] {
            elsewhere(&format!("{action} nightly")).fails(&["nightly"]);
        }
    }
}

#[test]
fn overrides_hold_for_one_run_but_the_cursor_that_it_reaches_is_saved() {
    let (db, dir) = (events(Sqlite), Directory::new());
    let exec = saved(&db, &dir, "", &format!("{APPEND} --columns id --last-value 0"));
    assert!(dir.path(".sqarrow/jobs.db").is_file());
    job(&db, &dir, "--exec nightly -- --last-value 2 --target-dir other --columns id,v").takes(1);
    assert_eq!(dir.lines("other"), ["3,three"]);
    db.execute(&insert(4, "four", 4));
    assert_eq!(exec.takes(1).lines(), ["4"]);
}

#[test]
fn other_tools_can_be_saved_too() {
    let (db, dir) = (events(Sqlite), Directory::new());
    dir.write("in/part", "4,four\n");
    job(&db, &dir, "--create load -- export {connect} --table t --columns id,v --export-dir in").succeeds();
    job(&db, &dir, "--create tables -- list-tables {connect}").succeeds();
    job(&db, &dir, "--exec load").succeeds();
    assert_eq!(db.lines("SELECT id, v FROM t WHERE id > 3"), ["4|four"]);
    assert_eq!(job(&db, &dir, "--exec tables").succeeds().stdout, "t\n");
}

#[test]
fn no_password_is_stored() {
    let (db, dir) = (events(Postgres), Directory::new());
    let Login { host, port, database, .. } = &*db;
    for (name, connect) in [
        ("flag", "{connect}".into()),
        ("parameter", "--connect {url}?user={user}&password={password}".into()),
        ("authority", format!("--connect postgresql://{{user}}:{{password}}@{host}:{port}/{database}")),
    ] {
        let command = |flags: &str| db.command(&format!("job {flags}")).within(&dir);
        command(&format!("--create {name} -- import {connect} {APPEND} --target-dir {name}")).succeeds();
        command(&format!("--show {name}")).succeeds();
        let mut unattended = command(&format!("--exec {name}")).start();
        unattended.close_input();
        unattended.wait().assert_failed(&["password"]);
        command(&format!("--exec {name} -- --password {{password}}")).takes(3);
        job(&db, &dir, &format!("--exec {name}")).takes(0);
    }
    for (name, content) in dir.contents() {
        assert!(!String::from_utf8_lossy(&content.unwrap_or_default()).contains(&db.password), "it is in {name}");
    }
}

#[test]
fn a_job_keeps_the_defaults_that_it_was_created_under() {
    let db = events(Postgres);
    for (creator, runner, kind) in [("sqoop", "sqarrow", "int64"), ("sqarrow", "sqoop", "timestamp[us]")] {
        let dir = Directory::new();
        let create = "--create nightly -- import {connect} --table t --target-dir out --as-avrodatafile";
        job(&db, &dir, create).named(creator).succeeds();
        job(&db, &dir, "--exec nightly").named(runner).takes(3);
        assert_eq!(dir.table("out", Avro).types[2], kind);
    }
}

#[test]
fn a_format_given_for_one_run_takes_the_place_of_the_jobs_own() {
    for format in ["--as-textfile", "--as-csv", "--as-avrodatafile", "--as-sequencefile"] {
        let (db, dir) = (people(Sqlite), Directory::new());
        saved(&db, &dir, "", &format!("--table people {format}")).flags("-- --as-parquetfile").succeeds();
        assert_eq!(dir.table("out", Parquet).rows.len(), 3);
    }
}

#[test]
fn a_job_keeps_its_cursor_and_its_late_commit_state_when_its_target_is_emptied() {
    for store in [Sqlite, MySql].map(|engine| Database::new(engine, "SELECT 1")) {
        let (db, dir) = (events(Postgres), Directory::new());
        let exec = saved(&db, &dir, &store_flags(&store), &format!("{MODIFIED} --columns id"));
        let mut writer = db.session();
        writer.execute(&format!("BEGIN; {}", insert(4, "late", 2)));
        exec.takes(3);
        std::fs::remove_dir_all(dir.path("out")).unwrap();
        writer.execute(&format!("COMMIT; {}", insert(5, "tied", 3)));
        assert_eq!(exec.takes(2).lines(), ["4", "5"]);
    }
}

#[test]
fn a_failed_run_does_not_move_a_jobs_cursor() {
    let (db, dir) = (events(Sqlite), Directory::new());
    let exec = saved(&db, &dir, "", &format!("{APPEND} --columns id,v --fields-terminated-by ,"));
    exec.takes(3);
    db.execute(&insert(4, "a,b", 4));
    exec.clone().run().assert_failed(&["delimiter"]);
    assert_mentions(&job(&db, &dir, "--show nightly").succeeds().stdout, &["incremental.last.value = 3"]);
    db.execute(&update(4, "four", 4));
    assert_eq!(exec.takes(1).lines(), ["1,one", "2,two", "3,three", "4,four"]);
}

#[test]
fn two_runs_of_a_job_exclude_each_other_until_one_is_killed() {
    let db = numbered(Postgres, MANY);
    for engine in [Sqlite, Postgres, MariaDb] {
        let (store, relay, dir) = (Database::new(engine, "SELECT 1"), Relay::to(&db), Directory::new());
        let flags = store_flags(&store);
        let exec = saved(&db.through(&relay), &dir, &flags, &format!("{APPEND} -m 1 --as-parquetfile"));
        let first = relay.hold_midway(exec.clone(), 1);
        // Into another target, so that it is not the target's lock that stops it.
        job(&db, &dir, &format!("{flags} --exec nightly -- --target-dir other"))
            .run()
            .assert_failed(&["nightly", "running"]);
        first.kill();
        relay.release();
        // A server takes a moment to notice that the holder has gone.
        wait_until("the job is free", || !exec.clone().run().stderr.contains("running"));
        assert_each_once(&dir.table("out", Parquet), MANY);
    }
}

#[test]
fn a_kill_between_publishing_and_saving_repeats_nothing() {
    let (db, store, dir) = (events(Sqlite), Database::new(Postgres, "SELECT 1"), Directory::new());
    let flags = store_flags(&store);
    let exec = saved(&db, &dir, &flags, &format!("{APPEND} --columns id"));
    exec.takes(3);
    db.execute(&insert(4, "four", 4));

    // Each write to the store takes long enough to be cut off.
    let tables = store.lines("SELECT tablename FROM pg_tables WHERE schemaname = 'public'");
    let slow = |table| format!("CREATE TRIGGER slow BEFORE INSERT OR UPDATE ON {table} EXECUTE FUNCTION slow();");
    store.execute(
        "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(2); RETURN NULL; END'",
    );
    store.execute(&String::from_iter(tables.iter().map(slow)));
    let running = exec.clone().start();
    wait_until("the run has published", || dir.data_files("out").len() == 2 && dir.working_files().is_empty());
    running.kill();
    store.execute(
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
         WHERE datname = current_database() AND pid <> pg_backend_pid();
         DROP FUNCTION slow CASCADE",
    );
    assert_mentions(
        &job(&db, &dir, &format!("{flags} --show nightly")).succeeds().stdout,
        &["incremental.last.value = 3"],
    );

    db.execute(&insert(5, "five", 5));
    assert_eq!(exec.takes(1).lines(), ["1", "2", "3", "4", "5"]);
}

/// Written after Sqoop's `JobTool` and `SqoopOptions`, with the log lines that come with its `job --show`.
const SHOWN_BY_SQOOP: &str = include_str!("shown_by_sqoop.txt");

#[test]
fn a_job_that_sqoop_shows_is_imported_with_its_cursor_and_delimiters() {
    for source in ["shown", "-"] {
        let (db, dir) = (events(Postgres), Directory::new());
        db.execute(&format!("{}; INSERT INTO t VALUES (5, NULL, NULL), (6, 'skip', NULL)", insert(4, "a\tb", 4)));
        dir.write("shown", db.fill(SHOWN_BY_SQOOP));
        let mut running = job(&db, &dir, &format!("--import {source}")).start();
        if source == "-" {
            running.type_line(&dir.read("shown"));
            running.close_input();
        }
        running.wait().assert_succeeded();

        let exec = job(&db, &dir, "--exec orders");
        assert_eq!(exec.takes(3).lines(), ["3\tthree", "4\t\"a\tb\"", "5\t\\N"]);
        assert_eq!(dir.names("out"), ["part-m-00000"]);
        exec.takes(0);
    }
}

#[test]
fn a_shown_job_that_cannot_be_honoured_is_refused() {
    let (db, dir) = (events(Sqlite), Directory::new());
    let accumulo = format!("{}accumulo.table = events\n", db.fill(SHOWN_BY_SQOOP));
    for (shown, fact) in [("Available jobs:\n  orders\n", "--show"), (&accumulo, "accumulo")] {
        dir.write("shown", shown);
        job(&db, &dir, "--import shown").run().assert_failed(&[fact]);
    }
    assert_eq!(job(&db, &dir, "--list").succeeds().stdout, "Available jobs:\n");
}

#[test]
fn a_job_with_a_mistake_is_refused_when_it_is_created() {
    let (db, dir) = (events(Sqlite), Directory::new());
    for (arguments, fact) in [("", "--"), ("-- imprt", "imprt"), ("-- import {connect} --tabel t", "--tabel")] {
        job(&db, &dir, &format!("--create nightly {arguments}")).run().assert_failed(&[fact]);
    }
    assert_eq!(job(&db, &dir, "--list").succeeds().stdout, "Available jobs:\n");
}

#[test]
fn sqoops_own_store_is_refused_with_the_way_to_move() {
    sqarrow("job --list --meta-connect jdbc:hsqldb:file:metastore.db").fails(&["job --import"]);
    sqarrow("metastore").fails(&["job --import"]);
}

#[test]
fn a_job_is_refused_other_rows_or_another_transform_until_a_full_refresh() {
    let (db, dir) = (events(Sqlite), Directory::new());
    let exec = saved(&db, &dir, "", &format!("{APPEND} --columns id,v --last-value 1"));
    exec.takes(2);
    let with = |flags: &str| job(&db, &dir, &format!("--exec nightly -- {flags}"));
    with("--where 'id > 2'").run().assert_failed(&["job's cursor", "--full-refresh"]);
    with("--transform 'SELECT id, md5(v) AS v FROM source'").run().assert_failed(&["--transform is added"]);
    db.execute(&format!("DELETE FROM t; {}; {}", insert(1, "new", 4), insert(2, "new", 4)));
    exec.clone().run().assert_failed(&["filled again"]);
    with("--full-refresh").takes(2);
    db.execute(&insert(3, "next", 5));
    assert_eq!(exec.takes(1).lines(), ["1,new", "2,new", "3,next"]);
}

#[test]
fn a_job_goes_by_what_its_target_has_been_given_meanwhile() {
    let (db, dir) = (events(Sqlite), Directory::new());
    let exec = saved(&db, &dir, "", &format!("{APPEND} --columns id"));
    exec.takes(3);
    db.execute(&insert(4, "four", 4));
    db.import(APPEND).flags("--columns id").within(&dir).takes(1);
    assert_eq!(exec.takes(0).lines(), ["1", "2", "3", "4"]);

    db.execute(&insert(5, "five", 5));
    db.import("--table t --columns id --delete-target-dir").within(&dir).succeeds();
    exec.run().assert_failed(&["does not account for", "--full-refresh"]);
}

#[test]
fn a_job_fills_a_merges_target_again_after_it_was_removed() {
    let (db, dir) = (events(Sqlite), Directory::new());
    let exec = saved(&db, &dir, "", MERGE);
    exec.takes(3);
    std::fs::remove_dir_all(dir.path("out")).unwrap();
    exec.takes(3);
}
