//! Text as values. It reads what [`super::formatter`] writes and what Java's parsers take, and never guesses or rounds
//! without saying so.

use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, PrimitiveArray, StringArray};
use arrow::datatypes::*;
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::TimeZone;

use crate::calendar::{self, MICROS_PER_DAY, MICROS_PER_SECOND, Occurs};
use crate::{Error, Result};

#[derive(Debug, Clone)]
pub struct Parsing {
    /// For instants written without an offset.
    pub zone: TimeZone,
    /// `strftime` patterns, tried in order before ISO 8601.
    pub date_formats: Vec<String>,
    pub decimal_separator: char,
    /// False, then true, beyond the usual words.
    pub booleans: [String; 2],
    /// Read NaN and the infinities as the numbers that [`super::formatter`] takes for them.
    pub non_finite: bool,
    /// Ignore space around anything but a string.
    pub trims: bool,
    /// Binary values are written so, or else stand as they are.
    pub base64: bool,
}

impl Default for Parsing {
    fn default() -> Self {
        let booleans = ["false".to_owned(), "true".to_owned()];
        Self {
            zone: TimeZone::UTC,
            date_formats: Vec::new(),
            decimal_separator: '.',
            booleans,
            non_finite: false,
            trims: true,
            base64: false,
        }
    }
}

/// Why a text is not a value of its column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    Malformed,
    OutOfRange,
    /// It has more decimal places than the column. The array holds it rounded.
    TooPrecise,
    /// The zone's clocks never showed it.
    SkippedTime,
}

/// A value, a fault, or both if the value is only near.
type Parsed<T> = (Option<T>, Option<Fault>);

fn whole<T>(outcome: Result<T, Fault>) -> Parsed<T> {
    outcome.map_or_else(|fault| (None, Some(fault)), |value| (Some(value), None))
}

fn near<T>(outcome: Result<(T, bool), Fault>) -> Parsed<T> {
    outcome
        .map_or_else(|fault| (None, Some(fault)), |(value, exact)| (Some(value), (!exact).then_some(Fault::TooPrecise)))
}

impl Parsing {
    /// A text that is no value becomes NULL, and its row is added to `faults`.
    pub fn column(&self, texts: &StringArray, to: &DataType, faults: &mut Vec<(usize, Fault)>) -> Result<ArrayRef> {
        const MICROS: TimeUnit = TimeUnit::Microsecond;
        let mut column = Column { texts, to, faults, trims: self.trims };
        Ok(match to {
            DataType::Utf8 => Arc::new(texts.clone()),
            DataType::Boolean => Arc::new(column.values(|text| whole(self.boolean(text))).collect::<BooleanArray>()),
            DataType::Binary if self.base64 => {
                let decode = |text: &str| whole(Ok(BASE64_STANDARD.decode(text).unwrap_or_else(|_| text.into())));
                Arc::new(column.values(decode).collect::<BinaryArray>())
            }
            DataType::Binary => Arc::new(column.values(|text| whole(bytes(text))).collect::<BinaryArray>()),
            DataType::Int8 => column.primitive::<Int8Type>(|text| whole(self.integer(text))),
            DataType::Int16 => column.primitive::<Int16Type>(|text| whole(self.integer(text))),
            DataType::Int32 => column.primitive::<Int32Type>(|text| whole(self.integer(text))),
            DataType::Int64 => column.primitive::<Int64Type>(|text| whole(self.integer(text))),
            DataType::Float32 => column.primitive::<Float32Type>(|text| whole(self.float(text))),
            DataType::Float64 => column.primitive::<Float64Type>(|text| whole(self.float(text))),
            &DataType::Decimal128(precision, scale) => {
                column.primitive::<Decimal128Type>(|text| near(self.decimal(text, precision, scale)))
            }
            DataType::Date32 => column.primitive::<Date32Type>(|text| near(self.date(text))),
            DataType::Time64(MICROS) => column.primitive::<Time64MicrosecondType>(|text| {
                let in_a_day = |(micros, _): &(i64, bool)| (0..=MICROS_PER_DAY).contains(micros);
                near(span(text).and_then(|time| Some(time).filter(in_a_day).ok_or(Fault::OutOfRange)))
            }),
            DataType::Duration(MICROS) => column.primitive::<DurationMicrosecondType>(|text| near(span(text))),
            DataType::Timestamp(MICROS, zone) => {
                column.primitive::<TimestampMicrosecondType>(|text| near(self.timestamp(text, zone.is_some())))
            }
            other => return Err(Error::Unsupported(format!("text cannot be read as {other}"))),
        })
    }

