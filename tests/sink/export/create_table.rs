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

const DECLARED: &str = r#"CREATE TABLE source (u uuid NOT NULL, "a doc" jsonb, code varchar(3) NOT NULL, span interval, n int NOT NULL);
    INSERT INTO source VALUES ('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"a": 1.50}', 'abc', '1 mon 2 days', 1)"#;

/// The types of `t` on PostgreSQL, each with `!` if it is NOT NULL. The table is then dropped.
fn take_types(db: &Login) -> String {
    let types = db.value(
        "SELECT string_agg(concat(format_type(atttypid, atttypmod), CASE WHEN attnotnull THEN '!' END), ', ' ORDER BY attnum) \
         FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0",
    );
    db.execute("DROP TABLE t");
    types
}

#[test]
fn imported_files_give_the_table_their_sources_types_and_not_null() {
    let db = Database::new(Postgres, DECLARED);
    for format in ["parquet", "avro", "text", "csv", "jsonl", "parquet --partition-by n"] {
        let dir = db.imported(&format!("--table source --format {format}"));
        db.export(&dir, "--create-table").loads(1);
        assert_eq!(db.stored(), db.lines("TABLE source"));
        assert_eq!(take_types(&db), "uuid!, jsonb, character varying(3)!, interval, integer!", "{format}");
    }
    let other = Database::new(MariaDb, "");
    other.export(&db.imported("--table source --as-parquetfile"), "--create-table").loads(1);
    let columns = "SELECT column_type, is_nullable FROM information_schema.columns \
                   WHERE table_schema = DATABASE() ORDER BY ordinal_position LIMIT 3";
    assert_eq!(other.lines(columns), ["char(36)|NO", "longtext|YES", "varchar(3)|NO"]);
}

#[test]
fn a_column_that_is_computed_or_mapped_does_not_keep_its_sources_type() {
    let db = Database::new(Postgres, DECLARED);
    let sql = "SELECT md5(u) AS u, u AS own, nullif(n, 1) AS n FROM source";
    let transform = format!("--transform '{sql}'");
    for (on_import, on_export) in [(&transform[..], ""), ("", &transform[..])] {
        let dir = db.imported(&format!("--table source --as-parquetfile {on_import}"));
        db.export(&dir, "--create-table").flags(on_export).loads(1);
        assert_eq!(db.value("SELECT length(u) FROM t"), "32");
        assert_eq!(take_types(&db), "text, uuid!, bigint");
    }
    db.export(&db.imported("--table source --as-parquetfile --columns n --map-type n=string"), "--create-table")
        .loads(1);
    assert_eq!(take_types(&db), "text!");
}

#[test]
fn a_column_that_a_union_fills_keeps_a_type_only_if_all_branches_copy_the_same_column() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE source (v varchar(3) PRIMARY KEY, w text); INSERT INTO source VALUES ('a', 'longer'), ('b', NULL)",
    );
    for (sql, types, rows) in [
        ("SELECT v FROM source UNION ALL SELECT w FROM source", "text", &["<NULL>", "a", "b", "longer"][..]),
        ("SELECT * FROM (SELECT v FROM source UNION SELECT 'longer') u", "text", &["a", "b", "longer"]),
        ("SELECT v FROM source UNION ALL SELECT v FROM source", "character varying(3)", &["a", "a", "b", "b"]),
    ] {
        let transform = format!("--transform \"{sql}\"");
        for (on_import, on_export) in [(&transform[..], ""), ("", &transform[..])] {
            let dir = db.imported(&format!("--table source --as-parquetfile -m 1 {on_import}"));
            db.export(&dir, "--create-table").flags(on_export).succeeds();
            assert_eq!(sorted(db.lines("TABLE t")), rows, "{sql}");
            assert_eq!(take_types(&db), types, "{sql}");
        }
    }
}

#[test]
fn only_what_holds_for_all_files_is_declared() {
    let db = Database::new(Postgres, DECLARED);
    let (dir, append) = (Directory::new(), db.import("--table source --columns code,n --append --as-parquetfile"));
    db.execute(
        "ALTER TABLE source ALTER code TYPE text, ALTER n DROP NOT NULL; UPDATE source SET code = 'long', n = NULL",
    );
    append.clone().within(&dir).succeeds();
    db.execute(
        "UPDATE source SET code = 'a', n = 1; ALTER TABLE source ALTER code TYPE varchar(1), ALTER n SET NOT NULL",
    );
    append.within(&dir).succeeds();
    db.export(&dir, "--export-dir out --create-table").loads(2);
    assert_eq!(take_types(&db), "text!, integer");

    let script = "import os, pyarrow as pa, pyarrow.parquet as pq; os.mkdir('in')
for name, b in ('one', 2), ('two', None):
    schema = pa.schema([pa.field('a', pa.int32(), False), pa.field('b', pa.int32(), b is None)])
    pq.write_table(pa.table([[1], [b]], schema=schema), f'in/{name}.parquet')";
    crate::formats::python(&dir, script);
    db.export(&dir, "--create-table").loads(2);
    assert_eq!(take_types(&db), "integer!, integer");

    let script = "import fastavro
types = dict(a='int', b=['int', 'long', 'null'], c=['null', 'int', 'string'], d='null')
schema = dict(type='record', name='r', fields=[dict(name=name, type=type) for name, type in types.items()])
with open('t.avro', 'wb') as file: fastavro.writer(file, schema, [dict(a=1, b=None, c=None, d=None)])";
    crate::formats::python(&dir, script);
    db.export(&dir, "--export-dir t.avro --create-table").loads(1);
    assert_eq!(take_types(&db), "integer!, bigint, text, text");
}

#[test]
fn a_manifests_type_is_never_sql() {
    let db = Database::new(MariaDb, "CREATE TABLE source (n int); INSERT INTO source VALUES (1)");
    let (dir, manifest) = (db.imported("--table source --as-parquetfile"), format!("in/{MANIFEST}"));
    let mut changed = dir.json(&manifest);
    assert_eq!(changed["definition"]["types"]["n"], "int(11)");
    changed["definition"]["types"]["n"] = "int, extra int".into();
    dir.write(&manifest, changed.to_string());
    db.export(&dir, "--create-table").loads(1);
    assert_eq!(db.stored(), ["1"]);
}

#[test]
fn a_missing_staging_table_leaves_no_new_table() {
    let dir = people(Postgres).imported("--table people --as-parquetfile");
    for engine in ENGINES {
        let db = Database::new(engine, "CREATE TABLE other (n int)");
        db.export(&dir, "--create-table --staging-table nosuch").stops(&["nosuch"]);
        assert_eq!(db.tables(), ["other"]);
    }
}
