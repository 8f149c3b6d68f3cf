//! Sqoop's and Hive's delimited text, beyond what the recorded Sqoop cases show.

use super::harness::*;

#[test]
fn hive_text_is_read_with_its_delimiter_and_null_marker() {
    let dir = input("1\x01a,b\x01\\N\n2\x01\\N\x0120\n3\x01null\x0130\n");
    let flags = r"--input-fields-terminated-by \001 --input-null-string \\N --input-null-non-string \\N";
    on_each_route(&ENGINES, PEOPLE, |db, route| {
        db.export(&dir, flags).flags(route).loads(3);
        assert_eq!(db.stored(), ["1|a,b|<NULL>", "2|<NULL>|20", "3|null|30"]);
    });
}

#[test]
fn hives_null_marker_without_its_flag_is_counted_if_allowed_in_text_and_explained_in_a_number() {
    let db = Database::new(Postgres, PEOPLE);
    let run = db.export(&input("1,\\N,10\n2,\\N,20\n"), "--allow-loss hive_null_marker").loads(2);
    assert_eq!(db.stored(), [r"1|\N|10", r"2|\N|20"]);
    assert_eq!(run.warnings(), ["hive_null_marker name 2"]);
    assert_mentions(&run.stderr, &["--input-null-string"]);
    db.export(&input("3,cy,\\N\n"), "").stops(&["part:1", "qty", "--input-null-non-string"]);
}

#[test]
fn characters_that_bulk_loaders_treat_specially_arrive_as_they_are() {
    let values = ["\\N", "NULL", "\\.", "a\tb", "a\\tb", "\\", "\"q\"", "'; --", "?", "$1", "\x1a", " é🥄 "];
    let text: String = values.iter().zip(10..).map(|(value, id)| format!("{id},{value},1\n")).collect();
    let hex = |value: &&str| value.bytes().map(|byte| format!("{byte:02x}")).collect::<String>();
    on_each_route(&ENGINES, PEOPLE, |db, route| {
        db.export(&input(&text), route).flags("--allow-loss hive_null_marker,quote_in_value").loads(values.len());
        let bytes = if db.engine == Postgres { "encode(convert_to(name, 'UTF8'), 'hex')" } else { "lower(hex(name))" };
        assert_eq!(db.lines(&format!("SELECT {bytes} FROM t ORDER BY id")), Vec::from_iter(values.iter().map(hex)));
    });
}

#[test]
fn an_empty_field_is_null_except_in_a_column_of_text() {
    on_each_route(&ENGINES, PEOPLE, |db, route| {
        db.export(&input("1,,\n2, ,0\n"), route).loads(2);
        assert_eq!(db.stored(), ["1||<NULL>", "2| |0"]);
    });
}

#[test]
fn numbers_dates_and_booleans_may_be_spelled_as_java_reads_them() {
    let setup = "CREATE TABLE t (id int, d decimal(6,2), f float8, day date, at timestamp(3), ok boolean)";
    let dir =
        input("+1,1E2,-.5,2024-2-9,2024-2-9 01:02:03.0,yes\n002,1.5000,1E3,2024-12-31,2024-12-31 23:59:59.120000,F\n");
    on_each_route(&[Postgres], setup, |db, route| {
        db.export(&dir, route).loads(2);
        let expected =
            ["1|100.00|-0.5|2024-02-09|2024-02-09 01:02:03|t", "2|1.50|1000|2024-12-31|2024-12-31 23:59:59.12|f"];
        assert_eq!(db.stored(), expected);
    });
}

#[test]
fn a_byte_order_mark_crlf_blank_lines_and_a_missing_last_newline_change_nothing() {
    let db = Database::new(Postgres, "CREATE TABLE t (id int, name text)");
    db.export(&input("\u{feff}1,ann\r\n\r\n2,bob\n\n3,cy"), "").loads(3);
    assert_eq!(db.stored(), ["1|ann", "2|bob", "3|cy"]);
}

#[test]
fn a_short_row_is_an_error_and_as_sqoop_ends_in_counted_nulls() {
    let (db, dir) = (Database::new(Postgres, PEOPLE), input("1,ann,10\n2,bob\n"));
    db.export(&dir, "--atomic").stops(&["part:2", "2", "3", "field", "help:"]);
    let run = db.export(&dir, "").like_sqoop().loads(2);
    assert_eq!(db.stored(), ["1|ann|10", "2|bob|<NULL>"]);
    assert_eq!(warned(&run, "short_row"), 1);
}

