//! Each database and file store, and the ways to reach and log in to them.

mod conformance;
mod hdfs;
mod logins;
mod mainframe;
mod mysql;
mod postgres;
pub mod s3;
mod security;
mod urls;
