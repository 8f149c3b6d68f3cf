//! Taking rows from a cursor: in blocks if every column has a modest bound, and otherwise a value at a time.
//!
//! Text comes as UTF-16, which no locale changes.

use std::io::Write;

use arrow::datatypes::DataType;
use odbc_api::buffers::{BufferDesc, ColumnarDynBuffer};
use odbc_api::{Cursor, CursorRow, Nullable};

use super::failure::Explain;
use crate::db::fields::Fields;
use crate::db::textual::form::{Kind, name_and_sizes};
use crate::db::textual::{Described, Rows};
use crate::db::{Column, Dialect, Reply, Scan, Value, jdbc};
use crate::{Error, Result};

const BLOCK_BYTES: usize = 2 << 20;
const BLOCK_ROWS: usize = 2000;
const MODEST_LENGTH: usize = 8000;
/// Of any number or time that has an Arrow type.
const SHORT: usize = 64;

#[derive(Clone, Copy)]
enum As {
    Text,
    Binary,
    /// A driver would write it with too few digits.
    Double,
}

pub fn all(mut cursor: impl Cursor, scan: &Scan, rows: &mut Rows) -> Result<()> {
    let dialect = scan.relation.dialect;
    let mut columns: Vec<_> = scan.columns().map(|column| plan(column, dialect)).collect();
    columns.extend(columns.is_empty().then_some((As::Text, Some(SHORT))));
    let buffer = |&(how, length): &(As, Option<usize>)| match how {
        As::Double => Some(BufferDesc::F64 { nullable: true }),
        As::Binary => Some(BufferDesc::Binary { max_bytes: length? }),
        As::Text => Some(BufferDesc::WText { max_str_len: length? }),
    };
    let Some(buffers) = columns.iter().map(buffer).collect::<Option<Vec<_>>>() else {
        let mut scratch = Scratch::default();
        while let Some(mut row) = cursor.next_row().explain(dialect)? {
            for (number, (how, _)) in (1..).zip(&columns) {
                scratch.copy(&mut row, number, *how, &mut rows.fields).explain(dialect)?;
            }
            rows.end_row()?;
        }
        return Ok(());
    };
    let capacity = (BLOCK_BYTES / buffers.iter().map(BufferDesc::bytes_per_row).sum::<usize>()).clamp(1, BLOCK_ROWS);
    let mut blocks = cursor.bind_buffer(ColumnarDynBuffer::from_descs(capacity, buffers)).explain(dialect)?;
    while let Some(block) = blocks.fetch_with_truncation_check(true).explain(dialect)? {
        copy_block(block, rows)?;
    }
    Ok(())
}

/// How a column is fetched, and the most units that a value can have.
fn plan(column: &Column, dialect: Dialect) -> (As, Option<usize>) {
    let declared = name_and_sizes(&column.sql_type).1.first().and_then(|&size| usize::try_from(size).ok());
    let declared = declared.filter(|size| (1..=MODEST_LENGTH).contains(size));
    match (column.jdbc_type, column.data_type()) {
        (jdbc::VARBINARY, _) => (As::Binary, declared),
        (jdbc::REAL | jdbc::DOUBLE, _) => (As::Double, None),
        (jdbc::VARCHAR, _) if dialect.odbc().quirks().fetches_text_as_bytes => {
            (As::Binary, declared.map(|characters| 4 * characters))
        }
        (jdbc::VARCHAR, _) => (As::Text, declared.map(|characters| 2 * characters)),
        (jdbc::OTHER, _) | (jdbc::NUMERIC, DataType::Utf8) => (As::Text, None),
        _ => (As::Text, Some(SHORT)),
    }
}

