//! Arrow IPC, to and from other programs.

use super::*;

#[test]
fn other_programs_read_it() {
    let directory = typed_table().import("--table t --format arrow -m 1 -z --where id>3").succeeds().directory;
    let script = r#"
import duckdb, polars, pyarrow.ipc
path = "out/part-m-00000.arrows"
table = pyarrow.ipc.open_stream(path).read_all()
table.validate(full=True)
names = ["id", "price", "data", "clock", "moment"]
for row in [table.select(names).to_pylist()[0].values(), polars.read_ipc_stream(path).select(names).row(0),
            table.select(names).to_pandas().iloc[0], duckdb.from_arrow(table.select(names)).fetchone()]:
    print(*row)
"#;
    let row = r"9007199254740993 1234567890123456789012345678.0123456789 b'\x00\xff' 23:59:59.999999 1969-12-31 23:59:59.500000";
    assert_eq!(python(&directory, script), [row; 4]);
}

#[test]
fn what_other_programs_write_is_loaded() {
    let (db, directory) =
        (Database::new(Postgres, "CREATE TABLE t (id bigint, kind text, at timestamp)"), Directory::new());
    let script = r#"
import datetime, duckdb, pandas, polars, pyarrow
frame = pandas.DataFrame({"id": [1, 2], "kind": pandas.Categorical(["a", None]), "at": [datetime.datetime(2024, 1, 2, 3)] * 2})
table = pyarrow.Table.from_pandas(frame)
for name, source in [("pyarrow", table), ("duckdb", duckdb.from_arrow(table).fetch_arrow_table())]:
    with pyarrow.ipc.new_stream(name, source.schema) as stream:
        stream.write_table(source, max_chunksize=1)
frame.to_feather("pandas.feather")
frame.drop(columns="id").set_index(pandas.RangeIndex(1, 3, name="id")).to_feather("indexed.feather")
polars.from_arrow(table).write_ipc("polars.arrow", compression="zstd")
polars.from_arrow(table).write_ipc_stream("polars.arrows")
"#;
    python(&directory, script);
    for name in ["pyarrow", "duckdb", "pandas.feather", "indexed.feather", "polars.arrow", "polars.arrows"] {
        db.execute("TRUNCATE t");
        export(&db, &directory, &format!("--table t --export-dir {name}")).succeeds();
        let rows = db.lines("SELECT concat_ws(' ', id, kind, at) FROM t ORDER BY id");
        assert_eq!(rows, ["1 a 2024-01-02 03:00:00", "2 2024-01-02 03:00:00"], "{name}");
    }
}

#[test]
fn a_stream_that_is_cut_short_or_goes_on_is_refused() {
    let db = Database::new(
        Sqlite,
        "CREATE TABLE t (id integer); CREATE TABLE u (id integer); INSERT INTO t VALUES (1), (2)",
    );
    let imported = db.import("--table t --format arrow -m 1").succeeds().directory;
    let whole = std::fs::read(imported.path("out/part-m-00000.arrows")).unwrap();
    let cuts =
        [0, 4, whole.len() / 2, whole.len() - 8, whole.len() - 1].map(|end| (whole[..end].to_vec(), "cut short"));
    for (bytes, fact) in cuts.into_iter().chain([(whole.repeat(2), "follow its end-of-stream marker")]) {
        let directory = Directory::new();
        export(&db, directory.write("a.arrows", bytes), "--table u --export-dir a.arrows").fails(&["a.arrows", fact]);
    }
    assert_eq!(db.value("SELECT count(*) FROM u"), "0");
}

#[test]
fn the_end_of_the_day_is_unrepresentable() {
    let db = Database::new(Postgres, "CREATE TABLE t (clock time); INSERT INTO t VALUES ('24:00')");
    db.import("--table t --format arrow -m 1").fails(&["24:00:00 is not one of Arrow's times of day"]);
}
