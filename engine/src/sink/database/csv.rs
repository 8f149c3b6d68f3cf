//! What an export tells the [reading of CSV](crate::files::read::csv) about its table.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use sqarrow_connectors::db::fit::is_number;
use sqarrow_connectors::db::metadata;
use sqarrow_connectors::db::write::{self, Destination, TargetColumn};

use super::Context;
use super::workers::TaskOrder;
use crate::files::read::csv::{Column, Inference, Kind, Target, header};
use crate::pipeline::Input;
use crate::transform::Stage;
use crate::{DatabaseSinkSpec, Error, Result};

/// What works out how the input's values are written. `None` if nothing is to be worked out.
pub async fn inference(
    context: &Context,
    input: &Input,
    table: Option<&Destination>,
) -> Result<Option<Arc<Inference>>> {
    let (job, text) = (&context.job, &input.scan.plan().text);
    let target = match &input.stage {
        Some(stage) => of_result(context, input, stage, table)?,
        None if !text.has_records => return Ok(None),
        None => {
            let columns = filled(job, table).filter_map(|column| describe(job, column, &column.name)).collect();
            Target { columns, ..target(context, table) }
        }
    };
    let Some(files) = text.csv_files.clone() else {
        let target = Target { columns: Vec::new(), ..target };
        return Ok(target.lookups_may_group.then(|| Inference::new(Vec::new(), text.settings.clone(), target, None)));
    };
    let findings = context.run.handed::<TaskOrder>()?.and_then(|order| order.findings);
    let inference = Inference::new(files, text.settings.clone(), target, findings);
    inference.look_ahead().await.map(|()| Some(inference))
}

/// For the columns of a transform's result that are plain copies of fields. Only row by row are all its values the
/// files' own, but bytes that were left as strings would be stored as their notation's text.
fn of_result(context: &Context, input: &Input, stage: &Stage, table: Option<&Destination>) -> Result<Target> {
    let (job, source, target) = (&context.job, &input.source.schema, target(context, table));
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
        .zip(&stage.query.sole_origins)
        .filter_map(copy)
        .filter(|column| stage.query.is_row_wise || column.kind == Kind::Bytes)
        .collect();
    let is_number = |column: &Column| matches!(column.kind, Kind::Number(_));
    if input.scan.plan().text.settings.thousands_separator.is_some() && !columns.iter().any(is_number) {
        return Err(Error::new(
            "[[input-thousands-separator]] would have no effect, since the transform passes on no number as it is, row by row",
            "remove it, and take the separators out in the transform, as with replace(x, '.', '')",
        ));
    }
    let numbers = filled(job, table).filter_map(|column| describe(job, column, "")).filter(is_number);
    let computed =
        numbers.map(|number| number.name).filter(|name| columns.iter().all(|copy| copy.name != *name)).collect();
    Ok(Target { columns, computed, lookups_may_group: stage.lookups_may_group, ..target })
}

/// What the table says of any reading of CSV for it.
pub fn target(context: &Context, table: Option<&Destination>) -> Target {
    let (job, is_transformed) = (&context.job, context.run.job.transform.is_some());
    Target {
        names: table.iter().flat_map(|table| table.column_names()).map(str::to_owned).collect(),
        not_null: filled(job, table).filter(|column| column.is_not_null).map(|column| column.name.clone()).collect(),
        identities: table.map(Destination::identities).unwrap_or_default(),
        columns: Vec::new(),
        computed: Vec::new(),
        lookups_may_group: false,
        has_flags: true,
        takes_all_fields: job.columns.is_empty() && !is_transformed,
        may_skip_bad: job.rejects.is_some() || is_transformed,
    }
}

fn filled<'a>(job: &'a DatabaseSinkSpec, table: Option<&'a Destination>) -> impl Iterator<Item = &'a TargetColumn> {
    table.into_iter().flat_map(move |table| {
        let chosen: Vec<_> = job.columns.iter().filter_map(|name| table.position(name).ok()).collect();
        let is_filled = move |(index, column): &(usize, &TargetColumn)| {
            !column.is_generated && (chosen.is_empty() || chosen.contains(index))
        };
        table.columns.iter().enumerate().filter(is_filled).map(|(_, column)| column)
    })
}

fn describe(job: &DatabaseSinkSpec, column: &TargetColumn, field: &str) -> Option<Column> {
    let counts_time = job.epoch_units.default.or(job.epoch_units.named(&column.name)).is_some();
    let kind = match &column.data_type {
        DataType::Boolean => Kind::Boolean,
        _ if column.limits.takes_booleans => Kind::Boolean,
        DataType::Date32 | DataType::Timestamp(..) if !counts_time => Kind::Date,
        DataType::Time64(_) | DataType::Duration(_) => Kind::Time,
        DataType::Binary if !matches!(column.kind, write::Kind::Vector { .. }) => Kind::Bytes,
        DataType::Decimal128(_, scale) => Kind::Number(Some((*scale).into())),
        whole if whole.is_integer() => Kind::Number(Some(0)),
        _ if is_number(column) => Kind::Number(column.limits.decimal_places),
        _ => return None,
    };
    Some(Column { name: column.name.clone(), field: field.to_owned(), kind })
}
