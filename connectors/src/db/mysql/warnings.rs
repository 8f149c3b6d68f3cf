//! What the server's warnings say about the rows of a read. It cuts or replaces a value, and only warns.

use super::sources::Source;
use super::wire::Session;
use crate::{Error, ErrorKind, Result};

/// About a statement's syntax, its plan or its logging. They say nothing of its values.
pub const OF_STATEMENT: [u16; 11] = [1287, 1592, 1681, 3005, 3090, 3126, 3128, 3170, 3719, 3778, 3962];
/// A value was converted to another type, as when a string is compared with a number.
const OF_CONVERSION: [u16; 8] = [1264, 1265, 1292, 1300, 1366, 1411, 1441, 1525];
/// MariaDB's, of a character that a character set lacks.
const OF_CHARACTER: u16 = 1977;

/// What a read does besides fetching stored values.
#[derive(Clone, Copy, Default)]
pub struct Work {
    /// Some of its columns may be computed. If none is, a conversion is the filter's, and changes no value.
    pub computes: bool,
    /// It looks for characters that cannot be converted, and reports them itself.
    pub checks_characters: bool,
}

impl Work {
    pub fn of(sources: &[Source]) -> Self {
        Self {
            computes: sources.iter().any(|source| !source.is_stored),
            checks_characters: sources.iter().any(|source| source.may_lose_characters),
        }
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
            || (OF_CONVERSION.contains(&code) && !work.computes)
            || (code == OF_CHARACTER && (work.checks_characters || !work.computes));
        doubt = doubt.or((!is_harmless).then_some(text));
    }
    let are_unseen = work.computes && !work.checks_characters && warnings.len() < count.into();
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
