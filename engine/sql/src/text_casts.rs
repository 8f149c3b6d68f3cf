//! A cast reads a string's point as a decimal one, which in some files it is not. This finds the columns that are cast.

use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Cast, Expr, LogicalPlan, TryCast};

use crate::marks;

/// The key in field metadata of strings whose numbers may be in another notation than SQL's.
pub const NOTATION_MARKER: &str = "sqarrow:number_notation";

/// The marks of the columns whose strings become numbers, for their values to be watched.
pub fn marks_of_cast(plan: &LogicalPlan) -> Result<Vec<String>> {
    let mut watched = Vec::new();
    marks::walk(plan, NOTATION_MARKER, |node, marks| {
        let mut note = |part: &Expr| {
            if let Some((operand, _)) = cast(part).filter(|(_, to)| to.is_numeric()) {
                watched.extend(marks.of(operand).map(|(_, mark)| mark));
            }
            Ok(TreeNodeRecursion::Continue)
        };
        node.apply_expressions(|expression| expression.apply(&mut note)).map(drop)
    })?;
    Ok(watched)
}

/// The operands whose notation an expression passes on. A function that names a point or a comma deals with it.
pub fn passed_on(expression: &Expr) -> Vec<&Expr> {
    let names_mark = |argument: &Expr| {
        argument.as_literal().and_then(|value| value.try_as_str()?).is_some_and(|text| text.contains(['.', ',']))
    };
    match expression {
        Expr::ScalarFunction(call) if call.name().ends_with("length") => Vec::new(),
        Expr::ScalarFunction(call) if !call.args.iter().any(names_mark) => call.args.iter().collect(),
        _ => cast(expression).filter(|(_, to)| to.is_string()).map(|(operand, _)| operand).into_iter().collect(),
    }
}

fn cast(expression: &Expr) -> Option<(&Expr, &DataType)> {
    match expression {
        Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field }) => Some((expr, field.data_type())),
        _ => None,
    }
}
