//! A table or a procedure of a database, as a sink. It owns its connections, its queue and its transactions.

mod advice;
mod apply;
mod bad_records;
mod commit;
mod convert;
mod create;
mod csv;
mod explain;
mod fallback;
mod groups;
mod guard;
mod ledger;
mod load;
mod mapping;
mod partitions;
mod plan;
mod postponed;
mod queue;
mod reader;
mod records;
mod rejects;
mod removal;
mod repeats;
mod resume;
mod returning;
mod route;
mod rows;
mod staged;
mod transaction;
mod validate;
mod workers;
mod writer;
mod writers;

use std::collections::HashSet;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow::datatypes::Field;
use async_trait::async_trait;
use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::db::Endpoint;
use sqarrow_connectors::db::write::{self, Writer, drop_table};
use tempfile::TempPath;

use crate::pipeline::{Input, Load, LoadPlan, Needs, Run, Sink, SinkInfo, TableInfo};
use crate::runtime::mutex::Locked;
use crate::{Commit, DatabaseSinkSpec, Destination, Error, LossKind, Result, TextInput, WriteMode};
use fallback::Fallback;
use load::DatabaseLoad;
use mapping::Mapper;
use plan::Survey;
use rejects::Rejects;
use workers::TaskOrder;

const GRACE: Duration = Duration::from_secs(3);

pub struct DatabaseSink {
    context: Arc<Context>,
    /// The connection that plans, and the destination if it exists.
    described: Option<(Writer, Option<write::Destination>)>,
    /// This try has made the table, and has no load yet that would drop it.
    has_created: bool,
}

/// What a load is planned with.
pub struct Context {
    pub run: Run,
    pub job: DatabaseSinkSpec,
    pub endpoint: Endpoint,
    /// An earlier try has set records aside.
    has_rejected: AtomicBool,
    /// The way that earlier tries have shown to be needed.
    fallback: Mutex<Fallback>,
    /// The places in the input of the records that the server has refused, where a replace must know them beforehand.
    refused: Mutex<HashSet<i64>>,
    /// The file of a database that this run has made. It goes again, unless the run commits.
    new_file: Mutex<Option<TempPath>>,
}

impl DatabaseSink {
    pub fn new(run: &Run, job: &DatabaseSinkSpec) -> Result<Self> {
        let (options, mode, is_staged) = (&run.job.options, &run.job.mode, matches!(job.commit, Commit::Staged { .. }));
        let is_plain = *mode == WriteMode::Append && !job.create_table && !is_staged && options.validation.is_none();
        let endpoint = job.database.endpoint(&options.time_zone)?;
        let removes = *mode == WriteMode::Replace || job.delete_missing;
        let commits_early = options.resume || job.commit_every.is_some() || job.statements_per_transaction.is_some();
        let refuse = |cause: &str, remedy: &str| Err(Error::new(cause, remedy));
        match mode {
            _ if matches!(job.destination, Destination::Procedure(_)) && !is_plain => refuse(
                "[[call]] goes with neither [[update-key]], [[replace]], [[staging-table]], [[create-table]] nor [[validate]]",
                "remove them",
            ),
            WriteMode::Update(key) | WriteMode::Merge(key) if key.is_empty() => {
                refuse("an update needs a key", "name its columns with [[update-key]]")
            }
            _ if removes && commits_early => refuse(
                "rows are replaced or deleted in one transaction, which cannot be committed or resumed in parts",
                "remove [[commit-every]], [[resume]] and Sqoop's number of statements in a transaction",
            ),
            _ if job.commit_every.is_some() && (is_staged || job.commit == Commit::Atomic) => {
                refuse("[[commit-every]] goes with neither [[atomic]] nor [[staging-table]]", "remove one")
            }
            _ if job.delete_missing && !matches!(mode, WriteMode::Merge(_)) && !run.job.is_full_refresh() => refuse(
                "[[delete-missing]] needs an upsert",
                "add [[update-key]] with [[update-mode]] allowinsert, or in a copy [[merge-key]]",
            ),
            _ if job.allow_empty && !removes => refuse(
                "[[allow-empty]] has no effect without [[replace]], [[replace-where]] or [[delete-missing]]",
                "remove it",
            ),
            _ if job.delete_missing && job.rejects.is_some() => refuse(
                "[[delete-missing]] does not go with [[max-errors]], since a record that is set aside would lose its row",
                "remove one",
            ),
            _ if (job.delete_missing || job.replace_where.is_some()) && run.job.increment.is_some() => refuse(
                "an increment has only some of the rows, so it goes with neither [[delete-missing]] nor [[replace-where]]",
                "remove one",
            ),
            WriteMode::ReplacePartitions => refuse("a table has no partitions to replace", "use [[merge-key]]"),
            _ if options.resume && (run.job.transform.is_some() || is_staged) => refuse(
                "[[resume]] goes with neither [[transform]] nor [[staging-table]], since it must know each row's record",
                "remove it, and the load is all or nothing",
            ),
            _ if endpoint.dialect.is_foreign() && (options.resume || (job.create_table && !job.copies_definition)) => {
                refuse(
                    &format!("[[resume]] and [[create-table]] do not work on {}", endpoint.dialect),
                    "create the table with `eval`; without [[resume]] the load is all or nothing",
                )
            }
            _ => {
                let context = Context {
                    run: run.clone(),
                    job: job.clone(),
                    endpoint,
                    has_rejected: false.into(),
                    fallback: Mutex::default(),
                    refused: Mutex::default(),
                    new_file: Mutex::default(),
                };
                Ok(Self { context: Arc::new(context), described: None, has_created: false })
            }
        }
    }

