//! Everything about one table's import that is decided before a row moves.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use sqarrow_connectors::db::{self, Database, Origin, ReadOptions, Relation, Scan, Selection, split};
use sqarrow_connectors::store::Location;

use super::column_types::{self, ColumnTypes};
use super::pushdown::Pushdown;
use super::{quoting, remote};
use crate::cluster::Cluster;
use crate::hive;
use crate::lookup::{Lookups, refuse_hidden_columns};
use crate::manifest::{self, Manifest};
use crate::memory::{Budget, Pieces};
use crate::pace::Throttle;
use crate::publish::{Publication, Replaced};
use crate::read::{Feed, Pool, mapped_schema};
use crate::sink::Shape;
use crate::tally::Tally;
use crate::transform::Stage;
use crate::values::mapped::Rules;
use crate::{
    ColumnType, Engine, Error, Format, Import, LossKind, OnUnrepresentable, Output, Result, Runner, Source,
    SplitStrategy, Types,
};

const FILE_BYTES: u64 = 256 << 20;

/// What all tables of a run are planned with.
#[derive(Clone)]
pub struct Context<'a> {
    pub engine: &'a Engine,
    pub job: &'a Import,
    pub endpoint: db::Endpoint,
    pub budget: Budget,
    pub throttle: Throttle,
    pub zone: TimeZone,
    pub hive: Option<&'a hive::Load>,
    pub cluster: Option<&'a Cluster>,
}

pub struct Plan {
    /// What a worker needs to make the same plan.
    pub demands: ReadRequest,
    pub relation: Relation,
    /// The relation's columns that are read: the feed's, then the hidden ones.
    pub projection: Vec<usize>,
    pub feed: Arc<Feed>,
    pub stage: Option<Arc<Stage>>,
    pub lookups: Lookups,
    pub shape: Arc<Shape>,
    pub tally: Arc<Tally>,
    pub splits: split::Plan,
    pub target: Location,
}

/// What an increment, or a Hive table, asks of a plan.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ReadRequest {
    /// Columns to read even if they are not written.
    pub columns: Vec<usize>,
    /// The database must not apply the transform's filters.
    pub sees_every_row: bool,
    pub rows: Option<u64>,
    /// The column to split by, unless the user names one.
    pub split_by: Option<usize>,
    pub layout: Option<hive::Layout>,
    /// The columns of `money` that the target has as text, once that is known.
    pub money_as_text: Option<Vec<String>>,
}

impl Plan {
    pub async fn new(
        context: &Context<'_>,
        database: &mut dyn Database,
        source: &Source,
        target: Location,
    ) -> Result<Self> {
        let relation = describe(context, database, source).await?;
        Self::of(context, database, relation, target, ReadRequest::default()).await
    }

