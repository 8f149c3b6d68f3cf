//! A staging table that several connections fill: the user's, or one that is made for a cluster's workers.

use std::time::Duration;

use sqarrow_connectors::db::write::{self, Action, Load, Stage, StageKind, Writer};

use super::Context;
use super::fallback::Fallback;
use crate::{Error, Result};

/// The runs that can have a staging table of sqarrow's for one target at the same time.
const SLOTS: usize = 16;
/// Further tries for a lock, since the session of an earlier try may take a moment to end.
const PATIENCE: usize = 20;
const POOL_WAIT: Duration = Duration::from_secs(3);

/// A staging table that this run holds, by a lock of its first connection.
pub struct Staging {
    pub stage: Stage,
    /// The transaction that has the lock in its place, behind a pooler.
    holder: Option<tokio::sync::Mutex<Writer>>,
}

/// The user's table, if it can take the rows of `load` unchanged.
pub fn given(load: &Load, staging: write::Destination, is_bulk: bool) -> Result<Stage> {
    if staging.sql == load.destination.sql {
        return Err(Error::new(
            "the staging table is the target itself",
            "name another table, or remove [[staging-table]]",
        ));
    }
    if staging.shares_rows {
        let cause =
            format!("the staging {} shows rows of other tables, and emptying it would delete them", staging.label);
        return Err(Error::new(cause, "name a plain table with no parent or children, or use [[atomic]]"));
    }
    let twin = |column: &write::TargetColumn| {
        let twin = &staging.columns[staging.position(&column.name)?];
        // Values are checked against the table that they are written to, and the move would round them unseen.
        if twin.sql_type != column.sql_type {
            let cause = format!(
                "column `{}` is {} in the staging table, and {} in the target",
                twin.name, twin.sql_type, column.sql_type
            );
            return Err(Error::new(cause, "make the staging table like the target, or use [[atomic]]"));
        }
        let mut twin = twin.clone();
        twin.adopt_type(&column.data_type);
        twin.limits.is_merge_key = column.limits.is_merge_key;
        twin.limits.alteration.clone_from(&column.limits.alteration);
        Ok(twin)
    };
    let columns: Vec<_> = load.columns.iter().map(twin).collect::<Result<_>>()?;
    let is_bulk = is_bulk && Load::is_same_in_bulk(&staging, &columns);
    Ok(Stage { load: Load::new(staging, columns, Action::Insert, is_bulk), kind: StageKind::Given })
}

/// The table that is made for a cluster's workers. A killed run leaves it to the next that takes its slot.
pub fn for_workers(load: &Load, slot: usize, is_bulk: bool) -> Option<Stage> {
    Stage::new(StageKind::Shared, &format!("sqarrow_staging_{:08x}_{slot}", load.destination.number()), load, is_bulk)
}

impl Staging {
    /// Takes the user's table. It is emptied if `clear`, and otherwise refused if it has rows.
    pub async fn take(context: &Context, admin: &mut Writer, stage: &Stage, clear: bool) -> Result<Self> {
        let table = &stage.load.destination;
        let staging = Self::hold(context, admin, stage, PATIENCE).await?.ok_or_else(|| in_use(stage))?;
        if clear {
            staging.empty(admin).await?;
        } else if admin.has_row(&table.dialect.any_row(&table.sql)).await? {
            let cause = format!("the staging {} is not empty", table.label);
            return Err(Error::new(cause, "empty it, or add [[clear-staging-table]]"));
        }
        admin.execute("ROLLBACK").await.ok();
        Ok(staging)
    }

    /// Makes one for workers, and returns it with its slot.
    pub async fn create(context: &Context, admin: &mut Writer, load: &Load, is_bulk: bool) -> Result<(Self, usize)> {
        for slot in 0..SLOTS {
            let Some(stage) = for_workers(load, slot, is_bulk) else { break };
            let Some(staging) = Self::hold(context, admin, &stage, 0).await? else { continue };
            staging.empty(admin).await?;
            let made = admin.execute_each(&stage.creation(load)).await;
            made.map_err(|error| Error::from(error).during("cannot create a staging table for the workers"))?;
            return Ok((staging, slot));
        }
        Err(Error::transient("other runs have all staging tables of this target", "let them finish"))
    }

    async fn hold(context: &Context, admin: &mut Writer, stage: &Stage, more_tries: usize) -> Result<Option<Self>> {
        let needs_holder = admin.is_pooled() && context.fallback() == Fallback::None;
        let mut holder = if needs_holder { Some(Writer::connect(&context.endpoint, None).await?) } else { None };
        if !lock(holder.as_mut().unwrap_or(admin), stage, more_tries).await? {
            return Ok(None);
        }
        if let Some(holder) = &mut holder
            && let mut probe = std::pin::pin!(admin.execute("SELECT 1"))
            && tokio::time::timeout(POOL_WAIT, &mut probe).await.is_err()
        {
            // A pooler closes the server session of a client that leaves in the middle.
            holder.execute("ROLLBACK").await?;
            probe.await?;
            let cause = Error::transient("the pool has no second connection, to hold a staging table with", "");
            return Err(context.fall_back(Fallback::None, Fallback::OneConnection, cause));
        }
        Ok(Some(Self { stage: stage.clone(), holder: holder.map(Into::into) }))
    }

    /// Takes the lock again, since the connection that had it may have been lost.
    pub async fn keep(&self, writer: &mut Writer) -> Result<()> {
        match self.holder.is_some() || lock(writer, &self.stage, PATIENCE).await? {
            true => Ok(()),
            false => Err(in_use(&self.stage)),
        }
    }

    /// Fails unless it has just the rows that this run has put there.
    pub async fn check_count(&self, writer: &mut Writer, staged: u64) -> Result<()> {
        let found = writer.count(self.stage.name()).await?;
        if found != staged {
            return Err(Error::retryable(
                format!(
                    "the staging table {} has {found} rows, and this run has put {staged} there",
                    self.stage.name()
                ),
                "check that nothing else writes to it, and that the server has not crashed; then run the job again",
            ));
        }
        Ok(())
    }

    /// Empties the user's table, or drops sqarrow's. It takes a connection of its own, so the run's others must have ended.
    pub async fn clear_up(mut self, context: &Context) {
        self.holder = None;
        let clear = async {
            let mut writer = Writer::connect(&context.endpoint, None).await?;
            self.keep(&mut writer).await?;
            self.empty(&mut writer).await
        };
        if let Err(error) = context.clear_up(clear).await {
            log::warn!("the staging table {} could not be emptied: {error}", self.stage.name());
        }
    }

    async fn empty(&self, writer: &mut Writer) -> Result<()> {
        let statement = match self.stage.kind {
            StageKind::Given => self.stage.clearing(),
            _ => format!("DROP TABLE IF EXISTS {}", self.stage.name()),
        };
        writer.begin().await?;
        writer.execute(&statement).await?;
        Ok(writer.commit().await?)
    }
}

async fn lock(writer: &mut Writer, stage: &Stage, more_tries: usize) -> Result<bool> {
    let name = format!("sqarrow_staging_{:08x}", stage.load.destination.number());
    for _ in 0..more_tries {
        if writer.try_lock(&name).await? {
            return Ok(true);
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(writer.try_lock(&name).await?)
}

fn in_use(stage: &Stage) -> Error {
    let cause = format!("another run is using the staging table {}", stage.name());
    Error::transient(cause, "let that one finish, or give each job a staging table of its own")
}
