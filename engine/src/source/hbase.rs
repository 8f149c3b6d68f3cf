//! A family of an HBase table as a source. Each region is a split.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use sqarrow_connectors::hbase::{Family, Page};
use sqarrow_connectors::names::{position, suggestion};
use sqarrow_formats::text::parse::Parsing;
use sqarrow_formats::text::shorten;

use crate::job::hbase::{ONE_GATEWAY, SEPARATOR};
use crate::pipeline::{
    Attempt, Batch, BatchStream, Provenance, Run, Scan, ScanPlan, ScanRequest, SinkInfo, Source, SourceInfo, Split,
    TableInfo,
};
use crate::runtime::cpu::pull;
use crate::runtime::memory::count_rows;
use crate::runtime::mutex::Locked;
use crate::values::batch_of;
use crate::{Engine, Error, HBaseTable, Result};

pub struct HBaseSource {
    run: Run,
    table: HBaseTable,
    regions: Option<Regions>,
}

impl HBaseSource {
    pub fn new(run: &Run, table: &HBaseTable) -> Self {
        Self { run: run.clone(), table: table.clone(), regions: None }
    }
}

#[async_trait]
impl Source for HBaseSource {
    /// HBase has no schema, so the target's columns stand in for one.
    async fn describe(&mut self, target: &SinkInfo) -> Result<SourceInfo> {
        let (columns, is_choice) = match &target.table {
            Some(TableInfo { existing: Some(_), in_order, chosen, .. }) => {
                let column = |field: &Field| (field.name().clone(), field.data_type() == &DataType::Binary);
                (in_order.iter().map(column).collect(), !chosen.is_empty())
            }
            Some(TableInfo { chosen, .. }) if !chosen.is_empty() => {
                (chosen.iter().map(|name| (name.clone(), false)).collect(), true)
            }
            _ => {
                return Err(Error::new(
                    "[[create-table]] cannot know an HBase table's columns",
                    "name them with [[columns]]",
                ));
            }
        };
        let schema =
            self.regions.insert(Regions::open(&self.run.engine, &self.table, columns, is_choice)?).schema.clone();
        Ok(SourceInfo { name: Some(self.table.name.clone()), ..SourceInfo::new(schema) })
    }

    async fn scan(&mut self, _request: ScanRequest) -> Result<Arc<dyn Scan>> {
        let mut regions = self.regions.take().ok_or_else(|| Error::internal("the table has not been described"))?;
        let split = |region: usize| Split { key: region.into(), name: regions.name(region), bytes: 0 };
        let splits: Vec<_> = (0..regions.bounds.len() - 1).map(split).collect();
        let place = format!("{} region(s) of the HBase table `{}`", splits.len(), self.table.name);
        regions.plan = ScanPlan {
            splits,
            method: "one for each region".to_owned(),
            obstacle: Some(ONE_GATEWAY),
            provenance: Provenance { place, ..Provenance::default() },
            ..ScanPlan::default()
        };
        Ok(Arc::new(regions))
    }
}

#[async_trait]
impl Scan for Regions {
    fn plan(&self) -> &ScanPlan {
        &self.plan
    }

    fn read(self: Arc<Self>, split: &Split, _attempt: &Attempt) -> BatchStream {
        self.read_region(split.key.as_u64().unwrap_or(0) as usize)
    }

    async fn count(&self) -> Result<u64> {
        let whole = Self {
            family: self.family().into(),
            schema: self.schema.clone(),
            key: self.key.clone(),
            is_choice: self.is_choice,
            bounds: vec![Vec::new(); 2],
            plan: ScanPlan::default(),
        };
        count_rows(Arc::new(whole).read_region(0)).await
    }
}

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
    plan: ScanPlan,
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
        let mut family = table.connect(&engine.stores)?;
        family.require(false, "check [[hbase-table]] and [[column-family]]")?;
        let bounds = [vec![Vec::new()], family.region_starts()?, vec![Vec::new()]].concat();
        let field = |(name, is_binary): &(String, bool)| {
            Field::new(name, if *is_binary { DataType::Binary } else { DataType::Utf8 }, true)
        };
        let schema = Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()));
        Ok(Self { family: family.into(), schema, key, is_choice, bounds, plan: ScanPlan::default() })
    }

    fn family(&self) -> Family {
        self.family.locked().clone()
    }

    pub fn name(&self, region: usize) -> String {
        format!("{} from key '{}'", self.family(), show(&self.bounds[region]))
    }

    fn read_region(self: Arc<Self>, region: usize) -> BatchStream {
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
        // Sqoop writes bytes in hexadecimal. Any other cell is taken as it is.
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
