//! From one database to another.

use super::*;

fn empty(engine: Engine) -> Database {
    Database::new(engine, "CREATE TABLE other (id int)")
}

#[test]
fn a_new_table_has_the_key_the_required_columns_and_the_values() {
    for from in ENGINES {
        let source = Database::new(
            from,
            "CREATE TABLE t (shop varchar(8) NOT NULL, id bigint NOT NULL, price decimal(12,2) NOT NULL, day date,
                note text, PRIMARY KEY (shop, id));
             INSERT INTO t VALUES ('n', 9007199254740993, 0.25, '2024-02-29', 'é😀'), ('s', -1, -7.75, NULL, '')",
        );
        for to in ENGINES {
            println!("{from:?} to {to:?}");
            let target = empty(to);
            copy_between(&source, &target, "--table t --validate").succeeds();
            assert_eq!(rows_of(&target, "t"), ["n|9007199254740993|0.25|2024-02-29|é😀", "s|-1|-7.75|<NULL>|"]);
            for (record, column) in [("n,9007199254740993,1.00", "shop"), ("x,1,", "price")] {
                let directory = with_file("t.csv", &format!("shop,id,price\n{record}\n"));
                copy_to(&target, "t.csv --append").within(&directory).fails(&["t.csv:2"]);
                assert_eq!(target.value("SELECT count(*) FROM t"), "2", "{column} is not guarded");
            }
        }
    }
}

#[test]
fn types_are_the_closest_that_are_exact() {
    let source = Database::new(
        MySql,
        "CREATE TABLE t (id int unsigned PRIMARY KEY, big bigint unsigned, name varchar(20) NOT NULL, price decimal(9,2),
            at datetime(3), doc json, data varbinary(4));
         INSERT INTO t VALUES (4294967295, 18446744073709551615, 'a', 0.10, '2024-01-02 03:04:05.678', '[1]', 0x00ff)",
    );
    let target = empty(Postgres);
    copy_between(&source, &target, "--table t").succeeds();
    let types =
        "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0";
    assert_eq!(
        target.lines(&format!("{types} ORDER BY attnum")).join(", "),
        "bigint, numeric(20,0), character varying(20), numeric(9,2), timestamp(3) without time zone, jsonb, bytea"
    );
    assert_eq!(rows_of(&target, "t"), [r"4294967295|18446744073709551615|a|0.10|2024-01-02 03:04:05.678|[1]|\x00ff"]);
}

#[test]
fn a_large_table_is_read_in_splits_and_a_lost_connection_doubles_no_row() {
    let (source, target) = (numbered(Postgres, MANY), empty(MariaDb));
    let (relay, directory) = (Relay::to(&source), Directory::new());
    let copy = copy_between(&source.through(&relay), &target, "--table t -m 2 --report report.json");
    let running = relay.hold_midway(copy.within(&directory), 2);
    relay.cut();
    relay.release();
    running.wait().assert_succeeded();
    assert_eq!(target.lines("SELECT count(*), count(DISTINCT id) FROM t"), ["30000|30000"]);
    let report = directory.json("report.json");
    assert!(report["splits"].as_u64() > Some(1) && report["retries"].as_u64() > Some(0), "{report}");
}

#[test]
fn a_failed_copy_leaves_no_new_table_and_an_old_one_as_it_was() {
    let source = numbered(Postgres, MANY);
    let fails_late = "SELECT id, pad, 1 / (id - 29000) AS ratio FROM source";
    for to in ENGINES {
        let target =
            Database::new(to, "CREATE TABLE old (id int, pad text, ratio int); INSERT INTO old VALUES (0, 'a', 0)");
        for flags in ["--to-table new", "--to-table old --append", "--to-table old --replace"] {
            let copy = copy_between(&source, &target, &format!("--table t {flags}"));
            copy.with("--transform", fails_late).fails(&["zero"]);
        }
        assert_eq!(target.command("list-tables {connect}").succeeds().stdout, "old\n");
        assert_eq!(rows_of(&target, "old"), ["0|a|0"]);
    }
}

#[test]
fn a_replace_that_would_cascade_is_refused() {
    for engine in ENGINES {
        let db = people(engine);
        db.execute(
            "CREATE TABLE pets (owner int, FOREIGN KEY (owner) REFERENCES people (id) ON DELETE CASCADE);
             INSERT INTO pets VALUES (2)",
        );
        let directory = with_file("people.csv", "id,name,qty\n1,ann,11\n");
        copy_to(&db, "people.csv --replace").within(&directory).fails(&["pets"]);
        assert_eq!(rows_of(&db, "people"), PEOPLE);
        copy_to(&db, "people.csv --merge-key id").within(&directory).succeeds();
        assert_eq!((rows_of(&db, "people")[0].as_str(), rows_of(&db, "pets").len()), ("1|ann|11", 1));
    }
}

