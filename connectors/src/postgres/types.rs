//! Which Arrow form each PostgreSQL type takes.

use arrow::datatypes::{
    DataType, Date32Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type, Time64MicrosecondType,
};

use super::money::Money;
use super::wire::Described;
use super::{numeric, values};
use crate::db::column::Expression;
use crate::db::decode::{Decoder, exactly};
use crate::db::digits::parse_integer;
use crate::db::{Class, Column, Heading, ReadOptions, jdbc};

pub mod oid {
    pub const BOOL: u32 = 16;
    pub const BYTEA: u32 = 17;
    pub const CHAR: u32 = 18;
    pub const NAME: u32 = 19;
    pub const INT8: u32 = 20;
    pub const INT2: u32 = 21;
    pub const INT4: u32 = 23;
    pub const TEXT: u32 = 25;
    pub const OID: u32 = 26;
    pub const JSON: u32 = 114;
    pub const XML: u32 = 142;
    pub const BOX: u32 = 603;
    pub const FLOAT4: u32 = 700;
    pub const FLOAT8: u32 = 701;
    pub const MONEY: u32 = 790;
    pub const BPCHAR: u32 = 1042;
    pub const VARCHAR: u32 = 1043;
    pub const DATE: u32 = 1082;
    pub const TIME: u32 = 1083;
    pub const TIMESTAMP: u32 = 1114;
    pub const TIMESTAMPTZ: u32 = 1184;
    pub const INTERVAL: u32 = 1186;
    pub const TIMETZ: u32 = 1266;
    pub const BIT: u32 = 1560;
    pub const VARBIT: u32 = 1562;
    pub const NUMERIC: u32 = 1700;
    pub const UUID: u32 = 2950;
    pub const TSVECTOR: u32 = 3614;
    pub const TSQUERY: u32 = 3615;
    pub const JSONB: u32 = 3802;
    pub const FIRST_USER_MADE: u32 = 16_384;
}

const TEXT_FORMAT: u8 = 0;
const BINARY_FORMAT: u8 = 1;

/// What the catalog adds to a column's description.
#[derive(Default)]
pub struct TypeFacts {
    pub sql_type: String,
    /// For an array, its element type.
    pub element: Option<u32>,
    /// In an array's text, something other than a comma divides the elements.
    pub has_own_delimiter: bool,
    /// For `money` or an array of it, if that is wanted as decimals.
    pub money: Option<Money>,
}

pub fn column(described: Described, facts: TypeFacts, as_text: bool, reading: &ReadOptions) -> Column {
    let Described { name, oid, modifier, .. } = described;
    let is_text = matches!(oid, oid::TEXT | oid::VARCHAR | oid::BPCHAR);
    let by_server: (_, _, Option<Expression>) = (Decoder::text(), TEXT_FORMAT, Some(own_text));
    let (decoder, wire_type, expression) = match facts.element {
        _ if as_text && !is_text => by_server,
        None if let Some(money) = facts.money => (money.decoder(), BINARY_FORMAT, None),
        Some(_) if let Some(money) = facts.money => match reading.arrays_as_text {
            true => (money.array_decoder(), TEXT_FORMAT, Some(own_text as Expression)),
            false => (values::list(money.decoder()), BINARY_FORMAT, None),
        },
        Some(_) if reading.arrays_as_text => by_server,
        Some(element) => match decoder(element, modifier, false) {
            Some(decoder) => (values::list(decoder), BINARY_FORMAT, None),
            // Existing targets have it as a string.
            None if element == oid::BOX => by_server,
            None if facts.has_own_delimiter => {
                (values::list(Decoder::text()), BINARY_FORMAT, Some(each_element as Expression))
            }
            None => (values::list(Decoder::text()), BINARY_FORMAT, Some(text_elements as Expression)),
        },
        None => (text_decoder(oid, modifier, reading.non_finite).map(|decoder| (decoder, TEXT_FORMAT, None)))
            .or_else(|| decoder(oid, modifier, reading.non_finite).map(|decoder| (decoder, BINARY_FORMAT, None)))
            .unwrap_or(by_server),
    };
    let jdbc_type = match facts.element {
        Some(_) => jdbc::ARRAY,
        None if facts.money.is_some() && !as_text => jdbc::DECIMAL,
        None => jdbc_type(oid),
    };
    Column { name, sql_type: facts.sql_type, jdbc_type, decoder, as_text, has_numbers: false, expression, wire_type }
}

