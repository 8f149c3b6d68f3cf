//! Records of text as columns of strings.

use arrow::array::{BinaryBuilder, StringArray};

use super::{Layout, Record, Records, shorten};
use crate::{Error, Result};

/// Separators that spreadsheets and Hive use, each as a flag has it.
const SEPARATORS: [(char, &str); 5] = [(';', "';'"), ('\t', "'\\t'"), ('|', "'|'"), (',', "','"), ('\x01', "'\\001'")];

/// How one column tells NULL from a value.
pub struct Nulls<'a> {
    pub layout: &'a Layout,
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

/// A line with nothing on it, or if `by_cells`, a row of empty cells as a spreadsheet saves one.
pub fn is_blank(run: &Records, record: &Record, by_cells: bool) -> bool {
    let is_empty = |field| run.field(record, field).is_some_and(|(bytes, _)| bytes.trim_ascii().is_empty());
    let source = run.source(record);
    source.iter().all(|byte| b"\r\n".contains(byte))
        || (by_cells && record.problem.is_none() && (0..record.field_count()).all(is_empty))
}

/// Whether a record is nothing but separators and spaces.
pub fn is_only_separators(source: &[u8], layout: &Layout) -> bool {
    source.iter().all(|&byte| byte == b' ' || char::from(byte) == layout.field_terminator)
}

/// The record's fields, without the empty cells that a spreadsheet adds beyond the `expected` ones.
pub fn used_fields(run: &Records, record: &Record, expected: usize, layout: &Layout) -> usize {
    let is_padding = |field| layout.csv && run.field(record, field).is_some_and(|(bytes, _)| bytes.is_empty());
    let found = record.field_count();
    if found > expected && (expected..found).all(is_padding) { expected } else { found }
}

/// The separator that a record seems to have in place of the expected one, as a flag has it, and its count.
pub fn other_separator(source: &[u8], expected: char) -> Option<(&'static str, usize)> {
    let count = |separator: char| source.iter().filter(|&&byte| char::from(byte) == separator).count();
    let (separator, flag) = SEPARATORS.iter().max_by_key(|(separator, _)| count(*separator))?;
    (count(*separator) > count(expected)).then(|| (*flag, count(*separator)))
}

pub fn check_header_encoding(run: &Records, record: &Record) -> Result<()> {
    let source = run.source(record);
    if !source.contains(&0) && str::from_utf8(source).is_ok() {
        return Ok(());
    }
    Err(Error::at_line(
        record.line,
        "the header is not in the expected encoding",
        format!("save the file as UTF-8, or in an export {}", on_encoding(&show(run, record), false)),
    ))
}

/// The names in the header of CSV, the first of `run`'s records having been taken out as `record`. Unless it `was_found`
/// among the first lines, it may be a title, or have another separator.
pub fn header(run: &Records, record: &Record, layout: &Layout, was_found: bool) -> Result<Vec<String>> {
    let source = run.source(record);
    let fault = |what: &str, help: String| Error::at_line(record.line, format!("{what}: {}", show(run, record)), help);
    let name = |field| run.field(record, field).map(|(bytes, _)| String::from_utf8_lossy(bytes).trim().to_owned());
    let mut names: Vec<_> = (0..record.field_count()).filter_map(name).collect();
    names.truncate(names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1));
    let is_wider = |next: &Record| used_fields(run, next, names.len(), layout) > names.len();
    let is_title =
        source.starts_with(b"sep=") || (names.len() == 1 && run.records.len() > 1 && run.records.iter().all(is_wider));
    match other_separator(source, layout.field_terminator) {
        Some((separator, _)) if !(source.starts_with(b"sep=") || (was_found && names.len() > 1)) => Err(fault(
            &format!("the header's separator seems to be {separator}"),
            format!("save the file with commas, or in an export pass [[input-fields-terminated-by]] {separator}"),
        )),
        _ if is_title && was_found => Err(fault(
            "the header has one name, and the rows have more fields",
            "put quotes around values that hold a comma; or remove a title, or in an export pass over it with [[skip-lines]]"
                .to_owned(),
        )),
        _ if is_title => Err(fault(
            "this looks like a title above the header",
            "remove it, or in an export pass [[skip-lines]]".to_owned(),
        )),
        _ => record
            .problem
            .map_or(Ok(names), |problem| Err(fault(&problem.to_string(), "correct the header".to_owned()))),
    }
}

/// The remedy for bytes that are not text, as [`shorten`] shows them.
pub fn on_encoding(shown: &str, is_transcoded: bool) -> &'static str {
    let zeros = shown.matches("\\u{0}").count();
    match zeros {
        // Every other byte of Latin text in UTF-16 is zero.
        2.. if zeros * 8 >= shown.len() && !is_transcoded => {
            "pass [[input-encoding]] utf-16le or utf-16be if it is UTF-16 with no byte-order mark"
        }
        _ if shown.contains("\\u{") => "check that it is text: binary values must be written in hex, as in \\xdead",
        _ if is_transcoded => "check that the file is whole, and that [[input-encoding]], if given, is its encoding",
        _ => "name its encoding with [[input-encoding]], such as windows-1252 for Western European text from Windows",
    }
}

/// The flags for a word in a column of numbers, dates or the like.
pub fn on_null_word(word: &str) -> String {
    let literal = word.replace('\\', "\\\\").replace('\'', "'\\''");
    // Those who write these write them for text too.
    let in_text =
        if matches!(word, "NULL" | "\\N") { format!("[[input-null-string]] '{literal}' ") } else { String::new() };
    format!("pass {in_text}[[input-null-non-string]] '{literal}' if it stands for NULL")
}

/// Refuses JSON that would be cut into fields, or whose file `is_named` so. `head` is the start of the text.
pub fn refuse_json(head: &[u8], layout: &Layout, is_named: bool) -> Result<()> {
    let head = head.trim_ascii_start();
    if !matches!(head, [b'{' | b'[', ..]) {
        return Ok(());
    }
    let line = head.split(|&byte| byte == b'\n').next().unwrap_or(head);
    let has_members = |value: &serde_json::Value| value.as_object().is_some_and(|members| !members.is_empty());
    let is_json = serde_json::from_slice(line).is_ok_and(|value: serde_json::Value| {
        has_members(&value) || value.as_array().and_then(|items| items.first()).is_some_and(has_members)
    });
    let is_cut = || Records::cut(line, layout, 1).records.iter().any(|record| record.field_count() > 1);
    if !(is_named || (is_json && (layout.csv || is_cut()))) {
        return Ok(());
    }
    let (cause, remedy) = match is_json && head[0] == b'{' {
        true => (
            "it is JSON lines, and is not being read as such",
            "end its name in .jsonl, and keep it apart from delimited text",
        ),
        false => (
            "it is JSON, which sqarrow reads only with one object on each line",
            "convert it, as with jq -c '.[]', to a file named .jsonl",
        ),
    };
    Err(Error::data(
        cause,
        format!(
            "{remedy}; or, to export each line whole into one column, pass [[input-fields-terminated-by]] '\\001' without [[input-csv]]"
        ),
    ))
}

/// A record for a message.
pub fn show(run: &Records, record: &Record) -> String {
    let source = run.source(record);
    shorten(&String::from_utf8_lossy(&source[..source.len().min(400)]))
}
