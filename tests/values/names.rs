//! Names that need quoting in SQL, or that a format cannot hold.

use serde_json::json;

use crate::support::*;

fn awkward_names() -> Database {
    Database::new(
        Postgres,
        r#"CREATE TABLE t ("unit cost" int, unit_cost int, "2nd" int, "größe" int, "Tag" int, tag int);
           INSERT INTO t VALUES (1, 2, 3, 4, 5, 6)"#,
    )
}

#[test]
fn reserved_words_mixed_case_and_quotes_in_names_are_quoted_for_each_database() {
    for engine in ENGINES {
        let setup = r#"CREATE TABLE "Order" ("select" int PRIMARY KEY, "lastSeen" date, "a""b`c" text);
                       INSERT INTO "Order" VALUES (1, '2025-02-01', 'x'), (2, '2025-02-02', 'y')"#;
        let mode = if MYSQL_FAMILY.contains(&engine) { "SET sql_mode = 'ANSI_QUOTES';" } else { "" };
        let db = Database::new(engine, &format!("{mode} {setup}"));
        for format in FORMATS {
            let table = db.import("--table Order --split-by select -m 2").format(format).succeeds().table();
            assert_eq!(table.lines(), ["1|2025-02-01|x", "2|2025-02-02|y"]);
        }
        let table = db.import("--table Order --columns 'a\"b`c,lastSeen,select'").format(Parquet).succeeds().table();
        assert_eq!(table.names, ["a\"b`c", "lastSeen", "select"]);
    }
}

#[test]
fn a_table_name_is_never_run_as_sql() {
    for engine in ENGINES {
        let db = people(engine);
        for name in ["people; DROP TABLE people", "people\"; DROP TABLE people; --", "people`; DROP TABLE people; -- "]
        {
            db.import("").with("--table", name).fails(&["DROP TABLE"]);
        }
        assert_eq!(db.value("SELECT count(*) FROM people"), "3");
    }
}

#[test]
fn avro_and_the_types_of_sqoop_and_hive_rename_by_one_reported_rule() {
    let db = awkward_names();
    for (format, types) in [(Avro, "native"), (Avro, "sqoop"), (Parquet, "sqoop"), (Parquet, "hive")] {
        let run = db.import("--table t").with("--types", types).format(format).succeeds();
        let table = run.table();
        assert_eq!(table.names, ["unitcost", "unit_cost", "_2nd", "gr__e", "Tag", "tag_2"]);
        assert_eq!(table.lines(), ["1|2|3|4|5|6"]);
        let renamed = [("unit cost", "unitcost"), ("2nd", "_2nd"), ("größe", "gr__e"), ("tag", "tag_2")];
        assert_eq!(run.report["renamed"], json!(renamed.map(|(from, to)| json!({"from": from, "to": to}))));
        assert_mentions(&run.stderr, &["größe", "gr__e", "tag_2"]);
    }
}

#[test]
fn native_parquet_renames_only_names_that_differ_in_case_alone() {
    let run = awkward_names().import("--table t").format(Parquet).succeeds();
    assert_eq!(run.table().names, ["unit cost", "unit_cost", "2nd", "größe", "Tag", "tag_2"]);
    assert_eq!(run.report["renamed"], json!([{"from": "tag", "to": "tag_2"}]));
}

#[test]
fn the_manifest_maps_changed_names_back() {
    let run = awkward_names().import("--table t").format(Avro).succeeds();
    let column = &run.directory.json(&format!("out/{MANIFEST}"))["columns"][3];
    assert_eq!((&column["name"], &column["source_name"]), (&json!("gr__e"), &json!("größe")));
}

#[test]
fn a_suffix_never_takes_the_name_of_another_column() {
    let db = Database::new(
        Postgres,
        r#"CREATE TABLE t ("a-b" int, a_b int, a_b_2 int, "a.b" int); INSERT INTO t VALUES (1, 2, 3, 4)"#,
    );
    let table = db.import("--table t").format(Avro).succeeds().table();
    let mut distinct = sorted(table.names.clone());
    distinct.dedup();
    assert_eq!(distinct.len(), 4, "{:?}", table.names);
    assert_eq!(table.lines(), ["1|2|3|4"]);
}

#[test]
fn a_query_may_give_two_columns_one_name() {
    for engine in ENGINES {
        let query = "SELECT a.id, b.id FROM people a JOIN people b ON b.id = a.id + 1";
        let table = people(engine).import("").with("--query", query).format(Parquet).succeeds().table();
        assert_eq!(table.names, ["id", "id_2"]);
        assert_eq!(table.lines(), ["1|2", "2|3"]);
    }
}

#[test]
fn a_table_name_that_avro_refuses_still_gives_a_readable_file() {
    let db =
        Database::new(Postgres, r#"CREATE TABLE "2024 sales-eu" (id int); INSERT INTO "2024 sales-eu" VALUES (1)"#);
    let table = db.import("--table '2024 sales-eu'").format(Avro).succeeds().table();
    assert_eq!(table.details["schema"]["name"], "_2024sales_eu");
}
