//! MySQL and MariaDB, through the binary protocol.

mod alteration;
mod behaviour;
mod catalog;
mod characters;
mod destination;
pub(super) mod dialect;
mod eval;
mod instants;
mod login;
mod merge_tables;
mod padding;
mod parameters;
mod probe;
mod readers;
mod select_lists;
mod settings;
mod snapshot;
mod sources;
mod table_state;
mod touched;
mod types;
mod values;
mod warnings;
mod wire;
mod writer;
mod zone;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::DataType;
use async_trait::async_trait;
use mysql_common::constants::ColumnType::MYSQL_TYPE_BIT;

use alteration::Alteration;

use crate::Result;
use crate::db::split::{Key, Survey};
use crate::db::{Database, Endpoint, Origin, ReadOptions, Readers, Relation, Reply, Selection};
use crate::mysql::dialect::MYSQL;
use touched::Touched;
use warnings::Work;
use wire::Session;

/// Below this many rows, a sample is as quick as probes and more exact.
const PROBE_FROM_ROWS: u64 = 100_000;

pub struct MySql {
    endpoint: Endpoint,
    session: Session,
    /// The [`catalog::shape`] of each relation when it was described, by [`Origin::select_all`].
    shapes: HashMap<String, String>,
    /// What reading each of them takes, by the same key.
    work: HashMap<String, Work>,
    /// Whether its sessions need [`instants::pass_on_exactly`].
    passes_on_exactly: bool,
    /// It reads for a planner in another process, which holds the locks.
    is_worker: bool,
}

impl MySql {
    pub async fn connect(endpoint: &Endpoint) -> Result<Self> {
        let session = login::open(endpoint).await?;
        Ok(Self {
            endpoint: endpoint.clone(),
            session,
            shapes: HashMap::new(),
            work: HashMap::new(),
            passes_on_exactly: false,
            is_worker: false,
        })
    }
}

#[cfg(any(test, fuzzing))]
pub(super) fn fuzzed_column(kind: u8, flags: u8, length: u8, decimals: u8) -> Option<crate::db::Column> {
    let definition = mysql_common::packets::Column::new(kind.try_into().ok()?)
        .with_flags(mysql_common::constants::ColumnFlags::from_bits_truncate(u16::from(flags & 0x20)))
        .with_character_set(if flags & 4 > 0 { 63 } else { 45 })
        .with_column_length(length.into())
        .with_decimals(decimals);
    let mut endpoint = Endpoint::new(MYSQL, Vec::new(), String::new());
    endpoint.tinyint_is_boolean = Some(flags & 2 > 0);
    let source = sources::Source {
        is_stored: flags & 0x10 > 0,
        may_lose_characters: flags & 0x40 > 0,
        original_name: String::new(),
    };
    let setting = types::Setting { endpoint: &endpoint, is_utc: flags & 8 == 0, is_mariadb: false, fixed_offset: None };
    Some(types::column(&definition, None, &source, flags & 1 > 0, setting))
}

#[async_trait]
impl Database for MySql {
    async fn run(&mut self, sql: &str, on_reply: &mut (dyn FnMut(Reply) + Send)) -> Result<()> {
        self.session.run(sql, on_reply).await.map(drop)
    }

    async fn eval(&mut self, sql: &str, on_reply: &mut (dyn FnMut(Reply) + Send)) -> Result<()> {
        let mut has_bits = false;
        if eval::is_query(sql)
            && let Ok(statement) = self.session.prepare(sql).await
        {
            self.session.close(&statement).await?;
            has_bits = statement.columns.iter().any(|column| column.column_type() == MYSQL_TYPE_BIT);
        }
        eval::eval(self, sql, has_bits, on_reply).await
    }

    async fn tables(&mut self) -> Result<Vec<String>> {
        catalog::tables(&mut self.session, self.endpoint.schema.as_deref()).await
    }