/// The same column as bytes: those of its text, or of the large object that it names.
pub fn as_bytes(column: Column) -> Column {
    let as_it_is = Column { decoder: Decoder::binary(), jdbc_type: jdbc::BINARY, ..column.clone() };
    match column.data_type() {
        _ if column.is_oid() => {
            Column { expression: Some(|sql| format!("pg_catalog.lo_get({sql})")), wire_type: BINARY_FORMAT, ..as_it_is }
        }
        DataType::Utf8 if column.wire_type == TEXT_FORMAT => as_it_is,
        _ => column,
    }
}

/// The type's output function, which a cast to text is not for `inet`, `boolean` and others.
fn own_text(sql: &str) -> String {
    // IS NOT NULL would also be false for a record with a NULL in it.
    format!("CASE WHEN {sql} IS DISTINCT FROM NULL THEN pg_catalog.format('%s', {sql}) END")
}

/// By way of the array's own text, so that the elements have theirs.
fn text_elements(sql: &str) -> String {
    format!("{sql}::text::text[]")
}

/// As [`text_elements`], for an array whose text is not that of `text[]`. One that no list can hold keeps its shape.
fn each_element(sql: &str) -> String {
    format!(
        "CASE WHEN pg_catalog.array_ndims({sql}) > 1 THEN '{{{{NULL}}}}'::text[] \
         WHEN pg_catalog.array_lower({sql}, 1) <> 1 \
           THEN pg_catalog.array_fill(NULL::text, ARRAY[1], ARRAY[pg_catalog.array_lower({sql}, 1)]) \
         WHEN {sql} IS NOT NULL THEN ARRAY(SELECT {} FROM pg_catalog.unnest({sql}) WITH ORDINALITY AS u (e, n) \
           ORDER BY u.n) END",
        own_text("u.e")
    )
}

/// For the types whose text is exact, is changed by no setting, and costs the server less than their binary form.
fn text_decoder(oid: u32, modifier: i32, non_finite: bool) -> Option<Decoder> {
    Some(match oid {
        oid::INT2 => Decoder::primitive::<Int16Type>(parse_integer),
        oid::INT4 => Decoder::primitive::<Int32Type>(parse_integer),
        oid::INT8 => Decoder::primitive::<Int64Type>(parse_integer),
        oid::NUMERIC => numeric::as_decimal(modifier).map_or_else(Decoder::text, |(precision, scale)| {
            Decoder::decimal(precision, scale, move |text| numeric::units_of_text(text, precision, scale, non_finite))
        }),
        oid::TEXT | oid::VARCHAR | oid::BPCHAR | oid::NAME | oid::JSON | oid::JSONB | oid::UUID => Decoder::text(),
        _ => return None,
    })
}

