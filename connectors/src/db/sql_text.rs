//! A user's SQL as a list of tokens, in forms that stay the same from one night to the next. Hashes of them are stored.

use super::dialect::{Access, Dialect, Grammar};
use super::relation::CONDITIONS;

const BLANK: &str = "?";

pub struct SqlText<'a>(Vec<&'a str>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Clause {
    Select,
    From,
    /// One that chooses or orders rows.
    Other,
}

impl<'a> SqlText<'a> {
    /// Without comments and the last semicolon. A transform has no dialect. From a point where the reading depends on the
    /// server's settings, the rest is one token.
    pub fn new(sql: &'a str, dialect: Option<Dialect>) -> Self {
        let grammar = dialect.map_or(Grammar::STANDARD, Dialect::grammar);
        // Through ODBC, a comment is dropped only if every product takes it for one.
        let is_odbc = dialect.is_some_and(|dialect| dialect.capabilities().access == Access::Odbc);
        let needs_space = grammar.dashes_need_space || is_odbc;
        let has_hash_comments = grammar.has_hash_comments && !is_odbc;
        let (mut tokens, mut rest) = (Vec::new(), sql.trim());
        while let Some(first) = rest.chars().next() {
            let is_dashes = rest.strip_prefix("--").is_some_and(|tail| !needs_space || !tail.starts_with(|c| c > ' '));
            let (length, is_comment) = match first {
                _ if is_dashes || (first == '#' && has_hash_comments) => (rest.find('\n').or(Some(rest.len())), true),
                '/' if let Some(tail) = rest.strip_prefix("/*") => {
                    // MySQL runs some comments, and others nest them.
                    let is_plain =
                        |text: &&str| !(text.starts_with('!') || text.starts_with("M!") || text.contains("/*"));
                    (tail.split_once("*/").map(|(text, _)| text).filter(is_plain).map(|text| text.len() + 4), true)
                }
                '\'' | '"' | '`' => (quoted_length(rest, first), false),
                '[' if grammar.has_square_quotes => (quoted_length(rest, ']'), false),
                '$' if !rest.starts_with(CONDITIONS) => (None, false),
                _ if joins(first) => (rest.find(|c| !joins(c)).or(Some(rest.len())), false),
                _ => (Some(first.len_utf8()), false),
            };
            let (token, tail) = rest.split_at(length.unwrap_or(rest.len()));
            tokens.extend((!is_comment || length.is_none()).then_some(token));
            rest = tail.trim_start();
        }
        while tokens.pop_if(|last| *last == ";").is_some() {}
        Self(tokens)
    }

    /// The place of a query's outermost condition, if it has one, and if that only chooses among the rows of one `SELECT`.
    pub fn filter_of(sql: &'a str, dialect: Dialect) -> Option<std::ops::Range<usize>> {
        const OBSTACLES: [&str; 17] = [
            "union",
            "intersect",
            "except",
            "minus",
            "group",
            "having",
            "window",
            "qualify",
            "limit",
            "offset",
            "fetch",
            "top",
            "rownum",
            "connect",
            "for",
            "cross",
            "option",
        ];
        let tokens = Self::new(sql, Some(dialect)).0;
        let last = *tokens.last()?;
        if last.starts_with("/*") || last.contains('\\') || (last.starts_with('$') && last != CONDITIONS) {
            return None;
        }
        let (mut depth, mut is_in_from, mut first, mut end) = (0, false, None, tokens.len());
        for (at, &token) in tokens.iter().enumerate() {
            depth += i32::from(token == "(") - i32::from(token == ")");
            match token {
                _ if depth != 0 => {}
                _ if is_any(token, &OBSTACLES) => return None,
                // The condition then joins the tables too.
                "," if is_in_from && first.is_none() => return None,
                _ if is_any(token, &["from"]) => is_in_from = true,
                _ if is_any(token, &["where"]) => first = Some(at + 1),
                _ if is_any(token, &["order"]) => end = at,
                _ => {}
            }
        }
        let filter = tokens.get(first?..end)?;
        let offset = |token: &str| token.as_ptr().addr() - sql.as_ptr().addr();
        let span = offset(filter.first()?)..offset(filter.last()?) + filter.last()?.len();
        filter.iter().any(|token| !is_any(token, &[CONDITIONS, "(", ")", "and", "1", "="])).then_some(span)
    }

    pub fn without_layout(&self) -> String {
        self.0.join(" ")
    }

    pub fn without_dates(&self) -> String {
        self.0.iter().map(|token| if is_date(token) { BLANK } else { token }).collect::<Vec<_>>().join(" ")
    }

