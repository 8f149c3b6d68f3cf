//! Trino, in a catalog that holds all its types, as `memory` does.

use super::columns::*;
use super::{Product, standard};

pub fn product() -> Product {
    Product {
        name: "Trino",
        exports: false,
        has_keys: false,
        rows_per_insert: 100,
        numbers: vec![
            boolean("boolean", "true", "false"),
            integer("tinyint", "TINYINT '{}'", 8),
            integer("smallint", "SMALLINT '{}'", 16),
            integer("integer", "INTEGER '{}'", 32),
            integer("bigint", "BIGINT '{}'", 64),
            decimal("decimal", "CAST('{}' AS decimal(38,0))", 38, 0),
            decimal("decimal", "CAST('{}' AS decimal(38,10))", 38, 10),
            decimal("decimal", "CAST('{}' AS decimal(38,38))", 38, 38),
            decimal("decimal", "CAST('{}' AS decimal(9,2))", 9, 2),
            float("real", "REAL '{}'").with_subnormal().with_nan_and_infinities().with(&["-0.0"]),
            double("double", "DOUBLE '{}'").with_subnormal().with_nan_and_infinities().with(&["-0.0"]),
        ],
        times: vec![
            date("date", "DATE '{}'").with(&["1582-10-10", "10000-01-01"]).with_spelled("-0043-03-15", "-043-03-15"),
            time("time(6)", "TIME '{}'"),
            timestamp("timestamp(6)", "TIMESTAMP '{}'"),
            timestamp("timestamp(12)", "TIMESTAMP '{}'"),
            instant("timestamp(6) with time zone", "TIMESTAMP '{} UTC'")
                .with_sql("TIMESTAMP '1600-03-01 05:45:00 +05:45'", "1600-03-01 00:00:00Z")
                // Two instants that their own zone spells alike.
                .with_sql("TIMESTAMP '2025-10-26 00:30:00 UTC' AT TIME ZONE 'Europe/Berlin'", "2025-10-26 00:30:00Z")
                .with_sql("TIMESTAMP '2025-10-26 01:30:00 UTC' AT TIME ZONE 'Europe/Berlin'", "2025-10-26 01:30:00Z"),
        ],
        texts: vec![
            text("varchar(20)", "'{}'").with(&["", r"\N"]),
            text("varchar", "'{}'").with(&["", r"\N"]),
            as_text("char(4)", "CHAR '{}'", &["ab  ", "🥄🥄🥄🥄"]),
            binary("varbinary", "X'{}'").with_spelled("", "0x"),
        ],
        others: vec![
            as_text("uuid", "UUID '{}'", &[UUID]),
            as_text("json", "JSON '{}'", &[r#"{"n":12345678901234567891}"#, "null"]),
            as_text("ipaddress", "IPADDRESS '{}'", &["192.0.2.1"]),
            as_text("interval day to second", "INTERVAL '{}' DAY TO SECOND", &["3 04:05:06.007"]),
            as_text("time(3) with time zone", "TIME '{}'", &["01:02:03.456+05:45"]),
            as_text("array(bigint)", "", &[])
                .with_sql("ARRAY[9007199254740993, NULL]", "[9007199254740993,null]")
                .with_sql("ARRAY[]", "[]"),
            as_text("map(varchar, integer)", "", &[]).with_sql("MAP(ARRAY['a\"b'], ARRAY[1])", r#"{"a\"b":1}"#),
            as_text("row(a integer, b varchar)", "", &[]).with_sql("ROW(1, 'x')", r#"{"a":1,"b":"x"}"#),
        ],
        long: vec![Long::text("varchar", "'{}'", FOURFOLD), Long::binary("varbinary", "X'{}'", FOURFOLD)],
        unholdable: vec![
            unholdable("timestamp(9)", "TIMESTAMP '2024-05-06 07:08:09.123456789'", "09.123456789"),
            unholdable("timestamp(12) with time zone", "TIMESTAMP '2024-05-06 07:08:09.000000000001 UTC'", "0001"),
        ],
        narrow: Vec::new(),
        ..standard::product()
    }
}
