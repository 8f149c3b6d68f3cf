//! Whether policies hide rows of a relation from this account.

use super::guard::LOCKED;
use super::wire::Session;
use crate::db::{Origin, Relation, RowSecurity};
use crate::{ErrorKind, Result};

/// Makes a statement fail if a policy would filter its rows, however deep in views and subqueries.
pub const REFUSE: &str = "SET LOCAL row_security = off";

/// `no_rows` has just read the relation in this transaction, so that nothing else can be refused.
pub async fn of(session: &mut Session, relation: &Relation, no_rows: &str) -> Result<RowSecurity> {
    let probe = session.answer(&format!("SAVEPOINT probe; {REFUSE}; {no_rows}")).await;
    if let Err(error) = &probe
        && error.kind == ErrorKind::ConnectionLost
    {
        return Err(error.clone());
    }
    session.answer("ROLLBACK TO probe; RELEASE probe").await?;
    if probe.is_ok() {
        return Ok(RowSecurity::Absent);
    }
    let involved = match (&relation.origin, relation.object_id) {
        (Origin::Table { is_view: false, .. }, Some(table)) if relation.filter.is_none() => table.to_string(),
        _ => LOCKED.to_owned(),
    };
    // Policies that bind `account`. A restrictive one limits what the permissive ones allow.
    let policies = "SELECT FROM pg_catalog.pg_policy p WHERE p.polrelid = t.oid AND p.polcmd IN ('r', '*') \
        AND EXISTS (SELECT FROM unnest(p.polroles) AS r \
          WHERE CASE WHEN r = 0 THEN true ELSE pg_catalog.pg_has_role(account.oid, r, 'USAGE') END)";
    let condition = "pg_catalog.pg_get_expr(p.polqual, p.polrelid)";
    let is_permissive = if session.version >= 10 { "p.polpermissive" } else { "true" };
    // A view reads as its owner.
    let sql = format!(
        "SELECT bool_and(EXISTS ({policies} AND {is_permissive} AND {condition} = 'true') \
           AND NOT EXISTS ({policies} AND NOT {is_permissive} AND {condition} <> 'true')) \
         FROM pg_catalog.pg_class t CROSS JOIN pg_catalog.pg_roles account \
         WHERE t.oid IN ({involved}) AND t.relrowsecurity AND NOT account.rolsuper AND NOT account.rolbypassrls \
           AND (t.relforcerowsecurity OR NOT pg_catalog.pg_has_role(account.oid, t.relowner, 'USAGE')) \
           AND (account.rolname = current_user \
             OR account.oid IN (SELECT relowner FROM pg_catalog.pg_class WHERE relkind = 'v' AND oid IN ({involved})))"
    );
    let shows_all = session.answer(&sql).await?.first_column() == ["t"];
    Ok(if shows_all { RowSecurity::ShowsAll } else { RowSecurity::MayHideRows })
}
