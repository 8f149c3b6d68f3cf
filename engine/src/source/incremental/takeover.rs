//! Whether rows of version 1, which kept no record of its command, were made as this command makes them.
//!
//! The source's latest old rows are made again, and looked for in the target. They may have been updated since, so only a
//! column that is wholly unlike the target's counts, or one that differs in most rows whose time says they are unchanged.
//! A transform may change only a few rows, so with one, all old rows are compared too.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::TryStreamExt;
use sqarrow_connectors::db::check::Position;
use sqarrow_connectors::db::split::is_volatile;
use sqarrow_connectors::db::{Database, Origin, SqlText};
use sqarrow_formats::Losses;

use super::IncrementRun;
use super::audit::{Audit, Extras};
use super::plan::Planned;
use super::target::Target;
use crate::files::key_encoder::KeyEncoder;
use crate::source::database::read::Pool;
use crate::values::keys::Texts;
use crate::{Error, Fault, IncrementMode, Result};

const ROWS: u64 = 1000;
/// Rows that share a check value make a sample larger.
const MOST_ROWS: usize = 4 * ROWS as usize;
pub const CLOCKS: [&str; 6] = ["now", "today", "current_date", "current_time", "current_timestamp", "localtimestamp"];
pub const CHANCE: [&str; 3] = ["random", "rand", "uuid"];

/// A hash of each value, and none for NULL.
type Row = Vec<Option<i64>>;

#[derive(Default, Clone)]
struct Evidence {
    /// Those of the sample.
    values: HashSet<Option<i64>>,
    shares_a_value: bool,
    target_has_values: bool,
    /// Among rows that have their key and their time still.
    same: u64,
    other: u64,
}

impl Evidence {
    fn differs(&self) -> bool {
        let shares_null = !self.target_has_values && self.values.contains(&None);
        self.other > self.same || !(self.shares_a_value || shares_null)
    }
}

pub struct Takeover<'a> {
    pub run: &'a IncrementRun<'a>,
    pub target: &'a Target,
    pub planned: &'a Planned,
    pub pool: &'a Arc<Pool>,
}

