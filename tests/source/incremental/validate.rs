//! `--validate`.

use serde_json::json;

use super::*;

const PASSED: &str = "Data successfully validated";
const PACKAGE: &str = "org.apache.sqoop.validation";

#[track_caller]
fn assert_counts(run: &Run, source: u64, target: u64, passed: bool) {
    assert_eq!(run.report["validation"], json!({"source_rows": source, "target_rows": target, "passed": passed}));
    assert_eq!(run.stderr.contains(PASSED), passed);
}

/// Text in which a line break ends a record.
const PLAIN: &str = "--fields-terminated-by , --allow-loss delimiter_in_value";

/// 100 rows, which plain text turns into 102 lines.
fn with_newlines() -> Database {
    let db = many_events(100);
    db.execute(r"UPDATE t SET v = E'up\ndown' WHERE id <= 2");
    db
}

fn export(db: &Login, dir: &Directory, flags: &str) -> Run {
    let command = db.command("export {connect} --table t --export-dir in --validate --report report.json");
    let mut run = command.flags(flags).within(dir).run();
    run.report = dir.json("report.json");
    run
}

#[test]
fn an_import_is_read_back_on_each_database_and_in_each_format() {
    for (engine, format) in ENGINES.into_iter().zip(ALL_FORMATS) {
        let db = events(engine);
        assert_counts(&db.import("--table t --validate").format(format).succeeds(), 3, 3, true);
    }
    let db = events(Postgres);
    assert!(db.import("--table t").succeeds().report["validation"].is_null());
    for (flags, rows) in [
        ("--table t --where 'id > 1'", 2),
        ("--table t --where 'id > 9'", 0),
        ("--query 'SELECT a.id FROM t a, t b WHERE $CONDITIONS' --split-by a.id", 9),
        ("--table t --partition-by v -z", 3),
        ("--table t --transform 'SELECT upper(v) AS v FROM source'", 3),
    ] {
        assert_counts(&db.import("--validate").flags(flags).succeeds(), rows, rows, true);
    }
}

#[test]
fn a_transform_that_drops_rows_is_not_taken_for_a_loss() {
    let db = events(Postgres);
    let run = db.import("--table t --validate --transform 'SELECT id FROM source WHERE id > 1'").succeeds();
    assert_eq!(run.report["validation"]["passed"], true);
    assert_eq!(run.lines(), ["2", "3"]);
}

#[test]
fn an_increment_counts_its_own_rows() {
    for mode in [APPEND, MODIFIED, MERGE] {
        let db = events(Postgres);
        let import = nightly(db.import(mode).flags("--validate").format(Avro));
        assert_counts(&import.takes(3), 3, 3, true);
        db.execute(&insert(4, "four", 4));
        assert_counts(&import.takes(1), 1, 1, true);
    }
}

#[test]
fn the_source_is_counted_in_the_snapshot_that_was_read() {
    for (engine, flags) in [(Postgres, "-m 2"), (MariaDb, "-m 2 --consistent"), (MariaDb, "-m 1")] {
        let db = numbered(engine, MANY);
        let relay = Relay::to(&db);
        let import = db.through(&relay).import("--table t --validate").flags(flags).format(Parquet);
        let running = relay.hold_midway(import, if flags == "-m 1" { 1 } else { 2 });
        db.execute("DELETE FROM t WHERE id <= 100");
        relay.release();
        assert_counts(&running.wait(), MANY as u64, MANY as u64, true);
    }
}

#[test]
fn a_failed_check_publishes_nothing_and_moves_no_cursor() {
    let db = with_newlines();
    let run = db.import("--table t --validate").flags(PLAIN).fails(&["100", "102"]);
    assert_counts(&run, 100, 102, false);

    let db = events(Postgres);
    let import = nightly(db.import(APPEND).flags("--columns id,v --validate").flags(PLAIN));
    import.takes(3);
    db.execute(&insert(4, "up\ndown", 4));
    import.clone().fails(&["valid"]);
    db.execute(&update(4, "four", 4));
    assert_eq!(import.takes(1).lines(), ["1,one", "2,two", "3,three", "4,four"]);
}

#[test]
fn the_threshold_is_a_number_of_rows_or_a_percentage() {
    let db = with_newlines();
    let import =
        |threshold: &str| db.import("--table t --validate").flags(PLAIN).with("--validation-threshold", threshold);
    for enough in ["2", "2%", "2.5%"] {
        assert_counts(&import(enough).succeeds(), 100, 102, true);
    }
    for too_little in ["1", "1.5%", &format!("{PACKAGE}.AbsoluteValidationThreshold")] {
        import(too_little).fails(&["100", "102"]);
    }
    for nonsense in ["-1", "some", "NaN%"] {
        import(nonsense).fails(&["--validation-threshold", nonsense]);
    }
}