/// `None` for a type whose binary form only the server can turn into text.
pub fn decoder(oid: u32, modifier: i32, non_finite: bool) -> Option<Decoder> {
    Some(match oid {
        oid::BOOL => Decoder::boolean(|bytes| exactly(bytes).map(|[byte]| byte != 0)),
        oid::BIT if modifier == 1 => Decoder::boolean(|bytes| exactly(bytes).map(|[_, _, _, _, bits]| bits != 0)),
        oid::INT2 => Decoder::primitive::<Int16Type>(|bytes| exactly(bytes).map(i16::from_be_bytes)),
        oid::INT4 => Decoder::primitive::<Int32Type>(|bytes| exactly(bytes).map(i32::from_be_bytes)),
        oid::INT8 => Decoder::primitive::<Int64Type>(|bytes| exactly(bytes).map(i64::from_be_bytes)),
        oid::OID => Decoder::primitive::<Int64Type>(|bytes| exactly(bytes).map(|id| u32::from_be_bytes(id).into())),
        oid::FLOAT4 => Decoder::primitive::<Float32Type>(|bytes| exactly(bytes).map(f32::from_be_bytes)),
        oid::FLOAT8 => Decoder::primitive::<Float64Type>(|bytes| exactly(bytes).map(f64::from_be_bytes)),
        oid::NUMERIC => match numeric::as_decimal(modifier) {
            Some((precision, scale)) => {
                Decoder::decimal(precision, scale, move |bytes| numeric::units(bytes, precision, scale))
            }
            None => Decoder::formatted(numeric::format),
        },
        oid::TEXT | oid::VARCHAR | oid::BPCHAR | oid::NAME | oid::JSON => Decoder::text(),
        oid::JSONB => Decoder::formatted(values::jsonb),
        oid::UUID => Decoder::formatted(values::uuid),
        oid::BYTEA => Decoder::binary(),
        oid::DATE => Decoder::primitive::<Date32Type>(move |bytes| values::date(bytes, non_finite)),
        oid::TIME => Decoder::primitive::<Time64MicrosecondType>(|bytes| exactly(bytes).map(i64::from_be_bytes)),
        oid::TIMESTAMP | oid::TIMESTAMPTZ => {
            Decoder::timestamp(oid == oid::TIMESTAMPTZ, None, move |bytes| values::timestamp(bytes, non_finite))
        }
        _ => return None,
    })
}

/// As pgJDBC reports them.
fn jdbc_type(oid: u32) -> i32 {
    match oid {
        oid::BOOL | oid::BIT => jdbc::BIT,
        oid::INT2 => jdbc::SMALLINT,
        oid::INT4 => jdbc::INTEGER,
        oid::INT8 | oid::OID => jdbc::BIGINT,
        oid::FLOAT4 => jdbc::REAL,
        oid::FLOAT8 => jdbc::DOUBLE,
        oid::NUMERIC => jdbc::NUMERIC,
        oid::BPCHAR => jdbc::CHAR,
        oid::TEXT | oid::VARCHAR | oid::NAME => jdbc::VARCHAR,
        oid::BYTEA => jdbc::BINARY,
        oid::DATE => jdbc::DATE,
        oid::TIME => jdbc::TIME,
        oid::TIMESTAMP | oid::TIMESTAMPTZ => jdbc::TIMESTAMP,
        _ => jdbc::OTHER,
    }
}

pub fn heading(column: Described) -> Heading {
    let (class, display_size) = match column.oid {
        oid::INT2 => (Class::Integer, 6),
        oid::INT4 => (Class::Integer, 11),
        oid::INT8 => (Class::Integer, 20),
        oid::FLOAT4 => (Class::Fraction, 15),
        oid::FLOAT8 => (Class::Fraction, 25),
        oid::NUMERIC => match numeric::precision_and_scale(column.modifier) {
            Some((precision, scale)) => (Class::Fraction, 1 + precision as usize + usize::from(scale != 0)),
            None => (Class::Fraction, usize::MAX),
        },
        oid::DATE => (Class::Date, 13),
        oid::TIMESTAMP | oid::TIMESTAMPTZ => (Class::Timestamp, 29),
        oid::TIME => (Class::Other, 15),
        oid::BOOL => (Class::Other, 1),
        oid::OID => (Class::Other, 10),
        oid::VARCHAR | oid::BPCHAR if column.modifier >= 4 => (Class::Other, column.modifier as usize - 4),
        oid::BIT if column.modifier >= 0 => (Class::Other, column.modifier as usize),
        _ => (Class::Other, usize::MAX),
    };
    Heading { name: column.name, class, display_size }
}
