//! `--create-table`.

use super::harness::*;

#[test]
fn a_table_made_on_any_database_holds_the_files_values_exactly() {
    let source = Database::new(
        Postgres,
        r#"CREATE TABLE source (id int, "Big one" bigint, price numeric(12,3), ratio float8, note text,
                                raw bytea, day date, at timestamp, "select" boolean);
           INSERT INTO source VALUES
               (1, 9007199254740993, -123456789.125, 0.30000000000000004, repeat('é🥄', 20000), '\x00ff',
                '1000-01-01', '9999-12-31 23:59:59.999999', true),
               (2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)"#,
    );
    let rows = |db: &Login, table| db.import("").with("--table", table).format(Parquet).succeeds().table();
    let expected = rows(&source, "source");
    let files = ["--as-parquetfile", "--as-csv"].map(|format| source.imported(&format!("--table source {format}")));
    for engine in ENGINES {
        let db = Database::new(engine, PEOPLE);
        for (dir, route) in files.iter().zip(["", routes(engine).last().unwrap()]) {
            db.export(dir, "--table fresh --create-table").flags(route).loads(2);
            let table = rows(&db, "fresh");
            assert_eq!(table.names, expected.names);
            assert_eq!(table.types[1..8], expected.types[1..8]);
            // MySQL's boolean is a number.
            let lines = |table: &Table| Vec::from_iter(table.lines().iter().map(|line| line.replace("|true", "|1")));
            assert!(lines(&table) == lines(&expected), "the rows differ on {engine:?}");
            db.execute("DROP TABLE fresh");
        }
    }
}

#[test]
fn instants_and_lists_keep_their_types_on_postgresql() {
    let db = Database::new(Postgres, "CREATE TABLE source AS SELECT now() AS at, ARRAY[1, NULL] AS list");
    db.export(&db.imported("--table source --as-avrodatafile"), "--create-table").loads(1);
    assert_eq!(db.value("SELECT pg_typeof(at), pg_typeof(list) FROM t"), "timestamp with time zone|integer[]");
    assert_eq!(db.stored(), db.lines("TABLE source"));
}

#[test]
fn the_update_key_becomes_the_primary_key_and_a_second_run_finds_the_table() {
    let dir = people(Postgres).imported("--table people --where 'name IS NOT NULL' --as-parquetfile");
    for engine in ENGINES {
        let db = Database::new(engine, "CREATE TABLE other (n int)");
        for _ in 0..2 {
            db.export(&dir, "--create-table --update-key name --update-mode allowinsert").loads(2);
        }
        db.export(&dir, "--create-table").stops(&["part-m-00000"]);
        assert_eq!(db.stored(), ["1|ann|10", "2|bob|<NULL>"]);
    }
}

#[test]
fn a_csv_header_and_partitions_name_the_columns_and_no_value_is_altered_by_a_guess() {
    let (db, dir) = (Database::new(Postgres, ""), Directory::new());
    dir.write("in/region=north/part", "zip,Full name\n00123,ann\n");
    db.export(&dir, "--input-csv --create-table").loads(1);
    assert_eq!(db.lines(r#"SELECT zip, "Full name", region FROM t"#), ["00123|ann|north"]);
}

#[test]
fn only_the_listed_or_transformed_columns_are_created() {
    let (dir, db) = (people(Postgres).imported("--table people --as-parquetfile"), Database::new(Postgres, ""));
    db.export(&dir, "--create-table --columns id,qty").loads(3);
    assert_eq!(db.stored(), ["1|10", "2|<NULL>", "3|30"]);
    db.export(&dir, "--table sums --create-table --transform 'SELECT sum(qty) AS total FROM source'").loads(1);
    assert_eq!(db.value("SELECT total + 1 FROM sums"), "41");
}

#[test]
fn an_update_of_a_table_that_is_yet_to_be_made_is_refused() {
    for engine in ENGINES {
        let db = Database::new(engine, PEOPLE);
        db.export(&input("id,name\n1,ann\n"), "--table fresh --input-csv --create-table --update-key id")
            .stops_at_usage(&["allowinsert"]);
        assert_eq!(db.tables(), ["t"]);
    }
}
