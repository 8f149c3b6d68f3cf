//! What an export tells the [reading of CSV](crate::dataset::csv) about its table.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use serde::{Deserialize, Serialize};
use sqarrow_connectors::db::metadata;
use sqarrow_connectors::db::write::{Destination, TargetColumn};

use super::supply::Supply;
use crate::dataset::csv::{Column, Findings, Inference, Kind, Target, header};
use crate::dataset::{Listed, SentFile};
use crate::lookup::Lookups;
use crate::transform::Stage;
use crate::values::fit::is_number;
use crate::{Engine, Error, Export, Result};

/// All the files of an export, of which a worker loads only some, and what they are known to show.
#[derive(Clone, Serialize, Deserialize)]
pub struct AllFiles<File> {
    files: Vec<File>,
    findings: Option<Findings>,
}

impl AllFiles<SentFile> {
    pub fn of(inference: &Inference) -> Self {
        Self {
            files: inference.files.iter().map(SentFile::of).collect(),
            findings: inference.findings_so_far().cloned(),
        }
    }

    pub fn receive(self, engine: &Engine) -> Result<AllFiles<Listed>> {
        let files = self.files.into_iter().map(|file| file.into_listed(engine)).collect::<Result<_>>()?;
        Ok(AllFiles { files, findings: self.findings })
    }
}

/// For files whose fields go straight to the table. `None` if nothing is to be worked out.
pub async fn for_table(job: &Export, supply: &Supply, table: Option<&Destination>) -> Result<Option<Arc<Inference>>> {
    let columns = filled(job, table).filter_map(|column| describe(job, column, &column.name)).collect();
    begin(job, supply, Target { columns, ..target(job, table) }, true).await
}

/// For the source of a transform, which sees the values as they stand.
pub async fn for_source(job: &Export, supply: &Supply, table: Option<&Destination>) -> Result<Option<Arc<Inference>>> {
    begin(job, supply, target(job, table), false).await
}

/// For the columns of a transform's result that are plain copies of fields. Only row by row are all its values the
/// files' own.
pub async fn for_result(
    job: &Export,
    supply: &Supply,
    table: Option<&Destination>,
    source: &Schema,
    stage: &Stage,
    lookups: &Lookups,
) -> Result<Option<Arc<Inference>>> {
    let target = target(job, table);
    let copy = |(result, origin): (&Arc<Field>, &Option<usize>)| {
        let known =
            source.field_with_name(result.name()).ok().and_then(|field| field.metadata().get(metadata::SOURCE_NAME));
        let name = &target.names[header::match_names(&[known.unwrap_or(result.name()).clone()], &target.names)[0]?];
        let field = source.fields().get((*origin)?).filter(|_| result.data_type() == &DataType::Utf8)?;
        describe(job, filled(job, table).find(|column| column.name == *name)?, field.name())
    };
    let columns: Vec<_> = stage
        .schema
        .fields()
        .iter()
        .zip(&stage.query.origins)
        .filter(|_| stage.query.is_row_wise)
        .filter_map(copy)
        .collect();
    let is_number = |column: &Column| matches!(column.kind, Kind::Number(_));
    if job.text.thousands_separator.is_some() && !columns.iter().any(is_number) {
        return Err(Error::new(
            "[[input-thousands-separator]] would have no effect, since the transform passes on no number as it is, row by row",
            "remove it, and take the separators out in the transform, as with replace(x, '.', '')",
        ));
    }
    let numbers = filled(job, table).filter_map(|column| describe(job, column, "")).filter(is_number);
    let computed =
        numbers.map(|number| number.name).filter(|name| columns.iter().all(|copy| copy.name != *name)).collect();
    let target = Target { computed, lookups_may_group: lookups.may_group_by_points().await?, ..target };
    let of_csv = begin(job, supply, Target { columns, ..target.clone() }, true).await?;
    Ok(of_csv.or_else(|| target.lookups_may_group.then(|| Inference::new(Vec::new(), job.text.clone(), target, None))))
}

/// The findings that a worker is sent are those `of_values`.
async fn begin(job: &Export, supply: &Supply, target: Target, of_values: bool) -> Result<Option<Arc<Inference>>> {
    let Supply::Files { listing, all_files, .. } = supply else { return Ok(None) };
    if !(job.text.csv && job.infer_csv) {
        return Ok(None);
    }
    let (files, findings) = match all_files {
        Some(all) => (all.files.clone(), all.findings.clone().filter(|_| of_values)),
        None => (listing.files.clone(), None),
    };
    let inference = Inference::new(files, job.text.clone(), target, findings);
    if of_values {
        inference.look_ahead().await?;
    }
    Ok(Some(inference))
}

fn target(job: &Export, table: Option<&Destination>) -> Target {
    Target {
        names: table.iter().flat_map(|table| table.column_names()).map(str::to_owned).collect(),
        columns: Vec::new(),
        computed: Vec::new(),
        lookups_may_group: false,
        has_flags: true,
        takes_all_fields: job.columns.is_empty() && job.transform.is_none(),
        may_skip_bad: job.rejects.is_some() || job.transform.is_some(),
    }
}

fn filled<'a>(job: &'a Export, table: Option<&'a Destination>) -> impl Iterator<Item = &'a TargetColumn> {
    table.into_iter().flat_map(move |table| {
        let chosen: Vec<_> = job.columns.iter().filter_map(|name| table.position(name).ok()).collect();
        let is_filled = move |(index, column): &(usize, &TargetColumn)| {
            !column.is_generated && (chosen.is_empty() || chosen.contains(index))
        };
        table.columns.iter().enumerate().filter(is_filled).map(|(_, column)| column)
    })
}

fn describe(job: &Export, column: &TargetColumn, field: &str) -> Option<Column> {
    let counts_time = job.epoch_units.default.or(job.epoch_units.named(&column.name)).is_some();
    let kind = match &column.data_type {
        DataType::Boolean => Kind::Boolean,
        _ if column.limits.takes_booleans => Kind::Boolean,
        DataType::Date32 | DataType::Timestamp(..) if !counts_time => Kind::Date,
        DataType::Time64(_) | DataType::Duration(_) => Kind::Time,
        DataType::Decimal128(_, scale) => Kind::Number(Some((*scale).into())),
        whole if whole.is_integer() => Kind::Number(Some(0)),
        _ if is_number(column) => Kind::Number(column.limits.decimal_places),
        _ => return None,
    };
    Some(Column { name: column.name.clone(), field: field.to_owned(), kind })
}
