//! A table or a procedure of a database, as a sink. It owns its connections, its queue and its transactions.

mod advice;
mod apply;
mod bad_records;
mod commit;
mod context;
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
mod settings;
mod staged;
mod transaction;
mod validate;
mod workers;
mod writer;
mod writers;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::datatypes::Field;
use async_trait::async_trait;
use sqarrow_connectors::db::write::{self, Writer};

use crate::pipeline::{Input, Load, LoadPlan, Needs, Run, Sink, SinkInfo, TableInfo};
use crate::{DatabaseSinkSpec, Error, Result, WriteMode};
use context::Context;
use load::DatabaseLoad;
use mapping::Mapper;
use plan::Survey;
use workers::TaskOrder;

pub struct DatabaseSink {
    context: Arc<Context>,
    /// The connection that plans, and the destination if it exists.
    described: Option<(Writer, Option<write::Destination>)>,
    /// This try has made the table, and has no load yet that would drop it.
    has_created: bool,
}

impl DatabaseSink {
    pub fn new(run: &Run, job: &DatabaseSinkSpec) -> Result<Self> {
        Ok(Self { context: Arc::new(Context::new(run, job)?), described: None, has_created: false })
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
