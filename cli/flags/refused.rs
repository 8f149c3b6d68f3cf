//! Sqoop's flags for what sqarrow does not do.

use super::{Group, harmless, refused};
use crate::tool::Tool::*;

const NO_HIVE: &str = "Hive is not supported yet; import with --types hive to an external table's directory";
const NO_HBASE: &str = "HBase is not supported yet; import to files";
const NO_ACCUMULO: &str = "Accumulo is not supported; import to files";

pub const OTHER_TARGETS: Group = Group {
    title: "Hive, HCatalog, HBase and Accumulo",
    tools: &[Import, ImportAllTables, Export],
    flags: &[
        harmless("hive-home", "DIR", "no Hive program is run"),
        harmless("hcatalog-home", "DIR", "no HCatalog program is run"),
        refused("hive-import", "", NO_HIVE),
        refused("hive-table", "NAME", NO_HIVE),
        refused("hive-database", "NAME", NO_HIVE),
        refused("hive-overwrite", "", NO_HIVE),
        refused("create-hive-table", "", NO_HIVE),
        refused("hive-partition-key", "NAME", NO_HIVE),
        refused("hive-partition-value", "VALUE", NO_HIVE),
        refused("map-column-hive", "A=TYPE,..", NO_HIVE),
        refused("external-table-dir", "PATH", NO_HIVE),
        refused("hcatalog-table", "NAME", NO_HIVE),
        refused("hcatalog-database", "NAME", NO_HIVE),
        refused("hcatalog-partition-keys", "A,B", NO_HIVE),
        refused("hcatalog-partition-values", "A,B", NO_HIVE),
        refused("create-hcatalog-table", "", NO_HIVE),
        refused("drop-and-create-hcatalog-table", "", NO_HIVE),
        refused("hcatalog-storage-stanza", "SQL", NO_HIVE),
        refused("hbase-table", "NAME", NO_HBASE),
        refused("column-family", "NAME", NO_HBASE),
        refused("hbase-row-key", "A,B", NO_HBASE),
        refused("hbase-create-table", "", NO_HBASE),
        refused("hbase-bulkload", "", NO_HBASE),
        refused("accumulo-table", "NAME", NO_ACCUMULO),
        refused("accumulo-column-family", "NAME", NO_ACCUMULO),
        refused("accumulo-row-key", "NAME", NO_ACCUMULO),
        refused("accumulo-visibility", "LABEL", NO_ACCUMULO),
        refused("accumulo-create-table", "", NO_ACCUMULO),
        refused("accumulo-instance", "NAME", NO_ACCUMULO),
        refused("accumulo-zookeepers", "HOSTS", NO_ACCUMULO),
        refused("accumulo-user", "NAME", NO_ACCUMULO),
        refused("accumulo-password", "TEXT", NO_ACCUMULO),
        refused("accumulo-batch-size", "BYTES", NO_ACCUMULO),
        refused("accumulo-max-latency", "MS", NO_ACCUMULO),
    ],
};
