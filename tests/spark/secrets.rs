//! Passwords and keytabs stay out of Spark.

use std::{fs, process};

use super::harness::*;
use crate::warehouse::harness::output_of;

/// The name and text of each file that Spark has written by now.
fn written_by(spark: &Spark) -> Vec<(String, String)> {
    let files = |top: &'static str| spark.home.data_files(top).into_iter().map(move |file| format!("{top}/{file}"));
    let read = |file: &str| String::from_utf8_lossy(&fs::read(spark.home.path(file)).unwrap_or_default()).into_owned();
    ["events", "work", "tmp"].into_iter().flat_map(files).map(|file| (file.clone(), read(&file))).collect()
}

#[test]
fn on_real_spark_the_password_is_in_no_log_file_argument_or_environment() {
    let (db, hdfs, spark) = (numbered(Postgres, MANY), Hdfs::new(), Spark::real());
    let (relay, password) = (Relay::to(&db), unique_name());
    let reader = db.reader(&password);
    // There are two executors, and the one task needs but one of them.
    db.execute(&format!("ALTER ROLE {} CONNECTION LIMIT 2", reader.user));
    let import = reader.through(&relay).command("import --connect {url}?password={password} --username {user}");
    let import = import.flags("--table t -m 1 --verbose").env("SQARROW_PASSWORD", &password).format(Text);
    let running = relay.hold_midway(spark.runs(hdfs.targeting("out", import)), 1);

    assert_eq!(spark.workers().len(), 1);
    let processes = spark.processes();
    let mut places = written_by(&spark);
    places.extend(processes.iter().map(|process| (process.arguments(), process.arguments() + &process.environment())));
    let staged = hdfs.download().contents().into_iter();
    places.extend(staged.map(|(name, bytes)| (name, String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned())));
    relay.release();
    // This also looks for the password in the output, which has Spark's own log.
    let run = running.wait();
    run.assert_succeeded();
    assert_mentions(&run.stderr, &["SparkContext"]);
    assert_all_end(&processes);
    assert_each_once(&published(&hdfs).table("out", Text), MANY);

    places.extend(written_by(&spark));
    assert_eq!(spark.executors_of_tasks().len(), 1, "the event log is complete");
    assert!(places.iter().any(|(name, text)| name.ends_with("stderr") && text.contains("Running task")));
    let showing = places.iter().filter(|(_, text)| text.contains(&password));
    assert_eq!(Vec::from_iter(showing.map(|(name, _)| name)), [""; 0], "these hold the password");
}

#[test]
fn on_real_spark_workers_reach_a_kerberized_hdfs_with_tokens_alone() {
    let realm = |name: &str| setting(&format!("TEST_KERBEROS_{name}"));
    let (db, dir, target) = (numbered(Postgres, 1000), Directory::new(), format!("/tmp/{}", unique_name()));
    // The workers have no ticket, and no KDC that would take the keytab.
    dir.write("krb5.conf", "[libdefaults]\ndns_lookup_kdc = false\ndns_lookup_realm = false\n");
    let (settings, cache) = (dir.path("krb5.conf"), dir.path("no-cache"));
    let (settings, cache) = (settings.display(), cache.display());
    let spark =
        Spark::real().shipping_script(&format!(r#"KRB5_CONFIG={settings} KRB5CCNAME={cache} exec "$sqarrow" "$@""#));
    spark.set_java_options(&format!("-Djava.security.krb5.conf={}", realm("KRB5_CONF")));
    let import = db.import("--table t --columns id -m 2 --split-strategy even").with("--target-dir", &target);
    let import = import.with("--principal", &realm("PRINCIPAL")).with("--keytab", &realm("KEYTAB"));
    let import = import.env("HADOOP_CONF_DIR", &realm("CONF_DIR")).env("KRB5_CONFIG", &realm("KRB5_CONF"));
    let run = spark.runs(import).succeeds();
    assert_runner(&run, "spark");
    assert!(run.directory.contents().is_empty(), "a ticket cache was left");
    assert_eq!(spark.executors_of_tasks().len(), 2);
    for (name, text) in written_by(&spark) {
        assert!(!name.ends_with(".keytab") && !text.contains(&realm("KEYTAB")), "{name} gives the keytab away");
    }

    let call = |program: &str, arguments: &[&str]| {
        let environment =
            [("KRB5_CONFIG", realm("KRB5_CONF")), ("KRB5CCNAME", dir.url("cache").replace("file://", "FILE:"))];
        output_of(process::Command::new(program).args(arguments).envs(environment))
    };
    call("kinit", &["-k", "-t", &realm("KEYTAB"), &realm("PRINCIPAL")]);
    let ids = call(&realm("HDFS_DFS"), &["-cat", &format!("{target}/part*")]);
    assert_eq!(sorted(ids.lines().map(|id| id.parse::<usize>().unwrap())), Vec::from_iter(1..=1000));
}
