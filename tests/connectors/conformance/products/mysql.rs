//! MySQL and MariaDB.

use super::columns::*;
use super::{Product, standard};

pub fn product() -> Product {
    let fourfold = "concat(v, v, v, v)";
    Product {
        name: "MySQL",
        rows_per_insert: 100,
        timestamp: "datetime(6)",
        quoted_name: "`{}`",
        // A division by zero is NULL here.
        failing: "9223372036854775807 - {} + 1 + id",
        failure: "out of range",
        numbers: vec![
            boolean("bit(1)", "1", "0"),
            integer("tinyint", "{}", 8),
            integer("tinyint(1)", "{}", 8),
            integer("smallint", "{}", 16),
            integer("int", "{}", 32),
            integer("bigint", "{}", 64),
            Column::new("tinyint unsigned", "{}", "int16").with(&["0", "255"]),
            Column::new("int unsigned", "{}", "int64").with(&["0", "4294967295"]),
            Column::new("bigint unsigned", "{}", "decimal(20,0)").with(&["0", "18446744073709551615"]),
            decimal("decimal", "{}", 38, 0),
            decimal("decimal", "{}", 38, 30),
            decimal("decimal", "{}", 9, 2),
            float("float", "{}").with_subnormal(),
            double("double", "{}").with_subnormal(),
        ],
        times: vec![
            date("date", "'{}'").with(&["1582-10-10"]),
            time("time(6)", "'{}'").with(&["838:59:59", "-02:30:00.5", "24:00:00"]),
            timestamp("datetime(6)", "'{}'"),
            instant("timestamp(6) NULL", "convert_tz('{}', '+00:00', @@session.time_zone)"),
        ],
        texts: vec![
            text("varchar(20)", "'{}'").with(&[""]).with_spelled(r"\\N", r"\N").with_spelled(r"a\0b", "a\0b"),
            text("text", "'{}'").with(&[""]),
            as_text("varchar(9) CHARACTER SET latin1", "'{}'", &["€Zürich"]),
            binary("varbinary(256)", "X'{}'").with_spelled("", "0x"),
            binary("blob", "X'{}'").with_spelled("", "0x"),
        ],
        others: vec![
            decimal("decimal", "{}", 65, 30),
            as_text("enum('low', 'very high')", "'{}'", &["very high"]),
            as_text("set('a', 'b')", "'{}'", &["a,b", ""]),
            as_text("json", "'{}'", &[r#"{"n": 12345678901234567891}"#, "null"]),
        ],
        long: vec![Long::text("longtext", "'{}'", fourfold), Long::binary("longblob", "X'{}'", fourfold)],
        unholdable: vec![
            Unholdable { insert: "INSERT IGNORE", ..unholdable("date", "'0000-00-00'", "0000-00-00") },
            Unholdable { insert: "INSERT IGNORE", ..unholdable("datetime", "'0000-00-00 00:00:00'", "0000-00-00") },
        ],
        narrow: vec![
            NARROW_DECIMAL,
            NARROW_DATE,
            narrow_integer("smallint"),
            narrow_text("varchar(5)"),
            narrow_float("float"),
            narrow_timestamp("datetime(3)"),
            Narrow("varchar(5) CHARACTER SET latin1", "€", &["🥄"]),
            Narrow("enum('low', 'high')", "low", &["middle"]),
        ],
        ..standard::product()
    }
}
