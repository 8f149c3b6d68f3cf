//! Files as either side.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::connectors::s3::bucket::Bucket;

const ORDERS: &str = "id,zip,total,day\r\n1,00501,0.10,2024-02-29\r\n2,10001,-12.50,\r\n";

#[test]
fn a_name_with_a_formats_ending_is_one_file_that_other_programs_read() {
    let directory = with_file("orders.csv", ORDERS);
    let script = r#"
import duckdb, fastavro, pyarrow.feather, pyarrow.ipc, pyarrow.parquet
text = "all_varchar = true"
for rows in [pyarrow.parquet.read_table("o.parquet").to_pylist(), list(fastavro.reader(open("o.avro", "rb"))),
             pyarrow.ipc.open_stream("o.arrows").read_all().to_pylist(), pyarrow.feather.read_table("o.feather").to_pylist()]:
    print(*rows[0].values())
for source in [f"read_csv('o.csv.gz', {text})", f"read_csv('o.tsv', delim = '\t', {text})",
               "read_json('o.jsonl', columns = {id: 'int', zip: 'text', total: 'decimal(4,2)', day: 'date'})"]:
    print(*duckdb.sql(f"FROM {source}").fetchone())
"#;
    for name in ["o.parquet", "o.avro", "o.arrows", "o.feather", "o.csv.gz", "o.tsv", "o.jsonl"] {
        sqarrow(&format!("copy orders.csv {name} --validate")).within(&directory).succeeds();
        assert_eq!(
            sqarrow(&format!("copy {name} - --format csv")).within(&directory).succeeds().stdout,
            ORDERS,
            "{name}"
        );
    }
    assert_eq!(python(&directory, script), ["1 00501 0.10 2024-02-29"; 7]);
}

#[test]
fn types_hold_every_value_unless_they_are_mapped() {
    let many: String = (1..=20_000).map(|number| format!("{number},{number},1\n")).collect();
    let directory = with_file("in.csv", &format!("id,zip,total\n{many}0,00501,0.10\n"));
    for (flags, types) in [
        ("", ["int64", "string", "decimal(15,2)"]),
        ("--map-type id=int32,total=string", ["int32", "string", "string"]),
    ] {
        sqarrow(&format!("copy in.csv out --replace {flags}")).within(&directory).succeeds();
        let table = directory.table("out", Parquet);
        assert_eq!(
            (table.types.as_slice(), table.rows[20_000].join("|")),
            (&types.map(String::from)[..], "0|00501|0.10".into())
        );
    }
    sqarrow("copy in.csv bad --map-type total=int32").within(&directory).fails(&["row 20001", "`total`"]);
}

