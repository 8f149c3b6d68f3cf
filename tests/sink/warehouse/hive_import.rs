//! `--hive-import` through the Metastore, into tables that sqarrow makes.

use serde_json::{Value, json};

use super::harness::*;

const TYPED_TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY, big bigint, ok boolean, ratio float8,
    price numeric(10,2), wide numeric(38,10), day date, seen timestamp, raw bytea, note text)";
const TYPED_QUERY: &str = "SELECT id, big, ok, ratio, price, wide, day, seen, hex(raw), note FROM";
const TYPED_ROWS: [&str; 3] = [
    "1|9223372036854775807|true|0.1|12.50|1234567890123456789012345678.0123456789|2024-02-29|\
     2024-02-29 01:02:03.456|DE00010A5C|Zürich 🥄",
    "2|-1|false|-1.0E10|-0.01|-1.0000000001|1969-12-31|1969-12-31 23:59:59||null",
    "3|<NULL>|<NULL>|<NULL>|<NULL>|<NULL>|<NULL>|<NULL>|<NULL>|<NULL>",
];

fn typed() -> Database {
    let rows = r"INSERT INTO t VALUES
        (1, 9223372036854775807, true, 0.1, 12.5, 1234567890123456789012345678.0123456789, '2024-02-29',
            '2024-02-29 01:02:03.456', '\xde00010a5c', 'Zürich 🥄'),
        (2, -1, false, -1e10, -0.01, -1.0000000001, '1969-12-31', '1969-12-31 23:59:59', '', 'null');
        INSERT INTO t (id) VALUES (3)";
    Database::new(Postgres, &format!("{TYPED_TABLE}; {rows}"))
}

/// Imports [`typed`] in each format, reads it with Hive's readers and with Spark's, and exports it again.
fn assert_each_format_equals_the_source(hive: &Hive) {
    let db = typed();
    for ((table, format), serde) in STORED_AS.into_iter().zip(["LazySimpleSerDe", "ParquetHiveSerDe", "AvroSerDe"]) {
        let run = hive.import(&db, &format!("--table t --hive-table {table} {format}")).succeeds();
        assert_eq!((run.figure("rows"), run.warnings()), (3, vec![]));
        assert!(run.directory.contents().is_empty(), "it wrote to --target-dir");

        let described = hive.describe(table);
        assert_mentions(described["serde"].as_str().unwrap(), &[serde]);
        assert_eq!(described["location"], hive.hdfs.url(&format!("db/{table}")));
        assert_eq!(described["owner"], hive.name());
        assert_eq!(hive.hdfs.status(&format!("db/{table}"))["owner"], hive.name());
        assert_eq!(
            hive.columns(table).join(", "),
            "id int, big bigint, ok boolean, ratio double, price decimal(10,2), wide decimal(38,10), day date, \
             seen timestamp, raw binary, note string"
        );
        assert_eq!(hive.query(&format!("{TYPED_QUERY} {table}")).lines(), TYPED_ROWS);

        let copy = Database::new(Postgres, TYPED_TABLE);
        hive.export(table, &copy).succeeds();
        assert_eq!(stored(&copy), stored(&db));
    }
    assert_eq!(hive.query_with_sparks_readers(&format!("{TYPED_QUERY} in_parquet")).lines(), TYPED_ROWS);
    hive.hdfs.download().assert_tidy();
}

#[test]
fn each_format_equals_the_source_on_hive_4() {
    assert_each_format_equals_the_source(&Hive::new());
}

#[test]
fn each_format_equals_the_source_and_partitions_come_and_go_on_hive_2() {
    let hive = Hive::on(Metastore::Hive2);
    assert_each_format_equals_the_source(&hive);

    let db = sales();
    let import = hive.import(&db, "--table t --partition-by shop");
    import.clone().succeeds();
    assert_eq!(hive.partitions("t"), ["north", "south"]);
    hive.vouch_for_count("t", 1);
    import.flags("--hive-overwrite --where 'id < 3'").succeeds();
    assert_eq!(hive.lines("t"), ["1|2024-12-31|north", "2|2025-01-01|north"]);
    assert_eq!(hive.partitions("t"), ["north"]);
    assert_no_stale_count(&hive.describe("t")["partitions"]["north"], 2);
}

