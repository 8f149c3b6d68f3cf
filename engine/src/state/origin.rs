//! Which table a directory's rows came from, so that two tables of one name do not replace each other.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sqarrow_connectors::database_file;
use sqarrow_connectors::db::{self, Endpoint, Relation};
use sqarrow_connectors::store::Location;

use super::namesakes;
use crate::state::manifest::{Manifest, Run};
use crate::{Error, Result};

/// It names no host, since a failover or a move changes that.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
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
        let (database, schema) = endpoint.namespace(schema);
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
            _ => None,
        };
        // A relative path is taken to start where this run does.
        let file = database_file(&run.database).and_then(|path| std::fs::canonicalize(path).ok());
        let database = database.filter(|name| !name.is_empty()).map(str::to_owned);
        let database = database.or(file.map(|path| path.display().to_string()));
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
        self.others_of(run.as_ref().map(Self::of_run))
    }

    fn others_of(&self, recorded: Option<Self>) -> Vec<Self> {
        let Some(mut last) = recorded else { return Vec::new() };
        let earlier = std::mem::take(&mut last.beside);
        [last].into_iter().chain(earlier).filter(|old| self.differs_from(old)).collect()
    }

    /// Whether `run` read another table, or added to the rows of one.
    pub fn is_beside_others(&self, run: &Run) -> bool {
        !self.others_of(Some(Self::of_run(run))).is_empty()
    }

    /// For a run that adds to `target`.
    pub async fn note_others(&mut self, target: &Location) {
        self.beside = self.others_in(target).await;
    }

    /// For a run that adds to rows of the `recorded` origin.
    pub fn added_to(self, recorded: Option<Self>) -> Self {
        Self { beside: self.others_of(recorded), ..self }
    }

    /// Refuses a target that holds another table's rows.
    pub async fn check(&self, target: &Location) -> Result<()> {
        self.others_in(target).await.first().map_or(Ok(()), |old| Err(self.refusal(target, "holds", old)))
    }

    /// The same for a target that keeps its origin elsewhere than in a manifest.
    pub fn check_recorded(&self, target: &dyn fmt::Display, recorded: Option<Self>) -> Result<()> {
        self.others_of(recorded).first().map_or(Ok(()), |old| Err(self.refusal(target, "holds", old)))
    }

    /// The same for a manifest of version 1, which names no schema.
    pub async fn check_namesakes(&self, endpoint: &Endpoint, target: &Location) -> Result<()> {
        let (Some(schema), Some(table)) = (&self.schema, &self.table) else { return Ok(()) };
        let lacks_origin = |manifest: &Manifest| manifest.last_run.as_ref().is_some_and(|run| run.origin.is_none());
        let Some(manifest) = Manifest::read(target).await.ok().flatten().filter(lacks_origin) else { return Ok(()) };
        // Its schema has a warehouse or a Hive database of its own.
        if target.parent().is_some_and(|parent| parent.name().trim_end_matches(".db").eq_ignore_ascii_case(schema)) {
            return Ok(());
        }
        match namesakes::likelier_schema(endpoint, schema, table, &manifest).await? {
            Some(other) => Err(self.refusal(target, "may hold", &Self { schema: Some(other), ..self.clone() })),
            None => Ok(()),
        }
    }

    fn refusal(&self, target: &dyn fmt::Display, verb: &str, old: &Self) -> Error {
        Error::new(
            format!("{target} already exists, and {verb} {old}, not {self}"),
            "give each schema or database a [[warehouse-dir]] or [[hive-database]] of its own; to replace it all the \
             same, name it with [[target-dir]] or [[hive-table]]",
        )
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
