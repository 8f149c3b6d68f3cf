//! Planning the reading of one table or query: its columns, their types, and its splits.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};
use sqarrow_connectors::db::{self, Endpoint, Origin, ReadOptions, Relation, Selection, split};
use sqarrow_formats::mapped::Rules;

use super::column_types::{self, ColumnTypes};
use super::pushdown::Pushdown;
use super::read::{Feed, mapped_schema};
use super::session::Claim;
use super::{Connection, TableScan, columns};
use crate::pipeline::{Run, ScanRequest, SinkInfo, SourceInfo};
use crate::state::Definition;
use crate::{DatabaseSourceSpec, Error, LossKind, OnUnrepresentable, Result, SplitStrategy};

const FILE_BYTES: u64 = 256 << 20;

/// What a table is planned with.
pub struct Context {
    pub run: Run,
    pub job: Arc<DatabaseSourceSpec>,
    pub endpoint: Endpoint,
    pub connection: Arc<Connection>,
    pub target: SinkInfo,
    pub options: ReadOptions,
}

pub struct Table {
    pub context: Arc<Context>,
    /// As the catalog has it.
    pub whole: Relation,
    /// With its columns in the forms in which they are read.
    pub(super) relation: Relation,
    /// The relation's columns that the source offers.
    columns: Vec<usize>,
    types: ColumnTypes,
    /// The columns of `money` that the target has as text.
    pub(super) money_as_text: Vec<String>,
    /// See [`db::check::scope`]. It is asked only for a target that records it.
    pub(super) scope: String,
}

/// What an increment asks of a scan.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Narrowing {
    /// SQL that the rows must satisfy.
    pub restriction: Option<String>,
    /// Columns to read even if they are not written.
    pub columns: Vec<usize>,
    /// The database must not apply the transform's filters.
    pub sees_every_row: bool,
    pub rows: Option<u64>,
    /// The column to split by, unless the user names one.
    pub split_by: Option<usize>,
}

/// What a worker needs to read the same rows in the same forms.
#[derive(Serialize, Deserialize)]
pub struct TableOrder {
    pub options: ReadOptions,
    pub money_as_text: Vec<String>,
    pub narrowing: Narrowing,
    pub snapshot: Option<String>,
    pub server: Option<String>,
    /// The columns that are read, with their types.
    pub outline: String,
}

impl Table {
    pub(super) async fn describe(mut context: Context, known: Option<Relation>) -> Result<(Self, SourceInfo)> {
        let order = context.run.handed::<TableOrder>()?;
        order.iter().for_each(|order| context.options.clone_from(&order.options));
        let context = Arc::new(context);
        let (job, mut database) = (&context.job, context.connection.database().await?);
        let selection = match job.rows.clone() {
            crate::Source::Table { name, filter } => Selection::Table { name, filter },
            crate::Source::Query(text) => Selection::Query(text),
        };
        let mut whole = match known {
            Some(relation) => relation,
            None => database.0.describe(&selection, &context.options).await?,
        };
        job.epoch_units.apply_to(&mut whole, job.is_of_whole_schema)?;
        let money_as_text = match order {
            Some(order) => order.money_as_text,
            None => column_types::money_as_text(&context, &whole).await,
        };
        let mut relation = whole.clone();
        let types = ColumnTypes::of(&context, database.0.as_mut(), &mut relation, &money_as_text).await?;
        // It may have been described anew.
        job.epoch_units.apply_to(&mut relation, job.is_of_whole_schema)?;
        let columns = columns::choose(&context, &mut relation).await?;
        if job.columns.is_empty() {
            columns::refuse_hidden(&relation, context.run.job.transform.as_ref())?;
        }

        let allowed_losses = context.allowed_losses();
        let is_copied = context.target.table.as_ref().is_some_and(|table| table.existing.is_none());
        let is_recorded = context.target.files.as_ref().is_some_and(|files| files.table.is_none());
        let required = match (is_copied || is_recorded) && allowed_losses.is_empty() {
            true => db::definition::not_null_columns(database.0.as_mut(), &relation).await?,
            false => Vec::new(),
        };
        let scope = match context.target.files {
            Some(_) => db::check::scope_if_known(database.0.as_mut(), &context.endpoint, &whole).await?,
            None => String::new(),
        };
        drop(database);
        let table = Self { context, whole, relation, columns, types, money_as_text, scope };
        let (relation, columns) = (&table.relation, &table.columns);
        let names = |columns: &[usize]| columns.iter().map(|&column| relation.columns[column].name.clone()).collect();
        let scan = db::Scan::new(relation, columns.clone(), Vec::new());
        let dialect = relation.declaring_dialect();
        let read = columns.iter().map(|&column| &relation.columns[column]);
        let declared = read.filter(|column| dialect.is_some() && !table.types.mapped.contains(&column.name));
        let definition = Definition {
            dialect: dialect.map(|dialect| dialect.to_string()),
            types: declared.map(|column| (column.name.clone(), column.sql_type.clone())).collect(),
            not_null: required.iter().map(|&column| relation.columns[column].name.clone()).collect(),
        };
        let info = SourceInfo {
            schema: Arc::new(mapped_schema(scan.schema(), &table.types_of(columns))),
            name: table_name(relation).map(str::to_owned),
            key: names(&relation.primary_key),
            definition,
            allowed_losses,
        };
        Ok((table, info))
    }

