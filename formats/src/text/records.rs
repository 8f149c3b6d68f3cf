//! Cutting delimited text into records and fields.

use std::io::Read;
use std::ops::Range;

use super::{Enclose, Escaping, Layout};
use crate::{Error, Result};

/// In other programs' files, where an unclosed quote would otherwise take all the rest into memory.
const MAX_RECORD_BYTES: usize = 64 << 20;
/// In the files that sqarrow writes.
pub const MAX_WRITTEN_RECORD_BYTES: usize = 1 << 30;
const READ_BYTES: usize = 512 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Why a record's fields cannot be trusted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("a quote is opened and never closed")]
    UnclosedQuote,
    #[error("text follows a closing quote")]
    TextAfterQuote,
    #[error("a field is not enclosed, though all must be")]
    NotEnclosed,
    #[error("the input ends with an escape character")]
    DanglingEscape,
    #[error("a backslash inside quotes escapes neither a quote nor a backslash")]
    StrayEscape,
    #[error("a backslash stands before a letter or digit that no writer escapes")]
    UnknownEscape,
}

#[derive(Debug, Clone)]
pub struct Record {
    /// Where it starts, counted from 1 in the reader's input.
    pub line: u64,
    pub problem: Option<Problem>,
    fields: Range<usize>,
    source: Range<usize>,
}

impl Record {
    pub fn field_count(&self) -> usize {
        self.fields.len()
    }
}

#[derive(Clone, Copy)]
struct Field {
    start: u32,
    end: u32,
    enclosed: bool,
}

/// A run of records, with their fields unescaped.
#[derive(Default)]
pub struct Records {
    pub records: Vec<Record>,
    fields: Vec<Field>,
    values: Vec<u8>,
    source: Vec<u8>,
}

impl Records {
    /// Up to `most` records from the start of `text`, whose end is taken for that of the input.
    pub fn cut(text: &[u8], layout: &Layout, most: usize) -> Self {
        let mut run = Self::default();
        let length = Syntax::new(layout, false).records(text, true, most, &mut 1, &mut run);
        run.source = text[..length].to_vec();
        run
    }

    /// The input that the records were cut from.
    pub fn text(&self) -> &[u8] {
        &self.source
    }

    /// A run of only this record, which shares no memory with the others.
    pub fn only(&self, record: &Record) -> Self {
        let (mut fields, mut values) = (Vec::new(), Vec::new());
        for field in &self.fields[record.fields.clone()] {
            let start = values.len() as u32;
            values.extend_from_slice(&self.values[field.start as usize..field.end as usize]);
            fields.push(Field { start, end: values.len() as u32, ..*field });
        }
        let source = self.source(record).to_vec();
        let record = Record { fields: 0..fields.len(), source: 0..source.len(), ..*record };
        Self { records: vec![record], fields, values, source }
    }

    /// Takes a field out of each record that has it.
    pub fn remove_field(&mut self, index: usize) {
        for record in self.records.iter_mut().filter(|record| index < record.fields.len()) {
            self.fields[record.fields.start..][..=index].rotate_right(1);
            record.fields.start += 1;
        }
    }

    /// A field's bytes, and whether it was enclosed.
    #[inline]
    pub fn field(&self, record: &Record, index: usize) -> Option<(&[u8], bool)> {
        let field = self.fields[record.fields.clone()].get(index)?;
        Some((&self.values[field.start as usize..field.end as usize], field.enclosed))
    }

    /// The record as it stands in the input, without its terminator.
    pub fn source(&self, record: &Record) -> &[u8] {
        &self.source[record.source.clone()]
    }
}

pub struct RecordReader<R> {
    input: R,
    syntax: Syntax,
    pending: Vec<u8>,
    line: u64,
    ended: bool,
    /// Whether `pending` has yet to be searched for records.
    is_unsearched: bool,
    max_record_bytes: usize,
}

impl<R: Read> RecordReader<R> {
    /// Unless `exact_lines`, a `\n` terminator may have a `\r` before it.
    pub fn new(input: R, layout: &Layout, exact_lines: bool) -> Self {
        let syntax = Syntax::new(layout, exact_lines);
        Self {
            input,
            syntax,
            pending: Vec::new(),
            line: 1,
            ended: false,
            is_unsearched: false,
            max_record_bytes: MAX_RECORD_BYTES,
        }
    }

    pub fn with_max_record_bytes(self, max_record_bytes: usize) -> Self {
        Self { max_record_bytes, ..self }
    }

