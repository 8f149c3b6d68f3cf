//! Dates, numbers and booleans, by what the whole column shows.

use super::*;

const SURVEYS: &str = "Reading the CSV through";

fn column(name: &str, separator: char, values: &[&str]) -> String {
    let rows = (1..).zip(values).map(|(id, value)| format!("{id}{separator}\"{value}\"\n"));
    format!("id{separator}{name}\n{}", rows.collect::<String>())
}

#[test]
fn a_german_spreadsheet_loads_into_each_database() {
    let text = "\u{feff}Umsatz 2024\r\n\r\nID;Day;At;Price;Qty;Paid\r\n\
                1;31.12.2024;01.02.2024 17:05;1.234,50;1.200;WAHR\r\n2;01.02.2024;;-0,5;7;FALSCH\r\n";
    for engine in ENGINES {
        let at = if engine == Postgres { "timestamp" } else { "datetime" };
        let setup = format!("CREATE TABLE t (id int, day date, at {at}, price decimal(9,2), qty int, paid boolean)");
        let db = Database::new(engine, &setup);
        let columns = "day, at, round(price * 100) = CASE WHEN paid THEN 123450 ELSE -50 END AND qty IN (1200, 7)";
        let columns = columns.replace("round", "CASE WHEN round") + " THEN 'right' END";
        let rows = loaded(&db, utf_16(text, u16::to_le_bytes), "--validate", &columns);
        assert_eq!(rows, ["2024-12-31|2024-02-01 17:05:00|right", "2024-02-01|<NULL>|right"]);
    }
}

#[test]
fn dates_with_one_meaning_are_read() {
    let db = Database::new(Postgres, "CREATE TABLE t (id int, day date, at timestamp, clock time)");
    for values in [
        ["01/02/2024", "31/12/2024"],
        ["2/1/2024", "12/31/2024"],
        ["1-2-2024", "31-12-2024"],
        ["2024/02/01", "2024.12.31"],
        ["1 Feb 2024", "December 31, 2024"],
        ["01-FEB-2024", "20241231"],
        ["2024-02-01", "31.12.2024"],
    ] {
        assert_eq!(loaded(&db, column("day", ',', &values), "", "day"), ["2024-02-01", "2024-12-31"]);
    }
    assert_eq!(loaded(&db, column("day", ',', &["03/03/2024"]), "", "day"), ["2024-03-03"]);
    let text = "id,at,clock\n1,12/31/2024 12:05 AM,5:06:07 pm\n2,2024-01-02 03:04:05 UTC,12:00 PM\n";
    assert_eq!(loaded(&db, text, "", "at, clock"), ["2024-12-31 00:05:00|17:06:07", "2024-01-02 03:04:05|12:00:00"]);
    let text = "id,at\n1,1/2/24 5:05 PM\n";
    refused(&db, text, "--input-csv", &["dd/MM/yy if", "MM/dd/yy if"]);
    assert_eq!(loaded(&db, text, "--input-date-format MM/dd/yy", "at"), ["2024-01-02 17:05:00"]);
}

#[test]
fn dates_with_two_meanings_or_none_are_refused() {
    let db = Database::new(Sqlite, SALES);
    let day = |values: &[&str]| column("day", ',', values);
    refused(&db, day(&["01/02/2024", "31.12.2024"]), "--input-csv", &["part:2", "dd/MM/yyyy", "MM/dd/yyyy"]);
    refused(&db, day(&["31.12.24"]), "--input-csv", &["two digits", "dd.MM.yy,"]);
    for (values, flags) in [
        (&["31/12/2024", "12/31/2024", "01/02/2024"][..], "--input-csv"),
        (&["31.12.2024", "30.02.2024"], "--input-csv"),
        (&["01/02/2024", "12/31/2024"], "--input-csv --input-date-format dd/MM/yyyy"),
    ] {
        let message = refused(&db, day(values), flags, &["part:3", values[1]]);
        assert!(!message.contains("/yyyy") && !message.contains(".yyyy"), "{message}");
    }
}

