//! Columns as a driver describes them. ODBC's type codes decide, unless the product's name for a type says more.

use odbc_api::handles::{Statement, slice_to_cow_utf8};
use odbc_api::{DataType, ResultSetMetadata, sys};

use super::failure::Explain;
use crate::Result;
use crate::db::Dialect;
use crate::db::textual::form::{Kind, name_and_sizes};
use crate::db::textual::{Described, Form};

const UNKNOWN: &str = "unknown";

pub fn describe(result: &mut impl ResultSetMetadata, dialect: Dialect) -> Result<Vec<Described>> {
    let count = result.num_result_cols().explain(dialect)? as u16;
    let column = |number| {
        let (name, data_type) = (result.col_name(number)?, result.col_data_type(number)?);
        let is_unsigned = dialect.odbc().quirks().has_unsigned_integers && result.column_is_unsigned(number)?;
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
    match name == UNKNOWN && kind == Kind::Text {
        true => (Kind::Other, None),
        false => dialect.odbc().form(sql_type, &name, kind, is_unsigned),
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
