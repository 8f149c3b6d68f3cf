//! Rows that become visible after a run has passed their place.

use std::time::{Duration, Instant};

use super::*;

const LATE: &str = "BEGIN; INSERT INTO t VALUES (5, 'late', '2025-01-10 12:00:01')";
const PROMPT: &str = "INSERT INTO t VALUES (6, 'prompt', '2025-01-10 12:00:02')";
const TIED: &str = "INSERT INTO t VALUES (7, 'tied', '2025-01-10 12:00:02')";

/// Row 5 is open while a run takes row 6. Returns that run; the writer has committed by then.
fn run_past_an_open_writer(db: &Login, import: &Command, rows: usize) -> Run {
    let mut writer = db.session();
    writer.execute(LATE);
    db.execute(PROMPT);
    let run = import.takes(rows);
    writer.execute("COMMIT");
    run
}

fn assert_late_and_tied_rows_come_once(engine: Engine) {
    for mode in [APPEND, MODIFIED] {
        let db = Database::new(engine, &create_table(engine));
        let import = nightly(db.import(mode).format(Parquet));
        run_past_an_open_writer(&db, &import, 1);
        db.execute(TIED);
        let run = import.takes(2);
        assert_eq!(run.report["increment"]["already_delivered"], 1);
        assert_eq!(caveats(&run), "");
        assert_eq!(pairs(&import.takes(0).table()), ["5|late", "6|prompt", "7|tied"]);
    }
}

#[test]
fn a_late_commit_and_a_tie_come_once_on_postgres() {
    assert_late_and_tied_rows_come_once(Postgres);
}

#[test]
fn a_late_commit_and_a_tie_come_once_on_mysql() {
    assert_late_and_tied_rows_come_once(MySql);
}

#[test]
fn a_late_commit_and_a_tie_come_once_on_mariadb() {
    assert_late_and_tied_rows_come_once(MariaDb);
}

#[test]
fn a_row_that_ties_with_the_cursor_comes_once() {
    for engine in [Postgres, Sqlite] {
        for mode in [MODIFIED, "--table t --incremental append --check-column changed"] {
            let db = events(engine);
            let import = nightly(db.import(mode).format(Text));
            import.takes(3);
            db.execute(&insert(4, "tied", 3));
            import.takes(1);
            assert_mirrors(&db, &import.takes(0));
        }
    }
}

#[test]
fn an_update_that_keeps_the_cursors_time_is_merged() {
    let db = events(Postgres);
    let import = nightly(db.import(MERGE).format(Avro));
    import.takes(3);
    // Back to a content that was delivered before, too.
    for v in ["other", "three"] {
        db.execute(&update(3, v, 3));
        assert_mirrors(&db, &import.takes(1));
    }
}

#[test]
fn an_update_of_a_row_that_was_appended_by_id_does_not_repeat_it() {
    let db = events(Postgres);
    let import = nightly(db.import(APPEND).flags("--columns id,v"));
    run_past_an_open_writer(&db, &import, 4);
    db.execute(&update(6, "edited", 11));
    assert_eq!(import.takes(1).lines(), ["1,one", "2,two", "3,three", "5,late", "6,prompt"]);
}

#[test]
fn a_writer_may_stay_open_over_several_runs_and_none_waits_long() {
    let db = events(Postgres);
    let import = nightly(db.import(APPEND).format(Avro));
    import.takes(3);
    let mut writer = db.session();
    writer.execute(&format!("BEGIN; {}", insert(4, "slow", 4)));
    for id in 5..=6 {
        db.execute(&insert(id, "prompt", 5));
        let start = Instant::now();
        import.takes(1);
        assert!(start.elapsed() < Duration::from_secs(20));
    }
    writer.execute("COMMIT");
    assert_mirrors(&db, &import.takes(1));
    // The overlap ends with the writer.
    assert!(import.takes(0).report["increment"]["already_delivered"].as_u64().unwrap() <= 1);
}

#[test]
fn a_transaction_that_has_not_written_yet_may_still_use_its_starting_time() {
    let db = events(Postgres);
    let import = nightly(db.import(MODIFIED).format(Text));
    let mut writer = db.session();
    writer.execute("BEGIN; SELECT 1");
    db.execute("INSERT INTO t VALUES (5, 'prompt', now())");
    import.takes(4);
    writer.execute("INSERT INTO t VALUES (4, 'late', now()); COMMIT");
    assert_mirrors(&db, &import.takes(1));
}

