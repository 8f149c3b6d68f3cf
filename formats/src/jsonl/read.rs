//! Reading JSON lines as batches of given columns.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, RecordBatch, RecordBatchIterator, StringArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field, Fields, SchemaRef};

use super::lines::Lines;
use super::value::{Kind, Value};
use crate::extension::Extension;
use crate::format::{Input, ReadOptions, TypedFile};
use crate::text::parse::Parsing;
use crate::text::shorten;
use crate::{Batches, Error, Result, type_names};

const BATCH_BYTES: usize = 1 << 20;
/// Keys that a line lacks take room too.
const BATCH_CELLS: usize = 1 << 18;
const REMEDY: &str =
    "correct the line; or move the file away from the manifest, which gives the columns and their types";

pub struct File(pub Input);

impl TypedFile for File {
    fn schema(&self) -> Option<&SchemaRef> {
        None
    }

    fn read(&self, options: &ReadOptions<'_>) -> Result<Batches> {
        let unknown = || Error::data("it is JSON lines, among files of another format", "move it out of the directory");
        let (schema, mut lines) = (options.schema.ok_or_else(unknown)?.clone(), Lines::new(&self.0)?);
        let (wanted, rows) = (schema.clone(), (BATCH_CELLS / schema.flattened_fields().len().max(1)).clamp(1, 8192));
        let next = move || next_batch(&mut lines, &wanted, rows).map_err(Into::into).transpose();
        Ok(Box::new(RecordBatchIterator::new(std::iter::from_fn(next), schema)))
    }
}

fn next_batch(lines: &mut Lines, schema: &SchemaRef, rows: usize) -> Result<Option<RecordBatch>> {
    let (mut taken, mut bytes) = (Vec::new(), 0);
    while taken.len() < rows
        && bytes < BATCH_BYTES
        && let Some(line) = lines.next_line()?
    {
        bytes += line.text.len();
        taken.push(line);
    }
    if taken.is_empty() {
        return Ok(None);
    }
    let objects = taken.iter().map(|line| line.object()).collect::<Result<Vec<_>>>()?;
    let cells: Vec<_> = taken.iter().zip(&objects).map(|(line, object)| Cell::new(line.number, object)).collect();
    Ok(Some(RecordBatch::try_new(schema.clone(), members(&cells, schema.fields(), "")?)?))
}

/// A value with its line. It is `None` for `null`, and for a key that is missing.
#[derive(Clone, Copy)]
struct Cell<'a> {
    line: u64,
    value: Option<&'a Value<'a>>,
}

impl<'a> Cell<'a> {
    fn new(line: u64, value: &'a Value<'a>) -> Self {
        Self { line, value: Some(value).filter(|value| !matches!(value.kind, Kind::Null)) }
    }

    fn is_not(self, what: &str, path: &str) -> Error {
        let shown = shorten(self.value.map_or("null", |value| value.text));
        Error::at_line(self.line, format!("column `{path}`: {shown} is not a valid {what}"), REMEDY)
    }
}

/// One array for each of the `fields` of objects. `path` names the objects, and is empty for whole lines.
fn members(objects: &[Cell<'_>], fields: &Fields, path: &str) -> Result<Vec<ArrayRef>> {
    let path_of = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    let places: HashMap<_, _> = fields.iter().enumerate().map(|(at, field)| (field.name().as_str(), at)).collect();
    let mut columns = vec![vec![Cell { line: 0, value: None }; objects.len()]; fields.len()];
    for (row, object) in objects.iter().enumerate() {
        let Some(value) = object.value else { continue };
        let Kind::Object(pairs) = &value.kind else { return Err(object.is_not("object", path)) };
        for (key, value) in pairs {
            let refusal = |reason: &str, remedy: &str| {
                Error::at_line(object.line, format!("the key `{}` {reason}", path_of(key)), remedy)
            };
            let place = *places.get(key.as_ref()).ok_or_else(|| refusal("is not among the columns", REMEDY))?;
            // Lines count from 1.
            if std::mem::replace(&mut columns[place][row], Cell::new(object.line, value)).line != 0 {
                return Err(refusal("occurs twice in one object", "remove or rename one"));
            }
        }
    }
    columns.iter().zip(fields).map(|(cells, field)| column(cells, field, &path_of(field.name()))).collect()
}

fn column(cells: &[Cell<'_>], field: &Field, path: &str) -> Result<ArrayRef> {
    let nulls = || Some(cells.iter().map(|cell| cell.value.is_some()).collect::<NullBuffer>());
    match field.data_type() {
        DataType::Struct(fields) => {
            Ok(Arc::new(StructArray::try_new(fields.clone(), members(cells, fields, path)?, nulls())?))
        }
        DataType::List(item) => {
            let (mut items, mut lengths) = (Vec::new(), Vec::new());
            for cell in cells {
                let own = match cell.value.map(|value| &value.kind) {
                    None => &[][..],
                    Some(Kind::Array(own)) => own,
                    Some(_) => return Err(cell.is_not("list", path)),
                };
                items.extend(own.iter().map(|value| Cell::new(cell.line, value)));
                lengths.push(own.len());
            }
            let (offsets, items) = (OffsetBuffer::from_lengths(lengths), column(&items, item, path)?);
            Ok(Arc::new(ListArray::try_new(item.clone(), offsets, items, nulls())?))
        }
        data_type => {
            let is_json = Extension::of(field) == Some(Extension::Json);
            let values = cells.iter().map(|cell| cell.value);
            let texts: StringArray =
                values.map(|value| value.map(|value| if is_json { value.text } else { value.content() })).collect();
            let parsing = Parsing { non_finite: data_type.is_temporal(), trims: false, ..Parsing::default() };
            let mut faults = Vec::new();
            let array = parsing.column(&texts, data_type, &mut faults)?;
            faults.first().map_or(Ok(array), |&(row, _)| Err(cells[row].is_not(&type_names::name(data_type), path)))
        }
    }
}
