//! CSV that people and spreadsheets made.

use super::harness::*;

const SALES: &str = "CREATE TABLE t (id int PRIMARY KEY, name text, day date, price decimal(8,2))";

fn export(db: &Login, content: impl AsRef<[u8]>, flags: &str) -> Command {
    db.export(&input(content), "--input-csv").flags(flags)
}

/// Without the flags it must fail with these facts and store nothing. With them it must store these rows.
#[track_caller]
fn assert_needs(flags: &str, content: impl AsRef<[u8]>, facts: &[&str], rows: &[&str]) {
    let db = Database::new(Postgres, SALES);
    export(&db, &content, "").stops(facts);
    assert_eq!(db.stored(), NO_ROWS);
    export(&db, &content, flags).loads(rows.len());
    assert_eq!(db.stored(), rows);
}

/// It must store these rows, with the flags or without.
#[track_caller]
fn assert_optional(flags: &str, content: impl AsRef<[u8]>, rows: &[&str]) {
    let db = Database::new(Postgres, SALES);
    for flags in ["", flags] {
        export(&db, &content, flags).loads(rows.len());
        assert_eq!(db.stored(), rows);
        db.execute("DELETE FROM t");
    }
}

#[test]
fn columns_are_matched_by_name_and_quotes_follow_rfc_4180() {
    let text =
        "QTY,\"Name\",id\n10,\"a,\"\"b\"\"\",1\n\"20\",back\\slash,2\n,,3\n40,\"\",4\n50,null,5\n60,\"x\r\ny\",6\n";
    on_each_route(&ENGINES, PEOPLE, |db, route| {
        export(db, text, route).loads(6);
        let rows = db.lines("SELECT * FROM t WHERE id < 6 ORDER BY id");
        assert_eq!(rows, ["1|a,\"b\"|10", "2|back\\slash|20", "3|<NULL>|<NULL>", "4||40", "5|null|50"]);
        assert_eq!(db.value("SELECT length(name) FROM t WHERE id = 6"), "4");
    });
}

#[test]
fn a_byte_order_mark_crlf_empty_rows_and_a_missing_last_newline_change_nothing() {
    let db = Database::new(Postgres, PEOPLE);
    for text in [
        "\u{feff}id,qty,name\n1,10,ann\n2,20,bob\n",
        "\u{feff}\"id\",qty,name\n1,10,ann\n2,20,bob\n",
        "id,qty,name\r\n1,10,ann\r\n2,20,\"bob\"\r\n",
        "id,qty,name\n\n1,10,ann\r\n\r\n2,20,bob\n\n\n",
        "id,qty,name\n1,10,ann\n,,\n2,20,bob\n,,\n",
        "id,qty,name\n1,10,ann\n2,20,bob",
        "id,qty,name\n1,10,ann\n2,20,\"bob\"",
    ] {
        println!("{text:?}");
        export(&db, text, "").loads(2);
        assert_eq!(db.stored(), ["1|ann|10", "2|bob|20"]);
        db.execute("DELETE FROM t");
    }
}

#[test]
fn each_file_has_its_own_header() {
    let (db, dir) = (Database::new(Postgres, PEOPLE), input("id,name,qty\n1,ann,10\n"));
    dir.write("in/second", "qty,id,name\n20,2,bob\n").write("in/third", "id,name,qty\n");
    db.export(&dir, "--input-csv").loads(2);
    assert_eq!(db.stored(), ["1|ann|10", "2|bob|20"]);
}

#[test]
fn a_header_that_is_misspelled_repeated_or_missing_is_refused() {
    let db = Database::new(Postgres, PEOPLE);
    export(&db, "id,nmae\n1,ann\n", "").stops(&["nmae", "name", "help:"]);
    export(&db, "id,qty,QTY\n1,2,3\n", "").stops(&["qty"]);
    export(&db, "1,ann,10\n2,bob,20\n", "").stops(&["header"]);
    assert_eq!(db.stored(), NO_ROWS);
}

#[test]
fn a_row_with_another_number_of_fields_than_the_header_is_an_error() {
    let db = Database::new(Postgres, PEOPLE);
    export(&db, "id,name\n1,Smith, John\n", "").stops(&["part:2", "field"]);
    export(&db, "id,name,qty\n1,ann\n", "").stops(&["part:2", "field"]);
    assert_eq!(db.stored(), NO_ROWS);
}

#[test]
fn another_separator_is_found_or_named() {
    for (separator, spelled) in [(";", ";"), ("\t", r"\t"), ("|", "|")] {
        let text = "id;name\n1;Smith, John\n".replace(';', separator);
        let flags = format!("--input-fields-terminated-by {spelled}");
        assert_optional(&flags, text, &["1|Smith, John|<NULL>|<NULL>"]);
    }
}

#[test]
fn another_encoding_needs_its_flag() {
    for (encoding, bytes, name) in [
        ("ISO-8859-1", &b"Z\xfcrich"[..], "Zürich"),
        ("windows-1252", b"\x80 caf\xe9", "€ café"),
        ("GBK", b"\xb1\xb1\xbe\xa9", "北京"),
        ("Shift_JIS", b"\x83\x5c\x83\x7c", "ソポ"),
    ] {
        let (content, row) = ([b"id,name\n1,", bytes, b"\n"].concat(), format!("1|{name}|<NULL>|<NULL>"));
        assert_needs(
            &format!("--input-encoding {encoding}"),
            content,
            &["part:2", "UTF-8", "--input-encoding"],
            &[&row],
        );
    }
}

