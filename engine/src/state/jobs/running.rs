//! A saved job while it runs: keeping its cursor in step with the target.
//!
//! The store and the target cannot commit together. So a run announces its cursor before it publishes, and confirms it
//! afterwards. If it dies in between, the next run asks the target's manifest whether it published.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sqarrow_connectors::store::Location;

use super::store::{JobStore, json};
use crate::Result;
use crate::state::cursor::Cursor;
use crate::state::delivered::{CHUNK_BYTES, Delivered, Loading};
use crate::state::manifest::Manifest;

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    pub cursor: Option<Cursor>,
    /// Where that cursor was published.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    target: Option<String>,
    announced: Option<Announced>,
}

#[derive(Serialize, Deserialize)]
struct Announced {
    cursor: Cursor,
    target: String,
}

/// A running job, which the steps of its run take in turn.
pub type SharedJob = Arc<tokio::sync::Mutex<RunningJob>>;

pub struct RunningJob {
    store: JobStore,
    name: String,
    state: State,
    /// The start in the job's settings was given for this run, and wins over its cursor.
    pub is_overridden: bool,
}

impl RunningJob {
    pub(super) fn new(store: JobStore, name: &str, state: State) -> Self {
        Self { store, name: name.to_owned(), state, is_overridden: false }
    }

    /// The target to which the last run announced a cursor, if it did not live to confirm it.
    pub(crate) fn unconfirmed_target(&self) -> Option<String> {
        self.state.announced.as_ref().map(|announced| announced.target.clone())
    }

    /// Keeps that cursor if the target's manifest has it.
    pub(crate) async fn recover(&mut self, manifest: Option<Manifest>) -> Result<()> {
        let Some(Announced { cursor, target }) = self.state.announced.take() else { return Ok(()) };
        if manifest.is_some_and(|manifest| manifest.cursors.iter().any(|published| published.run == cursor.run)) {
            self.state.cursor = Some(cursor);
            self.state.target = Some(target);
        }
        self.save().await
    }

    pub(crate) fn cursor(&self) -> Option<Cursor> {
        self.state.cursor.clone()
    }

    /// Whether its cursor is known to have been published to `target`.
    pub(crate) fn was_last_in(&self, target: &Location) -> bool {
        self.state.target == Some(target.to_string())
    }

    pub(crate) async fn delivered(&mut self, cursor: &Cursor) -> Result<Option<Delivered>> {
        let Some(stored) = &cursor.delivered else { return Ok(None) };
        let mut loading = Loading::new()?;
        for chunk in 0_u32.. {
            let sql = format!("SELECT hex FROM sqarrow_job_rows WHERE job = ? AND file = ? AND piece = {chunk}");
            let Some(text) = self.store.execute(&sql, &[&self.name, &stored.name]).await?.scalar::<String>() else {
                break;
            };
            loading.push(&hex::decode(text).unwrap_or_default())?;
        }
        loading.finish(stored).map(Some).map_err(|error| error.during(format_args!("the job `{}`", self.name)))
    }

    /// The cursor's file of delivered rows is in `staged`. The job keeps a copy, in case the target is emptied.
    pub(crate) async fn announce(&mut self, cursor: &Cursor, target: &Location, staged: &Location) -> Result<()> {
        if let Some(stored) = &cursor.delivered {
            let location = staged.join(&stored.name);
            let file = location.open().await?;
            for (chunk, offset) in (0..file.size()).step_by(CHUNK_BYTES).enumerate() {
                let text = hex::encode(file.read(offset, CHUNK_BYTES).await.map_err(location.failed("read"))?);
                let sql = format!("INSERT INTO sqarrow_job_rows VALUES (?, ?, {chunk}, ?)");
                self.store.execute(&sql, &[&self.name, &stored.name, &text]).await?;
            }
        }
        self.state.announced = Some(Announced { cursor: cursor.clone(), target: target.to_string() });
        self.save().await.map_err(|error| error.during(format_args!("cannot update the job `{}`", self.name)))
    }

    /// The data is published, so a failure here is left to the next run.
    pub(crate) async fn confirm(&mut self) {
        let Some(Announced { cursor, target }) = self.state.announced.take() else { return };
        let kept = cursor.delivered.as_ref().map_or(String::new(), |stored| stored.name.clone());
        self.state.cursor = Some(cursor);
        self.state.target = Some(target);
        let confirm = async {
            self.save().await?;
            let tidy = "DELETE FROM sqarrow_job_rows WHERE job = ? AND file <> ?";
            Ok::<_, crate::Error>(self.store.execute(tidy, &[&self.name, &kept]).await?)
        };
        if let Err(error) = confirm.await {
            log::warn!("the result is published, and the job's next run will learn that from the target: {error}");
        }
    }

    /// For a target to which the same rows may be written again, so that nothing need be announced.
    pub(crate) async fn record(&mut self, cursor: Option<Cursor>) -> Result<()> {
        self.state = State { cursor, ..State::default() };
        self.save().await
    }

    async fn save(&mut self) -> Result<()> {
        self.store.upgrade().await?;
        let state = json(&self.state)?;
        Ok(self
            .store
            .execute("UPDATE sqarrow_jobs SET state = ? WHERE name = ?", &[&state, &self.name])
            .await
            .map(drop)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As a run leaves it that dies before it confirms, and that has seen an open transaction.
    #[test]
    fn an_announced_cursor_of_version_1_opens_whole() {
        let state: State =
            serde_json::from_str(include_str!("../../../../tests/stored/v1-job-announced.json")).unwrap();
        let Announced { cursor, target } = state.announced.unwrap();
        let pending = cursor.pending.unwrap();
        assert_eq!([target, pending.value, pending.writers.concat()], ["hdfs://nn:8020/warehouse/e", "3", "4/12"]);
        assert_eq!(cursor.delivered.unwrap().rows, 2);
    }
}
