//! An export's plan as text, for `--dry-run`.

use sqarrow_connectors::db::write::Writer;

use super::plan::Survey;
use super::supply::Supply;
use super::{Commit, Destination, Export, ExportSource, remote, run};
use crate::{Engine, Result};

impl Engine {
    /// Describes what [`Engine::export`] would do, and writes nothing.
    pub async fn explain_export(
        &self,
        job: &Export,
        source: &ExportSource,
        destination: &Destination,
    ) -> Result<String> {
        let job = &mut job.clone();
        let supply = Supply::open(self, job, source, false).await?;
        let context = self.export_context(job, destination)?;
        remote::check(&context, &supply)?;
        let mut admin = Writer::connect(&context.endpoint, job.isolation).await?;
        let survey = Survey::new(&context, &mut admin, &supply, destination, None).await?;
        let files = survey.files;
        let mut lines = vec![format!("Source: {}", supply.describe(files))];
        if let Some(statement) = survey.create_statement(&context, destination)? {
            return Ok(format!("{}\nTarget: a new table in {}\n  {statement}\n", lines[0], context.endpoint));
        }
        let plan = survey.into_plan(&context, &mut admin, destination).await?;
        let load = plan.staging.as_ref().unwrap_or(&plan.load);
        lines.push(format!("Target: {} in {}\nColumns:", plan.load.destination.label, context.endpoint));
        lines.extend(load.columns.iter().map(|column| format!("  {}: {}", column.name, column.sql_type)));
        let sizes = run::sizes(&context, load, job.commit == Commit::Atomic);
        let commits = match sizes.transaction_rows {
            u64::MAX => "one transaction".to_owned(),
            rows => format!("up to {rows} rows in a transaction"),
        };
        let statement_rows = if load.takes_many_rows() { sizes.statement_rows } else { 1 };
        lines.push(format!(
            "Writers: {}, with up to {statement_rows} row(s) in a statement and {commits}",
            sizes.writers
        ));
        let moves = plan.staging.iter().flat_map(|staging| plan.load.apply_from(&staging.destination.sql));
        lines.extend(load.describe().into_iter().chain(moves).map(|statement| format!("  {statement}")));
        let workers = job.connections.get().min(files);
        Ok(lines.join("\n") + "\n" + &job.runner.explain(remote::obstacle(&context, &plan, &supply), workers))
    }
}
