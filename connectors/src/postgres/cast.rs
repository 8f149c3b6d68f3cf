//! Asking the server whether values that are sent as text survive the cast to their column's type and modifier.
//!
//! The catalog takes a type apart into its elements, bounds and fields. The server casts the text of each, and where it
//! writes the result otherwise, a [`Rule`] says whether that is still the same value. Only the types in [`EXACT`] are spared.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use futures::future::BoxFuture;
use sqarrow_formats::text::notation::is_unclear_interval;

use super::literal::{self, Part};
use super::money::Money;
use super::types::oid;
use super::wire::Session;
use crate::db::write::{Altered, ServerCheck};
use crate::db::{binary_json, significant_digits};
use crate::postgres::dialect::POSTGRES;
use crate::{Error, ErrorKind, Result, shorten};

/// With no modifier, each of these keeps what it takes, and refuses the rest.
const EXACT: &str = "bool int2 int4 int8 numeric text varchar bpchar bytea uuid json jsonpath xml inet cidr \
    macaddr macaddr8 bit varbit pg_lsn tsquery refcursor citext ltree regclass regcollation regconfig \
    regdictionary regnamespace regoper regoperator regproc regprocedure regrole regtype";
const TIMES: [&str; 6] = ["date", "time", "timetz", "timestamp", "timestamptz", "interval"];
/// Besides the geometric types.
const FLOATS: [&str; 6] = ["float4", "float8", "vector", "halfvec", "sparsevec", "cube"];
/// A condition on `v`: it is a timestamp that names its offset or its zone.
const HAS_OFFSET: &str =
    "(v::timestamp::timestamptz <> v::timestamptz OR v ~* ':[0-9.]+ *([ap]m *)?([-+][0-9]|z|[a-z]{3})')";
/// A condition on `v`: it is a time of day with no date, which the server would drop.
const IS_CLOCK: &str = "v !~ '[0-9]{4}-[0-9]+-[0-9]' AND \
    v ~* '^[[:space:]]*(t?[0-9]+:|t?[0-9]{4}([0-9]{2})?([.][0-9]+)? *([a-z]+|[-+][0-9:]+)? *$|allballs)'";
const VALUES_IN_A_QUERY: usize = 10_000;

/// How the values of one column are checked.
#[derive(Debug)]
pub struct CastCheck {
    shape: Shape,
    scalars: Vec<Scalar>,
}

#[derive(Debug)]
enum Shape {
    Exact,
    /// A position among the scalars.
    Scalar(usize),
    Array(Box<Shape>, char),
    Range(Box<Shape>),
    Record(Vec<Shape>),
}

#[derive(Debug)]
struct Scalar {
    /// With its modifier.
    sql_type: String,
    rule: Rule,
    /// It keeps microseconds at most.
    is_time: bool,
    /// What it loses is precision, and not characters.
    rounds: bool,
}

/// When a text counts as the same value, though the server prints it otherwise.
#[derive(Debug)]
enum Rule {
    /// If each of these conditions on `v` holds.
    Sql(Vec<String>),
    /// If the stored value has each of its numbers.
    SameNumbers,
    Money(Money),
    /// If it repeats no key. The server is not asked.
    Json,
}

impl ServerCheck for CastCheck {
    fn for_server(&self, values: &ArrayRef) -> Result<Option<ArrayRef>> {
        self.convert_money(values)
    }
}

impl CastCheck {
    /// `None` for a type that is known to be exact.
    pub async fn of(session: &mut Session, oid: u32, modifier: i32) -> Result<Option<Arc<Self>>> {
        let mut scalars = Vec::new();
        let shape = shape_of(session, oid, modifier, &mut scalars).await?;
        Ok((!scalars.is_empty()).then(|| Arc::new(Self { shape, scalars })))
    }

