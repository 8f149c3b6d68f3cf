//! Delimited text and CSV, beyond what the recorded Sqoop cases show.

use crate::support::*;

fn delimiters_in_values() -> Database {
    Database::new(
        Postgres,
        r#"CREATE TABLE t (id int PRIMARY KEY, note text, n int);
           INSERT INTO t VALUES (1, E'up\ndown', 10), (2, E'x\r\ny', 20), (3, 'a,"b"', 30), (4, E'p\001q', 40)"#,
    )
}

#[test]
fn a_bare_delimiter_in_a_value_is_counted_where_it_is_allowed() {
    let db = delimiters_in_values();
    let (chosen, as_sqoop) =
        (db.import("--table t -m 1 --fields-terminated-by ,"), db.import("--table t -m 1").like_sqoop());
    for import in [chosen.clone().flags("--allow-loss delimiter_in_value"), as_sqoop.clone()] {
        let run = import.succeeds();
        assert_eq!(run.text(), "1,up\ndown,10\n2,x\r\ny,20\n3,a,\"b\",30\n4,p\x01q,40\n");
        assert_eq!(run.warnings(), ["delimiter_in_value note 3"]);
        assert_mentions(&run.warning_text(), &["note", "3"]);
        assert_mentions(&run.stderr, &["--escaped-by"]);
    }
    chosen.fails(&["note"]);
    as_sqoop.flags("--strict").fails(&["note"]);
}

#[test]
fn counts_of_loss_add_up_over_splits_and_cover_numbers_too() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t AS SELECT n AS id, n / 4.0::float8 AS part FROM generate_series(1, 100) AS n",
    );
    let run = db.import("--table t --split-by id --fields-terminated-by . --allow-loss delimiter_in_value").succeeds();
    assert_eq!(run.warnings(), ["delimiter_in_value part 100"]);
}

#[test]
fn escaping_or_enclosing_leaves_nothing_to_warn_of() {
    let db = delimiters_in_values();
    for (flags, expected) in [
        (r"--escaped-by \\", "1,up\\\ndown,10\n2,x\r\\\ny,20\n3,a\\,\"b\",30\n4,p\x01q,40\n"),
        (
            r#"--optionally-enclosed-by '"' --escaped-by \\"#,
            "1,\"up\ndown\",10\n2,\"x\r\ny\",20\n3,\"a,\\\"b\\\"\",30\n4,p\x01q,40\n",
        ),
    ] {
        let run = db.import("--table t --strict").flags(flags).succeeds();
        assert_eq!(run.text(), expected);
        assert_eq!(run.warnings(), [""; 0]);
    }
}

#[test]
fn dropping_hives_delimiters_is_counted_but_strict_allows_what_was_asked_for() {
    let run = delimiters_in_values()
        .import(r"--table t --strict --fields-terminated-by \001 --hive-drop-import-delims")
        .succeeds();
    assert_eq!(run.text().replace('\x01', "|"), "1|updown|10\n2|xy|20\n3|a,\"b\"|30\n4|pq|40\n");
    assert_eq!(run.warnings(), ["hive_delimiters_changed note 3"]);
}

#[test]
fn an_encloser_in_a_value_with_no_escape_is_counted() {
    let run = delimiters_in_values().import("--table t --enclosed-by '\"' --allow-loss delimiter_in_value").succeeds();
    assert_eq!(run.warnings(), ["delimiter_in_value note 1"]);
}

#[test]
fn typed_formats_keep_delimiters_in_values() {
    let db = delimiters_in_values();
    for format in [Parquet, Avro, Csv] {
        let table = db.import("--table t --strict").format(format).succeeds().table();
        assert_eq!(table.lines(), ["1|up\ndown|10", "2|x\r\ny|20", "3|a,\"b\"|30", "4|p\x01q|40"]);
    }
}

#[test]
fn a_value_equal_to_the_null_marker_is_counted_and_strict_refuses_it() {
    let db = Database::new(
        Sqlite,
        "CREATE TABLE t (word text); INSERT INTO t VALUES (''), (NULL), ('null'), ('NULL'), (' ')",
    );
    let run = db.import("--table t -m 1").like_sqoop().succeeds();
    assert_eq!(run.warnings(), ["null_marker_in_value word 1"]);
    assert_mentions(&run.stderr, &["word", "--null-string"]);
    db.import("--table t -m 1 --strict").like_sqoop().fails(&["word"]);
    db.import("--table t --null-string ''").fails(&["word", "null_marker_in_value"]);
    assert_eq!(db.import(r"--table t --strict --null-string \\N").succeeds().text(), "\n\\N\nnull\nNULL\n \n");
}

