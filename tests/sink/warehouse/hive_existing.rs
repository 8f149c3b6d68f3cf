//! Imports into tables that something else made, whose format, delimiters, order and types rule.

use super::harness::*;

#[test]
fn the_tables_format_order_and_types_rule() {
    let db = Database::new(
        Postgres,
        r#"CREATE TABLE t ("ID" int, "Name" text, price numeric(6,2), day date, qty bigint);
           INSERT INTO t VALUES (1, 'ann', 12.5, '2024-02-29', 7), (2, NULL, NULL, NULL, NULL)"#,
    );
    let hive = Hive::new();
    for format in ["textfile", "parquet", "avro"] {
        hive.execute(&[
            &format!(
                "CREATE TABLE in_{format} (qty int, day string, price decimal(12,4), name varchar(9), id bigint)
                 STORED AS {format}"
            ),
            &format!("INSERT INTO in_{format} VALUES (0, 'never', 1, 'old', 0)"),
        ]);
        let run = hive.import(&db, &format!("--table t --hive-table in_{format}")).succeeds();
        assert_eq!(run.warnings(), NO_ROWS);
        assert_eq!(
            hive.lines(&format!("in_{format}")),
            ["0|never|1.0000|old|0", "7|2024-02-29|12.5000|ann|1", "<NULL>|<NULL>|<NULL>|<NULL>|2"]
        );
    }
    assert_eq!(hive.query_with_sparks_readers("SELECT * FROM in_parquet").lines(), hive.lines("in_avro"));
}

#[test]
fn the_tables_delimiter_escape_and_null_marker_rule() {
    let (db, hive) = (people(Postgres), Hive::new());
    db.execute("UPDATE people SET name = 'a;b' WHERE id = 1");
    let create = "(id int, name string, qty int) ROW FORMAT DELIMITED FIELDS TERMINATED BY ';'";
    hive.execute(&[
        &format!("CREATE TABLE escaped {create} ESCAPED BY '~'"),
        // Spark passes over NULL DEFINED AS.
        "ALTER TABLE escaped SET SERDEPROPERTIES ('serialization.null.format' = 'NA')",
        &format!("CREATE TABLE bare {create}"),
    ]);
    hive.import(&db, "--table people --hive-table escaped --strict").succeeds();
    assert_eq!(hive.hdfs.download().lines("db/escaped"), ["1;a~;b;10", "2;bob;NA", "3;NA;30"]);
    assert_eq!(hive.lines("escaped"), ["1|a;b|10", PEOPLE[1], PEOPLE[2]]);

    let bare = hive.import(&db, "--table people --hive-table bare");
    bare.clone().fails(&["name", "delimiter"]);
    assert_eq!(hive.lines("bare"), NO_ROWS);
    assert_eq!(bare.flags("--allow-loss delimiter_in_value").succeeds().warnings(), ["delimiter_in_value name 1"]);
}

#[test]
fn values_that_are_rounded_to_fit_are_counted() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int, wide numeric(24,2), fine numeric(6,3));
         INSERT INTO t VALUES (1, 12.5, 1.2), (2, 1234567890123456789.01, 1.239), (3, NULL, -0.001)",
    );
    let hive = Hive::new();
    for format in ["textfile", "parquet"] {
        hive.execute(&[&format!(
            "CREATE TABLE in_{format} (id int, wide double, fine decimal(6,2)) STORED AS {format}"
        )]);
        let import = hive.import(&db, &format!("--table t --hive-table in_{format}"));
        import.clone().fails(&["round"]);
        assert_eq!(
            import.flags("--allow-loss rounded_to_column").succeeds().warnings(),
            ["rounded_to_column fine 2", "rounded_to_column wide 1"]
        );
        let found =
            hive.query(&format!("SELECT id, wide = 1234567890123456789.01D AS same, fine FROM in_{format}")).lines();
        assert_eq!(found, ["1|false|1.20", "2|true|1.24", "3|<NULL>|0.00"]);
    }
}

