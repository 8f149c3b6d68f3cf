//! A table by which rows pass between Parquet files and a table that only Hive can read or write.

use super::{Column, Metastore, Name, literal, quote};
use crate::Result;
use crate::store::Location;

/// A table over Parquet files that are on their way in or out. Dropping it leaves them.
pub struct StagingTable {
    pub name: Name,
}

impl StagingTable {
    pub fn beside(table: &Name) -> Self {
        Self { name: Name { table: format!("sqarrow_passage_{:016x}", fastrand::u64(..)), ..table.clone() } }
    }

    pub fn create(&self, columns: &[Column], directory: &Location) -> String {
        format!(
            "CREATE EXTERNAL TABLE {} ({}) STORED AS PARQUET LOCATION {}",
            self.name.sql(),
            declare(columns),
            literal(&directory.to_string())
        )
    }

    pub fn drop(&self) -> String {
        format!("DROP TABLE IF EXISTS {}", self.name.sql())
    }

    /// For when the statements did not get as far as dropping it.
    pub fn forget(&self, metastore: &mut Metastore) -> Result<()> {
        let (database, name) = (self.name.database(), &self.name.table);
        metastore.table(database, name)?.map_or(Ok(()), |_| metastore.drop_table(database, name))
    }
}

pub fn list(columns: &[Column]) -> String {
    columns.iter().map(|column| quote(&column.name)).collect::<Vec<_>>().join(", ")
}

pub fn declare(columns: &[Column]) -> String {
    columns
        .iter()
        .map(|column| format!("{} {}", quote(&column.name), column.hive_type.to_uppercase()))
        .collect::<Vec<_>>()
        .join(", ")
}
