//! Running a prepared statement for arrays of parameters.

use arrow::datatypes::DataType as Arrow;
use odbc_api::DataType;
use odbc_api::buffers::{BinColumn, TextColumn};
use odbc_api::handles::{DiagnosticStream, SqlResult, Statement, StatementRef};
use odbc_api::parameter::WithDataType;

use super::failure::{Explain, of_record};
use crate::db::Dialect;
use crate::db::geometry::{Geometry, MultiPoints};
use crate::db::write::{Cell, Cells, Kind};
use crate::{Error, ErrorKind, Result};

/// Beyond this, some products need a long type.
const SHORT: usize = 2000;

pub enum Parameter {
    Text(WithDataType<TextColumn<u16>>),
    Binary(WithDataType<BinColumn>),
}

impl Parameter {
    /// The bytes that each row takes in the array, which is as wide as its longest value.
    pub fn width(cells: &Cells<'_>, rows: std::ops::Range<usize>) -> usize {
        let length = |row| match cells.get(row) {
            Cell::Text(text) => as_sent(cells, text).len(),
            Cell::Binary(bytes) => bytes.len(),
            _ => 32,
        };
        rows.map(length).max().unwrap_or(0).max(1)
    }

    pub fn new(dialect: Dialect, cells: &Cells<'_>, rows: std::ops::Range<usize>) -> Self {
        let width = Self::width(cells, rows.clone());
        let is_max = dialect.odbc().quirks().has_unbounded_parameters && width > SHORT;
        let (length, is_short) = (width.try_into().ok().filter(|_| !is_max), width <= SHORT || is_max);
        if cells.column.sent_as == Arrow::Binary {
            let mut value = BinColumn::new(rows.len(), width);
            for (index, row) in rows.enumerate() {
                value.set_value(index, if let Cell::Binary(bytes) = cells.get(row) { Some(bytes) } else { None });
            }
            let data_type = if is_short { DataType::Varbinary { length } } else { DataType::LongVarbinary { length } };
            return Self::Binary(WithDataType { value, data_type });
        }
        let (mut value, mut units) = (TextColumn::new(rows.len(), width), Vec::new());
        for (index, row) in rows.enumerate() {
            units.clear();
            match cells.get(row) {
                Cell::Text(text) => units.extend(String::from_utf8_lossy(&as_sent(cells, text)).encode_utf16()),
                Cell::Float64(number) => units.extend(format!("{number:e}").encode_utf16()),
                _ => {
                    value.set_value(index, None);
                    continue;
                }
            }
            value.set_value(index, Some(&units));
        }
        // The standard has the driver convert text to the type that is named. Known servers read it better themselves.
        let named = match cells.column.data_type {
            _ if dialect.odbc().quirks().reads_text_parameters => None,
            Arrow::Decimal128(digits, scale) => {
                Some(DataType::Decimal { precision: digits.into(), scale: scale.into() })
            }
            Arrow::Date32 => Some(DataType::Date),
            Arrow::Timestamp(..) => Some(DataType::Timestamp { precision: 6 }),
            Arrow::Float32 | Arrow::Float64 => Some(DataType::Double),
            ref other => other.is_integer().then_some(DataType::BigInt),
        };
        let text = if is_short { DataType::WVarchar { length } } else { DataType::WLongVarchar { length } };
        Self::Text(WithDataType { value, data_type: named.unwrap_or(text) })
    }
}

/// A geometry in hex becomes text. The server judges any other.
fn as_sent<'a>(cells: &Cells<'_>, text: &'a [u8]) -> std::borrow::Cow<'a, [u8]> {
    let is_hex = matches!(cells.column.kind, Kind::Geometry) && text.starts_with(b"0");
    let Some(geometry) = is_hex.then(|| Geometry::parse(text)).flatten() else { return text.into() };
    let mut formatted = Vec::new();
    geometry.write_text(MultiPoints::Enclosed, &mut formatted);
    formatted.into()
}

/// Returns the rows that were matched: by the first set of parameters, or on MySQL by all.
///
/// A driver may report that only some sets failed as a success, with the cause in its diagnostics. odbc-api's own
/// calls clear those before they return, and so would lose rows unseen.
#[allow(unsafe_code)]
pub fn execute(
    mut statement: StatementRef<'_>,
    dialect: Dialect,
    parameters: &[Parameter],
    rows: usize,
) -> Result<u64> {
    let mut run = || {
        // SAFETY: foreign calls. Each array has `rows` values, and stays where it is until it is unbound below.
        unsafe {
            for (number, parameter) in (1..).zip(parameters) {
                let bound = match parameter {
                    Parameter::Text(array) => statement.bind_input_parameter(number, array),
                    Parameter::Binary(array) => statement.bind_input_parameter(number, array),
                };
                bound.into_result(&statement).explain(dialect)?;
            }
            statement.set_paramset_size(rows).into_result(&statement).explain(dialect)?;
            let outcome = statement.execute();
            check(outcome, &statement, dialect)?;
            let matched = if let SqlResult::Success(count) = statement.row_count() { count.max(0) } else { 0 };
            check_later_results(&mut statement, dialect)?;
            // Of an array, MariaDB's driver reports some errors in no way but by the count. A single row gets its reason.
            if dialect.odbc().quirks().hides_errors && rows > 1 && (matched as usize) < rows {
                return Err(Error::new(format!(
                    "the server took {matched} of {rows} rows, and the driver gave no reason"
                ))
                .kind(ErrorKind::BadData)
                .help("check the values against the columns' types"));
            }
            Ok(matched as u64)
        }
    };
    let outcome = run();
    let _ = (statement.close_cursor(), statement.reset_parameters());
    outcome
}

/// The error of a trigger, or of a later set of parameters, may wait behind a count of rows.
#[allow(unsafe_code)]
pub fn check_later_results(statement: &mut StatementRef<'_>, dialect: Dialect) -> Result<()> {
    // SAFETY: a foreign call. No column is bound, so no result is written anywhere.
    while let outcome = unsafe { statement.more_results() }
        && outcome != SqlResult::NoData
    {
        check(outcome, statement, dialect)?;
    }
    Ok(())
}

fn check(outcome: SqlResult<()>, statement: &StatementRef<'_>, dialect: Dialect) -> Result<()> {
    if matches!(outcome, SqlResult::Success(()) | SqlResult::NoData) {
        return Ok(());
    }
    let mut records = DiagnosticStream::new(statement);
    while let Some(record) = records.next() {
        let state = record.state.as_str();
        let is_remark = ["00", "01", "02"].iter().any(|class| state.starts_with(class));
        // Some of MySQL's errors have the state of a warning, and its drivers then report a success.
        let is_hidden_error = dialect.odbc().quirks().hides_errors && record.native_error > 0;
        if !is_remark || is_hidden_error || ["01004", "01S01", "01S07"].contains(&state) {
            return Err(of_record(record, dialect));
        }
    }
    outcome.into_result(statement).explain(dialect)
}