    /// The start of what is left, which stays to be read.
    pub fn peek(&mut self) -> Result<&[u8]> {
        if self.pending.len() < READ_BYTES / 2 {
            self.read_more()?;
        }
        self.is_unsearched = true;
        Ok(&self.pending)
    }

    /// For the records that follow.
    pub fn set_layout(&mut self, layout: &Layout) {
        self.syntax = Syntax::new(layout, self.syntax.exact_lines);
    }

    /// Takes back the last run, to cut it again.
    pub fn put_back(&mut self, mut run: Records) {
        self.line = run.records.first().map_or(self.line, |first| first.line);
        run.source.append(&mut self.pending);
        (self.pending, self.is_unsearched) = (run.source, true);
    }

    pub fn is_at_end(&self) -> bool {
        self.ended && self.pending.is_empty()
    }

    /// Passes over lines, whatever quotes they hold.
    pub fn skip_lines(&mut self, count: u64) -> Result<()> {
        while self.line <= count && !self.is_at_end() {
            let end = (0..self.pending.len()).find_map(|at| Some(at + self.syntax.terminator_at(&self.pending[at..])?));
            match end.filter(|&end| end < self.pending.len() || self.ended) {
                Some(end) => {
                    self.pending.drain(..end);
                    self.line += 1;
                }
                None if self.ended => self.pending.clear(),
                None => self.read_more()?,
            }
        }
        Ok(())
    }

    pub fn next_records(&mut self) -> Result<Option<Records>> {
        let mut run = Records::default();
        while run.records.is_empty() && !self.is_at_end() {
            if !std::mem::take(&mut self.is_unsearched) {
                self.read_more()?;
            }
            run.values.reserve(self.pending.len());
            let start = self.syntax.records(&self.pending, self.ended, usize::MAX, &mut self.line, &mut run);
            if start > 0 {
                let rest = self.pending.split_off(start);
                run.source = std::mem::replace(&mut self.pending, rest);
            }
        }
        Ok(Some(run).filter(|run| !run.records.is_empty()))
    }

    fn read_more(&mut self) -> Result<()> {
        let limit = self.max_record_bytes;
        if self.pending.len() > limit {
            let cause = format!(
                "a record is longer than {} MiB, which an unclosed quote or a wrong line terminator can cause",
                limit >> 20
            );
            return Err(Error::at_line(self.line, cause, "check the quotes and the terminators there"));
        }
        // Doubling keeps the time linear, though a long record is parsed again after each read.
        let wanted = self.pending.len().min(limit - self.pending.len()).max(READ_BYTES);
        let at_start = self.line == 1 && self.pending.is_empty();
        self.pending.reserve(wanted);
        self.ended = self.ended || self.input.by_ref().take(wanted as u64).read_to_end(&mut self.pending)? < wanted;
        if at_start && !self.syntax.exact_lines && self.pending.starts_with(BYTE_ORDER_MARK) {
            self.pending.drain(..BYTE_ORDER_MARK.len());
        }
        Ok(())
    }
}

struct Syntax {
    /// Whether two enclosers in an enclosed field stand for one. With no escape, they can mean nothing else.
    doubles_quotes: bool,
    exact_lines: bool,
    between: Vec<u8>,
    terminators: Vec<Vec<u8>>,
    /// Empty if there is none, as is `escape`.
    encloser: Vec<u8>,
    escape: Vec<u8>,
    must_enclose: bool,
    /// Hive's, which is known before escapes are undone. Any other field then counts as enclosed.
    bare_null: Option<Vec<u8>>,
    escaped_line_breaks: bool,
    escaping: Escaping,
    spaced: bool,
    starts_a_mark: [bool; 256],
}

struct Cut {
    length: usize,
    terminator: usize,
    inner_lines: u64,
    problem: Option<Problem>,
}

impl Syntax {
    fn new(layout: &Layout, exact_lines: bool) -> Self {
        let bytes = |character: Option<char>| character.map(String::from).unwrap_or_default().into_bytes();
        let terminators: Vec<Vec<u8>> = match layout.line_terminator {
            '\n' if layout.csv => vec![b"\r\n".into(), b"\n".into(), b"\r".into()],
            '\n' if !exact_lines => vec![b"\r\n".into(), b"\n".into()],
            other => vec![bytes(Some(other))],
        };
        let (between, escape) = (bytes(Some(layout.field_terminator)), bytes(layout.escape));
        let encloser = bytes(layout.enclose.map(Enclose::character));
        let mut starts_a_mark = [false; 256];
        for first in terminators.iter().chain([&between, &escape, &encloser]).filter_map(|mark| mark.first()) {
            starts_a_mark[usize::from(*first)] = true;
        }
        let must_enclose = matches!(layout.enclose, Some(Enclose::Always(_)));
        let bare_null = layout.hive.then(|| layout.null_string.clone().into_bytes());
        let escaped_line_breaks = layout.escaped_line_breaks;
        Self {
            doubles_quotes: (layout.doubles_quotes() || layout.escape.is_none())
                && layout.escaping != Escaping::InsideQuotes,
            escaping: layout.escaping,
            spaced: layout.spaced,
            exact_lines,
            between,
            terminators,
            encloser,
            escape,
            must_enclose,
            bare_null,
            escaped_line_breaks,
            starts_a_mark,
        }
    }

