//! Which files of a directory are its data.

use super::*;

fn holding(files: &[(&str, &str)]) -> Directory {
    let dir = Directory::new();
    for (path, content) in files {
        dir.write(path, content);
    }
    dir
}

#[test]
fn a_partition_may_start_with_an_underscore() {
    let dir = holding(&[
        ("in/_year=2024/part-0", "1\n"),
        ("in/_year=2025/part-0", "2\n"),
        ("in/_SUCCESS", ""),
        ("in/_temporary/0/_year=2025/part-1", "3\n"),
        ("in/_tmp._year=2025/part-1", "4\n"),
    ]);
    assert_eq!(loaded(&dir, "id int, _year int", ""), ["1|2024", "2|2025"]);
    assert_eq!(loaded(&dir, "id int", "--export-dir in/*"), ["1", "2"]);
}

#[test]
fn a_file_that_is_reached_in_two_ways_is_read_once() {
    let dir = holding(&[("in/v1/part-0", "1\n"), ("days/day=1/part-0", "1\n")]);
    std::os::unix::fs::symlink("v1", dir.path("in/latest")).unwrap();
    for path in ["in/*", "in/{v1,v1/part-0}"] {
        assert_eq!(loaded(&dir, "id int", &format!("--export-dir {path}")), ["1"]);
    }
    std::os::unix::fs::symlink("day=1", dir.path("days/day=2")).unwrap();
    assert_refused(&dir, "id int, day int", "--export-dir days", &["one file, in two partitions"]);
}

#[test]
fn the_output_of_a_job_that_has_not_finished_is_refused() {
    let dir = holding(&[("in/part-00000", "1\n"), ("in/_temporary/0/task_1/part-00001", "2\n")]);
    assert_refused(&dir, "id int", "", &["_temporary", "_SUCCESS"]);
    assert_eq!(loaded(&dir, "id int", "--export-dir in/*"), ["1"]);
}

#[test]
fn a_partition_in_the_given_path_fills_a_column_that_the_files_lack() {
    let columns = "id int, a text, b int";
    let source =
        Database::new(Sqlite, &format!("CREATE TABLE t ({columns}); INSERT INTO t VALUES (1, 'x', 5), (2, 'y', 6)"));
    for format in ["--as-parquetfile", "--as-textfile"] {
        let dir = source.imported(&format!("--table t -m 1 --partition-by a {format}"));
        assert_eq!(loaded(&dir, columns, "--export-dir in/a=*"), ["1|x|5", "2|y|6"]);
        assert_eq!(loaded(&dir, columns, "--export-dir in/a=x"), ["1|x|5"]);
        assert_eq!(loaded(&dir, "id int, b int", "--export-dir in/a=x"), ["1|5"]);
        assert_refused(&dir, columns, "--export-dir in/a=x --transform 'SELECT * FROM source'", &["partition `a`"]);
        let db = Database::new(Sqlite, "");
        db.export(&dir, "--export-dir in/a=* --create-table").loads(2);
        assert_eq!(db.stored(), ["1|5|x", "2|6|y"]);
    }
    let dir = holding(&[("in/a=x/part", "1,5\n"), ("in/a=y/part", "2,its own,6\n")]);
    assert_eq!(loaded(&dir, columns, "--export-dir in/a=*"), ["1|x|5", "2|its own|6"]);
}

#[test]
fn a_partition_that_the_files_repeat_is_one_column() {
    let (dir, rows) = (written_by("polars_partitions"), ["1|2024-01-02", "2|<NULL>"]);
    for flags in ["", "--transform 'SELECT * FROM source'"] {
        assert_eq!(loaded(&dir, "id int, day date", flags), rows);
    }
    let db = Database::new(Postgres, "");
    db.export(&dir, "--create-table").loads(2);
    assert_eq!(db.stored(), rows);
}

#[test]
fn the_directories_of_a_union_are_read_and_a_schema_is_passed_over() {
    let dir = holding(&[
        ("in/day=1/1/000000_0", "1\n"),
        ("in/day=1/2/000000_0", "2\n"),
        ("in/day=2/HIVE_UNION_SUBDIR_1/000000_0", "3\n"),
        ("in/orders.avsc", "{}\n"),
    ]);
    assert_eq!(loaded(&dir, "id int, day int", ""), ["1|1", "2|1", "3|2"]);
    assert_eq!(loaded(&dir, "id int", "--export-dir in/*"), ["1", "2", "3"]);
    dir.write("in/day=2/old/000000_0", "4\n");
    assert_refused(&dir, "id int, day int", "", &["old", "is a directory"]);
    let versions = holding(&[("in/1/orders.txt", "1\n"), ("in/2/orders.txt", "1\n")]);
    assert_refused(&versions, "id int", "", &["is a directory"]);
}

