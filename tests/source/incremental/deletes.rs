//! `--detect-deletes`.

use super::*;

fn mirror(db: &Login) -> Command {
    nightly(db.import(MERGE).flags("--detect-deletes"))
}

#[test]
fn rows_that_left_the_source_leave_the_target() {
    for (engine, format) in ENGINES.into_iter().zip([Text, Parquet, Csv, Avro]) {
        let db = events(engine);
        let import = mirror(&db).format(format);
        import.takes(3);
        db.execute(&format!("DELETE FROM t WHERE id = 1; {}", update(2, "dos", 4)));
        let run = import.takes(1);
        assert_eq!(pairs(&run.table()), ["2|dos", "3|three"]);
        assert_eq!([&run.report["increment"]["rows_replaced"], &run.report["increment"]["rows_deleted"]], [1, 1]);

        // With nothing new, and of the row that the cursor stands on.
        db.execute("DELETE FROM t WHERE id = 2");
        assert_eq!(pairs(&import.takes(0).table()), ["3|three"]);
    }
}

#[test]
fn a_row_that_was_deleted_and_comes_back_unchanged_is_delivered_again() {
    let db = events(Postgres);
    let import = mirror(&db).format(Text);
    import.takes(3);
    db.execute("DELETE FROM t WHERE id = 3");
    assert_each_once(&import.takes(0).table(), 2);
    db.execute(&insert(3, "three", 3));
    assert_mirrors(&db, &import.takes(1));
}

#[test]
fn an_emptied_table_empties_the_target_and_can_fill_it_again() {
    let db = events(Postgres);
    let import = mirror(&db).flags("--columns id,v --partition-by v");
    import.takes(3);
    db.execute("DELETE FROM t");
    assert_eq!(import.takes(0).text(), "");
    db.execute(&insert(4, "four", 4));
    assert_eq!(import.takes(1).lines(), ["4"]);
}

#[test]
fn a_row_that_leaves_the_filter_is_deleted_but_one_whose_time_became_null_is_not() {
    let db = events(Postgres);
    let import = mirror(&db).with("--where", "v <> 'gone'").with("--transform", "SELECT id AS n, v FROM source");
    import.takes(3);
    db.execute("UPDATE t SET v = 'gone' WHERE id = 1; UPDATE t SET changed = NULL WHERE id = 2");
    assert_eq!(import.takes(1).lines(), ["2,two", "3,three"]);
}

#[test]
fn keys_of_any_type_are_recognised_in_the_files() {
    for format in FORMATS {
        for types in ["native", "sqoop"] {
            let db = Database::new(
                Postgres,
                "CREATE TABLE t AS SELECT n, n / 4.0::numeric(6,2) AS d, date '2024-01-01' + n AS day,
                     md5(n::text)::uuid AS u, timestamptz '2024-01-01 00:00:00.25Z' AS at,
                     date '2025-01-01' AS changed FROM generate_series(1, 3) AS n",
            );
            let import = db.import("--table t --incremental lastmodified --check-column changed --detect-deletes");
            let import = import.flags("--merge-key d,day,u,at --time-zone Asia/Tokyo").with("--types", types);
            let import = nightly(import.format(format));
            import.takes(3);
            db.execute("DELETE FROM t WHERE n = 3");
            assert_each_once(&import.takes(0).table(), 2);
        }
    }
}

#[test]
fn only_keys_are_read_and_only_files_with_a_deleted_row_are_rewritten() {
    let db = numbered(Postgres, 5000);
    let relay = Relay::to(&db);
    let import = db.through(&relay).import(APPEND).flags("--merge-key id --detect-deletes");
    let import = nightly(import.flags("--split-strategy even --split-limit 1000").format(Parquet));
    import.takes(5000);
    let whole = relay.received();
    db.execute("DELETE FROM t WHERE id > 4990");
    let run = import.takes(0);
    assert!(relay.received() - whole < whole / 4);
    assert_eq!([&run.report["increment"]["rows_deleted"], &run.report["increment"]["files_rewritten"]], [10, 1]);
    assert_each_once(&run.table(), 4990);
}

#[test]
fn it_is_refused_without_a_key_or_on_a_target_that_another_source_shares() {
    let (north, south, dir) = (events(Sqlite), events(Sqlite), Directory::new());
    north.import(MODIFIED).flags("--detect-deletes").fails(&["--merge-key"]);
    south.execute("UPDATE t SET id = id + 100");
    for shard in [&north, &south] {
        shard.import(MERGE).flags("--last-value none").within(&dir).takes(3);
    }
    mirror(&north).within(&dir).fails(&["--detect-deletes", "source"]);
}
