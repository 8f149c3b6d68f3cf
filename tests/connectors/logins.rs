//! The ways to give a password, and the ways that servers check one.

use crate::support::*;

const IMPORT: &str = "import --connect {url} --username {user} --table people --target-dir out";

#[test]
fn a_password_comes_from_a_file_or_the_environment() {
    for engine in SERVERS {
        let db = people(engine);
        let files = Directory::new();
        files.write("bare", &db.password).write("line", format!("{}\n", db.password));
        for command in [
            db.command(IMPORT).with("--password-file", files.path("bare").to_str().unwrap()),
            db.command(IMPORT).with("--password-file", &files.url("line")),
            db.command(IMPORT).env("SQARROW_PASSWORD", &db.password),
            db.command(IMPORT).with("--password", &db.password).env("SQARROW_PASSWORD", "overruled"),
        ] {
            assert_eq!(command.succeeds().lines().len(), 3);
        }
    }
}

#[test]
fn a_password_is_asked_for_on_the_terminal_without_echo() {
    let db = people(Postgres);
    let mut running = db.command(IMPORT).flags("-P").on_terminal().start();
    running.type_line(&db.password);
    let run = running.wait();
    run.assert_succeeded();
    assert_mentions(&run.stdout, &["password"]);
}

#[test]
fn a_missing_password_or_password_file_is_an_error() {
    let db = people(Postgres);
    db.command(IMPORT).fails(&["password"]);
    db.command(IMPORT).flags("--password-file no-such-file").fails(&["no-such-file"]);
}

#[test]
fn a_password_may_hold_any_characters() {
    let password = "p@ss w/örd:%41&#?=";
    for engine in SERVERS {
        let db = people(engine);
        let reader = db.reader(password);
        assert_eq!(reader.import("--table people").succeeds().figure("rows"), 3);

        let encoded: String = password.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let url = reader.url().replace("jdbc:", "").replace("://", &format!("://{}:{encoded}@", reader.user));
        assert_eq!(reader.command("list-tables").with("--connect", &url).succeeds().stdout, "people\n");
    }
}

#[test]
fn a_password_in_the_url_appears_in_no_log_plan_error_report_or_file() {
    for engine in [Postgres, MariaDb] {
        let db = people(engine);
        let in_authority = db.url().replace("jdbc:", "").replace("://", &db.fill("://{user}:{password}@"));
        for url in [in_authority, db.fill("{url}?user={user}&password={password}")] {
            let import = db.command("import --verbose --report report.json").with("--connect", &url);
            // The harness checks the output of every run for the password.
            let run = import.clone().flags("--table people --as-avrodatafile").like_sqoop().succeeds();
            for (name, content) in run.directory.contents() {
                assert!(
                    !String::from_utf8_lossy(&content.unwrap_or_default()).contains(&db.password),
                    "it is in {name}"
                );
            }
            import.clone().flags("--table people --dry-run").succeeds();
            import.flags("--table nosuch").run().assert_failed(&["nosuch"]);
            db.command("list-tables").with("--connect", &url.replacen(':', "x:", 2)).fails(&[]);
        }
    }
}

#[test]
fn a_password_after_a_mistyped_flag_is_not_shown() {
    let db = people(Postgres);
    db.command(IMPORT).flags(&db.fill("--pasword={password}")).fails(&["--password"]);
}

#[test]
fn postgres_may_ask_for_an_md5_or_a_plain_password() {
    let db = people(Postgres);
    // The server picks the method by these names, so the accounts outlive the test.
    for user in ["md5_user", "plain_user"] {
        db.execute(&db.fill(&format!(
            "SET password_encryption = md5;
             DO $$ BEGIN CREATE ROLE {user} LOGIN PASSWORD '{{password}}'; EXCEPTION WHEN duplicate_object THEN END $$;
             GRANT SELECT ON people TO {user}"
        )));
        let login = Login { user: user.into(), ..db.clone() };
        assert_eq!(login.import("--table people").succeeds().figure("rows"), 3);
        Login { password: "not-the-right-one".into(), ..login }.import("--table people").fails(&[user, "password"]);
    }
}

#[test]
fn mysql_takes_a_first_login_and_a_cached_one() {
    let db = people(MySql);
    let reader = db.reader("longer-than-the-twenty-bytes-of-the-nonce");
    for _ in ["by the server's public key", "from its cache"] {
        assert_eq!(reader.import("--table people").succeeds().figure("rows"), 3);
    }
}

#[test]
fn an_account_with_no_password_needs_none() {
    for engine in MYSQL_FAMILY {
        let db = people(engine);
        assert_eq!(db.reader("").command(IMPORT).succeeds().lines().len(), 3);
    }
}
