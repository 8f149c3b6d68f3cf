//! Running a transfer, and the library's jobs that are one.

use std::sync::Arc;

use crate::cluster::Cluster;
use crate::files::target::FileTarget;
use crate::pipeline::{Pipeline, Run, SinkInfo};
use crate::sink::TableLoad;
use crate::{
    Destination, Engine, Export, ExportReport, ExportSource, Import, Merge, Progress, Report, Result, SharedJob,
    SinkSpec, Source, Transfer, ends,
};

impl Engine {
    /// Imports one table or query. If it fails, or is cancelled, the target is left as it was.
    pub async fn import(&self, job: &Import, source: &Source, target: &str, progress: &Progress) -> Result<Report> {
        let (report, outcome) = self.transfer(job.to_files(source, target), None, progress).await;
        outcome.map(|()| report)
    }

    /// Describes what [`Engine::import`] would do. It reads the catalog and the split keys, and writes nothing.
    pub async fn explain(&self, job: &Import, source: &Source, target: &str) -> Result<String> {
        self.explain_transfer(job.to_files(source, target), None).await
    }

    /// Exports files, or a table of Hive or HBase. The report says what was committed, also when the export fails.
    pub async fn export(
        &self,
        job: &Export,
        source: &ExportSource,
        destination: &Destination,
        progress: &Progress,
    ) -> (ExportReport, Result<()>) {
        let (report, outcome) = self.transfer(job.to_transfer(source, destination), None, progress).await;
        let Report { retries, runner, splits: files, seconds, warnings, validation, load, .. } = report;
        (ExportReport { retries, runner, files, seconds, warnings, validation, ..load.unwrap_or_default() }, outcome)
    }

    /// Describes what [`Engine::export`] would do, and writes nothing.
    pub async fn explain_export(
        &self,
        job: &Export,
        source: &ExportSource,
        destination: &Destination,
    ) -> Result<String> {
        self.explain_transfer(job.to_transfer(source, destination), None).await
    }

    /// Writes the records of `old` and `new` to `target`. Of those that have the same key, only the newest stays.
    pub async fn merge(&self, job: &Merge, new: &str, old: &str, target: &str, progress: &Progress) -> Result<Report> {
        let (report, outcome) = self.transfer(job.to_transfer(new, old, target), None, progress).await;
        outcome.map(|()| report)
    }

    /// Runs any transfer. If it is the run of a `saved` job, an increment goes by that job's cursor, and moves it.
    #[doc(hidden)]
    pub async fn transfer(&self, job: Transfer, saved: Option<SharedJob>, progress: &Progress) -> (Report, Result<()>) {
        let cluster = Cluster::of(&job.options, self, None);
        let outcome = self.transfer_on(cluster.clone(), job, saved, progress).await;
        Cluster::stop(cluster).await;
        outcome
    }

    pub(super) async fn transfer_on(
        &self,
        cluster: Option<Arc<Cluster>>,
        job: Transfer,
        saved: Option<SharedJob>,
        progress: &Progress,
    ) -> (Report, Result<()>) {
        match Run::new(self, job, progress).and_then(|run| ends::pipeline(run, saved)) {
            Ok(pipeline) => Pipeline { workers: cluster.map(|cluster| cluster as _), ..pipeline }.run().await,
            Err(error) => (Report::default(), Err(error)),
        }
    }

    /// Describes what [`Engine::transfer`] would do, and writes nothing.
    #[doc(hidden)]
    pub async fn explain_transfer(&self, job: Transfer, saved: Option<SharedJob>) -> Result<String> {
        let run = Run { is_dry: true, ..Run::new(self, job, &Progress::default())? };
        ends::pipeline(run, saved)?.explain().await
    }

    /// Creates the table that `job` would import into, with no rows. One that exists is left as it is.
    pub async fn create_hive_table(&self, job: &Import, source: &Source) -> Result<()> {
        let run = Run::new(self, job.for_catalog().to(source, SinkSpec::Caller), &Progress::default())?;
        let table = Arc::new(TableLoad::open(&run, &job.hive.clone().unwrap_or_default(), ".", &job.output)?);
        let mut target = FileTarget::new(table.location()?, &table.output, &run.zone);
        target.table = Some(table.clone());
        let input = ends::input(&run, &SinkInfo::of_files(target.clone())).await?;
        target.shape(&input.schema, input.source.name.as_deref())?;
        table.create_empty().await
    }
}
