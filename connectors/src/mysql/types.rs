//! Which Arrow form each MySQL type takes.

use arrow::datatypes::{
    DataType, Date32Type, DurationMicrosecondType, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
};
use mysql_common::constants::ColumnFlags;
use mysql_common::constants::ColumnType::{self, *};
use mysql_common::packets::Column as Definition;

use super::sources::Source;
use super::values;
use crate::db::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::db::column::Expression;
use crate::db::decode::{Decoder, ValueResult, exactly};
use crate::db::digits::parse_decimal;
use crate::db::geometry::{Geometry, MultiPoints};
use crate::db::{BadValue, Class, Column, Endpoint, Heading, Relation, Value, ZeroDates, jdbc};

const BINARY_CHARSET: u16 = 63;
/// 0001-01-01.
const FIRST_DAY: i32 = -719_162;

/// Comes before the hex digits of a string that has no form in Unicode. No UTF-8 has this byte.
const UNCONVERTED: u8 = 0xff;

/// What decides a column's form, besides the column.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub endpoint: &'a Endpoint,
    /// The session's zone.
    pub is_utc: bool,
    /// In seconds from UTC, if the zone is known to have no other.
    pub fixed_offset: Option<i64>,
    pub is_mariadb: bool,
}

/// `declared` is the type's name in the catalog, which a query's columns do not have.
pub fn column(
    definition: &Definition,
    declared: Option<String>,
    source: &Source,
    as_text: bool,
    setting: Setting<'_>,
) -> Column {
    let endpoint = setting.endpoint;
    let (type_name, jdbc_type) = names(definition, endpoint);
    let mut wire_type = definition.column_type();
    let (decoder, expression): (_, Option<Expression>) = match wire_type {
        MYSQL_TYPE_GEOMETRY if setting.is_mariadb => (well_known_text(MultiPoints::Bare, |_| {}), None),
        MYSQL_TYPE_GEOMETRY => (well_known_text(MultiPoints::Enclosed, |_| {}), None),
        MYSQL_TYPE_TIMESTAMP if !as_text && let Some(offset) = setting.fixed_offset => {
            (instant(endpoint, move |bytes| Ok(values::timestamp(bytes)? - offset * MICROS_PER_SECOND)), None)
        }
        // The session's zone would make two instants of an autumn night look alike. MariaDB makes NULL of a zero date.
        MYSQL_TYPE_TIMESTAMP if !as_text && !setting.is_utc => (
            instant(endpoint, values::unix_timestamp),
            Some(|sql| format!("CAST(COALESCE(UNIX_TIMESTAMP({sql}), IF({sql} IS NULL, NULL, 0)) AS DECIMAL(20, 6))")),
        ),
        // A computed one comes as bits or as digits, and nothing says which.
        MYSQL_TYPE_BIT if !source.is_stored => {
            (bit_digits(definition, as_text), Some(|sql| format!("CAST({sql} + 0 AS DECIMAL(20, 0))")))
        }
        _ if source.may_lose_characters && matches!(jdbc_type, jdbc::CHAR | jdbc::VARCHAR | jdbc::LONGVARCHAR) => {
            (Decoder::formatted(converted_text), Some(checked_conversion))
        }
        _ if as_text => (values::own_text(definition), None),
        _ => (decoder(definition, endpoint), None),
    };
    if expression.is_some() {
        wire_type = MYSQL_TYPE_VAR_STRING;
    }
    let sql_type = declared.unwrap_or_else(|| match (precision(definition), is_unsigned(definition)) {
        (Some(precision), _) => format!("decimal({precision},{})", definition.decimals()),
        (None, true) if type_name.ends_with("int") => format!("{type_name} unsigned"),
        _ => type_name.to_owned(),
    });
    let name = definition.name_str().into_owned();
    Column { name, sql_type, jdbc_type, decoder, as_text, has_numbers: false, expression, wire_type: wire_type as u8 }
}

pub fn instant(endpoint: &Endpoint, parse: impl Fn(&[u8]) -> ValueResult<i64> + Send + Sync + 'static) -> Decoder {
    Decoder::timestamp(true, rounded(endpoint).map(in_micros), parse)
}

