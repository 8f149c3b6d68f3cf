//! When a table was last altered, and the storage of its partitions.

use crate::db::{Database, Origin, Relation, TableState};
use crate::{ErrorKind, Result};

pub async fn of(database: &mut dyn Database, relation: &Relation) -> Result<TableState> {
    let Origin::Table { sql: table, schema, name, is_view: false } = &relation.origin else {
        return Ok(TableState::default());
    };
    let dialect = relation.dialect;
    let is_table = format!("table_schema = {} AND table_name = {}", dialect.string(schema), dialect.string(name));
    let sql = format!(
        "SELECT column_name, column_type, column_default, (is_nullable = 'YES' OR column_default IS NOT NULL) \
         AND extra = '' AND COALESCE(column_default, '') NOT LIKE '%(%' \
         FROM information_schema.columns WHERE {is_table} ORDER BY ordinal_position"
    );
    let columns = database.answer(&sql).await?.rows;
    let sql =
        format!("SELECT UNIX_TIMESTAMP(create_time), create_options FROM information_schema.tables WHERE {is_table}");
    let tables = database.answer(&sql).await?.rows;

    let mut state = TableState::default();
    // The time is in whole seconds, so the columns count too.
    let mut revision: Vec<_> = tables.iter().map(|row| row.text(0)).collect();
    for row in &columns {
        revision.extend((0..3).map(|cell| row.text(cell)));
        let column = dialect.quote(&row.text(0));
        let has_constant_default = row.text(3) == "1";
        let first = match has_constant_default {
            true => format!("DEFAULT({column})"),
            false => format!("(SELECT {column} FROM {table} LIMIT 1)"),
        };
        state.filled.push((row.text(0), format!("NOT ({column} <=> {first})")));
    }
    state.revision = Some(revision.join("\0"));
    if !tables.iter().any(|row| row.text(1).contains("partitioned")) || relation.primary_key.is_empty() {
        return Ok(state);
    }

    let key = relation.primary_key.iter().map(|&column| dialect.quote(&relation.columns[column].name));
    let key = key.collect::<Vec<_>>().join(", ");
    let prefix = dialect.string(&format!("{schema}/{name}#p#"));
    // MySQL's name for the catalog, then MariaDB's. Both need the PROCESS privilege.
    for catalog in ["innodb_tables", "innodb_sys_tables"] {
        let sql = format!(
            "SELECT DISTINCT s.table_id, p.partition_name FROM information_schema.{catalog} s, \
             (SELECT partition_name FROM information_schema.partitions WHERE {is_table}) p \
             WHERE LOCATE(LOWER(CONVERT(CONCAT({prefix}, p.partition_name, '#') USING utf8mb4)), \
             LOWER(CONVERT(CONCAT(s.name, '#') USING utf8mb4))) = 1"
        );
        match database.answer(&sql).await {
            Ok(answer) => {
                let rows_of = |name: &str| format!("({key}) IN (SELECT {key} FROM {table} PARTITION ({name}))");
                let partitions = answer.rows.iter().map(|row| (row.text(0), rows_of(&dialect.quote(&row.text(1)))));
                state.partitions = partitions.collect();
                break;
            }
            Err(error) if error.kind == ErrorKind::ConnectionLost => return Err(error),
            Err(_) => {}
        }
    }
    Ok(state)
}
