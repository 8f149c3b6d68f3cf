//! `--map-type`, and the numbers that travel as text without it.

use super::*;

#[test]
fn a_column_or_all_of_a_type_is_read_exactly_as_another_on_every_database() {
    let setup = "CREATE TABLE t (id int PRIMARY KEY, a decimal(50,5), b decimal(50,5), day varchar(10), n bigint);
        INSERT INTO t VALUES (1, 99, 0.25, '2024-02-29', 7), (2, 150.5, NULL, NULL, 16777217)";
    for engine in ENGINES {
        let db = Database::new(engine, setup);
        let import = db.import("--table t").format(Parquet);
        let table = import
            .clone()
            .flags("--map-type numeric=decimal(18,4),day=date --map-type b=double,n=string")
            .succeeds()
            .table();
        assert_eq!(table.lines(), ["1|99.0000|0.25|2024-02-29|7", "2|150.5000|<NULL>|<NULL>|16777217"], "{engine:?}");
        assert_eq!(table.types[1..], ["decimal(18,4)", "float64", "date", "string"]);
        for (mapping, facts) in [
            ("b=decimal(5,1)", ["`b`", "id = 1", "decimal(5,1)"]),
            ("a=decimal(3,1)", ["`a`", "id = 2", "decimal(3,1)"]),
            ("bigint=float", ["`n`", "id = 2", "16777217"]),
        ] {
            import.clone().with("--map-type", mapping).fails(&facts);
        }
        let run = import.flags("--columns id,b --map-type b=decimal(5,1) --on-unrepresentable null").succeeds();
        assert_eq!(run.table().lines(), ["1|<NULL>", "2|<NULL>"]);
        assert_eq!(run.warnings(), ["unrepresentable b 1"]);
    }
}

#[test]
fn the_summary_names_numbers_that_travel_as_text() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int PRIMARY KEY, qty numeric, fixed numeric(5,2)); INSERT INTO t VALUES (1, 99, 1), (2, 150, 2);
         CREATE TABLE other (id int)",
    );
    let run = db.import("--table t").format(Parquet).succeeds();
    assert_mentions(&run.stderr, &["`qty` are written as text", "--map-type"]);
    assert_eq!(run.report["numbers_as_text"], serde_json::json!(["qty"]));
    // The target keeps its types.
    db.import("--table t --append --map-type qty=int64").format(Parquet).within(&run.directory).fails(&["qty"]);

    let all = "import-all-tables {connect} --warehouse-dir w --as-parquetfile --map-type numeric=decimal(18,4)";
    let run = db.command(all).succeeds();
    assert!(!run.stderr.contains("as text"));
    assert_eq!(
        duckdb(&format!("SELECT max(qty) FROM '{}/*.parquet'", run.directory.path("w/t").display())),
        ["150.0000"]
    );
    db.command("verify {connect} --table t --target-dir w/t --map-type numeric=decimal(18,4)")
        .within(&run.directory)
        .succeeds();
}

#[test]
fn a_mapping_that_is_unclear_or_impossible_is_refused() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (qty int, date text, born date); INSERT INTO t VALUES (1, '7', '2024-02-29')",
    );
    for (mapping, fact) in [
        ("qyt=int64", "`qty`"),
        ("qty=decimal(39,0)", "up to 38"),
        ("qty=date", "cannot be read as date"),
        ("qty=int64,qty=string", "both"),
        ("date=string", "column:date"),
    ] {
        db.import("--table t").with("--map-type", mapping).fails(&[fact]);
    }
    let run = db.import("--table t --map-type column:date=int32,type:date=instant,money=double --time-zone +02:00");
    assert_eq!(run.format(Parquet).succeeds().table().lines(), ["1|7|2024-02-28 22:00:00Z"]);
}
