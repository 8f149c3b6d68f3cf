//! A Hive table as a sink. It wraps the directory that its files go to, by whichever route the table takes.

use std::sync::Arc;

use arrow::datatypes::Schema;
use async_trait::async_trait;
use sqarrow_connectors::names::position;

use super::{Route, TableLoad};
use crate::error::RetryScope;
use crate::files::layout::Layout;
use crate::files::publish::{self, Guard, Owner, Publication};
use crate::files::read::Listing;
use crate::files::target::CatalogTable;
use crate::pipeline::{Input, Load, Needs, Run, Sink, SinkInfo};
use crate::sink::FileSink;
use crate::state::Origin;
use crate::state::manifest::{self, Manifest};
use crate::{Error, FileSinkSpec, HiveImport, IfExists, Output, Progress, Replaced, Result, Types};

pub struct HiveSink {
    run: Run,
    table: HiveImport,
    job: FileSinkSpec,
    files: Option<FileSink>,
}

impl HiveSink {
    pub fn new(run: &Run, table: &HiveImport, job: &FileSinkSpec) -> Self {
        Self { run: run.clone(), table: table.clone(), job: job.clone(), files: None }
    }

    fn files(&mut self) -> Result<&mut FileSink> {
        self.files.as_mut().ok_or_else(|| Error::internal("the table has not been described"))
    }
}

#[async_trait]
impl Sink for HiveSink {
    async fn describe(&mut self, needs: Needs) -> Result<SinkInfo> {
        let (run, job) = (&self.run, &self.job);
        let output = Output { if_exists: run.job.mode.if_exists(), ..job.output.clone() };
        let table = Arc::new(TableLoad::open(run, &self.table, &job.path, &output)?);
        table.check_mode(&run.job.mode, job.creates_if_empty).await?;
        let job = FileSinkSpec { path: table.directory.clone(), output: table.output.clone(), ..job.clone() };
        let files = self.files.insert(FileSink::of_table(run, job, Some(table.clone())));
        table.check_overwrite(files.guard(&needs.inputs)).await?;
        if !run.is_dry {
            table.make_ready(&run.progress).await?;
        }
        files.describe(needs).await
    }

    async fn prepare(&mut self, input: &Arc<Input>) -> Result<Box<dyn Load>> {
        self.files()?.prepare(input).await
    }

    async fn abort(&mut self, reason: Error) -> Error {
        match self.files.take() {
            Some(mut files) => files.abort(reason).await,
            None => reason,
        }
    }
}

impl TableLoad {
    /// Creates the table with no rows. One that exists is left as it is.
    pub async fn create_empty(&self) -> Result<()> {
        match (&self.route, self.existing()) {
            (_, Some(_)) => log::info!("{} already exists, and is left as it is.", self.name),
            (Route::Direct, None) => self.create()?,
            (_, None) => self.program.run(&self.create_statements(self.spec.creation)?).await?,
        }
        Ok(())
    }

    /// Makes the directory, and refuses files in it that would become rows unasked.
    async fn make_ready(&self, progress: &Progress) -> Result<()> {
        let directory = self.location()?;
        if self.route != Route::Direct && self.metastore.is_some() {
            self.drop_stale_cursors(&directory).await?;
        }
        let described = progress.unless_cancelled(self.describe(&directory)).await?;
        self.described.get_or_init(|| described);
        let existed = directory.exists().await?;
        let mut created = self.make_private(&directory).await?;
        if self.route == Route::Direct {
            let is_unclaimed =
                existed && self.found.is_none() && self.spec.external_directory.is_none() && !self.replaces();
            if is_unclaimed && !Listing::of_directory(&directory).await?.files.is_empty() {
                return Err(Error::new(
                    format!("{} does not exist, but {directory} has files, which would become its rows", self.name),
                    "replace them with [[hive-overwrite]], or keep them with [[external-table-dir]]",
                ));
            }
            // The Metastore would make it, which a rename to its name could not follow.
            created = publish::make_dirs(&directory).await?;
        }
        self.made.get_or_init(|| (existed, created));
        Ok(())
    }

