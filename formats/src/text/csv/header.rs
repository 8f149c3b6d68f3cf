//! Finding the header of CSV, below any title, and the separator that it has.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::names::position;
use crate::text::{Layout, Record, Records, shorten};
use crate::{Error, MAX_COLUMNS, Result};

const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];
const MAX_TITLE_LINES: usize = 50;
/// The records below a header that are to be as wide as it is.
const WITNESSES: usize = 20;

#[derive(Debug, Clone, Copy)]
pub struct Header {
    pub lines_above: usize,
    pub separator: char,
}

/// The start of a file, in which the header is looked for.
pub struct Search<'a> {
    /// The text from each of its first lines on.
    lines: Vec<&'a [u8]>,
    layout: &'a Layout,
    separators: Vec<char>,
    /// 1 if the first line is Excel's `sep=;`.
    first: usize,
}

impl<'a> Search<'a> {
    /// `given` is the user's separator.
    pub fn new(head: &'a [u8], layout: &'a Layout, given: Option<char>) -> Self {
        let next = |rest: &&'a [u8]| {
            let end = line_of(rest).len();
            let rest = rest.get(end + 1 + usize::from(rest[end..].starts_with(b"\r\n"))..)?;
            Some(rest).filter(|rest| !rest.is_empty() && layout.line_terminator == '\n')
        };
        let lines = std::iter::successors(Some(head), next).take(MAX_TITLE_LINES + 1).collect();
        let declared = match line_of(head.strip_prefix(b"\"").unwrap_or(head)) {
            [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator, rest @ ..]
                if separator.is_ascii() && rest.iter().all(|byte| byte == separator || b"\",".contains(byte)) =>
            {
                Some(char::from(*separator))
            }
            _ => None,
        };
        let separators = given.or(declared).map_or(SEPARATORS.to_vec(), |separator| vec![separator]);
        Self { lines, layout, separators, first: declared.is_some().into() }
    }

    /// By the names of the table's `columns`, or failing that by the shape of the rows. `skipped` lines are gone already.
    pub fn find(&self, columns: &[String], skipped: u64) -> Result<Header> {
        let Some(header) = self.by_names(columns) else {
            let shaped = self.separators.iter().filter_map(|&separator| self.by_shape(separator));
            let rank = |&(header, uneven, width): &(Header, usize, usize)| (uneven, Reverse(width), header.lines_above);
            return match shaped.min_set_by_key(rank)[..] {
                [] => Ok(Header { lines_above: self.first, separator: self.separators[0] }),
                [(only, ..)] => Ok(only),
                [(one, ..), (other, ..), ..] => Err(Error::data(
                    format!(
                        "its rows are equally wide with {:?} as the separator, and with {:?}",
                        one.separator, other.separator
                    ),
                    "name it with [[input-fields-terminated-by]], or in a first line such as sep=;",
                )),
            };
        };
        // A row above the header may be data, as when a file has been sorted.
        let width = self.cells(header.lines_above, header.separator).len();
        let may_be_data = |&line: &usize| {
            let cells = self.cells_in(line_of(self.lines[line]), header.separator);
            cells.len() == width
                && filled(&cells) * 2 > width
                && !cells[0].starts_with('#')
                && !cells[0].ends_with(':')
                && !(line + 1..header.lines_above).any(|below| filled(&self.cells(below, header.separator)) == 0)
        };
        let Some(line) = (self.first..header.lines_above).find(may_be_data) else { return Ok(header) };
        let above = skipped + header.lines_above as u64;
        Err(Error::at_line(
            skipped + line as u64 + 1,
            format!(
                "this is above the header, which is line {}, and may be a title or a row: {}",
                above + 1,
                shorten(&String::from_utf8_lossy(line_of(self.lines[line])))
            ),
            format!("move rows below the header; or if all above it is a title, pass [[skip-lines]] {above}"),
        ))
    }

    /// Whether it was typed as `id, name, day`, so that the same space in a row is no part of a value.
    pub fn is_spaced(&self, header: Header) -> bool {
        let mut names = line_of(self.lines.get(header.lines_above).copied().unwrap_or_default())
            .split(|&byte| char::from(byte) == header.separator)
            .skip(1)
            .peekable();
        names.peek().is_some() && names.all(|name| matches!(name, [b' ', first, ..] if *first != b' '))
    }

    /// The line with the most names, if they are two or more, or all that it has.
    fn by_names(&self, columns: &[String]) -> Option<Header> {
        let (mut best, keys) = (None, columns.iter().map(|column| key(column)).collect::<Vec<_>>());
        for lines_above in self.first..self.lines.len() {
            for &separator in &self.separators {
                let cells = self.cells(lines_above, separator);
                let mut named: Vec<_> = cells.iter().filter_map(|cell| find(cell, columns, &keys)).collect();
                named.sort_unstable();
                named.dedup();
                let is_header = named.len() > 1 || (named.len() == 1 && filled(&cells) == 1);
                if is_header && best.is_none_or(|(most, _)| named.len() > most) {
                    best = Some((named.len(), Header { lines_above, separator }));
                }
            }
            if best.is_some_and(|(most, _)| most > 1) {
                break;
            }
        }
        // One word may be a value of the data, so it does not overrule a first line that has the shape of a header.
        let is_overruled = |header: &Header| {
            let shaped = self.separators.iter().filter_map(|&separator| self.by_shape(separator));
            shaped.into_iter().any(|(other, ..)| other.lines_above < header.lines_above)
        };
        best.filter(|(most, header)| *most > 1 || !is_overruled(header)).map(|(_, header)| header)
    }

    /// The first line that is no title, if it has several cells; how many rows below are not as wide; and its width.
    fn by_shape(&self, separator: char) -> Option<(Header, usize, usize)> {
        let is_title = |&line: &usize| {
            let cells = self.cells_in(line_of(self.lines[line]), separator);
            let is_set_apart = || line + 1 < self.lines.len() && filled(&self.cells(line + 1, separator)) == 0;
            let is_above_table = || {
                let has_number =
                    |cells: &[String]| cells.iter().any(|cell| cell.starts_with(|c: char| c.is_ascii_digit()));
                let below = |lines: usize| self.lines.get(line + lines).map(|text| self.cells_in(text, separator));
                below(1).zip(below(2)).is_some_and(|(names, row)| {
                    filled(&names) == names.len() && names.len() > 1 && !has_number(&names) && has_number(&row)
                })
            };
            match &cells[..] {
                _ if filled(&cells) == 0 => true,
                [first, ..] if filled(&cells) == 1 && !first.is_empty() && is_above_table() => true,
                [first, ..] if first.starts_with("# ") || first.starts_with("```") || first.ends_with(':') => true,
                [only] => only.contains(' ') || is_set_apart(),
                [first, ..] => filled(&cells) == 1 && !first.is_empty() && (first.contains(' ') || is_set_apart()),
                [] => true,
            }
        };
        let lines_above = (self.first..self.lines.len()).find(|line| !is_title(line))?;
        let cells = self.cells(lines_above, separator);
        let run = Records::cut(self.lines[lines_above], &self.with(separator), WITNESSES + 1);
        let is_uneven = |record: &&Record| record.field_count() != cells.len() && !run.source(record).is_empty();
        let uneven = run.records.iter().filter(is_uneven).count();
        // Below what is taken for a title, the line must read as names, or the title may be the header of one column.
        let has_title = (self.first..lines_above).any(|line| filled(&self.cells(line, separator)) > 0);
        let is_name = |cell: &String| cell.is_empty() || cell.starts_with(|c: char| !c.is_ascii_digit() && c != ' ');
        let is_sure = !has_title || (cells.iter().all(is_name) && filled(&cells) > 1 && uneven * 2 < run.records.len());
        (cells.len() > 1 && is_sure).then_some((Header { lines_above, separator }, uneven, cells.len()))
    }

    fn cells(&self, line: usize, separator: char) -> Vec<String> {
        self.cells_in(self.lines[line], separator)
    }

    fn cells_in(&self, text: &[u8], separator: char) -> Vec<String> {
        let run = Records::cut(text, &self.with(separator), 1);
        let Some(record) = run.records.first() else { return Vec::new() };
        let fields = (0..record.field_count().min(MAX_COLUMNS)).filter_map(|at| run.field(record, at));
        fields.map(|(bytes, _)| String::from_utf8_lossy(bytes).trim_end().to_owned()).collect()
    }

    fn with(&self, separator: char) -> Layout {
        let mut layout = self.layout.clone();
        layout.field_terminator = separator;
        layout
    }
}

