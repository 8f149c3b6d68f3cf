//! What the source and the sink of Hive tables share: names, the way to Hive, and a directory for rows that wait.

pub mod scratch;

use sqarrow_connectors::hive::{Metastore, Name, Program, types as hive_types};

use crate::{Engine, Error, HiveTable, Result};

pub const NAME_METASTORE: &str = "name one with [[hive-metastore]] thrift://HOST:9083, or set HIVE_CONF_DIR";
pub const NAME_PROGRAM: &str = "name Hive's directory with [[hive-home]], or HiveServer2 with [[hs2-url]]; other tables need only [[hive-metastore]]";

impl HiveTable {
    /// Its name, or failing that one made of its `source`'s.
    pub(crate) fn name_or(&self, source: Option<&str>) -> Result<Name> {
        let unnamed = || Error::new("the Hive table has no name", "give it one with [[hive-table]]");
        let whole = self.name.clone().or(source.map(hive_types::name)).ok_or_else(unnamed)?;
        let (database, table) =
            whole.split_once('.').map_or((None, whole.as_str()), |(database, table)| (Some(database), table));
        let word = |name: &str| {
            let plain = name.trim().trim_matches('`').to_lowercase();
            let is_plain = !plain.is_empty() && plain.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if is_plain {
                Ok(plain)
            } else {
                Err(Error::new(format!("Hive has no name such as {name:?}"), "use letters, digits and `_`"))
            }
        };
        self.partition.iter().try_for_each(|(key, _)| word(key).map(drop))?;
        match (database.map(word).transpose()?, self.database.as_deref().map(word).transpose()?) {
            (Some(one), Some(other)) if one != other => {
                Err(Error::new(format!("the Hive table is given two databases, `{one}` and `{other}`"), "remove one"))
            }
            (one, other) => Ok(Name { database: one.or(other), table: word(table)? }),
        }
    }

    pub(crate) fn metastore(&self, engine: &Engine) -> Result<Option<Metastore>> {
        Ok(Metastore::configured(
            self.metastore.as_deref(),
            &engine.stores.config.with_site("hive", self.home.as_deref())?,
        )?)
    }

    pub(crate) fn program(&self) -> Program {
        Program { home: self.home.clone(), beeline: self.beeline.clone() }
    }
}