    pub fn boolean(&self, text: &str) -> Result<bool, Fault> {
        let is_any = |words: [&str; 7]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
        let is_true = is_any([&self.booleans[1], "true", "t", "yes", "y", "on", "1"]);
        let is_false = is_any([&self.booleans[0], "false", "f", "no", "n", "off", "0"]);
        if is_true == is_false { Err(Fault::Malformed) } else { Ok(is_true) }
    }

    /// `2.0` and `1E2` are whole numbers too, but `1.000` may be a thousand.
    fn integer<T: TryFrom<i128>>(&self, text: &str) -> Result<T, Fault> {
        let number = match text.parse::<i64>() {
            Ok(number) => number.into(),
            Err(_) if text.split_once(self.decimal_separator).is_some_and(|(_, zeros)| zeros == "000") => {
                return Err(Fault::Malformed);
            }
            Err(_) => Some(self.decimal(text, 38, 0)?).filter(|(_, exact)| *exact).ok_or(Fault::Malformed)?.0,
        };
        T::try_from(number).map_err(|_| Fault::OutOfRange)
    }

    fn float<T: std::str::FromStr + Into<f64> + Copy>(&self, text: &str) -> Result<T, Fault> {
        let number: T = match self.decimal_separator {
            '.' => text.parse(),
            _ if text.contains('.') => return Err(Fault::Malformed),
            separator => text.replace(separator, ".").parse(),
        }
        .map_err(|_| Fault::Malformed)?;
        // The parser turns what is too large into infinity, and what is too small into zero.
        let has_digits =
            || text.bytes().take_while(|byte| !matches!(byte, b'e' | b'E')).any(|byte| matches!(byte, b'1'..=b'9'));
        if (number.into().is_infinite() || number.into() == 0.0) && has_digits() {
            Err(Fault::OutOfRange)
        } else {
            Ok(number)
        }
    }

    /// The number of `10^-scale` units, rounded half away from zero, and whether that is exact.
    fn decimal(&self, text: &str, precision: u8, scale: i8) -> Result<(i128, bool), Fault> {
        if self.non_finite && text == "NaN" {
            return Ok((i128::MAX, true));
        }
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().map_err(|_| Fault::Malformed)?),
            None => (unsigned, 0),
        };
        let (whole, fraction) = mantissa.split_once(self.decimal_separator).unwrap_or((mantissa, ""));
        let digits = || whole.bytes().chain(fraction.bytes());
        let count = whole.len() + fraction.len();
        if count == 0 || !digits().all(|byte| byte.is_ascii_digit()) {
            return Err(Fault::Malformed);
        }
        // How many of the digits count whole units.
        let kept = whole.len() as i64 + i64::from(exponent) + i64::from(scale);
        let push = |units: u128, digit: u8| units.checked_mul(10)?.checked_add(u128::from(digit - b'0'));
        let mut units = digits().take(kept.max(0) as usize).try_fold(0, push).ok_or(Fault::OutOfRange)?;
        if units != 0 && kept > count as i64 {
            let power = u32::try_from(kept - count as i64).ok().and_then(|zeros| 10_u128.checked_pow(zeros));
            units = power.and_then(|power| units.checked_mul(power)).ok_or(Fault::OutOfRange)?;
        }
        let mut dropped = digits().skip(kept.max(0) as usize).peekable();
        units = units.saturating_add(u128::from(kept >= 0 && dropped.peek().is_some_and(|&digit| digit >= b'5')));
        let units = i128::try_from(units).map_err(|_| Fault::OutOfRange)?;
        if !Decimal128Type::is_valid_decimal_precision(units, precision) {
            return Err(Fault::OutOfRange);
        }
        Ok((if text.starts_with('-') { -units } else { units }, dropped.all(|digit| digit == b'0')))
    }

    fn date(&self, text: &str) -> Result<(i32, bool), Fault> {
        if let Some(infinite) = self.infinity(text, i32::MIN, i32::MAX) {
            return Ok((infinite, true));
        }
        let moment = self.moment(text).ok_or(Fault::Malformed)?;
        Ok((moment.day.try_into().map_err(|_| Fault::OutOfRange)?, moment.exact && moment.micros == 0))
    }

    fn timestamp(&self, text: &str, is_instant: bool) -> Result<(i64, bool), Fault> {
        if let Some(infinite) = self.infinity(text, i64::MIN, i64::MAX) {
            return Ok((infinite, true));
        }
        let moment = self.moment(text).ok_or(Fault::Malformed)?;
        let local = moment.day.checked_mul(MICROS_PER_DAY).and_then(|midnight| midnight.checked_add(moment.micros));
        let local = local.ok_or(Fault::OutOfRange)?;
        let shift = match (is_instant, moment.offset) {
            (true, Some(offset)) => offset,
            (true, None) => match calendar::offset_of_local(&self.zone, local) {
                (_, Occurs::Never) => return Err(Fault::SkippedTime),
                (offset, _) => offset,
            },
            (false, Some(offset)) => offset - calendar::offset_at(&self.zone, local.saturating_sub(offset)),
            (false, None) => 0,
        };
        Ok((local.checked_sub(shift).ok_or(Fault::OutOfRange)?, moment.exact))
    }

    fn infinity<T>(&self, text: &str, least: T, greatest: T) -> Option<T> {
        (self.non_finite && text.strip_prefix('-').unwrap_or(text) == "infinity").then_some(if text.starts_with('-') {
            least
        } else {
            greatest
        })
    }

    /// Whether one of the `date_formats` reads it.
    pub fn has_format_for(&self, text: &str) -> bool {
        self.date_formats.iter().any(|format| Moment::formatted(format, text).is_some())
    }

    /// Whether a timestamp has an offset. `None` if it is no timestamp, or is finer than a microsecond.
    pub fn has_offset(&self, text: &str) -> Option<bool> {
        self.moment(text).filter(|moment| moment.exact).map(|moment| moment.offset.is_some())
    }

    pub(super) fn is_whole_day(&self, text: &str) -> bool {
        self.date(text).is_ok_and(|(_, exact)| exact)
    }

    fn moment(&self, text: &str) -> Option<Moment> {
        self.date_formats.iter().find_map(|format| Moment::formatted(format, text)).or_else(|| Moment::iso(text))
    }
}

