//! `.sqarrow-manifest.json`: what a directory holds. It is published with the data, and holds no secret.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::db::geometry::AxisOrder;
use sqarrow_connectors::db::{jdbc, metadata};
use sqarrow_connectors::store::Location;
use sqarrow_formats::column::jdbc_type;
use sqarrow_formats::sequence::class::Kind;
use sqarrow_formats::type_names;

use super::cursor::Cursor;
use super::file_source::FileSource;
use super::lineage::Lineage;
use super::{Definition, Origin, manifest, version};
use crate::values::keys::KeyRange;
use crate::{Codec, Error, Format, LossKind, Output, Result, TextLayout, Types, Zone};

pub const FILE_NAME: &str = ".sqarrow-manifest.json";
/// Version 1 lacks only fields that have defaults, so it is read as it is.
pub const VERSION: u32 = 2;
const MAX_BYTES: u64 = 1 << 30;
const LOCAL_TYPES: [&str; 4] = ["date", "time", "duration", "timestamp"];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    pub version: u32,
    /// The name of a [`Format`].
    pub format: String,
    pub types: Types,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<TextLayout>,
    /// The zone of instants that are written without an offset.
    pub time_zone: String,
    /// Those in the files.
    pub columns: Vec<Column>,
    /// Those in the names of directories.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partition_columns: Vec<Column>,
    /// It holds for the rows of all `files`.
    #[serde(default, skip_serializing_if = "Definition::is_empty")]
    pub definition: Definition,
    /// Only files that sqarrow wrote. Readers go by the directory's listing.
    pub files: Vec<File>,
    /// One for each source that is imported by increments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cursors: Vec<Cursor>,
    /// Absent beside the bad records of an export.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_run: Option<Run>,
    /// Set if it is not stored, but made from this table's entry in the Metastore. Its columns then rule over the files'.
    #[serde(skip)]
    pub hive_table: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub source_name: String,
    /// As it is stored.
    #[serde(rename = "type")]
    pub type_name: String,
    /// As it was before `--types` and the format had their say.
    pub native_type: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sql_type: Option<String>,
    pub jdbc_type: i32,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub number_as_text: bool,
    /// Absent where geometry has longitude first. Version 1 has none, and MySQL's geometry in its server's order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub axis_order: Option<AxisOrder>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct File {
    /// Relative to the manifest.
    pub path: String,
    pub rows: u64,
    pub bytes: u64,
    /// Of the whole file, as zlib computes it.
    pub crc32: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keys: Option<KeyRange>,
    /// The values that do not read back as they were. Absent where that is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub damage: Option<Vec<Damage>>,
    /// Whose rows it has. Absent where that is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<FileSource>,
}

/// Values of one column that were allowed to be written so that they read back as others.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Damage {
    pub kind: LossKind,
    /// As it is named in the source.
    pub column: String,
    pub count: u64,
}

impl Damage {
    pub const KINDS: [LossKind; 3] = [LossKind::DelimiterInValue, LossKind::NullMarkerInValue, LossKind::ClockChange];

