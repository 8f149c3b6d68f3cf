//! Tables that a log governs are neither written nor read as plain files.

use super::*;

/// A file of the log, a directory that has data files, and the name of the kind.
const TABLES: [(&str, &str, &str); 7] = [
    ("_delta_log/00000000000000000000.json", "day=1", "Delta Lake"),
    ("metadata/00001-0c5f4c9e.metadata.json", "data", "Iceberg"),
    (".hoodie/hoodie.properties", "2025/01", "Hudi"),
    ("schema/schema-0", "bucket-0", "Paimon"),
    ("_spark_metadata/0", "day=1", "Spark stream"),
    ("delta_0000001_0000001_0000/bucket_00000", "base_0000002", "transactional"),
    ("day=2/base_0000002/bucket_00000", "day=1", "transactional"),
];

#[test]
fn no_run_writes_in_one() {
    let db = people(Sqlite);
    for (log, inside, kind) in TABLES {
        let dir = holding("t", &[log, &format!("{inside}/part-m-00000")]);
        std::os::unix::fs::symlink(dir.path("t").join(inside), dir.path("link")).unwrap();
        dir.write("a/part-m-00000", "1\n");
        for target in ["t".to_owned(), format!("t/{inside}"), format!("t/{inside}/k=new"), "link".to_owned()] {
            if target == "link" && log.starts_with("day") {
                continue;
            }
            for flags in ["--delete-target-dir", "--append", "--incremental append --check-column id --last-value 0"] {
                db.import("--table people").flags(flags).with("--target-dir", &target).within(&dir).fails(&[kind]);
            }
        }
        db.import("--table people --target-dir t --append --dry-run").like_sqoop().within(&dir).fails(&[kind]);
        sqarrow("merge --onto a --new-data a --merge-key c1 --target-dir t --delete-target-dir")
            .within(&dir)
            .fails(&[kind]);
    }
}

#[test]
fn no_run_reads_the_files_of_one() {
    let db = Database::new(Sqlite, "CREATE TABLE t (id int)");
    for (log, inside, kind) in TABLES {
        let dir = holding("t", &[log, &format!("{inside}/part-m-00000")]);
        for path in ["t", "t/*"] {
            db.command("export {connect} --table t").with("--export-dir", path).within(&dir).fails(&[kind]);
        }
    }
    assert_eq!(db.value("SELECT count(*) FROM t"), "0");
}

#[test]
fn names_that_only_look_like_those_of_a_log_are_ordinary() {
    let (db, dir) = (people(Sqlite), holding("lake", &["metadata/part-m-00000", "schema/part-m-00000"]));
    for target in ["lake/delta_20250101_20250102", "lake/base_2025", "lake/data", "lake/metadata"] {
        db.import(REPLACE).with("--target-dir", target).within(&dir).succeeds();
        assert_eq!(dir.lines(target), IDS);
    }
}
