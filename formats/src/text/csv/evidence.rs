//! What values show of their notation, and what follows from that.

use std::collections::BTreeMap;

use crate::text::notation::{self, Date, Mark, Order};

/// A value and its place, for a message.
#[derive(Debug, Clone, Default)]
pub struct Example {
    pub place: Line,
    pub value: String,
}

/// A line of a file.
#[derive(Debug, Clone, Default)]
pub struct Line {
    pub file: String,
    pub number: u64,
}

impl std::fmt::Display for Line {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.number)
    }
}

/// The first number of each sort.
#[derive(Debug, Default)]
pub struct Numbers {
    /// One whose decimal mark can only be a point.
    pub point: Option<Example>,
    pub comma: Option<Example>,
    /// One such as `1.234`.
    pub unclear_point: Option<Example>,
    pub unclear_comma: Option<Example>,
    /// Whether an unclear one would have a fraction, unlike `1.000`.
    pub has_thousandths: bool,
}

impl Numbers {
    pub fn observe(&mut self, text: &str, example: impl FnOnce() -> Example) {
        let Some(mark) = notation::mark_of(text) else { return };
        self.has_thousandths |= matches!(mark, Mark::Unclear(_)) && !text.contains("000");
        let first = match mark {
            Mark::Is('.') => &mut self.point,
            Mark::Is(_) => &mut self.comma,
            Mark::Unclear('.') => &mut self.unclear_point,
            Mark::Unclear(_) => &mut self.unclear_comma,
        };
        first.get_or_insert_with(example);
    }

    pub fn unclear(&self) -> Option<&Example> {
        self.unclear_point.as_ref().or(self.unclear_comma.as_ref())
    }
}

/// The first date of each sort, among those with the same punctuation.
#[derive(Debug, Default)]
pub struct Dates {
    /// One that is a date only with the day first.
    pub day_first: Option<Example>,
    pub month_first: Option<Example>,
    /// One that is another date in each order.
    pub unclear: Option<Example>,
    pub short_year: Option<Example>,
}

impl Dates {
    pub fn observe(&mut self, date: &Date<'_>, example: impl Fn() -> Example) {
        let first = match (date.read(Order::DayFirst), date.read(Order::MonthFirst)) {
            (None, None) => return,
            (Some(_), None) => Some(&mut self.day_first),
            (None, Some(_)) => Some(&mut self.month_first),
            (one, other) => (one != other).then_some(&mut self.unclear),
        };
        for first in first.into_iter().chain(date.has_short_year().then_some(&mut self.short_year)) {
            first.get_or_insert_with(&example);
        }
    }

    /// The order that some show and none contradicts.
    pub fn order(&self) -> Option<Order> {
        match (&self.day_first, &self.month_first) {
            (Some(_), None) => Some(Order::DayFirst),
            (None, Some(_)) => Some(Order::MonthFirst),
            _ => None,
        }
    }
}

/// What one column's values show.
#[derive(Debug, Default)]
pub struct Column {
    pub numbers: Numbers,
    /// By their punctuation.
    pub dates: BTreeMap<char, Dates>,
    pub bytes: super::binary::Evidence,
    /// The first word such as `N/A`.
    pub null_word: Option<Example>,
    /// Whether a file has no field of its name, and may yet fill it by position.
    pub is_unseen: bool,
}

/// The marks that the user has named.
#[derive(Debug, Clone, Copy, Default)]
pub struct GivenMarks {
    pub decimal: Option<char>,
    pub thousands: Option<char>,
    pub field_terminator: Option<char>,
}

impl GivenMarks {
    /// The decimal mark that they name, or leave.
    pub fn decimal_mark(self) -> Option<char> {
        self.decimal.or(self.thousands.map(|mark| if mark == '.' { ',' } else { '.' }))
    }

    /// Whether `1.500` may be a sign that they are wrong for the file, as it is with only a decimal comma named.
    pub fn doubts_groups(self) -> bool {
        self.decimal == Some(',') && self.thousands.is_none()
    }

    /// Whether the meaning of some of these numbers depends on others.
    pub fn is_open(self, numbers: &Numbers, has_decimal_point: bool) -> bool {
        match self.decimal_mark() {
            Some(_) => self.doubts_groups() && numbers.unclear_point.is_some(),
            None => {
                numbers.comma.is_some()
                    || (numbers.unclear_comma.is_some() && numbers.point.is_none())
                    || (numbers.unclear_point.is_some() && !has_decimal_point)
            }
        }
    }
}

