//! A file that is cut short or damaged is an error that names it.

use std::fs;

use super::harness::*;

const TABLE: &str = "CREATE TABLE t (id int, pad text)";

/// A directory whose `in` has one data file, and that file's name and bytes.
fn imported(source: &Login, flags: &str) -> (Directory, String, Vec<u8>) {
    let dir = source.imported(&format!("--table t -m 1 {flags}"));
    let name = format!("in/{}", dir.data_files("in")[0]);
    let bytes = fs::read(dir.path(&name)).unwrap();
    (dir, name, bytes)
}

#[test]
fn a_file_of_any_format_that_is_cut_short_is_named_even_without_a_manifest() {
    let source = numbered(Sqlite, 300);
    let text = ["gzip", "bzip2", "deflate", "snappy", "zstd"].map(|codec| format!("--compression-codec {codec}"));
    let typed = ["--as-parquetfile", "--as-avrodatafile", "--as-avrodatafile --compression-codec snappy"];
    side_by_side(text.iter().map(String::as_str).chain(typed), |flags| {
        let ((dir, name, bytes), db) = (imported(&source, flags), Database::new(Sqlite, TABLE));
        fs::remove_file(dir.path("in").join(MANIFEST)).unwrap();
        for length in [3, 20, bytes.len() / 2, bytes.len() - 1] {
            dir.write(&name, &bytes[..length]);
            assert_ends(&db.export(&dir, "--atomic").run(), DATA, &[&name]);
        }
        assert_eq!(db.count("t"), 0);
    });
}

#[test]
fn a_file_that_differs_from_the_manifest_is_named_before_a_row_moves() {
    let source = numbered(Sqlite, 300);
    side_by_side(["", "--as-csv", "--as-parquetfile", "--as-avrodatafile"], |flags| {
        let ((dir, name, bytes), db) = (imported(&source, flags), Database::new(Sqlite, TABLE));
        let last_line = bytes[..bytes.len() - 1].iter().rposition(|&byte| byte == b'\n').map_or(9, |end| end + 1);
        let mut flipped = bytes.clone();
        flipped[bytes.len() / 2] ^= 1;
        for (content, fact) in
            [(&bytes[..last_line], "bytes"), (&[], "bytes"), (&bytes.repeat(2), "bytes"), (&flipped, "checksum")]
        {
            dir.write(&name, content);
            assert_ends(&db.export(&dir, "").generic(SMALL_TRANSACTIONS).run(), DATA, &[&name, fact]);
        }
        assert_eq!(db.count("t"), 0);
        db.export(dir.write(&name, bytes), "").loads(300);
    });
}

#[test]
fn random_damage_gives_rows_or_an_error_that_names_the_file_and_never_a_crash() {
    let source = numbered(Sqlite, 20);
    side_by_side(["--as-parquetfile", "--as-avrodatafile", "--compression-codec snappy"], |flags| {
        let ((dir, name, bytes), db) = (imported(&source, flags), Database::new(Sqlite, TABLE));
        fs::remove_file(dir.path("in").join(MANIFEST)).unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..15 {
            let mut damaged = bytes.clone();
            (0..4).for_each(|_| damaged[random.usize(..bytes.len())] = random.u8(..));
            let run = db.export(dir.write(&name, damaged), "").run();
            if run.status != Some(0) {
                assert_ends(&run, DATA, &[&name]);
            }
        }
    });
}

#[test]
fn a_damaged_lookup_or_manifest_is_named() {
    let source = numbered(Sqlite, 300);
    let (dir, name, bytes) = imported(&source, "--as-parquetfile");
    dir.write(&name, &bytes[..bytes.len() / 2]);
    let join = "--lookup other=in --transform 'SELECT source.id FROM source JOIN other USING (id)'";
    assert_ends(&source.import("--table t").flags(join).within(&dir).fails(&[&name]), DATA, &[]);

    let manifest = format!("in/{MANIFEST}");
    dir.write(&name, bytes).write(&manifest, &dir.read(&manifest)[..100]);
    for command in [source.export(&dir, ""), source.import("--table t --target-dir in --append").format(Parquet)] {
        assert_ends(&command.within(&dir).fails(&[MANIFEST]), DATA, &[]);
    }
}
