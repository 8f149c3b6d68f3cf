//! Rewrites that keep a query's values exact: checked arithmetic, and microseconds where DataFusion would use
//! nanoseconds, which reach only from 1677 to 2262.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, TimeUnit};
use datafusion::common::config::ConfigOptions;
use datafusion::common::datatype::DataTypeExt;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::functions::datetime::to_timestamp_micros;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::planner::TypePlanner;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, LogicalPlan, Operator, Union, cast, lit, try_cast};
use datafusion::optimizer::AnalyzerRule;
use datafusion::sql::sqlparser::ast::{self, TimezoneInfo};

use crate::checked::Checked;
use crate::finite::Finite;

/// Gives SQL's temporal types their microsecond forms.
#[derive(Debug)]
pub struct MicrosecondTypes {
    pub zone: Arc<str>,
}

impl TypePlanner for MicrosecondTypes {
    fn plan_type_field(&self, sql_type: &ast::DataType) -> Result<Option<FieldRef>> {
        let data_type = match sql_type {
            ast::DataType::Timestamp(None, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone) => {
                DataType::Timestamp(TimeUnit::Microsecond, Some(self.zone.clone()))
            }
            ast::DataType::Timestamp(None, _) | ast::DataType::Datetime(None) => {
                DataType::Timestamp(TimeUnit::Microsecond, None)
            }
            ast::DataType::Time(None, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => {
                DataType::Time64(TimeUnit::Microsecond)
            }
            _ => return Ok(None),
        };
        Ok(Some(data_type.into_nullable_field_ref()))
    }
}

/// Runs after type coercion, which brings nanoseconds of its own.
#[derive(Debug)]
pub struct Exact;

impl AnalyzerRule for Exact {
    fn name(&self) -> &str {
        "exact"
    }

    fn analyze(&self, plan: LogicalPlan, config: &ConfigOptions) -> Result<LogicalPlan> {
        let recompute = |node| match node {
            // A union would keep the types that it had.
            LogicalPlan::Union(union) => Union::try_new_with_loose_types(union.inputs).map(LogicalPlan::Union),
            node => node.recompute_schema(),
        };
        rewrite_expressions(plan, &|expression, schema| rewrite(expression, schema, config), &recompute)
    }
}

/// Rewrites every expression from the inside out, keeping its name. `recompute` gives a node its new schema.
pub fn rewrite_expressions(
    plan: LogicalPlan,
    rewrite: &dyn Fn(Expr, &DFSchema) -> Result<Transformed<Expr>>,
    recompute: &dyn Fn(LogicalPlan) -> Result<LogicalPlan>,
) -> Result<LogicalPlan> {
    let rewritten = plan.transform_up_with_subqueries(|node| {
        let (schema, names) = (merge_schema(&node.inputs()), NamePreserver::new(&node));
        let node = node.map_expressions(|expression| {
            let name = names.save(&expression);
            let expression = expression.transform_up(|part| rewrite(part, &schema))?;
            Ok(expression.update_data(|expression| name.restore(expression)))
        })?;
        node.map_data(recompute)
    });
    Ok(rewritten?.data)
}

fn rewrite(expression: Expr, schema: &DFSchema, config: &ConfigOptions) -> Result<Transformed<Expr>> {
    let type_of = |expression: &Expr| expression.get_type(schema).unwrap_or(DataType::Null);
    if let Some(guarded) = Finite::around(&expression, type_of) {
        return Ok(Transformed::yes(guarded));
    }
    let in_micros = match type_of(&expression) {
        DataType::Timestamp(TimeUnit::Nanosecond, zone) => Some(DataType::Timestamp(TimeUnit::Microsecond, zone)),
        DataType::Time64(TimeUnit::Nanosecond) => Some(DataType::Time64(TimeUnit::Microsecond)),
        _ => None,
    };
    Ok(Transformed::yes(match (expression, in_micros) {
        (Expr::Cast(inner), Some(micros)) => cast(*inner.expr, micros),
        (Expr::TryCast(inner), Some(micros)) => try_cast(*inner.expr, micros),
        (Expr::ScalarFunction(call), Some(_))
            if call.name() == "to_timestamp" && call.args.first().is_some_and(|text| type_of(text).is_string()) =>
        {
            to_timestamp_micros(config).call(call.args)
        }
        (computed @ (Expr::ScalarFunction(_) | Expr::BinaryExpr(_)), Some(micros)) => cast(computed, micros),
        (Expr::BinaryExpr(BinaryExpr { left, op, right }), _)
            if type_of(&left) == type_of(&right) && Checked::is_needed(op, &type_of(&left)) =>
        {
            Checked::call(*left, op, *right)
        }
        // Arrow would take each date apart and put it together again.
        (Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::Plus | Operator::Minus), right }), _)
            if type_of(&left) == DataType::Date32
                && let Expr::Literal(ScalarValue::IntervalMonthDayNano(Some(span)), _) = *right
                && (span.months, span.nanoseconds) == (0, 0) =>
        {
            cast(Checked::call(cast(*left, DataType::Int32), op, lit(span.days)), DataType::Date32)
        }
        (Expr::Negative(operand), _) if type_of(&operand).is_signed_integer() => {
            Checked::call(lit(ScalarValue::new_zero(&type_of(&operand))?), Operator::Minus, *operand)
        }
        (other, _) => return Ok(Transformed::no(other)),
    }))
}