#[test]
fn a_table_is_copied_within_its_database() {
    let file = people(Sqlite);
    copy_between(&file, &file, "--table people --to-table u").fails(&["both the source and the target"]);
    for engine in SERVERS {
        let db = numbered(engine, MANY);
        for flags in ["", "--replace"] {
            copy_between(&db, &db, &format!("--table t --to-table u {flags}")).succeeds();
            assert_eq!(db.value("SELECT count(*) FROM u"), "30000");
        }
    }
}

#[test]
fn the_sources_password_does_not_reach_the_target() {
    let (source, target) = (people(Postgres), empty(Postgres));
    let copy = source.command(&format!("copy {{url}} {} --table people --username {{user}}", target.url()));
    let copy = copy.with("--to-username", &target.user).env("SQARROW_PASSWORD", &source.password);
    copy.clone().fails(&["the target", "--to-"]);
    copy.flags("--to-password-file pw").within(&with_file("pw", &target.password)).succeeds();
    assert_eq!(rows_of(&target, "people"), PEOPLE);
}

#[test]
fn a_saved_job_copies_increments_and_fills_an_emptied_table_again() {
    let (source, target, home) = (people(Sqlite), empty(Postgres), Directory::new());
    home.write("pw", &target.password);
    let flags = "--table people --incremental append --check-column id";
    copy_between(&source, &target, flags).fails(&["keeps no cursor", "--merge-key"]);
    let login = format!("--to-username {} --to-password-file pw", target.user);
    let create =
        format!("job --create nightly -- copy {} {} {flags} --merge-key id {login}", source.url(), target.url());
    sqarrow(&create).within(&home).succeeds();
    assert_mentions(&sqarrow("job --show nightly").within(&home).succeeds().stdout, &[&target.url()]);
    let rows_read = || {
        sqarrow("job --exec nightly -- --report report.json").within(&home).succeeds();
        assert_eq!(rows_of(&target, "people"), rows_of(&source, "people"));
        home.json("report.json")["rows"].as_u64().unwrap()
    };
    assert_eq!(rows_read(), 3);
    source.execute("INSERT INTO people VALUES (4, 'dan', 40)");
    assert_eq!(rows_read(), 1);
    for loss in ["TRUNCATE people", "DROP TABLE people"] {
        target.execute(loss);
        assert_eq!(rows_read(), 4);
    }
}

#[test]
fn a_table_is_not_copied_onto_itself_by_another_address() {
    for engine in SERVERS {
        let db = people(engine);
        let relay = Relay::to(&db);
        copy_between(&db, &db.through(&relay), "--table people --append").fails(&["itself", "--to-table"]);
        assert_eq!(rows_of(&db, "people"), PEOPLE);
    }
}

#[test]
fn a_replace_by_nothing_or_through_a_view_is_refused() {
    let directory = with_file("people.csv", "id,name,qty\n1,ann,11\n");
    directory.write("empty/part-0", "");
    for engine in SERVERS {
        let db = people(engine);
        db.execute("CREATE VIEW v AS SELECT * FROM people");
        copy_to(&db, "empty --to-table people --replace").within(&directory).fails(&["holds no data"]);
        copy_to(&db, "people.csv --to-table v --replace").within(&directory).fails(&["a view"]);
        assert_eq!(rows_of(&db, "people"), PEOPLE);
    }
}

#[test]
fn a_merge_key_that_repeats_or_is_null_changes_nothing() {
    for engine in ENGINES {
        let db = people(engine);
        for (rows, fact) in [("7,a,1\n7,b,2\n", "not unique"), ("8,a,1\n,b,2\n", "each run would add")] {
            let directory = with_file("people.csv", &format!("id,name,qty\n{rows}"));
            copy_to(&db, "people.csv --merge-key id").within(&directory).fails(&["people.csv:3", fact]);
            assert_eq!(rows_of(&db, "people"), PEOPLE);
        }
    }
}

#[test]
fn keys_that_differ_in_a_trailing_space_stay_apart() {
    let source =
        Database::new(Postgres, "CREATE TABLE t (k varchar(4) PRIMARY KEY); INSERT INTO t VALUES ('a'), ('a ')");
    for engine in [MariaDb, MySql] {
        let target = empty(engine);
        copy_between(&source, &target, "--table t --merge-key k").succeeds();
        assert_eq!(target.value("SELECT count(*) FROM t"), "2");
    }
}

