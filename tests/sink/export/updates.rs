//! `--update-key`, with and without inserts.

use super::harness::*;

fn with_rows() -> String {
    format!("{PEOPLE}; INSERT INTO t VALUES (1, 'ann', 10), (2, 'bob', 20), (3, 'cy', 30)")
}

#[test]
fn an_update_changes_matching_rows_and_counts_those_that_match_nothing() {
    // The second record changes nothing, which MySQL counts as no row unless it is asked otherwise.
    let dir = input("1,new,null\n2,bob,20\n8,nobody,1\n9,nobody,1\n");
    on_each_route(&ENGINES, &with_rows(), |db, route| {
        let run = db.export(&dir, "--update-key id").flags(route).loads(4);
        assert_eq!(db.stored(), ["1|new|<NULL>", "2|bob|20", "3|cy|30"]);
        assert_eq!(run.figure("unmatched"), 2);
        assert_mentions(&run.stderr, &["match"]);
    });
}

#[test]
fn an_upsert_updates_or_inserts_and_may_be_repeated() {
    let dir = input("1,new,null\n2,bob,20\n4,dee,40\n");
    on_each_route(&ENGINES, &with_rows(), |db, route| {
        for _ in 0..2 {
            db.export(&dir, UPSERT).flags(route).loads(3);
            assert_eq!(db.stored(), ["1|new|<NULL>", "2|bob|20", "3|cy|30", "4|dee|40"]);
        }
    });
}

#[test]
fn columns_that_are_not_exported_keep_their_values() {
    for engine in ENGINES {
        let db = Database::new(engine, &with_rows());
        db.export(&input("11,1\n"), "--columns qty,id --update-key id").loads(1);
        db.export(&input("id,qty\n2,22\n4,44\n"), UPSERT).flags("--input-csv").loads(2);
        assert_eq!(db.stored(), ["1|ann|11", "2|bob|22", "3|cy|30", "4|<NULL>|44"]);
    }
}

#[test]
fn a_key_may_have_several_columns_in_any_place() {
    let setup = "CREATE TABLE t (v int, day date, code varchar(5), PRIMARY KEY (day, code));
                 INSERT INTO t VALUES (1, '2025-01-01', 'x'), (2, '2025-01-01', 'y')";
    for engine in ENGINES {
        let db = Database::new(engine, setup);
        db.export(&input("3,2025-01-01,x\n9,2025-01-02,x\n"), "--update-key code,day").loads(2);
        db.export(&input("4,2025-01-01,y\n5,2025-01-02,y\n"), "--update-key code,day --update-mode allowinsert")
            .loads(2);
        assert_eq!(db.stored(), ["3|2025-01-01|x", "4|2025-01-01|y", "5|2025-01-02|y"]);
    }
}

#[test]
fn a_key_needs_no_unique_index_and_then_changes_every_row_that_has_it() {
    let setup = "CREATE TABLE t (id int, qty int); INSERT INTO t VALUES (1, 0), (1, 0), (2, 0)";
    for engine in ENGINES {
        let db = Database::new(engine, setup);
        assert_eq!(db.export(&input("1,5\n7,5\n"), "--update-key id").loads(2).figure("unmatched"), 1);
        assert_eq!(db.stored(), ["1|5", "1|5", "2|0"]);
        db.export(&input("1,6\n3,1\n3,2\n"), UPSERT).loads(3);
        assert_eq!(db.stored(), ["1|6", "1|6", "2|0", "3|2"]);
    }
}

#[test]
fn a_null_key_matches_no_row() {
    for engine in ENGINES {
        let db = Database::new(engine, "CREATE TABLE t (qty int, id int); INSERT INTO t VALUES (1, NULL), (2, 0)");
        assert_eq!(db.export(&input("9,null\n"), "--update-key id").loads(1).figure("unmatched"), 1);
        db.export(&input("9,null\n"), UPSERT).fails(&["`id`", "each run would add"]);
        assert_eq!(db.stored(), ["1|<NULL>", "2|0"]);
    }
}

