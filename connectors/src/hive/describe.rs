//! A table as `DESCRIBE FORMATTED` shows it, for where there is no Metastore to ask.

use std::collections::BTreeMap;

use super::{Column, Storage, Table};

/// `None` if the text describes no table.
pub fn parse(text: &str) -> Option<Table> {
    let (mut columns, mut partition_columns) = (Vec::new(), Vec::new());
    let (mut facts, mut settings) = (BTreeMap::new(), BTreeMap::new());
    let (mut section, mut has_begun) = ("", false);
    for line in text.lines() {
        let mut fields = line.split('\t').map(str::trim);
        let [first, second, third] = std::array::from_fn(|_| fields.next().unwrap_or_default());
        let column = || Column { name: first.to_owned(), hive_type: second.to_lowercase() };
        match (first, second) {
            ("# col_name" | "col_name", "data_type") => has_begun = true,
            ("", "" | "NULL") => {}
            _ if first.starts_with('#') => section = first,
            ("", name) => drop(settings.insert(name.to_owned(), unescape(third))),
            _ if section.is_empty() && has_begun => columns.push(column()),
            _ if section == "# Partition Information" => partition_columns.push(column()),
            _ => drop(facts.insert(first, second)),
        }
    }
    let fact = |name: &str| facts.get(name).copied().unwrap_or_default();
    let classes = [fact("InputFormat:"), fact("OutputFormat:"), fact("SerDe Library:")];
    let mut storage = Storage::of_classes(classes, facts.get("Location:")?, &columns, &settings);
    if !["", "[]"].contains(&fact("Bucket Columns:")) {
        storage = storage.bucketed_by(fact("Bucket Columns:"));
    }
    Some(Table::new(fact("Database:"), "", fact("Owner:"), storage, &partition_columns, false))
}

/// Hive spells a setting as Java would in a string, which JSON shares.
fn unescape(text: &str) -> String {
    serde_json::from_str(&format!("\"{text}\"")).unwrap_or_else(|_| text.to_owned())
}
