//! Questions about the rows that a cursor has passed, which show whether it still stands for them.

use arrow::datatypes::DataType;

use super::{CheckColumn, Position};
use crate::db::activity::READ;
use crate::db::{Column, Database, Dialect, Endpoint, Origin, Relation};
use crate::{Error, Result};

impl CheckColumn {
    /// In one pass, how many ordered rows meet each condition, and the least value among them all.
    pub async fn census(
        &self,
        database: &mut dyn Database,
        relation: &Relation,
        conditions: &[String],
    ) -> Result<(Vec<u64>, Option<Position>)> {
        if conditions.is_empty() {
            return Ok((Vec::new(), None));
        }
        let count = |condition: &String| self.dialect.count(&format!("CASE WHEN {condition} THEN 1 END"));
        let counts = conditions.iter().map(count).collect::<Vec<_>>().join(", ");
        let rows = relation.rows_where("", &format!("NOT {} AND ({})", self.unordered(), conditions.join(" OR ")));
        let answer = database.answer(&format!("SELECT MIN({}), {counts} {rows}", self.value_sql())).await?;
        let row = answer.rows.first().ok_or_else(|| Error::protocol("no row of totals"))?;
        let counts: Option<_> = (1..=conditions.len()).map(|column| row.parse(column)).collect();
        let least = row.get(0).and_then(|value| self.parse_answer(&value.text()).ok());
        Ok((counts.ok_or_else(|| Error::protocol("a malformed count"))?, least))
    }

    /// Whether any ordered row meets `condition`.
    pub async fn has_row(&self, database: &mut dyn Database, relation: &Relation, condition: &str) -> Result<bool> {
        let rows = relation.rows_where("", &format!("NOT {} AND {condition}", self.unordered()));
        let sql = self.dialect.any_row(rows.strip_prefix("FROM ").unwrap_or(&rows));
        Ok(!database.answer(&sql).await?.rows.is_empty())
    }

    /// A query for `items` of the first `count` rows up to `top`, in the order of the primary key, or else of this column.
    pub fn sample_sql(
        &self,
        relation: &Relation,
        items: &[String],
        top: &Position,
        is_descending: bool,
        count: u64,
    ) -> String {
        let key = if relation.primary_key.is_empty() { &[self.position][..] } else { &relation.primary_key };
        let direction = if is_descending { " DESC" } else { "" };
        let order = key.iter().map(|&column| self.dialect.quote(&relation.columns[column].name) + direction);
        let rows = relation.rows_where("", &format!("NOT {} AND {}", self.unordered(), self.compare("<=", top)));
        let query = format!("SELECT {} {rows} ORDER BY {}", items.join(", "), order.collect::<Vec<_>>().join(", "));
        self.dialect.first_rows(&query, count)
    }
}

/// Whether a plain `SELECT` of the column gives the same text for the same value.
pub fn is_comparable(column: &Column) -> bool {
    let data_type = column.data_type();
    let is_simple = data_type.is_primitive() || matches!(data_type, DataType::Utf8 | DataType::Boolean);
    is_simple && (column.expression.is_none() || data_type.is_primitive())
}

/// What decides, besides the database and the SQL, which rows `relation` means. It is empty if nothing does.
pub async fn scope(database: &mut dyn Database, endpoint: &Endpoint, relation: &Relation) -> Result<String> {
    // A table's own name has its schema by now. Only a subquery or a function in a filter can name anything else.
    let has_names =
        matches!(relation.origin, Origin::Query(_)) || relation.filter.as_ref().is_some_and(|sql| sql.contains('('));
    let parts = match relation.dialect {
        Dialect::Postgres => {
            let sql = format!(
                "SELECT pg_catalog.current_schemas(false)::text, CASE WHEN EXISTS (SELECT FROM pg_catalog.pg_class \
                 WHERE oid IN ({READ}) AND relrowsecurity AND pg_catalog.row_security_active(oid)) THEN current_user END"
            );
            let answer = database.answer(&sql).await?;
            let row = answer.rows.first().ok_or_else(|| Error::protocol("no search path"))?;
            vec![has_names.then(|| row.text(0)), row.get(1).map(|user| format!("as {}", user.text()))]
        }
        _ if !has_names => Vec::new(),
        Dialect::MySql | Dialect::Sqlite => Vec::new(),
        // There each account may have a default schema of its own.
        _ => vec![endpoint.schema.clone(), endpoint.user.as_ref().map(|user| format!("as {user}"))],
    };
    Ok(parts.into_iter().flatten().collect::<Vec<_>>().join(" "))
}
