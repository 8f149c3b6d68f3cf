//! Conditions that the database may apply for a transform.
//!
//! The transform applies them again, so one may keep too many rows, but never too few. That rules out text, which
//! the database compares under its collation, and floats, whose NaN and negative zero it treats in its own way.

use arrow::datatypes::DataType;

use super::{Column, Dialect, Relation, Scan};

impl Relation {
    /// A foreign driver's expression only spells a value. One of ours may change it.
    fn comparable(&self, position: usize) -> Option<&Column> {
        let is_read_as_it_is = |column: &&Column| match self.dialect {
            Dialect::Mainframe => false,
            dialect if dialect.is_foreign() => column.expression.is_none() || column.data_type().is_numeric(),
            // Outside UTC, the server compares local times.
            Dialect::MySql if matches!(column.data_type(), DataType::Timestamp(_, Some(_))) => {
                self.exactly_compared.contains(&position)
            }
            _ => column.expression.is_none(),
        };
        self.columns.get(position).filter(is_read_as_it_is)
    }

    /// `value` is of the column's Arrow type, spelled in plain digits or ISO 8601.
    pub fn comparison(&self, position: usize, operator: &str, value: &str) -> Option<String> {
        let column = self.comparable(position)?;
        // Each database has its own range of years, and MySQL's zero dates may have been moved into the first.
        let is_common_year = value.find('-') == Some(4) && value >= "1000" && !value.ends_with("BC");
        let literal = match (column.data_type(), self.dialect) {
            (DataType::Int64, Dialect::Sqlite) => value.to_owned(),
            // Its other types are text or floats underneath.
            (_, Dialect::Sqlite) => return None,
            // MySQL reads 70 as the year 1970, and PostgreSQL -1 as the highest oid. It compares no `money` with a number.
            _ if ["year", "oid", "bit", "money"].iter().any(|name| column.sql_type.starts_with(name)) => return None,
            // Trino and SQL Server would widen the column to the literal's type, which may overflow.
            (DataType::Decimal128(..), dialect) if dialect.is_foreign() => return None,
            (number, _) if number.is_integer() || matches!(number, DataType::Decimal128(..)) => value.to_owned(),
            (DataType::Boolean, Dialect::Postgres) => value.to_owned(),
            (DataType::Date32 | DataType::Timestamp(..), Dialect::Postgres) if is_common_year => {
                self.dialect.string(value)
            }
            (DataType::Date32 | DataType::Timestamp(..), Dialect::MySql) if is_common_year => {
                self.dialect.string(value.trim_end_matches("+00:00"))
            }
            _ => return None,
        };
        Some(format!("{} {operator} {literal}", Scan::column_sql(self, position)))
    }

    pub fn null_test(&self, position: usize, is_null: bool) -> Option<String> {
        let column = self.comparable(position)?;
        // A value that does not fit its column may become NULL only on arrival.
        let always_fits = self.dialect != Dialect::Sqlite
            && (column.data_type().is_integer() || column.data_type() == &DataType::Utf8);
        let test = if is_null { always_fits.then_some("IS NULL")? } else { "IS NOT NULL" };
        Some(format!("{} {test}", Scan::column_sql(self, position)))
    }
}
