//! The Avro schema of a table, laid out as Sqoop lays it out.

use arrow::datatypes::{DataType, Schema, TimeUnit};
use serde_json::{Value, json};

use crate::format::ColumnNotes;
use crate::{Error, Result};

#[derive(Debug, Clone)]
pub struct Record {
    /// A legal full name.
    pub name: String,
    pub table: String,
    /// One for each field.
    pub columns: Vec<ColumnNotes>,
    /// The fields that are Hive's `char` or `varchar`, which its reader wants marked: position, that word, and length.
    pub bounded: Vec<(usize, String, usize)>,
}

impl ColumnNotes {
    /// From a field of an Avro schema.
    pub(crate) fn of_field(field: &Value) -> Option<Self> {
        Some(Self {
            source_name: field["columnName"].as_str()?.to_owned(),
            jdbc_type: field["sqlType"].as_str()?.parse().ok()?,
        })
    }
}

/// The fields' names must be legal already.
pub fn schema_json(schema: &Schema, record: &Record) -> Result<Value> {
    let mut records_named = 0;
    let mut fields = Vec::new();
    for (field, notes) in schema.fields().iter().zip(&record.columns) {
        fields.push(json!({
            "name": field.name(),
            "type": optional(field.data_type(), &mut records_named)?,
            "default": null,
            "columnName": notes.source_name,
            "sqlType": notes.jdbc_type.to_string(),
        }));
    }
    for (position, word, length) in &record.bounded {
        fields[*position]["type"][1] = json!({ "type": "string", "logicalType": word, "maxLength": length });
    }
    let mut json = json!({ "type": "record" });
    match record.name.rsplit_once('.') {
        Some((namespace, name)) => (json["name"], json["namespace"]) = (name.into(), namespace.into()),
        None => json["name"] = record.name.as_str().into(),
    }
    json["doc"] = format!("Sqoop import of {}", record.table).into();
    json["fields"] = fields.into();
    json["tableName"] = record.table.as_str().into();
    Ok(json)
}

fn optional(data_type: &DataType, records_named: &mut usize) -> Result<Value> {
    let logical = |physical: &str, name: &str| json!({ "type": physical, "logicalType": name });
    let avro_type = match data_type {
        DataType::Boolean => json!("boolean"),
        DataType::Int32 => json!("int"),
        DataType::Int64 => json!("long"),
        DataType::Float32 => json!("float"),
        DataType::Float64 => json!("double"),
        DataType::Utf8 => json!("string"),
        DataType::Binary => json!("bytes"),
        DataType::Decimal128(precision, scale) => {
            json!({ "type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale })
        }
        DataType::Date32 => logical("int", "date"),
        DataType::Time64(TimeUnit::Microsecond) => logical("long", "time-micros"),
        DataType::Timestamp(TimeUnit::Millisecond, Some(_)) => logical("long", "timestamp-millis"),
        DataType::Timestamp(TimeUnit::Microsecond, Some(_)) => logical("long", "timestamp-micros"),
        DataType::Timestamp(TimeUnit::Microsecond, None) => logical("long", "local-timestamp-micros"),
        DataType::List(item) => json!({ "type": "array", "items": optional(item.data_type(), records_named)? }),
        DataType::Struct(members) => {
            *records_named += 1;
            let name = format!("struct_{records_named}");
            let member = |field: &arrow::datatypes::FieldRef| {
                Ok(
                    json!({ "name": field.name(), "type": optional(field.data_type(), records_named)?, "default": null }),
                )
            };
            json!({ "type": "record", "name": name, "fields": members.iter().map(member).collect::<Result<Vec<_>>>()? })
        }
        other => return Err(Error::Unsupported(format!("Avro has no form for {other}"))),
    };
    Ok(json!(["null", avro_type]))
}
