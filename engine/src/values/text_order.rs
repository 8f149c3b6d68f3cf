//! Marking the columns of strings whose values may have another order than that of their text.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field};
use sqarrow_connectors::db::{jdbc, metadata};
use sqarrow_formats::text::shorten;

use crate::{Error, Result};

/// The key in a field's metadata. A transform refuses to sort such a column until it is cast. If its value is the column's
/// name, the column seems to be plain text, and is only [watched](watch).
pub const MARKER: &str = "sqarrow:has_own_order";

/// For a column of a file that gives no types. It is plain text only if the `sample` shows that.
pub fn of_untyped<'a>(name: impl Into<String>, sample: impl Iterator<Item = &'a [u8]>) -> Field {
    let field = Field::new(name, DataType::Utf8, true);
    let mut values = sample.map(<[u8]>::trim_ascii).filter(|value| !value.is_empty()).peekable();
    if values.peek().is_none() || values.any(is_number_or_local_date) {
        return marked(field, String::new());
    }
    let name = field.name().clone();
    marked(field, name)
}

/// Fails if a column that is sorted as text, by one of the `watched` names, turns out to hold numbers.
pub fn watch(batch: &RecordBatch, watched: &[String]) -> Result<()> {
    for (field, values) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let is_watched = field.metadata().get(MARKER).is_some_and(|name| watched.contains(name));
        let mut values = values.as_string_opt::<i32>().filter(|_| is_watched).into_iter().flatten().flatten();
        if let Some(value) = values.find(|value| is_number_or_local_date(value.trim().as_bytes())) {
            let cause = format!("the transform sorts a column as text, and it holds {}", shorten(value));
            return Err(Error::data(cause, sqarrow_sql::text_order_refusal(field.name())));
        }
    }
    Ok(())
}

/// For a column of a database, where a type with no Arrow form, such as `interval` or an enum, travels as text.
pub fn of_typed(field: Field) -> Field {
    let entry = |key: &str| field.metadata().get(key).map(String::as_str);
    let has_own_order = match entry(metadata::SQL_TYPE) {
        _ if field.data_type() != &DataType::Utf8 => false,
        _ if entry(sqarrow_formats::marks::COMPUTED_NUMBERS).is_some() => true,
        None | Some("uuid" | "citext") => false,
        Some(sql_type) => {
            ["enum", "set", "json"].iter().any(|name| sql_type.split('(').next() == Some(name))
                || entry(metadata::JDBC_TYPE).and_then(|code| code.parse().ok()) == Some(jdbc::OTHER)
        }
    };
    if has_own_order { marked(field, String::new()) } else { field }
}

fn marked(mut field: Field, mark: String) -> Field {
    field.metadata_mut().insert(MARKER.to_owned(), mark);
    field
}

/// Digits with the signs of a number, an amount, a time or a date. A date in ISO 8601 sorts rightly as text.
fn is_number_or_local_date(value: &[u8]) -> bool {
    let is_iso_date = matches!(value, [_, _, _, _, b'-', _, _, b'-', _, _, ..]);
    let is_sign = |c: char| " +-.,:/'%()$€£¥eE".contains(c);
    !is_iso_date
        && value.iter().any(u8::is_ascii_digit)
        && String::from_utf8_lossy(value).chars().all(|c| c.is_ascii_digit() || is_sign(c))
}
