//! A query that is planned once and run over one stream of rows or many.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::writer::StreamWriter;
use datafusion::catalog::TableProvider;
use datafusion::common::{DataFusionError, Result as Outcome, TableReference};
use datafusion::datasource::source_as_provider;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SendableRecordBatchStream, SessionState, SessionStateBuilder};
use datafusion::logical_expr::{AggregateUDF, LogicalPlan, TableScan};
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};

use crate::exact::{Exact, MicrosecondTypes};
use crate::sum::WideSum;
use crate::tables::{Feed, Lookup, Rows, Source};
use crate::{Condition, Error, analysis, parse, pushdown, text_numbers};

pub struct Settings {
    pub source: SchemaRef,
    /// Names for the source beside `source`.
    pub source_alias: Option<String>,
    pub lookups: Vec<(String, SchemaRef)>,
    /// Shared by all runs.
    pub memory_bytes: usize,
    /// An IANA name or an offset, for literals without one.
    pub zone: String,
    /// The key in field metadata that marks a number carried as text.
    pub text_number_marker: &'static str,
}

pub struct Query {
    state: SessionState,
    /// Optimised once, which also fixes `now()`.
    plan: LogicalPlan,
    lookups: Vec<Arc<Lookup>>,
    memory_bytes: usize,
    rereads_source: bool,
    /// The source's columns that a run needs, in the order it needs them.
    pub columns: Vec<usize>,
    /// Rows that fail any of these need not be read.
    pub conditions: Vec<Condition>,
    /// Whether running it on each split gives the answer for the whole.
    pub is_row_wise: bool,
    pub schema: SchemaRef,
}

impl Query {
    pub async fn plan(sql: &str, settings: Settings) -> Result<Self, Error> {
        let source: Arc<dyn TableProvider> = Arc::new(Source(settings.source.clone()));
        let mut tables = vec![("source", source.clone())];
        let mut lookups = Vec::new();
        for (name, schema) in &settings.lookups {
            if tables.iter().any(|(taken, _)| taken.eq_ignore_ascii_case(name)) {
                return Err(Error::new(format!("two tables are named `{name}`"), "give the --lookup another name"));
            }
            let lookup = Arc::new(Lookup { schema: schema.clone(), batches: Default::default() });
            tables.push((name, lookup.clone()));
            lookups.push(lookup);
        }
        let alias = settings.source_alias.as_deref().filter(|alias| tables.iter().all(|(taken, _)| taken != alias));
        tables.extend(alias.map(|alias| (alias, source.clone())));

        let state = session(&settings, &tables).map_err(Error::planning)?;
        let names: Vec<_> = tables.iter().map(|(name, _)| *name).collect();
        let plan = parse::plan(&state, sql, &names).await?;
        let mut query = Self::analyse(state, &plan, &source, lookups, &settings).map_err(Error::planning)?;
        // Planning a run finds what cannot be executed, and gives the types that will really come out.
        let rehearsal = query.physical_plan(Rows::Once(Mutex::default()), 1).await.map_err(Error::planning)?;
        query.schema = rehearsal.0.schema();
        Ok(query)
    }

    fn analyse(
        state: SessionState,
        plan: &LogicalPlan,
        source: &Arc<dyn TableProvider>,
        lookups: Vec<Arc<Lookup>>,
        settings: &Settings,
    ) -> Outcome<Self> {
        text_numbers::check(plan, settings.text_number_marker)?;
        let plan = state.optimize(plan)?;
        let is_source =
            |scan: &TableScan| source_as_provider(&scan.source).is_ok_and(|table| Arc::ptr_eq(&table, source));
        let scans = analysis::source_scans(&plan, &is_source)?;
        let all = || (0..settings.source.fields().len()).collect();
        let columns: BTreeSet<_> = scans.iter().flat_map(|scan| scan.projection.clone().unwrap_or_else(all)).collect();
        let rereads_source = scans.len() > 1 || analysis::is_recursive(&plan)?;
        let filters = scans.iter().filter(|_| !rereads_source).flat_map(|scan| &scan.filters);
        Ok(Self {
            conditions: filters.filter_map(|filter| pushdown::condition(filter, &settings.source)).collect(),
            is_row_wise: !rereads_source && analysis::is_row_wise(&plan, &is_source),
            columns: columns.into_iter().collect(),
            schema: plan.schema().inner().clone(),
            memory_bytes: settings.memory_bytes,
            state,
            plan,
            lookups,
            rereads_source,
        })
    }

    pub fn explain(&self) -> String {
        self.plan.display_indent().to_string()
    }

    /// Gives a lookup its rows, before the first run. `index` is its place in the settings.
    pub fn fill_lookup(&self, index: usize, batches: Vec<RecordBatch>) {
        self.lookups[index].batches.get_or_init(|| batches);
    }

