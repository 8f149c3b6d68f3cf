//! Changes behind the cursor that a count of the rows, or the target's files alone, would not show.

use super::*;
use crate::connectors::s3::bucket::Bucket;
use crate::sink::warehouse::harness::{HBase, Hive, StandIn};

/// Ids 1 to 100 but for 50, a second apart.
fn with_gap() -> Database {
    let db = many_events(100);
    db.execute("DELETE FROM t WHERE id = 50");
    db
}

const SWAP: &str = "DELETE FROM t WHERE id = 40; INSERT INTO t VALUES (50, 'late', '2024-01-01')";

#[test]
fn a_delete_hides_no_late_row_below_the_start_of_an_append() {
    let (db, dir) = (with_gap(), Directory::new());
    db.import("--table t --where 'id <> 30'").format(Text).within(&dir).succeeds();
    remove_state(&dir);
    let import = db.import(APPEND).format(Text).within(&dir);
    import.clone().flags("--last-value 100").takes(0);
    db.execute(&format!(
        "DELETE FROM t WHERE id = 20; UPDATE t SET v = 'new' WHERE id = 30; {}",
        insert(101, "next", 1)
    ));
    import.takes(1);
    db.execute(SWAP);
    import.clone().fails(&["1 row(s) have appeared", "--full-refresh"]);
    assert_mirrors(&db, &import.flags("--full-refresh").succeeds());
}

#[test]
fn a_delete_hides_no_late_row_from_a_table_that_hive_loads() {
    let (db, hive, program) = (events(Sqlite), Hive::new(), StandIn::new());
    hive.execute(&["CREATE TABLE t (id int, v string, changed timestamp) STORED AS ORC"]);
    let import = program.serving(hive.import(&db, APPEND));
    import.takes(3);
    db.execute(&format!("DELETE FROM t WHERE id = 2; {}; {}", insert(5, "five", 5), insert(6, "six", 6)));
    import.takes(2);
    db.execute("DELETE FROM t WHERE id = 3");
    import.takes(0);
    db.execute(&format!("DELETE FROM t WHERE id = 5; {}", insert(4, "late", 4)));
    import.fails(&["1 row(s) have appeared", "--full-refresh"]);
}

#[test]
fn a_delete_hides_no_late_row_from_hbase() {
    let (db, hbase, home) = (with_gap(), HBase::new().create(&["f"], &[]), Directory::new());
    let target =
        format!("--hbase-table {} --column-family f --hbase-thrift {}", hbase.name, setting("TEST_HBASE_THRIFT"));
    db.command(&format!("job --create nightly -- import {{connect}} {APPEND} {target}")).within(&home).succeeds();
    let exec = sqarrow("job --exec nightly").env("SQARROW_PASSWORD", &db.password).within(&home);
    exec.takes(99);
    db.execute(SWAP);
    exec.clone().succeeds();
    assert!(hbase.newest_cells().iter().any(|cell| cell == "50 f:v=late"));
    exec.takes(0);
}

#[test]
fn rows_that_could_not_leave_hbase_keep_an_increment_from_a_filter() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int PRIMARY KEY, v text, up date); INSERT INTO t VALUES (1, 'open', '2025-01-01')",
    );
    let hbase = HBase::new().create(&["f"], &[]);
    let target =
        format!("--hbase-table {} --column-family f --hbase-thrift {}", hbase.name, setting("TEST_HBASE_THRIFT"));
    let import =
        db.command(&format!("import {{connect}} --table t --incremental lastmodified --check-column up {target}"));
    let import = import.with("--where", "v = 'open'");
    import.clone().fails(&["no longer pass", "--trust-cursor"]);
    assert_eq!(hbase.newest_cells(), [""; 0]);
    import.flags("--trust-cursor").succeeds();
    assert!(hbase.newest_cells().iter().any(|cell| cell == "1 f:v=open"));
}

#[test]
fn reused_keys_stop_an_append_where_one_column_tells_rows_apart() {
    let fill = format!("INSERT INTO t SELECT n, 'name ' || n FROM {}", Postgres.series(50));
    let db = Database::new(Postgres, &format!("CREATE TABLE t (id int PRIMARY KEY, v text); {fill}"));
    let import = nightly(db.import(APPEND).format(Text));
    import.takes(50);
    db.execute("DELETE FROM t WHERE id = 50; INSERT INTO t VALUES (50, 'another'), (51, 'next')");
    import.clone().fails(&["given out again", "--merge-key"]);
    assert_mirrors(&db, &import.flags("--merge-key id").succeeds());
}

