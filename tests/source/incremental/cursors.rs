//! Where an increment starts and ends.

use super::*;

#[test]
fn the_same_command_takes_only_what_is_new_on_each_database_and_in_each_format() {
    for (engine, format) in ENGINES.into_iter().zip(ALL_FORMATS) {
        for mode in [APPEND, MODIFIED] {
            let db = events(engine);
            let import = nightly(db.import(mode).format(format));
            let first = data(&import.takes(3).directory);

            let idle = import.takes(0);
            assert_mentions(&idle.stderr, &["No new rows detected since last import."]);
            assert_eq!(data(&idle.directory), first);

            db.execute(&[insert(4, "four", 4), insert(9, "nine", 5)].join("; "));
            let run = import.takes(2);
            assert_mirrors(&db, &run);
            assert_eq!(run.figure("rows"), 2);
            assert!(first.iter().all(|(name, bytes)| data(&run.directory)[name] == *bytes));
        }
    }
}

#[test]
fn append_starts_after_the_last_value_and_lastmodified_at_it() {
    let db = events(Postgres);
    let run = db.import(APPEND).flags("--last-value 2").format(Text).takes(1);
    assert_eq!(pairs(&run.table()), ["3|three"]);
    assert_eq!(printed_last_value(&run), "3");
    assert_eq!(run.report["increment"]["last_value"], "3");

    let run = db.import(MODIFIED).with("--last-value", "2025-01-02 00:00:00").format(Text).takes(2);
    assert_eq!(pairs(&run.table()), ["2|two", "3|three"]);
}

#[test]
fn a_last_value_neither_repeats_rows_that_the_cursor_has_passed_nor_leaves_a_gap() {
    let db = events(Sqlite);
    let import = nightly(db.import(APPEND).flags("--columns id"));
    import.takes(3);
    for (id, start) in [(4, "1"), (5, "none")] {
        db.execute(&insert(id, "new", 4));
        import.clone().with("--last-value", start).takes(1);
    }
    db.execute(&[insert(6, "six", 4), insert(7, "seven", 4)].join("; "));
    import.clone().flags("--last-value 6").fails(&["cursor is at 5", "missed"]);
    assert_eq!(import.takes(2).lines(), ["1", "2", "3", "4", "5", "6", "7"]);

    let import = nightly(db.import(APPEND));
    import.clone().flags("--last-value 5").takes(2);
    import.flags("--last-value 2").fails(&["repeated", "--full-refresh"]);
}

#[test]
fn as_sqoop_no_last_value_repeats_no_row() {
    let db = events(Postgres);
    let import = nightly(db.import(APPEND).flags("--columns id -m 1").like_sqoop());
    import.takes(3);
    db.execute(&insert(4, "four", 4));
    let run = import.takes(1);
    assert_eq!(run.directory.names("out"), ["part-m-00000", "part-m-00001"]);
    assert_eq!(run.lines(), ["1", "2", "3", "4"]);
    import.flags("--where 'id > 1'").fails(&["cursor", "--full-refresh"]);
}

#[test]
fn a_table_that_is_empty_at_first_is_followed_from_its_first_row() {
    for mode in [APPEND, MERGE] {
        let db = Database::new(Postgres, &create_table(Postgres));
        let import = nightly(db.import(mode).format(Parquet));
        import.takes(0);
        db.execute(&insert(0, "zero", 1));
        assert_eq!(pairs(&import.takes(1).table()), ["0|zero"]);
    }
}

#[test]
fn the_cursor_respects_the_filter() {
    let db = events(MariaDb);
    db.execute(&insert(100, "skip", 9));
    let import = nightly(db.import(APPEND).with("--where", "v = 'one' OR v <> 'skip'").format(Text));
    assert_eq!(printed_last_value(&import.takes(3)), "3");
    db.execute(&insert(4, "four", 4));
    assert_each_once(&import.takes(1).table(), 4);
}

