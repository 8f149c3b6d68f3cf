//! Reading the splits of a table or a query.

use std::sync::Arc;

use arrow::datatypes::FieldRef;
use async_trait::async_trait;
use futures::{StreamExt, stream};
use serde::Deserialize;
use sqarrow_connectors::db::{self, Relation, split};

use super::read::{Feed, RowFilter};
use super::session::Claim;
use super::table::TableOrder;
use super::{Narrowing, Table, lineage, table_name};
use crate::files::rewrite::Rewrite;
use crate::job::zone_name;
use crate::pipeline::{
    Attempt, BatchStream, Explanation, Order, Provenance, Scan, ScanPlan, ScanRequest, ScanState, Split,
};
use crate::state::Origin;
use crate::state::fingerprint::Fingerprint;
use crate::transform::Stage;
use crate::values::losses::LossCounter;
use crate::{Error, OnUnrepresentable, RanOn, Report, Result, SourceSpec, Transform};

const SPLITS_SHOWN: usize = 16;

pub struct TableScan {
    pub table: Arc<Table>,
    pub relation: Relation,
    /// The relation's columns that are read: the feed's, then the hidden ones.
    pub projection: Vec<usize>,
    pub feed: Feed,
    pub stage: Option<Arc<Stage>>,
    pub losses: Arc<LossCounter>,
    splits: Vec<split::Split>,
    narrowing: Narrowing,
    plan: ScanPlan,
    _claim: Arc<Claim>,
}

impl TableScan {
    pub(super) fn new(
        table: &Arc<Table>,
        request: &ScanRequest,
        narrowing: Narrowing,
        claim: Arc<Claim>,
        projection: Vec<usize>,
        feed: Feed,
        splits: split::Plan,
    ) -> Result<Self> {
        let (context, relation) = (&table.context, claim.relation.clone());
        let split = |(index, split): (usize, &split::Split)| {
            let name = format!("{}, split {}", relation.label(), index + 1);
            Ok(Split { key: serde_json::to_value(split).map_err(Error::internal)?, name, bytes: 0 })
        };
        let plan = ScanPlan {
            splits: splits.splits.iter().enumerate().map(split).collect::<Result<_>>()?,
            method: splits.method,
            rows: splits.rows,
            is_throttled: true,
            provenance: Provenance {
                place: context.endpoint.to_string(),
                scope: table.scope.clone(),
                table: table_name(&relation).map(str::to_owned),
                origin: Some(Origin::of(&context.endpoint, &relation)),
                endpoint: Some(context.endpoint.clone()),
                lineage: Some(lineage::of(table, &feed.schema)),
                cursor: None,
            },
            ..ScanPlan::default()
        };
        let (table, stage, losses) = (table.clone(), request.stage.clone(), request.losses.clone());
        Ok(Self {
            table,
            relation,
            projection,
            feed,
            stage,
            losses,
            splits: splits.splits,
            narrowing,
            plan,
            _claim: claim,
        })
    }

    /// The rows of a split that `filter` keeps.
    pub fn read_through(&self, split: &Split, attempt: &Attempt, filter: Option<RowFilter>) -> BatchStream {
        let read = || {
            let pool = self.table.context.connection.pool()?;
            // What broke one connection has likely broken those that wait.
            if attempt.is_retry {
                pool.close_idle();
            }
            let split = split::Split::deserialize(&split.key).map_err(Error::internal)?;
            Ok(pool.read(Arc::new(self.feed.afresh(attempt.losses.clone(), filter)), split))
        };
        read().unwrap_or_else(|error| stream::iter([Err(error)]).boxed())
    }

    /// A feed of these columns of the scan's own, from the rows of `relation`. Its losses are not counted.
    pub fn feed_of(&self, relation: &Relation, columns: &[usize]) -> Arc<Feed> {
        let mut relation = relation.clone();
        relation.columns.clone_from(&self.relation.columns);
        let scan =
            db::Scan::new(&relation, columns.iter().map(|&column| self.projection[column]).collect(), Vec::new());
        let mapped = |(&column, scanned): (&usize, &FieldRef)| {
            Some(self.feed.schema.field(column).data_type().clone()).filter(|mapped| mapped != scanned.data_type())
        };
        let types: Vec<_> = columns.iter().zip(scan.schema().fields()).map(mapped).collect();
        let feed = Feed::new(scan, &types, 0, relation.label(), Arc::new(self.losses.afresh()));
        Arc::new(feed.converting(self.feed.rules.clone()))
    }

    pub(super) fn outline(&self) -> String {
        let columns = self.projection.iter().map(|&column| &self.relation.columns[column]);
        format!(
            "({})",
            columns.map(|column| format!("{} {}", column.name, column.sql_type)).collect::<Vec<_>>().join(", ")
        )
    }

