//! The tables that a read may touch, and whether they have snapshots.

use super::wire::Session;
use crate::Result;
use crate::db::relation::has_word;
use crate::db::split::calls;
use crate::db::{Origin, Relation};
use crate::mysql::dialect::MYSQL;

const SYSTEM_SCHEMAS: [&str; 3] = ["information_schema", "performance_schema", "sys"];
/// Engines that keep writers out for as long as a statement reads.
const LOCKING_ENGINES: [&str; 4] = ["MyISAM", "MRG_MyISAM", "Aria", "MEMORY"];

#[derive(Default)]
pub struct Touched {
    /// The schemas and names of InnoDB tables.
    tables: Vec<(String, String)>,
    /// Those of the other tables.
    pub of_other_engines: Vec<(String, String)>,
    /// The quoted names of InnoDB tables and of views.
    pub lockable: Vec<String>,
    /// The SQL of the views.
    pub views: Vec<String>,
    /// Their quoted names.
    pub view_names: Vec<String>,
    /// A stored function or a filter may read tables that are not listed.
    pub reads_others: bool,
    /// Why a transaction would not see all of them as of one moment.
    pub obstacle: Option<String>,
    pub statement_is_snapshot: bool,
}

impl Touched {
    /// The server does not say which tables a query or a view reads, so every one whose name occurs in the text is taken.
    pub async fn by(session: &mut Session, relations: &[&Relation]) -> Result<Self> {
        let origins: Vec<_> = relations.iter().map(|relation| &relation.origin).collect();
        let filters: Vec<_> = relations.iter().filter_map(|relation| relation.filter.clone()).collect();
        Self::of(session, &origins, &filters).await
    }

    pub async fn of(session: &mut Session, origins: &[&Origin], filters: &[String]) -> Result<Self> {
        let mut texts = Vec::new();
        let mut wanted = Vec::new();
        for origin in origins {
            match origin {
                Origin::Table { schema, name, .. } => wanted.push((schema.clone(), name.clone())),
                Origin::Query(text) => texts.push(text.clone()),
            }
        }
        let is_plain = |origin: &&Origin| matches!(origin, Origin::Table { is_view: false, .. });
        let mut schemas: Vec<_> = wanted.iter().map(|(schema, _)| MYSQL.string(schema)).collect();
        schemas.dedup();
        let scope = match &wanted[..] {
            [] => beyond_system_schemas(),
            _ if !origins.iter().all(is_plain) => beyond_system_schemas(),
            [(schema, name)] => is_table(schema, name),
            _ => format!("table_schema IN ({})", schemas.join(", ")),
        };
        let sql = format!(
            "SELECT table_schema, table_name, table_schema = DATABASE(), table_type = 'VIEW', engine \
             FROM information_schema.tables WHERE {scope}"
        );
        let mut candidates = session.answer(&sql).await?.rows;
        let mut touched = Self { statement_is_snapshot: true, ..Self::default() };
        let mut found = Vec::new();
        while let Some(index) = candidates.iter().position(|row| {
            let (schema, name) = (row.text(0), row.text(1));
            let names_it = |text: &String| names(text, &name) && (row.text(2) == "1" || names(text, &schema));
            texts.iter().any(names_it) || wanted.contains(&(schema, name))
        }) {
            let row = candidates.swap_remove(index);
            let (schema, name, engine) = (row.text(0), row.text(1), row.text(4));
            let quoted = format!("{}.{}", MYSQL.quote(&schema), MYSQL.quote(&name));
            if row.text(3) == "1" {
                let sql =
                    format!("SELECT view_definition FROM information_schema.views WHERE {}", is_table(&schema, &name));
                let definition = session.answer(&sql).await?.first_column().concat();
                if definition.is_empty() {
                    touched.obstacle =
                        Some(format!("the account lacks SHOW VIEW, to see what the view {quoted} reads"));
                }
                texts.push(definition.clone());
                touched.views.push(definition);
                touched.view_names.push(quoted.clone());
                touched.lockable.push(quoted);
            } else if engine == "InnoDB" {
                touched.tables.push((schema, name.clone()));
                touched.lockable.push(quoted);
            } else {
                touched.obstacle = Some(format!("{quoted} is a {engine} table, which has no snapshots"));
                touched.statement_is_snapshot &= LOCKING_ENGINES.contains(&engine.as_str());
                touched.of_other_engines.push((schema, name.clone()));
            }
            found.push(name);
        }
        let reads_unseen = |view: &String| has_word(view, "from") && !found.iter().any(|name| names(view, name));
        let reads_system = |text: &String| SYSTEM_SCHEMAS.iter().any(|schema| has_word(text, schema));
        if touched.views.iter().any(reads_unseen)
            || texts.iter().any(reads_system)
            || wanted.iter().any(|(_, name)| !found.contains(name))
        {
            touched.obstacle.get_or_insert_with(|| "it reads tables whose storage engine is unknown".to_owned());
        }
        texts.extend_from_slice(filters);
        touched.reads_others = calls_functions(session, &texts.join("\n")).await?;
        touched.reads_others |= filters.iter().any(|sql| has_word(sql, "select"));
        Ok(touched)
    }

    /// The SQL of the views, and of the tables' virtual columns.
    pub async fn definitions(mut self, session: &mut Session) -> Result<Vec<String>> {
        // Only MariaDB lets a virtual column be volatile.
        for (schema, name) in self.tables.iter().filter(|_| session.server_kind.is_mariadb).collect::<Vec<_>>() {
            let sql = format!(
                "SELECT generation_expression FROM information_schema.columns WHERE {} AND extra LIKE '%VIRTUAL%'",
                is_table(schema, name)
            );
            self.views.extend(session.answer(&sql).await?.first_column());
        }
        Ok(self.views)
    }
}

async fn calls_functions(session: &mut Session, sql: &str) -> Result<bool> {
    let calls = calls(sql);
    if calls.is_empty() || calls.iter().any(|call| call.is_quoted) {
        return Ok(!calls.is_empty());
    }
    let stored = "SELECT LOWER(routine_name) FROM information_schema.routines WHERE routine_type = 'FUNCTION'";
    let stored = session.answer(stored).await?.first_column();
    Ok(calls.iter().any(|call| stored.contains(&call.name)))
}

pub fn names(sql: &str, name: &str) -> bool {
    has_word(sql, &name.replace('`', "``"))
}

pub fn is_table(schema: &str, name: &str) -> String {
    format!("table_schema = {} AND table_name = {}", MYSQL.string(schema), MYSQL.string(name))
}

fn beyond_system_schemas() -> String {
    format!("table_schema NOT IN ('{}')", SYSTEM_SCHEMAS.join("', '"))
}
