//! `--partition-by` and `--overwrite-partitions`.

use crate::support::*;

fn sales() -> Database {
    Database::new(
        Postgres,
        "CREATE TABLE t (id int PRIMARY KEY, day date, shop text);
         INSERT INTO t VALUES (1, '2024-01-01', 'north'), (2, '2024-01-01', 'south'), (3, '2024-01-02', 'north'),
             (4, '2024-01-01', 'north'), (5, NULL, 'north')",
    )
}

/// Each id with the directory that holds it.
fn placement(dir: &Directory) -> Vec<String> {
    let placed = |file: &String| {
        let directory = file.rsplit_once('/').unwrap().0;
        Vec::from_iter(dir.read(&format!("out/{file}")).lines().map(|id| format!("{id} {directory}")))
    };
    sorted(dir.data_files("out").iter().flat_map(placed))
}

#[test]
fn rows_go_to_hive_style_directories() {
    let run = sales().import("--table t --partition-by shop,day --split-by id -m 2").succeeds();
    assert_eq!(
        placement(&run.directory),
        [
            "1 shop=north/day=2024-01-01",
            "2 shop=south/day=2024-01-01",
            "3 shop=north/day=2024-01-02",
            "4 shop=north/day=2024-01-01",
            "5 shop=north/day=__HIVE_DEFAULT_PARTITION__",
        ]
    );
    assert_eq!(run.directory.names("out"), ["_SUCCESS", "shop=north", "shop=south"]);
    let manifest = run.directory.json(&format!("out/{MANIFEST}"));
    assert_eq!(
        sorted(manifest["files"].as_array().unwrap().iter().map(|file| file["path"].as_str().unwrap())),
        run.files()
    );
}

#[test]
fn the_files_leave_out_the_partition_columns_in_each_format() {
    let db = sales();
    for format in [Parquet, Avro, Csv] {
        let table = db.import("--table t --partition-by day").format(format).succeeds().table();
        assert_eq!(table.names, ["id", "shop"]);
        assert_each_once(&table, 5);
    }
}

#[test]
fn a_date_names_its_directory_as_a_date_under_sqoops_types_too() {
    let run = sales().import("--table t --where 'id = 1' --partition-by day").like_sqoop().format(Avro).succeeds();
    assert_eq!(run.directory.names("out"), ["_SUCCESS", "day=2024-01-01"]);
}

#[test]
fn a_column_that_the_transform_computes_can_partition() {
    let query = "SELECT id, id % 2 = 0 AS even FROM source WHERE id < 3";
    let run = sales().import("--table t --partition-by even").with("--transform", query).succeeds();
    assert_eq!(placement(&run.directory), ["1 even=false", "2 even=true"]);
}

const AWKWARD: [&str; 14] = [
    "a/b",
    "../../up",
    "..",
    ".",
    "k=v",
    "100%",
    "%2F",
    " two words ",
    "Zürich 北京",
    "12:30",
    "a\nb",
    "a\\b",
    "*?[x]{y}#\"^",
    "a+b",
];

fn awkward_values() -> Database {
    let rows = Vec::from_iter(AWKWARD.iter().zip(10..).map(|(value, id)| format!("({id}, '{value}')")));
    Database::new(
        Postgres,
        &format!(
            "CREATE TABLE t (id int PRIMARY KEY, k text); INSERT INTO t VALUES {}, (98, NULL), (99, '')",
            rows.join(", ")
        ),
    )
}

#[test]
fn spark_reads_awkward_values_back_from_hdfs() {
    let (db, hdfs) = (awkward_values(), Hdfs::new());
    let run = hdfs
        .targeting("out", db.import("--table t --partition-by k --on-unrepresentable null").format(Parquet))
        .succeeds();
    assert_eq!(run.warnings(), ["unrepresentable k 1"]);
    assert_eq!(hdfs.download().names(""), ["out"]);
    let expected =
        AWKWARD.iter().zip(10..).chain([(&NULL, 98), (&NULL, 99)]).map(|(value, id)| format!("{id}|{value}"));
    assert_eq!(spark("parquet", &hdfs.url("out")).lines(), Vec::from_iter(expected));
}

#[test]
fn values_are_escaped_as_hive_escapes_them_and_none_leaves_the_target() {
    let run = awkward_values().import("--table t --where 'id < 90' --partition-by k").succeeds();
    let escaped = [
        "a%2Fb",
        "..%2F..%2Fup",
        "..",
        ".",
        "k%3Dv",
        "100%25",
        "%252F",
        " two words ",
        "Zürich 北京",
        "12%3A30",
        "a%0Ab",
        "a%5Cb",
        "%2A%3F%5Bx%5D%7By}%23%22%5E",
        "a+b",
    ];
    assert_eq!(
        placement(&run.directory),
        Vec::from_iter(escaped.iter().zip(10..).map(|(name, id)| format!("{id} k={name}")))
    );
    assert_eq!(run.directory.names(""), ["out"]);
}

