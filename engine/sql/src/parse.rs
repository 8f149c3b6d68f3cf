//! From the user's text to a plan, with names spelled as the database spells them.

use std::ops::ControlFlow;

use datafusion::common::config::Dialect;
use datafusion::common::{DataFusionError, SchemaError};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SQLOptions;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, Ident, ObjectNamePart};

use crate::Error;

const MAX_SQL_BYTES: usize = 1 << 20;

pub async fn plan(state: &SessionState, sql: &str, tables: &[&str]) -> Result<LogicalPlan, Error> {
    if sql.len() > MAX_SQL_BYTES {
        return Err(Error::new("the transform is longer than 1 MiB", "move long lists of values into a --lookup"));
    }
    let only_queries = || Error::new("a transform must be one query", "write a SELECT over the table `source`");
    let mut query = match state.sql_to_statement(sql, &Dialect::Generic).map_err(Error::planning)? {
        Statement::Statement(statement) if matches!(*statement, ast::Statement::Query(_)) => statement,
        _ => return Err(only_queries()),
    };
    let _ = ast::visit_relations_mut(&mut query, |name| {
        if let [ObjectNamePart::Identifier(name)] = &mut name.0[..]
            && let Some(spelling) = other_spelling(&name.value, tables.iter().copied())
        {
            respell(name, spelling);
        }
        ControlFlow::<()>::Continue(())
    });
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
            let mut error = Error::planning(error);
            if error.cause.contains("table '") {
                error.cause = error.cause.replace("datafusion.public.", "");
                error.help = format!("the tables are {}; add files or other tables with --lookup", tables.join(", "));
            }
            return Err(error);
        }
    }
}

/// Names are matched exactly, so that `lastSeen` needs no quotes. Only where that fails is case ignored.
fn respell_column(query: &mut ast::Statement, error: &DataFusionError) -> bool {
    let DataFusionError::SchemaError(problem, _) = error.find_root() else { return false };
    let SchemaError::FieldNotFound { field, valid_fields } = problem.as_ref() else { return false };
    let Some(spelling) = other_spelling(&field.name, valid_fields.iter().map(|column| column.name.as_str())) else {
        return false;
    };
    let mut changed = false;
    let _ = ast::visit_expressions_mut(query, |expression| {
        let name = match expression {
            ast::Expr::Identifier(name) => Some(name),
            ast::Expr::CompoundIdentifier(parts) => parts.last_mut(),
            _ => None,
        };
        changed |= name.filter(|name| name.value == field.name).is_some_and(|name| respell(name, spelling));
        ControlFlow::<()>::Continue(())
    });
    changed
}

/// The one name that differs from `typed` in case alone.
fn other_spelling<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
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
