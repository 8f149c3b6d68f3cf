//! Following a mark in a column's metadata through a plan, to the expressions that pass the column's values on.

use std::collections::HashMap;

use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::common::{DFSchemaRef, Result};
use datafusion::logical_expr::{Expr, LogicalPlan};

use crate::text_casts;

/// Functions that give their first argument's values, at most tidied.
const PASSING_ON: [&str; 14] = [
    "nullif",
    "btrim",
    "ltrim",
    "rtrim",
    "replace",
    "regexp_replace",
    "translate",
    "array_agg",
    "first_value",
    "last_value",
    "nth_value",
    "any_value",
    "lag",
    "lead",
];

/// Visits each step of the plan, the lowest first. `marker` is the key in field metadata.
pub fn walk(plan: &LogicalPlan, marker: &str, mut visit: impl FnMut(&LogicalPlan, &Marks) -> Result<()>) -> Result<()> {
    let mut derived = HashMap::new();
    plan.clone().transform_up_with_subqueries(|node| {
        let schemas: Vec<_> = node.inputs().into_iter().map(LogicalPlan::schema).collect();
        let marks = Marks { schemas: &schemas, marker, derived: &derived };
        visit(&node, &marks)?;
        let mut made = Vec::new();
        node.apply_expressions(|expression| {
            made.extend(marks.of(expression).map(|found| (expression.qualified_name().1, found)));
            Ok(TreeNodeRecursion::Continue)
        })?;
        derived.extend(made);
        Ok(Transformed::no(node))
    })?;
    Ok(())
}

/// Finds the marked column whose values an expression passes on, with its mark.
pub struct Marks<'a> {
    pub schemas: &'a [&'a DFSchemaRef],
    marker: &'a str,
    /// The same for the results of the steps below, by their names.
    derived: &'a HashMap<String, (String, String)>,
}

impl Marks<'_> {
    pub fn of(&self, expression: &Expr) -> Option<(String, String)> {
        let first = |arguments: &[Expr]| self.of(arguments.first()?);
        match expression {
            Expr::Column(column) | Expr::OuterReferenceColumn(_, column) => {
                let (_, field) =
                    self.schemas.iter().find_map(|schema| schema.qualified_field_from_column(column).ok())?;
                let own = field.metadata().get(self.marker).map(|mark| (column.name.clone(), mark.clone()));
                let holds_text = field.data_type().is_string() || field.data_type().is_nested();
                own.or_else(|| self.derived.get(&column.name).cloned()).filter(|_| holds_text)
            }
            Expr::Alias(alias) => self.of(&alias.expr),
            Expr::ScalarFunction(_) | Expr::Cast(_) | Expr::TryCast(_)
                if self.marker == text_casts::NOTATION_MARKER =>
            {
                text_casts::passed_on(expression).into_iter().find_map(|part| self.of(part))
            }
            Expr::ScalarFunction(call) if matches!(call.name(), "coalesce" | "nvl") => {
                call.args.iter().find_map(|part| self.of(part))
            }
            Expr::ScalarFunction(call) if PASSING_ON.contains(&call.name()) => first(&call.args),
            Expr::AggregateFunction(call) if PASSING_ON.contains(&call.func.name()) => first(&call.params.args),
            Expr::WindowFunction(call) if PASSING_ON.contains(&call.fun.name()) => first(&call.params.args),
            Expr::Case(case) => {
                case.when_then_expr.iter().map(|(_, then)| then).chain(&case.else_expr).find_map(|part| self.of(part))
            }
            _ => None,
        }
    }
}
