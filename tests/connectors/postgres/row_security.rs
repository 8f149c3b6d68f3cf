//! Policies that hide rows.

use super::*;

const FEW: &str = "ALTER TABLE people ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON people USING (id = 1)";

#[test]
fn hidden_rows_fail_the_run_unless_that_loss_is_allowed() {
    let db = people(Postgres);
    let reader = db.reader("reading-only");
    db.execute(FEW);
    for command in [ALL_TABLES, "import {connect} --table people --warehouse-dir wh"] {
        reader.command(command).fails(&["`people` has row security", "--allow-loss row_security"]);
        reader.command(command).like_sqoop().fails(&["`people` has row security"]);
        let run = reader.command(command).flags("--allow-loss row_security").succeeds();
        assert_eq!(run.directory.lines("wh/people"), ["1,ann,10"]);
        assert_mentions(&run.warning_text(), &["row security"]);
        assert!(!db.command(command).succeeds().stderr.contains("row security"));
    }
    let run = reader.import("--table people --allow-loss row_security").succeeds();
    assert_eq!(run.warnings(), ["row_security people 1"]);
}

#[test]
fn hidden_rows_are_found_under_views_queries_functions_and_lookups() {
    let db = people(Postgres);
    db.execute(
        "CREATE VIEW as_owner AS SELECT id FROM people;
         CREATE VIEW as_reader WITH (security_invoker) AS SELECT id FROM people;
         CREATE FUNCTION ids() RETURNS SETOF int LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT id FROM people; END'",
    );
    let reader = db.reader("reading-only");
    db.execute(FEW);
    let run = reader.import("--table as_owner").succeeds();
    assert_eq!((run.lines().len(), run.warnings().len()), (3, 0));
    for source in [
        "--table as_reader",
        "--query 'SELECT id FROM people WHERE $CONDITIONS'",
        "--query 'SELECT * FROM ids()'",
        "--table as_owner --lookup p=table:people --transform 'SELECT id FROM source JOIN p USING (id)'",
    ] {
        reader.import(source).fails(&["row security", "--allow-loss row_security"]);
        let run = reader.import(source).flags("--allow-loss row_security").succeeds();
        assert_eq!(run.lines(), ["1"], "{source}");
        assert_mentions(&run.warning_text(), &["row security"]);
    }
}

#[test]
fn a_policy_that_plainly_allows_all_rows_is_no_loss() {
    let db = people(Postgres);
    let reader = db.reader("reading-only");
    db.execute(&format!("{FEW}; CREATE POLICY writes ON people FOR UPDATE USING (true)"));
    db.execute("CREATE POLICY others ON people TO pg_monitor USING (true)");
    reader.import("--table people").fails(&["row security"]);
    db.execute(&format!("CREATE POLICY etl ON people FOR SELECT TO {} USING (true)", reader.user));
    for source in ["--table people", "--query 'SELECT * FROM people'"] {
        let run = reader.import(source).succeeds();
        assert_eq!((run.lines().len(), run.warnings().len()), (3, 0));
    }
    db.execute("CREATE POLICY limited ON people AS RESTRICTIVE USING (id < 3)");
    reader.import("--table people").fails(&["row security"]);
}

#[cfg(feature = "odbc")]
#[test]
fn hidden_rows_fail_a_run_through_odbc() {
    let db = people(Postgres);
    let reader = db.reader("reading-only");
    db.execute(FEW);
    let import = sqarrow("import --table people --target-dir out").with("--connect", &through_odbc(&reader));
    import.clone().fails(&["row security"]);
    assert_eq!(import.flags("--allow-loss row_security").succeeds().lines(), ["1,ann,10"]);

    db.execute(
        "CREATE FUNCTION ids() RETURNS SETOF int LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT id FROM people; END'",
    );
    let import =
        sqarrow("import --query 'SELECT * FROM ids()' --target-dir out").with("--connect", &through_odbc(&reader));
    import.clone().fails(&["row-level security", "--allow-loss row_security"]);
    assert_eq!(import.flags("--allow-loss row_security").succeeds().lines(), ["1"]);
}

#[test]
fn an_account_that_may_read_some_columns_gets_no_file_without_the_others() {
    let db = people(Postgres);
    db.execute("CREATE VIEW v AS SELECT * FROM people");
    let reader = db.reader("reading-only");
    db.execute(&format!(
        "REVOKE SELECT ON people, v FROM {0}; GRANT SELECT (id, qty) ON people, v TO {0}",
        reader.user
    ));
    reader.command(ALL_TABLES).fails(&["people", "--columns"]);
    for table in ["people", "v"] {
        reader.import("").with("--table", table).fails(&["--columns"]);
        assert_eq!(reader.import("--columns id").with("--table", table).succeeds().lines(), ["1", "2", "3"]);
    }
}
