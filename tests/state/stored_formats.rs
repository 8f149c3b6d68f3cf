//! What a release stored must open in every later one. The samples in `stored/` are never rewritten; a new version of
//! a format gets new ones.

use std::fs;
use std::path::Path;

use crate::connectors::s3::bucket::Bucket;
use crate::support::*;

const TABLE: &str =
    r#"CREATE TABLE t (id int PRIMARY KEY, "unit cost" numeric(6,2), note text, day date, at timestamptz)"#;
const ROWS: [&str; 2] = ["1|2.50|a,b|2024-02-29|2024-02-29 01:02:03.456+00", "2|<NULL>|<NULL>|<NULL>|<NULL>"];

/// A directory whose `out` is a copy of the sample.
pub fn copy_of(sample: &str) -> Directory {
    fn copy(from: &Path, to: &Path) {
        fs::create_dir_all(to).unwrap();
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            match entry.path().is_dir() {
                true => copy(&entry.path(), &to.join(entry.file_name())),
                false => drop(fs::copy(entry.path(), to.join(entry.file_name())).unwrap()),
            }
        }
    }
    let dir = Directory::new();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(sample), &dir.path("out"));
    dir
}

#[test]
fn each_format_with_a_manifest_of_version_1_is_exported_whole_and_can_be_added_to() {
    for (sample, flags) in [
        ("v1-text", r"--escaped-by '\\' --null-string NA --time-zone Asia/Tokyo"),
        ("v1-csv", "--as-csv"),
        ("v1-avro", "--as-avrodatafile --types sqoop --time-zone Asia/Tokyo"),
        ("v1-sequencefile", "--as-sequencefile -z --time-zone Asia/Tokyo"),
        ("v1-lzop", r"--compression-codec lzop --escaped-by '\\'"),
        ("v1-parquet", "--as-parquetfile --partition-by day"),
    ] {
        let (db, dir) = (Database::new(Postgres, TABLE), copy_of(sample));
        db.command("export {connect} --table t --export-dir out").within(&dir).succeeds();
        assert_eq!(db.lines("SELECT * FROM t ORDER BY id"), ROWS, "{sample}");
        db.import("--table t --append").flags(flags).within(&dir).succeeds();
        assert_mentions(&sqarrow("inspect out").within(&dir).succeeds().stdout, &["Rows: 4"]);
    }
}

#[test]
fn each_type_in_a_manifest_of_version_1_is_exported_whole_and_can_be_added_to() {
    let table = "CREATE TABLE t (yes bool, small int2, big int8, single float4, twice float8, bytes bytea, clock time, \
                 wall timestamp, id uuid, huge numeric, list int[], doc jsonb)";
    let row = "t|-2|9007199254740993|0.1|1e+300|\\x00ff|01:02:03.000004|1500-01-02 03:04:05.000006|\
               00000000-0000-0000-0000-000000000007|1234567890123456789012345678901234567890.5|{1,NULL}|{\"a\": 1}";
    let (db, dir) = (Database::new(Postgres, table), copy_of("v1-types"));
    db.command("export {connect} --table t --export-dir out").within(&dir).succeeds();
    assert_eq!(db.lines("SELECT * FROM t"), [row]);
    db.import("--table t -m 1 --append").format(Parquet).within(&dir).succeeds();
    assert_mentions(&sqarrow("inspect out").within(&dir).succeeds().stdout, &["Rows: 2"]);
}

#[test]
fn a_jar_of_version_1_gives_a_merge_its_columns() {
    let (db, dir) = (Database::new(Postgres, TABLE), copy_of("v1-sequencefile"));
    fs::remove_file(dir.path("out").join(MANIFEST)).unwrap();
    sqarrow("merge --new-data out --onto out --target-dir merged --merge-key id --time-zone Asia/Tokyo")
        .with("--jar-file", in_project("tests/stored/v1-record.jar").to_str().unwrap())
        .within(&dir)
        .succeeds();
    db.command("export {connect} --table t --export-dir merged").within(&dir).succeeds();
    assert_eq!(db.lines("SELECT * FROM t ORDER BY id"), ROWS);
}

#[test]
fn a_lock_and_an_intent_of_version_1_are_honoured_and_then_undone() {
    let (db, dir) = (Database::new(Postgres, TABLE), copy_of("v1-cut-short"));
    let import = db.import("--table t --columns id --append").within(&dir);
    import.clone().run().assert_failed(&["another run", "etl-7"]);

    let lock = fs::File::open(dir.path("out/.sqarrow-lock")).unwrap();
    lock.set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(import.succeeds().lines(), ["old"]);
}