    /// For people. Strings other than dates could hold anything.
    pub fn without_strings(&self) -> String {
        let is_shown = |token: &str| is_date(token) || token.chars().all(joins) || token.chars().count() == 1;
        let is_operator = |token: &str| matches!(token, "<" | ">" | "=" | "!" | ":" | "|");
        let (mut text, mut last) = (String::new(), "(");
        for &token in &self.0 {
            let is_tight = matches!(last, "(" | ".") || matches!(token, ")" | "." | ",");
            text.extend((!(is_tight || (is_operator(last) && is_operator(token)))).then_some(' '));
            text.push_str(if is_shown(token) { token } else { "'...'" });
            last = token;
        }
        text
    }

    /// The select lists that compute something, without their dates and constant columns' values.
    pub fn computations(&self) -> String {
        let mut lists: Vec<Vec<&str>> = Vec::new();
        for (at, _) in self.clauses().filter(|(_, clause)| *clause == Clause::Select) {
            let token = self.0[at];
            let is_constant = token.starts_with(|c: char| c == '\'' || c.is_ascii_digit())
                && self.0.get(at + 1).is_some_and(|next| is_any(next, &["as"]));
            match lists.last_mut() {
                _ if is_any(token, &["select"]) => lists.push(Vec::new()),
                Some(list) => list.push(if is_constant || is_date(token) { BLANK } else { token }),
                None => {}
            }
        }
        let is_plain = |token: &&str| {
            let is_name = token.starts_with(|c: char| c.is_alphabetic() || matches!(c, '_' | '"' | '`' | '['));
            (is_name && !is_any(token, &["null", "case"])) || matches!(*token, "," | "." | "*")
        };
        lists.retain(|list| !list.iter().all(is_plain));
        let folded = |token: &&str| if token.starts_with(joins) { token.to_lowercase() } else { (*token).to_owned() };
        lists.iter().map(|list| list.iter().map(folded).collect::<Vec<_>>().join(" ")).collect::<Vec<_>>().join("\0")
    }

    /// The `FROM` clauses.
    pub fn sources(&self) -> String {
        let tokens = self.clauses().filter(|(_, clause)| *clause == Clause::From).map(|(at, _)| self.0[at]);
        Self(tokens.collect()).without_dates()
    }

    /// The names of the tables that it reads, in lower case and without their schemas.
    pub fn tables(&self) -> Vec<String> {
        let starts =
            self.clauses().filter(|&(at, clause)| clause == Clause::From && is_any(self.0[at], &["from", "join", ","]));
        let name = |(mut at, _): (usize, Clause)| {
            while self.0.get(at + 2) == Some(&".") {
                at += 2;
            }
            self.0
                .get(at + 1)
                .filter(|name| **name != "(")
                .map(|name| name.trim_matches(['"', '`', '[', ']']).to_lowercase())
        };
        starts.filter_map(name).collect()
    }

    /// Each token's position and clause. All within a `WHERE` belongs to that.
    fn clauses(&self) -> impl Iterator<Item = (usize, Clause)> {
        // The clause, and whether a SELECT began within these brackets.
        let (mut outer, mut state) = (Vec::new(), (Clause::From, false));
        self.0.iter().enumerate().map(move |(at, &token)| {
            let is_in_filter = outer.last().is_some_and(|(clause, _)| *clause == Clause::Other);
            match token {
                "(" => {
                    outer.push(state);
                    state.1 = false;
                }
                ")" => state = outer.pop().unwrap_or(state),
                _ if is_in_filter => {}
                _ if is_any(token, &["select"]) => state = (Clause::Select, true),
                _ if state.1 && is_any(token, &["from"]) => state.0 = Clause::From,
                _ if state.1 && is_any(token, &["where", "group", "having", "order", "limit"]) => {
                    state.0 = Clause::Other
                }
                _ => {}
            }
            (at, state.0)
        })
    }

    /// Whether it has one of these words, which are in lower case.
    pub fn has_any(&self, words: &[&str]) -> bool {
        self.0.iter().any(|token| is_any(token, words))
    }
}

fn joins(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '$'
}

fn is_any(token: &str, words: &[&str]) -> bool {
    words.iter().any(|word| token.eq_ignore_ascii_case(word))
}

/// A string such as `'2025-01-31 23:59'` or `'20250131'`.
fn is_date(token: &str) -> bool {
    let Some(text) = token.strip_prefix('\'').and_then(|text| text.strip_suffix('\'')) else { return false };
    let is_compact = text.len() == 8 && text.starts_with("20");
    let has_year = text.find(|c: char| !c.is_ascii_digit()) == Some(4);
    (is_compact || has_year) && text.chars().all(|c| c.is_ascii_digit() || " -/:.+TZ".contains(c))
}

/// With both its quotes. `None` if it has no end, or if a backslash may escape that.
fn quoted_length(text: &str, closer: char) -> Option<usize> {
    let mut end = 1;
    loop {
        end += text[end..].find(closer)?;
        if text[..end].ends_with('\\') {
            return None;
        }
        end += 1;
        if !text[end..].starts_with(closer) {
            return Some(end);
        }
        end += 1;
    }
}