fn copy_block(block: &ColumnarDynBuffer, rows: &mut Rows) -> Result<()> {
    type Copier<'a> = Box<dyn Fn(usize, &mut Fields) + 'a>;
    let copier = |index| -> Option<Copier<'_>> {
        let column = || block.column(index);
        if let Some(texts) = column().as_wide_text() {
            return Some(Box::new(move |row, out| push_text(texts.get(row), out)));
        }
        if let Some(bytes) = column().as_binary() {
            return Some(Box::new(move |row, out| out.push(bytes.get(row))));
        }
        let doubles: Vec<_> = column().as_nullable_slice::<f64>()?.map(Option::<&f64>::copied).collect();
        Some(Box::new(move |row, out| push_double(doubles[row], out)))
    };
    let copiers = (0..block.num_cols()).map(copier).collect::<Option<Vec<_>>>();
    let copiers = copiers.ok_or_else(|| Error::protocol("a block of another type"))?;
    (0..block.num_rows()).try_for_each(|row| {
        copiers.iter().for_each(|copy| copy(row, &mut rows.fields));
        rows.end_row()
    })
}

#[derive(Default)]
struct Scratch {
    units: Vec<u16>,
    bytes: Vec<u8>,
}

impl Scratch {
    fn copy(&mut self, row: &mut CursorRow<'_>, number: u16, how: As, out: &mut Fields) -> Result<(), odbc_api::Error> {
        match how {
            As::Text => push_text(row.get_wide_text(number, &mut self.units)?.then_some(&self.units), out),
            As::Binary => out.push(row.get_binary(number, &mut self.bytes)?.then_some(&self.bytes)),
            As::Double => push_double(double(row, number)?, out),
        }
        // The driver fills all the room that it is given, so one long value must not slow the rest.
        self.units.clear();
        self.units.shrink_to(MODEST_LENGTH);
        self.bytes.clear();
        self.bytes.shrink_to(MODEST_LENGTH);
        Ok(())
    }
}

fn double(row: &mut CursorRow<'_>, number: u16) -> Result<Option<f64>, odbc_api::Error> {
    let mut value = Nullable::<f64>::null();
    row.get_data(number, &mut value).map(|()| value.into_opt())
}

fn push_double(value: Option<f64>, out: &mut Fields) {
    match value {
        Some(value) => drop(out.push_with(|out| write!(out, "{value:?}"))),
        None => out.push(None),
    }
}

/// Half of a surrogate pair becomes a byte that UTF-8 does not have, for the decoder to report with its row.
fn push_text(units: Option<&[u16]>, out: &mut Fields) {
    let Some(units) = units else { return out.push(None) };
    out.push_with(|out| match units.iter().all(|&unit| unit < 0x80) {
        true => out.extend(units.iter().map(|&unit| unit as u8)),
        false => char::decode_utf16(units.iter().copied()).for_each(|decoded| match decoded {
            Ok(character) => out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
            Err(_) => out.push(0xff),
        }),
    })
}

/// The result of a statement that does not carry a table's rows.
pub fn replies(
    cursor: &mut impl Cursor,
    dialect: Dialect,
    on_reply: &mut dyn FnMut(Reply) -> Result<()>,
) -> Result<()> {
    let columns = super::types::describe(cursor, dialect)?;
    on_reply(Reply::Columns(columns.iter().map(Described::heading).collect()))?;
    while let Some(mut row) = cursor.next_row().explain(dialect)? {
        let value = |(number, column): (u16, &Described)| {
            let (mut units, mut bytes) = (Vec::new(), Vec::new());
            let text = match column.form.0 {
                Kind::Binary => return Ok(row.get_binary(number, &mut bytes)?.then_some(Value::Bytes(bytes))),
                Kind::Float32 | Kind::Float64 => double(&mut row, number)?.map(|value| format!("{value:?}")),
                _ => row.get_wide_text(number, &mut units)?.then(|| String::from_utf16_lossy(&units)),
            };
            Ok(text.map(|text| column.value(dialect, text)))
        };
        on_reply(Reply::Row((1..).zip(&columns).map(value).collect::<Result<_, odbc_api::Error>>().explain(dialect)?))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_a_surrogate_pair_is_not_replaced_unseen() {
        let mut fields = Fields::default();
        push_text(Some(&[0xd83e, 0xdd44, 0xd83e, 0x61]), &mut fields);
        fields.end_row().unwrap();
        assert_eq!(fields.take().unwrap().data[4..], *b"\xf0\x9f\xa5\x84\xffa");
    }
}
