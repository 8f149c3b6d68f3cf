//! A query that is planned once and run over one stream of rows or many.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::writer::StreamWriter;
use datafusion::catalog::TableProvider;
use datafusion::common::{DataFusionError, Result as Outcome, TableReference};
use datafusion::datasource::source_as_provider;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{FunctionRegistry, SendableRecordBatchStream, SessionState, SessionStateBuilder};
use datafusion::logical_expr::{LogicalPlan, TableScan};
use datafusion::optimizer::Analyzer;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};

use crate::exact::{Exact, MicrosecondTypes};
use crate::memory::{self, MergeSelfJoins, Shares};
use crate::mixed::MixedTypes;
use crate::tables::{Feed, Lookup, Rows, Source};
use crate::{Condition, Error, analysis, json, parse, pushdown, text_casts, text_numbers, text_order};

pub struct Settings {
    pub source: SchemaRef,
    /// Names for the source beside `source`.
    pub source_alias: Option<String>,
    pub lookups: Vec<(String, SchemaRef)>,
    /// Shared by all runs.
    pub memory_bytes: usize,
    /// An IANA name or an offset, for literals without one.
    pub zone: String,
    /// What `now()` gives, if not the moment of planning.
    pub now: Option<std::time::SystemTime>,
    /// The key in field metadata that marks a number carried as text.
    pub text_number_marker: &'static str,
    /// The one that marks strings whose values may have another order than their text.
    pub own_order_marker: &'static str,
}

/// A value that is known to cross threads. The compiler would otherwise prove that of all DataFusion's types again in
/// each `async` method that can reach a query, which takes minutes.
type Opaque<T> = Box<dyn std::ops::Deref<Target = T> + Send + Sync>;

pub struct Query {
    state: Opaque<SessionState>,
    /// Optimised once, which also fixes `now()`.
    plan: Opaque<LogicalPlan>,
    lookups: Vec<Arc<Lookup>>,
    memory: Arc<Shares>,
    /// Each operator's.
    share_bytes: usize,
    rereads_source: bool,
    /// The source's columns that a run needs, in the order it needs them.
    pub columns: Vec<usize>,
    /// Rows that fail any of these need not be read.
    pub conditions: Vec<Condition>,
    /// Whether running it on each split gives the answer for the whole.
    pub is_row_wise: bool,
    /// Whether it may keep other rows of the same source another time.
    pub has_volatile_filter: bool,
    /// Whether a row of the source may give no row.
    pub may_drop_rows: bool,
    /// For each column of the result, the source's column that it is a plain copy of, in a union's first such branch.
    pub origins: Vec<Option<usize>>,
    /// The same where all its values come from that column.
    pub sole_origins: Vec<Option<usize>>,
    /// The columns that it sorts as text, on the word of a sample.
    pub ordered_as_text: Vec<String>,
    /// The values of [`crate::NOTATION_MARKER`] in the columns whose strings it casts to numbers.
    pub cast_to_numbers: Vec<String>,
    pub schema: SchemaRef,
}