    pub async fn of(
        context: &Context<'_>,
        database: &mut dyn Database,
        mut relation: Relation,
        target: Location,
        mut demands: ReadRequest,
    ) -> Result<Self> {
        let job = context.job;
        remote::check(context, &target)?;
        if demands.money_as_text.is_none() {
            demands.money_as_text = Some(column_types::money_as_text(context, &relation, &target).await);
        }
        let money_as_text = demands.money_as_text.as_deref().unwrap_or_default();
        let ColumnTypes { converted: types, exact } =
            ColumnTypes::of(context, database, &mut relation, money_as_text).await?;
        // It may have been described together with others, or anew.
        job.epoch_units.apply_to(&mut relation, job.is_of_whole_schema)?;
        let mut projection = super::columns::choose(context, &mut relation, &target).await?;
        let types_of =
            |projection: &[usize]| projection.iter().map(|&column| types[column].clone()).collect::<Vec<_>>();
        let mut schema = Arc::new(mapped_schema(
            Scan::new(&relation, projection.clone(), Vec::new()).schema(),
            &types_of(&projection),
        ));

        let key = relation.primary_key.iter().map(|&column| relation.columns[column].name.clone()).collect();
        let tally = Arc::new(Tally::new(context.allowed_losses(), key));
        tally.note_row_security(&relation);
        let (mut stage, mut lookups, mut conditions) = (None, Lookups::default(), Vec::new());
        if let Some(transform) = &job.transform {
            lookups = Lookups::plan(transform, context.engine, Some(database), &context.zone, &tally).await?;
            let schemas = lookups.schemas();
            let planned =
                Stage::plan(transform, &schema, table_name(&relation), schemas, &context.budget, &context.zone).await?;
            if job.resume && !planned.query.is_row_wise {
                return Err(Error::new(
                    "the transform needs all rows at once, so no part of it can be kept",
                    "remove [[resume]]",
                ));
            }
            let pushdown = Pushdown { relation: &relation, projection: &projection, types: &types };
            conditions = planned
                .query
                .conditions
                .iter()
                .filter(|_| !demands.sees_every_row)
                .filter_map(|condition| pushdown.sql(condition))
                .collect();
            projection = planned.query.columns.iter().map(|&column| projection[column]).collect();
            schema = planned.schema.clone();
            stage = Some(Arc::new(planned));
        }
        if job.columns.is_empty() {
            refuse_hidden_columns(&relation, job.transform.as_ref())?;
        }
        demands.layout = context.hive.map(|load| load.layout(&schema)).transpose()?.or(demands.layout);
        let format = quoting::layout_to_follow(context, &target).await?.map_or(job.output.format.clone(), Format::Text);
        let output = Output { format, ..job.output.clone() };
        let shape = Arc::new(match &demands.layout {
            Some(layout) => layout.shape(&schema, &output, &context.zone)?,
            None => Shape::new(schema, &output, context.zone.clone(), table_name(&relation))?,
        });
        let fixed = shape.fixed_directory()?;
        context.registered().map_or(Ok(()), |load| load.check_partitions(context.engine, fixed.as_deref()))?;
        let request = split::Request { preferred: demands.split_by, rows: demands.rows, ..split_request(job, &shape) };
        let is_spread = request.is_spread && stage.as_ref().is_none_or(|stage| stage.query.is_row_wise);
        let splits = split::plan(database, &relation, &split::Request { is_spread, ..request }).await?;
        let types = types_of(&projection);
        let may_not_fit = |&column: &usize| {
            !matches!(relation.columns[column].data_type(), DataType::Utf8 | DataType::Binary | DataType::Float64)
                && !relation.columns[column].data_type().is_integer()
        };
        let names_rows =
            job.transform.is_none() && (projection.iter().any(may_not_fit) || types.iter().any(Option::is_some));
        let wanted = relation.primary_key.iter().copied().filter(|_| names_rows).chain(demands.columns.clone());
        let hidden: BTreeSet<_> = wanted.filter(|column| !projection.contains(column)).collect();
        projection.extend(&hidden);
        let feed = Arc::new(
            Feed::new(
                Scan::new(&relation, projection.clone(), conditions),
                &types,
                hidden.len(),
                relation.label(),
                tally.clone(),
            )
            .converting(Rules { exact, zone: context.zone.clone() }),
        );
        Ok(Self { demands, relation, projection, feed, stage, lookups, shape, tally, splits, target })
    }

    /// Reads these columns of the feed from all of `relation`, and writes nothing.
    pub async fn of_columns(
        &self,
        context: &Context<'_>,
        database: &mut dyn Database,
        relation: &Relation,
        columns: &[usize],
    ) -> Result<Self> {
        let projection: Vec<_> = columns.iter().map(|&column| self.projection[column]).collect();
        let mut relation = relation.clone();
        relation.columns.clone_from(&self.relation.columns);
        let relation = &relation;
        let scan = Scan::new(relation, projection.clone(), Vec::new());
        let mapped = |(&column, scanned): (&usize, &Arc<Field>)| {
            Some(self.feed.schema.field(column).data_type().clone())
                .filter(|data_type| data_type != scanned.data_type())
        };
        let types: Vec<_> = columns.iter().zip(scan.schema().fields()).map(mapped).collect();
        let tally = Arc::new(Tally::new(context.allowed_losses(), Vec::new()));
        let request = split::Request {
            strategy: split::Strategy::Auto,
            boundary_query: None,
            is_spread: false,
            ..split_request(context.job, &self.shape)
        };
        Ok(Self {
            demands: ReadRequest::default(),
            splits: split::plan(database, relation, &request).await?,
            feed: Arc::new(
                Feed::new(scan, &types, 0, relation.label(), tally.clone()).converting(self.feed.rules.clone()),
            ),
            relation: relation.clone(),
            projection,
            stage: None,
            lookups: Lookups::default(),
            shape: self.shape.clone(),
            tally,
            target: self.target.clone(),
        })
    }

    pub fn needs_all_rows(&self) -> bool {
        self.stage.as_ref().is_some_and(|stage| !stage.query.is_row_wise)
    }

    /// The transformed rows, as one stream for each writer.
    pub async fn streams(&self, pool: &Arc<Pool>) -> Result<Vec<Pieces>> {
        let streams = match self.needs_all_rows() {
            true => vec![pool.read_all(&self.feed, &self.splits.splits)],
            false => self.splits.splits.iter().map(|split| pool.read(self.feed.clone(), split.clone())).collect(),
        };
        let Some(stage) = self.stage.as_ref().filter(|_| !streams.is_empty()) else { return Ok(streams) };
        self.load_lookups(pool).await?;
        Ok(streams.into_iter().map(|pieces| stage.apply(pieces)).collect())
    }

    pub async fn load_lookups(&self, pool: &Arc<Pool>) -> Result<()> {
        match &self.stage {
            Some(stage) => self.lookups.load(stage, Some(pool)).await,
            None => Ok(()),
        }
    }

