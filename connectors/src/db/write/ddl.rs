//! Creating a table that holds the columns of some files, or of another table, exactly.

use arrow::datatypes::{DataType, Field, Schema};

use super::{TableSql, Writer};
use crate::db::relation::name_readings;
use crate::db::{Dialect, Endpoint, Origin, Relation, metadata};
use crate::{Error, Result};

/// What a source's SQL type says of its values beyond their Arrow type, in no database's words.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PortableType {
    /// Text of at most so many characters. A fixed length is not kept, since databases differ on its padding.
    Varchar(u32),
    Varbinary(u32),
    /// A precision and a scale, also beyond those of Arrow's decimals.
    Decimal(u32, u32),
    /// A time, a duration or a timestamp with so many decimal places of a second.
    Seconds(u32),
    Uuid,
    /// `is_parsed` says that the source keeps neither the layout nor the order of keys.
    Json {
        is_parsed: bool,
    },
}

impl PortableType {
    /// Whether it can describe values of this type. One that cannot is left over from before a conversion.
    fn suits(self, data_type: &DataType) -> bool {
        match self {
            Self::Varchar(_) | Self::Uuid | Self::Json { .. } => data_type == &DataType::Utf8,
            Self::Varbinary(_) => data_type == &DataType::Binary,
            Self::Decimal(..) => matches!(data_type, DataType::Utf8 | DataType::Decimal256(..)),
            Self::Seconds(_) => data_type.is_temporal(),
        }
    }
}

/// A column of a table that is about to be created.
pub struct NewColumn<'a> {
    pub field: &'a Field,
    pub sql_type: String,
    pub is_key: bool,
}

impl Relation {
    /// The dialect in which its fields' metadata has complete types, if any. It is the `source` of [`create_copy`].
    pub fn declaring_dialect(&self) -> Option<Dialect> {
        let tables = self.dialect.parts().tables?;
        (matches!(self.origin, Origin::Table { .. }) || tables.declares_types_of_queries()).then_some(self.dialect)
    }
}

/// The statement that creates a table as like its source as this database allows. It only asks `writer` questions.
///
/// `key` becomes the primary key, and a field that is not nullable is NOT NULL. With a `source`, the SQL types in the
/// fields' metadata are that dialect's, and are kept or matched; without one, the Arrow types decide alone.
pub async fn create_copy(
    writer: &mut Writer,
    endpoint: &Endpoint,
    name: &str,
    columns: &Schema,
    key: &[usize],
    source: Option<Dialect>,
) -> Result<String> {
    let (dialect, tables) = (endpoint.dialect, table_sql(endpoint)?);
    let mut new = Vec::new();
    for (position, field) in columns.fields().iter().enumerate() {
        let is_key = key.contains(&position);
        let declared = field.metadata().get(metadata::SQL_TYPE);
        let same = match declared.filter(|declared| source == Some(dialect) && is_only_a_type(declared)) {
            Some(declared) => tables.same_type(writer, declared, field).await?,
            None => None,
        };
        let closest = || {
            let portable = source?.parts().tables?.portable_type(declared?)?;
            tables.closest_type(Some(portable).filter(|portable| portable.suits(field.data_type()))?, field)
        };
        let sql_type = same.or_else(closest).or_else(|| tables.column_type(&with_signed_type(field), is_key));
        new.push(NewColumn { field, sql_type: sql_type.ok_or_else(|| no_type(dialect, field))?, is_key });
    }
    tables.fit(&mut new);
    let definition = |&NewColumn { field, ref sql_type, .. }: &NewColumn<'_>| {
        // MariaDB takes a column's check only at the end.
        let (sql_type, check) =
            sql_type.split_at(sql_type.strip_suffix(&json_check(dialect, field)).unwrap_or(sql_type).len());
        format!(
            "{} {sql_type}{}{check}",
            dialect.quote(field.name()),
            if field.is_nullable() { "" } else { " NOT NULL" }
        )
    };
    let statement = statement(endpoint, name, new.iter().map(definition).collect(), columns, key);
    Ok(statement + &tables.table_options(writer).await?)
}

