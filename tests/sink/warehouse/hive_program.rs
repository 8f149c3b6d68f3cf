//! What is handed to `hive` or `beeline`. The real `hive` is slow to start, so most tests use a stand-in.

use super::harness::*;

const AWKWARD_VALUE: &str = r"it's; -- a \ ${env:HOME}";

#[test]
fn with_no_metastore_the_real_hive_makes_and_loads_the_table() {
    let db = Database::new(
        Postgres,
        r#"CREATE TABLE t (id int, "select" text, price numeric(6,2), day date);
           INSERT INTO t VALUES (1, E'up\ndown\001', 12.5, '2024-02-29'), (2, NULL, NULL, NULL)"#,
    );
    let hive = Hive::new();
    let import = db.import("--table t --hive-import --hive-partition-key k").with("--hive-database", hive.name());
    with_real_hive(hive.hdfs.targeting("staging", import)).with("--hive-partition-value", AWKWARD_VALUE).succeeds();
    assert_eq!(hive.columns("t"), ["id int", "select string", "price decimal(6,2)", "day date"]);
    assert_eq!(
        hive.lines("t"),
        [format!("1|up\ndown\x01|12.50|2024-02-29|{AWKWARD_VALUE}"), format!("2|<NULL>|<NULL>|<NULL>|{AWKWARD_VALUE}")]
    );
    assert_eq!(hive.hdfs.download().names(""), ["db"], "the emptied directory would stop the next run");
}

#[test]
fn with_no_metastore_files_go_only_into_a_table_that_reads_them_rightly() {
    let (db, hive) = (people(Postgres), Hive::new());
    hive.execute(&[
        "CREATE TABLE commas (id int, name string, qty int) ROW FORMAT DELIMITED FIELDS TERMINATED BY ','",
        "CREATE TABLE swapped (qty int, name string, id int) STORED AS PARQUET",
    ]);
    hive.import(&db, "--table people").succeeds();
    let import = |flags: &str| {
        let import = db.import("--table people --hive-import").flags(flags).with("--hive-database", hive.name());
        with_real_hive(hive.hdfs.targeting("staging", import))
    };
    import("--hive-table commas").fails(&["would misread", "other delimiters", "--hive-metastore"]);
    import("--hive-table swapped --as-parquetfile").fails(&["its columns are (qty int, name string, id int)"]);
    import("").succeeds();
    assert_eq!(["commas", "swapped", "people"].map(|table| hive.lines(table).len()), [0, 0, 6]);
}

/// One test, so that the real `hive` starts only three times.
#[test]
fn hive_4_reads_each_format_and_a_transactional_table_goes_through_it_both_ways() {
    let create = "CREATE TABLE t (id int, note text, price numeric(9,2), day date, seen timestamp, shop text)";
    let rows = r"(1, E'a\r\nb\001\\', 12.5, '2024-02-29', '2024-02-29 01:02:03.456', 'north'),
                 (2, NULL, NULL, NULL, NULL, 'south')";
    let (db, hive) = (Database::new(Postgres, &format!("{create}; INSERT INTO t VALUES {rows}")), Hive::new());
    let (mut script, mut expected) = (String::new(), Vec::new());
    for (table, format) in STORED_AS {
        hive.import(&db, &format!("--table t --partition-by shop --hive-table {table} {format}")).succeeds();
        script += &format!("SELECT '{table}', id, hex(note), price, day, seen, shop FROM {table};");
        expected.push(format!("{table}|1|610D0A62015C|12.50|2024-02-29|2024-02-29 01:02:03.456|north"));
        expected.push(format!("{table}|2|<NULL>|<NULL>|<NULL>|<NULL>|south"));
    }
    script += "CREATE TABLE acid (seen timestamp, day date, price decimal(9,2), note string, id int)
                   PARTITIONED BY (shop string) STORED AS ORC TBLPROPERTIES ('transactional' = 'true');
               INSERT INTO acid PARTITION (shop = 'north') (id, note) VALUES (7, 'by hive'), (8, 'deleted');
               DELETE FROM acid WHERE id = 8;";
    assert_eq!(hive.run_in_hive(&script), sorted(expected));

    with_real_hive(hive.import(&db, "--table t --hive-table acid --partition-by shop")).succeeds();
    let copy = Database::new(Postgres, create);
    with_real_hive(hive.export("acid", &copy)).succeeds();
    db.execute("INSERT INTO t (id, note, shop) VALUES (7, 'by hive', 'north')");
    assert_eq!(stored(&copy), stored(&db));
    assert_eq!(hive.tables(), ["acid", "in_avro", "in_parquet", "in_text"], "a staging table was left behind");
    let home = hive.hdfs.download();
    assert_eq!(home.data_files("").len(), 6, "staged files were left behind");
    home.assert_tidy();
}

