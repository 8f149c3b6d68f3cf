//! Ranges of equal width, where Sqoop would cut them.

use jiff::civil::DateTime;

use super::MAX_SPLITS;
use super::bounds::Bounds;
use crate::db::calendar::{self, MICROS_PER_DAY};
use crate::db::{Class, Dialect, Value};
use crate::{Error, Result};

/// `None` for keys that have no width, such as text, which only the database can order.
pub(super) fn cuts(dialect: Dialect, bounds: &Bounds, parts: usize, limit: Option<u64>) -> Result<Option<Vec<Value>>> {
    let (low, high) = (bounds.low.text(), bounds.high.text());
    if limit.is_some() && matches!(bounds.class, Class::Fraction | Class::Other) {
        return Err(Error::new("[[split-limit]] applies only to integers, dates and timestamps")
            .help("remove it, or choose another column with [[split-by]]"));
    }
    let limit = limit.map(i128::from);
    Ok(match bounds.class {
        Class::Integer => match (low.parse(), high.parse()) {
            (Ok(low), Ok(high)) => {
                let cuts = integer_cuts(low, high, parts, limit)?;
                Some(cuts.into_iter().map(|cut| Value::Number(cut.to_string())).collect())
            }
            _ => None,
        },
        Class::Date | Class::Timestamp => match (millis(&low), millis(&high)) {
            (Some(low), Some(high)) => {
                let cuts = integer_cuts(low, high, parts, limit.map(|seconds| seconds * 1000))?;
                let moment = |cut| Some(dialect.moment(format_moment(cut as i64 * 1000, bounds.class)?, false));
                cuts.into_iter().map(moment).collect()
            }
            _ => None,
        },
        Class::Fraction => match (low.parse::<f64>(), high.parse::<f64>()) {
            (Ok(low), Ok(high)) if (high - low).is_finite() => {
                let mut cuts: Vec<_> = (1..parts).map(|part| low + (high - low) / parts as f64 * part as f64).collect();
                cuts.retain(|&cut| cut > low && high > low);
                cuts.dedup();
                Some(cuts.into_iter().map(|cut| Value::Number(cut.to_string())).collect())
            }
            _ => None,
        },
        Class::Other => None,
    })
}

fn integer_cuts(low: i128, high: i128, parts: usize, limit: Option<i128>) -> Result<Vec<i128>> {
    let width = high.saturating_sub(low).max(0);
    let mut parts = parts as i128;
    if let Some(limit) = limit.filter(|&limit| limit > 0 && width > limit * parts) {
        parts = (width - 1) / limit + 1;
    }
    if parts > MAX_SPLITS as i128 {
        return Err(Error::new(format!("[[split-limit]] would make {parts} splits, and the most is {MAX_SPLITS}"))
            .help("raise [[split-limit]], or use [[split-strategy]] auto"));
    }
    if width <= parts {
        return Ok((1..=width).map(|step| low + step).collect());
    }
    let (step, wider) = (width / parts, width % parts);
    Ok((1..parts).map(|part| low + part * step + part.min(wider)).collect())
}

/// Any offset is ignored: a cut need only lie somewhere between the bounds.
fn millis(text: &str) -> Option<i128> {
    let wall = text.match_indices(' ').nth(1).map_or(text, |(end, _)| &text[..end]);
    wall.parse::<DateTime>()
        .ok()
        .filter(|_| !text.ends_with("BC"))
        .map(|moment| calendar::nanos_of(moment).div_euclid(1_000_000))
}

fn format_moment(micros: i64, class: Class) -> Option<String> {
    Some(match class {
        // A date is below a moment within its day, so the range starts the day after.
        Class::Date => calendar::moment_at(micros + MICROS_PER_DAY - 1)?.date().to_string(),
        _ => calendar::moment_at(micros)?.strftime("%Y-%m-%d %H:%M:%S%.3f").to_string(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_ranges_take_the_remainder() {
        assert_eq!(integer_cuts(1, 10, 4, None).unwrap(), [4, 6, 8]);
        assert_eq!(integer_cuts(1, 10, 2, Some(3)).unwrap(), [4, 7]);
        assert_eq!(integer_cuts(1, 2, 8, None).unwrap(), [2]);
    }

    #[test]
    fn cuts_ascend_within_any_bounds() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let shift = random.u32(..64);
            let (a, b) = (i128::from(random.i64(..) >> shift), i128::from(random.i64(..) >> shift));
            let (low, high) = (a.min(b), a.max(b));
            let cuts = integer_cuts(low, high, random.usize(1..40), None).unwrap();
            assert!(cuts.is_sorted_by(|a, b| a < b) && cuts.iter().all(|cut| (low + 1..=high).contains(cut)));
        }
    }
}
