//! Sessions in a zone whose clocks change. On 2024-11-03, New York had 01:30 at 05:30 and at 06:30 UTC.

use super::*;

const INSTANTS: [(&str, &str); 7] = [
    ("1970-01-01 00:00:01", "1"),
    ("2024-07-01 03:30:00", "1719804600"),
    ("2024-11-03 04:59:59", "1730609999"),
    ("2024-11-03 05:00:00", "1730610000"),
    ("2024-11-03 05:30:00", "1730611800"),
    ("2024-11-03 06:30:00", "1730615400"),
    ("2024-11-03 07:00:00", "1730617200"),
];
const IN_NEW_YORK: [Server; 4] = [Hosted, Oldest, Newest, Maria];

/// The hosted server is there by itself.
fn in_new_york(server: Server, db: &Login) -> Login {
    db.with_parameters(if server == Hosted { "" } else { "serverTimezone=America/New_York" })
}

fn with_instants(server: Server) -> Database {
    let rows = INSTANTS.iter().enumerate().map(|(id, (time, _))| format!("({id}, '{time}')"));
    server.with(&format!(
        "SET time_zone = '+00:00'; CREATE TABLE t (id int PRIMARY KEY, u timestamp NULL, KEY (u));
         INSERT INTO t VALUES {}; CREATE VIEW v AS SELECT * FROM t",
        Vec::from_iter(rows).join(", ")
    ))
}

fn imported_instants() -> Vec<String> {
    INSTANTS.iter().enumerate().map(|(id, (time, _))| format!("{id}|{time}Z")).collect()
}

#[test]
fn the_users_sql_runs_in_the_servers_zone_unless_one_is_asked_for() {
    let db = with_instants(Hosted);
    let import = || db.import("--table t --columns id").with("--where", "date(u) = '2024-06-30'");
    assert_eq!(import().succeeds().lines(), ["1"]);
    assert_eq!(import().like_sqoop().env("TZ", "Asia/Tokyo").succeeds().lines(), ["1"]);
    assert_eq!(import().flags("--time-zone +09:00").succeeds().lines(), NO_ROWS);
}

#[test]
fn instants_arrive_exactly_from_a_table_a_view_and_a_query() {
    for server in IN_NEW_YORK {
        let db = with_instants(server);
        let login = in_new_york(server, &db);
        let bounds = "SELECT MIN(u), MAX(u) FROM t";
        for import in [
            login.import("--table t --split-by u -m 3").with("--boundary-query", bounds).format(Parquet),
            login.import("--table v --split-by u -m 3").format(Parquet),
            query(&login, "SELECT b.id, b.u FROM t a JOIN t b USING (id)"),
        ] {
            assert_eq!(import.succeeds().table().lines(), imported_instants());
        }
    }
}

#[test]
fn where_mysql_loses_which_of_two_instants_it_has_the_run_fails() {
    for server in VERSIONS {
        let db = with_instants(server);
        db.execute("CREATE ALGORITHM = MERGE VIEW merged AS SELECT * FROM t");
        let login = in_new_york(server, &db);
        let sorted = "SELECT b.id, b.u FROM t a LEFT JOIN t b USING (id) ORDER BY a.id + b.id";
        for (sql, is_exact) in [
            ("SELECT id, coalesce(u, u) AS u FROM t", server == Maria),
            ("SELECT * FROM merged", server == Maria),
            (sorted, server != Oldest),
        ] {
            if !is_exact {
                query(&login, sql).fails(&["`u`", "2024-11-03", "serverTimezone=UTC"]);
            }
            let login = if is_exact { login.clone() } else { db.with_parameters("serverTimezone=UTC") };
            assert_eq!(query(&login, sql).succeeds().table().lines(), imported_instants());
        }
    }
}

