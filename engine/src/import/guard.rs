//! What an import tells the guard of its target.

use std::path::Path;

use super::plan::{Context, Plan};
use crate::hive::Route;
use crate::publish::{Guard, Origin, Owner};
use crate::{Error, IfExists, Lookup, Result};

impl Context<'_> {
    pub fn guard(&self) -> Guard<'_> {
        let (stores, mut guard) = (&self.engine.stores, Guard::new(self.engine));
        if self.endpoint.dialect.is_file() {
            guard.sources.extend(stores.local(Path::new(&self.endpoint.database)));
        }
        for (_, lookup) in self.job.transform.iter().flat_map(|transform| &transform.lookups) {
            if let Lookup::Files(path) = lookup {
                guard.sources.extend(stores.resolve(path).ok());
            }
        }
        guard.keeps_origin = self.job.is_target_named_after_table;
        match self.hive {
            Some(load) if load.route == Route::Direct => {
                guard.owner = if load.found.is_some() { Owner::HiveTable } else { Owner::Unknown };
                guard.keeps_origin = load.keeps_origin();
            }
            Some(load) => guard.is_consumed = !load.is_in_place(self.engine),
            None => {}
        }
        guard
    }

    /// The guard, with all that a plan adds. It refuses a target that has another table's rows.
    pub async fn guard_for(&self, plan: &Plan) -> Result<Guard<'_>> {
        let mut guard = self.guard();
        guard.partition = plan.shape.fixed_directory()?.filter(|directory| !directory.is_empty());
        let shape = &plan.shape;
        guard.partition_columns =
            Some(shape.in_paths.iter().map(|&column| shape.stored_name(column).to_owned()).collect());
        let is_new_table = self.hive.is_some_and(|load| load.route == Route::Direct && load.found.is_none());
        if is_new_table && self.job.output.if_exists == IfExists::Replace {
            Origin::of(&self.endpoint, &plan.relation).check(&plan.target).await.map_err(|error| {
                Error::new(
                    format!("{error}, and another Hive table may have these files"),
                    "give the new table another [[external-table-dir]], or remove the directory if nothing uses it",
                )
            })?;
        }
        let origin = Origin::of(&self.endpoint, &plan.relation);
        if guard.keeps_origin && self.job.output.if_exists != IfExists::Append {
            origin.check(&plan.target).await?;
            if self.job.output.if_exists != IfExists::Fail {
                origin.check_namesakes(&self.endpoint, &plan.target).await?;
            }
        }
        if let Some(load) = self.hive.filter(|load| load.route != Route::Direct) {
            load.plan_origin(origin)?;
        }
        Ok(guard)
    }
}
