//! Sqoop's `-D` properties. All properties also go to Hadoop's configuration, which ignores those it does not know.

use super::{Flag, flag, harmless, refused};

pub const BASENAME: &str = "mapreduce.output.basename";
pub const PLAIN_DECIMALS: &str = "sqoop.bigdecimal.format.string";
pub const LOGICAL_DECIMALS: &str = "sqoop.avro.logical_types.decimal.enable";
pub const RECORDS_PER_STATEMENT: &str = "sqoop.export.records.per.statement";
pub const STATEMENTS_PER_TRANSACTION: &str = "sqoop.export.statements.per.transaction";
pub const HBASE_STORES_KEY: &str = "sqoop.hbase.add.row.key";
pub const JOB_STORE: &str = "sqoop.metastore.client.autoconnect.url";
pub const ORACLE_ZONE: &str = "oracle.sessionTimeZone";
pub const ISOLATION: &str = "jdbc.transaction.isolation";
/// Hadoop takes the first that is set.
pub const MAPPER_JAVA_OPTIONS: [&str; 3] =
    ["mapreduce.map.java.opts", "mapred.map.child.java.opts", "mapred.child.java.opts"];

const NO_PLUG_INS: &str = "Java plug-ins cannot run here; remove it";
const OTHER_CONNECTOR: &str = "it belongs to a connector that is not in use";

/// A name that ends in `*` stands for all that start so.
pub const PROPERTIES: &[Flag] = &[
    flag(BASENAME, "part", "what file names start with"),
    flag(PLAIN_DECIMALS, "true", "false writes tiny decimals in text as 1E-10"),
    flag(LOGICAL_DECIMALS, "false", "true writes real decimals under --types sqoop"),
    flag(RECORDS_PER_STATEMENT, "N", "rows in an export's statement, within the server's limits"),
    flag(STATEMENTS_PER_TRANSACTION, "N", "statements between an export's commits; -1 for one at the end"),
    flag(ISOLATION, "TRANSACTION_READ_COMMITTED", "the isolation level of an export"),
    flag(ORACLE_ZONE, "ZONE", "the zone in which Oracle reads your own SQL"),
    flag(MAPPER_JAVA_OPTIONS[0], "OPTIONS", "a -Duser.timezone=ZONE among them stands in for --time-zone"),
    flag(MAPPER_JAVA_OPTIONS[1], "OPTIONS", "the same"),
    flag(MAPPER_JAVA_OPTIONS[2], "OPTIONS", "the same"),
    harmless("org.apache.sqoop.splitter.allow_text_splitter", "", "a text key is always allowed, and safe"),
    harmless("sqoop.export.mapred.map.max.attempts", "", "--retries replays only what is not committed"),
    harmless("org.apache.sqoop.export.text.dump_data_on_error", "", "a bad record is always shown"),
    harmless("sqoop.mysql.export.*", "", "it tunes mysqlimport, which is not run"),
    flag(JOB_STORE, "URL", "stands in for --meta-connect"),
    harmless("sqoop.metastore.*", "", "no store is served, and no password is recorded"),
    refused("sqoop.hbase.insert.put.transformer.class", "", NO_PLUG_INS),
    flag(HBASE_STORES_KEY, "false", "true stores the row key's columns as cells too"),
    harmless("sqoop.hbase.*", "", "no token is needed for HBase"),
    harmless("oraoop.*", "", OTHER_CONNECTOR),
    harmless("netezza.*", "", OTHER_CONNECTOR),
    harmless("pgbulkload.*", "", OTHER_CONNECTOR),
    harmless("postgresql.*", "", OTHER_CONNECTOR),
    refused(
        "org.apache.sqoop.credentials.loader.*",
        "",
        "encrypted password files need Java; use a plain, private one",
    ),
    refused("sqoop.connection.factories", "", NO_PLUG_INS),
    refused("sqoop.tool.plugins", "", NO_PLUG_INS),
    refused("sqoop.job.data.publish.class", "", NO_PLUG_INS),
];

pub fn find(name: &str) -> Option<&'static Flag> {
    PROPERTIES
        .iter()
        .find(|known| known.name.strip_suffix('*').map_or(known.name == name, |start| name.starts_with(start)))
}