/// With the reference system in front if there is one, as PostGIS writes it. All servers store x or longitude first.
fn well_known_text(multi_points: MultiPoints, adjust: fn(&mut Geometry)) -> Decoder {
    Decoder::formatted(move |bytes, out| {
        let mut geometry = Geometry::from_mysql(bytes).ok_or_else(|| BadValue::malformed(bytes))?;
        adjust(&mut geometry);
        geometry.write_text(multi_points, out);
        Ok(())
    })
}

impl Relation {
    /// Writes a geometry with its axes in the server's own order, as some files have them.
    pub fn use_server_axes(&mut self, column: usize) {
        if self.has_axis_order && self.columns[column].jdbc_type == jdbc::OTHER {
            self.columns[column].decoder = well_known_text(MultiPoints::Enclosed, Geometry::swap_geographic_axes);
            self.latitude_first.push(column);
        }
    }
}

fn bit_digits(definition: &Definition, as_text: bool) -> Decoder {
    match definition.column_length() {
        _ if as_text => Decoder::text(),
        1 => Decoder::boolean(|digits| parse_decimal(digits, 20, 0).map(|number| number != 0)),
        64.. => Decoder::decimal(20, 0, |digits| parse_decimal(digits, 20, 0)),
        _ => Decoder::primitive::<Int64Type>(|digits| {
            i64::try_from(parse_decimal(digits, 20, 0)?).map_err(|_| BadValue::malformed(digits))
        }),
    }
}

/// The string in UTF-8, unless that has more question marks than it had. Then it is [`UNCONVERTED`].
fn checked_conversion(sql: &str) -> String {
    format!(
        "IF({}, CONCAT(X'{UNCONVERTED:x}', CAST(HEX(LEFT({sql}, 32)) AS BINARY)), CAST(CONVERT({sql} USING utf8mb4) AS BINARY))",
        loses_characters(sql)
    )
}

/// SQL that holds for a string that has more question marks in UTF-8 than it had.
pub fn loses_characters(sql: &str) -> String {
    let converted = format!("CONVERT({sql} USING utf8mb4)");
    let others = |text: &str| format!("CHAR_LENGTH(REPLACE({text}, '?', ''))");
    format!("LOCATE('?', CAST({converted} AS BINARY)) AND {} < {}", others(&converted), others(sql))
}

fn converted_text(bytes: &[u8], out: &mut Vec<u8>) -> ValueResult<()> {
    match bytes {
        [UNCONVERTED, digits @ ..] => Err(BadValue::new(
            format_args!("0x{}", digits.escape_ascii()),
            "has a character that the server cannot convert to Unicode (HEX() in a [[query]] keeps its bytes)",
        )),
        _ => {
            out.extend_from_slice(bytes);
            Ok(())
        }
    }
}

fn rounded(endpoint: &Endpoint) -> Option<i32> {
    (endpoint.zero_dates == Some(ZeroDates::Round)).then_some(FIRST_DAY)
}

fn in_micros(day: i32) -> i64 {
    i64::from(day) * MICROS_PER_DAY
}

pub fn is_unsigned(definition: &Definition) -> bool {
    definition.flags().contains(ColumnFlags::UNSIGNED_FLAG)
}

fn is_binary(definition: &Definition) -> bool {
    definition.character_set() == BINARY_CHARSET && definition.column_type() != MYSQL_TYPE_JSON
}

fn is_boolean(definition: &Definition, endpoint: &Endpoint) -> bool {
    let asked_for = definition.column_type() == MYSQL_TYPE_TINY && endpoint.tinyint_is_boolean == Some(true);
    (asked_for || definition.column_type() == MYSQL_TYPE_BIT) && definition.column_length() == 1
}

/// A decimal's length counts its point and its sign.
fn precision(definition: &Definition) -> Option<u32> {
    let marks = u32::from(definition.decimals() > 0) + u32::from(!is_unsigned(definition));
    matches!(definition.column_type(), MYSQL_TYPE_NEWDECIMAL | MYSQL_TYPE_DECIMAL)
        .then(|| definition.column_length().saturating_sub(marks).max(definition.decimals().into()).max(1))
}

