//! Commands and changes that would put a row in the target twice, or another row in its place.

use super::*;

#[test]
fn a_constant_last_value_repeats_nothing_after_files_were_removed() {
    let db = events(Postgres);
    let import = nightly(db.import(APPEND).flags("--last-value 0 --partition-by v").format(Parquet));
    let run = import.takes(3);
    import.takes(0);
    std::fs::remove_dir_all(run.directory.path("out/v=one")).unwrap();
    import.fails(&["still has 2 of the rows", "remove --last-value"]);
}

#[test]
fn all_rows_are_not_added_again_under_another_name_of_the_host() {
    let (db, dir) = (events(Postgres), Directory::new());
    let import = |url: &str| {
        let signed_in = sqarrow("import").with("--username", &db.user).with("--password", &db.password);
        signed_in.with("--connect", url).flags("--target-dir out --last-value none").flags(APPEND)
    };
    import(&db.url()).within(&dir).takes(3);
    import(&db.url().replace("127.0.0.1", "localhost")).within(&dir).fails(&["would be repeated", "--trust-cursor"]);
}

#[test]
fn rows_that_a_plain_import_has_brought_are_not_taken_again() {
    for repair in ["--append --where id=4", "--overwrite-partitions --where \"v='three'\""] {
        let (db, dir) = (events(Postgres), Directory::new());
        let import = |flags: &str| db.import(flags).flags("--partition-by v").format(Parquet).within(&dir);
        import(APPEND).takes(3);
        db.execute(&insert(4, "three", 4));
        import("--table t").flags(repair).succeeds();
        import(APPEND).fails(&["a plain import has brought 1 of the new rows", "--merge-key"]);
        import(APPEND).flags("--trust-cursor --validate").fails(&["validation failed", "twice"]);
        assert_eq!(import(APPEND).flags("--merge-key id --validate").succeeds().table().rows.len(), 4);
    }
}

#[test]
fn new_rows_under_the_keys_of_deleted_last_ones_stop_an_append() {
    for engine in ENGINES {
        let rows = |from: usize, to: usize, who: &str, shift: usize| {
            let row = |id| format!("({id}, '{who}{id}', {}, 'open')", id + shift);
            format!("INSERT INTO t VALUES {}", Vec::from_iter((from..=to).map(row)).join(", "))
        };
        let create = "CREATE TABLE t (id int PRIMARY KEY, who varchar(20), amount int, state varchar(9))";
        let db = Database::new(engine, &format!("{create}; {}", rows(1, 50, "old", 0)));
        let import = nightly(db.import(APPEND).format(Parquet));
        import.takes(50);
        db.execute("UPDATE t SET state = 'paid', amount = amount + 500 WHERE id > 40");
        import.takes(0);
        db.execute(&format!("DELETE FROM t WHERE id > 45; {}", rows(46, 52, "new", 1000)));
        import.fails(&["their keys were given out again", "--full-refresh"]);
    }
}

#[test]
fn a_merge_key_that_is_left_out_or_changed_leaves_no_key_twice() {
    let (db, dir) = (events(Postgres), Directory::new());
    let import = |flags: &str| db.import(BY_TIME).flags(flags).format(Parquet).within(&dir);
    import("--merge-key id").takes(3);
    db.execute(&update(1, "uno", 4));
    import("").fails(&["--merge-key is left out"]);
    import("--merge-key v").succeeds();
    assert_mirrors(&db, &import("--merge-key id").succeeds());
}

#[test]
fn a_shard_does_not_replace_the_rows_of_another() {
    let (shards, dir) = ([events(Postgres), events(Postgres)], Directory::new());
    shards[1].execute("UPDATE t SET v = 'south'");
    let import = |db: &Login| db.import(MERGE).flags("--last-value none").format(Text).within(&dir);
    let run = import(&shards[0]).takes(3);
    import(&shards[1]).fails(&["3 row(s) from", "would be replaced", "--merge-key"]);
    assert!(!run.text().contains("south"));
}

#[test]
fn a_day_that_is_loaded_again_is_noticed_under_a_query() {
    let db = many_events(200);
    let query = "SELECT * FROM t WHERE $CONDITIONS";
    let import = nightly(db.import("--incremental append --check-column changed -m 1").with("--query", query));
    import.takes(200);
    db.execute("UPDATE t SET id = id + 1000 WHERE id BETWEEN 100 AND 109");
    import.fails(&["10 row(s) have appeared"]);
}

#[test]
fn on_postgresql_a_merge_follows_an_update_that_stays_below_the_cursor() {
    for change in ["v = 'new'", "v = 'new', changed = changed + interval '1s'"] {
        let db = many_events(200);
        let import = nightly(db.import(MERGE).format(Parquet));
        import.takes(200);
        db.execute(&format!("UPDATE t SET {change} WHERE id = 100"));
        assert_equals_full_import(&db, &import.clone().succeeds(), Parquet);
        db.execute("UPDATE t SET v = v WHERE id = 101");
        import.takes(0);
    }
}

#[test]
fn another_time_zone_does_not_leave_old_rows_on_other_days() {
    let db = events(Postgres);
    let query = "SELECT id, (changed AT TIME ZONE 'UTC')::date AS day FROM t WHERE $CONDITIONS";
    let import = nightly(db.import("--incremental append --check-column id -m 1").with("--query", query));
    import.clone().flags("--time-zone UTC").takes(3);
    import.clone().flags("--time-zone Europe/Berlin").takes(0);
    import.flags("--time-zone America/Lima").fails(&["time zone has changed", "--full-refresh"]);
}

#[test]
fn no_hash_of_a_masked_value_is_left_for_the_targets_readers() {
    use std::os::unix::fs::PermissionsExt;
    let db = events(Postgres);
    let import = db.import(MERGE).with("--transform", "SELECT id, length(v) AS v, changed FROM source");
    let run = import.format(Parquet).takes(3);
    let manifest = std::fs::read(run.directory.path("out/.sqarrow-manifest.json")).unwrap();
    let cursor = &serde_json::from_slice::<serde_json::Value>(&manifest).unwrap()["cursors"][0];
    let hashed = cursor["witnesses"]["columns"].as_array().unwrap().iter().map(|column| column[0].as_str().unwrap());
    assert_eq!(Vec::from_iter(hashed), ["id", "changed"]);
    let delivered = run.directory.path("out").join(cursor["delivered"]["name"].as_str().unwrap());
    assert_eq!(delivered.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
