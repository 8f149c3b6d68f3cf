//! What is peculiar to PostgreSQL: poolers, changes that its locks do not hold off, inheritance and row security.

mod counts;
mod inheritance;
mod one_table;
mod poolers;
mod row_security;
mod values;

use crate::support::*;

const ALL_TABLES: &str = "import-all-tables {connect} --warehouse-dir wh";

/// A URL for the same login through ODBC.
#[cfg(feature = "odbc")]
fn through_odbc(login: &Login) -> String {
    let server = setting("TEST_ODBC_POSTGRES_URL");
    let is_login = |attribute: &&str| ["uid=", "pwd="].iter().any(|name| attribute.to_lowercase().starts_with(name));
    let server = Vec::from_iter(server.split(';').filter(|attribute| !is_login(attribute))).join(";");
    format!("{server};Database={};UID={};PWD={}", login.database, login.user, login.password)
}

/// A directory whose `in` has the lines `N,PAD` for these keys.
fn records(keys: std::ops::RangeInclusive<usize>, pad: &str) -> Directory {
    let directory = Directory::new();
    directory.write("in/part-m-00000", String::from_iter(keys.map(|key| format!("{key},{pad}\n"))));
    directory
}

fn export(login: &Login, files: &Directory, flags: &str) -> Command {
    login.command(&format!("export {{connect}} --export-dir in {flags}")).within(files)
}
