//! What the values of one column show of their notation.

use sqarrow_formats::text::notation::{self, Date, Mark, Order};

/// A value and its place, for a message.
#[derive(Debug, Clone, Default)]
pub struct Example {
    /// The file and the line.
    pub place: String,
    pub value: String,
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
