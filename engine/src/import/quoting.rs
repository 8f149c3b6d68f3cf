//! Whether text gets RFC 4180's quotes, where the new files join others.

use sqarrow_connectors::store::Location;

use super::plan::{Context, Plan};
use super::resume;
use crate::dataset::Listing;
use crate::error::Again;
use crate::manifest::Manifest;
use crate::{Error, Format, IfExists, Result, TextLayout, Types};

/// The layout of the text that the run adds to, if it differs from the job's in those quotes alone. It then rules, since
/// all files of a directory must be read alike.
pub async fn layout_to_follow(context: &Context<'_>, target: &Location) -> Result<Option<TextLayout>> {
    let job = context.job;
    let Format::Text(own) = &job.output.format else { return Ok(None) };
    // Hive's reader knows no quotes.
    if context.hive.is_some() || own.csv {
        return Ok(own.rfc_4180_quotes.then(|| own.without_quotes()));
    }
    if own.rfc_4180_quotes && job.output.if_exists == IfExists::Replace && job.output.types != Types::Hive {
        refuse_hive_table(target).await?;
    }
    let keeps_files = match job.output.if_exists {
        _ if job.increment.as_ref().is_some_and(|increment| increment.full_refresh) => false,
        IfExists::Replace => false,
        IfExists::Fail => job.increment.is_some(),
        IfExists::Append | IfExists::ReplacePartitions => true,
    };
    let mut alike = own.without_quotes();
    let mut existing = if job.resume { resume::kept_layout(target).await? } else { None };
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
pub async fn confirm(context: &Context<'_>, plan: &Plan) -> Result<()> {
    let layout = layout_to_follow(context, &plan.target).await?;
    if plan.demands.layout.is_some()
        || layout.map_or(context.job.output.format.clone(), Format::Text) == plan.shape.output.format
    {
        return Ok(());
    }
    let cause = format!("the text in {} has changed its quoting since the run was planned", plan.target);
    Err(Error::passing(cause, "run the same command again").at_most(Again::WholeRun))
}

/// Hive would go on reading the directory of its table, and show the quotes as parts of the values.
async fn refuse_hive_table(target: &Location) -> Result<()> {
    // A replace does not need the old manifest to be sound.
    match Manifest::read(target).await.ok().flatten() {
        Some(Manifest { types: Types::Hive, text: Some(layout), .. }) if !layout.rfc_4180_quotes && !layout.csv => {
            Err(Error::new(
                format!("{target} holds the text of a Hive table, which cannot read the quotes of default text"),
                "replace it with [[hive-import]] [[hive-overwrite]], or give the table's layout with [[fields-terminated-by]]",
            ))
        }
        _ => Ok(()),
    }
}
