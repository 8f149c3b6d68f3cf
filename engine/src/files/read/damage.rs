//! Refusing files whose values would not read back as they were written.

use futures::{StreamExt, TryStreamExt, stream};
use jiff::tz::TimeZone;
use sqarrow_formats::text::{Record, Records};

use super::{Listed, Opened, TextFile, text, unreadable};
use crate::runtime::cpu::blocking;
use crate::state::manifest::Damage;
use crate::values::losses::{Count, or_allow};
use crate::{Error, LossKind, Result, TextInput, Warning};

const FILES_AT_ONCE: usize = 4;
const IMPORT_AGAIN: &str = "import the table again as `sqarrow`, with no text flags or with [[as-parquetfile]]";

/// Fails for damage that is not `allowed`, and returns the counts of the rest.
pub async fn check(files: &[Listed], allowed: &[LossKind]) -> Result<Vec<Count>> {
    let (mut counts, mut doubtful) = (Vec::new(), Vec::new());
    for listed in files {
        let Some(recorded) = listed.recorded() else { continue };
        let mut may_be_cut = recorded.damage.is_none();
        for Damage { kind, column, count } in recorded.damage.iter().flatten() {
            let outcome = match kind {
                _ if allowed.contains(kind) => {
                    counts.push(((column.clone(), *kind), *count));
                    continue;
                }
                // A lone carriage return cuts lines for Hadoop, but not here, so only the records can tell.
                LossKind::DelimiterInValue => {
                    may_be_cut = true;
                    continue;
                }
                LossKind::NullMarkerInValue => "are spelled as NULL is, and cannot be told from it",
                _ => "are times that a change of the clocks makes ambiguous",
            };
            let cause = format!("{}: {count} value(s) of column `{column}` {outcome}", listed.location);
            return Err(Error::data(cause, or_allow(IMPORT_AGAIN, *kind)));
        }
        let layout = listed.manifest.as_ref().and_then(|manifest| manifest.text.as_ref());
        if may_be_cut
            && layout.is_some_and(|layout| !layout.protects_delimiters())
            && !allowed.contains(&LossKind::DelimiterInValue)
        {
            doubtful.push(check_records(listed, recorded.rows));
        }
    }
    stream::iter(doubtful).buffer_unordered(FILES_AT_ONCE).boxed().try_collect::<()>().await?;
    Ok(counts)
}

/// A delimiter in a value changes the number of fields, or that of records.
async fn check_records(listed: &Listed, rows: u64) -> Result<()> {
    let columns = listed.manifest.as_ref().map_or(0, |manifest| manifest.columns.len());
    let remedy = or_allow(IMPORT_AGAIN, LossKind::DelimiterInValue);
    let is_cut = move |_: &Records, record: &Record| record.problem.is_some() || record.field_count() != columns;
    let cause = match find_record(listed, is_cut).await? {
        Found::At(line, shown) => {
            format!("{}:{line}: a value holds a delimiter that nothing protects: {shown}", listed.location)
        }
        Found::NoneOf(records) if records == rows => return Ok(()),
        Found::NoneOf(records) => format!(
            "{} has {records} records, and {rows} rows were written: values hold line breaks that nothing protects",
            listed.location
        ),
    };
    Err(Error::data(cause, remedy))
}

/// For text with no quoting that is to join text that has it, where a quote at the start of a field has a meaning.
pub async fn refuse_leading_quotes(listed: &Listed) -> Result<()> {
    let starts_with_quote = |run: &Records, record: &Record| {
        (0..record.field_count())
            .filter_map(|field| run.field(record, field))
            .any(|(bytes, _)| bytes.starts_with(b"\""))
    };
    match find_record(listed, starts_with_quote).await? {
        Found::At(line, shown) => Err(Error::data(
            format!(
                "{}:{line}: a value starts with a quote, which the other files use to enclose values: {shown}",
                listed.location
            ),
            IMPORT_AGAIN,
        )),
        Found::NoneOf(_) => Ok(()),
    }
}

enum Found {
    /// The record's line, and its text for a message.
    At(u64, String),
    /// The count of all records.
    NoneOf(u64),
}

async fn find_record(listed: &Listed, is_wanted: impl Fn(&Records, &Record) -> bool + Send + 'static) -> Result<Found> {
    let Opened::Text(bytes) = Opened::open(&listed.location).await? else { return Ok(Found::NoneOf(0)) };
    let own = listed.clone();
    let search = move || {
        let mut file = TextFile::open(&own, bytes, &TextInput::default(), &TimeZone::UTC, false)?;
        let mut records = 0;
        while let Some(run) = file.next_run()? {
            if let Some(record) = run.records.iter().find(|record| is_wanted(&run, record)) {
                return Ok(Found::At(record.line, text::show(&run, record)));
            }
            records += run.records.len() as u64;
        }
        Ok(Found::NoneOf(records))
    };
    blocking(search).await.map_err(|error| unreadable(&listed.location, error))
}

/// Says that damage was allowed.
pub fn warning(((column, kind), count): &Count) -> Warning {
    let message =
        format!("column `{column}`: {count} value(s) were damaged when they were imported, as the manifest records");
    Warning { kind: kind.name(), column: column.clone(), count: *count, message }
}