#[test]
fn json_and_bytes_come_back_from_one_file_of_json_lines() {
    let db = Database::new(
        Postgres,
        r#"CREATE TABLE t (id int, doc jsonb, data bytea); CREATE TABLE u (LIKE t);
           INSERT INTO t VALUES (1, '{"a": [1.10]}', '\x00ff'), (2, '"text"', NULL)"#,
    );
    let directory = copy_from(&db, "t.jsonl --table t -m 1").succeeds().directory;
    assert_mentions(&directory.read("t.jsonl"), &[r#""doc":{"a": [1.10]}"#]);
    copy_to(&db, "t.jsonl --to-table u").within(&directory).succeeds();
    assert_eq!(rows_of(&db, "u"), rows_of(&db, "t"));
    db.execute("UPDATE t SET doc = 'null'");
    copy_from(&db, "null.jsonl --table t").fails(&["`doc`", "null"]);
}

#[test]
fn a_copy_replaces_the_matching_rows_or_deletes_the_missing_keys() {
    for engine in ENGINES {
        let (db, directory) = (people(engine), with_file("people.csv", "id,name,qty\n3,cy,31\n4,dee,40\n"));
        copy_to(&db, "people.csv --replace-where 'id > 3'").within(&directory).fails(&["people.csv:2"]);
        assert_eq!(rows_of(&db, "people"), PEOPLE);
        copy_to(&db, "people.csv --replace-where 'id > 1'").within(&directory).succeeds();
        assert_eq!(rows_of(&db, "people"), ["1|ann|10", "3|cy|31", "4|dee|40"]);
        copy_to(&db, "people.csv --merge-key id --delete-missing").within(&directory).succeeds();
        assert_eq!(rows_of(&db, "people"), ["3|cy|31", "4|dee|40"]);
    }
}

#[test]
fn a_table_is_replaced_by_an_empty_one_only_if_that_is_allowed() {
    let (source, target) = (people(Sqlite), people(Postgres));
    let copy = copy_between(&source, &target, "--table people --where 'id < 0' --replace");
    assert_eq!(copy.clone().fails(&["--allow-empty"]).status, Some(65));
    assert_eq!(rows_of(&target, "people"), PEOPLE);
    copy.flags("--allow-empty").succeeds();
    assert_eq!(rows_of(&target, "people"), [""; 0]);
}

#[test]
fn a_copy_commits_as_it_goes_only_if_it_is_told_to() {
    let db = Database::new(Postgres, "CREATE TABLE t (id int CHECK (id < 250))");
    let directory = with_file("t.csv", &(1..=250).fold("id\n".to_owned(), |text, id| format!("{text}{id}\n")));
    for (flags, rows) in [("", "0"), ("--commit-every 100", "200")] {
        copy_to(&db, "t.csv --append -m 1").flags(flags).within(&directory).fails(&["t.csv:251"]);
        assert_eq!(db.value("SELECT count(*) FROM t"), rows);
    }
}

#[test]
fn a_copy_moves_the_targets_sequence_past_its_ids() {
    let db = Database::new(Postgres, "CREATE TABLE people (id serial PRIMARY KEY, name text, qty int)");
    copy_between(&people(Sqlite), &db, "--table people --append").succeeds();
    assert_eq!(db.value("INSERT INTO people (name) VALUES ('next') RETURNING id"), "4");
}

#[test]
fn a_table_made_on_mysql_5_7_never_merges_keys_that_differ_in_trailing_spaces() {
    let source = Database::new(
        Postgres,
        "CREATE TABLE t (k text PRIMARY KEY, n int); INSERT INTO t VALUES ('a', 1), ('a ', 2), ('b', 3)",
    );
    let old = Database::on_server(Login::from_setting(MariaDb, "TEST_MYSQL57_URL", "mysql"), unique_name(), "", "");
    let copy = |flags: &str| copy_between(&source, &old, &format!("--table t {flags}"));
    let stored = || old.lines("SELECT concat(k, '.'), n FROM t ORDER BY n");

    copy("--merge-key k").fails(&["`k`", "ends in a space", "rtrim"]);
    assert_eq!(old.lines("SHOW TABLES"), [""; 0]);
    copy("--merge-key k --where 'n <> 2'").succeeds();
    copy("--merge-key k --where 'n = 2'").fails(&["`k`", "ends in a space"]);
    assert_eq!(stored(), ["a.|1", "b.|3"]);

    copy("--replace --where 'n = 2'").succeeds();
    copy("--merge-key k --where 'n = 1'").fails(&["`k`", "\"a \"", "COMMENT ''"]);
    assert_eq!(stored(), ["a .|2"]);
    old.execute("ALTER TABLE t COMMENT ''");
    copy("--merge-key k --where 'n = 1'").succeeds();
    assert_eq!(stored(), ["a .|1"]);

    for engine in [MariaDb, MySql] {
        let new = empty(engine);
        for filter in ["n = 1", "n > 1"] {
            copy_between(&source, &new, &format!("--table t --merge-key k --where '{filter}'")).succeeds();
        }
        assert_eq!(new.value("SELECT count(*) FROM t"), "3");
    }
}

#[test]
fn keys_that_only_the_targets_collation_joins_fail_a_merge() {
    let source = Database::new(
        Postgres,
        "CREATE TABLE t (k text PRIMARY KEY, n int); INSERT INTO t VALUES ('abc', 1), ('ABC', 2)",
    );
    let target = Database::new(MariaDb, "CREATE TABLE t (k varchar(9) PRIMARY KEY, n int)");
    copy_between(&source, &target, "--table t --merge-key k").fails(&["repeated_key"]);
    assert_eq!(target.value("SELECT count(*) FROM t"), "0");
}

#[test]
fn an_increment_is_refused_a_filter_whose_rows_could_not_leave_the_table() {
    let increment = "--incremental lastmodified --check-column up";
    for (rows, filter) in [
        ("--table t --where \"st = 'open'\"", "--where"),
        ("--query \"SELECT * FROM t WHERE st = 'open' AND $CONDITIONS\"", "--query"),
        ("--table t --transform \"SELECT * FROM source WHERE st = 'open'\"", "--transform"),
    ] {
        let source = Database::new(
            Postgres,
            "CREATE TABLE t (id int PRIMARY KEY, st text, up date);
             INSERT INTO t VALUES (1, 'open', '2025-01-01'), (2, 'open', '2025-01-01')",
        );
        let target = empty(Postgres);
        let copy = |rows: &str| copy_between(&source, &target, &format!("{rows} --to-table t --merge-key id -m 1"));
        copy(rows).flags(increment).flags("--trust-cursor").succeeds();
        source.execute("UPDATE t SET st = 'done', up = '2025-01-02' WHERE id = 1");
        copy(rows).flags(increment).fails(&["no longer pass", filter, "--delete-missing"]);
        copy(rows).flags("--delete-missing").succeeds();
        assert_eq!(rows_of(&target, "t"), ["2|open|2025-01-01"]);

        let unfiltered = copy("--query 'SELECT * FROM t WHERE 1 = 1 AND $CONDITIONS'");
        unfiltered.with("--transform", "SELECT id, lower(st) AS st, up FROM source").flags(increment).succeeds();
        assert_eq!(rows_of(&target, "t"), rows_of(&source, "t"));
        copy(rows).flags(increment).flags("--full-refresh").succeeds();
        assert_eq!(rows_of(&target, "t"), ["2|open|2025-01-01"]);
    }
}

#[test]
fn not_null_is_copied_only_if_it_holds_for_all_rows() {
    for rest in [
        "INSERT INTO t VALUES (1, NULL); ALTER TABLE t ADD CONSTRAINT late NOT NULL v NOT VALID",
        "ALTER TABLE t ADD CONSTRAINT own NOT NULL v NO INHERIT; CREATE TABLE child () INHERITS (t);
         INSERT INTO child VALUES (1, NULL)",
    ] {
        let newest = Login::from_setting(Postgres, "TEST_POSTGRES_NEWEST_URL", "postgres");
        let setup = format!("CREATE TABLE t (id int NOT NULL, v int); {rest}");
        let (source, target) = (Database::on_server(newest, unique_name(), "", &setup), empty(Postgres));
        copy_between(&source, &target, "--table t -m 1").succeeds();
        assert_eq!(rows_of(&target, "t"), ["1|<NULL>"]);
        assert_eq!(
            target
                .lines("SELECT attname FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0 AND attnotnull"),
            ["id"]
        );
    }
}

#[test]
fn a_run_that_needs_more_of_a_pool_than_it_has_fails_in_time() {
    let db = Database::new(Postgres, "CREATE TABLE t (id int); CREATE TABLE other (id int); INSERT INTO t VALUES (1)");
    let pooled =
        Login::from_setting(Postgres, "TEST_PGBOUNCER_SINGLE_URL", &db.database).with_parameters("connectTimeout=2");
    let copy = copy_between(&pooled, &pooled, "--table t --to-table other --replace --retries 0");
    assert_eq!(copy.fails(&["pool"]).status, Some(75));
}
