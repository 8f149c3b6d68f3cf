//! The split key.

use super::steady;
use crate::db::dialect::Product;
use crate::db::{Dialect, Origin, Relation, jdbc};
use crate::{Error, Result, names};

#[derive(Debug)]
pub struct Key {
    /// For messages.
    pub name: String,
    /// SQL for the place of `$CONDITIONS`, or for a table's WHERE clause.
    pub(super) inside: String,
    /// SQL over the relation's result columns.
    pub outside: String,
    pub column: Option<usize>,
    pub is_indexed: bool,
    pub is_primary: bool,
    pub(super) may_be_null: bool,
    pub(super) is_integer: bool,
    pub(super) is_number: bool,
    /// On MySQL, an index of the column compares it as a row filter does.
    pub(super) is_exact: bool,
    /// A MySQL `TIMESTAMP` outside UTC. Its SQL gives seconds, which an hour that comes twice cannot confuse.
    pub(super) is_instant: bool,
}

impl Key {
    /// The first column of the primary key, or failing that, if `any_unique`, of another unique index.
    pub(super) fn natural(relation: &Relation, any_unique: bool) -> Option<Self> {
        let unique = relation.indexed.first().filter(|index| any_unique && index.unique).map(|index| index.column);
        relation.declared_key.first().copied().or(unique).map(|column| Self::of_column(relation, column))
    }

    /// A column if one has that name, and otherwise SQL.
    pub(super) fn named(relation: &Relation, text: &str) -> Result<Self> {
        let text = text.trim();
        let named = |name: &str| names::position(name, relation.column_names());
        let find = |name: &str| named(name).or_else(|| named(name.trim_matches(['"', '`', '[', ']'])));
        if let Some(column) = find(text) {
            return Ok(Self::of_column(relation, column));
        }
        let is_word = |text: &str| text.chars().all(|c| c.is_alphanumeric() || c == '_');
        let is_query = matches!(relation.origin, Origin::Query(_));
        let is_hidden_column = ["rowid", "_rowid", "_rowid_", "oid"].contains(&text.to_lowercase().as_str());
        if is_word(text) && !is_query && !is_hidden_column {
            relation.position(text)?;
        }
        if let Some(function) = steady::volatile_call(text) {
            return Err(Error::new(format!(
                "[[split-by]] cannot use {function}(), which gives a row another key in each split"
            ))
            .help("split by a column, or by a hash of one"));
        }
        // The line break ends any comment.
        let inside = if text.contains(['-', '#']) { format!("({text}\n)") } else { format!("({text})") };
        // A query's `o.id` is plain `id` in its result.
        let qualified = text.rsplit_once('.').filter(|(alias, _)| is_word(&alias.replace(['"', '`', '.'], "")));
        Ok(match qualified.and_then(|(_, name)| find(name)) {
            Some(column) => {
                let key = Self::of_column(relation, column);
                Self {
                    inside: key.inside.replace(&relation.dialect.quote(&relation.columns[column].name), text),
                    ..key
                }
            }
            None => Self {
                name: format!("`{text}`"),
                outside: inside.clone(),
                inside,
                column: None,
                is_indexed: false,
                is_primary: false,
                may_be_null: true,
                is_integer: false,
                is_number: false,
                is_exact: false,
                is_instant: false,
            },
        })
    }

    pub(super) fn of_column(relation: &Relation, position: usize) -> Self {
        let (column, dialect) = (&relation.columns[position], relation.dialect);
        let is_exact = relation.exactly_compared.contains(&position);
        let is_instant = dialect == Dialect::MySql && !is_exact && column.sql_type.starts_with("timestamp");
        let name = dialect.quote(&column.name);
        let sql = match (dialect, column.expression) {
            _ if is_instant => format!("CAST(UNIX_TIMESTAMP({name}) AS DECIMAL(20, 6))"),
            (Dialect::MySql, _) if column.jdbc_type == jdbc::OTHER => format!("ST_AsText({name})"),
            (Dialect::MySql, Some(expression)) if column.jdbc_type == jdbc::BIT => expression(&name),
            _ => name,
        };
        let is_primary = relation.declared_key.contains(&position);
        // MySQL reads 70 as the year 1970 and 69 as 2069, and PostgreSQL -1 as the highest oid.
        let is_integer = matches!(column.jdbc_type, jdbc::TINYINT | jdbc::SMALLINT | jdbc::INTEGER | jdbc::BIGINT)
            && !["year", "oid"].iter().any(|name| column.sql_type.to_lowercase().starts_with(name));
        Self {
            name: format!("`{}`", column.name),
            inside: sql.clone(),
            outside: sql,
            column: Some(position),
            is_indexed: (is_exact || dialect != Dialect::MySql)
                && relation.indexed.iter().any(|index| index.column == position),
            is_primary,
            // SQLite lets a primary key be NULL, and some warehouses do not enforce theirs.
            may_be_null: !is_primary
                || is_instant
                || matches!(dialect, Dialect::Sqlite | Dialect::Odbc(Product::Other(_))),
            is_integer,
            is_number: is_integer
                || (matches!(column.jdbc_type, jdbc::NUMERIC | jdbc::DECIMAL | jdbc::REAL | jdbc::DOUBLE)
                    && !relation.money_columns.contains(&column.name)),
            is_exact,
            is_instant,
        }
    }
}
