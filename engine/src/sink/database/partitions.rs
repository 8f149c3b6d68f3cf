//! Which directories of a file's path fill columns.
//!
//! Those below the given or matched path always do. An outer one, such as that of `orders/day=1`, is the user's way to
//! choose files, so it fills a column only if the table has one that the file leaves empty.

use arrow::datatypes::{DataType, Field, Fields};
use sqarrow_connectors::db::metadata;
use sqarrow_connectors::db::write::Destination;
use sqarrow_connectors::names::position;

use super::Context;
use crate::files::read::{Listed, partition_field};
use crate::pipeline::Split;
use crate::{Error, Result, WriteMode};

/// What a file has by itself.
pub struct Own {
    /// Empty for text that does not name them.
    pub fields: Fields,
    /// How many fields a record has, if they may go to columns by position.
    pub positions: Option<usize>,
}

/// Each with its value. With no `target`, the table is still to be made.
pub fn of_file(
    listed: &Listed,
    own: &Own,
    chosen: &[String],
    target: Option<&Destination>,
) -> Vec<(Field, Option<String>)> {
    let inner: Vec<_> = listed.partitions_beside(&own.fields).cloned().collect();
    let mut outer = listed.outer_partitions();
    outer.retain(|(name, _)| {
        let is_wanted = match target {
            Some(target) => target.position(name).is_ok(),
            None => listed.in_table.split('/').any(|directory| directory.starts_with(&format!("{name}="))),
        };
        let is_chosen = chosen.is_empty() || position(name, chosen.iter().map(String::as_str)).is_some();
        is_wanted && is_chosen && position(name, own.fields.iter().map(|field| field.name().as_str())).is_none()
    });
    if let (Some(target), Some(count)) = (target, own.positions) {
        let has_names = !own.fields.is_empty() && own.fields.iter().all(|field| target.position(field.name()).is_ok());
        let columns = if chosen.is_empty() { target.columns.len() } else { chosen.len() };
        // Sqoop's scripts often name a directory for a column that its files still have.
        if !has_names && count + inner.len() + outer.len() != columns {
            outer.clear();
        }
    }
    outer.into_iter().chain(inner).map(|(name, value)| (partition_field(listed, &name), value)).collect()
}

/// A partition for a new table: of integers, if nothing describes it and all its values are written as those are.
pub fn typed(field: &Field, files: &[Split]) -> Field {
    let prefix = format!("{}=", field.name());
    let values = files.iter().flat_map(|file| file.name.split('/')).filter_map(|part| part.strip_prefix(&prefix));
    let mut values = values.filter(|&value| value != "__HIVE_DEFAULT_PARTITION__").peekable();
    let is_integer = |value: &str| value.parse::<i64>().is_ok_and(|number| number.to_string() == value);
    match !field.metadata().contains_key(metadata::JDBC_TYPE) && values.peek().is_some() && values.all(is_integer) {
        true => field.clone().with_data_type(DataType::Int64),
        false => field.clone(),
    }
}

/// Refuses to leave a column empty whose value is in the path, as a transform does, which sees no outer partitions.
pub fn check_filled(outer: &[String], target: &Destination, filled: &[usize], context: &Context) -> Result<()> {
    let is_unfilled = |name: &&String| {
        target.position(name).is_ok_and(|column| !filled.contains(&column) && !target.columns[column].is_generated)
    };
    match outer.iter().find(is_unfilled) {
        Some(name) if context.job.columns.is_empty() && !matches!(context.run.job.mode, WriteMode::Update(_)) => {
            Err(Error::new(
                format!("the path has the partition `{name}`, and nothing fills that column of {}", target.label),
                "name the directory above the partitions, make the column in the [[transform]], or leave it out with [[columns]]",
            ))
        }
        _ => Ok(()),
    }
}
