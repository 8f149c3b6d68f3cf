//! Which files are read: directories, globs, partitions and HDFS.

use super::harness::*;

const SALES: &str = "CREATE TABLE t (id int, day date, region varchar(20), qty int)";

#[test]
fn a_directory_a_file_and_a_glob_each_select_their_files() {
    let (db, dir) = (Database::new(Sqlite, PEOPLE), Directory::new());
    for (id, name) in (1..).zip(["in/a1", "in/a2", "in/b1", "also/a3"]) {
        dir.write(name, records([id]));
    }
    dir.write("in/_SUCCESS", "").write("in/.a1.crc", "junk").write("in/_temporary/0/a9", "junk");
    for (path, ids) in [
        ("in", &[1, 2, 3][..]),
        ("in/", &[1, 2, 3]),
        (&dir.url("in"), &[1, 2, 3]),
        ("in/a2", &[2]),
        ("in/*", &[1, 2, 3]),
        ("in/?1", &[1, 3]),
        ("in/a[2-9]", &[2]),
        ("*/a*", &[1, 2, 4]),
        ("{in,also}", &[1, 2, 3, 4]),
    ] {
        db.export(&dir, &format!("--export-dir {path}")).loads(ids.len());
        assert_eq!(db.ids(), ids);
        db.execute("DELETE FROM t");
    }
}

#[test]
fn a_path_that_is_missing_or_matches_nothing_is_an_error() {
    let (db, dir) = (Database::new(Sqlite, PEOPLE), input(records(1..=1)));
    db.export(&dir, "--export-dir absent").stops(&["absent"]);
    db.export(&dir, "--export-dir in/*.csv").stops(&["*.csv"]);
}

#[test]
fn empty_files_export_no_records() {
    let source = people(Postgres);
    on_each_route(&ENGINES, PEOPLE, |db, route| drop(db.export(&input(""), route).loads(0)));
    for format in ["--as-parquetfile", "--as-avrodatafile", "--as-csv", "-z"] {
        source.export(&source.imported(&format!("--table people --where false {format}")), "--table people").loads(0);
    }
}

#[test]
fn a_subdirectory_that_is_no_partition_is_never_passed_over() {
    let (db, dir) = (Database::new(Sqlite, PEOPLE), input(records(1..=1)));
    dir.write("in/backup/part", records(2..=2));
    db.export(&dir, "").stops(&["backup"]);
    assert_eq!(db.stored(), NO_ROWS);
}

#[test]
fn partition_directories_become_columns_and_text_fills_the_others() {
    let dir = Directory::new();
    dir.write("in/day=2025-01-02/region=north/000000_0", "1,10\n");
    dir.write("in/day=2025-01-02/region=a%2Fb%3Dc d/000000_0", "2,20\n");
    dir.write("in/day=__HIVE_DEFAULT_PARTITION__/region=007/000000_0", "3,30\n");
    on_each_route(&ENGINES, SALES, |db, route| {
        db.export(&dir, route).loads(3);
        assert_eq!(db.stored(), ["1|2025-01-02|north|10", "2|2025-01-02|a/b=c d|20", "3|<NULL>|007|30"]);
    });
}

#[test]
fn only_partitions_below_the_given_or_matched_path_need_a_column() {
    let (db, dir) = (Database::new(Postgres, "CREATE TABLE t (id int, region text)"), Directory::new());
    dir.write("in/day=2025-01-02/region=north/part", "1\n").write("in/day=2025-01-03/region=south/part", "2\n");
    db.export(&dir, "--export-dir in/day=2025-01-02").loads(1);
    db.export(&dir, "--export-dir in/day=*").loads(2);
    assert_eq!(db.stored(), ["1|north", "1|north", "2|south"]);
    db.export(&dir, "").stops(&["day"]);
}

#[test]
fn a_partition_value_that_does_not_fit_its_column_is_named() {
    let (db, dir) = (Database::new(Postgres, SALES), Directory::new());
    dir.write("in/day=someday/part", "1,north,10\n");
    db.export(&dir, "").stops(&["day", "someday"]);
}

#[test]
fn a_partitioned_import_comes_back_whole_in_each_format() {
    let rows = "(1, '2025-01-02', 'a/b', 10), (2, NULL, 'ü%20', NULL), (3, '2025-01-03', NULL, 30)";
    let source = Database::new(Postgres, &format!("{SALES}; INSERT INTO t VALUES {rows}"));
    let db = Database::new(Postgres, SALES);
    for format in ["--as-parquetfile", "--as-avrodatafile", "--as-csv", "--as-textfile"] {
        db.export(&source.imported(&format!("--table t --partition-by day,region {format}")), "").loads(3);
        assert_eq!(db.stored(), source.stored());
        db.execute("DELETE FROM t");
    }
}

#[test]
fn one_file_or_a_glob_in_an_imported_directory_still_uses_its_manifest() {
    let db = Database::new(Postgres, PEOPLE);
    let dir = people(Postgres).imported("--table people -m 1 --fields-terminated-by ; --null-string none");
    for path in ["in/part-m-00000", "in/part-*", "i*"] {
        db.export(&dir, &format!("--export-dir {path}")).loads(3);
        assert_eq!(db.stored(), ["1|ann|10", "2|bob|<NULL>", "3|<NULL>|30"]);
        db.execute("DELETE FROM t");
    }
}

#[test]
fn many_files_do_not_need_many_descriptors() {
    let (db, dir) = (Database::new(Postgres, PEOPLE), Directory::new());
    for id in 1..=400 {
        dir.write(&format!("in/part-{id}"), records([id]));
    }
    assert_eq!(db.export(&dir, "").with_open_files(100).loads(400).figure("files"), 400);
    assert_eq!(db.count("t"), 400);
}

#[test]
fn files_on_hdfs_are_exported_by_url_by_glob_and_by_relative_path() {
    let (hdfs, db, dir) = (Hdfs::new(), numbered(Postgres, 3000), Directory::new());
    db.execute("CREATE TABLE copy (LIKE t)");
    for (format, path) in [(Parquet, hdfs.url("Parquet")), (Avro, hdfs.url("Avro/part-*")), (Text, "Text".into())] {
        hdfs.targeting(&format!("{format:?}"), db.import("--table t --split-strategy even").format(format)).succeeds();
        let export = db.export(&dir, &format!("--table copy --export-dir {path}"));
        hdfs.signed_in(export).env("HADOOP_CONF_DIR", &setting("TEST_HADOOP_CONF_DIR")).loads(3000);
        assert_eq!(db.count("(TABLE t EXCEPT TABLE copy) AS missing"), 0);
        db.execute("DELETE FROM copy");
    }
}

#[test]
fn rejected_records_can_be_kept_on_hdfs() {
    let (hdfs, db) = (Hdfs::new(), Database::new(Postgres, PEOPLE));
    let export = db.export(&input("1,ann,10\n2,bob,many\n"), "--max-errors 1");
    hdfs.signed_in(export).with("--reject-dir", &hdfs.url("rejects")).loads(1);
    let copy = hdfs.download();
    assert_eq!(copy.lines("rejects"), ["2,bob,many"]);
    assert_eq!(rejected_lines(&copy), [2]);
}
