//! What differs between databases when a relation is split.

use async_trait::async_trait;

use super::{Bounds, Key, Style, steady};
use crate::Result;
use crate::db::dialect::Standard;
use crate::db::relation::has_word;
use crate::db::{Class, Column, Database, Relation, Value};

/// How a database compares split keys, and what may make them change.
#[async_trait]
pub trait SplitSql: Sync {
    /// The key for a column, given the one that is simply its name.
    fn adapt_key(&self, key: Key, _column: &Column) -> Key {
        key
    }

    /// How the key is compared with these cuts. The default holds even if NaN is neither below a number nor above it.
    fn style(&self, _key: &Key, _cuts: &[Value]) -> Style {
        Style::Negated
    }

    /// Whether a value that the database gave can be a cut.
    fn can_compare(&self, _value: &Value) -> bool {
        true
    }

    /// The bounds that `[[boundary-query]]` gave, in the key's terms. `None` if they are known to leave nothing out.
    async fn read_bounds(
        &self,
        _database: &mut dyn Database,
        _relation: &Relation,
        _key: &Key,
        bounds: Bounds,
    ) -> Result<Option<Bounds>> {
        Ok(Some(bounds))
    }

    /// The condition that the key is within one of those bounds, if a plain comparison is not that.
    fn bound_condition(&self, _key: &Key, _class: Class, _operator: &str, _bound: &Value) -> Option<String> {
        None
    }

    /// Whether a filter counts the rows that it sees. `has_any` looks for keywords in it.
    fn counts_rows(&self, _filter: &str, _has_any: &dyn Fn(&[&str]) -> bool) -> bool {
        false
    }

    /// What the key may depend on, other than the rows.
    async fn volatility(&self, database: &mut dyn Database, relation: &Relation, key: &Key) -> Result<Option<String>> {
        steady::in_definitions(database, relation, key).await
    }

    /// The same for SQL that calls no built-in function known to be volatile.
    async fn other_volatility(&self, _database: &mut dyn Database, sql: &str) -> Result<Option<String>> {
        Ok((steady::reads_clock(sql) || has_word(sql, "dbms_random")).then(|| "the clock, or chance".to_owned()))
    }
}

impl SplitSql for Standard {}
