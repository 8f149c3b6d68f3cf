//! The changes to a source's columns that a target can follow: a column is added, or a type widens.

use sqarrow_formats::type_names::widens;

use super::append;
use crate::files::read::{Listed, Listing, Opened, sequence_file};
use crate::state::manifest::{Column, Manifest};
use crate::{Error, Format, Result};

#[derive(Default)]
pub struct Evolution {
    /// For each file, whether it must be written again to have the new schema. Few readers can mix two.
    pub is_outdated: Vec<bool>,
    pub added: Vec<String>,
}

/// Remedies for a change that cannot be followed.
pub const REFRESH: &str = "replace its rows with [[full-refresh]]";
pub const IMPORT_ANEW: &str = "import anew to another directory";

/// `subject` starts a message, such as "cannot add to DIR", and `remedy` ends it.
pub async fn follow(listing: &Listing, new: &Manifest, subject: &str, remedy: &str) -> Result<Evolution> {
    let refusal = |reason: String| {
        Error::data(
            format!("{subject}: {reason}"),
            format!(
                "keep to the target's columns and settings ([[types]] sqoop, if Sqoop wrote it; [[map-type]] for one column), or {remedy}"
            ),
        )
    };
    let (mut evolution, mut recorded_differ) = (Evolution::default(), false);
    if let Some(old) = listing.manifest.as_ref().filter(|_| !listing.files.is_empty()) {
        let mut same_columns = Manifest { columns: old.columns.clone(), ..new.clone() };
        let mut pairs = old.partition_columns.iter().zip(&new.partition_columns);
        if old.partition_columns.len() == new.partition_columns.len()
            && pairs.all(|(old, new)| old.name == new.name && holds(new, old))
        {
            same_columns.partition_columns.clone_from(&old.partition_columns);
        }
        same_columns.difference(old).map_or(Ok(()), |difference| Err(refusal(difference)))?;
        recorded_differ = compare(&old.columns, new, &mut evolution.added).map_err(refusal)?;
    }
    for listed in &listing.files {
        let differs = match listed.recorded() {
            Some(_) => recorded_differ,
            None if listed.bytes == 0 => false,
            None => foreign_differs(listed, new, &mut evolution.added).await?.map_err(refusal)?,
        };
        evolution.is_outdated.push(differs);
    }
    Ok(evolution)
}

/// For a file that another tool wrote. Text says nothing about its columns.
async fn foreign_differs(listed: &Listed, new: &Manifest, added: &mut Vec<String>) -> Result<Result<bool, String>> {
    let opened = Opened::open(&listed.location).await?;
    if let Some(difference) = append::other_layout(listed, &opened, new) {
        return Ok(Err(difference));
    }
    if let Opened::Sequence(file) = opened {
        return Ok(sequence_file::difference(file, new).await?.map_or(Ok(false), Err));
    }
    let Some(schema) = opened.native_schema() else { return Ok(Ok(false)) };
    let column = |field: &std::sync::Arc<arrow::datatypes::Field>| {
        let found = Column::of(field, field.name(), field.data_type());
        // Hive's forms, INT96 and milliseconds, stand for both kinds of timestamp.
        let is_time = |column: &Column| {
            column.type_name.starts_with("instant")
                || (column.type_name == "timestamp" && new.types == crate::Types::Hive)
        };
        let is_alike = |known: &&Column| {
            known.name.eq_ignore_ascii_case(&found.name)
                && (known.type_name == found.type_name || (is_time(known) && is_time(&found)))
        };
        new.columns.iter().find(is_alike).cloned().unwrap_or(found)
    };
    Ok(compare(&schema.fields().iter().map(column).collect::<Vec<_>>(), new, added))
}

/// Whether files with the `old` columns must be written again, or why they cannot be.
fn compare(old: &[Column], new: &Manifest, added: &mut Vec<String>) -> Result<bool, String> {
    let is_sequence = new.is_of(&Format::SequenceFile);
    for column in old {
        let name = &column.source_name;
        match new.columns.iter().find(|new| new.name == column.name) {
            None => return Err(format!("it has the column `{name}`, which the source no longer gives")),
            Some(new) if !holds(new, column) || (is_sequence && new.java_kind() != column.java_kind()) => {
                let pick = |c: &Column| {
                    if new.native_type == column.native_type { c.type_name.clone() } else { c.native_type.clone() }
                };
                return Err(format!("column `{name}` has changed from {} to {}", pick(column), pick(new)));
            }
            Some(_) => {}
        }
    }
    if new.text.is_some() || is_sequence {
        let format = if is_sequence { "a SequenceFile" } else { "text" };
        let moved =
            new.columns.iter().enumerate().find(|(at, new)| old.get(*at).is_none_or(|old| old.name != new.name));
        let reason = |(_, column): (_, &Column)| {
            format!("column `{}` is new or has moved, and {format} knows its fields by position", column.name)
        };
        return moved.map(reason).map_or(Ok(false), Err);
    }
    for column in new.columns.iter().filter(|new| old.iter().all(|old| old.name != new.name)) {
        if !added.contains(&column.source_name) {
            added.push(column.source_name.clone());
        }
    }
    let outline =
        |columns: &[Column]| columns.iter().map(|c| (c.name.clone(), c.type_name.clone())).collect::<Vec<_>>();
    Ok(outline(old) != outline(&new.columns))
}

/// Whether `new` can hold every value of `old`.
fn holds(new: &Column, old: &Column) -> bool {
    let is_number = new.number_as_text || new.native_type.starts_with("decimal");
    widens(&old.native_type, &new.native_type, is_number) && widens(&old.type_name, &new.type_name, is_number)
}