#[test]
fn a_refilled_partition_stops_an_append_and_an_emptied_or_rewritten_one_does_not() {
    let on_postgres = "; CREATE TABLE a PARTITION OF t FOR VALUES FROM (1) TO (31);
        CREATE TABLE b PARTITION OF t FOR VALUES FROM (31) TO (41); CREATE TABLE c PARTITION OF t DEFAULT";
    let on_mysql =
        "(PARTITION a VALUES LESS THAN (31), PARTITION b VALUES LESS THAN (41), PARTITION c VALUES LESS THAN (99))";
    for (engine, partitions, rewrite, truncate) in [
        (Postgres, on_postgres, "VACUUM FULL c", "TRUNCATE"),
        (MariaDb, on_mysql, "ALTER TABLE t REBUILD PARTITION c", "ALTER TABLE t TRUNCATE PARTITION"),
        (MySql, on_mysql, "ALTER TABLE t REBUILD PARTITION c", "ALTER TABLE t TRUNCATE PARTITION"),
    ] {
        let rows = |from, to, v| Vec::from_iter((from..=to).map(|id| insert(id, v, 1))).join("; ");
        let create = format!("{} PARTITION BY RANGE (id) {partitions}", create_table(engine));
        let db = Database::new(engine, &format!("{create}; {}", rows(1, 70, "old")));
        let import = nightly(db.import(APPEND).flags("--lookback 0").format(Parquet));
        import.takes(70);
        db.execute(&format!("UPDATE t SET v = 'done' WHERE id = 45; {truncate} a"));
        db.execute(rewrite);
        import.takes(0);
        db.execute(&format!("{truncate} b; {}", rows(31, 40, "new")));
        import.fails(&["a partition", "10 old row(s)", "--full-refresh"]);
    }
}

#[test]
fn a_column_that_mysql_drops_and_adds_again_is_another() {
    for engine in [MariaDb, MySql] {
        let db = events(engine);
        db.execute(&Vec::from_iter((4..=50).map(|id| insert(id, "old", 4))).join("; "));
        db.execute("ALTER TABLE t ADD note varchar(9); UPDATE t SET note = 'old' WHERE id = 25");
        let import = nightly(db.import(APPEND).flags("--lookback 0").format(Parquet));
        import.takes(50);
        db.execute("ALTER TABLE t MODIFY v varchar(30); UPDATE t SET v = 'done'");
        import.takes(0);
        db.execute("ALTER TABLE t DROP note; ALTER TABLE t ADD note varchar(9) DEFAULT 'new'");
        import.clone().fails(&["`note`", "--full-refresh"]);
        assert_equals_full_import(&db, &import.flags("--full-refresh").succeeds(), Parquet);
    }
}

#[test]
fn no_later_run_of_a_shard_replaces_the_row_of_another() {
    let (shards, dir) = ([events(Sqlite), events(Sqlite)], Directory::new());
    shards[1].execute("UPDATE t SET id = id + 100");
    let import = |shard: usize| shards[shard].import(MERGE).format(Text).within(&dir);
    import(0).takes(3);
    import(1).flags("--last-value none").takes(3);
    // The first round finds shard 0 with no list of its own keys yet.
    for day in [4, 5] {
        for (shard, own, other) in [(0, 1, 102), (1, 101, 2)] {
            shards[shard].execute(&format!("{}; {}", update(own, "new", day), insert(other, "intruder", day)));
            import(shard).fails(&["1 row(s) from", "would be replaced", "--merge-key"]);
            shards[shard].execute(&format!("DELETE FROM t WHERE id = {other}"));
            assert_eq!(import(shard).takes(1).table().rows.len(), 6);
        }
    }
    dir.assert_tidy();
}

#[test]
fn a_row_that_loses_its_check_value_is_not_doubled_for_want_of_a_key() {
    let query = "--query 'SELECT * FROM t' --incremental append --check-column changed";
    for flags in [query, &format!("{BY_TIME} --columns v,changed")] {
        for id in [1, 3] {
            let db = events(Postgres);
            let import = nightly(db.import(flags).format(Text));
            import.takes(3);
            db.execute("DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (7, 'never', NULL)");
            import.takes(1);
            db.execute(&format!("UPDATE t SET changed = NULL WHERE id = {id}"));
            import.clone().fails(&["no value in `changed`", "--full-refresh"]);
            import.flags("--full-refresh").takes(3);
        }
    }
}