    #[inline]
    fn terminator_at(&self, input: &[u8]) -> Option<usize> {
        self.terminators.iter().find(|mark| is_at(mark, input)).map(Vec::len)
    }

    /// Adds up to `most` whole records from the front of `input`, and returns their length.
    fn records(&self, input: &[u8], is_all: bool, most: usize, line: &mut u64, run: &mut Records) -> usize {
        let mut start = 0;
        while start < input.len() && run.records.len() < most {
            let (fields, values) = (run.fields.len(), run.values.len());
            let Some(cut) = self.record(&input[start..], is_all, run) else {
                run.fields.truncate(fields);
                run.values.truncate(values);
                break;
            };
            let (fields, source) = (fields..run.fields.len(), start..start + cut.length);
            run.records.push(Record { line: *line, problem: cut.problem, fields, source });
            *line += 1 + cut.inner_lines;
            start += cut.length + cut.terminator;
        }
        start
    }

    /// The character that a letter stands for after the escape.
    fn unescaped(&self, letter: u8) -> Option<u8> {
        let has_all = self.escaping == Escaping::Letters;
        match letter {
            b'n' if has_all || self.escaped_line_breaks => Some(b'\n'),
            b'r' if has_all || self.escaped_line_breaks => Some(b'\r'),
            b't' if has_all => Some(b'\t'),
            b'b' if has_all => Some(8),
            b'v' if has_all => Some(11),
            b'f' if has_all => Some(12),
            b'0' if has_all => Some(0),
            _ => None,
        }
    }

    /// Adds the fields of the record at the front of `input`. `None` if more input could change them.
    fn record(&self, input: &[u8], is_all: bool, run: &mut Records) -> Option<Cut> {
        /// Enough to see two marks whole.
        const LOOKAHEAD: usize = 8;
        let (mut at, mut inner_lines, mut problem) = (0, 0, None);
        loop {
            let (start, field_at) = (run.values.len() as u32, at);
            let enclosed = is_at(&self.encloser, &input[at..]);
            let mut open = enclosed;
            at += if enclosed { self.encloser.len() } else { 0 };
            let terminator = loop {
                let plain = input[at..].iter().take_while(|&&byte| !self.starts_a_mark[usize::from(byte)]).count();
                run.values.extend_from_slice(&input[at..at + plain]);
                at += plain;
                let rest = &input[at..];
                if rest.len() < LOOKAHEAD && !is_all {
                    return None;
                }
                if enclosed && !open && plain > 0 {
                    problem = problem.or(Some(Problem::TextAfterQuote));
                }
                if rest.is_empty() {
                    problem = problem.or(open.then_some(Problem::UnclosedQuote));
                    break Some(0);
                } else if !open && is_at(&self.between, rest) {
                    break None;
                } else if let Some(length) = self.terminator_at(rest).filter(|_| !open) {
                    break Some(length);
                }
                // Whatever is not consumed as a mark below is one byte of the value.
                if is_at(&self.escape, rest)
                    && (open || self.escaping != Escaping::InsideQuotes)
                    && (self.escape != self.encloser || is_at(&self.escape, &rest[self.escape.len()..]))
                {
                    at += self.escape.len();
                    if let Some(byte) = input.get(at).and_then(|&letter| self.unescaped(letter)) {
                        run.values.push(byte);
                        at += 1;
                        continue;
                    }
                    let needs_escape =
                        |&byte: &u8| self.starts_a_mark[usize::from(byte)] && !is_at(&self.between, &[byte]);
                    if self.escaping == Escaping::InsideQuotes && !input.get(at).is_some_and(needs_escape) {
                        problem = problem.or(Some(Problem::StrayEscape));
                    }
                    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() && *byte != b'N';
                    if self.escaping == Escaping::Letters && input.get(at).is_some_and(is_plain) {
                        problem = problem.or(Some(Problem::UnknownEscape));
                    }
                } else if open && is_at(&self.encloser, rest) {
                    at += self.encloser.len();
                    if !(self.doubles_quotes && is_at(&self.encloser, &input[at..])) {
                        open = false;
                        continue;
                    }
                } else if enclosed && !open {
                    problem = problem.or(Some(Problem::TextAfterQuote));
                }
                match input.get(at) {
                    Some(&byte) => run.values.push(byte),
                    None => problem = problem.or(Some(Problem::DanglingEscape)),
                }
                inner_lines +=
                    u64::from(self.terminator_at(&input[at..]).is_some() && !input[at..].starts_with(b"\r\n"));
                at = (at + 1).min(input.len());
            };
            let is_bare_null = self.bare_null.as_ref().map(|null| input[field_at..at] == null[..]);
            if is_bare_null == Some(true) || (self.escaping == Escaping::Letters && input[field_at..at] == *b"\\N") {
                run.values.truncate(start as usize);
                run.values.extend_from_slice(&input[field_at..at]);
            }
            let (end, enclosed) = (run.values.len() as u32, enclosed || is_bare_null == Some(false));
            if self.must_enclose && !enclosed && end > start {
                problem = problem.or(Some(Problem::NotEnclosed));
            }
            run.fields.push(Field { start, end, enclosed });
            match terminator {
                Some(terminator) => return Some(Cut { length: at, terminator, inner_lines, problem }),
                None => at += self.between.len(),
            }
            at += usize::from(self.spaced && input.get(at) == Some(&b' '));
        }
    }
}

