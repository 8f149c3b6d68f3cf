//! Whether text gets RFC 4180's quotes, where the new files join or replace others.

use sqarrow_connectors::store::Location;

use super::{Directory, resume};
use crate::error::RetryScope;
use crate::files::publish;
use crate::files::read::Listing;
use crate::files::target::FileTarget;
use crate::state::manifest::Manifest;
use crate::{Error, Format, IfExists, Result, TextLayout, Types};

/// The layout of the text that the run adds to or replaces, if it differs from the job's in those quotes alone. It then rules, since
/// all files of a directory must be read alike.
pub async fn layout_to_follow(directory: &Directory, target: &Location) -> Result<Option<TextLayout>> {
    let (job, run) = (&directory.job, &directory.run.job);
    let Format::Text(own) = &job.output.format else { return Ok(None) };
    // Hive's reader knows no quotes.
    if directory.table.is_some() || own.csv {
        return Ok(own.rfc_4180_quotes.then(|| own.without_quotes()));
    }
    let replaces = job.output.if_exists == IfExists::Replace || run.is_full_refresh();
    let keeps_files = !replaces && (job.output.if_exists != IfExists::Fail || run.increment.is_some());
    if replaces && own.rfc_4180_quotes && is_read_without_quotes(target, own, job.output.types).await? {
        return Ok(Some(own.without_quotes()));
    }
    let mut alike = own.without_quotes();
    let mut existing = if run.options.resume { resume::kept_layout(target).await? } else { None };
    if existing.is_none() && keeps_files && target.entry().await?.is_some_and(|entry| entry.is_dir) {
        existing = match Manifest::read(target).await? {
            Some(manifest) => {
                // Files of one column never show their separator.
                let separator =
                    manifest.text.as_ref().filter(|_| manifest.columns.len() == 1).map(|old| old.field_terminator);
                alike.field_terminator = separator.unwrap_or(alike.field_terminator);
                manifest.text
            }
            None if Listing::described_by(target, None).await?.files.is_empty() => None,
            None => Some(own.without_quotes()),
        };
    }
    existing.iter_mut().for_each(|layout| layout.hive_replacement.clone_from(&own.hive_replacement));
    Ok(existing.filter(|existing| existing != own && existing.without_quotes() == alike))
}

/// For the holder of the lock. The plan was made before that, perhaps while another run's publication was half done.
pub async fn confirm(directory: &Directory, target: &FileTarget) -> Result<()> {
    let layout = layout_to_follow(directory, &target.location).await?;
    if target.table.is_some()
        || layout.map_or(directory.job.output.format.clone(), Format::Text) == target.output.format
    {
        return Ok(());
    }
    let cause = format!("the text in {} has changed its quoting since the run was planned", target.location);
    Err(Error::retryable(cause, "run the same command again").at_most(RetryScope::WholeRun))
}

/// Whether the text that is to be replaced has no quotes. Its readers, such as a Hive table that was made by hand, would
/// show new ones as parts of the values.
async fn is_read_without_quotes(target: &Location, own: &TextLayout, types: Types) -> Result<bool> {
    if !target.entry().await?.is_some_and(|entry| entry.is_dir) {
        return Ok(false);
    }
    // A replace does not need the old manifest to be sound.
    let Some(manifest) = Manifest::read(target).await.ok().flatten() else {
        return publish::may_hold_text(target).await;
    };
    let Some(layout) = manifest.text.filter(|layout| !layout.rfc_4180_quotes && !layout.csv) else { return Ok(false) };
    if manifest.types == Types::Hive && types != Types::Hive {
        return Err(Error::new(
            format!("{target} holds the text of a Hive table, which cannot read the quotes of default text"),
            "replace it with [[hive-import]] [[hive-overwrite]], or give the table's layout with [[fields-terminated-by]]",
        ));
    }
    Ok(layout.enclose.is_none() && layout.field_terminator == own.field_terminator)
}