    pub fn add_to(self, all: &mut Vec<Self>) {
        match all.iter_mut().find(|known| (known.kind, &known.column) == (self.kind, &self.column)) {
            Some(known) => known.count += self.count,
            None => all.push(self),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Run {
    pub id: String,
    pub finished: String,
    /// The URL without login or parameters.
    pub database: String,
    /// Absent for a query, whose text could hold anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    /// Version 1 has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// How it made its rows. Version 1 has none.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "recipe")]
    pub lineage: Option<Lineage>,
    pub codec: Codec,
    pub point_in_time: bool,
}

impl Column {
    /// `column` is one of a SequenceFile.
    pub fn java_kind(&self) -> Kind {
        match (type_names::of_text(&self.type_name), type_names::of_text(&self.native_type)) {
            (DataType::Int32, _) => Kind::Integer,
            (DataType::Int64, DataType::Date32) => Kind::Date,
            (DataType::Int64, DataType::Time64(_) | DataType::Duration(_)) => Kind::Time,
            (DataType::Int64, _) => Kind::Long,
            (DataType::Float32, _) => Kind::Float,
            (DataType::Float64, _) => Kind::Double,
            (DataType::Boolean, _) => Kind::Boolean,
            (DataType::Decimal128(..), _) => Kind::Decimal,
            (DataType::Timestamp(..), _) => Kind::Timestamp,
            (DataType::Binary, _) => Kind::Bytes,
            _ if self.number_as_text => Kind::Decimal,
            _ => Kind::String,
        }
    }

    /// `native` is stored under `name`, as `stored`.
    pub fn of(native: &Field, name: &str, stored: &DataType) -> Self {
        Self {
            name: name.to_owned(),
            source_name: native.name().clone(),
            type_name: type_names::name(stored),
            native_type: type_names::name(native.data_type()),
            sql_type: native.metadata().get(metadata::SQL_TYPE).cloned(),
            jdbc_type: jdbc_type(native),
            number_as_text: native.metadata().contains_key(metadata::NUMBER_AS_TEXT),
            axis_order: native.metadata().get(metadata::AXIS_ORDER).and_then(|name| AxisOrder::named(name)),
        }
    }
}

impl Manifest {
    /// One with no columns and no files, whose times are in `zone`.
    pub fn new(format: &Format, types: Types, zone: String) -> Self {
        Self {
            version: VERSION,
            format: format.name().to_owned(),
            types,
            text: if let Format::Text(layout) = format { Some(layout.clone()) } else { None },
            time_zone: zone,
            columns: Vec::new(),
            partition_columns: Vec::new(),
            definition: Definition::default(),
            files: Vec::new(),
            cursors: Vec::new(),
            last_run: None,
            hive_table: None,
        }
    }

    pub async fn read(directory: &Location) -> Result<Option<Self>> {
        let file = directory.join(FILE_NAME);
        match file.read(MAX_BYTES).await {
            Ok(json) => Self::parse(&json).map(Some).map_err(|error| error.during(format_args!("cannot read {file}"))),
            Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    fn parse(json: &[u8]) -> Result<Self> {
        version::refuse_later(json, VERSION)?;
        let remedy = "restore it, or remove it to use the files without it";
        let manifest: Self = serde_json::from_slice(json).map_err(|error| Error::data(error.to_string(), remedy))?;
        match Format::named(&manifest.format) {
            Some(_) => Ok(manifest.upgraded()),
            None => Err(Error::data(format!("this sqarrow has no format `{}`", manifest.format), "upgrade sqarrow")),
        }
    }

    fn upgraded(mut self) -> Self {
        if let Some(run) = self.last_run.as_ref().filter(|run| self.version == 1 && run.database.starts_with("mysql:"))
        {
            // Only MySQL 8 declares a table's integers with no width.
            let is_of_mysql_8 = |column: &Column| {
                let name = column.sql_type.as_deref().unwrap_or_default().trim_end_matches(" unsigned");
                ["tinyint", "smallint", "mediumint", "int", "bigint", "geomcollection"].contains(&name)
            };
            let is_known = run.table.is_some() && self.columns.iter().any(is_of_mysql_8);
            for column in
                self.columns.iter_mut().filter(|column| column.jdbc_type == jdbc::OTHER && column.sql_type.is_some())
            {
                column.axis_order = Some(if is_known { AxisOrder::LatitudeFirst } else { AxisOrder::Server });
            }
        }
        Self { version: VERSION, ..self }
    }

    pub fn to_json(&self) -> Result<String> {
        serde_json::to_string_pretty(self).map(|json| json + "\n").map_err(Error::internal)
    }

    /// The same description of other files, without the cost of copying its own.
    pub fn with_files(&self, files: Vec<File>) -> Self {
        Self {
            format: self.format.clone(),
            text: self.text.clone(),
            time_zone: self.time_zone.clone(),
            columns: self.columns.clone(),
            partition_columns: self.partition_columns.clone(),
            definition: Definition::default(),
            files,
            cursors: Vec::new(),
            last_run: self.last_run.clone(),
            hive_table: self.hive_table.clone(),
            ..*self
        }
    }

    pub fn is_of(&self, format: &Format) -> bool {
        self.format == format.name()
    }

    /// The columns in the files, with their bare types.
    pub fn stored_schema(&self) -> SchemaRef {
        let field = |column: &Column| Field::new(&column.name, type_names::of_nested(&column.type_name), true);
        Arc::new(Schema::new(self.columns.iter().map(field).collect::<Vec<_>>()))
    }

    pub fn zone(&self) -> Result<TimeZone> {
        Zone::Named(self.time_zone.clone()).resolve()
    }

    /// The settings that give such files.
    pub fn output(&self) -> Output {
        // A manifest of an unknown format is refused when it is read.
        let format = self.text.clone().map(Format::Text).or_else(|| Format::named(&self.format));
        let format = format.unwrap_or_else(|| Output::default().format);
        let table = self.last_run.as_ref().and_then(|run| run.table.clone());
        Output {
            // A SequenceFile's class is in its header.
            record_name: table.filter(|_| format != Format::SequenceFile),
            format,
            codec: self.last_run.as_ref().map(|run| run.codec),
            types: self.types,
            sqoop_logical_decimals: self.columns.iter().any(|column| column.type_name.starts_with("decimal")),
            partition_by: self.partition_columns.iter().map(|column| column.source_name.clone()).collect(),
            ..Output::default()
        }
    }

    /// How the files that `self` describes would differ from the `old` ones beside them, if a reader could tell.
    pub fn difference(&self, old: &Self) -> Option<String> {
        let differs = |what: &str, old: String, new: String| {
            (old != new).then(|| format!("its {what} {old}, and this run's {what} {new}"))
        };
        let settings = |manifest: &Self| {
            let layout = manifest.text.clone().map(|mut layout| {
                layout.hive_replacement = None;
                layout
            });
            serde_json::to_string(&layout).unwrap_or_default()
        };
        let is_local = |column: &Column| match old.format.as_str() {
            "text" => column.type_name == "instant",
            "sequencefile" => LOCAL_TYPES.contains(&column.native_type.as_str()),
            _ => column.type_name == "int64" && LOCAL_TYPES.contains(&column.native_type.as_str()),
        };
        let fields = |manifest: &Self| {
            let field = |column: &Column| {
                format!("{:?}{}", column.java_kind(), if column.native_type == "instant" { " in UTC" } else { "" })
            };
            format!("({})", manifest.columns.iter().map(field).collect::<Vec<_>>().join(", "))
        };
        differs("format is", old.format.clone(), self.format.clone())
            .or_else(|| differs("text settings are", settings(old), settings(self)))
            .or_else(|| differs("partition columns are", list(&old.partition_columns), list(&self.partition_columns)))
            .or_else(|| differs("columns are", list(&old.columns), list(&self.columns)))
            .or_else(|| differs("columns are", fields(old), fields(self)).filter(|_| old.is_of(&Format::SequenceFile)))
            .or_else(|| {
                differs("types are", format!("{:?}", old.types), format!("{:?}", self.types))
                    .filter(|_| old.output().format.capabilities().follows_types)
            })
            .or_else(|| {
                differs("time zone is", old.time_zone.clone(), self.time_zone.clone())
                    .filter(|_| old.columns.iter().any(is_local))
            })
    }
}

/// What the fuzz target runs: whatever parses can be used, and is written back as something that parses alike.
#[cfg(any(test, fuzzing))]
pub fn fuzz(json: &[u8]) {
    let Ok(manifest) = Manifest::parse(json) else { return };
    let _ = (manifest.zone(), manifest.output());
    for column in manifest.columns.iter().chain(&manifest.partition_columns) {
        arrow::array::new_empty_array(manifest_field(column).data_type());
    }
    let again = manifest.to_json().and_then(|json| Manifest::parse(json.as_bytes()));
    assert!(again.is_ok_and(|again| again.difference(&manifest).is_none()));
}

pub fn list(columns: &[Column]) -> String {
    let columns: Vec<_> = columns.iter().map(|column| format!("{} {}", column.name, column.type_name)).collect();
    format!("({})", columns.join(", "))
}

/// The field that a column is read as from text, or from the name of a directory.
pub fn manifest_field(column: &manifest::Column) -> Field {
    let mut metadata = HashMap::from([
        (metadata::JDBC_TYPE.to_owned(), column.jdbc_type.to_string()),
        (metadata::SOURCE_NAME.to_owned(), column.source_name.clone()),
    ]);
    metadata.extend(column.sql_type.clone().map(|sql_type| (metadata::SQL_TYPE.to_owned(), sql_type)));
    metadata.extend(column.axis_order.map(|order| (metadata::AXIS_ORDER.to_owned(), order.name().to_owned())));
    // Under Sqoop's types a decimal is stored as text too.
    if column.number_as_text || (column.native_type.starts_with("decimal") && column.type_name == "string") {
        metadata.insert(metadata::NUMBER_AS_TEXT.to_owned(), "true".to_owned());
    }
    Field::new(&column.name, type_names::of_text(&column.type_name), true).with_metadata(metadata)
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_name_of_a_type_can_be_used() {
        for name in ["decimal(38,10)", "decimal(0,0)", "decimal(200,-100)", "list<list<", ""] {
            let column =
                format!(r#"{{"name":"a","source_name":"a","type":"{name}","native_type":"{name}","jdbc_type":0}}"#);
            let json = format!(
                r#"{{"version":1,"format":"text","types":"native","time_zone":"UTC","columns":[{column}],"files":[]}}"#
            );
            assert!(super::Manifest::parse(json.as_bytes()).is_ok());
            super::fuzz(json.as_bytes());
        }
    }
}
