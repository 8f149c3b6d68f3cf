//! Imports into HBase, through its Thrift2 gateway.

use serde_json::json;

use super::harness::*;

#[test]
fn cells_are_spelled_as_sqoop_spells_them() {
    let db = Database::new(
        Postgres,
        r#"CREATE TABLE t (id int PRIMARY KEY, ok boolean, ratio float8, price numeric(6,2), day date, seen timestamp,
               raw bytea, "The Note" text);
           INSERT INTO t VALUES (1, true, 1e10, 12.5, '2024-02-29', '2024-02-29 01:02:03', '\xdead00', E'a,\n"🥄"\\');
           INSERT INTO t (id, "The Note") VALUES (2, '')"#,
    );
    let hbase = HBase::new();
    let import = hbase.import(&db, "--table t");
    import.clone().fails(&[&hbase.name, "--hbase-create-table"]);
    import.clone().flags("--hbase-create-table --dry-run").succeeds();
    assert!(hbase.families().is_null());

    let run = import.flags("--hbase-create-table").succeeds();
    assert_mentions(&run.stderr, &["Retrieved 2 records."]);
    assert!(run.directory.contents().is_empty(), "it wrote files");
    assert_eq!(hbase.families(), json!(["f"]));
    assert_eq!(
        hbase.cells(),
        [
            "1 f:The Note=a,\n\"🥄\"\\",
            "1 f:day=2024-02-29",
            "1 f:ok=true",
            "1 f:price=12.50",
            "1 f:ratio=1.0E10",
            "1 f:raw=de ad 00",
            "1 f:seen=2024-02-29 01:02:03.0",
            "2 f:The Note=",
        ]
    );
}

#[test]
fn the_row_key_is_the_flag_or_the_split_column_and_is_stored_only_on_request() {
    let (db, hbase) = (people(MariaDb), HBase::new().create(&["f"], &[]));
    let import = hbase.import(&db, "--table people --where 'id = 1'");
    import.clone().flags("--split-by qty").succeeds();
    import.clone().flags("--split-by qty --hbase-row-key name").like_sqoop().succeeds();
    import.clone().flags("--hbase-row-key name,id").generic("-D sqoop.hbase.add.row.key=true").succeeds();
    import.flags("--hbase-row-key nosuch").fails(&["nosuch"]);
    db.execute("CREATE TABLE keyless AS SELECT * FROM people");
    hbase.import(&db, "--table keyless -m 1").fails(&["--hbase-row-key"]);
    assert_eq!(
        hbase.cells(),
        [
            "10 f:id=1",
            "10 f:name=ann",
            "ann f:id=1",
            "ann f:qty=10",
            "ann_1 f:id=1",
            "ann_1 f:name=ann",
            "ann_1 f:qty=10"
        ]
    );
}

#[test]
fn separators_in_a_key_and_rows_with_only_a_key_are_counted() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (a text, b text, v int);
         INSERT INTO t VALUES ('x_y', 'z', 1), ('p', 'q', 2), ('p', 'r', NULL), ('p', 's', NULL)",
    );
    let hbase = HBase::new().create(&["f"], &[]);
    let import = hbase.import(&db, "--table t --hbase-row-key a,b");
    import.clone().fails(&["separator_in_key"]);
    let run = import.flags("--allow-loss separator_in_key,key_only_row").succeeds();
    let warnings = run.warnings();
    assert!(warnings[0].starts_with("key_only_row ") && warnings[0].ends_with(" 2"), "{warnings:?}");
    assert_eq!(warnings[1..], ["separator_in_key a 1"]);
    assert_eq!(hbase.cells(), ["p_q f:v=2", "x_y_z f:v=1"]);
}

