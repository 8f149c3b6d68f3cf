//! The keytab stays out of Spark, and workers do without it.

use std::process;

use super::harness::*;
use crate::sink::warehouse::harness::output_of;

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
    for (name, text) in spark.written() {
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