fn line_of(text: &[u8]) -> &[u8] {
    &text[..text.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(text.len())]
}

fn filled(cells: &[String]) -> usize {
    cells.iter().filter(|cell| !cell.is_empty()).count()
}

/// For each name of a header, the one of the `columns` that it stands for: `Order No` is `order_no`.
///
/// A name yields to another that is written as the column is.
pub fn match_names(names: &[String], columns: &[String]) -> Vec<Option<usize>> {
    let keys: Vec<_> = columns.iter().map(|column| key(column)).collect();
    let exact: Vec<_> = names.iter().map(|name| position(name, columns.iter().map(String::as_str))).collect();
    let loose = |name: &String| find(name, columns, &keys).filter(|column| !exact.contains(&Some(*column)));
    names.iter().zip(&exact).map(|(name, exact)| exact.or_else(|| loose(name))).collect()
}

fn find(name: &str, columns: &[String], keys: &[String]) -> Option<usize> {
    let (name, wanted) = (name.trim(), key(name));
    // A header in an unknown encoding is refused, but its columns' values are still to be reported on.
    let is_garbled = wanted.contains(char::REPLACEMENT_CHARACTER);
    let ascii = |key: &str| key.replace(|c: char| !c.is_ascii(), "");
    let is_it = |&column: &usize| keys[column] == wanted || (is_garbled && ascii(&keys[column]) == ascii(&wanted));
    let mut alike = (0..keys.len()).filter(is_it);
    let first = alike.next().filter(|_| !name.is_empty())?;
    if alike.next().is_none() { Some(first) } else { position(name, columns.iter().map(String::as_str)) }
}

/// A name without its case, or what stands between its words.
fn key(name: &str) -> String {
    name.to_lowercase().replace(|c: char| c.is_whitespace() || matches!(c, '_' | '-' | '.'), "")
}
