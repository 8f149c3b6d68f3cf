//! Whether `LOAD DATA` may move files into a table. Hive does not look inside them, and would show whatever they seem to hold.

use sqarrow_connectors::hive::{Column, Table, describe};
use sqarrow_connectors::store::Location;

use super::{Route, TableLoad};
use crate::files::hive::{NAME_METASTORE, storage};
use crate::files::read::Listing;
use crate::{Creation, Error, Format, Result, TextLayout};

const INTEGERS: [&str; 4] = ["tinyint", "smallint", "int", "bigint"];

/// What Hive says of the table.
pub enum Described {
    NotAsked,
    /// Or Hive has refused for another reason, and then creating it fails.
    Missing,
    As(Box<Table>),
}

impl TableLoad {
    /// Asks Hive, if files are to be moved into a table that may exist.
    pub async fn describe(&self, waiting: &Location) -> Result<Described> {
        if self.route != Route::LoadData || self.spec.creation != Creation::IfMissing {
            return Ok(Described::NotAsked);
        }
        if let Some(text) = self.program.ask(&format!("DESCRIBE FORMATTED {}", self.name.sql())).await? {
            return match describe::parse(&text) {
                Some(table) => Ok(Described::As(Box::new(table))),
                None if text.contains("InputFormat") => {
                    Err(Error::new(format!("Hive's description of {} cannot be read", self.name), NAME_METASTORE))
                }
                None => Ok(Described::NotAsked),
            };
        }
        let goes_on = self.increment.as_ref().is_some_and(|increment| !increment.trusts_cursor) && !self.replaces();
        if goes_on && waiting.exists().await? && Listing::of_directory(waiting).await?.rows_gone() > 0 {
            return Err(Error::new(
                format!("Hive does not describe {}, though the cursor in {waiting} has loaded rows", self.name),
                "if it was dropped, fill it again with [[full-refresh]]; if that cursor is another table's, give each table a \
                 [[target-dir]] of its own; [[verbose]] shows Hive's answer",
            ));
        }
        Ok(Described::Missing)
    }

    /// Refuses a table that would misread the files, and says how the script is to create one.
    pub fn creation(&self, described: &Described) -> Result<Creation> {
        match described {
            // Sqoop's own statement is kept.
            Described::Missing if !self.spec.like_sqoop => Ok(Creation::Always),
            Described::As(table) if let Some(difference) = self.difference(table)? => Err(Error::new(
                format!("{} would misread the files, since {difference}", self.name),
                "name the Metastore with [[hive-metastore]], and they are written as the table is laid out",
            )),
            _ => Ok(self.spec.creation),
        }
    }

    fn difference(&self, table: &Table) -> Result<Option<String>> {
        let wanted = self.new_table(self.definition()?, "")?;
        Ok(match (storage::readable(table, &table.storage()), &self.asked.format) {
            (Ok(Format::Text(own)), Format::Text(written)) if self.spec.like_sqoop => {
                storage::writable(table).err().or_else(|| difference_from_sqoops_text(table, &own, &wanted, written))
            }
            _ => difference(table, &wanted),
        })
    }
}

/// Sqoop's users make tables by hand, with names of their own and finer types than its `DOUBLE` and `STRING`.
fn difference_from_sqoops_text(
    table: &Table,
    own: &TextLayout,
    wanted: &Table,
    written: &TextLayout,
) -> Option<String> {
    let has_own_null = own.null_string != TextLayout::hive().null_string;
    if own.field_terminator != written.field_terminator
        || (own.escape.is_some() && own.escape != written.escape)
        || (has_own_null && own.null_string != written.null_string)
    {
        return Some("it has other delimiters, escapes or NULL".to_owned());
    }
    let (own, wanted) = (table.storage().columns(), wanted.storage().columns());
    let kind = |column: &Column| column.hive_type.split('(').next().unwrap_or_default().to_owned();
    let is_number = |kind: &str| INTEGERS.contains(&kind) || ["float", "double", "decimal"].contains(&kind);
    let holds = |(column, field): (&Column, &Column)| {
        let is_moved = column.name != field.name && own.iter().any(|other| other.name == field.name);
        !is_moved
            && match (kind(column).as_str(), kind(field).as_str()) {
                ("string" | "varchar" | "char", _) | ("date" | "timestamp", "string") => true,
                ("int" | "smallint" | "tinyint", "bigint") => false,
                (own, wanted) => own == wanted || (is_number(own) && is_number(wanted)),
            }
    };
    (!own.iter().zip(&wanted).all(holds))
        .then(|| format!("its columns are ({}), and theirs ({})", list(&own), list(&wanted)))
}

fn difference(table: &Table, wanted: &Table) -> Option<String> {
    let format = match (storage::writable(table), storage::writable(wanted).ok()?) {
        (Err(obstacle), _) => return Some(obstacle),
        (Ok(format), wanted) if format.name() != wanted.name() => {
            return Some(format!("it is stored as {}", format.name()));
        }
        (Ok(Format::Text(layout)), Format::Text(wanted)) if layout != wanted => {
            return Some("it has other delimiters, escapes or NULL".to_owned());
        }
        (Ok(format), _) => format,
    };
    let rank = |column: &Column| INTEGERS.iter().position(|name| *name == column.hive_type);
    let holds = |column: &Column, wanted: &Column, is_text: bool| {
        let is_wider = rank(column).zip(rank(wanted)).is_some_and(|(own, wanted)| own >= wanted);
        let is_string = is_text && column.hive_type == "string" && wanted.hive_type != "binary";
        column.name == wanted.name && (column.hive_type == wanted.hive_type || is_wider || is_string)
    };
    let compare = |kind: &str, own: Vec<Column>, wanted: Vec<Column>, is_text: bool| {
        let fits =
            own.len() == wanted.len() && own.iter().zip(&wanted).all(|(own, wanted)| holds(own, wanted, is_text));
        (!fits).then(|| format!("its {kind} are ({}), and theirs ({})", list(&own), list(&wanted)))
    };
    compare("columns", table.storage().columns(), wanted.storage().columns(), matches!(format, Format::Text(_)))
        .or_else(|| compare("partition columns", table.partition_columns(), wanted.partition_columns(), true))
}

fn list(columns: &[Column]) -> String {
    columns.iter().map(|column| format!("{} {}", column.name, column.hive_type)).collect::<Vec<_>>().join(", ")
}
