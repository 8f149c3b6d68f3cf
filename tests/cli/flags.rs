//! None of Sqoop's flags is silently dropped: it works, it changes nothing here, or it is refused by name.

use crate::support::*;

#[test]
fn flags_that_only_matter_to_java_or_hadoop_change_nothing() {
    let db = people(Sqlite);
    for flags in [
        "--verbose --throw-on-error --skip-dist-cache",
        "--hadoop-home /opt/hadoop --hadoop-mapred-home /opt/hadoop --mapreduce-job-name nightly",
        "--outdir src --bindir bin --class-name Row",
        "--package-name com.example --escape-mapping-column-names true",
        "--fetch-size 100 --inline-lob-limit 16777216 --temporary-rootdir _tmp",
        "--direct-split-size 1000000",
        "--metadata-transaction-isolation-level TRANSACTION_READ_COMMITTED --oracle-escaping-disabled true",
        "--input-fields-terminated-by | --input-lines-terminated-by ; --input-enclosed-by ! --input-escaped-by ~",
        "--input-optionally-enclosed-by ! --input-null-string NA --input-null-non-string NA",
    ] {
        let run = db.import("--table people").flags(flags).like_sqoop().succeeds();
        assert_eq!(run.lines(), ["1,ann,10", "2,bob,null", "3,null,30"]);
    }
}

#[test]
fn the_driver_and_manager_of_a_supported_database_are_accepted() {
    for (engine, flags) in [
        (Postgres, "--driver org.postgresql.Driver --connection-manager org.apache.sqoop.manager.PostgresqlManager"),
        (MariaDb, "--driver org.mariadb.jdbc.Driver"),
        (MariaDb, "--driver com.mysql.jdbc.Driver --connection-manager org.apache.sqoop.manager.GenericJdbcManager"),
        (MySql, "--driver com.mysql.cj.jdbc.Driver --fetch-size -2147483648"),
        (Sqlite, "--driver org.sqlite.JDBC"),
    ] {
        assert_eq!(people(engine).import("--table people").flags(flags).like_sqoop().succeeds().figure("rows"), 3);
    }
}

#[test]
fn a_time_zone_among_the_java_options_of_the_mappers_is_taken() {
    let db = Database::new(Postgres, "CREATE TABLE t (at timestamptz); INSERT INTO t VALUES ('2020-01-01 00:00Z')");
    for (properties, flags, hour) in [
        ("-Dmapreduce.map.java.opts=-Xmx2g", "", "00"),
        ("'-Dmapreduce.map.java.opts= -Xmx2g -Duser.timezone=Asia/Shanghai'", "", "08"),
        ("-D mapred.child.java.opts=-Duser.timezone=GMT+3", "", "03"),
        ("-D mapred.child.java.opts=-Duser.timezone=GMT+3", "--time-zone Europe/Berlin", "01"),
    ] {
        let run = db.import("--table t -m 1").generic(properties).flags(flags).like_sqoop().succeeds();
        assert_eq!(run.lines(), [format!("2020-01-01 {hour}:00:00.0")]);
    }
}

/// The table does not exist, so a flag that slipped through could start nothing.
#[track_caller]
fn assert_refused_by_name(flags: &[&str]) {
    let db = people(Sqlite);
    for flag in flags {
        let name = flag.trim_start_matches("-D").split([' ', '=']).next().unwrap();
        let import = db.import("--table nosuch");
        let run = if flag.starts_with("-D") { import.generic(flag) } else { import.flags(flag) }.fails(&[name]);
        assert!(!run.stderr.to_lowercase().contains("did you mean"), "{name} is not known at all");
    }
}

#[test]
fn java_plug_ins_are_refused_by_name() {
    assert_refused_by_name(&[
        "--connection-manager com.example.Manager",
        "--password-alias db.password",
        "--validator com.example.Validator",
        "--validation-threshold com.example.Threshold",
        "--validation-failurehandler com.example.Handler",
        "-Dsqoop.connection.factories=com.example.Factory",
        "-Dsqoop.tool.plugins=com.example.Plugin",
        "-Dsqoop.job.data.publish.class=com.example.Publisher",
        "-Dorg.apache.sqoop.credentials.loader.class=com.example.Loader",
    ]);
}

#[test]
fn flags_for_what_is_not_built_are_refused_by_name() {
    assert_refused_by_name(&["--accumulo-table t", "--accumulo-column-family f", "--accumulo-create-table"]);
}

#[test]
fn flags_that_need_another_flag_are_refused_by_name_without_it() {
    assert_refused_by_name(&[
        "--incremental append",
        "--check-column id",
        "--last-value 1",
        "--lookback 1h",
        "--detect-deletes",
        "--hive-table t",
        "--hive-database d",
        "--hive-overwrite",
        "--create-hive-table",
        "--hive-partition-key k",
        "--hive-partition-value v",
        "--map-column-hive id=STRING",
        "--external-table-dir d",
        "--hbase-table t",
        "--column-family f",
        "--hbase-row-key id",
        "--hbase-create-table",
        "--hbase-bulkload",
        "--hcatalog-database d",
        "--hcatalog-partition-keys k",
        "--hcatalog-partition-values v",
        "--create-hcatalog-table",
        "--drop-and-create-hcatalog-table",
        "--hcatalog-storage-stanza orc",
    ]);
}

#[test]
fn the_flags_of_export_are_refused_on_an_import() {
    assert_refused_by_name(&[
        "--export-dir d",
        "--update-key id",
        "--update-mode allowinsert",
        "--call p",
        "--staging-table s",
        "--partition-filter true",
    ]);
}

#[test]
fn the_metastore_tool_is_refused_by_name() {
    let run = sqarrow("metastore").fails(&["metastore"]);
    assert!(!run.stderr.to_lowercase().contains("did you mean"), "it is not known at all");
}