#[test]
fn a_key_in_two_files_is_refused_where_several_connections_commit_as_they_go() {
    let db = Database::new(Postgres, "CREATE TABLE t (id int PRIMARY KEY, qty int)");
    let dir = input("1,1\n2,1\n");
    dir.write("in/zz", "3,2\n1,2\n");
    db.export(&dir, UPSERT).flags("-m 2 --commit-every 1000").fails(&["(id) is not unique", "zz:2", "-m 1"]);
    db.export(&dir, UPSERT).flags("-m 1 --commit-every 1000").loads(4);
    assert_eq!(db.stored(), ["1|2", "2|1", "3|2"]);
}

#[test]
fn large_keys_are_compared_exactly() {
    for (engine, key) in [(Postgres, "numeric(20,0)"), (MariaDb, "decimal(20,0)"), (MySql, "bigint unsigned")] {
        let rows = "(17000000000000000001, 0), (17000000000000000002, 0)";
        let db = Database::new(engine, &format!("CREATE TABLE t (id {key}, qty int); INSERT INTO t VALUES {rows}"));
        db.export(&input("17000000000000000002,5\n"), "--update-key id").loads(1);
        assert_eq!(db.stored(), ["17000000000000000001|0", "17000000000000000002|5"]);
    }
}

#[test]
fn a_key_that_repeats_in_a_file_ends_with_its_last_row_in_every_mode() {
    // Each key repeats within one statement, and again in later transactions.
    let dir = input((0..900).map(|line| format!("{},x,{line}\n", line % 3 + 1)).collect::<String>());
    for engine in ENGINES {
        let db =
            Database::new(engine, &format!("{}; CREATE TABLE stage (id int, name varchar(20), qty int)", with_rows()));
        for (mode, reset) in [("--update-key id", "UPDATE t SET qty = -1"), (UPSERT, "DELETE FROM t WHERE id > 1")] {
            for guard in ["", "--atomic", "--staging-table stage"] {
                db.execute(reset);
                db.export(&dir, "-m 4").flags(mode).flags(guard).generic(SMALL_TRANSACTIONS).loads(900);
                assert_eq!(db.stored(), ["1|x|897", "2|x|898", "3|x|899"]);
            }
        }
    }
}

#[test]
fn a_key_that_repeats_across_row_groups_and_blocks_ends_with_its_last_row() {
    let db = Database::new(Postgres, PEOPLE);
    let query = "SELECT n % 2 AS id, n AS qty FROM generate_series(1, 20000) AS n ORDER BY n";
    for format in ["--as-parquetfile", "--as-avrodatafile"] {
        db.export(&db.imported(&format!("--query '{query}' {format}")), UPSERT).loads(20000);
        assert_eq!(db.stored(), ["0|<NULL>|20000", "1|<NULL>|19999"]);
        db.execute("DELETE FROM t");
    }
}

#[test]
fn keys_that_only_the_database_holds_equal_end_with_the_last_row_too() {
    for (engine, setup) in [
        (Postgres, "CREATE EXTENSION citext; CREATE TABLE t (qty int, id citext PRIMARY KEY)"),
        (MariaDb, "CREATE TABLE t (qty int, id varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY)"),
        (Sqlite, "CREATE TABLE t (qty int, id text COLLATE NOCASE PRIMARY KEY)"),
    ] {
        let db = Database::new(engine, setup);
        db.export(&input("1,key\n2,KEY\n3,Key\n"), UPSERT).loads(3);
        assert_eq!(db.lines("SELECT qty FROM t"), ["3"]);
    }
}

const TWO_KEYS: &str = "CREATE TABLE t (id int PRIMARY KEY, code varchar(9) UNIQUE, qty int);
                        INSERT INTO t VALUES (1, 'taken', 10), (2, 'other', 20)";

#[test]
fn an_upsert_matches_on_its_key_alone_and_a_clash_on_another_is_a_bad_record() {
    for engine in ENGINES {
        let db = Database::new(engine, TWO_KEYS);
        db.export(&input("3,taken,99\n"), UPSERT).stops(&["part:1", "code", "help:"]);
        db.export(&input("2,taken,99\n"), UPSERT).stops(&["part:1", "code"]);
        assert_eq!(db.stored(), ["1|taken|10", "2|other|20"]);
        let dir = input("1,taken,11\n3,taken,99\n4,free,40\n");
        db.export(&dir, UPSERT).flags("--max-errors 1 --reject-dir rejects").loads(2);
        assert_eq!(db.stored(), ["1|taken|11", "2|other|20", "4|free|40"]);
        assert_eq!(rejected_lines(&dir), [2]);
    }
}

