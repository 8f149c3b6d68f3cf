//! A user's SQL as a tree of words and brackets, which is enough to find its clauses.

use crate::db::Dialect;
use crate::db::dialect::Grammar;
use crate::db::relation::CONDITIONS;

const MAX_DEPTH: usize = 100;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Token {
    /// A keyword, a plain name or a number, in lower case.
    Word(String),
    /// A name that cannot be a keyword, since it is quoted or follows a dot. In lower case.
    Name(String),
    Text(String),
    Conditions,
    Symbol(char),
    Brackets(Vec<Token>),
    /// What lies between `CASE` and `END`.
    Case(Vec<Token>),
}

impl Token {
    pub fn is_any(&self, words: &[&str]) -> bool {
        matches!(self, Self::Word(word) if words.contains(&word.as_str()))
    }

    /// Whether it passes `test`, or a token within it does.
    pub fn has(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || matches!(self, Self::Brackets(inner) | Self::Case(inner) if inner.iter().any(|t| t.has(test)))
    }
}

/// The tokens as text again, in lower case and without comments.
pub(super) fn format(tokens: &[Token]) -> String {
    let format_one = |token: &Token| match token {
        Token::Word(word) | Token::Name(word) => word.clone(),
        Token::Text(text) => format!("'{text}'"),
        Token::Conditions => CONDITIONS.to_owned(),
        Token::Symbol(symbol) => symbol.to_string(),
        Token::Brackets(inner) | Token::Case(inner) => format!("({})", format(inner)),
    };
    tokens.iter().map(format_one).collect::<Vec<_>>().join(" ")
}

/// `None` if the SQL is unbalanced, or if its reading depends on the server's settings.
pub(super) fn parse(sql: &str, dialect: Dialect) -> Option<Vec<Token>> {
    let Grammar { dashes_need_space, has_hash_comments, has_square_quotes, .. } = dialect.grammar();
    let joins = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    // The tokens before each open bracket or CASE, and whether it is a CASE.
    let mut open: Vec<(Vec<Token>, bool)> = Vec::new();
    let mut tokens = Vec::new();
    let mut rest = sql.trim_start();
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        let starts_comment =
            rest.strip_prefix("--").is_some_and(|tail| !dashes_need_space || !tail.starts_with(|c| c > ' '));
        rest = match first {
            _ if starts_comment || (first == '#' && has_hash_comments) => {
                rest.split_once('\n').map_or("", |(_, tail)| tail)
            }
            '/' if after.starts_with('*') => {
                let (comment, tail) = after[1..].split_once("*/")?;
                // MySQL runs some comments, and others nest them.
                if comment.starts_with('!') || comment.starts_with("M!") || comment.contains("/*") {
                    return None;
                }
                tail
            }
            '\'' | '"' | '`' | '[' if first != '[' || has_square_quotes => {
                let (text, tail) = after.split_once(if first == '[' { ']' } else { first })?;
                if text.ends_with('\\') {
                    return None;
                }
                let text = text.to_lowercase();
                tokens.push(if first == '\'' { Token::Text(text) } else { Token::Name(text) });
                tail
            }
            '$' => {
                tokens.push(Token::Conditions);
                rest.strip_prefix(CONDITIONS)?
            }
            '(' => {
                open.push((std::mem::take(&mut tokens), false));
                after
            }
            ')' => {
                let (outer, _) = open.pop().filter(|(_, is_case)| !is_case)?;
                let inner = std::mem::replace(&mut tokens, outer);
                tokens.push(Token::Brackets(inner));
                after
            }
            _ if joins(first) => {
                let (word, tail) = rest.split_at(rest.find(|c| !joins(c)).unwrap_or(rest.len()));
                let word = word.to_lowercase();
                if tokens.last() == Some(&Token::Symbol('.')) {
                    tokens.push(Token::Name(word));
                } else if word == "case" {
                    open.push((std::mem::take(&mut tokens), true));
                } else if let Some((outer, _)) = open.pop_if(|(_, is_case)| *is_case && word == "end") {
                    let inner = std::mem::replace(&mut tokens, outer);
                    tokens.push(Token::Case(inner));
                } else {
                    tokens.push(Token::Word(word));
                }
                tail
            }
            _ => {
                tokens.push(Token::Symbol(first));
                after
            }
        }
        .trim_start();
        if open.len() > MAX_DEPTH {
            return None;
        }
    }
    open.is_empty().then_some(tokens)
}
