//! Text under the `lzop` codec, against the program of that name.

use std::{fs, process};

use super::harness::*;

const FILE: &str = "out/part-m-00000.lzo";
/// Several of lzop's blocks of 256 KiB.
const ROWS: usize = 4_000;

fn lzop(directory: &Directory, arguments: &[&str]) -> Vec<u8> {
    let output = process::Command::new("lzop").args(arguments).current_dir(directory.path("")).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// Rows that compress well, then a block's worth that does not, which lzop stores as it is.
fn source() -> Database {
    let db = numbered(Postgres, ROWS);
    let noise = String::from_iter(std::iter::repeat_with(fastrand::alphanumeric).take(600_000));
    db.execute(&format!("ALTER TABLE t ALTER pad TYPE text; INSERT INTO t VALUES (0, '{noise}')"));
    db
}

fn empty() -> Database {
    Database::new(Postgres, "CREATE TABLE t (id int PRIMARY KEY, pad text)")
}

#[test]
fn lzop_reads_our_files_and_so_does_an_export() {
    let (db, copy) = (source(), empty());
    let import = db.import("--table t -m 1");
    let text = import.clone().succeeds().text();
    for codec in ["lzop", "com.hadoop.compression.lzo.LzopCodec"] {
        let run = import.clone().with("--compression-codec", codec).succeeds();
        assert_eq!(run.files(), ["part-m-00000.lzo"]);
        assert!(fs::metadata(run.directory.path(FILE)).unwrap().len() < text.len() as u64 * 3 / 4);
        assert!(lzop(&run.directory, &["-dc", FILE]) == text.as_bytes(), "the text differs");
        export(&run.directory, &copy).succeeds();
        assert!(stored(&copy) == stored(&db), "the rows differ");
        copy.execute("TRUNCATE t");
    }
}

#[test]
fn a_file_without_rows_is_valid() {
    let run = empty().import("--table t -m 1 --compression-codec lzop").succeeds();
    assert_eq!(lzop(&run.directory, &["-dc", FILE]), b"");
}

#[test]
fn lzops_files_are_exported_at_any_level_and_with_any_checksum() {
    let (db, copy, directory) = (source(), empty(), Directory::new());
    directory.write("text", db.import("--table t -m 1").succeeds().text());
    for option in ["-1", "-3", "-9", "--crc32", "--no-checksum"] {
        directory.write(FILE, lzop(&directory, &[option, "-c", "text"]));
        export(&directory, &copy).succeeds();
        assert!(stored(&copy) == stored(&db), "the rows differ under {option}");
        copy.execute("TRUNCATE t");
    }
}

#[test]
fn files_that_were_joined_are_read_to_the_end_and_an_index_is_no_data() {
    let (copy, directory) = (empty(), Directory::new());
    directory.write("a", "1,one\n").write("b", "").write("c", "2,two\n");
    directory.write(FILE, ["a", "b", "c"].map(|name| lzop(&directory, &["-c", name])).concat());
    // hadoop-lzo's indexer leaves the blocks' offsets beside each file.
    directory.write(&format!("{FILE}.index"), 39_u64.to_be_bytes());
    export(&directory, &copy).succeeds();
    assert_eq!(stored(&copy), ["1|one", "2|two"]);
}

#[test]
fn merge_reads_them() {
    let directory = Directory::new();
    directory.write("a", "1,one\n2,two\n").write("b", "2,dos\n");
    directory.write("old/part-m-00000.lzo", lzop(&directory, &["-c", "a"]));
    directory.write("new/part-m-00000.lzo", lzop(&directory, &["-c", "b"]));
    sqarrow("merge --new-data new --onto old --target-dir out --merge-key id --columns id,v")
        .within(&directory)
        .succeeds();
    let read = |file: &String| match format!("out/{file}") {
        file if file.ends_with(".lzo") => String::from_utf8(lzop(&directory, &["-dc", &file])).unwrap(),
        file => directory.read(&file),
    };
    assert_eq!(sorted(String::from_iter(directory.data_files("out").iter().map(read)).lines()), ["1,one", "2,dos"]);
}

#[test]
fn a_cut_or_damaged_file_fails_and_writes_no_row() {
    let (db, copy, directory) = (numbered(Postgres, ROWS), empty(), Directory::new());
    directory.write("text", db.import("--table t -m 1").succeeds().text());
    let whole = lzop(&directory, &["-c", "text"]);
    let with = |at: usize, bytes: &[u8]| [&whole[..at], bytes, &whole[at + bytes.len()..]].concat();
    // After the name `text` and the header's checksum.
    let block = 42;
    let cut = [5, 20, block, whole.len() / 2, whole.len() - 4, whole.len() - 1].map(|length| whole[..length].to_vec());
    let flipped = [1, 26, block + 8, whole.len() / 2, whole.len() - 10].map(|at| with(at, &[whole[at] ^ 1]));
    let huge = [block, block + 4].map(|at| with(at, &[0x7f, 0xff, 0xff, 0xff]));
    for (index, bytes) in cut.iter().chain(&flipped).chain(&huge).enumerate() {
        println!("case {index}");
        directory.write(FILE, bytes);
        assert_eq!(export(&directory, &copy).fails(&["part-m-00000.lzo"]).status, Some(65));
        assert_eq!(stored(&copy), [""; 0]);
    }
}

#[test]
fn only_text_takes_it() {
    let db = people(Sqlite);
    for format in [Parquet, Avro] {
        db.import("--table people --compression-codec lzop").format(format).fails(&["lzop"]);
    }
}
