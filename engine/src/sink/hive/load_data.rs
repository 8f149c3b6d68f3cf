//! Whether `LOAD DATA` may move files into a table. Hive does not look inside them, and would show whatever they seem to hold.

use sqarrow_connectors::hive::compatibility::{difference, difference_from_sqoops_text};
use sqarrow_connectors::hive::{Table, describe, storage};
use sqarrow_connectors::store::Location;

use super::{Route, TableLoad};
use crate::files::hive::NAME_METASTORE;
use crate::files::read::Listing;
use crate::{Creation, Error, Format, Result};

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
            Described::Missing if !self.spec.writes_sqoop_statements => Ok(Creation::Always),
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
            (Ok(Format::Text(own)), Format::Text(written)) if self.spec.accepts_similar_table => {
                storage::writable(table).err().or_else(|| difference_from_sqoops_text(table, &own, &wanted, written))
            }
            _ => difference(table, &wanted),
        })
    }
}