#[test]
fn one_file_is_replaced_whole_or_not_at_all_and_stays_as_private() {
    let directory = with_file("orders.csv", ORDERS);
    directory.write("old.jsonl", "{}\n");
    fs::set_permissions(directory.path("old.jsonl"), Permissions::from_mode(0o600)).unwrap();
    let copy = sqarrow("copy orders.csv old.jsonl").within(&directory);
    copy.clone().fails(&["already exists", "--replace"]);
    copy.clone().flags("--replace --transform 'SELECT 1 / (id - 2) AS x FROM source'").fails(&["zero"]);
    copy.flags("--replace --transform 'SELECT id FROM source'").succeeds();
    assert_eq!(directory.read("old.jsonl"), "{\"id\":1}\n{\"id\":2}\n");
    assert_eq!(fs::metadata(directory.path("old.jsonl")).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn one_file_goes_to_hdfs_and_s3() {
    let (directory, hdfs, bucket) = (with_file("orders.csv", ORDERS), Hdfs::new(), Bucket::new());
    for (flags, ids) in [("", "id\n1\n2\n"), ("--replace --validate", "id\n2\n"), ("--replace", "id\n1\n2\n")] {
        let transform = format!("SELECT id FROM source WHERE id > {}", u8::from(flags.contains("validate")));
        for url in [hdfs.url("new/o.csv"), bucket.url("new/o.csv")] {
            let copy = sqarrow(&format!("copy orders.csv {url} {flags}")).with("--transform", &transform);
            bucket.signed_in(hdfs.signed_in(copy)).within(&directory).succeeds();
        }
        for stored in [hdfs.download(), bucket.download()] {
            assert_eq!(stored.read("new/o.csv").replace('\r', ""), ids);
            stored.assert_tidy();
        }
    }
    assert_eq!(bucket.incomplete_uploads(), NO_ROWS);
}

#[test]
fn a_directory_takes_partitions_and_increments_and_may_be_there_if_it_is_empty() {
    let (db, directory) = (sales(), Directory::new());
    fs::create_dir(directory.path("made")).unwrap();
    copy_from(&db, "made --table t").within(&directory).succeeds();
    sqarrow("copy made parts.parquet --partition-by shop").within(&directory).succeeds();
    assert_eq!(directory.names("parts.parquet"), ["_SUCCESS", "shop=north", "shop=south"]);
    for _ in 0..2 {
        copy_from(&db, "lake --table t --incremental append --check-column id").within(&directory).succeeds();
        assert_eq!(directory.table("lake", Parquet).lines(), rows_of(&db, "t"));
        db.execute("INSERT INTO t SELECT max(id) + 1, '2025-02-01', 'east' FROM t");
    }
}

#[test]
fn a_file_gives_a_new_table_its_name_and_its_types() {
    let db = Database::new(Postgres, "SELECT 1");
    copy_to(&db, "orders.csv").within(&with_file("orders.csv", ORDERS)).succeeds();
    assert_eq!(rows_of(&db, "orders"), ["1|00501|0.10|2024-02-29", "2|10001|-12.50|<NULL>"]);
    let types = "SELECT pg_typeof(id), pg_typeof(zip), pg_typeof(total), pg_typeof(day) FROM orders LIMIT 1";
    assert_eq!(db.lines(types), ["bigint|text|numeric|date"]);
}

#[test]
fn a_sqlite_file_is_made_only_by_a_copy_that_succeeds() {
    let directory = with_file("orders.csv", ORDERS);
    let copy = sqarrow("copy orders.csv sqlite:new.db").within(&directory);
    copy.clone().with("--transform", "SELECT 1 / (id - 2) AS x FROM source").fails(&["zero"]);
    copy.clone().flags("--dry-run").succeeds();
    assert_eq!(directory.names(""), ["orders.csv"]);
    copy.succeeds();
    let script = "import sqlite3; print(sqlite3.connect('new.db').execute('SELECT id, zip FROM orders').fetchall())";
    assert_eq!(python(&directory, script), ["[(1, '00501'), (2, '10001')]"]);
}

#[test]
fn later_files_take_the_types_of_the_directory_that_they_join() {
    let directory = with_file("1.csv", "id,code,total,day\n1,A7,0.10,2024-02-29\n2,12E3,1.25,\n");
    directory.write("2.csv", "id,code,total,day\n3,1.50,123456,\n").write("3.csv", "id,code,total,day\n4,x,0.125,\n");
    let copy = |file: &str| sqarrow(&format!("copy {file} out --append")).within(&directory);
    copy("1.csv").succeeds();
    copy("2.csv").succeeds();
    copy("3.csv").fails(&["`total`"]);
    let rows = ["1|A7|0.10|2024-02-29", "2|12E3|1.25|<NULL>", "3|1.50|123456.00|<NULL>"];
    assert_eq!(directory.table("out", Parquet).lines(), rows);
}

#[test]
fn the_partitions_that_a_glob_matches_are_columns() {
    let directory = with_file("in/shop=a/1.csv", "id\n1\n");
    directory.write("in/shop=b/1.csv", "id\n2\n");
    let run = sqarrow("copy in/shop=*/*.csv - --format csv -m 1").within(&directory).succeeds();
    assert_eq!(run.stdout, "id,shop\r\n1,a\r\n2,b\r\n");
}

#[test]
fn compressed_text_of_either_kind_is_read_from_a_pipe() {
    for text in [r#"{"id":1}\n"#, r"id\n1\n"] {
        let copy = sqarrow("copy - out").in_shell(&format!("printf '{text}' | gzip | sqarrow"));
        assert_eq!(copy.succeeds().directory.table("out", Parquet).lines(), ["1"]);
    }
}

#[test]
fn avro_whose_type_contains_itself_is_refused_by_the_fields_name() {
    let directory = Directory::new();
    let script = r#"
import fastavro
fields = [{"name": "id", "type": "int"}, {"name": "next", "type": ["null", "Node"]}]
with open("in.avro", "wb") as file:
    fastavro.writer(file, {"type": "record", "name": "Node", "fields": fields}, [{"id": 1, "next": None}])
"#;
    python(&directory, script);
    sqarrow("copy in.avro out").within(&directory).fails(&["in.avro", "`next`", "contains itself"]);
}

#[test]
fn one_csv_file_gives_back_hex_that_could_be_duckdbs() {
    let db = Database::new(
        Postgres,
        r"CREATE TABLE t (id int, b bytea, ok boolean); CREATE TABLE back (LIKE t);
          INSERT INTO t VALUES (1, '\x0012345678901234', true), (2, '\x89504e47', false), (3, NULL, NULL)",
    );
    let directory = Directory::new();
    copy_from(&db, "t.csv --table t").within(&directory).succeeds();
    copy_to(&db, "t.csv --to-table back").within(&directory).succeeds();
    assert_eq!(rows_of(&db, "back"), rows_of(&db, "t"));

    directory.write("t.csv", directory.read("t.csv").replace('"', ""));
    let again = copy_to(&db, "t.csv --to-table back --replace").within(&directory);
    again.clone().fails(&["t.csv:2", "--input-bytes hex"]);
    again.clone().flags("--map-type id=int64").fails(&["`b`", "--map-type"]);
    again.flags("--input-bytes hex").succeeds();
    assert_eq!(rows_of(&db, "back"), rows_of(&db, "t"));
    sqarrow("copy t.csv t.parquet --input-bytes hex").within(&directory).fails(&["--input-bytes"]);
}
