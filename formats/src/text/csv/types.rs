//! Finding the types of CSV's columns from all their values, in memory that does not grow with the rows.
//!
//! A column stays text unless every value has one meaning, and keeps it in the type.

use std::collections::HashMap;

use arrow::array::StringArray;
use arrow::datatypes::DataType;

use super::evidence::{self, Evidence, Example, GivenMarks};
use crate::text::infer::{Common, NumberRange, moment_type};
use crate::text::notation::{self, Date, Order};
use crate::text::parse::Parsing;

const MARKS: [char; 2] = ['.', ','];
const ORDERS: [Order; 2] = [Order::DayFirst, Order::MonthFirst];

/// A column's type, and the notation of its values.
#[derive(Debug, Clone)]
pub struct ColumnType {
    pub data_type: DataType,
    notation: Notation,
}

#[derive(Debug, Clone, Copy)]
enum Notation {
    Plain,
    DecimalMark(char),
    Date(Order),
}

impl ColumnType {
    /// The values as the parser reads them, with a decimal point. What is no value stays as it is.
    pub fn normalise(&self, texts: StringArray) -> StringArray {
        let each = |plain: &dyn Fn(&str) -> Option<String>| {
            texts.iter().map(|text| text.map(|text| plain(text).unwrap_or_else(|| text.to_owned()))).collect()
        };
        match self.notation {
            Notation::Plain => texts,
            Notation::DecimalMark(mark) => each(&|text| notation::number(text, mark)),
            Notation::Date(order) => each(&|text| Date::split(text)?.iso(order)),
        }
    }
}

pub struct TypeInference {
    evidence: Evidence,
    /// Has the user's formats of dates.
    parsing: Parsing,
    places: HashMap<String, usize>,
    /// One for each column of the `evidence`.
    candidates: Vec<Candidates>,
}

/// The readings that a column's values have all had so far.
struct Candidates {
    /// As booleans, or as dates in ISO 8601 or the user's formats.
    plain: Common,
    /// For each of the `MARKS`.
    numbers: [Option<Numbers>; 2],
    /// For each of the `ORDERS`.
    dates: [Common; 2],
}

#[derive(Clone, Copy, Default)]
struct Numbers {
    range: NumberRange,
    has_groups: bool,
    /// One is like `12E3`.
    has_bare_exponent: bool,
    /// One has a decimal mark or a sign.
    has_symbol: bool,
}

impl Numbers {
    /// `None` once a value is no number. Telephone numbers and codes may look like `+49`, `(5)` or `12-`.
    fn with(mut self, text: &str, mark: char) -> Option<Self> {
        let is_usual = text.starts_with(|c: char| c.is_ascii_digit() || c == '-' || c == mark)
            && text.ends_with(|c: char| c.is_ascii_digit());
        let plain = is_usual.then(|| notation::number(text, mark))??;
        self.has_groups |= plain.len() != text.len();
        let is_bare = text.bytes().all(|byte| byte.is_ascii_alphanumeric());
        self.has_bare_exponent |= is_bare && text.contains(['e', 'E']);
        self.has_symbol |= !is_bare;
        self.range.observe(&plain);
        Some(self)
    }
}

impl TypeInference {
    pub fn new(given: GivenMarks, date_formats: Vec<String>) -> Self {
        Self {
            evidence: Evidence { given, ..Evidence::default() },
            parsing: Parsing { date_formats, ..Parsing::default() },
            places: HashMap::new(),
            candidates: Vec::new(),
        }
    }

    pub fn observe_separator(&mut self, separator: char) {
        self.evidence.separators.push(separator);
    }

