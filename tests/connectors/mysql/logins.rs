//! Ways to log in, and servers that are not what they say.

use std::io::{BufRead, BufReader};
use std::process::{self, Stdio};

use super::*;

const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)";
const PASSWORD: &str = "sécret-4417";

/// The account is named as the database is, and goes with it.
fn account(db: &Login, identified: &str) -> Login {
    let name = &db.database;
    db.execute(&format!("CREATE USER {name} IDENTIFIED WITH {identified}; GRANT SELECT ON {name}.* TO {name}"));
    Login { user: name.clone(), password: PASSWORD.into(), ..db.clone() }
}

fn on_socket(db: &Login, login: &Login) -> Login {
    let parameters = format!("socket={}", db.value("SELECT @@socket"));
    Login { host: "localhost".into(), parameters, ..login.clone() }
}

#[track_caller]
fn assert_reads(login: &Login) {
    assert_eq!(login.import("--table t -m 2").succeeds().lines(), ["1", "2"]);
}

#[test]
fn sha256_password_works_with_tls_and_without() {
    let server = Login::from_setting(MySql, "TEST_TLS_MYSQL8_URL", "mysql");
    let db = Database::on_server(server, unique_name(), "", TABLE);
    let login = account(&db, &format!("sha256_password BY '{PASSWORD}'"));
    for mode in ["sslMode=REQUIRED", "sslMode=DISABLED"] {
        assert_reads(&login.with_parameters(mode));
        Login { password: "wrong-one".into(), ..login.with_parameters(mode) }.import("--table t").fails(&["1045"]);
    }
}

#[test]
fn both_sha2_logins_work_on_a_unix_socket() {
    for plugin in ["caching_sha2_password", "sha256_password"] {
        let db = Newest.with(TABLE);
        let login = account(&db, &format!("{plugin} BY '{PASSWORD}'"));
        assert_reads(&on_socket(&db, &login));
    }
}

#[test]
fn a_password_goes_in_clear_only_over_tls_or_a_socket() {
    let db = Oldest.with(TABLE);
    let login = account(&db, &format!("cleartext_plugin_server AS '{PASSWORD}'"));
    login.import("--table t").fails(&["mysql_clear_password", "TLS"]);
    assert_reads(&on_socket(&db, &login));

    // That server's own TLS is too old, so a proxy offers it.
    let mut proxy = process::Command::new(setting("TEST_PYTHON"))
        .arg(in_project("tests/connectors/mysql/tls_proxy.py"))
        .args([db.port.to_string(), setting("TEST_TLS_FILES")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let port = BufReader::new(proxy.stdout.take().unwrap()).lines().next().unwrap().unwrap().parse().unwrap();
    assert_reads(&Login { port, ..login });
    proxy.wait().unwrap();
}

#[test]
fn mariadb_is_known_under_another_name() {
    let db = Hosted.with(TABLE);
    assert!(!db.value("SELECT version()").contains("MariaDB"));
    assert_reads(&db);
    db.export(&input("3\n"), "").loads(1);
}
