//! Each mode and each kind of file, judged by what the server says of the connection.

use std::fs;

use super::*;

/// A command that prints the server's name for the connection's cipher, if it has one.
fn probe(login: &Login) -> Command {
    let sql = match login.engine {
        Postgres => "SELECT cipher FROM pg_stat_ssl WHERE pid = pg_backend_pid()",
        _ => "SHOW SESSION STATUS LIKE 'Ssl_cipher'",
    };
    login.command("eval {connect}").with("--query", sql)
}

#[track_caller]
fn is_encrypted(probe: Command) -> bool {
    let shown = probe.succeeds().stdout;
    assert_mentions(&shown, &["cipher"]);
    shown.contains("SHA")
}

/// It must be a usage error, which is not tried again.
#[track_caller]
fn assert_refused(probe: Command, facts: &[&str]) {
    let run = probe.fails(facts);
    assert_eq!((run.status, run.warning_text()), (Some(64), String::new()));
}

#[test]
fn each_mode_in_either_spelling_encrypts_or_does_not() {
    for engine in SERVERS {
        for (parameters, expected) in [
            ("", true),
            ("sslmode=disable", false),
            ("sslmode=prefer", true),
            ("sslmode=require", true),
            ("sslmode=verify-ca&sslrootcert=@ca.crt", true),
            ("sslmode=verify-full&sslrootcert=@ca.crt", true),
            ("sslMode=DISABLED", false),
            ("sslMode=PREFERRED", true),
            ("sslMode=REQUIRED", true),
            ("sslMode=trust", true),
            ("ssl-mode=VERIFY_CA&ssl-ca=@ca.crt", true),
            ("sslMode=VERIFY_IDENTITY&serverSslCert=@ca.crt", true),
        ] {
            assert_eq!(is_encrypted(probe(&account(&tls_server(engine), "tester", parameters))), expected);
        }
    }
}

#[test]
fn the_older_switches_libpqs_urls_and_a_file_of_parameters_work() {
    for (engine, parameters, expected) in [
        (Postgres, "ssl=true&sslrootcert=@ca.crt", true),
        (Postgres, "ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory", true),
        (MariaDb, "useSSL=false", false),
        (MariaDb, "useSSL=true&trustServerCertificate=true", true),
        (MySql, "useSSL=true&requireSSL=true&verifyServerCertificate=false", true),
        (MySql, "useSSL=true&verifyServerCertificate=true&ssl-ca=@ca.crt", true),
    ] {
        assert_eq!(is_encrypted(probe(&account(&tls_server(engine), "tester", parameters))), expected);
    }
    for engine in SERVERS {
        let login = account(&tls_server(engine), "tester", "sslmode=verify-full&sslrootcert=@other-ca.crt");
        let url = login.url().replace("jdbc:", "").replace("://", &login.fill("://{user}:{password}@"));
        assert_refused(login.command("list-tables").with("--connect", &url), &["certificate"]);

        let dir = Directory::new();
        dir.write("tls.properties", login.parameters.replace('&', "\n"));
        let from_file = probe(&login.with_parameters("")).flags("--connection-param-file tls.properties");
        assert_refused(from_file.within(&dir), &["certificate"]);
    }
}

#[test]
fn an_account_that_demands_tls_refuses_a_plain_connection() {
    for engine in SERVERS {
        let login = account(&tls_server(engine), "encrypted", "");
        assert!(is_encrypted(probe(&login)));
        assert_refused(probe(&login.with_parameters("sslmode=disable")), &["encrypted"]);
    }
    let allowing = |user| is_encrypted(probe(&account(&tls_server(Postgres), user, "sslmode=allow")));
    assert_eq!(["tester", "encrypted"].map(allowing), [false, true]);
}

#[test]
fn a_certificate_from_another_authority_is_refused() {
    for engine in SERVERS {
        for parameters in [
            "sslmode=verify-ca&sslrootcert=@other-ca.crt",
            "sslmode=verify-full&sslrootcert=@other-ca.crt",
            "sslmode=require&sslrootcert=@other-ca.crt",
            "sslMode=VERIFY_IDENTITY",
            "sslMode=VERIFY_CA",
            if engine == Postgres { "ssl=true" } else { "useSSL=true&verifyServerCertificate=true" },
        ] {
            assert_refused(probe(&account(&tls_server(engine), "tester", parameters)), &["certificate", "sslrootcert"]);
        }
    }
}

