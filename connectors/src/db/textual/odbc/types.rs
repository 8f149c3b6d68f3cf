//! Columns as a driver describes them. ODBC's type codes decide, unless the product's name for a type says more.

use odbc_api::handles::{Statement, slice_to_cow_utf8};
use odbc_api::{DataType, ResultSetMetadata, sys};

use super::failure::Explain;
use crate::Result;
use crate::db::Dialect;
use crate::db::column::Expression;
use crate::db::dialect::Product;
use crate::db::textual::form::{Kind, name_and_sizes};
use crate::db::textual::{Described, Form, oracle, sqlserver};

const UNKNOWN: &str = "unknown";

pub fn describe(result: &mut impl ResultSetMetadata, dialect: Dialect) -> Result<Vec<Described>> {
    let count = result.num_result_cols().explain(dialect)? as u16;
    let column = |number| {
        let (name, data_type) = (result.col_name(number)?, result.col_data_type(number)?);
        let is_unsigned = dialect == Dialect::Odbc(Product::MySql) && result.column_is_unsigned(number)?;
        let sql_type = sql_type(&type_name(result, number), data_type);
        Ok(Described { name, form: form(dialect, &sql_type, data_type, is_unsigned), sql_type })
    };
    (1..=count).map(column).collect::<Result<_, odbc_api::Error>>().explain(dialect)
}

/// Empty if the driver has none.
#[allow(unsafe_code)]
fn type_name(result: &mut impl ResultSetMetadata, column: u16) -> String {
    let (mut name, mut bytes, mut unused) = ([0_u16; 128], 0, 0);
    let (statement, room) = (result.as_stmt_ref().as_sys(), size_of_val(&name) as i16);
    // SAFETY: a foreign call that odbc-api does not wrap. The handle is live, and the driver is told the buffer's size.
    let _ = unsafe {
        sys::SQLColAttributeW(
            statement,
            column,
            sys::Desc::TypeName,
            name.as_mut_ptr().cast(),
            room,
            &mut bytes,
            &mut unused,
        )
    };
    slice_to_cow_utf8(name.split(|&unit| unit == 0).next().unwrap_or_default()).to_lowercase()
}

/// With the sizes that bound its values.
fn sql_type(name: &str, data_type: DataType) -> String {
    use DataType::*;
    let sizes = match data_type {
        // A driver that does not know the type has guessed at its size.
        _ if name.is_empty() => return UNKNOWN.to_owned(),
        Numeric { precision, scale } | Decimal { precision, scale } if precision > 0 => format!("{precision},{scale}"),
        Time { precision } | Timestamp { precision } => precision.to_string(),
        Char { length: Some(length) }
        | WChar { length: Some(length) }
        | Varchar { length: Some(length) }
        | WVarchar { length: Some(length) }
        | Binary { length: Some(length) }
        | Varbinary { length: Some(length) } => length.to_string(),
        _ => return name.to_owned(),
    };
    format!("{}({sizes})", name_and_sizes(name).0)
}

fn form(dialect: Dialect, sql_type: &str, data_type: DataType, is_unsigned: bool) -> Form {
    let (name, kind) = (name_and_sizes(sql_type).0, standard_kind(data_type));
    match dialect {
        _ if name == UNKNOWN && kind == Kind::Text => (Kind::Other, None),
        Dialect::Oracle => oracle::sql::form(sql_type),
        Dialect::SqlServer => sqlserver::sql::form(sql_type),
        Dialect::Odbc(Product::Postgres) => postgres(&name, kind),
        Dialect::Odbc(Product::MySql) => mysql(&name, kind, is_unsigned),
        // Db2's has 34 digits, and is described as a double.
        _ if name == "decfloat" => (Kind::Number, None),
        _ if name.contains("zone") => (Kind::Other, None),
        _ => (kind, None),
    }
}

fn standard_kind(data_type: DataType) -> Kind {
    use DataType::*;
    match data_type {
        Bit => Kind::Boolean,
        // Some products' tinyint has no sign.
        TinyInt | SmallInt => Kind::Integer(16),
        Integer => Kind::Integer(32),
        BigInt => Kind::Integer(64),
        Numeric { precision, scale } | Decimal { precision, scale } => Kind::decimal(&[precision as i32, scale.into()]),
        Real => Kind::Float32,
        Float { .. } | Double => Kind::Float64,
        Date => Kind::Date,
        Time { .. } => Kind::Time,
        Timestamp { .. } => Kind::Timestamp,
        Char { .. } | WChar { .. } | Varchar { .. } | WVarchar { .. } | LongVarchar { .. } | WLongVarchar { .. } => {
            Kind::Text
        }
        Binary { .. } | Varbinary { .. } | LongVarbinary { .. } => Kind::Binary,
        // Db2's BLOB, and then its CLOB, GRAPHIC and DBCLOB.
        Other { data_type: sys::SqlDataType(-98), .. } => Kind::Binary,
        Other { data_type: sys::SqlDataType(-99 | -97..=-95 | -350), .. } => Kind::Text,
        Other { .. } | Unknown => Kind::Other,
    }
}

/// Its driver moves infinities and early years into ODBC's range, and respells some other types.
fn postgres(name: &str, kind: Kind) -> Form {
    let text: Option<Expression> = Some(|name| format!("CAST({name} AS text)"));
    match (name, kind) {
        ("timestamptz" | "timestamp with time zone", _) => (Kind::Instant, text),
        ("timetz" | "time with time zone" | "uuid" | "interval" | "money", _) => (Kind::Other, text),
        ("numeric", Kind::Text) => (Kind::Number, None),
        ("oid" | "xid", _) => (Kind::Integer(64), None),
        (_, Kind::Date | Kind::Time | Kind::Timestamp) => (kind, text),
        _ => (kind, None),
    }
}

/// Its drivers make NULL of a zero date, and are sent floats with six digits.
fn mysql(name: &str, kind: Kind, is_unsigned: bool) -> Form {
    let text: Option<Expression> = Some(|name| format!("CAST({name} AS CHAR)"));
    match (name, kind) {
        ("timestamp", _) => (Kind::Instant, text),
        ("year", _) => (Kind::Integer(16), None),
        ("bit", Kind::Boolean) => (kind, Some(|name| format!("{name} + 0"))),
        ("bit", _) => (Kind::Decimal(20, 0), Some(|name| format!("{name} + 0"))),
        (_, Kind::Time) => (Kind::Elapsed, text),
        (_, Kind::Date | Kind::Timestamp) => (kind, text),
        (_, Kind::Float32) => (kind, Some(|name| format!("{name} * 1e0"))),
        ("tinyint", _) => (Kind::Integer(if is_unsigned { 16 } else { 8 }), None),
        (_, Kind::Integer(64)) if is_unsigned => (Kind::Decimal(20, 0), None),
        (_, Kind::Integer(bits)) if is_unsigned => (Kind::Integer(2 * bits), None),
        _ => (kind, None),
    }
}
