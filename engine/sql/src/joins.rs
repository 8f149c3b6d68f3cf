//! Joins on a name that the two sides spell in different case, as a lookup's `ID` and a table's `id`.

use std::ops::ControlFlow;

use arrow::datatypes::SchemaRef;
use datafusion::sql::sqlparser::ast::{
    self, Ident, JoinConstraint, JoinOperator, TableAlias, TableAliasColumnDef, TableFactor, VisitMut, VisitorMut,
};

use crate::parse::other_spelling;

/// `USING (id)` needs one spelling on both sides, so a table that has another gets an alias that renames the column.
pub fn align_names(query: &mut ast::Statement, tables: &[(&str, SchemaRef)]) {
    let _ = query.visit(&mut Aligner(tables));
}

struct Aligner<'a>(&'a [(&'a str, SchemaRef)]);

impl VisitorMut for Aligner<'_> {
    type Break = ();

    fn pre_visit_select(&mut self, select: &mut ast::Select) -> ControlFlow<()> {
        for from in &mut select.from {
            let mut left = vec![&mut from.relation];
            for join in &mut from.joins {
                let on_left: Option<Vec<_>> = left.iter().map(|table| self.columns(table)).collect();
                let names = match constraint(&join.join_operator) {
                    Some(JoinConstraint::Using(names)) => {
                        names.iter().filter_map(|name| Some(name.0.last()?.as_ident()?.value.clone())).collect()
                    }
                    Some(JoinConstraint::Natural) => on_left.clone().unwrap_or_default().concat(),
                    _ => Vec::new(),
                };
                for name in &names {
                    self.rename(&mut join.relation, name);
                    if on_left.as_ref().is_some_and(|tables| !tables.iter().any(|columns| columns.contains(name))) {
                        left.iter_mut().for_each(|table| self.rename(table, name));
                    }
                }
                left.push(&mut join.relation);
            }
        }
        ControlFlow::Continue(())
    }
}

impl Aligner<'_> {
    /// `None` for a subquery, whose columns are not known yet.
    fn columns(&self, table: &TableFactor) -> Option<Vec<String>> {
        let TableFactor::Table { name, alias, .. } = table else { return None };
        let name = &name.0.last()?.as_ident()?.value;
        let (_, schema) = self.0.iter().find(|(known, _)| known == name)?;
        Some(match alias.as_ref().filter(|alias| !alias.columns.is_empty()) {
            Some(alias) => alias.columns.iter().map(|column| column.name.value.clone()).collect(),
            None => schema.fields().iter().map(|field| field.name().clone()).collect(),
        })
    }

    fn rename(&self, table: &mut TableFactor, wanted: &str) {
        let Some(columns) = self.columns(table) else { return };
        let Some(own) = other_spelling(wanted, columns.iter().map(String::as_str)) else { return };
        let TableFactor::Table { name, alias, .. } = table else { return };
        let Some(name) = name.0.last().and_then(|part| part.as_ident()).cloned() else { return };
        let column = |column: &String| TableAliasColumnDef {
            name: Ident::with_quote('"', if column == own { wanted } else { column }),
            data_type: None,
        };
        let alias = alias.get_or_insert(TableAlias { explicit: true, name, columns: Vec::new(), at: None });
        alias.columns = columns.iter().map(column).collect();
    }
}

fn constraint(operator: &JoinOperator) -> Option<&JoinConstraint> {
    use JoinOperator::*;
    match operator {
        Join(on) | Inner(on) | Left(on) | LeftOuter(on) | Right(on) | RightOuter(on) | FullOuter(on) | LeftSemi(on)
        | RightSemi(on) | LeftAnti(on) | RightAnti(on) => Some(on),
        _ => None,
    }
}
