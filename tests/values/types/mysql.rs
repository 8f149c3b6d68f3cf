use super::{Case, assert_arrive_exactly, column};
use crate::support::*;

#[track_caller]
fn assert_arrive_from_both(cases: &[Case]) {
    for engine in MYSQL_FAMILY {
        assert_arrive_exactly(engine, "SET sql_mode = 'STRICT_ALL_TABLES,NO_BACKSLASH_ESCAPES'", cases);
    }
}

#[test]
fn signed_integers_arrive_exactly() {
    assert_arrive_from_both(&[
        column("tinyint", "int8").unchanged(&["-128", "127"]),
        column("tinyint(1)", "int8").unchanged(&["0", "1", "7", "-3"]),
        column("smallint", "int16").unchanged(&["-32768", "32767"]),
        column("mediumint", "int32").unchanged(&["-8388608", "8388607"]),
        column("int", "int32").unchanged(&["-2147483648", "2147483647"]),
        column("bigint", "int64").unchanged(&["-9223372036854775808", "9223372036854775807"]),
        column("year", "").unchanged(&["1901", "2155"]),
    ]);
}

#[test]
fn unsigned_integers_widen_to_a_signed_type() {
    assert_arrive_from_both(&[
        column("tinyint unsigned", "int16").unchanged(&["0", "255"]),
        column("smallint unsigned", "int32").unchanged(&["65535"]),
        column("mediumint unsigned", "").unchanged(&["16777215"]),
        column("int unsigned", "int64").unchanged(&["0", "4000000000", "4294967295"]),
        column("int(5) zerofill", "int64").unchanged(&["42"]),
        column("bigint unsigned", "decimal(20,0)").unchanged(&["0", "17000000000000000003", "18446744073709551615"]),
    ]);
}

#[test]
fn one_bit_is_a_boolean_and_more_are_a_number() {
    assert_arrive_from_both(&[
        column("bit(1)", "boolean").value("1", "true").value("0", "false"),
        column("bit(8)", "").value("200", "200").value("0", "0"),
        column("bit(17)", "").value("65537", "65537"),
        column("bit(64)", "").value("18446744073709551615", "18446744073709551615"),
    ]);
}

#[test]
fn floats_and_decimals_keep_every_digit() {
    assert_arrive_from_both(&[
        column("float", "float32").unchanged(&["1.2345678", "0.1"]).spelled("1e10", "10000000000.0", "1.0E10"),
        column("double", "float64").unchanged(&["0.30000000000000004"]).spelled("-2.5e100", "-2.5e+100", "-2.5E100"),
        column("decimal", "decimal(10,0)").unchanged(&["-9999999999"]),
        column("decimal(9,2)", "decimal(9,2)").unchanged(&["-0.05", "0.00", "9999999.99"]),
        column("decimal(9,2) unsigned", "decimal(9,2)").unchanged(&["9999999.99"]),
        column("decimal(6,2) zerofill", "decimal(6,2)").unchanged(&["1.50"]),
        column("decimal(5,5)", "decimal(5,5)").unchanged(&["-0.99999"]),
        column("decimal(38,10)", "decimal(38,10)").unchanged(&["-9999999999999999999999999999.9999999999"]),
        column("decimal(39,0)", "string").unchanged(&["999999999999999999999999999999999999999"]),
        column("decimal(65,30)", "string")
            .unchanged(&["99999999999999999999999999999999999.999999999999999999999999999999"]),
    ]);
}

