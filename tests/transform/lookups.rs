//! `--lookup`: more tables for a transform.

use crate::support::*;

const JOIN: &str = "SELECT s.id, l.label, l.rate * 2 AS twice FROM source s LEFT JOIN labels l ON l.id = s.id";
const JOINED: [&str; 3] = ["1|one, \"1\"|3.00", "2|<NULL>|<NULL>", "3|<NULL>|<NULL>"];

fn with_labels(engine: Engine) -> Database {
    let db = people(engine);
    db.execute(
        r#"CREATE TABLE labels (id int PRIMARY KEY, label varchar(20), rate decimal(4,2));
           INSERT INTO labels VALUES (1, 'one, "1"', 1.5), (2, NULL, NULL), (9, 'nine', 9)"#,
    );
    db
}

fn joined(db: &Login, lookup: &str, query: &str) -> Command {
    db.import("--table people --split-by id -m 3").with("--lookup", lookup).with("--transform", query).format(Parquet)
}

#[test]
fn a_table_of_the_same_database_is_a_lookup() {
    for engine in ENGINES {
        let table = joined(&with_labels(engine), "labels=table:labels", JOIN).succeeds().table();
        assert_eq!(table.lines(), JOINED);
        assert!(table.rows_per_file.len() > 1, "a join to a lookup streams split by split");
    }
}

#[test]
fn output_in_each_format_is_a_lookup_with_its_types() {
    let db = with_labels(Postgres);
    for flags in [
        "--as-parquetfile",
        "--as-parquetfile --types hive",
        "--as-parquetfile --partition-by id",
        "--as-avrodatafile --compression-codec snappy",
        "--as-csv",
        r"--escaped-by \\ -z",
        "--mysql-delimiters --compression-codec snappy",
        r"--fields-terminated-by \t --null-string \\N --null-non-string \\N --compression-codec zstd",
    ] {
        let labels = db.import("--table labels --split-by id -m 2").flags(flags).succeeds();
        assert_eq!(
            joined(&db, &format!("labels={}", labels.directory.url("out")), JOIN).succeeds().table().lines(),
            JOINED
        );
    }
}

#[test]
fn a_csv_file_with_a_header_is_a_lookup() {
    let (db, dir) = (people(Sqlite), Directory::new());
    dir.write("teams.csv", "name,team\r\nann,\"red, \"\"A\"\"\"\r\nbob,007\r\n");
    let run =
        joined(&db, "teams=teams.csv", "SELECT id, team FROM source JOIN teams USING (name)").within(&dir).succeeds();
    assert_eq!(run.table().lines(), ["1|red, \"A\"", "2|007"]);
}

#[test]
fn text_with_no_manifest_is_a_lookup_with_numbered_columns() {
    let (db, dir) = (people(Sqlite), Directory::new());
    dir.write("bare/part-m-00000", "ann,red\n");
    let run = joined(&db, "teams=bare", "SELECT id, c2 FROM source JOIN teams ON c1 = name").within(&dir).succeeds();
    assert_eq!(run.table().lines(), ["1|red"]);
}

#[test]
fn files_that_sqarrow_did_not_write_are_lookups() {
    let (db, dir) = (people(Sqlite), Directory::new());
    duckdb(&format!("COPY (SELECT 1 AS id, 'one' AS label) TO '{}'", dir.path("labels.parquet").display()));
    let sample = in_project("tests/sqoop-cases/samples/orders.avro");
    let query = "SELECT s.name, l.label FROM source s JOIN labels l ON l.id = s.id JOIN orders o ON o.id = s.id";
    let run = joined(&db, "labels=labels.parquet", query).with("--lookup", &format!("orders={}", sample.display()));
    assert_eq!(run.within(&dir).succeeds().table().lines(), ["ann|one"]);
}

#[test]
fn joins_that_keep_or_test_the_lookups_rows_are_right_across_splits() {
    let db = with_labels(Postgres);
    for query in [
        "SELECT labels.id FROM people RIGHT JOIN labels ON labels.id = people.id",
        "SELECT labels.id FROM labels LEFT JOIN people ON labels.id = people.id",
        "SELECT people.id AS p, labels.id AS l FROM people FULL JOIN labels ON labels.id = people.id",
        "SELECT id FROM labels WHERE id NOT IN (SELECT id FROM people)",
        "SELECT id FROM labels WHERE EXISTS (SELECT 1 FROM people WHERE people.id >= labels.id)",
        "SELECT id FROM people WHERE id NOT IN (SELECT id FROM labels)",
        "SELECT id FROM people UNION ALL SELECT id FROM labels",
        "SELECT id, (SELECT max(rate) FROM labels) AS most FROM people",
    ] {
        assert_eq!(joined(&db, "labels=table:labels", query).succeeds().table().lines(), sorted(db.lines(query)));
    }
}

#[test]
fn a_lookup_is_read_once_for_all_splits() {
    let db = numbered(Postgres, 5000);
    db.execute("CREATE TABLE people AS SELECT id FROM t WHERE id <= 8");
    let relay = Relay::to(&db);
    let run = joined(&db.through(&relay), "wide=table:t", "SELECT id, pad FROM source JOIN wide USING (id)").succeeds();
    assert_each_once(&run.table(), 8);
    assert!(relay.received() < 1_500_000, "{} bytes were sent for a lookup of 1 MB", relay.received());
}

#[test]
fn a_bad_lookup_is_named() {
    let (db, dir) = (people(Sqlite), Directory::new());
    dir.write("broken.parquet", "PAR1 and then nothing").write("ragged.csv", "id,label\n1,one,extra\n");
    for (lookup, facts) in [
        ("labels=missing", &["missing"][..]),
        ("labels=table:missing", &["missing"]),
        ("labels=broken.parquet", &["broken.parquet"]),
        ("labels=ragged.csv", &["ragged.csv"]),
        ("no-equals-sign", &["--lookup", "no-equals-sign"]),
        ("source=table:people", &["source"]),
    ] {
        joined(&db, lookup, "SELECT * FROM source JOIN labels USING (id)").within(&dir).fails(facts);
    }
    db.import("--table people --lookup labels=table:people").fails(&["--lookup", "--transform"]);
}
