//! `money`, in locales that differ in its places and its spelling.

use super::*;
use crate::state::stored_formats::copy_of;

#[test]
fn it_is_a_decimal_with_the_places_of_the_locale_and_returns_whole() {
    for (locale, places, amount, least) in [
        ("C", 2, "4321.09", "-92233720368547758.08"),
        ("de_DE.utf8", 2, "4321.09", "-92233720368547758.08"),
        ("en_HK.utf8", 2, "4321.09", "-92233720368547758.08"),
        ("ja_JP.utf8", 0, "4321", "-9223372036854775808"),
        ("ar_KW.utf8", 3, "4321.095", "-9223372036854775.808"),
    ] {
        let db = Database::new(Postgres, "CREATE DOMAIN price AS money");
        set_default(&db, &format!("lc_monetary = '{locale}'"));
        db.execute(&format!(
            "CREATE TABLE t (a money, b price, c money[], d price[]); CREATE TABLE copy (LIKE t);
             INSERT INTO t VALUES ({amount}, {least}, ARRAY[-{amount}, NULL], ARRAY[{amount}::money])"
        ));
        let (typed, text) = (db.imported("--table t --as-parquetfile"), db.imported("--table t --as-csv"));
        let table = typed.table("in", Parquet);
        assert_eq!(table.lines(), [format!("{amount}|{least}|[-{amount},{NULL}]|[{amount}]")], "{locale}");
        assert_mentions(&table.types[0], &[&format!("decimal(19,{places})")]);
        assert_eq!(text.table("in", Csv).lines(), [format!("{amount}|{least}|{{-{amount},NULL}}|{{{amount}}}")]);

        let as_shown = db.imported("--table t --as-csv --map-type a=string,b=string,c=string,d=string");
        assert_eq!(as_shown.table("in", Csv).lines(), db.lines("TABLE t"));
        for files in [&typed, &text, &as_shown] {
            db.export(files, "--table copy").loads(1);
        }
        assert_eq!(db.lines("TABLE copy"), vec![db.value("TABLE t"); 3], "{locale}");
    }
}

#[test]
fn an_amount_that_the_server_would_misread_is_refused() {
    let db = database_on(OLDEST, "CREATE TABLE t (price money)");
    for amount in ["\"1,50\"", "$1.005", "92233720368547758.08"] {
        db.export(&input(format!("price\n{amount}\n")), "--input-csv --input-decimal-separator .").stops(&["`price`"]);
    }
    db.export(&input("1,50\n"), "--input-fields-terminated-by ; --input-decimal-separator ,").loads(1);
    assert_eq!(db.stored(), ["$1.50"]);
}

#[test]
fn a_transform_compares_it_as_a_number() {
    let db = Database::new(Postgres, "CREATE TABLE t (price money); INSERT INTO t VALUES (99), (150)");
    let import = db.import("--table t").with("--transform", "SELECT price FROM source WHERE price > 100");
    assert_eq!(import.succeeds().lines(), ["150.00"]);
}

/// The samples have taken row 1. A cursor knows its source by a hash that includes the database's name.
#[test]
fn targets_of_version_1_go_on_with_their_types_and_in_their_zone() {
    let db = Database::named(
        "stored_money",
        "CREATE TABLE t (id int PRIMARY KEY, price money, prices money[], at timestamptz); CREATE TABLE copy (LIKE t);
         INSERT INTO t VALUES (1, 4321.09, '{1000,-2}', '2025-01-01 12:00Z'), (2, 5, '{}', '2025-01-01 13:00Z')",
    );
    set_default(&db, "TimeZone = 'America/New_York'");
    let rows = ["1|$4,321.09|[$1,000.00,-$2.00]|2025-01-01 12:00:00Z", "2|$5.00|[]|2025-01-01 13:00:00Z"];
    let import = db.import("--table t").format(Parquet);

    let appended = import.clone().flags("--append --where id=2").within(&copy_of("v1-money")).succeeds();
    assert_eq!(appended.table().lines(), rows);
    assert_eq!(appended.report["numbers_as_text"], serde_json::json!(["price", "prices"]));
    db.export(&appended.directory, "--table copy --export-dir out").loads(2);
    assert_eq!(db.lines("TABLE copy ORDER BY id"), db.lines("TABLE t ORDER BY id"));

    let dir = copy_of("v1-money");
    let increment = import.flags("--incremental append --check-column id").within(&dir);
    for _ in 0..2 {
        assert_eq!(increment.clone().succeeds().table().lines(), rows);
    }
    db.command("verify {connect} --table t --target-dir out").within(&dir).succeeds();
    assert_eq!(increment.flags("--full-refresh").succeeds().table().column(1), ["4321.09", "5.00"]);

    // In the server's zone, row 2 would be at 08:00, below the cursor.
    let increment =
        db.import("--incremental lastmodified --check-column clock --append -m 1").within(&copy_of("v1-zone"));
    let increment = increment.with("--query", "SELECT id, at::timestamp AS clock FROM t WHERE $CONDITIONS");
    for _ in 0..2 {
        assert_eq!(increment.clone().succeeds().lines(), ["1,2025-01-01 12:00:00.0", "2,2025-01-01 13:00:00.0"]);
    }
}

#[test]
fn a_hive_table_that_has_it_as_a_string_keeps_the_servers_text() {
    let db = Database::new(Postgres, "CREATE TABLE t (price money); INSERT INTO t VALUES (4321.09)");
    let hive = crate::sink::warehouse::harness::Hive::new();
    hive.execute(&["CREATE TABLE old (price string) STORED AS parquet"]);
    for (table, amount) in [("old", "$4,321.09"), ("new", "4321.09")] {
        for _ in 0..2 {
            hive.import(&db, &format!("--table t --hive-table {table}")).succeeds();
        }
        assert_eq!(hive.lines(table), [amount; 2]);
    }
}