/// What all columns of all files show, from which each column's notation is concluded.
#[derive(Debug, Default)]
pub struct Evidence {
    pub given: GivenMarks,
    pub columns: Vec<Column>,
    /// Those of the files.
    pub separators: Vec<char>,
    /// Whether a boolean is `t` or `f`, as PostgreSQL writes it and DuckDB does not.
    pub has_letter_booleans: bool,
}

impl Evidence {
    pub fn has_decimal_point(&self) -> bool {
        self.columns.iter().any(|column| column.numbers.point.is_some())
    }

    /// A column's decimal mark: by its own numbers, then by the other columns', and last by its type and the separator.
    pub fn decimal_mark(&self, numbers: &Numbers, places: Option<i32>) -> Option<char> {
        let all = || self.columns.iter().map(|column| &column.numbers);
        let has_point = self.has_decimal_point();
        if let Some(given) = self.given.decimal_mark() {
            let has_commas = all().any(|numbers| numbers.comma.is_some() || numbers.unclear_comma.is_some());
            let is_borne_out = has_commas || (places == Some(0) && !has_point);
            return (is_borne_out || !self.given.is_open(numbers, has_point)).then_some(given);
        }
        let has_comma = all().any(|numbers| numbers.comma.is_some() && numbers.point.is_none());
        match (numbers.point.is_some(), numbers.comma.is_some()) {
            (true, false) => Some('.'),
            // A point elsewhere lets such values pass before the survey is made.
            (false, true) => (numbers.unclear_point.is_none() || !has_point).then_some(','),
            _ if numbers.unclear().is_none() => Some('.'),
            (true, true) => None,
            _ if has_point || has_comma => {
                // Another column's mark makes thousands only where this one could not hold three places.
                let other = if has_point { &numbers.unclear_comma } else { &numbers.unclear_point };
                let is_clear = has_point != has_comma && (other.is_none() || places.is_some_and(|places| places < 3));
                is_clear.then_some(if has_point { '.' } else { ',' })
            }
            _ => self.customary_mark(numbers, places),
        }
    }

    /// For numbers that are all like `1.234`. That the column could not hold the fraction is not enough to make thousands
    /// of them, since they may just be bad: the separator must also go with the other mark.
    fn customary_mark(&self, numbers: &Numbers, places: Option<i32>) -> Option<char> {
        let all_have = |wanted: &[char]| self.separators.iter().all(|separator| wanted.contains(separator));
        let cannot_hold = |most: i32| numbers.has_thousandths && places.is_some_and(|places| places <= most);
        match (numbers.unclear_point.is_some(), numbers.unclear_comma.is_some()) {
            (true, false) if cannot_hold(0) && all_have(&[';']) => Some(','),
            (true, false) if all_have(&[';']) && places.is_some_and(|places| places < 3) => None,
            (true, false) if all_have(&[',']) || self.given.field_terminator.is_some() => Some('.'),
            (false, true) if cannot_hold(2) && all_have(&[',']) => Some('.'),
            (false, true) if cannot_hold(0) && all_have(&[',', '\t', '|']) => Some('.'),
            _ => None,
        }
    }

    /// Whether a column's bytes are escaped as DuckDB does it: by its own values, and then by the other columns'.
    /// `true` and `false` show nothing, since sqarrow writes those beside hex.
    pub fn has_escaped_bytes(&self, own: &super::binary::Evidence) -> Option<bool> {
        let all = || self.columns.iter().map(|column| &column.bytes);
        let has_hex = self.has_letter_booleans || all().any(|bytes| bytes.has_hex);
        let has_escapes = all().any(|bytes| bytes.has_escapes);
        own.is_escaped().or((has_hex != has_escapes).then_some(has_escapes))
    }

    /// The order of day and month in a column's dates, if they leave no doubt.
    pub fn order(&self, punctuation: char, dates: &Dates) -> Option<Order> {
        if dates.short_year.is_some() || (dates.day_first.is_some() && dates.month_first.is_some()) {
            return None;
        }
        // No country writes the month first between points, so there another column's word is enough.
        let is_shown_elsewhere = punctuation == '.' && self.shared_order('.') == Some(Order::DayFirst);
        dates.order().or((dates.unclear.is_none() || is_shown_elsewhere).then_some(Order::DayFirst))
    }

    /// The order of all columns whose dates of this look show one.
    pub fn shared_order(&self, punctuation: char) -> Option<Order> {
        let mut orders = self.columns.iter().filter_map(|column| column.dates.get(&punctuation)?.order());
        orders.next().filter(|&first| orders.all(|order| order == first))
    }
}