#[test]
fn a_query_has_a_cursor_too() {
    for engine in ENGINES {
        let db = events(engine);
        let query = "SELECT id, id AS n, upper(v) AS loud FROM t WHERE id > 1 AND $CONDITIONS";
        let import = nightly(db.import("--incremental append --check-column n --split-by id").with("--query", query));
        import.takes(2);
        db.execute(&insert(4, "four", 4));
        assert_eq!(import.takes(1).lines(), ["2,2,TWO", "3,3,THREE", "4,4,FOUR"]);
    }
}

#[test]
fn the_check_column_need_not_reach_the_target() {
    let transform = "--transform 'SELECT upper(v) AS loud FROM source WHERE id <> 4'";
    for (flags, expected) in [("--columns v", "five four one three two"), (transform, "FIVE ONE THREE TWO")] {
        let db = events(Postgres);
        let import = nightly(db.import(MODIFIED).flags(flags));
        import.takes(3);
        db.execute(&[insert(4, "four", 4), insert(5, "five", 4)].join("; "));
        import.clone().succeeds();
        assert_eq!(import.takes(0).lines().join(" "), expected);
    }
}

#[test]
fn increments_go_to_old_and_new_partitions() {
    let db = events(Postgres);
    let import = nightly(db.import(APPEND).flags("--columns id,v --partition-by v"));
    import.takes(3);
    db.execute(&[insert(4, "one", 4), insert(5, "five", 4)].join("; "));
    let dir = import.takes(2).directory;
    assert_eq!(dir.lines("out/v=one"), ["1", "4"]);
    assert_eq!(dir.lines("out/v=five"), ["5"]);
    assert_eq!(dir.lines("out"), ["1", "2", "3", "4", "5"]);
}

#[test]
fn the_cursor_is_exact_in_the_type_of_its_column() {
    for (engine, kind, first, second) in [
        (Postgres, "bigint", "9007199254740992", "9007199254740993"),
        (Postgres, "bigint", "-9223372036854775808", "9223372036854775807"),
        (Postgres, "numeric(30,14)", "1234567890123456.00000000000001", "1234567890123456.00000000000002"),
        (Postgres, "numeric", "0.1", "0.1000000000000000000001"),
        (Postgres, "date", "2024-02-28", "2024-02-29"),
        (Postgres, "timestamp", "2025-01-01 00:00:00.000001", "2025-01-01 00:00:00.000002"),
        (MySql, "bigint unsigned", "18446744073709551614", "18446744073709551615"),
        (MariaDb, "decimal(30,14)", "1234567890123456.00000000000001", "1234567890123456.00000000000002"),
        (MariaDb, "datetime(6)", "2025-01-01 00:00:00.000001", "2025-01-01 00:00:00.000002"),
        (Sqlite, "integer", "9007199254740992", "9007199254740993"),
    ] {
        let setup = format!("CREATE TABLE t (id int PRIMARY KEY, c {kind}); INSERT INTO t VALUES (1, '{first}')");
        let db = Database::new(engine, &setup);
        let import = nightly(db.import("--table t --incremental append --check-column c").format(Text));
        import.takes(1);
        db.execute(&format!("INSERT INTO t VALUES (2, '{second}')"));
        let run = import.takes(1);
        assert_eq!(printed_last_value(&run), second);
        assert_each_once(&import.takes(0).table(), 2);
    }
}

#[test]
fn the_time_zones_of_client_and_server_may_change_between_runs() {
    // The rows straddle the hour that Berlin has twice.
    let instants = ["2025-10-26 00:30:00", "2025-10-26 01:10:00", "2025-10-26 01:20:00"];
    let zones = [("Europe/Berlin", "Asia/Tokyo"), ("America/Los_Angeles", "Europe/Berlin"), ("Asia/Tokyo", "UTC")];
    for (engine, kind) in [(Postgres, "timestamptz"), (Postgres, "timestamp"), (MySql, "timestamp NULL")] {
        let db = Database::new(engine, &format!("CREATE TABLE t (id int PRIMARY KEY, changed {kind})"));
        let import = nightly(db.import(MODIFIED).format(Parquet));
        for (id, (instant, (client, server))) in (1..).zip(instants.iter().zip(zones)) {
            db.execute(&format!("INSERT INTO t VALUES ({id}, '{instant}')"));
            if engine == Postgres {
                db.execute(&format!("ALTER DATABASE {} SET TimeZone = '{server}'", db.database));
            }
            let table = import.clone().env("TZ", client).takes(1).table();
            assert_eq!(table.lines().last().unwrap().trim_end_matches('Z'), format!("{id}|{instant}"));
        }
    }
}

