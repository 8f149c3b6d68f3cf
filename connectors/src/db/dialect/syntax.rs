//! The only place where names and values are written into SQL.

use super::{Dialect, Standard, hex};
use crate::db::relation::has_word;
use crate::db::{Relation, Value};

/// The words and marks of a database's SQL.
#[derive(Clone, Copy)]
pub struct Grammar {
    /// Those that sqarrow puts around a name.
    pub quotes: (char, char),
    /// `[` begins a name.
    pub has_square_quotes: bool,
    /// `--` begins a comment only before a space.
    pub dashes_need_space: bool,
    /// `#` begins a comment.
    pub has_hash_comments: bool,
    /// `@name` is a variable, which carries a value from row to row.
    pub has_variables: bool,
    pub pipes_mean_or: bool,
    /// What stands between a table and its alias.
    pub before_alias: &'static str,
    /// An alias can name a subquery's columns, as in `q(c1, c2)`.
    pub names_by_position: bool,
    /// The order of a subquery is refused or forgotten unless it has an offset.
    pub order_needs_offset: bool,
    pub has_limit: bool,
    /// The literal of an instant may have an offset from UTC.
    pub takes_offsets: bool,
    /// What follows the list of a SELECT that reads no table.
    pub from_nothing: &'static str,
    /// The function that counts in 64 bits.
    pub count: &'static str,
    /// SQL for a number from 0 to 1, drawn anew for each row.
    pub random_fraction: &'static str,
    /// A query for the time in UTC, and if it can tell, in the server's own zone now and in an hour.
    pub clock: Option<&'static str>,
}

impl Grammar {
    pub const STANDARD: Self = Self {
        quotes: ('"', '"'),
        has_square_quotes: false,
        dashes_need_space: false,
        has_hash_comments: false,
        has_variables: false,
        pipes_mean_or: false,
        before_alias: " AS ",
        names_by_position: false,
        order_needs_offset: false,
        has_limit: false,
        takes_offsets: true,
        from_nothing: "",
        count: "COUNT",
        random_fraction: "random()",
        clock: None,
    };
}

/// How a database's SQL is written, whichever way the database is reached.
pub trait Syntax: Sync {
    fn grammar(&self) -> Grammar {
        Grammar::STANDARD
    }

    /// The literal of a string, if doubling its quotes is not enough. `doubled` has had that done.
    fn escaped_string(&self, _text: &str, _doubled: &str) -> Option<String> {
        None
    }

    /// The literal of the bytes that have these digits.
    fn bytes(&self, hex: &str) -> String {
        format!("X'{hex}'")
    }

    /// The literal of a date or a timestamp, from that of its text. `None` if the string itself will do.
    fn moment(&self, string: &str, is_date: bool, _has_offset: bool) -> Option<String> {
        Some(format!("{} {string}", if is_date { "DATE" } else { "TIMESTAMP" }))
    }

    /// The first rows of a query that ends with ORDER BY.
    fn first_rows(&self, query: &str, count: u64) -> String {
        format!("{query} LIMIT {count}")
    }

    /// The relation's query, in a form that keeps its rows and their order as a subquery.
    fn as_subquery(&self, query: String, _relation: &Relation) -> String {
        query
    }

    /// A query that has a row if a user's query has any.
    fn query_has_row(&self, dialect: Dialect, query: &str) -> String {
        dialect.any_row(&dialect.subquery(query, "q"))
    }
}

impl Syntax for Standard {}

impl Dialect {
    pub(crate) fn grammar(self) -> Grammar {
        self.parts().syntax.grammar()
    }

    pub fn quote(self, name: &str) -> String {
        let (open, close) = self.own_quote.map_or(self.grammar().quotes, |quote| (quote, quote));
        format!("{open}{}{close}", name.replace(close, &format!("{close}{close}")))
    }

    /// A string that means the same whatever the session's rules on backslashes are.
    pub fn string(self, text: &str) -> String {
        let doubled = text.replace('\'', "''");
        self.parts().syntax.escaped_string(text, &doubled).unwrap_or_else(|| format!("'{doubled}'"))
    }

    pub fn literal(self, value: &Value) -> String {
        match value {
            Value::Number(sql) | Value::Typed { sql, .. } => sql.clone(),
            Value::Text(text) => self.string(text),
            Value::Bytes(bytes) => self.parts().syntax.bytes(&hex(bytes)),
        }
    }

    /// The value of a date, perhaps with a time of day and an offset, in ISO 8601 with spaces.
    pub(crate) fn moment(self, text: String, has_offset: bool) -> Value {
        match self.parts().syntax.moment(&self.string(&text), !text.contains(':'), has_offset) {
            Some(sql) => Value::Typed { text, sql },
            None => Value::Text(text),
        }
    }

    /// A query in brackets, under an alias. The line break ends any comment.
    pub(crate) fn subquery(self, query: &str, alias: &str) -> String {
        let Grammar { order_needs_offset, before_alias, .. } = self.grammar();
        let offset = if order_needs_offset && is_only_ordered(query) { "\nOFFSET 0 ROWS" } else { "" };
        format!("({query}{offset}\n){before_alias}{alias}")
    }

    /// The first rows of a query that ends with ORDER BY.
    pub(crate) fn first_rows(self, query: &str, count: u64) -> String {
        self.parts().syntax.first_rows(query, count)
    }

    /// A query that has a row if there is any in `from`, which is all that follows the word FROM.
    pub fn any_row(self, from: &str) -> String {
        if self.grammar().has_limit {
            return format!("SELECT 1 FROM {from} LIMIT 1");
        }
        let rows = self.subquery(&format!("SELECT 1 AS one FROM {from}"), "found");
        format!("SELECT {0} FROM {rows} HAVING {0} > 0", self.count("*"))
    }

    pub fn count(self, what: &str) -> String {
        format!("{}({what})", self.grammar().count)
    }
}

/// Whether a query has an ORDER BY of its own, and no limit on its rows.
fn is_only_ordered(query: &str) -> bool {
    let (mut depth, mut closer) = (0, None);
    let is_outermost = |&c: &char| {
        match (closer, c) {
            (Some(_), _) => closer = closer.filter(|&closer| closer != c),
            (_, '\'' | '"') => closer = Some(c),
            (_, '[') => closer = Some(']'),
            (_, '(') => depth += 1,
            (_, ')') => depth -= 1,
            _ => {}
        }
        depth == 0 && closer.is_none()
    };
    let outermost: String = query.chars().filter(is_outermost).collect();
    let has = |word| has_word(&outermost, word);
    has("order") && !["top", "offset", "limit", "fetch"].into_iter().any(has)
}