    /// Whether the connector vouches that all rows were read as of one moment.
    pub fn is_point_in_time(&self, context: &Context<'_>, pool: &Pool) -> bool {
        let is_one_statement = self.splits.splits.len() <= 1 && self.relations().count() == 1;
        let reaches_all = remote::cluster_for(context, self).is_none() || pool.readers.snapshot().is_some();
        (is_one_statement && pool.readers.statement_is_snapshot()) || (reaches_all && pool.readers.share_a_snapshot())
    }

    /// All that the readers will read.
    pub fn relations(&self) -> impl Iterator<Item = &Relation> {
        self.lookups.relations().chain([&self.relation])
    }
}

impl Context<'_> {
    /// The Hive table whose own directory the target is.
    pub fn registered(&self) -> Option<&hive::Load> {
        self.hive.filter(|load| load.route == hive::Route::Direct)
    }

    /// `manifest` lists the new files, and `earlier` the old ones.
    pub async fn publish(
        &self,
        publication: Publication,
        manifest: Manifest,
        earlier: Vec<manifest::File>,
    ) -> Result<Option<Replaced>> {
        match self.registered() {
            Some(load) => load.commit(self.engine, publication, manifest, earlier).await,
            None => publication.commit(manifest, earlier, self.job.output.success_marker).await,
        }
    }

    /// Those that the job names, and those that its other settings ask for.
    fn allowed_losses(&self) -> Vec<LossKind> {
        let job = self.job;
        let makes_null = job.on_unrepresentable == OnUnrepresentable::Null;
        // The URL's `zeroDateTimeBehavior` has the last word on zero dates, unless everything may become NULL.
        let replaces_zero_dates = match self.endpoint.zero_dates {
            Some(behaviour) => !matches!(behaviour, db::ZeroDates::Fail),
            None => job.on_unrepresentable == OnUnrepresentable::NullForZeroDates,
        };
        let mut allowed =
            [&job.allowed_losses[..], &[LossKind::HiveDelimitersChanged, LossKind::RoundedToFloat]].concat();
        allowed.extend(makes_null.then_some(LossKind::Unrepresentable));
        allowed.extend((makes_null || (replaces_zero_dates && !job.strict)).then_some(LossKind::ZeroDate));
        allowed
    }
}

pub fn table_name(relation: &Relation) -> Option<&str> {
    match &relation.origin {
        Origin::Table { name, .. } => Some(name),
        Origin::Query(_) => None,
    }
}

pub async fn describe(context: &Context<'_>, database: &mut dyn Database, source: &Source) -> Result<Relation> {
    let selection = match source.clone() {
        Source::Table { name, filter } => Selection::Table { name, filter },
        Source::Query(text) => Selection::Query(text),
    };
    let mut relation = database.describe(&selection, &reading(context)).await?;
    context.job.epoch_units.apply_to(&mut relation, context.job.is_of_whole_schema)?;
    Ok(relation)
}

pub fn reading(context: &Context<'_>) -> ReadOptions {
    let job = context.job;
    let as_text = job.column_types.iter().filter(|(_, column_type)| *column_type == ColumnType::String);
    let capabilities = job.output.format.capabilities();
    let has_no_lists = !capabilities.holds_lists
        || (capabilities.follows_types && job.output.types == Types::Sqoop)
        || context.hive.is_some_and(|load| load.asked.types == Types::Sqoop);
    ReadOptions {
        as_text: as_text.map(|(name, _)| name.clone()).collect(),
        as_mapped: job.column_types.iter().map(|(name, _)| name.clone()).collect(),
        as_bytes: Vec::new(),
        money_as_text: Vec::new(),
        non_finite: capabilities.holds_non_finite && job.transform.is_none() && context.hive.is_none(),
        is_of_whole_schema: job.is_of_whole_schema,
        arrays_as_text: has_no_lists && job.transform.is_none(),
    }
}

fn split_request(job: &Import, shape: &Shape) -> split::Request {
    // A table's size in the database is about its size as text, and several times its size compressed.
    let shrinkage = if shape.codec == crate::Codec::None { 1 } else { 4 };
    split::Request {
        strategy: match job.split_strategy {
            SplitStrategy::Auto => split::Strategy::Auto,
            SplitStrategy::Even { limit, allow_keyless } => split::Strategy::Even { limit, allow_keyless },
        },
        connections: job.connections.get(),
        split_by: job.split_by.clone(),
        boundary_query: job.boundary_query.clone(),
        preferred: None,
        rows: None,
        bytes_per_split: FILE_BYTES * shrinkage,
        is_resumable: job.resume,
        is_spread: !matches!(job.runner, Runner::Local),
        allows_moved_rows: job.allows(LossKind::MovedRows),
    }
}