#[test]
fn only_full_verification_checks_the_hosts_name() {
    for engine in SERVERS {
        let by_address = |mode: &str| {
            probe(&tls_server(engine).with_parameters(&format!("sslmode={mode}&sslrootcert={}", file("ca.crt"))))
        };
        assert!(is_encrypted(by_address("verify-ca")));
        assert_refused(by_address("verify-full"), &["127.0.0.1", "localhost"]);
        assert_refused(by_address("VERIFY_IDENTITY"), &["127.0.0.1", "localhost"]);
    }
}

#[test]
fn nothing_is_downgraded_in_silence() {
    // The usual PostgreSQL and MariaDB have no TLS.
    for (engine, switch) in [(Postgres, "ssl=true"), (MariaDb, "useSSL=true"), (MariaDb, "requireSSL=true")] {
        let db = people(engine);
        for parameters in
            [switch, "sslmode=require", "sslmode=verify-ca&sslrootcert=@ca.crt", "sslMode=VERIFY_IDENTITY"]
        {
            assert_refused(probe(&account(&db, &db.user, parameters)), &["no TLS"]);
        }
        let run = db.with_parameters("sslmode=prefer").import("--table people --split-by id -m 3").succeeds();
        assert_eq!(run.stderr.matches("no TLS").count(), 1);
    }
    probe(&account(&tls_server(MariaDb), "tester", "sslMode=PREFERRED&tlsVersions=TLSv1.3")).fails(&["TLS"]);
}

#[test]
fn authorities_come_in_each_kind_of_file() {
    let bundle = Directory::new();
    bundle.write("both.pem", ["other-ca.crt", "ca.crt"].map(|name| fs::read(file(name)).unwrap()).concat());
    for (engine, parameters) in [
        (Postgres, "sslrootcert=@ca.der"),
        (Postgres, &format!("sslrootcert={}", bundle.path("both.pem").display())),
        (MySql, "trustCertificateKeyStoreUrl=file:@trust.jks&trustCertificateKeyStorePassword={store}"),
        (MySql, "trustCertificateKeyStoreUrl=file://@trust.p12&trustCertificateKeyStorePassword={store}"),
        (MariaDb, "trustCertificateKeyStoreUrl=file:@trust.jks&trustCertificateKeyStoreType=JKS"),
    ] {
        let login = account(&tls_server(engine), "encrypted", &format!("sslmode=verify-full&{parameters}"));
        assert!(is_encrypted(probe(&login)));
    }
}

#[test]
fn client_certificates_come_in_each_kind_of_file() {
    for engine in SERVERS {
        for parameters in [
            "sslcert=@client.crt&sslkey=@client.key",
            "sslcert=@client-ec.crt&sslkey=@client-ec.key",
            "ssl-cert=@client.crt&ssl-key=@client-pkcs1.key",
            "sslcert=@client.der&sslkey=@client.pk8",
            "sslkey=@client-openssl.p12&sslpassword={store}",
            "clientCertificateKeyStoreUrl=file:@client.p12&clientCertificateKeyStorePassword={store}",
            "clientCertificateKeyStoreUrl=file:@client.jks&clientCertificateKeyStorePassword={store}",
        ] {
            let parameters = format!("sslmode=verify-full&sslrootcert=@ca.crt&{parameters}");
            assert!(is_encrypted(probe(&account(&tls_server(engine), "certified", &parameters))));
        }
    }
}

#[test]
fn a_client_certificate_may_have_no_extensions() {
    for engine in SERVERS {
        let parameters = "sslcert=@client-bare.crt&sslkey=@client-bare.key";
        assert!(is_encrypted(probe(&account(&tls_server(engine), "certified", parameters))));
    }
}

#[test]
fn a_client_with_no_certificate_or_a_strangers_is_refused() {
    for engine in SERVERS {
        let login = |parameters| account(&tls_server(engine), "certified", parameters);
        assert_refused(probe(&login("sslmode=require")), &[if engine == Postgres { "certificate" } else { "denied" }]);
        assert_refused(probe(&login("sslcert=@stranger.crt&sslkey=@stranger.key")), &["certificate"]);
    }
}

#[test]
fn a_file_that_cannot_be_used_is_named() {
    for (parameters, facts) in [
        ("sslrootcert=@missing.crt", &["missing.crt"][..]),
        ("sslrootcert=@client.key", &["client.key", "no certificate"]),
        ("trustCertificateKeyStoreUrl=file:@trust.jks&trustCertificateKeyStorePassword=x", &["trust.jks", "password"]),
        ("sslkey=@client.p12&sslpassword=wrong", &["client.p12", "password"]),
        ("sslkey=@client.jks&sslpassword=wrong", &["client.jks", "password"]),
        ("sslcert=@client.crt&sslkey=@client-encrypted.key", &["client-encrypted.key", "decrypt"]),
        ("sslcert=@client.crt&sslkey=@stranger.key", &["certificate", "key"]),
    ] {
        assert_refused(probe(&account(&tls_server(Postgres), "tester", parameters)), facts);
    }
}