#[test]
fn rows_of_version_1_show_a_new_mask_of_one_value() {
    let mask = "--transform \"SELECT id, replace(v, 'secret', '***') AS v, changed FROM source\"";
    for mode in [APPEND, MERGE] {
        let db = many_events(1200);
        db.execute("UPDATE t SET v = 'secret' WHERE id = 7");
        let [clear, masked] = ["", mask].map(|flags| {
            let import = nightly(db.import(mode).format(Parquet));
            commands::forget_command(&import.clone().flags(flags).takes(1200).directory);
            import.flags(mask)
        });
        db.execute(&update(9, "updated", 1));
        clear.fails(&["another command", "`v`", "--full-refresh"]);
        masked.succeeds();
    }
}

#[test]
fn in_an_object_store_no_list_depends_on_a_masked_value() {
    let mask = "SELECT id, length(v) AS v, changed FROM source";
    let lists = ["three", "seven"].map(|secret| {
        let (db, bucket) = (events(Postgres), Bucket::new());
        db.execute(&update(3, secret, 3));
        let import = bucket.import(&db, MERGE).with("--transform", mask).format(Text);
        import.takes(3);
        import.takes(0);
        let copy = bucket.published();
        let names = copy.contents().into_keys().filter(|name| name.contains(".sqarrow-delivered-"));
        let mut lists = Vec::from_iter(names.map(|name| std::fs::read(copy.path(&name)).unwrap()));
        lists.sort();
        db.execute(&update(3, "much longer", 3));
        import.succeeds();
        assert_eq!(pairs(&bucket.published().table("out", Text)), ["1|3", "2|3", "3|11"]);
        lists
    });
    assert_eq!((lists[0].len(), &lists[0]), (2, &lists[1]));
}

#[test]
fn a_row_that_leaves_a_filter_leaves_a_merge_and_a_deleted_one_stays() {
    let by_query = "--incremental lastmodified --check-column changed --merge-key id -m 1";
    let query = "SELECT * FROM t WHERE v <> 'gone' AND $CONDITIONS -- the others\nORDER BY id";
    for engine in ENGINES {
        for (flags, flag, sql) in [(by_query, "--query", query), (MERGE, "--where", "v <> 'gone'")] {
            let db = events(engine);
            db.execute(&[insert(4, "four", 4), insert(5, "five", 5)].join("; "));
            let import = nightly(db.import(flags).with(flag, sql).format(Text));
            import.takes(5);
            db.execute(&format!("{}; DELETE FROM t WHERE id = 2", update(1, "gone", 6)));
            assert_eq!(pairs(&import.takes(0).table()), ["2|two", "3|three", "4|four", "5|five"]);
            db.execute("UPDATE t SET v = 'gone' WHERE id = 3");
            assert_eq!(pairs(&import.clone().succeeds().table()), ["2|two", "4|four", "5|five"]);
            import.takes(0);
        }
    }
}

#[test]
fn rows_that_a_filter_by_the_clock_lets_go_are_neither_kept_nor_removed_unasked() {
    let db = events(Postgres);
    db.execute("ALTER TABLE t ADD expires timestamp DEFAULT '2999-01-01'");
    let import = nightly(db.import(MERGE).with("--where", "expires > now()").format(Text));
    import.takes(3);
    db.execute("UPDATE t SET expires = '2000-01-01' WHERE id = 1");
    import.clone().fails(&["1 row(s)", "by the clock", "--detect-deletes"]);
    assert_eq!(pairs(&import.flags("--detect-deletes").succeeds().table()), ["2|two", "3|three"]);
}

#[test]
fn an_append_stops_where_text_is_too_damaged_to_show_a_late_row() {
    let (db, dir) = (with_gap(), Directory::new());
    db.execute("UPDATE t SET v = 'a,b' WHERE id = 7");
    let import = db.import(APPEND).flags("--columns v,id --fields-terminated-by , --allow-loss delimiter_in_value");
    let import = import.within(&dir);
    import.takes(99);
    db.execute(SWAP);
    import.fails(&["too damaged", "--full-refresh"]);
}