#[inline]
fn is_at(mark: &[u8], input: &[u8]) -> bool {
    match mark {
        [] => false,
        [byte] => input.first() == Some(byte),
        _ => input.starts_with(mark),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, RecordBatch, StringArray};

    use super::*;
    use crate::text::Writer;
    use crate::{Codec, Encoder, Losses};

    fn read(text: &[u8], layout: &Layout) -> Vec<(u64, Option<Problem>, Vec<String>)> {
        let mut reader = RecordReader::new(text, layout, true);
        let mut all = Vec::new();
        while let Some(run) = reader.next_records().unwrap() {
            for record in &run.records {
                let field = |index| String::from_utf8(run.field(record, index).unwrap().0.to_vec()).unwrap();
                all.push((record.line, record.problem, (0..record.field_count()).map(field).collect()));
            }
        }
        all
    }

    #[test]
    fn a_faulty_record_is_marked_and_the_next_is_read() {
        let records = read(b"\"a\r\nb\",\"c\"\"\"\r\n\"d\"e,f\n\"g", &Layout::csv());
        assert_eq!(records[0], (1, None, vec!["a\r\nb".into(), "c\"".into()]));
        assert_eq!((records[1].0, records[1].1), (3, Some(Problem::TextAfterQuote)));
        assert_eq!((records[2].0, records[2].1), (4, Some(Problem::UnclosedQuote)));
    }

    #[test]
    fn protected_values_read_back_whatever_they_hold() {
        let escaped = |enclose| Layout { escape: Some('\\'), enclose, field_terminator: '§', ..Layout::default() };
        let layouts = [
            Layout::csv(),
            Layout::lossless(),
            escaped(None),
            escaped(Some(Enclose::Always('"'))),
            escaped(Some(Enclose::WhenNeeded('"'))),
        ];
        let mut random = fastrand::Rng::with_seed(13);
        let alphabet = ['a', ',', '§', '¨', '"', '\\', '\n', '\r', 'é'];
        for layout in layouts {
            let mut value = || (0..random.usize(..9)).map(|_| alphabet[random.usize(..9)]).collect::<String>();
            let rows: Vec<_> = (0..60_000).map(|_| vec![value(), value()]).collect();
            let column =
                |index: usize| Arc::new(StringArray::from_iter_values(rows.iter().map(|row| &row[index]))) as ArrayRef;
            let batch = RecordBatch::try_from_iter([("a", column(0)), ("b", column(1))]).unwrap();
            let zone = jiff::tz::TimeZone::UTC;
            let mut writer = Writer::new(&batch.schema(), vec![true; 2], layout.clone(), zone, Codec::None).unwrap();
            let text = writer.write(&batch, &mut Losses::default()).unwrap().concat();
            let records = read(&text, &layout).into_iter().skip(layout.csv.into());
            assert!(records.map(|(_, problem, fields)| (problem, fields)).eq(rows.into_iter().map(|row| (None, row))));
        }
    }
}