#[test]
fn utf_16_is_read_with_its_flag_and_never_misread_without() {
    let content = Vec::from_iter("\u{feff}id,name\r\n1,Ċé🥄\r\n".encode_utf16().flat_map(u16::to_le_bytes));
    let db = Database::new(Postgres, PEOPLE);
    export(&db, &content, "--input-encoding UTF-16").loads(1);
    assert_eq!(db.stored(), ["1|Ċé🥄|<NULL>"]);
    db.execute("DELETE FROM t");
    // The byte-order mark tells the encoding, so reading it unasked is right too.
    let run = export(&db, &content, "").run();
    if run.status == Some(0) {
        assert_eq!(db.stored(), ["1|Ċé🥄|<NULL>"]);
    } else {
        run.assert_failed(&["UTF-16", "--input-encoding"]);
    }
}

#[test]
fn bytes_that_the_given_encoding_does_not_have_are_not_replaced() {
    let db = Database::new(Postgres, PEOPLE);
    export(&db, b"id,name\n1,ok\n2,\x83\n", "--input-encoding Shift_JIS").stops(&["part"]);
    assert_eq!(db.count("t WHERE id = 2"), 0);
}

#[test]
fn another_date_spelling_needs_its_flag_in_javas_or_strftimes_form() {
    let (text, facts) = ("id,day\n1,03/04/2025\n", ["part:2", "day", "03/04/2025", "--input-date-format"]);
    for (pattern, day) in [("dd/MM/yyyy", "2025-04-03"), ("MM/dd/yyyy", "2025-03-04"), ("%d/%m/%Y", "2025-04-03")] {
        assert_needs(&format!("--input-date-format {pattern}"), text, &facts, &[&format!("1|<NULL>|{day}|<NULL>")]);
    }
}

#[test]
fn several_date_formats_serve_dates_and_timestamps_and_an_impossible_date_is_refused() {
    let db = Database::new(Postgres, "CREATE TABLE t (id int, day date, at timestamp)");
    let flags =
        "--input-date-format dd.MM.yyyy --input-date-format 'd MMM yyyy' --input-date-format 'dd.MM.yyyy HH:mm'";
    export(&db, "id,day,at\n1,29.02.2024,01.03.2024 17:05\n2,7 Mar 2024,\n", flags).loads(2);
    assert_eq!(db.stored(), ["1|2024-02-29|2024-03-01 17:05:00", "2|2024-03-07|<NULL>"]);
    export(&db, "id,day\n3,30.02.2024\n", flags).stops(&["part:2", "30.02.2024"]);
    export(&db, "id,day\n3,01.03.2024 17:05\n", flags).stops(&["part:2", "17:05"]);
}

#[test]
fn a_decimal_comma_is_found_or_named_and_leaves_text_alone() {
    let text = "id,name,price\n1,\"1,5\",\"-12,50\"\n";
    assert_optional("--input-decimal-separator ,", text, &["1|1,5|<NULL>|-12.50"]);
}

#[test]
fn with_a_decimal_comma_a_point_is_not_taken_for_one() {
    let db = Database::new(Postgres, "CREATE TABLE t (exact decimal(8,3), free numeric, rough float8)");
    let flags = "--input-fields-terminated-by ; --input-decimal-separator ,";
    export(&db, "exact;free;rough\n1,5;2,25;-0,5\n", flags).loads(1);
    for column in ["exact", "free", "rough"] {
        export(&db, format!("{column}\n1.500\n"), flags).stops(&["part:2", column, "1.500"]);
    }
    assert_eq!(db.stored(), ["1.500|2.25|-0.5"]);
}

#[test]
fn a_title_above_the_header_is_found_or_skipped() {
    for (title, lines) in [("Sales report\n", 1), ("Sales,,\nMade by \"Finance\n\n", 3)] {
        let text = format!("{title}id,name,price\n1,ann,2.5\n");
        assert_optional(&format!("--skip-lines {lines}"), text, &["1|ann|<NULL>|2.50"]);
    }
}

#[test]
fn a_bad_records_line_counts_the_title_the_header_and_newlines_in_quotes() {
    let db = Database::new(Postgres, PEOPLE);
    export(&db, "Title\r\nid,name,qty\r\n1,\"a\r\nb\",1\r\n\r\n2,x,many\r\n", "--skip-lines 1")
        .stops(&["part:6", "many"]);
}

#[test]
fn an_unclosed_quote_is_reported_where_it_opens() {
    let db = Database::new(Postgres, SALES);
    export(&db, "id,name\n1,ann\n2,\"open\n3,cy\n", "").stops(&["part:3", "quote"]);
    assert_eq!(db.count("t WHERE id > 1"), 0);
}

#[test]
fn a_record_over_the_size_limit_is_refused_without_reading_on() {
    let (db, dir) = (Database::new(Postgres, SALES), input("id,name\n1,ann\n2,\"open\n"));
    // A sparse tail, too long to hold or to read within the harness's patience.
    std::fs::File::options().write(true).open(dir.path("in/part")).unwrap().set_len(1 << 40).unwrap();
    let run = db.export(&dir, "--input-csv").stops(&["part:3", "64", "quote"]);
    assert!(run.peak_memory < 512 << 20, "it took {} bytes", run.peak_memory);
}
