//! Values that the server would cut or round on their way into a column.

use super::*;

/// A type, a text that it holds though the server spells it otherwise, and one that is too fine for it.
const CASES: &[(&str, &str, &str)] = &[
    ("interval day", "P2D", "1 day 23:59:59"),
    ("interval year", "24 months", "25 months"),
    ("interval hour to minute", "90 minutes", "01:02:03"),
    ("interval(2)", "1.5 days", "1.234 seconds"),
    ("interval", "PT1.500000000S", "PT1.0000001S"),
    ("interval day[]", "{P1D, NULL}", "{P1D,PT1H}"),
    ("time(1)", "1:02:03.50", "01:02:03.45"),
    ("timetz(1)", "1:02:03.50+01:00", "01:02:03.45+01"),
    ("timestamp(1)", "2024-01-02T03:04:05.50", "2024-01-02 03:04:05.55"),
    ("timestamptz(1)", "2024-01-02T03:04:05.50Z", "2024-01-02 03:04:05.55+00"),
    ("numeric(5,1)", "1.50", "1.55"),
    ("numeric(5,1)[]", "{1.50,2}", "{{1.5},{1.55}}"),
    ("varchar(3)", "abc", "abc "),
    ("varchar(3)[]", r#"{"abc", ab}"#, r#"{"abc "}"#),
    ("character(3)", "a", "abcd"),
    ("bit(3)", "B101", "1010"),
    ("varbit(3)", "B10", "1010"),
    (r#""char""#, "h", "hello"),
    ("name[]", r#"{"a"}"#, "{éééééééééééééééééééééééééééééééé}"),
    ("date[]", "{2024-02-01,\"1 Feb 2024\"}", "{01.02.2024}"),
    ("date[]", r#"[0:1]={"2024-01-02 00:00",20240103}"#, r#"{"2024-01-02 03:04:05"}"#),
    ("time[]", "{1:02}", r#"{"2024-01-02 03:04:05"}"#),
    ("timestamp[]", "{2024-01-02T03:04:05Z}", "{2024-01-02T03:04:05+05}"),
    ("timestamptz(0)[]", "{2024-01-02T03:04:05+05}", "{2024-01-02T03:04:05.5+05}"),
    ("real[]", "{0.10,0.10000000149011612,1e3}", "{16777217}"),
    ("double precision[]", "{0.10000000000000001,NaN}", "{9007199254740993}"),
    ("point", "1.50, 2", "(0.12345678901234567891,2)"),
    ("box[]", "{(0,0),(1,1);(2,2),(3,3)}", "{(0,0),(1,1);(2,2),(3,9007199254740993)}"),
    ("daterange", "[2024-01-01, 2024-01-05]", r#"["2024-01-01 12:00",)"#),
    ("oid", "007", "-1"),
    ("tsvector", "b:2 a:1", "a:20000"),
    ("money", "1234.5", "1.005"),
    ("money[]", r#"{1.5,"$1,000"}"#, "{1.005}"),
    ("timetz", "3:04:05 PM +01", "2024-01-02 03:04:05+01"),
    ("timetz[]", "{030405-05,T03:04Z}", r#"{"2024-01-02 03:04:05+01"}"#),
    ("time[]", "{allballs,0304}", r#"{"01/02/2024 03:04:05"}"#),
    ("interval", "1.25 years 0.5 months 0.001 ms", "1.55 years"),
    ("interval", "P0.5Y", "P0.1Y"),
    ("interval", "0.15 decades", "0.000001 milliseconds"),
    ("line", "{1.50, 2, 3}", "{1.00000000000000000001,2,3}"),
    ("line[]", r#"{"[(1,2),(3,4)]"}"#, r#"{"{9007199254740993,2,3}"}"#),
    ("jsonb", r#"{"b": {"a": 1.10}, "a": [{"a": "a"}, {"a": 1e400}]}"#, r#"{"a": 1, "\u0061": 2}"#),
    ("jsonb[]", r#"{"{\"a\":1}","{\"a\":2}"}"#, r#"{"[{\"a\":1,\"a\":2}]"}"#),
    ("tenths", "1.50", "1.55"),
    ("pair", r#"(1.50,"{20240102}")"#, r#"(1.5,"{""2024-01-02 03:04""}")"#),
    ("pair[]", r#"{"(2,)"}"#, r#"{"(1.55,)"}"#),
];
const OWN_TYPES: &str = "CREATE DOMAIN tenths AS numeric(5,1); CREATE TYPE pair AS (n tenths, days date[]);";

/// The first record is all that holds. Each other one has one value that is too fine, and must be set aside for it.
fn only_what_holds_is_stored(db: &Database, cases: &[(&str, &str, &str)]) {
    let columns = Vec::from_iter(cases.iter().enumerate().map(|(at, (sql_type, ..))| format!("c{at} {sql_type}")));
    let holding = Vec::from_iter(cases.iter().map(|(_, holds, _)| literal(holds)));
    db.execute(&format!(
        "CREATE TABLE t (id int PRIMARY KEY, {}); CREATE TABLE expected (LIKE t); INSERT INTO expected VALUES (0, {})",
        columns.join(", "),
        holding.join(", ")
    ));
    let header: String = (0..cases.len()).map(|at| format!(",c{at}")).collect();
    let record = |id: usize| {
        let field = |(at, (_, holds, too_fine)): (usize, &(&str, &str, &str))| match id {
            0 => format!(",\"{}\"", holds.replace('"', "\"\"")),
            _ if id == at + 1 => format!(",\"{}\"", too_fine.replace('"', "\"\"")),
            _ => ",".to_owned(),
        };
        format!("{id}{}\n", cases.iter().enumerate().map(field).collect::<String>())
    };
    let dir = input(format!("id{header}\n{}", (0..=cases.len()).map(record).collect::<String>()));
    db.export(&dir, "--input-csv --max-errors 99 --reject-dir rejects").loads(1);
    let named = reasons(&dir).into_iter().map(|reason| format!("{} {}", reason["line"], reason["column"]));
    assert_eq!(sorted(named), sorted((0..cases.len()).map(|at| format!("{} \"c{at}\"", at + 3))));
    assert_eq!(db.rows("TABLE t"), db.rows("TABLE expected"));
}

#[test]
fn a_value_that_is_too_fine_for_its_type_or_modifier_is_refused() {
    for server in [OLDEST, NEWEST] {
        let db = database_on(server, OWN_TYPES);
        only_what_holds_is_stored(&db, CASES);
        let with_modifiers = "SELECT typname FROM pg_type WHERE typmodin <> 0 AND typelem = 0 AND oid NOT IN \
            (SELECT atttypid FROM pg_attribute WHERE attrelid = 't'::regclass AND atttypmod >= 0)";
        assert_eq!(db.lines(with_modifiers), NO_ROWS, "there is no case for these");
    }
    let cases = [
        ("vector(2)", "[0.10, 2]", "[16777217,2]"),
        ("halfvec(1)", "[0.50]", "[2049]"),
        ("datemultirange", "{[2024-01-01,2024-01-05]}", r#"{[2024-01-01,2024-01-02),["2024-02-01 12:00",)}"#),
        ("tenths[]", "{1.50}", "{1.55}"),
        ("numeric(3,-1)", "120.0", "125"),
    ];
    only_what_holds_is_stored(&database_on(NEWEST, &format!("CREATE EXTENSION vector; {OWN_TYPES}")), &cases);
}

#[test]
fn every_way_in_is_checked() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int PRIMARY KEY, span interval day); CREATE TABLE stage (LIKE t);
         INSERT INTO t VALUES (1, '5 days'), (2, '5 days'); CREATE DOMAIN days AS interval day;
         CREATE PROCEDURE put(id int, span days) LANGUAGE sql AS 'INSERT INTO t VALUES (id, span)'",
    );
    let (old, new) = (input("1,1 day\n2,1 day 23:59:59\n"), input("3,1 day\n4,1 day 23:59:59\n"));
    let staged_upsert = format!("{UPSERT} --staging-table stage");
    for (files, flags) in [
        (&new, ""),
        (&new, "--direct"),
        (&new, "--staging-table stage --direct"),
        (&new, "--call put"),
        (&old, "--update-key id"),
        (&old, UPSERT),
        (&old, &staged_upsert),
    ] {
        db.export(files, flags).stops(&["part:2", "`span`", "1 day 23:59:59", "interval day"]);
        assert_eq!(db.stored(), ["1|5 days", "2|5 days"]);
    }
}

#[test]
fn rounding_can_be_allowed_and_is_counted_but_cutting_cannot() {
    let db = Database::new(Postgres, r#"CREATE TABLE t (span interval day, price money, letter "char")"#);
    let run = db.export(&input("1 day 01:00,1.005,a\n2 days,2,b\n"), "--allow-loss rounded").loads(2);
    assert_eq!(run.warnings(), ["rounded price 1", "rounded span 1"]);
    assert_eq!(db.stored(), ["1 day|$1.01|a", "2 days|$2.00|b"]);
    db.export(&input("1 day,1,hello\n"), "--allow-loss rounded").stops(&["`letter`", "hello"]);
}

#[test]
fn a_repeated_key_in_hstore_and_a_place_off_the_globe_are_refused() {
    let cases = [
        ("hstore", r#"b => 1, a=>NULL, "c=>\"d" => "=>", e=>"""#, "a=>1,a=>2"),
        ("hstore[]", r#"{"a=>1","a=>2",""}"#, r#"{"a=>1,\"a\"=>2"}"#),
        ("geography", "POINT(-180 90)", "POINT(200 100)"),
        ("geography(linestring,4326)", "SRID=4326;LINESTRING(0.1 2,179.9 -3)", "LINESTRING(0 0,181 0)"),
        ("geography", "POINT EMPTY", "POINT Z (1 91 3)"),
    ];
    only_what_holds_is_stored(&database_on(USUAL, "CREATE EXTENSION hstore; CREATE EXTENSION postgis"), &cases);
}

#[test]
fn a_time_in_an_array_means_what_it_means_in_a_plain_column() {
    let in_berlin = |setup| {
        let db = Database::new(Postgres, setup);
        set_default(&db, "TimeZone = 'Europe/Berlin'");
        db
    };
    let cases = [
        ("timestamp[]", r#"{"2024-01-02 03:04:05+00",2024-01-02T03:04}"#, r#"{"2024-01-02 03:04:05+01"}"#),
        ("timestamptz[]", "{2024-01-02T03:04+01,2024-01-02T03:04Z,infinity}", r#"{"2024-01-02 03:04"}"#),
        ("tstzrange", "[2024-01-02 03:04 CET,)", "[2024-01-02,)"),
    ];
    only_what_holds_is_stored(&in_berlin(""), &cases);
    let db = in_berlin("CREATE TABLE t (a timestamp[], b timestamptz[])");
    let zone = "--time-zone Europe/Berlin";
    db.export(&input("{2024-01-02T03:04+01},{2024-01-02T03:04}\n"), zone).loads(1);
    assert_eq!(db.lines("SELECT a[1], b[1] AT TIME ZONE 'UTC' FROM t"), ["2024-01-02 03:04:00|2024-01-02 02:04:00"]);
    db.export(&input("{2024-01-02T03:04Z},{}\n"), zone).stops(&["`a`", "--time-zone"]);
}
