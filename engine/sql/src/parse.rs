//! From the user's text to a plan, with names spelled as the database spells them.

use std::ops::ControlFlow;

use arrow::datatypes::SchemaRef;
use datafusion::common::config::Dialect;
use datafusion::common::{Column, DataFusionError, SchemaError};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SQLOptions;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, Ident, ObjectNamePart, TableFactor, Visit, Visitor};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

use crate::Error;

const MAX_SQL_BYTES: usize = 1 << 20;

pub async fn plan(
    state: &SessionState,
    sql: &str,
    schemas: &[(&str, SchemaRef)],
    columns: &[&str],
) -> Result<LogicalPlan, Error> {
    let tables: Vec<_> = schemas.iter().map(|(name, _)| *name).collect();
    if sql.len() > MAX_SQL_BYTES {
        return Err(Error::new("the transform is longer than 1 MiB", "move long lists of values into a [[lookup]]"));
    }
    let only_queries = || Error::new("a transform must be one query", "write a SELECT over the table `source`");
    let mut query =
        match state.sql_to_statement(&sql.replace("\r\n", "\n"), &Dialect::Generic).map_err(Error::planning)? {
            Statement::Statement(statement) if matches!(*statement, ast::Statement::Query(_)) => statement,
            _ => return Err(only_queries()),
        };
    crate::refuse::check(&query, columns)?;
    let mut aliases = Aliases::default();
    let _ = query.visit(&mut aliases);
    respell_tables(&mut query, &tables, &aliases);
    let unhidden: Vec<_> =
        schemas.iter().filter(|(name, _)| !aliases.ctes.iter().any(|cte| cte == name)).cloned().collect();
    crate::joins::align_names(&mut query, &unhidden);
    type_date_literals(&mut query);
    loop {
        let error = match state.statement_to_plan(Statement::Statement(query.clone())).await {
            Ok(plan) => {
                let read_only =
                    SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
                return read_only.verify_plan(&plan).map(|()| plan).map_err(|_| only_queries());
            }
            Err(error) => error,
        };
        if !respell_column(&mut query, &error) {
            let known = || tables.iter().copied().chain(aliases.ctes.iter().map(String::as_str));
            let is_known = |name: &Ident| {
                known().any(|known| {
                    known == name.value || (name.quote_style.is_none() && known.eq_ignore_ascii_case(&name.value))
                })
            };
            return Err(match aliases.read.iter().find(|name| !is_known(name)) {
                Some(name) => Error::new(
                    format!("the transform names an unknown table `{}`", name.value),
                    format!("the tables are {}; add files or other tables with [[lookup]]", tables.join(", ")),
                ),
                None => Error::planning(error),
            });
        }
    }
}

/// The names that a query gives to its CTEs and tables.
#[derive(Default)]
struct Aliases {
    ctes: Vec<String>,
    tables: Vec<String>,
    /// Those of the tables that it reads.
    read: Vec<Ident>,
}

impl Visitor for Aliases {
    type Break = ();

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<()> {
        self.ctes
            .extend(query.with.iter().flat_map(|with| &with.cte_tables).map(|table| table.alias.name.value.clone()));
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, args: None, .. } = table {
            self.read.extend(name.0.last().and_then(ObjectNamePart::as_ident).cloned());
        }
        if let TableFactor::Table { alias: Some(alias), .. } | TableFactor::Derived { alias: Some(alias), .. } = table {
            self.tables.push(alias.name.value.clone());
        }
        ControlFlow::Continue(())
    }
}

fn respell_tables(query: &mut ast::Statement, tables: &[&str], aliases: &Aliases) {
    let correct = |name: &mut Ident| {
        let known = tables.iter().copied().chain(aliases.ctes.iter().chain(&aliases.tables).map(String::as_str));
        if let Some(spelling) = other_spelling(&name.value, known) {
            respell(name, spelling);
        }
        ControlFlow::<()>::Continue(())
    };
    let _ = ast::visit_relations_mut(query, |name| match &mut name.0[..] {
        [ObjectNamePart::Identifier(name)] => correct(name),
        _ => ControlFlow::Continue(()),
    });
    let _ = ast::visit_expressions_mut(query, |expression| match expression {
        ast::Expr::CompoundIdentifier(parts) if parts.len() == 2 => correct(&mut parts[0]),
        _ => ControlFlow::Continue(()),
    });
}

/// DataFusion finds no common type in `coalesce(ended, '9999-12-31')`, though it does for the same as a CASE.
fn type_date_literals(query: &mut ast::Statement) {
    let _ = ast::visit_expressions_mut(query, |expression| {
        if let ast::Expr::Function(ast::Function { name, args: ast::FunctionArguments::List(list), .. }) = expression
            && ["coalesce", "nvl", "ifnull"].contains(&name.to_string().to_lowercase().as_str())
            && let [values @ .., last] = &list.args[..]
            && last.to_string().as_bytes().get(..6).is_some_and(|start| start[0] == b'\'' && start[5] == b'-')
        {
            let branches: String =
                values.iter().map(|value| format!("WHEN ({value}) IS NOT NULL THEN {value} ")).collect();
            let case = Parser::new(&GenericDialect)
                .try_with_sql(&format!("CASE {branches}ELSE {last} END"))
                .and_then(|mut sql| sql.parse_expr());
            *expression = case.unwrap_or_else(|_| expression.clone());
        }
        ControlFlow::<()>::Continue(())
    });
}

/// Names are matched exactly, so that `lastSeen` needs no quotes. Only where that fails is case ignored.
fn respell_column(query: &mut ast::Statement, error: &DataFusionError) -> bool {
    let DataFusionError::SchemaError(problem, _) = error.find_root() else { return false };
    let SchemaError::FieldNotFound { field, valid_fields } = problem.as_ref() else { return false };
    // Another table may spell the same name as it was typed.
    let table = field.relation.as_ref().map(|relation| relation.table());
    let is_of_table =
        |column: &&Column| table.is_none_or(|table| column.relation.as_ref().is_some_and(|own| own.table() == table));
    let Some(spelling) =
        other_spelling(&field.name, valid_fields.iter().filter(is_of_table).map(|column| column.name.as_str()))
    else {
        return false;
    };
    let mut changed = false;
    let _ = ast::visit_expressions_mut(query, |expression| {
        let name = match expression {
            ast::Expr::Identifier(name) if table.is_none() => Some(name),
            ast::Expr::CompoundIdentifier(parts) => match &mut parts[..] {
                [.., qualifier, name] if table == Some(&qualifier.value) => Some(name),
                _ => None,
            },
            _ => None,
        };
        changed |= name.filter(|name| name.value == field.name).is_some_and(|name| respell(name, spelling));
        ControlFlow::<()>::Continue(())
    });
    changed
}

/// The one name that differs from `typed` in case alone.
pub fn other_spelling<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let mut alike = names.filter(|name| name.to_lowercase() == typed.to_lowercase());
    alike.next().filter(|&first| first != typed && alike.all(|other| other == first))
}

/// A quoted name is left as it is, and so none is changed twice.
fn respell(name: &mut Ident, spelling: &str) -> bool {
    let is_bare = name.quote_style.is_none();
    if is_bare {
        (name.value, name.quote_style) = (spelling.to_owned(), Some('"'));
    }
    is_bare
}