    /// The zone in which the user's SQL chooses and computes rows, if there is any and that is not the job's own.
    async fn session_zone(&self) -> Result<Option<String>> {
        let (relation, context) = (&self.relation, &self.table.context);
        if relation.filter.is_none() && matches!(relation.origin, db::Origin::Table { is_view: false, .. }) {
            return Ok(None);
        }
        let name = context.connection.zone_name(context.connection.database().await?.0.as_mut()).await?;
        let name = if ["Etc/UTC", "GMT", "+00:00"].contains(&name.as_str()) { "UTC".to_owned() } else { name };
        Ok(Some(name).filter(|name| *name != zone_name(&context.run.zone)))
    }
}

#[async_trait]
impl Scan for TableScan {
    fn plan(&self) -> &ScanPlan {
        &self.plan
    }

    async fn start(&self, place: RanOn) -> Result<ScanState> {
        let context = &self.table.context;
        let readers = &context.connection.open(place).await?.readers;
        let reads_tables = context.run.job.transform.as_ref().is_some_and(Transform::reads_tables);
        let is_one_statement = self.splits.len() <= 1 && !reads_tables;
        let reaches_all = place == RanOn::Local || readers.snapshot().is_some();
        Ok(ScanState {
            is_point_in_time: (is_one_statement && readers.statement_is_snapshot())
                || (reaches_all && readers.share_a_snapshot()),
            reads_back: false,
        })
    }

    fn is_repeatable(&self) -> bool {
        self.table.context.connection.pool().is_ok_and(|pool| pool.readers.are_replaceable())
    }

    fn read(self: Arc<Self>, split: &Split, attempt: &Attempt) -> BatchStream {
        self.read_through(split, attempt, None)
    }

    async fn count(&self) -> Result<u64> {
        self.table.context.connection.pool()?.count(&self.feed.scan).await
    }

    async fn fingerprint(&self, fingerprint: &mut Fingerprint) -> Result<()> {
        let (context, relation) = (&self.table.context, &self.relation);
        let (job, endpoint) = (&context.job, &context.endpoint);
        fingerprint.add("the database", endpoint);
        fingerprint.add("the source", relation.label());
        fingerprint.add("[[where]]", relation.filter.as_deref().unwrap_or_default());
        let schemas: Vec<_> = endpoint.schema.iter().chain(&endpoint.search_path).cloned().collect();
        fingerprint.add("the schema", schemas.join(" "));
        for column in self.projection.iter().map(|&column| &relation.columns[column]) {
            fingerprint.add(format!("the source's column `{}`", column.name), &column.sql_type);
        }
        let key: Vec<_> = relation.primary_key.iter().map(|&column| relation.columns[column].name.as_str()).collect();
        fingerprint.add("the primary key", key.join(", "));
        fingerprint.add("[[boundary-query]]", job.boundary_query.as_deref().unwrap_or_default());
        fingerprint.add_json("[[epoch-unit]]", &Some(&job.epoch_units).filter(|units| !units.is_empty()));
        fingerprint.add_flag("[[on-unrepresentable]] null", job.on_unrepresentable == OnUnrepresentable::Null);
        let zone = self.session_zone().await?;
        fingerprint.add("the session's zone, if not that of [[time-zone]],", zone.unwrap_or_default());
        Ok(())
    }

    async fn finish(&self, report: &mut Report) -> Result<Option<Rewrite>> {
        let read = self.projection.iter().take(self.feed.schema.fields().len());
        let columns = read.map(|&column| &self.relation.columns[column]).filter(|_| self.relation.has_large_objects);
        report.large_objects = columns.filter(|column| column.is_oid()).map(|column| column.name.clone()).collect();
        Ok(None)
    }

    async fn hand_over(&self, order: &mut Order) -> Result<()> {
        let context = &self.table.context;
        if let SourceSpec::Database(job) = &mut order.transfer.source {
            job.database = job.database.for_workers(&context.endpoint);
        }
        let readers = &context.connection.pool()?.readers;
        order.handover.put(&TableOrder {
            options: context.options.clone(),
            money_as_text: self.table.money_as_text.clone(),
            // Nothing is to be split again.
            narrowing: Narrowing { rows: Some(0), ..self.narrowing.clone() },
            snapshot: readers.snapshot(),
            server: readers.server(),
            outline: self.outline(),
        })
    }

    fn explain(&self) -> Explanation {
        let sql = |split| self.feed.scan.sql(split).replace("\n)", ")");
        Explanation {
            source: format!("{} in {}", self.relation.label(), self.table.context.endpoint),
            splits: self.splits.iter().take(SPLITS_SHOWN).map(sql).collect(),
            notes: Vec::new(),
        }
    }
}