/// Unsigned integers widen to signed ones, which is all that Hive and Spark have.
fn decoder(definition: &Definition, endpoint: &Endpoint) -> Decoder {
    let unsigned = is_unsigned(definition);
    match definition.column_type() {
        _ if is_boolean(definition, endpoint) && definition.column_type() == MYSQL_TYPE_BIT => {
            Decoder::boolean(|bytes| values::bits(bytes).map(|bits| bits != 0))
        }
        _ if is_boolean(definition, endpoint) => Decoder::boolean(move |bytes| match exactly(bytes)? {
            [bit @ (0 | 1)] => Ok(bit == 1),
            [other] => Err(BadValue::new(
                if unsigned { i16::from(other) } else { i16::from(other as i8) },
                "is neither true nor false (tinyInt1isBit=false in the URL reads tinyint(1) as a number)",
            )),
        }),
        MYSQL_TYPE_TINY if unsigned => Decoder::primitive::<Int16Type>(|bytes| exactly(bytes).map(|[n]| n.into())),
        MYSQL_TYPE_TINY => Decoder::primitive::<Int8Type>(|bytes| exactly(bytes).map(i8::from_le_bytes)),
        MYSQL_TYPE_SHORT if unsigned => {
            Decoder::primitive::<Int32Type>(|bytes| exactly(bytes).map(|n| u16::from_le_bytes(n).into()))
        }
        MYSQL_TYPE_SHORT | MYSQL_TYPE_YEAR => {
            Decoder::primitive::<Int16Type>(|bytes| exactly(bytes).map(i16::from_le_bytes))
        }
        MYSQL_TYPE_LONG if unsigned => {
            Decoder::primitive::<Int64Type>(|bytes| exactly(bytes).map(|n| u32::from_le_bytes(n).into()))
        }
        MYSQL_TYPE_LONG | MYSQL_TYPE_INT24 => {
            Decoder::primitive::<Int32Type>(|bytes| exactly(bytes).map(i32::from_le_bytes))
        }
        MYSQL_TYPE_LONGLONG if unsigned => {
            Decoder::decimal(20, 0, |bytes| exactly(bytes).map(|n| u64::from_le_bytes(n).into()))
        }
        MYSQL_TYPE_LONGLONG => Decoder::primitive::<Int64Type>(|bytes| exactly(bytes).map(i64::from_le_bytes)),
        MYSQL_TYPE_BIT if definition.column_length() >= 64 => {
            Decoder::decimal(20, 0, |bytes| values::bits(bytes).map(i128::from))
        }
        MYSQL_TYPE_BIT => Decoder::primitive::<Int64Type>(|bytes| values::bits(bytes).map(|bits| bits as i64)),
        MYSQL_TYPE_FLOAT => Decoder::primitive::<Float32Type>(|bytes| exactly(bytes).map(f32::from_le_bytes)),
        MYSQL_TYPE_DOUBLE => Decoder::primitive::<Float64Type>(|bytes| exactly(bytes).map(f64::from_le_bytes)),
        MYSQL_TYPE_NEWDECIMAL | MYSQL_TYPE_DECIMAL => match (precision(definition), definition.decimals()) {
            (Some(precision @ ..=38), scale) => {
                Decoder::decimal(precision as u8, scale, move |bytes| parse_decimal(bytes, precision as u8, scale))
            }
            _ => Decoder::text(),
        },
        MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => {
            Decoder::typed::<Date32Type>(DataType::Date32, rounded(endpoint), values::date)
        }
        kind @ (MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP) => {
            Decoder::timestamp(kind == MYSQL_TYPE_TIMESTAMP, rounded(endpoint).map(in_micros), values::timestamp)
        }
        MYSQL_TYPE_TIME => Decoder::primitive::<DurationMicrosecondType>(values::duration),
        MYSQL_TYPE_NULL => Decoder::text(),
        _ if is_binary(definition) => Decoder::binary(),
        _ => Decoder::text(),
    }
}

