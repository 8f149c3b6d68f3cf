use super::{Case, assert_arrive_exactly, column};
use crate::support::*;

fn text(sql_type: &'static str, values: &[&str]) -> Case {
    column(sql_type, "string").shown(values)
}

#[test]
fn integers_and_booleans_arrive_exactly() {
    let cases = [
        column("smallint", "int16").unchanged(&["-32768", "0", "32767"]),
        column("integer", "int32").unchanged(&["-2147483648", "2147483647"]),
        column("bigint", "int64").unchanged(&["-9223372036854775808", "9007199254740993", "9223372036854775807"]),
        column("oid", "").unchanged(&["0", "4294967295"]),
        column("boolean", "boolean").unchanged(&["true", "false"]),
        column("bit(1)", "boolean").value("B'1'", "true").value("B'0'", "false"),
    ];
    assert_arrive_exactly(Postgres, "", &cases);
}

#[test]
fn floats_arrive_exactly_and_text_spells_them_as_java_does() {
    let cases = [
        column("real", "float32")
            .unchanged(&["1.5", "0.1", "1.2345678", "-0.0", "0.001", "9999999.0"])
            .spelled("1e7", "10000000.0", "1.0E7")
            .spelled("'3.4028235e38'", "3.4028235e+38", "3.4028235E38")
            .spelled("'NaN'", "nan", "NaN"),
        column("double precision", "float64")
            .unchanged(&["0.1", "0.30000000000000004", "-0.0", "1.0"])
            .spelled("1.2345e-4", "0.00012345", "1.2345E-4")
            .spelled("'1.7976931348623157e308'", "1.7976931348623157e+308", "1.7976931348623157E308")
            .spelled("'Infinity'", "inf", "Infinity")
            .spelled("'-Infinity'", "-inf", "-Infinity"),
    ];
    assert_arrive_exactly(Postgres, "", &cases);
}

#[test]
fn decimals_arrive_exactly() {
    let cases = [
        column("numeric(1,0)", "decimal(1,0)").unchanged(&["-9", "0", "9"]),
        column("numeric(9,2)", "decimal(9,2)").unchanged(&["-9999999.99", "-0.05", "0.00", "10000.00", "9999999.99"]),
        column("numeric(18,5)", "decimal(18,5)").unchanged(&["-9999999999999.99999", "0.00001", "100000000.00000"]),
        column("numeric(19,0)", "decimal(19,0)").unchanged(&["9999999999999999999", "-9223372036854775809"]),
        column("numeric(30,14)", "decimal(30,14)").unchanged(&["1234567890123456.12345678901234", "-0.00000000000001"]),
        column("numeric(38,0)", "decimal(38,0)")
            .unchanged(&["99999999999999999999999999999999999999", "-99999999999999999999999999999999999999"]),
        column("numeric(38,37)", "decimal(38,37)").unchanged(&["9.9999999999999999999999999999999999999"]),
        column("numeric(38,38)", "decimal(38,38)")
            .unchanged(&["0.99999999999999999999999999999999999999", "-0.00000000000000000000000000000000000001"]),
        column("numeric(39,1)", "string").unchanged(&["99999999999999999999999999999999999999.9", "0.0"]),
        column("numeric", "string").unchanged(&["0", "1.50", "-0.000001", "10000000000", "NaN", "-Infinity"]),
        column("numeric(3,-2)", "").unchanged(&["12300", "-100"]),
        column("numeric(3,5)", "").unchanged(&["0.00123"]),
    ];
    assert_arrive_exactly(Postgres, "", &cases);
}

#[test]
fn text_and_bytes_arrive_exactly() {
    let cases = [
        column("text", "string").unchanged(&["", " ", "naïve 日本語 🙂", "a\tb\r\nc\\n", "it's \"so\", null"]),
        column("varchar(5)", "string").unchanged(&["pad  ", "ééééé"]),
        column("char(4)", "string").value("'ab'", "ab  ").value("''", "    "),
        column("name", "string").unchanged(&["pg_class"]),
        text("\"char\"", &["r"]),
        column("bytea", "binary").spelled(r"'\xdead00'", "0xdead00", "de ad 00").spelled("''", "0x", ""),
    ];
    assert_arrive_exactly(Postgres, "", &cases);
}

