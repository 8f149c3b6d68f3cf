//! A mistake gives one message with the cause and the remedy, and changes nothing.

use crate::support::*;

#[track_caller]
fn assert_one_message_with_help(run: &Run) {
    let count = |prefix| run.stderr.lines().filter(|line| line.starts_with(prefix)).count();
    assert_eq!(count("error: "), 1);
    assert!(count("help: ") >= 1, "there is no remedy");
    assert_eq!(run.stdout, "");
}

#[test]
fn a_missing_table_is_named() {
    for engine in ENGINES {
        assert_one_message_with_help(&people(engine).import("--table peple").fails(&["peple"]));
    }
}

#[test]
fn a_missing_column_is_named() {
    for engine in ENGINES {
        let db = people(engine);
        assert_one_message_with_help(&db.import("--table people --columns id,nmae").fails(&["nmae"]));
        for flags in ["--split-by nmae", "--split-by nmae -m 1", "--where 'nmae = 1'"] {
            db.import("--table people").flags(flags).fails(&["nmae"]);
        }
    }
}

#[test]
fn a_syntax_error_is_given_in_the_databases_words() {
    for engine in ENGINES {
        people(engine).import("--query 'SELECT id FROM people WHERE AND'").fails(&["syntax"]);
    }
}

#[test]
fn a_missing_database_is_named() {
    for engine in SERVERS {
        let db = people(engine);
        Login { database: "no_such_database".into(), ..db.clone() }
            .import("--table people")
            .fails(&["no_such_database"]);
    }
}

#[test]
fn a_missing_sqlite_file_is_named_and_not_created() {
    assert_one_message_with_help(&sqarrow("import --connect sqlite:missing.db --table t").fails(&["missing.db"]));
}

#[test]
fn a_file_that_is_no_sqlite_database_is_an_error() {
    let dir = Directory::new();
    dir.write("notes.txt", "These are not the pages of a database. ".repeat(30));
    sqarrow("import --connect sqlite:notes.txt --table t").within(&dir).fails(&["not a database"]);
}

#[test]
fn an_unknown_host_is_named() {
    // Too long for a DNS label, so no name server is asked.
    let host = format!("{}.invalid", "x".repeat(64));
    for scheme in ["jdbc:postgresql", "jdbc:mysql"] {
        let command = sqarrow(&format!("import --connect {scheme}://{host}:1/db --username u --table t"));
        assert_one_message_with_help(&command.fails(&[&host]));
    }
}

#[test]
fn a_port_where_nothing_listens_is_named() {
    let port = UnusedPort::new();
    let address = format!("127.0.0.1:{}", port.number());
    for scheme in ["jdbc:postgresql", "jdbc:mysql"] {
        let command = sqarrow(&format!("import --connect {scheme}://{address}/db --username u --table t"));
        assert_one_message_with_help(&command.fails(&[&address, "refused"]));
    }
}

#[test]
fn a_server_of_another_kind_is_an_error() {
    let db = people(MariaDb);
    Login { engine: Postgres, ..db.clone() }.import("--table people").fails(&[&db.port.to_string()]);
}

#[test]
fn a_wrong_password_is_said_to_be_wrong_and_is_not_shown() {
    for engine in SERVERS {
        let db = people(engine);
        let login = Login { password: "not-the-right-one".into(), ..db.clone() };
        assert_one_message_with_help(&login.import("--table people --verbose").fails(&[&db.user, "password"]));
    }
}

#[test]
fn a_table_that_the_account_may_not_read_is_named() {
    let db = people(Postgres);
    let reader = db.reader("reading-only");
    db.execute("CREATE TABLE salaries (id int)");
    reader.import("--table salaries").fails(&["salaries", "permission"]);
}

#[test]
fn a_bad_value_is_named_with_its_flag() {
    let db = people(Sqlite);
    for (flag, value) in [
        ("--num-mappers", "many"),
        ("--num-mappers", "0"),
        ("--memory-limit", "plenty"),
        ("--max-file-size", "0"),
        ("--split-limit", "few"),
        ("--split-strategy", "odd"),
        ("--types", "exotic"),
        ("--on-unrepresentable", "guess"),
        ("--compression-codec", "nosuch"),
        ("--compat", "spark"),
        ("--fields-terminated-by", r"\q"),
    ] {
        db.import("--table people").with(flag, value).fails(&[flag, value]);
    }
    db.import("--table people --time-zone Mars/Olympus").fails(&["time zone", "Mars/Olympus"]);
    db.import("--table people --memory-limit 1M").fails(&["memory", "16M"]);
}

#[test]
fn flags_that_exclude_each_other_are_both_named() {
    let db = people(Sqlite);
    for (first, second) in [
        ("--table people", "--query 'SELECT 1'"),
        ("--target-dir out", "--warehouse-dir warehouse"),
        ("--append", "--delete-target-dir"),
        ("--as-parquetfile", "--as-avrodatafile"),
        ("--password secret", "--password-file file"),
        ("--hive-drop-import-delims", "--hive-delims-replacement x"),
        ("--transform 'SELECT 1'", "--transform-file file"),
    ] {
        let table = if first.starts_with("--table") { "" } else { "--table people" };
        let names = [first, second].map(|flag| flag.split(' ').next().unwrap());
        db.import(&format!("{table} {first} {second}")).fails(&names);
    }
}

#[test]
fn a_missing_flag_or_value_is_named() {
    let db = people(Sqlite);
    sqarrow("import --table people").fails(&["--connect"]);
    db.command("import {connect}").fails(&["--table", "--query"]);
    db.command("import {connect} --query 'SELECT 1'").fails(&["--target-dir"]);
    db.command("import {connect} --table").fails(&["--table"]);
}

#[test]
fn a_url_of_an_unknown_kind_is_refused() {
    sqarrow("import --connect jdbc:nosuchdb:somewhere --table t").fails(&["nosuchdb"]);
    people(Sqlite).import("--table people --target-dir nosuchfs:///out").fails(&["nosuchfs"]);
}
