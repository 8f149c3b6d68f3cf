//! Reading all the files for what their values show, and concluding from that.

use std::sync::Arc;

use jiff::tz::TimeZone;
use sqarrow_formats::text::csv::evidence::{Column, Evidence, Example, Line};
use sqarrow_formats::text::csv::questions::Questions;
use sqarrow_formats::text::{Record, Records, shorten};

use super::{Findings, Inference, Kind, Notation, Watch, header};
use crate::Result;
use crate::files::read::{Listed, Opened, TextFile, text, unreadable};

/// What programs and people write for a missing value.
const NULL_WORDS: [&str; 10] = ["null", "\\n", "na", "n/a", "#n/a", "<na>", "none", "nil", "nat", "-"];

pub struct Survey<'a> {
    inference: &'a Arc<Inference>,
    /// It has a column for each of the target's.
    pub evidence: Evidence,
    /// A record that is not in its file's encoding, and whether that is another than UTF-8.
    garbled: Option<(Example, bool)>,
    null_marker: Option<Example>,
    /// For each file that shows it, whether a backslash escapes inside quotes.
    backslash_escapes: Vec<bool>,
    unclear_backslash: Option<Example>,
    letter_escape: Option<Example>,
    has_plain_backslash: bool,
}

impl<'a> Survey<'a> {
    fn new(inference: &'a Arc<Inference>) -> Self {
        Self {
            inference,
            evidence: Evidence {
                given: inference.given,
                columns: inference.target.columns.iter().map(|_| Column::default()).collect(),
                ..Evidence::default()
            },
            garbled: None,
            null_marker: None,
            backslash_escapes: Vec::new(),
            unclear_backslash: None,
            letter_escape: None,
            has_plain_backslash: false,
        }
    }

    pub fn of_first_records(inference: &'a Arc<Inference>) -> Result<Self> {
        let mut survey = Self::new(inference);
        if let Some(first) = inference.files.iter().find(|listed| listed.bytes > 0) {
            survey.read(first, 1)?;
        }
        Ok(survey)
    }

    pub fn of_all(inference: &'a Arc<Inference>) -> Result<Self> {
        log::info!("Reading the CSV through once, to see how its values are written.");
        let mut survey = Self::new(inference);
        inference.files.iter().try_for_each(|listed| survey.read(listed, usize::MAX))?;
        Ok(survey)
    }

    fn read(&mut self, listed: &Listed, runs: usize) -> Result<()> {
        let inference = self.inference;
        let Opened::Text(bytes) = inference.runtime.block_on(Opened::open(&listed.location))? else { return Ok(()) };
        let (by_name, watch) = (!inference.target.has_flags, Watch::for_survey(inference));
        let file = TextFile::open_watched(listed, bytes, &inference.input, &TimeZone::UTC, by_name, Some(watch));
        file.and_then(|file| self.read_file(listed, file, runs)).map_err(|error| unreadable(&listed.location, error))
    }

    fn read_file(&mut self, listed: &Listed, mut file: TextFile, runs: usize) -> Result<()> {
        if file.watch.is_none() {
            return Ok(());
        }
        let names = file.header.as_ref().map_or(&[][..], |(names, _)| names);
        let fields = self.fields_of(names);
        if let Some((_, source)) = &file.header {
            self.evidence
                .columns
                .iter_mut()
                .zip(&fields)
                .for_each(|(column, field)| column.is_unseen |= field.is_none());
            self.evidence.separators.push(file.options.layout.field_terminator);
            self.check_encoding(source, &file, || line_of(listed, file.header_line));
        }
        for _ in 0..runs {
            let Some(run) = file.next_run()? else { break };
            self.observe(listed, &file, &run, &fields);
        }
        let Some(watch) = file.watch else { return Ok(()) };
        self.backslash_escapes.extend(watch.backslash_escapes);
        if let Some((line, value)) = watch.unclear_backslash.filter(|_| watch.backslash_escapes.is_none()) {
            self.unclear_backslash.get_or_insert(Example { place: line_of(listed, line), value });
        }
        Ok(())
    }

    /// For each of the target's columns, its place among the names of a header.
    fn fields_of(&self, names: &[String]) -> Vec<Option<usize>> {
        let target = &self.inference.target;
        let matched = header::match_names(names, &target.names);
        let field = |wanted: &String| {
            let by_column = || matched.iter().position(|column| column.is_some_and(|at| target.names[at] == *wanted));
            names.iter().position(|name| name == wanted).or_else(by_column)
        };
        target.columns.iter().map(|column| field(&column.field)).collect()
    }

    fn check_encoding(&mut self, bytes: &[u8], file: &TextFile, place: impl FnOnce() -> Line) {
        let is_transcoded = file.options.is_transcoded;
        let is_whole = |text: &str| !(is_transcoded && text.contains(char::REPLACEMENT_CHARACTER));
        if self.garbled.is_none() && !str::from_utf8(bytes).is_ok_and(is_whole) {
            let value = shorten(&String::from_utf8_lossy(bytes));
            self.garbled = Some((Example { place: place(), value }, is_transcoded));
        }
    }

