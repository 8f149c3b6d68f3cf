//! Reading a table in pages of its primary key, since the drivers of MySQL and MariaDB hold a whole result in memory.

use super::Odbc;
use crate::Result;
use crate::db::split::Split;
use crate::db::textual::{Rows, Session};
use crate::db::{Relation, Scan, jdbc};

const PAGE_ROWS: usize = 5000;

/// The quoted columns of the key, if pages are needed, and its values can be written into SQL exactly.
pub fn key(relation: &Relation) -> Option<Vec<String>> {
    let columns = || relation.primary_key.iter().map(|&column| &relation.columns[column]);
    let is_exact = columns().all(|column| !matches!(column.jdbc_type, jdbc::REAL | jdbc::DOUBLE | jdbc::BIT));
    (relation.dialect.odbc().quirks().buffers_results && is_exact && columns().next().is_some())
        .then(|| columns().map(|column| relation.dialect.quote(&column.name)).collect())
}

/// Each page is what lies after the last page's end, and not after its own. So no row can fall between two.
pub fn read(session: &mut Odbc, key: &[String], scan: &Scan, split: &Split, rows: &mut Rows) -> Result<()> {
    session.answer("START TRANSACTION")?;
    let mut after = "1 = 1".to_owned();
    loop {
        let rest = format!("({}) AND ({after})", split.condition.as_deref().unwrap_or("1 = 1"));
        let (columns, from) = (key.join(", "), scan.relation.rows_where("", &rest));
        let end =
            session.answer(&format!("SELECT {columns} {from} ORDER BY {columns} LIMIT 1 OFFSET {}", PAGE_ROWS - 1))?;
        let values =
            end.rows.first().and_then(|row| (0..key.len()).map(|part| row.get(part)).collect::<Option<Vec<_>>>());
        let beyond = values.and_then(|values| {
            let terms = key.iter().zip(values).rev().map(|(name, value)| (name, session.dialect.literal(value)));
            terms.fold(None, |later, (name, value)| match later {
                Some(later) => Some(format!("{name} > {value} OR ({name} = {value} AND ({later}))")),
                None => Some(format!("{name} > {value}")),
            })
        });
        // An enum is sorted otherwise than it is compared, and then the pages would not advance.
        let advances = |beyond: &String, session: &mut Odbc| {
            let behind = scan.relation.rows_where("", &format!("({beyond}) AND NOT ({after})"));
            Ok::<_, crate::Error>(
                *beyond != after && session.answer(&format!("SELECT 1 {behind} LIMIT 1"))?.rows.is_empty(),
            )
        };
        match beyond {
            Some(beyond) if advances(&beyond, session)? => {
                session.read_statement(scan, &Split { condition: Some(format!("{rest} AND NOT ({beyond})")) }, rows)?;
                after = beyond;
            }
            _ => {
                session.read_statement(scan, &Split { condition: Some(rest) }, rows)?;
                return session.answer("COMMIT").map(drop);
            }
        }
    }
}
