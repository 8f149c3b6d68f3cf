//! What the columns of a Parquet file mean, by their annotations and by the marks that their writer left in the footer.

use std::sync::Arc;

use arrow::array::{AsArray, Decimal256Array, IntervalMonthDayNanoArray, StringArray};
use arrow::datatypes::{DataType, Field, FieldRef, IntervalMonthDayNano, Schema, TimeUnit, i256};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor, Type};
use serde_json::Value;

use super::hints::{Hint, Meaning, VARIANT};
use super::{PROLEPTIC_KEY, geometry, infinity, pandas, tensor};
use crate::legacy::{self, HiveClock, SPARK_VERSION_KEY};
use crate::restore::{self, Column};
use crate::{Result, marks};

const SPARK_SCHEMA_KEY: &str = "org.apache.spark.sql.parquet.row.metadata";
const VARIANTS: &str = "Parquet's VARIANT";

pub struct Footer {
    /// With the annotations that the library is not shown.
    file: FileMetaData,
    hints: Hint,
    pub pandas: Value,
    geo: Value,
    /// The schema that parquet-avro was given, as by Sqoop.
    pub avro: Value,
    julian_dates: bool,
    writer: Writer,
}

/// Whose habits the timestamps follow.
enum Writer {
    Spark {
        julian_int96: bool,
        zone: Option<jiff::tz::TimeZone>,
    },
    /// Its INT96 is a wall-clock time, which only Hive moves.
    Other(HiveClock),
}

/// The value of a key in the footer. A bare key has an empty one.
fn value<'a>(file: &'a FileMetaData, key: &str) -> Option<&'a str> {
    let entry = file.key_value_metadata()?.iter().find(|entry| entry.key == key)?;
    Some(entry.value.as_deref().unwrap_or_default())
}

impl Footer {
    pub fn new(file: &FileMetaData) -> Result<Self> {
        let value = |key: &str| value(file, key);
        let json = |key: &str| value(key).and_then(|text| serde_json::from_str(text).ok()).unwrap_or(Value::Null);
        let (arrow, pandas) = (value(parquet::arrow::ARROW_SCHEMA_META_KEY), json("pandas"));
        // Arrow's writers copy the keys of the file that they read, and sqarrow gives a version of Spark too.
        let is_of_spark = arrow.is_none()
            && value(PROLEPTIC_KEY).is_none()
            && value(SPARK_SCHEMA_KEY).or(value(SPARK_VERSION_KEY)).is_some();
        let hints = match arrow {
            Some(schema) => Hint::of_arrow(schema)?,
            None if is_of_spark => Hint::of_spark(&json(SPARK_SCHEMA_KEY)),
            None => Hint::of_pandas(&pandas),
        };
        let (julian_dates, writer) = if is_of_spark {
            // It has given its version since 2.4.
            let version = value(SPARK_VERSION_KEY).unwrap_or_default();
            let julian_int96 = version < "3.1.0" || value("org.apache.spark.legacyINT96").is_some();
            let zone = legacy::zone_named(value(legacy::SPARK_ZONE_KEY))?;
            (version < "3.0.0" || value(legacy::SPARK_JULIAN_KEY).is_some(), Writer::Spark { julian_int96, zone })
        } else {
            let is_of_hive = file.schema().name() == "hive_schema";
            let has_int96 = file.schema_descr().columns().iter().any(|leaf| leaf.physical_type() == Physical::INT96);
            let clock = if has_int96 { HiveClock::new(is_of_hive, value)? } else { HiveClock::default() };
            (value(PROLEPTIC_KEY).map_or(is_of_hive, |is_proleptic| is_proleptic == "false"), Writer::Other(clock))
        };
        let avro = json(if value("parquet.avro.schema").is_some() { "parquet.avro.schema" } else { "avro.schema" });
        Ok(Self { file: file.clone(), hints, pandas, avro, geo: json("geo"), julian_dates, writer })
    }

    /// Whether the writer has no times finer than a microsecond.
    pub fn has_only_micros(&self) -> bool {
        matches!(self.writer, Writer::Spark { .. }) || self.is_of_sqarrow()
    }

    /// Its files have the library's name, and a key of Hive's.
    fn is_of_sqarrow(&self) -> bool {
        self.file.created_by().is_some_and(|writer| writer.starts_with("parquet-rs"))
            && value(&self.file, PROLEPTIC_KEY).is_some()
    }