#[test]
fn postgres_takes_libpqs_variables_and_files() {
    let login = account(&tls_server(Postgres), "certified", "");
    let by_variables = probe(&login).env("PGSSLMODE", "verify-full").env("PGSSLROOTCERT", &file("ca.crt"));
    let by_variables = by_variables.env("PGSSLCERT", &file("client.crt")).env("PGSSLKEY", &file("client.key"));
    assert!(is_encrypted(by_variables.clone()));
    assert_refused(by_variables.env("PGSSLROOTCERT", &file("other-ca.crt")), &["certificate"]);

    let home = Directory::new();
    let install = |name, source| home.write(&format!(".postgresql/{name}"), fs::read(file(source)).unwrap());
    install("root.crt", "ca.crt");
    install("postgresql.crt", "client.crt");
    install("postgresql.key", "client.key");
    assert!(is_encrypted(probe(&login.with_parameters("sslmode=verify-full")).within(&home)));
    install("root.crt", "other-ca.crt");
    assert_refused(probe(&login.with_parameters("sslmode=require")).within(&home), &["certificate"]);
}

#[test]
fn a_protection_that_sqarrow_lacks_is_refused() {
    for (engine, name, value) in [
        (Postgres, "sslmode", "verify"),
        (Postgres, "sslcrl", "revoked.crl"),
        (Postgres, "channel_binding", "require"),
        (Postgres, "gssEncMode", "require"),
        (Postgres, "sslfactory", "com.example.Factory"),
        (Postgres, "sslhostnameverifier", "com.example.Verifier"),
        (MySql, "tlsCiphersuites", "TLS_AES_256_GCM_SHA384"),
        (MariaDb, "enabledSslCipherSuites", "TLS_AES_256_GCM_SHA384"),
    ] {
        assert_refused(probe(&tls_server(engine).with_parameters(&format!("{name}={value}"))), &[name]);
    }
}

#[test]
fn megabytes_are_imported_and_exported_over_tls() {
    for engine in SERVERS {
        let pad = if engine == Postgres { "md5(n::text)" } else { "sha2(n, 256)" };
        let setup = format!(
            "CREATE TABLE t (id int PRIMARY KEY, pad text); CREATE TABLE copy (id int PRIMARY KEY, pad text);
             INSERT INTO t SELECT n, repeat({pad}, 1 + n % 900) FROM {}",
            engine.series(600)
        );
        let db = Database::on_server(tls_server(engine), unique_name(), "", &setup);
        let parameters = "sslmode=verify-full&sslrootcert=@ca.crt&sslcert=@client.crt&sslkey=@client.key";
        let login = account(&db, "certified", parameters);
        let run = login.import("--table t --split-by id -m 3").format(Text).succeeds();
        assert!(run.table().lines() == sorted(db.lines("SELECT * FROM t")), "the rows differ");
        for route in ["--no-direct", "--direct"] {
            let export = login.command("export {connect} --table copy --export-dir out -m 2").flags(route);
            export.within(&run.directory).succeeds();
            assert_eq!(db.value("SELECT count(*) FROM t JOIN copy ON t.id = copy.id AND t.pad = copy.pad"), "600");
            db.execute("TRUNCATE TABLE copy");
        }
    }
}

#[test]
fn a_signal_cancels_the_query_over_tls_too() {
    for (engine, sleep, sleepers) in [
        (Postgres, "pg_sleep(600)::text", "pg_stat_activity WHERE datname = '{}' AND wait_event = 'PgSleep'"),
        (MySql, "sleep(600)", "information_schema.processlist WHERE db = '{}' AND state = 'User sleep'"),
    ] {
        let db = Database::on_server(tls_server(engine), unique_name(), "", "SELECT 1");
        let sleepers = format!("SELECT count(*) FROM {}", sleepers.replace("{}", &db.database));
        let login = account(&db, "certified", "sslrootcert=@ca.crt&sslcert=@client.crt&sslkey=@client.key");
        let running = login.import("").with("--query", &format!("SELECT {sleep} AS slept")).start();
        wait_until("the query runs", || db.value(&sleepers) == "1");
        running.signal("TERM");
        assert_eq!(running.wait().status, Some(143));
        wait_until("the query ends", || db.value(&sleepers) == "0");
    }
}