#[test]
fn text_and_bytes_arrive_exactly() {
    let bytes = |sql_type| column(sql_type, "binary").spelled("X'00ff0a'", "0x00ff0a", "00 ff 0a");
    assert_arrive_from_both(&[
        column("char(5)", "string").value("'ab  '", "ab"),
        column("varchar(20)", "string").unchanged(&["", "pad  ", "a\tb\nc\\n", "it's"]),
        column("varchar(20) COLLATE utf8mb4_bin", "string").unchanged(&["é"]),
        column("varchar(20) CHARSET utf16", "string").unchanged(&["é🙂"]),
        column("tinytext", "string").unchanged(&["tiny"]),
        column("text", "string").unchanged(&["naïve 日本語 🙂"]).value("CONCAT('a', CHAR(0), 'b')", "a\0b"),
        column("mediumtext", "string").unchanged(&["medium"]),
        column("longtext", "string").unchanged(&["long"]),
        column("enum('low', 'very high')", "string").unchanged(&["very high"]),
        column("set('p', 'q', 'r')", "string").unchanged(&["p,r", ""]),
        column("json", "string").shown(&[r#"{"n":  12345678901234567891, "é": [1.5]}"#, "null"]),
        bytes("binary(3)").spelled("'A'", "0x410000", "41 00 00"),
        bytes("varbinary(8)").spelled("''", "0x", ""),
        bytes("tinyblob"),
        bytes("blob"),
        bytes("mediumblob"),
        bytes("longblob"),
    ]);
}

#[test]
fn dates_and_timestamps_arrive_exactly() {
    assert_arrive_from_both(&[
        column("date", "date").unchanged(&["1000-01-01", "1582-10-10", "2024-02-29", "9999-12-31"]),
        column("datetime", "timestamp[us]").spelled("'2024-02-29'", "2024-02-29 00:00:00", "2024-02-29 00:00:00.0"),
        column("datetime(6)", "timestamp[us]").unchanged(&["1969-12-31 23:59:59.5", "9999-12-31 23:59:59.999999"]),
        column("timestamp(3) NULL", "timestamp[us, UTC]").spelled(
            "'2038-01-19 03:14:07.120'",
            "2038-01-19 03:14:07.12Z",
            "2038-01-19 03:14:07.12",
        ),
    ]);
}

#[test]
fn time_is_a_duration_that_keeps_its_sign_and_does_not_wrap() {
    assert_arrive_from_both(&[
        column("time(1)", "string").unchanged(&["100:15:00", "-02:30:00.5", "-00:00:01", "24:00:00"]),
        column("time", "string").unchanged(&["00:00:00", "838:59:59", "-838:59:59"]),
        column("time(6)", "string").unchanged(&["-00:00:00.000001"]),
    ]);
}

#[test]
fn geometry_arrives_as_well_known_text() {
    let shape = |sql_type, text| column(sql_type, "string").value(&format!("ST_GeomFromText('{text}')"), text);
    assert_arrive_from_both(&[
        shape("geometry", "POINT(1.5 -2)"),
        shape("point", "POINT(1 2)"),
        shape("linestring", "LINESTRING(0 0,1 1)"),
        shape("polygon", "POLYGON((0 0,1 1,2 0,0 0))"),
        shape("multilinestring", "MULTILINESTRING((0 0,1 1),(2 2,3 3))"),
        shape("multipolygon", "MULTIPOLYGON(((0 0,1 1,2 0,0 0)))"),
        shape("geometrycollection", "GEOMETRYCOLLECTION(POINT(1 2))"),
    ]);
}

#[test]
fn the_types_that_only_mariadb_has_arrive_as_text() {
    let cases = [
        column("uuid", "string").unchanged(&["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"]),
        column("inet4", "string").unchanged(&["192.0.2.1"]),
        column("inet6", "string").unchanged(&["2001:db8::1"]),
    ];
    assert_arrive_exactly(MariaDb, "DO 0", &cases);
}

#[test]
fn a_vector_does_not_stop_an_import() {
    let db = Database::new(MySql, "CREATE TABLE t (v vector(2)); INSERT INTO t VALUES (STRING_TO_VECTOR('[1.5, -2]'))");
    let value = db.import("--table t").format(Parquet).succeeds().table().lines().concat();
    let exact_forms = ["0x0000c03f000000c0", "[1.5,-2.0]", "[1.50000e+00,-2.00000e+00]"];
    assert!(exact_forms.contains(&value.as_str()), "{value}");
}