#[test]
fn as_sqoop_a_blank_line_is_a_row_of_nulls() {
    let db = Database::new(Postgres, "CREATE TABLE t (id int, qty int)");
    db.export(&input("1,10\n\n2,20\n"), "").like_sqoop().loads(3);
    assert_eq!(db.stored(), ["1|10", "2|20", "<NULL>|<NULL>"]);
}

#[test]
fn a_long_row_is_an_error_under_both_sets_of_defaults() {
    let (db, dir) = (Database::new(Postgres, "CREATE TABLE t (id int, name text)"), input("1,ann\n2,Smith, John\n"));
    db.export(&dir, "").stops(&["part:2", "field", "help:"]);
    db.export(&dir, "").like_sqoop().stops(&["part:2", "field"]);
    assert_eq!(db.count("t WHERE id = 2"), 0);
}

#[test]
fn a_wrong_delimiter_is_named_as_the_cause() {
    let db = Database::new(Postgres, PEOPLE);
    for delimiter in ["\t", "\x01", "|", ";"] {
        let export = db.export(&input(records(1..=3).replace(',', delimiter)), "");
        export.clone().stops(&["part:1", "--input-fields-terminated-by"]);
        export.like_sqoop().stops(&["--input-fields-terminated-by"]);
    }
    assert_eq!(db.stored(), NO_ROWS);
}

#[test]
fn a_header_in_plain_text_is_explained_and_can_be_skipped_in_each_file() {
    let (db, dir) = (Database::new(Postgres, PEOPLE), input("id,name,qty\n1,ann,10\n"));
    db.export(&dir, "").stops(&["part", "header", "--input-csv"]);
    dir.write("in/second", "id,name,qty\n2,bob,20\n");
    db.export(&dir, "--skip-lines 1").loads(2);
    assert_eq!(db.stored(), ["1|ann|10", "2|bob|20"]);
}

#[test]
fn lines_are_counted_through_blank_lines_and_newlines_in_values() {
    let db = Database::new(Postgres, PEOPLE);
    db.export(&input("1,\"a\nb\nc\",1\n\n2,x,many\n"), "--input-optionally-enclosed-by '\"'")
        .stops(&["part:5", "many"]);
    db.export(&input("3,a\\\nb,1\n4,x,many\n"), r"--input-escaped-by \\").stops(&["part:3", "many"]);
}

#[test]
fn broken_enclosing_is_an_error_at_the_line_where_the_record_starts() {
    let db = Database::new(Postgres, PEOPLE);
    for text in ["1,ann,1\n2,\"open,2\n3,cy,3\n", "1,ann,1\n2,\"a\"b,2\n"] {
        db.export(&input(text), "--atomic --input-optionally-enclosed-by '\"'").stops(&["part:2", "help:"]);
    }
    assert_eq!(db.stored(), NO_ROWS);
}

#[test]
fn a_flag_wins_over_the_manifest() {
    let (db, dir) = (Database::new(Postgres, PEOPLE), people(Postgres).imported("--table people --null-string none"));
    db.export(&dir, "--input-null-string bob").loads(3);
    assert_eq!(db.stored(), ["1|ann|10", "2|<NULL>|<NULL>", "3|none|30"]);
}

#[test]
fn a_time_without_an_offset_is_utc_unless_a_zone_is_given_or_sqoop_takes_the_processes() {
    let db = Database::new(Postgres, "CREATE TABLE t (id int, at timestamptz)");
    let export =
        |id: u8, at: &str| db.export(&input(format!("{id},2025-01-10 12:00:00{at}\n")), "").env("TZ", "Asia/Tokyo");
    export(1, "").loads(1);
    export(2, "").flags("--time-zone Europe/Berlin").loads(1);
    export(3, "").like_sqoop().loads(1);
    export(4, "+05:30").flags("--time-zone Europe/Berlin").loads(1);
    assert_eq!(db.lines("SELECT at::time FROM t ORDER BY id"), ["12:00:00", "11:00:00", "03:00:00", "06:30:00"]);
}
