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
    let postgres = "ssl=false&sslmode=disable&connectTimeout=60&loginTimeout=60&socketTimeout=600\
                    &keepalives_idle=30&loggerLevel=OFF&preferQueryMode=simple&loadBalanceHosts=true";
    for (engine, parameters) in [(Postgres, postgres), (Postgres, "sslmode=prefer"), (MariaDb, mysql), (MySql, mysql)] {
        let db = people(engine);
        let import = db.with_parameters(parameters).command("import --connect {url} --username {user} --table people");
        assert_eq!(import.env("SQARROW_PASSWORD", &db.password).succeeds().warning_text(), "");
    }
}

#[test]
fn an_unknown_parameter_is_refused_with_the_nearest_name_and_only_warned_of_as_sqoop() {
    for engine in [Postgres, MariaDb] {
        let db = people(engine);
        db.with_parameters("noSuchParameter=1").import("--table people").fails(&["noSuchParameter"]);
        let import = db.with_parameters("socketTimout=9").import("--table people -m 1");
        import.clone().fails(&["socketTimout", "`socketTimeout`"]);
        assert_mentions(&import.like_sqoop().succeeds().stderr, &["socketTimout"]);
    }
    sqarrow("list-tables --connect sqlite:x.db?colour=red").fails(&["colour"]);
}

#[test]
fn a_parameter_that_chooses_the_place_or_the_rows_is_never_ignored() {
    for (engine, parameters) in [
        (Postgres, ["service=other", "currentShema=x", "port=1", "dbname=postgres", "host=localhost", "maxRows=1"]),
        (MariaDb, ["socketFactory=x", "currentSchema=x", "port=1", "database=mysql", "host=localhost", "maxRows=1"]),
    ] {
        let db = people(engine);
        for parameter in parameters {
            let import = db.with_parameters(parameter).import("--table people -m 1");
            let name = format!("`{}`", parameter.split('=').next().unwrap());
            import.clone().fails(&[&name]);
            import.like_sqoop().fails(&[&name]);
        }
    }
}

#[test]
fn parameters_supply_what_the_address_leaves_out() {
    let closed = UnusedPort::new();
    for (engine, scheme) in [(Postgres, "postgresql"), (MariaDb, "mysql")] {
        let db = people(engine);
        let Login { host, port, database, .. } = &*db;
        for place in [
            format!("{host}/{database}?port={port}"),
            format!("{host}:{port}/{database}?port={port}&host={host}"),
            format!(":{port}/?host={host}&dbname={database}"),
            format!("/?port={},{port}&host={host},{host}&database={database}", closed.number()),
        ] {
            let list = db.command("list-tables --username {user} --password {password}");
            assert_eq!(list.with("--connect", &format!("{scheme}://{place}")).succeeds().stdout, "people\n");
        }
    }
}

#[test]
fn parameters_that_contradict_each_other_are_refused() {
    let db = people(Postgres);
    let import = |parameters| db.with_parameters(parameters).import("--table people -m 1");
    import("connectTimeout=50&connectTimeout=50&currentSchema=public&search_path=public").succeeds();
    import("connectTimeout=50&connecttimeout=60").fails(&["connecttimeout", "contradicts"]);
    import("connectTimeout=50&connecttimeout=60").like_sqoop().succeeds();
    import("currentSchema=a&options=-csearch_path=public").like_sqoop().fails(&["search_path", "contradicts"]);
    let dir = Directory::new();
    dir.write("db.properties", "currentSchema=public\n");
    import("currentSchema=a").flags("--connection-param-file db.properties").within(&dir).fails(&["currentSchema"]);
}

#[test]
fn the_role_of_the_server_chooses_among_hosts() {
    let db = people(Postgres);
    let (primary, standby) = (format!("{}:{}", db.host, db.port), format!("{}:{}", db.host, db.on_standby().port));
    let import = |hosts: &[&str], parameter: &str| {
        db.command("import --username {user} --password {password} --target-dir out")
            .with("--connect", &format!("postgresql://{}/{}?{parameter}", hosts.join(","), db.database))
            .with("--query", "SELECT pg_is_in_recovery()")
    };
    let (primary, standby) = (primary.as_str(), standby.as_str());
    for (parameter, hosts, is_standby) in [
        ("targetServerType=primary", &[standby, primary][..], "false"),
        ("targetServerType=secondary", &[primary, standby], "true"),
        ("targetServerType=preferSecondary", &[primary, standby], "true"),
        ("targetServerType=preferSecondary", &[primary], "false"),
        ("targetServerType=any", &[standby, primary], "true"),
        ("target_session_attrs=read-write", &[standby, primary], "false"),
        ("target_session_attrs=standby", &[primary, standby], "true"),
    ] {
        assert_eq!(import(hosts, parameter).succeeds().lines(), [is_standby], "{parameter}");
    }
    import(&[standby], "targetServerType=primary").fails(&["standby", "targetServerType"]);
    import(&[primary], "target_session_attrs=read-only").fails(&["writable"]);
    import(&[primary], "targetServerType=nearest").fails(&["nearest"]);
}

