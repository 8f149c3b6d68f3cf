use super::columns::*;
use super::{Product, standard};

pub fn product(is_odbc: bool) -> Product {
    let array = if is_odbc {
        as_text("integer[]", "'{}'", &["{1,NULL}", "{}"])
    } else {
        Column::new("integer[]", "'{}'", "list<int32>").with_spelled("{1,NULL}", "[1,<NULL>]").with_spelled("{}", "[]")
    };
    Product {
        name: "PostgreSQL",
        rows_per_insert: 100,
        numbers: vec![
            boolean("boolean", "true", "false"),
            integer("smallint", "{}", 16),
            integer("integer", "{}", 32),
            integer("bigint", "{}", 64),
            decimal("numeric", "{}", 38, 0),
            decimal("numeric", "{}", 38, 10),
            decimal("numeric", "{}", 38, 38),
            decimal("numeric", "{}", 9, 2),
            float("real", "'{}'").with_subnormal().with_nan_and_infinities().with(&["-0.0"]),
            double("double precision", "'{}'").with_subnormal().with_nan_and_infinities().with(&["-0.0"]),
        ],
        times: vec![
            date("date", "'{}'").with(&["1582-10-10", "10000-01-01"]).with_spelled("0044-03-15 BC", "-043-03-15"),
            time("time", "'{}'"),
            timestamp("timestamp", "'{}'"),
            instant("timestamptz", "'{}+00'")
                .with_sql("'1600-03-01 05:45:00+05:45'", "1600-03-01 00:00:00Z")
                .with_spelled("9999-12-31 23:59:59.999999", "9999-12-31 23:59:59.999999Z"),
        ],
        texts: vec![
            text("varchar(20)", "'{}'").with(&["", r"\N"]),
            text("text", "'{}'").with(&["", r"\N"]),
            as_text("char(4)", "'{}'", &["ab  ", "🥄🥄🥄🥄"]),
            binary("bytea", r"'\x{}'").with_spelled("", "0x"),
        ],
        others: vec![
            decimal("numeric", "{}", 65, 30),
            as_text("numeric", "'{}'", &["4", "0.0000000000000000000000001", &format!("{}.5", "9".repeat(41)), "NaN"]),
            as_text("uuid", "'{}'", &[UUID]),
            as_text("jsonb", "'{}'", &[r#"{"n": 12345678901234567891}"#, "null"]),
            as_text("interval", "'{}'", &["1 year 2 mons 3 days 04:05:06.000007"]),
            as_text("inet", "'{}'", &["192.0.2.0/24"]),
            array,
        ],
        long: vec![Long::text("text", "'{}'", FOURFOLD), Long::binary("bytea", r"'\x{}'", FOURFOLD)],
        unholdable: vec![
            unholdable("date", "'infinity'", "infinity"),
            unholdable("timestamp", "'-infinity'", "-infinity"),
            unholdable("numeric(8,3)", "'NaN'", "NaN"),
        ],
        narrow: vec![
            NARROW_DECIMAL,
            NARROW_DATE,
            narrow_integer("smallint"),
            narrow_text("varchar(5)"),
            narrow_float("real"),
            narrow_timestamp("timestamp(3)"),
        ],
        ..standard::product()
    }
}