    /// In the order of their rows.
    pub(super) async fn altered(&self, session: &mut Session, values: &StringArray) -> Result<Vec<Altered>> {
        let mut rows = vec![HashMap::new(); self.scalars.len()];
        // The server refuses a zero byte in any statement.
        for (row, text) in values.iter().enumerate().filter(|(_, text)| text.is_some_and(|text| !text.contains('\0'))) {
            self.shape.collect(text.unwrap_or_default().to_owned(), row, &mut rows);
        }
        let mut altered = Vec::new();
        for (index, (scalar, rows)) in self.scalars.iter().zip(rows).enumerate() {
            let money = self.money().filter(|_| index == 0);
            for (text, rows) in
                rows.iter().filter(|(text, _)| scalar.sql_type.starts_with("interval") && is_unclear_interval(text))
            {
                let reason = format!("{:?} has a figure whose unit or sign is open", shorten(text));
                altered.extend(rows.iter().map(|&row| Altered { row, reason: reason.clone(), is_rounded: false }));
            }
            for (text, stored) in scalar.altered(session, rows.keys().map(String::as_str).collect(), money).await? {
                let (what, sql_type) = (shorten(text), &scalar.sql_type);
                let reason = match stored {
                    Some(stored) if scalar.sql_type.starts_with("timestamp") => format!(
                        "{sql_type} would store {what:?} as {:?} (here a time is not moved to or from the zone of \
                         [[time-zone]], which is UTC by default)",
                        shorten(&stored)
                    ),
                    Some(stored) => format!("{sql_type} would store {what:?} as {:?}", shorten(&stored)),
                    None if matches!(scalar.rule, Rule::Json) => {
                        format!("{what} repeats a key, of which jsonb keeps the last")
                    }
                    None => format!("{what} has more digits than {sql_type} keeps, and would be rounded"),
                };
                let of_row = |&row: &usize| Altered { row, reason: reason.clone(), is_rounded: scalar.rounds };
                altered.extend(rows[text].iter().map(of_row));
            }
        }
        altered.sort_by_key(|altered| (altered.row, altered.is_rounded));
        altered.dedup_by_key(|altered| altered.row);
        Ok(altered)
    }

    fn convert_money(&self, values: &ArrayRef) -> Result<Option<ArrayRef>> {
        let (Some(money), Some(texts)) = (self.money(), values.as_string_opt::<i32>()) else { return Ok(None) };
        let convert = |text: &str| match self.shape {
            Shape::Scalar(_) => Ok(money.for_server(text)?.unwrap_or_else(|| text.to_owned())),
            _ => literal::replace_elements(text, |amount| {
                Ok::<_, Error>(money.for_server(amount)?.as_deref().map(literal::quote))
            }),
        };
        let converted = (0..texts.len()).map(|row| texts.is_valid(row).then(|| convert(texts.value(row))).transpose());
        Ok(Some(Arc::new(converted.collect::<Result<StringArray>>()?)))
    }

    /// If the column is of `money`, or of arrays of it. Those take plain decimals in any locale.
    fn money(&self) -> Option<Money> {
        let element = if let Shape::Array(element, _) = &self.shape { &**element } else { &self.shape };
        match (element, &self.scalars.first()?.rule) {
            (Shape::Scalar(_), Rule::Money(money)) => Some(*money),
            _ => None,
        }
    }
}

impl Shape {
    /// Notes `row` under each text that it has for each scalar.
    fn collect(&self, text: String, row: usize, rows: &mut [HashMap<String, Vec<usize>>]) {
        let mut descend =
            |shape: &Self, part: Part| part.text.into_iter().for_each(|text| shape.collect(text, row, rows));
        match self {
            Self::Exact => {}
            Self::Scalar(index) => rows[*index].entry(text).or_default().push(row),
            Self::Array(element, delimiter) => {
                literal::elements(&text, *delimiter).into_iter().for_each(|part| descend(element, part));
            }
            Self::Range(bound) => literal::bounds(&text).into_iter().for_each(|part| descend(bound, part)),
            Self::Record(fields) => {
                fields.iter().zip(literal::fields(&text)).for_each(|(field, part)| descend(field, part))
            }
        }
    }
}

