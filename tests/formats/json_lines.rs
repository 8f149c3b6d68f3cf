//! JSON lines, to and from other programs.

use super::*;

fn file(name: &str, content: impl AsRef<[u8]>) -> Directory {
    let directory = Directory::new();
    directory.write(&format!("in/{name}"), content);
    directory
}

#[test]
fn values_are_written_with_all_their_digits() {
    let directory = typed_table().import("--table t --format jsonl -m 1 --where id>3").succeeds().directory;
    let expected = concat!(
        r#"{"id":9007199254740993,"price":1234567890123456789012345678.0123456789,"ratio":"NaN","small":0.1,"flag":true,"#,
        r#""name":"a\"\n\\é😀","data":"\\x00ff","day":"2024-02-29","clock":"23:59:59.999999","#,
        r#""moment":"1969-12-31T23:59:59.5","instant":"2024-06-01T10:00:00+00:00","tags":[1,null],"doc":"{\"a\": 1.10}","#,
        r#""wide":123456789012345678901234567890123456789012.50}"#,
        "\n"
    );
    assert_eq!(directory.read("out/part-m-00000.jsonl"), expected);
}

#[test]
fn other_programs_read_it() {
    let directory = typed_table().import("--table t --columns id,name,tags --format jsonl -m 1").succeeds().directory;
    let script = r#"
import duckdb, pandas, polars, pyarrow.json
path = "out/part-m-00000.jsonl"
frame = pandas.read_json(path, lines=True)
for rows in [pyarrow.json.read_json(path).to_pylist(), polars.read_ndjson(path).to_dicts(), frame.to_dict("records"),
             [dict(zip(["id", "name", "tags"], row)) for row in duckdb.read_json(path).fetchall()]]:
    print(len(rows), ascii(max(rows, key=lambda row: row["id"])))
"#;
    let row = r#"3 {'id': 9007199254740993, 'name': 'a"\n\\\xe9\U0001f600', 'tags': [1, None]}"#;
    assert_eq!(python(&directory, script), [row; 4]);
}