impl Takeover<'_> {
    pub async fn check(&self, database: &mut dyn Database) -> Result<()> {
        let Self { run, target, planned, .. } = self;
        let last_run = target.last_run();
        let is_of_version_1 = match &planned.followed {
            Some(cursor) => cursor.lineage.is_none(),
            None => {
                last_run.is_some_and(|old| {
                    old.origin.is_none() && old.database == planned.draft.database && old.table == planned.draft.table
                }) && planned.draft.table.is_some()
                    && planned.plan.relation.filter.is_none()
            }
        };
        // An append whose source ends below the cursor has all its rows compared later.
        let is_compared_later = planned.is_overshot && !target.merges;
        let is_due = is_of_version_1
            && !is_compared_later
            && target.has_rows
            && target.is_readable()
            && !run.increment.trusts_cursor;
        let Some(top) = planned.report.previous_value.as_ref().filter(|_| is_due) else { return Ok(()) };
        match self.differing_column(database, &planned.check.parse(top)?).await {
            Ok(Some(name)) => Err(Error::new(
                format!(
                    "the rows of {} seem to have been imported by another command: this one gives other values in `{name}`",
                    target.label
                ),
                "run the command as it was, or add [[full-refresh]] to import all rows anew; if the source's rows have all \
                 been updated, add [[trust-cursor]] once",
            )),
            Err(error) if error.fault() != Fault::Data => Err(error),
            // Version 1 wrote some values that cannot be read back.
            Err(error) => {
                log::warn!("The target's old rows cannot be compared with what this command gives: {error}");
                Ok(())
            }
            Ok(None) => Ok(()),
        }
    }

    async fn differing_column(&self, database: &mut dyn Database, top: &Position) -> Result<Option<String>> {
        let Planned { plan, check, window, .. } = self.planned;
        let old_columns: Vec<_> = self
            .target
            .listing
            .manifest
            .iter()
            .flat_map(|old| old.columns.iter().chain(&old.partition_columns))
            .collect();
        let new = plan.shape.manifest();
        let is_as_it_was = |column: &usize| {
            let name = plan.shape.stored_name(*column);
            let is = new.columns.iter().chain(&new.partition_columns).find(|new| new.name == name);
            is.is_some_and(|is| old_columns.iter().any(|was| was.name == name && was.type_name == is.type_name))
        };
        let encoder = Arc::new(KeyEncoder {
            shape: plan.shape.clone(),
            columns: plan.stored_columns().filter(is_as_it_was).collect(),
        });
        if encoder.columns.is_empty() {
            return Ok(None);
        }
        let old = self.sample(database, &encoder, "1 = 1", top, true).await?;
        if old.is_empty() {
            return Ok(None);
        }
        // New rows show the values that the old ones had when they were taken.
        let fresh = match &window.greatest {
            Some(greatest) => self.sample(database, &encoder, &check.compare(">", top), greatest, false).await?,
            None => Vec::new(),
        };
        let mut evidence = vec![Evidence::default(); encoder.columns.len()];
        for (index, found) in evidence.iter_mut().enumerate() {
            found.values = old.iter().chain(&fresh).map(|row| row[index]).collect();
        }

        let has_times = self.run.increment.mode == IncrementMode::LastModified && !plan.relation.primary_key.is_empty();
        let key = plan.copies_of(&[&plan.relation.primary_key[..], &[check.position]].concat()).filter(|_| has_times);
        let place = |column: &usize| encoder.columns.iter().position(|stored| stored == column);
        let key: Option<Vec<_>> = key.and_then(|key| key.iter().map(place).collect());
        let key_of = |row: &Row| key.as_ref().map(|key| key.iter().map(|&index| row[index]).collect::<Row>());
        let by_key: HashMap<_, _> = old.iter().filter_map(|row| Some((key_of(row)?, row))).collect();
        let judged: Vec<_> =
            (0..evidence.len()).filter(|&index| !self.may_vary(encoder.columns[index], &evidence[index])).collect();
        for listed in self.target.listing.files.iter().rev() {
            let mut runs = encoder.of_file(listed);
            while let Some(texts) = runs.try_next().await? {
                for row in rows_of(&texts) {
                    let twin = key_of(&row).and_then(|key| by_key.get(&key));
                    for (index, (found, value)) in evidence.iter_mut().zip(&row).enumerate() {
                        found.target_has_values |= value.is_some();
                        found.shares_a_value |= value.is_some() && found.values.contains(value);
                        found.same += u64::from(twin.is_some_and(|twin| twin[index] == *value && value.is_some()));
                        found.other += u64::from(twin.is_some_and(|twin| twin[index] != *value));
                    }
                }
            }
            if judged.iter().all(|&index| !evidence[index].differs()) {
                break;
            }
        }
        // The sampled rows may be those that were taken away.
        let has_sampled_rows = self.target.listing.rows_gone() == 0 || evidence.iter().any(|found| found.same > 0);
        let differing = judged.iter().copied().find(|&index| has_sampled_rows && evidence[index].differs());
        if let Some(index) = differing {
            return Ok(Some(encoder.name(index).to_owned()));
        }
        self.new_transform(&judged.iter().map(|&index| encoder.columns[index]).collect::<Vec<_>>(), top).await
    }

    /// The columns in doubt, if the target has more of the old rows as the source gives them than as the transform does.
    async fn new_transform(&self, steady: &[usize], top: &Position) -> Result<Option<String>> {
        let Planned { plan, check, key, .. } = self.planned;
        let (mut columns, computed): (Vec<usize>, Vec<usize>) =
            steady.iter().partition(|&&column| plan.origin(column).is_some());
        let keys = [
            key.as_ref().map(|key| key.columns.clone()),
            plan.copies_of(&plan.relation.primary_key),
            plan.copies_of(&[check.position]),
        ];
        let has_key = keys.iter().flatten().any(|key| key.iter().all(|part| columns.contains(part)));
        if plan.stage.is_none() || !has_key {
            return Ok(None);
        }
        let (mut raw, mut made) = (plan.origins(&columns), columns.clone());
        let mut names = Vec::new();
        for column in computed {
            let field = plan.shape.input.field(column);
            let namesake = plan.feed.schema.column_with_name(field.name());
            // An appended row may have been updated, so only the source's own value shows that no transform made it.
            if self.run.increment.mode == IncrementMode::Append {
                let Some((at, _)) = namesake.filter(|(_, old)| old.data_type() == field.data_type()) else { continue };
                raw.push(at);
                columns.push(column);
            }
            made.push(column);
            names.push(field.name().as_str());
        }
        if names.is_empty() {
            return Ok(None);
        }
        let mut relation = plan.relation.clone();
        let operator = if self.run.increment.mode == IncrementMode::Append { "<=" } else { "<" };
        relation.restriction = Some(format!("NOT {} AND {}", check.unordered(), check.compare(operator, top)));
        let (context, files) = (self.run.context, &self.target.listing.files);
        let audit = Audit { context, plan, pool: self.pool, relation: &relation, files };
        let as_made = audit.run(&made).await?.present();
        let as_given = audit.run_with(&columns, Extras { raw: Some(raw), ..Extras::default() }).await?.present();
        Ok((as_given > as_made).then(|| names.join("` or `")))
    }

    /// Whether the column may show when its row was taken, or a random value.
    fn may_vary(&self, column: usize, found: &Evidence) -> bool {
        let plan = &self.planned.plan;
        let is_like_a_clock = found.values.len() == 1 || plan.shape.input.field(column).data_type().is_temporal();
        match (plan.origin(column), &self.run.context.run.job.transform) {
            (None, Some(transform)) => {
                let sql = SqlText::new(&transform.sql, None);
                sql.has_any(&CHANCE) || (is_like_a_clock && sql.has_any(&CLOCKS))
            }
            _ => match &plan.relation.origin {
                Origin::Table { is_view, .. } => *is_view && is_like_a_clock,
                Origin::Query(sql) => is_volatile(sql),
            },
        }
    }

    /// The first or the last rows up to `top` among those that meet `condition`, as this command makes them.
    async fn sample(
        &self,
        database: &mut dyn Database,
        encoder: &KeyEncoder,
        condition: &str,
        top: &Position,
        is_last: bool,
    ) -> Result<Vec<Row>> {
        let Planned { plan, check, .. } = self.planned;
        let mut relation = plan.relation.clone();
        relation.restriction = Some(condition.to_owned());
        // Without its key, it is sampled in the order of the check column.
        let mut keyless = relation.clone();
        keyless.primary_key.clear();
        let sql = check.sample_sql(&keyless, &[relation.dialect.quote(&check.name)], top, is_last, ROWS);
        let rows = database.answer(&sql).await?.rows;
        let end = rows.get(ROWS as usize - 1).and_then(|row| check.parse(&row.text(0)).ok());
        let near = end.map_or("1 = 1".to_owned(), |end| check.compare(if is_last { ">=" } else { "<=" }, &end));
        let ordered = format!("NOT {} AND {}", check.unordered(), check.compare("<=", top));
        relation.restriction = Some(format!("{condition} AND {ordered} AND {near}"));

        let audit = Audit { context: self.run.context, plan, pool: self.pool, relation: &relation, files: &[] };
        let (mut batches, positions) = audit.source(&encoder.columns, None).await?;
        let mut sample = Vec::new();
        while let Some(batch) = batches.try_next().await? {
            if sample.len() < MOST_ROWS {
                let texts = encoder.of_source(batch.rows.project(&positions)?.columns(), &mut Losses::default())?;
                sample.extend(rows_of(&texts).take(MOST_ROWS));
            }
        }
        Ok(sample)
    }
}

fn rows_of(texts: &Texts) -> impl Iterator<Item = Row> {
    let value = |column, row| texts.get(column, row).map(|_| texts.hash([column], row)[0]);
    (0..texts.rows).map(move |row| (0..texts.columns.len()).map(|column| value(column, row)).collect())
}
