//! Whether a key gives each row the same value in every split.
//!
//! A key outside the primary key does so only if all splits see one snapshot, and it depends on nothing but the rows.

use super::{Key, Request, query};
use crate::Result;
use crate::db::relation::has_word;
use crate::db::{Database, Origin, Relation};

/// Built-in functions whose value changes from call to call.
const VOLATILE: [&str; 17] = [
    "clock_timestamp",
    "connection_id",
    "gen_random_uuid",
    "getdate",
    "lastval",
    "newid",
    "nextval",
    "rand",
    "random",
    "random_bytes",
    "randomblob",
    "sys_guid",
    "sysdate",
    "uuid",
    "uuid_short",
    "uuid_v4",
    "uuid_v7",
];

/// Words for the present time, which each connection has for itself.
const CLOCKS: [&str; 13] = [
    "age",
    "curdate",
    "current_date",
    "current_time",
    "current_timestamp",
    "curtime",
    "localtime",
    "localtimestamp",
    "now",
    "statement_timestamp",
    "sysdate",
    "systimestamp",
    "transaction_timestamp",
];

/// Built-in functions whose value depends only on their arguments, then types and keywords that stand before a bracket.
const STABLE: &str = "abs ascii avg btrim cast ceil ceiling char_length character_length coalesce concat concat_ws convert \
    count date date_part date_trunc day extract floor greatest if ifnull iif instr isnull lcase least left len length locate \
    lower lpad ltrim max md5 min mod month nullif nvl position power replace right round rpad rtrim sign split_part \
    starts_with strpos substr substring sum trim trunc ucase upper year \
    char character datetime decimal numeric time timestamp varchar varying \
    all and any as between by case else exists from having ilike in join like not on or select then using when where";

/// Whether SQL is known to give the same values for the same rows. Any function but the common built-in ones may read the
/// clock, and so may a variable, a call with no arguments, and a word such as `'today'`.
pub fn is_stable(sql: &str) -> bool {
    const DAYS: [&str; 5] = ["today", "tomorrow", "yesterday", "utc_date", "utc_time"];
    let is_known = |call: &Call| !call.is_quoted && STABLE.split(' ').any(|name| name == call.name);
    let bare: String = sql.split('\'').step_by(2).flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
    let has_variable = bare.split('@').skip(1).any(|rest| !rest.starts_with(['>', ' ']));
    let has_no_arguments = sql.split('(').skip(1).any(|rest| rest.trim_start().starts_with(')'));
    let is_qualified = |name: &str| bare.to_lowercase().contains(&format!(".{name}("));
    calls(sql).iter().all(|call| is_known(call) && !is_qualified(&call.name))
        && !(has_variable || has_no_arguments || is_volatile(sql) || DAYS.iter().any(|word| has_word(sql, word)))
}

/// Whether SQL may give other values each time, as far as its own text shows.
pub fn is_volatile(sql: &str) -> bool {
    let reads_time = ["utc_timestamp", "unix_timestamp()", "timeofday()"].into_iter().any(|word| has_word(sql, word));
    volatile_call(sql).is_some() || reads_clock(sql) || reads_time || has_word(sql, "dbms_random")
}

/// The function by which the text of a key plainly gives itself away.
pub(super) fn volatile_call(sql: &str) -> Option<String> {
    calls(sql).into_iter().map(|call| call.name).find(|name| name == "now" || VOLATILE.contains(&name.as_str()))
}

/// Why the splits would not see one snapshot.
pub(super) async fn snapshot_obstacle(
    database: &mut dyn Database,
    relation: &Relation,
    request: &Request,
) -> Result<Option<String>> {
    if request.is_spread && !relation.dialect.capabilities().exports_snapshots {
        return Ok(Some(format!("workers cannot share a snapshot of {}", relation.dialect)));
    }
    database.snapshot_obstacle(relation).await
}

/// What the key may depend on, other than the rows.
pub(super) async fn volatility(database: &mut dyn Database, relation: &Relation, key: &Key) -> Result<Option<String>> {
    let found = relation.dialect.parts().split.volatility(database, relation, key).await?;
    Ok(found.map(|what| format!("it may depend on {what}")))
}

/// What the texts of the key, the query and its views show that the key may depend on.
pub(super) async fn in_definitions(
    database: &mut dyn Database,
    relation: &Relation,
    key: &Key,
) -> Result<Option<String>> {
    let mut texts = database.definitions(relation).await?;
    if let Origin::Query(text) = &relation.origin {
        texts.push(query::sources(text, relation.dialect));
    }
    let mut choosers = ["limit", "over", "next value"].into_iter();
    if let Some(word) = choosers.find(|word| texts.iter().any(|text| has_word(text, word))) {
        return Ok(Some(format!("the {} in a view or a subquery", word.to_uppercase())));
    }
    texts.push(key.inside.clone());
    let text = texts.join("\n");
    let calls = calls(&text);
    if let Some(call) = calls.iter().find(|call| VOLATILE.contains(&call.name.as_str())) {
        return Ok(Some(format!("{}()", call.name)));
    }
    relation.dialect.parts().split.other_volatility(database, &text).await
}

pub fn reads_clock(sql: &str) -> bool {
    // `age` is also a common column.
    let is_called = |name| calls(sql).iter().any(|call| call.name == name);
    CLOCKS.into_iter().any(|word| if word == "age" { is_called(word) } else { has_word(sql, word) })
}

pub struct Call {
    /// In lower case.
    pub name: String,
    pub is_quoted: bool,
}

/// Each name that stands before a bracket. Strings and comments are not told apart.
pub fn calls(sql: &str) -> Vec<Call> {
    let call = |(at, _): (usize, &str)| {
        let before = sql[..at].trim_end();
        let (name, is_quoted) = match before.chars().next_back()? {
            quote @ ('`' | '"') => (before[..before.len() - 1].rsplit(quote).next()?, true),
            _ => (before.rsplit(|c: char| !c.is_alphanumeric() && c != '_' && c != '$').next()?, false),
        };
        (!name.is_empty()).then(|| Call { name: name.to_lowercase(), is_quoted })
    };
    sql.match_indices('(').filter_map(call).collect()
}