/// Whether it can stand in a column's definition without ending that. It may come from a file's manifest.
fn is_only_a_type(declared: &str) -> bool {
    let (mut quote, mut is_in_brackets) = (None, false);
    // MariaDB's note on an old storage format, and PostgreSQL's negative scale.
    for character in declared.trim_end_matches(" /* mariadb-5.3 */").replace(",-", ",").chars() {
        match (quote, character) {
            (_, '\\') => return false,
            (Some(open), _) => quote = Some(open).filter(|&open| open != character),
            (None, '\'' | '"') => quote = Some(character),
            (None, '(') if !is_in_brackets => is_in_brackets = true,
            (None, ')') if is_in_brackets => is_in_brackets = false,
            (None, ',') if is_in_brackets => {}
            (None, _) if character.is_alphanumeric() || " _.[]".contains(character) => {}
            _ => return false,
        }
    }
    quote.is_none() && !is_in_brackets
}

/// What follows the type of a text column so that it takes only JSON.
pub fn json_check(dialect: Dialect, field: &Field) -> String {
    format!(" CHECK (json_valid({}))", dialect.quote(field.name()))
}

/// The field with a signed type that holds all the values of an unsigned one.
fn with_signed_type(field: &Field) -> Field {
    field.clone().with_data_type(match field.data_type() {
        DataType::UInt8 => DataType::Int16,
        DataType::UInt16 => DataType::Int32,
        DataType::UInt32 => DataType::Int64,
        DataType::UInt64 => DataType::Decimal128(20, 0),
        other => other.clone(),
    })
}

fn table_sql(endpoint: &Endpoint) -> Result<&'static dyn TableSql> {
    endpoint.dialect.parts().tables.ok_or_else(|| {
        Error::new(format!("sqarrow cannot create a table on {}", endpoint.dialect)).help("create the table first")
    })
}

fn no_type(dialect: Dialect, field: &Field) -> Error {
    Error::new(format!("{dialect} has no type for column `{}`, which is {}", field.name(), field.data_type()))
        .help("leave it out with [[columns]], or convert it in a [[transform]]")
}

fn statement(endpoint: &Endpoint, name: &str, mut parts: Vec<String>, columns: &Schema, key: &[usize]) -> String {
    let key: Vec<_> = key.iter().map(|&position| endpoint.dialect.quote(columns.field(position).name())).collect();
    parts.extend((!key.is_empty()).then(|| format!("PRIMARY KEY ({})", key.join(", "))));
    format!("CREATE TABLE {} ({})", new_name(endpoint, name), parts.join(", "))
}

/// Undoes [`create_copy`].
pub fn drop_table(endpoint: &Endpoint, name: &str) -> String {
    format!("DROP TABLE {}", new_name(endpoint, name))
}

fn new_name(endpoint: &Endpoint, name: &str) -> String {
    let (schema, table) =
        name_readings(name, endpoint.schema.as_deref()).into_iter().take(2).next_back().unwrap_or((None, name));
    let name: Vec<_> = schema.into_iter().chain([table]).map(|part| endpoint.dialect.quote(part)).collect();
    name.join(".")
}

/// Whether the database has a type for geometry, which PostgreSQL has only with PostGIS.
pub async fn has_geometry(writer: &mut Writer, dialect: Dialect) -> Result<bool> {
    match dialect.parts().tables {
        Some(tables) => tables.has_geometry(writer).await,
        None => Ok(false),
    }
}

/// A type's name without its sizes, and those. `timestamp(3) with time zone` is `timestamp with time zone` and 3.
pub fn name_and_numbers(declared: &str) -> (String, Vec<u32>) {
    let Some((name, (sizes, rest))) =
        declared.split_once('(').and_then(|(name, rest)| Some((name, rest.rsplit_once(')')?)))
    else {
        return (declared.to_owned(), Vec::new());
    };
    let sizes: Option<_> = sizes.split(',').map(|size| size.trim().parse().ok()).collect();
    (format!("{name}{rest}"), sizes.unwrap_or_default())
}
