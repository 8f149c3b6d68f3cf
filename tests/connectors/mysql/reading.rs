//! What the server would replace or cut on the way out.

use super::*;

#[test]
fn a_computed_bit_is_its_number_and_not_the_bits_of_its_digits() {
    for server in VERSIONS {
        let db = server.with("CREATE TABLE t (f bit(1), w bit(8)); INSERT INTO t VALUES (0, 5)");
        let sql = "SELECT coalesce(f, f) AS a, ifnull(w, w) AS b, max(w) AS c FROM t GROUP BY f, w";
        assert_eq!(query(&db, sql).succeeds().table().lines()[0].replace("false", "0"), "0|5|5");
        let table = query(&db, "SELECT coalesce(f, f) AS a, ifnull(w, w) AS b FROM t").succeeds().table();
        assert_eq!(table.lines(), ["false|5"]);
        let as_text = query(&db, "SELECT ifnull(w, w) AS b FROM t").flags("--map-column-java b=String");
        assert_eq!(as_text.succeeds().table().lines(), ["5"]);
    }
}

#[test]
fn columns_of_one_name_are_told_apart_when_the_query_must_be_wrapped() {
    for server in VERSIONS {
        let db = server.with("CREATE TABLE t (id int, w bit(8)); INSERT INTO t VALUES (1, 5), (2, 6)");
        let import = query(&db, "SELECT a.id, b.id, ifnull(a.w, b.w) AS w FROM t a JOIN t b USING (w) ORDER BY 1 DESC");
        match server {
            Oldest => drop(import.fails(&["its own name"])),
            _ => assert_eq!(import.succeeds().table().lines_in_order(), ["2|2|6", "1|1|5"]),
        }
    }
}

#[test]
fn a_character_with_no_form_in_unicode_fails_the_run_and_verify() {
    for server in VERSIONS {
        let db = server.with(
            "CREATE TABLE t (id int PRIMARY KEY, v varchar(9) CHARSET sjis, e text CHARSET cp1250);
             INSERT INTO t VALUES (1, '日本?', 'ž?'), (2, '?', ''); CREATE VIEW w AS SELECT * FROM t",
        );
        let run = db.import("--table t --split-by v -m 2").format(Parquet).succeeds();
        assert_eq!(run.table().lines(), ["1|日本?|ž?", "2|?|"]);
        db.execute("SET sql_mode = ''; UPDATE t SET v = X'8740', e = X'81' WHERE id = 2");
        db.command("verify {connect} --table t --target-dir out").within(&run.directory).fails(&["`v`", "0x8740"]);
        db.import("--table t").fails(&["`v`", "id = 2", "0x8740", "HEX()"]);
        db.import("--table w -m 1 --columns id,e").like_sqoop().fails(&["`e`", "0x81"]);
        query(&db, "SELECT concat(v, v) AS twice FROM t").fails(&["`twice`", "0x87408740"]);
        let run = db.import("--table t --on-unrepresentable null").format(Parquet).succeeds();
        assert_eq!(run.table().lines(), ["1|日本?|ž?", "2|<NULL>|<NULL>"]);
        assert_eq!(run.warnings(), ["unrepresentable e 1", "unrepresentable v 1"]);
    }
}

#[test]
fn group_concat_is_whole_or_fails() {
    for server in VERSIONS {
        let db =
            server.with("CREATE TABLE t (v mediumtext); INSERT INTO t VALUES (repeat('a', 6e5)), (repeat('b', 6e5))");
        let sql = "SELECT length(group_concat(v)) AS n FROM t";
        assert_eq!(query(&db, sql).succeeds().table().lines(), ["1200001"]);
        let limited = db.with_parameters("sessionVariables=group_concat_max_len=1024");
        query(&limited, sql).flags("--allow-loss server_warning").fails(&["1260", "group_concat_max_len"]);
    }
}

#[test]
fn a_recursion_that_mariadb_ends_early_fails_the_run() {
    let sql = "WITH RECURSIVE g(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM g WHERE i < 5000) SELECT i FROM g WHERE $CONDITIONS";
    let db = Maria.with("");
    query(&db, sql).like_sqoop().fails(&["1931", "max_recursive_iterations"]);
    let run = query(&db.with_parameters("sessionVariables=max_recursive_iterations=9999"), sql).succeeds();
    assert_eq!(run.figure("rows"), 5000);
}

