//! Records of text as columns of strings.

use arrow::array::{BinaryBuilder, StringArray};
use sqarrow_formats::text::{Record, Records};

use crate::tally::shorten;
use crate::{Error, Result, TextLayout};

/// Separators that spreadsheets and Hive use, with their spelling in a flag.
const SEPARATORS: [(char, &str); 5] = [(';', "';'"), ('\t', "'\\t'"), ('|', "'|'"), (',', "','"), ('\x01', "'\\001'")];

/// How one column tells NULL from a value.
pub struct Nulls<'a> {
    pub layout: &'a TextLayout,
    pub is_string: bool,
    /// Whether an empty field is a value: a string, or bytes that sqarrow is known to have written.
    pub empty_is_value: bool,
}

/// One field of each record, NULL where it is missing. Rows that are not UTF-8 are NULL too, and listed.
pub fn column(run: &Records, records: &[&Record], field: usize, nulls: &Nulls<'_>) -> (StringArray, Vec<usize>) {
    let marker = nulls.layout.null_marker(nulls.is_string).as_bytes();
    let mut values = BinaryBuilder::with_capacity(records.len(), 16 * records.len());
    for record in records {
        // In CSV, quotes make a string of what would be NULL.
        let is_null = |&(bytes, enclosed): &(&[u8], bool)| {
            (bytes == marker && !(enclosed && nulls.layout.csv))
                || (!nulls.empty_is_value && bytes.trim_ascii().is_empty())
        };
        values.append_option(run.field(record, field).filter(|field| !is_null(field)).map(|(bytes, _)| bytes));
    }
    let values = values.finish();
    let mut invalid = Vec::new();
    let strings = StringArray::try_from_binary(values.clone()).unwrap_or_else(|_| {
        values
            .iter()
            .enumerate()
            .map(|(row, bytes)| str::from_utf8(bytes?).map_err(|_| invalid.push(row)).ok())
            .collect()
    });
    (strings, invalid)
}

/// A line with nothing on it, or in CSV a row of empty cells as a spreadsheet saves one.
pub fn is_blank(run: &Records, record: &Record, csv: bool) -> bool {
    let is_empty = |field| run.field(record, field).is_some_and(|(bytes, _)| bytes.trim_ascii().is_empty());
    let source = run.source(record);
    source.is_empty() || source == b"\r" || (csv && (0..record.field_count()).all(is_empty) && source != b"\"\"")
}

/// The separator that a record seems to have in place of the expected one, as a flag spells it.
pub fn other_separator(source: &[u8], expected: char) -> Option<&'static str> {
    let count = |separator: char| source.iter().filter(|&&byte| char::from(byte) == separator).count();
    let likeliest = SEPARATORS.iter().max_by_key(|(separator, _)| count(*separator))?;
    (count(likeliest.0) > count(expected)).then_some(likeliest.1)
}

/// The names in a header, without the empty cells that may follow them.
pub fn header(run: &Records, record: &Record) -> Result<Vec<String>> {
    let source = run.source(record);
    if source.contains(&0) || str::from_utf8(source).is_err() {
        return Err(not_utf8(format!("line {}: the header is not UTF-8", record.line)));
    }
    let name = |field| run.field(record, field).map(|(bytes, _)| String::from_utf8_lossy(bytes).trim().to_owned());
    let mut names: Vec<_> = (0..record.field_count()).filter_map(name).collect();
    names.truncate(names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1));
    Ok(names)
}

pub fn not_utf8(cause: String) -> Error {
    Error::new(cause, "save the file as UTF-8")
}

pub fn show(run: &Records, record: &Record) -> String {
    let source = run.source(record);
    shorten(&String::from_utf8_lossy(&source[..source.len().min(400)]))
}
