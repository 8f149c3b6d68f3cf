//! Running the user's statement so that what it shows is exact, through any driver.

use super::characters;
use crate::Result;
use crate::db::split::Split;
use crate::db::{Database, ReadOptions, Reply, Scan, Selection, Value};

/// `has_bits` says that it is a query with a `bit` column. A computed one comes as bits or as digits, and nothing says which.
pub async fn eval(
    database: &mut dyn Database,
    sql: &str,
    has_bits: bool,
    on_reply: &mut (dyn FnMut(Reply) + Send),
) -> Result<()> {
    let (mut statement, mut names) = (sql.to_owned(), Vec::new());
    if has_bits {
        let mut relation = database.describe(&Selection::Query(sql.to_owned()), &ReadOptions::default()).await?;
        for column in &mut relation.columns {
            column.expression = column.expression.filter(|_| column.sql_type.starts_with("bit"));
            names.push(column.name.clone());
        }
        statement = Scan::new(&relation, (0..names.len()).collect(), Vec::new()).sql(&Split::default());
    }
    let mut has_question_mark = false;
    let mut pass_on = |mut reply: Reply| {
        match &mut reply {
            Reply::Columns(headings) => {
                headings.iter_mut().zip(&names).for_each(|(heading, name)| heading.name.clone_from(name));
            }
            Reply::Row(values) => {
                has_question_mark |=
                    values.iter().any(|value| matches!(value, Some(Value::Text(text)) if text.contains('?')));
            }
            Reply::Changed(_) => {}
        }
        on_reply(reply);
    };
    database.run(&statement, &mut pass_on).await?;
    if has_question_mark && is_query(sql) { characters::check_stored(database, sql, false).await } else { Ok(()) }
}

pub fn is_query(sql: &str) -> bool {
    let first = sql.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty()).unwrap_or_default();
    ["select", "with"].iter().any(|word| first.eq_ignore_ascii_case(word))
}
