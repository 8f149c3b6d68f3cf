//! Strings that stand for values of another kind, such as a CSV's numbers, would be sorted as text. This refuses to.

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchemaRef, Result, plan_err};
use datafusion::logical_expr::{Distinct, Expr, ExprSchemable, LogicalPlan, Operator};

use crate::marks;

/// `marker` is the key in field metadata that such columns have. They may still be tested for equality.
///
/// A mark that is not empty is the name of a column that only seems to be plain text. Those that are ordered are
/// returned, for their values to be watched.
pub fn check(plan: &LogicalPlan, marker: &str) -> Result<Vec<String>> {
    let mut watched = Vec::new();
    marks::walk(plan, marker, |node, marks| {
        let mut refuse = |operand: &Expr| {
            match marks.of(operand) {
                Some((name, mark)) if mark.is_empty() => return plan_err!("{}", refusal(&name)),
                Some((_, mark)) => watched.push(mark),
                None => {}
            }
            Ok(())
        };
        let keys = match node {
            LogicalPlan::Sort(sort) => &sort.expr[..],
            LogicalPlan::Distinct(Distinct::On(distinct)) => {
                distinct.sort_expr.as_deref().and_then(|keys| keys.get(distinct.on_expr.len()..)).unwrap_or_default()
            }
            _ => &[],
        };
        keys.iter().try_for_each(|key| refuse(&key.expr))?;
        node.apply_expressions(|expression| {
            expression.apply(|part| {
                ordered(part, marks.schemas).into_iter().try_for_each(&mut refuse).map(|()| TreeNodeRecursion::Continue)
            })
        })
        .map(drop)
    })?;
    Ok(watched)
}

pub fn refusal(name: &str) -> String {
    format!(
        "`{name}` is carried as text, where 10 comes before 9, and its values may be numbers or have another order; to \
         sort or compare it, cast it there, as in CAST({name} AS DECIMAL(18, 4)), or CAST({name} AS VARCHAR) for the \
         order of text"
    )
}

/// The parts of an expression whose order as text decides its value.
fn ordered<'a>(expression: &'a Expr, schemas: &[&DFSchemaRef]) -> Vec<&'a Expr> {
    // Beside a number or a date, a string is cast to that.
    let is_typed = |operand: &&Expr| {
        let found = schemas.iter().find_map(|schema| operand.get_type(schema.as_ref()).ok());
        found.is_some_and(|found| !found.is_string() && found != DataType::Null)
    };
    let compared = |operands: Vec<&'a Expr>| if operands.iter().any(is_typed) { Vec::new() } else { operands };
    let extreme = |name: &str, arguments: &'a [Expr]| if matches!(name, "min" | "max") { arguments } else { &[] };
    match expression {
        Expr::BinaryExpr(binary)
            if matches!(binary.op, Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq) =>
        {
            compared(vec![&binary.left, &binary.right])
        }
        Expr::Between(between) => compared(vec![&between.expr, &between.low, &between.high]),
        Expr::ScalarFunction(call) if matches!(call.name(), "greatest" | "least") => {
            compared(call.args.iter().collect())
        }
        Expr::ScalarFunction(call) if matches!(call.name(), "array_max" | "array_min" | "array_sort") => {
            call.args.iter().take(1).collect()
        }
        Expr::AggregateFunction(call) => extreme(call.func.name(), &call.params.args)
            .iter()
            .chain(call.params.order_by.iter().map(|key| &key.expr))
            .collect(),
        Expr::WindowFunction(call) => extreme(call.fun.name(), &call.params.args)
            .iter()
            .chain(call.params.order_by.iter().map(|key| &key.expr))
            .collect(),
        _ => Vec::new(),
    }
}
