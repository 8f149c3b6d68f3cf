//! Each file format, as sqarrow writes it and as other programs do.

mod arrow_ipc;
mod avro;
mod csv;
mod csv_types;
mod json_lines;
mod other_writers;
mod parquet;
mod parquet_pages;
mod sequencefile;
mod text;

use crate::support::*;

/// A table `t` with awkward values of each native type, and an empty `u` like it.
fn typed_table() -> Database {
    Database::new(
        Postgres,
        r#"CREATE TABLE t (id bigint PRIMARY KEY, price numeric(38,10), ratio float8, small float4, flag boolean, name text,
            data bytea, day date, clock time, moment timestamp, instant timestamptz, tags int[], doc jsonb, wide numeric);
        INSERT INTO t VALUES
            (9007199254740993, 1234567890123456789012345678.0123456789, 'NaN', 0.1, true, E'a"\n\\é😀', '\x00ff',
             '2024-02-29', '23:59:59.999999', '1969-12-31 23:59:59.5', '2024-06-01 12:00:00+02', '{1,NULL}', '{"a": 1.10}',
             123456789012345678901234567890123456789012.50),
            (2, -0.1, '-Infinity', 1e30, false, '', '', '0001-01-01', '00:00', '9999-12-31', '1970-01-01Z', '{}', 'null', 'NaN');
        INSERT INTO t (id) VALUES (3);
        CREATE TABLE u (LIKE t)"#,
    )
}

/// Runs a script in the directory, and gives the lines that it prints.
#[track_caller]
pub fn python(directory: &Directory, script: &str) -> Vec<String> {
    let mut python = std::process::Command::new(setting("TEST_PYTHON"));
    let output = python.args(["-c", script]).current_dir(directory.path("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(str::to_owned).collect()
}

fn export(db: &Database, directory: &Directory, arguments: &str) -> Command {
    db.command(&format!("export {{connect}} {arguments}")).within(directory)
}

#[test]
fn every_tool_reads_what_an_import_writes() {
    let db = typed_table();
    let rows = |table: &str| db.lines(&format!("SELECT {table}::text FROM {table} ORDER BY id"));
    for (format, ending) in
        [("jsonl", ".jsonl"), ("jsonl -z", ".jsonl.gz"), ("arrow", ".arrows"), ("arrow -z", ".arrows")]
    {
        let import = format!("--table t --format {format} -m 2 --validate");
        let directory = db.import(&import).succeeds().directory;
        assert!(directory.data_files("out").iter().all(|name| name.ends_with(ending)), "{format}");
        let run = |arguments: &str| db.command(arguments).within(&directory).succeeds();
        run("verify {connect} --table t --target-dir out");
        assert_mentions(&run("inspect out").stdout, &["Rows: 3", "price: decimal(38,10)", "tags: list<int32>"]);

        db.import(&import).flags("--target-dir new --where id=2").within(&directory).succeeds();
        run("merge --onto out --new-data new --merge-key id --target-dir merged");
        for source in ["out", "merged", "out --transform 'SELECT * FROM source'"] {
            db.execute("TRUNCATE u");
            export(&db, &directory, &format!("--table u --export-dir {source}")).succeeds();
            assert_eq!(rows("u"), rows("t"), "{format}, {source}");
        }

        let join = "SELECT s.id, l.price + 1 AS more FROM source s JOIN l ON s.id = l.id WHERE s.id = 2";
        let looked_up =
            db.import("--table t --columns id --lookup l=out --target-dir joined").with("--transform", join);
        looked_up.within(&directory).succeeds();
        assert_eq!(directory.lines("joined"), ["2,0.9000000000"]);
    }
}

#[test]
fn increments_and_partitions_work_in_both() {
    for format in ["jsonl", "arrow"] {
        let db = Database::new(
            Sqlite,
            "CREATE TABLE t (id integer PRIMARY KEY, kind text); CREATE TABLE u (id integer, kind text)",
        );
        let directory = Directory::new();
        let import = format!("--table t --format {format} --partition-by kind --incremental append --check-column id");
        for values in ["(1, 'a'), (2, 'b')", "(3, 'a')"] {
            db.execute(&format!("INSERT INTO t VALUES {values}"));
            db.import(&import).within(&directory).succeeds();
        }
        export(&db, &directory, "--table u --export-dir out").succeeds();
        assert_eq!(db.lines("SELECT * FROM u ORDER BY id"), ["1|a", "2|b", "3|a"]);

        let empty = db.import(&format!("--table t --format {format} --where id=0 -z")).succeeds().directory;
        export(&db, &empty, "--table fresh --create-table --export-dir out").succeeds();
        assert_eq!(db.value("SELECT count(kind) FROM fresh"), "0");
    }
}

#[test]
fn the_flag_names_every_format_and_agrees_with_sqoops_flags() {
    let db = people(Sqlite);
    let import = |flags: &str| db.import(&format!("--table people -m 1 {flags}"));
    for format in ["parquet", "avro", "sequencefile", "text", "csv", "jsonl", "arrow"] {
        let directory = import(&format!("--format {format}")).succeeds().directory;
        assert_eq!(directory.json(&format!("out/{MANIFEST}"))["format"], format);
    }
    import("--format csv --as-csv").succeeds();
    import("--format jsonl --as-csv").fails(&["--format jsonl and --as-csv exclude each other"]);
    import("--format orc").fails(&["--format cannot be `orc`", "jsonl"]);
    import("--format arrow --compression-codec gzip").fails(&["zstd", "--compression-codec"]);
    import("--format jsonl --hive-import").fails(&["--format jsonl does not go with Hive"]);
}