#[test]
fn dates_and_times_arrive_exactly() {
    let cases = [
        column("date", "date").unchanged(&["0001-01-01", "1582-10-10", "1969-12-31", "2024-02-29", "9999-12-31"]),
        column("time", "string").avro_type("time[us]").unchanged(&["00:00:00", "13:14:15.16", "23:59:59.999999"]),
        column("timestamp", "timestamp[us]")
            .unchanged(&["1969-12-31 23:59:59.5", "1999-12-31 23:59:59.999999", "2024-02-29 01:02:03.000007"])
            .spelled("'0001-01-01'", "0001-01-01 00:00:00", "0001-01-01 00:00:00.0"),
        column("timestamp(0)", "timestamp[us]").spelled("'2000-01-01'", "2000-01-01 00:00:00", "2000-01-01 00:00:00.0"),
        column("timestamptz", "timestamp[us, UTC]").spelled(
            "'2024-06-01 12:00:00.120+05:30'",
            "2024-06-01 06:30:00.12Z",
            "2024-06-01 06:30:00.12",
        ),
        text("timetz", &["01:02:03.5+05:30", "24:00:00-12"]),
        text("interval", &["0", "1 year 2 mons 3 days 04:05:06.789", "-1 day +00:00:01", "100000 hours"]),
    ];
    assert_arrive_exactly(Postgres, "", &cases);
}

