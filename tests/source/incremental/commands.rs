//! Rows that are made otherwise than the target's do not join them, and none joins twice.

use super::*;
use crate::state::stored_formats::copy_of;

const MASK: &str = "--transform 'SELECT id, md5(v) AS v, changed FROM source'";

fn cursor_count(dir: &Directory) -> usize {
    dir.json(&format!("out/{MANIFEST}"))["cursors"].as_array().unwrap().len()
}

#[test]
fn comments_and_spaces_are_no_change_but_spaces_in_a_string_are() {
    let db = events(Sqlite);
    let import = nightly(db.import(APPEND));
    let with = |filter: &str, transform: &str| import.clone().with("--where", filter).with("--transform", transform);
    with("id>1", "SELECT id, --it's\n 'a  b' AS v FROM source").takes(2);
    with("id>1", "SELECT id, --it's\n 'a b' AS v FROM source").fails(&["--transform has changed"]);
    db.execute(&insert(4, "four", 4));
    let run = with("id > 1 /* it's so */", "SELECT id , /* it's */ 'a  b' AS v FROM source").takes(1);
    assert_eq!(run.lines(), ["2,a  b", "3,a  b", "4,a  b"]);
    assert_eq!(cursor_count(&run.directory), 1);
}

#[test]
fn clear_values_do_not_join_a_masked_first_load_or_increment() {
    for name in ["sqarrow", "sqoop"] {
        let (db, dir) = (events(Sqlite), Directory::new());
        let import = |flags: &str| db.import(flags).named(name).within(&dir);
        import("--table t").flags(MASK).succeeds();
        db.execute(&insert(4, "clear", 4));
        import(APPEND).flags("--last-value 3").fails(&["another command", "--transform", "--full-refresh"]);
        import(APPEND).flags("--last-value 3").flags(MASK).takes(1);
        db.execute(&insert(5, "clear", 5));
        import("--table t --where 'id = 5' --append").fails(&["another command", "--transform"]);
        import("--query 'SELECT * FROM t WHERE id = 5 AND $CONDITIONS' -m 1 --append").fails(&["another command"]);
        let run = import("--table t --where 'id = 5' --append").flags(MASK).succeeds();
        assert_eq!(run.lines(), db.import("--table t").flags(MASK).named(name).succeeds().lines());
    }
}

#[test]
fn a_query_may_change_its_dates_but_not_what_it_computes() {
    let db = events(Postgres);
    let import = nightly(db.import("--incremental append --check-column id -m 1"));
    let night = |list: &str, day: u8, last: &str| {
        let date = format!("'2025-01-0{day}'");
        let query = format!("SELECT id, {list}, {date} AS day FROM t WHERE changed <= {date} AND $CONDITIONS");
        import.clone().with("--query", &query).with("--last-value", last)
    };
    night("upper(v) AS v", 1, "0").takes(1);
    night("v", 2, "1").fails(&["another command", "--query"]);
    night("upper(v) AS v", 2, "1").takes(1);
    night("upper(v) AS v", 3, "1").fails(&["1 of these rows", "repeated"]);
    let run = night("upper(v) AS v", 3, "2").takes(1);
    assert_eq!(run.lines(), ["1,ONE,2025-01-01", "2,TWO,2025-01-02", "3,THREE,2025-01-03"]);
    assert_eq!(cursor_count(&run.directory), 1);
}

#[test]
fn filters_share_a_target_only_where_no_row_is_doubled() {
    let db = events(Postgres);
    let import = nightly(db.import(APPEND).flags("--columns id,v --last-value none"));
    import.clone().with("--where", "id > 2").takes(1);
    import.clone().with("--where", "id > 1").fails(&["1 of these rows", "--full-refresh"]);
    let run = import.clone().with("--where", "id <= 2 AND v <> 'secret'").takes(2);
    assert_eq!(run.lines(), ["1,one", "2,two", "3,three"]);
    let shown = sqarrow("cursor out").within(&run.directory).succeeds().stdout;
    assert_mentions(&shown, &["where id > 2", "where id <= 2 AND v <> '...'"]);
}

/// As version 1 left it, which kept no record of the command.
pub fn forget_command(dir: &Directory) {
    let path = format!("out/{MANIFEST}");
    let mut manifest = dir.json(&path);
    manifest["version"] = 1.into();
    manifest["last_run"].as_object_mut().unwrap().retain(|name, _| !["recipe", "origin"].contains(&name.as_str()));
    let kept = ["source", "database", "table", "check_column", "run", "value", "settled", "pending", "delivered"];
    for cursor in manifest.get_mut("cursors").and_then(|cursors| cursors.as_array_mut()).into_iter().flatten() {
        cursor.as_object_mut().unwrap().retain(|name, _| kept.contains(&name.as_str()));
    }
    dir.write(&path, manifest.to_string());
}

