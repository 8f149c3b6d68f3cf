//! What others can see of a run's files, before they are published and after.

use std::os::unix::fs::MetadataExt;

use super::*;

fn count(dir: &Directory, glob: &str) -> String {
    duckdb(&format!("SELECT count(*) FROM read_parquet('{}')", dir.path(glob).display())).concat()
}

/// Holds an import to Parquet once its first files are in staging. A limit on its pace makes its batches small.
fn held(db: &Login, relay: &Relay, dir: &Directory, flags: &str) -> Running {
    let import = db
        .through(relay)
        .import("--table t -m 1 --max-file-size 64K --max-rows-per-second 9000000")
        .flags(flags)
        .format(Parquet);
    let running = relay.hold_midway(import.within(dir), 1);
    wait_until("a file is staged", || dir.working_files().iter().any(|name| name.contains("part-m")));
    running
}

#[test]
fn no_glob_finds_staged_files_during_a_run_or_after_a_crash() {
    let (db, dir) = (numbered(Postgres, MANY), Directory::new());
    db.import("--table t --where 'id <= 10' --target-dir lake/out").format(Parquet).within(&dir).succeeds();
    for flags in ["lake/out --delete-target-dir", "lake/out --append", "lake/other"] {
        let relay = Relay::to(&db);
        let running = held(&db, &relay, &dir, &format!("--target-dir {flags}"));
        let counts = || {
            ["lake/out", "lake/out/**/*.parquet", "lake/**/*.parquet*", "lake/**/part-*"].map(|glob| count(&dir, glob))
        };
        assert_eq!(counts(), ["10"; 4]);
        running.kill();
        assert_eq!(counts(), ["10"; 4]);
    }
}

#[test]
fn staging_is_closed_to_other_users() {
    let (db, dir) = (numbered(Postgres, MANY), holding("out", &["part-m-00000"]));
    set_mode(&dir, "out/part-m-00000", 0o600);
    let relay = Relay::to(&db);
    let _running = held(&db, &relay, &dir, "--delete-target-dir");
    let staging = dir.working_files().into_iter().find(|name| name.contains("staging")).unwrap();
    assert_eq!(mode(&dir, &staging), 0o700);
}

#[test]
fn new_files_allow_no_more_than_the_old_ones() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int PRIMARY KEY, k int, at timestamp); INSERT INTO t VALUES (1, 1, '2025-01-01')",
    );
    let merge = "--incremental lastmodified --check-column at --merge-key id";
    for (first, then) in [("", "--delete-target-dir"), ("", "--append"), (merge, merge)] {
        let import = db.import("--table t").within(&Directory::new());
        let dir = import.clone().flags(first).succeeds().directory;
        set_mode(&dir, "out/part-m-00000", 0o600);
        db.execute("UPDATE t SET at = at + interval '1 day'");
        import.flags(then).succeeds();
        for name in dir.contents().into_keys().filter(|name| name.starts_with("out/") && !name.ends_with("_SUCCESS")) {
            assert_eq!(mode(&dir, &name), 0o600, "{name} after {then}");
        }
    }
}

#[test]
fn each_partition_keeps_its_own_rights_and_a_new_one_gets_the_least() {
    let (db, dir) = (people(Sqlite), holding("out", &["qty=10/part-m-00000", "qty=30/part-m-00000"]));
    set_mode(&dir, "out/qty=10", 0o700);
    set_mode(&dir, "out/qty=10/part-m-00000", 0o600);
    set_mode(&dir, "out/qty=30/part-m-00000", 0o644);
    let run = db.import("--table people --partition-by qty --delete-target-dir").within(&dir).succeeds();
    assert_eq!(
        Vec::from_iter(run.files().iter().map(|file| mode(&dir, &format!("out/{file}")))),
        [0o600, 0o644, 0o600]
    );
    assert_eq!([mode(&dir, "out/qty=10"), mode(&dir, "out/qty=__HIVE_DEFAULT_PARTITION__")], [0o700; 2]);
    assert_eq!(dir.path("out").metadata().unwrap().mode() & 0o005, 0o005);
}

