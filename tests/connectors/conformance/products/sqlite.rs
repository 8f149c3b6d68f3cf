use super::columns::*;
use super::{Product, standard};

pub fn product() -> Product {
    Product {
        name: "SQLite",
        rows_per_insert: 100,
        timestamp: "datetime",
        date_literal: "'{}'",
        timestamp_literal: "'{}'",
        // A division by zero is NULL here.
        failing: "abs(-9223372036854775807 + ({} - id - 1))",
        failure: "overflow",
        numbers: vec![
            boolean("boolean", "1", "0"),
            integer("integer", "{}", 64),
            // It keeps a decimal as a float, which has no more digits.
            decimal("decimal", "{}", 15, 2),
            double("real", "{}").with_subnormal().with_spelled("9e999", "inf"),
        ],
        times: vec![date("date", "'{}'"), timestamp("datetime", "'{}'")],
        texts: vec![text("text", "'{}'").with(&["", r"\N"]), binary("blob", "X'{}'").with_spelled("", "0x")],
        others: vec![as_text("uuid", "'{}'", &[UUID]), as_text("json", "'{}'", &[r#"{"n": 12345678901234567891}"#])],
        long: vec![
            Long::text("text", "'{}'", FOURFOLD),
            Long::binary("blob", "X'{}'", "CAST(v || v || v || v AS blob)"),
        ],
        unholdable: vec![unholdable("date", "'soon'", "soon"), unholdable("integer", "1.5", "1.5")],
        narrow: vec![
            NARROW_DECIMAL,
            NARROW_DATE,
            Narrow("integer", "9223372036854775807", &["1.5", "9223372036854775808"]),
            Narrow("real", "0.5", &["NaN"]),
        ],
        ..standard::product()
    }
}
