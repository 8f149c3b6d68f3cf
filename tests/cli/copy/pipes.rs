//! Standard input and output.

use super::*;

const STREAMED: [&str; 6] = ["csv", "jsonl", "arrow", "avro", "parquet", "csv -z"];

/// Prints `whole` if other programs' readers take the file, and otherwise `broken`.
const READ: &str = r#"
import fastavro, gzip, io, json, pyarrow.csv, pyarrow.ipc, pyarrow.parquet
data = open("part", "rb").read()
read = {"csv": lambda: pyarrow.csv.read_csv("part"), "csv -z": lambda: gzip.decompress(data),
        "jsonl": lambda: [json.loads(line) for line in data.splitlines()], "avro": lambda: list(fastavro.reader(io.BytesIO(data))),
        "arrow": lambda: pyarrow.ipc.open_stream(data).read_all(), "parquet": lambda: pyarrow.parquet.read_table("part")}
try:
    read["FORMAT"]()
    print("whole")
except Exception:
    print("broken")
"#;

#[track_caller]
fn assert_broken(directory: &Directory, format: &str) {
    assert_eq!(python(directory, &READ.replace("FORMAT", format)), ["broken"], "{format}");
    sqarrow("copy - out").in_shell("cat part | sqarrow").within(directory).fails(&[]);
}

#[test]
fn each_format_passes_through_a_pipe() {
    let (db, directory) = (people(Postgres), Directory::new());
    for format in STREAMED {
        let copy = copy_from(&db, &format!("- --table people --validate --format {format}"));
        copy.in_shell("sqarrow | tee part | $0 copy - out --replace").within(&directory).succeeds();
        assert_eq!(directory.table("out", Parquet).lines(), PEOPLE, "{format}");
        assert_eq!(python(&directory, &READ.replace("FORMAT", format)), ["whole"], "{format}");
    }
}

#[test]
fn the_output_of_a_run_that_fails_never_looks_complete() {
    let (db, directory) = (numbered(Postgres, MANY), Directory::new());
    for format in STREAMED {
        for flags in ["--table t --transform 'SELECT *, 1 / (id - 29000) AS x FROM source'", "--table missing"] {
            let copy = copy_from(&db, &format!("- -m 1 --format {format} {flags}"));
            copy.in_shell("sqarrow > part").within(&directory).run().assert_failed(&[]);
            assert_broken(&directory, format);
        }
    }
}

#[test]
fn nor_does_that_of_one_that_is_killed() {
    let (db, directory) = (numbered(Postgres, MANY * 4), Directory::new());
    for format in ["csv", "jsonl", "arrow"] {
        let copy = copy_from(&db, &format!("- --table t -m 1 --max-rows-per-second 10000 --format {format}"));
        directory.write("part", "");
        let running = copy.in_shell("exec sqarrow > part").within(&directory).start();
        wait_until("rows are written", || std::fs::metadata(directory.path("part")).unwrap().len() > 100_000);
        running.kill();
        assert_broken(&directory, format);
    }
}

#[test]
fn input_that_is_empty_or_ends_within_a_line_replaces_nothing() {
    let db = people(Postgres);
    for (input, fact) in [("", "is empty"), (r"id,name,qty\n1,ann,1", "cut short"), (r#"{"id":1}\n{"id":2"#, ":2")] {
        let copy = copy_to(&db, "- --table people --replace").in_shell(&format!("printf '{input}' | sqarrow"));
        copy.fails(&[fact]);
    }
    assert_eq!(rows_of(&db, "people"), PEOPLE);
}

#[test]
fn a_reader_that_leaves_early_ends_the_run() {
    let db = numbered(Postgres, MANY);
    let run = copy_from(&db, "- --table t -m 1 --columns id,pad --format csv").in_shell("sqarrow | head -n 1").run();
    assert_eq!(run.stdout, "id,pad\r\n");
    assert_mentions(&run.stderr, &["cannot write to standard output"]);
}
