//! The values at the limits of each kind of column, which all products share.
//!
//! Each function takes the product's name of the type, and the form of its literals. Values are expected as
//! `tests/readers/spelling.py` spells them.

use super::literal;

pub struct Column {
    pub sql_type: String,
    /// The type in Parquet.
    pub stored: String,
    /// Each literal, and what must arrive.
    pub values: Vec<(String, String)>,
    form: &'static str,
}

impl Column {
    pub fn new(sql_type: &str, form: &'static str, stored: &str) -> Self {
        Self { sql_type: sql_type.into(), stored: stored.into(), values: Vec::new(), form }
    }

    /// Adds values that arrive as they are written.
    pub fn with(self, values: &[&str]) -> Self {
        values.iter().fold(self, |column, value| column.with_spelled(value, value))
    }

    pub fn with_spelled(self, written: &str, expected: &str) -> Self {
        let sql = literal(self.form, written);
        self.with_sql(&sql, expected)
    }

    pub fn with_sql(mut self, sql: &str, expected: &str) -> Self {
        self.values.push((sql.into(), expected.into()));
        self
    }

    pub fn stored_as(self, stored: &str) -> Self {
        Self { stored: stored.into(), ..self }
    }

    /// For floats.
    pub fn with_subnormal(self) -> Self {
        let smallest = if self.stored == "float32" { "1e-45" } else { "5e-324" };
        self.with(&[smallest])
    }

    /// For floats.
    pub fn with_nan_and_infinities(self) -> Self {
        self.with_spelled("NaN", "nan").with_spelled("Infinity", "inf").with_spelled("-Infinity", "-inf")
    }
}

pub fn boolean(sql_type: &str, yes: &str, no: &str) -> Column {
    Column::new(sql_type, "{}", "boolean").with_sql(yes, "true").with_sql(no, "false")
}

pub fn integer(sql_type: &str, form: &'static str, bits: u32) -> Column {
    let limit = 1_i128 << (bits - 1);
    Column::new(sql_type, form, &format!("int{bits}")).with(&[&(-limit).to_string(), &(limit - 1).to_string(), "0"])
}

