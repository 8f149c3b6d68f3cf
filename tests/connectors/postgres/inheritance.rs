//! `import-all-tables` writes each row once, though a parent shows its children's.

use super::*;

const FAMILIES: &str = "CREATE SCHEMA other;
    CREATE TABLE parent (id int); CREATE TABLE child (extra int) INHERITS (parent);
    CREATE TABLE grandchild () INHERITS (child);
    INSERT INTO parent VALUES (1); INSERT INTO child VALUES (2, 20); INSERT INTO grandchild VALUES (3, 30);
    CREATE TABLE mixed (id int); CREATE TABLE near () INHERITS (mixed); CREATE TABLE other.far () INHERITS (mixed);
    INSERT INTO mixed VALUES (4); INSERT INTO near VALUES (5); INSERT INTO other.far VALUES (6);
    CREATE TABLE one (id int); CREATE TABLE two (id int); CREATE TABLE other.shared () INHERITS (one, two);
    INSERT INTO two VALUES (7); INSERT INTO other.shared VALUES (8);
    CREATE TABLE whole (id int) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF whole FOR VALUES IN (9);
    CREATE TABLE other.part PARTITION OF whole DEFAULT; INSERT INTO whole VALUES (9), (10);
    CREATE TABLE other.whole (id int) PARTITION BY LIST (id); CREATE TABLE stray PARTITION OF other.whole DEFAULT;
    INSERT INTO other.whole VALUES (11)";

fn imported(run: &Run) -> String {
    let tables = sorted(std::fs::read_dir(run.directory.path("wh")).unwrap().map(|entry| entry.unwrap().file_name()));
    let rows = |table: &str| format!("{table}: {}", run.directory.lines(&format!("wh/{table}")).join(" "));
    Vec::from_iter(tables.iter().map(|table| rows(table.to_str().unwrap()))).join("; ")
}

const EACH_ONCE: &str =
    "child: 2,20; grandchild: 3,30; mixed: 4 6; near: 5; one: 8; parent: 1; stray: 11; two: 7; whole: 10 9";

#[test]
fn each_row_of_a_schema_is_written_once() {
    let db = Database::new(Postgres, FAMILIES);
    assert_eq!(imported(&db.command(ALL_TABLES).flags("--validate").succeeds()), EACH_ONCE);
    let run = db.command(ALL_TABLES).flags("--exclude-tables child").succeeds();
    assert_eq!(imported(&run), EACH_ONCE.replace("child: 2,20; ", ""));
}

#[cfg(feature = "odbc")]
#[test]
fn each_row_of_a_schema_is_written_once_through_odbc() {
    let db = Database::new(Postgres, FAMILIES);
    let run = sqarrow("import-all-tables --warehouse-dir wh").with("--connect", &through_odbc(&db)).succeeds();
    assert_eq!(imported(&run), EACH_ONCE);
}

#[test]
fn a_large_parent_is_split_without_its_children() {
    let db = numbered(Postgres, MANY);
    db.execute("CREATE TABLE child () INHERITS (t); INSERT INTO child SELECT * FROM t");
    for flags in ["", "--split-strategy even --autoreset-to-one-mapper"] {
        let run = db.command(ALL_TABLES).flags(flags).format(Parquet).succeeds();
        assert!(run.directory.data_files("wh/t").len() > 1);
        assert_each_once(&run.directory.table("wh/t", Parquet), MANY);
        assert_each_once(&run.directory.table("wh/child", Parquet), MANY);
    }
}

#[test]
fn verify_compares_a_parents_directory_with_its_own_rows() {
    let db = Database::new(Postgres, FAMILIES);
    let dir = db.command(ALL_TABLES).succeeds().directory;
    let verify =
        |table: &str| db.command(&format!("verify {{connect}} --table {table} --target-dir wh/{table}")).within(&dir);
    for table in ["parent", "child", "mixed"] {
        verify(table).succeeds();
    }
    db.execute("INSERT INTO mixed VALUES (99)");
    verify("mixed").flags("--where 'id < 99'").succeeds();
    verify("mixed").run().assert_failed(&[]);
}