#[test]
fn what_other_programs_write_is_loaded() {
    let (db, directory) = (
        Database::new(Postgres, "CREATE TABLE t (id bigint, x float8, name text, day date, tags int[])"),
        Directory::new(),
    );
    let script = r#"
import datetime, duckdb, json, pandas, polars
rows = [dict(id=2**53 + 1, x=0.1, name="é/😀", day="2024-02-29", tags=[1, 2]), dict(id=2, x=1e300, name=None, day=None, tags=[])]
pandas.DataFrame(rows).to_json("pandas.jsonl.gz", orient="records", lines=True)
polars.DataFrame(rows).write_ndjson("polars.ndjson")
open("python.jsonl", "w", encoding="utf-8-sig").write("\r\n\r\n".join(map(json.dumps, rows)))
duckdb.sql("COPY (FROM 'polars.ndjson') TO 'duckdb.json.zst' (FORMAT json, COMPRESSION zstd)")
"#;
    python(&directory, script);
    for name in ["pandas.jsonl.gz", "polars.ndjson", "python.jsonl", "duckdb.json.zst"] {
        db.execute("TRUNCATE t");
        export(&db, &directory, &format!("--table t --export-dir {name}")).succeeds();
        let rows = db.lines("SELECT t::text FROM t ORDER BY id");
        assert_eq!(rows, ["(2,1e+300,,,{})", r#"(9007199254740993,0.1,é/😀,2024-02-29,"{1,2}")"#], "{name}");
    }
}

#[test]
fn types_hold_every_value_of_every_file() {
    let usual = r#"{"n":1,"price":0.10,"x":1,"zip":"00501","mixed":1,"day":"2024-01-02","at":"2024-01-02T03:04:05Z","big":1,"l":[],"o":{"a":1}}"#;
    let last = r#"{"n":2,"price":1000.125,"x":NaN,"mixed":"a","at":"2024-01-02T03:04:05.5+02:00","big":18446744073709551616,"l":[1.5],"o":{"b":true},"late":false}"#;
    let directory = file("a.jsonl", format!("{usual}\n").repeat(9000));
    directory.write("in/b.jsonl", last);
    let shown = sqarrow("inspect in").within(&directory).succeeds().stdout;
    let types = [
        "Rows: 9001",
        "n: int64",
        "price: decimal(15,3)",
        "x: double",
        "zip: string",
        "mixed: string",
        "day: date",
        "at: instant",
        "big: decimal(38,0)",
        "l: list<decimal(15,1)>",
        "o: struct<a: int64, b: boolean>",
        "late: boolean",
    ];
    assert_mentions(&shown, &types);

    let db = Database::new(Postgres, "");
    export(&db, &directory, "--table t --create-table --export-dir in").succeeds();
    let rows = db.lines("SELECT DISTINCT concat_ws(' ', price, x, zip, mixed, big, l, o, late) FROM t ORDER BY 1");
    assert_eq!(rows, [r#"0.100 1 00501 1 1 {} {"a":1}"#, r#"1000.125 NaN a 18446744073709551616 {1.5} {"b":true} f"#]);
}

#[test]
fn columns_of_text_and_json_get_values_as_they_are_written() {
    let db = Database::new(Postgres, "CREATE TABLE t (at text, n text, doc json)");
    let lines = "{\"at\":\"2024-01-02T03:04:05Z\",\"n\":0.1,\"doc\":{\"a\": 1.0}}\n{\"n\":0.25,\"doc\":\"7\"}\n";
    export(&db, &file("a.jsonl", lines), "--table t --export-dir in").succeeds();
    let rows = db.lines("SELECT concat_ws(' ', at, n, doc) FROM t ORDER BY n");
    assert_eq!(rows, [r#"2024-01-02T03:04:05Z 0.1 {"a": 1.0}"#, r#"0.25 "7""#]);

    db.execute("TRUNCATE t");
    export(
        &db,
        &file("a.jsonl", lines),
        r"--table t --export-dir in --columns doc --input-fields-terminated-by '\001'",
    )
    .succeeds();
    assert_eq!(sorted(db.lines("SELECT doc FROM t")), Vec::from_iter(lines.lines()));
}

#[test]
fn errors_name_the_line() {
    let db = Database::new(Sqlite, "CREATE TABLE t (id integer)");
    let deep = format!("{{\"id\":{}", "[".repeat(100_000));
    let faults: [(&[u8], &str); 8] = [
        (b"{\"id\":2", "`,` or `}` is expected"),
        (b"{\"id\":02}", "a value is expected"),
        (b"{\"id\":2}{\"id\":3}", "the end of the line"),
        (b"{\"id\":\"\\ud800\"}", "valid escapes"),
        (b"{\"id\":\"\xff\"}", "not UTF-8"),
        (b"[2]", "not a JSON object"),
        (b"{\"id\":2,\"id\":3}", "occurs twice"),
        (deep.as_bytes(), "nests deeper"),
    ];
    for (line, fact) in faults {
        let directory = file("a.jsonl", [b"{\"id\":1}\n\n", line].concat());
        export(&db, &directory, "--table t --export-dir in").fails(&["a.jsonl:3", fact]);
    }
    assert_eq!(db.value("SELECT count(*) FROM t"), "0");

    db.execute("INSERT INTO t VALUES (1)");
    let directory = db.import("--table t --format jsonl -m 1").succeeds().directory;
    for (line, fact) in
        [("{\"id\":1.5}", "column `id`: 1.5 is not a valid int64"), ("{\"di\":1}", "`di` is not among the columns")]
    {
        directory.write("out/more.jsonl", line);
        export(&db, &directory, "--table t --export-dir out/more.jsonl").fails(&["more.jsonl:1", fact]);
    }
}

#[test]
fn files_with_no_manifest_are_merged_with_the_columns_of_both() {
    let directory = file("a.jsonl", "{\"id\":1,\"x\":1.25,\"o\":{\"k: v\":[1]}}\n{\"id\":2,\"x\":2}\n");
    directory.write("new/a.jsonl", "{\"id\":2,\"x\":300,\"y\":\"b\"}\n");
    sqarrow("merge --onto in --new-data new --merge-key id --target-dir out").within(&directory).succeeds();
    let rows = [r#"{"id":1,"x":1.25,"o":{"k: v":[1]},"y":null}"#, r#"{"id":2,"x":300.00,"o":null,"y":"b"}"#];
    assert_eq!(sorted(directory.lines("out")), rows);
    assert_mentions(&sqarrow("inspect out").within(&directory).succeeds().stdout, &["o: struct<k: v: list<int64>>"]);
}
