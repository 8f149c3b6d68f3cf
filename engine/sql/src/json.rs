//! `to_json`, and access to JSON and to nested values by path, as in PostgreSQL: `->`, `->>`, `#>` and `#>>`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray, StructArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::utils::take_function_args;
use datafusion::common::{DFSchema, DataFusionError, Result, exec_datafusion_err, internal_err, plan_err};
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
};
use datafusion::sql::sqlparser::ast::BinaryOperator;
use serde::de::IgnoredAny;
use sqarrow_formats::extension::Extension;
use sqarrow_formats::{json, marks};

/// Turns the operators into calls of [`Function`].
#[derive(Debug)]
pub struct PathOperators;

impl ExprPlanner for PathOperators {
    fn plan_binary_op(&self, binary: RawBinaryExpr, _: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        let (result, steps) = match binary.op {
            BinaryOperator::Arrow => (Output::Part, vec![binary.right]),
            BinaryOperator::LongArrow => (Output::PartAsText, vec![binary.right]),
            BinaryOperator::HashArrow => (Output::Path, steps_of(&binary.right)?),
            BinaryOperator::HashLongArrow => (Output::PathAsText, steps_of(&binary.right)?),
            _ => return Ok(PlannerResult::Original(binary)),
        };
        Ok(PlannerResult::Planned(Function::udf(result, "").call([vec![binary.left], steps].concat())))
    }
}

/// Of a path such as `'{a,0,b}'`.
fn steps_of(path: &Expr) -> Result<Vec<Expr>> {
    let text = path.as_literal().and_then(|value| value.try_as_str()?);
    match text.and_then(|text| text.trim().strip_prefix('{')?.strip_suffix('}')) {
        Some("") => Ok(Vec::new()),
        Some(steps) if !steps.contains(['"', '\\', '{']) => Ok(steps.split(',').map(|step| lit(step.trim())).collect()),
        _ => plan_err!("#> and #>> take a constant path with no quotes, such as '{{a,0,b}}'; for others, chain ->"),
    }
}

/// For a field of strings that are JSON already, which `to_json` then leaves as they are.
pub fn mark_as_json(mut field: Field) -> Field {
    field.metadata_mut().insert(marks::EXTENSION.to_owned(), marks::JSON.to_owned());
    field
}

/// `number_marker` is the key in field metadata of numbers that are carried as text.
pub fn to_json(number_marker: &'static str) -> ScalarUDF {
    Function::udf(Output::Whole, number_marker)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Output {
    Whole,
    /// Of names and values in turn. A struct of them would forget which values are JSON.
    Object,
    /// A string is a key, and a number a position.
    Part,
    PartAsText,
    /// A step is whichever the value there takes.
    Path,
    PathAsText,
}

/// Takes a value, then the steps into it.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Function {
    output: Output,
    number_marker: &'static str,
    signature: Signature,
}

impl Function {
    fn udf(output: Output, number_marker: &'static str) -> ScalarUDF {
        ScalarUDF::new_from_impl(Self {
            output,
            number_marker,
            signature: Signature::variadic_any(Volatility::Immutable),
        })
    }

    fn gives_text(&self) -> bool {
        matches!(self.output, Output::PartAsText | Output::PathAsText)
    }

    /// The JSON of a struct that the query itself makes.
    fn as_object(&self, expression: &Expr) -> Option<Expr> {
        let Expr::ScalarFunction(call) = expression else { return None };
        let members = call.args.iter().map(|member| self.as_object(member).unwrap_or_else(|| member.clone()));
        (call.name() == "named_struct").then(|| Self::udf(Output::Object, self.number_marker).call(members.collect()))
    }

    /// NULL where a step leads nowhere.
    fn follow(&self, document: &str, steps: &[(ArrayRef, bool)], row: usize) -> serde_json::Result<Option<String>> {
        let takes_either = matches!(self.output, Output::Path | Output::PathAsText);
        serde_json::from_str::<IgnoredAny>(document)?;
        let mut value = document.trim();
        for (keys, is_position) in steps {
            let key = keys.is_valid(row).then(|| keys.as_string::<i32>().value(row));
            let part = match (value.as_bytes().first(), key) {
                (Some(b'{'), Some(key)) if !is_position => {
                    let is_named =
                        |[name, _]: &&[&str; 2]| serde_json::from_str::<String>(name).is_ok_and(|name| name == key);
                    parts(value).as_chunks().0.iter().rfind(is_named).map(|[_, part]| *part)
                }
                (Some(b'['), Some(key)) if *is_position || takes_either => {
                    let items = parts(value);
                    let from_start =
                        |at: isize| if at < 0 { items.len().checked_add_signed(at) } else { Some(at as usize) };
                    key.parse().ok().and_then(from_start).and_then(|at| items.get(at).copied())
                }
                _ => None,
            };
            let Some(part) = part else { return Ok(None) };
            value = part;
        }
        match self.gives_text() && (value == "null" || value.starts_with('"')) {
            true => serde_json::from_str(value),
            false => Ok(Some(value.to_owned())),
        }
    }
}

