//! `--transform` on the way into the database.

use super::harness::*;

#[test]
fn the_result_is_mapped_by_name_from_every_format() {
    let (source, db) = (people(Postgres), Database::new(MariaDb, PEOPLE));
    let sql = "SELECT qty * 2 AS qty, upper(name) AS name, id FROM source WHERE id < 3";
    for format in ["--as-parquetfile", "--as-avrodatafile", "--as-csv", "--as-textfile"] {
        db.export(&source.imported(&format!("--table people {format}")), "").with("--transform", sql).loads(2);
        assert_eq!(db.stored(), ["1|ANN|20", "2|BOB|<NULL>"]);
        db.execute("DELETE FROM t");
    }
}

#[test]
fn bare_text_takes_the_tables_names_and_types_if_the_counts_agree() {
    let sql = "SELECT id, name, qty + 1 AS qty FROM source WHERE qty > 9";
    on_each_route(&ENGINES, PEOPLE, |db, route| {
        db.export(&input("1,ann,10\n2,bob,9\n3,null,100\n"), route).with("--transform", sql).loads(2);
        assert_eq!(db.stored(), ["1|ann|11", "3|<NULL>|101"]);
    });
}

#[test]
fn bare_text_with_another_count_of_fields_is_numbered_strings() {
    let db = Database::new(Postgres, PEOPLE);
    let sql = "SELECT c1 AS id, c2 || ' ' || c3 AS name, length(c4) AS qty FROM source";
    db.export(&input("1,Ann,Lee,007\n"), "").with("--transform", sql).loads(1);
    assert_eq!(db.stored(), ["1|Ann Lee|3"]);
}

#[test]
fn an_aggregate_sees_all_files_and_their_partition_columns() {
    let (db, dir) = (Database::new(Postgres, "CREATE TABLE t (region text PRIMARY KEY, total int)"), Directory::new());
    for (file, qty) in [("north/a", 1), ("north/b", 2), ("south/a", 4)] {
        dir.write(&format!("in/region={file}"), format!("qty\n{qty}\n"));
    }
    let sql = "SELECT region, sum(CAST(qty AS INT)) AS total FROM source GROUP BY region";
    db.export(&dir, "--input-csv").with("--transform", sql).loads(2);
    assert_eq!(db.stored(), ["north|3", "south|4"]);
}

#[test]
fn a_row_wise_transform_keeps_the_files_order_for_an_upsert() {
    let db = Database::new(Postgres, PEOPLE);
    let export = db.export(&input(records(1..=20000)), UPSERT);
    export.with("--transform", "SELECT id % 2 AS id, name FROM source").loads(20000);
    assert_eq!(db.stored(), ["0|name20000|<NULL>", "1|name19999|<NULL>"]);
}

#[test]
fn a_wrong_query_or_result_fails_with_its_cause() {
    let (db, dir) = (Database::new(Postgres, PEOPLE), input(records(1..=3)));
    for (sql, facts) in [
        ("SELECT id, absent FROM source", &["absent"][..]),
        ("SELECT id, qty AS amount FROM source", &["amount"]),
        ("SELECT id, repeat(name, 9) AS name FROM source", &["name", "name1name1"]),
        ("SELECT id, 1 / (qty - qty) AS qty FROM source", &["zero"]),
    ] {
        db.export(&dir, "").with("--transform", sql).stops(facts);
    }
    assert_eq!(db.stored(), NO_ROWS);
}

#[test]
fn a_bad_record_before_a_transform_keeps_its_place_and_can_be_rejected() {
    let (db, dir) = (Database::new(Postgres, PEOPLE), input("1,ann,10\n2,bob,many\n3,cy,30\n"));
    let export = db.export(&dir, "--atomic --transform 'SELECT id, qty + 1 AS qty FROM source'");
    export.clone().stops(&["part:2", "qty", "many"]);
    export.flags("--max-errors 1 --reject-dir rejects").loads(2);
    assert_eq!(db.stored(), ["1|<NULL>|11", "3|<NULL>|31"]);
    assert_eq!(dir.lines("rejects"), ["2,bob,many"]);
}
