//! Whether the splits of a user's query add up to the query.
//!
//! They do if `$CONDITIONS` only filters the rows of the result. So it must be a term of the outermost `WHERE`, in each
//! arm of a `UNION ALL`, and nothing after that filter may look at more than one row.

use super::Key;
use super::tokens::{self, Token};
use crate::db::relation::{CONDITIONS, with_condition};
use crate::db::{Database, Dialect, Origin, Relation};
use crate::{ErrorKind, Result};

const AFTER_WHERE: [&str; 6] = ["group", "having", "order", "window", "option", "with"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Obstacle {
    Limit,
    /// Some rows come whatever the condition is.
    Unfiltered,
    /// The condition is there, but not as a plain filter of the result.
    Misplaced,
    ManyRows,
    Unreadable,
    /// A table's filter does not judge each row by itself.
    Filter,
}

impl Obstacle {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Limit => "its LIMIT would apply to each split",
            Self::Unfiltered => "some of its rows do not depend on $CONDITIONS, and would be repeated",
            Self::Misplaced => "$CONDITIONS is not joined by AND to the outermost WHERE of each SELECT",
            Self::ManyRows => "its GROUP BY, DISTINCT, window or set operation would see one split at a time",
            Self::Unreadable => "it cannot be shown that its splits would add up to it",
            Self::Filter => "its [[where]] may choose other rows in each split",
        }
    }

    /// Whether the bounds of `--boundary-query` would be without their meaning even in one split.
    pub fn defeats_bounds(self) -> bool {
        matches!(self, Self::Limit | Self::Unfiltered)
    }
}

/// `None` only if the splits are known to add up.
pub(super) async fn obstacle(database: &mut dyn Database, relation: &Relation, key: &Key) -> Result<Option<Obstacle>> {
    let Origin::Query(text) = &relation.origin else { return Ok(in_filter(relation)) };
    // Equal integers are always in one split. Equal texts need not be, under another collation.
    let grouping_key = key.is_integer.then_some(key.inside.as_str());
    let in_text = check_text(text, relation.dialect, grouping_key).err();
    if in_text == Some(Obstacle::Limit) {
        return Ok(in_text);
    }
    // This also finds aggregates, which cannot be told from other functions by their names.
    match has_rows(database, relation, "1 = 0").await {
        Ok(true) => Ok(Some(Obstacle::Unfiltered)),
        Ok(false) => Ok(in_text),
        Err(error) if error.kind == ErrorKind::ConnectionLost => Err(error),
        Err(_) => Ok(in_text.or(Some(Obstacle::Unreadable))),
    }
}

/// Finds a filter that counts rows or draws a number of them, and one whose brackets would let rows escape a split.
pub(super) fn in_filter(relation: &Relation) -> Option<Obstacle> {
    let filter = relation.filter.as_ref()?;
    let Some(tokens) = tokens::parse(filter, relation.dialect) else { return Some(Obstacle::Filter) };
    let has = |words: &[&str]| tokens.iter().any(|token| token.has(&|token| token.is_any(words)));
    let counts = relation.dialect.parts().split.counts_rows(filter, &has);
    // An order may have ties, which each split could break in its own way.
    (counts || has(&["limit", "offset", "fetch", "top"])).then_some(Obstacle::Filter)
}

/// Whether a split with this condition would have a row.
pub(super) async fn has_rows(database: &mut dyn Database, relation: &Relation, condition: &str) -> Result<bool> {
    let dialect = relation.dialect;
    let sql = match &relation.origin {
        Origin::Table { .. } => dialect.any_row(relation.rows_where("", condition).trim_start_matches("FROM ")),
        Origin::Query(text) => dialect.parts().syntax.query_has_row(dialect, &with_condition(text, Some(condition))),
    };
    Ok(!database.answer(&sql).await?.rows.is_empty())
}

/// The `WITH` and `FROM` clauses of a query, where its key may be computed.
pub(super) fn sources(text: &str, dialect: Dialect) -> String {
    let Some(mut tokens) = tokens::parse(text, dialect) else { return text.to_owned() };
    let mut is_source = true;
    tokens.retain(|token| {
        is_source = token.is_any(&["from", "union"]) || (is_source && !token.is_any(&["select", "where"]));
        is_source
    });
    tokens::format(&tokens)
}

fn check_text(text: &str, dialect: Dialect, grouping_key: Option<&str>) -> Result<(), Obstacle> {
    let tokens = tokens::parse(text, dialect).ok_or(Obstacle::Unreadable)?;
    let grouping_key = grouping_key.and_then(|key| tokens::parse(key, dialect));
    let arms = Checker { dialect, grouping_key }.query(&tokens)?;
    if arms == text.matches(CONDITIONS).count() { Ok(()) } else { Err(Obstacle::Misplaced) }
}

