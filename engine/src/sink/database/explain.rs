//! What a load would do, for a dry run, and what keeps it from a cluster.

use std::num::NonZeroU64;

use super::fallback::Fallback;
use super::plan::Plan;
use super::repeats::Among;
use super::route::Commits;
use super::{Context, staged};
use crate::pipeline::LoadPlan;
use crate::{Commit, LossKind, Runner};

impl Plan {
    pub fn explain(&self, context: &Context) -> LoadPlan {
        let (route, target, obstacle) = (&self.route, &self.load, self.obstacle(context));
        let is_spread =
            route.is_all_or_nothing && obstacle.is_none() && !matches!(context.run.job.options.runner, Runner::Local);
        let for_workers = staged::for_workers(target, 0, route.stages_in_bulk).filter(|_| is_spread);
        let staging = route.staging().or(for_workers.as_ref());
        let commits = if route.is_all_or_nothing && staging.is_none() { Commits::Never } else { Commits::AsTheyGo };
        let (sizes, stage) = (self.sizes(context, staging, commits), staging.or(route.temporary.as_ref()));
        let load = stage.map_or(target, |stage| &stage.load);

        let mut lines = vec![format!("Target: {} in {}\nColumns:", target.destination.label, context.endpoint)];
        lines.extend(target.columns.iter().map(|column| format!("  {}: {}", column.name, column.sql_type)));
        let transactions = match sizes.transaction_rows {
            u64::MAX if sizes.writers > 1 && commits == Commits::Never => {
                "one transaction each, committed together".to_owned()
            }
            u64::MAX => "one transaction".to_owned(),
            rows => format!("up to {rows} rows in a transaction"),
        };
        let statement_rows = context.statement_rows(load);
        let statements = match load.takes_many_rows() {
            _ if load.is_bulk => "the bulk path".to_owned(),
            true => format!("up to {statement_rows} row(s) in a statement"),
            false => "up to 1 row(s) in a statement".to_owned(),
        };
        lines.push(format!("Writers: {}, with {statements} and {transactions}", sizes.writers));
        let is_narrowed = staging.is_none() && context.run.connections() > 1;
        lines.extend(route.alone.filter(|_| is_narrowed).map(|reason| format!("  (only one, since {reason})")));
        let removal = route.removal.as_ref().map(|removal| removal.describe(target, removal.keys.as_ref().or(stage)));
        let moves = stage.map(|stage| stage.statements(target)).unwrap_or_default();
        let statements = removal.into_iter().chain(load.describe(statement_rows)).chain(moves);
        lines.extend(statements.map(|statement| format!("  {statement}")));
        LoadPlan { explanation: lines.join("\n"), obstacle }
    }

    fn obstacle(&self, context: &Context) -> Option<&'static str> {
        let (job, route, table) = (&context.job, &self.route, &self.load.destination);
        let may_race = !route.is_all_or_nothing
            && self.repeats(context).is_some()
            && !context.run.job.allows(LossKind::RepeatedKey);
        let reasons = [
            (job.commit == Commit::Atomic, "[[atomic]] is one transaction"),
            (route.fallback > Fallback::None, "the rows could not be loaded through a staging table"),
            (self.repeats(context) == Some(Among::All), "a merge sorts all keys in one place"),
            (job.statements_per_transaction == Some(NonZeroU64::MAX), "nothing is to be committed before the end"),
            (job.rejects.is_some(), "[[max-errors]] counts the bad records in one place"),
            (route.is_all_or_nothing && table.is_procedure(), "the calls of a procedure are one transaction"),
            (!table.has_transactions, "the table has no transactions, so a task could not be tried again"),
            (!table.dialect.is_native_server(), "only PostgreSQL and MySQL can keep the progress of tasks"),
        ];
        let reason = reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason));
        let racing = may_race.then_some("tasks that commit as they go could write one key in either order");
        reason.or(route.alone.filter(|_| !route.is_all_or_nothing)).or(racing)
    }
}