#[test]
fn an_upsert_may_match_on_a_unique_key_that_is_not_the_primary_one() {
    for engine in ENGINES {
        let db = Database::new(engine, TWO_KEYS);
        let flags = "--update-key code --update-mode allowinsert";
        db.export(&input("7,taken,11\n8,free,80\n"), flags).loads(2);
        db.export(&input("2,fresh,99\n"), flags).stops(&["part:1"]);
        assert_eq!(db.stored(), ["2|other|20", "7|taken|11", "8|free|80"]);
    }
}

#[test]
fn as_sqoop_an_upsert_on_mysql_matches_on_any_unique_key() {
    for engine in MYSQL_FAMILY {
        let db = Database::new(engine, TWO_KEYS);
        db.export(&input("3,taken,99\n"), UPSERT).like_sqoop().loads(1);
        assert_eq!(db.stored(), ["1|taken|99", "2|other|20"]);
    }
}

#[test]
fn an_upsert_of_nothing_but_the_key_adds_the_missing_rows() {
    for engine in ENGINES {
        let db = Database::new(engine, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
        db.export(&input("1\n2\n2\n"), UPSERT).loads(3);
        assert_eq!(db.ids(), [1, 2]);
    }
}

#[test]
fn a_key_must_be_among_the_exported_columns() {
    let db = Database::new(Postgres, &with_rows());
    db.export(&input("1,x,1\n"), "--update-key number").stops(&["number"]);
    db.export(&input("x,1\n"), "--update-key id --columns name,qty").stops(&["id", "--update-key"]);
    assert_eq!(db.stored(), ["1|ann|10", "2|bob|20", "3|cy|30"]);
}

#[test]
fn validation_finds_a_value_that_a_trigger_kept_out() {
    for engine in ENGINES {
        let db = Database::new(engine, &with_rows());
        db.export(&input("1,first,1\n2,bob,null\n1,ann,10\n"), UPSERT).flags("--validate").succeeds();
        db.execute(match engine {
            Postgres => {
                "CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN OLD; END';
                 CREATE TRIGGER keep BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION keep()"
            }
            Sqlite => "CREATE TRIGGER keep AFTER UPDATE ON t BEGIN UPDATE t SET name = OLD.name WHERE id = OLD.id; END",
            _ => "CREATE TRIGGER keep BEFORE UPDATE ON t FOR EACH ROW SET NEW.name = OLD.name",
        });
        for flags in ["--update-key id", UPSERT] {
            let run = db.export(&input("1,ANN,10\n3,cy,30\n"), flags).flags("--validate").run();
            run.assert_failed(&["the source has 2 rows, and the target 1"]);
        }
    }
}

#[test]
fn validation_knows_a_value_however_the_server_spells_it() {
    let common = "id int PRIMARY KEY, f float4, d float8, n decimal(30,2), day date, at timestamp(3) NULL, t time, \
                  c char(5), j json, ok boolean";
    let values = r#"1;0.1;0.1;1234567890123.5;2024-02-29;2024-02-29 01:02:03.5;01:02:03;é;{"b":1,  "a":2};true"#;
    let of_mysql = (
        "e enum('x','y'), s set('a','b'), b bit(4), y year, r float(7,2), u bigint unsigned, g geometry, v varbinary(4)",
        "y;b,a;5;2024;0.7;18446744073709551615;POINT(1 2);ff 00",
    );
    for (engine, (columns, more)) in [
        (Postgres, ("x xml, p point, a int[], i interval, u numeric, v bytea", "<a/>;(1, 2);{1, 2};P2D;1.50;ff 00")),
        (MariaDb, of_mysql),
        (MySql, of_mysql),
        (Sqlite, ("x, v blob", "5;ff 00")),
    ] {
        let db = Database::new(engine, &format!("CREATE TABLE t ({common}, {columns})"));
        let nulls = ";null".repeat(9 + more.split(';').count());
        let dir = input(format!("{values};{more}\n2{nulls}\n"));
        db.export(&dir, UPSERT).flags("--validate --input-fields-terminated-by ';'").succeeds();
    }
}

#[test]
fn the_last_record_of_a_key_wins_with_files_in_the_order_of_their_names() {
    let dir = Directory::new();
    // The first file is the longest, so that a second connection would finish the others before it.
    dir.write("in/c", "1,last,3\n9,last,3\n").write("in/b", "1,early,2\n2,last,2\n9,early,2\n");
    dir.write("in/a", "1,early,1\n2,early,1\n9,early,1\n".repeat(1000));
    for engine in ENGINES {
        let db = Database::new(engine, &with_rows());
        db.export(&dir, "--update-key id -m 4").loads(3005);
        assert_eq!(db.stored(), ["1|last|3", "2|last|2", "3|cy|30"]);
        db.execute("UPDATE t SET qty = 30");
        db.export(&dir, UPSERT).flags("-m 4").loads(3005);
        assert_eq!(db.stored(), ["1|last|3", "2|last|2", "3|cy|30", "9|last|3"]);
    }
}

#[test]
fn a_late_bad_record_undoes_an_update_unless_it_commits_as_it_goes() {
    let dir = input(records(1..=2500) + "2501,negative,-1\n");
    for engine in ENGINES {
        let setup = "CREATE TABLE t (id int PRIMARY KEY, name varchar(20), qty int CHECK (qty >= 0))";
        let db =
            Database::new(engine, &format!("{setup}; INSERT INTO t SELECT n, 'old', 0 FROM {}", engine.series(2501)));
        for mode in ["--update-key id", UPSERT] {
            for (flags, changed) in [("", 0), ("--commit-every 1000", 2000)] {
                let run = db.export(&dir, mode).flags(flags).stops_at_data(&["part:2501"]);
                assert_eq!((db.count("t WHERE name <> 'old'"), run.figure("rows")), (changed, changed as u64));
            }
            db.execute("UPDATE t SET name = 'old'");
        }
        assert_eq!(db.tables(), ["t"]);
    }
}

#[test]
fn a_key_with_no_index_does_not_cost_a_scan_for_each_record() {
    const ROWS: usize = 2000;
    let dir = input(records(1..=ROWS));
    for engine in [Postgres, MySql] {
        for flags in ["--update-key id", UPSERT, "--update-key id --commit-every 500"] {
            let rows = format!("INSERT INTO t SELECT n, 'old', 0 FROM {}", engine.series(ROWS));
            let db = Database::new(engine, &format!("CREATE TABLE t (id int, name varchar(20), qty int); {rows}"));
            db.export(&dir, flags).loads(ROWS);
            let statistic = |of_postgres: &str, of_mysql: &str| -> usize {
                let query = match engine {
                    Postgres => format!("SELECT {of_postgres} FROM pg_stat_user_tables WHERE relname = 't'"),
                    _ => format!(
                        "SELECT {of_mysql} FROM performance_schema.table_io_waits_summary_by_table
                         WHERE object_schema = database() AND object_name = 't'"
                    ),
                };
                db.value(&query).parse().unwrap()
            };
            wait_until("the server has counted the updates", || statistic("n_tup_upd", "count_update") >= ROWS);
            let read = statistic("seq_tup_read", "count_fetch");
            assert!((ROWS..30 * ROWS).contains(&read), "{read} rows were read");
            assert_eq!((db.count("t"), db.count("t WHERE name = 'old'")), (ROWS, 0));
        }
    }
}

#[test]
fn the_last_record_of_a_long_text_key_with_no_index_wins() {
    side_by_side(ENGINES, |engine| {
        let (db, long) = (Database::new(engine, "CREATE TABLE t (k text, n int)"), "k".repeat(2000));
        let dir = input(format!("{long}a,1\n{long}b,2\n{long}a,3\n"));
        db.export(&dir, "--update-key k --update-mode allowinsert").loads(3);
        assert_eq!(db.lines("SELECT substr(k, 2001), n FROM t ORDER BY n"), ["b|2", "a|3"]);
    });
}