impl Scalar {
    /// Those of `texts` that do not survive, each with what would be stored if the server was asked.
    async fn altered<'a>(
        &self,
        session: &mut Session,
        texts: Vec<&'a str>,
        money: Option<Money>,
    ) -> Result<Vec<(&'a str, Option<String>)>> {
        if matches!(self.rule, Rule::Json) {
            return Ok(texts
                .into_iter()
                .filter(|text| binary_json::is_altered(text, |_| false))
                .map(|text| (text, None))
                .collect());
        }
        let (mut altered, mut asked) = (Vec::new(), Vec::new());
        for text in texts {
            let is_too_fine = (self.is_time && is_finer_than_microseconds(text))
                || (self.sql_type.starts_with("interval") && has_inexact_fraction(text));
            match if is_too_fine { Some(false) } else { money.and_then(|money| money.holds(text)) } {
                Some(true) => {}
                Some(false) => altered.push((text, None)),
                None => asked.push(text),
            }
        }
        let survives = match &self.rule {
            Rule::Sql(conditions) if conditions.is_empty() => return Ok(altered),
            Rule::Sql(conditions) => conditions.join(" AND "),
            _ => "false".to_owned(),
        };
        let sql = format!(
            "SELECT n, stored FROM (SELECT n, v, pg_catalog.format('%s', v::{}) AS stored \
               FROM pg_catalog.unnest($1::text[]) WITH ORDINALITY AS sent (v, n) OFFSET 0) AS cast_values \
             WHERE CASE WHEN v = stored THEN false ELSE NOT ({survives}) END",
            self.sql_type
        );
        for texts in asked.chunks(VALUES_IN_A_QUERY) {
            let array = format!("{{{}}}", texts.iter().map(|text| literal::quote(text)).collect::<Vec<_>>().join(","));
            for row in session.answer_with(&sql, &array).await?.rows {
                let text = row.parse::<usize>(0).and_then(|number| texts.get(number.checked_sub(1)?));
                let (text, stored) = (*text.ok_or_else(|| Error::protocol("a value that was not sent"))?, row.text(1));
                let is_same = match self.rule {
                    Rule::Sql(_) | Rule::Json => false,
                    // Two points on it, from which the server works out its coefficients.
                    Rule::SameNumbers if self.sql_type == "line" && !text.contains('{') => true,
                    Rule::SameNumbers => has_numbers_of(&stored, text, self.rounds),
                    Rule::Money(money) => money.is_written_as(&stored, text),
                };
                altered.extend((!is_same).then_some((text, Some(stored))));
            }
        }
        Ok(altered)
    }
}