struct Column<'a> {
    texts: &'a StringArray,
    to: &'a DataType,
    faults: &'a mut Vec<(usize, Fault)>,
    trims: bool,
}

impl Column<'_> {
    fn values<T>(&mut self, parse: impl Fn(&str) -> Parsed<T>) -> impl Iterator<Item = Option<T>> {
        self.texts.iter().enumerate().map(move |(row, text)| {
            let (value, fault) = parse(if self.trims { text?.trim_ascii() } else { text? });
            self.faults.extend(fault.map(|fault| (row, fault)));
            value
        })
    }

    fn primitive<T: ArrowPrimitiveType>(&mut self, parse: impl Fn(&str) -> Parsed<T::Native>) -> ArrayRef {
        let data_type = self.to.clone();
        Arc::new(self.values(parse).collect::<PrimitiveArray<T>>().with_data_type(data_type))
    }
}

struct Moment {
    day: i64,
    micros: i64,
    offset: Option<i64>,
    exact: bool,
}

impl Moment {
    /// `2024-2-29`, then perhaps a time, an offset and `BC`.
    fn iso(text: &str) -> Option<Self> {
        let (text, is_bc) = text.strip_suffix(" BC").map_or((text, false), |text| (text, true));
        let (date, time) = text.split_once([' ', 'T']).unwrap_or((text, ""));
        let (year, rest) = date.split_once('-').filter(|(year, _)| (4..=7).contains(&year.len()))?;
        let (month, day) = rest.split_once('-')?;
        let year = number(year).filter(|&year| year > 0)?;
        let [month, day] = [month, day].map(|text| u8::try_from(number(text)?).ok());
        let day = calendar::days(if is_bc { 1 - year } else { year }, month?, day?)?;
        let (time, offset) = time.find(['+', '-', 'Z']).map_or((time, ""), |at| time.split_at(at));
        let (micros, exact) = if time.is_empty() { (0, true) } else { span(time.trim_end()).ok()? };
        let offset = match offset {
            "" => None,
            "Z" => Some(0),
            signed if signed.contains(':') => Some(span(signed.trim_start_matches('+')).ok()?.0),
            signed => {
                let (hours, minutes) = signed.split_at_checked(3)?;
                Some(span(&format!("{}:{minutes:0>2}", hours.trim_start_matches('+'))).ok()?.0)
            }
        };
        (micros <= MICROS_PER_DAY && offset.is_none_or(|offset| offset.abs() < MICROS_PER_DAY)).then_some(Self {
            day,
            micros,
            offset,
            exact,
        })
    }

