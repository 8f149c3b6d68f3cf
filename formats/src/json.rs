//! Values of any Arrow type as JSON, with every digit of each number.
//!
//! What JSON has no type for is a string, as in PostgreSQL's `to_json`: dates and times in ISO 8601, bytes as `\xdead`,
//! and `NaN` and the infinities.

use std::collections::HashSet;

use arrow::array::{Array, AsArray, StringArray, StringBuilder};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef};
use jiff::tz::TimeZone;

use crate::extension::Extension;
use crate::scalar;
use crate::{Error, Result};

/// NULL stays NULL, and is `null` within another value. Instants are in UTC.
pub fn to_json(array: &dyn Array) -> Result<StringArray> {
    let json = encode(array, None)?;
    match json.repeated_keys.first() {
        Some(&row) => Err(Error::Unsupported(format!("a key occurs twice in one object: {}", json.texts.value(row)))),
        None => Ok(json.texts),
    }
}

/// A column as JSON.
pub struct Json {
    pub texts: StringArray,
    /// The rows, in order, that have an object with the same key twice. Most readers would keep only one of the values.
    pub repeated_keys: Vec<usize>,
}

impl From<StringArray> for Json {
    fn from(texts: StringArray) -> Self {
        Self { texts, repeated_keys: Vec::new() }
    }
}

impl Json {
    /// Appends one value. Returns whether it repeats a key.
    fn write(&self, index: usize, out: &mut String) -> bool {
        out.push_str(if self.texts.is_valid(index) { self.texts.value(index) } else { "null" });
        self.repeated_keys.binary_search(&index).is_ok()
    }
}

/// As [`to_json`], for values that may be of an extension type, and with the faults left to the caller.
pub fn encode(array: &dyn Array, extension: Option<&Extension>) -> Result<Json> {
    use DataType::*;
    let as_type = |to: &DataType| {
        let strict = CastOptions { safe: false, ..Default::default() };
        encode(&cast_with_options(array, to, &strict)?, extension)
    };
    match array.data_type() {
        Null => Ok(StringArray::new_null(array.len()).into()),
        Dictionary(_, values) => as_type(values),
        RunEndEncoded(_, values) => as_type(values.data_type()),
        LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) => as_type(&List(item.clone())),
        List(item) => list(array, item),
        Struct(branches) if extension == Some(&Extension::Union) => chosen_branch(array, branches),
        Struct(members) => object(array, members),
        Map(..) => map(array),
        Union(members, _) => {
            let union = array.as_union();
            let choice = |(id, field): (i8, &FieldRef)| Ok((id, member(union.child(id), field)?));
            let choices = members.iter().map(choice).collect::<Result<Vec<_>>>()?;
            build(array, |row, out| {
                let chosen = choices.iter().find(|(id, _)| *id == union.type_id(row));
                chosen.is_some_and(|(_, json)| json.write(union.value_offset(row), out))
            })
        }
        data_type => {
            let texts = scalar::strings(array, extension, &TimeZone::UTC)?;
            if data_type == &Boolean || extension == Some(&Extension::Json) {
                return Ok(texts.into());
            }
            build(array, |row, out| {
                let text = texts.value(row);
                match data_type {
                    _ if data_type.is_numeric() && text.ends_with(|last: char| last.is_ascii_digit()) => {
                        out.push_str(text)
                    }
                    Timestamp(..) => quote(&text.replacen(' ', "T", 1), out),
                    _ => quote(text, out),
                }
                false
            })
        }
    }
}

fn member(array: &dyn Array, field: &Field) -> Result<Json> {
    encode(array, Extension::of(field).as_ref())
}

fn list(array: &dyn Array, item: &Field) -> Result<Json> {
    let lists = array.as_list::<i32>();
    let (first, count) = used(lists.value_offsets());
    let items = member(&lists.values().slice(first, count), item)?;
    build(array, |row, out| {
        let (start, end) = (lists.value_offsets()[row] as usize, lists.value_offsets()[row + 1] as usize);
        enclose(['[', ']'], start - first..end - first, out, |index, out| items.write(index, out))
    })
}

