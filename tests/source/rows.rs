//! Choosing the rows: tables, views, columns, filters and queries.

use crate::support::*;

#[test]
fn a_table_is_imported_as_text_by_default() {
    for engine in ENGINES {
        let run = people(engine).import("--table people").succeeds();
        assert_eq!(run.lines(), ["1,ann,10", "2,bob,null", "3,null,30"]);
        assert_eq!(run.directory.names("out"), ["_SUCCESS", "part-m-00000"]);
    }
}

#[test]
fn output_follows_the_order_of_the_columns_flag() {
    for engine in ENGINES {
        let table = people(engine).import("--table people --columns 'qty, id'").format(Parquet).succeeds().table();
        assert_eq!(table.names, ["qty", "id"]);
        assert_eq!(table.lines(), ["10|1", "30|3", "<NULL>|2"]);
    }
}

#[test]
fn a_filter_keeps_its_meaning_beside_the_split_condition() {
    for engine in ENGINES {
        let db = people(engine);
        for filter in ["id = 1 OR qty = 30", "name LIKE 'a%' OR coalesce(name, '?') = '?' -- a comment"] {
            let run = db.import("--table people --columns id --split-by id -m 3").with("--where", filter).succeeds();
            assert_eq!(run.lines(), ["1", "3"]);
        }
    }
}

#[test]
fn a_query_is_split_at_every_conditions_token() {
    for engine in ENGINES {
        let query =
            "SELECT id, name FROM people WHERE $CONDITIONS UNION ALL SELECT id, 'again' FROM people WHERE $CONDITIONS";
        let run = people(engine).import("--split-by id -m 3").with("--query", query).succeeds();
        assert_eq!(run.lines(), ["1,again", "1,ann", "2,again", "2,bob", "3,again", "3,null"]);
        assert!(run.figure("splits") > 1);
    }
}

#[test]
fn a_join_is_split_by_a_qualified_column() {
    for engine in ENGINES {
        let query = "SELECT a.id, b.qty FROM people a JOIN people b ON b.id = 4 - a.id WHERE $CONDITIONS";
        let db = people(engine);
        let import = db.import("--split-by a.id -m 2").with("--query", query);
        for command in [import.clone(), import.like_sqoop()] {
            assert_eq!(command.succeeds().lines(), ["1,30", "2,null", "3,10"]);
        }
    }
}

#[test]
fn a_query_that_cannot_be_split_is_one_split_but_sqoop_refuses_it() {
    for engine in ENGINES {
        let db = people(engine);
        for query in [
            "SELECT id FROM people ORDER BY id DESC LIMIT 2",
            "WITH later AS (SELECT id FROM people WHERE id > 1 AND $CONDITIONS) SELECT id FROM later ORDER BY id DESC",
        ] {
            let import = db.import("-m 4").with("--query", query);
            let run = import.clone().succeeds();
            assert_eq!((run.text().as_str(), run.figure("splits")), ("3\n2\n", 1));
            import.like_sqoop().fails(&[if query.contains('$') { "--split-by" } else { "$CONDITIONS" }]);
        }
    }
}

#[test]
fn a_query_may_end_with_a_semicolon() {
    for engine in ENGINES {
        assert_eq!(people(engine).import("-e 'SELECT name FROM people WHERE id = 1;'").succeeds().lines(), ["ann"]);
    }
}

#[test]
fn an_import_cannot_change_the_database() {
    for engine in [Postgres, MariaDb, Sqlite] {
        let db = people(engine);
        db.import("--query 'DELETE FROM people RETURNING id'").fails(&[]);
        assert_eq!(db.value("SELECT count(*) FROM people"), "3");
    }
}

#[test]
fn a_view_is_imported() {
    for engine in ENGINES {
        let db = numbered(engine, MANY);
        db.execute("CREATE VIEW v AS SELECT id, pad FROM t WHERE id <= 25000");
        for split in ["", "--split-by id"] {
            assert_each_once(&db.import("--table v").flags(split).format(Parquet).succeeds().table(), 25_000);
        }
    }
}

#[test]
fn a_materialized_view_is_imported() {
    let db = numbered(Postgres, MANY);
    db.execute("CREATE MATERIALIZED VIEW v AS SELECT * FROM t");
    assert_each_once(&db.import("--table v").format(Parquet).succeeds().table(), MANY);
}

