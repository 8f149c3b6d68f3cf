//! A table as `DESCRIBE FORMATTED` shows it, for where there is no Metastore to ask.

use std::collections::BTreeMap;

use super::{Column, Storage, Table};

/// `None` if the text describes no table.
pub fn parse(text: &str) -> Option<Table> {
    let (mut columns, mut partition_columns) = (Vec::new(), Vec::new());
    let (mut details, mut settings) = (BTreeMap::new(), BTreeMap::new());
    let (mut section, mut has_begun) = ("", false);
    for line in text.lines() {
        // Where `hive` is Beeline in disguise, it draws a box.
        let boxed = line.strip_prefix('|').and_then(|line| line.trim_end().strip_suffix('|'));
        let mut fields = boxed.map_or(line.splitn(3, '\t'), |line| line.splitn(3, '|')).map(str::trim);
        let [first, second, third] = std::array::from_fn(|_| fields.next().unwrap_or_default());
        let column = || Column { name: first.to_owned(), hive_type: second.to_lowercase() };
        match (first, second) {
            ("# col_name" | "col_name", "data_type") => has_begun = true,
            ("", "" | "NULL") => {}
            _ if first.starts_with("+-") => {}
            _ if first.starts_with('#') => section = first,
            // The table's properties come first, and win over its SerDe's.
            ("", name) => drop(settings.entry(name.to_owned()).or_insert(unescape(third))),
            _ if section.is_empty() && has_begun => columns.push(column()),
            _ if section == "# Partition Information" => partition_columns.push(column()),
            _ => drop(details.insert(first, second)),
        }
    }
    let detail = |name: &str| details.get(name).copied().unwrap_or_default();
    let classes = [detail("InputFormat:"), detail("OutputFormat:"), detail("SerDe Library:")];
    let mut storage = Storage::of_classes(classes, details.get("Location:")?, &columns, &settings);
    if !["", "[]"].contains(&detail("Bucket Columns:")) {
        storage = storage.bucketed_by(detail("Bucket Columns:"));
    }
    Some(Table::new(detail("Database:"), "", detail("Owner:"), storage, &partition_columns, false))
}

/// Hive writes a setting as Java would in a string, which JSON shares.
fn unescape(text: &str) -> String {
    serde_json::from_str(&format!("\"{text}\"")).unwrap_or_else(|_| text.to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_boxed_answer_is_read_with_a_bar_as_its_delimiter() {
        let table = super::parse(
            "+-----+\n| col_name | data_type | comment |\n+-----+\n| id | int | |\n| | NULL | NULL |\n\
             | # Detailed Table Information | NULL | NULL |\n| Location: | hdfs://nn/t | NULL |\n| | field.delim | | |\n",
        );
        let storage = table.unwrap().storage();
        assert_eq!(storage.columns(), [super::Column { name: "id".into(), hive_type: "int".into() }]);
        assert_eq!(storage.settings()["field.delim"], "|");
    }
}
