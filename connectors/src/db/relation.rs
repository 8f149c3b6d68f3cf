//! What is to be read, before and after the catalog has been asked.

use super::{Column, Dialect, RowSecurity};
use crate::{Error, ErrorKind, Result, names};

/// Stands for a split's condition in a user's query.
pub const CONDITIONS: &str = "$CONDITIONS";

#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub enum Selection {
    /// The name is not SQL. If no table has it, it is read as `schema.table`.
    Table {
        name: String,
        filter: Option<String>,
    },
    Query(String),
}

/// Choices about the Arrow form of columns.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct ReadOptions {
    /// Columns wanted as the database's own text.
    pub as_text: Vec<String>,
    /// Columns that the user reads as some other type, so that `tinyint(1)` stays a number.
    pub as_mapped: Vec<String>,
    /// PostgreSQL's columns that are wanted as bytes: those of their text, or of the large object that they name.
    pub as_bytes: Vec<String>,
    /// Columns of PostgreSQL's `money`, or of arrays of it, whose amounts are wanted as the server writes them.
    pub money_as_text: Vec<String>,
    pub arrays_as_text: bool,
    /// For a sink that can write them: NaN becomes the greatest decimal, and the infinities the least and the greatest
    /// date or timestamp. Otherwise they are unrepresentable.
    pub non_finite: bool,
    /// The other tables of its schema are imported too, so a parent leaves out the rows that its children have.
    pub is_of_whole_schema: bool,
}

impl ReadOptions {
    /// For each of a relation's columns, whether it is wanted as text.
    pub(crate) fn text_columns<'a>(&self, columns: impl Iterator<Item = &'a str> + Clone) -> Vec<bool> {
        let wanted: Vec<_> = self.as_text.iter().filter_map(|name| names::position(name, columns.clone())).collect();
        (0..columns.count()).map(|index| wanted.contains(&index)).collect()
    }
}

#[derive(Debug, Clone)]
pub enum Origin {
    /// A table or a view; `sql` is its quoted name.
    Table {
        schema: String,
        name: String,
        sql: String,
        is_view: bool,
    },
    Query(String),
}

impl Origin {
    pub(crate) fn query(text: &str) -> Self {
        // The backslash that a shell's double quotes need is often copied to where it stays.
        Self::Query(text.trim_end_matches(|c: char| c == ';' || c.is_whitespace()).replace("\\$CONDITIONS", CONDITIONS))
    }

    /// A statement that yields every column.
    pub(crate) fn select_all(&self) -> String {
        match self {
            Self::Table { sql, .. } => format!("SELECT * FROM {sql}"),
            Self::Query(text) => with_condition(text, None),
        }
    }
}

pub(crate) fn with_condition(query: &str, condition: Option<&str>) -> String {
    query.replace(CONDITIONS, &format!("({})", condition.unwrap_or("1 = 1")))
}

#[derive(Clone)]
pub struct Relation {
    pub dialect: Dialect,
    pub selection: Selection,
    pub origin: Origin,
    pub columns: Vec<Column>,
    /// Positions in `columns`.
    pub primary_key: Vec<usize>,
    /// The same, but also where it does not cover all the rows, as with PostgreSQL's inheritance. It serves to split by.
    pub(crate) declared_key: Vec<usize>,
    /// Columns that lead an index, those of unique indexes first.
    pub(crate) indexed: Vec<IndexedColumn>,
    /// On MySQL, the columns whose index compares them with a constant just as a row filter does.
    pub(crate) exactly_compared: Vec<usize>,
    /// The table has further columns, which the account may not read.
    pub hides_columns: bool,
    /// Columns that `SELECT *` leaves out.
    pub invisible: Vec<usize>,
    /// The server writes geographic coordinates with latitude first.
    pub(crate) has_axis_order: bool,
    /// The columns that are read so too.
    pub(crate) latitude_first: Vec<usize>,
    /// The rows of tables that inherit from it are left to those.
    pub leaves_out_children: bool,
    pub row_security: RowSecurity,
    /// Its database has PostgreSQL's large objects, which its `oid` columns may name.
    pub has_large_objects: bool,
    /// The names of the columns of PostgreSQL's `money`, or of arrays of it.
    pub money_columns: Vec<String>,
    /// PostgreSQL's number for the table or the view.
    pub(crate) object_id: Option<u32>,
    /// The user's SQL.
    pub filter: Option<String>,
    /// SQL over the names of the columns, which leaves only an increment's rows.
    pub restriction: Option<String>,
    /// What follows the table's name: SQL Server's hints, or Oracle's SCN.
    pub(crate) table_clause: String,
}

#[derive(Clone, Copy)]
pub(crate) struct IndexedColumn {
    pub column: usize,
    pub unique: bool,
}

/// A column's place in an index, as a catalog gives it.
pub(crate) struct IndexPart {
    pub column: String,
    pub leads: bool,
    pub primary: bool,
    pub unique: bool,
}

