//! What MySQL's catalog says of a relation, and of the sessions that write it.

use std::time::{Duration, SystemTime};

use async_trait::async_trait;

use super::Sql;
use crate::db::activity::seconds;
use crate::db::check::{CheckColumn, Kind};
use crate::db::definition::Catalog;
use crate::db::relation::has_word;
use crate::db::{Activity, Database, Endpoint, Origin, Relation};
use crate::mysql::dialect::MYSQL;
use crate::{ErrorKind, Result};

#[async_trait]
impl Catalog for Sql {
    fn not_null_query(&self, relation: &Relation) -> Option<String> {
        let Origin::Table { schema, name, .. } = &relation.origin else { return None };
        let [schema, name] = [schema, name].map(|text| relation.dialect.string(text));
        Some(format!(
            "SELECT column_name FROM information_schema.columns \
             WHERE table_schema = {schema} AND table_name = {name} AND is_nullable = 'NO'"
        ))
    }

    async fn activity(&self, database: &mut dyn Database) -> Result<Activity> {
        activity(database).await
    }

    async fn blind_spot(
        &self,
        database: &mut dyn Database,
        relation: &Relation,
        check: &CheckColumn,
    ) -> Result<Option<String>> {
        blind_spot(database, relation, check).await
    }

    /// MySQL's name for the catalog, then MariaDB's. Both need the PROCESS privilege.
    fn storage_queries(&self, relation: &Relation) -> Vec<String> {
        let Origin::Table { schema, name, .. } = &relation.origin else { return Vec::new() };
        let name = relation.dialect.string(&format!("{schema}/{name}"));
        let query = |catalog| format!("SELECT table_id FROM information_schema.{catalog} WHERE name = {name}");
        ["innodb_tables", "innodb_sys_tables"].map(query).into()
    }

    async fn scope(&self, _: &mut dyn Database, _: &Endpoint, _: bool) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn generated_columns(
        &self,
        database: &mut dyn Database,
        relation: &Relation,
    ) -> Result<Vec<(String, String)>> {
        let Origin::Table { schema, name, .. } = &relation.origin else {
            return Ok(Vec::new());
        };
        let sql = format!(
            "SELECT column_name, generation_expression FROM information_schema.columns \
             WHERE table_schema = {} AND table_name = {} AND generation_expression <> ''",
            MYSQL.string(schema),
            MYSQL.string(name)
        );
        Ok(database.answer(&sql).await?.rows.iter().map(|row| (row.text(0), row.text(1))).collect())
    }
}

