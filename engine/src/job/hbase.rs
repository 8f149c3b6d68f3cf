//! An HBase table, as a source or a sink.

use serde::{Deserialize, Serialize};
use sqarrow_connectors::hbase::Family;
use sqarrow_connectors::store::Stores;

use crate::error::RetryScope;
use crate::{Error, Result};

/// Why a cluster is of no use.
pub const ONE_GATEWAY: &str = "HBase is reached through one gateway";
/// Between the parts of a row key.
pub const SEPARATOR: u8 = b'_';

/// A table of HBase, and how its cells map to columns.
#[derive(Debug, Clone, Serialize, Deserialize)]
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

    pub(crate) fn connect(&self, stores: &Stores) -> Result<Family> {
        Family::connect(self.gateway.as_deref(), &stores.config.with_site("hbase", None)?, &self.name, &self.family)
            .map_err(|error| Error::from(error).at_most(RetryScope::IfReached))
    }
}
