//! A run under Hadoop's own ResourceManager and NodeManager.

use std::fs;

use super::harness::*;

#[test]
fn on_real_spark_under_yarn_workers_run_in_containers_as_the_submitters_user() {
    let (db, hdfs, seen) = (numbered(Postgres, 1000), Hdfs::new(), Directory::new());
    let script = format!(r#"touch "{}/$CONTAINER_ID"; exec "$sqarrow" "$@""#, seen.path("").display());
    let (spark, cluster) = (Spark::real().on("yarn").shipping_script(&script), setting("TEST_YARN_CONF_DIR"));
    for file in ["spark-defaults.conf", "spark-env.sh"] {
        spark.add(&format!("conf/{file}"), &fs::read_to_string(format!("{cluster}/{file}")).unwrap());
    }
    // A bare path, so the workers need the name service from the submitter's configuration.
    let import = db.import("--table t -m 2 --split-strategy even --split-limit 100 --target-dir out").format(Parquet);
    let import = import.flags("--memory-limit 128M --spark-conf spark.executor.cores=2");
    let run = spark.runs(hdfs.signed_in(import)).env("HADOOP_CONF_DIR", &cluster).succeeds();
    assert_runner(&run, "spark");
    let copy = published(&hdfs);
    assert_each_once(&copy.table("out", Parquet), 1000);
    assert_eq!(hdfs.status(&format!("out/{}", copy.data_files("out")[0]))["owner"], hdfs.user);

    let containers = seen.names("");
    assert!(!containers.is_empty() && containers.iter().all(|name| name.starts_with("container_")), "{containers:?}");
    assert_eq!(spark.executors_of_tasks().len(), 2);
    assert_eq!(spark.property("spark.executor.instances"), "1");
    assert_eq!(spark.property("spark.executor.memoryOverhead"), "1024m");
}
