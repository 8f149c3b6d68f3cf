//! Having Hive itself load the files that wait for it.

use sqarrow_connectors::hive::staging_table::StagingTable;

use super::load_data::Described;
use super::{Route, TableLoad};
use crate::files::read::Listing;
use crate::{Error, IfExists, Progress, Result};

impl TableLoad {
    /// Has Hive take the files from the target. Those of an increment that it does not take wait for the next run.
    pub(super) async fn hand_over(&self, described: &Described, existed: bool, progress: &Progress) -> Result<()> {
        let staged = self.location()?;
        let files = async || {
            if staged.exists().await? {
                Ok(Listing::of_directory(&staged).await?.files)
            } else {
                Ok::<_, Error>(Vec::new())
            }
        };
        let is_in_place = self.is_in_place();
        let (staging, waiting) = (StagingTable::beside(&self.name), files().await?);
        let overwrites = self.overwrites(&staged).await?;
        let loading = match self.route {
            Route::Insert(_) if !waiting.is_empty() || overwrites => {
                self.insert_statements(&staged, &staging, overwrites)?
            }
            _ => self.load_statements(&staged, &waiting, is_in_place, overwrites)?,
        };
        let run = async {
            let statements = [self.create_statements(self.creation(described)?)?, loading].concat();
            if statements.is_empty() { Ok(()) } else { Ok(self.program.run(&statements).await?) }
        };
        let outcome = progress.unless_cancelled(run).await;
        let is_insert = matches!(self.route, Route::Insert(_));
        let tidy = async {
            if outcome.is_err() && is_insert {
                self.drop_staging_table(&staging).await?;
            }
            let keeps_cursor = self.increment.is_some();
            let is_spent = match outcome {
                Ok(()) => is_insert || files().await?.is_empty(),
                Err(_) => !keeps_cursor && (!existed || self.output.if_exists != IfExists::Append),
            };
            if is_spent && !is_in_place {
                let spent = if keeps_cursor {
                    waiting.into_iter().map(|file| file.location).collect()
                } else {
                    vec![staged.clone()]
                };
                for location in spent {
                    location.remove().await?;
                }
            }
            if outcome.is_ok() { self.note_loaded(&staged).await } else { Ok(()) }
        };
        if let Err(error) = tidy.await {
            log::warn!("{staged} could not be cleared, and must be before the next run: {error}");
        }
        if outcome.is_ok() {
            self.record_origin().await;
        }
        outcome.map_err(|error| error.during(format_args!("cannot load {}", self.name)))
    }

    async fn drop_staging_table(&self, staging: &StagingTable) -> Result<()> {
        match self.metastore {
            Some(_) => self.with_metastore(|metastore| staging.forget(metastore)),
            None => Ok(self.program.run(&[staging.drop()]).await?),
        }
    }
}
