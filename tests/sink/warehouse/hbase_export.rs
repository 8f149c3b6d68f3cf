//! `export --hbase-table`, of cells that HBase's own client wrote.

use serde_json::{Value, json};

use super::harness::*;

#[test]
fn the_newest_cells_of_the_family_become_a_row() {
    let hbase = HBase::new().create(&["f", "g"], &[]);
    hbase.put(json!([
        ["1", "f", "note", "older", 1],
        ["1", "f", "note", "a,\n🥄", 2],
        ["1", "f", "PRICE", "12.50"],
        ["1", "f", "seen", "2024-02-29 01:02:03.5"],
        ["1", "f", "raw", "de ad 00"],
        ["1", "g", "unknown", "in another family"],
        ["2", "f", "note", ""],
        ["3", "f", "note", "null"],
        ["4", "g", "note", "in another family"],
    ]));
    let db =
        Database::new(Postgres, "CREATE TABLE t (id int, raw bytea, seen timestamp, price numeric(6,2), note text)");
    assert_mentions(&hbase.export(&db, "--hbase-row-key id").succeeds().stderr, &["Exported 3 records."]);
    assert_eq!(
        db.lines("SELECT id, raw, seen, price, to_json(note) FROM t ORDER BY id"),
        [
            r#"1|\xdead00|2024-02-29 01:02:03.5|12.50|"a,\n🥄""#,
            r#"2|<NULL>|<NULL>|<NULL>|"""#,
            r#"3|<NULL>|<NULL>|<NULL>|"null""#
        ]
    );
}

#[test]
fn every_region_is_scanned_once() {
    // The splits are keys of rows, which must go to one side only. The last region is empty.
    let hbase = HBase::new().create(&["f"], &["2", "3500", "7", "z"]);
    hbase.put(Value::from_iter((1..=LONG).map(|id| json!([id.to_string(), "f", "twice", (2 * id).to_string()]))));
    let db = Database::new(MariaDb, "CREATE TABLE t (id int, twice int)");
    let plain = hbase.export(&db, "--hbase-row-key id -m 3");
    let compact = hbase
        .named_in(db.command("export {connect} --table t --hbase-row-key id -m 1"))
        .with("--hbase-thrift", &setting("TEST_HBASE_THRIFT_FRAMED_COMPACT"))
        .generic("-D hbase.regionserver.thrift.compact=true");
    for export in [plain, compact] {
        export.succeeds();
        let found = db.value("SELECT count(*), count(DISTINCT id), sum(twice = 2 * id) FROM t");
        assert_eq!(found, format!("{LONG}|{LONG}|{LONG}"));
        db.execute("DELETE FROM t");
    }
}

#[test]
fn a_composite_key_is_taken_apart_unless_it_is_ambiguous() {
    let hbase = HBase::new().create(&["f"], &[]);
    let (source, db) = (sales(), Database::new(Postgres, "CREATE TABLE t (id int, day date, shop text)"));
    hbase.import(&source, "--table t --hbase-row-key shop,day").succeeds();
    let export = hbase.export(&db, "--hbase-row-key shop,day");
    export.clone().succeeds();
    assert_eq!(stored(&db), stored(&source));

    hbase.put(json!([["far_north_2025-01-01", "f", "id", "5"]]));
    export.fails(&["far_north_2025-01-01"]);
    assert_eq!(stored(&db), stored(&source));
}

#[test]
fn what_has_no_place_in_the_table_stops_the_export() {
    let (hbase, db) = (HBase::new(), Database::new(Postgres, PEOPLE_TABLE));
    hbase.export(&db, "--hbase-row-key id").fails(&[&hbase.name]);
    let hbase = hbase.create(&["f"], &[]);
    hbase.put(json!([["1", "f", "name", "ann"], ["2", "f", "qty", "many"], ["3", "f", "colour", "red"]]));
    hbase.export(&db, "").fails(&["--hbase-row-key"]);
    hbase.export(&db, "--hbase-row-key nosuch").fails(&["nosuch"]);
    hbase.export(&db, "--hbase-row-key id --columns id,name,qty").fails(&["qty", "many"]);
    hbase.put(json!([["2", "f", "qty", "20"]]));
    hbase.export(&db, "--hbase-row-key id").fails(&["colour", "--columns"]);
    assert_eq!(stored(&db), NO_ROWS);
    hbase.export(&db, "--hbase-row-key id --columns id,name,qty").succeeds();
    assert_eq!(stored(&db), ["1|ann|<NULL>", "2|<NULL>|20", "3|<NULL>|<NULL>"]);
}