    async fn remove_scratch(&self) {
        if let Some(scratch) = &self.scratch {
            scratch.remove().await;
        }
    }
}

#[async_trait]
impl CatalogTable for TableLoad {
    fn full_name(&self) -> String {
        format!("{}.{}", self.name.database(), self.name.table)
    }

    fn label(&self) -> String {
        self.name.to_string()
    }

    fn owns_directory(&self) -> bool {
        self.route == Route::Direct
    }

    fn fixed_partition(&self) -> Option<String> {
        self.named_partition()
    }

    fn has_no_lists(&self) -> bool {
        self.asked.types == Types::Sqoop
    }

    fn holds_text(&self, column: &str) -> Option<bool> {
        let own = self.existing().into_iter().flat_map(|table| [table.storage().columns(), table.partition_columns()]);
        let mut types: Vec<_> = own.flatten().map(|column| (column.name, column.hive_type)).collect();
        if types.is_empty() {
            types.clone_from(&self.spec.column_types);
        }
        let hive_type = types[position(column, types.iter().map(|(name, _)| name.as_str()))?].1.to_lowercase();
        Some(hive_type.contains("string") || hive_type.contains("char"))
    }

    fn layout(&self, source: &Schema) -> Result<Layout> {
        self.lay_out(source)
    }

    fn added_columns(&self) -> Result<Vec<usize>> {
        let definition = self.definition()?;
        Ok(definition.columns.iter().rev().take(definition.added).filter_map(|(_, source)| *source).collect())
    }

    async fn has_rows(&self) -> Result<Option<bool>> {
        self.is_filled().await
    }

    fn adjust(&self, guard: &mut Guard<'_>) {
        if self.route == Route::Direct {
            guard.owner = if self.found.is_some() { Owner::HiveTable } else { Owner::Unknown };
            guard.keeps_origin = self.keeps_origin();
        } else {
            guard.is_consumed = !self.is_in_place();
        }
    }

    async fn check(&self, partition: Option<&str>, origin: Option<&Origin>) -> Result<()> {
        if self.route != Route::Direct {
            return origin.cloned().map_or(Ok(()), |origin| self.plan_origin(origin));
        }
        self.check_partitions(partition)?;
        let is_refresh = self.increment.as_ref().is_some_and(|increment| increment.full_refresh);
        let replaces =
            self.output.if_exists == IfExists::Replace || (is_refresh && self.spec.table.partition.is_empty());
        let Some(origin) = origin.filter(|_| self.found.is_none() && replaces) else {
            return Ok(());
        };
        origin.check(&self.location()?).await.map_err(|error| {
            Error::new(
                format!("{error}, and another Hive table may have these files"),
                "give the new table another [[external-table-dir]], or remove the directory if nothing uses it",
            )
        })
    }

    fn explain(&self) -> Result<String> {
        let route = match &self.route {
            Route::Direct => "through the Metastore".to_owned(),
            Route::LoadData => "by LOAD DATA, as no Metastore is configured".to_owned(),
            Route::Insert(reason) => format!("by an INSERT that Hive runs, as {reason}"),
        };
        let statements = self.create_statements(self.spec.creation)?;
        let creation: String = statements.iter().map(|statement| format!("  {statement}\n")).collect();
        Ok(format!("Hive: {} is loaded {route}\n{creation}", self.name))
    }

    async fn publish(
        &self,
        files: Publication,
        manifest: Manifest,
        earlier: Vec<manifest::File>,
    ) -> Result<Option<Replaced>> {
        self.commit(files, manifest, earlier).await
    }

    async fn load(&self, progress: &Progress) -> Result<()> {
        if let Some((described, (existed, _))) =
            self.described.get().zip(self.made.get()).filter(|_| self.route != Route::Direct)
        {
            let loaded = self.hand_over(described, *existed, progress).await;
            loaded.map_err(|error| error.at_most(RetryScope::Nothing))?;
        }
        self.remove_scratch().await;
        Ok(())
    }

    async fn clear_up(&self) {
        if let Some((_, created)) = self.made.get() {
            publish::remove_if_empty(created).await;
        }
        self.remove_scratch().await;
    }
}
