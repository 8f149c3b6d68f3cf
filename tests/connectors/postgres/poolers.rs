//! PgBouncer in transaction mode, where a session is shared with other clients.

use super::*;

const TABLE: &str = "(id int PRIMARY KEY, pad text)";

fn pooled(db: &Database) -> Login {
    Login::from_setting(Postgres, "TEST_PGBOUNCER_URL", &db.database)
}

/// Every client gets the same server session.
fn single(db: &Database) -> Login {
    Login::from_setting(Postgres, "TEST_PGBOUNCER_SINGLE_URL", &db.database)
}

/// The client of [`Login`] logs in with options, which PgBouncer refuses.
fn psql(login: &Login, sql: &str) -> String {
    let Login { host, port, user, password, database, .. } = login;
    let mut client = std::process::Command::new("psql");
    client.args(["-XqAtw", "-h", host, "-p", &port.to_string(), "-U", user, "-d", database, "-c", sql]);
    let output = client.env("PGPASSWORD", password).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Leaves `sql`'s effects in so many of the pool's server sessions, which are held together by a lock.
fn leave_in_sessions(db: &Database, sessions: usize, sql: &str) {
    let (mut gate, pool) = (db.session(), pooled(db));
    gate.execute("SELECT pg_advisory_lock(1)");
    std::thread::scope(|scope| {
        for _ in 0..sessions {
            scope.spawn(|| psql(&pool, &format!("SELECT pg_advisory_xact_lock_shared(1); {sql}")));
        }
        let waiting =
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";
        wait_until("all have a session", || db.value(waiting) == sessions.to_string());
        gate.execute("SELECT pg_advisory_unlock(1)");
    });
}

const STATE: &str = "SELECT pg_backend_pid(), current_user,
    (SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings WHERE setting <> reset_val
      AND name NOT IN ('application_name', 'client_encoding')),
    (SELECT string_agg(name, ' ' ORDER BY name) FROM pg_prepared_statements), (SELECT count(*) FROM pg_cursors),
    (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())";

const LITTER: &str = r#"CREATE TEMPORARY TABLE t (id int, pad text); INSERT INTO t VALUES (0, 'temporary');
    PREPARE "1" AS SELECT 1; SET search_path = decoy; SET extra_float_digits = -10; SET IntervalStyle = iso_8601;
    SET DateStyle = German; SET TimeZone = 'Asia/Tokyo'; SET bytea_output = escape; SET array_nulls = off;
    SET default_transaction_read_only = on; SET default_transaction_isolation = serializable; SET row_security = off;
    SET session_replication_role = replica; SET app.tenant = 'theirs'; SET ROLE pg_monitor"#;

#[test]
fn exports_at_once_fill_their_own_tables() {
    let db = Database::new(Postgres, &format!("CREATE TABLE a {TABLE}; CREATE TABLE b {TABLE}"));
    let small = "-D sqoop.export.records.per.statement=10 -D sqoop.export.statements.per.transaction=2";
    let start =
        |table| export(&pooled(&db), &records(1..=4000, table), "-m 3").with("--table", table).generic(small).start();
    ["a", "b"].map(start).into_iter().for_each(|running| running.wait().assert_succeeded());
    for table in ["a", "b"] {
        assert_eq!(db.lines(&format!("SELECT pad, count(*) FROM {table} GROUP BY 1")), [format!("{table}|4000")]);
    }
}

#[test]
fn each_kind_of_export_works_in_one_used_session_and_leaves_it_as_it_was() {
    let db = Database::new(
        Postgres,
        &format!(
            "CREATE TABLE t {TABLE}; CREATE TABLE staging {TABLE}; CREATE SCHEMA decoy; CREATE TABLE decoy.t {TABLE};
             CREATE TABLE keyless (id int, pad text); CREATE TABLE seen (id int);
             CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO seen VALUES (1); RETURN NULL; END';
             CREATE TRIGGER note AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION note();
             CREATE PROCEDURE put(int, text) LANGUAGE sql AS 'INSERT INTO t VALUES ($1, $2)'"
        ),
    );
    let (pool, files) = (single(&db), records(1..=3000, "x"));
    psql(&pool, LITTER);
    let before = psql(&pool, STATE);
    for flags in [
        "--table t",
        "--table t --direct",
        "--table t --atomic",
        "--table t --validate",
        "--table t --resume",
        "--table t --staging-table staging",
        "--table t --update-key id --update-mode allowinsert",
        "--call put",
    ] {
        db.execute("TRUNCATE t, seen");
        export(&pool, &files, flags).flags("-m 4").succeeds();
        assert_eq!(db.value("SELECT count(*), (SELECT count(*) FROM seen) FROM t"), "3000|3000", "{flags}");
        assert_eq!(psql(&pool, STATE), before, "{flags}");
    }
    export(&pool, &records(1..=3000, "y"), "--table t --update-key id").succeeds();
    assert_eq!(db.value("SELECT count(*) FROM t WHERE pad = 'y'"), "3000");
    export(&pool, &files, "--table keyless --update-key id --update-mode allowinsert").succeeds();
    export(&pool, &records(3000..=3001, "z"), "--table t --max-errors 1 --reject-dir bad").succeeds();
    assert_eq!(db.value("SELECT count(*), (SELECT count(*) FROM keyless) FROM t"), "3001|3000");
    assert_eq!(pool.command("list-tables {connect}").succeeds().stdout.lines().last(), Some("t"));
    assert_mentions(&pool.command("eval {connect} -e 'SELECT count(*) FROM t'").succeeds().stdout, &["3001"]);
    assert_eq!(psql(&pool, STATE), before);
}

#[test]
fn an_import_is_not_changed_by_what_other_clients_left() {
    let db = numbered(Postgres, MANY);
    db.execute(&format!("CREATE SCHEMA decoy; CREATE TABLE decoy.t {TABLE}"));
    let values = "SELECT (0.1::float8 + 0.2)::text, interval '1 day'::text, timestamptz '2024-02-01 00:00Z'::text,
        current_user = session_user, coalesce(current_setting('app.tenant', true), '') = ''";
    for source in ["--table t", "--query 'SELECT * FROM t WHERE $CONDITIONS' --split-by id --validate"] {
        leave_in_sessions(&db, 5, LITTER);
        assert_each_once(&pooled(&db).import(source).format(Parquet).succeeds().table(), MANY);
        let run = pooled(&db).import("").with("--query", values).succeeds();
        assert_eq!(run.lines(), ["0.30000000000000004,1 day,2024-02-01 00:00:00+00,true,true"]);
        db.execute("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()");
    }
}

#[test]
fn a_search_path_holds_for_every_split_and_for_nobody_else() {
    let db = numbered(Postgres, MANY);
    db.execute(&format!("CREATE SCHEMA tenant; ALTER TABLE t SET SCHEMA tenant; CREATE TABLE t {TABLE}"));
    for parameters in ["currentSchema=tenant", "options=-c%20search_path=tenant%20-c%20work_mem=5MB"] {
        let import = pooled(&db).with_parameters(parameters).import("--split-by id");
        let query = "SELECT * FROM t WHERE $CONDITIONS";
        assert_each_once(&import.with("--query", query).format(Parquet).succeeds().table(), MANY);
    }
    leave_in_sessions(
        &db,
        5,
        "INSERT INTO public.t SELECT pg_backend_pid(), string_agg(name, ' ') FROM pg_settings
        WHERE source = 'session' AND name NOT IN ('application_name', 'client_encoding', 'DateStyle', 'TimeZone')",
    );
    assert_eq!(db.value("SELECT count(*), count(pad) FROM public.t"), "5|0");
}

#[test]
fn a_pool_smaller_than_the_number_of_readers_is_shared_among_them() {
    let db = numbered(Postgres, MANY);
    let run = pooled(&db).import("--table t --split-by id -m 30 --validate").format(Parquet).succeeds();
    assert_each_once(&run.table(), MANY);
    assert_eq!((run.figure("splits"), run.figure("retries")), (30, 0));
    single(&db).with_parameters("connectTimeout=3").import("--table t").fails(&["pool", "two at least"]);
}

#[test]
fn eval_keeps_its_schema_after_a_commit_and_runs_what_needs_no_transaction() {
    let db = Database::new(Postgres, "CREATE SCHEMA tenant; CREATE TABLE tenant.t (v text); CREATE TABLE t (v text)");
    let eval = |parameters, sql| single(&db).with_parameters(parameters).command("eval {connect}").with("-e", sql);
    let script = "BEGIN; INSERT INTO t VALUES ('a; COMMIT;'); /* ; /* */ */ COMMIT;
        INSERT INTO t VALUES ($x$; end;$x$), (E'\\'; commit;') -- ; commit";
    eval("currentSchema=tenant", script).succeeds();
    assert_eq!(sorted(db.lines("TABLE tenant.t")), ["'; commit;", "; end;", "a; COMMIT;"]);
    eval("", "VACUUM t").succeeds();
    eval("currentSchema=tenant", "VACUUM t").fails(&["pooler"]);
}

#[test]
fn a_saved_job_is_locked_while_it_runs_and_not_afterwards() {
    let (db, store, dir) = (numbered(Postgres, MANY), Database::new(Postgres, ""), Directory::new());
    let (relay, store) = (Relay::to(&pooled(&db)), (pooled(&store), store));
    let flags = store.0.fill("--meta-connect {url} --meta-username {user} --meta-password {password}");
    let source = pooled(&db).through(&relay);
    let job =
        |action| source.command(&format!("job {flags} {action}")).env("SQARROW_PASSWORD", &db.password).within(&dir);
    job("--create nightly -- import {connect} --table t --target-dir out --as-parquetfile \
         --incremental append --check-column id")
    .succeeds();
    let running = relay.hold_midway(job("--exec nightly"), 1);
    job("--exec nightly").run().assert_failed(&["already running"]);
    relay.release();
    running.wait().assert_succeeded();
    db.execute(&format!("INSERT INTO t VALUES ({}, '')", MANY + 1));
    job("--exec nightly").succeeds();
    assert_each_once(&dir.table("out", Parquet), MANY + 1);
    let locks = "SELECT count(*) FROM pg_locks l JOIN pg_database d ON d.oid = l.database
        WHERE locktype = 'advisory' AND datname = current_database()";
    wait_until("the lock is gone", || store.1.value(locks) == "0");
}

#[test]
fn ctrl_c_ends_the_query_behind_a_pooler() {
    let db = people(Postgres);
    let sleepers =
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    // The server would otherwise notice by itself that the client has gone.
    let query = "SELECT set_config('client_connection_check_interval', '0', true), pg_sleep(600)::text";
    let running = pooled(&db).import("").with("--query", query).start();
    wait_until("the query runs", || db.value(sleepers) == "1");
    running.signal("INT");
    assert_eq!(running.wait().status, Some(130));
    wait_until("the query ends", || db.value(sleepers) == "0");
}

#[test]
fn another_clients_custom_settings_reach_no_trigger_default_or_eval() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int, pad text, region text DEFAULT current_setting('app.region', true));
         CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS
           $$BEGIN NEW.pad = current_setting('app.tenant', true); RETURN NEW; END$$;
         CREATE TRIGGER stamp BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION stamp()",
    );
    let pool = single(&db);
    psql(&pool, "SET app.tenant = 'theirs'; SET app.region = 'theirs'; SET app.other = 'theirs'");
    export(&pool, &records(1..=1, "x"), "--table t --columns id,pad").succeeds();
    let ours = pool.with_parameters("options=-c%20app.tenant=ours");
    export(&ours, &records(2..=2, "x"), "--table t --columns id,pad").succeeds();
    assert_eq!(db.lines("SELECT concat(id, ':', pad, ':', region) FROM t ORDER BY id"), ["1::", "2:ours:"]);

    let eval = |sql| pool.command("eval {connect}").with("-e", sql).succeeds().stdout;
    assert!(!eval("SELECT current_setting('app.other', true)").contains("theirs"));
    assert_mentions(&eval("SET SESSION app.other = 'mine'; set search_path = x; SHOW app.other"), &["mine"]);
    let left = "SELECT current_setting('app.tenant'), current_setting('app.other'), current_schema()";
    assert_eq!(psql(&pool, left), "theirs|theirs|public\n");
}

#[test]
fn an_export_that_would_read_a_setting_by_a_computed_name_needs_its_value() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int, pad text); CREATE TABLE plain (LIKE t);
         CREATE FUNCTION setting(name text) RETURNS text LANGUAGE sql AS $$SELECT current_setting('app.' || name, true)$$;
         CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.pad = setting('tenant'); RETURN NEW; END$$;
         CREATE TRIGGER stamp BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION stamp();
         CREATE PROCEDURE put(int, text) LANGUAGE sql AS 'INSERT INTO t VALUES ($1, $2)'",
    );
    let (pool, files) = (single(&db), records(1..=1, "x"));
    psql(&pool, "SET app.tenant = 'theirs'");
    for flags in ["--table t", "--call put"] {
        export(&pool, &files, flags).fails(&["`setting`", "options="]);
    }
    export(&pool, &files, "--table plain").succeeds();
    export(&pool.with_parameters("options=-c%20app.tenant=ours"), &files, "--table t").succeeds();
    assert_eq!(db.lines("SELECT pad FROM t"), ["ours"]);
}
