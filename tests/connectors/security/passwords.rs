//! `~/.pgpass`, `--password-alias`, and keeping every kind of password out of the output.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process;

use super::*;

const LIST: &str = "list-tables --connect {url} --username {user} --verbose";
const PROVIDERS: &str = "hadoop.security.credential.provider.path";
/// What `shop.password` stands for in `shop.jceks` and `locked.jceks`. In `stale.jceks` it is another.
const ALIAS_PASSWORD: &str = "alias sécret:5208";

fn write_with_mode(home: &Directory, name: &str, content: &str, mode: u32) {
    fs::set_permissions(home.write(name, content).path(name), Permissions::from_mode(mode)).unwrap();
}

fn by_alias(login: &Login, providers: &str, alias: &str) -> Command {
    let providers = providers.replace("/@", &file(""));
    login.command(LIST).generic(&format!("-D {PROVIDERS}={providers}")).with("--password-alias", alias)
}

#[test]
fn pgpass_gives_the_password_of_the_first_line_that_matches() {
    let (db, home) = (people(Postgres), Directory::new());
    let reader = db.reader(r"colon:and\backslash");
    let Login { host, port, user, database, .. } = &reader;
    let lines = format!(
        "# a note\n{host}:1:*:*:no\n*:*:other:*:no\n*:*:*:other:no\n\
         {host}:{port}:{database}:{user}:colon\\:and\\\\backslash\n*:*:*:*:no\n"
    );
    let list = reader.command(LIST).within(&home);
    write_with_mode(&home, ".pgpass", &lines, 0o600);
    assert_eq!(list.clone().succeeds().stdout, "people\n");
    list.clone().env("PGPASSWORD", "overrules").fails(&["password"]);
    list.clone().env("PGPASSWORD", "overruled").env("SQARROW_PASSWORD", &reader.password).succeeds();

    write_with_mode(&home, ".pgpass", &lines, 0o640);
    assert_mentions(&list.clone().fails(&["password"]).warning_text(), &[".pgpass", "chmod"]);
    list.clone().env("PGPASSWORD", &reader.password).succeeds();
    write_with_mode(&home, "elsewhere", &lines, 0o400);
    list.env("PGPASSFILE", "elsewhere").succeeds();
    reader.with_parameters("passfile=elsewhere").command(LIST).within(&home).succeeds();
}

#[test]
fn an_alias_comes_from_the_first_store_that_has_it() {
    for engine in [Postgres, MySql] {
        let db = people(engine);
        let reader = db.reader(ALIAS_PASSWORD);
        for (providers, alias) in [
            ("jceks://file/@shop.jceks", "shop.password"),
            ("localjceks://file/@shop.jceks", "Shop.Password"),
            ("jceks://file/@shop.jceks,jceks://file/@stale.jceks", "shop.password"),
        ] {
            assert_eq!(by_alias(&reader, providers, alias).succeeds().stdout, "people\n");
        }
        let run = by_alias(&reader, "jceks://file/@stale.jceks,jceks://file/@shop.jceks", "shop.password");
        assert_hides(&run.fails(&["password"]), "not-this-password");
    }
    let db = people(Postgres);
    let other = db.reader("not-this-password");
    by_alias(&other, "jceks://file/@stale.jceks,jceks://file/@shop.jceks", "other.password").succeeds();
}

#[test]
fn a_stores_own_password_comes_from_the_environment_or_a_file() {
    let (db, conf) = (people(Postgres), Directory::new());
    let list = by_alias(&db.reader(ALIAS_PASSWORD), "jceks://file/@locked.jceks", "shop.password");
    list.clone().fails(&["locked.jceks", "HADOOP_CREDSTORE_PASSWORD"]);
    let run = list.clone().env("HADOOP_CREDSTORE_PASSWORD", "mistyped-secret").fails(&["locked.jceks", "password"]);
    assert_hides(&run, "mistyped-secret");
    assert_hides(&list.clone().env("HADOOP_CREDSTORE_PASSWORD", STORE_PASSWORD).succeeds(), STORE_PASSWORD);

    let named = ("hadoop.security.credstore.java-keystore-provider.password-file", "store.password");
    conf.write("core-site.xml", configuration(&[named])).write("store.password", format!("{STORE_PASSWORD}\n"));
    assert_hides(&list.env("HADOOP_CONF_DIR", conf.path("").to_str().unwrap()).succeeds(), STORE_PASSWORD);
}

