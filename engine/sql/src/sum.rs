//! A `sum` that cannot wrap round: DataFusion's own, over a type wide enough. The sum of bigints is a decimal, as
//! in PostgreSQL.

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::utils::take_function_args;
use datafusion::common::{Result, plan_err};
use datafusion::functions_aggregate::sum::Sum;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{Accumulator, AggregateUDFImpl, GroupsAccumulator, ReversedUDAF, Signature, Volatility};

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct WideSum {
    inner: Sum,
    signature: Signature,
}

impl Default for WideSum {
    fn default() -> Self {
        Self { inner: Sum::new(), signature: Signature::user_defined(Volatility::Immutable) }
    }
}

impl AggregateUDFImpl for WideSum {
    fn name(&self) -> &str {
        "sum"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, arguments: &[DataType]) -> Result<Vec<DataType>> {
        let [argument] = take_function_args("sum", arguments)?;
        Ok(vec![match *argument {
            DataType::Int64 | DataType::UInt64 => DataType::Decimal128(20, 0),
            ref small if small.is_integer() || small.is_null() => DataType::Int64,
            ref float if float.is_floating() => DataType::Float64,
            // The sum has ten digits more, or 38. It is narrowed again, with a check, on its way out.
            DataType::Decimal128(precision @ 29.., scale) => DataType::Decimal256(precision, scale),
            DataType::Decimal128(..) | DataType::Decimal256(..) | DataType::Duration(_) => argument.clone(),
            _ => return plan_err!("sum takes numbers, and not {argument}"),
        }])
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.inner.return_type(arguments)
    }

    fn accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.inner.accumulator(arguments)
    }

    fn state_fields(&self, arguments: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        self.inner.state_fields(arguments)
    }

    fn groups_accumulator_supported(&self, arguments: AccumulatorArgs) -> bool {
        self.inner.groups_accumulator_supported(arguments)
    }

    fn create_groups_accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        self.inner.create_groups_accumulator(arguments)
    }

    fn create_sliding_accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.inner.create_sliding_accumulator(arguments)
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        ReversedUDAF::Identical
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }
}
