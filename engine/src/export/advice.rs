//! What to say about a bad record: the reason, and the remedy that its look suggests.

use arrow::datatypes::DataType;
use sqarrow_connectors::db::write::TargetColumn;
use sqarrow_formats::text::Problem;

use crate::values::fit::{Misfit, is_number};

const AT_THE_TOP: &str = "if the first line is a header, use --input-csv, and if it is a title, --skip-lines";

pub fn on_quoting(problem: Problem) -> (String, String) {
    let help = match problem {
        Problem::TextAfterQuote => {
            "correct the quotes; for doubled quotes use --input-csv, and check --input-fields-terminated-by"
        }
        Problem::NotEnclosed => "use --input-optionally-enclosed-by in place of --input-enclosed-by",
        Problem::UnclosedQuote | Problem::DanglingEscape => "correct the record, and check that the file is whole",
    };
    (problem.to_string(), help.to_owned())
}

pub fn on_field_count(
    found: usize,
    expected: usize,
    separator: Option<(&str, usize)>,
    is_first: bool,
) -> (String, String) {
    let reason = format!(
        "there {} {found} field{}, and {expected} expected",
        if found == 1 { "is" } else { "are" },
        if found == 1 { "" } else { "s" }
    );
    let help = match separator {
        Some((separator, count)) if count + 1 >= expected => {
            let help = format!("pass --input-fields-terminated-by {separator}");
            return (format!("{reason}: the delimiter seems to be {separator}"), help);
        }
        _ if found > expected => {
            "a value may hold the delimiter, as a decimal comma does: check --input-fields-terminated-by, \
             --input-optionally-enclosed-by and --input-escaped-by, or name the fields to take with --columns"
        }
        _ => {
            "check the delimiters (--input-fields-terminated-by, --input-lines-terminated-by), or name the fields with --columns"
        }
    };
    (reason, if is_first { format!("{help}; {AT_THE_TOP}") } else { help.to_owned() })
}

pub fn on_value(misfit: Misfit, value: &str, column: &TargetColumn, is_first_line: bool) -> (String, String) {
    let sql_type = &column.sql_type;
    let widen = "correct the value, or change the column's type";
    let (reason, help) = match misfit {
        Misfit::Malformed => (format!("is not a valid {sql_type}"), on_malformed(value, column, is_first_line)),
        Misfit::OutOfRange => (format!("is out of range for {sql_type}"), widen.to_owned()),
        Misfit::TooLong => (format!("is too long for {sql_type}"), widen.to_owned()),
        Misfit::TooPrecise if column.limits.stores_floats => (
            format!("has more digits than SQLite keeps in {sql_type}, which it stores as a float"),
            "round it in a --transform, or make the column TEXT".to_owned(),
        ),
        Misfit::TooPrecise => (
            format!("has more digits than {sql_type} keeps, and would be rounded"),
            "round it in a --transform, or change the column's type".to_owned(),
        ),
        Misfit::SkippedTime => {
            ("is a time that the zone's clocks skipped".to_owned(), "correct it, or check --time-zone".to_owned())
        }
        Misfit::Null => (
            "cannot go in a column that is NOT NULL".to_owned(),
            "give it a value, or leave the column out with --columns".to_owned(),
        ),
        Misfit::NotText => (
            "is not valid in the file's encoding, which is UTF-8 unless one is named".to_owned(),
            "name the encoding, as in --input-encoding windows-1252".to_owned(),
        ),
    };
    (reason, help)
}

fn on_malformed(value: &str, column: &TargetColumn, is_first_line: bool) -> String {
    let has_digits = value.contains(|c: char| c.is_ascii_digit());
    match column.data_type {
        _ if value.starts_with(['"', '\'']) => "if fields have quotes, use --input-csv or --input-optionally-enclosed-by".to_owned(),
        DataType::Date32 | DataType::Timestamp(..) if has_digits => {
            "correct the value, or give its spelling, as in --input-date-format dd/MM/yyyy".to_owned()
        }
        _ if is_number(column) && has_digits && value.contains(',') => {
            "correct the value, which may have no thousands separators; for a decimal comma, pass --input-decimal-separator ','".to_owned()
        }
        _ if is_first_line && !has_digits && value != "\\N" => format!("correct the value; {AT_THE_TOP}"),
        _ if value.len() <= 8 && !has_digits => {
            format!("correct the value, or pass --input-null-non-string '{}' if it stands for NULL", value.replace('\\', "\\\\"))
        }
        _ => "correct the value".to_owned(),
    }
}
