//! What the schemas of Arrow, Spark and pandas, in a footer, say of columns beyond Parquet's own types.

use arrow::datatypes::{DataType, TimeUnit};
use arrow::ipc;
use base64::Engine;
use serde_json::Value;

use crate::{Error, Result, marks};

/// What is known of a column, of a member of one, or of the whole row.
#[derive(Default)]
pub struct Hint {
    name: String,
    pub meaning: Option<Meaning>,
    /// The name and the metadata of an Arrow extension type.
    pub extension: Option<(String, String)>,
    /// As [`crate::restore::members`] counts them.
    pub members: Vec<Hint>,
}

pub enum Meaning {
    /// A date, a time or a duration, which may be stored as a bare integer.
    Temporal(DataType),
    Text,
    Months,
    /// An interval whose milliseconds may be negative.
    SignedInterval,
    /// Polars' own.
    Int128 {
        is_signed: bool,
    },
}

impl Hint {
    /// The hints for a row's columns, which a tool may have rearranged since.
    pub fn column(&self, index: usize, name: &str) -> Option<&Self> {
        let is_named = |hint: &&Self| hint.name == name;
        self.members.get(index).filter(is_named).or_else(|| self.members.iter().find(is_named))
    }

    /// It is taken field by field, since the library refuses a whole schema for one type that it does not know.
    pub fn of_arrow(base64: &str) -> Result<Self> {
        let damaged = || Error::Unsupported("the Arrow schema in its footer is damaged, or nests too deep".to_owned());
        let bytes = base64::prelude::BASE64_STANDARD.decode(base64).map_err(|_| damaged())?;
        let message = bytes.strip_prefix(&[0xff; 4]).and_then(|framed| framed.get(4..)).unwrap_or(&bytes);
        let schema = ipc::root_as_message(message).ok().and_then(|message| message.header_as_schema());
        let fields = schema.ok_or_else(damaged)?.fields();
        Ok(Self { members: fields.into_iter().flatten().map(Self::of_arrow_field).collect(), ..Self::default() })
    }

    fn of_arrow_field(field: ipc::Field<'_>) -> Self {
        let value = |key| {
            let entry = field.custom_metadata()?.iter().find(|entry| entry.key() == Some(key))?;
            entry.value().map(str::to_owned)
        };
        Self {
            name: field.name().unwrap_or_default().to_owned(),
            meaning: arrow_meaning(field),
            extension: value(marks::EXTENSION).map(|name| (name, value(marks::EXTENSION_METADATA).unwrap_or_default())),
            members: field.children().into_iter().flatten().map(Self::of_arrow_field).collect(),
        }
    }

    /// From a type in Spark's JSON.
    pub fn of_spark(spark_type: &Value) -> Self {
        let with = |members| Self { members, ..Self::default() };
        let of_field = |field: &Value| Self {
            name: field["name"].as_str().unwrap_or_default().to_owned(),
            ..Self::of_spark(&field["type"])
        };
        match spark_type["type"].as_str() {
            Some("struct") => with(spark_type["fields"].as_array().into_iter().flatten().map(of_field).collect()),
            Some("array") => with(vec![Self::of_spark(&spark_type["elementType"])]),
            Some("map") => {
                with(vec![with(vec![Self::of_spark(&spark_type["keyType"]), Self::of_spark(&spark_type["valueType"])])])
            }
            Some("udt") => Self::of_spark(&spark_type["sqlType"]),
            _ => match spark_type.as_str().unwrap_or_default().split(' ').collect::<Vec<_>>()[..] {
                ["interval", "year" | "month", ..] => Self { meaning: Some(Meaning::Months), ..Self::default() },
                ["interval", _, ..] => Self::temporal(DataType::Duration(TimeUnit::Microsecond)),
                ["variant"] => Self { extension: Some((VARIANT.to_owned(), String::new())), ..Self::default() },
                _ => Self::default(),
            },
        }
    }

    /// From pandas' metadata, which fastparquet writes with no Arrow schema.
    pub fn of_pandas(pandas: &Value) -> Self {
        let of_column = |column: &Value| {
            let (kind, unit) = column["numpy_type"].as_str()?.split_once('[')?;
            let unit = match unit.split([',', ']']).next()? {
                "s" => TimeUnit::Second,
                "ms" => TimeUnit::Millisecond,
                "us" => TimeUnit::Microsecond,
                "ns" => TimeUnit::Nanosecond,
                _ => return None,
            };
            let hint = Self::temporal(match kind {
                "timedelta64" => DataType::Duration(unit),
                "datetime64" => {
                    DataType::Timestamp(unit, (column["pandas_type"] == "datetimetz").then(|| "UTC".into()))
                }
                _ => return None,
            });
            Some(Self { name: column["field_name"].as_str().or(column["name"].as_str())?.to_owned(), ..hint })
        };
        Self {
            members: pandas["columns"].as_array().into_iter().flatten().filter_map(of_column).collect(),
            ..Self::default()
        }
    }

    fn temporal(data_type: DataType) -> Self {
        Self { meaning: Some(Meaning::Temporal(data_type)), ..Self::default() }
    }
}

/// Arrow's name for Parquet's VARIANT.
pub const VARIANT: &str = "arrow.parquet.variant";

fn arrow_meaning(field: ipc::Field<'_>) -> Option<Meaning> {
    let unit = |unit| match unit {
        ipc::TimeUnit::SECOND => Some(TimeUnit::Second),
        ipc::TimeUnit::MILLISECOND => Some(TimeUnit::Millisecond),
        ipc::TimeUnit::MICROSECOND => Some(TimeUnit::Microsecond),
        ipc::TimeUnit::NANOSECOND => Some(TimeUnit::Nanosecond),
        _ => None,
    };
    Some(match field.type_type() {
        ipc::Type::Duration => Meaning::Temporal(DataType::Duration(unit(field.type_as_duration()?.unit())?)),
        ipc::Type::Timestamp => {
            let timestamp = field.type_as_timestamp()?;
            let zone = timestamp.timezone().filter(|zone| !zone.is_empty()).map(|_| "UTC".into());
            Meaning::Temporal(DataType::Timestamp(unit(timestamp.unit())?, zone))
        }
        ipc::Type::Time => Meaning::Temporal(match unit(field.type_as_time()?.unit())? {
            coarse @ (TimeUnit::Second | TimeUnit::Millisecond) => DataType::Time32(coarse),
            fine => DataType::Time64(fine),
        }),
        ipc::Type::Date if field.type_as_date()?.unit() == ipc::DateUnit::DAY => Meaning::Temporal(DataType::Date32),
        ipc::Type::Date => Meaning::Temporal(DataType::Date64),
        ipc::Type::Interval => Meaning::SignedInterval,
        ipc::Type::Utf8 | ipc::Type::LargeUtf8 | ipc::Type::Utf8View => Meaning::Text,
        ipc::Type::Int => {
            Meaning::Int128 { is_signed: field.type_as_int().filter(|int| int.bitWidth() == 128)?.is_signed() }
        }
        _ => return None,
    })
}
