//! The flags of Hive, HCatalog and HBase.

use super::{Group, flag, harmless};
use crate::tool::Tool::*;

pub const HIVE_ACCESS: Group = Group {
    title: "Reaching Hive",
    tools: &[Import, ImportMainframe, ImportAllTables, Export, CreateHiveTable, Copy],
    flags: &[
        flag("hive-metastore", "URI,..", "thrift://HOST:PORT, tried in order [those of hive-site.xml]"),
        flag("hive-home", "DIR", "where bin/hive and conf/hive-site.xml are [HIVE_HOME]"),
        flag("hs2-url", "URL", "run Hive's statements with beeline on this HiveServer2, and not with hive -f"),
        flag("hs2-user", "NAME", "its account"),
        flag("hs2-password", "TEXT", "its password"),
        harmless("hs2-keytab", "FILE", "beeline uses the ticket cache"),
        harmless("hcatalog-home", "DIR", "no HCatalog program is run"),
        flag("hive-database", "NAME", "[default]"),
        flag("hive-partition-key", "NAME", "a partition column with one value for the run"),
        flag("hive-partition-value", "VALUE", "that value"),
    ],
};

pub const HIVE_TABLE: Group = Group {
    title: "The Hive table",
    tools: &[Import, ImportMainframe, Export, CreateHiveTable],
    flags: &[flag("hive-table", "NAME", "perhaps as DATABASE.NAME [in an import, the source's name]")],
};

pub const HIVE_IMPORT: Group = Group {
    title: "Importing to Hive",
    tools: &[Import, ImportMainframe, ImportAllTables, CreateHiveTable],
    flags: &[
        flag("hive-import", "", "add the rows to a Hive table, which is created if it is missing"),
        flag("hive-overwrite", "", "replace the rows of the fixed partition, or else of the table"),
        flag("create-hive-table", "", "fail if the table exists"),
        flag("external-table-dir", "PATH", "make a new table an external one, there"),
        flag("map-column-hive", "A=TYPE,..", "the types of a new table's columns"),
    ],
};

pub const HIVE_EXPORT: Group = Group {
    title: "Exporting from Hive",
    tools: &[Export, Copy],
    flags: &[flag("partition-filter", "SQL", "only the partitions whose values meet this")],
};

pub const CREATE_TABLE: Group = Group {
    title: "The table to describe",
    tools: &[CreateHiveTable],
    flags: &[
        flag("table", "NAME", "the source"),
        flag("columns", "A,B", "only these columns"),
        flag("partition-by", "A,B", "make these the partition columns"),
        flag("as-parquetfile", "", "store it as Parquet"),
        flag("as-avrodatafile", "", "store it as Avro"),
        flag("types", "sqoop|hive", "[hive; as sqoop, sqoop]"),
    ],
};

pub const HCATALOG: Group = Group {
    title: "HCatalog's names for the same",
    tools: &[Import, ImportMainframe, Export],
    flags: &[
        flag("hcatalog-table", "NAME", "a Hive table, which must exist unless a flag creates it"),
        flag("hcatalog-database", "NAME", "[default]"),
        flag("hcatalog-partition-keys", "A,B", "partition columns with one value for the run"),
        flag("hcatalog-partition-values", "A,B", "those values"),
    ],
};

pub const HCATALOG_CREATION: Group = Group {
    title: "Creating a table, in HCatalog's words",
    tools: &[Import, ImportMainframe],
    flags: &[
        flag("create-hcatalog-table", "", "create it; it must not exist"),
        flag("drop-and-create-hcatalog-table", "", "create it, in place of one that exists"),
        flag("hcatalog-storage-stanza", "SQL", "such as 'stored as orc' [by the format's flag]"),
    ],
};

pub const HBASE: Group = Group {
    title: "HBase",
    tools: &[Import, ImportMainframe, Export],
    flags: &[
        flag("hbase-table", "NAME", "perhaps as NAMESPACE:NAME"),
        flag("column-family", "NAME", "the family of the cells"),
        flag(
            "hbase-row-key",
            "A,B",
            "the row key's columns, joined by _ [in an import, the split column or the primary key]",
        ),
        flag("hbase-thrift", "HOST:PORT", "a Thrift2 gateway [SQARROW_HBASE_THRIFT, else that of hbase-site.xml]"),
    ],
};

pub const HBASE_IMPORT: Group = Group {
    title: "Importing to HBase",
    tools: &[Import, ImportMainframe],
    flags: &[
        flag("hbase-create-table", "", "create the table or the family if it is missing"),
        flag("hbase-bulkload", "", "load the rows by puts, with a warning that no HFiles are written"),
    ],
};

pub const KERBEROS: Group = Group {
    title: "Kerberos",
    tools: &crate::tool::Tool::ALL,
    flags: &[
        flag("principal", "NAME", "log in to HDFS, Hive and HBase as this principal [the ticket cache's]"),
        flag("keytab", "FILE", "with the keys in this local file"),
    ],
};