#[test]
fn each_spelling_of_a_delimiter_is_understood() {
    let db = people(Sqlite);
    for (spelling, delimiter) in [
        (r"\t", '\t'),
        (r"\r", '\r'),
        (r"\b", '\x08'),
        (r#"\""#, '"'),
        (r"\'", '\''),
        (r"\\", '\\'),
        (r"\0", '\0'),
        (r"\011", '\t'),
        (r"\0x7C", '|'),
        ("§", '§'),
        (r"\0xa7", '§'),
        ("::", ':'),
    ] {
        let run = db.import("--table people --where 'id = 1'").with("--fields-terminated-by", spelling);
        let run = if spelling == "::" { run.like_sqoop() } else { run }.succeeds();
        assert_eq!(run.text(), format!("1{delimiter}ann{delimiter}10\n"));
    }
}

#[test]
fn a_zero_encloser_means_none_and_as_sqoop_mysql_delimiters_win() {
    let db = Database::new(Sqlite, "CREATE TABLE t (a text, b text); INSERT INTO t VALUES ('x,y', 'it''s')");
    assert_eq!(db.import(r"--table t --enclosed-by \0 --fields-terminated-by |").succeeds().text(), "x,y|it's\n");
    assert_eq!(
        db.import("--table t -m 1 --mysql-delimiters --fields-terminated-by |").like_sqoop().succeeds().text(),
        "'x,y',it\\'s\n"
    );
}

#[test]
fn null_markers_are_java_string_literals() {
    let run = people(Sqlite).import(r"--table people --null-string \u00e9\t --null-non-string \\N").succeeds();
    assert_eq!(run.lines(), ["1,ann,10", "2,bob,\\N", "3,é\t,30"]);
}

#[test]
fn each_codec_is_read_by_hadoops_own() {
    // Several megabytes, so that the codecs with blocks write more than one.
    let db = numbered(Postgres, MANY / 2);
    let expected = sorted(db.lines("SELECT id || ',' || pad FROM t"));
    for (codec, suffix) in
        [("gzip", "gz"), ("bzip2", "bz2"), ("deflate", "deflate"), ("zstd", "zst"), ("snappy", "snappy")]
    {
        let run = db.import("--table t -m 1").with("--compression-codec", codec).succeeds();
        assert_eq!(run.files(), [format!("part-m-00000.{suffix}")]);
        assert!(spark("text", &run.directory.url("out")).lines() == expected);

        let empty = db.import("--table t --where 'id < 0'").with("--compression-codec", codec).succeeds();
        assert_eq!(spark("text", &empty.directory.url("out")).rows.len(), 0);
    }
}

#[test]
fn csv_has_a_header_in_each_file_and_follows_rfc_4180() {
    let db = Database::new(
        Postgres,
        r#"CREATE TABLE t (id int, "a,b" text); INSERT INTO t VALUES (1, 'say "hi"'), (2, NULL), (3, ''), (4, 'null')"#,
    );
    let run = db.import("--table t --strict").format(Csv).succeeds();
    assert_eq!(run.files(), ["part-m-00000.csv"]);
    assert_eq!(run.text(), "id,\"a,b\"\r\n1,\"say \"\"hi\"\"\"\r\n2,\r\n3,\"\"\r\n4,null\r\n");

    let table = db.import("--table t --split-by id -m 2").format(Csv).succeeds().table();
    assert_eq!(table.names, ["id", "a,b"]);
    assert_eq!(table.rows_per_file.len(), 2);
    assert_each_once(&table, 4);
}

#[test]
fn another_tool_reads_the_values_of_csv_back_with_their_types() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (ok boolean, f float8, d date, ts timestamp);
         INSERT INTO t VALUES (true, 1e-7, '2024-02-29', '2024-02-29 01:02:03.000004')",
    );
    let run = db.import("--table t").format(Csv).succeeds();
    let read =
        duckdb(&format!("SELECT NOT ok, f * 1e7, d + 1, ts FROM '{}'", run.directory.path("out/*.csv").display()));
    assert_eq!(read, ["false|1.0|2024-03-01|2024-02-29 01:02:03.000004"]);
}

#[test]
fn as_sqoop_direct_keeps_the_spellings_of_the_databases_own_tools() {
    let setup = "CREATE TABLE t (id int PRIMARY KEY, ok boolean, s text);
    INSERT INTO t VALUES (1, true, NULL), (2, false, NULL), (3, NULL, NULL)";
    let postgres = Database::new(Postgres, setup);
    assert_eq!(postgres.import("--table t --direct").like_sqoop().succeeds().lines(), ["1,TRUE,", "2,FALSE,", "3,,"]);
    let spelled =
        postgres.import("--table t --direct -- --schema public --boolean-true-string y --boolean-false-string n");
    assert_eq!(spelled.like_sqoop().succeeds().lines(), ["1,y,", "2,n,", "3,,"]);
    assert_eq!(
        postgres.import("--table t --direct").succeeds().lines(),
        ["1,true,null", "2,false,null", "3,null,null"]
    );

    let mysql = Database::new(MariaDb, setup);
    let run = mysql.import("--table t --direct -- --default-character-set=utf8").like_sqoop().succeeds();
    assert_eq!(run.lines(), ["1,1,NULL", "2,0,NULL", "3,NULL,NULL"]);
}