#[test]
fn numbers_with_one_meaning_are_read() {
    let db = Database::new(Postgres, "CREATE TABLE t (id int, weight decimal(12,3), qty int, free numeric, f float8)");
    for (name, separator, values, expected) in [
        ("weight", ';', &["1,234", "0,5"][..], &["1.234", "0.500"][..]),
        ("weight", ';', &["1.234", "0,5"], &["1234.000", "0.500"]),
        ("weight", ';', &["1.234", "0.5"], &["1.234", "0.500"]),
        ("weight", ',', &["1,234", "0.5"], &["1234.000", "0.500"]),
        ("weight", ',', &["1.234"], &["1.234"]),
        ("weight", ',', &["1,234", "1,234,567"], &["1234.000", "1234567.000"]),
        ("weight", ';', &["1\u{a0}234,5", "(2,5)", "3,5-", "−4"], &["1234.500", "-2.500", "-3.500", "-4.000"]),
        ("weight", ',', &["1'234.5", "12,34,567.5"], &["1234.500", "1234567.500"]),
        ("qty", ',', &["1,234", "7"], &["1234", "7"]),
        ("qty", ';', &["1.234", "7"], &["1234", "7"]),
        ("free", ';', &["1.234,5678"], &["1234.5678"]),
        ("f", '\t', &["1,5E+03"], &["1500"]),
    ] {
        assert_eq!(loaded(&db, column(name, separator, values), "", name), expected);
    }
}

#[test]
fn numbers_with_two_meanings_need_a_flag_and_bad_ones_stay_bad() {
    let db = Database::new(Postgres, SALES);
    for (separator, value, mark) in [(',', "1,234", ','), (';', "1.234", '.'), (';', "1,234", ',')] {
        let text = column("weight", separator, &[value]);
        let flags = ["thousands", "decimal"].map(|which| format!("--input-{which}-separator '{mark}'"));
        refused(&db, &text, "--input-csv", &["part:2", "weight", &flags[0], &flags[1]]);
        assert_eq!(flags.map(|flag| loaded(&db, &text, &flag, "weight").concat()), ["1234.000", "1.234"]);
    }
    refused(&db, column("price", ',', &["1.234"]), "--input-csv", &["would be rounded"]);
    refused(&db, column("order_no", ',', &["1.234"]), "--input-csv", &["1.234"]);
    refused(&db, column("order_no", ';', &["1.000"]), "--input-csv", &["1000"]);
    refused(&db, column("price", ';', &["1.5", "1,5"]), "--input-csv", &["part:3", "same decimal mark"]);
    refused(&db, column("price", ',', &["12,34.5"]), "--input-csv", &["12,34.5"]);
}

#[test]
fn neither_a_neighbour_nor_a_named_separator_settles_a_number_with_two_meanings() {
    let db = Database::new(Postgres, SALES);
    refused(&db, "id;weight;price\n1;1.459;1,50\n", "--input-csv", &["weight", "1459 or 1.459"]);
    refused(&db, "id;price\n1;1.500\n", "--input-csv --input-fields-terminated-by ';'", &["price", "1500 or 1.500"]);
    let whole = column("order_no", ';', &["1.000", "25.000"]);
    assert_eq!(loaded(&db, &whole, "--input-decimal-separator '.'", "order_no"), ["1", "25"]);
    assert_eq!(loaded(&db, &whole, "--input-thousands-separator '.'", "order_no"), ["1000", "25000"]);
}

#[test]
fn a_backslash_that_escapes_nothing_is_not_dropped() {
    let db = Database::new(Postgres, SALES);
    refused(
        &db,
        "id,name\n1,c:\\dir\n",
        r"--input-csv --input-escaped-by '\\'",
        &["part:2", "remove --input-escaped-by"],
    );
}

