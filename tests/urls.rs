//! Connection URLs, and the JDBC parameters that scripts carry in them.

use crate::support::*;

#[test]
fn jdbc_and_plain_urls_work_and_schemes_ignore_case() {
    for (engine, schemes) in [
        (Postgres, ["postgresql:", "postgres:", "JDBC:PostgreSQL:"]),
        (MariaDb, ["mysql:", "jdbc:mariadb:", "jdbc:MySQL:"]),
    ] {
        let db = people(engine);
        for scheme in schemes {
            let url = format!("{scheme}//{}:{}/{}", db.host, db.port, db.database);
            let command = db.command("list-tables --username {user} --password {password}").with("--connect", &url);
            assert_eq!(command.succeeds().stdout, "people\n");
        }
    }
    let db = people(Sqlite);
    for scheme in ["sqlite:", "jdbc:sqlite:", "SQLite:"] {
        assert_eq!(sqarrow(&format!("list-tables --connect {scheme}{}", db.database)).succeeds().stdout, "people\n");
    }
}

#[test]
fn common_parameters_are_accepted_without_a_warning() {
    let mysql = "useSSL=false&useUnicode=true&characterEncoding=UTF-8&serverTimezone=UTC&connectTimeout=60000\
                 &socketTimeout=600000&allowPublicKeyRetrieval=true";
    let postgres = "ssl=false&sslmode=disable&connectTimeout=60&loginTimeout=60&socketTimeout=600";
    for (engine, parameters) in [(Postgres, postgres), (Postgres, "sslmode=prefer"), (MariaDb, mysql), (MySql, mysql)] {
        let db = people(engine);
        let import = db.with_parameters(parameters).command("import --connect {url} --username {user} --table people");
        assert_eq!(import.env("SQARROW_PASSWORD", &db.password).succeeds().warning_text(), "");
    }
}

#[test]
fn an_unknown_parameter_is_warned_of() {
    for engine in [Postgres, MariaDb] {
        let run = people(engine).with_parameters("noSuchParameter=1").import("--table people").succeeds();
        assert_mentions(&run.warning_text(), &["noSuchParameter"]);
    }
}

#[test]
fn a_url_that_demands_tls_is_never_served_in_the_clear() {
    // Neither of these servers offers TLS.
    for (engine, demands) in [
        (Postgres, ["sslmode=require", "sslmode=verify-full", "ssl=true"]),
        (MariaDb, ["useSSL=true", "useSSL=true&requireSSL=true", "sslMode=REQUIRED"]),
    ] {
        let db = people(engine);
        for parameters in demands {
            db.with_parameters(parameters).import("--table people").fails(&["TLS"]);
        }
    }
}

#[test]
fn current_schema_applies_to_tables_queries_and_listings() {
    let db = people(Postgres);
    db.execute("CREATE SCHEMA sales; CREATE TABLE sales.deals AS SELECT 9 AS id");
    let sales = db.with_parameters("currentSchema=sales");
    assert_eq!(sales.import("--table deals").succeeds().lines(), ["9"]);
    assert_eq!(sales.import("--query 'SELECT id FROM deals'").succeeds().lines(), ["9"]);
    assert_eq!(sales.command("list-tables {connect}").succeeds().stdout, "deals\n");
}

#[test]
fn zero_date_time_behavior_chooses_between_null_and_failure() {
    let db =
        Database::new(MariaDb, "SET sql_mode = ''; CREATE TABLE t (born date); INSERT INTO t VALUES ('0000-00-00')");
    for spelling in ["convertToNull", "CONVERT_TO_NULL"] {
        let run = db.with_parameters(&format!("zeroDateTimeBehavior={spelling}")).import("--table t").succeeds();
        assert_eq!(run.lines(), ["null"]);
        assert_eq!(run.warnings(), ["zero_date born 1"]);
    }
    db.with_parameters("zeroDateTimeBehavior=exception").import("--table t -m 1").like_sqoop().fails(&["born"]);
}

#[test]
fn server_timezone_is_the_zone_of_the_users_sql_and_moves_no_value() {
    let db = Database::new(
        MariaDb,
        "CREATE TABLE t (w datetime, i timestamp NULL); INSERT INTO t VALUES ('2024-01-01 00:00', '2024-01-01 00:00')",
    );
    let import = db.with_parameters("serverTimezone=Asia/Shanghai").import("--table t");
    let run = import.with("--where", "i = '2024-01-01 08:00'").format(Parquet).succeeds();
    assert_eq!(run.table().lines(), ["2024-01-01 00:00:00|2024-01-01 00:00:00Z"]);
}

#[test]
fn a_narrow_character_encoding_loses_no_character() {
    let db = Database::new(MariaDb, "CREATE TABLE t (s text); INSERT INTO t VALUES ('北京 é')");
    assert_eq!(db.with_parameters("characterEncoding=latin1").import("--table t").succeeds().lines(), ["北京 é"]);
}

#[test]
fn a_connection_parameter_file_acts_as_the_url_does() {
    let db = Database::new(MariaDb, "CREATE TABLE t (lvl tinyint(1)); INSERT INTO t VALUES (7)");
    let dir = Directory::new();
    dir.write("db.properties", db.fill("# numbers\ntinyInt1isBit = false\nuser={user}\npassword: {password}\n"));
    let import =
        db.command("import --connect {url} --table t -m 1 --target-dir out --connection-param-file db.properties");
    assert_eq!(import.like_sqoop().within(&dir).succeeds().lines(), ["7"]);
}

#[test]
fn a_connect_time_out_ends_the_wait_for_a_silent_server() {
    for (engine, parameters) in [(Postgres, "connectTimeout=1&loginTimeout=1"), (MariaDb, "connectTimeout=500")] {
        let db = people(engine);
        let relay = Relay::to(&db);
        relay.hold();
        db.through(&relay).with_parameters(parameters).import("--table people").fails(&["time"]);
    }
}

#[test]
fn a_socket_time_out_ends_the_wait_for_rows() {
    for (engine, parameters) in [(Postgres, "socketTimeout=1"), (MariaDb, "socketTimeout=1000")] {
        let db = numbered(engine, MANY);
        let relay = Relay::to(&db);
        let running = relay.hold_midway(db.through(&relay).with_parameters(parameters).import("--table t -m 1"), 1);
        running.wait().assert_failed(&["time"]);
    }
}
