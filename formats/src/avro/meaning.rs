//! What the fields of an Avro file mean, by their logical types and by the marks that their writer left in the header.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray, StructArray, UInt32Array, new_null_array};
use arrow::buffer::NullBuffer;
use arrow::compute::{interleave, take};
use arrow::datatypes::{DECIMAL256_MAX_PRECISION, DataType, Field, FieldRef, Fields, TimeUnit, UnionFields, i256};
use arrow::error::ArrowError;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::PROLEPTIC_KEY;
use crate::legacy::{self, HiveClock, SPARK_VERSION_KEY, ZONE_KEY};
use crate::restore::{self, Column};
use crate::{Result, marks};

/// The property that holds the scale of a decimal which has more digits than Arrow's.
const WIDE_SCALE: &str = "sqarrow.scale";

pub struct Header {
    is_julian: bool,
    writer: Writer,
}

/// Whose habits the timestamps follow.
enum Writer {
    /// With its zone, which matters only to old times.
    Spark(Option<TimeZone>),
    /// It stores a wall-clock time as the instant that this is in its own zone.
    Hive(HiveClock),
    Other,
}

impl Header {
    /// `value` gives that of a key in the header.
    pub fn new<'a>(value: impl Fn(&str) -> Option<&'a str>) -> Result<Self> {
        // sqarrow gives a version of Spark too, beside Hive's key.
        if let (Some(version), None) = (value(SPARK_VERSION_KEY), value(PROLEPTIC_KEY)) {
            let is_julian = version < "3.0.0" || value(legacy::SPARK_JULIAN_KEY).is_some();
            return Ok(Self { is_julian, writer: Writer::Spark(legacy::zone_named(value(legacy::SPARK_ZONE_KEY))?) });
        }
        let is_julian = value(PROLEPTIC_KEY) == Some("false");
        let is_of_hive = is_julian || value(ZONE_KEY).is_some();
        Ok(Self {
            is_julian,
            writer: if is_of_hive { Writer::Hive(HiveClock::new(is_julian, value)?) } else { Writer::Other },
        })
    }

    pub fn is_of_spark(&self) -> bool {
        matches!(self.writer, Writer::Spark(_))
    }

    pub fn column(&self, stored: &Field) -> Column {
        match stored.data_type() {
            DataType::Union(branches, _) => self.union(stored, branches, true),
            _ => self.member(stored),
        }
    }

    fn member(&self, stored: &Field) -> Column {
        if let Some(members) = restore::members(stored.data_type()) {
            return Column::nested(stored, members.iter().map(|member| self.member(member)).collect());
        }
        let column = Column::as_stored(stored);
        // The library leaves most properties as JSON.
        let property = |key| stored.metadata().get(key).map_or("", |value| value.trim_matches('"'));
        let (logical, in_spark) = (property("logicalType"), property("spark.sql.catalyst.type"));
        match stored.data_type() {
            DataType::Union(branches, _) => self.union(stored, branches, false),
            DataType::Date32 if self.is_julian => legacy::julian_dates(column),
            &DataType::Timestamp(unit, Some(_)) => match &self.writer {
                Writer::Spark(zone) if self.is_julian => legacy::spark_timestamps(column, zone.clone()),
                Writer::Hive(clock) => clock.undo(column.retyped(DataType::Timestamp(unit, None))),
                Writer::Spark(_) | Writer::Other => column,
            },
            DataType::Int32 if in_spark.starts_with("interval ") => column.months(),
            DataType::Int64 if in_spark.starts_with("interval ") => {
                column.retyped(DataType::Duration(TimeUnit::Microsecond))
            }
            DataType::Int64 if in_spark == "timestamp_ntz" => {
                column.retyped(DataType::Timestamp(TimeUnit::Microsecond, None))
            }
            DataType::FixedSizeBinary(16) if logical == "uuid" => column.uuid(),
            DataType::Binary | DataType::FixedSizeBinary(_) if let Ok(scale) = property(WIDE_SCALE).parse() => {
                wide_decimal(column, scale)
            }
            DataType::Dictionary(..) => column.cast(DataType::Utf8),
            DataType::Binary if logical == "big-decimal" => column.marked(marks::UNREADABLE, "Avro's big-decimal"),
            _ => column,
        }
    }

    /// It takes the one type that holds all its branches. Failing that, it is a struct with a member for each.
    fn union(&self, stored: &Field, branches: &UnionFields, is_whole_column: bool) -> Column {
        let has_values = |(_, branch): &(i8, &FieldRef)| branch.data_type() != &DataType::Null;
        let (ids, branches): (Vec<_>, Vec<_>) =
            branches.iter().filter(has_values).map(|(id, branch)| (id, self.member(branch))).unzip();
        let column = Column::as_stored(&stored.clone().with_nullable(true)).unreadable_with(&branches);
        let is_string = |branch: &Column| branch.data_type() == &DataType::Utf8;
        let (has_strings, has_others) = (branches.iter().any(is_string), !branches.iter().all(is_string));
        match (common_type(&branches, is_whole_column), &branches[..]) {
            (Some(common), [only]) => {
                let marks = only.field.metadata().iter();
                merged(marks.fold(column, |column, (key, value)| column.marked(key, value)), ids, branches, common)
            }
            (Some(common), _) if has_strings && has_others => {
                merged(column.marked(marks::UNION_AS_TEXT, "true"), ids, branches, common)
            }
            (Some(common), _) => merged(column, ids, branches, common),
            (None, _) => side_by_side(column, ids, branches).marked(marks::EXTENSION, marks::UNION),
        }
    }
}

