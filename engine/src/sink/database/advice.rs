//! What to say about a bad record: the reason, and the remedy that its look suggests.

use arrow::datatypes::DataType;
use sqarrow_connectors::db::fit::{ValueError, is_number};
use sqarrow_connectors::db::write::TargetColumn;
use sqarrow_formats::text::notation::{self, Date, Mark, Order};
use sqarrow_formats::text::parse::Parsing;
use sqarrow_formats::text::{Problem, shorten};

use crate::files::read::{TextOptions, csv, text};

const AT_THE_TOP: &str = "if the first line is a header, use [[input-csv]], and if it is a title, [[skip-lines]]";
const TOTALS: [&str; 7] = ["total", "totals", "subtotal", "grand total", "sum", "summe", "gesamt"];

/// Where a value comes from, which decides what could mend it.
pub struct Source<'a> {
    /// For a file of text.
    pub options: Option<&'a TextOptions>,
    pub parsing: &'a Parsing,
    /// Whether all the column's values have been asked for their notation, so that this one does not have it.
    pub is_inferred: bool,
    /// Whether it is in the first line of text that has no header.
    pub is_first_line: bool,
}

/// `record` is as it stands in the file.
pub fn on_quoting(problem: Problem, record: &[u8]) -> (String, String) {
    let help = match problem {
        Problem::TextAfterQuote | Problem::UnclosedQuote if record.windows(2).any(|pair| pair == br#"\""#) => {
            r"correct the quotes; if a backslash escapes them, pass [[input-quote-escape]] '\\' for Spark's CSV, or [[input-escaped-by]] '\\' for Sqoop's or MySQL's text"
        }
        Problem::TextAfterQuote => {
            "correct the quotes; for doubled quotes use [[input-csv]], and check [[input-fields-terminated-by]]"
        }
        Problem::StrayEscape => "double it, or export files of different writers apart",
        Problem::UnknownEscape => "if it is part of the value, as in Spark's files, remove [[input-escaped-by]]",
        Problem::NotEnclosed => "use [[input-optionally-enclosed-by]] in place of [[input-enclosed-by]]",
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
            let help = format!("pass [[input-fields-terminated-by]] {separator}");
            return (format!("{reason}: the delimiter seems to be {separator}"), help);
        }
        _ if found > expected => {
            "a value may hold the delimiter, as a decimal comma does: check [[input-fields-terminated-by]], \
             [[input-optionally-enclosed-by]] and [[input-escaped-by]], or name the fields to take with [[columns]]"
        }
        _ => {
            "check the delimiters ([[input-fields-terminated-by]], [[input-lines-terminated-by]]), or name the fields with [[columns]]"
        }
    };
    (reason, if is_first { format!("{help}; {AT_THE_TOP}") } else { help.to_owned() })
}

pub fn on_value(error: ValueError, value: &str, column: &TargetColumn, source: &Source<'_>) -> (String, String) {
    let sql_type = &column.sql_type;
    let widen = "correct the value, or change the column's type";
    let (reason, help) = match error {
        ValueError::Malformed => (format!("is not a valid {sql_type}"), on_malformed(value, column, source)),
        ValueError::OutOfRange => (format!("is out of range for {sql_type}"), widen.to_owned()),
        ValueError::TooLong => (format!("is too long for {sql_type}"), widen.to_owned()),
        ValueError::TooPrecise if column.limits.stores_floats => (
            format!("has more digits than SQLite keeps in {sql_type}, which it stores as a float"),
            "round it in a [[transform]], or make the column TEXT".to_owned(),
        ),
        ValueError::TooPrecise => (
            format!("has more digits than {sql_type} keeps, and would be rounded"),
            "round it in a [[transform]], or change the column's type".to_owned(),
        ),
        ValueError::SkippedTime => {
            ("is a time that the zone's clocks skipped".to_owned(), "correct it, or check [[time-zone]]".to_owned())
        }
        ValueError::NullKey => (
            "cannot be in the key: it matches no row, so each run would add the record again".to_owned(),
            "give it a value, or leave such records out with a [[transform]] and insert them by themselves".to_owned(),
        ),
        ValueError::Null => (
            "cannot go in a column that is NOT NULL".to_owned(),
            "give it a value, or leave the column out with [[columns]]".to_owned(),
        ),
        ValueError::NotText => match source.options {
            None => (
                format!("is bytes that are not UTF-8, and cannot go in {sql_type}"),
                "make the column binary, or spell them in a [[transform]], as with encode(..., 'hex')".to_owned(),
            ),
            Some(_) if column.data_type == DataType::Binary => (
                "is raw bytes, which a file of text cannot carry".to_owned(),
                r"write binary values in hex, as in \xdead, or export Parquet or Avro".to_owned(),
            ),
            Some(options) => (
                "is not valid in the file's encoding, which is UTF-8 unless one is named".to_owned(),
                text::on_encoding(&shorten(value), options.is_transcoded).to_owned(),
            ),
        },
    };
    (reason, help)
}

