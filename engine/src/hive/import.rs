//! Running an import into Hive, by whichever route its table takes.

use std::num::NonZeroUsize;

use sqarrow_connectors::db;

use super::load_data::Described;
use super::script::StagingTable;
use super::{HiveImport, Load, Route};
use crate::cluster::Cluster;
use crate::dataset::Listing;
use crate::error::Again;
use crate::import::{Context, Plan};
use crate::publish;
use crate::{Engine, Error, IfExists, Import, Progress, Report, Result, RunningJob, Source};

impl Engine {
    /// Creates the table that `job` would import into, with no rows. One that exists is left as it is.
    pub async fn create_hive_table(&self, job: &Import, source: &Source) -> Result<()> {
        let job = Import { connections: NonZeroUsize::MIN, ..job.clone() };
        let load = Load::open(self, &job, &job.hive.clone().unwrap_or_default(), source, ".")?;
        let mut context = load.context(self)?;
        // No row is read.
        context.endpoint.allows_hidden_rows = true;
        Plan::new(
            &context,
            db::connect(&context.endpoint).await?.as_mut(),
            source,
            self.stores.resolve(&load.directory)?,
        )
        .await?;
        match (&load.route, load.existing()) {
            (_, Some(_)) => log::info!("{} already exists, and is left as it is.", load.name),
            (Route::Direct, None) => load.create(self)?,
            (_, None) => load.program.run(&load.create_statements(self, load.spec.creation)?).await?,
        }
        Ok(())
    }

    pub(crate) async fn explain_hive(
        &self,
        saved: Option<&mut RunningJob>,
        job: &Import,
        spec: &HiveImport,
        source: &Source,
        target: &str,
    ) -> Result<String> {
        let load = Load::open(self, job, spec, source, target)?;
        load.check_overwrite(self, load.context(self)?.guard()).await?;
        let files = self.explain_files(saved, &load.context(self)?, source, &load.directory).await?;
        let route = match &load.route {
            Route::Direct => "through the Metastore".to_owned(),
            Route::LoadData => "by LOAD DATA, as no Metastore is configured".to_owned(),
            Route::Insert(reason) => format!("by an INSERT that Hive runs, as {reason}"),
        };
        let creation: String = load
            .create_statements(self, load.spec.creation)?
            .iter()
            .map(|statement| format!("  {statement}\n"))
            .collect();
        Ok(format!("{files}Hive: {} is loaded {route}\n{creation}", load.name))
    }
}

impl Load {
    fn context<'a>(&'a self, engine: &'a Engine) -> Result<Context<'a>> {
        engine.context_for(&self.job, Some(self))
    }

    pub async fn run(
        &self,
        engine: &Engine,
        saved: Option<&mut RunningJob>,
        source: &Source,
        cluster: Option<&Cluster>,
        progress: &Progress,
    ) -> Result<Report> {
        let outcome = self.write_and_load(engine, saved, source, cluster, progress).await;
        if let Some(scratch) = &self.scratch {
            scratch.remove().await;
        }
        outcome
    }

    async fn write_and_load(
        &self,
        engine: &Engine,
        saved: Option<&mut RunningJob>,
        source: &Source,
        cluster: Option<&Cluster>,
        progress: &Progress,
    ) -> Result<Report> {
        let (context, directory) =
            (Context { cluster, ..self.context(engine)? }, engine.stores.resolve(&self.directory)?);
        self.check_overwrite(engine, context.guard()).await?;
        if self.route != Route::Direct && self.metastore.is_some() {
            self.drop_stale_cursors(engine, &directory).await?;
        }
        let described = progress.unless_cancelled(self.describe(&directory)).await?;
        let described = self.described.get_or_init(|| described);
        let existed = directory.exists().await?;
        let mut created = self.make_private(engine, &directory).await?;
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
        let imported = engine.import_files(saved, &context, source, &self.directory, progress).await;
        if imported.is_err() {
            publish::remove_if_empty(&created).await;
        }
        let report = imported?;
        if self.route != Route::Direct {
            self.hand_over(engine, described, existed, progress)
                .await
                .map_err(|error| error.at_most(Again::Nothing))?;
        }
        Ok(Report { hive_table: Some(format!("{}.{}", self.name.database(), self.name.table)), ..report })
    }

    /// Has Hive take the files from the target. Those of an increment that it does not take wait for the next run.
    async fn hand_over(
        &self,
        engine: &Engine,
        described: &Described,
        existed: bool,
        progress: &Progress,
    ) -> Result<()> {
        let staged = engine.stores.resolve(&self.directory)?;
        let files = async || {
            if staged.exists().await? {
                Ok(Listing::of_directory(&staged).await?.files)
            } else {
                Ok::<_, Error>(Vec::new())
            }
        };
        let is_in_place = self.is_in_place(engine);
        let (passage, waiting) = (StagingTable::beside(&self.name), files().await?);
        let overwrites = self.overwrites(&staged).await?;
        let loading = match self.route {
            Route::Insert(_) if !waiting.is_empty() || overwrites => {
                self.insert_statements(&staged, &passage, overwrites)?
            }
            _ => self.load_statements(&staged, &waiting, is_in_place, overwrites)?,
        };
        let run = async {
            let statements = [self.create_statements(engine, self.creation(described)?)?, loading].concat();
            if statements.is_empty() { Ok(()) } else { Ok(self.program.run(&statements).await?) }
        };
        let outcome = progress.unless_cancelled(run).await;
        let is_insert = matches!(self.route, Route::Insert(_));
        let tidy = async {
            if outcome.is_err() && is_insert {
                self.drop_passage(&passage).await?;
            }
            let keeps_cursor = self.job.increment.is_some();
            let is_spent = match outcome {
                Ok(()) => is_insert || files().await?.is_empty(),
                Err(_) => !keeps_cursor && (!existed || self.job.output.if_exists != IfExists::Append),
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
            if outcome.is_ok() { self.note_loaded(engine, &staged).await } else { Ok(()) }
        };
        if let Err(error) = tidy.await {
            log::warn!("{staged} could not be cleared, and must be before the next run: {error}");
        }
        if outcome.is_ok() {
            self.record_origin().await;
        }
        outcome.map_err(|error| error.during(format_args!("cannot load {}", self.name)))
    }

    async fn drop_passage(&self, passage: &StagingTable) -> Result<()> {
        match self.metastore {
            Some(_) => self.with_metastore(|metastore| passage.forget(metastore)),
            None => Ok(self.program.run(&[passage.drop()]).await?),
        }
    }
}