    async fn survey(&mut self, input: &Arc<Input>) -> Result<(Writer, Survey)> {
        let (mut admin, existing) =
            self.described.take().ok_or_else(|| Error::internal("the table is not described"))?;
        if input.run.job.options.resume && !input.scan.plan().text.has_records {
            return Err(Error::new(
                "[[resume]] needs files that stay as they are, and this source has none",
                "remove it, and the load is all or nothing",
            ));
        }
        let survey = async {
            let survey = Survey::new(&self.context, input, existing).await?;
            admin.revive(&self.context.endpoint, self.context.job.isolation).await?;
            Ok(survey)
        };
        let survey = input.run.progress.unless_cancelled(survey).await?;
        Ok((admin, survey))
    }
}

#[async_trait]
impl Sink for DatabaseSink {
    async fn describe(&mut self, needs: Needs) -> Result<SinkInfo> {
        let context = &self.context;
        let (run, job) = (&context.run, &context.job);
        if context.has_rejected.swap(false, Relaxed) {
            context.rejects()?.clear_directory().await?;
        }
        if !run.job.options.resume && !run.is_dry {
            context.rejects()?.check_directory().await?;
        }
        context.check_file(&needs)?;
        let (mut admin, found) = run.progress.unless_cancelled(context.look_up()).await?;
        // A worker plans its source as the submitter did, before that made the table.
        let was_missing = run.handed::<TaskOrder>()?.is_some_and(|order| order.is_new) && job.copies_definition;
        if let Some(table) = found.as_ref().filter(|_| !run.is_dry && run.handover.is_none()) {
            run.progress.unless_cancelled(guard::resolve_leftovers(context, &mut admin, table)).await?;
        }
        if found.is_none() && matches!(run.job.mode, WriteMode::Update(_)) {
            return Err(Error::new(
                format!(
                    "table `{}` does not exist, and an update of a new one would match no row",
                    context.table_name()
                ),
                "add [[update-mode]] allowinsert",
            ));
        }
        let existing = found.clone().filter(|_| !was_missing);
        let has_rows = match existing.as_ref().filter(|_| needs.follows_target) {
            Some(table) => !admin.execute(&table.dialect.any_row(&table.sql)).await?.rows.is_empty(),
            None => false,
        };
        let in_order = match &existing {
            Some(table) => Mapper::in_order_of(table, &job.columns)?,
            None => Vec::new(),
        };
        let table = TableInfo {
            in_order: in_order.iter().map(|column| Field::new(&column.name, column.data_type.clone(), true)).collect(),
            chosen: job.columns.clone(),
            in_records: records::fields(context, existing.as_ref())?,
            csv: csv::target(context, existing.as_ref()),
            existing,
            has_rows,
        };
        self.described = Some((admin, found));
        let replaces_rows =
            !run.job.mode.key().is_empty() || (run.job.is_full_refresh() && run.job.mode == WriteMode::Replace);
        Ok(SinkInfo { replaces_rows, is_throttled: true, table: Some(table), ..SinkInfo::default() })
    }

    async fn explain(&mut self, input: &Arc<Input>) -> Result<LoadPlan> {
        let ((mut admin, mut survey), context) = (self.survey(input).await?, &self.context);
        if let Some(statement) = survey.create_statement(context, &mut admin).await? {
            let explanation = format!("Target: a new table in {}\n  {statement}\n", context.endpoint);
            return Ok(LoadPlan { explanation, obstacle: None });
        }
        Ok(survey.into_plan(context, &mut admin, false).await?.explain(context))
    }

    async fn prepare(&mut self, input: &Arc<Input>) -> Result<Box<dyn Load>> {
        let ((mut admin, mut survey), context) = (self.survey(input).await?, &self.context);
        if let Some(statement) = survey.create_statement(context, &mut admin).await? {
            admin.execute(&statement).await.map_err(|error| Error::from(error).during("cannot create the table"))?;
            self.has_created = true;
        }
        let plan =
            context.run.progress.unless_cancelled(survey.into_plan(context, &mut admin, self.has_created)).await?;
        // MySQL's reads of the catalog began a transaction, whose locks would hold up others.
        admin.execute("ROLLBACK").await.ok();
        let load = DatabaseLoad::new(context, plan, admin)?;
        self.has_created = false;
        Ok(Box::new(load))
    }

