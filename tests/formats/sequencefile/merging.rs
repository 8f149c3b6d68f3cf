//! SequenceFiles in `merge` and in increments.

use std::fs;

use super::harness::*;

const CHANGES: &str = "UPDATE people SET name = 'BOB' WHERE id = 2; INSERT INTO people VALUES (4, 'dee', 40)";
const MERGED: [&str; 4] = ["1,ann,10", "2,BOB,null", "3,null,30", "4,dee,40"];

fn merge(directory: &Directory) -> Command {
    sqarrow("merge --new-data new --onto old --target-dir out --merge-key id").within(directory)
}

#[test]
fn merge_takes_the_columns_from_the_manifest() {
    let (db, directory) = (people(Postgres), Directory::new());
    let flags = "--table people --class-name com.example.Person";
    let import = db.import("--as-sequencefile -z").flags(flags).within(&directory);
    import.clone().flags("--target-dir old").succeeds();
    db.execute(CHANGES);
    import.flags("--target-dir new --where 'id IN (2, 4)'").succeeds();
    merge(&directory).succeeds();
    assert_eq!(Class::generate(&db, flags).records(&directory, "out"), MERGED);
}

#[test]
fn merge_takes_the_columns_of_hadoops_files_from_the_jar_and_runs_no_java() {
    let db = typed();
    let directory = with_java(db.command("codegen {connect} --table t --package-name shop")).succeeds().directory;
    let (class, mut records) = (Class::from(&directory, "t.jar", "shop.t"), text_records(&db, ""));
    class.write(&directory.path("old/part-m-00000"), "RECORD", "DefaultCodec", &records[..5]);
    records[0] = records[0].replace("Zürich", "Bern");
    class.write(&directory.path("new/part-m-00000"), "BLOCK", "GzipCodec", &[&records[0], &records[5], &records[6]]);

    merge(&directory).fails(&["--jar-file"]);
    let merge = without_java(merge(&directory).flags("--class-name shop.t"));
    merge.clone().flags("--jar-file missing.jar").fails(&["missing.jar"]);
    // An empty archive.
    directory.write("foreign.jar", [&b"PK\x05\x06"[..], &[0; 18]].concat());
    merge.clone().flags("--jar-file foreign.jar").fails(&["foreign.jar", "codegen"]);
    let jar = fs::read(directory.path("t.jar")).unwrap();
    directory.write("cut.jar", &jar[..100]);
    merge.clone().flags("--jar-file cut.jar").fails(&["cut.jar"]);

    merge.flags("--jar-file t.jar").like_sqoop().succeeds();
    assert_eq!(directory.names("out"), ["_SUCCESS", "part-r-00000"]);
    assert_eq!(class.records(&directory, "out"), records);
}

#[test]
fn inputs_of_different_columns_are_not_merged() {
    let (db, directory) = (people(Postgres), Directory::new());
    let import = db.import("--table people --as-sequencefile").within(&directory);
    import.clone().flags("--target-dir old").succeeds();
    import.flags("--target-dir new --columns id,qty").succeeds();
    fs::remove_file(directory.path("new").join(MANIFEST)).unwrap();
    merge(&directory).fails(&["new"]);
}

#[test]
fn an_increment_replaces_rows_by_their_key() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int PRIMARY KEY, v text, price numeric(5,2), changed timestamp);
         INSERT INTO t VALUES (1, 'one', 1.5, '2025-01-01'), (2, 'two', NULL, '2025-01-02')",
    );
    let directory = Directory::new();
    let import = db.import("--table t --as-sequencefile -z --incremental lastmodified --check-column changed");
    let import = import.flags("--merge-key id --time-zone Asia/Kolkata").within(&directory);
    import.clone().succeeds();
    db.execute(
        "UPDATE t SET v = 'dos', changed = '2025-02-01' WHERE id = 2;
         INSERT INTO t VALUES (3, NULL, 3, '2025-02-01 00:00:00.000001')",
    );
    import.with("--last-value", "2025-01-15 00:00:00").succeeds();
    assert_eq!(
        Class::generate(&db, "--table t").in_zone("Asia/Kolkata").records(&directory, "out"),
        [
            "1,one,1.50,2025-01-01 00:00:00.0",
            "2,dos,null,2025-02-01 00:00:00.0",
            "3,null,3.00,2025-02-01 00:00:00.000001"
        ]
    );
}

/// All files of a target are read with one list of columns.
#[test]
fn rows_of_other_columns_are_not_appended() {
    let (db, directory) = (people(Postgres), Directory::new());
    let import = db.import("--table people --as-sequencefile --append").within(&directory);
    import.clone().flags("--where 'id = 1'").succeeds();
    import.clone().flags("--where 'id = 2'").succeeds();
    assert_eq!(Class::generate(&db, "--table people").records(&directory, "out"), ["1,ann,10", "2,bob,null"]);
    db.execute("ALTER TABLE people ADD extra int");
    import.clone().flags("--where 'id = 3'").fails(&["column"]);
    import.flags("--incremental append --check-column id --last-value 2").fails(&["column"]);
}

#[test]
fn sqoops_files_are_added_to_only_with_their_own_columns() {
    let db = Database::new(Postgres, &(sample_text("orders.sql") + &sample_text("orders-rows.sql")));
    let directory = Directory::new();
    directory.write(FIRST_FILE, fs::read(sample("orders.seq")).unwrap());
    let import = db.import("--table orders --as-sequencefile --append").within(&directory);
    import.clone().flags("--columns id,qty").fails(&["column"]);
    import.clone().succeeds();
    assert_mentions(&sqarrow("inspect out").within(&directory).succeeds().stdout, &["Rows: 6", "2024-02-29"]);
    // Both are eight bytes in a record.
    db.execute("ALTER TABLE orders ALTER day TYPE bigint USING 1");
    import.fails(&["Date", "Long"]);
}

#[test]
fn the_jar_gives_the_names_and_the_delimiters_of_text() {
    let codegen = "codegen {connect} --table people --fields-terminated-by ; --input-fields-terminated-by ;";
    let directory = with_java(people(Sqlite).command(codegen)).succeeds().directory;
    directory.write("old/p", "1;a,b;1\n2;bob;2\n").write("new/p", "2;BOB;null\n");
    let merge = merge(&directory).flags("--jar-file people.jar");
    merge.clone().flags("--class-name Other").fails(&["people.jar", "Other"]);
    merge.succeeds();
    assert_eq!(directory.lines("out"), ["1;a,b;1", "2;BOB;null"]);
}

#[test]
fn a_jar_is_not_read_for_files_that_have_a_manifest() {
    let (db, directory) = (people(Sqlite), Directory::new());
    for target in ["old", "new"] {
        db.import("--table people").with("--target-dir", target).within(&directory).succeeds();
    }
    merge(&directory).flags("--jar-file sqoops.jar --class-name people").succeeds();
    assert_eq!(directory.lines("out"), ["1,ann,10", "2,bob,null", "3,null,30"]);
}