#[test]
fn a_transform_does_not_turn_thousands_into_a_fraction() {
    let (db, text) = (Database::new(Postgres, SALES), "id;price\n1;1.500\n");
    let under = |query: &str| format!(r#"--input-csv --transform "SELECT {query} FROM source""#);
    refused(&db, text, &under("DISTINCT *"), &["price", "may stand between thousands"]);
    let cast =
        under("id, CAST(price AS DECIMAL(9, 2)) AS price, 0 + 0 AS order_no").replace("id,", "CAST(id AS INT) AS id,");
    refused(&db, text, &format!("{cast} --input-thousands-separator '.'"), &["would have no effect"]);
    let advised = under("id, CAST(replace(replace(price, '.', ''), ',', '.') AS DECIMAL(18, 4)) AS price");
    assert_eq!(loaded(&db, text, advised.trim_start_matches("--input-csv"), "price"), ["1500.00"]);
}

#[test]
fn a_new_table_gets_the_header_below_a_title_of_one_word_and_no_guessed_separator() {
    let db = Database::new(Postgres, "SELECT 1");
    let create = |text: &str| db.export(&input(text), "--input-csv --create-table");
    create("id;price, net\n1;7,5\n2;2,5\n").fails(&["equally wide", "--input-fields-terminated-by"]);
    for text in ["Prices\nid;price\n1;7\n", "Prices;\nid;price\n1;7\n"] {
        create(text).succeeds();
        assert_eq!(db.lines("SELECT id, price FROM t"), ["1|7"]);
        db.execute("DROP TABLE t");
    }
}

#[test]
fn what_is_left_out_raises_no_question() {
    let db = Database::new(Sqlite, SALES);
    assert_eq!(loaded(&db, b"id;name;day;price\n1;J\xf6rg;01.02.2024;1,5\n", "--columns id,price", "price"), ["1.5"]);
    let filter = r#"--transform "SELECT * FROM source WHERE price <> 'n/a'""#;
    assert_eq!(loaded(&db, "id;price\n1;n/a\n2;1,5\n", filter, "price"), ["1.5"]);
}

#[test]
fn numbers_that_go_by_position_are_not_taken_for_thousands() {
    let call =
        "CREATE PROCEDURE put(k int, w numeric(9,3)) LANGUAGE sql AS 'INSERT INTO t (id, order_no) VALUES (k, w)'";
    let db = Database::new(Postgres, "CREATE TABLE t (id int, order_no numeric)");
    db.execute(call);
    refused(&db, "a;b\n1;1,234\n", "--input-csv --call put", &["1,234"]);
}

#[test]
fn one_message_names_every_flag() {
    let db = Database::new(Postgres, SALES);
    let text = b"Bericht\nid;name;day;price;weight\n1;J\xf6rg;01.02.2024;n/a;1.234\n";
    let flags = [
        "--input-date-format dd.MM.yyyy",
        "--input-thousands-separator '.'",
        "--input-null-non-string 'n/a'",
        "--input-encoding",
    ];
    refused(&db, text, "--input-csv", &flags);
    refused(&db, text, "--input-csv --dry-run", &flags);
    let rows = loaded(&db, text, &(flags.join(" ") + " windows-1252"), "name, day, price, weight");
    assert_eq!(rows, ["Jörg|2024-02-01|<NULL>|1234.000"]);
}

/// The first megabyte of `in/a` is plain, and only the other file settles its last row.
fn settled_late() -> Directory {
    let rows: String = (1..=2000).map(|id| format!("{id};{:600};;7\n", "x")).collect();
    let dir = Directory::new();
    dir.write("in/a", format!("id;name;day;weight\n{rows}2001;y;01/02/2024;1.234\n"));
    dir.write("in/b", "id;name;day;weight\n2002;z;12/31/2024;0,5\n");
    dir
}

#[test]
fn the_last_file_settles_the_first_also_for_a_run_that_resumes() {
    let (db, dir) = (Database::new(Postgres, SALES), settled_late());
    db.execute("ALTER TABLE t ADD CONSTRAINT early CHECK (id <> 2001)");
    let export = db.export(&dir, "--input-csv -m 1 --resume --validate").generic(SMALL_TRANSACTIONS);
    export.clone().stops(&["early"]);
    db.execute("ALTER TABLE t DROP CONSTRAINT early");
    assert!(export.succeeds().stderr.contains("Resuming"));
    let last = db.lines("SELECT day, weight FROM t WHERE id > 2000 ORDER BY id");
    assert_eq!((db.count("t"), last), (2002, vec!["2024-01-02|1234.000".to_owned(), "2024-12-31|0.500".to_owned()]));
}

#[test]
fn a_file_that_is_in_no_doubt_is_read_once() {
    let db = Database::new(Sqlite, SALES);
    let clean = "id;name;day;price;weight\n1;\"c:\\dir;\"\"x\"\"\";2024-01-02;1.50;1.234\n2;b;3 Mar 2024;1 000;\n";
    assert!(!db.export(&input(clean), "--input-csv").loads(2).stderr.contains(SURVEYS));
    let run = db.export(&input("id;day;price\n3;31.12.2024;1,5\n"), "--input-csv").loads(1);
    assert_eq!(run.stderr.matches(SURVEYS).count(), 1);
}
