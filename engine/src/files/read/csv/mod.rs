//! CSV as people save it: working out how files are written, where they have one meaning.
//!
//! A file's first lines give its [header and separator](header). Whether `1.234` is a thousand, or `01/02/2024` in
//! January, may show only in the last file. So values are taken as they come while they can mean one thing, and the first
//! that could mean two starts a [survey] of all files. Its findings depend on nothing but the files, the columns and the
//! flags, so a resumed run, a validation and a worker all come to the same.

mod survey;
mod watch;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use arrow::array::StringArray;
use serde::{Deserialize, Serialize};
use sqarrow_formats::text::csv::binary;
use sqarrow_formats::text::csv::evidence::{GivenMarks, Numbers};
use sqarrow_formats::text::notation::{self, Date, Mark, Order, without_zero_fraction};
use sqarrow_formats::text::parse::Parsing;
use tokio::runtime::Handle;

pub use sqarrow_formats::text::csv::header;
pub use sqarrow_formats::text::csv::questions::on_date;
pub use watch::{Watch, data_in};

use super::Listed;
use crate::runtime::cpu::blocking;
use crate::{Error, Result, TextInput};
use survey::Survey;

/// What a column holds, of the things that have more than one notation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// With the decimal places that it keeps, if they are limited.
    Number(Option<i32>),
    /// Perhaps with a time.
    Date,
    Time,
    Boolean,
    Bytes,
}

#[derive(Debug, Clone)]
pub struct Column {
    pub name: String,
    /// The name of the field that fills it.
    pub field: String,
    pub kind: Kind,
}

/// What is known of where the rows go.
#[derive(Debug, Clone, Default)]
pub struct Target {
    /// Those of all its columns, by which a header is known.
    pub names: Vec<String>,
    /// Those of its columns that take no NULL.
    pub not_null: Vec<String>,
    /// The sets of its columns that tell rows apart. A file that fills one needs its unnamed index for nothing.
    pub identities: Vec<Vec<String>>,
    pub columns: Vec<Column>,
    /// The columns of numbers that a transform fills with strings of its own making, whose notation is not known.
    pub computed: Vec<String>,
    /// Whether those may come from a lookup that has points between thousands.
    pub lookups_may_group: bool,
    /// Whether the user has flags with which to describe the files.
    pub has_flags: bool,
    /// Whether every field must find a column. One with no name and no data is then left out.
    pub takes_all_fields: bool,
    /// Whether a bad value may be set aside or filtered out, so that it need not stop the run.
    pub may_skip_bad: bool,
}

/// What all the files' values show.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Findings {
    /// Whether a backslash escapes inside quotes, in a file that does not show it by itself.
    pub backslash_in_quotes: bool,
    /// One for each of the target's `columns`.
    notations: Vec<Notation>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Notation {
    decimal_mark: Option<char>,
    /// By the punctuation of the dates.
    orders: Vec<(char, Order)>,
    /// Whether bytes are written as DuckDB writes them.
    is_escaped: bool,
}

/// The reading of one set of files.
pub struct Inference {
    pub files: Vec<Listed>,
    pub target: Target,
    input: TextInput,
    given: GivenMarks,
    /// The user's notations.
    parsing: Parsing,
    findings: OnceLock<Result<Findings>>,
    /// Whether a number has had a point that can only be a decimal one.
    has_decimal_point: AtomicBool,
    /// Whether the first file has semicolons, which go with points between thousands.
    has_semicolons: AtomicBool,
    /// Whether the log has said that the first column is left out.
    pub has_named_index: AtomicBool,
    runtime: Handle,
}

impl Inference {
    /// `findings` are those of another process, if it has made the survey.
    pub fn new(files: Vec<Listed>, input: TextInput, target: Target, findings: Option<Findings>) -> Arc<Self> {
        let parsing = Parsing {
            date_formats: input.date_formats.clone(),
            decimal_separator: input.decimal_separator.unwrap_or('.'),
            ..Parsing::default()
        };
        let findings = findings.map_or_else(OnceLock::new, |findings| OnceLock::from(Ok(findings)));
        let (has_decimal_point, runtime) = (AtomicBool::new(false), Handle::current());
        Arc::new(Self {
            files,
            target,
            given: input.given_marks(),
            input,
            parsing,
            findings,
            has_decimal_point,
            has_semicolons: false.into(),
            has_named_index: false.into(),
            runtime,
        })
    }

