//! Whether SQL only selects stored values, where the server's description of its columns cannot say so.
//!
//! Only a few plain forms are known. Anything else counts as computing.

use super::warnings::Work;
use crate::db::relation::has_word;

#[derive(PartialEq)]
enum Token {
    /// In lower case.
    Word(String),
    /// A name in backticks.
    Name,
    Text,
    Mark(char),
}

use Token::{Mark, Name, Text, Word};

impl Token {
    fn is(&self, words: &[&str]) -> bool {
        matches!(self, Word(word) if words.contains(&word.as_str()))
    }
}

/// The most that any `SELECT` in a query or a view's definition does.
pub fn work(sql: &str) -> Work {
    let tokens = tokens(sql).unwrap_or_default();
    if tokens.iter().any(|token| token.is(&["union", "except", "intersect", "json_table", "values"])) {
        return Work::Computes;
    }
    let of_list = |rest: &[Token]| match rest.iter().position(|token| token.is(&["from"])) {
        Some(end) => rest[..end].split(|token| *token == Mark(',')).map(of_item).max().unwrap_or(Work::Computes),
        None => Work::Computes,
    };
    tokens.split(|token| token.is(&["select"])).skip(1).map(of_list).max().unwrap_or(Work::Computes)
}

/// The query without a leading `SQL_NO_CACHE`, which a subquery may not have and which changes no value.
pub fn without_cache_hint(sql: &str) -> String {
    let lower = sql.to_ascii_lowercase();
    let is_leading = |at: &usize| lower[..*at].split_whitespace().all(|word| ["select", "distinct"].contains(&word));
    let find =
        |hint: &str| lower.find(hint).filter(is_leading).map(|at| [&sql[..at], &sql[at + hint.len()..]].concat());
    find("/*!40001 sql_no_cache */")
        .or_else(|| find("sql_no_cache").filter(|_| has_word(sql, "sql_no_cache")))
        .unwrap_or_else(|| sql.to_owned())
}

/// Whether the query selects a subquery beside an aggregate of all rows. Once that is wrapped, MariaDB takes the digits
/// of the subquery's `bit` for its bits.
pub fn has_subquery_beside_total(sql: &str) -> bool {
    let tight: String = sql.to_lowercase().split_whitespace().collect();
    [",(select", "select(select"].iter().any(|start| tight.contains(start))
        && ["count(", "sum(", "min(", "max(", "avg("].iter().any(|call| tight.contains(call))
        && !has_word(sql, "group")
}

fn of_item(item: &[Token]) -> Work {
    let expression = match item {
        [expression @ .., word, _] if word.is(&["as"]) => expression,
        [.., Mark(')'), Word(_) | Name] => &item[..item.len() - 1],
        _ => item,
    };
    match expression {
        [word, rest @ ..] if word.is(&["distinct"]) && is_column(rest) => Work::Fetches,
        _ if is_column(expression) => Work::Fetches,
        [call, Mark('('), column @ .., Mark(')')] if call.is(&["count", "min", "max"]) && is_column(column) => {
            Work::Fetches
        }
        [call, Mark('('), column @ .., word, kind, Mark('('), Word(_), Mark(')'), Mark(')')]
            if call.is(&["cast"]) && word.is(&["as"]) && kind.is(&["char"]) && is_column(column) =>
        {
            Work::Shortens
        }
        _ => Work::Computes,
    }
}

fn is_column(tokens: &[Token]) -> bool {
    tokens.split(|token| *token == Mark('.')).all(|part| matches!(part, [Word(_) | Name | Mark('*')]))
}

/// `None` if the SQL has a comment or a backslash, whose meaning depends on the server.
fn tokens(sql: &str) -> Option<Vec<Token>> {
    if ["/*", "--", "#", "\\"].iter().any(|mark| sql.contains(mark)) {
        return None;
    }
    let joins = |c: char| c.is_alphanumeric() || "_$".contains(c);
    let (mut tokens, mut rest) = (Vec::new(), sql.trim_start());
    while let Some(first) = rest.chars().next() {
        let (token, length) = match first {
            '`' | '\'' | '"' => (if first == '`' { Name } else { Text }, rest[1..].find(first)? + 2),
            _ if joins(first) => {
                let length = rest.find(|c| !joins(c)).unwrap_or(rest.len());
                (Word(rest[..length].to_lowercase()), length)
            }
            _ => (Mark(first), first.len_utf8()),
        };
        tokens.push(token);
        rest = rest[length..].trim_start();
    }
    Some(tokens)
}