impl Query {
    pub async fn plan(sql: &str, settings: Settings) -> Result<Self, Error> {
        let source: Arc<dyn TableProvider> = Arc::new(Source(settings.source.clone()));
        let mut tables = vec![("source", source.clone())];
        let mut lookups = Vec::new();
        for (name, schema) in &settings.lookups {
            if tables.iter().any(|(taken, _)| taken.eq_ignore_ascii_case(name)) {
                return Err(Error::new(format!("two tables are named `{name}`"), "give the [[lookup]] another name"));
            }
            let lookup =
                Arc::new(Lookup { schema: schema.clone(), columns: Default::default(), batches: Default::default() });
            tables.push((name, lookup.clone()));
            lookups.push(lookup);
        }
        let alias = settings.source_alias.as_deref().filter(|alias| tables.iter().all(|(taken, _)| taken != alias));
        tables.extend(alias.map(|alias| (alias, source.clone())));

        let memory = Arc::new(Shares::new(settings.memory_bytes));
        let state = session(&settings, memory.clone(), &tables).map_err(Error::planning)?;
        let named: Vec<_> = tables.iter().map(|(name, table)| (*name, table.schema())).collect();
        let schemas = settings.lookups.iter().map(|(_, schema)| schema).chain([&settings.source]);
        let columns: Vec<_> = schemas.flat_map(|schema| schema.fields()).map(|field| field.name().as_str()).collect();
        let plan = parse::plan(&state, sql, &named, &columns).await?;
        let mut query = Self::analyse(state, &plan, &source, lookups, memory, &settings).map_err(Error::planning)?;
        // Planning a run finds what cannot be executed, and gives the types that will really come out.
        let rehearsal = query.physical_plan(Rows::Once(Mutex::default()), 1).await.map_err(Error::unrunnable)?;
        query.schema = rehearsal.0.schema();
        query.share_bytes = query.memory.divide(&rehearsal.0).map_err(Error::planning)?;
        Ok(query)
    }

    fn analyse(
        state: SessionState,
        plan: &LogicalPlan,
        source: &Arc<dyn TableProvider>,
        lookups: Vec<Arc<Lookup>>,
        memory: Arc<Shares>,
        settings: &Settings,
    ) -> Outcome<Self> {
        text_numbers::check(plan, settings.text_number_marker)?;
        let ordered_as_text = text_order::check(plan, settings.own_order_marker)?;
        let has_volatile_filter = analysis::has_volatile_filter(plan)?;
        let is_source = |scan: &TableScan| reads(scan, source);
        let may_drop_rows = analysis::may_drop_rows(plan, &is_source);
        let plan = state.optimize(plan)?;
        let scans = analysis::scans(&plan, &is_source)?;
        for lookup in &lookups {
            let scans = analysis::scans(&plan, &|scan| reads(scan, &(lookup.clone() as _)))?;
            lookup.columns.get_or_init(|| columns_of(&scans));
        }
        let rereads_source = scans.len() > 1 || analysis::is_recursive(&plan)?;
        let filters = scans.iter().filter(|_| !rereads_source).flat_map(|scan| &scan.filters);
        let origins: Vec<_> =
            (0..plan.schema().fields().len()).map(|column| analysis::origins(&plan, column, &is_source)).collect();
        Ok(Self {
            conditions: filters.filter_map(|filter| pushdown::condition(filter, &settings.source)).collect(),
            is_row_wise: !rereads_source && analysis::is_row_wise(&plan, &is_source),
            has_volatile_filter,
            may_drop_rows,
            origins: origins.iter().map(|branches| branches.iter().find_map(|origin| *origin)).collect(),
            sole_origins: origins
                .iter()
                .map(|branches| branches.iter().copied().reduce(|one, other| one.filter(|_| one == other)).flatten())
                .collect(),
            columns: columns_of(&scans),
            ordered_as_text,
            cast_to_numbers: text_casts::marks_of_cast(&plan)?,
            schema: plan.schema().inner().clone(),
            memory,
            share_bytes: settings.memory_bytes,
            state: Box::new(Box::new(state)),
            plan: Box::new(Box::new(plan)),
            lookups,
            rereads_source,
        })
    }

    pub fn explain(&self) -> String {
        self.plan.display_indent().to_string()
    }

    /// The columns that the query uses of a lookup. `index` is its place in the settings.
    pub fn lookup_columns(&self, index: usize) -> &[usize] {
        self.lookups[index].columns.get().map_or(&[], Vec::as_slice)
    }