    pub fn is_of_duckdb(&self) -> bool {
        self.file.created_by().is_some_and(|writer| writer.starts_with("DuckDB"))
    }

    /// One for each of the fields that the library reads from the file.
    pub fn columns(&self, stored: &Schema) -> Vec<Column> {
        let mut leaves = self.file.schema_descr().columns().iter();
        let nodes = self.file.schema().get_fields().iter().filter(|node| has_node(node, &Type::is_primitive));
        let is_variant =
            |node: &Type| matches!(node.get_basic_info().logical_type_ref(), Some(LogicalType::Variant { .. }));
        let of_root = |(index, (field, node)): (usize, (&FieldRef, &Arc<Type>))| {
            let column = self.column(field, self.hints.column(index, field.name()), &mut leaves);
            match geometry::of_geoparquet(&self.geo["columns"][field.name()]) {
                Some(metadata) if column.data_type() == &DataType::Binary => wkb(column, metadata),
                _ if has_node(node, &is_variant) => column.marked(marks::UNREADABLE, VARIANTS),
                _ => pandas::mark_spare_index(&self.pandas, column),
            }
        };
        stored.fields().iter().zip(nodes).enumerate().map(of_root).collect()
    }

    /// It takes its own from the front of `leaves`.
    fn column(&self, stored: &Field, hint: Option<&Hint>, leaves: &mut std::slice::Iter<'_, ColumnDescPtr>) -> Column {
        let column = match restore::members(stored.data_type()) {
            Some(members) => {
                let hints = hint.map(|hint| &hint.members).filter(|hints| hints.len() == members.len());
                let member =
                    |(index, member): (usize, &FieldRef)| self.column(member, hints.map(|hints| &hints[index]), leaves);
                Column::nested(stored, members.iter().enumerate().map(member).collect())
            }
            None => match leaves.next() {
                Some(leaf) => self.leaf(stored, hint.and_then(|hint| hint.meaning.as_ref()), leaf),
                None => Column::as_stored(stored),
            },
        };
        let Some((name, metadata)) = hint.and_then(|hint| hint.extension.as_ref()) else { return column };
        with_extension(column, name, metadata)
    }

    fn leaf(&self, stored: &Field, meaning: Option<&Meaning>, leaf: &ColumnDescriptor) -> Column {
        use DataType::*;
        let (column, converted) = (Column::as_stored(stored), leaf.converted_type());
        let logical = leaf.get_basic_info().logical_type_ref();
        let geometry = logical.and_then(|logical| geometry::of_logical_type(logical, |key| value(&self.file, key)));
        let column = if self.is_of_duckdb() || self.is_of_sqarrow() { infinity::as_least(column) } else { column };
        match (stored.data_type(), meaning) {
            (Date32, _) if self.julian_dates => legacy::julian_dates(column),
            (&Timestamp(unit, ref zone), _) => {
                // An old annotation, or none, cannot tell an instant from a wall-clock time.
                let zone = match meaning {
                    Some(Meaning::Temporal(Timestamp(_, meant))) if logical.is_none() => meant,
                    _ => zone,
                };
                self.timestamp(column.retyped(Timestamp(unit, zone.clone())), unit, leaf)
            }
            (integer @ (Int32 | Int64), Some(Meaning::Temporal(meant)))
                if integer.primitive_width() == meant.primitive_width() =>
            {
                column.retyped(meant.clone())
            }
            (&Time64(unit), Some(Meaning::Temporal(Duration(_)))) => column.retyped(Duration(unit)),
            // Other writers say of every time of day that it is in UTC.
            (Time64(_), _)
                if self.is_of_duckdb()
                    && matches!(logical, Some(LogicalType::Time(time)) if time.is_adjusted_to_u_t_c) =>
            {
                time_in_utc(column)
            }
            (Int32, Some(Meaning::Months)) => column.months(),
            (FixedSizeBinary(12), _) if converted == ConvertedType::INTERVAL => {
                interval(column, matches!(meaning, Some(Meaning::SignedInterval)))
            }
            (FixedSizeBinary(16), _) if logical == Some(&LogicalType::Uuid) => column.uuid(),
            (FixedSizeBinary(16), Some(&Meaning::Int128 { is_signed })) => int128(column, is_signed),
            (Utf8, _) if converted == ConvertedType::JSON => column.marked(marks::EXTENSION, marks::JSON),
            (Binary, _) if let Some(metadata) = geometry => wkb(column, metadata),
            (Binary, _) if converted == ConvertedType::ENUM => column.cast(Utf8),
            (Binary, Some(Meaning::Text)) => column.cast(Utf8),
            _ => column,
        }
    }

