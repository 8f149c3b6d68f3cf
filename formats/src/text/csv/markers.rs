//! Signs in records that their writer's escapes or NULL are not those of RFC 4180.

use crate::text::{Layout, Problem, Record, Records};

fn fields<'a>(run: &'a Records, record: &'a Record) -> impl Iterator<Item = (&'a [u8], bool)> {
    (0..record.field_count()).filter_map(move |field| run.field(record, field))
}

/// The first record with a backslash inside quotes, which Spark would read otherwise than RFC 4180 does.
pub fn backslash_in_quotes(run: &Records) -> Option<&Record> {
    let has_one = |record: &&Record| {
        run.source(record).contains(&b'\\')
            && fields(run, record).any(|(bytes, quoted)| quoted && bytes.contains(&b'\\'))
    };
    run.text().contains(&b'\\').then(|| run.records.iter().find(has_one))?
}

/// Whether a backslash escapes inside quotes, if fewer records are malformed one way than the other. `run` was cut by
/// `layout`, without that escape.
pub fn shows_backslash_escapes(run: &Records, layout: &Layout, is_last: bool) -> Option<bool> {
    // The run may end within a record of the other reading.
    let counts = |problem: &Problem| is_last || *problem != Problem::UnclosedQuote;
    let problems = |run: &Records| run.records.iter().filter_map(|record| record.problem).filter(counts).count();
    let escaped = problems(&Records::cut(run.text(), &layout.with_backslash_in_quotes(), usize::MAX));
    let doubled = problems(run);
    (escaped != doubled).then_some(escaped < doubled)
}

/// The first field that is NULL as the databases' own tools write it.
///
/// The word counts only `by_word`, where `mysql --batch` may be the writer.
pub fn null(run: &Records, by_word: bool) -> Option<(&Record, &'static str)> {
    if !(run.text().contains(&b'\\') || (by_word && run.text().contains(&b'N'))) {
        return None;
    }
    let marker = |field: (&[u8], bool)| match field {
        (b"\\N", false) => Some("\\N"),
        (b"NULL", false) if by_word => Some("NULL"),
        _ => None,
    };
    run.records.iter().find_map(|record| Some((record, fields(run, record).find_map(marker)?)))
}

/// In what may be a dump, the first record with a backslash, and whether all of them could be its escapes.
pub fn letter_escapes(run: &Records) -> Option<(&Record, bool)> {
    if !run.text().contains(&b'\\') {
        return None;
    }
    let has_one = |record: &&Record| fields(run, record).any(|(bytes, _)| bytes != b"\\N" && bytes.contains(&b'\\'));
    let (mut bytes, mut are_escapes) = (run.text().iter(), true);
    while bytes.any(|&byte| byte == b'\\') {
        are_escapes &= bytes.next().is_some_and(|next| b"\\tnrbvf0N\t\n".contains(next));
    }
    Some((run.records.iter().find(has_one)?, are_escapes))
}