struct Checker {
    dialect: Dialect,
    /// The key, if a `GROUP BY` that lists it has each group in one split.
    grouping_key: Option<Vec<Token>>,
}

impl Checker {
    /// Returns the number of its SELECTs, each of which has `$CONDITIONS` in the right place.
    fn query(&self, tokens: &[Token]) -> Result<usize, Obstacle> {
        if tokens.iter().any(|token| self.is_limit(token)) {
            return Err(Obstacle::Limit);
        }
        let mut selects = 0;
        for (index, arm) in tokens.split(|token| token.is_any(&["union"])).enumerate() {
            let arm = match arm {
                _ if index == 0 => arm,
                [all, rest @ ..] if all.is_any(&["all"]) => rest,
                _ => return Err(Obstacle::ManyRows),
            };
            selects += match arm {
                [Token::Brackets(inner)] => self.query(inner)?,
                [Token::Brackets(inner), order, ..] if order.is_any(&["order"]) => self.query(inner)?,
                _ => self.select(arm).map(|()| 1)?,
            };
        }
        Ok(selects)
    }

    fn select(&self, tokens: &[Token]) -> Result<(), Obstacle> {
        let position = |words: &[&str]| tokens.iter().position(|token| token.is_any(words));
        let is_distinct =
            |pair: &[Token]| pair[1].is_any(&["distinct", "distinctrow", "unique"]) && !pair[0].is_any(&["is", "not"]);
        let spans_rows = |token: &Token| {
            token.is_any(&["over", "rollup", "cube", "grouping"])
                || (*token == Token::Symbol('@') && self.dialect.grammar().has_variables)
        };
        if position(&["intersect", "except", "minus", "qualify", "connect"]).is_some()
            || tokens.windows(2).any(is_distinct)
            || tokens.iter().any(|token| token.has(&spans_rows))
            || position(&["group", "having"]).is_some_and(|at| !self.groups_by_key(&tokens[at..]))
        {
            return Err(Obstacle::ManyRows);
        }
        // A subquery with a limit may choose other rows each time. In the select list, that only changes a value.
        let list = position(&["select"]).unwrap_or(0)..position(&["from"]).unwrap_or(0);
        let mut outside_list = tokens.iter().enumerate().filter(|(at, _)| !list.contains(at));
        if outside_list.any(|(_, token)| token.has(&|token| self.is_limit(token))) {
            return Err(Obstacle::Unreadable);
        }
        let clause = &tokens[position(&["where"]).ok_or(Obstacle::Misplaced)? + 1..];
        // A locking read sees the latest rows, and not the snapshot.
        if clause.iter().any(|token| token.is_any(&["for", "lock"])) {
            return Err(Obstacle::Unreadable);
        }
        let end = clause.iter().position(|token| token.is_any(&AFTER_WHERE)).unwrap_or(clause.len());
        if self.has_conditions_as_term(&clause[..end]) { Ok(()) } else { Err(Obstacle::Misplaced) }
    }

    fn is_limit(&self, token: &Token) -> bool {
        token.is_any(&["limit", "offset", "fetch", "tablesample"])
            || (self.dialect.is_foreign() && token.is_any(&["top", "rownum", "sample"]))
    }

    /// `clauses` are those from `GROUP BY` on.
    fn groups_by_key(&self, clauses: &[Token]) -> bool {
        let (Some(key), [group, _by, rest @ ..]) = (&self.grouping_key, clauses) else { return false };
        let end = rest.iter().position(|token| token.is_any(&AFTER_WHERE)).unwrap_or(rest.len());
        let mut items = rest[..end].split(|token| *token == Token::Symbol(','));
        group.is_any(&["group"]) && items.any(|item| tokens::format(item) == tokens::format(key))
    }

    fn has_conditions_as_term(&self, condition: &[Token]) -> bool {
        let is_alternative = |token: &Token| {
            token.is_any(&["or", "xor", "select"])
                || (*token == Token::Symbol('|') && self.dialect.grammar().pipes_mean_or)
        };
        let is_conditions = |term: &[Token]| match term {
            [Token::Conditions] => true,
            [Token::Brackets(inner)] => self.has_conditions_as_term(inner),
            _ => false,
        };
        !condition.iter().any(is_alternative) && condition.split(|token| token.is_any(&["and"])).any(is_conditions)
    }
}
