//! Records of text as columns of strings.

use arrow::array::{BinaryBuilder, StringArray};
use sqarrow_formats::text::{Record, Records};

use super::Spelled;
use crate::tally::shorten;
use crate::{Error, LossKind, Result, TextLayout};

/// Separators that spreadsheets and Hive use, with their spelling in a flag.
const SEPARATORS: [(char, &str); 5] = [(';', "';'"), ('\t', "'\\t'"), ('|', "'|'"), (',', "','"), ('\x01', "'\\001'")];

/// How one column tells NULL from a value.
pub struct Nulls<'a> {
    pub layout: &'a TextLayout,
    pub is_string: bool,
    pub empty_is_value: bool,
    pub is_transcoded: bool,
}

/// One field of each record, NULL where it is missing. Rows that are not text are NULL too, and listed.
pub fn column(run: &Records, field: usize, nulls: &Nulls<'_>) -> (StringArray, Vec<usize>) {
    let marker = nulls.layout.null_marker(nulls.is_string).as_bytes();
    // In CSV, quotes make a string of what would be NULL.
    let is_null = |&(bytes, enclosed): &(&[u8], bool)| {
        (bytes == marker && !(enclosed && nulls.layout.tells_null_apart()))
            || (!nulls.empty_is_value && if nulls.layout.csv { bytes.trim_ascii() } else { bytes }.is_empty())
    };
    let mut values = BinaryBuilder::with_capacity(run.records.len(), 16 * run.records.len());
    values.extend(
        run.records
            .iter()
            .map(|record| run.field(record, field).filter(|field| !is_null(field)).map(|(bytes, _)| bytes)),
    );
    let values = values.finish();
    let is_whole = |text: &str| !(nulls.is_transcoded && text.contains(char::REPLACEMENT_CHARACTER));
    if let Some(strings) = StringArray::try_from_binary(values.clone())
        .ok()
        .filter(|strings| !nulls.is_transcoded || strings.iter().flatten().all(is_whole))
    {
        return (strings, Vec::new());
    }
    let mut invalid = Vec::new();
    let check = |(row, bytes): (usize, Option<&[u8]>)| {
        let text = str::from_utf8(bytes?).ok().filter(|text| is_whole(text));
        invalid.extend(text.is_none().then_some(row));
        text.map(str::to_owned)
    };
    (values.iter().enumerate().map(check).collect(), invalid)
}

/// For a string that most likely stands for something else: the loss of taking it as it is, the reason, and the remedy.
pub fn doubt(text: &str, spelled: &Spelled) -> Option<(LossKind, &'static str, &'static str)> {
    match text.as_bytes() {
        b"\\N" if !spelled.has_given_null && spelled.manifest.is_none() => Some((
            LossKind::HiveNullMarker,
            "is how Hive and MySQL spell NULL",
            r"pass --input-null-string '\\N' if it is NULL",
        )),
        [b'"', .., b'"'] if spelled.layout.passes_for_csv() => Some((
            LossKind::QuoteInValue,
            "has quotes around it, which would be kept",
            r#"pass --input-optionally-enclosed-by '"' to take them off"#,
        )),
        _ => None,
    }
}

/// A line with nothing on it, or if `by_cells`, a row of empty cells as a spreadsheet saves one.
pub fn is_blank(run: &Records, record: &Record, by_cells: bool) -> bool {
    let is_empty = |field| run.field(record, field).is_some_and(|(bytes, _)| bytes.trim_ascii().is_empty());
    let source = run.source(record);
    source.iter().all(|byte| b"\r\n".contains(byte))
        || (by_cells && record.problem.is_none() && (0..record.field_count()).all(is_empty))
}

/// The record's fields, without the empty cells that a spreadsheet adds beyond the `expected` ones.
pub fn used_fields(run: &Records, record: &Record, expected: usize, layout: &TextLayout) -> usize {
    let is_padding = |field| layout.csv && run.field(record, field).is_some_and(|(bytes, _)| bytes.is_empty());
    let found = record.field_count();
    if found > expected && (expected..found).all(is_padding) { expected } else { found }
}

/// The separator that a record seems to have in place of the expected one, as a flag spells it, and its count.
pub fn other_separator(source: &[u8], expected: char) -> Option<(&'static str, usize)> {
    let count = |separator: char| source.iter().filter(|&&byte| char::from(byte) == separator).count();
    let (separator, spelling) = SEPARATORS.iter().max_by_key(|(separator, _)| count(*separator))?;
    (count(*separator) > count(expected)).then(|| (*spelling, count(*separator)))
}

/// The names in the header of CSV, the first of `run`'s records having been taken out as `record`.
pub fn header(run: &Records, record: &Record, layout: &TextLayout) -> Result<Vec<String>> {
    let source = run.source(record);
    let fault =
        |what: &str, help: String| Error::data(format!("line {}: {what}: {}", record.line, show(run, record)), help);
    if source.contains(&0) || str::from_utf8(source).is_err() {
        return Err(not_utf8(format!("line {}: the header is not in the expected encoding", record.line)));
    }
    let name = |field| run.field(record, field).map(|(bytes, _)| String::from_utf8_lossy(bytes).trim().to_owned());
    let mut names: Vec<_> = (0..record.field_count()).filter_map(name).collect();
    names.truncate(names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1));
    let is_wider = |next: &Record| used_fields(run, next, names.len(), layout) > names.len();
    let is_title =
        source.starts_with(b"sep=") || (names.len() == 1 && run.records.len() > 1 && run.records.iter().all(is_wider));
    match other_separator(source, layout.field_terminator) {
        Some((separator, _)) if !source.starts_with(b"sep=") => Err(fault(
            &format!("the header's separator seems to be {separator}"),
            format!("save the file with commas, or in an export pass --input-fields-terminated-by {separator}"),
        )),
        _ if is_title => Err(fault(
            "this looks like a title above the header",
            "remove it, or in an export pass --skip-lines".to_owned(),
        )),
        _ => record
            .problem
            .map_or(Ok(names), |problem| Err(fault(&problem.to_string(), "correct the header".to_owned()))),
    }
}

pub fn not_utf8(cause: String) -> Error {
    Error::data(cause, "save the file as UTF-8, or in an export name its encoding, as in --input-encoding windows-1252")
}

pub fn show(run: &Records, record: &Record) -> String {
    let source = run.source(record);
    shorten(&String::from_utf8_lossy(&source[..source.len().min(400)]))
}