#[test]
fn old_dates_and_timestamps_are_those_that_a_hive_in_another_zone_shows() {
    let create = "CREATE TABLE t (id int, day date, seen timestamp)";
    let rows = "(1, '0001-01-01', '2024-03-10 02:30:00.123'), (2, '1500-03-01', '1500-03-01 12:00:00')";
    let (db, hive) = (Database::new(Postgres, &format!("{create}; INSERT INTO t VALUES {rows}")), Hive::new());
    let warnings = STORED_AS.map(|(table, format)| {
        hive.import(&db, &format!("--table t --hive-table {table} {format} --allow-loss julian_in_hive"))
            .succeeds()
            .warnings()
    });
    assert_eq!(warnings, [vec![], vec!["julian_in_hive seen 1".to_owned()], vec![]]);

    let script = "SELECT * FROM in_avro; SELECT id, day, IF(id = 1, seen, NULL) FROM in_parquet;
        CREATE EXTERNAL TABLE its_parquet (id int, day date, seen timestamp) STORED AS PARQUET;
        CREATE EXTERNAL TABLE its_avro (id int, day date, seen timestamp) STORED AS AVRO;
        FROM in_text INSERT INTO its_parquet SELECT id, day, IF(id = 1, TIMESTAMP '2024-07-01 12:00:00', seen)
                     INSERT INTO its_avro SELECT id, day, IF(id = 1, TIMESTAMP '2024-07-01 12:00:00', seen);";
    let first = "1|0001-01-01|2024-03-10 02:30:00.123";
    assert_eq!(
        hive.run_in_hive_at("America/New_York", script),
        [first, first, "2|1500-03-01|1500-03-01 12:00:00", "2|1500-03-01|<NULL>"]
    );
    for table in ["its_parquet", "its_avro"] {
        let copy = Database::new(Postgres, create);
        hive.export(table, &copy).succeeds();
        assert_eq!(stored(&copy), ["1|0001-01-01|2024-07-01 12:00:00", "2|1500-03-01|1500-03-01 12:00:00"]);
    }
}

#[test]
fn the_program_is_found_by_the_flag_the_variable_or_the_path() {
    let (db, hive) = (people(Sqlite), StandIn::new());
    let import = hive.recording(db.import("--table people --hive-import"));
    for command in [
        import.clone().with("--hive-home", &StandIn::home()),
        import.clone().env("HIVE_HOME", &StandIn::home()),
        import.clone().env("PATH", &format!("{}/bin:/usr/bin:/bin", StandIn::home())),
    ] {
        let run = command.succeeds();
        assert_eq!(run.lines(), ["1\x01ann\x0110", "2\x01bob\x01\\N", "3\x01\\N\x0130"]);
        assert!(hive.take("arguments").starts_with("hive\n-S\n-e\nDESCRIBE FORMATTED `people`\nhive\n-f\n"));
        let load = format!("{}' INTO TABLE `people`;", run.directory.path("out").display());
        assert_mentions(&hive.take("script"), &["CREATE TABLE IF NOT EXISTS `people`", "LOAD DATA INPATH", &load]);
    }
    import.env("PATH", "/nonexistent").fails(&["hive", "--hive-metastore"]);
}

#[test]
fn the_script_follows_the_flags() {
    let (db, hive) = (people(Postgres), StandIn::new());
    for (flags, facts) in [
        ("--as-parquetfile --hive-overwrite", &["STORED AS PARQUET", "OVERWRITE INTO TABLE `people`"][..]),
        ("--as-avrodatafile --hive-table dw.staff", &["STORED AS AVRO", "INTO TABLE `dw`.`staff`"]),
        ("--create-hive-table --map-column-hive qty=BIGINT", &["CREATE TABLE `people`", "`qty` BIGINT"]),
        ("--external-table-dir file:///lake/people", &["CREATE EXTERNAL TABLE", "LOCATION 'file:", "/lake/people'"]),
        ("--where 'id < 3' --partition-by name", &["PARTITIONED BY", "='ann')", "='bob')"]),
    ] {
        hive.serving(db.import("--table people --hive-import").flags(flags)).succeeds();
        assert_mentions(&hive.take("script"), facts);
    }
}

#[test]
fn a_name_never_becomes_a_statement() {
    let setup = r#"CREATE TABLE t (id int, "a` int); DROP TABLE x; --" int); INSERT INTO t VALUES (1, 2)"#;
    let (db, hive) = (Database::new(Postgres, setup), StandIn::new());
    let import = hive.serving(db.import("--table t --hive-import"));
    import.clone().succeeds();
    let script = hive.take("script");
    assert_mentions(&script, &["`a_int__droptablex___` INT"]);
    assert_eq!(script.matches(';').count(), 2, "{script}");

    let name = "t`; DROP TABLE x; --";
    for flags in [["--hive-table", ""], ["--hive-database", ""], ["--hive-partition-key", "--hive-partition-value v"]] {
        import.clone().with(flags[0], name).flags(flags[1]).fails(&[name]);
    }
    import.with("--map-column-hive", "id=INT); DROP TABLE x; --").fails(&["DROP TABLE"]);
    assert_eq!(hive.take("script"), "");
}

