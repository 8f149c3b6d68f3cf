//! Filters in a form simple enough to hand to a database.

use arrow::array::ArrayRef;
use arrow::datatypes::Schema;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

/// Columns are positions in the source. There is no negation, so leaving out a term of an `And` only keeps more rows.
#[derive(Debug, Clone)]
pub enum Condition {
    /// `value` holds one value, of the column's own type.
    Compare {
        column: usize,
        operator: &'static str,
        value: ArrayRef,
    },
    IsNull {
        column: usize,
        is_null: bool,
    },
    And(Vec<Condition>),
    Or(Vec<Condition>),
}

pub fn condition(filter: &Expr, source: &Schema) -> Option<Condition> {
    let position = |expression: &Expr| source.index_of(&expression.try_as_col()?.name).ok();
    let compare = |column: &Expr, operator: Operator, value: &Expr| {
        let (column, value) = (position(column)?, value.as_literal().filter(|value| !value.is_null())?);
        let operator = match operator {
            Operator::Eq => "=",
            Operator::NotEq => "<>",
            Operator::Lt => "<",
            Operator::LtEq => "<=",
            Operator::Gt => ">",
            Operator::GtEq => ">=",
            _ => return None,
        };
        let value = value.to_array().ok().filter(|value| value.data_type() == source.field(column).data_type())?;
        Some(Condition::Compare { column, operator, value })
    };
    let boolean = |value| Expr::Literal(ScalarValue::Boolean(Some(value)), None);
    match filter {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => {
            Some(Condition::And([left, right].into_iter().filter_map(|term| condition(term, source)).collect()))
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            Some(Condition::Or(vec![condition(left, source)?, condition(right, source)?]))
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            compare(left, *op, right).or_else(|| compare(right, op.swap()?, left))
        }
        // A longer list would pass the depth that SQLite allows an expression.
        Expr::InList(list) if !list.negated && list.list.len() <= 500 => list
            .list
            .iter()
            .map(|value| compare(&list.expr, Operator::Eq, value))
            .collect::<Option<_>>()
            .map(Condition::Or),
        Expr::IsNull(column) => Some(Condition::IsNull { column: position(column)?, is_null: true }),
        Expr::IsNotNull(column) => Some(Condition::IsNull { column: position(column)?, is_null: false }),
        Expr::Column(_) => compare(filter, Operator::Eq, &boolean(true)),
        Expr::Not(column) => compare(column, Operator::Eq, &boolean(false)),
        _ => None,
    }
}
