//! What a table does when rows are written to it: its triggers and rules, its foreign keys and its sequences.

use super::dialect::POSTGRES;
use super::wire::Session;
use crate::Result;
use crate::db::answer::Row;
use crate::db::write::{Destination, ForeignKey};

/// A WITH clause that names `own` the table and all below it.
pub fn with_descendants(table: &Destination) -> String {
    format!(
        "WITH RECURSIVE own(id) AS (SELECT {}::regclass::oid \
         UNION SELECT inhrelid FROM pg_catalog.pg_inherits, own WHERE inhparent = id)",
        POSTGRES.string(&table.sql)
    )
}

/// The condition that row security applies to this account in a table.
fn hides_rows(session: &Session, table: &str) -> String {
    if session.is_basic() { "false".to_owned() } else { format!("pg_catalog.row_security_active({table})") }
}

pub async fn describe(session: &mut Session, table: &mut Destination) -> Result<()> {
    let (own, id) = (with_descendants(table), format!("{}::regclass", POSTGRES.string(&table.sql)));
    let row_security = hides_rows(session, "c.oid");
    let sql = format!(
        "{own} SELECT EXISTS (SELECT 1 FROM pg_catalog.pg_trigger, own WHERE tgrelid = id AND NOT tgisinternal AND tgenabled <> 'D'), \
           EXISTS (SELECT 1 FROM pg_catalog.pg_rewrite WHERE ev_class = c.oid), \
           EXISTS (SELECT 1 FROM pg_catalog.pg_class p, own WHERE p.oid = id AND p.relkind = 'f'), \
           {row_security}, c.relkind = 'r' AND (SELECT count(*) FROM own) > 1, c.relkind = 'v' \
         FROM pg_catalog.pg_class c WHERE c.oid = {id}"
    );
    let flags = session.answer(&sql).await?.rows.pop();
    let [has_triggers, has_rules, is_foreign, is_secured, has_heirs, is_view] =
        std::array::from_fn(|flag| flags.as_ref().is_some_and(|row| row.text(flag) == "t"));
    table.has_triggers = has_triggers || (has_rules && !is_view);
    table.is_plain = !(has_triggers || has_rules || is_foreign);
    table.may_skip_rows = !table.is_plain || is_secured;
    table.refuses_bulk = has_rules || is_secured;
    table.server_takes_bulk = true;
    if has_heirs {
        // An index covers only the parent's own rows.
        table.unique_keys.clear();
        let inserted = "sum(pg_catalog.pg_stat_get_xact_tuples_inserted(id))";
        table.routed_rows = table.has_triggers.then(|| format!("{own} SELECT {inserted} FROM own WHERE id <> {id}"));
    }
    table.foreign_keys = foreign_keys(session, table).await?;
    // A partition's identity is its parent's, and a view's defaults are those of the table that it writes to.
    let sequences = format!(
        "WITH RECURSIVE owners(id) AS (SELECT {id}::oid UNION SELECT above FROM owners, ( \
           SELECT inhrelid AS below, inhparent AS above FROM pg_catalog.pg_inherits \
           UNION ALL SELECT r.ev_class, d.refobjid FROM pg_catalog.pg_rewrite r JOIN pg_catalog.pg_depend d ON d.objid = r.oid \
           WHERE {is_view} AND d.classid = 'pg_catalog.pg_rewrite'::regclass AND d.refclassid = 'pg_catalog.pg_class'::regclass \
           AND r.rulename = '_RETURN' AND pg_catalog.pg_relation_is_updatable(r.ev_class, false) > 0) links WHERE below = id) \
         SELECT a.attname, d.refobjid::regclass::text FROM pg_catalog.pg_attribute a \
         JOIN pg_catalog.pg_attrdef f ON f.adrelid = a.attrelid AND f.adnum = a.attnum \
         JOIN pg_catalog.pg_depend d ON d.classid = 'pg_catalog.pg_attrdef'::regclass AND d.objid = f.oid \
           AND d.refclassid = 'pg_catalog.pg_class'::regclass AND d.refobjid <> a.attrelid \
         WHERE a.attrelid IN (SELECT id FROM owners) AND pg_catalog.pg_get_expr(f.adbin, f.adrelid) LIKE 'nextval(%::regclass)' \
         UNION SELECT a.attname, d.objid::regclass::text FROM pg_catalog.pg_attribute a \
         JOIN pg_catalog.pg_depend d ON d.classid = 'pg_catalog.pg_class'::regclass AND d.deptype = 'i' \
           AND d.refclassid = d.classid AND d.refobjid = a.attrelid AND d.refobjsubid = a.attnum \
         JOIN pg_catalog.pg_class s ON s.oid = d.objid AND s.relkind = 'S' WHERE a.attrelid IN (SELECT id FROM owners)"
    );
    let sequences = session.answer(&sequences).await?.rows;
    for column in table.columns.iter_mut().filter(|column| column.data_type.is_numeric()) {
        column.sequence = sequences.iter().find(|row| row.text(0) == column.name).map(|row| row.text(1));
    }
    Ok(())
}

/// Those that refer to the table. A partition stands for the table that it is of.
async fn foreign_keys(session: &mut Session, table: &Destination) -> Result<Vec<ForeignKey>> {
    let sql = format!(
        "{} SELECT k.oid, c.attname, p.attname, (k.confdeltype IN ('c', 'n', 'd'))::int, ({})::int, \
           k.conrelid IN (SELECT id FROM own), k.conrelid::regclass::text \
         FROM pg_catalog.pg_constraint k CROSS JOIN pg_catalog.generate_subscripts(k.conkey, 1) n \
         JOIN pg_catalog.pg_attribute c ON c.attrelid = k.conrelid AND c.attnum = k.conkey[n] \
         JOIN pg_catalog.pg_attribute p ON p.attrelid = k.confrelid AND p.attnum = k.confkey[n] \
         WHERE k.contype = 'f' AND k.confrelid IN (SELECT id FROM own) ORDER BY k.oid, n",
        with_descendants(table),
        hides_rows(session, "k.conrelid")
    );
    let tables = |row: &Row| (if row.text(5) == "t" { table.sql.clone() } else { row.text(6) }, table.sql.clone());
    Ok(ForeignKey::from_rows(&session.answer(&sql).await?.rows, tables))
}
