//! Numbers, durations, intervals and nanoseconds, for columns of dates and times.

use super::{by_duckdb, sample};
use crate::sink::export::harness::*;

#[test]
fn a_number_is_no_time_until_something_says_so() {
    let dir = by_duckdb("SELECT 20240102::BIGINT AS v");
    for sql_type in ["date", "timestamp", "timestamptz", "time", "timetz", "interval"] {
        let db = Database::new(Postgres, &format!("CREATE TABLE t (v {sql_type})"));
        db.export(&dir, "").stops(&["column `v`", "20240102", "--epoch-unit v="]);
    }
    for engine in ENGINES {
        let db = Database::new(engine, "CREATE TABLE t (v date)");
        db.export(&dir, "").stops(&["column `v`", "--input-date-format yyyyMMdd"]);
        db.export(&dir, "--input-date-format yyyyMMdd").loads(1);
        db.export(&by_duckdb("SELECT NULL::DOUBLE AS v"), "").loads(1);
        assert_eq!(sorted(db.stored()), ["2024-01-02", NULL]);
    }
}

#[test]
fn the_name_sqoop_takes_a_bare_long_for_milliseconds() {
    let db = Database::new(Postgres, "CREATE TABLE t (v timestamp)");
    db.export(&by_duckdb("SELECT 1704164645678 AS v"), "").like_sqoop().env("TZ", "Asia/Tokyo").loads(1);
    assert_eq!(db.stored(), ["2024-01-02 12:04:05.678"]);
}

#[test]
fn epoch_units_serve_typed_files_text_and_transforms() {
    let setup = "CREATE TABLE t (id bigint, a timestamptz, b timestamp, c date, d interval, e time)";
    let units = "--epoch-unit seconds --epoch-unit B=millis --epoch-unit e=nanos --time-zone Asia/Tokyo";
    let dir = by_duckdb("SELECT 7 AS id, 1704164645.5::DOUBLE AS a, -1 AS b, 1704121200 AS c, 90 AS d, 1000 AS e");
    dir.write("in.csv", "id,a,b,c,d,e\n7,1704164645.5,-1,2024-01-02,90,1000\n");
    for flags in ["", "--export-dir in.csv --input-csv", "--transform 'SELECT * FROM source'"] {
        let db = Database::new(Postgres, setup);
        db.export(&dir, flags).flags(units).loads(1);
        assert_eq!(
            db.stored(),
            ["7|2024-01-02 03:04:05.5+00|1970-01-01 08:59:59.999|2024-01-02|00:01:30|00:00:00.000001"]
        );
    }
    let db = Database::new(Postgres, setup);
    db.export(&dir, "--columns c --epoch-unit seconds").stops(&["column `c`", "rounded"]);
    db.export(&dir, "--columns b --epoch-unit nanos").stops(&["column `b`", "rounded"]);
    db.export(&dir, "--epoch-unit nosuch=seconds").stops(&["--epoch-unit", "nosuch"]);
    db.export(&dir, "--epoch-unit days").stops(&["--epoch-unit", "millis"]);
    db.export(&dir, "--table fresh --create-table --columns a --epoch-unit a=seconds").loads(1);
    assert_eq!(db.lines("TABLE fresh"), ["2024-01-02 03:04:05.5+00"]);
}

#[test]
fn an_interval_keeps_its_months_or_is_refused() {
    let dir = by_duckdb("SELECT INTERVAL '14 months 3 days 90.5 seconds' AS a, INTERVAL '1 day 90 seconds' AS b");
    on_each_route(&[Postgres], "CREATE TABLE t (a interval, b interval)", |db, route| {
        db.export(&dir, route).loads(1);
        assert_eq!(db.stored(), ["1 year 2 mons 3 days 00:01:30.5|1 day 00:01:30"]);
    });
    let db = Database::new(Postgres, "CREATE TABLE t (a interval(0), b time)");
    db.export(&dir, "--columns a").stops(&["column `a`", "rounded"]);
    db.export(&dir, "--columns b").stops(&["column `b`", "out of range"]);
    on_each_route(&MYSQL_FAMILY, "CREATE TABLE t (a time(1), b time)", |db, route| {
        db.export(&dir, route).stops(&["column `a`", "months"]);
        db.export(&dir, route).flags("--columns b").loads(1);
        assert_eq!(db.stored(), ["<NULL>|24:01:30"]);
    });
}

