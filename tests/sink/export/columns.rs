//! Which field goes to which column.

use super::harness::*;

const WITH_DEFAULT: &str = "CREATE TABLE t (id int PRIMARY KEY, name varchar(20), qty int DEFAULT 42)";
const BY_NAME: [&str; 3] = ["--as-parquetfile", "--as-avrodatafile", "--as-csv"];

#[test]
fn text_fields_go_to_the_listed_columns_in_order_and_the_rest_take_their_defaults() {
    on_each_route(&ENGINES, WITH_DEFAULT, |db, route| {
        let run = db.export(&input("ann,1\nbob,2\n"), "--columns name,id").flags(route).loads(2);
        assert_eq!(db.stored(), ["1|ann|42", "2|bob|42"]);
        assert_eq!(warned(&run, "ignored_fields"), 0);
    });
}

#[test]
fn text_fields_beyond_the_listed_columns_are_refused_or_counted() {
    let db = Database::new(Postgres, WITH_DEFAULT);
    let files = input("1,ann,spare\n2,bob\n3,cy,spare\n");
    db.export(&files, "--columns id,name").stops(&["part:1", "--allow-loss ignored_fields"]);
    let run = db.export(&files, "--columns id,name --allow-loss ignored_fields").loads(3);
    assert_eq!(db.stored(), ["1|ann|42", "2|bob|42", "3|cy|42"]);
    assert_eq!(warned(&run, "ignored_fields"), 2);
    assert_mentions(&run.warning_text(), &["2"]);
}

#[test]
fn a_listed_column_must_exist_and_be_listed_once() {
    let (db, dir) = (Database::new(Postgres, PEOPLE), input("1,ann\n"));
    db.export(&dir, "--columns id,nmae").stops(&["nmae", "name"]);
    db.export(&input("1,2,3\n"), "--columns id,qty,qty").stops(&["qty"]);
    assert_eq!(db.stored(), NO_ROWS);
}

