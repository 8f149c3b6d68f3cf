//! TLS to the databases, and passwords from stores. `tests/servers/tls.sh` makes the files, and says what they are.

mod passwords;
mod tls;

use crate::support::*;

/// Of every key store, and of the credential store `locked.jceks`.
const STORE_PASSWORD: &str = "store-secret-7391";

/// A certificate, a key or a store.
fn file(name: &str) -> String {
    format!("{}/{name}", setting("TEST_TLS_FILES"))
}

/// The usual account on the server that offers TLS.
fn tls_server(engine: Engine) -> Login {
    match engine {
        Postgres => Login::from_setting(engine, "TEST_TLS_POSTGRES_URL", "postgres"),
        MariaDb => Login::from_setting(engine, "TEST_TLS_MYSQL_URL", "mysql"),
        _ => Login::from_setting(engine, "TEST_TLS_MYSQL8_URL", "mysql"),
    }
}

/// By the name in the server's certificate. In the parameters, `@` stands for the directory of the files and `{store}`
/// for their password.
fn account(server: &Login, user: &str, parameters: &str) -> Login {
    let parameters = parameters.replace('@', &file("")).replace("{store}", STORE_PASSWORD);
    Login { host: "localhost".into(), user: user.into(), parameters, ..server.clone() }
}

/// Looks in what was printed, in the report, and in every file.
#[track_caller]
fn assert_hides(run: &Run, secret: &str) {
    let files = run.directory.contents().into_values().flatten().map(|bytes| String::from_utf8_lossy(&bytes).into());
    for text in files.chain([run.stdout.clone(), run.stderr.clone(), run.report.to_string()]) {
        assert!(!text.contains(secret), "a secret was shown");
    }
}