    async fn databases(&mut self) -> Result<Vec<String>> {
        Ok(self.session.answer("SHOW DATABASES").await?.first_column())
    }

    async fn describe(&mut self, selection: &Selection, reading: &ReadOptions) -> Result<Relation> {
        let catalog::Described { relation, shape, work, passes_on_exactly } =
            catalog::describe(&mut self.session, &self.endpoint, selection, reading).await?;
        let texts = || relation.columns.iter().filter(|column| column.data_type() == &DataType::Utf8);
        if work != Work::Fetches && !self.is_worker && texts().next().is_some() {
            // MariaDB's JSON keeps its arguments' character set, and is NULL before its own check can see the code.
            let are_checked = texts().all(|column| column.expression.is_some());
            characters::check_stored(self, &relation.origin.select_all(), are_checked).await?;
        }
        self.shapes.entry(relation.origin.select_all()).or_insert(shape);
        self.work.insert(relation.origin.select_all(), work);
        self.passes_on_exactly |= passes_on_exactly;
        Ok(relation)
    }

    async fn readers(&mut self, relations: &[&Relation], count: usize, insist: bool) -> Result<Arc<dyn Readers>> {
        Ok(Arc::new(readers::open(self, relations, count, insist).await?))
    }

    async fn join(&mut self, server: &str) -> Result<()> {
        if self.session.server != server {
            self.session = login::open_on(&self.endpoint, server).await?.ok_or_else(readers::other_server)?;
        }
        self.is_worker = true;
        self.session.answer(&format!("SET lock_wait_timeout = {}", snapshot::READER_WAIT_SECONDS)).await.map(drop)
    }

    async fn snapshot_obstacle(&mut self, relation: &Relation) -> Result<Option<String>> {
        if self.endpoint.read_uncommitted {
            return Ok(Some("[[relaxed-isolation]] reads no snapshot".to_owned()));
        }
        Ok(Touched::by(&mut self.session, &[relation]).await?.obstacle)
    }

    async fn table_state(&mut self, relation: &Relation) -> Result<crate::db::TableState> {
        table_state::of(self, relation).await
    }

    async fn definitions(&mut self, relation: &Relation) -> Result<Vec<String>> {
        Touched::by(&mut self.session, &[relation]).await?.definitions(&mut self.session).await
    }

    async fn survey(&mut self, relation: &Relation, key: &Key, parts: usize) -> Result<Survey> {
        let Origin::Table { sql: table, schema, name, is_view: false } = &relation.origin else {
            return Survey::of_any(self, relation, key).await;
        };
        // information_schema's row count may be a day old; the optimiser's is not.
        let rows = probe::estimate(&mut self.session, &format!("SELECT {} FROM {table}", key.outside)).await?;
        let (schema, name) = (MYSQL.string(schema), MYSQL.string(name));
        let size = format!(
            "SELECT data_length FROM information_schema.tables WHERE table_schema = {schema} AND table_name = {name}"
        );
        let bytes = self.session.answer(&size).await?.scalar().unwrap_or(0);

        let is_number = |column: usize| {
            let data_type = relation.columns[column].data_type();
            data_type.is_integer() || matches!(data_type, DataType::Decimal128(20, 0))
        };
        let can_probe = key.is_indexed && key.column.is_some_and(is_number) && relation.is_whole();
        // One range for each 256 MB keeps the survey finer than any cut that is made from it.
        let parts = parts.max((bytes >> 30) as usize * 4);
        if can_probe
            && rows >= PROBE_FROM_ROWS
            && let Some(survey) = probe::survey(&mut self.session, table, key, parts).await?
        {
            return Ok(Survey { rows, bytes, ..survey });
        }
        let survey = Survey::of_table(self, relation, key, rows).await?;
        let share = (survey.rows as f64 / rows.max(1) as f64).min(1.0);
        Ok(Survey { bytes: (bytes as f64 * share) as u64, ..survey })
    }
}