    fn observe(&mut self, listed: &Listed, file: &TextFile, run: &Records, fields: &[Option<usize>]) {
        let (inference, options) = (self.inference, &file.options);
        let place = |record: &Record| line_of(listed, record.line);
        if let Some((record, marker)) = options.null_marker(run) {
            self.null_marker.get_or_insert_with(|| Example { place: place(record), value: marker.to_owned() });
        }
        if let Some((record, are_escapes)) = options.letter_escapes(run) {
            self.has_plain_backslash |= !are_escapes;
            self.letter_escape.get_or_insert_with(|| Example { place: place(record), value: text::show(run, record) });
        }
        let width = file.header.as_ref().map_or(0, |(names, _)| names.len());
        // DuckDB ends its lines with LF, and a program that quotes all text quotes the header too.
        let may_be_own = file.has_crlf && file.header.as_ref().is_some_and(|(_, source)| !source.starts_with(b"\""));
        for record in &run.records {
            self.check_encoding(run.source(record), file, || place(record));
            // A bad record's fields may have slipped.
            if record.problem.is_some() || text::used_fields(run, record, width, &options.layout) != width {
                continue;
            }
            for ((column, evidence), field) in
                inference.target.columns.iter().zip(&mut self.evidence.columns).zip(fields)
            {
                let (bytes, is_quoted) = field.and_then(|field| run.field(record, field)).unwrap_or_default();
                let Ok(value) = str::from_utf8(bytes) else { continue };
                let example = || Example { place: place(record), value: shorten(value.trim()) };
                match column.kind {
                    _ if value == options.layout.null_non_string => {}
                    Kind::Bytes if inference.input.escaped_bytes.is_some() => {}
                    Kind::Bytes => evidence.bytes.observe(value, is_quoted && may_be_own, example),
                    _ if NULL_WORDS.iter().any(|word| word.eq_ignore_ascii_case(value)) => {
                        evidence.null_word.get_or_insert_with(example);
                    }
                    Kind::Number(_) => evidence.numbers.observe(value, example),
                    Kind::Date => {
                        if let Some(date) = inference.open_date(value) {
                            evidence.dates.entry(date.punctuation()).or_default().observe(&date, example);
                        }
                    }
                    Kind::Boolean => self.evidence.has_letter_booleans |= matches!(value, "t" | "f"),
                    Kind::Time => {}
                }
            }
        }
    }

    /// Whether the rest of the files may change what these records mean, or add to what must be asked.
    pub fn is_in_doubt(&self) -> bool {
        let has_point = self.evidence.has_decimal_point();
        let is_open = |column: &Column| {
            !column.dates.is_empty()
                || (column.bytes.unclear.is_some() && column.bytes.is_escaped().is_none())
                || self.evidence.given.is_open(&column.numbers, has_point)
        };
        let has_bad = self.garbled.is_some() || self.evidence.columns.iter().any(|column| column.null_word.is_some());
        self.evidence.columns.iter().any(is_open)
            || self.null_marker.is_some()
            || self.unclear_backslash.is_some()
            || (self.letter_escape.is_some() && !self.has_plain_backslash)
            || (has_bad && !self.inference.target.may_skip_bad)
    }

    pub fn conclude(self) -> Result<Findings> {
        let (target, mut questions) = (&self.inference.target, Questions::default());
        let mut notations = Vec::new();
        for (column, evidence) in target.columns.iter().zip(&self.evidence.columns) {
            let is_escaped = self.evidence.has_escaped_bytes(&evidence.bytes);
            let mut notation = Notation { is_escaped: is_escaped == Some(true), ..Notation::default() };
            if let Some(example) = evidence.bytes.unclear.as_ref().filter(|_| is_escaped.is_none()) {
                questions.bytes(&column.name, example);
            }
            if let (Kind::Number(places), false) = (column.kind, evidence.is_unseen) {
                notation.decimal_mark = self.evidence.decimal_mark(&evidence.numbers, places);
                if let Some(example) = evidence.numbers.unclear().filter(|_| notation.decimal_mark.is_none()) {
                    questions.number(&column.name, example);
                }
            }
            for (&punctuation, dates) in &evidence.dates {
                match self.evidence.order(punctuation, dates) {
                    Some(order) => notation.orders.push((punctuation, order)),
                    None => questions.dates(&column.name, dates, self.evidence.shared_order(punctuation)),
                }
            }
            notations.push(notation);
        }
        let shown = self.backslash_escapes.first().filter(|first| self.backslash_escapes.iter().all(|it| it == *first));
        if let Some(example) = self.unclear_backslash.as_ref().filter(|_| shown.is_none()) {
            questions.backslash_in_quotes(example);
        }
        if let Some(example) = self.letter_escape.as_ref().filter(|_| !self.has_plain_backslash) {
            questions.letter_escapes(example);
        }
        if let Some(example) = &self.null_marker {
            questions.null_marker(example);
        }
        // These make only bad records.
        if !target.may_skip_bad || !questions.is_empty() {
            let mut words = target.columns.iter().zip(&self.evidence.columns);
            let word = words.find_map(|(column, evidence)| Some((&column.name, evidence.null_word.as_ref()?)));
            if let Some((column, example)) = word.filter(|_| self.null_marker.is_none()) {
                questions.null_word(column, example);
            }
            // It may be in a field that is left out.
            if let Some((example, is_transcoded)) = &self.garbled
                && (target.takes_all_fields || !questions.is_empty())
            {
                questions.encoding(example, *is_transcoded);
            }
        }
        questions.ask(target.has_flags)?;
        Ok(Findings { backslash_in_quotes: shown == Some(&true), notations })
    }
}

fn line_of(listed: &Listed, number: u64) -> Line {
    Line { file: listed.location.to_string(), number }
}
