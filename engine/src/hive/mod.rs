//! Hive tables, as the target of an import and the source of an export.

mod columns;
mod cursor;
pub mod export;
mod guard;
mod import;
mod job;
mod layout;
mod load;
mod load_data;
mod origin;
mod register;
mod scratch;
mod script;
mod storage;
mod types;

use std::fmt;

use sqarrow_connectors::hive::{Metastore, Program, quote};

pub use job::{Creation, HiveImport, HiveTable};
pub use layout::Layout;
pub use load::{Load, Route};

use crate::{Engine, Error, Result};

const NAME_METASTORE: &str = "name one with [[hive-metastore]] thrift://HOST:9083, or set HIVE_CONF_DIR";
const NAME_PROGRAM: &str = "name Hive's directory with [[hive-home]], or HiveServer2 with [[hs2-url]]; other tables need only [[hive-metastore]]";

/// Plain words, in lower case.
#[derive(Clone)]
pub struct Name {
    database: Option<String>,
    pub table: String,
}

impl Name {
    fn of(spec: &HiveTable, source: Option<&str>) -> Result<Self> {
        let unnamed = || Error::new("the Hive table has no name", "give it one with [[hive-table]]");
        let whole = spec.name.clone().or(source.map(types::name)).ok_or_else(unnamed)?;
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
        spec.partition.iter().try_for_each(|(key, _)| word(key).map(drop))?;
        match (database.map(word).transpose()?, spec.database.as_deref().map(word).transpose()?) {
            (Some(one), Some(other)) if one != other => {
                Err(Error::new(format!("the Hive table is given two databases, `{one}` and `{other}`"), "remove one"))
            }
            (one, other) => Ok(Self { database: one.or(other), table: word(table)? }),
        }
    }

    pub fn database(&self) -> &str {
        self.database.as_deref().unwrap_or("default")
    }

    fn sql(&self) -> String {
        self.database.iter().chain([&self.table]).map(|part| quote(part)).collect::<Vec<_>>().join(".")
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the Hive table `{}.{}`", self.database(), self.table)
    }
}

impl HiveTable {
    fn metastore(&self, engine: &Engine) -> Result<Option<Metastore>> {
        Ok(Metastore::configured(
            self.metastore.as_deref(),
            &engine.stores.config.with_site("hive", self.home.as_deref())?,
        )?)
    }

    fn program(&self) -> Program {
        Program { home: self.home.clone(), beeline: self.beeline.clone() }
    }
}
