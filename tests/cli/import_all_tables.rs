//! `import-all-tables`.

use crate::support::*;

const IMPORT: &str = "import-all-tables {connect} --warehouse-dir wh";

/// The tables `t`, `t2`, `t3` and `t4`, each large enough to be held midway.
fn four_tables(engine: Engine) -> Database {
    let db = numbered(engine, 5000);
    for name in ["t2", "t3", "t4"] {
        db.execute(&format!("CREATE TABLE {name} (id int PRIMARY KEY, pad text); INSERT INTO {name} SELECT * FROM t"));
    }
    db
}

#[test]
fn a_mapped_name_must_be_in_some_table() {
    let db = Database::new(Postgres, "CREATE TABLE a (id int); CREATE TABLE b (price numeric)");
    let import = db.command("import-all-tables {connect} --warehouse-dir out --as-parquetfile --map-type");
    import.clone().flags("prize=double").fails(&["no table fits", "prize"]);
    import.flags("price=double").succeeds();
}

#[test]
fn every_table_but_the_excluded_gets_a_directory() {
    for engine in ENGINES {
        let db = people(engine);
        db.execute(
            "CREATE TABLE keyless (v int); INSERT INTO keyless VALUES (7); CREATE TABLE a (v int);
        CREATE TABLE b (v int)",
        );
        let dir = db.command(IMPORT).flags("--exclude-tables a,b").format(Parquet).succeeds().directory;
        assert_eq!(dir.names("wh"), ["keyless", "people"]);
        assert_eq!(dir.table("wh/keyless", Parquet).lines(), ["7"]);
        assert_each_once(&dir.table("wh/people", Parquet), 3);
    }
}

#[test]
fn a_failed_table_neither_hides_nor_undoes_the_others() {
    let db = people(Postgres);
    db.execute(
        "CREATE TABLE broken AS SELECT 'infinity'::date AS ends; CREATE TABLE a AS SELECT 1 AS v;
    CREATE TABLE taken (v int)",
    );
    let dir = Directory::new();
    dir.write("wh/taken/part-m-00000", "old\n");
    let run = db.command(IMPORT).flags("-m 1 --report report.json").format(Parquet).within(&dir).run();
    run.assert_failed(&["broken", "ends", "taken"]);
    assert_eq!(dir.names("wh"), ["a", "people", "taken"]);
    assert_each_once(&dir.table("wh/people", Parquet), 3);
    dir.assert_tidy();

    let report = dir.json("report.json");
    assert_eq!(report["status"], "failed");
    let outcomes = report["tables"]
        .as_array()
        .unwrap()
        .iter()
        .map(|table| format!("{} {}", table["table"], table["status"]).replace('"', ""));
    assert_eq!(sorted(outcomes), ["a succeeded", "broken failed", "people succeeded", "taken failed"]);
}

#[test]
fn a_table_that_the_account_may_not_read_fails_alone() {
    let db = people(Postgres);
    let reader = db.reader("reading-only");
    db.execute("CREATE TABLE forbidden (v int)");
    let run = reader.command(IMPORT).run();
    run.assert_failed(&["forbidden"]);
    assert_eq!(run.directory.lines("wh/people").len(), 3);
}

#[test]
fn the_tables_share_one_pool_of_connections_and_one_snapshot() {
    for (engine, flags) in [(Postgres, ""), (MariaDb, "--consistent")] {
        let db = four_tables(engine);
        let relay = Relay::to(&db);
        let running = relay.hold_midway(db.through(&relay).command(IMPORT).flags("-m 2").flags(flags).format(Text), 2);
        db.execute("DELETE FROM t; DELETE FROM t2; DELETE FROM t3; DELETE FROM t4");
        std::thread::sleep(std::time::Duration::from_millis(500));
        assert_eq!(relay.stalled(), 2);
        relay.release();
        let run = running.wait();
        run.assert_succeeded();
        for name in ["t", "t2", "t3", "t4"] {
            assert_each_once(&run.directory.table(&format!("wh/{name}"), Text), 5000);
        }
    }
}

#[test]
fn tables_that_are_described_together_keep_their_own_columns_keys_and_sizes() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE broken (ends date, id int PRIMARY KEY); INSERT INTO broken VALUES ('infinity', 4711);
         CREATE TABLE large AS SELECT id, repeat('x', 500) AS pad FROM generate_series(1, 5000) AS id;
         DO $$ BEGIN FOR n IN 1..120 LOOP
             EXECUTE format('CREATE TABLE t%1$s AS SELECT 1::numeric(30, %2$s) AS c%1$s', n, n % 4);
         END LOOP; END $$",
    );
    let run = db.command(IMPORT).flags("-m 2").format(Parquet).run();
    run.assert_failed(&["broken", "4711"]);
    assert_each_once(&run.directory.table("wh/large", Parquet), 5000);
    assert_eq!(run.directory.names("wh/large").iter().filter(|name| name.ends_with(".parquet")).count(), 2);
    for (table, value) in [("wh/t1", "1.0"), ("wh/t99", "1.000"), ("wh/t118", "1.00")] {
        assert_eq!(run.directory.table(table, Parquet).lines(), [value]);
    }
    run.directory.assert_tidy();
}

#[test]
fn what_a_killed_run_left_in_the_warehouse_is_cleared() {
    let (db, dir) = (four_tables(Postgres), Directory::new());
    let relay = Relay::to(&db);
    relay.hold_midway(db.through(&relay).command(IMPORT).flags("-m 2").within(&dir), 2).kill();
    db.command(IMPORT).within(&dir).succeeds();
    assert_eq!(dir.names("wh"), ["t", "t2", "t3", "t4"]);
    dir.assert_tidy();
}

#[test]
fn the_rows_of_a_partitioned_table_are_imported_once() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE whole (id int) PARTITION BY LIST (id); CREATE TABLE leaf PARTITION OF whole DEFAULT;
         INSERT INTO whole VALUES (1)",
    );
    assert_eq!(db.command(IMPORT).succeeds().directory.lines("wh"), ["1"]);
}

#[test]
fn a_table_name_cannot_lead_out_of_the_warehouse() {
    let db = Database::new(
        Postgres,
        r#"CREATE TABLE "../up" AS SELECT 1 AS v; CREATE TABLE ".." AS SELECT 1 AS v;
           CREATE TABLE fine AS SELECT 1 AS v; CREATE TABLE "a:b" AS SELECT 2 AS v"#,
    );
    let dir = Directory::new();
    dir.write("outer/kept", "kept\n");
    db.command("import-all-tables {connect} --warehouse-dir outer/wh --delete-target-dir").within(&dir).run();
    assert_eq!(dir.names("outer"), ["kept", "wh"]);
    assert_eq!(dir.lines("outer/wh/fine"), ["1"]);
    assert_eq!(dir.lines("outer/wh/a%3Ab"), ["2"]);
}

#[test]
fn flags_for_one_table_are_refused() {
    let db = people(Sqlite);
    for (flag, value) in [
        ("--table", "people"),
        ("--columns", "id"),
        ("--where", "id = 1"),
        ("--split-by", "id"),
        ("--target-dir", "out"),
    ] {
        db.command("import-all-tables {connect}").with(flag, value).fails(&[flag]);
    }
}
