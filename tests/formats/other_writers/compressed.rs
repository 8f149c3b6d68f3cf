//! A file is known for what it is, and is read to its very end or refused.

use super::*;

const NUMBERS: &str = "CREATE TABLE t (id int)";

#[test]
fn each_codec_is_read_through_all_its_streams_and_refused_if_cut() {
    let (dir, db) = (written_by("joined_streams"), Database::new(Sqlite, NUMBERS));
    for file in dir.names("whole") {
        db.export(&dir, &format!("--export-dir cut/{file} --atomic")).fails(&[&file]);
        db.export(&dir, &format!("--export-dir whole/{file}")).loads(4);
        assert_eq!(db.ids(), [1, 3, 4, 22], "in {file}");
        db.execute("DELETE FROM t");
    }
}

#[test]
fn hadoops_lz4_is_read_across_its_blocks() {
    let dir = written_by_spark(&[], "csv OPTIONS (compression 'lz4')", "SELECT id FROM range(60000)");
    assert!(dir.data_files("in")[0].ends_with(".lz4"));
    let db = Database::new(Sqlite, NUMBERS);
    db.export(&dir, "").loads(60_000);
    assert_eq!(db.ids(), Vec::from_iter(0..60_000));
}

#[test]
fn a_file_of_no_bytes_is_empty_only_where_its_format_has_no_header() {
    let db = Database::new(Sqlite, NUMBERS);
    for suffix in ["parquet", "avro", "gz", "csv.gz", "bz2", "zst", "deflate", "lzo", "xz"] {
        let name = format!("in/more.{suffix}");
        db.export(input("1\n").write(&name, ""), "--atomic").fails(&[&name, "0 bytes"]);
    }
    db.export(input("1\n").write("in/more", "").write("in/more.snappy", ""), "").loads(1);
}

#[test]
fn text_may_start_with_the_magic_of_a_format() {
    for first in ["PAR1", "PARE", "Obj", "ORC"] {
        let db = Database::new(Sqlite, "CREATE TABLE t (a text, b text); CREATE TABLE one (a text)");
        db.export(&input(format!("{first}\x01{first}\n")), r"--input-fields-terminated-by '\001'").loads(1);
        assert_eq!(db.stored(), [format!("{first}|{first}")]);
        db.export(&input(format!("{first}\n{first}\n")), "--table one").loads(2);
        db.export(&db.imported(r"--table t -m 1 --fields-terminated-by '\001'"), "").loads(1);
    }
}
