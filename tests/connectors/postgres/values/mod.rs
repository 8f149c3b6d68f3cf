//! The values, sessions and versions of PostgreSQL.

mod casts;
mod catalog;
mod map_type;
mod money;
mod servers;
mod zone;

use crate::sink::export::harness::*;

const OLDEST: &str = "TEST_POSTGRES_OLDEST_URL";
const USUAL: &str = "TEST_POSTGRES_URL";
const NEWEST: &str = "TEST_POSTGRES_NEWEST_URL";

/// A new database on the server whose URL is in this variable.
fn database_on(server: &str, setup: &str) -> Database {
    Database::on_server(Login::from_setting(Postgres, server, "postgres"), unique_name(), "", setup)
}

/// Gives the database's new sessions a setting.
fn set_default(db: &Database, setting: &str) {
    db.execute(&format!("ALTER DATABASE {} SET {setting}", db.database));
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
