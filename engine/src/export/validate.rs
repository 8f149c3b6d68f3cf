//! `--validate` for exports: the source is read again, and the table is asked what it holds.

use std::sync::Arc;

use arrow::array::{Array, BooleanArray};
use futures::TryStreamExt;
use sqarrow_connectors::db::write::{Load, Writer};

use super::plan::{Context, Plan, Survey};
use super::rejects::Rejects;
use super::source::Reader;
use super::supply::Supply;
use crate::{Destination, Error, ExportMode, ExportReport, Result, Validated, Validation};

/// A validation of an export that is under way.
pub struct Check {
    validation: Validation,
    /// The rows that the table had before, if it is judged by its growth.
    rows_before: Option<u64>,
}

impl Check {
    pub async fn begin(context: &Context<'_>, admin: &mut Writer, plan: &Plan) -> Result<Option<Self>> {
        let Some(validation) = context.job.validation else { return Ok(None) };
        if matches!(context.job.mode, ExportMode::Upsert(_)) && !validation.whole_table && plan.load.search().is_none()
        {
            return Err(Error::new(
                format!(
                    "[[validate]] cannot check an upsert on {}, whose driver does not count its rows",
                    context.endpoint.dialect
                ),
                "remove it, and compare the table with the files afterwards with `sqarrow verify`",
            ));
        }
        let rows_before = match context.job.mode {
            _ if validation.whole_table => Some(0),
            ExportMode::Insert => Some(count_rows(admin, &plan.load).await?),
            _ => None,
        };
        Ok(Some(Self { validation, rows_before }))
    }

    /// For after the last commit.
    pub async fn compare(
        &self,
        context: &Context<'_>,
        admin: &mut Writer,
        supply: &Supply,
        destination: &Destination,
        report: &ExportReport,
    ) -> Result<Validated> {
        let (supply, rejects) = (supply.afresh().await?, Arc::new(Rejects::only_counted()));
        let survey = Survey::new(context, admin, &supply, destination, Some(&rejects)).await?;
        let plan = survey.into_plan(context, admin, destination).await?;
        let search = plan.load.search().filter(|_| self.rows_before.is_none());
        let (records, absent) = read_again(context, &plan, &rejects, search.as_ref()).await?;
        let earlier = if self.validation.whole_table { 0 } else { report.resumed_rows };
        let in_target = match self.rows_before {
            Some(before) => count_rows(admin, &plan.load).await?.saturating_sub(before),
            // A key that is there may have been there before, so the server must also have said that it wrote the row.
            None => (records - absent).saturating_sub(earlier).min(report.rows.saturating_sub(report.unmatched)),
        };
        Ok(self.validation.judge((records + rejects.count()).saturating_sub(earlier), in_target))
    }

    pub fn enforce(&self, found: &Validated) -> Result<()> {
        let likely = "look for bad or unmatched records, triggers, and other writers to the table or the files";
        self.validation.enforce(found, likely)
    }
}

/// Returns the good records, and how many of them have a key that the `search` does not find.
async fn read_again(
    context: &Context<'_>,
    plan: &Plan,
    rejects: &Arc<Rejects>,
    search: Option<&Load>,
) -> Result<(u64, u64)> {
    let reader = Arc::new(Reader {
        job: context.job.clone(),
        zone: context.zone.clone(),
        mapper: plan.mapper.clone(),
        filled: plan.filled.clone(),
        columns: plan.load.columns.clone(),
        ledger: Arc::default(),
        rejects: rejects.clone(),
        resume: None,
    });
    let mut searcher = match search {
        Some(search) => Some((search, Writer::connect(&context.endpoint, None).await?)),
        None => None,
    };
    let (mut records, mut absent) = (0, 0);
    for part in &plan.parts {
        let mut runs = reader.clone().read(part.clone());
        while let Some(rows) = runs.try_next().await? {
            records += rows.batch.num_rows() as u64;
            let Some((search, writer)) = &mut searcher else { continue };
            // A NULL key finds nothing, though its row may have been inserted.
            let has_key = |row| Some(search.key().iter().all(|&column| rows.batch.column(column).is_valid(row)));
            let keyed = arrow::compute::filter_record_batch(
                &rows.batch,
                &(0..rows.batch.num_rows()).map(has_key).collect::<BooleanArray>(),
            )?;
            writer.begin().await?;
            absent += writer
                .write(search, &keyed, 1)
                .await
                .map_err(|error| Error::from(error).during("[[validate]] cannot look for the keys"))?;
            writer.execute("ROLLBACK").await?;
        }
    }
    Ok((records, absent))
}

async fn count_rows(admin: &mut Writer, load: &Load) -> Result<u64> {
    let table = &load.destination;
    let counted = admin.execute(&format!("SELECT {} FROM {}", table.dialect.count("*"), table.sql)).await;
    // Ends the snapshot that MySQL has begun.
    admin.execute("ROLLBACK").await.ok();
    let counted = counted.map_err(|error| Error::from(error).during("[[validate]] cannot count the rows"))?;
    counted.scalar().ok_or_else(|| Error::internal("the database gave no count of the rows"))
}