pub fn decimal(name: &str, form: &'static str, precision: usize, scale: usize) -> Column {
    let number = |digits: &str| {
        let digits = format!("{digits:0>width$}", width = scale + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        format!("{whole}.{fraction}").trim_end_matches('.').to_owned()
    };
    let (largest, mixed) = (number(&"9".repeat(precision)), number(&"1234567890".repeat(7)[..precision]));
    let stored = if precision > 38 { "string".into() } else { format!("decimal({precision},{scale})") };
    Column::new(&format!("{name}({precision},{scale})"), form, &stored).with(&[
        &largest,
        &format!("-{largest}"),
        &mixed,
        &format!("-{}", number("1")),
        &number("0"),
    ])
}

pub fn float(sql_type: &str, form: &'static str) -> Column {
    Column::new(sql_type, form, "float32")
        .with(&["0.1", "1.0000001", "16777215.0", "-1.2345678e-30"])
        // The shortest spelling is above the limit, for a server that reads it as a double.
        .with_spelled("3.4028234e+38", "3.4028235e+38")
}

pub fn double(sql_type: &str, form: &'static str) -> Column {
    Column::new(sql_type, form, "float64").with(&[
        "0.1",
        "0.30000000000000004",
        "1.0000000000000002",
        "9007199254740991.0",
        "-1.7976931348623157e+308",
        "2.3e-308",
    ])
}

pub fn date(sql_type: &str, form: &'static str) -> Column {
    Column::new(sql_type, form, "date").with(&["0001-01-01", "1582-10-04", "1969-12-31", "2018-11-04", "9999-12-31"])
}

/// Parquet has it as a string.
pub fn time(sql_type: &str, form: &'static str) -> Column {
    Column::new(sql_type, form, "string").with(&["00:00:00", "01:02:03.000001", "13:14:15.16", "23:59:59.999999"])
}

pub fn timestamp(sql_type: &str, form: &'static str) -> Column {
    Column::new(sql_type, form, "timestamp[us]").with(&[
        "0001-01-01 00:00:00",
        "1600-03-01 00:00:00.000001",
        "1969-12-31 23:59:59.999999",
        // Berlin's clocks skipped the first, and showed the second twice.
        "2025-03-30 02:30:00",
        "2025-10-26 02:30:00.5",
        "9999-12-31 23:59:59.999999",
    ])
}

/// The form is given times in UTC. The middle two are both 02:30 in Berlin.
pub fn instant(sql_type: &str, form: &'static str) -> Column {
    ["1970-01-01 00:00:01", "2025-10-26 00:30:00", "2025-10-26 01:30:00", "2038-01-19 03:14:07.999999"]
        .iter()
        .fold(Column::new(sql_type, form, "timestamp[us, UTC]"), |column, utc| {
            column.with_spelled(utc, &format!("{utc}Z"))
        })
}

/// The empty string and the backslash are left to each product.
pub fn text(sql_type: &str, form: &'static str) -> Column {
    Column::new(sql_type, form, "string").with(&[
        " ",
        "null",
        "NULL",
        " padded ",
        "o'clock, \"a\" ? {b}",
        "up\ndown\r\n\tend",
        "€Zürich 北京",
        // As many characters as a short column holds, each of four bytes or two units of UTF-16.
        &"🥄".repeat(20),
    ])
}

/// The form is given hexadecimal digits. The empty value is left to each product.
pub fn binary(sql_type: &str, form: &'static str) -> Column {
    let all_bytes = String::from_iter((0..=255).map(|byte| format!("{byte:02x}")));
    ["00", "ff00fe00", "5c7827", &all_bytes]
        .iter()
        .fold(Column::new(sql_type, form, "binary"), |column, hex| column.with_spelled(hex, &format!("0x{hex}")))
}

pub fn as_text(sql_type: &str, form: &'static str, values: &[&str]) -> Column {
    Column::new(sql_type, form, "string").with(values)
}

pub const UUID: &str = "0a1b2c3d-4e5f-6071-8293-a4b5c6d7e8f9";

/// A type for values of a megabyte, which are made by joining shorter ones.
pub struct Long {
    pub sql_type: &'static str,
    pub is_binary: bool,
    pub form: &'static str,
    /// Four times the column `v`.
    pub fourfold: &'static str,
}

impl Long {
    pub fn text(sql_type: &'static str, form: &'static str, fourfold: &'static str) -> Self {
        Self { sql_type, is_binary: false, form, fourfold }
    }

    pub fn binary(sql_type: &'static str, form: &'static str, fourfold: &'static str) -> Self {
        Self { sql_type, is_binary: true, form, fourfold }
    }
}

pub const FOURFOLD: &str = "v || v || v || v";

/// A value that the server stores, and that its column's native type cannot.
pub struct Unholdable {
    pub sql_type: &'static str,
    /// The statement's first words.
    pub insert: &'static str,
    pub literal: &'static str,
    /// Part of its text.
    pub text: &'static str,
}

pub fn unholdable(sql_type: &'static str, literal: &'static str, text: &'static str) -> Unholdable {
    Unholdable { sql_type, insert: "INSERT", literal, text }
}

/// A type, a field that just fits it, and fields that a server might round or cut to fit.
pub struct Narrow(pub &'static str, pub &'static str, pub &'static [&'static str]);

pub const NARROW_DECIMAL: Narrow = Narrow("decimal(5,2)", "999.99", &["1.234", "1000.00"]);
pub const NARROW_DATE: Narrow = Narrow("date", "2024-02-29", &["2024-02-29 01:02:03", "2023-02-30"]);

pub fn narrow_integer(sql_type: &'static str) -> Narrow {
    Narrow(sql_type, "32767", &["1.5", "100000"])
}

/// Of five characters.
pub fn narrow_text(sql_type: &'static str) -> Narrow {
    Narrow(sql_type, "äöüßé", &["abcdef", "abcde "])
}

pub fn narrow_float(sql_type: &'static str) -> Narrow {
    Narrow(sql_type, "16777216.0", &["16777217", "1e39"])
}

/// Of milliseconds.
pub fn narrow_timestamp(sql_type: &'static str) -> Narrow {
    Narrow(sql_type, "2024-02-29 01:02:03.123", &["2024-02-29 01:02:03.1234"])
}
