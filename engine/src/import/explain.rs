//! A plan as text, for `--dry-run`.

use sqarrow_connectors::db::metadata;

use super::plan::{Context, Plan};
use super::remote;
use crate::values::type_names;

const SPLITS_SHOWN: usize = 16;

/// The source, the columns and the splits.
pub fn explain_reading(context: &Context<'_>, plan: &Plan) -> String {
    let (shape, splits) = (&plan.shape, &plan.splits.splits);
    let mut lines = vec![format!("Source: {} in {}", plan.relation.label(), context.endpoint)];
    if let Some(stage) = &plan.stage {
        lines.push("Columns read:".to_owned());
        lines.extend(plan.feed.schema.fields().iter().map(|field| {
            let sql_type = field.metadata().get(metadata::SQL_TYPE).map_or("", String::as_str);
            format!("  {}: {sql_type} -> {}", field.name(), type_names::name(field.data_type()))
        }));
        let mode = if stage.query.is_row_wise { "row-wise, so it streams split by split" } else { "needs all rows" };
        lines.push(format!("Transform: {mode}"));
        lines.extend(stage.query.explain().lines().map(|line| format!("  {line}")));
    }
    lines.push("Columns written:".to_owned());
    for (positions, place) in [(&shape.in_files, ""), (&shape.in_paths, ", as a partition")] {
        lines.extend(shape.columns(positions).into_iter().map(|column| {
            let renamed =
                if column.name == column.source_name { String::new() } else { format!(", as {}", column.name) };
            let from = column.sql_type.map(|sql_type| format!("{sql_type} -> ")).unwrap_or_default();
            format!("  {}: {from}{}{renamed}{place}", column.source_name, column.type_name)
        }));
    }
    lines.push(format!("Splits: {} ({})", splits.len(), plan.splits.method));
    lines.extend(
        splits.iter().take(SPLITS_SHOWN).map(|split| format!("  {}", plan.feed.scan.sql(split).replace("\n)", ")"))),
    );
    if splits.len() > SPLITS_SHOWN {
        lines.push(format!("  and {} more", splits.len() - SPLITS_SHOWN));
    }
    lines.join("\n") + "\n"
}

pub fn explain(context: &Context<'_>, plan: &Plan, target_exists: bool) -> String {
    let shape = &plan.shape;
    let action = match shape.output.if_exists {
        _ if !target_exists => "created",
        _ if context.job.increment.is_some() => "added to",
        crate::IfExists::Append => "added to",
        crate::IfExists::ReplacePartitions => "replaced in the partitions that are written",
        _ => "replaced",
    };
    let (reading, format) = (explain_reading(context, plan), shape.output.format.name());
    let runner = context.job.runner.explain(remote::obstacle(plan), remote::workers(context, plan));
    format!(
        "{reading}Target: {}, to be {action}
Format: {format}, codec {}
{runner}",
        plan.target, shape.codec
    )
}