#[test]
fn a_merge_is_as_private_as_its_inputs() {
    let dir = Directory::new();
    dir.write("old/part-m-00000", "1,a\n").write("new/part-m-00000", "2,b\n");
    set_mode(&dir, "old/part-m-00000", 0o600);
    sqarrow("merge --onto old --new-data new --merge-key c1 --target-dir out").within(&dir).succeeds();
    assert_eq!(dir.lines("out"), ["1,a", "2,b"]);
    assert_eq!(mode(&dir, &format!("out/{}", dir.data_files("out")[0])), 0o600);
}

#[test]
fn on_hdfs_the_old_group_is_kept_or_its_rights_go_to_no_other() {
    let (db, hdfs) = (people(Sqlite), Hdfs::new());
    let import = hdfs.targeting("out", db.import(REPLACE));
    import.clone().succeeds();
    let access =
        || ["permission", "group"].map(|name| hdfs.status("out/part-m-00000")[name].as_str().unwrap().to_owned());
    let restrict = || {
        hdfs.put("out/part-m-00000", "SETPERMISSION&permission=640");
        hdfs.put("out/part-m-00000", "SETOWNER&group=payroll");
    };
    restrict();
    // This user is not in the group, and so cannot give files to it.
    assert_mentions(&import.clone().succeeds().warning_text(), &["payroll"]);
    assert_eq!(access()[0], "600");
    restrict();
    import.env("HADOOP_USER_NAME", &setting("TEST_HDFS_SUPERUSER")).succeeds();
    assert_eq!(access(), ["640", "payroll"]);
}

/// In the sample, a replace of `day=1` and `day=2` by `day=2` and `day=3` has died before its last data file arrived.
#[test]
fn an_intent_of_version_2_is_undone() {
    let (db, dir) = (people(Sqlite), Directory::new());
    let copied = std::process::Command::new("cp")
        .arg("-R")
        .arg(in_project("tests/stored/v2-cut-short"))
        .arg(dir.path("out"))
        .status();
    assert!(copied.unwrap().success());
    db.import("--table people").within(&dir).run().assert_failed(&["already exists"]);
    dir.assert_tidy();
    assert_eq!(dir.names("out"), ["_SUCCESS", "day=1", "day=2"]);
    assert_eq!(dir.lines("out"), ["old 1", "old 2"]);
}

#[test]
fn on_hdfs_new_files_get_the_acl_of_the_old_ones() {
    let (db, hdfs) = (people(Sqlite), Hdfs::new());
    let import = hdfs.targeting("out", db.import("--table people"));
    import.clone().succeeds();
    hdfs.put("out/part-m-00000", "SETACL&aclspec=user::rw-,user:auditor:r--,group::---,other::---");
    let before = hdfs.get("out/part-m-00000", "GETACLSTATUS");
    import.clone().flags("--delete-target-dir").succeeds();
    import.clone().flags("--append").succeeds();
    for file in ["out/part-m-00000", "out/part-m-00001"] {
        assert_eq!(hdfs.get(file, "GETACLSTATUS"), before);
    }
    hdfs.put("out/part-m-00001", "MODIFYACLENTRIES&aclspec=user:other:r--");
    assert_mentions(&import.flags("--delete-target-dir").succeeds().warning_text(), &["ACL"]);
    assert_eq!(hdfs.status("out/part-m-00000")["permission"], "600");
}

#[cfg(target_os = "linux")]
#[test]
fn on_disk_new_files_get_the_acl_of_the_old_ones() {
    let (db, dir) = (people(Sqlite), holding("out", &["part-m-00000"]));
    let python = |code: &str| {
        let code = format!("import os, struct, sys; file, name = sys.argv[1], 'system.posix_acl_access'; {code}");
        let output =
            std::process::Command::new("python3").arg("-c").arg(code).arg(dir.path("out/part-m-00000")).output();
        output.ok().filter(|output| output.status.success()).expect("the file has no ACL").stdout
    };
    // user::rw-, user:1234:r--, group::---, mask::r--, other::---
    python(
        "entries = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]; \
         os.setxattr(file, name, struct.pack('<I', 2) + b''.join(struct.pack('<HHi', *entry) for entry in entries))",
    );
    let before = python("print(os.getxattr(file, name))");
    assert_eq!(db.import(REPLACE).within(&dir).succeeds().lines(), IDS);
    assert_eq!(python("print(os.getxattr(file, name))"), before);
}