#[test]
fn rows_that_share_a_key_or_have_none_fail_the_run_before_it_writes() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (a text, b text, v int, w int, PRIMARY KEY (a, b));
         INSERT INTO t VALUES ('x_y', 'z', 7, 1), ('x', 'y_z', 7, NULL), ('p', 'q', 8, 2)",
    );
    let hbase = HBase::new().create(&["f"], &[]);
    hbase.import(&db, "--table t --split-by v").fails(&["1 row(s)", "`7`", "shared_row_key"]);
    hbase.import(&db, "--table t -m 1").like_sqoop().fails(&["x_y_z", "shared_row_key"]);
    hbase.import(&db, "--table t --hbase-row-key w").fails(&["`w`", "NULL"]);
    assert!(hbase.cells().is_empty());
    let run = hbase.import(&db, "--table t --hbase-row-key v --allow-loss shared_row_key").succeeds();
    assert_eq!((run.warnings(), run.figure("rows_read")), (vec!["shared_row_key v 1".to_owned()], 3));
}

#[test]
fn uncommitted_rows_are_not_one_point_in_time() {
    let (db, hbase) = (people(MariaDb), HBase::new().create(&["f"], &[]));
    for (flags, is_one_point) in [("", true), ("--relaxed-isolation", false)] {
        assert_eq!(
            hbase.import(&db, "--table people -m 1").flags(flags).succeeds().report["point_in_time"],
            is_one_point
        );
    }
}

#[test]
fn a_missing_family_is_added_only_on_request() {
    let (db, hbase) = (people(Sqlite), HBase::new().create(&["g"], &[]));
    hbase.put(json!([["1", "g", "qty", "kept"]]));
    hbase.import(&db, "--table people").fails(&["`f`", "--hbase-create-table"]);
    hbase.import(&db, "--table people --hbase-create-table --where 'id = 1'").succeeds();
    assert_eq!(hbase.cells(), ["1 f:name=ann", "1 f:qty=10", "1 g:qty=kept"]);
}

#[test]
fn a_null_deletes_every_version_of_its_cell_and_nothing_else() {
    let (db, hbase) = (people(Sqlite), HBase::new().create(&["f", "g"], &[]));
    hbase.put(json!([
        ["2", "f", "qty", "oldest", 1],
        ["2", "f", "qty", "older", 2],
        ["2", "f", "name", "rob", 2],
        ["2", "f", "own", "kept"],
        ["2", "g", "qty", "kept"],
    ]));
    let import = hbase.import(&db, "--table people --where 'id = 2'");
    import.clone().succeeds();
    assert_eq!(hbase.cells(), ["2 f:name=bob", "2 f:name=rob", "2 f:own=kept", "2 g:qty=kept"]);
    db.execute("UPDATE people SET name = NULL, qty = 20");
    import.succeeds();
    assert_eq!(hbase.cells(), ["2 f:own=kept", "2 f:qty=20", "2 g:qty=kept"]);
}

#[test]
fn an_empty_key_fails_the_run_which_says_what_it_left_and_a_rerun_converges() {
    let (db, hbase) = (long_table(), HBase::new().create(&["f"], &["2", "4"]));
    db.execute("ALTER TABLE t ALTER id TYPE text; INSERT INTO t VALUES ('', 'keyless')");
    let import = hbase.import(&db, "--table t --hbase-row-key id");
    let run = import.clone().flags("-m 1").fails(&["id", "empty"]);
    assert_mentions(&run.stderr, &["again"]);
    db.execute("DELETE FROM t WHERE id = ''; ALTER TABLE t ALTER id TYPE int USING id::int");
    db.execute("UPDATE t SET pad = 'changed' WHERE id % 100 = 1");
    assert_eq!(import.flags("--split-by id -m 3").succeeds().figure("rows"), LONG as u64);
    hbase.assert_mirrors(&db);
}

#[test]
fn a_batch_whose_connection_breaks_is_sent_again() {
    let (db, hbase) = (long_table(), HBase::new().create(&["f"], &[]));
    let (source, gateway) = (Relay::to(&db), Relay::to_address(setting("TEST_HBASE_THRIFT")));
    let import = hbase.named_in(db.through(&source).import("--table t -m 1"));
    let running = source.hold_midway(import.with("--hbase-thrift", &format!("127.0.0.1:{}", gateway.port())), 1);
    let run = finish_with_a_break(running, &source, &gateway);
    run.assert_succeeded();
    assert_eq!(run.figure("rows"), LONG as u64);
    hbase.assert_mirrors(&db);
}

