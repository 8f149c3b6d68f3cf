//! Standard SQL, for any product behind ODBC. Binary is left out, since few products write it as the standard does.

use super::Product;
use super::columns::*;

pub fn product() -> Product {
    Product {
        name: "ODBC",
        exports: true,
        has_keys: true,
        rows_per_insert: 1,
        int: "integer",
        bigint: "bigint",
        varchar: "varchar",
        timestamp: "timestamp(6)",
        quoted_name: "\"{}\"",
        text_literal: "'{}'",
        date_literal: "DATE '{}'",
        timestamp_literal: "TIMESTAMP '{}'",
        failing: "1000 / (id - {})",
        failure: "zero",
        numbers: vec![
            integer("smallint", "{}", 16),
            integer("integer", "{}", 32),
            integer("bigint", "{}", 64),
            // Db2 has no more digits.
            decimal("decimal", "{}", 31, 0),
            decimal("decimal", "{}", 31, 10),
            double("double precision", "{}"),
        ],
        times: vec![date("date", "DATE '{}'"), timestamp("timestamp(6)", "TIMESTAMP '{}'")],
        // Some products count a length in bytes.
        texts: vec![text("varchar(80)", "'{}'").with(&["", r"\N"])],
        others: vec![as_text("time", "TIME '{}'", &["00:00:00", "23:59:59"])],
        long: vec![Long::text("clob", "'{}'", FOURFOLD)],
        unholdable: Vec::new(),
        narrow: vec![
            NARROW_DECIMAL,
            NARROW_DATE,
            narrow_integer("smallint"),
            Narrow("varchar(5)", "abcde", &["abcdef", "abcde "]),
            narrow_timestamp("timestamp(3)"),
        ],
    }
}