fn on_malformed(value: &str, column: &TargetColumn, source: &Source<'_>) -> String {
    let has_digits = value.contains(|c: char| c.is_ascii_digit());
    let is_bare_text = source.options.is_some_and(|options| options.layout.enclose.is_none());
    let remedy = match column.data_type {
        _ if value.starts_with(['"', '\'']) && is_bare_text => {
            return "if fields have quotes, use [[input-csv]] or [[input-optionally-enclosed-by]]".to_owned();
        }
        DataType::Date32 | DataType::Timestamp(..) if has_digits => on_date(value, source),
        DataType::Binary if source.is_inferred => Some("pass [[input-bytes]] escaped if DuckDB wrote it".to_owned()),
        _ if is_number(column) && has_digits => on_number(value, column, source),
        _ if TOTALS.contains(&value.trim().trim_end_matches(':').to_lowercase().as_str()) => {
            return "remove the row of totals".to_owned();
        }
        _ if source.is_first_line && !has_digits && value != "\\N" => {
            return format!("correct the value; {AT_THE_TOP}");
        }
        _ if is_number(column) && source.parsing.boolean(value.trim()).is_ok() => Some(format!(
            "make the column boolean, or convert it in a [[transform]], as with CAST(CAST({} AS BOOLEAN) AS INT)",
            column.name
        )),
        // These are values, whatever the column is.
        _ if source.parsing.boolean(value.trim()).is_ok() || value.parse().is_ok_and(f64::is_infinite) => None,
        _ if value.len() <= 8 && !has_digits && source.options.is_some() => Some(text::on_null_word(value)),
        _ => None,
    };
    remedy.map_or("correct the value".to_owned(), |remedy| format!("correct the value, or {remedy}"))
}

/// Only an order in which the value is a date is advised, and none that would be tried beside its opposite.
fn on_date(value: &str, source: &Source<'_>) -> Option<String> {
    let Some(date) = Date::split(value) else {
        let is_count = value.trim().parse::<f64>().is_ok_and(|days| days < 1e6);
        return Some(
            match is_count {
                true => "have its program write dates: a spreadsheet's serial number is none",
                false => "give its spelling with [[input-date-format]]",
            }
            .to_owned(),
        );
    };
    if source.parsing.date_formats.iter().any(|format| format.contains(date.punctuation())) {
        return Some("check that [[input-date-format]] has the order of all the dates".to_owned());
    }
    let order = match (date.read(Order::DayFirst), date.read(Order::MonthFirst)) {
        _ if source.is_inferred
            && (date.plain_clock().is_none() || date.clock.contains('.') || date.text.len() == 8) =>
        {
            return Some("give its spelling with [[input-date-format]]".to_owned());
        }
        _ if source.is_inferred => return None,
        (None, None) => return None,
        (Some(_), Some(_)) if date.needs_order() => None,
        (Some(_), _) => Some(Order::DayFirst),
        (None, _) => Some(Order::MonthFirst),
    };
    Some(csv::on_date(&date, order))
}

/// A decimal mark is advised only for a value that can have no other.
fn on_number(value: &str, column: &TargetColumn, source: &Source<'_>) -> Option<String> {
    let is_grouped = |mark: char| value.trim().contains(|c: char| c != mark && " .,'".contains(c));
    Some(match notation::mark_of(value)? {
        Mark::Is(mark) if column.data_type.is_integer() && value.contains(mark) => return None,
        Mark::Unclear(_) if column.data_type.is_integer() && source.is_inferred => {
            "name the character between thousands, if it is one, with [[input-thousands-separator]]".to_owned()
        }
        _ if source.is_inferred => "give all numbers of the column the same decimal mark".to_owned(),
        Mark::Is(mark) if mark != source.parsing.decimal_separator && !is_grouped(mark) => {
            format!("pass [[input-decimal-separator]] '{mark}' if all numbers have that decimal mark")
        }
        _ => "take out any separators of thousands in a [[transform]], with replace()".to_owned(),
    })
}