/// `NaN` and the infinities become strings.
fn numbers_as_json(numbers: &StringArray) -> StringArray {
    let spell = |text: &str| match serde_json::from_str::<IgnoredAny>(text) {
        Ok(_) => text.to_owned(),
        Err(_) => serde_json::Value::from(text).to_string(),
    };
    numbers.iter().map(|text| text.map(spell)).collect()
}

fn struct_of(call: &ScalarFunctionArgs) -> Result<ArrayRef> {
    let member = |([name, value], [_, field]): (&[ColumnarValue; 2], &[FieldRef; 2])| {
        let ColumnarValue::Scalar(name) = name else { return internal_err!("a member's name is not constant") };
        let field = field.as_ref().clone().with_name(name.to_string()).with_nullable(true);
        Ok((Arc::new(field), value.to_array(call.number_rows)?))
    };
    let members = call.args.as_chunks().0.iter().zip(call.arg_fields.as_chunks().0).map(member);
    let (fields, arrays): (Vec<_>, _) = members.collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new(fields.into(), arrays, None)?))
}

/// The text of each item of a valid array, or of each key and value of an object. Numbers so keep all their digits.
fn parts(container: &str) -> Vec<&str> {
    let mut rest = &container[1..];
    let next = || {
        rest = rest.trim_start_matches([',', ':', ' ', '\t', '\r', '\n']);
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        let part;
        (part, rest) = rest.split_at(values.byte_offset());
        Some(part)
    };
    std::iter::from_fn(next).collect()
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        match self.output {
            Output::Whole | Output::Object => "to_json",
            Output::Part => "json_part",
            Output::PartAsText => "json_part_text",
            Output::Path => "json_path",
            Output::PathAsText => "json_path_text",
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("the result is a field, with its metadata")
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let is_step = |field: &FieldRef| field.data_type().is_string() || field.data_type().is_integer();
        if self.output == Output::Whole {
            let [_] = take_function_args(self.name(), call.arg_fields)?;
        } else if self.output != Output::Object
            && let Some(step) = call.arg_fields.iter().skip(1).find(|field| !is_step(field))
        {
            return plan_err!("a step into JSON is a key or a position, and not of type {}", step.data_type());
        }
        let field = Field::new(self.name(), DataType::Utf8, true);
        Ok(Arc::new(if self.gives_text() { field } else { mark_as_json(field) }))
    }

    fn simplify(&self, arguments: Vec<Expr>, _: &SimplifyContext) -> Result<ExprSimplifyResult> {
        let object = arguments.first().filter(|_| self.output == Output::Whole).and_then(|value| self.as_object(value));
        Ok(object.map_or(ExprSimplifyResult::Original(arguments), ExprSimplifyResult::Simplified))
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        for (value, field) in call.args.iter_mut().zip(&mut call.arg_fields) {
            if field.data_type() == &DataType::Utf8 && field.metadata().contains_key(self.number_marker) {
                *value = ColumnarValue::Array(Arc::new(numbers_as_json(value.to_array(call.number_rows)?.as_string())));
                *field = Arc::new(mark_as_json(field.as_ref().clone()));
            }
        }
        if self.output == Output::Object {
            call.args = vec![ColumnarValue::Array(struct_of(&call)?)];
        }
        let arrays = ColumnarValue::values_to_arrays(&call.args)?;
        let (Some((values, steps)), Some(field)) = (arrays.split_first(), call.arg_fields.first()) else {
            return internal_err!("no value to make JSON of");
        };
        // Text that is stepped into can only be meant as JSON, whatever its column's type.
        let is_whole = matches!(self.output, Output::Whole | Output::Object);
        let is_parsed = !is_whole && values.data_type().is_string();
        let extension = if is_parsed { Some(Extension::Json) } else { Extension::of(field) };
        let encoded =
            json::encode(values, extension.as_ref()).map_err(|error| DataFusionError::Execution(error.to_string()))?;
        if let Some(&row) = encoded.repeated_keys.first() {
            return Err(exec_datafusion_err!("a key occurs twice in one object: {:.80}", encoded.texts.value(row)));
        }
        if is_whole {
            return Ok(ColumnarValue::Array(Arc::new(encoded.texts)));
        }
        let as_text = |step: &ArrayRef| Ok((cast(step, &DataType::Utf8)?, step.data_type().is_integer()));
        let steps = steps.iter().map(as_text).collect::<Result<Vec<_>>>()?;
        let follow = |(row, document): (usize, Option<&str>)| {
            let Some(document) = document else { return Ok(None) };
            let not_json =
                |error| exec_datafusion_err!("`{}` holds {document:.80}, which is not JSON: {error}", field.name());
            self.follow(document, &steps, row).map_err(not_json)
        };
        Ok(ColumnarValue::Array(Arc::new(
            encoded.texts.iter().enumerate().map(follow).collect::<Result<StringArray>>()?,
        )))
    }
}