#[test]
fn a_value_that_hive_would_take_for_null_is_unrepresentable() {
    let db = sales();
    for value in ["", "__HIVE_DEFAULT_PARTITION__"] {
        db.execute(&format!("UPDATE t SET shop = '{value}' WHERE id = 2"));
        db.import("--table t --partition-by shop").fails(&["shop", "--on-unrepresentable"]);
    }
}

#[test]
fn a_value_too_long_for_a_directory_name_fails_the_run() {
    let db = sales();
    db.execute("UPDATE t SET shop = repeat('x', 300) WHERE id = 2");
    db.import("--table t --partition-by shop").fails(&["shop"]);
}

#[test]
fn bad_partition_columns_are_refused() {
    let db = sales();
    db.import("--table t --partition-by shpo").fails(&["shpo"]);
    db.import("--table t --partition-by shop,shop").fails(&["shop"]);
    db.import("--table t --partition-by id,day,shop").fails(&["column"]);
    db.import("--table t --overwrite-partitions").fails(&["--partition-by"]);
    db.import("--table t --partition-by shop --overwrite-partitions --delete-target-dir")
        .fails(&["--overwrite-partitions"]);
}

#[test]
fn too_many_partitions_are_refused_with_the_limit() {
    let db = Database::new(Postgres, "CREATE VIEW t AS SELECT n AS id, n AS k FROM generate_series(1, 100001) AS n");
    let run = db.import("--table t --partition-by k").fails(&["partitions"]);
    assert_mentions(&run.stderr.replace(',', ""), &["100000"]);
}

#[test]
fn overwriting_replaces_only_the_partitions_that_the_run_wrote() {
    let (db, dir) = (sales(), Directory::new());
    let import = db.import("--table t --partition-by shop,day --overwrite-partitions").within(&dir);
    import.clone().flags("--where 'id < 5' --split-by id -m 4").succeeds();
    db.execute("INSERT INTO t VALUES (6, '2024-01-01', 'north'), (7, '2024-01-03', 'east')");
    let run = import.clone().flags("--where 'id > 5'").succeeds();
    let expected = [
        "2 shop=south/day=2024-01-01",
        "3 shop=north/day=2024-01-02",
        "6 shop=north/day=2024-01-01",
        "7 shop=east/day=2024-01-03",
    ];
    assert_eq!(placement(&dir), expected);
    let manifest = dir.json(&format!("out/{MANIFEST}"));
    assert_eq!(
        sorted(manifest["files"].as_array().unwrap().iter().map(|file| file["path"].as_str().unwrap())),
        run.files()
    );

    import.clone().flags("--where '1 / (id - 7) < 9'").fails(&["division by zero"]);
    import.flags("--where 'id < 0'").succeeds();
    assert_eq!(placement(&dir), expected);
}

#[test]
fn an_append_adds_to_partitions_but_not_under_other_partition_columns() {
    let (db, dir) = (sales(), Directory::new());
    let append = db.import("--table t --append").within(&dir);
    for id in [1, 2, 4] {
        append.clone().flags(&format!("--partition-by shop,day --where id={id}")).succeeds();
    }
    assert_eq!(
        placement(&dir),
        ["1 shop=north/day=2024-01-01", "2 shop=south/day=2024-01-01", "4 shop=north/day=2024-01-01"]
    );
    append.flags("--partition-by day,shop").fails(&["partition"]);
}

#[test]
fn files_roll_inside_a_partition() {
    let db = numbered(Postgres, MANY);
    let import =
        db.import("--table t -m 1 --partition-by k --max-file-size 1M --transform 'SELECT *, id % 2 AS k FROM source'");
    let run = import.format(Text).succeeds();
    assert_each_once(&run.table(), MANY);
    assert!(run.directory.names("out/k=1").len() > 1);
}

#[test]
fn a_partition_that_another_writer_escaped_more_is_replaced_too() {
    let (db, dir) = (Database::new(Postgres, "CREATE TABLE t AS SELECT 2 AS id, 'é x'::text AS k"), Directory::new());
    dir.write("out/k=%C3%A9%20x/data_0", "1\n").write("out/k=other/data_0", "3\n");
    db.import("--table t --partition-by k --overwrite-partitions").within(&dir).succeeds();
    assert!(!dir.path("out/k=%C3%A9%20x/data_0").exists());
    assert_eq!((dir.read("out/k=é x/part-m-00000"), dir.read("out/k=other/data_0")), ("2\n".into(), "3\n".into()));
}
