//! Rewrites that run before type coercion, where DataFusion's choice of a common type would change an answer.

use std::sync::Arc;

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result, ScalarValue, plan_err};
use datafusion::functions::datetime::expr_fn::{date_part, make_date, to_local_time};
use datafusion::functions::string::expr_fn::rtrim;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, Operator, Projection, Union, cast, lit};
use datafusion::optimizer::AnalyzerRule;

use crate::exact::rewrite_expressions;

/// Functions whose arguments are brought to one type.
const CHOOSERS: [&str; 7] = ["coalesce", "nvl", "nvl2", "nullif", "greatest", "least", "make_array"];

#[derive(Debug)]
pub struct MixedTypes;

impl AnalyzerRule for MixedTypes {
    fn name(&self) -> &str {
        "mixed_types"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        rewrite_expressions(plan, &|expression, schema| rewrite(expression, schema).map(Transformed::yes), &align_union)
    }
}

fn type_of(expression: &Expr, schema: &DFSchema) -> DataType {
    expression.get_type(schema).unwrap_or(DataType::Null)
}

fn rewrite(mut expression: Expr, schema: &DFSchema) -> Result<Expr> {
    match &mut expression {
        Expr::BinaryExpr(binary)
            if matches!(binary.op, Operator::Plus | Operator::Minus)
                && has_time_of_day(&binary.right)
                && type_of(&binary.left, schema) == DataType::Date32 =>
        {
            *binary.left = cast(*binary.left.clone(), DataType::Timestamp(TimeUnit::Microsecond, None));
        }
        Expr::BinaryExpr(binary) => {
            let compares =
                binary.op.supports_propagation() && binary.op.swap().is_some() && !binary.op.is_logic_operator();
            align(vec![&mut binary.left, &mut binary.right], compares, schema);
        }
        Expr::Between(between) => align(vec![&mut between.expr, &mut between.low, &mut between.high], true, schema),
        Expr::InList(list) => align(list.list.iter_mut().chain([&mut *list.expr]).collect(), true, schema),
        Expr::Case(case) => {
            let (tests, results): (Vec<_>, Vec<_>) =
                case.when_then_expr.iter_mut().map(|(test, result)| (&mut **test, &mut **result)).unzip();
            align(results.into_iter().chain(case.else_expr.as_deref_mut()).collect(), false, schema);
            align(tests.into_iter().chain(case.expr.as_deref_mut()).collect(), true, schema);
        }
        Expr::ScalarFunction(call) if CHOOSERS.contains(&call.name()) => {
            align(call.args.iter_mut().collect(), false, schema)
        }
        Expr::ScalarFunction(call) if call.name() == "to_char" => {
            if let Some(format) = call.args.get(1).and_then(literal_text).filter(|format| !format.contains('%')) {
                return plan_err!(
                    "to_char would write '{format}' as it stands; its patterns are strftime's, as in '%Y-%m-%d'"
                );
            }
        }
        Expr::ScalarFunction(call) if call.name() == "date_trunc" => {
            if let Some(truncated) = truncate_by_calendar(&call.args, schema) {
                return Ok(truncated);
            }
        }
        // Arrow would give the clock in UTC, and not in the value's zone.
        Expr::Cast(inner) if matches!(inner.field.data_type(), DataType::Timestamp(_, None)) => {
            if matches!(type_of(&inner.expr, schema), DataType::Timestamp(_, Some(zone)) if &*zone != "UTC") {
                *inner.expr = to_local_time(vec![*inner.expr.clone()]);
            }
        }
        Expr::AggregateFunction(call) if call.func.name() == "sum" => widen_for_sum(&mut call.params.args, schema),
        Expr::WindowFunction(call) if call.fun.name() == "sum" => widen_for_sum(&mut call.params.args, schema),
        _ => {}
    }
    Ok(expression)
}

fn literal_text(expression: &Expr) -> Option<&str> {
    expression.as_literal()?.try_as_str()?
}