#[test]
fn a_spare_copy_is_refused_and_a_second_insert_of_hives_is_read() {
    for copy in ["a.txt.orig", "a.txt.OLD", "a (1).txt", "a copy.txt", "a copy 2.txt", "a - Copy (2).txt"] {
        assert_refused(&holding(&[("in/a.txt", "1\n"), (&format!("in/{copy}"), "1\n")]), "id int", "", &[copy, "copy"]);
    }
    let inserts = holding(&[("in/000000_0", "1\n"), ("in/000000_0_copy_1", "1\n"), ("in/b (1).txt", "2\n")]);
    assert_eq!(loaded(&inserts, "id int", ""), ["1", "1", "2"]);
}

#[test]
fn files_of_an_older_import_beside_those_of_a_newer_are_refused() {
    let db = people(Sqlite);
    let dir = db.import("--table people -m 1").succeeds().directory;
    dir.write("out/part-m-00001", dir.read("out/part-m-00000"));
    let copy = |from: &str| sqarrow(&format!("copy {from} - --format csv")).within(&dir);
    copy("out").fails(&["part-m-00001", "does not list it", "glob"]);
    assert_eq!(copy("out/*").succeeds().stdout.lines().count(), 7);
}

#[test]
fn no_reader_takes_a_path_inside_a_table_that_a_log_governs() {
    let db = people(Sqlite);
    for (log, data, kind) in [
        ("_delta_log/00000000000000000000.json", "day=1/part-0.csv", "Delta Lake"),
        ("metadata/v1.metadata.json", "data/part-0.csv", "Iceberg"),
        ("_spark_metadata/0", "day=1/part-0.csv", "Spark stream"),
        ("base_0000001/_orc_acid_version", "delta_0000002_0000002_0000/000000_0", "transactional"),
        ("_versions/1.manifest", "data/0c5f4c9e.lance", "Lance"),
        ("_", "main/ducklake-0c5f4c9e-7f3a-4d0b-9d59-1a2b3c4d5e6f.parquet", "DuckLake"),
    ] {
        let file = format!("t/{data}");
        let dir = holding(&[(&format!("t/{log}"), ""), (&file, "id\n1\n")]);
        let inside = file.rsplit_once('/').unwrap().0;
        for path in [&file, inside, &format!("{inside}/*"), "t/*/*"] {
            db.export(&dir, &format!("--table people --export-dir {path}")).fails(&[kind]);
        }
        sqarrow("inspect").flags(&file).within(&dir).fails(&[kind]);
        let lookup = db.import("--table people --transform 'SELECT * FROM l'").with("--lookup", &format!("l={file}"));
        lookup.within(&dir).fails(&[kind]);
        db.command("verify {connect} --table people").with("--target-dir", inside).within(&dir).fails(&[kind]);
        let merge = format!("merge --onto {inside} --new-data {inside} --merge-key id --target-dir out");
        sqarrow(&merge).within(&dir).fails(&[kind]);
    }
    let dir = holding(&[("t/_delta_log/0.json", ""), ("t/part-0", "4,dee,40\n")]);
    std::os::unix::fs::symlink(dir.path("t/part-0"), dir.path("link")).unwrap();
    db.export(&dir, "--table people --export-dir link").fails(&["Delta Lake"]);
    assert_eq!(db.count("people"), 3);
}

#[test]
fn databricks_output_is_ordinary_unless_it_holds_a_file_that_its_markers_hide() {
    let commit = |removed: &str| format!(r#"{{"added": [], "removed": [{removed}]}}"#);
    let dir =
        holding(&[("in/part-00000-tid-7-a-c000", "1\n"), ("in/_started_7", ""), ("in/_committed_7", &commit(""))]);
    assert_eq!(loaded(&dir, "id int", ""), ["1"]);
    dir.write("in/part-00000-tid-8-b-c000", "2\n").write("in/_started_8", "");
    assert_refused(&dir, "id int", "", &["tid-8", "Databricks"]);
    dir.write("in/_committed_8", commit(r#""part-00000-tid-7-a-c000""#));
    assert_refused(&dir, "id int", "", &["tid-7", "Databricks"]);
}
