//! Hive's names for partition directories.

use std::fmt::Write;

use super::{Column, literal, quote};

pub const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// Hive's escapes. `/` is among them and a name always holds `=`, so no value can lead out of its directory.
pub fn escape(text: &str, out: &mut String) {
    for character in text.chars() {
        if character.is_ascii_control() || "\"#%'*/:=?\\{[]^".contains(character) {
            let _ = write!(out, "%{:02X}", character as u8);
        } else {
            out.push(character);
        }
    }
}

/// The column and the value that a directory's name stands for.
pub fn parse(name: &str) -> Option<(String, Option<String>)> {
    let unescape = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (column, value) = name.split_once('=').filter(|(column, _)| !column.is_empty())?;
    Some((unescape(column), (value != NULL).then(|| unescape(value))))
}

/// The directories of a partition, ending in `/`.
pub fn of(values: &[(String, Option<String>)]) -> String {
    let mut path = String::new();
    for (column, value) in values {
        escape(column, &mut path);
        path.push('=');
        escape(value.as_deref().unwrap_or(NULL), &mut path);
        path.push('/');
    }
    path
}

/// As the Metastore has them, with its own word for NULL.
pub fn values(name: &str) -> Vec<String> {
    name.split('/').filter_map(parse).map(|(_, value)| value.unwrap_or(NULL.to_owned())).collect()
}

/// HiveQL for the rows of these partitions.
pub fn condition<'a>(keys: &[Column], partitions: impl Iterator<Item = &'a Vec<String>>) -> String {
    let term = |(key, value): (&Column, &String)| match value.as_str() {
        NULL => format!("({0} IS NULL OR {0} = {1})", quote(&key.name), literal(value)),
        _ => format!("{} = {}", quote(&key.name), literal(value)),
    };
    let each =
        partitions.map(|values| format!("({})", keys.iter().zip(values).map(term).collect::<Vec<_>>().join(" AND ")));
    each.reduce(|all, next| format!("{all} OR {next}")).unwrap_or("1 = 0".to_owned())
}