#[test]
fn a_printed_last_value_is_exact_in_the_hour_that_a_zone_has_twice() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int PRIMARY KEY, c timestamptz);
         INSERT INTO t VALUES (1, '2025-10-26 00:50Z'), (2, '2025-10-26 01:10Z')",
    );
    let import = db.import("--table t --incremental append --check-column c --columns id,c").like_sqoop();
    let import = import.env("TZ", "Europe/Berlin").format(Text);
    let first = import.takes(2);
    db.execute("INSERT INTO t VALUES (3, '2025-10-26 01:20Z')");
    assert_eq!(import.with("--last-value", printed_last_value(&first)).takes(1).table().column(0), ["3"]);
}

#[test]
fn a_row_stamped_by_the_servers_local_clock_is_not_taken_for_a_future_one() {
    for zone in ["Pacific/Kiritimati", "Pacific/Pago_Pago"] {
        let db = Database::new(Postgres, &create_table(Postgres));
        db.execute(&format!("ALTER DATABASE {} SET TimeZone = '{zone}'", db.database));
        let import = nightly(db.import(MODIFIED).format(Text));
        for id in 1..=2 {
            db.execute(&format!("INSERT INTO t VALUES ({id}, 'now', now() AT TIME ZONE '{zone}')"));
            assert_each_once(&import.takes(1).table(), id);
        }
    }
}

#[test]
fn reserved_words_and_mixed_case_serve_as_cursor_and_key() {
    for engine in SERVERS {
        let quoted = |sql: &str| if engine == Postgres { sql.replace('`', "\"") } else { sql.into() };
        let db = Database::new(
            engine,
            &quoted(
                "CREATE TABLE `Order` (`select` int PRIMARY KEY, `a``b` text, `lastSeen` timestamp NULL);
                 INSERT INTO `Order` VALUES (1, 'x', '2025-02-01'), (2, 'y', '2025-02-01')",
            ),
        );
        let import = db.import("--table Order --split-by select --incremental lastmodified --check-column lastSeen");
        let import = nightly(import.flags("--merge-key select --detect-deletes").format(Parquet));
        import.takes(2);
        db.execute(&quoted("UPDATE `Order` SET `a``b` = 'z', `lastSeen` = '2025-02-02' WHERE `select` = 1"));
        let run = import.takes(1);
        assert_eq!(run.table().names, ["select", &quoted("a`b"), "lastSeen"]);

        db.execute(&quoted("UPDATE `Order` SET `a``b` = NULL; DELETE FROM `Order` WHERE `select` = 2"));
        let export = "export {connect} --table Order --export-dir out --update-key select --update-mode allowinsert";
        db.command(export).within(&run.directory).succeeds();
        assert_eq!(db.lines(&quoted("SELECT `select`, `a``b` FROM `Order` ORDER BY 1")), ["1|z", "2|y"]);
    }
}

#[test]
fn shards_share_a_target_each_with_its_own_cursor() {
    let (north, south, dir) = (events(Postgres), events(Postgres), Directory::new());
    south.execute("UPDATE t SET id = id + 100");
    let [from_north, from_south] = [&north, &south].map(|db| db.import(APPEND).flags("--columns id").within(&dir));
    from_north.takes(3);
    from_south.clone().fails(&["cursor", "--last-value"]);
    from_south.clone().flags("--last-value none").takes(3);

    north.execute(&insert(4, "four", 4));
    south.execute(&insert(104, "four", 4));
    from_north.takes(1);
    assert_eq!(from_south.takes(1).lines(), ["1", "101", "102", "103", "104", "2", "3", "4"]);
}

