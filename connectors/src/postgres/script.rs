//! The user's own statements behind a pooler, where settings last for one transaction.

use super::custom_settings::CustomSettings;
use super::wire::Session;
use crate::Result;
use crate::db::relation::has_word;
use crate::db::{Endpoint, Reply};

/// The SQLSTATEs of VACUUM and its like, and of a procedure that commits, within a transaction.
const NEEDS_NO_TRANSACTION: [&str; 2] = ["25001", "2D000"];

/// Sends each of the script's transactions by itself, so that each gets the settings.
pub async fn run(
    session: &mut Session,
    endpoint: &Endpoint,
    script: &str,
    on_reply: &mut (dyn FnMut(Reply) + Send),
) -> Result<()> {
    let custom = CustomSettings::in_script(session, script).await?;
    session.set_aside(custom);
    let statements = statements(script);
    // The body of a function may have an END of its own.
    let has_bodies = has_word(script, "atomic");
    let ends_transaction = |statement: &Statement<'_>| match statement.first_word.as_str() {
        "commit" | "rollback" | "abort" => true,
        word => word == "end" && !has_bodies,
    };
    for transaction in statements.split_inclusive(ends_transaction) {
        let sql: String = transaction.iter().map(Statement::for_one_transaction).collect();
        match session.run(&sql, on_reply).await {
            Err(error) if statements.len() == 1 && NEEDS_NO_TRANSACTION.contains(&session.last_state.as_str()) => {
                if endpoint.search_path.is_some() || endpoint.session_options.is_some() {
                    return Err(error.help(
                        "behind a pooler, only a transaction can have a search path or options; name the schema in \
                         the statement instead, or connect to the server itself",
                    ));
                }
                session.run_bare(&sql, on_reply).await?;
            }
            outcome => outcome?,
        }
    }
    Ok(())
}

struct Statement<'a> {
    /// With its semicolon, and the comments before it.
    text: &'a str,
    first_word: String,
}

impl Statement<'_> {
    /// A plain `SET` would stay in the server's session, for the pool's next client.
    fn for_one_transaction(&self) -> String {
        let (text, mut words, mut at) = (self.text, Vec::new(), 0);
        while self.first_word == "set" && at < text.len() && words.len() < 3 {
            let token = &text[at..at + token_length(&text[at..])];
            at += token.len();
            words.extend((!is_filler(token)).then(|| (token.to_lowercase(), at)));
        }
        let word = |index: usize| words.get(index).map_or("", |(word, _)| word.as_str());
        let rest = match (word(1), word(2)) {
            ("" | "local" | "transaction" | "constraints", _) => return text.to_owned(),
            ("session", next) if !["authorization", "characteristics", "."].contains(&next) => words[1].1,
            _ => words[0].1,
        };
        format!("{} LOCAL {}", &text[..words[0].1], &text[rest..])
    }
}

fn is_filler(token: &str) -> bool {
    token.trim().is_empty() || token == ";" || token.starts_with("--") || token.starts_with("/*")
}

fn statements(script: &str) -> Vec<Statement<'_>> {
    let mut statements = Vec::new();
    let (mut start, mut at, mut first_word) = (0, 0, None);
    while at < script.len() {
        let token = &script[at..at + token_length(&script[at..])];
        at += token.len();
        if !is_filler(token) {
            first_word.get_or_insert_with(|| token.to_lowercase());
        }
        if (token == ";" || at == script.len())
            && let Some(first_word) = first_word.take()
        {
            statements.push(Statement { text: &script[start..at], first_word });
            start = at;
        }
    }
    statements
}

/// Of the comment, string, name or single character at the start. One with no end takes all the rest.
fn token_length(text: &str) -> usize {
    let through = |from: usize, end: &str| text[from..].find(end).map_or(text.len(), |at| from + at + end.len());
    let is_of_name = |c: char| c.is_alphanumeric() || c == '_' || !c.is_ascii();
    match text.as_bytes() {
        [b'-', b'-', ..] => through(2, "\n"),
        [b'/', b'*', ..] => comment_length(text.as_bytes()),
        [b'e' | b'E', b'\'', ..] => escaped_string_length(text.as_bytes()),
        [b'\'' | b'"', ..] => through(1, &text[..1]),
        [b'$', ..] => match text[1..].find(|c| !is_of_name(c)).filter(|&end| text[1 + end..].starts_with('$')) {
            Some(end) => through(end + 2, &text[..end + 2]),
            None => 1,
        },
        _ => text.find(|c| !is_of_name(c) && c != '$').unwrap_or(text.len()).max(1),
    }
}

/// Comments nest.
fn comment_length(text: &[u8]) -> usize {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 && at < text.len() {
        (at, depth) = match text[at..] {
            [b'/', b'*', ..] => (at + 2, depth + 1),
            [b'*', b'/', ..] => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    at
}

fn escaped_string_length(text: &[u8]) -> usize {
    let mut at = 2;
    while at < text.len() {
        at += match text[at..] {
            [b'\\', _, ..] | [b'\'', b'\'', ..] => 2,
            [b'\'', ..] => return at + 1,
            _ => 1,
        };
    }
    text.len()
}