#[test]
fn an_increment_notices_that_a_generated_column_is_defined_anew() {
    for server in [Newest, Maria] {
        let db = server.with(
            "CREATE TABLE t (id int PRIMARY KEY, e varchar(9), x varchar(40) AS (e) VIRTUAL);
             INSERT INTO t (id, e) VALUES (1, 'A'), (2, 'b'), (3, 'C')",
        );
        let import = db.import("--table t --incremental append --check-column id").within(&Directory::new());
        import.clone().succeeds();
        db.execute("ALTER TABLE t MODIFY x varchar(40) AS (upper(e)) VIRTUAL; INSERT INTO t (id, e) VALUES (4, 'D')");
        import.fails(&["generated column `x`"]);
    }
}

#[test]
fn a_result_beyond_the_servers_packet_fails_the_run() {
    let db = Hosted.with("CREATE TABLE t (v text); INSERT INTO t VALUES ('abc')");
    query(&db, "SELECT repeat(v, 500000) AS v FROM t WHERE $CONDITIONS").like_sqoop().fails(&["max_allowed_packet"]);
}

#[test]
fn a_value_that_is_cut_to_a_type_is_a_loss_but_a_filters_conversion_and_a_division_by_zero_are_not() {
    for server in VERSIONS {
        let db = server.with("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, '5'), (2, 'five')");
        let sql = "SELECT sec_to_time(id * 9999999) AS spent FROM t";
        query(&db, sql).fails(&["1292", "--allow-loss server_warning"]);
        let run = query(&db, sql).flags("--allow-loss server_warning").succeeds();
        assert_eq!(run.warnings(), ["server_warning  2"]);
        assert_eq!(db.import("--table t --where 'v = 5'").succeeds().lines(), ["1,5"]);
        assert_eq!(query(&db, "SELECT id FROM t WHERE v = 5").succeeds().table().lines(), ["1"]);
        assert_eq!(query(&db, "SELECT id DIV (id - 1) AS n FROM t").succeeds().table().lines(), ["2", NULL]);
    }
}

#[test]
fn the_servers_mode_changes_no_value_and_still_reads_the_users_sql() {
    let db = Hosted.with(
        "SET sql_mode = 0; CREATE TABLE t (id int PRIMARY KEY, c char(5)); INSERT INTO t VALUES (1, 'ab'), (2, '')",
    );
    assert_eq!(db.import("--table t --split-by c -m 2").format(Parquet).succeeds().table().lines(), ["1|ab", "2|"]);
    assert_eq!(query(&db, "SELECT c || '!' AS v, '' AS e FROM t").succeeds().table().lines(), ["!|", "ab!|"]);
    db.export(&input("3,\n"), "").loads(1);
    assert_eq!(db.value("SELECT c IS NULL FROM t WHERE id = 3"), "0");
}

#[test]
fn an_increment_on_a_federated_table_takes_the_lookback() {
    let db = Oldest.with("CREATE TABLE base (id int PRIMARY KEY)");
    let Login { user, password, host, port, database, .. } = &*db;
    db.execute(&format!(
        "CREATE TABLE t (id int PRIMARY KEY) ENGINE = FEDERATED
         CONNECTION = 'mysql://{user}:{password}@{host}:{port}/{database}/base'"
    ));
    let import = db.import("--table t --incremental append --check-column id").within(&Directory::new());
    for (id, expected) in [(2, &["2"][..]), (1, &["1", "2"])] {
        db.execute(&format!("INSERT INTO base VALUES ({id})"));
        let run = import.clone().succeeds();
        assert_mentions(&run.stderr, &["FEDERATED", "--lookback"]);
        assert_eq!(run.lines(), expected);
    }
}

#[test]
fn a_user_variable_numbers_rows_and_sums_them() {
    for server in VERSIONS {
        let db = server
            .with("CREATE TABLE t (id int PRIMARY KEY, n decimal(5,2)); INSERT INTO t VALUES (7, 1.25), (8, 2.5)");
        for (step, expected) in [("1", [1.0, 2.0]), ("n", [1.25, 3.75])] {
            let sql = format!("SELECT @v := @v + {step} AS v FROM t, (SELECT @v := 0) i WHERE $CONDITIONS ORDER BY id");
            let lines = query(&db, &sql).succeeds().table().lines();
            assert_eq!(Vec::from_iter(lines.iter().map(|line| line.parse::<f64>().unwrap())), expected);
        }
    }
}