    fn types_of(&self, columns: &[usize]) -> Vec<Option<DataType>> {
        columns.iter().map(|&column| self.types.converted[column].clone()).collect()
    }

    pub async fn scan(
        self: &Arc<Self>,
        database: &mut dyn db::Database,
        request: &ScanRequest,
        narrowing: Narrowing,
    ) -> Result<TableScan> {
        let (context, order) = (&self.context, self.context.run.handed::<TableOrder>()?);
        let narrowing = order.as_ref().map_or(narrowing, |order| order.narrowing.clone());
        let mut relation = self.relation.clone();
        relation.restriction.clone_from(&narrowing.restriction);
        request.losses.note_row_security(&relation);
        let pushdown = Pushdown { relation: &relation, projection: &self.columns, types: &self.types.converted };
        let conditions = request.stage.iter().filter(|_| !narrowing.sees_every_row);
        let conditions =
            conditions.flat_map(|stage| &stage.query.conditions).filter_map(|condition| pushdown.sql(condition));
        let conditions = conditions.collect();

        let wanted = split::Request {
            preferred: narrowing.split_by,
            rows: narrowing.rows,
            is_spread: request.is_spread,
            ..context.split_request()
        };
        let splits = split::plan(database, &relation, &wanted).await?;
        let mut projection: Vec<_> = request.columns.iter().map(|&column| self.columns[column]).collect();
        let types = self.types_of(&projection);
        let may_not_fit = |&column: &usize| {
            let data_type = relation.columns[column].data_type();
            !matches!(data_type, DataType::Utf8 | DataType::Binary | DataType::Float64) && !data_type.is_integer()
        };
        let names_rows =
            request.stage.is_none() && (projection.iter().any(may_not_fit) || types.iter().any(Option::is_some));
        let wanted = relation.primary_key.iter().copied().filter(|_| names_rows).chain(narrowing.columns.clone());
        let hidden: BTreeSet<_> = wanted.filter(|column| !projection.contains(column)).collect();
        projection.extend(&hidden);
        let scan = db::Scan::new(&relation, projection.clone(), conditions);
        let feed = Feed::new(scan, &types, hidden.len(), relation.label(), request.losses.clone())
            .converting(Rules { exact: self.types.exact.clone(), zone: context.run.zone.clone() });

        let scan =
            TableScan::new(self, request, narrowing, context.claim(relation, &splits), projection, feed, splits)?;
        match order.filter(|order| order.outline != scan.outline()) {
            Some(TableOrder { outline, .. }) => Err(Error::transient(
                format!("{} was planned with {outline}, and a worker finds {}", self.whole.label(), scan.outline()),
                "if the table was altered meanwhile, run the job again",
            )),
            None => Ok(scan),
        }
    }
}

impl Context {
    pub fn claim(&self, relation: Relation, splits: &split::Plan) -> Arc<Claim> {
        self.connection.claim(Claim {
            relation,
            splits: Some(splits.splits.len()),
            needs_snapshot: splits.needs_snapshot,
        })
    }

    pub fn split_request(&self) -> split::Request {
        let (job, run) = (&self.job, &self.run);
        // A table's size in the database is about its size as text, and several times its size compressed.
        let shrinkage = if self.target.compresses { 4 } else { 1 };
        split::Request {
            strategy: match job.split_strategy {
                SplitStrategy::Auto => split::Strategy::Auto,
                SplitStrategy::Even { limit, allow_keyless } => split::Strategy::Even { limit, allow_keyless },
            },
            connections: run.connections(),
            split_by: job.split_by.clone(),
            boundary_query: job.boundary_query.clone(),
            preferred: None,
            rows: None,
            bytes_per_split: FILE_BYTES * shrinkage,
            is_resumable: run.job.options.resume && run.handover.is_none(),
            is_spread: false,
            allows_moved_rows: run.job.allows(LossKind::MovedRows),
        }
    }

    /// The losses that the source's settings ask for.
    fn allowed_losses(&self) -> Vec<LossKind> {
        let makes_null = self.job.on_unrepresentable == OnUnrepresentable::Null;
        // The URL's `zeroDateTimeBehavior` has the last word on zero dates, unless everything may become NULL.
        let replaces_zero_dates = match self.endpoint.zero_dates {
            Some(behaviour) => !matches!(behaviour, db::ZeroDates::Fail),
            None => self.job.on_unrepresentable == OnUnrepresentable::NullForZeroDates,
        };
        let zero_dates = makes_null || (replaces_zero_dates && !self.run.job.options.strict);
        makes_null
            .then_some(LossKind::Unrepresentable)
            .into_iter()
            .chain(zero_dates.then_some(LossKind::ZeroDate))
            .collect()
    }
}

pub fn table_name(relation: &Relation) -> Option<&str> {
    match &relation.origin {
        Origin::Table { name, .. } => Some(name),
        Origin::Query(_) => None,
    }
}