#[test]
fn a_target_with_data_but_no_matching_cursor_is_refused() {
    let (db, dir) = (events(Sqlite), Directory::new());
    db.import("--table t").within(&dir).succeeds();
    let import = db.import(APPEND).within(&dir);
    import.clone().fails(&["cursor", "--last-value"]);
    db.execute(&insert(4, "four", 4));
    import.clone().flags("--last-value 2").fails(&["1 of these rows", "repeated"]);
    import.clone().flags("--last-value 3").takes(1);
    import.flags("--where 'id > 0'").fails(&["cursor"]);
    db.import(MODIFIED).within(&dir).fails(&["cursor"]);
}

#[test]
fn the_cursor_survives_a_plain_append_but_not_a_replacement() {
    let (db, dir) = (events(Postgres), Directory::new());
    let import = db.import(MODIFIED).flags("--columns id").within(&dir);
    import.takes(3);
    db.import("--query 'SELECT 50 AS id' --append").within(&dir).succeeds();
    db.execute(&insert(4, "four", 3));
    assert_eq!(import.takes(1).lines(), ["1", "2", "3", "4", "50"]);

    db.import("--table t --columns id --where 'id = 1' --delete-target-dir").within(&dir).succeeds();
    import.fails(&["cursor"]);
}

#[test]
fn a_failed_run_does_not_move_the_cursor() {
    let db = events(Postgres);
    let import = nightly(db.import(APPEND).flags("--columns id,v --fields-terminated-by ,"));
    import.takes(3);
    db.execute(&[insert(4, "a,b", 4), insert(5, "five", 5)].join("; "));
    import.clone().fails(&["delimiter"]);
    db.execute(&update(4, "four", 4));
    assert_eq!(import.takes(2).lines(), ["1,one", "2,two", "3,three", "4,four", "5,five"]);
}

#[test]
fn a_damaged_list_of_delivered_rows_stops_the_run() {
    let db = events(Sqlite);
    let import = nightly(db.import(MODIFIED));
    let dir = import.takes(3).directory;
    let list = dir.contents().into_keys().find(|name| name.contains(".sqarrow-delivered-")).unwrap();
    dir.write(&list, "cut short");
    import.fails(&[".sqarrow-delivered-", "damaged"]);
}

#[test]
fn a_dry_run_does_not_move_the_cursor() {
    let db = events(Postgres);
    let import = nightly(db.import(APPEND));
    let dir = import.takes(3).directory;
    db.execute(&insert(4, "four", 4));
    let before = dir.contents();
    import.clone().flags("--dry-run").succeeds();
    dir.assert_unchanged(&before);
    import.takes(1);
}

#[test]
fn what_cannot_work_as_an_increment_is_refused() {
    let db = events(Postgres);
    for (flags, fact) in [
        ("--incremental append --check-column v", "cannot be a check column"),
        ("--incremental append --check-column nosuch", "nosuch"),
        ("--incremental lastmodified --check-column id", "id"),
        ("--incremental sometimes --check-column id", "sometimes"),
        ("--incremental append --check-column id --last-value '1 OR true'", "1 OR true"),
        ("--incremental lastmodified --check-column changed --last-value yesterday", "yesterday"),
        ("--incremental append --check-column id --lookback soon", "soon"),
        ("--incremental append --check-column id --delete-target-dir", "--delete-target-dir"),
        ("--incremental append --check-column id --partition-by v --overwrite-partitions", "--overwrite-partitions"),
        ("--incremental append --check-column id --transform 'SELECT count(*) AS n FROM source'", "transform"),
        ("--incremental append --check-column id --transform 'SELECT id FROM source LIMIT 1'", "transform"),
    ] {
        db.import("--table t").flags(flags).fails(&[fact]);
    }
    let import = nightly(db.import("--table t --incremental lastmodified --check-column changed"));
    import.takes(3);
    import.fails(&["--append", "--merge-key"]);
}
