//! Conditions that the database may apply for a transform.
//!
//! The transform applies them again, so one may keep too many rows, but never too few. That rules out text, which
//! the database compares under its collation, and floats, whose NaN and negative zero it treats in its own way.

use super::{Column, Relation, Scan};

impl Column {
    /// Whether it compares with a number as one. MySQL reads 70 as the year 1970, and PostgreSQL -1 as the highest oid.
    pub(crate) fn is_plainly_compared(&self) -> bool {
        !["year", "oid", "bit", "money"].iter().any(|name| self.sql_type.starts_with(name))
    }
}

/// Whether a date's year is one that all databases have. MySQL's zero dates may have been moved into the first.
pub fn has_common_year(date: &str) -> bool {
    date.find('-') == Some(4) && date >= "1000" && !date.ends_with("BC")
}

impl Relation {
    fn comparable(&self, position: usize) -> Option<&Column> {
        self.columns.get(position).filter(|_| self.dialect.parts().scan.compares_as_read(self, position))
    }

    /// A condition on a column. `value` is of its Arrow type, in plain digits or ISO 8601.
    pub fn comparison(&self, position: usize, operator: &str, value: &str) -> Option<String> {
        let literal = self.dialect.parts().scan.exact_literal(self.comparable(position)?, value)?;
        Some(format!("{} {operator} {literal}", Scan::column_sql(self, position)))
    }

    pub fn null_test(&self, position: usize, is_null: bool) -> Option<String> {
        let always_fits = self.dialect.parts().scan.always_fits(self.comparable(position)?);
        let test = if is_null { always_fits.then_some("IS NULL")? } else { "IS NOT NULL" };
        Some(format!("{} {test}", Scan::column_sql(self, position)))
    }
}
