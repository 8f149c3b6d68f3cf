//! SQL Server 2016 or later. This follows the Transact-SQL reference, and has not been run.

use super::columns::*;
use super::{Product, standard};

pub fn product() -> Product {
    let fourfold = "v + v + v + v";
    Product {
        name: "SQL Server",
        rows_per_insert: 100,
        varchar: "nvarchar",
        timestamp: "datetime2(6)",
        quoted_name: "[{}]",
        text_literal: "N'{}'",
        date_literal: "CAST('{}' AS date)",
        timestamp_literal: "CAST('{}' AS datetime2(6))",
        // The rows of one VALUES are first brought to a common type, so each literal has its column's.
        numbers: vec![
            boolean("bit", "1", "0"),
            Column::new("tinyint", "{}", "int16").with(&["0", "255"]),
            integer("smallint", "{}", 16),
            integer("int", "{}", 32),
            integer("bigint", "{}", 64),
            decimal("decimal", "CAST('{}' AS decimal(38,0))", 38, 0),
            decimal("decimal", "CAST('{}' AS decimal(38,10))", 38, 10),
            decimal("decimal", "CAST('{}' AS decimal(38,38))", 38, 38),
            decimal("decimal", "CAST('{}' AS decimal(9,2))", 9, 2),
            Column::new("money", "CAST('{}' AS money)", "decimal(19,4)").with(&[
                "-922337203685477.5808",
                "922337203685477.5807",
                "0.0001",
            ]),
            float("real", "CAST('{}' AS real)"),
            double("float", "CAST('{}' AS float)"),
        ],
        times: vec![
            date("date", "'{}'").with(&["1582-10-10"]),
            time("time(7)", "'{}'"),
            timestamp("datetime2(7)", "'{}'"),
            Column::new("datetime", "CONVERT(datetime, '{}', 121)", "timestamp[us]")
                .with(&["1753-01-01 00:00:00", "9999-12-31 23:59:59.99"]),
            instant("datetimeoffset(7)", "'{} +00:00'")
                .with_sql("'1600-03-01 05:45:00 +05:45'", "1600-03-01 00:00:00Z"),
        ],
        texts: vec![
            text("nvarchar(40)", "N'{}'").with(&["", r"\N"]),
            text("nvarchar(max)", "N'{}'").with(&["", r"\N"]),
            as_text("char(4)", "'{}'", &["ab  "]),
            binary("varbinary(256)", "0x{}").with_spelled("", "0x"),
        ],
        others: vec![
            as_text("uniqueidentifier", "'{}'", &[&UUID.to_uppercase()]),
            as_text("xml", "N'{}'", &["<a b=\"1\">ü</a>"]),
        ],
        long: vec![Long::text("nvarchar(max)", "N'{}'", fourfold), Long::binary("varbinary(max)", "0x{}", fourfold)],
        unholdable: vec![unholdable("datetime2(7)", "'2024-05-06 07:08:09.1234567'", "09.1234567")],
        narrow: vec![
            NARROW_DECIMAL,
            NARROW_DATE,
            narrow_integer("smallint"),
            narrow_text("nvarchar(5)"),
            narrow_float("real"),
            narrow_timestamp("datetime2(3)"),
            Narrow("money", "1.0001", &["1.00001"]),
            // It counts in three-hundredths of a second.
            Narrow("datetime", "2024-02-29 01:02:03.01", &["2024-02-29 01:02:03.001"]),
        ],
        ..standard::product()
    }
}