#[test]
fn a_plain_view_a_count_and_a_cut_that_is_asked_for_lose_nothing() {
    for server in VERSIONS {
        let db = server.with(
            "CREATE TABLE t (id int PRIMARY KEY, v varchar(9)); INSERT INTO t VALUES (1, '5'), (2, 'five');
             CREATE VIEW plain AS SELECT id, v FROM t; CREATE VIEW sums AS SELECT id, id + v AS n FROM t;
             CREATE VIEW above AS SELECT id, n FROM sums",
        );
        assert_eq!(db.import("--table plain -m 1 --where 'v = 5'").succeeds().lines(), ["1,5"]);
        assert_eq!(query(&db, "SELECT count(*) n FROM t WHERE v = 5").succeeds().table().lines(), ["1"]);
        assert_eq!(query(&db, "SELECT cast(v AS char(3)) AS c FROM t").succeeds().table().lines(), ["5", "fiv"]);
        query(&db, "SELECT cast(v AS signed) AS c FROM t").fails(&["1292"]);
        // 5.7 adds a varchar with no warning.
        if server != Oldest {
            db.import("--table above -m 1").fails(&["1292"]);
        }
    }
}

#[test]
fn a_column_whose_characters_are_checked_hides_no_warning() {
    let db = Maria.with("CREATE TABLE t (s varchar(9) CHARSET cp1251); INSERT INTO t VALUES ('я')");
    query(&db, "SELECT s, convert(s USING latin1) AS a FROM t").fails(&["1977"]);
    let silent = db.with_parameters("sessionVariables=max_error_count=0");
    query(&silent, "SELECT s, cast(s AS signed) AS n FROM t").fails(&["max_error_count"]);
}

#[test]
fn a_query_is_not_wrapped_in_a_zone_with_one_offset() {
    for server in VERSIONS {
        let db = server.with(
            "SET time_zone = '+00:00'; CREATE TABLE t (id int, at timestamp NULL);
             INSERT INTO t VALUES (1, '2024-01-02 03:04:05')",
        );
        let west = db.with_parameters("sessionVariables=time_zone=%27-05:00%27");
        let import = query(&west, "SELECT SQL_NO_CACHE a.at, b.at FROM t a JOIN t b USING (id)");
        assert_eq!(import.succeeds().table().lines(), ["2024-01-02 03:04:05Z|2024-01-02 03:04:05Z"]);
        let late = query(&west, "SELECT id, at FROM t")
            .with("--transform", "SELECT id FROM source WHERE at > TIMESTAMP '2024-01-02 03:00:00'");
        assert_eq!(late.succeeds().table().lines(), ["1"]);
    }
}

#[test]
fn a_character_with_no_form_in_unicode_is_found_inside_an_expression_and_by_eval() {
    for server in VERSIONS {
        let db = server.with(
            "CREATE TABLE t (id int, v varchar(9) CHARSET sjis); INSERT INTO t VALUES (1, '本?');
             CREATE VIEW w AS SELECT json_object('a', v) AS j FROM t",
        );
        let eval = || db.command("eval {connect} --query 'SELECT v FROM t'");
        assert!(eval().succeeds().stdout.contains("本?"));
        assert_eq!(query(&db, "SELECT json_array(v) AS j FROM t").succeeds().table().lines(), [r#"["本?"]"#]);
        db.execute("UPDATE t SET v = X'8740'");
        for command in [query(&db, "SELECT json_object('a', v) AS j FROM t"), db.import("--table w -m 1"), eval()] {
            command.fails(&["`v`", "0x8740", "HEX("]);
        }
        assert_eq!(query(&db, "SELECT id, HEX(v) AS v FROM t").succeeds().table().lines(), ["1|8740"]);
    }
}

#[test]
fn eval_shows_a_computed_bit_as_its_number() {
    for server in VERSIONS {
        let db = server.with("CREATE TABLE t (w bit(8)); INSERT INTO t VALUES (5), (55)");
        for sql in [
            "SELECT coalesce(w, w) AS n FROM t ORDER BY w",
            "SELECT max(w) AS n FROM t GROUP BY w ORDER BY w",
            "SELECT w AS n FROM t ORDER BY w;",
        ] {
            let shown = db.command("eval {connect}").with("--query", sql).succeeds().stdout;
            let cells = shown.split(|c: char| !c.is_alphanumeric()).filter(|cell| !cell.is_empty());
            assert_eq!(Vec::from_iter(cells), ["n", "5", "55"], "{sql}");
        }
    }
}

#[test]
fn a_subquerys_bit_beside_a_total_is_not_garbled() {
    let db = Maria.with("CREATE TABLE t (w bit(8)); INSERT INTO t VALUES (5)");
    query(&db, "SELECT count(*) AS n, (SELECT w FROM t) AS b FROM t").fails(&["`b`", "+ 0"]);
    assert_eq!(
        query(&db, "SELECT count(*) AS n, (SELECT w FROM t) + 0 AS b FROM t").succeeds().table().lines(),
        ["1|5"]
    );
}
