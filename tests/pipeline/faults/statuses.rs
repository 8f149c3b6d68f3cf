//! Exit statuses, and the log as JSON.

use serde_json::Value;

use super::harness::*;

/// Each line of the log, which must be an object with the fields that all have.
#[track_caller]
fn entries(run: &Run) -> Vec<Value> {
    let parse = |line: &str| {
        let entry: Value = serde_json::from_str(line).unwrap_or_else(|_| panic!("this is not JSON: {line}"));
        entry["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
        assert!(entry["level"].is_string() && entry["message"].is_string(), "{line}");
        entry
    };
    run.stderr.lines().map(parse).collect()
}

#[track_caller]
fn assert_fault(command: Command, status: i32, fault: &str) {
    let run = command.clone().flags("--log-format json").run();
    let last = entries(&run).into_iter().rfind(|entry| entry["level"] == "error").expect("no error was logged");
    assert_eq!((run.status, &last["fault"]), (Some(status), &fault.into()));
    assert!(last["help"].is_string(), "there is no remedy");
    assert!(run.report.is_null() || run.report["fault"] == fault, "{}", run.report);
    assert_eq!(command.like_sqoop().run().status, Some(1));
}

#[test]
fn a_command_that_must_change_ends_with_64() {
    side_by_side([Postgres, MySql], |engine| {
        let (db, dir) = (people(engine), input("1,ann,10\n"));
        for command in [
            db.import("--table people --no-such-flag"),
            db.import("--table people -m many"),
            db.import("--table missing"),
            db.import("--table people --where 'id = = 1'"),
            db.import("--table people --transform 'SELECT missing FROM source'"),
            db.import("--table people --target-dir in").within(&dir),
            db.export(&dir, "--table missing"),
            db.export(&dir, "--table people --export-dir missing"),
            db.reader("reading-only").export(&dir, "--table people"),
            Login { password: "not-the-right-one".into(), ..db.clone() }.import("--table people"),
        ] {
            assert_fault(command, USAGE, "usage");
        }
    });
}

#[test]
fn a_value_a_record_or_a_difference_ends_with_65() {
    let db = people(Postgres);
    db.execute("CREATE TABLE odd (id int PRIMARY KEY, ends date); INSERT INTO odd VALUES (1, 'infinity')");
    let imported = db.imported("--table people --as-parquetfile");
    db.execute("UPDATE people SET qty = 0");
    for command in [
        db.import("--table odd --as-parquetfile --types native"),
        db.import("--table people --strict --fields-terminated-by n"),
        db.import("--table people --transform 'SELECT CAST(name AS int) AS n FROM source'"),
        db.export(&input("x,y,z\n"), "--table people"),
        db.export(&input("1,again,1\n"), "--table people"),
        db.export(&input("9,nobody,1\n"), "--table people --update-key id --validate"),
        db.command("verify {connect} --table people --target-dir in").within(&imported),
    ] {
        assert_fault(command, DATA, "data");
    }
}

#[test]
fn a_server_that_is_down_or_a_lock_that_another_run_holds_ends_with_75() {
    let (db, wire, dir, down) = (marked(Postgres), Tripwire::new(), Directory::new(), UnusedPort::new());
    wire.arm(reads, 1, Hold);
    let mut holder = wire.before(&db).import("--table t").within(&dir).start();
    wire.must_catch(&mut holder);
    for command in [
        db.import("--table t").within(&dir),
        Login { port: down.number(), ..db.clone() }.import("--table t"),
        Login { port: down.number(), engine: MySql, ..db.clone() }.export(&input("1\n"), ""),
        db.import(&format!("--table t --target-dir hdfs://127.0.0.1:{}/out", down.number())),
    ] {
        assert_fault(command, TRANSIENT, "transient");
    }
}

#[test]
fn a_full_disk_ends_with_1() {
    let (db, hdfs) = (people(Sqlite), Hdfs::new());
    hdfs.put("", "SETQUOTA&storagespacequota=1");
    assert_fault(hdfs.targeting("out", db.import("--table people")), 1, "other");
}

#[test]
fn as_json_each_line_of_the_log_is_an_object_and_results_stay_on_stdout() {
    let db = people(Postgres);
    let import = db.import("--table people --fields-terminated-by n --allow-loss delimiter_in_value,null_marker_in_value --log-format json --verbose");
    for command in [import.clone(), import.like_sqoop()] {
        let run = command.succeeds();
        let entries = entries(&run);
        let has = |level: &str, text: &str| {
            entries.iter().any(|entry| entry["level"] == level && entry["message"].as_str().unwrap().contains(text))
        };
        assert!(has("debug", "") && has("warn", "name") && has("info", "Retrieved 3 records"));
        assert_eq!(run.stdout, "");
    }
    assert_eq!(db.command("list-tables {connect} --log-format json").succeeds().stdout, "people\n");
    assert_ends(&db.import("--table people --log-format xml").run(), USAGE, &["--log-format", "xml"]);
}