#[test]
fn the_handler_aborts_or_logs() {
    let db = with_newlines();
    let import =
        db.import("--table t --validate").flags(PLAIN).with("--validator", &format!("{PACKAGE}.RowCountValidator"));
    for handler in ["abort", &format!("{PACKAGE}.AbortOnFailureHandler")] {
        import.clone().with("--validation-failurehandler", handler).fails(&["100", "102"]);
    }
    for handler in ["log", &format!("{PACKAGE}.LogOnFailureHandler")] {
        let run = import.clone().with("--validation-failurehandler", handler).succeeds();
        assert_counts(&run, 100, 102, false);
        assert_mentions(&run.warning_text(), &["100", "102"]);
        assert_eq!(run.lines().len(), 102);
    }
}

#[test]
fn each_table_of_import_all_tables_is_checked() {
    let db = events(Postgres);
    db.execute("CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u TABLE t");
    let import = db.command("import-all-tables {connect} --warehouse-dir out --validate").flags(PLAIN);
    assert_eq!(import.clone().succeeds().stderr.matches(PASSED).count(), 2);
    db.execute(r"UPDATE u SET v = E'up\ndown'");
    let run = import.run();
    assert_eq!(run.status, Some(65));
    assert!(!run.directory.path("out/u").exists());
}

#[test]
fn an_export_counts_the_rows_it_added_or_matched_and_as_sqoop_the_whole_table() {
    for engine in ENGINES {
        let (db, dir) = (events(engine), Directory::new());
        dir.write("in/part", "4,four\n5,five\n");
        assert_counts(&export(&db, &dir, "--columns id,v"), 2, 2, true);

        // One row is changed, one is matched but equal, and one is new.
        dir.write("in/part", "4,cuatro\n5,five\n6,six\n");
        let update = export(&db, &dir, "--columns id,v --update-key id");
        update.assert_failed(&["3", "2"]);
        assert_counts(&update, 3, 2, false);
        assert_counts(&export(&db, &dir, "--columns id,v --update-key id --update-mode allowinsert"), 3, 3, true);

        dir.write("in/part", "7,seven\n");
        assert_counts(&export(&db, &dir, "--columns id,v --compat sqoop"), 1, 7, false);
    }
}

#[test]
fn an_export_notices_rows_that_a_trigger_swallows() {
    for route in ["", "--direct"] {
        let (db, dir) = (events(Postgres), Directory::new());
        db.execute(
            "CREATE FUNCTION swallow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
             CREATE TRIGGER odd BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.id % 2 = 1) EXECUTE FUNCTION swallow()",
        );
        dir.write("in/part", "4,four\n5,five\n");
        let run = export(
            &db,
            &dir,
            &format!("--columns id,v --validation-failurehandler log --allow-loss skipped_row {route}"),
        );
        run.assert_succeeded();
        assert_counts(&run, 2, 1, false);
    }
}

#[test]
fn an_upsert_is_checked_against_the_table() {
    let swallow = "CREATE FUNCTION swallow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
                   CREATE TRIGGER every BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION swallow()";
    for (engine, trigger, held) in [
        (Postgres, swallow, 0),
        (Sqlite, "CREATE TRIGGER gone AFTER INSERT ON t BEGIN DELETE FROM t WHERE id = NEW.id; END", 2),
        (MariaDb, "CREATE TRIGGER moved BEFORE INSERT ON t FOR EACH ROW SET NEW.id = NEW.id + 100", 0),
    ] {
        let (db, dir) = (events(engine), Directory::new());
        if engine == MariaDb {
            db.execute("DELETE FROM t");
        }
        db.execute(trigger);
        dir.write("in/part", "2,dos\n3,tres\n4,four\n5,five\n");
        let run =
            export(&db, &dir, "--columns id,v --update-key id --update-mode allowinsert --allow-loss skipped_row");
        run.assert_failed(&["validation failed"]);
        assert_counts(&run, 4, held, false);
    }
}

#[test]
fn an_upsert_of_repeated_keys_passes() {
    for engine in ENGINES {
        let (db, dir) = (events(engine), Directory::new());
        dir.write("in/part", "4,new\n5,new\n6,other\n7,one\n");
        assert_counts(&export(&db, &dir, "--columns id,v --update-key v --update-mode allowinsert"), 4, 4, true);
    }
}

#[test]
fn rows_that_the_splits_leave_out_are_counted() {
    for engine in ENGINES {
        let db = events(engine);
        let import = db.import("--table t --validate -m 2 --split-by id");
        assert_counts(&import.clone().flags("--boundary-query 'SELECT 1, 3'").succeeds(), 3, 3, true);
        assert_counts(&import.flags("--boundary-query 'SELECT 1, 2'").fails(&["--boundary-query"]), 3, 2, false);
    }
}

#[test]
fn a_transform_that_stops_reading_is_not_taken_for_a_loss() {
    let db = numbered(Postgres, MANY);
    assert_counts(
        &db.import("--table t --validate --transform 'SELECT id FROM source LIMIT 2'").succeeds(),
        2,
        2,
        true,
    );
}
