//! Numbers that travel as text would be compared as text, where 10 comes before 9. This refuses to.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::{Distinct, Expr, LogicalPlan, Operator};

use crate::marks;

/// Aggregate and window functions that pass a value on without looking at its size.
const INDIFFERENT: [&str; 9] =
    ["count", "array_agg", "string_agg", "first_value", "last_value", "nth_value", "any_value", "lag", "lead"];

/// `marker` is the key in field metadata that such columns have.
pub fn check(plan: &LogicalPlan, marker: &str) -> Result<()> {
    marks::walk(plan, marker, |node, marks| {
        let refuse = |operand: &Expr| match marks.of(operand) {
            Some((name, _)) => plan_err!(
                "`{name}` is a number carried as text, since no Arrow type holds it exactly; to compare, sort or sum \
                 it, write CAST({name} AS DECIMAL(38, 10)) with a scale that suits it"
            ),
            None => Ok(()),
        };
        keys(node).into_iter().try_for_each(refuse)?;
        node.apply_expressions(|expression| {
            expression
                .apply(|part| operands(part).into_iter().try_for_each(refuse).map(|()| TreeNodeRecursion::Continue))
        })
        .map(drop)
    })
}

fn keys(node: &LogicalPlan) -> Vec<&Expr> {
    match node {
        LogicalPlan::Sort(sort) => sort.expr.iter().map(|key| &key.expr).collect(),
        LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.iter().collect(),
        LogicalPlan::Join(join) => join.on.iter().flat_map(|(left, right)| [left, right]).collect(),
        LogicalPlan::Distinct(Distinct::All(rows)) if let LogicalPlan::Projection(list) = rows.as_ref() => {
            list.expr.iter().collect()
        }
        LogicalPlan::Distinct(Distinct::On(distinct)) => {
            distinct.on_expr.iter().chain(distinct.sort_expr.iter().flatten().map(|key| &key.expr)).collect()
        }
        _ => Vec::new(),
    }
}

/// The parts of an expression that it compares or computes with.
fn operands(expression: &Expr) -> Vec<&Expr> {
    let of_function = |name: &str, arguments| if INDIFFERENT.contains(&name) { &[][..] } else { arguments };
    match expression {
        Expr::BinaryExpr(binary) if binary.op != Operator::StringConcat && !is_pattern_match(binary.op) => {
            vec![&binary.left, &binary.right]
        }
        Expr::Between(between) => vec![&between.expr, &between.low, &between.high],
        Expr::InList(list) => list.list.iter().chain([&*list.expr]).collect(),
        Expr::InSubquery(test) => vec![&test.expr],
        Expr::Case(case) => case.expr.iter().map(AsRef::as_ref).collect(),
        Expr::ScalarFunction(call) if matches!(call.name(), "greatest" | "least" | "nullif") => {
            call.args.iter().collect()
        }
        Expr::AggregateFunction(call) => {
            let order = call.params.order_by.iter().map(|key| &key.expr);
            of_function(call.func.name(), &call.params.args).iter().chain(order).collect()
        }
        Expr::WindowFunction(call) => {
            let keys = call.params.order_by.iter().map(|key| &key.expr).chain(&call.params.partition_by);
            of_function(call.fun.name(), &call.params.args).iter().chain(keys).collect()
        }
        _ => Vec::new(),
    }
}

fn is_pattern_match(operator: Operator) -> bool {
    operator.to_string().contains('~')
}
