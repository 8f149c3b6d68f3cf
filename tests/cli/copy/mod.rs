//! `sqarrow copy`.

mod databases;
mod files;
mod pairs;
mod pipes;

use crate::formats::python;
use crate::sink::warehouse::harness::*;

/// A copy from the database, to a side that the arguments start with.
fn copy_from(db: &Login, arguments: &str) -> Command {
    let login = if db.engine == Sqlite { "" } else { "--username {user} --password '{password}'" };
    db.command(&format!("copy {{url}} {arguments} {login}"))
}

/// A copy to the database, from a side that the arguments start with.
fn copy_to(db: &Login, arguments: &str) -> Command {
    let (from, flags) = arguments.split_once(' ').unwrap_or((arguments, ""));
    signed_in_to(db, db.command(&format!("copy {from} {{url}} {flags}")))
}

fn copy_between(from: &Login, to: &Login, arguments: &str) -> Command {
    signed_in_to(to, copy_from(from, &format!("{} {arguments}", to.url())))
}

fn signed_in_to(db: &Login, command: Command) -> Command {
    match db.engine {
        Sqlite => command,
        _ => command.with("--to-username", &db.user).env("SQARROW_TO_PASSWORD", &db.password),
    }
}

fn with_file(name: &str, content: &str) -> Directory {
    Directory::new().write(name, content).clone()
}

fn rows_of(db: &Login, table: &str) -> Vec<String> {
    db.lines(&format!("SELECT * FROM {table} ORDER BY 1"))
}