fn shape_of<'a>(
    session: &'a mut Session,
    oid: u32,
    modifier: i32,
    scalars: &'a mut Vec<Scalar>,
) -> BoxFuture<'a, Result<Shape>> {
    Box::pin(async move {
        let sql = format!(
            "SELECT t.typname, t.typtype, t.typcategory, t.typbasetype, t.typtypmod, e.oid, e.typdelim, t.typrelid, \
               pg_catalog.format_type(t.oid, -1), pg_catalog.format_type(t.oid, {modifier}) \
             FROM pg_catalog.pg_type t LEFT JOIN pg_catalog.pg_type e ON e.oid = t.typelem AND e.typarray = t.oid \
             WHERE t.oid = {oid}"
        );
        let found = session.answer(&sql).await?.rows.pop();
        let row = found.ok_or_else(|| Error::new("a column's type has been dropped").kind(ErrorKind::Busy))?;
        let name = row.text(0);
        if let Some(element) = row.parse(5) {
            let element = shape_of(session, element, modifier, scalars).await?;
            return Ok(Shape::Array(Box::new(element), row.parse(6).unwrap_or(',')));
        }
        match row.text(1).as_str() {
            "d" => shape_of(session, row.parse(3).unwrap_or(0), row.parse(4).unwrap_or(-1), scalars).await,
            kind @ ("r" | "m") => {
                let own = if kind == "r" { "rngtypid" } else { "rngmultitypid" };
                let bound =
                    session.answer(&format!("SELECT rngsubtype FROM pg_catalog.pg_range WHERE {own} = {oid}")).await?;
                Ok(Shape::Range(Box::new(shape_of(session, bound.scalar().unwrap_or(0), -1, scalars).await?)))
            }
            "c" => {
                let sql = format!(
                    "SELECT atttypid, atttypmod FROM pg_catalog.pg_attribute \
                     WHERE attrelid = {} AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
                    row.text(7)
                );
                let mut fields = Vec::new();
                for field in session.answer(&sql).await?.rows {
                    fields.push(
                        shape_of(session, field.parse(0).unwrap_or(0), field.parse(1).unwrap_or(-1), scalars).await?,
                    );
                }
                Ok(Shape::Record(fields))
            }
            "e" | "p" => Ok(Shape::Exact),
            // It refuses what its modifier does not allow.
            _ if name == "geometry" => Ok(Shape::Exact),
            _ if modifier < 0 && EXACT.split(' ').any(|exact| exact == name) => Ok(Shape::Exact),
            _ => {
                let (is_time, sql_type) = (TIMES.contains(&name.as_str()), row.text(9));
                let rule = match oid {
                    oid::MONEY => Rule::Money(Money::of(session).await?),
                    _ if name == "jsonb" => Rule::Json,
                    _ if name == "hstore" => Rule::Sql(vec![format!("{} = {}", pairs_in("v"), pairs_in("stored"))]),
                    _ if name == "geography" => Rule::Sql(vec![same_coordinates(&row.text(8))]),
                    _ if is_time
                        || matches!(oid, oid::CHAR | oid::NAME)
                        || (modifier >= 0 && oid < oid::FIRST_USER_MADE) =>
                    {
                        let modified = (modifier >= 0).then_some(&sql_type);
                        Rule::Sql(conditions(oid, &row.text(8), modified, &values_zone(session)))
                    }
                    _ => Rule::SameNumbers,
                };
                let is_number = matches!(oid, oid::NUMERIC | oid::MONEY) || FLOATS.contains(&name.as_str());
                scalars.push(Scalar {
                    sql_type,
                    rule,
                    is_time,
                    rounds: is_time || is_number || name == "jsonb" || row.text(2) == "G",
                });
                Ok(Shape::Scalar(scalars.len() - 1))
            }
        }
    })
}

/// SQL for the zone in which a plain column takes a time with no offset.
fn values_zone(session: &Session) -> String {
    let zone = session.values_zone.clone().unwrap_or(jiff::tz::TimeZone::UTC);
    match zone.iana_name() {
        Some(name) => POSTGRES.string(name),
        None => format!("INTERVAL '{} seconds'", zone.to_offset(jiff::Timestamp::now()).seconds()),
    }
}

/// That `v` is the same in the type `plain` as in a wider one, and the same with its modifier as without.
fn conditions(oid: u32, plain: &str, modified: Option<&String>, zone: &str) -> Vec<String> {
    let in_wider_type = match oid {
        oid::CHAR | oid::NAME => Some("false".to_owned()),
        oid::DATE => Some("v::date::timestamp = v::timestamp".to_owned()),
        // An offset is dropped, so it must be that of the zone to which a plain column would move the time.
        oid::TIMESTAMP => Some(format!("(NOT {HAS_OFFSET} OR v::timestamp = v::timestamptz AT TIME ZONE {zone})")),
        // With none, the server takes the session's.
        oid::TIMESTAMPTZ => Some(format!("({HAS_OFFSET} OR v::timestamptz = v::timestamp AT TIME ZONE {zone})")),
        oid::TIME => {
            Some(format!("{IS_CLOCK} AND (v::time::timetz = v::timetz OR extract(timezone FROM v::timetz) = 0)"))
        }
        oid::TIMETZ => Some(IS_CLOCK.to_owned()),
        _ => None,
    };
    let with_modifier = modified.map(|modified| match oid {
        oid::NUMERIC => format!("v::{plain} = v::{modified}"),
        _ => format!("v::{plain}::text = v::{modified}::text"),
    });
    // The server would choose the order of day and month by itself.
    let is_year_first = matches!(oid, oid::DATE | oid::TIMESTAMP | oid::TIMESTAMPTZ)
        .then(|| "v !~ '^ *[0-9]{1,2}[./-][0-9]{1,2}[./-]'".to_owned());
    in_wider_type.into_iter().chain(with_modifier).chain(is_year_first).collect()
}

