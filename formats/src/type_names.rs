//! Names for Arrow's types that stay the same from one version of Arrow to the next. Manifests store them.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, TimeUnit};

fn scalars() -> [(&'static str, DataType); 15] {
    [
        ("boolean", DataType::Boolean),
        ("int8", DataType::Int8),
        ("int16", DataType::Int16),
        ("int32", DataType::Int32),
        ("int64", DataType::Int64),
        ("float", DataType::Float32),
        ("double", DataType::Float64),
        ("string", DataType::Utf8),
        ("binary", DataType::Binary),
        ("date", DataType::Date32),
        ("time", DataType::Time64(TimeUnit::Microsecond)),
        ("duration", DataType::Duration(TimeUnit::Microsecond)),
        ("timestamp", DataType::Timestamp(TimeUnit::Microsecond, None)),
        ("instant", DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))),
        ("instant_millis", DataType::Timestamp(TimeUnit::Millisecond, Some("UTC".into()))),
    ]
}

pub fn name(data_type: &DataType) -> String {
    match data_type {
        DataType::Decimal128(precision, scale) => format!("decimal({precision},{scale})"),
        DataType::Timestamp(TimeUnit::Nanosecond, None) => "timestamp_nanos".to_owned(),
        DataType::Timestamp(TimeUnit::Nanosecond, Some(_)) => "instant_nanos".to_owned(),
        DataType::Time64(TimeUnit::Nanosecond) => "time_nanos".to_owned(),
        DataType::Duration(TimeUnit::Nanosecond) => "duration_nanos".to_owned(),
        DataType::Interval(_) => "interval".to_owned(),
        DataType::List(item) => format!("list<{}>", name(item.data_type())),
        DataType::Struct(members) => {
            let members: Vec<_> =
                members.iter().map(|member| format!("{}: {}", member.name(), name(member.data_type()))).collect();
            format!("struct<{}>", members.join(", "))
        }
        _ => scalars()
            .iter()
            .find(|(_, known)| known == data_type)
            .map_or(data_type.to_string(), |(name, _)| name.to_string()),
    }
}

/// The type that text with this name is read as. Lists stay text.
pub fn of_text(name: &str) -> DataType {
    let decimal = || {
        let (precision, scale) = name.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?;
        Some(DataType::Decimal128(
            precision.parse().ok().filter(|digits| (1..=38).contains(digits))?,
            scale.parse().ok().filter(|places| (0..=38).contains(places))?,
        ))
    };
    scalars()
        .into_iter()
        .find(|(known, _)| *known == name)
        .map(|(_, data_type)| data_type)
        .or_else(decimal)
        .unwrap_or(DataType::Utf8)
}

/// The type with this name, lists and structs included. What is not known is text.
pub fn of_nested(name: &str) -> DataType {
    first_type(name, 0).filter(|(_, rest)| rest.is_empty()).map_or(DataType::Utf8, |(data_type, _)| data_type)
}

/// The type that `text` starts with, and what follows it.
fn first_type(text: &str, depth: usize) -> Option<(DataType, &str)> {
    if depth > 64 {
        return None;
    } else if let Some(rest) = text.strip_prefix("list<") {
        let (item, rest) = first_type(rest, depth + 1)?;
        return Some((DataType::List(Arc::new(Field::new("element", item, true))), rest.strip_prefix('>')?));
    }
    let Some(mut rest) = text.strip_prefix("struct<") else {
        let end = if text.starts_with("decimal(") {
            text.find(')')? + 1
        } else {
            text.find([',', '>']).unwrap_or(text.len())
        };
        return Some((of_text(&text[..end]), &text[end..]));
    };
    let mut members = Vec::new();
    loop {
        // A member's name may hold a colon too.
        let end = rest.match_indices(": ").map(|(at, _)| at).find(|at| starts_with_type(&rest[at + 2..]))?;
        let (data_type, after) = first_type(&rest[end + 2..], depth + 1)?;
        members.push(Field::new(&rest[..end], data_type, true));
        match after.strip_prefix(", ") {
            Some(next) => rest = next,
            None => return Some((DataType::Struct(members.into()), after.strip_prefix('>')?)),
        }
    }
}

fn starts_with_type(text: &str) -> bool {
    let word = text.split([',', '>', '<', '(']).next().unwrap_or_default();
    ["list", "struct", "decimal"].contains(&word) || scalars().iter().any(|(known, _)| *known == word)
}

/// Whether the type named `to` holds every value of `from`. A string does if it carries numbers.
pub fn widens(from: &str, to: &str, carries_numbers: bool) -> bool {
    if from == to {
        return true;
    }
    let (from, to) = (of_text(from), of_text(to));
    match (digits(&from), digits(&to)) {
        (Some(from_digits), Some(to_digits)) => {
            (from.is_integer() || !to.is_integer()) && to_digits.0 >= from_digits.0 && to_digits.1 >= from_digits.1
        }
        (Some(_), None) => to == DataType::Utf8 && carries_numbers,
        _ => (from, to) == (DataType::Float32, DataType::Float64),
    }
}

/// A number's digits before the point and after it.
fn digits(data_type: &DataType) -> Option<(i16, i16)> {
    Some(match *data_type {
        DataType::Int8 => (3, 0),
        DataType::Int16 => (5, 0),
        DataType::Int32 => (10, 0),
        DataType::Int64 => (19, 0),
        DataType::Decimal128(precision, scale) => (i16::from(precision) - i16::from(scale), scale.into()),
        _ => return None,
    })
}
