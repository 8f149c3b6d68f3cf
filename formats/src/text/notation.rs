//! Numbers, dates and booleans as people and spreadsheets write them, rewritten as [`super::parse`] reads them.
//!
//! Nothing here chooses between two meanings: the caller names the decimal mark, or the order of day and month.

use std::borrow::Cow;

use arrow::array::StringArray;
use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};

/// What may stand between groups of digits, besides the point or comma that is not the decimal mark.
const GROUP_MARKS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
/// As spreadsheets in other languages save them, and the answers that people type.
const TRUE_WORDS: &str =
    "wahr vrai verdadero verdadeiro vero waar sant sann sand tosi prawda pravda igaz истина ja oui sí sì sim";
const FALSE_WORDS: &str =
    "falsch faux falso onwaar falskt usann falsk epätosi fałsz nepravda hamis ложь nein nee nej non não";

pub fn boolean(text: &str) -> Option<bool> {
    let word = text.trim().to_lowercase();
    let is_among = |words: &str| words.split(' ').any(|known| known == word);
    if is_among(TRUE_WORDS) { Some(true) } else { is_among(FALSE_WORDS).then_some(false) }
}

/// A number whose decimal mark is `mark`, with a point in its place, no groups, and its sign in front.
pub fn number(text: &str, mark: char) -> Option<String> {
    let text = text.trim();
    let negative = (text.strip_prefix(['-', '−']).or_else(|| text.strip_suffix('-')))
        .or_else(|| text.strip_prefix('(')?.strip_suffix(')'));
    let unsigned = negative.unwrap_or_else(|| text.strip_prefix('+').unwrap_or(text));
    let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = mantissa.split_once(mark).unwrap_or((mantissa, ""));
    let is_grouped = !is_digits(whole);
    let is_valid = is_digits(fraction)
        && whole.len() + fraction.len() > 0
        && (!is_grouped || (exponent.is_empty() && has_groups(whole)))
        && exponent.get(1..).is_none_or(|power| power.parse::<i32>().is_ok());
    is_valid.then(|| {
        let mut plain = String::with_capacity(text.len());
        plain.extend(negative.map(|_| '-'));
        plain.extend(whole.chars().filter(char::is_ascii_digit));
        plain.extend((!fraction.is_empty()).then_some('.'));
        plain + fraction + exponent
    })
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// `12,345,678`, or India's `1,23,45,678`.
fn has_groups(whole: &str) -> bool {
    let mark = whole.chars().find(|c| !c.is_ascii_digit());
    let Some(mark) = mark.filter(|mark| matches!(mark, '.' | ',') || GROUP_MARKS.contains(mark)) else { return false };
    let groups: Vec<_> = whole.split(mark).collect();
    let [first, middle @ .., last] = &groups[..] else { return false };
    let are_of = |size: usize| (1..=size).contains(&first.len()) && middle.iter().all(|group| group.len() == size);
    groups.iter().all(|group| is_digits(group))
        && !first.starts_with('0')
        && last.len() == 3
        && (are_of(3) || (mark == ',' && are_of(2)))
}

/// What a number's notation says of its decimal mark.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    /// It is a number only with this one.
    Is(char),
    /// As in `1.234`, this character may be the decimal mark or stand between groups.
    Unclear(char),
}

