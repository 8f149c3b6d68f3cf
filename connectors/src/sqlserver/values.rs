//! The driver's values as text, for bounds, the catalog and `eval`.

use jiff::SignedDuration;
use jiff::civil::{DateTime, date};
use tiberius::time::{DateTime2, Time};
use tiberius::{ColumnData, ColumnType};

use crate::db::Value;
use crate::db::textual::Described;
use crate::sqlserver::dialect::SQL_SERVER;

/// In days from 1970.
const YEAR_1: i64 = -719_162;
const YEAR_1900: i64 = -25_567;

pub fn described(column: &tiberius::Column) -> Described {
    use ColumnType::*;
    let sql_type = match column.column_type() {
        Int1 | Int2 | Int4 | Int8 | Intn => "bigint",
        Float4 | Float8 | Floatn | Money | Money4 => "float",
        Decimaln | Numericn => "decimal",
        Daten => "date",
        Datetime | Datetime4 | Datetimen | Datetime2 => "datetime2",
        DatetimeOffsetn => "datetimeoffset",
        _ => "nvarchar",
    };
    Described::new(column.name(), sql_type, super::sql::form)
}

pub fn value((data, column): (ColumnData<'_>, &Described)) -> Option<Value> {
    let in_1900 = |days: i64, nanos: i64| moment(days + YEAR_1900, nanos);
    let text = match data {
        ColumnData::Binary(bytes) => return Some(Value::Bytes(bytes?.into_owned())),
        ColumnData::U8(number) => number?.to_string(),
        ColumnData::I16(number) => number?.to_string(),
        ColumnData::I32(number) => number?.to_string(),
        ColumnData::I64(number) => number?.to_string(),
        ColumnData::F32(number) => format!("{:?}", f64::from(number?)),
        ColumnData::F64(number) => format!("{:?}", number?),
        ColumnData::Bit(bit) => u8::from(bit?).to_string(),
        ColumnData::String(text) => text?.into_owned(),
        ColumnData::Guid(guid) => guid?.to_string().to_uppercase(),
        ColumnData::Xml(xml) => xml?.to_string(),
        ColumnData::Numeric(number) => decimal(number?.value(), number?.scale().into()),
        // In three-hundredths of a second, which the server rounds to its seven places.
        ColumnData::DateTime(time) => {
            let nanos = (i64::from(time?.seconds_fragments()) * 100_000 + 1) / 3 * 100;
            formatted(in_1900(time?.days().into(), nanos))
        }
        ColumnData::SmallDateTime(time) => {
            formatted(in_1900(time?.days().into(), i64::from(time?.seconds_fragments()) * 60_000_000_000))
        }
        ColumnData::Time(time) => in_1900(0, nanos(time?)).time().to_string(),
        ColumnData::Date(day) => moment(i64::from(day?.days()) + YEAR_1, 0).date().to_string(),
        ColumnData::DateTime2(time) => formatted(from_year_1(time?)),
        ColumnData::DateTimeOffset(instant) => formatted(from_year_1(instant?.datetime2())) + " +00:00",
    };
    Some(column.value(SQL_SERVER, text))
}

fn decimal(units: i128, scale: usize) -> String {
    let digits = format!("{:0width$}", units.unsigned_abs(), width = scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    format!("{}{whole}{}{fraction}", if units < 0 { "-" } else { "" }, if scale > 0 { "." } else { "" })
}

fn nanos(time: Time) -> i64 {
    (time.increments() as i64).saturating_mul(10_i64.pow(9_u32.saturating_sub(time.scale().into())))
}

fn from_year_1(time: DateTime2) -> DateTime {
    moment(i64::from(time.date().days()) + YEAR_1, nanos(time.time()))
}

fn moment(days: i64, nanos: i64) -> DateTime {
    date(1970, 1, 1)
        .at(0, 0, 0, 0)
        .saturating_add(SignedDuration::from_hours(24 * days) + SignedDuration::from_nanos(nanos))
}

fn formatted(moment: DateTime) -> String {
    moment.strftime("%F %T%.f").to_string()
}

#[cfg(test)]
mod tests {
    use tiberius::numeric::Numeric;
    use tiberius::time::{Date, DateTime};

    use super::*;

    /// The encodings of MS-TDS, "Dates and Times".
    #[test]
    fn values_are_spelled_with_every_digit() {
        let column = Described::new("c", "nvarchar", super::super::sql::form);
        let last = DateTime2::new(Date::new(3_652_058), Time::new(863_999_999_999, 7));
        for (data, expected) in [
            (ColumnData::Numeric(Some(Numeric::new_with_scale(-5, 2))), "-0.05"),
            (ColumnData::DateTime(Some(DateTime::new(-53_690, 2))), "1753-01-01 00:00:00.0066667"),
            (ColumnData::DateTime2(Some(last)), "9999-12-31 23:59:59.9999999"),
        ] {
            assert_eq!(value((data, &column)).unwrap().text(), expected);
        }
    }
}