/// Both samples have taken rows 1 and 2. A cursor knows its source by a hash that includes the server's address and the
/// database's name, so those are the same here.
#[test]
fn a_cursor_of_version_1_goes_on_from_a_manifest_and_from_a_job_store() {
    let db = Database::named(
        "stored_samples",
        "CREATE TABLE t (id int PRIMARY KEY, v text, changed timestamp);
         INSERT INTO t VALUES (1, 'uno', '2025-01-03'), (2, 'two', '2025-01-02'), (3, 'tied', '2025-01-02')",
    );
    let new = ["1|uno|2025-01-03 00:00:00", "3|tied|2025-01-02 00:00:00"];

    let import = db.import("--table t --incremental lastmodified --check-column changed --merge-key id");
    let run = import.format(Parquet).within(&copy_of("v1-cursor")).succeeds();
    assert_eq!(run.table().lines(), [new[0], "2|two|2025-01-02 00:00:00", new[1]]);
    assert_eq!([&run.report["rows"], &run.report["increment"]["already_delivered"]], [2, 1]);

    let dir = copy_of("v1-jobs");
    fs::rename(dir.path("out"), dir.path(".sqarrow")).unwrap();
    db.command("job --exec nightly -- --password {password}").within(&dir).succeeds();
    assert_eq!(dir.table("out", Parquet).lines(), new);
}

/// The sample has merged both rows. It knows its merge key, its enum's labels, and a place in another server's writes.
#[test]
fn a_merges_cursor_of_version_2_goes_on_and_knows_its_key() {
    let db = Database::named(
        "stored_merged",
        "CREATE TYPE word AS ENUM ('one', 'two'); CREATE TABLE t (id int PRIMARY KEY, v word, price money, changed timestamp);
         INSERT INTO t VALUES (1, 'one', 1.5, '2025-01-01'), (2, 'two', 9, '2025-01-03')",
    );
    let import = db.import("--table t --incremental append --check-column changed").format(Parquet);
    let import = import.within(&copy_of("v2-merged"));
    import.clone().fails(&["merged by id"]);
    let run = import.flags("--merge-key id").succeeds();
    assert_eq!(run.table().lines(), ["1|one|1.50|2025-01-01 00:00:00", "2|two|9.00|2025-01-03 00:00:00"]);
}

/// The sample has merged rows 1 and 2 of `t`. Plain imports have then added its row 3, and row 9 of `u`.
#[test]
fn files_of_version_2_tell_whose_rows_they_have() {
    let db = Database::named(
        "stored_sources",
        "CREATE TABLE t (id int PRIMARY KEY, changed date);
         INSERT INTO t VALUES (1, '2025-01-01'), (2, '2025-01-05'), (3, '2025-01-05'), (9, '2025-01-05')",
    );
    let import = db.import("--table t --incremental lastmodified --check-column changed --merge-key id");
    let import = import.within(&copy_of("v2-sources"));
    import.clone().fails(&["1 row(s) from another table"]);
    db.execute("DELETE FROM t WHERE id = 9");
    assert_eq!(import.succeeds().lines(), ["1,2025-01-01", "2,2025-01-05", "3,2025-01-05", "9,2025-01-01"]);
}

#[test]
fn a_definition_of_version_2_gives_a_created_table_its_types_and_not_null() {
    let db = Database::new(Postgres, "CREATE TABLE other (id int)");
    db.command("export {connect} --table t --export-dir out --create-table")
        .within(&copy_of("v2-definition"))
        .succeeds();
    let columns = "SELECT format_type(atttypid, atttypmod), attnotnull FROM pg_attribute \
                   WHERE attrelid = 't'::regclass AND attnum > 0 ORDER BY attnum";
    assert_eq!(db.lines(columns), ["character varying(3)|t", "interval|f"]);
    assert_eq!(db.lines("TABLE t"), ["abc|1 mon 2 days"]);
}

/// The sample is a plain import of the query under the search path `a`.
#[test]
fn files_of_version_2_tell_the_search_path_of_their_query() {
    let fill = |schema| {
        format!("CREATE SCHEMA {schema}; CREATE TABLE {schema}.t AS SELECT 1 AS id, date '2025-01-05' AS changed")
    };
    let (db, dir) = (Database::named("stored_scope", &[fill("a"), fill("b")].join("; ")), copy_of("v2-scope"));
    let merge = |path| {
        let import = db.with_parameters(path).import("--query 'SELECT * FROM t' -m 1 --last-value none");
        import.flags("--incremental lastmodified --check-column changed --merge-key id").within(&dir)
    };
    merge("currentSchema=b").fails(&["1 row(s) from another table"]);
    assert_eq!(merge("currentSchema=a").succeeds().lines(), ["1,2025-01-05"]);
}