#[test]
fn an_increment_skips_nothing_in_the_hour_that_repeats() {
    for (server, table) in [(Hosted, "t"), (Newest, "v"), (Oldest, "v")] {
        let db = with_instants(server);
        db.execute("DELETE FROM t WHERE id > 4");
        let import = in_new_york(server, &db).import("-m 1 --incremental append --check-column u --lookback 0");
        let import = import.with("--table", table).format(Parquet).within(&Directory::new());
        import.clone().succeeds();
        db.execute("SET time_zone = '+00:00'; INSERT INTO t VALUES (5, '2024-11-03 06:10:00')");
        let expected = [&imported_instants()[..5], &["5|2024-11-03 06:10:00Z".to_owned()]].concat();
        assert_eq!(import.succeeds().table().lines(), expected);
    }
}

#[test]
fn a_zero_timestamp_is_never_taken_for_null_or_passed_over() {
    for server in IN_NEW_YORK {
        let db = with_instants(server);
        db.execute("SET sql_mode = 0; INSERT INTO t VALUES (9, '0000-00-00')");
        let login = in_new_york(server, &db);
        login.import("--table v -m 1").fails(&["zero date"]);
        login.import("--table t --incremental append --check-column u").fails(&["zero date"]);
    }
}

#[test]
fn instants_are_stored_exactly_while_defaults_and_triggers_run_in_the_zone() {
    let text: String = INSTANTS.iter().map(|(time, seconds)| format!("{seconds},{time}\n")).collect();
    for server in IN_NEW_YORK {
        let db = server.with(
            "CREATE TABLE t (id int, u timestamp NULL UNIQUE, made datetime DEFAULT CURRENT_TIMESTAMP, day date);
             CREATE TABLE stage (id int, u timestamp NULL);
             CREATE TRIGGER dated BEFORE INSERT ON t FOR EACH ROW SET NEW.day = date(NEW.u)",
        );
        let zone = if server == Hosted { "SYSTEM" } else { "America/New_York" };
        let login = in_new_york(server, &db);
        let upsert = "--update-key u --update-mode allowinsert";
        for way in
            ["--no-direct", "--direct", "--staging-table stage", upsert, &format!("--staging-table stage {upsert}")]
        {
            db.execute(if way.ends_with(upsert) { "UPDATE t SET id = 0" } else { "DELETE FROM t" });
            login.export(&input(&text), "--columns id,u").flags(way).loads(INSTANTS.len());
            let stored = db.lines(&format!(
                "SET time_zone = '{zone}';
                 SELECT id, unix_timestamp(u), timestampdiff(SECOND, made, now()) BETWEEN 0 AND 900, day = date(u)
                 FROM t ORDER BY id"
            ));
            assert_eq!(stored, INSTANTS.map(|(_, seconds)| format!("{seconds}|{seconds}|1|1")), "{way}");
        }
        login.export(&input("0,1969-12-31 23:00:00\n"), "--columns id,u").stops(&["`u`"]);
    }
}

#[test]
fn a_query_may_ask_for_no_cache() {
    for (server, hint) in [(Maria, "SQL_NO_CACHE"), (Oldest, "/*!40001 SQL_NO_CACHE */")] {
        let db = with_instants(server);
        let import = query(&in_new_york(server, &db), &format!("SELECT {hint} id, u FROM t"));
        assert_eq!(import.succeeds().table().lines(), imported_instants());
    }
}

#[test]
fn a_trigger_never_sees_an_instant_an_hour_off() {
    for server in [Newest, Maria] {
        let db = server.with(
            "CREATE TABLE t (u timestamp NULL, h int); CREATE TABLE stage (u timestamp NULL);
             CREATE TRIGGER hourly BEFORE INSERT ON t FOR EACH ROW SET NEW.h = hour(NEW.u)",
        );
        let (login, files) = (in_new_york(server, &db), input("2024-11-03 05:30:00\n2024-11-03 06:30:00\n"));
        login.export(&files, "--columns u --atomic").fails(&["an hour off", "--staging-table"]);
        login.export(&files, "--columns u --staging-table stage").loads(2);
        assert_eq!(db.lines("SELECT unix_timestamp(u), h FROM t ORDER BY 1"), ["1730611800|1", "1730615400|1"]);
    }
}