fn has_time_of_day(interval: &Expr) -> bool {
    matches!(interval.as_literal(), Some(ScalarValue::IntervalMonthDayNano(Some(interval))) if interval.nanoseconds != 0)
}

/// The type that a value must take among these, where DataFusion would choose another. It casts floats to
/// decimals, which loses the small ones, and takes a date's midnight in UTC.
fn yields_to(own: &DataType, all: &[DataType]) -> Option<DataType> {
    match own {
        own if own.is_decimal() => all.iter().any(DataType::is_floating).then_some(DataType::Float64),
        DataType::Date32 => all.iter().find(|other| matches!(other, DataType::Timestamp(_, Some(_)))).cloned(),
        _ => None,
    }
}

fn align(operands: Vec<&mut Expr>, compares: bool, schema: &DFSchema) {
    let types: Vec<_> = operands.iter().map(|operand| type_of(operand, schema)).collect();
    // SQL compares char(n) without its padding. The column's SQL type is among its metadata.
    let is_padded = |operand: &&mut Expr| {
        let field = operand.try_as_col().and_then(|column| schema.qualified_field_from_column(column).ok());
        field.is_some_and(|(_, field)| field.metadata().values().any(|fact| fact.starts_with("character(")))
    };
    let trims = compares && types.iter().all(DataType::is_string) && operands.iter().any(is_padded);
    for (operand, own) in operands.into_iter().zip(&types) {
        match yields_to(own, &types) {
            Some(common) => *operand = cast(operand.clone(), common),
            None if trims => *operand = rtrim(vec![operand.clone()]),
            None => {}
        }
    }
}

fn align_union(node: LogicalPlan) -> Result<LogicalPlan> {
    let LogicalPlan::Union(union) = node else { return node.recompute_schema() };
    let types = |column: usize| {
        union.inputs.iter().map(|input| input.schema().field(column).data_type().clone()).collect::<Vec<_>>()
    };
    let aligned = |input: &Arc<LogicalPlan>| {
        let column = |(index, (table, field)): (usize, (Option<&_>, &Arc<arrow::datatypes::Field>))| {
            let column = Expr::from((table, field));
            match yields_to(field.data_type(), &types(index)) {
                Some(common) => cast(column, common).alias_qualified(table.cloned(), field.name()),
                None => column,
            }
        };
        Ok(Arc::new(LogicalPlan::Projection(Projection::try_new(
            input.schema().iter().enumerate().map(column).collect(),
            input.clone(),
        )?)))
    };
    Union::try_new_with_loose_types(union.inputs.iter().map(aligned).collect::<Result<_>>()?).map(LogicalPlan::Union)
}

/// DataFusion's sum wraps round. That of bigints is a decimal, as in PostgreSQL, and one that might pass 38 digits is
/// narrowed again, with a check, on its way out.
fn widen_for_sum(arguments: &mut [Expr], schema: &DFSchema) {
    for argument in arguments {
        let wide = match type_of(argument, schema) {
            DataType::Int64 | DataType::UInt64 => DataType::Decimal128(20, 0),
            DataType::Decimal128(precision @ 29.., scale) => DataType::Decimal256(precision, scale),
            _ => continue,
        };
        *argument = cast(argument.clone(), wide);
    }
}

/// `date_trunc` computes months and years in nanoseconds, and so fails on an end date such as 9999-12-31.
fn truncate_by_calendar(arguments: &[Expr], schema: &DFSchema) -> Option<Expr> {
    let [unit, moment] = arguments else { return None };
    let result = match type_of(moment, schema) {
        DataType::Date32 => DataType::Timestamp(TimeUnit::Microsecond, None),
        timestamp @ DataType::Timestamp(..) => timestamp,
        _ => return None,
    };
    let part = |name: &str| date_part(lit(name), moment.clone());
    let month = match literal_text(unit)?.to_lowercase().as_str() {
        "year" => lit(1),
        "quarter" => part("quarter") * lit(3) - lit(2),
        "month" => part("month"),
        _ => return None,
    };
    Some(cast(make_date(part("year"), month, lit(1)), result))
}
