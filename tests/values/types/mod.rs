//! Every column type, in every format. A case is one column: its SQL type, its type in the file, and its values.

mod mapping;
mod mysql;
mod postgres;
mod sqlite;

use crate::support::*;

struct Case {
    sql_type: &'static str,
    /// Empty where any exact type will do.
    in_parquet: &'static str,
    in_avro: &'static str,
    samples: Vec<Sample>,
}

/// `None` stands for the value as the database's own client shows it.
struct Sample {
    literal: String,
    typed: Option<&'static str>,
    text: Option<&'static str>,
}

fn column(sql_type: &'static str, in_parquet: &'static str) -> Case {
    let in_avro = match in_parquet {
        "int8" | "int16" => "int32",
        "list<int16>" => "list<int32>",
        other => other,
    };
    Case { sql_type, in_parquet, in_avro, samples: Vec::new() }
}

impl Case {
    fn avro_type(self, in_avro: &'static str) -> Self {
        Self { in_avro, ..self }
    }

    /// Values that are inserted and read back with one spelling.
    fn unchanged(self, values: &[&'static str]) -> Self {
        values.iter().fold(self, |case, value| case.value(&quoted(value), value))
    }

    fn value(self, literal: &str, expected: &'static str) -> Self {
        self.spelled(literal, expected, expected)
    }

    /// A value with one spelling in Parquet and Avro, and another in Sqoop's text.
    fn spelled(self, literal: &str, typed: &'static str, text: &'static str) -> Self {
        self.sample(literal.into(), Some(typed), Some(text))
    }

    /// Values that must arrive as the database's own text.
    fn shown(self, values: &[&str]) -> Self {
        values.iter().fold(self, |case, value| case.sample(quoted(value), None, None))
    }

    /// An array: a list in Parquet and Avro, and the database's own text otherwise.
    fn list(self, value: &str, typed: &'static str) -> Self {
        self.sample(quoted(value), Some(typed), None)
    }

    fn sample(mut self, literal: String, typed: Option<&'static str>, text: Option<&'static str>) -> Self {
        self.samples.push(Sample { literal, typed, text });
        self
    }

    fn expected(&self, format: Format, row: usize, shown: impl Fn() -> String) -> String {
        let Some(sample) = self.samples.get(row) else { return NULL.into() };
        format.typed_or_text(sample.typed, sample.text).map_or_else(shown, String::from)
    }
}

fn quoted(value: &str) -> String {
    format!("'{}'", value.replace('\'', "''"))
}

/// Imports all cases as one table, which ends with a row of NULLs, and reports every cell that is wrong.
#[track_caller]
fn assert_arrive_exactly(engine: Engine, setup: &str, cases: &[Case]) {
    let rows = cases.iter().map(|case| case.samples.len()).max().unwrap() + 1;
    let db = Database::new(engine, &format!("{setup}; {}", table_of(cases, rows)));
    let mut faults = Vec::new();
    for format in FORMATS {
        let table = db.import("--table t").format(format).succeeds().table();
        assert_each_once(&table, rows);
        for (case, index) in cases.iter().zip(1..) {
            let expected_type = if format == Avro { case.in_avro } else { case.in_parquet };
            if format != Text && !expected_type.is_empty() && table.types[index] != expected_type {
                faults.push(format!("{format:?}: {} is {}, not {expected_type}", case.sql_type, table.types[index]));
            }
            for row in &table.rows {
                let shown = || db.value(&format!("SELECT c{index} FROM t WHERE id = {}", row[0]));
                let expected = case.expected(format, row[0].parse::<usize>().unwrap() - 1, shown);
                if row[index] != expected {
                    faults.push(format!("{format:?}: {} gave {:?}, not {expected:?}", case.sql_type, row[index]));
                }
            }
        }
    }
    assert!(faults.is_empty(), "on {engine:?}:\n{}", faults.join("\n"));
}

fn table_of(cases: &[Case], rows: usize) -> String {
    let columns: String = cases.iter().zip(1..).map(|(case, index)| format!(", c{index} {}", case.sql_type)).collect();
    let mut sql = format!("CREATE TABLE t (id integer PRIMARY KEY{columns});");
    for row in 0..rows {
        let literals = cases.iter().map(|case| case.samples.get(row).map_or("NULL", |sample| &sample.literal));
        sql += &format!("INSERT INTO t VALUES ({}, {});", row + 1, Vec::from_iter(literals).join(", "));
    }
    sql
}
