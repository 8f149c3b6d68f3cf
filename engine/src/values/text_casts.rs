//! Keeping a transform from casting the strings of numbers whose marks are not SQL's, such as a German `1.500`.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Field;
use sqarrow_formats::text::{notation, shorten};
use sqarrow_sql::NOTATION_MARKER;

use crate::{Error, Result};

/// For a column of a file whose numbers may have this decimal mark, and the other one between thousands.
pub fn marked(mut field: Field, decimal_mark: Option<char>) -> Field {
    let mark = decimal_mark.map(|mark| format!("{mark}{}", field.name()));
    field.metadata_mut().extend(mark.map(|mark| (NOTATION_MARKER, mark)));
    field
}

/// Fails if a column with one of the `watched` marks has a number that a cast would misread, or not read.
pub fn watch(batch: &RecordBatch, watched: &[String]) -> Result<()> {
    for (field, values) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let Some(mark) = field.metadata().get(NOTATION_MARKER).filter(|mark| watched.contains(mark)) else { continue };
        let mark = if mark.starts_with(',') { ',' } else { '.' };
        let differs = |text: &&str| {
            (text.contains(',') || (mark == ',' && text.contains('.')))
                && text.split(' ').any(|word| word.contains([',', '.']) && notation::number(word, mark).is_some())
        };
        if let Some(value) = values.as_string_opt::<i32>().into_iter().flatten().flatten().find(differs) {
            let (name, value) = (field.name(), shorten(value));
            return Err(Error::data(
                format!(
                    "column `{name}`: the transform casts \"{value}\" to a number, which knows only a decimal point"
                ),
                format!(
                    "cast replace(replace({name}, '.', ''), ',', '.') if the comma starts a fraction, or \
                     replace({name}, ',', '') if the point does"
                ),
            )
            .of_column(name));
        }
    }
    Ok(())
}