#[test]
fn built_in_types_with_no_arrow_form_arrive_as_psql_shows_them() {
    let cases = [
        text("uuid", &["A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"]),
        text("json", &[r#"{"b":1,  "b":2.50}"#, "null"]),
        text("jsonb", &[r#"{"b":1,  "a":[true,null,"é"]}"#, "null"]),
        text("jsonpath", &["$.a[*] ? (@ > 2)"]),
        text("xml", &["<a b='1'>é</a>"]),
        text("inet", &["192.0.2.1", "192.0.2.1/24", "2001:db8::1"]),
        text("cidr", &["192.0.2.0/24"]),
        text("macaddr", &["08-00-2B-01-02-03"]),
        text("macaddr8", &["08:00:2b:01:02:03:04:05"]),
        text("bit(9)", &["000000101"]),
        text("varbit", &["0010", ""]),
        text("point", &["(0.1,0.30000000000000004)"]),
        text("line", &["{1,2,3}"]),
        text("lseg", &["[(0,0),(1,1)]"]),
        text("box", &["((0,0),(1,1))"]),
        text("path", &["[(0,0),(1,1),(2,0)]"]),
        text("polygon", &["((0,0),(1,1),(2,0))"]),
        text("circle", &["<(0,0),2.5>"]),
        text("int4range", &["[1,5]", "empty"]),
        text("int8range", &["(,5)"]),
        text("numrange", &["[1.50,2.5)"]),
        text("daterange", &["[2024-01-01,2024-02-01)"]),
        text("tsrange", &["[2024-01-01 10:00,)"]),
        text("tstzrange", &["[2024-01-01 10:00+02,infinity)"]),
        text("int4multirange", &["{[1,3),[7,9)}"]),
        text("tsvector", &["fat:2 cat:3A"]),
        text("tsquery", &["fat & !cat"]),
        text("pg_lsn", &["16/B374D848"]),
        text("pg_snapshot", &["10:20:10,14,15"]),
        text("tid", &["(3,4)"]),
        text("xid", &["77"]),
        text("xid8", &["77"]),
        text("regclass", &["pg_class"]),
        text("regtype", &["int4"]),
        text("int2vector", &["1 2 3"]),
        text("aclitem", &["=r/pg_monitor"]),
    ];
    assert_arrive_exactly(Postgres, "", &cases);
}

#[test]
fn enums_composites_and_extension_types_arrive_as_text_and_domains_as_their_base_type() {
    let setup = "CREATE EXTENSION hstore; CREATE EXTENSION citext; CREATE EXTENSION ltree;
                 CREATE TYPE tone AS ENUM ('low', 'very high'); CREATE TYPE pair AS (a int, b text);
                 CREATE DOMAIN pct AS numeric(5,2); CREATE DOMAIN small_pct AS pct CHECK (VALUE < 50);
                 CREATE DOMAIN counts AS int[]; CREATE DOMAIN feeling AS tone";
    let cases = [
        text("tone", &["low", "very high"]),
        // A row whose fields are all NULL passes `IS NULL`, and yet is a value.
        text("pair", &["(1,\"a b\")", "(1,)", "(,)"]),
        text("hstore", &["a=>1, b=>NULL"]),
        text("citext", &["MiXed"]),
        text("ltree", &["top.science"]),
        text("feeling", &["low"]),
        column("pct", "decimal(5,2)").unchanged(&["12.50"]),
        column("small_pct", "decimal(5,2)").unchanged(&["-0.01"]),
        column("counts", "list<int32>").list("{1,2}", "[1,2]"),
    ];
    assert_arrive_exactly(Postgres, setup, &cases);
}

#[test]
fn arrays_are_lists_that_keep_empty_and_null_apart() {
    let cases = [
        column("int[]", "list<int32>").list("{1,NULL,3}", "[1,<NULL>,3]").list("{}", "[]").list("{NULL}", "[<NULL>]"),
        column("smallint[]", "list<int16>").list("{-32768}", "[-32768]"),
        column("bigint[]", "list<int64>").list("{9223372036854775807}", "[9223372036854775807]"),
        column("boolean[]", "list<boolean>").list("{t,f}", "[true,false]"),
        column("real[]", "list<float32>").list("{0.1}", "[0.1]"),
        column("float8[]", "list<float64>").list("{0.1,NaN}", "[0.1,nan]"),
        column("numeric(5,2)[]", "list<decimal(5,2)>").list("{1.5,NULL}", "[1.50,<NULL>]"),
        column("numeric[]", "list<string>").list("{1.50,1e3}", "[1.50,1000]"),
        column("text[]", "list<string>").list(r#"{"a b","NULL",NULL,"q\"\\"}"#, r#"[a b,NULL,<NULL>,q"\]"#),
        column("varchar(3)[]", "list<string>").list("{é}", "[é]"),
        column("bytea[]", "list<binary>").list(r#"{"\\x00ff"}"#, "[0x00ff]"),
        column("date[]", "list<date>").list("{2024-02-29}", "[2024-02-29]"),
        column("timestamp[]", "list<timestamp[us]>").list(r#"{"2024-02-29 01:02:03.5"}"#, "[2024-02-29 01:02:03.5]"),
        column("timestamptz[]", "list<timestamp[us, UTC]>")
            .list(r#"{"2024-02-29 01:00+01"}"#, "[2024-02-29 00:00:00Z]"),
        column("time[]", "list<string>").avro_type("").list("{01:02:03.5}", "[01:02:03.5]"),
        column("uuid[]", "list<string>")
            .list("{A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11}", "[a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11]"),
        column("interval[]", "list<string>").list(r#"{"1 day",NULL}"#, "[1 day,<NULL>]"),
        column("inet[]", "list<string>").list("{192.0.2.1}", "[192.0.2.1]"),
        column("jsonb[]", "list<string>").list(r#"{"null",NULL}"#, "[null,<NULL>]"),
        column("tone[]", "list<string>").list(r#"{low,NULL,"very high"}"#, "[low,<NULL>,very high]").list("{}", "[]"),
    ];
    assert_arrive_exactly(Postgres, "CREATE TYPE tone AS ENUM ('low', 'very high')", &cases);
}

#[test]
fn the_databases_own_display_settings_change_nothing() {
    let db = Database::new(
        Postgres,
        r"CREATE TABLE t (d daterange, i interval, p point, b bytea[]);
          INSERT INTO t VALUES ('[2024-01-02,2024-03-04)', '1 day 02:00',
          '(0.30000000000000004,1)', ARRAY['a'::bytea])",
    );
    for setting in [
        "DateStyle = 'SQL, DMY'",
        "IntervalStyle = iso_8601",
        "extra_float_digits = -3",
        "bytea_output = escape",
        "client_encoding = LATIN1",
    ] {
        db.execute(&format!("ALTER DATABASE {} SET {setting}", db.database));
    }
    let expected = r#"[2024-01-02,2024-03-04)|1 day 02:00:00|(0.30000000000000004,1)|{"\\x61"}"#;
    assert_eq!(db.import("--table t").format(Text).succeeds().table().lines(), [expected]);
}
