//! Servers that go back to a PostgreSQL before 9.6, such as Redshift and Greenplum 6.
//!
//! Redshift has no savepoints, exported snapshots or functions on arrays, and Greenplum's snapshots may not reach its
//! segments. So these are read with plain statements that share no snapshot, and nothing stays locked.

use std::sync::Arc;

use async_trait::async_trait;

use super::inheritance::Shares;
use super::types::{self, TypeFacts};
use super::wire::{Described, Session};
use super::{login, settings};
use crate::db::relation::{IndexPart, name_readings, no_such_table};
use crate::db::split::{Key, Split, Survey};
use crate::db::{self, Chunk, Column, Database, Endpoint, Origin, ReadOptions, Relation};
use crate::db::{Reply, Scan, Selection};
use crate::postgres::dialect::POSTGRES;
use crate::{Error, Result};

const NO_SNAPSHOT: &str = "this server's connections share no snapshot";
const CLASSES: &str = "FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace";

pub struct Basic {
    pub endpoint: Endpoint,
    pub session: Session,
}

impl Basic {
    async fn find_table(&mut self, name: &str) -> Result<Origin> {
        for (schema, table) in name_readings(name, self.endpoint.schema.as_deref()) {
            let in_schema = schema.map_or("pg_catalog.pg_table_is_visible(c.oid)".to_owned(), |schema| {
                format!("n.nspname = {}", POSTGRES.string(schema))
            });
            let sql = format!(
                "SELECT n.nspname, c.relname, c.relkind {CLASSES} \
                 WHERE c.relname = {} AND c.relkind IN ('r', 'v', 'm', 'f') AND {in_schema}",
                POSTGRES.string(table)
            );
            if let Some(row) = self.session.answer(&sql).await?.rows.first() {
                let (schema, name) = (row.text(0), row.text(1));
                let sql = format!("{}.{}", POSTGRES.quote(&schema), POSTGRES.quote(&name));
                return Ok(Origin::Table { schema, name, sql, is_view: row.text(2) != "r" });
            }
        }
        Err(no_such_table(name, &self.tables().await?))
    }

    /// Arrays and `money` come as the server's text.
    async fn columns(&mut self, described: Vec<Described>, reading: &ReadOptions) -> Result<Vec<Column>> {
        let name = |column: &Described| format!("pg_catalog.format_type({}, {})", column.oid, column.modifier);
        let names = self
            .session
            .answer(&format!("SELECT {}", described.iter().map(name).collect::<Vec<_>>().join(", ")))
            .await?;
        let names = names.rows.first().ok_or_else(|| Error::protocol("no types"))?;
        let as_text = reading.text_columns(described.iter().map(|column| column.name.as_str()));
        let column = |(index, (described, as_text))| {
            let facts = TypeFacts { sql_type: names.text(index), ..TypeFacts::default() };
            // A column that is asked for in the text format is written by its type, with no function to call.
            Column { expression: None, ..types::column(described, facts, as_text, reading) }
        };
        Ok(described.into_iter().zip(as_text).enumerate().map(column).collect())
    }

    /// Redshift does not enforce one, so there it says nothing of the rows.
    async fn primary_key(&mut self, table: u32) -> Result<Vec<IndexPart>> {
        if self.session.version < 9 {
            return Ok(Vec::new());
        }
        let sql = format!(
            "SELECT a.attname FROM pg_catalog.pg_index i, pg_catalog.generate_series(0, 31) AS k, pg_catalog.pg_attribute a \
             WHERE i.indrelid = {table} AND i.indisprimary AND a.attrelid = {table} AND a.attnum = i.indkey[k] ORDER BY k"
        );
        let part = |(index, column)| IndexPart { column, leads: index == 0, primary: true, unique: true };
        Ok(self.session.answer(&sql).await?.first_column().into_iter().enumerate().map(part).collect())
    }
}

#[async_trait]
impl Database for Basic {
    async fn run(&mut self, sql: &str, on_reply: &mut (dyn FnMut(Reply) + Send)) -> Result<()> {
        self.session.run(sql, on_reply).await
    }

    fn is_pooled(&self) -> bool {
        self.session.route.is_pooled
    }

    async fn tables(&mut self) -> Result<Vec<String>> {
        let schema =
            self.endpoint.schema.as_deref().map_or("current_schema()".to_owned(), |name| POSTGRES.string(name));
        let sql = format!("SELECT c.relname {CLASSES} WHERE n.nspname = {schema} AND c.relkind = 'r' ORDER BY 1");
        Ok(self.session.answer(&sql).await?.first_column())
    }

