//! The split key, and the conditions that select ranges of it.

use super::{Bounds, Split};
use crate::db::relation::has_word;
use crate::db::{Dialect, Origin, Relation, Value};
use crate::{Error, Result, names};

const UNSTEADY: [&str; 13] = [
    "newid",
    "sys_guid",
    "getdate",
    "random",
    "rand",
    "randomblob",
    "uuid",
    "uuid_short",
    "gen_random_uuid",
    "now",
    "sysdate",
    "clock_timestamp",
    "nextval",
];

#[derive(Debug)]
pub struct Key {
    /// For messages.
    pub name: String,
    /// SQL for the place of `$CONDITIONS`, or for a table's WHERE clause.
    inside: String,
    /// SQL over the relation's result columns.
    pub outside: String,
    pub column: Option<usize>,
    pub is_indexed: bool,
    pub is_primary: bool,
}

impl Key {
    /// The first column of the primary key, or failing that, if `any_unique`, of another unique index.
    pub(super) fn natural(relation: &Relation, any_unique: bool) -> Option<Self> {
        let unique = relation.indexed.first().filter(|index| any_unique && index.unique).map(|index| index.column);
        relation.primary_key.first().copied().or(unique).map(|column| Self::of_column(relation, column))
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
        if let Some(function) = UNSTEADY
            .iter()
            .find(|name| has_word(text, name) && text.to_lowercase().replace(' ', "").contains(&format!("{name}(")))
        {
            return Err(Error::new(format!(
                "--split-by cannot use {function}(), which gives a row another key in each split"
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
            },
        })
    }

    pub(super) fn of_column(relation: &Relation, position: usize) -> Self {
        let column = &relation.columns[position];
        let mut sql = relation.dialect.quote(&column.name);
        // Outside UTC, a MySQL instant is read as seconds, which an hour that comes twice cannot confuse.
        if let (Dialect::MySql, Some(expression)) = (relation.dialect, column.expression) {
            sql = expression(&sql);
        }
        let is_plain = relation.dialect != Dialect::MySql || column.expression.is_none();
        Self {
            name: format!("`{}`", column.name),
            inside: sql.clone(),
            outside: sql,
            column: Some(position),
            is_indexed: is_plain && relation.indexed.iter().any(|index| index.column == position),
            is_primary: relation.primary_key.contains(&position),
        }
    }

    /// One split more than there are cuts. NULL goes with the first, and the ends are open unless `ends` closes them.
    pub(super) fn ranges(&self, dialect: Dialect, cuts: &[Value], ends: Option<&Bounds>) -> Vec<Split> {
        let key = &self.inside;
        let compare = |operator: &str, value: &Value| format!("{key} {operator} {}", dialect.literal(value));
        let mut within_ends = Vec::new();
        match ends.map(|ends| (&ends.low, &ends.high)) {
            Some((Some(low), Some(high))) => within_ends = vec![compare(">=", low), compare("<=", high)],
            Some(_) => return vec![Split { condition: Some(format!("{key} IS NULL")) }],
            None => {}
        }
        // MySQL sorts enums, sets and long strings otherwise than it compares them, and the user's bounds may be
        // ordered by another collation. A range that lies above every earlier cut overlaps none, whatever their order.
        let order_is_certain = dialect == Dialect::Postgres || cuts.iter().all(|cut| matches!(cut, Value::Number(_)));
        // SQLite alone lets a primary key be NULL.
        let may_be_null = !self.is_primary || dialect == Dialect::Sqlite;
        // Trino's NaN is neither below a number nor above it.
        let not_below =
            |cut| if dialect == Dialect::Trino { format!("NOT ({})", compare("<", cut)) } else { compare(">=", cut) };
        let range = |index: usize| {
            let earlier = &cuts[if order_is_certain { index.saturating_sub(1) } else { 0 }..index];
            let mut terms = within_ends.clone();
            terms.extend(earlier.iter().map(not_below));
            terms.extend(cuts.get(index).map(|cut| compare("<", cut)));
            let condition = (!terms.is_empty()).then(|| match terms.join(" AND ") {
                terms if index == 0 && may_be_null => format!("{terms} OR {key} IS NULL"),
                terms => terms,
            });
            Split { condition }
        };
        (0..=cuts.len()).map(range).collect()
    }
}