    /// Makes the survey before a row moves, if the first records call for one.
    pub async fn look_ahead(self: &Arc<Self>) -> Result<()> {
        let this = self.clone();
        blocking(move || {
            let sample = Survey::of_first_records(&this)?;
            this.has_decimal_point.store(sample.evidence.has_decimal_point(), Relaxed);
            this.has_semicolons.store(sample.evidence.separators.contains(&';'), Relaxed);
            if sample.is_in_doubt() {
                this.findings()?;
            }
            Ok(())
        })
        .await
    }

    /// The first call reads all files, and others wait for it.
    pub fn findings(self: &Arc<Self>) -> Result<&Findings> {
        self.findings.get_or_init(|| Survey::of_all(self)?.conclude()).as_ref().map_err(Clone::clone)
    }

    pub fn findings_so_far(&self) -> Option<&Findings> {
        self.findings.get()?.as_ref().ok()
    }

    pub fn covers(&self, column: &str) -> bool {
        self.target.columns.iter().any(|known| known.name == column)
    }

    /// The values for a column of the target in the notation that the parser reads, or `None` if they have that already.
    /// What is no value in the column's notation stays as it is. It may block.
    pub fn rewrite(self: &Arc<Self>, column: &str, texts: &StringArray) -> Result<Option<StringArray>> {
        let Some(index) = self.target.columns.iter().position(|known| known.name == column) else {
            return self.check_computed(column, texts).map(|()| None);
        };
        let each = |rewrite: &dyn Fn(&str) -> Option<String>| {
            Some(texts.iter().map(|text| text.map(|text| rewrite(text).unwrap_or_else(|| text.to_owned()))).collect())
        };
        let mut values = texts.iter().flatten();
        Ok(match self.target.columns[index].kind {
            // The parser takes `3.000` for a sign of thousands, which a flag has ruled out.
            Kind::Number(Some(0))
                if let Some(mark) = self.given.decimal_mark()
                    && values
                        .clone()
                        .any(|text| text.strip_suffix("000").is_some_and(|whole| whole.ends_with(mark))) =>
            {
                let mark = self.decimal_mark(index, texts)?.unwrap_or(mark);
                let own = self.parsing.decimal_separator.to_string();
                each(&|text| Some(without_zero_fraction(&notation::number(text, mark)?).replace('.', &own)))
            }
            Kind::Number(_) => self.decimal_mark(index, texts)?.and_then(|mark| {
                let own = self.parsing.decimal_separator.to_string();
                each(&|text| Some(notation::number(text, mark)?.replace('.', &own)))
            }),
            Kind::Date if !values.clone().all(is_iso) => {
                let orders = match values.any(|text| self.open_date(text).is_some()) {
                    true => &self.findings()?.notations[index].orders[..],
                    false => &[],
                };
                each(&|text| self.plain_date(text, orders))
            }
            Kind::Time if values.any(|text| text.ends_with(['M', 'm'])) => each(&notation::clock),
            Kind::Boolean
                if !values.all(|text| {
                    text.len() <= 1 || ["true", "false", "yes", "no"].iter().any(|word| word.eq_ignore_ascii_case(text))
                }) =>
            {
                each(&|text| Some(notation::boolean(text)?.to_string()))
            }
            Kind::Bytes if let Some(is_escaped) = self.input.escaped_bytes => {
                is_escaped.then(|| each(&binary::escaped_as_hex)).flatten()
            }
            Kind::Bytes => {
                let mut notations = values.map(binary::Notation::of).filter(|&it| it != binary::Notation::Either);
                let is_open = notations.clone().next().is_some() && !notations.any(|it| it == binary::Notation::Hex);
                match is_open && self.findings()?.notations[index].is_escaped {
                    true => each(&binary::escaped_as_hex),
                    false => None,
                }
            }
            _ => None,
        })
    }