#[test]
fn nanoseconds_load_if_they_are_whole_microseconds_and_each_remedy_works() {
    let dir = sample("nanoseconds");
    let db = Database::new(Postgres, "CREATE TABLE t (at timestamp, span interval, clock time)");
    db.export(&dir, "--export-dir whole").loads(1);
    let cut = "2024-05-06 07:08:09.123456|-00:01:30.000001|00:00:00.000001";
    db.export(&dir, "--export-dir fine").stops(&["column `at`", "09.123456789", "date_trunc", "--allow-loss rounded"]);
    assert_eq!(warned(&db.export(&dir, "--export-dir fine --allow-loss rounded").loads(1), "rounded"), 3);
    assert_eq!(db.stored(), [cut, cut]);

    db.execute("DELETE FROM t");
    let transform = |sql| db.export(&dir, "--export-dir fine").with("--transform", sql);
    transform("SELECT at FROM source").stops(&["`at`", "date_trunc"]);
    transform("SELECT date_trunc('microsecond', at) AS at FROM source").loads(1);
    assert_eq!(db.value("SELECT at FROM t"), "2024-05-06 07:08:09.123456");

    db.execute("DROP TABLE t; CREATE TABLE t (at text, span text, clock text)");
    db.export(&dir, "--export-dir fine").loads(1);
    assert_eq!(db.stored(), ["2024-05-06 07:08:09.123456789|-00:01:30.000001789|00:00:00.000001789"]);
}

#[test]
fn a_value_whose_text_would_mean_something_else_is_refused() {
    let db = Database::new(Postgres, "CREATE TABLE t (a bytea, b varbit, c cidr, d timetz, e interval, f uuid)");
    let dir = by_duckdb("SELECT 12 AS a, 10 AS b, 10 AS c, TIMESTAMP '2024-01-02 03:04:05' AS d, true AS e, 1.5 AS f");
    for column in ["a", "b", "c", "d", "e", "f"] {
        db.export(&dir, "").with("--columns", column).stops(&[&format!("column `{column}`"), "does not hold"]);
    }
}

#[test]
fn a_time_of_day_keeps_its_offset_whatever_the_servers_zone() {
    let db = Database::new(Postgres, "CREATE TABLE t (v timetz)");
    db.execute(&format!("ALTER DATABASE {} SET TimeZone = 'Asia/Tokyo'", db.database));
    db.export(&by_duckdb("SELECT TIMETZ '01:02:03+00' AS v"), "").loads(1);
    assert_eq!(db.stored(), ["01:02:03+00"]);
}

#[test]
fn a_table_that_was_made_for_a_job_that_cannot_be_planned_is_dropped() {
    let dir = by_duckdb("SELECT 1 AS v");
    for engine in ENGINES {
        let db = Database::new(engine, "SELECT 1");
        db.export(&dir, "--create-table --epoch-unit nosuch=seconds").stops(&["nosuch"]);
        assert_eq!(db.tables(), NO_ROWS);
    }
}

#[test]
fn a_number_in_a_string_is_no_interval_until_something_names_its_unit() {
    let db = Database::new(Postgres, "CREATE TABLE t (v interval)");
    for (dir, flags) in [(by_duckdb("SELECT '90' AS v"), ""), (input("v\n90\n"), "--input-csv")] {
        db.export(&dir, flags).stops(&["column `v`", "--epoch-unit v="]);
        db.export(&dir, flags).flags("--epoch-unit v=millis").loads(1);
    }
    assert_eq!(db.stored(), ["00:00:00.09"; 2]);
    db.export(&input("0\n"), "").loads(1);
}

#[test]
fn duckdbs_infinity_in_nanoseconds_is_not_taken_for_a_time() {
    let db = Database::new(Postgres, "CREATE TABLE t (v text)");
    for value in ["infinity", "-infinity"] {
        db.export(&by_duckdb(&format!("SELECT '{value}'::TIMESTAMP_NS AS v")), "")
            .fails(&["`v`", "cast it to TIMESTAMP"]);
        db.export(&by_duckdb(&format!("SELECT '{value}'::TIMESTAMP_NS::TIMESTAMP AS v")), "").loads(1);
    }
    assert_eq!(sorted(db.stored()), ["-infinity", "infinity"]);
}

#[test]
fn a_zone_that_is_assumed_is_announced_and_one_that_is_needed_is_advised() {
    let db = Database::new(Postgres, "CREATE TABLE t (at timestamptz, day date)");
    let dir = by_duckdb("SELECT TIMESTAMP '2024-01-02 03:04' AS at, TIMESTAMPTZ '2024-01-02 00:00:00+01' AS day");
    db.export(&dir, "").stops(&["`day`", "--time-zone"]);
    assert!(!db.export(&dir, "--time-zone Europe/Berlin").loads(1).stderr.contains("no offset"));
    assert_eq!(db.stored(), ["2024-01-02 02:04:00+00|2024-01-02"]);
    for (files, flags) in [(dir, "--columns at"), (input("at\n2024-01-02 03:04\n"), "--input-csv")] {
        assert_mentions(&db.export(&files, flags).loads(1).stderr, &["`at`: times with no offset", "--time-zone"]);
    }
}
