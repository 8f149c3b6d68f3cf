//! What a run tells: the summary, the report, the plan, the progress bar and Sqoop's log lines.

use crate::support::*;

#[test]
fn a_report_overwrites_no_input_and_stays_out_of_the_data() {
    let dir = Directory::new();
    std::fs::copy(in_project("examples/shop.db"), dir.path("shop.db")).unwrap();
    dir.write("mask.sql", "SELECT id FROM source");
    let import = sqarrow("import --connect sqlite:shop.db --table orders --target-dir out --append").within(&dir);
    let import = import.flags("--transform-file mask.sql");
    for (path, flag) in [("./shop.db", "--connect"), ("mask.sql", "--transform-file")] {
        import.clone().with("--report", path).fails(&["would overwrite", flag]);
    }
    assert_eq!(import.clone().succeeds().lines().len(), 8);
    import.with("--report", "out/report.json").fails(&["among the data of --target-dir"]);
}

#[test]
fn the_summary_goes_to_stderr_with_the_figures_and_the_full_target() {
    let run = people(Postgres).import("--table people").succeeds();
    assert_eq!(run.stdout, "");
    assert_mentions(&run.stderr, &["Retrieved 3 records.", "1 file", "/s", "point in time", &run.directory.url("out")]);
    assert!(!run.stderr.contains(['\x1b', '\r']), "a log file gets no progress bar or colour");
}

#[test]
fn the_report_agrees_with_the_files() {
    let db = numbered(Postgres, 100);
    let run = db.import("--table t --split-by id -m 3 --transform 'SELECT * FROM source WHERE id % 2 = 0'").succeeds();
    assert_eq!([&run.report["tool"], &run.report["status"]], ["import", "succeeded"]);
    assert_eq!(run.report["target"], run.directory.url("out"));
    let figures = ["rows", "rows_read", "files", "splits", "bytes"].map(|name| run.figure(name));
    assert_eq!(figures, [50, 100, 3, 3, run.text().len() as u64]);
    assert!(run.report["seconds"].is_number() && !run.report["version"].is_null() && run.report["error"].is_null());
}

#[test]
fn a_failed_run_is_reported_too() {
    let run = people(Sqlite).import("--table nosuch").fails(&["nosuch"]);
    assert_eq!(run.report["status"], "failed");
    assert_mentions(run.report["error"].as_str().unwrap(), &["nosuch"]);
}

#[test]
fn a_dry_run_prints_the_plan_and_moves_no_row() {
    for engine in [Postgres, MariaDb] {
        let db = numbered(engine, MANY);
        let (relay, dir) = (Relay::to(&db), Directory::new());
        let before = dir.write("out/part-m-00000", "old\n").contents();
        let import = db.through(&relay).import("--table t --where 'id <> 4711' --delete-target-dir --dry-run");
        let run = import.format(Parquet).within(&dir).succeeds();
        assert_mentions(&run.stdout, &["pad", "int", "split", "SELECT", "id <> 4711", &dir.url("out")]);
        assert!(!relay.has_passed_many_rows());
        dir.assert_unchanged(&before);
    }
}

#[test]
fn a_dry_run_finds_the_mistakes_that_a_real_run_would() {
    let (db, dir) = (people(Sqlite), Directory::new());
    db.import("--table people --columns nmae --dry-run").fails(&["nmae"]);
    db.import("--table people --dry-run").within(dir.write("out/part-m-00000", "old\n")).fails(&["exists"]);
}

#[test]
fn a_terminal_gets_a_progress_bar() {
    let db = numbered(Postgres, MANY);
    let relay = Relay::to(&db);
    let running = relay.hold_midway(db.through(&relay).import("--table t -m 1").on_terminal(), 1);
    let erase_line = "\x1b[2K";
    wait_until("the bar is redrawn", || running.output("stdout").contains(erase_line));
    assert_mentions(&running.output("stdout"), &["rows"]);
    relay.release();
    assert_mentions(&running.wait().stdout, &["Retrieved 30000 records."]);
}

/// The log's lines without their `yy/MM/dd HH:mm:ss ` prefix, which each must have.
#[track_caller]
fn sqoop_log(run: &Run) -> Vec<&str> {
    let has_time = |line: &&str| {
        line.get(..18).is_some_and(|time| jiff::civil::DateTime::strptime("%y/%m/%d %H:%M:%S ", time).is_ok())
    };
    assert_eq!(run.stderr.lines().find(|line| !has_time(line)), None);
    run.stderr.lines().map(|line| &line[18..]).collect()
}

#[test]
fn as_sqoop_the_log_has_sqoops_shape_and_a_success_logs_no_error() {
    let db = people(Postgres);
    let run = db.import("--table people --where 'id = 1' --fields-terminated-by n").like_sqoop().succeeds();
    let log = sqoop_log(&run);
    assert!(log.contains(&"INFO mapreduce.ImportJobBase: Retrieved 1 records."));
    for line in log {
        let [level, class, _] = Vec::from_iter(line.splitn(3, ' '))[..] else { panic!("{line}") };
        assert!(["INFO", "WARN"].contains(&level) && class.contains('.') && class.ends_with(':'), "{line}");
    }
}

#[test]
fn as_sqoop_a_failure_is_logged_as_sqoop_logs_it() {
    let run = people(Postgres)
        .import("--table people -m 1 --where '1 / (id - 3) < 9'")
        .like_sqoop()
        .fails(&["division by zero"]);
    assert_mentions(
        &run.stderr,
        &[" ERROR tool.ImportTool: Import failed: ", " INFO mapreduce.ImportJobBase: Retrieved 0 records."],
    );
}

#[test]
fn as_sqoop_a_bare_path_with_no_hadoop_configuration_is_warned_of() {
    let (db, dir) = (people(Sqlite), Directory::new());
    assert_mentions(&db.import("--table people").like_sqoop().succeeds().warning_text(), &["local"]);
    assert_eq!(
        db.import("--table people").with("--target-dir", &dir.url("out")).like_sqoop().succeeds().warning_text(),
        ""
    );
    assert_eq!(db.import("--table people").succeeds().warning_text(), "");
}