#[test]
fn the_gateway_comes_from_the_flag_the_variable_or_the_configuration_in_any_framing() {
    let (db, hbase, down) = (people(Sqlite), HBase::new().create(&["f"], &[]), UnusedPort::new());
    let (compact, down_address) = (setting("TEST_HBASE_THRIFT_FRAMED_COMPACT"), format!("127.0.0.1:{}", down.number()));
    let (host, port) = compact.split_once(':').unwrap();
    let site = configuration(&[
        ("hbase.thrift.server.name", host),
        ("hbase.regionserver.thrift.port", port),
        ("hbase.regionserver.thrift.compact", "true"),
    ]);
    let dir = Directory::new();
    dir.write("hbase-site.xml", site);

    let import = hbase.named_in(db.import("--table people --columns id,name --where 'id = 1'"));
    import.clone().env("SQARROW_HBASE_THRIFT", &setting("TEST_HBASE_THRIFT")).succeeds();
    import.clone().env("HBASE_CONF_DIR", &setting("TEST_HBASE_CONF_DIR")).succeeds();
    import.clone().env("HBASE_CONF_DIR", dir.path("").to_str().unwrap()).succeeds();
    let by_flag = import.clone().env("SQARROW_HBASE_THRIFT", &down_address).with("--hbase-thrift", &compact);
    by_flag.generic("-D hbase.regionserver.thrift.compact=true").succeeds();
    import.clone().with("--hbase-thrift", &down_address).fails(&[&down_address]);
    import.fails(&["--hbase-thrift", "thrift2"]);
    assert_eq!(hbase.cells(), [PEOPLE_CELLS[0]; 4]);
}

#[test]
fn batches_fit_the_frames_of_a_framed_gateway() {
    let (db, hbase) = (numbered(Postgres, 300), HBase::new().create(&["f"], &[]));
    db.execute("ALTER TABLE t ALTER pad TYPE text; UPDATE t SET pad = repeat(pad, 80)");
    let import = hbase.named_in(db.import("--table t -m 1")).generic("-D hbase.regionserver.thrift.compact=true");
    import.with("--hbase-thrift", &setting("TEST_HBASE_THRIFT_FRAMED_COMPACT")).succeeds();
    hbase.assert_mirrors(&db);
}

#[test]
fn a_bulk_load_goes_by_puts_and_says_so_and_a_transform_shapes_the_cells() {
    let (db, hbase) = (people(Postgres), HBase::new().create(&["f"], &[]));
    let run = hbase.import(&db, "--table people --hbase-bulkload").succeeds();
    assert_mentions(&run.stderr, &["--hbase-bulkload", "puts"]);
    let query = "SELECT 'p' || id AS code, upper(name) AS shout FROM source WHERE id = 2";
    hbase.import(&db, "--table people --hbase-row-key code").with("--transform", query).succeeds();
    assert_eq!(hbase.cells(), [&PEOPLE_CELLS[..], &["p2 f:shout=BOB"]].concat());
}

#[test]
fn an_incremental_import_starts_at_the_last_value_or_where_its_job_stopped() {
    let (db, hbase, home) = (people(Sqlite), HBase::new().create(&["f"], &[]), Directory::new());
    let flags = "--table people --incremental append --check-column id";
    let run = hbase.import(&db, flags).flags("--last-value 2").succeeds();
    assert_mentions(&run.stderr, &["--last-value 3"]);
    assert_eq!(hbase.cells(), ["3 f:qty=30"]);

    let target =
        format!("--hbase-table {} --column-family f --hbase-thrift {}", hbase.name, setting("TEST_HBASE_THRIFT"));
    db.command(&format!("job --create nightly -- import {{connect}} {flags} {target}")).within(&home).succeeds();
    let exec = sqarrow("job --exec nightly").within(&home);
    assert_mentions(&exec.clone().succeeds().stderr, &["Retrieved 3 records."]);
    db.execute("INSERT INTO people VALUES (4, 'dee', NULL)");
    assert_mentions(&exec.succeeds().stderr, &["Retrieved 1 records."]);
    assert_eq!(hbase.newest_cells(), [&PEOPLE_CELLS[..], &["4 f:name=dee"]].concat());
}