    /// An empty value is NULL in any type but text, and shows nothing.
    pub fn observe<'a>(&mut self, name: &str, values: impl Iterator<Item = &'a str>) {
        let place = *self.places.entry(name.to_owned()).or_insert(self.candidates.len());
        if place == self.candidates.len() {
            let numbers = [Some(Numbers::default()); 2];
            self.candidates.push(Candidates { plain: Common::Unseen, numbers, dates: Default::default() });
            self.evidence.columns.push(evidence::Column::default());
        }
        let (candidates, evidence) = (&mut self.candidates[place], &mut self.evidence.columns[place]);
        for text in values.filter(|text| !text.is_empty()) {
            let is_boolean = || ["true", "false"].iter().any(|word| word.eq_ignore_ascii_case(text));
            candidates
                .plain
                .observe(|| is_boolean().then_some(DataType::Boolean).or_else(|| moment_type(text, &self.parsing)));
            candidates.numbers = [0, 1].map(|at| candidates.numbers[at]?.with(text, MARKS[at]));
            if candidates.numbers.iter().any(Option::is_some) {
                evidence.numbers.observe(text, Example::default);
            }
            if candidates.dates.iter().all(|dates| *dates == Common::Mixed) {
                continue;
            }
            // Eight digits are a number, and a date that starts as ISO 8601 does is judged as such.
            let is_local = |date: &Date<'_>| {
                text.trim() == text && !date.text.bytes().all(|byte| byte.is_ascii_digit()) && text.find('-') != Some(4)
            };
            let date = Date::split(text).filter(is_local);
            if let Some(date) = date.filter(Date::needs_order) {
                evidence.dates.entry(date.punctuation()).or_default().observe(&date, Example::default);
            }
            for (dates, order) in candidates.dates.iter_mut().zip(ORDERS) {
                dates.observe(|| moment_type(&date?.iso(order)?, &self.parsing));
            }
        }
    }

    /// The columns that have had nothing but NULL.
    pub fn empty_columns(&self) -> Vec<String> {
        let is_empty = |(_, place): &(&String, &usize)| self.candidates[**place].plain == Common::Unseen;
        self.places.iter().filter(is_empty).map(|(name, _)| name.clone()).collect()
    }

    /// The columns that are not text, by their names.
    pub fn finish(mut self) -> HashMap<String, ColumnType> {
        // Only columns of numbers, or of dates, have a say in how the others are read.
        for place in 0..self.candidates.len() {
            if MARKS.iter().all(|&mark| self.number_type(place, mark).is_none()) {
                self.evidence.columns[place].numbers = Default::default();
            }
            if self.candidates[place].dates.iter().all(|dates| dates.data_type().is_none()) {
                self.evidence.columns[place].dates.clear();
            }
        }
        self.places.iter().filter_map(|(name, &place)| Some((name.clone(), self.column_type(place)?))).collect()
    }

    fn column_type(&self, place: usize) -> Option<ColumnType> {
        let (candidates, evidence) = (&self.candidates[place], &self.evidence.columns[place]);
        if candidates.plain != Common::Mixed {
            return Some(ColumnType { data_type: candidates.plain.data_type()?, notation: Notation::Plain });
        }
        if candidates.numbers.iter().any(Option::is_some) {
            return self.number_type(place, self.evidence.decimal_mark(&evidence.numbers, None)?);
        }
        let order = match Vec::from_iter(&evidence.dates)[..] {
            [] => Order::DayFirst,
            [(&punctuation, dates)] => self.evidence.order(punctuation, dates)?,
            _ => return None,
        };
        let data_type = candidates.dates[usize::from(order == ORDERS[1])].data_type()?;
        Some(ColumnType { data_type, notation: Notation::Date(order) })
    }

    fn number_type(&self, place: usize, mark: char) -> Option<ColumnType> {
        let Numbers { range, has_groups, has_bare_exponent, has_symbol } =
            self.candidates[place].numbers[usize::from(mark == MARKS[1])]?;
        let given = self.evidence.given;
        // With no fraction, `192.168.100.200` may be an address, and `12E3` a code. Between commas, `"1,2"` may be a list.
        let may_be_code =
            (has_groups && !range.has_fraction() && given.thousands.is_none()) || (has_bare_exponent && !has_symbol);
        let may_be_list = mark == ',' && given.decimal_mark().is_none() && self.evidence.separators.contains(&',');
        let notation = if mark == '.' && !has_groups { Notation::Plain } else { Notation::DecimalMark(mark) };
        Some(ColumnType { data_type: range.data_type().filter(|_| !may_be_code && !may_be_list)?, notation })
    }
}
