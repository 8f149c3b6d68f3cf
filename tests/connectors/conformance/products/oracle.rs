//! Oracle, in the character set AL32UTF8. This follows its SQL Language Reference, and has not been run.

use super::columns::*;
use super::{Product, standard};

pub fn product() -> Product {
    Product {
        name: "Oracle",
        int: "number(10)",
        bigint: "number(19)",
        varchar: "varchar2",
        numbers: vec![
            integer("number(19)", "{}", 64).stored_as("decimal(19,0)"),
            decimal("number", "{}", 38, 0),
            decimal("number", "{}", 38, 10),
            decimal("number", "{}", 38, 38),
            decimal("number", "{}", 9, 2),
            float("binary_float", "{}f").with_sql("BINARY_FLOAT_NAN", "nan").with_sql("BINARY_FLOAT_INFINITY", "inf"),
            double("binary_double", "{}d")
                .with_sql("BINARY_DOUBLE_NAN", "nan")
                .with_sql("-BINARY_DOUBLE_INFINITY", "-inf"),
        ],
        times: vec![
            Column::new("date", "TO_DATE('{}', 'YYYY-MM-DD HH24:MI:SS')", "timestamp[us]").with(&[
                "0001-01-01 00:00:00",
                "2025-03-30 02:30:00",
                "9999-12-31 23:59:59",
            ]),
            timestamp("timestamp(6)", "TIMESTAMP '{}'"),
            timestamp("timestamp(9)", "TIMESTAMP '{}'"),
            instant("timestamp(6) with time zone", "TIMESTAMP '{} +00:00'")
                .with_sql("TIMESTAMP '1600-03-01 05:45:00 +05:45'", "1600-03-01 00:00:00Z"),
            instant("timestamp(6) with local time zone", "TIMESTAMP '{} +00:00'"),
        ],
        // An empty string is NULL here.
        texts: vec![
            text("varchar2(20 char)", "'{}'").with(&[r"\N"]).with_spelled("", crate::support::NULL),
            text("nvarchar2(40)", "'{}'"),
            text("clob", "'{}'"),
            as_text("char(4)", "'{}'", &["ab  "]),
            binary("raw(256)", "HEXTORAW('{}')"),
            binary("blob", "HEXTORAW('{}')"),
        ],
        others: vec![
            as_text("number", "{}", &["4", "-1.0625", "1234567890123456789012345678901234567.5"]),
            as_text("interval year(2) to month", "INTERVAL '{}' YEAR TO MONTH", &["+01-02"]),
            as_text("interval day(2) to second(6)", "INTERVAL '{}' DAY TO SECOND", &["+03 04:05:06.000007"]),
        ],
        // Its SQL cannot join BLOBs.
        long: vec![Long::text("clob", "'{}'", FOURFOLD)],
        unholdable: vec![unholdable("timestamp(9)", "TIMESTAMP '2024-05-06 07:08:09.123456789'", "09.123456789")],
        narrow: vec![
            NARROW_DECIMAL,
            Narrow("date", "2024-02-29 01:02:03", &["2024-02-29 01:02:03.5"]),
            narrow_integer("number(5)"),
            narrow_text("varchar2(5 char)"),
            narrow_float("binary_float"),
            narrow_timestamp("timestamp(3)"),
        ],
        ..standard::product()
    }
}
