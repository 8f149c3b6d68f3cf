//! SQLite as applications fill it.

use super::*;

fn imported(db: &Login, flags: &str) -> Table {
    db.import("--table t").flags(flags).format(Parquet).succeeds().table()
}

#[test]
fn times_with_an_offset_and_booleans_as_letters_arrive() {
    let db = Database::new(
        Sqlite,
        "CREATE TABLE t (id integer PRIMARY KEY, at datetime, day date, paid boolean); INSERT INTO t VALUES
         (1, '2024-01-02 03:04:05+00:00', '2024-01-02 00:00:00+00:00', 't'),
         (2, '2024-01-02T05:04:05+02:00', '2024-01-02', 'f'),
         (3, '2024-01-01 22:04:05 -0500 EST', '2024-01-02T00:00:00Z', 'Y')",
    );
    let row = |(id, paid)| format!("{id}|2024-01-02 03:04:05|2024-01-02|{paid}");
    assert_eq!(imported(&db, "").lines(), [(1, true), (2, false), (3, true)].map(row));
    assert_eq!(db.value("SELECT datetime(at) FROM t WHERE id = 2"), "2024-01-02 03:04:05");
    db.execute("UPDATE t SET day = '2024-01-02 00:00:00+02:00' WHERE id = 2");
    db.import("--table t").fails(&["`day`", "+02:00"]);
}

#[test]
fn numbers_are_times_only_in_a_unit_that_is_named() {
    let db = Database::new(
        Sqlite,
        "CREATE TABLE t (id integer PRIMARY KEY, at datetime, day date, seen integer, loose); INSERT INTO t VALUES
         (1, 1704164645123, 1704153600000, 1704164645, 1704164645.5), (2, '2024-01-03 00:00:00', NULL, -1, '7')",
    );
    db.import("--table t").fails(&["`at`", "--epoch-unit"]);
    db.import("--table t --epoch-unit seconds").fails(&["`at`", "9999"]);
    db.import("--table t --epoch-unit gone=seconds").fails(&["gone"]);
    people(Postgres).import("--table people --epoch-unit seconds").fails(&["--epoch-unit", "SQLite"]);
    let flags = "--epoch-unit millis --epoch-unit seen=seconds --epoch-unit loose=seconds --split-by seen -m 2";
    let rows = [
        "1|2024-01-02 03:04:05.123|2024-01-02|2024-01-02 03:04:05|2024-01-02 03:04:05.5",
        "2|2024-01-03 00:00:00|<NULL>|1969-12-31 23:59:59|1970-01-01 00:00:07",
    ];
    assert_eq!(imported(&db, flags).lines(), rows);
}

#[test]
fn an_increment_goes_by_epoch_times_and_offsets() {
    let setup = "CREATE TABLE t (id integer PRIMARY KEY, at datetime); INSERT INTO t VALUES (1, 1704164645000)";
    let (db, dir) = (Database::new(Sqlite, setup), Directory::new());
    let import = db.import("--table t --incremental lastmodified --check-column at --merge-key id");
    let import = import.format(Parquet).within(&dir);
    import.clone().flags("--epoch-unit millis").succeeds();
    db.execute("INSERT INTO t VALUES (2, 1804164645000 - 90000000000), (3, '2024-01-01 23:00:00-05:00')");
    let rows = ["1|2024-01-02 03:04:05", "2|2024-04-26 20:50:45", "3|2024-01-02 04:00:00"];
    assert_eq!(import.clone().flags("--epoch-unit millis").succeeds().table().lines(), rows);
    import.flags("--epoch-unit micros").fails(&["--epoch-unit"]);
}

#[test]
fn bytes_in_a_column_with_no_type_arrive_and_so_do_r_trees_and_full_text_indexes() {
    let db = Database::new(
        Sqlite,
        "CREATE TABLE t (id integer PRIMARY KEY, raw, words); INSERT INTO t VALUES (1, 'a', 'b'), (2, X'00ff', 7);
         CREATE VIRTUAL TABLE r USING rtree(id, low, high); INSERT INTO r VALUES (1, -1.5, 2.5);
         CREATE VIRTUAL TABLE f USING fts5(body); INSERT INTO f VALUES ('naïve words');
         CREATE VIRTUAL TABLE g USING fts4(body); INSERT INTO g VALUES ('older words')",
    );
    let table = imported(&db, "");
    assert_eq!(table.types, ["int64", "binary", "string"]);
    assert_eq!(table.lines(), ["1|0x61|b", "2|0x00ff|7"]);
    assert_eq!(db.import("--query 'SELECT raw AS x FROM t'").format(Parquet).succeeds().table().types, ["binary"]);
    let computed = db.import("--query 'SELECT coalesce(raw, 0) AS x FROM t' --map-type x=binary").format(Parquet);
    assert_eq!(computed.succeeds().table().lines(), ["0x00ff", "0x61"]);
    let all = db.command("import-all-tables {connect} --warehouse-dir all --as-parquetfile").succeeds().directory;
    let node = db.lines("SELECT nodeno, '0x' || lower(hex(data)) FROM r_node");
    for (name, rows) in [("r", "1|-1.5|2.5"), ("f", "naïve words"), ("g", "older words"), ("r_node", &node[0])] {
        assert_eq!(all.table(&format!("all/{name}"), Parquet).lines(), [rows]);
    }
}

