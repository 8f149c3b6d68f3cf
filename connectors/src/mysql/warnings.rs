//! What the server's warnings say about the rows of a read. It cuts or replaces a value, and only warns.

use super::select_lists;
use super::sources::Source;
use super::touched::Touched;
use super::wire::Session;
use crate::db::Relation;
use crate::{Error, ErrorKind, Result};

/// About a statement's syntax, its plan or its logging. They say nothing of its values.
pub const OF_STATEMENT: [u16; 11] = [1287, 1592, 1681, 3005, 3090, 3126, 3128, 3170, 3719, 3778, 3962];
/// A value was converted to another type, as when a string is compared with a number.
const OF_CONVERSION: [u16; 8] = [1264, 1265, 1292, 1300, 1366, 1411, 1441, 1525];
/// MariaDB's, of a character that a character set lacks.
const OF_CHARACTER: u16 = 1977;
/// Of a value that was cut, or that is not wholly a number.
const OF_TRUNCATION: u16 = 1292;

/// What a read does to the values that it returns.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    /// Nothing, so a conversion is the filter's or the check of characters', and changes no value.
    Fetches,
    /// It cuts strings to a length that it names, with `CAST(... AS CHAR(n))`.
    Shortens,
    Computes,
}

impl Work {
    pub async fn of(session: &mut Session, relation: &Relation, sources: &[Source]) -> Result<Self> {
        if sources.iter().all(|source| source.is_stored) {
            return Ok(Self::Fetches);
        }
        let own = select_lists::work(&relation.origin.select_all());
        if own == Self::Computes {
            return Ok(own);
        }
        let touched = Touched::by(session, &[relation]).await?;
        // A view may read others that the account cannot see.
        if !touched.views.is_empty() && touched.obstacle.is_some() {
            return Ok(Self::Computes);
        }
        Ok(touched.views.iter().map(|view| select_lists::work(view)).fold(own, Self::max))
    }
}

/// The first of the last statement's `count` warnings that may stand for a changed value. One that surely does, and that
/// a setting avoids, is an error.
pub async fn doubt(session: &mut Session, count: u16, work: Work) -> Result<Option<String>> {
    let warnings = session.answer("SHOW WARNINGS").await?.rows;
    let mut doubt = None;
    for warning in warnings.iter().filter(|warning| warning.text(0) != "Note") {
        let code = warning.parse(1).unwrap_or(0);
        let text = format!("{} (warning {code})", warning.text(2));
        if let Some(remedy) = remedy_for_cut(code) {
            return Err(Error::new(format!("the server cut its result: {text}")).kind(ErrorKind::BadData).help(remedy));
        }
        let is_harmless = OF_STATEMENT.contains(&code)
            || match work {
                Work::Fetches => OF_CONVERSION.contains(&code) || code == OF_CHARACTER,
                Work::Shortens => code == OF_TRUNCATION,
                Work::Computes => false,
            };
        doubt = doubt.or((!is_harmless).then_some(text));
    }
    let are_unseen = work != Work::Fetches && (warnings.len() < count.into() || count == u16::MAX);
    Ok(doubt.or(are_unseen.then(|| "more warnings than max_error_count lets it keep".to_owned())))
}

fn remedy_for_cut(code: u16) -> Option<&'static str> {
    match code {
        1260 => Some("raise group_concat_max_len in the URL's sessionVariables, and max_allowed_packet on the server"),
        1256 | 1301 => Some("raise max_allowed_packet on the server, or select the columns without computing on them"),
        1931 => Some("remove LIMIT ROWS EXAMINED, or raise max_recursive_iterations in the URL's sessionVariables"),
        _ => None,
    }
}
