//! Marking the columns of strings whose values may have another order than that of their text.

use arrow::datatypes::{DataType, Field};
use sqarrow_connectors::db::{jdbc, metadata};

/// The key in a field's metadata. A transform refuses to sort such a column until it is cast.
pub const MARKER: &str = "sqarrow:has_own_order";

/// For a column of a file that gives no types. It is plain text only if the `sample` shows that.
pub fn of_untyped<'a>(name: impl Into<String>, sample: impl Iterator<Item = &'a [u8]>) -> Field {
    let field = Field::new(name, DataType::Utf8, true);
    let mut values = sample.map(<[u8]>::trim_ascii).filter(|value| !value.is_empty()).peekable();
    if values.peek().is_none() || values.any(is_number_or_local_date) { marked(field) } else { field }
}

/// For a column of a database, where a type with no Arrow form, such as `interval` or an enum, travels as text.
pub fn of_typed(field: Field) -> Field {
    let fact = |key: &str| field.metadata().get(key).map(String::as_str);
    let has_own_order = match fact(metadata::SQL_TYPE) {
        _ if field.data_type() != &DataType::Utf8 => false,
        None | Some("uuid" | "citext") => false,
        Some(sql_type) => {
            ["enum", "set", "json"].iter().any(|name| sql_type.split('(').next() == Some(name))
                || fact(metadata::JDBC_TYPE).and_then(|code| code.parse().ok()) == Some(jdbc::OTHER)
        }
    };
    if has_own_order { marked(field) } else { field }
}

fn marked(mut field: Field) -> Field {
    field.metadata_mut().insert(MARKER.to_owned(), "true".to_owned());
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
