//! What only the user can say about the files, as one error.

use super::evidence::{Dates, Example, Line};
use crate::text::fields::{on_encoding, on_null_word};
use crate::text::notation::{self, Date, Order};
use crate::{Error, Result};

/// Each is a place, a cause that names it, and a remedy.
#[derive(Default)]
pub struct Questions(Vec<(Line, String, String)>);

impl Questions {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Fails if there are any. Without flags the remedies are of no use.
    pub fn ask(self, has_flags: bool) -> Result<()> {
        let (causes, mut remedies): (Vec<_>, Vec<_>) =
            self.0.into_iter().map(|(_, cause, remedy)| (cause, remedy)).unzip();
        let mut said = std::collections::HashSet::new();
        remedies.retain(|remedy| said.insert(remedy.clone()));
        let help = match has_flags {
            true => remedies.join(";\n      and "),
            false => {
                "save the file as Parquet, or as UTF-8 with commas, doubled quotes and empty fields for NULL".to_owned()
            }
        };
        if causes.is_empty() { Ok(()) } else { Err(Error::data(causes.join("\n"), help)) }
    }

    fn add(&mut self, column: &str, Example { place, value }: &Example, reason: &str, remedy: String) {
        self.0.push((place.clone(), format!("{place}: column `{column}`: \"{value}\" {reason}"), remedy));
    }

    pub fn number(&mut self, column: &str, example: &Example) {
        let mark = if example.value.contains('.') { '.' } else { ',' };
        let [small, large] = [mark, if mark == '.' { ',' } else { '.' }]
            .map(|mark| notation::number(&example.value, mark).unwrap_or_default());
        let reason = format!("may be {large} or {small}, and the other numbers do not settle it");
        self.add(column, example, &reason, on_unclear_number(mark));
    }

    /// `other` is the order of another column's dates of the same look, which a flag would apply to as well.
    pub fn dates(&mut self, column: &str, dates: &Dates, other: Option<Order>) {
        if let (Some(day), Some(month)) = (&dates.day_first, &dates.month_first) {
            let reason = format!("has the month first, and \"{}\" at {} the day", day.value, day.place);
            return self.add(column, month, &reason, format!("write all dates of `{column}` in one order"));
        }
        let Some(example) = dates.short_year.as_ref().or(dates.unclear.as_ref()) else { return };
        let Some(date) = Date::split(&example.value) else { return };
        let order = dates.order().or((!date.needs_order()).then_some(Order::DayFirst));
        let remedy = match (order, other) {
            (None, Some(other)) => format!(
                "pass {} if `{column}` has the order of the other dates, or else convert it in a [[transform]]",
                date_flag(&date, other)
            ),
            _ => on_date(&date, order),
        };
        let reason = match order {
            Some(_) => "has a year of two digits",
            None => "may have the day or the month first, and no other date of the column settles it",
        };
        self.add(column, example, reason, remedy);
    }

    pub fn bytes(&mut self, column: &str, example: &Example) {
        let remedy = "pass [[input-bytes]] hex if it is hex, or [[input-bytes]] escaped if DuckDB wrote it".to_owned();
        let reason = "may be hex, or bytes as DuckDB escapes them, and the other values do not settle it";
        self.add(column, example, reason, remedy);
    }

    pub fn encoding(&mut self, example: &Example, is_transcoded: bool) {
        let encoding = if is_transcoded { "in the file's encoding" } else { "UTF-8" };
        let cause = format!("{}: this is not {encoding}: {}", example.place, example.value);
        self.0.push((example.place.clone(), cause, on_encoding(&example.value, is_transcoded).to_owned()));
    }

    pub fn null_word(&mut self, column: &str, example: &Example) {
        let remedy = format!("correct the value, or {}", on_null_word(&example.value));
        self.add(column, example, "is not valid for the column's type", remedy);
    }

    pub fn null_marker(&mut self, Example { place, value }: &Example) {
        let remedy = format!("{}, or [[input-null-string]] '' if it is text", on_null_word(value));
        self.0.push((place.clone(), format!("{place}: `{value}` may be text, or NULL as MySQL writes it"), remedy));
    }

    pub fn backslash_in_quotes(&mut self, Example { place, value }: &Example) {
        self.0.push((
            place.clone(),
            format!(
                "{place}: a backslash inside quotes may be an escape, as Spark writes it, or stand for itself: {value}"
            ),
            r#"pass [[input-quote-escape]] '\\' if it is an escape, or [[input-quote-escape]] '"' if not"#.to_owned(),
        ));
    }

    pub fn letter_escapes(&mut self, Example { place, value }: &Example) {
        self.0.push((place.clone(),
                        format!("{place}: a backslash may be an escape, as MySQL and PostgreSQL write between tabs, or stand for itself: {value}"),
            r"pass [[input-escaped-by]] '\\' if it is an escape, or [[input-fields-terminated-by]] '\t' if not".to_owned(),
        ));
    }
}

fn on_unclear_number(mark: char) -> String {
    format!(
        "pass [[input-thousands-separator]] '{mark}' if that stands between thousands, or [[input-decimal-separator]] '{mark}' if it starts a fraction"
    )
}

/// The flag for dates like this one, or both if their `order` is not known.
pub fn on_date(date: &Date<'_>, order: Option<Order>) -> String {
    let century = if date.has_short_year() { ", where yy is a year from 1969 to 2068" } else { "" };
    match order {
        Some(order) => format!("pass {}{century}", date_flag(date, order)),
        None => format!(
            "pass {} if the day is first, or {} if the month is{century}",
            date_flag(date, Order::DayFirst),
            date_flag(date, Order::MonthFirst)
        ),
    }
}

fn date_flag(date: &Date<'_>, order: Order) -> String {
    let pattern = date.pattern(order);
    let quote = if pattern.contains(' ') { "'" } else { "" };
    format!("[[input-date-format]] {quote}{pattern}{quote}")
}
