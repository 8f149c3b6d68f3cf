//! How rows are cut into statements and transactions, and shared among writers.

use super::harness::*;

/// Notes each statement that inserts into `t`.
fn watched() -> Database {
    let watch = "CREATE TABLE log (size int, xid bigint, pid int, isolation text, sql text);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO log SELECT count(*), txid_current(), pg_backend_pid(), current_setting('transaction_isolation'),
                                   left(current_query(), 6) FROM added HAVING count(*) > 0;
            RETURN NULL;
        END $$;
        CREATE TRIGGER note AFTER INSERT ON t REFERENCING NEW TABLE AS added EXECUTE FUNCTION note()";
    Database::new(Postgres, &format!("{PEOPLE}; {watch}"))
}

#[test]
fn sqoops_properties_set_the_size_of_statements_and_transactions() {
    let db = watched();
    db.export(&input(records(1..=240)), "-m 1").generic(SMALL_TRANSACTIONS).loads(240);
    assert_eq!(db.lines("SELECT size, count(*) FROM log GROUP BY size"), ["20|12"]);
    assert_eq!(db.lines("SELECT sum(size) FROM log GROUP BY xid ORDER BY xid"), ["100", "100", "40"]);
}

#[test]
fn by_default_an_insert_carries_many_rows_and_direct_uses_copy() {
    for (route, statement) in [("", "INSERT"), ("--direct", "COPY")] {
        let db = watched();
        db.export(&input(records(1..=2000)), "-m 1").flags(route).loads(2000);
        assert!(db.count("log") < 100);
        assert_eq!(db.count(&format!("log WHERE sql NOT ILIKE '{statement}%'")), 0);
    }
}

#[test]
fn direct_uses_load_data_on_mysql() {
    let loads = "information_schema.processlist WHERE db = database() AND info LIKE 'LOAD DATA%'";
    for engine in MYSQL_FAMILY {
        let db = Database::new(engine, PEOPLE);
        let mut blocker = db.session();
        blocker.execute("BEGIN; INSERT INTO t (id) VALUES (2)");
        let mut export = db.export(&input(records(1..=3)), "--direct -m 1").begin();
        export.wait_until("LOAD DATA runs", || db.count(loads) == 1);
        blocker.execute("ROLLBACK");
        export.wait().assert_succeeded();
        assert_eq!(db.ids(), [1, 2, 3]);
    }
}

#[test]
fn the_isolation_level_is_set_by_its_property() {
    let (db, dir) = (watched(), input(records(1..=3)));
    db.export(&dir, "").generic("-D jdbc.transaction.isolation=TRANSACTION_SERIALIZABLE").loads(3);
    assert_eq!(db.lines("SELECT DISTINCT isolation FROM log"), ["serializable"]);
    db.export(&dir, "").generic("-D jdbc.transaction.isolation=SOMETIMES").stops(&["SOMETIMES"]);
    for engine in [MariaDb, MySql, Sqlite] {
        let db = Database::new(engine, PEOPLE);
        db.export(&dir, "").generic("-D jdbc.transaction.isolation=TRANSACTION_READ_UNCOMMITTED").loads(3);
    }
}

#[test]
fn a_size_that_is_no_number_is_refused() {
    let db = Database::new(Sqlite, PEOPLE);
    for property in ["sqoop.export.records.per.statement", "sqoop.export.statements.per.transaction"] {
        db.export(&input(records(1..=3)), "").generic(&format!("-D {property}=lots")).stops(&[property, "lots"]);
    }
}

#[test]
fn sqoops_minus_one_statements_per_transaction_means_a_single_commit() {
    let db = watched();
    let sizes = "-D sqoop.export.records.per.statement=1 -D sqoop.export.statements.per.transaction=-1";
    db.export(&input(records(1..=500)), "-m 1").generic(sizes).loads(500);
    assert_eq!(db.value("SELECT count(*), count(DISTINCT xid) FROM log"), "500|1");
}