fn object(array: &dyn Array, fields: &[FieldRef]) -> Result<Json> {
    let members = array.as_struct().columns().iter().zip(fields).map(|(column, field)| member(column, field));
    let members = members.collect::<Result<Vec<_>>>()?;
    let repeats = fields.iter().map(|field| field.name()).collect::<HashSet<_>>().len() < fields.len();
    build(array, |row, out| {
        let repeats_within = enclose(['{', '}'], 0..fields.len(), out, |index, out| {
            quote(fields[index].name(), out);
            out.push(':');
            members[index].write(row, out)
        });
        repeats || repeats_within
    })
}

fn chosen_branch(array: &dyn Array, fields: &[FieldRef]) -> Result<Json> {
    let branches = array.as_struct().columns().iter().zip(fields).map(|(column, field)| member(column, field));
    let branches = branches.collect::<Result<Vec<_>>>()?;
    build(array, |row, out| {
        let chosen = branches.iter().find(|branch| branch.texts.is_valid(row));
        chosen.or(branches.first()).is_some_and(|branch| branch.write(row, out))
    })
}

/// A key that is no string becomes the string of its JSON.
fn map(array: &dyn Array) -> Result<Json> {
    let maps = array.as_map();
    let (first, count) = used(maps.value_offsets());
    let (key_field, value_field) = maps.entries_fields();
    let keys = member(&maps.keys().slice(first, count), key_field)?;
    let values = member(&maps.values().slice(first, count), value_field)?;
    build(array, |row, out| {
        let (start, end) = (maps.value_offsets()[row] as usize, maps.value_offsets()[row + 1] as usize);
        let mut seen = HashSet::new();
        enclose(['{', '}'], start - first..end - first, out, |index, out| {
            let key = if keys.texts.is_valid(index) { keys.texts.value(index) } else { "null" };
            match key.starts_with('"') {
                true => out.push_str(key),
                false => quote(key, out),
            }
            out.push(':');
            values.write(index, out) | !seen.insert(key)
        })
    })
}

/// The first child value that these offsets reach, and how many they reach. A slice shares its whole array's children.
fn used(offsets: &[i32]) -> (usize, usize) {
    let (first, end) = (offsets.first().map_or(0, |&at| at as usize), offsets.last().map_or(0, |&at| at as usize));
    (first, end - first)
}

/// Writes parts with commas between them. Returns whether any repeats a key.
fn enclose(
    [open, close]: [char; 2],
    parts: std::ops::Range<usize>,
    out: &mut String,
    mut write: impl FnMut(usize, &mut String) -> bool,
) -> bool {
    let mut repeats = false;
    out.push(open);
    for index in parts.clone() {
        if index > parts.start {
            out.push(',');
        }
        repeats |= write(index, out);
    }
    out.push(close);
    repeats
}

fn quote(text: &str, out: &mut String) {
    out.push_str(&serde_json::to_string(text).unwrap_or_default());
}

/// `write` appends a row's value, and returns whether it repeats a key.
fn build(array: &dyn Array, write: impl Fn(usize, &mut String) -> bool) -> Result<Json> {
    let nulls = array.logical_nulls();
    let mut texts = StringBuilder::new();
    let mut repeated_keys = Vec::new();
    let mut text = String::new();
    for row in 0..array.len() {
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            texts.append_null();
            continue;
        }
        text.clear();
        if write(row, &mut text) {
            repeated_keys.push(row);
        }
        if i32::try_from(texts.values_slice().len() + text.len()).is_err() {
            return Err(Error::Unsupported("a value's JSON would be longer than 2 GiB".to_owned()));
        }
        texts.append_value(&text);
    }
    Ok(Json { texts: texts.finish(), repeated_keys })
}