#[test]
fn rows_are_known_again_whatever_the_transform_made_of_them() {
    let db = events(Postgres);
    let transform = "SELECT v, random() AS noise, id % 2 AS odd FROM source";
    let import = nightly(db.import(MODIFIED).with("--transform", transform).flags("--partition-by odd").format(Avro));
    run_past_an_open_writer(&db, &import, 4);
    assert_eq!(sorted(import.takes(1).table().column(0)), ["late", "one", "prompt", "three", "two"]);
}

#[test]
fn equal_rows_of_a_table_without_a_key_each_come_once() {
    let db = events(Postgres);
    db.execute("ALTER TABLE t DROP CONSTRAINT t_pkey");
    let import = nightly(db.import(MODIFIED).format(Text));
    run_past_an_open_writer(&db, &import, 4);
    db.execute(PROMPT);
    assert_mirrors(&db, &import.takes(2));
}

#[test]
fn the_printed_last_value_carries_the_late_commit_state() {
    for (mode, name) in [(APPEND, "sqoop"), (MODIFIED, "sqoop"), (MODIFIED, "sqarrow")] {
        let db = events(Postgres);
        let import = nightly(db.import(mode).named(name).format(Text));
        let first = run_past_an_open_writer(&db, &import, 4);
        let run = import.with("--last-value", printed_last_value(&first)).takes(1);
        assert_mirrors(&db, &run);
        assert_eq!(caveats(&run), "");
    }
}

#[test]
fn a_bare_last_value_is_said_not_to_cover_late_commits() {
    let run = events(Postgres).import(APPEND).flags("--last-value 2").takes(1);
    assert_mentions(&caveats(&run), &["late"]);
    assert_mentions(&run.stderr, &[&caveats(&run)]);
}

#[test]
fn an_account_that_can_only_select_loses_no_late_commit() {
    for engine in SERVERS {
        for mode in [APPEND, MODIFIED] {
            let db = events(engine);
            let import = nightly(db.reader("reading-only").import(mode).format(Text));
            let first = run_past_an_open_writer(&db, &import, 4);
            if engine != Postgres {
                assert_mentions(&first.stderr, &["--lookback"]);
            }
            assert_mirrors(&db, &import.takes(1));
        }
    }
}

#[test]
fn lookback_sets_the_overlap_where_writers_cannot_be_seen() {
    // Row 8 is a day older than the cursor, and row 9 three days.
    for (lookback, late) in [("", 0), ("--lookback 30m", 0), ("--lookback 25h", 1), ("--lookback 4d", 2)] {
        let db = events(MariaDb);
        db.execute(&insert(4, "four", 10));
        let import = nightly(db.reader("reading-only").import(MODIFIED).flags(lookback).format(Text));
        import.takes(4);
        db.execute(&[insert(8, "late", 9), insert(9, "later", 7)].join("; "));
        assert_eq!(sorted(import.takes(late).table().column(0)), ["1", "2", "3", "4", "8", "9"][..4 + late]);
    }
}

#[test]
fn a_late_commit_reaches_the_target_through_a_standby() {
    for mode in [APPEND, MODIFIED] {
        let pair = Lagging::new(&create_table(Postgres));
        let import = nightly(pair.standby.import(mode).format(Parquet));
        let mut writer = pair.primary.session();
        writer.execute(LATE);
        pair.primary.execute(PROMPT);
        pair.catch_up();
        assert_mentions(&import.takes(1).stderr, &["--lookback"]);
        writer.execute(&format!("COMMIT; {TIED}"));
        pair.catch_up();
        assert_mirrors(&pair.primary, &import.takes(2));
    }
}

#[test]
fn the_cursor_never_passes_what_a_standby_has_replayed() {
    let pair = Lagging::new(&format!("{}; {}", create_table(Postgres), insert(1, "one", 1)));
    let import = nightly(pair.standby.import(MODIFIED).flags("--lookback 1m").format(Text));
    pair.primary.execute("INSERT INTO t VALUES (2, 'far behind', now() - interval '1 day')");
    import.takes(1);
    import.takes(0);
    pair.catch_up();
    assert_mirrors(&pair.primary, &import.takes(1));
}