/// SQL for a number that grows with the pairs in the text of an `hstore`, which keeps one value for each key.
fn pairs_in(text: &str) -> String {
    let unquoted = format!(r#"pg_catalog.regexp_replace({text}, E'"([^"\\\\]|\\\\.)*"', 'x', 'g')"#);
    format!("pg_catalog.array_length(pg_catalog.string_to_array(pg_catalog.btrim({unquoted}) || ' ', '=>'), 1)")
}

/// That PostGIS has not moved a point of `v` into the range of longitudes and latitudes.
fn same_coordinates(geography: &str) -> String {
    let schema = geography.strip_suffix("geography").unwrap_or_default();
    format!("{schema}st_asbinary(v::{schema}geometry) = {schema}st_asbinary(v::{geography}::{schema}geometry)")
}

fn is_finer_than_microseconds(time: &str) -> bool {
    time.split('.').skip(1).any(|rest| rest.bytes().take_while(u8::is_ascii_digit).skip(6).any(|digit| digit != b'0'))
}

/// Whether an interval has a fraction of years that is no whole month, or of a short unit that is no whole microsecond.
fn has_inexact_fraction(interval: &str) -> bool {
    /// How the name of a unit begins, and how many months or microseconds it has.
    const UNITS: [(&str, u64); 8] = [
        ("y", 12),
        ("dec", 120),
        ("c", 1200),
        ("millis", 1000),
        ("mil", 12_000),
        ("ms", 1000),
        ("us", 1),
        ("micro", 1),
    ];
    interval.to_ascii_lowercase().split('.').skip(1).any(|rest| {
        let (digits, unit) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        // Any further digit is finer than a microsecond anyway.
        let millionths = format!("{digits:0<6.6}").parse::<u64>().unwrap_or(0);
        let size = UNITS.iter().find(|(name, _)| unit.trim_start().starts_with(name));
        size.is_some_and(|(_, size)| !(millionths * size).is_multiple_of(1_000_000))
    })
}

/// Whether each number in `text` is in `stored`. A float may be written with few digits or many, but not with others.
fn has_numbers_of(stored: &str, text: &str, are_floats: bool) -> bool {
    let (kept, given) = (numbers(stored), numbers(text));
    let is_same = |kept: &str, given: &str| {
        let (Ok(double), Ok(single), Ok(value)) = (kept.parse::<f64>(), kept.parse::<f32>(), given.parse::<f64>())
        else {
            return false;
        };
        let digits = significant_digits(given);
        let is_it = |formatted: &str| formatted.parse() == Ok(value) && significant_digits(formatted) == digits;
        let places = digits.len().clamp(f32::DIGITS as usize, 800) - 1;
        is_it(kept) || (are_floats && [double, single.into()].iter().any(|float| is_it(&format!("{float:.places$e}"))))
    };
    let formatted: BTreeSet<_> = kept.iter().collect();
    // Some types put their parts in order.
    let is_kept = |(at, given): (usize, &&str)| {
        formatted.contains(given) || kept.get(at).into_iter().chain(&kept).any(|kept| is_same(kept, given))
    };
    let digits = |text: &str| text.bytes().filter(u8::is_ascii_digit).collect::<Vec<_>>();
    (given.iter().enumerate().all(is_kept) && given.is_empty() == kept.is_empty())
        || (!are_floats && digits(stored) == digits(text))
}

fn numbers(text: &str) -> Vec<&str> {
    let words = text.split(|c: char| !c.is_ascii_digit() && !"+-.eE".contains(c));
    words.filter(|word| word.contains(|c: char| c.is_ascii_digit())).collect()
}