    async fn abort(&mut self, reason: Error) -> Error {
        self.described = None;
        if std::mem::take(&mut self.has_created) {
            self.context.drop_created().await;
        }
        reason
    }
}

impl Context {
    fn table_name(&self) -> &str {
        let (Destination::Table(name) | Destination::Procedure(name)) = &self.job.destination;
        name
    }

    /// Whether writers commit to the target before the end. A removal never does.
    fn commits_as_it_goes(&self) -> bool {
        let job = &self.job;
        match job.commit {
            _ if self.run.job.mode == WriteMode::Replace || job.delete_missing => false,
            Commit::AsItGoes => true,
            Commit::Together => {
                self.run.job.options.resume || job.commit_every.or(job.statements_per_transaction).is_some()
            }
            Commit::Atomic | Commit::Staged { .. } => false,
        }
    }

    fn statement_rows(&self, load: &write::Load) -> usize {
        self.job.rows_per_statement.map_or(load.usual_rows(), usize::from)
    }

    /// Does the clearing up after a failure. A run that is told to stop gives it a few seconds more.
    async fn clear_up(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        let stopped = async {
            let stop = self.run.progress.unless_cancelled(std::future::pending()).await;
            tokio::time::sleep(GRACE).await;
            stop
        };
        tokio::select! {
            outcome = work => outcome,
            stop = stopped => stop,
        }
    }

    /// For a database that is a file: refuses one that the run also reads, and for a copy makes one that is missing.
    fn check_file(&self, needs: &Needs) -> Result<()> {
        let (stores, path) = (&self.run.engine.stores, Path::new(&self.endpoint.database));
        let Some(file) = stores.local(path).filter(|_| self.endpoint.dialect.is_file()) else { return Ok(()) };
        if self.run.job.database().is_some() && needs.inputs.iter().any(|input| stores.is_same(input, &file)) {
            let cause = format!("{file} is both the source and the target, and its reader would lock its writer out");
            return Err(Error::new(cause, "copy to files first, or run INSERT ... SELECT with `sqarrow eval`"));
        }
        if self.job.copies_definition && !path.exists() {
            let made = std::fs::File::create_new(path).and_then(|_| TempPath::try_from_path(path));
            let unmade =
                |error| Error::new(format!("cannot create {file}: {error}"), "check that its directory exists");
            *self.new_file.locked() = Some(made.map_err(unmade)?);
        }
        Ok(())
    }

    /// Connects, and finds the destination. It is `None` for a table that is to be created.
    async fn look_up(&self) -> Result<(Writer, Option<write::Destination>)> {
        let of_second = |error: Error| match self.run.job.database() {
            Some(_) => error.of_second_database(),
            None => error,
        };
        let admin = Writer::connect(&self.endpoint, self.job.isolation).await;
        let mut admin = admin.map_err(|error| of_second(error.into()))?;
        let is_foreign = self.endpoint.dialect.is_foreign();
        let found = match &self.job.destination {
            Destination::Procedure(name) => Some(admin.procedure(name).await?),
            Destination::Table(name) => match admin.table(name).await {
                Err(error) if error.kind == ErrorKind::NotFound && !is_foreign => {
                    let remedy = format!("{}; [[create-table]] makes it", error.help.unwrap_or_default());
                    return if self.job.create_table {
                        Ok((admin, None))
                    } else {
                        Err(Error::new(error.cause, remedy))
                    };
                }
                table => Some(table?),
            },
        };
        Ok((admin, found))
    }

    fn rejects(&self) -> Result<Rejects> {
        let resolve =
            |(most, path): &(u64, String)| self.run.engine.stores.resolve(path).map(|directory| (*most, directory));
        Ok(Rejects::new(self.job.rejects.as_ref().map(resolve).transpose()?))
    }

    /// Whether a loss is counted, where it would make a bad record. `text` says how the source's is read.
    fn allows(&self, kind: LossKind, text: &TextInput) -> bool {
        let is_asked = (kind == LossKind::Rounded && self.job.allow_rounding)
            || (kind == LossKind::ShortRow && text.allow_short_rows);
        self.run.job.allows(kind) || (is_asked && !self.run.job.options.strict)
    }

    /// Drops the table that a failed run has made. Returns whether it is gone.
    async fn drop_created(&self) -> bool {
        let statement = drop_table(&self.endpoint, self.table_name());
        let dropped = self
            .clear_up(async { Ok(Writer::connect(&self.endpoint, None).await?.execute(&statement).await.map(drop)?) })
            .await;
        dropped.inspect_err(|error| log::warn!("the new table could not be dropped: {error}")).is_ok()
    }
}