#[test]
fn a_key_is_found_in_whatever_spelling_it_is_stored() {
    let stored = [
        ("2024-01-02 03:04:05.000000", "2024-01-02 03:04:05"),
        ("2024-01-02 03:04:05.500", "2024-01-02 03:04:05.5"),
        ("2024-01-02 03:04:05.25", "2024-01-02 03:04:05.25"),
        ("2024-01-03T03:04:05Z", "2024-01-03 03:04:05"),
        ("2024-01-05 01:00:00.123456789+02:00", ""),
        ("2024-01-06 01:00:00+02:00", "2024-01-05 23:00:00"),
        ("2024-01-07 03:04", "2024-01-07 03:04:00"),
        ("2024-01-08", "2024-01-08 00:00:00"),
    ];
    let rows = stored.map(|(at, _)| format!("('{at}', 't', 0)")).join(", ");
    let known = stored.iter().map(|(_, sent)| *sent).filter(|sent| !sent.is_empty());
    let new = ["2024-01-07 03:04:01", "2024-01-08 00:00:00.1", "2024-01-04 23:00:00.123456"];
    let dir = input(known.chain(new).map(|at| format!("{at},true,1\n")).collect::<String>());
    for flags in ["--validate", "--staging-table s"] {
        let columns = "at datetime, paid boolean, v int";
        let setup = format!("CREATE TABLE t ({columns}, PRIMARY KEY (at, paid)); CREATE TABLE s ({columns})");
        let db = Database::new(Sqlite, &format!("{setup}; INSERT INTO t VALUES {rows}"));
        let upsert = db.export(&dir, "--update-key at,paid --update-mode allowinsert").flags(flags);
        upsert.clone().loads(10);
        upsert.clone().loads(10);
        assert_eq!((db.count("t"), db.lines("SELECT at FROM t WHERE v = 0")), (11, vec![stored[4].0.to_owned()]));
        db.execute("INSERT INTO t VALUES (1704164645, 1, 0)");
        upsert.stops(&["`at`", "1704164645"]);
    }
}

#[test]
fn text_that_would_become_another_number_is_refused() {
    let db = Database::new(Sqlite, "CREATE TABLE t (s STRING, m money, v varchar(9))");
    for text in ["007", "1e3", "12345678901234567890123", "1.50", "2.0", " 5"] {
        db.export(&input(format!("{text},1,a\n")), "").stops(&["`s`", "TEXT"]);
    }
    db.export(&input("a,1.10000000000000000001,a\n"), "").stops(&["`m`"]);
    db.export(&input("-7,1.50,007\n1.5,2,1e3\nnan,3,\n0x10,4,\n"), "").loads(4);
    assert_eq!(db.stored(), ["-7|1.5|007", "1.5|2|1e3", "0x10|4|", "nan|3|"]);
    let strict = Database::new(Sqlite, "CREATE TABLE t (v ANY) STRICT");
    strict.export(&input("007\n"), "").loads(1);
    assert_eq!(strict.stored(), ["007"]);
}

#[test]
fn keys_of_other_types_are_found_in_their_spellings_too() {
    let uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
    let other = uuid.replace("11", "12");
    for (declared, stored, same, new) in [
        ("time", "'03:04:05.000000'", "03:04:05", "03:04:05.0000001"),
        ("time", "'03:04'", "03:04:00", "03:04:01"),
        ("time", "'03:04:00'", "03:04", "03:04:00+0"),
        (
            "datetimeoffset",
            "'2024-01-02 03:04:05.500+01:00'",
            "2024-01-02 03:04:05.5+01:00",
            "2024-01-02 03:04:05.5+02:00",
        ),
        ("datetime", "'2024-01-02 03:04:05,5'", "2024-01-02 03:04:05.5", "2024-01-02 03:04:05.55"),
        ("", "5", "5", "05"),
        ("uuid", &format!("upper('{uuid}')"), uuid, &other),
        ("uuid", &format!("replace('{uuid}', '-', '')"), uuid, &other),
    ] {
        let setup = format!("CREATE TABLE t (k {declared} PRIMARY KEY, v int); INSERT INTO t VALUES ({stored}, 0)");
        let db = Database::new(Sqlite, &setup);
        db.export(&input(format!("{same},1\n{new},2\n")), "--update-key k --update-mode allowinsert").loads(2);
        assert_eq!(db.lines(&format!("SELECT v, k = {stored} FROM t")), ["1|1", "2|0"], "{stored}");
    }
}

#[test]
fn a_julian_day_is_named_as_one() {
    let db = Database::new(
        Sqlite,
        "CREATE TABLE t (id integer PRIMARY KEY, at datetime); INSERT INTO t VALUES (1, 2460311.5)",
    );
    db.import("--table t").fails(&["`at`", "Julian", "datetime()"]);
}

#[test]
fn money_is_read_as_other_numbers_are() {
    let db = Database::new(Sqlite, "CREATE TABLE t (id int, a money)");
    assert_eq!(loaded(&db, "id;a\n1;1.500\n2;2,50\n", "", "a"), ["1500", "2.5"]);
    refused(&db, "id;a\n1;1.500\n", "--input-csv", &["`a`", "--input-thousands-separator"]);
}
