//! The values, sessions and logins of MySQL and MariaDB.

mod geometry;
mod invisible;
mod logins;
mod reading;
mod sessions;
mod types;
mod writing;
mod zones;

use crate::sink::export::harness::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Server {
    Oldest,
    Newest,
    Maria,
    /// A MariaDB that calls itself MySQL, in New York's zone, with an odd `sql_mode` and packets of 1 MiB.
    Hosted,
}

use Server::{Hosted, Maria, Newest, Oldest};

const VERSIONS: [Server; 3] = [Oldest, Newest, Maria];

impl Server {
    fn with(self, setup: &str) -> Database {
        println!("on {self:?}");
        let variable = match self {
            Newest => return Database::new(MySql, setup),
            Maria => return Database::new(MariaDb, setup),
            Oldest => "TEST_MYSQL57_URL",
            Hosted => "TEST_HOSTED_MARIADB_URL",
        };
        // For the other engine, the client sets a variable that only MySQL 8 has.
        Database::on_server(Login::from_setting(MariaDb, variable, "mysql"), unique_name(), "", setup)
    }
}

/// An import of a query, in Parquet.
fn query(db: &Login, sql: &str) -> Command {
    db.import("-m 1").with("--query", sql).format(Parquet)
}