#[test]
fn a_partitioned_table_is_imported_whole_whatever_the_column_order_of_its_leaves() {
    let db = numbered(Postgres, MANY);
    db.execute(
        "CREATE TABLE whole (id int, pad text) PARTITION BY RANGE (id);
         CREATE TABLE low PARTITION OF whole FOR VALUES FROM (1) TO (10000) PARTITION BY HASH (id);
         CREATE TABLE low_0 PARTITION OF low FOR VALUES WITH (MODULUS 2, REMAINDER 0);
         CREATE TABLE low_1 PARTITION OF low FOR VALUES WITH (MODULUS 2, REMAINDER 1);
         CREATE TABLE nothing PARTITION OF whole FOR VALUES FROM (-9) TO (0);
         CREATE SCHEMA other; CREATE TABLE other.high (pad text, id int);
         ALTER TABLE whole ATTACH PARTITION other.high DEFAULT;
         INSERT INTO whole SELECT * FROM t",
    );
    // Rights on the parent are enough to read it, and give none on the leaves.
    let reader = db.reader("reading-only");
    for login in [&*db, &reader] {
        assert_each_once(&login.import("--table whole").format(Parquet).succeeds().table(), MANY);
    }
    let filtered = db.import("--table whole --where 'whole.id <= 15000'").format(Parquet).succeeds();
    assert_each_once(&filtered.table(), 15_000);
}

#[test]
fn a_parent_table_is_imported_with_the_rows_it_inherits() {
    let db = numbered(Postgres, MANY);
    db.execute("CREATE TABLE child (extra int) INHERITS (t); INSERT INTO child SELECT id + 30000, pad FROM ONLY t");
    assert_each_once(&db.import("--table t").format(Parquet).succeeds().table(), 2 * MANY);
}

#[test]
fn a_partitioned_mysql_table_is_imported_whole() {
    let db = numbered(MariaDb, MANY);
    db.execute("ALTER TABLE t PARTITION BY HASH (id) PARTITIONS 3");
    assert_each_once(&db.import("--table t").format(Parquet).succeeds().table(), MANY);
}

#[test]
fn a_table_in_another_schema_is_found_by_each_spelling() {
    let db = people(Postgres);
    db.execute(r#"CREATE SCHEMA "Sales"; CREATE TABLE "Sales".people AS SELECT 9 AS id"#);
    for command in [
        db.import("--table Sales.people"),
        db.import("--table people -- --schema Sales"),
        db.with_parameters("currentSchema=%22Sales%22").import("--table people"),
    ] {
        assert_eq!(command.succeeds().lines(), ["9"]);
    }
}

#[test]
fn a_table_in_another_mysql_database_is_found_by_its_qualified_name() {
    let (here, there) = (Database::new(MariaDb, ""), people(MariaDb));
    assert_eq!(here.import(&format!("--table {}.people", there.database)).succeeds().figure("rows"), 3);
}

#[test]
fn dropped_columns_are_left_out_and_generated_ones_are_read() {
    for engine in ENGINES {
        let db = Database::new(
            engine,
            "CREATE TABLE t (a int, gone int, b int GENERATED ALWAYS AS (a * 2) STORED);
             INSERT INTO t (a) VALUES (4); ALTER TABLE t DROP COLUMN gone",
        );
        assert_eq!(db.import("--table t").succeeds().lines(), ["4,8"]);
    }
}

#[test]
fn a_table_of_a_thousand_columns_is_imported() {
    let columns = Vec::from_iter((1..=1000).map(|n| format!("c{n} int DEFAULT {n}"))).join(", ");
    let expected = Vec::from_iter((1..=1000).map(|n| n.to_string()));
    for engine in [Postgres, MariaDb, Sqlite] {
        let db = Database::new(engine, &format!("CREATE TABLE t ({columns}); INSERT INTO t (c1) VALUES (1)"));
        assert_eq!(db.import("--table t").format(Parquet).succeeds().table().rows, [&expected[..]]);
    }
}

#[test]
fn an_empty_table_gives_one_valid_file_with_the_schema() {
    for engine in ENGINES {
        let db = Database::new(engine, "CREATE TABLE t (id int PRIMARY KEY, k int)");
        for format in [Parquet, Avro, Csv, Text] {
            for split in ["", "--split-by k", "--split-strategy even"] {
                let run = db.import("--table t").flags(split).format(format).succeeds();
                let table = run.table();
                assert_eq!(table.rows_per_file, [0]);
                assert_eq!(table.names, format.typed_or_text(&["id", "k"][..], &[]));
            }
        }
    }
}