#[test]
fn settings_in_options_hold_for_the_users_sql() {
    let options = "options=-c%20TimeZone=Asia/Tokyo%20-c%20DateStyle=German,DMY%20-c%20statement_timeout=77s";
    let query = "SELECT current_setting('TimeZone'), '01/02/2024'::date::text, current_setting('statement_timeout')";
    let run = people(Postgres).with_parameters(options).import("").with("--query", query).succeeds();
    assert_eq!(run.lines(), ["Asia/Tokyo,2024-02-01,77s"]);
}

#[test]
fn a_read_only_url_takes_no_export() {
    let db = people(Postgres);
    let (login, dir) = (db.with_parameters("readOnly=true"), Directory::new());
    login.import("--table people").within(&dir).succeeds();
    db.execute("DELETE FROM people");
    login.command("export {connect} --table people --export-dir out").within(&dir).fails(&["read-only"]);
    assert_eq!(db.value("SELECT count(*) FROM people"), "0");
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

#[test]
fn tuning_of_real_drivers_is_accepted_and_an_ampersand_from_xml_is_explained() {
    let mysql = "yearIsDateType=false&transformedBitIsBoolean=true&useGmtMillisForDatetimes=true&fetchSize=9\
                 &emptyStringsConvertToZero=true&defaultAuthenticationPlugin=x&loadBalanceStrategy=random\
                 &transactionIsolation=READ-COMMITTED&serverTimezone=CTT&connectionCollation=utf8_general_ci";
    let postgres = "jaasLogin=false&kerberosServerName=postgres&OpenSourceSubProtocolOverride=true&loginTimeout=60.5";
    for (engine, parameters) in [(MariaDb, mysql), (Postgres, postgres)] {
        let db = people(engine);
        assert_eq!(db.with_parameters(parameters).import("--table people").succeeds().warning_text(), "");
        let pasted = db.with_parameters("useUnicode=true&amp;characterEncoding=utf8");
        pasted.import("--table people").fails(&["`&amp;`", "`&` alone"]);
    }
}

#[test]
fn a_zone_or_collation_for_the_session_holds_for_the_users_sql() {
    for engine in MYSQL_FAMILY {
        let db = Database::new(
            engine,
            "SET time_zone = '+00:00'; CREATE TABLE t (i timestamp NULL); INSERT INTO t VALUES ('2024-01-01 12:00')",
        );
        let import = |parameters, filter| db.with_parameters(parameters).import("--table t").with("--where", filter);
        for parameters in [
            "sessionVariables=time_zone=%27%2B08:00%27",
            "sessionVariables=@a=%27x,y%27;@@session.time_zone=%27%2B08:00%27&serverTimezone=Asia/Shanghai",
        ] {
            let run = import(parameters, "i = '2024-01-01 20:00'").format(Parquet).succeeds();
            assert_eq!(run.table().lines(), ["2024-01-01 12:00:00Z"]);
        }
        for (parameters, rows) in [
            ("connectionCollation=utf8mb4_general_ci", 1),
            ("connectionCollation=utf8mb4_bin", 0),
            ("sessionVariables=collation_connection=utf8_bin", 0),
        ] {
            assert_eq!(import(parameters, "date_format(i, '%b') = 'JAN'").succeeds().lines().len(), rows);
        }
        let narrow = import("sessionVariables=character_set_client=latin1", "char_length('北') = 1");
        assert_eq!(narrow.succeeds().lines().len(), 1);
        for (parameters, fact) in [
            ("serverTimezone=UTC&sessionVariables=time_zone=%27%2B08:00%27", "contradicts"),
            ("sessionVariables=time_zone=SYSTEM", "time_zone"),
            ("sessionVariables=sql_select_limit=5", "sql_select_limit"),
            ("connectionCollation=latin1_bin", "utf8mb4"),
        ] {
            import(parameters, "true").fails(&[fact]);
        }
    }
}
