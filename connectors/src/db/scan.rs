//! The statement that reads a split, and the decoding of what it returns.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};
use bytes::Bytes;

use super::decode::{Cells, Flaws, Span};
use super::geometry::AxisOrder;
use super::relation::{has_word, with_condition};
use super::split::Split;
use super::{Column, Dialect, Flaw, Origin, Relation, fields, metadata, mysql, postgres};
use crate::{Error, Result};

/// Whole rows, as the database sent them.
pub struct Chunk {
    pub(super) data: Bytes,
    pub(super) rows: usize,
}

impl Chunk {
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn bytes(&self) -> usize {
        self.data.len()
    }
}

pub struct Decoded {
    pub batch: RecordBatch,
    /// With the position of the column that each is in.
    pub flaws: Vec<(usize, Flaw)>,
}

/// Some columns of a relation, under further conditions.
#[derive(Clone)]
pub struct Scan {
    pub(super) relation: Relation,
    projection: Vec<usize>,
    conditions: Vec<String>,
    schema: SchemaRef,
}

impl Scan {
    /// `conditions` are SQL over [`Scan::column_sql`] names.
    pub fn new(relation: &Relation, projection: Vec<usize>, conditions: Vec<String>) -> Self {
        let field = |index: &usize| {
            let mut field = relation.columns[*index].field();
            if relation.latitude_first.contains(index) {
                field
                    .metadata_mut()
                    .insert(metadata::AXIS_ORDER.to_owned(), AxisOrder::LatitudeFirst.name().to_owned());
            }
            field
        };
        let fields: Vec<_> = projection.iter().map(field).collect();
        Self { relation: relation.clone(), projection, conditions, schema: Arc::new(Schema::new(fields)) }
    }

    pub fn dialect(&self) -> Dialect {
        self.relation.dialect
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// How a scan's conditions refer to a column.
    pub fn column_sql(relation: &Relation, column: usize) -> String {
        match (&relation.origin, relation.dialect) {
            // By position, since a query's columns may share a name.
            (Origin::Query(_), dialect) if names_by_position(dialect) || repeats_names(relation) => {
                format!("c{}", column + 1)
            }
            (_, dialect) => dialect.quote(&relation.columns[column].name),
        }
    }

    pub(super) fn columns(&self) -> impl ExactSizeIterator<Item = &Column> {
        self.projection.iter().map(|&index| &self.relation.columns[index])
    }

    pub fn sql(&self, split: &Split) -> String {
        let (relation, dialect) = (&self.relation, self.relation.dialect);
        if dialect == Dialect::Mainframe {
            return format!("RETR '{}'", split.condition.as_deref().unwrap_or_default());
        }
        let select = |&index: &usize| {
            let name = Self::column_sql(relation, index);
            relation.columns[index].expression.map_or(name.clone(), |expression| expression(&name))
        };
        let list = match self.projection.as_slice() {
            [] if dialect.is_foreign() => "'x' AS one".to_owned(),
            [] => "NULL".to_owned(),
            columns => columns.iter().map(select).collect::<Vec<_>>().join(", "),
        };
        let mut conditions = self.conditions.clone();
        let from = match &relation.origin {
            Origin::Table { sql, .. } => {
                conditions.extend(relation.filter.iter().map(|filter| format!("({filter}\n)")));
                conditions.extend(relation.restriction.iter().chain(&split.condition).map(|sql| format!("({sql})")));
                format!("{sql}{}", relation.table_clause)
            }
            Origin::Query(text) => {
                let mut query = with_condition(text, split.condition.as_deref());
                if let Some(restriction) = &relation.restriction {
                    query = format!("SELECT * FROM {} WHERE {restriction}", dialect.subquery(&query, "r"));
                }
                let as_it_is = self.projection.iter().copied().eq(0..relation.columns.len())
                    && self.columns().all(|column| column.expression.is_none());
                match dialect.grammar() {
                    // MySQL forgets the order of a subquery, so a query is wrapped only if it must be.
                    _ if as_it_is && conditions.is_empty() => return query,
                    _ if names_by_position(dialect) => dialect.subquery(&query, &by_position(relation)),
                    Dialect::MySql => {
                        // It keeps the order of one that has a limit.
                        if has_word(&query, "order") && !has_word(&query, "limit") && !has_word(&query, "fetch") {
                            query += &format!("\nLIMIT {}", u64::MAX);
                        }
                        if repeats_names(relation) {
                            query = format!("WITH {} AS ({query}\n) SELECT * FROM q", by_position(relation));
                        }
                        dialect.subquery(&query, "q")
                    }
                    _ => dialect.subquery(&query, "q"),
                }
            }
        };
        match conditions.is_empty() {
            true => format!("SELECT {list} FROM {from}"),
            false => format!("SELECT {list} FROM {from} WHERE {}", conditions.join(" AND ")),
        }
    }

    pub(super) fn count_sql(&self, split: &Split) -> String {
        let rows = Self::new(&self.relation, Vec::new(), self.conditions.clone()).sql(split);
        format!("SELECT {} FROM {}", self.relation.dialect.count("*"), self.relation.dialect.subquery(&rows, "counted"))
    }

    pub fn decode(&self, chunk: &Chunk) -> Result<Decoded> {
        let (data, rows) = (&chunk.data[..], chunk.rows);
        // Column after column, so that each decoder walks one slice.
        let mut spans = vec![Span::NULL; rows * self.projection.len()];
        let located = match self.relation.dialect {
            _ if spans.is_empty() => Some(()),
            _ if i32::try_from(data.len()).is_err() => None,
            Dialect::Postgres => postgres::locate_fields(data, rows, &mut spans),
            Dialect::MySql => mysql::locate_fields(data, rows, self.columns(), &mut spans),
            _ => fields::locate(data, rows, &mut spans),
        };
        located.ok_or_else(|| Error::protocol("a malformed row"))?;

        let mut all_flaws = Vec::new();
        let decode = |(index, column): (usize, &Column)| {
            let mut flaws = Flaws::default();
            let array = column.decoder.decode(Cells { data, spans: &spans[index * rows..][..rows] }, &mut flaws);
            all_flaws.extend(flaws.0.into_iter().map(|flaw| (index, flaw)));
            array
        };
        let arrays = self.columns().enumerate().map(decode).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options)
            .map_err(|error| Error::new(format!("cannot assemble the rows of {}: {error}", self.relation.label())))?;
        Ok(Decoded { batch, flaws: all_flaws })
    }
}

/// The alias `q`, with a name for each column.
fn by_position(relation: &Relation) -> String {
    let names: Vec<_> = (0..relation.columns.len()).map(|column| Scan::column_sql(relation, column)).collect();
    format!("q({})", names.join(", "))
}

/// MySQL refuses such a subquery, unless `WITH` names its columns. 5.7 has no `WITH`.
pub(super) fn repeats_names(relation: &Relation) -> bool {
    let mut names = std::collections::HashSet::new();
    relation.dialect == Dialect::MySql && !relation.column_names().all(|name| names.insert(name.to_lowercase()))
}

fn names_by_position(dialect: Dialect) -> bool {
    matches!(dialect.grammar(), Dialect::Postgres | Dialect::SqlServer | Dialect::Trino)
}
