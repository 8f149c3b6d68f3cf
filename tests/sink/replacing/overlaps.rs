//! A reader gets one whole version of a directory, or fails.

use super::*;
use crate::connectors::s3::bucket::Bucket;

const TARGET: &str = "CREATE TABLE t (id int, pad text)";

/// Runs `change` once an export has listed its files, and waits for its table. Returns how the export ends.
fn export_around(db: &Login, export: Command, change: impl FnOnce()) -> Run {
    let mut session = db.session();
    session.execute("BEGIN; LOCK TABLE t");
    let running = export.flags("--table t --atomic -m 1").start();
    wait_until("the export waits", || {
        db.value("SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 't'::regclass") != "0"
    });
    change();
    session.execute("COMMIT");
    running.wait()
}

#[test]
fn an_export_that_overlaps_a_replace_fails_on_every_store() {
    let (source, db) = (numbered(Sqlite, 3_000), Database::new(Postgres, TARGET));
    let (dir, hdfs, bucket) = (Directory::new(), Hdfs::new(), Bucket::new());
    for url in [dir.url("out"), hdfs.url("out"), bucket.url("out")] {
        let signed_in = |command| bucket.signed_in(hdfs.signed_in(command));
        // The new files have the names and the sizes of the old ones.
        let import = signed_in(source.import("--table t -m 1 --max-file-size 256K --delete-target-dir"))
            .with("--target-dir", &url);
        import.clone().succeeds();
        let export = signed_in(db.command("export {connect}")).with("--export-dir", &url);
        let run = export_around(&db, export, || drop(import.succeeds()));
        run.assert_failed(&["part-m-", "replaced"]);
        assert_eq!((run.status, db.value("SELECT count(*) FROM t")), (Some(75), "0".into()));
    }
}

#[test]
fn a_file_that_is_written_over_in_place_is_not_read() {
    let (db, dir) = (Database::new(Postgres, TARGET), Directory::new());
    let content = |pad: &str| String::from_iter((0..20_000).map(|id| format!("{id},{pad}\n")));
    let write = |pad: &str| (0..9).for_each(|file| drop(dir.write(&format!("in/part-{file}"), content(pad)).clone()));
    write("old");
    let export = db.command("export {connect} --export-dir in").within(&dir);
    export_around(&db, export, || write("new")).assert_failed(&["part-", "changed"]);
    assert_eq!(db.value("SELECT count(*) FROM t"), "0");
}

#[test]
fn another_tools_unfinished_file_is_not_read() {
    let db = Database::new(Sqlite, "CREATE TABLE t (id int)");
    for name in ["x._COPYING_", "FlumeData.1.tmp", "day=1/part-1.inprogress", "part-0~"] {
        let dir = holding("in", &["part-0", name]);
        for path in ["in", "in/*"] {
            db.command("export {connect} --table t")
                .with("--export-dir", path)
                .within(&dir)
                .fails(&[name, "still being written"]);
        }
    }
    assert_eq!(db.value("SELECT count(*) FROM t"), "0");
}

#[test]
fn a_lost_file_fails_every_reader_and_a_dropped_or_rewritten_partition_none() {
    let db = Database::new(
        Sqlite,
        "CREATE TABLE s (id int PRIMARY KEY, k int); INSERT INTO s VALUES (1, 1), (2, 2), (3, 3); CREATE TABLE t (id int, k int)",
    );
    let dir = Directory::new();
    for _ in 0..2 {
        db.import("--table s --partition-by k --append").within(&dir).succeeds();
    }
    let export = |path: &str| db.command("export {connect} --table t").with("--export-dir", path).within(&dir);
    let lost = ["k=1/part-m-00001", "missing"];
    fs::remove_file(dir.path("out/k=1/part-m-00001")).unwrap();
    export("out").fails(&lost);
    export("out/k=1").fails(&lost);
    sqarrow("merge --onto out --new-data out --merge-key id --target-dir m").within(&dir).fails(&lost);
    db.import("--table s --target-dir j --lookup l=out --transform 'SELECT l.id FROM source, l'")
        .within(&dir)
        .fails(&lost);
    export("out/*").flags("--dry-run").succeeds();

    fs::remove_file(dir.path("out/k=1/part-m-00000")).unwrap();
    export("out").fails(&["k=1", "missing"]);
    fs::remove_dir(dir.path("out/k=1")).unwrap();
    fs::remove_file(dir.path("out/k=2/part-m-00000")).unwrap();
    dir.write("out/k=2/000000_0", "2\n");
    fs::remove_file(dir.path("out/k=2/part-m-00001")).unwrap();
    export("out").succeeds();
    assert_eq!(db.lines("SELECT id FROM t ORDER BY id"), ["2", "3", "3"]);
}