#[test]
fn batch_mode_and_odd_sizes_load_every_row_once() {
    let dir = input(records(1..=1009));
    on_each_route(&ENGINES, PEOPLE, |db, route| {
        let sizes = "-D sqoop.export.records.per.statement=7 -D sqoop.export.statements.per.transaction=3";
        for flags in ["-m 3", "-m 3 --batch"] {
            db.export(&dir, flags).flags(route).generic(sizes).loads(1009);
            assert_eq!(db.ids(), Vec::from_iter(1..=1009));
            db.execute("DELETE FROM t");
        }
    });
}

#[test]
fn one_file_is_shared_among_all_writers_also_when_it_is_compressed_or_quoted() {
    let db = watched();
    // The padding makes the file larger than a block that is read at once.
    let query =
        "SELECT n AS id, chr(10) || n AS name, repeat(md5(n::text), 9) AS pad FROM generate_series(1, 30000) AS n";
    for format in ["--as-parquetfile", "--as-avrodatafile", "--as-csv", "-z --enclosed-by '\"'"] {
        let dir = db.imported(&format!("--query '{query}' -m 1 {format}"));
        db.export(&dir, "-m 3 --columns id,name").generic(SMALL_TRANSACTIONS).loads(30000);
        assert_eq!(db.value("SELECT count(DISTINCT pid) FROM log"), "3");
        assert_eq!(db.count("t WHERE name = chr(10) || id"), 30000);
        db.execute("TRUNCATE t, log");
    }
}

#[test]
fn many_files_get_no_more_writers_than_were_asked_for() {
    let (db, dir) = (watched(), Directory::new());
    for file in 0..12 {
        dir.write(&format!("in/part-{file}"), records(file * 50..(file + 1) * 50));
    }
    db.export(&dir, "-m 2 --commit-every 50000").loads(600);
    assert!(db.count("(SELECT DISTINCT pid FROM log) AS writers") <= 2);
}

#[test]
fn an_atomic_export_is_one_transaction() {
    let db = watched();
    db.export(&input(records(1..=1000)), "--atomic -m 4").generic(SMALL_TRANSACTIONS).loads(1000);
    assert_eq!(db.value("SELECT count(DISTINCT xid) FROM log"), "1");
}

#[test]
fn statements_are_cut_to_the_limit_on_parameters() {
    let columns: String = (1..300).map(|index| format!(", c{index} int")).collect();
    let file = |value: u8| {
        input((1..=1000).map(|id| format!("{id}{}\n", format!(",{value}").repeat(299))).collect::<String>())
    };
    let (first, second) = (file(1), file(2));
    for engine in ENGINES {
        let db = Database::new(engine, &format!("CREATE TABLE t (id int PRIMARY KEY{columns})"));
        for (dir, mode, sums) in [(&first, "", "1000|1000"), (&second, UPSERT, "1000|2000")] {
            db.export(dir, mode).generic("-D sqoop.export.records.per.statement=1000").loads(1000);
            assert_eq!(db.value("SELECT count(*), sum(c299) FROM t"), sums);
        }
    }
}

#[test]
fn statements_are_cut_to_mysqls_packet_size() {
    // The trigger keeps only the length, which spares the server from storing it all.
    let setup = "CREATE TABLE t (id int, body longtext);
                 CREATE TRIGGER shrink BEFORE INSERT ON t FOR EACH ROW SET NEW.body = length(NEW.body)";
    let (db, size) = (Database::new(MariaDb, setup), 20_000_000);
    let rows = db.value("SELECT @@max_allowed_packet").parse::<usize>().unwrap() / size + 1;
    let dir = input(format!("1,{}\n", "x".repeat(size)).repeat(rows));
    db.export(&dir, "-m 1").generic("-D sqoop.export.records.per.statement=1000").loads(rows);
    assert_eq!(db.count(&format!("t WHERE body = '{size}'")), rows);
}
