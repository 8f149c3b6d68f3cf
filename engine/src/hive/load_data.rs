//! Whether `LOAD DATA` may move files into a table. Hive does not look inside them, and would show whatever they seem to hold.

use sqarrow_connectors::hive::{Column, Table, describe};

use super::{Creation, Load, Route, storage};
use crate::{Error, Format, Result};

const INTEGERS: [&str; 4] = ["tinyint", "smallint", "int", "bigint"];

impl Load {
    /// Refuses a table that would misread the files, and says how the script is to create one. As in Sqoop, a load under
    /// its name does not ask.
    pub async fn check_load_data(&self) -> Result<Creation> {
        let creation = self.spec.creation;
        if self.route != Route::LoadData || creation != Creation::IfMissing || self.spec.like_sqoop {
            return Ok(creation);
        }
        // Hive may have refused for another reason than a missing table. Creating it then fails.
        let Some(text) = self.program.ask(&format!("DESCRIBE FORMATTED {}", self.name.sql())).await? else {
            return Ok(Creation::Always);
        };
        let wanted = self.new_table(self.definition()?, "");
        match describe::parse(&text).and_then(|table| difference(&table, &wanted)) {
            Some(difference) => Err(Error::new(
                format!("{} would misread the files, since {difference}", self.name),
                "name the Metastore with --hive-metastore, and they are written as the table is laid out",
            )),
            None => Ok(creation),
        }
    }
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