/// A bucket with the objects of the directory.
fn bucket_of(dir: &Directory) -> Bucket {
    let bucket = Bucket::new();
    for (name, content) in dir.contents() {
        content.into_iter().for_each(|content| bucket.write(&name, content));
    }
    bucket
}

fn entry_of(dir: &Directory, has: impl Fn(&str) -> bool) -> String {
    dir.contents().into_keys().find(|name| has(name)).unwrap()
}

/// In the sample, a run that replaces row 1 with rows 2 and 3 has died just before it wrote the manifest.
#[test]
fn an_intent_of_version_1_on_s3_is_undone_or_finished_and_a_later_one_is_refused() {
    let db = numbered(Postgres, 3);
    let append = |bucket: &Bucket| bucket.import(&db, "--table t --columns id --where 'id < 0' --append");
    let dir = copy_of("v1-s3-cut-short");
    let bucket = bucket_of(&dir);
    append(&bucket).succeeds();
    assert_eq!(bucket.published().lines("out"), ["1"]);

    let staged = entry_of(&dir, |name| name.ends_with(&format!("new/{MANIFEST}")));
    let bucket = bucket_of(dir.write(&format!("out/{MANIFEST}"), dir.read(&staged)));
    append(&bucket).succeeds();
    assert_eq!(bucket.published().lines("out"), ["2", "3"]);

    dir.write("out/.sqarrow-intent", dir.read("out/.sqarrow-intent").replace(r#""version":1"#, r#""version":2"#));
    let bucket = bucket_of(&dir);
    append(&bucket).fails(&["version", "upgrade"]);
    let after = bucket.download();
    assert_eq!(after.data_files("out"), dir.data_files("out"));
    assert_eq!(after.read("out/.sqarrow-intent"), dir.read("out/.sqarrow-intent"));
}

/// The sample has the first of two splits as an upload that is not completed. The store gives each upload a new id.
#[test]
fn an_upload_that_a_note_of_version_1_stands_for_is_completed_or_aborted() {
    let db = Database::named(
        "stored_upload",
        "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t SELECT n, 'new' FROM generate_series(1, 4) AS n",
    );
    for (flags, first) in [("--resume", ["1,old", "2,old"]), ("", ["1,new", "2,new"])] {
        let dir = copy_of("v1-s3-upload");
        let (bucket, name) = (bucket_of(&dir), entry_of(&dir, |name| name.contains("new/part-m-00000")));
        let note = dir.read(&name);
        let lines = Vec::from_iter(note.lines());
        bucket.write(&name, note.replace(lines[2], &bucket.begin_upload(lines[1], "1,old\n2,old\n")));
        assert_eq!(bucket.incomplete_uploads(), [lines[1]]);

        bucket.import(&db, "--table t -m 2 --split-strategy even").flags(flags).succeeds();
        assert_eq!(bucket.published().lines("out"), [first, ["3,new", "4,new"]].concat());
    }
}

#[test]
fn a_job_store_of_a_later_version_is_refused() {
    let store = Database::new(Sqlite, "CREATE TABLE sqarrow_store (version int); INSERT INTO sqarrow_store VALUES (3)");
    store.command("job --list --meta-connect {url}").fails(&["version", "upgrade"]);
}

#[test]
fn a_manifest_of_a_later_version_is_refused() {
    let dir = copy_of("v1-csv");
    dir.write("out/.sqarrow-manifest.json", r#"{"version": 3}"#);
    sqarrow("inspect out").within(&dir).fails(&["version", "upgrade"]);
}

#[test]
fn an_exports_progress_of_a_later_version_is_refused() {
    let (db, dir) = (Database::new(Postgres, TABLE), copy_of("v1-csv"));
    let export = db.command("export {connect} --table t --export-dir out --resume").within(&dir);
    export.clone().succeeds();
    db.execute(r#"UPDATE sqarrow_export_progress SET facts = encode('{"version":2}', 'hex') WHERE facts <> ''"#);
    assert!(!export.fails(&["version is 2", "upgrade"]).stderr.contains("DELETE"));
}