/// Only InnoDB lists its transactions, and one that has only drawn a number from a sequence is not among them.
async fn blind_spot(database: &mut dyn Database, relation: &Relation, check: &CheckColumn) -> Result<Option<String>> {
    let string = |text: &str| MYSQL.string(text);
    let (mut texts, mut scope) = (Vec::new(), "table_schema NOT IN ('information_schema', 'sys')".to_owned());
    match &relation.origin {
        Origin::Table { schema, name, sql, is_view } => {
            let own = format!("table_schema = {} AND table_name = {}", string(schema), string(name));
            let column = format!(
                "SELECT extra LIKE '%auto_increment%', column_default LIKE '%next%val%' \
                 FROM information_schema.columns WHERE {own} AND column_name = {}",
                string(&check.name)
            );
            let column = database.answer(&column).await?;
            let is = |index| column.rows.first().is_some_and(|row| row.text(index) == "1");
            if is(1) {
                return Ok(Some(format!("`{}` is drawn from a sequence", check.name)));
            }
            match (is_view, is(0) || check.kind != Kind::Number) {
                (true, _) => {}
                (false, true) => scope = own,
                (false, false) => scope = format!("table_schema = {}", string(schema)),
            }
            texts.push(sql.clone());
        }
        Origin::Query(text) => texts.push(text.clone()),
    }
    let sql = format!(
        "SELECT table_schema, table_name, table_type, engine, table_schema = DATABASE() FROM information_schema.tables \
         WHERE {scope} AND (engine IS NULL OR engine <> 'InnoDB' OR table_type = 'SEQUENCE')"
    );
    let mut others = database.answer(&sql).await?.rows;
    if let Some(sequence) = others.iter().find(|row| check.kind == Kind::Number && row.text(2) == "SEQUENCE") {
        return Ok(Some(format!("`{}` may be drawn from the sequence `{}`", check.name, sequence.text(1))));
    }
    // The server does not say which tables a query or a view reads, so each one that its text names is taken.
    while let Some(index) = others.iter().position(|row| {
        let names_it = |text: &String| {
            has_word(text, &row.text(1).replace('`', "``")) && (row.text(4) == "1" || has_word(text, &row.text(0)))
        };
        texts.iter().any(names_it)
    }) {
        let row = others.swap_remove(index);
        let (schema, name) = (row.text(0), row.text(1));
        if row.text(2) != "VIEW" {
            return Ok(Some(format!("`{name}` is a {} table, whose writers are not listed", row.text(3))));
        }
        let sql = format!(
            "SELECT view_definition FROM information_schema.views WHERE table_schema = {} AND table_name = {}",
            string(&schema),
            string(&name)
        );
        match database.answer(&sql).await?.first_column().concat() {
            definition if definition.is_empty() => {
                return Ok(Some(format!("this account may not see which tables the view `{name}` reads")));
            }
            definition => texts.push(definition),
        }
    }
    Ok(None)
}

async fn activity(database: &mut dyn Database) -> Result<Activity> {
    let roles = "SHOW GLOBAL VARIABLES WHERE variable_name IN \
                 ('read_only', 'innodb_read_only', 'wsrep_on', 'group_replication_group_name')";
    let has_role = database.answer(roles).await?.rows.iter().any(|row| !["", "OFF"].contains(&row.text(1).as_str()));
    // NOW() is the start of the statement. Ages are in whole seconds.
    let statements = "SELECT MAX(CASE WHEN command IN ('Query', 'Execute') THEN time + 1 END), \
                      MAX(user = 'system user' AND command <> 'Daemon') \
                      FROM information_schema.processlist WHERE id <> CONNECTION_ID()";
    let statements = database.answer(statements).await?;
    let is_replica = has_role || statements.rows.first().is_some_and(|row| row.text(1) == "1");
    let writers = if is_replica { None } else { innodb_writers(database).await? };
    Ok(Activity {
        oldest: seconds(statements.scalar().unwrap_or(0.0)),
        is_replica,
        hides_writers: writers.is_none(),
        hides_ages: writers.is_none(),
        writers: writers.unwrap_or_default(),
    })
}

/// `None` without the PROCESS privilege, or if the list stays stale.
async fn innodb_writers(database: &mut dyn Database) -> Result<Option<Vec<String>>> {
    // The list is renewed only when nobody has read it for 100 ms. It is fresh if it shows the query that reads it.
    for _ in 0..10 {
        let mark = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let sql = format!(
            "SELECT trx_query LIKE '%{mark}%', trx_rows_modified > 0 OR trx_lock_structs > 0, trx_id \
             FROM information_schema.innodb_trx ORDER BY 3"
        );
        database.answer("START TRANSACTION WITH CONSISTENT SNAPSHOT").await?;
        let answer = database.answer(&sql).await;
        database.answer("COMMIT").await?;
        let rows = match answer {
            Err(error) if error.kind != ErrorKind::ConnectionLost => return Ok(None),
            answer => answer?.rows,
        };
        if rows.iter().any(|row| row.text(0) == "1") {
            return Ok(Some(rows.iter().filter(|row| row.text(1) == "1").map(|row| row.text(2)).collect()));
        }
        tokio::time::sleep(Duration::from_millis(110 + (mark / 1000 % 200) as u64)).await;
    }
    Ok(None)
}
