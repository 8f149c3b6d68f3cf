//! The statement that reads a split, and the decoding of what it returns.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use bytes::Bytes;

use super::decode::{BadValueLog, Cells, Span};
use super::dialect::Standard;
use super::geometry::AxisOrder;
use super::relation::with_condition;
use super::split::Split;
use super::{BadValues, Column, Dialect, Origin, Relation, fields, metadata};
use crate::{Error, Result};

/// How a database's rows are asked for, and how they arrive. The defaults suit a driver that gives text.
pub trait ScanSql: Sync {
    /// What reads a split, where that is not SQL.
    fn command(&self, _split: &Split) -> Option<String> {
        None
    }

    /// Whether the columns of this query must be named by their positions, though those of most need not.
    fn numbers_columns(&self, _relation: &Relation) -> bool {
        false
    }

    /// Finds each field of a chunk's rows, column after column. `None` if a row is malformed.
    fn locate_fields(&self, _scan: &Scan, data: &[u8], rows: usize, spans: &mut [Span]) -> Option<()> {
        fields::locate(data, rows, spans)
    }

    /// Whether the database compares the very values that are read. A driver's expression only formats a number.
    fn compares_as_read(&self, relation: &Relation, position: usize) -> bool {
        let column = &relation.columns[position];
        column.expression.is_none() || column.data_type().is_numeric()
    }

    /// The literal of a value of this type, if a comparison with it is exact. `value` is in plain digits or ISO 8601.
    ///
    /// By default a decimal has none: the column may be widened to the literal's type, and overflow.
    fn exact_literal(&self, column: &Column, value: &str) -> Option<String> {
        (column.data_type().is_integer() && column.is_plainly_compared()).then(|| value.to_owned())
    }

    /// Whether every value fits the column's Arrow type, so that none becomes NULL on arrival.
    fn always_fits(&self, column: &Column) -> bool {
        column.data_type().is_integer() || column.data_type() == &DataType::Utf8
    }
}

impl ScanSql for Standard {}

/// Whole rows, as the database sent them.
pub struct Chunk {
    pub(crate) data: Bytes,
    pub(crate) rows: usize,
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
    pub bad_values: Vec<(usize, BadValues)>,
}

/// Some columns of a relation, under further conditions.
#[derive(Clone)]
pub struct Scan {
    pub(crate) relation: Relation,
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
            (Origin::Query(_), dialect)
                if dialect.grammar().names_by_position || dialect.parts().scan.numbers_columns(relation) =>
            {
                format!("c{}", column + 1)
            }
            (_, dialect) => dialect.quote(&relation.columns[column].name),
        }
    }

    pub(crate) fn columns(&self) -> impl ExactSizeIterator<Item = &Column> {
        self.projection.iter().map(|&index| &self.relation.columns[index])
    }

    pub fn sql(&self, split: &Split) -> String {
        let (relation, dialect) = (&self.relation, self.relation.dialect);
        if let Some(command) = dialect.parts().scan.command(split) {
            return command;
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
                match dialect.grammar().names_by_position {
                    // MySQL forgets the order of a subquery, so a query is wrapped only if it must be.
                    _ if as_it_is && conditions.is_empty() => return query,
                    true => dialect.subquery(&query, &by_position(relation)),
                    false => dialect.subquery(&dialect.parts().syntax.as_subquery(query, relation), "q"),
                }
            }
        };
        match conditions.is_empty() {
            true => format!("SELECT {list} FROM {from}"),
            false => format!("SELECT {list} FROM {from} WHERE {}", conditions.join(" AND ")),
        }
    }

    pub(crate) fn count_sql(&self, split: &Split) -> String {
        let rows = Self::new(&self.relation, Vec::new(), self.conditions.clone()).sql(split);
        format!("SELECT {} FROM {}", self.relation.dialect.count("*"), self.relation.dialect.subquery(&rows, "counted"))
    }

    pub fn decode(&self, chunk: &Chunk) -> Result<Decoded> {
        let (data, rows) = (&chunk.data[..], chunk.rows);
        // Column after column, so that each decoder walks one slice.
        let mut spans = vec![Span::NULL; rows * self.projection.len()];
        let located = match () {
            () if spans.is_empty() => Some(()),
            () if i32::try_from(data.len()).is_err() => None,
            () => self.relation.dialect.parts().scan.locate_fields(self, data, rows, &mut spans),
        };
        located.ok_or_else(|| Error::protocol("a malformed row"))?;

        let mut all_bad_values = Vec::new();
        let decode = |(index, column): (usize, &Column)| {
            let mut bad_values = BadValueLog::default();
            let array = column.decoder.decode(Cells { data, spans: &spans[index * rows..][..rows] }, &mut bad_values);
            all_bad_values.extend(bad_values.0.into_iter().map(|bad| (index, bad)));
            array
        };
        let arrays = self.columns().enumerate().map(decode).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options)
            .map_err(|error| Error::new(format!("cannot assemble the rows of {}: {error}", self.relation.label())))?;
        Ok(Decoded { batch, bad_values: all_bad_values })
    }
}

/// The alias `q`, with a name for each column.
pub(crate) fn by_position(relation: &Relation) -> String {
    let names: Vec<_> = (0..relation.columns.len()).map(|column| Scan::column_sql(relation, column)).collect();
    format!("q({})", names.join(", "))
}
