//! Hadoop's own NameNodes and DataNodes as the target.

use crate::support::*;

fn configuration(settings: &[(&str, &str)]) -> String {
    let property =
        |(name, value): &(&str, &str)| format!("<property><name>{name}</name><value>{value}</value></property>");
    format!(
        "<?xml version=\"1.0\"?>\n<configuration>{}</configuration>",
        String::from_iter(settings.iter().map(property))
    )
}

#[test]
fn lineitem_arrives_on_hdfs_as_spark_reads_it() {
    let (db, hdfs) = (lineitem(), Hdfs::new());
    let import = db.import("--table lineitem -m 4").generic("-D dfs.blocksize=131072").format(Parquet);
    let run = hdfs.targeting("warehouse/lineitem", import).succeeds();
    assert_mentions(&run.stderr, &[&hdfs.url("warehouse/lineitem"), "Retrieved 50000 records."]);
    assert!(run.figure("files") > 1);
    assert!(spark("parquet", &hdfs.url("warehouse/lineitem")).lines() == sorted(db.lines("SELECT * FROM lineitem")));
    hdfs.download().assert_tidy();
}

#[test]
fn each_format_arrives_whole_across_blocks_and_belongs_to_the_user() {
    let (db, hdfs) = (numbered(MariaDb, MANY), Hdfs::new());
    for format in FORMATS {
        let name = format!("{format:?}");
        hdfs.targeting(&name, db.import("--table t -m 2").generic("-D dfs.blocksize=512k").format(format)).succeeds();
        let copy = hdfs.download();
        assert_each_once(&copy.table(&name, format), MANY);
        assert!(copy.path(&name).join("_SUCCESS").exists() && copy.path(&name).join(MANIFEST).exists());
        assert_eq!(hdfs.status(&name)["owner"], *hdfs.user);
    }
}

#[test]
fn paths_follow_the_default_file_system_and_fail_over_to_the_active_name_node() {
    let (db, hdfs) = (people(Sqlite), Hdfs::new());
    for (target, name) in [
        (format!("hdfs://testns{}", hdfs.path("service")), "service"),
        (format!("hdfs://{}", hdfs.path("no-authority")), "no-authority"),
        (format!("HDFS://testns{}", hdfs.path("capitals")), "capitals"),
        (hdfs.path("absolute"), "absolute"),
        ("relative".into(), "relative"),
    ] {
        let import = hdfs.signed_in(db.import("--table people").with("--target-dir", &target));
        let run = import.env("HADOOP_CONF_DIR", &setting("TEST_HADOOP_CONF_DIR")).succeeds();
        assert_eq!(run.report["target"], format!("hdfs://testns{}", hdfs.path(name)));
        assert!(run.directory.contents().is_empty(), "it wrote to the local disk");
        assert_eq!(hdfs.download().lines(name).len(), 3);
    }
}

#[test]
fn the_default_file_system_comes_from_each_of_hadoops_places() {
    let (db, hdfs, dir) = (people(Sqlite), Hdfs::new(), Directory::new());
    let url = setting("TEST_HDFS_URL");
    let site = configuration(&[("fs.defaultFS", "${cluster}"), ("cluster", &url)]);
    dir.write("site.xml", &site).write("hadoop/etc/hadoop/core-site.xml", &site);
    let import = hdfs.signed_in(db.import("--table people --append")).within(&dir);
    let commands = [
        import.clone().generic(&format!("-fs {url}")),
        import.clone().generic(&format!("-D fs.defaultFS={url}")),
        import.clone().generic("-conf site.xml"),
        import.env("HADOOP_HOME", dir.path("hadoop").to_str().unwrap()),
    ];
    for (command, runs) in commands.into_iter().zip(1..) {
        command.succeeds();
        assert_eq!(hdfs.download().lines("out").len(), 3 * runs);
    }
}

#[test]
fn a_file_url_and_the_command_line_win_over_the_configured_file_system() {
    let (db, dir) = (people(Sqlite), Directory::new());
    let import = db.import("--table people").env("HADOOP_CONF_DIR", &setting("TEST_HADOOP_CONF_DIR")).within(&dir);
    import.clone().with("--target-dir", &dir.url("by-url")).succeeds();
    import.generic("-fs file:///").succeeds();
    assert_eq!(dir.names(""), ["by-url", "out"]);
}