/// The type's name in SQL, and its code as Connector/J reports it.
fn names(definition: &Definition, endpoint: &Endpoint) -> (&'static str, i32) {
    let either = |binary, text| if is_binary(definition) { binary } else { text };
    match definition.column_type() {
        MYSQL_TYPE_TINY if is_boolean(definition, endpoint) => ("tinyint", jdbc::BIT),
        MYSQL_TYPE_TINY => ("tinyint", jdbc::TINYINT),
        MYSQL_TYPE_SHORT => ("smallint", jdbc::SMALLINT),
        MYSQL_TYPE_YEAR => ("year", jdbc::SMALLINT),
        MYSQL_TYPE_INT24 => ("mediumint", jdbc::INTEGER),
        MYSQL_TYPE_LONG => ("int", if is_unsigned(definition) { jdbc::BIGINT } else { jdbc::INTEGER }),
        MYSQL_TYPE_LONGLONG => ("bigint", jdbc::BIGINT),
        MYSQL_TYPE_BIT => ("bit", jdbc::BIT),
        MYSQL_TYPE_FLOAT => ("float", jdbc::REAL),
        MYSQL_TYPE_DOUBLE => ("double", jdbc::DOUBLE),
        MYSQL_TYPE_NEWDECIMAL | MYSQL_TYPE_DECIMAL => ("decimal", jdbc::DECIMAL),
        MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => ("date", jdbc::DATE),
        MYSQL_TYPE_TIME => ("time", jdbc::TIME),
        MYSQL_TYPE_DATETIME => ("datetime", jdbc::TIMESTAMP),
        MYSQL_TYPE_TIMESTAMP => ("timestamp", jdbc::TIMESTAMP),
        MYSQL_TYPE_JSON => ("json", jdbc::LONGVARCHAR),
        MYSQL_TYPE_GEOMETRY => ("geometry", jdbc::OTHER),
        MYSQL_TYPE_STRING => either(("binary", jdbc::BINARY), ("char", jdbc::CHAR)),
        MYSQL_TYPE_TINY_BLOB | MYSQL_TYPE_BLOB | MYSQL_TYPE_MEDIUM_BLOB | MYSQL_TYPE_LONG_BLOB => {
            either(("blob", jdbc::LONGVARBINARY), ("text", jdbc::LONGVARCHAR))
        }
        _ => either(("varbinary", jdbc::VARBINARY), ("varchar", jdbc::VARCHAR)),
    }
}

fn class(kind: ColumnType) -> Class {
    match kind {
        MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG | MYSQL_TYPE_LONGLONG => Class::Integer,
        MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE | MYSQL_TYPE_NEWDECIMAL | MYSQL_TYPE_DECIMAL => Class::Fraction,
        MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => Class::Date,
        MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP => Class::Timestamp,
        _ => Class::Other,
    }
}

pub fn heading(definition: &Definition) -> Heading {
    let bytes_per_character = if definition.character_set() == BINARY_CHARSET { 1 } else { 4 };
    Heading {
        name: definition.name_str().into_owned(),
        class: class(definition.column_type()),
        display_size: definition.column_length() as usize / bytes_per_character,
    }
}

/// A field of the text protocol.
pub fn text_value(definition: &Definition, bytes: &[u8]) -> Value {
    let text = || String::from_utf8_lossy(bytes).into_owned();
    match (definition.column_type(), class(definition.column_type())) {
        // MIN and MAX of a bit column come as digits.
        (MYSQL_TYPE_BIT, _) if definition.flags().contains(ColumnFlags::BINARY_FLAG) => Value::Number(text()),
        (MYSQL_TYPE_BIT, _) => Value::Number(values::bits(bytes).unwrap_or(u64::MAX).to_string()),
        (MYSQL_TYPE_YEAR, _) | (_, Class::Integer | Class::Fraction) => Value::Number(text()),
        (MYSQL_TYPE_TIME, _) | (_, Class::Date | Class::Timestamp) => Value::Text(text()),
        _ if is_binary(definition) => Value::Bytes(bytes.to_vec()),
        _ => Value::Text(text()),
    }
}