    fn timestamp(&self, column: Column, unit: TimeUnit, leaf: &ColumnDescriptor) -> Column {
        let is_int96 = leaf.physical_type() == Physical::INT96;
        match &self.writer {
            Writer::Spark { julian_int96, zone } => {
                let column =
                    if is_int96 { column.retyped(DataType::Timestamp(unit, Some("UTC".into()))) } else { column };
                let is_julian = if is_int96 { *julian_int96 } else { self.julian_dates };
                if is_julian { legacy::spark_timestamps(column, zone.clone()) } else { column }
            }
            Writer::Other(clock) if is_int96 => clock.undo(column),
            Writer::Other(_) => column,
        }
    }
}

/// Whether the test holds for this node, or for one below it.
pub fn has_node(node: &Type, test: &dyn Fn(&Type) -> bool) -> bool {
    test(node) || (node.is_group() && node.get_fields().iter().any(|member| has_node(member, test)))
}

/// A column of an Arrow extension type, as its writer meant it.
pub fn with_extension(column: Column, name: &str, metadata: &str) -> Column {
    match (name, column.data_type()) {
        (marks::UUID, DataType::FixedSizeBinary(16)) => column.uuid(),
        (marks::JSON, DataType::Utf8) => column.marked(marks::EXTENSION, marks::JSON),
        // Parquet's own annotation comes first.
        (marks::WKB | "ogc.wkb", DataType::Binary) if column.field.extension_type_name().is_none() => {
            wkb(column, metadata.to_owned())
        }
        ("arrow.bool8", DataType::Int8) => column.cast(DataType::Boolean),
        ("pandas.period", DataType::Int64) => pandas::period(column, metadata),
        ("arrow.fixed_shape_tensor", _) => tensor::shaped(column, metadata),
        (VARIANT, _) => column.marked(marks::UNREADABLE, VARIANTS),
        _ => column,
    }
}

fn wkb(column: Column, metadata: String) -> Column {
    column.marked(marks::EXTENSION, marks::WKB).marked(marks::EXTENSION_METADATA, metadata)
}

/// From months, days and milliseconds, in four bytes each.
fn interval(column: Column, is_signed: bool) -> Column {
    let decode = move |bytes: &[u8]| {
        let &[months, days, millis] = bytes.as_chunks::<4>().0 else { return None };
        let millis = if is_signed { i64::from(i32::from_le_bytes(millis)) } else { u32::from_le_bytes(millis).into() };
        Some(IntervalMonthDayNano::new(i32::from_le_bytes(months), i32::from_le_bytes(days), millis * 1_000_000))
    };
    column.then(restore::INTERVAL, move |bytes| {
        let intervals = bytes.as_fixed_size_binary().iter().map(|bytes| decode(bytes?));
        Ok(Arc::new(intervals.collect::<IntervalMonthDayNanoArray>()))
    })
}

/// Arrow has no time of day with a zone, so it is text, as it is from a database.
fn time_in_utc(column: Column) -> Column {
    column.cast(DataType::Utf8).then(DataType::Utf8, |times| {
        let with_offset = |time: Option<&str>| time.map(|time| format!("{time}+00"));
        Ok(Arc::new(times.as_string::<i32>().iter().map(with_offset).collect::<StringArray>()))
    })
}

/// From 16 bytes, with the lowest first.
fn int128(column: Column, is_signed: bool) -> Column {
    const DIGITS: u8 = 39;
    let decode = move |bytes: &[u8]| {
        let low = u128::from_le_bytes(bytes.try_into().ok()?);
        Some(if is_signed { i256::from_i128(low as i128) } else { i256::from_parts(low, 0) })
    };
    column.then(DataType::Decimal256(DIGITS, 0), move |bytes| {
        let numbers: Decimal256Array = bytes.as_fixed_size_binary().iter().map(|bytes| decode(bytes?)).collect();
        Ok(Arc::new(numbers.with_precision_and_scale(DIGITS, 0)?))
    })
}