#[test]
fn dictionaries_that_hold_all_some_or_none_of_a_column_are_read_whole() {
    let table = "CREATE TABLE t AS SELECT n AS id, nullif(n % 7, 0) AS few, 'w' || n / 2 AS many, NULL::int AS none, \
                 date '2024-01-01' + n % 9 AS day FROM generate_series(1, 90000) AS n";
    let (hive, db) = (Hive::new(), Database::new(Postgres, table));
    hive.import(&db, "--table t -m 1 --as-parquetfile").succeeds();
    // The filter wants a value that came after its dictionary was full.
    for sql in [
        "SELECT few, count(none), count(DISTINCT many), max(many), min(day), sum(id) FROM t GROUP BY few",
        "SELECT id, few, day FROM t WHERE many = 'w44000'",
    ] {
        let mut expected = db.lines(sql);
        expected.sort();
        assert_eq!(hive.query(sql).lines(), expected);
        assert_eq!(hive.query_with_sparks_readers(sql).lines(), expected);
    }
    let script = format!("SELECT id, few, many FROM {}.t WHERE many = 'w44000';", hive.name());
    assert_eq!(hive.run_in_hive(&script), ["88000|3|w44000", "88001|4|w44000"]);
}

#[test]
fn delimiters_and_line_breaks_stay_inside_their_values() {
    let create = "CREATE TABLE t (id int, s text, n int)";
    let values = ["up\ndown", "x\r\ny", "a,\"b\"", "p\x01q", r"\N", r"a\nb\", "\x02\x03\t", ""];
    let rows = Vec::from_iter(values.iter().zip(1..).map(|(value, id)| format!("({id}, '{value}', {id}0)")));
    let db = Database::new(Postgres, &format!("{create}; INSERT INTO t VALUES {}, (9, NULL, 90)", rows.join(", ")));
    let expected = Vec::from_iter(values.iter().chain([&NULL]).zip(1..).map(|(s, id)| format!("{id}|{s}|{id}0")));

    let hive = Hive::new();
    for (table, flags) in [("plain", ""), ("commas", "--fields-terminated-by ,")] {
        let run = hive.import(&db, &format!("--table t --hive-table {table} --strict {flags}")).succeeds();
        assert_eq!(run.warnings(), NO_ROWS);
        assert_eq!(hive.lines(table), expected);
        let copy = Database::new(Postgres, create);
        hive.export(table, &copy).flags("-m 4").succeeds();
        let exactly = "SELECT id, encode(convert_to(s, 'UTF8'), 'hex'), n FROM t ORDER BY id";
        assert_eq!(copy.lines(exactly), db.lines(exactly));
    }

    let as_sqoop = hive.import(&db, "--table t --hive-table like_sqoop -m 1").like_sqoop();
    as_sqoop.clone().flags("--strict").fails(&["`s`", "delimiter"]);
    assert_eq!(as_sqoop.succeeds().warnings(), ["delimiter_in_value s 3"]);
}

#[test]
fn names_that_hive_refuses_are_changed_by_one_rule_and_changed_back() {
    let create = r#"CREATE TABLE t ("unit cost" int, unit_cost int, "2nd" int, "größe" int, "Tag" int, tag int)"#;
    let (db, hive) =
        (Database::new(Postgres, &format!("{create}; INSERT INTO t VALUES (1, 2, 3, 4, 5, 6)")), Hive::new());
    for (table, format) in STORED_AS {
        let import = hive.import(&db, &format!("--table t --hive-table {table} {format}"));
        let run = import.clone().succeeds();
        assert_mentions(&run.report["renamed"].to_string(), &["unit cost", "unitcost", "größe", "gr__e", "tag_2"]);
        // Now the table exists, and the same columns must find their places in it.
        import.succeeds();
        let found = hive.query(&format!("SELECT * FROM {table}"));
        assert_eq!(found.names, ["unitcost", "unit_cost", "_2nd", "gr__e", "tag_2", "tag"]);
        assert_eq!(found.lines(), ["1|2|3|4|5|6"; 2]);

        let reversed = r#"CREATE TABLE t (tag int, "Tag" int, "größe" int, "2nd" int, unit_cost int, "unit cost" int)"#;
        let copy = Database::new(Postgres, reversed);
        hive.export(table, &copy).succeeds();
        assert_eq!(stored(&copy), ["6|5|4|3|2|1"; 2]);
    }
    assert_eq!(hive.query_with_sparks_readers("SELECT * FROM in_parquet").lines(), ["1|2|3|4|5|6"; 2]);
}

#[test]
fn as_sqoop_a_new_table_has_sqoops_types_and_its_spelling_of_null() {
    let db = Database::new(
        MariaDb,
        "CREATE TABLE t (id int PRIMARY KEY, tiny tinyint, price decimal(6,2), day date, seen datetime, note text);
         INSERT INTO t VALUES (1, 7, 12.5, '2024-02-29', '2024-02-29 01:02:03', NULL)",
    );
    let hive = Hive::new();
    hive.import(&db, "--table t").like_sqoop().succeeds();
    assert_eq!(
        hive.columns("t").join(", "),
        "id int, tiny tinyint, price double, day string, seen string, note string"
    );
    assert_eq!(hive.lines("t"), ["1|7|12.5|2024-02-29|2024-02-29 01:02:03.0|null"]);
    hive.import(&db, r"--table t --hive-overwrite --null-string \\N --null-non-string \\N").like_sqoop().succeeds();
    assert_eq!(hive.lines("t"), ["1|7|12.5|2024-02-29|2024-02-29 01:02:03.0|<NULL>"]);
}

#[test]
fn rows_are_added_unless_the_table_is_to_be_overwritten_or_new() {
    let (db, hive) = (people(Sqlite), Hive::new());
    let import =
        hive.reached_by(db.import(&format!("--table people --hive-import --hive-table {}.Staff", hive.name())));
    import.clone().flags("--create-hive-table --where 'id = 1'").succeeds();
    import.clone().flags("--where 'id > 1'").succeeds();
    import.clone().flags("--create-hive-table").fails(&["staff", "exists"]);
    assert_eq!(hive.lines("staff"), PEOPLE);
    import.clone().flags("--hive-overwrite --where 'id = 2'").succeeds();
    assert_eq!(hive.lines("staff"), [PEOPLE[1]]);
    import.flags("--hive-overwrite --where 'id = 9'").succeeds();
    assert_eq!(hive.lines("staff"), NO_ROWS);
}

#[test]
fn an_external_table_lies_where_it_is_told_to() {
    let (db, hive) = (people(Sqlite), Hive::new());
    hive.import(&db, "--table people").with("--external-table-dir", &hive.hdfs.url("lake/people")).succeeds();
    let described = hive.describe("people");
    assert_eq!(described["kind"], "EXTERNAL_TABLE");
    assert_eq!(described["location"], hive.hdfs.url("lake/people"));
    assert_eq!(hive.lines("people"), PEOPLE);
    hive.execute(&["DROP TABLE people"]);
    assert_eq!(hive.hdfs.download().lines("lake/people").len(), 3, "the files should outlive the table");
}

#[test]
fn a_mapped_column_has_the_type_asked_for_in_the_table_and_in_the_files() {
    let (db, hive) = (people(Postgres), Hive::new());
    for (table, format) in STORED_AS {
        let import = hive.import(&db, &format!("--table people --hive-table {table} {format}"));
        import.flags("--map-column-hive id=STRING,qty=DECIMAL(8%2C2)").succeeds();
        assert_eq!(hive.columns(table), ["id string", "name string", "qty decimal(8,2)"]);
        assert_eq!(hive.lines(table), ["1|ann|10.00", "2|bob|<NULL>", "3|<NULL>|30.00"]);
    }
    hive.import(&db, "--table people --map-column-hive nosuch=INT").fails(&["nosuch"]);
    hive.import(&db, "--table people --map-column-hive id=NUMERAL").fails(&["NUMERAL"]);
    assert_eq!(hive.tables(), ["in_avro", "in_parquet", "in_text"]);
}

#[test]
fn an_overwrite_of_a_static_partition_leaves_the_others() {
    let (db, hive) = (people(Sqlite), Hive::new());
    let import = |day: &str, flags: &str| {
        hive.import(&db, "--table people --hive-partition-key day").with("--hive-partition-value", day).flags(flags)
    };
    import("mon", "--where 'id = 1'").succeeds();
    import("tue", "--where 'id = 1'").succeeds();
    import("mon", "--where 'id = 2'").succeeds();
    import("tue", "--where 'id = 3' --hive-overwrite").succeeds();
    assert_eq!(hive.describe("people")["keys"], json!(["day string"]));
    assert_eq!(hive.lines("people"), ["1|ann|10|mon", "2|bob|<NULL>|mon", "3|<NULL>|30|tue"]);
    hive.import(&db, "--table people --hive-table other --hive-partition-key qty --hive-partition-value 1")
        .fails(&["qty", "partition"]);
}

#[test]
fn partitions_are_registered_replaced_and_dropped() {
    let (db, hive) = (sales(), Hive::new());
    let import = hive.import(&db, "--table t --partition-by shop,day --as-parquetfile");
    import.clone().flags("--split-by id -m 2").succeeds();
    assert_eq!(hive.describe("t")["keys"], json!(["shop string", "day date"]));
    assert_eq!(hive.partitions("t"), ["north/2024-12-31", "north/2025-01-01", "north/2025-01-02", "south/2025-01-01"]);

    db.execute("UPDATE t SET id = id + 10; INSERT INTO t VALUES (15, '2025-01-03', 'south')");
    import.clone().flags("--overwrite-partitions --where 'id IN (13, 15)'").succeeds();
    assert_eq!(
        hive.query_with_sparks_readers("SELECT * FROM t").lines(),
        [
            "13|south|2025-01-01",
            "15|south|2025-01-03",
            "1|north|2024-12-31",
            "2|north|2025-01-01",
            "4|north|2025-01-02"
        ]
    );

    import.flags("--hive-overwrite --where 'id = 12'").succeeds();
    assert_eq!(hive.partitions("t"), ["north/2025-01-01"]);
    assert_eq!(hive.lines("t"), ["12|north|2025-01-01"]);
    assert_eq!(hive.hdfs.download().data_files("db/t").len(), 1);
}

#[test]
fn awkward_partition_values_come_back_as_they_were() {
    let create = "CREATE TABLE t (id int, k text)";
    let rows = "(1, 'a/b'), (2, 'k=v'), (3, '100%'), (4, 'it''s 12:30'), (5, 'Zürich'), (6, '../up'), (7, NULL)";
    let (db, hive) = (Database::new(Postgres, &format!("{create}; INSERT INTO t VALUES {rows}")), Hive::new());
    hive.import(&db, "--table t --partition-by k --as-parquetfile").succeeds();
    assert_eq!(hive.query_with_sparks_readers("SELECT * FROM t").lines(), stored(&db));
    let copy = Database::new(Postgres, create);
    hive.export("t", &copy).succeeds();
    assert_eq!(stored(&copy), stored(&db));
}

#[test]
fn a_transform_gives_the_table_its_columns() {
    let (db, hive) = (people(Postgres), Hive::new());
    let query =
        "SELECT upper(name) AS shout, CAST(qty AS decimal(5,1)) AS amount, id % 2 AS odd FROM source WHERE id < 3";
    hive.import(&db, "--table people --partition-by odd").with("--transform", query).succeeds();
    assert_eq!(hive.columns("people"), ["shout string", "amount decimal(5,1)"]);
    assert_eq!(hive.lines("people"), ["ANN|10.0|1", "BOB|<NULL>|0"]);
}

fn events() -> Database {
    Database::new(
        Postgres,
        r"CREATE TABLE t (id int PRIMARY KEY, v text, changed timestamp);
          INSERT INTO t VALUES (1, E'one\nline more', '2025-01-01'), (2, 'two', '2025-01-02'), (3, NULL, '2025-01-03')",
    )
}

const CHANGES: &str = "UPDATE t SET v = 'new', changed = '2025-01-05' WHERE id = 2;
                       INSERT INTO t VALUES (4, 'four', '2025-01-05')";

#[test]
fn each_incremental_mode_adds_only_what_is_new() {
    let (db, hive) = (events(), Hive::new());
    let imports = [
        "--hive-table by_key --incremental append --check-column id",
        "--hive-table by_time --incremental lastmodified --check-column changed --append --as-parquetfile",
    ]
    .map(|flags| hive.import(&db, "--table t").flags(flags));
    let run_both = || imports.clone().map(|import| import.succeeds().figure("rows"));
    assert_eq!(run_both(), [3, 3]);
    db.execute(CHANGES);
    assert_eq!(run_both(), [1, 2]);
    assert_eq!(run_both(), [0, 0]);
    let pairs = |table: &str| hive.query(&format!("SELECT id, v FROM {table}")).lines();
    assert_eq!(pairs("by_key"), ["1|one\nline more", "2|two", "3|<NULL>", "4|four"]);
    assert_eq!(pairs("by_time"), ["1|one\nline more", "2|new", "2|two", "3|<NULL>", "4|four"]);
}

#[test]
fn a_merge_replaces_changed_rows_in_each_format() {
    let hive = Hive::new();
    for (table, format) in STORED_AS {
        let db = events();
        let import = hive.import(&db, "--table t --incremental lastmodified --check-column changed --merge-key id");
        let import = import.with("--hive-table", table).flags(format);
        import.clone().succeeds();
        db.execute(CHANGES);
        assert_eq!(import.succeeds().figure("rows"), 2);
        let found = hive.query(&format!("SELECT id, v FROM {table}")).lines();
        assert_eq!(found, ["1|one\nline more", "2|new", "3|<NULL>", "4|four"]);
    }
}

/// Hive answers `count(*)` from `numRows` while the statistics are marked as accurate.
#[track_caller]
fn assert_no_stale_count(parameters: &Value, rows: usize) {
    assert!(parameters.is_object());
    assert!(vouched_count(parameters).is_none_or(|count| count == rows), "there are {rows} rows: {parameters}");
}

fn vouched_count(parameters: &Value) -> Option<usize> {
    parameters["COLUMN_STATS_ACCURATE"].as_str().filter(|marks| marks.contains("BASIC_STATS"))?;
    parameters["numRows"].as_str()?.parse().ok()
}

#[test]
fn no_publish_leaves_a_stale_count_in_the_statistics() {
    let (db, hive) = (people(Sqlite), Hive::new());
    for (table, flags, pointer) in
        [("whole", "", "/parameters"), ("parted", "--hive-partition-key k --hive-partition-value v", "/partitions/v")]
    {
        let parameters = || hive.describe(table).pointer(pointer).unwrap().clone();
        let import = hive.import(&db, &format!("--table people --hive-table {table} {flags}"));
        import.clone().succeeds();
        assert_no_stale_count(&parameters(), 3);
        for (mode, before, after) in [("", 3, 6), ("--hive-overwrite --where 'id = 1'", 6, 1)] {
            hive.vouch_for_count(table, before);
            assert_eq!(vouched_count(&parameters()), Some(before));
            import.clone().flags(mode).succeeds();
            assert_no_stale_count(&parameters(), after);
        }
    }
}

#[test]
fn a_failed_or_interrupted_run_leaves_data_and_partitions_as_they_were() {
    let (db, hive) = (long_table(), Hive::new());
    let import = |login: &Login, flags: &str| {
        let query = "SELECT id, pad, id / 1000 AS block FROM source";
        hive.import(login, "--table t -m 1 --partition-by block").with("--transform", query).flags(flags)
    };
    import(&db, "--where 'id IN (1, 1001)'").succeeds();
    let before = (hive.hdfs.download().contents(), hive.describe("t"));

    for mode in ["", "--hive-overwrite", "--overwrite-partitions", "--hive-table fresh"] {
        import(&db, mode).flags("--where '1 / (id - 4900) < 9'").fails(&["division by zero"]);
    }
    let relay = Relay::to(&db);
    let running = relay.hold_midway(import(&db.through(&relay), "--hive-overwrite"), 1);
    assert_eq!(hive.query("SELECT id, block FROM t").lines(), ["1001|1", "1|0"], "while the run is under way");
    running.signal("INT");
    assert_eq!(running.wait().status, Some(130));

    hive.hdfs.download().assert_unchanged(&before.0);
    assert_eq!(hive.describe("t"), before.1);
    assert_eq!(hive.tables(), ["t"]);
}

#[test]
fn the_metastore_comes_from_each_of_hives_places_and_fails_over() {
    let (db, hive, down) = (people(Sqlite), Hive::new(), UnusedPort::new());
    let down_address = format!("127.0.0.1:{}", down.number());
    let uris = format!("thrift://{down_address},{}", Metastore::Hive4.url());
    let site = configuration(&[("hive.metastore.uris", &uris)]);
    let (home, here) = (Directory::new(), Directory::new());
    home.write("conf/hive-site.xml", &site);
    here.write("hive-site.xml", &site);
    let path = |name: &str| home.path(name).to_str().unwrap().to_owned();

    let import = db.import("--table people --where 'id = 1' --hive-import").with("--hive-database", hive.name());
    let import = hive.hdfs.signed_in(import);
    import.clone().with("--hive-metastore", &uris).succeeds();
    import.clone().env("HIVE_CONF_DIR", &path("conf")).succeeds();
    import.clone().env("HIVE_HOME", &path("")).succeeds();
    import.clone().env("HADOOP_CONF_DIR", &path("conf")).succeeds();
    import.clone().within(&here).succeeds();
    import.with("--hive-metastore", &format!("thrift://{down_address}")).within(&here).fails(&[&down_address]);
    assert_eq!(hive.lines("people"), [PEOPLE[0]; 5]);
}

#[test]
fn a_missing_database_is_named_and_a_dry_run_makes_nothing() {
    let (db, hive) = (people(Sqlite), Hive::new());
    hive.reached_by(db.import("--table people --hive-import --hive-database nosuch")).fails(&["nosuch", "database"]);
    hive.import(&db, "--table people --dry-run").succeeds();
    assert_eq!(hive.tables(), NO_ROWS);
    assert_eq!(hive.hdfs.download().names("db"), NO_ROWS);
}

#[test]
fn hcatalogs_flags_make_fill_and_remake_a_table() {
    let (db, hive) = (people(Postgres), Hive::new());
    let import = hive.hcatalog_import(&db, "--table people --hcatalog-table staff");
    import.clone().fails(&["staff"]);
    let monthly = |month: &str| {
        import.clone().flags("--hcatalog-partition-keys year,month").with("--hcatalog-partition-values", month)
    };
    monthly("2025,01")
        .flags("--create-hcatalog-table --hcatalog-storage-stanza 'stored as parquet' --where 'id = 1'")
        .succeeds();
    monthly("2025,02").flags("--where 'id = 2'").succeeds();
    monthly("2025,03").flags("--create-hcatalog-table").fails(&["staff", "exists"]);
    monthly("2025").fails(&["--hcatalog-partition"]);
    assert_mentions(&hive.describe("staff")["serde"].to_string(), &["Parquet"]);
    assert_eq!(hive.lines("staff"), ["1|ann|10|2025|01", "2|bob|<NULL>|2025|02"]);

    let remake = import.flags("--drop-and-create-hcatalog-table --hcatalog-storage-stanza 'STORED AS AVRO'");
    remake.clone().flags("--where '1 / (id - 3) < 9'").fails(&["division by zero"]);
    assert_eq!(hive.lines("staff").len(), 2, "a failed run dropped the table");
    remake.flags("--columns id,name").succeeds();
    assert_mentions(&hive.describe("staff")["serde"].to_string(), &["Avro"]);
    assert_eq!(hive.lines("staff"), ["1|ann", "2|bob", "3|<NULL>"]);
}

#[test]
fn create_hive_table_makes_an_empty_table_that_an_import_can_fill() {
    let (db, hive) = (typed(), Hive::new());
    let create = db.command(&format!("create-hive-table {{connect}} --table t --hive-table {}.t", hive.name()));
    hive.reached_by(create.clone()).succeeds();
    assert_eq!(hive.columns("t")[4..8], ["price decimal(10,2)", "wide decimal(38,10)", "day date", "seen timestamp"]);
    assert_eq!(hive.lines("t"), NO_ROWS);
    hive.import(&db, "--table t").succeeds();
    hive.reached_by(create.clone()).succeeds();
    hive.reached_by(create).flags("--create-hive-table").fails(&["exists"]);
    assert_eq!(hive.query(&format!("{TYPED_QUERY} t")).lines(), TYPED_ROWS);
}

#[test]
fn import_all_tables_makes_a_hive_table_of_each() {
    let (db, hive) = (people(Sqlite), Hive::new());
    db.execute("CREATE TABLE Shops (id int PRIMARY KEY, town text); INSERT INTO Shops VALUES (1, 'Bern')");
    hive.reached_by(db.command("import-all-tables {connect} --hive-import").with("--hive-database", hive.name()))
        .succeeds();
    assert_eq!(hive.tables(), ["people", "shops"]);
    assert_eq!(hive.lines("people"), PEOPLE);
    assert_eq!(hive.lines("shops"), ["1|Bern"]);
}

#[test]
fn a_list_of_timestamps_is_stored_as_strings() {
    let (db, hive) = (
        Database::new(Postgres, "CREATE TABLE t AS SELECT ARRAY[TIMESTAMP '2024-02-29 01:02:03'] AS seen"),
        Hive::new(),
    );
    hive.import(&db, "--table t --as-parquetfile").succeeds();
    assert_eq!(hive.columns("t"), ["seen array<string>"]);
    assert!(hive.query("SELECT seen[0] AS first FROM t").lines()[0].starts_with("2024-02-29 01:02:03"));
}

#[test]
fn a_merge_refuses_a_key_that_is_stored_with_loss_and_makes_good_files_that_are_gone() {
    let rows = "(1, '2024-01-01 00:00:00.000001', '2024-01-01'), (2, '2024-01-01 00:00:00.000002', '2024-01-02')";
    let db = Database::new(
        Postgres,
        &format!("CREATE TABLE t (id int PRIMARY KEY, k timestamp, u date); INSERT INTO t VALUES {rows}"),
    );
    let hive = Hive::new();
    let import =
        hive.import(&db, "--table t --incremental lastmodified --check-column u --as-avrodatafile --partition-by u");
    import.clone().flags("--merge-key k --allow-loss time_cut_to_millis").fails(&["merge key `k`", "exactly"]);

    let import = import.flags("--merge-key id --allow-loss time_cut_to_millis");
    import.clone().succeeds();
    hive.execute(&[
        "ALTER TABLE t SET TBLPROPERTIES ('external.table.purge' = 'true')",
        "ALTER TABLE t DROP PARTITION (u = '2024-01-01')",
    ]);
    assert_mentions(&import.succeeds().warning_text(), &["1 row(s) have left the target"]);
    assert_eq!(sorted(hive.query("SELECT id FROM t").lines()), ["1", "2"]);
}
