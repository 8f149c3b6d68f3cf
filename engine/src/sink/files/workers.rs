//! The files of a cluster's workers. Each try writes to a directory of its own, from which the submitter takes them.

use serde::{Deserialize, Serialize};
use sqarrow_connectors::store::Location;

use super::load::FileLoad;
use super::staging::Staging;
use crate::files::layout::Layout;
use crate::pipeline::{Attempt, Order};
use crate::{FileSinkSpec, Result, SinkSpec, WriteMode};

/// The directory in staging that has a directory for each try of a worker.
const TRIES: &str = "tries";

/// What a worker needs to write its files.
#[derive(Serialize, Deserialize)]
pub struct StagingOrder {
    pub layout: Option<Layout>,
    directory: String,
    tag: Option<String>,
    deferred_to: Option<String>,
    first_number: u64,
}

impl FileLoad {
    /// Tells workers where and how to write.
    pub(super) async fn add_to_order(&self, order: &mut Order) -> Result<()> {
        let (staging, target) = (self.staging()?, &self.target);
        let (path, output) = (target.location.to_string(), target.output.clone());
        order.transfer.sink = SinkSpec::Files(Box::new(FileSinkSpec { path, output, ..self.directory.job.clone() }));
        order.transfer.mode = if target.is_replaced { WriteMode::Replace } else { WriteMode::Append };
        order.places.push(staging.directory.clone());
        tries(&staging.directory).make_dir().await?;
        order.handover.shared = Some(tries(&staging.directory).to_string());
        order.handover.put(&StagingOrder {
            layout: target.layout(&self.input.schema)?,
            directory: staging.directory.to_string(),
            tag: staging.tag.clone(),
            deferred_to: staging.deferred_to.as_ref().map(Location::to_string),
            first_number: self.first_number,
        })
    }

    /// On a worker, takes the submitter's staging for its own.
    pub(super) fn follow_order(&mut self, order: StagingOrder) -> Result<()> {
        let deferred_to = order.deferred_to.map(|target| self.input.run.engine.stores.resolve(&target)).transpose()?;
        let staged = self.input.run.engine.stores.resolve(&order.directory)?.disguising();
        self.staging = Some(Staging { tag: order.tag, deferred_to, ..self.staging_at(staged) });
        self.first_number = order.first_number;
        Ok(())
    }

    /// The staging of one try. A worker's has a directory of its own.
    pub(super) async fn staging_of(&self, attempt: &Attempt) -> Result<Staging> {
        let overwrites = attempt.follows_failure || self.notes.as_ref().is_some_and(|notes| notes.is_taken_over);
        let (losses, progress) = (attempt.losses.clone(), attempt.progress.clone());
        let mut staging = Staging { overwrites, losses, progress, ..self.staging()?.clone() };
        if self.input.run.handover.is_some() {
            let own = tries(&staging.directory).join(&attempt.id);
            own.make_dir().await?;
            // Objects cannot be moved, so there each try's files have names of their own.
            match &mut staging.tag {
                Some(tag) => *tag = format!("{tag}-{}", attempt.id),
                None => staging.directory = own,
            }
        }
        Ok(staging)
    }
}

pub fn tries(staged: &Location) -> Location {
    staged.join("..").join(TRIES)
}
