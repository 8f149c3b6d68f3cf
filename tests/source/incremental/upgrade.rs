//! Cursors of version 1, which left out rows with no check value or a time ahead of the clock.

use super::*;
use crate::state::stored_formats::copy_of;

/// Each sample has taken rows 1 and 2, and so has the job's target. A cursor knows its source by a hash that includes
/// the server's address and the database's name, so those are the same here.
#[test]
fn they_go_on_without_reloading_and_the_rows_that_they_left_out_arrive() {
    let db = Database::named(
        "stored_nulls",
        "CREATE TABLE t (id int PRIMARY KEY, v text, changed timestamp);
         INSERT INTO t VALUES (1, 'one', '2025-01-01'), (2, 'two', '2025-01-02'), (3, 'never', NULL),
             (4, 'early', '2999-01-01'), (5, 'tied', '2025-01-02')",
    );
    let job = db.command("job --exec nightly").env("SQARROW_PASSWORD", &db.password);
    for (sample, command) in
        [("v1-nulls-append", db.import(MODIFIED)), ("v1-nulls-merge", db.import(MERGE)), ("v1-nulls-append", job)]
    {
        let dir = copy_of(sample);
        std::fs::create_dir(dir.path(".sqarrow")).unwrap();
        std::fs::copy(in_project("tests/stored/v1-nulls-jobs.db"), dir.path(".sqarrow/jobs.db")).unwrap();
        let (before, command) = (data(&dir), command.within(&dir));
        command.takes(3);
        command.takes(0);
        assert!(before.iter().all(|(name, bytes)| data(&dir)[name] == *bytes));
        let ids = Vec::from_iter(dir.lines("out").iter().map(|line| line[..1].to_owned()));
        assert_eq!(ids, ["1", "2", "3", "4", "5"]);
    }

    // A source that ends below the cursor may have lost its last rows, or have been filled again.
    let refilled = |change: &str| {
        db.execute(&format!("CREATE TABLE kept AS TABLE t; DELETE FROM t WHERE id > 1; {change}"));
        let run = db.import(BY_TIME).within(&copy_of("v1-nulls-append")).run();
        db.execute("DELETE FROM t; INSERT INTO t TABLE kept; DROP TABLE kept");
        run
    };
    refilled("").assert_succeeded();
    refilled("UPDATE t SET v = 'another'").assert_failed(&["below the cursor", "filled again", "--full-refresh"]);

    // With its target taken away, the job has only its own copy of the cursor.
    let dir = Directory::new();
    dir.write(".sqarrow/jobs.db", std::fs::read(in_project("tests/stored/v1-nulls-jobs.db")).unwrap());
    db.command("job --exec nightly").env("SQARROW_PASSWORD", &db.password).within(&dir).takes(3);

    // The store of version 2 has taken all five rows.
    let dir = Directory::new();
    dir.write(".sqarrow/jobs.db", std::fs::read(in_project("tests/stored/v2-nulls-jobs.db")).unwrap());
    db.command("job --exec nightly").env("SQARROW_PASSWORD", &db.password).within(&dir).takes(0);

    // Version 1 has nothing to know its source by at another address.
    let (relay, dir) = (Relay::to(&db), copy_of("v1-nulls-merge"));
    let (moved, id) = (db.through(&relay), &cursor_tool::ids(&sqarrow("cursor out").within(&dir).succeeds())[0]);
    let import = moved.import(MERGE).flags("--detect-deletes").within(&dir);
    import.clone().fails(&["sqarrow cursor --move"]);
    sqarrow(&format!("cursor out --move {id} --connect {}", moved.url())).within(&dir).succeeds();
    import.takes(3);
}
