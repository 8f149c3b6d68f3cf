//! A plan as text, for a dry run.

use sqarrow_connectors::db::metadata;
use sqarrow_formats::type_names;

use super::{Explanation, Input, LoadPlan};

pub fn plan(input: &Input, load: &LoadPlan) -> String {
    let plan = input.scan.plan();
    let Explanation { source, splits, notes } = input.scan.explain();
    let mut lines = vec![format!("Source: {source}")];
    if let Some(stage) = &input.stage {
        lines.push("Columns read:".to_owned());
        lines.extend(stage.query.columns.iter().map(|&column| {
            let field = input.source.schema.field(column);
            let declared = field.metadata().get(metadata::SQL_TYPE).map(|name| format!("{name} -> "));
            format!("  {}: {}{}", field.name(), declared.unwrap_or_default(), type_names::name(field.data_type()))
        }));
        let mode = if stage.query.is_row_wise { "row-wise, so it streams split by split" } else { "needs all rows" };
        lines.push(format!("Transform: {mode}"));
        lines.extend(stage.query.explain().lines().map(|line| format!("  {line}")));
    }
    lines.push(format!("Splits: {} ({})", plan.splits.len(), plan.method));
    lines.extend(splits.iter().map(|split| format!("  {split}")));
    if (1..plan.splits.len()).contains(&splits.len()) {
        lines.push(format!("  and {} more", plan.splits.len() - splits.len()));
    }
    lines.extend(load.explanation.lines().map(str::to_owned));
    let workers = input.run.connections().min(plan.splits.len());
    lines.extend(input.run.job.options.runner.explain(input.obstacle(load), workers));
    lines.extend(notes);
    lines.join("\n") + "\n"
}
