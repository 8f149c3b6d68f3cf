//! Values that MySQL would store as others, even in its strict mode and with no warning.

use std::sync::Arc;

use crate::db::{binary_json, significant_digits, write};

/// 2^53 - 1, beyond which MySQL 5.7 gathers a number's digits in a float.
const EXACT_DIGITS: u64 = (1 << 53) - 1;

/// A way in which a column alters some of the values that it is sent.
#[derive(Debug, Clone)]
pub enum Alteration {
    /// `binary(n)` fills a shorter value with zero bytes.
    Padding(usize),
    /// An `enum` or a `set` takes any text that its collation holds equal to a label.
    /// `is_binary` says that its collation holds no two characters equal.
    Labels { labels: Vec<String>, is_set: bool, is_binary: bool },
    /// MySQL's `json` holds numbers as 64-bit integers or floats, and one value for each key. 5.7 reads long numbers
    /// roughly, and may store a float next to the right one.
    Json { reads_roughly: bool },
    /// `cp932` has the code of another character for U+6661, which is the only such case among the character sets.
    Cp932,
}

impl Alteration {
    /// `declared` is as in `enum('a','b')`.
    pub(crate) fn labels(declared: &str, collation: &str) -> Self {
        let (mut labels, mut label) = (Vec::new(), None::<String>);
        let mut characters = declared.chars().peekable();
        while let Some(character) = characters.next() {
            match (&mut label, character) {
                (None, '\'') => label = Some(String::new()),
                (None, _) => {}
                (Some(_), '\'') if characters.next_if_eq(&'\'').is_none() => labels.extend(label.take()),
                (Some(label), '\\') => label.extend(characters.next().map(|escaped| match escaped {
                    'n' => '\n',
                    'r' => '\r',
                    '0' => '\0',
                    other => other,
                })),
                (Some(label), _) => label.push(character),
            }
        }
        labels.sort();
        Self::Labels { labels, is_set: declared.starts_with("set"), is_binary: collation.ends_with("_bin") }
    }

    pub fn shared(self) -> Arc<dyn write::Alteration> {
        Arc::new(self)
    }
}

impl write::Alteration for Alteration {
    fn affects(&self, value: &[u8]) -> bool {
        let text = || String::from_utf8_lossy(value);
        match self {
            Self::Padding(length) => value.len() < *length,
            Self::Labels { labels, is_set: false, is_binary } => !is_label(labels, &text(), *is_binary),
            Self::Labels { labels, is_binary, .. } => {
                !value.is_empty() && !text().split(',').all(|part| is_label(labels, part, *is_binary))
            }
            Self::Json { reads_roughly } => {
                binary_json::is_altered(&text(), |number| is_rounded(number, *reads_roughly))
            }
            Self::Cp932 => text().contains('\u{6661}'),
        }
    }

    /// What is wrong with such a value, to follow it in a sentence, and the remedy.
    fn explain(&self, sql_type: &str) -> (String, String) {
        let (reason, remedy) = match self {
            Self::Padding(_) => {
                (format!("is too short for {sql_type}, which would add zero bytes"), "make the column varbinary")
            }
            Self::Labels { labels, is_binary: false, .. } if labels.iter().any(|label| label.contains('?')) => (
                format!("is not known to be a label of {sql_type}, where the catalog shows `?` for any emoji"),
                "correct it in a [[transform]]; if it is a label, grant SELECT and CREATE TEMPORARY TABLES and connect \
                 by a mysql: URL, or give the column the collation utf8mb4_bin",
            ),
            Self::Labels { .. } => (
                format!("is not spelled as the labels of {sql_type} are"),
                "correct it in a [[transform]], or add the label",
            ),
            Self::Json { .. } => (
                "has a number that MySQL's json would round, or a repeated key that it would drop".to_owned(),
                "write such numbers as strings, or make the column longtext",
            ),
            Self::Cp932 => {
                ("has U+6661, which cp932 would store as another character".to_owned(), "make the column utf8mb4")
            }
        };
        (reason, remedy.to_owned())
    }
}

/// The catalog shows `?` for a character that UTF-8 writes in four bytes. Only under a binary collation can the server
/// be left to tell those apart.
fn is_label(labels: &[String], text: &str, is_binary: bool) -> bool {
    let has = |text: &str| labels.binary_search_by(|label| label.as_str().cmp(text)).is_ok();
    has(text) || (is_binary && has(&text.replace(|character: char| character.len_utf8() == 4, "?")))
}

fn is_rounded(number: &str, reads_roughly: bool) -> bool {
    if number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok() {
        return false;
    }
    let number = number.trim_start_matches('-');
    let Some(float) = number.parse::<f64>().ok().filter(|float| float.is_finite()) else { return false };
    let digits = significant_digits(number);
    let is_printed = |printed: String| significant_digits(&printed) == digits;
    let is_float = match digits.len() {
        0 => true,
        ..=15 if float.is_normal() => true,
        // Programs print a float with the fewest digits that name it, or with 17.
        count @ ..=17 => is_printed(format!("{float:e}")) || is_printed(format!("{float:.*e}", count - 1)),
        _ => false,
    };
    !is_float || (reads_roughly && read_roughly(number) != Some(float))
}

/// The float that MySQL 5.7 makes of a number with no sign: its digits, times a power of ten, with each step rounded.
fn read_roughly(number: &str) -> Option<f64> {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut exponent = exponent.parse::<i32>().ok()?;
    let mut exact = whole.parse::<u64>().ok()?;
    let mut counted = whole.len() - 1;
    let mut digits = fraction.bytes().map(|digit| digit.wrapping_sub(b'0')).peekable();
    while let Some(digit) = digits.next_if(|_| exact <= EXACT_DIGITS) {
        exact = exact * 10 + u64::from(digit);
        exponent = exponent.checked_sub(1)?;
        counted += usize::from(exact != 0);
    }
    let mut float = exact as f64;
    for digit in digits.take(17_usize.saturating_sub(counted)) {
        float = float * 10.0 + f64::from(digit);
        exponent = exponent.checked_sub(1)?;
    }
    let power = |exponent: i32| format!("1e{exponent}").parse::<f64>().ok();
    Some(match exponent {
        0.. => float * power(exponent)?,
        -308.. => float / power(-exponent)?,
        _ => float / 1e308 / power(-(exponent + 308))?,
    })
}