    /// Refuses a transform's string such as `1.500`, where the files may have points between thousands.
    fn check_computed(&self, column: &str, texts: &StringArray) -> Result<()> {
        let may_group = self.target.lookups_may_group
            || match self.given.decimal_mark() {
                Some(mark) => mark == ',',
                None => self.has_semicolons.load(Relaxed),
            };
        let mut values =
            texts.iter().flatten().take_while(|_| may_group && self.target.computed.iter().any(|it| it == column));
        match values.find(|text| notation::mark_of(text) == Some(Mark::Unclear('.'))) {
            Some(text) => Err(Error::data(
                format!(
                    "column `{column}`: the transform gives the string {text:?}, whose point may stand between thousands"
                ),
                "have it give a number, as with CAST(replace(replace(x, '.', ''), ',', '.') AS DECIMAL(18, 4)), or of \
                 replace(x, ',', '') if the point starts a fraction",
            )),
            None => Ok(()),
        }
    }

    /// `None` if the parser reads these numbers rightly as they are.
    fn decimal_mark(self: &Arc<Self>, column: usize, texts: &StringArray) -> Result<Option<char>> {
        let own = self.parsing.decimal_separator;
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() | (byte == b'-') | (byte == b'+') | (byte == own as u8);
        // No branch for each byte, since every number of every file passes here.
        let is_bare = texts.value_data().iter().fold(true, |all, &byte| all & is_plain(byte))
            && !texts.iter().flatten().any(|text| text.ends_with('-'));
        let found = self.findings_so_far().and_then(|findings| findings.notations[column].decimal_mark);
        let known = self.given.decimal_mark().or(found);
        if is_bare && known.or(self.has_decimal_point.load(Relaxed).then_some('.')) == Some(own) {
            return Ok(None);
        }
        if is_bare && !texts.value_data().contains(&(own as u8)) {
            return Ok(None);
        }
        if let Some(mark) = found.or(known.filter(|_| !self.given.doubts_groups())) {
            return Ok(Some(mark));
        }
        let mut numbers = Numbers::default();
        texts.iter().flatten().for_each(|text| numbers.observe(text, Default::default));
        self.has_decimal_point.fetch_or(numbers.point.is_some(), Relaxed);
        match self.given.is_open(&numbers, numbers.point.is_some()) {
            true => Ok(self.findings()?.notations[column].decimal_mark),
            false => Ok(known.or(Some('.'))),
        }
    }

    /// A date that the user's formats leave to be worked out.
    fn unformatted_date<'a>(&self, text: &'a str) -> Option<Date<'a>> {
        let date = Date::split(text)?;
        // One that a format of the same look does not read is a bad value, and never has another order than the rest.
        let is_alike = |format: &String| {
            format.starts_with("%Y-%d") || (!format.contains(['b', 'B']) && format.contains(date.punctuation()))
        };
        let has_name = date.text.contains(|c: char| c.is_ascii_alphabetic());
        let is_covered = !has_name && self.parsing.date_formats.iter().any(is_alike);
        (!is_covered && !self.parsing.has_format_for(text.trim()) && !self.parsing.has_format_for(date.text))
            .then_some(date)
    }

    /// A date whose order or century is open.
    fn open_date<'a>(&self, text: &'a str) -> Option<Date<'a>> {
        Some(text)
            .filter(|text| !is_iso(text))
            .and_then(|text| self.unformatted_date(text))
            .filter(|date| date.needs_order() || date.has_short_year())
    }

    fn plain_date(&self, text: &str, orders: &[(char, Order)]) -> Option<String> {
        let Some(date) = self.unformatted_date(text) else {
            let date = Date::split(text).filter(|_| !self.parsing.has_format_for(text.trim()))?;
            return Some(format!("{}{}", date.text, date.plain_clock()?));
        };
        let order = orders.iter().find(|(punctuation, _)| *punctuation == date.punctuation());
        date.iso(order.map(|(_, order)| *order).or((!date.needs_order()).then_some(Order::DayFirst))?)
    }
}

fn is_iso(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0'..=b'9', _, _, b'0'..=b'9', b'-', b'0'..=b'9', .., b'0'..=b'9' | b'Z'])
}