#[test]
fn rows_of_version_1_show_whether_the_transform_is_the_same() {
    let stamped = "--transform 'SELECT id, md5(v) AS v, changed, now() AS loaded FROM source'";
    for (mode, format, before, other) in [
        (APPEND, Parquet, MASK, ""),
        (APPEND, Text, "", MASK),
        (MERGE, Avro, MASK, ""),
        (MERGE, Parquet, stamped, &stamped.replace("md5", "upper")),
    ] {
        let db = events(Postgres);
        let import = nightly(db.import(mode).format(format));
        forget_command(&import.clone().flags(before).takes(3).directory);
        db.execute(&insert(4, "four", 4));
        import.clone().flags(other).fails(&["another command", "`v`", "--full-refresh"]);
        assert_each_once(&import.flags(before).takes(1).table(), 4);
    }

    // An append's rows move on from the state in which they were taken.
    let db = many_events(3000);
    let import = nightly(db.import(APPEND).format(Parquet));
    forget_command(&import.takes(3000).directory);
    db.execute(&format!("UPDATE t SET v = 'done'; {}", insert(3001, "old", 1)));
    import.takes(1);

    let (db, dir) = (events(Postgres), Directory::new());
    forget_command(&db.import("--table t").flags(MASK).within(&dir).succeeds().directory);
    db.import(APPEND).flags("--last-value 3").within(&dir).fails(&["another command", "`v`"]);
}

#[test]
fn a_redefined_view_is_merged_again_and_stops_an_append_whose_rows_it_changes() {
    for engine in [Postgres, MariaDb, Sqlite] {
        let db = events(engine);
        let rows: Vec<_> =
            (4..50).map(|id| insert(id, if id == 25 { "secret" } else { "plain" }, id as u8 / 2)).collect();
        db.execute(&format!("{}; CREATE VIEW w AS SELECT id, v, changed FROM t", rows.join("; ")));
        let redefine = |v: &str| {
            let v = if engine == Postgres { format!("{v}::varchar(20)") } else { v.to_owned() };
            db.execute(&format!("DROP VIEW w; CREATE VIEW w AS SELECT id, {v} AS v, changed FROM t"));
        };
        let [append, merge] =
            [APPEND, MERGE].map(|mode| nightly(db.import(&mode.replace("table t", "table w")).flags("-m 1")));
        append.takes(49);
        merge.takes(49);
        redefine("trim(v)");
        append.takes(0);
        redefine("replace(v, 'secret', '***')");
        append.fails(&["view", "--full-refresh"]);
        assert_eq!(merge.takes(49).lines(), db.import("--table w -m 1").succeeds().lines());
        merge.takes(0);
    }
}

#[test]
fn a_column_that_was_dropped_and_added_again_is_another() {
    let db = many_events(100);
    db.execute("ALTER TABLE t ADD note text; UPDATE t SET note = 'old' WHERE id = 50; UPDATE t SET changed = '2025-01-01' WHERE id = 100");
    let [append, merge] = [APPEND, MERGE].map(|mode| nightly(db.import(mode).format(Parquet)));
    append.takes(100);
    merge.takes(100);
    db.execute("ALTER TABLE t DROP note; ALTER TABLE t ADD note text");
    append.fails(&["`note`", "--full-refresh"]);
    assert_equals_full_import(&db, &merge.takes(100), Parquet);
}

#[test]
fn a_job_goes_on_after_its_targets_cursor_is_forgotten() {
    let (db, dir) = (events(Sqlite), Directory::new());
    let create = format!("job --create nightly -- import {{connect}} --target-dir out {APPEND} --columns id");
    db.command(&create).within(&dir).succeeds();
    let exec = sqarrow("job --exec nightly").within(&dir);
    exec.takes(3);
    let id = &cursor_tool::ids(&sqarrow("cursor out").within(&dir).succeeds())[0];
    sqarrow(&format!("cursor out --forget {id}")).within(&dir).succeeds();
    db.execute(&insert(4, "four", 4));
    exec.takes(1);
    assert_eq!(dir.lines("out"), ["1", "2", "3", "4"]);
}

#[test]
fn rows_with_no_check_value_are_not_guessed_to_be_in_files_that_cannot_show_it() {
    let (db, dir) = (events(Sqlite), Directory::new());
    db.import("--table t --columns id").within(&dir).succeeds();
    remove_state(&dir);
    db.execute("INSERT INTO t VALUES (4, 'never', NULL)");
    let import = db.import(BY_TIME).flags("--columns id --last-value 2025-01-03").within(&dir);
    import.clone().fails(&["1 row(s) have no value", "--trust-cursor"]);
    import.flags("--trust-cursor").takes(0);
}

/// The sample has taken rows 2 and 3. Its cursor knows its source by the server's address and the database's name.
#[test]
fn a_cursor_of_version_2_goes_on_and_knows_its_command() {
    let db = Database::named(
        "stored_version_2",
        "CREATE TABLE t (id int PRIMARY KEY, v text, changed timestamp);
         INSERT INTO t VALUES (1, 'one', '2025-01-01'), (2, 'two', '2025-01-02'), (3, 'three', '2025-01-03'),
             (4, 'four', '2025-01-04')",
    );
    let dir = copy_of("v2-cursor");
    let import = |flags: &str| db.import(flags).flags("--map-column-java id=Long").format(Parquet).within(&dir);
    let upper = "--transform 'SELECT id, upper(v) AS v, changed FROM source'";
    import(MERGE).flags("--where 'id > 1'").fails(&["--transform is left out"]);
    import("--table t --append").flags(MASK).fails(&["another command"]);
    import("--table t --append --where 'id < 0'").flags(upper).succeeds();
    assert_eq!(
        pairs(&import(MERGE).flags("--where id>1").flags(upper).takes(1).table()),
        ["2|TWO", "3|THREE", "4|FOUR"]
    );
}
