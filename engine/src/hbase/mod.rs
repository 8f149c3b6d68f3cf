//! HBase tables, as the target of an import and the source of an export. Keys and values are text, as Sqoop spells it.

pub mod export;
mod import;
mod row_key;

use sqarrow_connectors::hbase::Family;

use crate::error::Again;
use crate::{Engine, Error, Result};

/// Why a cluster is of no use.
pub const ONE_GATEWAY: &str = "HBase is reached through one gateway";
/// Between the parts of a row key.
const SEPARATOR: u8 = b'_';

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct HBaseTable {
    /// Perhaps as `namespace:name`.
    pub name: String,
    pub family: String,
    /// The columns whose values, joined by `_`, are the row key. An import takes its split column or its primary key if
    /// there are none.
    pub row_key: Vec<String>,
    /// `HOST:PORT` of a Thrift2 gateway. If unset, that of `SQARROW_HBASE_THRIFT` or `hbase-site.xml`.
    pub gateway: Option<String>,
    /// An import creates the table or the family if it is missing.
    #[doc(hidden)]
    pub create: bool,
    /// An import stores the key's columns as cells too.
    #[doc(hidden)]
    pub stores_key: bool,
}

impl HBaseTable {
    pub fn new(name: impl Into<String>, family: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            family: family.into(),
            row_key: Vec::new(),
            gateway: None,
            create: false,
            stores_key: false,
        }
    }

    fn connect(&self, engine: &Engine) -> Result<Family> {
        Family::connect(
            self.gateway.as_deref(),
            &engine.stores.config.with_site("hbase", None)?,
            &self.name,
            &self.family,
        )
        .map_err(|error| Error::from(error).at_most(Again::IfReached))
    }
}