impl Relation {
    /// The parts of the primary key must be in key order.
    pub(crate) fn new(
        dialect: Dialect,
        origin: Origin,
        selection: &Selection,
        columns: Vec<Column>,
        indexes: &[IndexPart],
    ) -> Self {
        let position = |part: &IndexPart| columns.iter().position(|column| column.name == part.column);
        let primary_key: Vec<_> = indexes.iter().filter(|part| part.primary).filter_map(position).collect();
        let leading = indexes.iter().filter(|part| part.leads);
        let mut indexed: Vec<_> =
            leading.filter_map(|part| Some(IndexedColumn { column: position(part)?, unique: part.unique })).collect();
        indexed.sort_by_key(|index| !index.unique);
        let filter = match selection {
            Selection::Table { filter, .. } => filter.clone().filter(|filter| !filter.trim().is_empty()),
            Selection::Query(_) => None,
        };
        let (selection, restriction, table_clause) = (selection.clone(), None, String::new());
        Self {
            dialect,
            selection,
            origin,
            columns,
            declared_key: primary_key.clone(),
            primary_key,
            indexed,
            exactly_compared: Vec::new(),
            hides_columns: false,
            invisible: Vec::new(),
            has_axis_order: false,
            latitude_first: Vec::new(),
            leaves_out_children: false,
            row_security: RowSecurity::Absent,
            has_large_objects: false,
            money_columns: Vec::new(),
            object_id: None,
            filter,
            restriction,
            table_clause,
        }
    }

    /// How messages name it.
    pub fn label(&self) -> String {
        match &self.origin {
            Origin::Table { name, .. } => format!("table `{name}`"),
            Origin::Query(_) => "the query".to_owned(),
        }
    }

    pub(crate) fn column_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().map(|column| column.name.as_str())
    }

    pub fn position(&self, name: &str) -> Result<usize> {
        names::position(name, self.column_names()).ok_or_else(|| {
            Error::new(format!("{} has no column `{name}`", self.label()))
                .kind(ErrorKind::NotFound)
                .help(names::suggestion(name, self.column_names()))
        })
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.filter.is_none() && self.restriction.is_none()
    }

    pub(crate) fn takes_conditions(&self) -> bool {
        !matches!(&self.origin, Origin::Query(text) if !text.contains(CONDITIONS))
    }

    /// `FROM ... WHERE ...` over all the rows to be read that also meet `condition`. `sampling` follows a table's name.
    pub(crate) fn rows_where(&self, sampling: &str, condition: &str) -> String {
        let restriction = self.restriction.iter().map(|restriction| format!(" AND {restriction}"));
        let condition: String = [condition.to_owned()].into_iter().chain(restriction).collect();
        let sampling = format!("{}{sampling}", self.table_clause);
        // The line breaks end any comment in the user's SQL.
        match (&self.origin, &self.filter) {
            (Origin::Query(text), _) => {
                format!("FROM {} WHERE {condition}", self.dialect.subquery(&with_condition(text, None), "q"))
            }
            (Origin::Table { sql, .. }, None) => format!("FROM {sql}{sampling} WHERE {condition}"),
            (Origin::Table { sql, .. }, Some(filter)) => {
                format!("FROM {sql}{sampling} WHERE ({filter}\n) AND {condition}")
            }
        }
    }
}

/// Whether SQL has this word, in any case. Strings and comments are not told apart.
pub(crate) fn has_word(sql: &str, word: &str) -> bool {
    let joins = |c: char| c.is_alphanumeric() || c == '_';
    let (sql, word) = (sql.to_lowercase(), word.to_lowercase());
    sql.match_indices(&word).any(|(at, _)| !sql[..at].ends_with(joins) && !sql[at + word.len()..].starts_with(joins))
}

/// The ways to read a table's name: whole, then as `schema.table`.
pub(crate) fn name_readings<'a>(name: &'a str, schema: Option<&'a str>) -> Vec<(Option<&'a str>, &'a str)> {
    let unquote = |part: &'a str| part.trim_matches(['"', '`']);
    let mut readings = vec![(schema, name)];
    readings.extend(name.split_once('.').map(|(schema, table)| (Some(unquote(schema)), unquote(table))));
    readings.extend((unquote(name) != name).then(|| (schema, unquote(name))));
    readings
}

pub(crate) fn no_such_table(name: &str, tables: &[String]) -> Error {
    let help = match names::nearest(name, tables.iter().map(String::as_str)) {
        Some(near) => format!("did you mean `{near}`?"),
        None => "`sqarrow list-tables` shows the names; write SCHEMA.TABLE for one in another schema".to_owned(),
    };
    Error::new(format!("table `{name}` does not exist, or this account may not see it"))
        .kind(ErrorKind::NotFound)
        .help(help)
}
