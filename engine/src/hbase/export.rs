//! The regions of an HBase table as streams of rows.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use futures::{StreamExt, TryStreamExt};
use sqarrow_connectors::hbase::{Family, Page};
use sqarrow_connectors::names::{position, suggestion};
use sqarrow_formats::text::parse::Parsing;

use super::{HBaseTable, SEPARATOR};
use crate::cpu::pull;
use crate::memory::{Batch, Pieces};
use crate::tally::shorten;
use crate::values::batch_of;
use crate::{Engine, Error, Result};

const PAGE_BYTES: usize = 1 << 20;
const FIRST_PAGE_ROWS: usize = 16;
const MAX_PAGE_ROWS: usize = 5000;

pub struct Regions {
    family: std::sync::Mutex<Family>,
    pub schema: SchemaRef,
    key: Vec<usize>,
    /// Whether a qualifier that is none of the columns is passed over.
    is_choice: bool,
    /// Where each starts, and where the last one ends. An empty bound is none.
    bounds: Vec<Vec<u8>>,
}

impl Regions {
    /// `columns` are those to fill, each with whether it is binary. With `is_choice`, the user has named them.
    pub fn open(
        engine: &Engine,
        table: &HBaseTable,
        mut columns: Vec<(String, bool)>,
        is_choice: bool,
    ) -> Result<Self> {
        if table.row_key.is_empty() {
            return Err(Error::new(
                "an export from HBase needs [[hbase-row-key]]",
                "name the column or columns that the row key goes to",
            ));
        }
        let mut key = Vec::new();
        for name in &table.row_key {
            let names = columns.iter().map(|(name, _)| name.as_str());
            key.push(match position(name, names.clone()) {
                Some(column) => column,
                None if is_choice => (columns.len(), columns.push((name.clone(), false))).0,
                None => {
                    return Err(Error::new(
                        format!("the table has no column `{name}` for the row key"),
                        suggestion(name, names),
                    ));
                }
            });
        }
        let mut family = table.connect(engine)?;
        family.require(false, "check [[hbase-table]] and [[column-family]]")?;
        let bounds = [vec![Vec::new()], family.region_starts()?, vec![Vec::new()]].concat();
        let field = |(name, is_binary): &(String, bool)| {
            Field::new(name, if *is_binary { DataType::Binary } else { DataType::Utf8 }, true)
        };
        let schema = Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()));
        Ok(Self { family: family.into(), schema, key, is_choice, bounds })
    }

    pub fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    fn family(&self) -> Family {
        self.family.lock().unwrap_or_else(std::sync::PoisonError::into_inner).clone()
    }

    pub fn name(&self, region: usize) -> String {
        format!("{} from key '{}'", self.family(), show(&self.bounds[region]))
    }

    pub fn read(self: Arc<Self>, region: usize) -> Pieces {
        let (mut family, mut start, mut rows) = (self.family(), self.bounds[region].clone(), FIRST_PAGE_ROWS);
        let mut next = move || {
            let page = family.scan(&start, &self.bounds[region + 1], rows as i32)?;
            let Some((last, _)) = page.rows().last() else { return Ok(None) };
            start = [last, &[0]].concat();
            let batch = self.batch(&page)?;
            rows = (PAGE_BYTES * batch.num_rows() / batch.get_array_memory_size().max(1))
                .clamp(1, MAX_PAGE_ROWS.min(8 * rows));
            Ok(Some(batch))
        };
        pull(std::iter::from_fn(move || next().transpose())).map_ok(Batch::from).boxed()
    }

    fn batch(&self, page: &Page) -> Result<RecordBatch> {
        let names = self.schema.fields().iter().map(|field| field.name().as_str());
        let (mut places, mut keys) = (HashMap::new(), Vec::new());
        let mut columns: Vec<Vec<Option<&[u8]>>> = vec![Vec::new(); self.schema.fields().len()];
        for (row, (key, cells)) in page.rows().enumerate() {
            keys.push(key);
            columns.iter_mut().for_each(|values| values.push(None));
            for (qualifier, value) in cells {
                match *places
                    .entry(qualifier)
                    .or_insert_with(|| position(&String::from_utf8_lossy(qualifier), names.clone()))
                {
                    Some(column) if columns[column][row].is_none() => columns[column][row] = value,
                    None if self.is_choice => {}
                    _ => {
                        let cause = format!(
                            "row '{}' has the qualifier `{}`, for which the table has no column of its own",
                            show(key),
                            show(qualifier)
                        );
                        return Err(Error::data(cause, "add the column, or name those to export with [[columns]]"));
                    }
                }
            }
            // Cells, where the import stored the key in them too, cannot be misread.
            if self.key.iter().any(|&column| columns[column][row].is_none()) {
                let parts: Vec<_> =
                    if self.key.len() == 1 { vec![key] } else { key.split(|&byte| byte == SEPARATOR).collect() };
                if parts.len() != self.key.len() {
                    let cause = format!(
                        "the row key '{}' has {} parts between `_`, and {} are expected",
                        show(key),
                        parts.len(),
                        self.key.len()
                    );
                    return Err(Error::data(
                        cause,
                        "import it with -D sqoop.hbase.add.row.key=true, or export it whole to one column",
                    ));
                }
                self.key.iter().zip(parts).for_each(|(&column, part)| columns[column][row] = Some(part));
            }
        }
        let arrays = columns.into_iter().zip(self.schema.fields()).map(|(values, field)| array(values, field, &keys));
        batch_of(&self.schema, arrays.collect::<Result<_>>()?, keys.len())
    }
}

fn array(values: Vec<Option<&[u8]>>, field: &Field, keys: &[&[u8]]) -> Result<ArrayRef> {
    let texts: StringArray = values.iter().map(|value| value.and_then(|bytes| str::from_utf8(bytes).ok())).collect();
    if field.data_type() == &DataType::Binary {
        // Sqoop spells bytes in hexadecimal. Any other cell is taken as it is.
        let mut faults = Vec::new();
        let parsed = Parsing { trims: false, ..Parsing::default() }.column(&texts, &DataType::Binary, &mut faults)?;
        let parsed = arrow::array::AsArray::as_binary::<i32>(&parsed).iter();
        return Ok(Arc::new(parsed.zip(&values).map(|(parsed, raw)| parsed.or(*raw)).collect::<BinaryArray>()));
    }
    match texts.iter().zip(&values).position(|(text, value)| text.is_some() != value.is_some()) {
        Some(row) => Err(Error::data(
            format!("row '{}': `{}` is not UTF-8 text", show(keys[row]), field.name()),
            "cells must be text, as Sqoop writes them; export this one to a binary column",
        )),
        None => Ok(Arc::new(texts)),
    }
}

fn show(bytes: &[u8]) -> String {
    shorten(&String::from_utf8_lossy(bytes))
}