    async fn databases(&mut self) -> Result<Vec<String>> {
        Ok(self.session.answer("SELECT datname FROM pg_catalog.pg_database ORDER BY 1").await?.first_column())
    }

    async fn describe(&mut self, selection: &Selection, reading: &ReadOptions) -> Result<Relation> {
        let origin = match selection {
            Selection::Table { name, .. } => self.find_table(name).await?,
            Selection::Query(text) => Origin::query(text),
        };
        let described = self.session.describe(&origin.select_all()).await?;
        let table = described.first().ok_or_else(|| Error::new("there are no columns to import"))?.table;
        let schema = if let Origin::Table { schema, .. } = &origin { Some(schema.clone()) } else { None };
        let key = if schema.is_some() { self.primary_key(table).await? } else { Vec::new() };
        let mut relation = Relation::new(POSTGRES, origin, selection, self.columns(described, reading).await?, &key);
        // It refuses a filter that is more than one statement.
        self.session.describe(&format!("SELECT 1 {}", relation.rows_where("", "true"))).await?;
        if let Some(schema) = schema.filter(|_| reading.is_of_whole_schema && self.session.version >= 9) {
            relation.object_id = Some(table);
            Shares::from(self.session.answer(&Shares::query(&schema, self.session.version)).await?)
                .apply(&mut relation);
        }
        Ok(relation)
    }

    async fn readers(&mut self, _: &[&Relation], count: usize, insist: bool) -> Result<Arc<dyn db::Readers>> {
        if insist && count > 1 {
            return Err(Error::new(format!("the rows must come from one snapshot, but {NO_SNAPSHOT}"))
                .help("read one table at a time with [[num-mappers]] 1, which is one statement"));
        }
        Ok(Arc::new(Readers(self.session.socket.pinned(&self.endpoint))))
    }

    async fn snapshot_obstacle(&mut self, _: &Relation) -> Result<Option<String>> {
        Ok(Some(NO_SNAPSHOT.to_owned()))
    }

    async fn survey(&mut self, relation: &Relation, key: &Key, _parts: usize) -> Result<Survey> {
        Survey::of_any(self, relation, key).await
    }
}

struct Readers(Endpoint);

#[async_trait]
impl db::Readers for Readers {
    async fn open(&self) -> Result<Box<dyn db::Reader>> {
        let mut session = login::open(&self.0).await?;
        let mut wanted = settings::for_long_work(&self.0, &session, "10min");
        let has_policies = (session.version, session.minor_version) >= (9, 5);
        wanted.extend((has_policies && !self.0.allows_hidden_rows).then(|| "row_security = off".to_owned()));
        let begin =
            wanted.iter().fold("BEGIN READ ONLY".to_owned(), |sql, setting| format!("{sql}; SET LOCAL {setting}"));
        session.socket.outlives_cancel = session.route.is_pooled;
        Ok(Box::new(Reader { session, begin }))
    }

    fn share_a_snapshot(&self) -> bool {
        false
    }

    fn statement_is_snapshot(&self) -> bool {
        true
    }
}

struct Reader {
    session: Session,
    begin: String,
}

#[async_trait]
impl db::Reader for Reader {
    async fn start(&mut self, scan: &Scan, split: &Split) -> Result<()> {
        self.session.answer(&self.begin).await?;
        let formats = scan.columns().map(|column| column.wire_type.into()).collect();
        let (found, _) = self.session.start_rows(&scan.sql(split), formats, None, "ROLLBACK").await?;
        // No lock has kept the types as they were planned.
        let is_as_planned = |(planned, found): (&Column, Described)| {
            let found = types::column(found, TypeFacts::default(), planned.as_text, &ReadOptions::default());
            (found.data_type(), found.wire_type) == (planned.data_type(), planned.wire_type)
        };
        match scan.columns().zip(found).all(is_as_planned) {
            true => Ok(()),
            false => Err(super::guard::changed("the type of a column changed")),
        }
    }

    async fn next(&mut self, bytes: usize) -> Result<Option<Chunk>> {
        match self.session.rows(bytes).await? {
            None => self.session.next_answer().await.map(|_| None),
            chunk => Ok(chunk),
        }
    }

    async fn count(&mut self, scan: &Scan, split: &Split) -> Result<u64> {
        self.session.answer(&self.begin).await?;
        let count = self.session.answer(&scan.count_sql(split)).await?.scalar();
        self.session.answer("ROLLBACK").await?;
        count.ok_or_else(|| Error::protocol("no count"))
    }
}
