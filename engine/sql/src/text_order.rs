//! Strings that stand for values of another kind, such as a CSV's numbers, would be sorted as text. This refuses to.

use std::collections::HashMap;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchemaRef, Result, plan_err};
use datafusion::logical_expr::{Distinct, Expr, ExprSchemable, LogicalPlan, Operator};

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

/// `marker` is the key in field metadata that such columns have. They may still be tested for equality.
///
/// A mark that is not empty is the name of a column that only seems to be plain text. Those that are ordered are
/// returned, for their values to be watched.
pub fn check(plan: &LogicalPlan, marker: &str) -> Result<Vec<String>> {
    let (mut watched, mut derived) = (Vec::new(), HashMap::new());
    plan.clone().transform_up_with_subqueries(|node| {
        let schemas: Vec<_> = node.inputs().into_iter().map(LogicalPlan::schema).collect();
        let marks = Marks { schemas: &schemas, marker, derived: &derived };
        let mut refuse = |operand: &Expr| {
            match marks.of(operand) {
                Some((name, mark)) if mark.is_empty() => return plan_err!("{}", refusal(&name)),
                Some((_, mark)) => watched.push(mark),
                None => {}
            }
            Ok(())
        };
        let keys = match &node {
            LogicalPlan::Sort(sort) => &sort.expr[..],
            LogicalPlan::Distinct(Distinct::On(distinct)) => {
                distinct.sort_expr.as_deref().and_then(|keys| keys.get(distinct.on_expr.len()..)).unwrap_or_default()
            }
            _ => &[],
        };
        keys.iter().try_for_each(|key| refuse(&key.expr))?;
        let mut made = Vec::new();
        node.apply_expressions(|expression| {
            made.extend(marks.of(expression).map(|found| (expression.qualified_name().1, found)));
            expression.apply(|part| {
                ordered(part, &schemas).into_iter().try_for_each(&mut refuse).map(|()| TreeNodeRecursion::Continue)
            })
        })?;
        derived.extend(made);
        Ok(Transformed::no(node))
    })?;
    Ok(watched)
}

/// Finds the marked column whose values an expression passes on, with its mark.
struct Marks<'a> {
    schemas: &'a [&'a DFSchemaRef],
    marker: &'a str,
    /// The same for the results of the steps below, by their names.
    derived: &'a HashMap<String, (String, String)>,
}

impl Marks<'_> {
    fn of(&self, expression: &Expr) -> Option<(String, String)> {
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
