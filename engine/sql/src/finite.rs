//! Functions and casts that fail where DataFusion's make infinity or NaN of finite numbers.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array};
use arrow::compute::{cast, nullif};
use arrow::datatypes::{DataType, Float64Type};
use datafusion::common::{Result, exec_err, internal_err};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

const FUNCTIONS: [&str; 15] = [
    "power", "exp", "ln", "log", "log2", "log10", "sqrt", "sinh", "cosh", "cot", "asin", "acos", "acosh", "atanh",
    "degrees",
];

/// Gives its first argument, which was computed from the others.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Finite {
    operation: String,
    /// It gives NULL in place of an error.
    is_try: bool,
    signature: Signature,
}

impl Finite {
    /// The guard around an expression that needs one.
    pub fn around(expression: &Expr, type_of: impl Fn(&Expr) -> DataType) -> Option<Expr> {
        let narrows =
            |operand: &Expr| type_of(expression) == DataType::Float32 && type_of(operand) == DataType::Float64;
        let (operation, operands) = match expression {
            Expr::Cast(cast) if narrows(&cast.expr) => ("the cast to REAL", std::slice::from_ref(&*cast.expr)),
            Expr::TryCast(cast) if narrows(&cast.expr) => ("the cast to REAL", std::slice::from_ref(&*cast.expr)),
            Expr::ScalarFunction(call) if FUNCTIONS.contains(&call.name()) && type_of(expression).is_floating() => {
                (call.name(), &call.args[..])
            }
            _ => return None,
        };
        let (is_try, signature) =
            (matches!(expression, Expr::TryCast(_)), Signature::variadic_any(Volatility::Immutable));
        let arguments = [expression].into_iter().chain(operands).cloned().collect();
        Some(ScalarUDF::new_from_impl(Self { operation: operation.to_owned(), is_try, signature }).call(arguments))
    }
}

impl ScalarUDFImpl for Finite {
    fn name(&self) -> &str {
        if self.is_try { "finite_or_null" } else { "finite" }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        arguments.first().cloned().map_or_else(|| internal_err!("`finite` has no argument"), Ok)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let arrays =
            call.args.iter().map(|argument| argument.to_array(call.number_rows)).collect::<Result<Vec<_>>>()?;
        let doubles = |array: &ArrayRef| Ok(cast(array, &DataType::Float64)?.as_primitive::<Float64Type>().clone());
        let doubles = arrays.iter().map(doubles).collect::<Result<Vec<Float64Array>>>()?;
        let [result, operands @ ..] = &doubles[..] else { return internal_err!("`finite` has no argument") };
        let is_lost = |row: usize| {
            result.is_valid(row)
                && !result.value(row).is_finite()
                && operands.iter().all(|it| it.value(row).is_finite())
        };
        match (0..result.len()).find(|&row| is_lost(row)) {
            None => Ok(arrays[0].clone().into()),
            Some(_) if self.is_try => {
                let lost: BooleanArray = (0..result.len()).map(|row| Some(is_lost(row))).collect();
                Ok(nullif(&arrays[0], &lost)?.into())
            }
            Some(row) => {
                let operands: Vec<_> = operands.iter().map(|operand| format!("{:?}", operand.value(row))).collect();
                exec_err!("{} has no finite result for {}", self.operation, operands.join(", "))
            }
        }
    }
}