#[test]
fn block_size_replication_and_umask_are_honoured() {
    let (db, hdfs, dir) = (people(Sqlite), Hdfs::new(), Directory::new());
    dir.write("core-site.xml", configuration(&[("fs.permissions.umask-mode", "027")]));
    dir.write("hdfs-site.xml", configuration(&[("dfs.blocksize", "2m"), ("dfs.replication", "2")]));
    let import = db.import("--table people").env("HADOOP_CONF_DIR", dir.path("").to_str().unwrap());
    let overruled =
        import.clone().generic("-D dfs.blocksize=1048576 -D dfs.replication=1 -D fs.permissions.umask-mode=002");
    for (name, command, expected) in [
        ("defaults", db.import("--table people"), r#"134217728 3 "644" "755""#),
        ("configured", import, r#"2097152 2 "640" "750""#),
        ("overruled", overruled, r#"1048576 1 "664" "775""#),
    ] {
        hdfs.targeting(name, command).succeeds();
        let (file, directory) = (hdfs.status(&format!("{name}/part-m-00000")), hdfs.status(name));
        let found =
            format!("{} {} {} {}", file["blockSize"], file["replication"], file["permission"], directory["permission"]);
        assert_eq!(found, expected);
    }
}

#[test]
fn a_replace_keeps_the_directorys_group_mode_and_acls() {
    let (db, hdfs) = (people(Sqlite), Hdfs::new());
    hdfs.targeting("out", db.import("--table people --split-by id -m 3")).succeeds();
    hdfs.put("out", "SETOWNER&group=analysts");
    hdfs.put("out", "SETPERMISSION&permission=750");
    hdfs.put("out", "MODIFYACLENTRIES&aclspec=user:auditor:r-x,default:user:auditor:r-x");
    let before = hdfs.get("out", "GETACLSTATUS");

    hdfs.targeting("out", db.import("--table people --where 'id = 1' --delete-target-dir")).succeeds();
    assert_eq!(hdfs.get("out", "GETACLSTATUS"), before);
    assert_mentions(&hdfs.get("out/part-m-00000", "GETACLSTATUS").to_string(), &["user:auditor:r-x", "analysts"]);
    let copy = hdfs.download();
    assert_eq!(copy.lines("out"), ["1,ann,10"]);
    copy.assert_tidy();
}

#[test]
fn rights_on_the_target_alone_are_enough_to_replace_or_append() {
    let (db, hdfs) = (people(Sqlite), Hdfs::new());
    hdfs.make_directory("warehouse/out");
    hdfs.put("warehouse", &format!("SETOWNER&owner={}", setting("TEST_HDFS_SUPERUSER")));
    for mode in ["--delete-target-dir", "--append"] {
        hdfs.targeting("warehouse/out", db.import("--table people").flags(mode)).succeeds();
    }
    assert_eq!(hdfs.download().lines("warehouse/out").len(), 6);
}

#[test]
fn a_failed_run_leaves_hdfs_as_it_was() {
    let (db, hdfs) = (numbered(Postgres, MANY), Hdfs::new());
    hdfs.targeting("out", db.import("--table t --where 'id = 1'")).succeeds();
    let before = hdfs.download().contents();
    hdfs.targeting("out", db.import("--table t")).fails(&["exists"]);
    for (name, mode) in [("new", ""), ("out", "--delete-target-dir"), ("out", "--append")] {
        let import = db.import("--table t --where '1 / (id - 29000) < 9'").flags(mode);
        hdfs.targeting(name, import).fails(&["division by zero"]);
    }
    let relay = Relay::to(&db);
    let running = relay.hold_midway(hdfs.targeting("out", db.through(&relay).import("--table t --append")), 1);
    running.signal("INT");
    assert_eq!(running.wait().status, Some(130));
    hdfs.download().assert_unchanged(&before);
}

#[test]
fn a_live_run_keeps_its_target_and_a_killed_one_is_taken_over() {
    let (db, hdfs) = (numbered(Postgres, MANY), Hdfs::new());
    let relay = Relay::to(&db);
    let import = |login: &Login| hdfs.targeting("out", login.import("--table t -m 2").format(Text));
    let first = relay.hold_midway(import(&db.through(&relay)), 2);
    import(&db).fails(&["out", "run"]);
    first.kill();
    import(&db).succeeds();
    let copy = hdfs.download();
    assert_each_once(&copy.table("out", Text), MANY);
    copy.assert_tidy();
}

#[test]
fn a_directory_that_the_user_may_not_write_to_is_an_error() {
    let (db, hdfs) = (people(Sqlite), Hdfs::new());
    let import = db.import("--table people").with("--target-dir", &hdfs.url("out"));
    let run = import.env("HADOOP_USER_NAME", "stranger").fails(&["permission denied", "stranger", &hdfs.path("")]);
    assert!(!run.stderr.contains("\tat "), "Java's stack trace is no help");
}

#[test]
fn a_full_quota_fails_the_run_and_publishes_nothing() {
    let (db, hdfs) = (numbered(Sqlite, MANY), Hdfs::new());
    hdfs.put("", "SETQUOTA&storagespacequota=4000000");
    hdfs.targeting("out", db.import("--table t -m 1").generic("-D dfs.blocksize=1m -D dfs.replication=1"))
        .fails(&["quota"]);
    assert!(hdfs.download().contents().is_empty());
}

#[test]
fn a_name_node_that_is_down_is_named() {
    let port = UnusedPort::new();
    let address = format!("127.0.0.1:{}", port.number());
    people(Sqlite).import(&format!("--table people --target-dir hdfs://{address}/out")).fails(&[&address]);
}

#[test]
fn a_password_file_a_lookup_and_inspect_read_from_hdfs() {
    let (db, hdfs) = (people(Postgres), Hdfs::new());
    let secret = Database::new(Sqlite, &db.fill("CREATE TABLE t AS SELECT '{password}' AS word"));
    hdfs.targeting("secret", secret.import("--table t")).succeeds();
    let import = db.command("import --connect {url} --username {user} --table people").format(Parquet);
    hdfs.targeting("people", import.with("--password-file", &hdfs.url("secret/part-m-00000"))).succeeds();

    let inspected = hdfs.signed_in(sqarrow(&format!("inspect {}", hdfs.url("people")))).succeeds();
    assert_mentions(&inspected.stdout, &["qty", "ann"]);

    let join = "SELECT s.id, next.name FROM source s JOIN next ON next.id = s.id + 1";
    let import = db.import("--table people").with("--lookup", &format!("next={}", hdfs.url("people")));
    assert_eq!(hdfs.signed_in(import).with("--transform", join).succeeds().lines(), ["1,bob", "2,null"]);
}
