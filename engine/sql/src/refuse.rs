//! SQL that DataFusion accepts and then answers wrongly, or ignores. It is refused, with what to write instead.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Query, Select, SelectItem, SetExpr, SetOperator, SetQuantifier, Statement, TableFactor, Visit, Visitor,
};

use crate::Error;

/// `columns` are those of all the tables.
pub fn check(query: &Statement, columns: &[&str]) -> Result<(), Error> {
    let mut refusals = Refusals { names: columns.iter().map(|&name| name.to_owned()).collect() };
    query.visit(&mut refusals).break_value().map_or(Ok(()), Err)
}

struct Refusals {
    /// With the aliases that have been met.
    names: Vec<String>,
}

impl Visitor for Refusals {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Error> {
        let mut bodies = vec![&*query.body];
        while let Some(body) = bodies.pop() {
            let SetExpr::SetOperation { op, set_quantifier, left, right } = body else { continue };
            if *op != SetOperator::Union && *set_quantifier == SetQuantifier::All {
                let help = "leave out ALL, or number the repeats on both sides with row_number() first";
                return ControlFlow::Break(Error::new(format!("a transform cannot use {op} ALL"), help));
            }
            bodies.extend([&**left, &**right]);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<Error> {
        match table {
            TableFactor::Table { sample: Some(_), .. } | TableFactor::Derived { sample: Some(_), .. } => {
                ControlFlow::Break(Error::new("a transform cannot use TABLESAMPLE", "write WHERE random() < 0.01"))
            }
            _ => ControlFlow::Continue(()),
        }
    }

    /// After its subqueries, whose aliases it may replace.
    fn post_visit_select(&mut self, select: &Select) -> ControlFlow<Error> {
        for item in &select.projection {
            let (SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options)) = item else { continue };
            // A slip here would publish the very values that were to be masked.
            let mut replaced =
                options.opt_replace.iter().flat_map(|replace| &replace.items).map(|item| &item.column_name.value);
            if let Some(unknown) = replaced.find(|name| !self.names.contains(name)) {
                let cause = format!("REPLACE names `{unknown}`, which is not a column");
                return ControlFlow::Break(Error::new(
                    cause,
                    "spell it exactly as the database does, in the same case",
                ));
            }
        }
        let alias = |item: &SelectItem| {
            if let SelectItem::ExprWithAlias { alias, .. } = item { Some(alias.value.clone()) } else { None }
        };
        self.names.extend(select.projection.iter().filter_map(alias));
        ControlFlow::Continue(())
    }
}
