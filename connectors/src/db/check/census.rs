//! Questions about the rows that a cursor has passed, which show whether it still stands for them.

use arrow::datatypes::DataType;

use super::{CheckColumn, Position};
use crate::db::{Column, Database, Endpoint, Origin, Relation};
use crate::{Error, ErrorKind, Result};

/// What stands for a set of rows.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Total {
    pub rows: u64,
    /// Of a hash of each row's key, if the server can make one.
    pub sum: Option<String>,
}

/// The sets of rows to be totalled. Most rows are in all of the large ones, and are counted once with no test of each set.
pub struct RowSets {
    /// SQL for those rows, which must be ordered.
    pub bulk: String,
    /// SQL for all others, in a form that indexes can serve.
    pub rest: String,
    /// SQL for each set, and whether it has the bulk in it. If not, it has none of those rows.
    pub sets: Vec<(String, bool)>,
}

impl CheckColumn {
    /// At one moment, the total of each set, and the least ordered value among them all.
    pub async fn totals(
        &self,
        database: &mut dyn Database,
        relation: &Relation,
        key: &[usize],
        RowSets { bulk, rest, sets }: &RowSets,
    ) -> Result<(Vec<Total>, Option<Position>)> {
        // The answer has the least value, then a count and a sum for the bulk and for each set's other rows.
        let sql = |hash: &str| {
            let (value, count) = (self.value_sql(), self.dialect.count("*"));
            let total = |(set, _): &(String, bool)| {
                let count = self.dialect.count(&format!("CASE WHEN {set} THEN 1 END"));
                format!(", {count}, SUM(CASE WHEN {set} THEN {hash} END)")
            };
            let in_any: Vec<_> = sets.iter().map(|(set, _)| set.as_str()).collect();
            format!(
                "SELECT MIN({value}), {count}, SUM({hash}){} {} UNION ALL \
                 SELECT MIN(CASE WHEN NOT {} THEN {value} END), 0, 0{} {}",
                ", 0, 0".repeat(sets.len()),
                relation.rows_where("", bulk),
                self.unordered(),
                sets.iter().map(total).collect::<String>(),
                relation.rows_where("", &format!("({rest}) AND ({})", in_any.join(" OR "))),
            )
        };
        let mut hash = hash_sql(relation, key);
        let answer = match database.answer(&sql(hash.as_deref().unwrap_or("0"))).await {
            // A server that only speaks the dialect may lack the function.
            Err(error) if hash.is_some() && error.kind != ErrorKind::ConnectionLost => {
                hash = None;
                database.answer(&sql("0")).await?
            }
            answer => answer?,
        };
        let add = |columns: &[usize]| -> Option<i128> {
            let values = answer.rows.iter().flat_map(|row| columns.iter().filter_map(|&column| row.get(column)));
            values.map(|value| value.text().parse::<i128>().ok()).sum()
        };
        let total = |(index, (_, has_bulk)): (usize, &(String, bool))| {
            let counts: Vec<_> = [3 + 2 * index].into_iter().chain(has_bulk.then_some(1)).collect();
            let sums: Vec<_> = counts.iter().map(|column| column + 1).collect();
            let sum = hash.as_ref().and(add(&sums)).map(|sum| sum.to_string());
            Some(Total { rows: add(&counts)?.try_into().ok()?, sum })
        };
        let totals: Option<_> = sets.iter().enumerate().map(total).collect();
        let least = answer.rows.iter().filter_map(|row| self.parse_answer(&row.get(0)?.text()).ok());
        Ok((totals.ok_or_else(|| Error::protocol("a malformed count"))?, least.min_by_key(Position::whole)))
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

/// SQL for a small number that depends on these columns. Its sums are stored, so a change costs each target a comparison.
fn hash_sql(relation: &Relation, key: &[usize]) -> Option<String> {
    let columns: Vec<_> = key.iter().map(|&column| &relation.columns[column]).collect();
    let names: Vec<_> = columns.iter().map(|column| relation.dialect.quote(&column.name)).collect();
    relation.dialect.parts().check.hash(&names, columns.iter().all(|column| column.data_type().is_integer()))
}

/// The greatest value of a key's first column, if that holds integers.
pub async fn greatest_key(database: &mut dyn Database, relation: &Relation, key: &[usize]) -> Result<Option<i64>> {
    let [column, ..] = key else { return Ok(None) };
    let column = &relation.columns[*column];
    if !column.data_type().is_integer() {
        return Ok(None);
    }
    let sql = format!("SELECT MAX({}) {}", relation.dialect.quote(&column.name), relation.rows_where("", "1 = 1"));
    Ok(database.answer(&sql).await?.rows.first().and_then(|row| row.parse(0)))
}

/// A name for a table's storage, where the server shows one. It changes when the table is truncated, made anew or
/// rewritten, or its sequence is restarted.
pub async fn storage(database: &mut dyn Database, relation: &Relation) -> Result<Option<String>> {
    if !matches!(relation.origin, Origin::Table { is_view: false, .. }) {
        return Ok(None);
    }
    for sql in relation.dialect.parts().catalog.storage_queries(relation) {
        match database.answer(&sql).await {
            Ok(answer) => return Ok(Some(answer.first_column().join(" ")).filter(|name| !name.is_empty())),
            Err(error) if error.kind == ErrorKind::ConnectionLost => return Err(error),
            Err(_) => {}
        }
    }
    Ok(None)
}

/// Whether a plain `SELECT` of the column gives the same text for the same value.
pub fn is_comparable(column: &Column) -> bool {
    let data_type = column.data_type();
    let is_simple = data_type.is_primitive() || matches!(data_type, DataType::Utf8 | DataType::Boolean);
    is_simple && (column.expression.is_none() || data_type.is_primitive())
}

/// What decides, besides the database and the SQL, which rows `relation` means. It is empty if nothing does.
pub async fn scope(database: &mut dyn Database, endpoint: &Endpoint, relation: &Relation) -> Result<String> {
    let parts = relation.dialect.parts().catalog.scope(database, endpoint, has_names(relation)).await?;
    Ok(parts.join(" "))
}

/// The same for a plain import, which asks nothing about an ordinary table, and needs no answer.
pub async fn scope_if_known(database: &mut dyn Database, endpoint: &Endpoint, relation: &Relation) -> Result<String> {
    if !has_names(relation) && relation.row_security != crate::db::RowSecurity::MayHideRows {
        return Ok(String::new());
    }
    match scope(database, endpoint, relation).await {
        // A server that only speaks the protocol may lack the functions.
        Err(error) if error.kind != crate::ErrorKind::ConnectionLost => Ok(String::new()),
        found => found,
    }
}

/// A table's own name has its schema by now. Only a subquery or a function in a filter can name anything else.
fn has_names(relation: &Relation) -> bool {
    matches!(relation.origin, Origin::Query(_)) || relation.filter.as_ref().is_some_and(|sql| sql.contains('('))
}
