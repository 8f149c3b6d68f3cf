//! The small tools: listings, `eval`, `inspect`, `help` and `version`.

use crate::support::*;

#[test]
fn list_tables_prints_one_name_a_line() {
    for (engine, expected) in [(Postgres, &["people"][..]), (MariaDb, &["people", "v"]), (MySql, &["people", "v"])] {
        let db = people(engine);
        db.execute("CREATE VIEW v AS SELECT * FROM people");
        assert_eq!(sorted(db.command("list-tables {connect}").like_sqoop().succeeds().stdout.lines()), expected);
    }
}

#[test]
fn list_tables_leaves_out_sqlites_own() {
    let db = Database::new(Sqlite, "CREATE TABLE t (id integer PRIMARY KEY AUTOINCREMENT); ANALYZE");
    assert_eq!(db.command("list-tables {connect}").succeeds().stdout, "t\n");
}

#[test]
fn list_databases_prints_one_name_a_line_and_needs_no_database_on_mysql() {
    for engine in SERVERS {
        let db = Database::new(engine, "");
        let login = Login { database: if engine == Postgres { "postgres" } else { "" }.into(), ..db.clone() };
        assert!(login.command("list-databases {connect}").succeeds().stdout.lines().any(|name| name == db.database));
    }
}

#[test]
fn eval_prints_a_ruled_table_and_never_cuts_a_value() {
    for engine in ENGINES {
        let query = "SELECT id, qty, 'a value of more than twenty characters' AS note FROM people WHERE id = 2";
        let run = people(engine).command("eval {connect}").with("--query", query).succeeds();
        let cells = |line: &str| Vec::from_iter(line.split('|').map(str::trim)).join("|");
        let lines = Vec::from_iter(
            run.stdout.lines().map(|line| if line.starts_with("---") { "-".into() } else { cells(line) }),
        );
        assert_eq!(lines, ["-", "|id|qty|note|", "-", "|2|(null)|a value of more than twenty characters|", "-"]);
    }
}

#[test]
fn eval_commits_a_change_and_logs_the_count() {
    for engine in ENGINES {
        let db = people(engine);
        let run = db.command("eval {connect} -e 'UPDATE people SET qty = 10 WHERE id < 3'").like_sqoop().succeeds();
        assert_mentions(&run.stderr, &["2 row(s) updated."]);
        assert_eq!(db.value("SELECT sum(qty) FROM people"), "50");
        db.command("eval {connect} -e 'DROP TABLE people'").succeeds();
        db.command("eval {connect} -e 'SELECT * FROM people'").fails(&["people"]);
    }
    people(Sqlite).command("eval {connect}").fails(&["--query"]);
}

fn inspect(dir: &Directory, path: &str) -> Command {
    sqarrow("inspect").flags(path).within(dir)
}

#[test]
fn inspect_shows_the_schema_the_row_count_the_files_and_the_first_rows() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t AS SELECT n AS id, 'row' || n || '.' AS label, n % 2 AS odd FROM generate_series(1, 777) AS n",
    );
    for flags in [
        "--as-parquetfile",
        "--as-avrodatafile",
        "--as-csv",
        "",
        "--compression-codec bzip2",
        "--as-parquetfile --partition-by odd",
    ] {
        let import = db.import("--table t --split-by id -m 2").flags(flags).succeeds();
        let shown = inspect(&import.directory, "out").succeeds().stdout;
        assert_mentions(&shown, &["label", "odd", "int", "777", "part-m-00000", "row2."]);
        assert!(!shown.contains("row700."), "only the first rows are shown");
    }
}

#[test]
fn inspect_reads_one_file_and_a_directory_with_no_manifest() {
    let db = numbered(Sqlite, 777);
    for (format, file) in [(Parquet, "out/part-m-00000.parquet"), (Avro, "out/part-m-00000.avro")] {
        let dir = db.import("--table t").format(format).succeeds().directory;
        std::fs::remove_file(dir.path("out").join(MANIFEST)).unwrap();
        for path in ["out", file] {
            assert_mentions(&inspect(&dir, path).succeeds().stdout, &["pad", "777"]);
        }
    }
}

#[test]
fn inspect_shows_text_that_sqoop_wrote() {
    let dir = Directory::new();
    dir.write("out/part-m-00000", "1,ann\n2,bob\n").write("out/_SUCCESS", "");
    assert_mentions(&inspect(&dir, "out").succeeds().stdout, &["ann", "bob"]);
}

#[test]
fn inspect_names_what_it_cannot_read() {
    let dir = Directory::new();
    dir.write("broken.parquet", "PAR1 and then nothing").write("broken.avro", "Obj\x01\x7f");
    for path in ["missing", "broken.parquet", "broken.avro"] {
        inspect(&dir, path).fails(&[path]);
    }
    inspect(&dir, "").fails(&["path"]);
}

#[test]
fn help_lists_the_tools_and_each_tools_flags() {
    for arguments in ["help", "--help"] {
        let tools = ["import", "import-all-tables", "list-tables", "list-databases", "eval", "inspect", "version"];
        assert_mentions(&sqarrow(arguments).succeeds().stdout, &tools);
    }
    for arguments in ["help import", "import --help"] {
        let flags = ["--connect", "--split-by", "--as-parquetfile", "--transform", "--partition-by", "--memory-limit"];
        assert_mentions(&sqarrow(arguments).succeeds().stdout, &flags);
    }
    assert!(!sqarrow("help eval").succeeds().stdout.contains("--split-by"));
    sqarrow("help nosuch").fails(&["nosuch"]);
}

#[test]
fn no_arguments_fail_and_point_to_the_help() {
    let run = sqarrow("").run();
    assert_eq!(run.status, Some(64));
    assert_mentions(&(run.stdout + &run.stderr), &["help"]);
}

#[test]
fn version_names_sqarrow_and_as_sqoop_the_sqoop_it_stands_for() {
    let ours = format!("sqarrow {}", env!("CARGO_PKG_VERSION"));
    for arguments in ["version", "--version"] {
        assert_mentions(&sqarrow(arguments).succeeds().stdout, &[&ours]);
    }
    let as_sqoop = sqarrow("version").like_sqoop().succeeds().stdout;
    assert_eq!(as_sqoop.lines().next(), Some("Sqoop 1.4.7"));
    assert_mentions(&as_sqoop, &[&ours]);
}
