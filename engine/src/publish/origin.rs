//! Which table a directory's rows came from, so that two tables of one name do not replace each other.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sqarrow_connectors::db::{self, Dialect, Endpoint, Relation};
use sqarrow_connectors::store::Location;

use crate::manifest::{Manifest, Run};
use crate::{Error, Result};

/// It names no host, since a failover or a move changes that.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Origin {
    /// The database's name, or the full path of a SQLite file. Absent where the URL does not tell it from the host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    database: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    schema: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    table: Option<String>,
    /// The rows of tables that inherit from it went to directories of their own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub without_children: bool,
    /// Other tables whose rows the directory had before these were added.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    beside: Vec<Origin>,
}

impl Origin {
    pub fn of(endpoint: &Endpoint, relation: &Relation) -> Self {
        let (schema, table) = match &relation.origin {
            db::Origin::Table { schema, name, .. } => (Some(schema.clone()), Some(name.clone())),
            db::Origin::Query(_) => (None, None),
        };
        let schema = schema.filter(|schema| !schema.is_empty());
        let (database, schema) = match endpoint.dialect {
            // Its schemas are its databases.
            Dialect::MySql => (schema.or(Some(endpoint.database.clone())), None),
            Dialect::Sqlite => {
                (std::fs::canonicalize(&endpoint.database).ok().map(|path| path.display().to_string()), None)
            }
            Dialect::Postgres | Dialect::SqlServer | Dialect::Trino => (Some(endpoint.database.clone()), schema),
            _ => (None, schema),
        };
        Self {
            database: database.filter(|name| !name.is_empty()),
            schema,
            table,
            without_children: relation.leaves_out_children,
            beside: Vec::new(),
        }
    }

    /// A manifest of version 1 has only the URL and the table's name.
    fn of_run(run: &Run) -> Self {
        let database = match run.database.split_once("://") {
            Some(("postgresql" | "mysql" | "sqlserver" | "trino", rest)) => rest.split_once('/').map(|(_, name)| name),
            _ => run.database.strip_prefix("sqlite:").filter(|path| path.starts_with('/')),
        };
        let database = database.filter(|name| !name.is_empty()).map(str::to_owned);
        run.origin.clone().unwrap_or(Self { database, table: run.table.clone(), ..Self::default() })
    }

    fn differs_from(&self, old: &Self) -> bool {
        let differ = |one: &Option<String>, other: &Option<String>| one.is_some() && other.is_some() && one != other;
        // A SQLite file that is no longer there, or that is reached by another path, may well be this one.
        let is_moved = |old: &String| {
            old.starts_with('/')
                && !Path::new(old)
                    .canonicalize()
                    .is_ok_and(|old| Some(&old.display().to_string()) != self.database.as_ref())
        };
        (differ(&self.database, &old.database) && !old.database.as_ref().is_some_and(is_moved))
            || differ(&self.schema, &old.schema)
            || differ(&self.table, &old.table)
    }

    /// The other tables whose rows `target` holds.
    async fn others_in(&self, target: &Location) -> Vec<Self> {
        // A replace is how a directory with a damaged manifest is mended.
        let run = Manifest::read(target).await.ok().flatten().and_then(|manifest| manifest.last_run);
        let Some(mut last) = run.as_ref().map(Self::of_run) else { return Vec::new() };
        let earlier = std::mem::take(&mut last.beside);
        [last].into_iter().chain(earlier).filter(|old| self.differs_from(old)).collect()
    }

    /// For a run that adds to `target`.
    pub(super) async fn note_others(&mut self, target: &Location) {
        self.beside = self.others_in(target).await;
    }

    /// Refuses a target that holds another table's rows.
    pub async fn check(&self, target: &Location) -> Result<()> {
        match self.others_in(target).await.first() {
            Some(old) => Err(Error::new(
                format!("{target} already exists, and holds {old}, not {self}"),
                "give each schema or database a [[warehouse-dir]] or [[hive-database]] of its own; to replace it all the \
                 same, name it with [[target-dir]] or [[hive-table]]",
            )),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.schema, &self.table) {
            (Some(schema), Some(table)) => write!(f, "the table `{schema}.{table}`")?,
            (None, Some(table)) => write!(f, "the table `{table}`")?,
            (_, None) => write!(f, "a query")?,
        }
        self.database.iter().try_for_each(|database| write!(f, " of the database `{database}`"))
    }
}
