//! Oracle and SQL Server, as far as they go without a server.

use super::site::files;
use crate::support::*;

const PASSWORD: &str = "Hush4711";

/// `{port}` is a closed one. The error must name it, or else the client software that this machine lacks.
#[track_caller]
fn assert_notice_and_error(tool: &str, url: &str, software: &str) {
    let port = UnusedPort::new();
    let number = port.number().to_string();
    let mut command = sqarrow(tool).with("--connect", &url.replace("{port}", &number).replace("{password}", PASSWORD));
    if !url.contains("{password}") {
        command = command.flags("--username etl").env("SQARROW_PASSWORD", PASSWORD);
    }
    let run = command.flags("--verbose").within(&files("1\n")).fails(&[]);
    let notices = run.stderr.lines().filter(|line| line.contains("not been run against a real"));
    assert_eq!(notices.count(), 1, "the lines of notice");
    let error = run.stderr.split_once("error: ").unwrap().1;
    assert!(error.contains(&number) || error.contains(software), "the cause is not given");
    assert!(!(run.stdout + &run.stderr).contains(PASSWORD), "the password was shown");
}

const IMPORT: &str = "import --table t --target-dir new";

#[test]
fn oracle_gives_its_notice_and_a_clear_error() {
    for url in [
        "jdbc:oracle:thin:@127.0.0.1:{port}:ORCL",
        "jdbc:oracle:thin:etl/{password}@//127.0.0.1:{port}/shop",
        "jdbc:oracle:thin:etl/{password}@(DESCRIPTION=(ADDRESS=(PROTOCOL=TCP)(HOST=127.0.0.1)(PORT={port}))\
         (CONNECT_DATA=(SERVICE_NAME=shop)))",
    ] {
        for tool in [IMPORT, "list-tables"] {
            assert_notice_and_error(tool, url, "Instant Client");
        }
    }
}

#[test]
fn sql_server_gives_its_notice_and_a_clear_error() {
    for url in [
        "jdbc:sqlserver://127.0.0.1:{port};databaseName=shop",
        "jdbc:sqlserver://127.0.0.1:{port};databaseName=shop;user=etl;password={password};encrypt=false",
        "jdbc:jtds:sqlserver://127.0.0.1:{port}/shop;user=etl;password={password}",
    ] {
        for tool in [IMPORT, "list-tables"] {
            assert_notice_and_error(tool, url, "--features");
        }
    }
}

#[test]
fn exports_give_the_notice_and_ask_for_an_odbc_driver() {
    for url in [
        "jdbc:oracle:thin:etl/{password}@//127.0.0.1:{port}/shop",
        "jdbc:sqlserver://127.0.0.1:{port};databaseName=shop;user=etl;password={password}",
    ] {
        assert_notice_and_error("export --table t --export-dir out", url, "ODBC");
    }
}
