//! Turning the arrays that a library decodes into what their writer meant.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, RecordBatch, RecordBatchIterator, RecordBatchOptions, StringArray, make_array,
};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{
    DataType, Field, FieldRef, Int32Type, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit, Schema,
    SchemaRef,
};
use arrow::error::ArrowError;

use crate::extension::uuid_text;
use crate::{Batches, marks};

pub type Converted = Result<ArrayRef, ArrowError>;
type Conversion = Arc<dyn Fn(&ArrayRef) -> Converted + Send + Sync>;

/// The one form in which intervals are handed on.
pub const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);

/// A column, or a member of one, as its writer meant it, with the way there from its stored form.
#[derive(Clone)]
pub struct Column {
    pub field: Field,
    conversion: Option<Conversion>,
}

impl Column {
    pub fn as_stored(stored: &Field) -> Self {
        Self { field: Field::new(stored.name(), stored.data_type().clone(), stored.is_nullable()), conversion: None }
    }

    /// A list, a map or a struct. `members` has a column for each of its [`members`].
    pub fn nested(stored: &Field, members: Vec<Self>) -> Self {
        let data_type = with_members(stored.data_type(), members.iter().map(|member| member.field.clone()).collect());
        let column = Self::as_stored(stored).unreadable_with(&members);
        if &data_type == stored.data_type() && members.iter().all(|member| member.conversion.is_none()) {
            return column;
        }
        column.then(data_type.clone(), move |array| {
            let data = array.to_data();
            let convert = |(member, child): (&Self, &arrow::array::ArrayData)| {
                member.convert(&make_array(child.clone())).map(|child| child.to_data())
            };
            let children = members.iter().zip(data.child_data()).map(convert).collect::<Result<_, _>>()?;
            data.into_builder().data_type(data_type.clone()).child_data(children).build().map(make_array)
        })
    }

    pub fn data_type(&self) -> &DataType {
        self.field.data_type()
    }

    pub fn convert(&self, stored: &ArrayRef) -> Converted {
        self.conversion.as_ref().map_or_else(|| Ok(stored.clone()), |conversion| conversion(stored))
    }

    /// Adds a step that gives arrays of the type `to`.
    pub fn then(self, to: DataType, step: impl Fn(&ArrayRef) -> Converted + Send + Sync + 'static) -> Self {
        let field = self.field.clone().with_data_type(to);
        Self { field, conversion: Some(Arc::new(move |stored| step(&self.convert(stored)?))) }
    }

    /// The same bits under another type.
    pub fn retyped(self, to: DataType) -> Self {
        if self.data_type() == &to { self } else { self.then(to.clone(), move |array| retype(array, &to)) }
    }

    pub fn cast(self, to: DataType) -> Self {
        let strict = || CastOptions { safe: false, ..Default::default() };
        self.then(to.clone(), move |array| cast_with_options(array, &to, &strict()))
    }

    /// From a count of months in 32 bits.
    pub fn months(self) -> Self {
        self.then(INTERVAL, |months| {
            let interval = |months| IntervalMonthDayNano::new(months, 0, 0);
            Ok(Arc::new(months.as_primitive::<Int32Type>().unary::<_, IntervalMonthDayNanoType>(interval)))
        })
    }

    /// From 16 bytes.
    pub fn uuid(self) -> Self {
        self.marked(marks::EXTENSION, marks::UUID).then(DataType::Utf8, |bytes| {
            Ok(Arc::new(bytes.as_fixed_size_binary().iter().map(|bytes| uuid_text(bytes?)).collect::<StringArray>()))
        })
    }

    pub fn marked(mut self, key: &str, value: impl Into<String>) -> Self {
        self.field.metadata_mut().insert(key, value);
        self
    }

    /// A whole is unreadable if one of its parts is.
    pub fn unreadable_with(self, parts: &[Self]) -> Self {
        match parts.iter().find_map(|part| part.field.metadata().get(marks::UNREADABLE)) {
            Some(what) => self.marked(marks::UNREADABLE, what),
            None => self,
        }
    }
}

pub fn retype(array: &ArrayRef, to: &DataType) -> Converted {
    array.to_data().into_builder().data_type(to.clone()).build().map(make_array)
}

/// A struct's fields, a list's item, or a map's one struct of entries. Any other type has none.
pub fn members(data_type: &DataType) -> Option<&[FieldRef]> {
    match data_type {
        DataType::Struct(members) => Some(members),
        DataType::List(member) | DataType::Map(member, _) => Some(std::slice::from_ref(member)),
        _ => None,
    }
}

/// The same kind of type, with other [`members`].
pub fn with_members(data_type: &DataType, mut members: Vec<Field>) -> DataType {
    match data_type {
        DataType::Struct(_) => DataType::Struct(members.into()),
        DataType::List(_) if let Some(item) = members.pop() => DataType::List(Arc::new(item)),
        DataType::Map(_, is_sorted) if let Some(entries) = members.pop() => {
            DataType::Map(Arc::new(entries), *is_sorted)
        }
        other => other.clone(),
    }
}

pub fn schema(columns: &[Column]) -> SchemaRef {
    Arc::new(Schema::new(columns.iter().map(|column| column.field.clone()).collect::<Vec<_>>()))
}

/// `columns` has one for each of the batches'.
pub fn batches(stored: Batches, columns: Vec<Column>) -> Batches {
    let schema = schema(&columns);
    let meant = schema.clone();
    let restore = move |batch: Result<RecordBatch, ArrowError>| {
        let batch = batch?;
        let convert = |(column, array): (&Column, &ArrayRef)| {
            let in_column = |error| ArrowError::ComputeError(format!("column `{}`: {error}", column.field.name()));
            column.convert(array).map_err(in_column)
        };
        let arrays = columns.iter().zip(batch.columns()).map(convert).collect::<Result<_, _>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        RecordBatch::try_new_with_options(meant.clone(), arrays, &options)
    };
    Box::new(RecordBatchIterator::new(stored.map(restore), schema))
}
