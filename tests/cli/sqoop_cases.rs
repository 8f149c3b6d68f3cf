//! The cases recorded from Sqoop 1.4.7, in `tests/sqoop-cases`.

use std::collections::BTreeSet;
use std::{fs, process};

use crate::support::*;

#[test]
fn every_recorded_case_passes_except_the_known_failures() {
    let (suite, dir) = (in_project("tests/sqoop-cases"), Directory::new());
    std::os::unix::fs::symlink(BINARY, dir.path("sqoop")).unwrap();
    let output = process::Command::new(setting("TEST_PYTHON"))
        .args([suite.join("run"), "--bin".into(), dir.path("sqoop")])
        .args(["--postgres", &setting("TEST_POSTGRES_URL"), "--mysql", &setting("TEST_MYSQL_URL"), "--jobs", "2"])
        // The cases use bare paths, which a Hadoop configuration would send to its cluster.
        .env_remove("HADOOP_CONF_DIR")
        .env_remove("HADOOP_HOME")
        .output()
        .unwrap();
    let log = String::from_utf8_lossy(&output.stdout);
    println!("{log}{}", String::from_utf8_lossy(&output.stderr));

    let with_outcome = |prefix| BTreeSet::from_iter(log.lines().filter_map(|line| line.strip_prefix(prefix)));
    let (passed, failed) = (with_outcome("ok   "), with_outcome("FAIL "));
    assert_eq!(passed.len() + failed.len(), fs::read_dir(suite.join("cases")).unwrap().count(), "not every case ran");

    let list = fs::read_to_string(suite.join("known-failures.txt")).unwrap();
    let known = BTreeSet::from_iter(list.lines().filter(|line| !line.is_empty() && !line.starts_with('#')));
    assert_eq!(&failed - &known, BTreeSet::new(), "these cases fail");
    assert_eq!(&known - &failed, BTreeSet::new(), "these do not fail; take them off known-failures.txt");
}
