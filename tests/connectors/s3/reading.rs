//! Exports, lookups and `inspect` from a bucket.

use super::*;

fn export(bucket: &Bucket, db: &Login, table: &str) -> Command {
    bucket.signed_in(db.command(&format!("export {{connect}} --table {table} --export-dir {}", bucket.url("out"))))
}

#[test]
fn each_format_is_exported_looked_up_and_inspected() {
    let db = people(Postgres);
    db.execute("CREATE TABLE copy (LIKE people)");
    for flags in ["--as-parquetfile", "--as-avrodatafile", "--as-csv", "-z", "--as-parquetfile --partition-by qty"] {
        let bucket = Bucket::new();
        bucket.import(&db, "--table people").flags(flags).succeeds();
        db.execute("TRUNCATE copy");
        export(&bucket, &db, "copy").succeeds();
        assert_eq!(db.lines("SELECT * FROM copy ORDER BY id"), ["1|ann|10", "2|bob|<NULL>", "3|<NULL>|30"]);

        let join = "SELECT s.id, next.name FROM source s JOIN next ON next.id = s.id + 1";
        let import = db.import("--table people").with("--lookup", &format!("next={}", bucket.url("out")));
        assert_eq!(bucket.signed_in(import).with("--transform", join).succeeds().lines(), ["1,bob", "2,null"]);

        let inspect = bucket.signed_in(sqarrow(&format!("inspect s3://{}/out/", bucket.name)));
        assert_mentions(&inspect.succeeds().stdout, &["Rows: 3", "qty", "ann"]);
    }
}

#[test]
fn what_others_wrote_is_exported_without_their_markers() {
    let (db, bucket) = (Database::new(Postgres, "CREATE TABLE t (id int PRIMARY KEY, pad text)"), Bucket::new());
    export(&bucket, &db, "t").fails(&[&bucket.url("out")]);
    bucket.mark_directory("out/_temporary");
    bucket.write("out/_SUCCESS", "");
    bucket.write("out/empty", "");
    bucket.write("out/large", String::from_iter((2..=MANY).map(|id| format!("{id},{id:0400}\n"))));
    bucket.write("out/with space+ü%41", "1,1\n");
    export(&bucket, &db, "t").succeeds();
    assert_eq!(db.value("SELECT count(*) FROM t WHERE id = pad::numeric"), MANY.to_string());
}

#[test]
fn a_read_that_the_store_refuses_is_never_blamed_on_the_file() {
    let db = people(Sqlite);
    for flags in ["--as-parquetfile", "--as-avrodatafile", "--as-sequencefile", "-z"] {
        let bucket = Bucket::new();
        bucket.import(&db, "--table people --columns id -m 1").flags(flags).succeeds();
        for reads in 0.. {
            let gate = Gate::refusing_reads_after(reads);
            let run =
                gate.before(export(&bucket, &db, "people").flags("--update-key id --update-mode allowinsert")).run();
            if !gate.has_struck() {
                assert!(run.status == Some(0) && reads > 2, "with {flags}");
                break;
            }
            run.assert_failed(&["part-m-00000", "AccessDenied"]);
            assert!(run.status != Some(65) && !run.stderr.contains("file is whole"), "{flags}, after {reads} reads");
        }
    }
}

#[test]
fn an_object_that_was_cut_short_is_named_before_a_row_moves() {
    let (db, bucket) = (people(Postgres), Bucket::new());
    bucket.import(&db, "--table people -m 1").succeeds();
    let file = bucket.published().data_files("out").remove(0);
    bucket.write(&format!("out/{file}"), "1,ann,10\n");
    db.execute("TRUNCATE people");
    assert_eq!(export(&bucket, &db, "people").fails(&[&file]).status, Some(65));
    assert_eq!(db.value("SELECT count(*) FROM people"), "0");
}
