//! What the catalog says of a relation beyond its columns' names and types.

use async_trait::async_trait;

use super::check::CheckColumn;
use super::dialect::Standard;
use super::{Activity, Database, Endpoint, Origin, Relation};
use crate::Result;

/// The numbers of a table and of its columns.
pub type Numbers = (u32, Vec<(String, i16)>);

/// Questions to a server's catalog. Each is asked on the connection that has described the relation, and each default
/// says that nothing is known.
#[async_trait]
pub(crate) trait Catalog: Sync {
    /// See [`Activity::of`].
    async fn activity(&self, _database: &mut dyn Database) -> Result<Activity> {
        Ok(Activity { hides_writers: true, hides_ages: true, ..Activity::default() })
    }

    /// See [`Activity::blind_spot`].
    async fn blind_spot(
        &self,
        _database: &mut dyn Database,
        _relation: &Relation,
        _check: &CheckColumn,
    ) -> Result<Option<String>> {
        Ok(None)
    }

    /// Queries for [`super::check::storage`], of which the first that succeeds counts.
    fn storage_queries(&self, _relation: &Relation) -> Vec<String> {
        Vec::new()
    }

    /// The parts of [`super::check::scope`]. `has_names` says that the user's SQL may name tables.
    async fn scope(&self, _database: &mut dyn Database, endpoint: &Endpoint, has_names: bool) -> Result<Vec<String>> {
        // Each account may have a default schema of its own.
        let parts = [endpoint.schema.clone(), endpoint.user.as_ref().map(|user| format!("as {user}"))];
        Ok(parts.into_iter().flatten().filter(|_| has_names).collect())
    }

    /// See [`views`].
    async fn views(&self, database: &mut dyn Database, relation: &Relation) -> Result<Vec<String>> {
        database.definitions(relation).await
    }

    /// See [`enum_labels`].
    async fn enum_labels(&self, _database: &mut dyn Database) -> Result<Vec<(u32, String)>> {
        Ok(Vec::new())
    }

    /// See [`generated_columns`].
    async fn generated_columns(
        &self,
        _database: &mut dyn Database,
        _relation: &Relation,
    ) -> Result<Vec<(String, String)>> {
        Ok(Vec::new())
    }

    /// A query for the names of a table's columns that the database keeps free of NULL.
    fn not_null_query(&self, _relation: &Relation) -> Option<String> {
        None
    }

    /// See [`numbers`].
    async fn numbers(&self, _database: &mut dyn Database, _relation: &Relation) -> Result<Option<Numbers>> {
        Ok(None)
    }
}

impl Catalog for Standard {}

/// The SQL of the views that `relation` reads, as far as the server shows it. `database` must have described it.
pub async fn views(database: &mut dyn Database, relation: &Relation) -> Result<Vec<String>> {
    let has_subquery = relation.filter.as_ref().is_some_and(|sql| sql.contains('('));
    if matches!(relation.origin, Origin::Table { is_view: false, .. }) && !has_subquery {
        return Ok(Vec::new());
    }
    let mut views = relation.dialect.parts().catalog.views(database, relation).await?;
    views.sort();
    Ok(views)
}

/// The numbers and the labels of the values of PostgreSQL's enums, among the columns of the tables that are read.
pub async fn enum_labels(database: &mut dyn Database, relation: &Relation) -> Result<Vec<(u32, String)>> {
    relation.dialect.parts().catalog.enum_labels(database).await
}

/// The name and the SQL of each generated column of a MySQL table. Changing one changes rows that nobody has written.
pub async fn generated_columns(database: &mut dyn Database, relation: &Relation) -> Result<Vec<(String, String)>> {
    relation.dialect.parts().catalog.generated_columns(database, relation).await
}

/// PostgreSQL's numbers for a table and for its columns. A column that is dropped and added again gets a new one.
pub async fn numbers(database: &mut dyn Database, relation: &Relation) -> Result<Option<Numbers>> {
    relation.dialect.parts().catalog.numbers(database, relation).await
}

/// The positions of the columns of a table that are declared NOT NULL. None is known of a view or a query.
pub async fn not_null_columns(database: &mut dyn Database, relation: &Relation) -> Result<Vec<usize>> {
    let is_table = matches!(relation.origin, Origin::Table { is_view: false, .. });
    let Some(sql) = relation.dialect.parts().catalog.not_null_query(relation).filter(|_| is_table) else {
        return Ok(Vec::new());
    };
    let names = database.answer(&sql).await?.first_column();
    Ok((0..relation.columns.len()).filter(|&column| names.contains(&relation.columns[column].name)).collect())
}