#[test]
fn a_value_that_cannot_fit_fails_the_run_or_is_counted_as_null() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int PRIMARY KEY, n bigint, price numeric(9,2), word text, code text);
         INSERT INTO t VALUES (1, 1, 1, '1', 'abc'), (2, 3000000000, 2, '2', 'b'), (3, 3, 1000, '3', 'c'),
             (4, 4, 4, 'four', 'd'), (5, 5, 5, '5', 'abcd')",
    );
    let hive = Hive::new();
    hive.execute(&["CREATE TABLE t (id int, n int, price decimal(4,2), word int, code varchar(3)) STORED AS textfile"]);
    for (id, facts) in
        [(2, ["`n`", "3000000000"]), (3, ["price", "1000"]), (4, ["word", "four"]), (5, ["code", "abcd"])]
    {
        hive.import(&db, &format!("--table t --where 'id IN (1, {id})'")).fails(&facts);
    }
    let run = hive.import(&db, "--table t --on-unrepresentable null").succeeds();
    assert_eq!(run.warnings(), ["code", "n", "price", "word"].map(|column| format!("unrepresentable {column} 1")));
    assert_eq!(
        hive.lines("t"),
        ["1|1|1.00|1|abc", "2|<NULL>|2.00|2|b", "3|3|<NULL>|3|c", "4|4|4.00|<NULL>|d", "5|5|5.00|5|<NULL>"]
    );
}

#[test]
fn columns_that_do_not_match_are_refused_but_sqoop_may_have_more_at_the_end() {
    let (db, hive) = (people(Postgres), Hive::new());
    hive.execute(&[
        "CREATE TABLE narrow (id int, name string) STORED AS textfile",
        "CREATE TABLE renamed (id int, label string, qty int) STORED AS parquet",
        "CREATE TABLE nested (id int, name map<string, int>, qty int) STORED AS parquet",
        "CREATE VIEW seen AS SELECT id, label AS name, qty FROM renamed",
    ]);
    let before = hive.hdfs.download().contents();
    for (table, facts) in [
        ("narrow", ["narrow", "qty"]),
        ("renamed", ["renamed", "name"]),
        ("nested", ["name", "map"]),
        ("seen", ["seen", "view"]),
    ] {
        hive.import(&db, "--table people").with("--hive-table", table).fails(&facts);
    }
    hive.hdfs.download().assert_unchanged(&before);

    let run = hive.import(&db, r"--table people --hive-table narrow --null-string \\N").like_sqoop().succeeds();
    assert_mentions(&run.warning_text(), &["qty"]);
    assert_eq!(hive.lines("narrow"), ["1|ann", "2|bob", "3|<NULL>"]);
}

#[test]
fn a_table_that_sqoop_made_takes_rows_under_either_name() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int PRIMARY KEY, price numeric(6,2), day date, seen timestamp);
         INSERT INTO t VALUES (1, 0.1, '2024-02-29', '2024-02-29 01:02:03.5')",
    );
    let hive = Hive::new();
    hive.execute(&[r"CREATE TABLE t (id INT, price DOUBLE, day STRING, seen STRING)
        ROW FORMAT DELIMITED FIELDS TERMINATED BY '\001' LINES TERMINATED BY '\012' STORED AS TEXTFILE"]);
    hive.import(&db, "--table t").like_sqoop().succeeds();
    hive.import(&db, "--table t").succeeds();
    assert_eq!(hive.lines("t"), ["1|0.1|2024-02-29|2024-02-29 01:02:03.5"; 2]);
}

#[test]
fn a_partitioned_table_is_filled_by_its_own_keys() {
    let (db, hive) = (sales(), Hive::new());
    hive.execute(&[
        "CREATE TABLE t (id int, day date) PARTITIONED BY (shop string) STORED AS parquet",
        "INSERT INTO t VALUES (8, NULL, 'north'), (9, NULL, 'west')",
    ]);
    hive.hcatalog_import(&db, "--table t --hcatalog-table t --where 'id IN (2, 3)'").succeeds();
    hive.import(&db, "--table t --partition-by day").fails(&["day", "shop"]);
    hive.import(&db, "--table t --columns id,day").fails(&["shop"]);
    assert_eq!(hive.lines("t"), ["2|2025-01-01|north", "3|2025-01-01|south", "8|<NULL>|north", "9|<NULL>|west"]);
}

#[test]
fn rows_for_a_partition_that_lies_elsewhere_are_never_lost() {
    let (db, hive) = (sales(), Hive::new());
    hive.execute(&[
        "CREATE TABLE t (id int, day date) PARTITIONED BY (shop string) STORED AS textfile",
        &format!("ALTER TABLE t ADD PARTITION (shop = 'south') LOCATION '{}'", hive.hdfs.url("elsewhere")),
        "INSERT INTO t PARTITION (shop = 'south') VALUES (9, NULL)",
    ]);
    let run = hive.import(&db, "--table t --partition-by shop --where 'id = 3'").run();
    if run.status == Some(0) {
        assert_eq!(hive.lines("t"), ["3|2025-01-01|south", "9|<NULL>|south"]);
    } else {
        run.assert_failed(&["south", "elsewhere"]);
        assert_eq!(hive.lines("t"), ["9|<NULL>|south"]);
    }
}