    /// A pattern for a date alone also serves for the date in front of a time.
    fn formatted(format: &str, text: &str) -> Option<Self> {
        let (parsed, used) = BrokenDownTime::parse_prefix(format, text).ok()?;
        let moment = parsed.to_datetime().ok()?;
        // `%Y` would take the 24 of `1/2/24` for a year in antiquity.
        let day = calendar::days(moment.year().into(), moment.month() as u8, moment.day() as u8)
            .filter(|_| moment.year() >= 100)?;
        let nanos = moment.time().duration_since(jiff::civil::Time::midnight()).as_nanos() as i64;
        let (micros, exact) = match text.get(used..)? {
            "" => (nanos / 1000, nanos % 1000 == 0),
            time if parsed.hour().is_none() => span(time.strip_prefix([' ', 'T'])?).ok()?,
            _ => return None,
        };
        let offset = parsed.offset().map(|offset| i64::from(offset.seconds()) * MICROS_PER_SECOND);
        (0..=MICROS_PER_DAY).contains(&micros).then_some(Self { day, micros, offset, exact })
    }
}

fn number(digits: &str) -> Option<i64> {
    let push = |sum: i64, byte: u8| byte.is_ascii_digit().then(|| sum * 10 + i64::from(byte - b'0'));
    (1..=9).contains(&digits.len()).then(|| digits.bytes().try_fold(0, push))?
}

/// `-100:15`, with optional seconds and fraction. Places past the sixth are cut, and make it inexact.
fn span(text: &str) -> Result<(i64, bool), Fault> {
    let parse = || {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (hours, rest) = unsigned.split_once(':')?;
        let (minutes, rest) = rest.split_once(':').unwrap_or((rest, "0"));
        let (seconds, fraction) = rest.split_once('.').unwrap_or((rest, "0"));
        let (kept, dropped) = fraction.split_at_checked(fraction.len().min(6))?;
        let sixtieth = |text| number(text).filter(|&count| count < 60);
        let seconds = (number(hours)? * 60 + sixtieth(minutes)?) * 60 + sixtieth(seconds)?;
        let micros = seconds * MICROS_PER_SECOND + number(kept)? * 10_i64.pow(6 - kept.len() as u32);
        let exact = dropped.bytes().all(|byte| byte == b'0');
        let signed = if unsigned.len() < text.len() { -micros } else { micros };
        dropped.bytes().all(|byte| byte.is_ascii_digit()).then_some((signed, exact))
    };
    parse().ok_or(Fault::Malformed)
}

/// Sqoop's `de ad`, or PostgreSQL's `\xdead`.
fn bytes(text: &str) -> Result<Vec<u8>, Fault> {
    let byte = |pair: &[u8]| match *pair {
        [high, low] => Some((char::from(high).to_digit(16)? << 4 | char::from(low).to_digit(16)?) as u8),
        _ => None,
    };
    let bytes: Option<_> = match text.strip_prefix("\\x") {
        Some(digits) => digits.as_bytes().chunks(2).map(byte).collect(),
        None => text.split_ascii_whitespace().map(|pair| byte(pair.as_bytes())).collect(),
    };
    bytes.ok_or(Fault::Malformed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::formatter::Formatter;

    fn read(text: &str, to: DataType) -> Result<String, Fault> {
        let mut faults = Vec::new();
        let array = Parsing::default().column(&StringArray::from(vec![text]), &to, &mut faults).unwrap();
        faults.first().map_or_else(|| Ok(Formatter::plain().strings(&array).unwrap().value(0).to_owned()), |f| Err(f.1))
    }

    #[test]
    fn numbers_are_exact_or_faults() {
        let money = || DataType::Decimal128(5, 2);
        assert_eq!(read("-.5", money()).unwrap(), "-0.50");
        assert_eq!(read("1E2", money()).unwrap(), "100.00");
        assert_eq!(read("0E-10", money()).unwrap(), "0.00");
        assert_eq!(read("1.005", money()), Err(Fault::TooPrecise));
        assert_eq!(read("1e2000000000", money()), Err(Fault::OutOfRange));
        assert_eq!(read("1,5", money()), Err(Fault::Malformed));
        assert_eq!(read("+7", DataType::Int8).unwrap(), "7");
        assert_eq!(read("2.5", DataType::Int8), Err(Fault::Malformed));
        assert_eq!(read("128", DataType::Int8), Err(Fault::OutOfRange));
        assert_eq!(read("1e40", DataType::Float32), Err(Fault::OutOfRange));
    }

    #[test]
    fn moments_are_exact_or_faults() {
        let instant = || DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
        assert_eq!(read("2025-10-26T02:30+02", instant()).unwrap(), "2025-10-26 00:30:00+00:00");
        assert_eq!(read("2024-1-2 03:04:05.1234567", instant()), Err(Fault::TooPrecise));
        assert_eq!(read("0044-03-15 BC", DataType::Date32).unwrap(), "0044-03-15 BC");
        for unclear in ["01-02-03", "1/2/2024", "2023-02-29", "0000-01-01"] {
            assert_eq!(read(unclear, DataType::Date32), Err(Fault::Malformed), "{unclear}");
        }
    }
}
