//! `sqarrow cursor`.

use super::*;

fn cursor(dir: &Directory, flags: &str) -> Command {
    sqarrow("cursor out").flags(flags).within(dir)
}

/// Of the cursors that a run of the tool shows.
pub fn ids(run: &Run) -> Vec<String> {
    run.stdout.lines().filter_map(|line| line.strip_prefix("Cursor: ")).map(String::from).collect()
}

#[test]
fn a_cursor_is_shown_and_forgotten_and_the_rows_stay() {
    let db = events(Postgres);
    let import = nightly(db.import(BY_TIME));
    let dir = import.takes(3).directory;
    let (before, shown) = (data(&dir), cursor(&dir, "").succeeds());
    assert_mentions(&shown.stdout, &["table `t`", &db.database, "Check column: changed", "Last value: 2025-01-03"]);

    cursor(&dir, "--forget nosuch").fails(&["nosuch"]);
    assert_eq!(cursor(&dir, "--forget").flags(&ids(&shown)[0][..6]).succeeds().stdout, "There is no cursor.\n");
    assert_eq!(data(&dir), before);
    assert!(dir.path("out/_SUCCESS").exists());
    assert_mentions(&sqarrow("inspect out").within(&dir).succeeds().stdout, &["Rows: 3"]);
    import.fails(&["no cursor"]);
}

#[test]
fn a_cursor_is_moved_to_another_value_which_also_repairs_its_list_of_delivered_rows() {
    let db = events(Sqlite);
    let import = nightly(db.import(BY_TIME).flags("--columns id"));
    let dir = import.takes(3).directory;
    let moving = cursor(&dir, "--move").flags(&ids(&cursor(&dir, "").succeeds())[0]);
    moving.clone().fails(&["--last-value", "--connect"]);
    moving.clone().flags("--last-value 7").fails(&["\"7\"", "a time"]);

    let list = dir.contents().into_keys().find(|name| name.contains(".sqarrow-delivered-")).unwrap();
    dir.write(&list, "cut short");
    import.clone().fails(&["sqarrow cursor --move"]);
    db.execute(&[insert(4, "passed over", 4), insert(5, "five", 5)].join("; "));
    moving.flags("--last-value 2025-01-04").succeeds();
    assert_eq!(import.takes(1).lines(), ["1", "2", "3", "5"]);
    import.flags("--transform 'SELECT -id AS id FROM source'").fails(&["--transform is added"]);
}

#[test]
fn a_cursor_is_moved_to_another_database() {
    let (old, new, dir) = (events(Postgres), events(Postgres), Directory::new());
    old.import(APPEND).format(Text).within(&dir).takes(3);
    new.execute(&insert(4, "four", 4));
    let import = new.import(APPEND).format(Text).within(&dir);
    import.clone().fails(&["sqarrow cursor --move"]);
    let id = &ids(&cursor(&dir, "").succeeds())[0];
    let moved = cursor(&dir, &format!("--move {id} --connect {}", new.url())).succeeds();
    assert_mentions(&moved.stdout, &[&new.database]);
    assert_mirrors(&new, &import.takes(1));
    assert_eq!(ids(&cursor(&dir, "").succeeds()).len(), 1);
}

#[test]
fn a_cursor_is_not_changed_while_a_run_holds_its_target() {
    let db = numbered(Postgres, MANY);
    let relay = Relay::to(&db);
    let import = nightly(db.through(&relay).import(APPEND).flags("-m 1").format(Parquet));
    let dir = import.clone().with("--last-value", &MANY.to_string()).takes(0).directory;
    let id = &ids(&cursor(&dir, "").succeeds())[0];
    let running = relay.hold_midway(import.flags("--full-refresh"), 1);
    cursor(&dir, "--forget").flags(id).run().assert_failed(&["another run"]);
    relay.release();
    assert_each_once(&running.wait().table(), MANY);
}

#[test]
fn the_tool_needs_one_target_that_exists() {
    sqarrow("cursor").fails(&["PATH", "--hive-table"]);
    sqarrow("cursor absent --forget 0").fails(&["absent", "does not exist"]);
    sqarrow("cursor . --last-value 1").fails(&["--move"]);
}
