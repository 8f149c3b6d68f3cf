//! Changes to a key's SQL type that give its old values another text, as padding does. Their rows would be there twice.

use std::collections::BTreeMap;

use sqarrow_connectors::db::{Column, Relation};

use super::target::Target;
use crate::state::cursor::Cursor;
use crate::{Error, Result};

/// Types that keep a value as it is given.
const VARYING: [&str; 10] = [
    "character varying",
    "citext",
    "longtext",
    "mediumtext",
    "nvarchar",
    "text",
    "tinytext",
    "varbinary",
    "varchar",
    "varchar2",
];

/// The SQL type of each of these columns, by its name.
pub fn of(relation: &Relation, key: &[usize]) -> BTreeMap<String, String> {
    key.iter().map(|&at| (relation.columns[at].name.clone(), relation.columns[at].sql_type.clone())).collect()
}

/// Refuses a change that is not known to keep the values. With no cursor to say what the types were, the manifest does.
pub fn check(target: &Target, last: Option<&Cursor>, relation: &Relation, key: &[usize]) -> Result<()> {
    let manifest = target.listing.manifest.as_ref().filter(|_| target.cursors().len() <= usize::from(last.is_some()));
    for column in key.iter().map(|&at| &relation.columns[at]) {
        let mut stored = manifest.iter().flat_map(|old| old.columns.iter().chain(&old.partition_columns));
        let stored = stored.find(|old| old.source_name == column.name).and_then(|old| old.sql_type.as_ref());
        let was = last.and_then(|last| last.history.key_types.get(&column.name)).or(stored);
        if let Some(was) = was.filter(|was| !keeps_values(was, column, relation)) {
            return Err(Error::data(
                format!(
                    "the key `{}` has changed from {was} to {}, so its values may no longer match those in {}",
                    column.name, column.sql_type, target.label
                ),
                "replace its rows with [[full-refresh]]; if no value has changed, not even in its padding, add \
                 [[trust-cursor]] once",
            ));
        }
    }
    Ok(())
}

fn keeps_values(was: &str, column: &Column, relation: &Relation) -> bool {
    let parts = |sql_type: &str| {
        let mut pieces = sql_type.split(['(', ')']);
        let name = pieces.next().unwrap_or_default().trim().to_lowercase();
        (name, pieces.next().and_then(|size| size.parse::<u32>().ok()))
    };
    let ((old, old_size), (new, new_size)) = (parts(was), parts(&column.sql_type));
    let unsized_places = if relation.dialect.capabilities().has_whole_seconds_by_default { 0 } else { 6 };
    // Whole minutes have `None`.
    let places = |name: &str, size: Option<u32>| match name {
        "smalldatetime" => None,
        "date" | "datetime" => size.or(Some(0)),
        _ => size.or(Some(unsized_places)),
    };
    match column.data_type() {
        _ if was == column.sql_type => true,
        // Numbers are compared by their values, and may only widen.
        data_type if data_type.is_numeric() || new == "numeric" => true,
        data_type if data_type.is_temporal() => places(&new, new_size) >= places(&old, old_size),
        _ if old == "enum" && new == "enum" => true,
        _ => VARYING.contains(&new.as_str()) && (VARYING.contains(&old.as_str()) || old == "uuid" || old == "enum"),
    }
}
