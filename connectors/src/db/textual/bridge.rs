//! From connectorx's source traits to our chunks.

use arrow::datatypes::DataType;
use connectorx::sources::{PartitionParser, Produce};

use super::Rows;
use crate::db::Scan;
use crate::db::fields::Fields;
use crate::{Error, Result};

/// Takes a parser's next value as a `T`. Only text and bytes are asked for, since connectorx rounds its other types.
pub fn copy<'r, T: AsRef<[u8]>, P: Produce<'r, Option<T>>>(
    parser: &'r mut P,
    out: &mut Fields,
) -> Result<(), P::Error> {
    parser.produce().map(|value| out.push(value.as_ref().map(T::as_ref)))
}

/// `next_field` is told whether its column is binary.
pub fn pump<'a, P: PartitionParser<'a>>(
    mut parser: P,
    scan: &Scan,
    rows: &mut Rows,
    next_field: impl Fn(&mut P, bool, &mut Fields) -> Result<(), P::Error>,
    failure: impl Fn(P::Error) -> Error,
) -> Result<()> {
    let columns = binary_columns(scan);
    loop {
        rows.check_wanted()?;
        let (count, is_last) = parser.fetch_next().map_err(&failure)?;
        for _ in 0..count {
            for &is_binary in &columns {
                next_field(&mut parser, is_binary, &mut rows.fields).map_err(&failure)?;
            }
            rows.end_row()?;
        }
        if is_last {
            return Ok(());
        }
    }
}

/// For each column of the scan's statement, which has one even if the scan has none.
pub fn binary_columns(scan: &Scan) -> Vec<bool> {
    let is_binary = |column: &crate::db::Column| {
        column.data_type() == &DataType::Binary || column.jdbc_type == crate::db::jdbc::VARBINARY
    };
    let columns: Vec<_> = scan.columns().map(is_binary).collect();
    if columns.is_empty() { vec![false] } else { columns }
}
