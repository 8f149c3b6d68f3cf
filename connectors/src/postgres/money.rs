//! `money`: a count of the smallest unit, whose size and notation come from `lc_monetary`.

use super::literal;
use super::wire::Session;
use crate::db::BadValue;
use crate::db::decode::{Decoder, exactly};
use crate::{Error, ErrorKind, Result};

/// Of the greatest count.
const DIGITS: u8 = 19;

#[derive(Debug, Clone, Copy)]
pub struct Money {
    places: u8,
    point: char,
}

impl Money {
    pub async fn of(session: &mut Session) -> Result<Self> {
        let answer = session.answer("SELECT 0::money::numeric::text, 0::money::text").await?;
        let zero = answer.rows.first().ok_or_else(|| Error::protocol("no amount"))?;
        let places = zero.text(0).split_once('.').map_or(0, |(_, zeros)| zeros.len().min(DIGITS.into()) as u8);
        let point = zero.text(1).split_once('0').and_then(|(_, rest)| rest.chars().next());
        Ok(Self { places, point: point.filter(|_| places > 0).unwrap_or('.') })
    }

    /// From the binary form, since old servers round a large amount when they cast it to `numeric`.
    pub fn decoder(self) -> Decoder {
        Decoder::decimal(DIGITS, self.places, |bytes| exactly(bytes).map(|count| i64::from_be_bytes(count).into()))
    }

    /// From the server's text of an array, to the same with plain decimals.
    pub fn array_decoder(self) -> Decoder {
        Decoder::formatted(move |bytes, out| {
            let plain = |amount: &str| {
                let digits: String = amount.chars().filter(char::is_ascii_digit).collect();
                let count = digits.parse::<i128>().map_err(|_| BadValue::malformed(bytes))?;
                let count = if amount.contains(['-', '−', '(']) { -count } else { count };
                Ok::<_, Box<BadValue>>(Some(self.format(count, '.')))
            };
            out.extend(literal::replace_elements(&String::from_utf8_lossy(bytes), plain)?.into_bytes());
            Ok(())
        })
    }

    /// A plain decimal as the server reads it, which may take `.` for a thousands separator. `None` for other text.
    pub fn for_server(self, text: &str) -> Result<Option<String>> {
        let Some((count, _)) = self.count(text) else { return Ok(None) };
        match i64::try_from(count) {
            Ok(_) => Ok(Some(self.format(count, self.point))),
            Err(_) => Err(Error::new("it is out of range for money").kind(ErrorKind::BadData)),
        }
    }

    /// Whether a plain decimal has no more places than an amount. `None` for other text.
    pub fn holds(self, text: &str) -> Option<bool> {
        self.count(text).map(|(_, is_exact)| is_exact)
    }

    /// Whether `text` has the figures of `stored`, the server's own notation. The server passes over a thousands
    /// separator wherever it stands, and so reads `1,50` as 150.
    pub fn is_written_as(self, stored: &str, text: &str) -> bool {
        let figures = |amount: &str| {
            let amount = amount.trim_matches(|c: char| !c.is_ascii_digit() && c != self.point);
            let figures: String = amount.chars().filter(|c| matches!(c, '0'..='9' | '.' | ',')).collect();
            let whole = figures.trim_start_matches('0');
            let kept = if whole.contains(self.point) { whole.trim_end_matches(self.point) } else { whole };
            let kept = if kept.contains(self.point) { kept.trim_end_matches('0') } else { kept };
            kept.trim_end_matches(self.point).to_owned()
        };
        let (stored, text) = (figures(stored), figures(text));
        text == stored || text == stored.replace(|c: char| !c.is_ascii_digit() && c != self.point, "")
    }

    fn format(self, count: i128, point: char) -> String {
        let places = usize::from(self.places);
        let mut digits = format!("{:01$}", count.unsigned_abs(), places + 1);
        if places > 0 {
            digits.insert(digits.len() - places, point);
        }
        if count < 0 { format!("-{digits}") } else { digits }
    }

    /// The nearest count to a plain decimal, which stops at the greatest, and whether it is exact.
    fn count(self, text: &str) -> Option<(i128, bool)> {
        let text = text.trim();
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = Some([whole, fraction].concat()).filter(|digits| !digits.is_empty())?.into_bytes();
        if !digits.iter().all(u8::is_ascii_digit) {
            return None;
        }
        let end = whole.len() as i64 + i64::from(exponent.parse::<i16>().ok()?) + i64::from(self.places);
        let digit = |at: i64| usize::try_from(at).ok().and_then(|at| digits.get(at)).map_or(0, |digit| digit - b'0');
        let count = (0..end).fold(0_i128, |count, at| count.saturating_mul(10).saturating_add(digit(at).into()));
        let count = count.saturating_add((digit(end) >= 5).into());
        let is_exact = digits.iter().skip(end.max(0) as usize).all(|digit| *digit == b'0');
        Some((if text.starts_with('-') { -count } else { count }, is_exact))
    }
}
