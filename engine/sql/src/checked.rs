//! Arithmetic that fails where DataFusion's wraps round or yields infinity.

use arrow::array::{Array, ArrayRef, AsArray, Datum, Scalar};
use arrow::compute::kernels::numeric;
use arrow::datatypes::{DataType, Float64Type};
use arrow::error::ArrowError;
use datafusion::common::utils::take_function_args;
use datafusion::common::{Result, ScalarValue, exec_err};
use datafusion::logical_expr::{
    ColumnarValue, Expr, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

type Kernel = fn(&dyn Datum, &dyn Datum) -> Result<ArrayRef, ArrowError>;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Checked {
    operator: Operator,
    signature: Signature,
}

impl Checked {
    /// Whether DataFusion's own operator is unsafe on two values of this type.
    pub fn is_needed(operator: Operator, operands: &DataType) -> bool {
        match operator {
            Operator::Plus | Operator::Minus | Operator::Multiply => operands.is_integer() || operands.is_floating(),
            Operator::Divide | Operator::Modulo => operands.is_floating(),
            _ => false,
        }
    }

    pub fn call(left: Expr, operator: Operator, right: Expr) -> Expr {
        ScalarUDF::new_from_impl(Self { operator, signature: Signature::any(2, Volatility::Immutable) })
            .call(vec![left, right])
    }

    fn name_and_kernel(&self) -> (&'static str, Kernel) {
        match self.operator {
            Operator::Plus => ("checked_add", numeric::add),
            Operator::Minus => ("checked_subtract", numeric::sub),
            Operator::Multiply => ("checked_multiply", numeric::mul),
            Operator::Divide => ("checked_divide", numeric::div),
            _ => ("checked_remainder", numeric::rem),
        }
    }

    /// Finite operands must give a finite result. Infinity and NaN from the source pass through.
    fn check_floats(&self, operands: [&ArrayRef; 2], result: &ArrayRef) -> Result<()> {
        let doubles = |array: &ArrayRef| arrow::compute::cast(array, &DataType::Float64);
        let (left, right, result) = (doubles(operands[0])?, doubles(operands[1])?, doubles(result)?);
        let at = |array: &ArrayRef, row: usize| array.as_primitive::<Float64Type>().value(row.min(array.len() - 1));
        for (row, value) in result.as_primitive::<Float64Type>().values().iter().enumerate() {
            if !value.is_finite() && result.is_valid(row) && at(&left, row).is_finite() && at(&right, row).is_finite() {
                let fault = if at(&right, row) == 0.0 { "Divide by zero error" } else { "Arithmetic overflow" };
                return exec_err!("{fault}: {:?} {} {:?}", at(&left, row), self.operator, at(&right, row));
            }
        }
        Ok(())
    }
}

impl ScalarUDFImpl for Checked {
    fn name(&self) -> &str {
        self.name_and_kernel().0
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, operands: &[DataType]) -> Result<DataType> {
        take_function_args(self.name(), operands).map(|[left, _]| left.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let [left, right] = take_function_args(self.name(), &call.args)?;
        let arrays = [left.to_array(1)?, right.to_array(1)?];
        let datum = |operand: &ColumnarValue, array: &ArrayRef| -> Box<dyn Datum> {
            match operand {
                ColumnarValue::Scalar(_) => Box::new(Scalar::new(array.clone())),
                ColumnarValue::Array(_) => Box::new(array.clone()),
            }
        };
        let result = self.name_and_kernel().1(&*datum(left, &arrays[0]), &*datum(right, &arrays[1]))?;
        if result.data_type().is_floating() {
            self.check_floats(arrays.each_ref(), &result)?;
        }
        Ok(match (left, right) {
            (ColumnarValue::Scalar(_), ColumnarValue::Scalar(_)) => ScalarValue::try_from_array(&result, 0)?.into(),
            _ => result.into(),
        })
    }
}