    /// `rows` have the source's [`Query::columns`]. An error among them comes out as it went in.
    pub fn run<E>(
        self: Arc<Self>,
        rows: BoxStream<'static, Result<RecordBatch, E>>,
    ) -> BoxStream<'static, Result<RecordBatch, E>>
    where
        E: std::error::Error + Clone + From<Error> + Send + Sync + 'static,
    {
        let rows = rows.map_err(|error| DataFusionError::External(Box::new(error))).boxed();
        let recover = |error: DataFusionError| match error.find_root() {
            DataFusionError::External(cause) if let Some(original) = cause.downcast_ref::<E>() => original.clone(),
            _ => Error::running(&error).into(),
        };
        stream::once(async move { self.start(rows).await }).try_flatten().map_err(recover).boxed()
    }

    async fn start(&self, mut rows: BoxStream<'static, Outcome<RecordBatch>>) -> Outcome<SendableRecordBatchStream> {
        // DataFusion counts its batches in rows, so their width is taken from the first.
        let first = rows.try_next().await?;
        let row_bytes = first.as_ref().map_or(1, |batch| batch.get_array_memory_size() / batch.num_rows().max(1));
        let batch_rows = ((self.memory_bytes / 64).min(1 << 20) / row_bytes.max(1)).clamp(1, 8192);
        let rows = stream::iter(first.map(Ok)).chain(rows).boxed();
        let rows = if self.rereads_source { self.spool(rows).await? } else { Rows::Once(Mutex::new(Some(rows))) };
        let (plan, state) = self.physical_plan(rows, batch_rows).await?;
        execute_stream(plan, state.task_ctx())
    }

    async fn spool(&self, mut rows: BoxStream<'static, Outcome<RecordBatch>>) -> Outcome<Rows> {
        let (file, path) = tempfile::Builder::new().prefix("sqarrow-source-").tempfile()?.into_parts();
        let first = rows.try_next().await?;
        // With no rows, any schema will do.
        let schema = first.as_ref().map_or(self.schema.clone(), RecordBatch::schema);
        let mut writer = StreamWriter::try_new_buffered(file, &schema)?;
        let mut rows = stream::iter(first.map(Ok)).chain(rows);
        while let Some(batch) = rows.try_next().await? {
            writer.write(&batch)?;
        }
        writer.finish()?;
        writer.flush()?;
        Ok(Rows::Spooled(path))
    }

    async fn physical_plan(
        &self,
        rows: Rows,
        batch_rows: usize,
    ) -> Outcome<(Arc<dyn datafusion::physical_plan::ExecutionPlan>, SessionState)> {
        let mut state = self.state.clone();
        let mut config = state.config().clone().with_batch_size(batch_rows);
        config.set_extension(Arc::new(Feed { columns: self.columns.clone(), rows }));
        if self.rereads_source {
            // A hash join would hold one side of a self-join in memory. A sort-merge join spills, but DataFusion
            // chooses one only when it has several partitions.
            config = config.with_target_partitions(2).set_bool("datafusion.optimizer.prefer_hash_join", false);
        }
        *state.config_mut() = config;
        Ok((state.query_planner().create_physical_plan(&self.plan, &state).await?, state))
    }
}

fn session(settings: &Settings, tables: &[(&str, Arc<dyn TableProvider>)]) -> Outcome<SessionState> {
    // Splits already run side by side, and one partition gives each sort all of the memory.
    let mut config = SessionConfig::new()
        .with_target_partitions(1)
        .with_sort_spill_reservation_bytes((settings.memory_bytes / 16).min(10 << 20));
    let options = config.options_mut();
    options.sql_parser.parse_float_as_decimal = true;
    options.sql_parser.enable_ident_normalization = false;
    options.sql_parser.collect_spans = true;
    options.set("datafusion.execution.time_zone", &settings.zone)?;
    let runtime = RuntimeEnvBuilder::new()
        .with_memory_pool(Arc::new(FairSpillPool::new(settings.memory_bytes)))
        .with_max_temp_directory_size(u64::MAX);
    let state = SessionStateBuilder::new()
        .with_config(config)
        .with_runtime_env(runtime.build_arc()?)
        .with_default_features()
        .with_type_planner(Arc::new(MicrosecondTypes { zone: settings.zone.as_str().into() }))
        .with_analyzer_rule(Arc::new(Exact))
        .with_analyzer_rule(Arc::new(TypeCoercion::new()))
        .build();
    let context = SessionContext::new_with_state(state);
    context.register_udaf(AggregateUDF::new_from_impl(WideSum::default()));
    for (name, table) in tables {
        context.register_table(TableReference::bare(*name), table.clone())?;
    }
    Ok(context.state())
}