#[test]
fn beeline_gets_the_password_in_a_private_file() {
    let (db, hive) = (people(Sqlite), StandIn::new());
    let url = "jdbc:hive2://warehouse.invalid:10000/default;ssl=true";
    let import = db.import("--table people --hive-import --hs2-user etl --hs2-password open-sesame");
    let run = hive.serving(import).with("--hs2-url", url).succeeds();
    let arguments = hive.take("arguments");
    assert!(arguments.starts_with("beeline\n"));
    assert_mentions(&arguments, &[url, "etl"]);
    assert!(!format!("{arguments}{}{}{}", run.stdout, run.stderr, run.report).contains("open-sesame"));
    assert_mentions(&hive.take("files"), &["open-sesame"]);
    assert_eq!(hive.take("modes"), "600\n600\n", "one for the question, and one for the script");
    assert_mentions(&hive.take("script"), &["CREATE TABLE IF NOT EXISTS `people`", "LOAD DATA INPATH"]);
}

#[test]
fn a_program_that_fails_fails_the_run_with_its_words() {
    let (db, hive) = (people(Sqlite), StandIn::new());
    let run =
        hive.serving(db.import("--table people --hive-import")).env("COMPLAINT", "FAILED: no such database").run();
    run.assert_failed(&["hive", "64"]);
    assert_mentions(&run.stderr, &["FAILED: no such database"]);
}

#[test]
fn the_cursor_of_a_table_that_hive_writes_belongs_to_that_table() {
    let (db, hive, program) = (people(Postgres), Hive::new(), StandIn::new());
    let create = |table| format!("CREATE TABLE {table} (id int, name string, qty int) STORED AS ORC");
    hive.execute(&[&create("one"), &create("other"), &create("filled"), "INSERT INTO filled VALUES (1, 'ann', 10)"]);
    let import = |table: &str| {
        program.serving(
            hive.import(&db, &format!("--table people --incremental append --check-column id --hive-table {table}")),
        )
    };
    assert_eq!(["one", "one", "other"].map(|table| import(table).succeeds().figure("rows")), [3, 0, 3]);
    import("filled").fails(&["has data, but no cursor"]);
}

#[test]
fn with_no_metastore_a_dropped_table_is_not_given_only_the_new_rows() {
    let (db, hive) = (people(Sqlite), StandIn::new());
    let import = db.import("--table people --hive-import --incremental append --check-column id");
    let import = hive.serving(import).within(&Directory::new());
    let run = import.clone().succeeds();
    // As Hive would have moved it.
    std::fs::remove_file(run.directory.path("out").join(&run.files()[0])).unwrap();
    import.env("COMPLAINT", "FAILED: Table not found").fails(&["does not describe", "--full-refresh"]);
}

#[test]
fn a_merge_needs_the_metastore() {
    let (db, hive) = (sales(), StandIn::new());
    let import = db.import("--table t --hive-import --incremental lastmodified --check-column day --merge-key id");
    hive.serving(import).fails(&["merge", "Metastore"]);
    assert_eq!(hive.take("arguments"), "");
}

#[test]
fn orc_rcfile_and_bucketed_tables_are_left_for_hive_to_write() {
    let (db, hive, program) = (people(Postgres), Hive::new(), StandIn::new());
    for (table, storage, mode, verb) in [
        ("in_orc", "STORED AS orc", "", "INSERT INTO"),
        ("in_rcfile", "STORED AS rcfile", "--hive-overwrite", "INSERT OVERWRITE"),
        ("bucketed", "CLUSTERED BY (id) INTO 2 BUCKETS STORED AS parquet", "", "INSERT INTO"),
    ] {
        hive.execute(&[&format!("CREATE TABLE {table} (id int, name string, qty int) {storage}")]);
        program.serving(hive.import(&db, &format!("--table people --hive-table {table} {mode}"))).succeeds();
        let target = format!("{verb} TABLE `{}`.`{table}`", hive.name());
        assert_mentions(&program.take("script"), &["STORED AS PARQUET", &target]);
    }
    let import = hive.import(&db, "--table people --hive-table in_orc");
    program.serving(import.clone()).env("COMPLAINT", "FAILED: no queue").fails(&["hive"]);
    import.env("PATH", "/nonexistent").fails(&["in_orc", "hive"]);
    let home = hive.hdfs.download();
    assert_eq!(home.data_files(""), NO_ROWS);
    home.assert_tidy();
}

#[test]
fn any_other_storage_stanza_is_passed_on_to_hive() {
    let (db, hive, program) = (people(Postgres), Hive::new(), StandIn::new());
    let stanza = "stored as orc tblproperties ('orc.compress'='SNAPPY')";
    let import = hive.hcatalog_import(&db, "--table people --hcatalog-table staff --create-hcatalog-table");
    program.serving(import).with("--hcatalog-storage-stanza", stanza).succeeds();
    assert_mentions(&program.take("script"), &[stanza, &format!("INSERT INTO TABLE `{}`.`staff`", hive.name())]);
}
