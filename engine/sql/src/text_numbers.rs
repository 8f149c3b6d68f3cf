//! Numbers that travel as text would be compared as text, where 10 comes before 9. This refuses to.

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchemaRef, Result, plan_err};
use datafusion::logical_expr::{Distinct, Expr, LogicalPlan, Operator};

/// Aggregate and window functions that pass a value on without looking at its size.
const INDIFFERENT: [&str; 9] =
    ["count", "array_agg", "string_agg", "first_value", "last_value", "nth_value", "any_value", "lag", "lead"];

/// Functions whose result is still the value of an argument.
const PASSING_ON: [&str; 6] = ["coalesce", "nvl", "nullif", "btrim", "ltrim", "rtrim"];

/// `marker` is the key in field metadata that such columns have.
pub fn check(plan: &LogicalPlan, marker: &str) -> Result<()> {
    plan.apply_with_subqueries(|node| {
        let schemas: Vec<_> = node.inputs().into_iter().map(LogicalPlan::schema).collect();
        let refuse = |operand: &Expr| match marked_column(operand, &schemas, marker) {
            Some(Column { name, .. }) => plan_err!(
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
    })
    .map(drop)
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

/// The marked column whose value the expression may pass on unchanged.
fn marked_column<'a>(expression: &'a Expr, schemas: &[&DFSchemaRef], marker: &str) -> Option<&'a Column> {
    let within = |inner: &'a Expr| marked_column(inner, schemas, marker);
    match expression {
        Expr::Column(column) | Expr::OuterReferenceColumn(_, column) => {
            let (_, field) = schemas.iter().find_map(|schema| schema.qualified_field_from_column(column).ok())?;
            (field.data_type() == &DataType::Utf8 && field.metadata().contains_key(marker)).then_some(column)
        }
        Expr::Alias(alias) => within(&alias.expr),
        Expr::ScalarFunction(call) if PASSING_ON.contains(&call.name()) => call.args.iter().find_map(within),
        Expr::Case(case) => {
            case.when_then_expr.iter().map(|(_, then)| then).chain(&case.else_expr).find_map(|e| within(e))
        }
        _ => None,
    }
}
