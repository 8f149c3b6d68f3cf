//! Sqoop's flags for what sqarrow does not do.

use super::{Group, refused};
use crate::tool::Tool::*;

const NO_ACCUMULO: &str = "Accumulo is not supported; import to files";

pub const OTHER_TARGETS: Group = Group {
    title: "Accumulo",
    tools: &[Import, ImportAllTables, ImportMainframe, Export],
    flags: &[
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
