//! HDFS, the Metastore and HBase, each of which admits only Kerberos principals and encrypts what it sends.

use std::time::Duration;
use std::{process, thread};

use super::harness::*;

/// How long the tickets of the brief principal last.
const BRIEF_LIFE: Duration = Duration::from_secs(20);

fn realm(name: &str) -> String {
    setting(&format!("TEST_KERBEROS_{name}"))
}

/// A machine with the cluster's configuration, and a ticket cache of its own that starts empty.
struct Client(Directory);

impl Client {
    fn new() -> Self {
        Self(Directory::new())
    }

    fn with_ticket() -> Self {
        Self::new().kinit(&realm("PRINCIPAL"), &realm("KEYTAB"))
    }

    fn kinit(self, principal: &str, keytab: &str) -> Self {
        self.call("kinit", &["-k", "-t", keytab, principal]);
        self
    }

    fn file(&self, name: &str) -> String {
        self.0.path(name).to_str().unwrap().into()
    }

    fn environment(&self) -> [(&'static str, String); 2] {
        [("KRB5_CONFIG", realm("KRB5_CONF")), ("KRB5CCNAME", format!("FILE:{}", self.file("cache")))]
    }

    fn call(&self, program: &str, arguments: &[&str]) -> String {
        output_of(process::Command::new(program).args(arguments).envs(self.environment()))
    }

    fn runs(&self, command: Command) -> Command {
        let command = command.env("HADOOP_CONF_DIR", &realm("CONF_DIR")).env("HBASE_CONF_DIR", &realm("CONF_DIR"));
        self.environment().iter().fold(command, |command, (name, value)| command.env(name, value))
    }
}

/// The lines of the data files in these directories, as Hadoop's own client reads them.
fn lines_on_hdfs(directories: &[&str]) -> Vec<String> {
    let patterns = Vec::from_iter(directories.iter().map(|directory| format!("{directory}/[^._]*")));
    let arguments = Vec::from_iter(["-cat"].into_iter().chain(patterns.iter().map(String::as_str)));
    let text = Client::with_ticket().call(&realm("HDFS_DFS"), &arguments);
    sorted(text.lines().map(|line| line.replace('\x01', "|").replace(r"\N", NULL)))
}

fn with_keytab(command: Command) -> Command {
    command.with("--principal", &realm("PRINCIPAL")).with("--keytab", &realm("KEYTAB"))
}

/// Imports into a directory and into a Hive table, and exports both again.
fn assert_reaches_hdfs_and_hive(sign_in: impl Fn(Command) -> Command) {
    let (db, name) = (people(Sqlite), unique_name());
    let (by_service, by_address) = (format!("/tmp/{name}/a"), format!("{}/tmp/{name}/b", realm("HDFS_URL")));
    for target in [&by_service, &by_address] {
        let import = db.import(r"--table people --fields-terminated-by | --null-string \\N --null-non-string \\N");
        sign_in(import.with("--target-dir", target)).succeeds();
    }
    sign_in(db.import("--table people --hive-import").with("--hive-table", &name)).succeeds();
    assert_eq!(lines_on_hdfs(&[&by_service, &by_address, &format!("/warehouse/{name}")]), sorted(PEOPLE.repeat(3)));

    for (flag, source) in [("--export-dir", &by_service), ("--hive-table", &name)] {
        let copy = Database::new(Sqlite, PEOPLE_TABLE);
        sign_in(copy.command("export {connect} --table t").with(flag, source)).succeeds();
        assert_eq!(stored(&copy), PEOPLE);
    }
}

fn assert_reaches_hbase(sign_in: impl Fn(Command) -> Command) {
    let (db, copy, hbase) = (people(Sqlite), Database::new(Sqlite, PEOPLE_TABLE), HBase::secured());
    sign_in(hbase.named_in(db.import("--table people --hbase-create-table"))).succeeds();
    assert_eq!(hbase.cells(), PEOPLE_CELLS);
    sign_in(hbase.named_in(copy.command("export {connect} --table t --hbase-row-key id"))).succeeds();
    assert_eq!(stored(&copy), PEOPLE);
}

#[test]
fn a_ticket_in_the_cache_opens_each_service() {
    let client = Client::with_ticket();
    assert_reaches_hdfs_and_hive(|command| client.runs(command));
    assert_reaches_hbase(|command| client.runs(command));
}

#[test]
fn a_keytab_opens_each_service_and_leaves_the_users_cache_alone() {
    let client = Client::new();
    assert_reaches_hdfs_and_hive(|command| with_keytab(client.runs(command)));
    assert_reaches_hbase(|command| with_keytab(client.runs(command)));
    assert!(client.0.contents().is_empty());
}

#[test]
fn delegation_tokens_open_hdfs_and_the_metastore_without_a_ticket() {
    let client = Client::new();
    let tokens = client.file("tokens");
    client.call(&realm("WRITE_TOKENS"), &[&realm("PRINCIPAL"), &realm("KEYTAB"), &tokens]);
    assert_reaches_hdfs_and_hive(|command| client.runs(command).env("HADOOP_TOKEN_FILE_LOCATION", &tokens));
}

/// An import into each service.
fn each_import(db: &Login) -> [Command; 3] {
    let (import, name) = (db.import("--table t"), unique_name());
    [
        import.clone().with("--target-dir", &format!("/tmp/{name}")),
        import.clone().flags("--hive-import").with("--hive-table", &name),
        import.flags("--column-family f --hbase-create-table").with("--hbase-table", &name),
    ]
}

#[test]
fn without_a_ticket_each_service_is_refused_with_the_remedy() {
    let (db, client) = (sales(), Client::new());
    for import in each_import(&db) {
        let run = client.runs(import).fails(&["Kerberos ticket", "kinit"]);
        assert!(!run.stderr.contains("\tat "), "Java's stack trace is no help");
    }
}

#[test]
fn a_keytab_that_is_missing_or_lacks_the_principal_is_named() {
    let (db, client) = (sales(), Client::new());
    let [import, ..] = each_import(&db).map(|import| client.runs(import).with("--principal", &realm("PRINCIPAL")));
    import.clone().flags("--keytab nosuch.keytab").fails(&["nosuch.keytab"]);
    import.clone().with("--keytab", &realm("BRIEF_KEYTAB")).fails(&[&realm("PRINCIPAL"), "keytab"]);
    import.fails(&["--keytab"]);
}

/// One test, so that there is only one wait.
#[test]
fn a_run_with_a_keytab_outlasts_its_ticket_and_an_expired_ticket_is_named() {
    let (principal, keytab) = (realm("BRIEF_PRINCIPAL"), realm("BRIEF_KEYTAB"));
    let (client, expiring) = (Client::new(), Client::new().kinit(&principal, &keytab));
    let (db, hbase) = (long_table(), HBase::secured());
    let start = |source: &Relay, flags: &str| {
        let import = db.through(source).import("--table t -m 1").flags(flags);
        source.hold_midway(client.runs(import).with("--principal", &principal).with("--keytab", &keytab), 1)
    };
    let (for_hive, for_hbase) = (Relay::to(&db), Relay::to(&db));
    let gateway = Relay::to_address(realm("HBASE_THRIFT"));
    let (name, port) = (&hbase.name, gateway.port());
    let into_hive = start(&for_hive, &format!("--hive-import --hive-table {name}"));
    let into_hbase = start(
        &for_hbase,
        &format!("--hbase-table {name} --column-family f --hbase-create-table --hbase-thrift localhost:{port}"),
    );
    thread::sleep(BRIEF_LIFE + Duration::from_secs(2));

    for_hive.release();
    into_hive.wait().assert_succeeded();
    assert!(lines_on_hdfs(&[&format!("/warehouse/{name}")]) == sorted(stored(&db)));
    // A connection that is open needs no ticket, so this run is made to open another.
    finish_with_a_break(into_hbase, &for_hbase, &gateway).assert_succeeded();
    hbase.assert_mirrors(&db);

    for import in each_import(&db) {
        expiring.runs(import).fails(&["ticket", "expired", "kinit"]);
    }
}
