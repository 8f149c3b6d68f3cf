//! Finding the columns of JSON lines, and types that hold all their values.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, Schema};

use super::lines::Lines;
use super::value::{Kind, NON_FINITE, Value};
use crate::format::{Input, SchemaInference};
use crate::text::infer::{Common, NumberRange, moment_type};
use crate::text::parse::Parsing;
use crate::{Error, MAX_COLUMNS, Result, marks};

/// Objects within a line that have more keys than this are maps, and stay JSON.
const MAX_MEMBERS: usize = 1000;

#[derive(Default)]
pub struct Inference {
    columns: Members,
    context: Context,
}

#[derive(Default)]
struct Context {
    parsing: Parsing,
    /// The keys that objects within lines have had, at any depth.
    nested_keys: usize,
}

impl SchemaInference for Inference {
    fn observe(&mut self, file: &Input) -> Result<()> {
        let mut lines = Lines::new(file)?;
        while let Some(line) = lines.next_line()? {
            if let Kind::Object(pairs) = &line.object()?.kind {
                self.columns.observe(pairs, &mut self.context);
            }
            if self.columns.values.len() > MAX_COLUMNS {
                return Err(Error::TooManyColumns);
            }
        }
        match self.columns.values.is_empty() && Lines::new(file)?.next_line()?.is_some() {
            true => Err(Error::data("its objects have no keys, so there are no columns", "give them a key")),
            false => Ok(()),
        }
    }

    fn finish(self: Box<Self>) -> Schema {
        Schema::new(self.columns.fields())
    }
}

/// The keys of objects, in the order of their first use.
#[derive(Default)]
struct Members {
    places: HashMap<String, usize>,
    values: Vec<(String, Values)>,
}

impl Members {
    fn observe(&mut self, pairs: &[(Cow<'_, str>, Value<'_>)], context: &mut Context) {
        for (key, value) in pairs {
            let place = self.places.get(key.as_ref()).copied().unwrap_or_else(|| {
                self.places.insert(key.to_string(), self.values.len());
                self.values.push((key.to_string(), Values::Null));
                self.values.len() - 1
            });
            self.values[place].1.observe(value, context);
        }
    }

    fn fields(&self) -> Fields {
        self.values.iter().map(|(key, values)| values.field(key)).collect()
    }
}

/// What the values of one key, or the items of its lists, have been.
enum Values {
    Null,
    Scalars(Scalars),
    Lists(Box<Values>),
    Objects(Members),
    /// They have no common shape.
    Json,
}

impl Values {
    fn observe(&mut self, value: &Value<'_>, context: &mut Context) {
        if matches!(self, Self::Null) {
            *self = match value.kind {
                Kind::Null => return,
                Kind::Array(_) => Self::Lists(Box::new(Self::Null)),
                Kind::Object(_) => Self::Objects(Members::default()),
                Kind::Boolean | Kind::Number | Kind::String(_) => Self::Scalars(Scalars::default()),
            };
        }
        match (&mut *self, &value.kind) {
            (_, Kind::Null) => {}
            (Self::Lists(items), Kind::Array(values)) => values.iter().for_each(|value| items.observe(value, context)),
            (Self::Objects(members), Kind::Object(pairs)) => {
                let known = members.values.len();
                members.observe(pairs, context);
                let count = members.values.len();
                context.nested_keys += count - known;
                if count > known && (count > MAX_MEMBERS || context.nested_keys > MAX_COLUMNS) {
                    *self = Self::Json;
                }
            }
            (Self::Scalars(scalars), Kind::Boolean | Kind::Number | Kind::String(_)) => scalars.observe(value, context),
            _ => *self = Self::Json,
        }
    }

    fn field(&self, name: &str) -> Field {
        let of_type = |data_type| Field::new(name, data_type, true);
        let marked = |key: &str, value: &str| {
            let mut field = of_type(DataType::Utf8);
            field.metadata_mut().insert(key, value);
            field
        };
        match self {
            Self::Null => of_type(DataType::Utf8),
            Self::Scalars(scalars) => match scalars.data_type() {
                Some(data_type) => of_type(data_type),
                None if scalars.are_numbers() => marked(marks::NUMBER_AS_TEXT, "true"),
                None => of_type(DataType::Utf8),
            },
            Self::Lists(items) => of_type(DataType::List(Arc::new(items.field("element")))),
            Self::Objects(members) if !members.values.is_empty() => of_type(DataType::Struct(members.fields())),
            Self::Objects(_) | Self::Json => marked(marks::EXTENSION, marks::JSON),
        }
    }
}

#[derive(Default)]
struct Scalars {
    numbers: Option<NumberRange>,
    /// Whether a string has been one of the words for a float that JSON has no number for.
    has_float_word: bool,
    /// The type of the booleans and of the other strings.
    others: Common,
}

impl Scalars {
    fn observe(&mut self, value: &Value<'_>, context: &Context) {
        match &value.kind {
            Kind::Number if NON_FINITE.contains(&value.text) => self.numbers.get_or_insert_default().needs_float = true,
            Kind::Number => self.numbers.get_or_insert_default().observe(value.text),
            Kind::String(text) if NON_FINITE.contains(&text.as_ref()) => self.has_float_word = true,
            Kind::String(text) => self.others.observe(|| moment_type(text, &context.parsing)),
            _ => self.others.observe(|| Some(DataType::Boolean)),
        }
    }

    fn are_numbers(&self) -> bool {
        self.numbers.is_some() && self.others == Common::Unseen
    }

    /// `None` for text.
    fn data_type(&self) -> Option<DataType> {
        match self.numbers {
            Some(mut numbers) => {
                numbers.needs_float |= self.has_float_word;
                numbers.data_type().filter(|_| self.are_numbers())
            }
            None => self.others.data_type().filter(|_| !self.has_float_word),
        }
    }
}
