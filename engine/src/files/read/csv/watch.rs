//! Following the records of one file for what its first lines could not show.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use sqarrow_formats::text::csv::markers;
use sqarrow_formats::text::{Record, RecordReader, Records, shorten};

use super::{Inference, header};
use crate::files::read::{TextOptions, text};
use crate::{Error, Result};

/// What pandas calls the index of a file that it has read and written again.
const REWRITTEN_INDEX: &str = "Unnamed: 0";

pub struct Watch {
    pub inference: Arc<Inference>,
    /// A survey notes what is unclear, and any other reader asks the survey.
    pub is_survey: bool,
    /// Whether a backslash escapes inside quotes, once that is known.
    pub(super) backslash_escapes: Option<bool>,
    /// The first record that needs to know, by its line.
    pub(super) unclear_backslash: Option<(u64, String)>,
    has_plain_backslash: bool,
    /// The fields that are left out, from the last to the first.
    unnamed: Vec<usize>,
    /// The header's line, if numbers in an unnamed first column could be meant for the table.
    counts_from: Option<u64>,
}

impl Watch {
    pub(super) fn for_survey(inference: &Arc<Inference>) -> Self {
        Self { is_survey: true, ..Self::new(inference) }
    }

    pub fn new(inference: &Arc<Inference>) -> Self {
        Self {
            inference: inference.clone(),
            is_survey: false,
            backslash_escapes: None,
            unclear_backslash: None,
            has_plain_backslash: false,
            unnamed: Vec::new(),
            counts_from: None,
        }
    }

    pub fn next_records(
        &mut self,
        reader: &mut RecordReader<impl std::io::Read>,
        options: &mut TextOptions,
    ) -> Result<Option<Records>> {
        let Some(run) = reader.next_records()? else { return Ok(None) };
        if options.has_open_escape && self.backslash_escapes.is_none() {
            self.backslash_escapes = self.find_escapes(&run, options, reader.is_at_end())?;
            if self.backslash_escapes == Some(true) {
                options.layout = options.layout.with_backslash_in_quotes();
                reader.put_back(run);
                reader.set_layout(&options.layout);
                return self.next_records(reader, options);
            }
        }
        if !self.is_survey {
            let letters = options.letter_escapes(&run);
            self.has_plain_backslash |= letters.is_some_and(|(_, are_escapes)| !are_escapes);
            // The survey finds the same, and asks about it.
            if (letters.is_some() && !self.has_plain_backslash) || options.null_marker(&run).is_some() {
                self.inference.findings()?;
            }
        }
        Ok(Some(run))
    }

    fn find_escapes(&mut self, run: &Records, options: &TextOptions, is_last: bool) -> Result<Option<bool>> {
        let affected = markers::backslash_in_quotes(run);
        if affected.is_none() && !(self.is_survey && run.text().contains(&b'"')) {
            return Ok(None);
        }
        Ok(match (markers::shows_backslash_escapes(run, &options.layout, is_last), affected) {
            (None, Some(record)) if self.is_survey => {
                self.unclear_backslash.get_or_insert_with(|| (record.line, text::show(run, record)));
                None
            }
            (None, Some(_)) => Some(self.inference.findings()?.backslash_in_quotes),
            (shown, _) => shown,
        })
    }

    /// Takes out of the header's `names` those that are empty, over row numbers or over nothing in the first records.
    pub fn leave_out_unnamed(&mut self, names: &mut Vec<String>, header_line: u64, first: &Records) {
        let target = &self.inference.target;
        let filled = header::match_names(names, &target.names);
        let is_filled = |name: &String| filled.iter().flatten().any(|&column| target.names[column] == *name);
        let is_identified = target.identities.iter().any(|columns| columns.iter().all(is_filled));
        self.counts_from = (!is_identified).then_some(header_line);
        for field in (0..names.len()).rev().filter(|_| target.takes_all_fields) {
            let name = &names[field];
            let is_unnamed = name.is_empty() || (field == 0 && name == REWRITTEN_INDEX && !target.names.contains(name));
            if is_unnamed && first.records.iter().all(|record| data_in(first, record, field, None).is_none()) {
                if field == 0 && !self.is_survey && !self.inference.has_named_index.swap(true, Relaxed) {
                    log::info!("The first column has no name, and is left out: it is empty, or numbers the rows.");
                }
                names.remove(field);
                self.unnamed.push(field);
            }
        }
    }

    pub fn remove_unnamed(&self, run: &mut Records) -> Result<()> {
        for &field in &self.unnamed {
            if let Some((line, value)) =
                run.records.iter().find_map(|it| Some((it.line, data_in(run, it, field, self.counts_from)?)))
            {
                let value = shorten(&String::from_utf8_lossy(value));
                return Err(Error::at_line(
                    line,
                    format!("field {} has no name in the header, and holds \"{value}\"", field + 1),
                    "name it, or choose the fields with [[columns]]",
                ));
            }
            run.remove_field(field);
        }
        Ok(())
    }
}

/// A field's value, unless it is empty, or a whole number in front. With a `header_line`, that must be no more than the
/// row's own number, as pandas counts from 0, or R in quotes from 1.
pub fn data_in<'a>(run: &'a Records, record: &Record, field: usize, header_line: Option<u64>) -> Option<&'a [u8]> {
    let (value, is_quoted) = run.field(record, field).filter(|_| record.problem.is_none())?;
    let value = value.trim_ascii();
    let counts_rows = |header_line: u64| {
        let number = str::from_utf8(value).ok().and_then(|digits| digits.parse::<u64>().ok());
        number.is_some_and(|number| number < record.line.saturating_sub(header_line) + u64::from(is_quoted))
    };
    let is_number = || field == 0 && value.iter().all(u8::is_ascii_digit) && header_line.is_none_or(counts_rows);
    Some(value).filter(|value| !value.is_empty() && !is_number())
}
