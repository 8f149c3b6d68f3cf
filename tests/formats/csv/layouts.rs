//! Separators, titles, headers and byte-order marks.

use super::*;

const ROWS: [&str; 2] = ["1|Müller, Jörg|7", "2|a;b|8"];
const COLUMNS: &str = "id, name, order_no";

#[test]
fn the_separator_and_the_header_are_found() {
    let db = Database::new(Sqlite, SALES);
    let table = "id;name;order_no\r\n1;Müller, Jörg;7\r\n2;\"a;b\";8\r\n";
    for above in ["", "\u{feff}", "sep=;\r\n", "\"sep=;\"\n", "Name\n", "Sales, 2024;;\r\n;;\r\n", "# a\n# b: \"c\n"] {
        assert_eq!(loaded(&db, format!("{above}{table}"), "", COLUMNS), ROWS);
    }
    for text in [
        "id\tname\torder_no\n1\tMüller, Jörg\t7\n2\ta;b\t8\n",
        "id|name|order_no\r1|Müller, Jörg|7\r2|a;b|8",
        "sep=^\nid^name^order_no\n1^Müller, Jörg^7\n2^a;b^8\n",
        " ID ,Name,Order No\n1,\"Müller, Jörg\",7\n2,a;b,8\n",
        "id, name, order_no\n1, \"Müller, Jörg\", 7\n2,a;b, 8\n",
        "id;;name;order-no;;\n1;;Müller, Jörg;7;;\n;;;;;\n2;;\"a;b\";8;;\n;;;;;\n",
    ] {
        assert_eq!(loaded(&db, text, "--validate", COLUMNS), ROWS);
    }
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_eq!(loaded(&db, utf_16(&format!("\u{feff}Sales\n{table}"), unit), "", COLUMNS), ROWS);
    }
}

#[test]
fn a_transform_and_a_new_table_get_the_same_fields() {
    let (db, text) = (Database::new(Sqlite, SALES), "Sales report\n\nID;Order No;Day;Price\n1;7;31.12.2024;1,5\n");
    let copy = "--transform 'SELECT * FROM source'";
    assert_eq!(loaded(&db, text, copy, "id, order_no, day, price"), ["1|7|2024-12-31|1.5"]);
    // What a transform computes with is as it stands in the file.
    let own = r#"--transform "SELECT id, price AS name, replace(price, ',', '.') AS price FROM source""#;
    assert_eq!(loaded(&db, text, own, "name, price"), ["1,5|1.5"]);
    db.export(&input(text), "--input-csv --table fresh --create-table").loads(1);
    assert_eq!(db.lines(r#"SELECT ID, "Order No", Day FROM fresh"#), ["1|7|31.12.2024"]);
}

#[test]
fn rows_are_never_taken_for_a_title() {
    let db = Database::new(Sqlite, SALES);
    refused(&db, "1,ann\nid,name\n2,bob\n", "--input-csv", &["part:1", "title or a row", "--skip-lines 1"]);
    refused(&db, "ann\nname\nbob\n", "--input-csv", &["part:1", "title or a row"]);
    refused(&db, "1,ann\n2,bob\nname,\n3,cy\n", "--input-csv", &["header"]);
    refused(&db, "name\nSmith, John\nDoe, Jane\n", "--input-csv", &["part:1", "quotes"]);
}

#[test]
fn lines_are_counted_from_the_top_and_bad_records_load_again_once_mended() {
    let (db, dir) = (Database::new(Sqlite, SALES), input("sep=;\nSales\n;id;price\n0;1;1,5\n1;2;many\n"));
    db.export(&dir, "--input-csv --max-errors 1 --reject-dir rejects").loads(1);
    assert_eq!(rejected_lines(&dir), [5]);
    dir.write("rejects/rejected-00000.csv", dir.read("rejects/rejected-00000.csv").replace("many", "2,5"));
    db.export(&dir, "--input-csv --export-dir rejects").loads(1);
    assert_eq!(take(&db, "id, price"), ["1|1.5", "2|2.5"]);
}

#[test]
fn a_column_with_no_name_is_left_out_only_if_it_holds_row_numbers_or_nothing() {
    let db = Database::new(Sqlite, SALES);
    assert_eq!(loaded(&db, "Unnamed: 0,id\n0,5\n7,6\n", "", "id"), ["5", "6"]);
    assert_eq!(loaded(&db, ",id\n0,5\n", "--transform 'SELECT * FROM source'", "id"), ["5"]);
    refused(&db, ",id\nann,5\n", "--input-csv", &["no column"]);
    let rows: String = (1..100_000).map(|id| format!("{id},{id}\n")).collect();
    db.export(&input(format!(",id\n{rows}ann,0\n")), "--input-csv --atomic").stops(&["part:100001", "no name", "ann"]);
}

#[test]
fn nothing_is_worked_out_as_sqoop_or_without_the_flag() {
    let db = Database::new(Sqlite, SALES);
    let as_sqoop = |text: &str| db.export(&input(text), "--input-csv").like_sqoop();
    as_sqoop("id;name\n1;ann\n").fails(&["--input-fields-terminated-by ';'"]);
    as_sqoop("id,day\n1,31.12.2024\n").fails(&["--input-date-format dd.MM.yyyy"]);
    refused(&db, "1,31.12.2024\n", "--columns id,day", &["--input-date-format dd.MM.yyyy"]);
}

#[test]
fn json_is_refused_by_name_unless_each_line_is_to_be_one_value() {
    let db = Database::new(Sqlite, "CREATE TABLE t (id text, name text)");
    let lines = "{\"id\":1,\"name\":\"ann\"}\n{\"id\":2,\"name\":\"bob\"}\n";
    for flags in ["", "--input-csv", "--transform 'SELECT * FROM source'"] {
        refused(&db, lines, flags, &["JSON lines"]);
    }
    refused(&db, "[{\"id\":1},{\"id\":2}]", "", &["JSON"]);
    db.export(Directory::new().write("in/a.json", "[\n{\"id\": 1}\n]\n"), "--columns name").stops(&["JSON"]);
    db.export(&input(lines), r"--columns id --input-fields-terminated-by '\001'").loads(2);
    assert_eq!(take(&db, "id"), Vec::from_iter(lines.lines()));
}
