//! The statements with which Hive itself creates a table and loads it.

use std::collections::BTreeSet;

use sqarrow_connectors::hive::staging_table::{StagingTable, declare, list};
use sqarrow_connectors::hive::{Column, Container, literal, partition_path, quote, storage, types as hive_types};
use sqarrow_connectors::store::Location;

use super::load::plain_format;
use super::{Route, TableLoad};
use crate::files::read::Listed;
use crate::{Creation, Format, Result};

impl TableLoad {
    /// Nothing, if the table is known to exist.
    pub fn create_statements(&self, creation: Creation) -> Result<Vec<String>> {
        if self.existing().is_some() {
            return Ok(Vec::new());
        }
        let (definition, spec, name) = (self.definition()?, &self.spec, self.name.sql());
        let kind = if spec.external_directory.is_some() { "EXTERNAL TABLE" } else { "TABLE" };
        let if_missing = if creation == Creation::IfMissing { " IF NOT EXISTS" } else { "" };
        let (tool, now) = (
            if spec.writes_sqoop_statements { "sqoop" } else { "sqarrow" },
            jiff::Zoned::now().strftime("%Y/%m/%d %H:%M:%S"),
        );
        let mut create = format!(
            "CREATE {kind}{if_missing} {name} ( {}) COMMENT 'Imported by {tool} on {now}'",
            declare(&definition.in_files())
        );
        if !definition.partition_columns.is_empty() {
            let declare =
                |column: &Column| format!("{} {}", self.partition_key(&column.name), column.hive_type.to_uppercase());
            create += &format!(
                " PARTITIONED BY ({})",
                definition.in_paths().iter().map(declare).collect::<Vec<_>>().join(", ")
            );
        }
        create += &format!(" {}", self.storage_clause()?);
        if let Some(directory) = &spec.external_directory {
            create += &format!(" LOCATION {}", literal(&self.engine.stores.resolve(directory)?.to_string()));
        }
        create.extend(self.origin_clause().map(|clause| format!(" {clause}")));
        Ok((creation == Creation::Anew)
            .then(|| format!("DROP TABLE IF EXISTS {name}"))
            .into_iter()
            .chain([create])
            .collect())
    }

    /// Sqoop leaves it bare. The name is a plain word by now.
    fn partition_key(&self, name: &str) -> String {
        if self.spec.writes_sqoop_statements && self.route == Route::LoadData && !name.starts_with('_') {
            name.to_owned()
        } else {
            quote(name)
        }
    }

    fn storage_clause(&self) -> Result<String> {
        if let Some(stanza) = self.spec.storage.as_ref().filter(|stanza| plain_format(stanza).is_none()) {
            return Ok(stanza.trim().trim_end_matches(';').to_owned());
        }
        Ok(match (&self.asked.format, storage::of_format(&self.asked.format)?) {
            (Format::Text(layout), _) if !layout.hive => format!(
                "ROW FORMAT DELIMITED FIELDS TERMINATED BY '\\{:03o}' LINES TERMINATED BY '\\012' STORED AS TEXTFILE",
                u32::from(layout.field_terminator)
            ),
            (_, (Container::Text, settings)) => {
                let settings: Vec<_> =
                    settings.iter().map(|(name, value)| format!("{}={}", literal(name), literal(value))).collect();
                let serde = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe";
                format!("ROW FORMAT SERDE '{serde}' WITH SERDEPROPERTIES ({}) STORED AS TEXTFILE", settings.join(", "))
            }
            (_, (Container::Parquet, _)) => "STORED AS PARQUET".to_owned(),
            (_, (Container::Avro, _)) => "STORED AS AVRO".to_owned(),
        })
    }

    /// ` PARTITION (...)` for these values, or for the fixed ones if there are none.
    fn partition_clause(&self, values: &[String]) -> Result<String> {
        let definition = self.definition()?;
        let fixed = |column: &Column| {
            let mut pairs = self.spec.table.partition.iter().filter(|_| self.is_one_partition(definition));
            pairs.find(|(key, _)| hive_types::name(key) == column.name).map(|(_, value)| value)
        };
        let term = |(place, column): (usize, &Column)| {
            let value = values.get(place).or(fixed(column)).map(|value| format!("={}", literal(value)));
            self.partition_key(&column.name) + &value.unwrap_or_default()
        };
        let terms: Vec<_> = definition.in_paths().iter().enumerate().map(term).collect();
        Ok(if terms.is_empty() { String::new() } else { format!(" PARTITION ({})", terms.join(", ")) })
    }

    /// For the `files` in `staged`, which Hive then moves. If that is the table's own directory they stay.
    pub fn load_statements(
        &self,
        staged: &Location,
        files: &[Listed],
        is_in_place: bool,
        overwrites: bool,
    ) -> Result<Vec<String>> {
        let (name, overwrite) = (self.name.sql(), if overwrites { " OVERWRITE" } else { "" });
        let mut statements = Vec::new();
        for directory in files.iter().map(Listed::directory).collect::<BTreeSet<_>>() {
            let (path, partition) = (
                literal(&staged.join(directory).to_string()),
                self.partition_clause(&partition_path::values(directory))?,
            );
            statements.extend(match is_in_place {
                false => Some(format!("LOAD DATA INPATH {path}{overwrite} INTO TABLE {name}{partition}")),
                true if partition.is_empty() => {
                    Some(format!("ALTER TABLE {name} SET TBLPROPERTIES ('COLUMN_STATS_ACCURATE'='false')"))
                }
                true => Some(format!("ALTER TABLE {name} ADD IF NOT EXISTS{partition} LOCATION {path}")),
            });
        }
        Ok(statements)
    }

    pub fn insert_statements(
        &self,
        staged: &Location,
        staging: &StagingTable,
        overwrites: bool,
    ) -> Result<Vec<String>> {
        let definition = self.definition()?;
        let by_value = if self.is_one_partition(definition) { Vec::new() } else { definition.in_paths() };
        let columns = [definition.in_files(), by_value.clone()].concat();
        let (verb, partition) = (if overwrites { "OVERWRITE" } else { "INTO" }, self.partition_clause(&[])?);
        let insert = format!(
            "INSERT {verb} TABLE {}{partition} SELECT {} FROM {}",
            self.name.sql(),
            list(&columns),
            staging.name.sql()
        );
        let settings = ["SET hive.exec.dynamic.partition=true", "SET hive.exec.dynamic.partition.mode=nonstrict"];
        let settings = settings.into_iter().filter(|_| !by_value.is_empty()).map(str::to_owned);
        Ok(settings.chain([staging.create(&columns, staged), insert, staging.drop()]).collect())
    }
}
