//! What an export says, and the command lines that it refuses.

use serde_json::json;

use super::harness::*;

#[test]
fn a_plain_export_inserts_every_record_and_reports_it() {
    let dir = input("1,ann,10\n2,bob,null\n");
    dir.write("in/more", "3,null,30\n");
    on_each_route(&ENGINES, PEOPLE, |db, route| {
        let before = dir.contents();
        let run = db.export(&dir, route).loads(3);
        assert_eq!(db.stored(), ["1|ann|10", "2|bob|<NULL>", "3|<NULL>|30"]);
        dir.assert_unchanged(&before);
        assert_eq!(run.stdout, "");
        let report = &run.report;
        assert_eq!((&report["tool"], &report["table"]), (&json!("export"), &json!("t")));
        assert_ne!(report["status"], "failed");
        assert!(report["error"].is_null() && report["seconds"].is_number() && !report["version"].is_null(), "{report}");
        assert_eq!((run.figure("files"), run.figure("unmatched"), run.figure("rejected")), (2, 0, 0));
        assert_eq!((&report["warnings"], &report["in_doubt"]), (&json!([]), &json!([])));
    });
}

#[test]
fn as_sqoop_the_count_is_logged_where_scripts_look_for_it() {
    let (db, dir) = (Database::new(Postgres, PEOPLE), input(records(1..=1)));
    let run = db.export(&dir, "").named("sqoop").loads(1);
    assert_mentions(&run.stderr, &["INFO mapreduce.ExportJobBase: Exported 1 records."]);
    db.execute("DELETE FROM t");
    db.command("{connect} --table t --export-dir in").named("sqoop-export").within(&dir).loads(1);
}

#[test]
fn the_report_of_a_failure_holds_the_error_and_no_password() {
    let db = Database::new(Postgres, PEOPLE);
    let run = db.export(&input("1,ann,many\n"), "").stops(&["many", "help:", "committed"]);
    assert_eq!(run.report["status"], "failed");
    assert_eq!(run.figure("rows"), 0);
    assert_mentions(&run.report["error"].to_string(), &["part:1", "qty"]);
    assert!(!run.report.to_string().contains(&db.password));
}

#[test]
fn a_dry_run_prints_the_statement_and_changes_nothing() {
    let stage = "CREATE TABLE stage (id int, name varchar(20), qty int); INSERT INTO stage VALUES (9, 'x', 1)";
    let dir = input(records(1..=3));
    for engine in ENGINES {
        let db = Database::new(engine, &format!("{PEOPLE}; {stage}"));
        assert_mentions(&db.export(&dir, "--dry-run --no-direct").succeeds().stdout, &["INSERT", "qty"]);
        db.export(&dir, "--dry-run --staging-table stage --clear-staging-table").succeeds();
        let csv = input("id,name\n1,ann\n");
        let plan = db.export(&csv, "--dry-run --input-csv --table fresh --create-table").succeeds().stdout;
        assert_mentions(&plan, &["CREATE TABLE"]);
        assert_eq!((db.count("t"), db.count("stage")), (0, 1));
        assert_eq!(db.tables(), ["stage", "t"]);
    }
}

#[test]
fn a_missing_table_is_named_with_the_flag_that_makes_it() {
    for engine in ENGINES {
        let db = Database::new(engine, PEOPLE);
        db.export(&input(records(1..=1)), "--table absent").stops(&["absent", "--create-table"]);
    }
}

#[test]
fn an_account_that_may_not_write_is_told_so_and_no_record_is_blamed() {
    let dir = input(records(1..=3));
    on_each_route(&SERVERS, PEOPLE, |db, route| {
        let export = db.reader("only-reading").export(&dir, "--max-errors 10 --reject-dir rejects");
        export.flags(route).stops(&["denied"]);
        assert_eq!(dir.data_files("rejects"), NO_ROWS);
    });
}

#[test]
fn flags_that_are_missing_or_contradict_each_other_are_refused_by_name() {
    let (db, dir) = (Database::new(Postgres, PEOPLE), input(records(1..=3)));
    db.command("export {connect} --table t").fails(&["--export-dir"]);
    db.command("export {connect} --export-dir in").within(&dir).fails(&["--table", "--call"]);
    for (flags, facts) in [
        ("--table t --call put", &["--table", "--call"][..]),
        ("--call put --update-key id", &["--call", "--update-key"]),
        ("--call put --staging-table stage", &["--call", "--staging-table"]),
        ("--update-key id --update-mode merge", &["merge", "allowinsert"]),
        ("--clear-staging-table", &["--staging-table"]),
        ("--max-errors 5", &["--reject-dir"]),
        ("--max-errors few --reject-dir rejects", &["--max-errors", "few"]),
        ("--input-encoding klingon", &["klingon"]),
        ("-m 0", &["0"]),
    ] {
        db.export(&dir, flags).fails(facts);
    }
    assert_eq!(db.stored(), NO_ROWS);
}

#[test]
fn help_lists_the_flags_of_an_export() {
    let flags = "--export-dir --update-key --update-mode --call --columns --transform --create-table --batch --direct \
                 --staging-table --clear-staging-table --atomic --max-errors --reject-dir --input-csv --skip-lines \
                 --input-fields-terminated-by --input-encoding --input-date-format --input-decimal-separator \
                 --commit-every --no-direct --replace --replace-where --delete-missing --allow-empty";
    assert_mentions(&sqarrow("help export").succeeds().stdout, &Vec::from_iter(flags.split_whitespace()));
}