#[test]
fn a_missing_alias_or_a_damaged_store_is_named() {
    let (db, dir) = (people(Postgres), Directory::new());
    db.command(LIST).flags("--password-alias shop.password").fails(&[PROVIDERS]);
    by_alias(&db, "jceks://file/@shop.jceks", "shop.pasword").fails(&["shop.pasword", "shop.password"]);
    by_alias(&db, "jceks://file/@missing.jceks", "shop.password").fails(&["missing.jceks"]);
    let whole = fs::read(file("shop.jceks")).unwrap();
    let mut changed = whole.clone();
    changed[whole.len() / 2] ^= 1;
    for content in [&whole[..0], &whole[..whole.len() / 2], &changed, b"shop.password=plain"] {
        let store = dir.write("bad.jceks", content).path("bad.jceks");
        by_alias(&db, &format!("jceks://file{}", store.display()), "shop.password").fails(&["bad.jceks"]);
    }
}

#[test]
fn an_alias_comes_from_a_store_on_hdfs() {
    let (db, hdfs) = (people(Postgres), Hdfs::new());
    let (reader, path) = (db.reader("kept-on-hdfs"), hdfs.path("db.jceks"));
    let with_address = hdfs.url("db.jceks").replace("hdfs://", "jceks://hdfs@");
    let mut create = process::Command::new(file("hadoop-credential"));
    create.args(["create", "db", "-value", &reader.password, "-provider", &with_address]);
    let created = create.env("HADOOP_USER_NAME", &hdfs.user).output().unwrap();
    assert!(created.status.success(), "{created:?}");
    for provider in [with_address, format!("jceks://hdfs{path}"), format!("jceks://hdfs@testns{path}")] {
        let list = hdfs.signed_in(by_alias(&reader, &provider, "db"));
        assert_eq!(list.env("HADOOP_CONF_DIR", &setting("TEST_HADOOP_CONF_DIR")).succeeds().stdout, "people\n");
    }
}

#[test]
fn the_passwords_of_key_stores_appear_in_no_log_error_report_or_file() {
    for (engine, parameters) in [
        (Postgres, "sslkey=@client.p12&sslpassword={store}"),
        (
            MySql,
            "clientCertificateKeyStoreUrl=file:@client.jks&clientCertificateKeyStorePassword={store}\
             &trustCertificateKeyStoreUrl=file:@trust.p12&trustCertificateKeyStorePassword={store}",
        ),
    ] {
        let setup = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)";
        let db = Database::on_server(tls_server(engine), unique_name(), "", setup);
        let login = account(&db, "certified", parameters);
        let mistyped = login.with_parameters(&login.parameters.replace(STORE_PASSWORD, &format!("{STORE_PASSWORD}x")));
        // The harness looks for the password of the database.
        for run in [
            login.import("--table t --verbose --incremental append --check-column id").succeeds(),
            login.import("--table t --verbose --as-avrodatafile").like_sqoop().succeeds(),
            login.import("--table t --verbose --dry-run").succeeds(),
            login.import("--table nosuch --verbose --log-format json").run(),
            mistyped.import("--table t --verbose").fails(&["password"]),
            login.with_parameters(&format!("{}&sslcrl=x", login.parameters)).import("--table t").fails(&["sslcrl"]),
            login.command("job --create nightly -- import --connect {url} --username {user} --table t").run(),
        ] {
            assert_hides(&run, STORE_PASSWORD);
        }
    }
}