#[test]
fn files_that_name_their_columns_map_by_name_whatever_the_order_and_case() {
    let (source, db) = (people(Postgres), Database::new(MariaDb, WITH_DEFAULT));
    for format in BY_NAME.into_iter().chain(["--as-textfile"]) {
        let dir = source.imported(&format!(r#"--query 'SELECT name AS "NAME", id FROM people' {format}"#));
        db.export(&dir, "").loads(3);
        assert_eq!(db.stored(), ["1|ann|42", "2|bob|42", "3|<NULL>|42"]);
        db.execute("DELETE FROM t");
    }
}

#[test]
fn a_named_column_that_the_table_lacks_is_an_error_unless_it_is_left_out() {
    let (source, db) = (people(Postgres), Database::new(Postgres, "CREATE TABLE t (id int, qty int)"));
    for format in BY_NAME {
        let dir = source.imported(&format!("--table people {format}"));
        db.export(&dir, "").stops(&["name", "--columns"]);
        db.export(&dir, "--columns qty,id").loads(3);
        assert_eq!(db.stored(), ["1|10", "2|<NULL>", "3|30"]);
        db.execute("DELETE FROM t");
    }
}

#[test]
fn a_listed_column_that_the_files_lack_is_an_error() {
    let (source, db) = (people(Postgres), Database::new(Postgres, PEOPLE));
    for format in BY_NAME {
        db.export(&source.imported(&format!("--table people --columns id {format}")), "--columns id,qty")
            .stops(&["qty"]);
    }
    assert_eq!(db.stored(), NO_ROWS);
}

#[test]
fn text_whose_manifest_has_other_names_maps_by_position() {
    let db = Database::new(Postgres, "CREATE TABLE t (id int, label text, amount int)");
    db.export(&people(Postgres).imported("--table people"), "").loads(3);
    assert_eq!(db.stored(), ["1|ann|10", "2|bob|<NULL>", "3|<NULL>|30"]);
}

#[test]
fn but_not_past_a_column_of_its_own_name() {
    let db = Database::new(Postgres, "CREATE TABLE t (qty int, label text, id int)");
    let files = people(Postgres).imported("--table people");
    db.export(&files, "").fails(&["`id` would fill `qty`", "--columns"]);
    db.export(&files, "--columns id,label,qty").loads(3);
    assert_eq!(db.lines("SELECT * FROM t WHERE id = 1"), ["10|ann|1"]);
}

#[test]
fn a_key_that_the_database_generates_may_be_left_out() {
    for (engine, key) in [
        (Postgres, "int GENERATED ALWAYS AS IDENTITY"),
        (MariaDb, "int AUTO_INCREMENT"),
        (MySql, "int AUTO_INCREMENT"),
        (Sqlite, "integer"),
    ] {
        on_each_route(&[engine], &format!("CREATE TABLE t (id {key} PRIMARY KEY, name text)"), |db, route| {
            db.export(&input("name\nann\nbob\n"), "--input-csv -m 1").flags(route).loads(2);
            assert_eq!(db.stored(), ["1|ann", "2|bob"]);
        });
    }
}

#[test]
fn a_zero_in_an_auto_increment_column_is_not_replaced_by_the_next_number() {
    on_each_route(&MYSQL_FAMILY, "CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, name text)", |db, route| {
        db.export(&input("5,ann\n0,bob\n"), route).loads(2);
        assert_eq!(db.stored(), ["0|bob", "5|ann"]);
    });
}

#[test]
fn reserved_words_mixed_case_and_quotes_in_names_survive_an_upsert() {
    for engine in ENGINES {
        let mode = if MYSQL_FAMILY.contains(&engine) { "SET sql_mode = 'ANSI_QUOTES';" } else { "" };
        let setup = r#"CREATE TABLE "Order" ("select" int PRIMARY KEY, "lastSeen" date, "a""b`c" text);
                       INSERT INTO "Order" VALUES (1, '2025-02-01', 'x'), (2, '2025-02-02', 'y')"#;
        let db = Database::new(engine, &format!("{mode} {setup}"));
        let dir = db.imported("--table Order --split-by select --as-avrodatafile");
        let rows = || db.lines(&format!(r#"{mode} SELECT * FROM "Order" ORDER BY 1"#));
        db.execute(&format!(r#"{mode} DELETE FROM "Order"; INSERT INTO "Order" VALUES (1, NULL, 'old')"#));
        db.export(&dir, "--table Order --update-key select --update-mode allowinsert").loads(2);
        assert_eq!(rows(), ["1|2025-02-01|x", "2|2025-02-02|y"]);
        for route in routes(engine) {
            db.execute(&format!(r#"{mode} DELETE FROM "Order""#));
            db.export(&dir, "--table Order").flags(route).loads(2);
            assert_eq!(rows(), ["1|2025-02-01|x", "2|2025-02-02|y"]);
        }
    }
}

#[test]
fn names_that_an_import_changed_are_mapped_back() {
    let db = Database::new(
        Postgres,
        r#"CREATE TABLE source ("unit cost" int, unit_cost int, "2nd" int, "größe" int, "Tag" int, tag int);
           INSERT INTO source VALUES (1, 2, 3, 4, 5, 6);
           CREATE TABLE t (tag int, "Tag" int, "größe" int, "2nd" int, unit_cost int, "unit cost" int)"#,
    );
    for format in BY_NAME.into_iter().chain(["--as-parquetfile --types hive", "--as-textfile"]) {
        db.export(&db.imported(&format!("--table source {format}")), "").loads(1);
        assert_eq!(db.stored(), ["6|5|4|3|2|1"]);
        db.execute("DELETE FROM t");
    }
    // Avro keeps the original names in its own schema too.
    let dir = db.imported("--table source --as-avrodatafile");
    std::fs::remove_file(dir.path(&format!("in/{MANIFEST}"))).unwrap();
    db.export(&dir, "").loads(1);
    assert_eq!(db.stored(), ["6|5|4|3|2|1"]);
}

#[test]
fn a_table_in_another_schema_is_reached_by_either_spelling() {
    let setup = format!("{PEOPLE}; CREATE SCHEMA sales; CREATE TABLE sales.t (LIKE t)");
    on_each_route(&[Postgres], &setup, |db, route| {
        db.export(&input(records(1..=1)), "--table sales.t").flags(route).loads(1);
        db.export(&input(records(2..=3)), "-- --schema sales").flags(route).loads(2);
        assert_eq!((db.count("sales.t"), db.count("t")), (3, 0));
    });
}
