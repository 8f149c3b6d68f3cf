//! The unit in which an INT96 column is read. It can hold more than 64 bits of any one unit can: nanoseconds end outside
//! 1677 to 2262, and microseconds drop digits.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, TimeUnit};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::Int96Type;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::reader::ChunkReader;
use parquet::file::serialized_reader::SerializedPageReader;

use crate::restore::{members, with_members};
use crate::{Error, Result};

const ROWS_AT_ONCE: usize = 8192;

/// Reads a leaf's values, to find the unit that holds them all. Microseconds come first.
pub fn unit(pages: &Arc<impl ChunkReader + 'static>, metadata: &ParquetMetaData, leaf: usize) -> Result<TimeUnit> {
    let descriptor = metadata.file_metadata().schema_descr().column(leaf);
    let (mut is_fine, mut is_far) = (false, false);
    for group in metadata.row_groups() {
        let pages =
            SerializedPageReader::new(pages.clone(), group.column(leaf), group.num_rows().max(0) as usize, None)?;
        let mut reader = ColumnReaderImpl::<Int96Type>::new(descriptor.clone(), Box::new(pages));
        let (mut definitions, mut repetitions, mut values) = (Vec::new(), Vec::new(), Vec::new());
        while reader.read_records(ROWS_AT_ONCE, Some(&mut definitions), Some(&mut repetitions), &mut values)?.2 > 0 {
            for value in values.drain(..) {
                let below_micros = value.to_nanos().wrapping_sub(value.to_micros().wrapping_mul(1000));
                is_fine |= below_micros != 0;
                is_far |= i64::try_from(i128::from(value.to_micros()) * 1000 + i128::from(below_micros)).is_err();
            }
            definitions.clear();
            repetitions.clear();
        }
    }
    match (is_fine, is_far) {
        (false, _) => Ok(TimeUnit::Microsecond),
        (true, false) => Ok(TimeUnit::Nanosecond),
        (true, true) => Err(Error::Unsupported(format!(
            "column `{}` has times that are finer than a microsecond, and times outside 1677 to 2262, and sqarrow \
             cannot carry both",
            descriptor.path().string()
        ))),
    }
}

/// The field with a new unit for each leaf that has one. It takes its own from the front of `units`.
pub fn with_units(field: &Field, units: &mut std::slice::Iter<'_, Option<TimeUnit>>) -> Field {
    let data_type = match members(field.data_type()) {
        Some(own) => with_members(field.data_type(), own.iter().map(|member| with_units(member, units)).collect()),
        None if let Some(&Some(unit)) = units.next() => DataType::Timestamp(unit, None),
        None => return field.clone(),
    };
    field.clone().with_data_type(data_type)
}