/// `None` if the mark makes no difference, or it is no number.
pub fn mark_of(text: &str) -> Option<Mark> {
    let first = text.chars().find(|c| matches!(c, '.' | ','))?;
    match (number(text, '.').is_some(), number(text, ',').is_some()) {
        (true, true) => Some(Mark::Unclear(first)),
        (true, false) => Some(Mark::Is('.')),
        (false, true) => Some(Mark::Is(',')),
        (false, false) => None,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    DayFirst,
    MonthFirst,
}

/// A date in three parts, and what follows it.
#[derive(Debug, Clone, Copy)]
pub struct Date<'a> {
    /// The three parts as they stand.
    pub text: &'a str,
    pub clock: &'a str,
    parts: [&'a str; 3],
    gaps: [&'a str; 2],
}

impl<'a> Date<'a> {
    pub fn split(text: &'a str) -> Option<Self> {
        let text = text.trim();
        let take = |rest: &mut &'a str, is_wanted: fn(char) -> bool| {
            let (taken, left) = rest.split_at(rest.find(|c| !is_wanted(c)).unwrap_or(rest.len()));
            *rest = left;
            taken
        };
        let (mut rest, is_gap) = (text, |c| matches!(c, '.' | '/' | '-' | ' ' | ','));
        let first = take(&mut rest, |c| c.is_ascii_alphanumeric());
        if first.len() == 8 && is_digits(first) && matches!(&first[..2], "19" | "20") {
            return Some(Self {
                text: first,
                clock: rest,
                parts: [&first[..4], &first[4..6], &first[6..]],
                gaps: [""; 2],
            });
        }
        let gap = take(&mut rest, is_gap);
        let second = take(&mut rest, |c| c.is_ascii_alphanumeric());
        let gaps = [gap, take(&mut rest, is_gap)];
        let parts = [first, second, take(&mut rest, |c| c.is_ascii_digit())];
        let date = Self { text: &text[..text.len() - rest.len()], clock: rest, parts, gaps };
        let has_name = month_named(first).or(month_named(second)).is_some();
        (!parts.contains(&"") && (has_name || gaps[0] == gaps[1])).then_some(date)
    }

    /// The character after its first part.
    pub fn punctuation(&self) -> char {
        self.gaps[0].chars().next().unwrap_or(' ')
    }

    /// Whether the year comes last with two digits, which leaves its century open.
    pub fn has_short_year(&self) -> bool {
        self.parts[0].len() != 4 && self.parts[2].len() == 2
    }

    /// Whether day and month are both numbers, in front of the year.
    pub fn needs_order(&self) -> bool {
        self.parts[0].len() <= 2 && is_digits(self.parts[0]) && is_digits(self.parts[1])
    }

    /// The year, month and day, if the calendar has them. A year of two digits is given as it stands.
    pub fn read(&self, order: Order) -> Option<(i16, i8, i8)> {
        let [first, second, third] = self.parts;
        let (year, month, day) = match order {
            _ if first.len() == 4 && is_digits(first) => (first, second, third),
            _ if !is_digits(first) => (third, first, second),
            Order::MonthFirst if is_digits(second) => (third, first, second),
            _ => (third, second, first),
        };
        let small = |digits: &str| digits.parse::<i8>().ok().filter(|_| digits.len() <= 2);
        let year = year.parse().ok().filter(|_| matches!(year.len(), 2 | 4))?;
        let (month, day) = (month_named(month).or_else(|| small(month))?, small(day)?);
        jiff::civil::Date::new(year, month, day).is_ok().then_some((year, month, day))
    }

    /// In ISO 8601, with its time.
    pub fn iso(&self, order: Order) -> Option<String> {
        let (year, month, day) = self.read(order).filter(|_| !self.has_short_year())?;
        Some(format!("{year:04}-{month:02}-{day:02}{}", self.plain_clock()?))
    }

    /// Nothing, or a space and the time on a clock of 24 hours.
    pub fn plain_clock(&self) -> Option<String> {
        match self.clock.strip_prefix([' ', ',', 'T']) {
            Some(time) => Some(format!(" {}", clock(time).unwrap_or_else(|| time.trim().to_owned()))),
            None => self.clock.is_empty().then(String::new),
        }
    }

    /// As Java's `SimpleDateFormat` would describe it, without its time.
    pub fn pattern(&self, order: Order) -> String {
        let [first, second, _] = self.parts;
        let year = if self.has_short_year() { "yy" } else { "yyyy" };
        let month = |part: &str| match part.len() {
            _ if is_digits(part) => "MM",
            3 => "MMM",
            _ => "MMMM",
        };
        let parts = match order {
            _ if first.len() == 4 && is_digits(first) => [year, month(second), "dd"],
            _ if !is_digits(first) => [month(first), "dd", year],
            Order::MonthFirst if is_digits(second) => ["MM", "dd", year],
            _ => ["dd", month(second), year],
        };
        [parts[0], self.gaps[0], parts[1], self.gaps[1], parts[2]].concat()
    }
}

fn month_named(name: &str) -> Option<i8> {
    let is_it = |month: &&str| month.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
    MONTHS.iter().position(is_it).filter(|_| name.len() >= 3).map(|index| index as i8 + 1)
}

/// A time of day that ends in `AM`, `PM` or `UTC`, without that word.
pub fn clock(text: &str) -> Option<String> {
    let text = text.trim();
    if let Some(time) = text.strip_suffix(" UTC") {
        return Some(format!("{time}Z"));
    }
    let (time, half) = text.split_at_checked(text.len().checked_sub(2)?)?;
    let later = ["am", "pm"].iter().position(|word| word.eq_ignore_ascii_case(half))?;
    let (hour, rest) = time.trim_end().split_once(':')?;
    let hour = hour.parse::<usize>().ok().filter(|hour| (1..=12).contains(hour))?;
    Some(format!("{:02}:{rest}", hour % 12 + 12 * later))
}

/// The digits of a number in any notation, without its sign, its point and the zeros at both ends.
pub fn significant_digits(number: &str) -> String {
    let digits: String = number.chars().take_while(|c| !matches!(c, 'e' | 'E')).filter(char::is_ascii_digit).collect();
    digits.trim_matches('0').to_owned()
}

/// The number without a fraction that is all zeros.
pub fn without_zero_fraction(number: &str) -> &str {
    number
        .split_once('.')
        .filter(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'))
        .map_or(number, |(whole, _)| whole)
}

/// Whether PostgreSQL would guess at a figure of an interval, as it makes `1 day 5 hours` of `1,5 hours`. Each must have
/// a unit or be a clock, unless the whole is a number, ISO 8601, or SQL's `1-2 3 4:05:06`.
pub fn is_unclear_interval(text: &str) -> bool {
    let text = text.trim().trim_start_matches('@').trim_end_matches("ago");
    let is_number = |figure: &str| figure.replacen("- ", "-", 1).parse::<f64>().is_ok();
    if text.starts_with(['P', 'p']) || is_number(text.trim()) {
        return false;
    }
    let has_parts = |figure: &str, mark: char| {
        figure.trim_start_matches(['+', '-']).split_once(mark).is_some_and(|(first, rest)| {
            is_digits(first)
                && rest.split([mark, '.']).all(is_digits)
                && !rest.split(mark).rev().skip(1).any(|part| part.contains('.'))
        })
    };
    let mut figures = text.split(char::is_alphabetic).map(|figure| figure.trim_start_matches(", ").trim());
    let last = figures.next_back().unwrap_or_default();
    if text.contains(char::is_alphabetic) {
        return !(figures.all(|figure| figure.is_empty() || is_number(figure))
            && (last.is_empty() || has_parts(last, ':')));
    }
    let mut words: Vec<_> = last.split_whitespace().collect();
    // SQL's leading minus is for all parts, and PostgreSQL's for the first.
    let has_open_sign = last.starts_with('-') && words.iter().any(|word| !word.starts_with(['+', '-']));
    if words.pop_if(|word| has_parts(word, ':')).is_some() {
        words.pop_if(|days| days.parse::<i64>().is_ok());
    }
    words.pop_if(|word| has_parts(word, '-'));
    has_open_sign || !words.is_empty()
}

/// Floats' texts with all the digits of those that are whole and `below` a limit. The shortest ones are padded with zeros.
pub fn with_whole_digits(texts: &StringArray, from: &DataType, below: f64) -> StringArray {
    let exact = |text: &str| {
        let (float, digits): (f64, _) = match from {
            DataType::Float32 => (text.parse::<f32>().ok()?.into(), f32::MANTISSA_DIGITS),
            _ => (text.parse::<f64>().ok()?, f64::MANTISSA_DIGITS),
        };
        (f64::from(digits).exp2()..below).contains(&float.abs()).then(|| format!("{float:.0}"))
    };
    texts.iter().map(|text| text.map(|text| exact(text).map_or(Cow::Borrowed(text), Cow::Owned))).collect()
}
