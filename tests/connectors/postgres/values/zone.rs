//! The zone in which the server reads the user's SQL.

use super::*;

fn in_new_york(setup: &str) -> Database {
    let db = Database::new(Postgres, setup);
    set_default(&db, "TimeZone = 'America/New_York'");
    db
}

#[test]
fn a_filter_means_what_it_means_in_the_servers_zone_unless_one_is_asked_for() {
    let db = in_new_york(
        "CREATE TABLE t (id int PRIMARY KEY, at timestamptz);
         INSERT INTO t VALUES (1, '2024-01-02 03:00Z'), (2, '2024-01-02 12:00Z'), (3, '2024-01-03 03:00Z')",
    );
    set_default(&db, "DateStyle = 'SQL, DMY'");
    let pooled = Login::from_setting(Postgres, "TEST_PGBOUNCER_URL", &db.database);
    let import = |login: &Login| login.import("--table t").with("--where", "at::date = '02/01/2024'").format(Parquet);
    for login in [&*db, &pooled] {
        let run = import(login).env("TZ", "Asia/Tokyo").succeeds();
        assert_eq!(run.table().lines(), ["2|2024-01-02 12:00:00Z", "3|2024-01-03 03:00:00Z"]);
    }
    // Sqoop's driver asks for the zone of its process.
    for asked in [
        import(&db).flags("--time-zone UTC"),
        import(&db.with_parameters("serverTimezone=UTC")),
        import(&db).like_sqoop(),
    ] {
        assert_eq!(sorted(asked.succeeds().table().column(0)), ["1", "2"]);
    }
    let run = db.import("--table t").with("--where", "at::date = '2024-01-02'").succeeds();
    db.command("verify {connect} --table t --target-dir out")
        .with("--where", "at::date = '2024-01-02'")
        .within(&run.directory)
        .succeeds();
}

#[test]
fn defaults_and_triggers_run_in_the_servers_zone_and_the_values_that_are_sent_do_not_move() {
    let db = in_new_york(
        "CREATE TABLE t (at timestamptz, clock timestamp, made timestamp DEFAULT CURRENT_TIMESTAMP, note uuid)",
    );
    let dir = input("2024-11-03 05:30:00,2024-03-10 02:30:00,null\n2024-11-03 06:30:00,2024-03-10 02:30:00,null\n");
    for route in routes(Postgres) {
        db.export(&dir, &format!("--columns at,clock,note {route}")).loads(2);
    }
    let stored = db.lines("SELECT DISTINCT at, clock, now() - made AT TIME ZONE 'America/New_York' BETWEEN '0' AND '30 min' FROM t ORDER BY 1");
    assert_eq!(
        stored,
        ["2024-11-03 05:30:00+00|2024-03-10 02:30:00|t", "2024-11-03 06:30:00+00|2024-03-10 02:30:00|t"]
    );
}

#[test]
fn an_increment_takes_each_row_once_through_the_hour_that_comes_twice() {
    let db = in_new_york(
        "CREATE TABLE t (id int PRIMARY KEY, at timestamptz); INSERT INTO t VALUES (1, '2024-11-03 05:50Z')",
    );
    let increment =
        db.import("--table t --incremental lastmodified --check-column at --append").within(&Directory::new());
    increment.clone().succeeds();
    db.execute("INSERT INTO t VALUES (2, '2024-11-03 06:10Z')");
    increment.clone().succeeds();
    // The same rows are then spelled otherwise.
    set_default(&db, "TimeZone = 'Asia/Tokyo'");
    assert_eq!(increment.succeeds().lines(), ["1,2024-11-03 05:50:00.0", "2,2024-11-03 06:10:00.0"]);
}