/// Makes plain bytes of the decimals in a schema that the library would refuse, such as BigQuery's of 77 digits.
pub fn unmark_wide_decimals(schema: &mut Value) {
    let is_wide =
        schema["logicalType"] == "decimal" && schema["precision"].as_u64() > Some(DECIMAL256_MAX_PRECISION.into());
    let scale = schema["scale"].as_u64().unwrap_or(0);
    match schema {
        Value::Object(members) if is_wide && scale <= u8::MAX.into() => {
            members.remove("logicalType");
            members.insert(WIDE_SCALE.to_owned(), scale.into());
        }
        Value::Object(members) => members.values_mut().for_each(unmark_wide_decimals),
        Value::Array(parts) => parts.iter_mut().for_each(unmark_wide_decimals),
        _ => {}
    }
}

/// As text, from a two's complement of up to 256 bits.
fn wide_decimal(column: Column, scale: usize) -> Column {
    let text = move |bytes: &[u8]| {
        let mut whole = [if bytes.first().is_some_and(|&first| first >= 0x80) { 0xff } else { 0 }; 32];
        let start = whole.len().checked_sub(bytes.len());
        let start = start.ok_or_else(|| ArrowError::ParseError("a decimal has more than 256 bits".to_owned()))?;
        whole[start..].copy_from_slice(bytes);
        let units = i256::from_be_bytes(whole).to_string();
        let (sign, digits) = units.split_at(usize::from(units.starts_with('-')));
        let digits = format!("{digits:0>width$}", width = scale + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        Ok(format!("{sign}{whole}{}{fraction}", if scale > 0 { "." } else { "" }))
    };
    column.cast(DataType::Binary).marked(marks::NUMBER_AS_TEXT, "true").then(DataType::Utf8, move |bytes| {
        let texts = bytes.as_binary::<i32>().iter().map(|bytes| bytes.map(text).transpose());
        Ok(Arc::new(texts.collect::<Result<StringArray, ArrowError>>()?))
    })
}

fn common_type(branches: &[Column], is_whole_column: bool) -> Option<DataType> {
    use DataType::*;
    let are_among = |types: &[DataType]| branches.iter().all(|branch| types.contains(branch.data_type()));
    match branches {
        [] => Some(Utf8),
        [first, ..] if are_among(std::slice::from_ref(first.data_type())) => Some(first.data_type().clone()),
        _ if are_among(&[Int32, Int64]) => Some(Int64),
        _ if are_among(&[Int32, Float32, Float64]) => Some(Float64),
        // Text is parsed again for its column. Within JSON a number would stay a string.
        _ if is_whole_column && are_among(&[Boolean, Int32, Int64, Float32, Float64, Utf8]) => Some(Utf8),
        _ => None,
    }
}

fn merged(column: Column, ids: Vec<i8>, branches: Vec<Column>, common: DataType) -> Column {
    let widen = |branch: Column| match (branch.data_type(), &common) {
        // By its shortest digits, as a float goes to a column of doubles.
        (DataType::Float32, DataType::Float64) => branch.cast(DataType::Utf8).cast(DataType::Float64),
        _ => branch.cast(common.clone()),
    };
    let branches: Vec<_> = branches.into_iter().map(widen).collect();
    column.then(common.clone(), move |union| {
        let union = union.as_union();
        let convert = |(&id, branch): (&i8, &Column)| branch.convert(union.child(id));
        let mut sources = ids.iter().zip(&branches).map(convert).collect::<Result<Vec<_>, _>>()?;
        sources.push(new_null_array(&common, 1));
        let place = |row| match ids.iter().position(|&id| id == union.type_id(row)) {
            Some(branch) => (branch, union.value_offset(row)),
            None => (ids.len(), 0),
        };
        let sources: Vec<_> = sources.iter().map(ArrayRef::as_ref).collect();
        interleave(&sources, &(0..union.len()).map(place).collect::<Vec<_>>())
    })
}

fn side_by_side(column: Column, ids: Vec<i8>, branches: Vec<Column>) -> Column {
    let fields: Fields = branches.iter().map(|branch| branch.field.clone().with_nullable(true)).collect();
    column.then(DataType::Struct(fields.clone()), move |union| {
        let union = union.as_union();
        let member = |(&id, branch): (&i8, &Column)| {
            let offset = |row| (union.type_id(row) == id).then(|| union.value_offset(row) as u32);
            take(&branch.convert(union.child(id))?, &(0..union.len()).map(offset).collect::<UInt32Array>(), None)
        };
        let members = ids.iter().zip(&branches).map(member).collect::<Result<_, _>>()?;
        let nulls: NullBuffer = union.type_ids().iter().map(|id| ids.contains(id)).collect();
        Ok(Arc::new(StructArray::try_new(fields.clone(), members, Some(nulls))?))
    })
}
