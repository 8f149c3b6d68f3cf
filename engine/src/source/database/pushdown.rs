//! Turning a transform's filters into the database's SQL, as far as they mean the same there.

use arrow::datatypes::DataType;
use sqarrow_connectors::db::Relation;
use sqarrow_formats::text::formatter::Formatter;
use sqarrow_sql::Condition;

pub struct Pushdown<'a> {
    pub relation: &'a Relation,
    pub projection: &'a [usize],
    pub types: &'a [Option<DataType>],
}

impl Pushdown<'_> {
    pub fn sql(&self, condition: &Condition) -> Option<String> {
        let unmapped = |column: usize| Some(self.projection[column]).filter(|&column| self.types[column].is_none());
        let join = |terms: Vec<String>, word: &str| (!terms.is_empty()).then(|| format!("({})", terms.join(word)));
        match condition {
            Condition::Compare { column, operator, value } => {
                self.relation.comparison(unmapped(*column)?, operator, Formatter::plain().strings(value).ok()?.value(0))
            }
            Condition::IsNull { column, is_null } => self.relation.null_test(unmapped(*column)?, *is_null),
            Condition::And(terms) => join(terms.iter().filter_map(|term| self.sql(term)).collect(), " AND "),
            Condition::Or(terms) => join(terms.iter().map(|term| self.sql(term)).collect::<Option<_>>()?, " OR "),
        }
    }
}
