//! Rows whose check value is NULL, ahead of the clock, or cannot be read.

use super::*;

const ODD_ROWS: &str = "INSERT INTO t VALUES (7, 'never', NULL), (8, 'early', '2999-01-01 00:00:00')";

#[test]
fn they_arrive_once_in_the_first_run_and_in_later_ones() {
    for (engine, format) in ENGINES.into_iter().zip(ALL_FORMATS) {
        for mode in [BY_TIME, MODIFIED, MERGE] {
            let db = events(engine);
            db.execute(ODD_ROWS);
            let import = nightly(db.import(mode).flags("--validate").format(format));
            import.takes(5);
            import.takes(0);
            db.execute("INSERT INTO t VALUES (9, 'nor this', NULL), (10, 'earlier', '2998-01-01 00:00:00')");
            db.execute(&insert(4, "four", 4));
            assert_mirrors(&db, &import.takes(3));
        }
    }
}

#[test]
fn one_that_gets_an_ordinary_value_replaces_its_old_self() {
    for (engine, format) in ENGINES.into_iter().zip(ALL_FORMATS) {
        for mode in [BY_TIME, MERGE] {
            let db = events(engine);
            db.execute(ODD_ROWS);
            let import = nightly(db.import(mode).format(format));
            import.takes(5);
            db.execute(&[update(7, "at last", 5), update(8, "corrected", 6)].join("; "));
            import.takes(2);
            assert_equals_full_import(&db, &import.takes(0), format);
        }
    }
}

#[test]
fn an_append_that_cannot_find_the_old_self_stops_and_a_merge_key_lets_it_go_on() {
    let query = "--query 'SELECT * FROM t' --incremental append --check-column changed";
    for (flags, fact) in [(query, "no primary key"), (&format!("{BY_TIME} --columns v,changed"), "cannot be replaced")]
    {
        let db = events(Postgres);
        db.execute(ODD_ROWS);
        let import = nightly(db.import(flags).format(Text));
        import.takes(5);
        db.execute(&insert(4, "four", 4));
        import.takes(1);
        db.execute("UPDATE t SET changed = '2025-01-05' WHERE id = 7");
        import.clone().fails(&[fact, "--merge-key", "--full-refresh"]);
        assert_eq!(import.flags("--merge-key v").succeeds().table().rows.len(), 6);
    }
}

#[test]
fn a_number_may_be_null_too_and_equal_rows_with_no_key_each_arrive() {
    let db =
        Database::new(Postgres, "CREATE TABLE t (id numeric, v text); INSERT INTO t VALUES (1, 'one'), (NULL, 'x')");
    let import = nightly(db.import(APPEND).format(Text));
    import.takes(2);
    db.execute("INSERT INTO t VALUES (NULL, 'x'), ('NaN', 'y'), (2, 'two')");
    import.takes(3);
    assert_mirrors(&db, &import.takes(0));
}

#[test]
fn a_value_that_cannot_be_read_fails_the_run_as_in_a_full_import_or_arrives_as_text() {
    for (engine, values) in [
        (Sqlite, ["1700000000123", "'20240101T000000'"]),
        (Postgres, ["'-infinity'", "'infinity'"]),
        (MariaDb, ["'0000-00-00 00:00:00'"; 2]),
    ] {
        for mode in [BY_TIME, MERGE] {
            let db = events(engine);
            db.execute(&format!("INSERT INTO t VALUES (7, 'odd', {})", values[0]));
            db.import(mode).format(Parquet).fails(&["changed", "--map-column-java"]);
            let import = nightly(db.import(mode).flags("--map-column-java changed=String").format(Parquet));
            import.takes(4);
            db.execute(&format!("INSERT INTO t VALUES (8, 'odd', {}); {}", values[1], insert(4, "four", 4)));
            import.takes(2);
            assert_mirrors(&db, &import.takes(0));
        }
    }
}

#[test]
fn after_a_full_import_they_are_not_taken_again() {
    let (db, dir) = (events(Postgres), Directory::new());
    db.execute("INSERT INTO t VALUES (7, 'never', NULL)");
    db.import("--table t").format(Avro).within(&dir).succeeds();
    let import = db.import(BY_TIME).format(Avro).within(&dir);
    db.execute("INSERT INTO t VALUES (8, 'nor this', NULL)");
    import.clone().flags("--last-value 2025-01-03").fails(&["2 row(s) have no value", "--full-refresh"]);
    db.execute("DELETE FROM t WHERE id = 8");
    import.clone().flags("--last-value 2025-01-03").takes(0);
    db.execute("INSERT INTO t VALUES (8, 'nor this', NULL)");
    assert_mirrors(&db, &import.takes(1));
}

#[test]
fn as_sqoop_they_arrive_where_the_run_starts_below_all_rows_or_merges() {
    for flags in [MODIFIED, &format!("{MODIFIED} --last-value 1970-01-01"), MERGE] {
        let db = events(MariaDb);
        db.execute(ODD_ROWS);
        let import = nightly(db.import(flags).like_sqoop().format(Text));
        import.takes(5);
        assert_mirrors(&db, &import.succeeds());
    }
}

#[test]
fn an_appended_row_that_loses_its_value_replaces_its_old_self() {
    for (engine, format) in ENGINES.into_iter().zip(ALL_FORMATS) {
        let db = events(engine);
        let import = nightly(db.import(BY_TIME).format(format));
        import.takes(3);
        for id in [2, 3] {
            db.execute(&format!("UPDATE t SET changed = NULL WHERE id = {id}"));
            assert_equals_full_import(&db, &import.takes(1), format);
        }
    }
}
