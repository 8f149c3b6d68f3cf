//! Hive and HBase, in both directions, and the same services under Kerberos.

pub mod harness;
mod hbase;
mod hbase_export;
mod hive_existing;
mod hive_export;
mod hive_import;
mod hive_program;
mod kerberos;
