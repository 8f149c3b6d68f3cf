//! Whose rows a file has, so that one source's increment leaves those of another alone.

use serde::{Deserialize, Serialize};
use sqarrow_connectors::database_file;

use super::lineage::{Lineage, QUERY, hash};
use crate::setting::stored_key;

/// It has only hashes, since SQL could hold anything. They are stored, so they must never change.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FileSource {
    /// Of the server, the database, and the table or the query's `FROM` clauses.
    pub table: String,
    /// Of the filter or the query. Absent for a whole table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filter: Option<String>,
    /// Of the search path or the account, where they are known to decide which rows are meant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    /// The id of the cursor that accounts for the rows. A plain import has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
}

impl FileSource {
    /// `place` is the URL or the path that is read.
    pub fn new(place: &str, scope: &str, lineage: Option<&Lineage>, cursor: Option<String>) -> Self {
        let from = lineage.and_then(|lineage| lineage.outline.as_ref()).map_or("", |outline| &outline.from);
        let setting = |name: &str| lineage?.settings.get(&stored_key(name)).cloned();
        let filter = setting(QUERY).or_else(|| setting("[[where]]"));
        let scope = (!scope.is_empty()).then(|| hash(scope));
        Self { table: hash(&format!("{}\0{from}", server(place))), filter, scope, cursor }
    }

    /// Whether the same SQL is known to have meant other rows for the two.
    pub fn differs_in_scope(&self, other: &Self) -> bool {
        self.scope.as_ref().zip(other.scope.as_ref()).is_some_and(|(one, other)| one != other)
    }
}

/// A SQLite file has many names, and may have been moved away.
pub fn server(database: &str) -> String {
    let file = database_file(database).map(|path| std::fs::canonicalize(path).or(std::path::absolute(path)));
    file.and_then(Result::ok).map_or(database.to_owned(), |path| path.display().to_string())
}
