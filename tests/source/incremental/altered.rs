//! Sources whose filters, types and names do not show what they do to old rows.

use super::*;

#[test]
fn only_a_filter_that_is_known_to_go_by_the_row_removes_rows_unasked() {
    let by_query = "--incremental lastmodified --check-column changed --merge-key id -m 1 --query";
    for (flags, removes) in [
        (format!("{MERGE} --where 'expires > cutoff(1)'"), false),
        (format!("{MERGE} --where \"expires > 'today'\""), false),
        (format!("{MERGE} --where 'id IN (SELECT id FROM w WHERE is_live)'"), false),
        (format!("{} --where is_live -m 1", MERGE.replace("table t", "table w")), false),
        (format!("{by_query} 'SELECT * FROM (SELECT *, expires > cutoff(1) AS ok FROM t) q WHERE ok'"), false),
        (format!("{MERGE} --where \"extract(year FROM expires) IN (2999) AND (lower(v) <> 'a@b')\""), true),
    ] {
        let db = events(Postgres);
        db.execute(
            "ALTER TABLE t ADD expires timestamp DEFAULT '2999-01-01';
             CREATE FUNCTION cutoff(int) RETURNS timestamp LANGUAGE sql STABLE AS 'SELECT now()::timestamp';
             CREATE VIEW w AS SELECT *, expires > cutoff(1) AS is_live FROM t",
        );
        let mut import = nightly(db.import(&flags).format(Text));
        import.takes(3);
        db.execute("UPDATE t SET expires = '2000-01-01' WHERE id = 1");
        if !removes {
            import.clone().fails(&["1 row(s)", "by the clock", "--detect-deletes"]);
            import = import.flags("--detect-deletes");
        }
        assert_eq!(pairs(&import.succeeds().table()), ["2|two", "3|three"], "{flags}");
    }
}

#[test]
fn a_sample_that_fails_stops_the_run() {
    // Only the sample sorts by the key.
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'one');
         CREATE FUNCTION checked(v text) RETURNS text LANGUAGE plpgsql STABLE AS $$ BEGIN
             IF current_query() LIKE '%sqarrow_settled%' THEN RAISE 'not now'; END IF; RETURN v; END $$",
    );
    let import = db.import("--query 'SELECT id, checked(v) FROM t' --incremental append --check-column id -m 1");
    import.clone().fails(&["cannot sample", "not now", "--trust-cursor"]);
    import.flags("--trust-cursor").takes(1);
}

#[test]
fn a_key_whose_new_type_pads_it_otherwise_is_refused() {
    for (from, to, is_followed) in [
        ("char(5)", "varchar(5)", false),
        ("char(5)", "char(8)", false),
        ("varchar(5)", "char(5)", false),
        ("varchar(5)", "text", true),
    ] {
        let db = events(Postgres);
        db.execute(&format!("ALTER TABLE t ALTER v TYPE {from}"));
        let import = db.import("--table t --incremental lastmodified --check-column changed --merge-key v");
        let mut import = nightly(import.format(Parquet));
        import.takes(3);
        db.execute(&format!("ALTER TABLE t ALTER v TYPE {to}; UPDATE t SET changed = '2025-01-04' WHERE id = 1"));
        if !is_followed {
            import.clone().fails(&["the key `v` has changed", "--full-refresh"]);
            import = import.flags("--full-refresh");
        }
        assert_equals_full_import(&db, &import.succeeds(), Parquet);
    }
}

#[test]
fn a_datetime_may_get_more_digits() {
    for (engine, mode, format) in [(MariaDb, APPEND, Parquet), (MySql, MODIFIED, Text), (MySql, BY_TIME, Avro)] {
        let db = events(engine);
        db.execute("ALTER TABLE t MODIFY changed datetime, ADD made datetime DEFAULT '2020-01-01 00:00:10'");
        let import = nightly(db.import(mode).format(format));
        import.takes(3);
        db.execute("ALTER TABLE t MODIFY changed datetime(6), MODIFY made datetime(3) DEFAULT '2020-01-01 00:00:10'");
        db.execute("INSERT INTO t (id, v, changed) VALUES (4, 'four', '2025-01-04 00:00:00.25')");
        assert_equals_full_import(&db, &import.takes(1), format);
    }
}

#[test]
fn a_cursor_follows_its_table_to_another_name() {
    for (engine, mode) in [(Postgres, APPEND), (MariaDb, MERGE), (Sqlite, MERGE)] {
        let (db, dir) = (events(engine), Directory::new());
        db.import(mode).format(Text).within(&dir).takes(3);
        db.execute(&format!("{}; ALTER TABLE t RENAME TO u", insert(4, "four", 4)));
        let import = db.import(&mode.replace("table t", "table u")).format(Text).within(&dir);
        import.takes(1);
        db.execute("DELETE FROM u WHERE id = 1");
        assert_eq!(import.flags("--merge-key id --detect-deletes").succeeds().table().rows.len(), 3);
    }
}

#[test]
fn where_the_old_name_stays_the_remedies_work() {
    let (db, dir) = (events(Postgres), Directory::new());
    db.import(MERGE).format(Text).within(&dir).takes(3);
    db.execute(&format!("ALTER TABLE t RENAME TO u; CREATE VIEW t AS TABLE u; {}", update(1, "uno", 5)));
    let import = db.import(&MERGE.replace("table t", "table u")).format(Text).within(&dir);
    import.clone().fails(&["no cursor", "under another name", "sqarrow cursor --forget"]);
    let id = &cursor_tool::ids(&sqarrow("cursor out").within(&dir).succeeds())[0];
    sqarrow(&format!("cursor out --forget {id}")).within(&dir).succeeds();
    import.clone().flags("--last-value 2025-01-04").fails(&["would be replaced", "--trust-cursor"]);
    import.clone().flags("--last-value 2025-01-04 --trust-cursor").takes(1);
    db.execute(&update(2, "dos", 6));
    assert_mirrors(&db, &import.takes(1));
}

#[test]
fn a_key_of_times_may_gain_digits_and_not_lose_them() {
    for (engine, name) in [(MySql, "timestamp"), (MariaDb, "timestamp"), (MySql, "time"), (MariaDb, "datetime")] {
        let db = events(engine);
        db.execute(&format!("ALTER TABLE t ADD k {name} NULL; UPDATE t SET k = changed + INTERVAL id HOUR"));
        let import = db.import("--table t --incremental lastmodified --check-column changed --merge-key k -m 1");
        let import = nightly(import.format(Parquet));
        import.takes(3);
        db.execute(&format!("ALTER TABLE t MODIFY k {name}(3) NULL"));
        db.execute(&format!("{}; UPDATE t SET k = '2025-01-04 04:00:00.25' WHERE id = 4", insert(4, "four", 4)));
        import.takes(1);
        db.execute(&format!("ALTER TABLE t MODIFY k {name}(6) NULL"));
        import.takes(0);
        db.execute(&format!("ALTER TABLE t MODIFY k {name} NULL"));
        import.clone().fails(&["the key `k` has changed", "--full-refresh"]);
        assert_equals_full_import(&db, &import.flags("--full-refresh").takes(4), Parquet);
    }
}
