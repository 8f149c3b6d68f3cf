//! `export --hive-table`, of tables that Spark and Hive's SerDes wrote.

use super::harness::*;

#[test]
fn each_format_is_found_and_its_columns_are_matched_by_name() {
    let hive = Hive::new();
    let columns = "(note string, id int, ok boolean, price decimal(9,2), day date, seen timestamp, raw binary)";
    let rows =
        "VALUES ('Zürich, 🥄', 1, true, 12.5, date '2024-02-29', timestamp '2024-02-29 01:02:03.456', X'de000a'),
        (NULL, 2, NULL, NULL, NULL, NULL, NULL), ('null', 3, false, -0.01, NULL, NULL, NULL)";
    for (table, storage) in [
        ("in_text", "STORED AS textfile"),
        ("escaped", r"ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' ESCAPED BY '\\' NULL DEFINED AS 'NA'"),
        ("in_parquet", "STORED AS parquet"),
        ("in_avro", "STORED AS avro"),
        ("by_spark", "USING parquet"),
    ] {
        hive.execute(&[&format!("CREATE TABLE {table} {columns} {storage}"), &format!("INSERT INTO {table} {rows}")]);
        let db = Database::new(
            Postgres,
            "CREATE TABLE t (id int, note text, ok boolean, price numeric(9,2), day date, seen timestamp, raw bytea)",
        );
        assert_mentions(&hive.export(table, &db).succeeds().stderr, &["Exported 3 records."]);
        assert_eq!(
            stored(&db),
            [
                r"1|Zürich, 🥄|t|12.50|2024-02-29|2024-02-29 01:02:03.456|\xde000a",
                "2|<NULL>|<NULL>|<NULL>|<NULL>|<NULL>|<NULL>",
                "3|null|f|-0.01|<NULL>|<NULL>|<NULL>"
            ]
        );
    }
}

#[test]
fn a_table_that_another_engine_only_keeps_in_the_metastore_is_refused() {
    let (hive, db) = (Hive::new(), Database::new(Sqlite, "CREATE TABLE t (id int)"));
    hive.execute(&["CREATE TABLE of_spark (id int) USING json"]);
    hive.export("of_spark", &db).fails(&["provider `json`"]);
}

#[test]
fn as_sqoop_an_hcatalog_tables_own_delimiters_win_over_the_flags() {
    let (hive, db) = (Hive::new(), Database::new(Postgres, PEOPLE_TABLE));
    hive.import(&people(Postgres), "--table people").succeeds();
    let export = db.command(r"export {connect} --table t --hcatalog-table people --input-fields-terminated-by \t");
    let export = export.flags("--input-null-string ann").with("--hcatalog-database", hive.name());
    assert_mentions(&hive.reached_by(export).like_sqoop().succeeds().warning_text(), &["no effect"]);
    assert_eq!(stored(&db), PEOPLE);
}

#[test]
fn partitions_become_columns_and_can_be_chosen() {
    let hive = Hive::new();
    hive.execute_with_sparks_writers(&[
        "CREATE TABLE t (id int) PARTITIONED BY (day date, shop string) STORED AS parquet",
        &format!(
            "ALTER TABLE t ADD PARTITION (day = '2025-01-02', shop = 'north') LOCATION '{}'",
            hive.hdfs.url("far")
        ),
        "INSERT INTO t PARTITION (day = '2025-01-02', shop = 'north') VALUES (4)",
        "INSERT INTO t VALUES (1, date '2024-12-31', 'north'), (2, date '2025-01-01', 'north'),
             (3, date '2025-01-01', 'a/b'), (5, NULL, 'north')",
    ]);
    let rows = ["1|north|2024-12-31", "2|north|2025-01-01", "3|a/b|2025-01-01", "4|north|2025-01-02", "5|north|<NULL>"];
    let db = Database::new(Postgres, "CREATE TABLE t (id int, shop text, day date)");
    let by_hive = hive.export("t", &db);
    let by_hcatalog = db.command("export {connect} --table t --hcatalog-table t");
    let by_hcatalog = hive.reached_by(by_hcatalog).with("--hcatalog-database", hive.name());
    let filtered = |filter: &str| by_hive.clone().with("--partition-filter", filter);
    for (export, ids) in [
        (by_hive.clone(), &[1, 2, 3, 4, 5][..]),
        (filtered("day >= '2025-01-01'"), &[2, 3, 4]),
        (filtered("shop = 'north' AND (day < '2025-01-01' OR day IS NULL)"), &[1, 5]),
        (filtered("day > '2030-01-01'"), &[]),
        (by_hive.clone().flags("--hive-partition-key shop --hive-partition-value a/b"), &[3]),
        (by_hcatalog.flags("--hcatalog-partition-keys day,shop --hcatalog-partition-values 2025-01-01,north"), &[2]),
    ] {
        export.succeeds();
        assert_eq!(stored(&db), Vec::from_iter(ids.iter().map(|id| rows[id - 1])));
        db.execute("DELETE FROM t");
    }
    filtered("id = 1").fails(&["id", "partition"]);
    assert_eq!(stored(&db), NO_ROWS);
}

#[test]
fn only_what_hive_shows_is_exported() {
    let hive = Hive::new();
    hive.execute(&[
        &format!(
            "CREATE EXTERNAL TABLE t (id int) PARTITIONED BY (name string) STORED AS textfile LOCATION '{}'",
            hive.hdfs.url("lake")
        ),
        "INSERT INTO t VALUES (1, 'ann'), (2, 'gone')",
        // The files of an external table stay.
        "ALTER TABLE t DROP PARTITION (name = 'gone')",
        "ALTER TABLE t ADD PARTITION (name = 'empty')",
        "ALTER TABLE t ADD COLUMNS (qty int)",
        "INSERT INTO t VALUES (3, 30, 'cy')",
    ]);
    let db = Database::new(MariaDb, PEOPLE_TABLE);
    hive.export("t", &db).succeeds();
    assert_eq!(stored(&db), ["1|ann|<NULL>", "3|cy|30"]);
}

#[test]
fn an_export_from_hive_can_transform_and_update() {
    let (hive, db) = (Hive::new(), Database::new(Postgres, PEOPLE_TABLE));
    hive.import(&people(Postgres), "--table people").succeeds();
    db.execute("INSERT INTO t VALUES (1, 'old', 0), (9, 'kept', 9)");
    hive.export("people", &db)
        .with("--transform", "SELECT id, upper(name) AS name, qty + 1 AS qty FROM source WHERE id < 3")
        .flags("--update-key id --update-mode allowinsert")
        .succeeds();
    assert_eq!(stored(&db), ["1|ANN|11", "2|BOB|<NULL>", "9|kept|9"]);
}

#[test]
fn a_missing_table_and_a_column_with_no_place_are_named() {
    let (hive, db) = (Hive::new(), Database::new(Postgres, "CREATE TABLE t (id int, qty int)"));
    hive.import(&people(Postgres), "--table people").succeeds();
    hive.export("nosuch", &db).fails(&["nosuch"]);
    hive.export("people", &db).flags("--export-dir in").fails(&["--export-dir", "--hive-table"]);
    hive.export("people", &db).fails(&["name", "--columns"]);
    hive.export("people", &db).flags("--columns qty,id").succeeds();
    assert_eq!(stored(&db), ["1|10", "2|<NULL>", "3|30"]);
}
