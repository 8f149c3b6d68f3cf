//! The split key.

use super::steady;
use crate::db::{Origin, Relation, jdbc};
use crate::{Error, Result, names};

#[derive(Debug)]
pub struct Key {
    /// For messages.
    pub name: String,
    /// SQL for the place of `$CONDITIONS`, or for a table's WHERE clause.
    pub(crate) inside: String,
    /// SQL over the relation's result columns.
    pub outside: String,
    pub column: Option<usize>,
    pub is_indexed: bool,
    pub is_primary: bool,
    pub(crate) may_be_null: bool,
    pub(crate) is_integer: bool,
    pub(crate) is_number: bool,
    /// On MySQL, an index of the column compares it as a row filter does.
    pub(crate) is_exact: bool,
    /// A MySQL `TIMESTAMP` outside UTC. Its SQL gives seconds, which an hour that comes twice cannot confuse.
    pub(crate) is_instant: bool,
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
        let sql = dialect.quote(&column.name);
        let is_primary = relation.declared_key.contains(&position);
        // MySQL reads 70 as the year 1970 and 69 as 2069, and PostgreSQL -1 as the highest oid.
        let is_integer = matches!(column.jdbc_type, jdbc::TINYINT | jdbc::SMALLINT | jdbc::INTEGER | jdbc::BIGINT)
            && !["year", "oid"].iter().any(|name| column.sql_type.to_lowercase().starts_with(name));
        let key = Self {
            name: format!("`{}`", column.name),
            inside: sql.clone(),
            outside: sql,
            column: Some(position),
            is_indexed: relation.indexed.iter().any(|index| index.column == position),
            is_primary,
            may_be_null: !is_primary || !dialect.capabilities().enforces_primary_keys,
            is_integer,
            is_number: is_integer
                || (matches!(column.jdbc_type, jdbc::NUMERIC | jdbc::DECIMAL | jdbc::REAL | jdbc::DOUBLE)
                    && !relation.money_columns.contains(&column.name)),
            is_exact: relation.exactly_compared.contains(&position),
            is_instant: false,
        };
        dialect.parts().split.adapt_key(key, column)
    }
}
