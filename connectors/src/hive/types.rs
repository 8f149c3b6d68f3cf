//! Hive's types and names, and Arrow's.

use arrow::datatypes::{DataType, TimeUnit};
use sqarrow_formats::type_names;

/// Lower case, as Hive keeps it, and legal in Avro.
pub fn name(source: &str) -> String {
    let kept = source.chars().filter(|c| !c.is_whitespace());
    let plain: String = kept.map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' }).collect();
    if plain.starts_with(|c: char| !c.is_ascii_digit()) { plain } else { format!("_{plain}") }
}

pub fn of_arrow(data_type: &DataType) -> String {
    match data_type {
        DataType::Int8 => "tinyint".to_owned(),
        DataType::Int16 => "smallint".to_owned(),
        DataType::Int32 => "int".to_owned(),
        DataType::Int64 => "bigint".to_owned(),
        DataType::Timestamp(..) => "timestamp".to_owned(),
        DataType::Time64(_) | DataType::Duration(_) => "string".to_owned(),
        DataType::List(item) => format!("array<{}>", of_arrow(item.data_type())),
        DataType::Struct(members) => {
            let members: Vec<_> = members
                .iter()
                .map(|member| format!("{}:{}", name(member.name()), of_arrow(member.data_type())))
                .collect();
            format!("struct<{}>", members.join(","))
        }
        other => type_names::name(other),
    }
}

/// The native type of a scalar, and the most characters that it may have.
pub fn parse(hive_type: &str) -> Option<(DataType, Option<usize>)> {
    let plain = hive_type.to_lowercase().replace(' ', "");
    let (word, arguments) = plain.trim_end_matches(')').split_once('(').unwrap_or((&plain, ""));
    let data_type = match word {
        "char" | "varchar" => return Some((DataType::Utf8, Some(arguments.parse().ok()?))),
        "tinyint" => DataType::Int8,
        "smallint" => DataType::Int16,
        "int" | "integer" => DataType::Int32,
        "bigint" => DataType::Int64,
        "timestamp" => DataType::Timestamp(TimeUnit::Microsecond, None),
        "decimal" | "numeric" => {
            let (precision, scale) =
                arguments.split_once(',').unwrap_or((if arguments.is_empty() { "10" } else { arguments }, "0"));
            let (precision, scale): (u8, u8) = (precision.parse().ok()?, scale.parse().ok()?);
            ((1..=38).contains(&precision) && scale <= precision)
                .then_some(DataType::Decimal128(precision, scale as i8))?
        }
        "boolean" | "float" | "double" | "string" | "binary" | "date" => type_names::of_text(word),
        _ => return None,
    };
    Some((data_type, None))
}

/// As the Metastore wants it, if it is a type that a user may ask for.
pub fn normalise(hive_type: &str) -> Option<String> {
    let plain = hive_type.to_lowercase().replace(' ', "");
    match (parse(&plain), plain.strip_prefix("array<").and_then(|rest| rest.strip_suffix('>'))) {
        (Some((_, Some(_))), _) => Some(plain),
        (Some((data_type, None)), _) => Some(of_arrow(&data_type)),
        (None, item) => item.and_then(normalise).map(|item| format!("array<{item}>")),
    }
}
