//! Whether a query can be answered split by split.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, JoinType, Result};
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan, Volatility};

/// What a part of a plan needs from the source.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Needs {
    Nothing,
    /// Each row on its own: the answers over the splits add up to the answer over the table.
    EachRow,
    AllRows,
}

/// Every place where a table is read, subqueries included.
pub fn scans(plan: &LogicalPlan, is_wanted: &impl Fn(&TableScan) -> bool) -> Result<Vec<TableScan>> {
    let mut scans = Vec::new();
    plan.apply_with_subqueries(|node| {
        match node {
            LogicalPlan::TableScan(scan) if is_wanted(scan) => scans.push(scan.clone()),
            _ => {}
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(scans)
}

pub fn is_recursive(plan: &LogicalPlan) -> Result<bool> {
    let stop_at_recursion = |node: &LogicalPlan| match node {
        LogicalPlan::RecursiveQuery(_) => Ok(TreeNodeRecursion::Stop),
        _ => Ok(TreeNodeRecursion::Continue),
    };
    Ok(plan.apply_with_subqueries(stop_at_recursion)? == TreeNodeRecursion::Stop)
}

/// Whether a filter or a join calls a function such as `now()` or `random()`. Optimising would hide that.
pub fn has_volatile_filter(plan: &LogicalPlan) -> Result<bool> {
    let is_volatile = |expr: &Expr| {
        Ok(matches!(expr, Expr::ScalarFunction(call) if call.func.signature().volatility != Volatility::Immutable))
    };
    let stop_at_volatile = |node: &LogicalPlan| match node {
        LogicalPlan::Filter(_) | LogicalPlan::Join(_) => node.apply_expressions(|expr| {
            Ok(if expr.exists(is_volatile)? { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
        }),
        _ => Ok(TreeNodeRecursion::Continue),
    };
    Ok(plan.apply_with_subqueries(stop_at_volatile)? == TreeNodeRecursion::Stop)
}

/// Whether a row of the source may give no row. For a row-wise plan, before its filters are pushed into the scan.
pub fn may_drop_rows(plan: &LogicalPlan, is_source: &impl Fn(&TableScan) -> bool) -> bool {
    let reads_source = |plan: &LogicalPlan| needs(plan, is_source) != Needs::Nothing;
    let drops = match plan {
        LogicalPlan::Filter(_) | LogicalPlan::Unnest(_) => true,
        LogicalPlan::Join(join) => {
            join.join_type != if reads_source(&join.left) { JoinType::Left } else { JoinType::Right }
        }
        _ => false,
    };
    reads_source(plan) && (drops || plan.inputs().into_iter().any(|input| may_drop_rows(input, is_source)))
}

/// For a plan that reads the source once.
pub fn is_row_wise(plan: &LogicalPlan, is_source: &impl Fn(&TableScan) -> bool) -> bool {
    needs(plan, is_source) == Needs::EachRow
}

fn needs(plan: &LogicalPlan, is_source: &impl Fn(&TableScan) -> bool) -> Needs {
    use JoinType::*;
    use Needs::*;
    let inputs: Vec<_> = plan.inputs().into_iter().map(|input| needs(input, is_source)).collect();
    let join_type = if let LogicalPlan::Join(join) = plan { Some(join.join_type) } else { None };
    match (plan, join_type, &inputs[..]) {
        (LogicalPlan::TableScan(scan), ..) if is_source(scan) => EachRow,
        _ if inputs.iter().all(|input| *input == Nothing) => Nothing,
        (
            LogicalPlan::Projection(_)
            | LogicalPlan::Filter(_)
            | LogicalPlan::SubqueryAlias(_)
            | LogicalPlan::Unnest(_),
            _,
            [EachRow],
        ) => EachRow,
        // A join that keeps a lookup's unmatched rows must have seen every row of the source.
        (_, Some(Inner | Left | LeftSemi | LeftAnti | LeftMark), [EachRow, Nothing])
        | (_, Some(Inner | Right | RightSemi | RightAnti | RightMark), [Nothing, EachRow]) => EachRow,
        _ => AllRows,
    }
}

/// The source's column that a column of the result is a plain copy of, for each branch of the unions that fill it.
pub fn origins(plan: &LogicalPlan, column: usize, is_source: &impl Fn(&TableScan) -> bool) -> Vec<Option<usize>> {
    let Some((qualifier, field)) = plan.schema().iter().nth(column) else { return vec![None] };
    let below = |input: &LogicalPlan, column: &Column| {
        Some(origins(input, input.schema().maybe_index_of_column(column)?, is_source))
    };
    let found = match plan {
        LogicalPlan::TableScan(scan) => {
            Some(vec![scan.source.schema().index_of(field.name()).ok().filter(|_| is_source(scan))])
        }
        LogicalPlan::Projection(projection) => projection
            .expr
            .get(column)
            .and_then(|expr| below(&projection.input, expr.clone().unalias_nested().data.try_as_col()?)),
        LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) | LogicalPlan::RecursiveQuery(_) => {
            Some(plan.inputs().into_iter().flat_map(|input| origins(input, column, is_source)).collect())
        }
        LogicalPlan::Unnest(unnest) if unnest.exec_columns.iter().any(|list| list.name() == field.name()) => None,
        _ => plan.inputs().into_iter().find_map(|input| below(input, &Column::from((qualifier, field)))),
    };
    found.unwrap_or_else(|| vec![None])
}