    /// Gives a lookup those columns, before the first run.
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
        let batch_rows = ((self.share_bytes / 64).min(1 << 20) / row_bytes.max(1)).clamp(1, 8192);
        let rows = stream::iter(first.map(Ok)).chain(rows).boxed();
        let rows = if self.rereads_source { self.spool(rows).await? } else { Rows::Once(Mutex::new(Some(rows))) };
        let (plan, state) = self.physical_plan(rows, batch_rows).await?;
        execute_stream(plan, state.task_ctx())
    }

    async fn spool(&self, mut rows: BoxStream<'static, Outcome<RecordBatch>>) -> Outcome<Rows> {
        let file = Arc::new(tempfile::tempfile()?);
        let first = rows.try_next().await?;
        // With no rows, any schema will do.
        let schema = first.as_ref().map_or(self.schema.clone(), RecordBatch::schema);
        let mut writer = StreamWriter::try_new_buffered(file.clone(), &schema)?;
        let mut rows = stream::iter(first.map(Ok)).chain(rows);
        while let Some(batch) = rows.try_next().await? {
            writer.write(&batch)?;
        }
        writer.finish()?;
        writer.flush()?;
        Ok(Rows::Spooled(file))
    }

    async fn physical_plan(
        &self,
        rows: Rows,
        batch_rows: usize,
    ) -> Outcome<(Arc<dyn datafusion::physical_plan::ExecutionPlan>, SessionState)> {
        let mut state = SessionState::clone(&self.state);
        let mut config = state.config().clone().with_batch_size(batch_rows);
        config.set_extension(Arc::new(Feed { columns: self.columns.clone(), rows }));
        config = config.with_sort_spill_reservation_bytes((self.share_bytes / 8).min(10 << 20));
        *state.config_mut() = config;
        Ok((memory::bound(state.query_planner().create_physical_plan(&self.plan, &state).await?)?, state))
    }
}

fn reads(scan: &TableScan, table: &Arc<dyn TableProvider>) -> bool {
    source_as_provider(&scan.source).is_ok_and(|scanned| Arc::ptr_eq(&scanned, table))
}

/// In ascending order.
fn columns_of(scans: &[TableScan]) -> Vec<usize> {
    let of_scan = |scan: &TableScan| {
        scan.projection.clone().unwrap_or_else(|| (0..scan.source.schema().fields().len()).collect())
    };
    scans.iter().flat_map(of_scan).collect::<BTreeSet<_>>().into_iter().collect()
}

fn session(
    settings: &Settings,
    memory: Arc<Shares>,
    tables: &[(&str, Arc<dyn TableProvider>)],
) -> Outcome<SessionState> {
    // Splits already run side by side, and one partition gives each sort all of the memory.
    let mut config = SessionConfig::new().with_target_partitions(1);
    let options = config.options_mut();
    options.sql_parser.parse_float_as_decimal = true;
    options.sql_parser.enable_ident_normalization = false;
    options.sql_parser.collect_spans = true;
    options.set("datafusion.execution.time_zone", &settings.zone)?;
    let runtime = RuntimeEnvBuilder::new().with_memory_pool(memory).with_max_temp_directory_size(u64::MAX);
    let state = SessionStateBuilder::new()
        .with_config(config)
        .with_runtime_env(runtime.build_arc()?)
        .with_default_features()
        .with_type_planner(Arc::new(MicrosecondTypes { zone: settings.zone.as_str().into() }))
        .with_physical_optimizer_rules([vec![Arc::new(MergeSelfJoins) as _], PhysicalOptimizer::new().rules].concat())
        .with_analyzer_rules([vec![Arc::new(MixedTypes) as _], Analyzer::new().rules].concat())
        .with_analyzer_rule(Arc::new(Exact))
        .with_analyzer_rule(Arc::new(TypeCoercion::new()))
        .build();
    let mut context = SessionContext::new_with_state(state);
    context.register_expr_planner(Arc::new(json::PathOperators))?;
    SessionContext::register_udf(&context, json::to_json(settings.text_number_marker));
    for (name, table) in tables {
        context.register_table(TableReference::bare(*name), table.clone())?;
    }
    let mut state = context.state();
    if let Some(now) = settings.now {
        state.execution_props_mut().query_execution_start_time = Some(now.into());
    }
    Ok(state)
}
