//! A source whose columns change between runs.

use super::*;

#[test]
fn an_added_column_is_null_in_the_old_rows_and_rewrites_their_files_once() {
    for (mode, format) in [(APPEND, Parquet), (APPEND, Avro), (MODIFIED, Avro), (MERGE, Parquet)] {
        let db = events(Postgres);
        let import = nightly(db.import(mode).format(format));
        import.takes(3);
        db.execute("ALTER TABLE t ADD COLUMN extra int; INSERT INTO t VALUES (4, 'four', '2025-01-04', 40)");
        let run = import.takes(1);
        let table = run.table();
        assert_eq!(table.names, ["id", "v", "changed", "extra"]);
        assert_eq!(
            sorted(table.rows.iter().map(|row| format!("{}|{}", row[1], row[3]))),
            ["four|40", "one|<NULL>", "three|<NULL>", "two|<NULL>"]
        );

        db.execute(&insert(5, "five", 5));
        let next = import.takes(1);
        assert_eq!(next.report["increment"]["files_rewritten"], 0);
        assert_mirrors(&db, &next);
    }
}

#[test]
fn a_column_may_be_added_in_the_middle_of_a_partitioned_target() {
    let db = events(MariaDb);
    let import = nightly(db.import(APPEND).flags("--partition-by v").format(Parquet));
    import.takes(3);
    db.execute("ALTER TABLE t ADD COLUMN extra int AFTER id; INSERT INTO t VALUES (4, 40, 'one', '2025-01-04')");
    let run = import.takes(1);
    assert_each_once(&run.table(), 4);
    let table = run.directory.table("out/v=one", Parquet);
    assert_eq!(table.lines(), ["1|<NULL>|2025-01-01 00:00:00", "4|40|2025-01-04 00:00:00"]);
}

#[test]
fn types_may_widen_and_so_may_the_cursors_own() {
    for (flags, format) in [("", Avro), ("--merge-key id", Parquet)] {
        let db = Database::new(
            Postgres,
            "CREATE TABLE t (id int PRIMARY KEY, d numeric(4,2), r real, s varchar(2));
             INSERT INTO t VALUES (1, 1.25, 0.5, 'ab')",
        );
        let import = nightly(db.import(APPEND).flags(flags).format(format));
        import.takes(1);
        db.execute(
            "ALTER TABLE t ALTER id TYPE bigint, ALTER d TYPE numeric(20,3), ALTER r TYPE float8, ALTER s TYPE text;
             INSERT INTO t VALUES (5000000000, 12345678901.125, 0.1, 'longer')",
        );
        let table = import.takes(1).table();
        assert_eq!(table.types, ["int64", "decimal(20,3)", "float64", "string"]);
        assert_eq!(table.lines(), ["1|1.250|0.5|ab", "5000000000|12345678901.125|0.1|longer"]);
    }
}

#[test]
fn a_widened_key_still_finds_its_old_row() {
    for format in FORMATS {
        let db = events(Postgres);
        let import = nightly(db.import(MERGE).format(format));
        import.takes(3);
        db.execute(&format!("ALTER TABLE t ALTER id TYPE bigint; {}", update(1, "uno", 4)));
        assert_mirrors(&db, &import.takes(1));
    }
}

#[test]
fn any_other_change_stops_the_run_and_names_the_column() {
    for (format, change, column) in [
        (Parquet, "DROP amount", "amount"),
        (Avro, "RENAME amount TO total", "amount"),
        (Parquet, "ALTER amount TYPE int", "amount"),
        (Avro, "ALTER amount TYPE text", "amount"),
        (Parquet, "ALTER amount TYPE float8", "amount"),
        (Parquet, "ALTER price TYPE numeric(6,3)", "price"),
        (Text, "ADD extra int", "extra"),
        (Csv, "ADD extra int", "extra"),
    ] {
        let setup =
            "CREATE TABLE t (id int PRIMARY KEY, amount bigint, price numeric(6,2)); INSERT INTO t VALUES (1, 1, 1)";
        let db = Database::new(Postgres, setup);
        let import = nightly(db.import(APPEND).format(format));
        import.takes(1);
        db.execute(&format!("ALTER TABLE t {change}; INSERT INTO t VALUES (2)"));
        import.clone().fails(&[column, "--full-refresh"]);
        assert_equals_full_import(&db, &import.clone().flags("--full-refresh").takes(2), format);
        import.takes(0);
    }
}

#[test]
fn a_new_columns_values_reach_the_old_rows_or_the_run_stops() {
    // Row 3 is among those that are read again, and row 1 is not.
    for change in ["DEFAULT true", "; UPDATE t SET vip = true WHERE id = 1", "; UPDATE t SET vip = true WHERE id = 3"] {
        for mode in [APPEND, MODIFIED, MERGE] {
            let db = events(Postgres);
            let mut import = nightly(db.import(mode).format(Parquet));
            import.takes(3);
            db.execute(&format!("ALTER TABLE t ADD COLUMN vip boolean {change}; {}", insert(4, "four", 3)));
            if mode != MERGE {
                import.clone().fails(&["`vip` is new", "--full-refresh"]);
                import = import.flags("--full-refresh");
            }
            assert_equals_full_import(&db, &import.succeeds(), Parquet);
        }
    }
}

#[test]
fn values_that_change_as_a_column_widens_reach_a_merge_and_stop_an_append() {
    let hiding = "--transform 'SELECT id, q * 2 AS q, changed FROM source'";
    for (engine, change, flags) in [
        (Postgres, "ALTER q TYPE bigint USING q * 100", ""),
        (Postgres, "ALTER q TYPE bigint USING q * 100", hiding),
        (Postgres, "ALTER d TYPE numeric(10,2) USING d * 100", ""),
        // No hash is of row 50.
        (Postgres, "ALTER d TYPE numeric(12,4) USING CASE id WHEN 50 THEN 0.0001 ELSE d END", ""),
        (MariaDb, "MODIFY q bigint; UPDATE t SET q = q * 100", ""),
        (MySql, "MODIFY d decimal(12,4); UPDATE t SET q = -1 WHERE id = 50", ""),
    ] {
        for mode in [MERGE, MODIFIED] {
            let db = Database::new(engine, &create_table(engine));
            let row = |n: u32| format!("({n}, {n}, {n}.25, '2024-{:02}-{:02}')", n / 20 + 1, n % 20 + 1);
            db.execute(&format!(
                "ALTER TABLE t ADD q int, ADD d numeric(8,2); INSERT INTO t (id, q, d, changed) VALUES {}",
                Vec::from_iter((1..=100).map(row)).join(", ")
            ));
            let mut import = nightly(db.import(mode).flags(flags).format(Parquet));
            import.takes(100);
            db.execute(&format!("ALTER TABLE t {change}"));
            if mode == MODIFIED {
                import.clone().fails(&["would differ from its source", "--full-refresh"]);
                import = import.flags("--full-refresh");
            }
            let full = db.import("--table t").flags(flags).format(Parquet).succeeds();
            assert_eq!(import.succeeds().table().lines(), full.table().lines(), "{change}");
        }
    }
}

#[test]
fn a_refill_is_noticed_though_a_column_has_widened() {
    let db = events(Postgres);
    let import = nightly(db.import(APPEND).format(Parquet));
    import.takes(3);
    let rows = [insert(1, "uno", 4), insert(2, "dos", 5), insert(3, "tres", 6)].join("; ");
    db.execute(&format!("TRUNCATE t; ALTER TABLE t ALTER id TYPE bigint; {rows}"));
    import.fails(&["filled again", "--full-refresh"]);
}
