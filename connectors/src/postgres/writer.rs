//! Writing to PostgreSQL: prepared statements in a pipeline, and COPY.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::time::Duration;

use arrow::array::{ArrayRef, AsArray};
use async_trait::async_trait;
use bytes::BufMut;
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use super::cast::CastCheck;
use super::failure::server_error;
use super::values::EPOCH_DAY;
use super::wire::{Session, row_count};
use super::{arrays, custom_settings, destination, login, numeric, options, settings};
use crate::db::Endpoint;
use crate::db::answer::Answer;
use crate::db::calendar::MICROS_PER_DAY;
use crate::db::write::{self, Altered, Cell, Cells, Destination, TargetColumn, write_escaped};
use crate::postgres::dialect::POSTGRES;
use crate::{Error, ErrorKind, Result};

const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const END_OF_COPY: &[u8] = &[0xff, 0xff];

const COPY_PIECE_BYTES: usize = 128 << 10;

pub struct PostgresWriter {
    session: Session,
    /// Begins the name of each statement, so that none has the name of another client's.
    prefix: String,
    statements: u32,
    /// With their names.
    prepared: BTreeMap<u32, String>,
    /// This transaction has checked that the table is the one that was planned.
    has_confirmed: bool,
    buffer: Vec<u8>,
    connect_timeout: Option<Duration>,
    /// Behind a pooler, unless the URL gives the custom settings that the table needs.
    may_meet_others_settings: bool,
}

impl PostgresWriter {
    pub async fn connect(endpoint: &Endpoint, isolation: Option<&str>) -> Result<Self> {
        let mut session = login::open(endpoint).await?;
        if session.version < 9 {
            return Err(Error::new(
                "sqarrow cannot export to this server, which like Redshift says that it is PostgreSQL 8",
            )
            .help("load the files with the server's own COPY"));
        }
        let mut wanted = settings::for_long_work(endpoint, &session, "10min");
        // A trigger's notices could fill the socket while statements are still being sent.
        wanted.push("client_min_messages = error".to_owned());
        wanted.extend((session.version >= 12).then(|| "plan_cache_mode = force_generic_plan".to_owned()));
        // Otherwise a crash could take back a commit that has been reported.
        let is_lax = session.answer("SHOW synchronous_commit").await?.first_column() == ["off"];
        wanted.extend(is_lax.then(|| "synchronous_commit = local".to_owned()));
        session.configure(isolation.unwrap_or("READ COMMITTED"), &wanted).await?;
        destination::check_server(&mut session, endpoint).await?;
        session.values_zone.clone_from(&endpoint.values_zone);
        let gives_settings = options::of(endpoint).settings.iter().any(|(name, _)| name.contains('.'));
        Ok(Self {
            may_meet_others_settings: session.route.is_pooled && !gives_settings,
            session,
            prefix: format!("sqarrow_{:x}_", RandomState::new().hash_one(())),
            statements: 0,
            prepared: BTreeMap::new(),
            has_confirmed: false,
            buffer: Vec::new(),
            connect_timeout: endpoint.connect_timeout,
        })
    }

    async fn checked(&mut self, destination: Destination) -> Result<Destination> {
        if self.may_meet_others_settings {
            custom_settings::refuse_computed_names(&mut self.session, &destination).await?;
        }
        Ok(destination)
    }

    async fn close(&mut self, names: Vec<String>) -> Result<()> {
        self.session
            .send(|out| {
                names.iter().try_for_each(|name| frontend::close(b'S', name, out)).map(|()| frontend::sync(out))
            })
            .await?;
        self.session.until_ready(|_| Ok(())).await
    }

    /// Reads the answer to a statement that writes, and returns its count.
    async fn count(&mut self) -> Result<u64> {
        let mut count = 0;
        let on_message = |message| {
            if let Message::CommandComplete(body) = message {
                count = row_count(&body)?.unwrap_or(0);
            }
            Ok(())
        };
        self.session.until_ready(on_message).await?;
        Ok(count)
    }

    async fn parse(&mut self, sql: &str, types: Vec<u32>) -> Result<u32> {
        self.statements += 1;
        let name = format!("{}{}", self.prefix, self.statements);
        self.session.send(|out| frontend::parse(&name, sql, types, out).map(|()| frontend::sync(out))).await?;
        self.session.until_ready(|_| Ok(())).await?;
        self.prepared.insert(self.statements, name);
        Ok(self.statements)
    }

    /// Starts the message that gives a statement its parameters.
    fn start_bind(&mut self, statement: u32) {
        self.start(b'B');
        self.buffer.put_u8(0);
        self.buffer.put_slice(self.prepared.get(&statement).map_or("", String::as_str).as_bytes());
        self.buffer.put_u8(0);
    }

    /// Ends that message, and has the statement run.
    async fn send_bind(&mut self) -> Result<()> {
        const EXECUTE_AND_SYNC: &[u8] = b"E\0\0\0\x09\0\0\0\0\0S\0\0\0\x04";
        self.buffer.put_u16(0);
        self.end();
        self.buffer.put_slice(EXECUTE_AND_SYNC);
        self.session.send_bytes(&self.buffer).await
    }

    /// Starts a message whose length is not yet known.
    fn start(&mut self, tag: u8) {
        self.buffer.clear();
        self.buffer.extend_from_slice(&[tag, 0, 0, 0, 0]);
    }

    fn end(&mut self) {
        let length = (self.buffer.len() as u32 - 1).to_be_bytes();
        self.buffer[1..5].copy_from_slice(&length);
    }
}

/// Gives up waiting for a pooler.
async fn within(limit: Option<Duration>, answer: impl Future<Output = Result<Answer>>) -> Result<Answer> {
    let Some(limit) = limit else { return answer.await };
    tokio::time::timeout(limit, answer).await.unwrap_or_else(|_| {
        Err(Error::new(format!("the pooler gave no server connection for writing in {limit:?}"))
            .kind(ErrorKind::Busy)
            .help("raise the pool's size, or wait longer with connectTimeout in the URL"))
    })
}

pub fn copy_statement<'a>(table: &str, columns: impl Iterator<Item = &'a TargetColumn> + Clone) -> String {
    let names: Vec<_> = columns.clone().map(|column| POSTGRES.quote(&column.name)).collect();
    let format = if columns.into_iter().all(|column| column.is_binary) { "binary" } else { "text" };
    format!("COPY {table} ({}) FROM STDIN (FORMAT {format})", names.join(", "))
}

#[async_trait]
impl write::WriteConnection for PostgresWriter {
    async fn execute(&mut self, sql: &str) -> Result<Answer> {
        if matches!(sql, "COMMIT" | "ROLLBACK") {
            self.has_confirmed = false;
            if self.is_pooled() && !self.prepared.is_empty() {
                let names = std::mem::take(&mut self.prepared).into_values().collect();
                self.close(names).await?;
            }
        }
        // Only these are known to take no time, once a pooler has given them a server connection.
        let limit = self.connect_timeout.filter(|_| self.is_pooled() && matches!(sql, "BEGIN" | "SELECT 1"));
        within(limit, self.session.answer(sql)).await
    }

    fn is_pooled(&self) -> bool {
        self.session.route.is_pooled
    }

    async fn altered(&mut self, column: &TargetColumn, values: &ArrayRef) -> Result<Vec<Altered>> {
        let check =
            column.cast_check.as_deref().and_then(|check| (check as &dyn std::any::Any).downcast_ref::<CastCheck>());
        match check.zip(values.as_string_opt::<i32>()) {
            Some((check, texts)) => check.altered(&mut self.session, texts).await,
            None => Ok(Vec::new()),
        }
    }

    async fn confirm(&mut self, table: &Destination) -> Result<()> {
        // The write has locked the table, so what is found now holds until the transaction ends.
        if table.object_id.is_some() && !self.has_confirmed {
            destination::check_table(&mut self.session, table).await?;
            self.has_confirmed = true;
        }
        Ok(())
    }

    async fn table(&mut self, schema: Option<&str>, name: &str) -> Result<Destination> {
        let table = destination::table(&mut self.session, schema, name).await?;
        self.checked(table).await
    }

    async fn procedure(&mut self, schema: Option<&str>, name: &str) -> Result<Destination> {
        let procedure = destination::procedure(&mut self.session, schema, name).await?;
        self.checked(procedure).await
    }

    fn limits(&self) -> (usize, usize) {
        (u16::MAX.into(), (1 << 30) - (1 << 20))
    }

    async fn prepare(&mut self, _: &Destination, sql: &str, columns: &[&TargetColumn], rows: usize) -> Result<u32> {
        let types = columns.iter().map(|column| column.wire_type).cycle().take(columns.len() * rows).collect();
        self.parse(sql, types).await
    }

    async fn prepare_arrays(&mut self, sql: &str, columns: &[TargetColumn]) -> Result<u32> {
        let types = columns.iter().filter_map(arrays::Form::of).map(|form| form.array).collect();
        self.parse(sql, types).await
    }

    async fn send_arrays(&mut self, statement: u32, cells: &[Cells<'_>], rows: Range<usize>) -> Result<()> {
        const ALL_BINARY: &[u8] = &[0, 1, 0, 1];
        self.start_bind(statement);
        let out = &mut self.buffer;
        out.put_slice(ALL_BINARY);
        out.put_u16(cells.len() as u16);
        for cells in cells {
            let start = out.len();
            let element = arrays::Form::of(cells.column).map_or(0, |form| form.element);
            // Its length, then one dimension, that it may have NULL, its type, and its bounds.
            [0, 1, 1, element, rows.len() as u32, 1].into_iter().for_each(|number| out.put_u32(number));
            rows.clone().for_each(|row| write_field(cells.get(row), out));
            let length = (out.len() - start - 4) as u32;
            out[start..start + 4].copy_from_slice(&length.to_be_bytes());
        }
        self.send_bind().await
    }

    async fn release(&mut self, statement: u32) -> Result<()> {
        let names = self.prepared.remove(&statement).into_iter().collect();
        self.close(names).await
    }

    async fn send(&mut self, statement: u32, cells: &[Cells<'_>], rows: Range<usize>) -> Result<()> {
        let count = (cells.len() * rows.len()) as u16;
        self.start_bind(statement);
        let out = &mut self.buffer;
        // One format code serves for all parameters.
        let formats = if cells.iter().all(|cells| cells.column.is_binary) { 1 } else { count };
        out.put_u16(formats);
        cells.iter().cycle().take(formats.into()).for_each(|cells| out.put_u16(cells.column.is_binary.into()));
        out.put_u16(count);
        rows.for_each(|row| cells.iter().for_each(|cells| write_field(cells.get(row), out)));
        self.send_bind().await
    }

    /// As text, since not every type has an equality, and some have one that overlooks differences.
    fn holds_value(&self, column: &TargetColumn, name: &str) -> Option<Vec<String>> {
        let stored = format!("{name}::text COLLATE \"C\" IS NOT DISTINCT FROM CAST(");
        Some(vec![stored, format!(" AS {})::text", column.sql_type)])
    }

    async fn receive(&mut self, _is_last: bool) -> Result<u64> {
        self.count().await
    }

    async fn bulk(&mut self, table: &str, cells: &[Cells<'_>], rows: usize) -> Result<u64> {
        let sql = copy_statement(table, cells.iter().map(|cells| cells.column));
        self.session.send(|out| frontend::query(&sql, out)).await?;
        match self.session.receive().await? {
            Message::CopyInResponse(_) => {}
            Message::ErrorResponse(body) => {
                let _ = self.session.until_ready(|_| Ok(())).await;
                return Err(server_error(&body).during("COPY"));
            }
            _ => return Err(Error::protocol("something other than a request for rows")),
        }
        let is_binary = cells.iter().all(|cells| cells.column.is_binary);
        self.start(b'd');
        self.buffer.put_slice(if is_binary { COPY_HEADER } else { b"" });
        for row in 0..rows {
            match is_binary {
                true => write_binary_row(cells, row, &mut self.buffer),
                false => write_text_row(cells, row, &mut self.buffer),
            }
            if self.buffer.len() >= COPY_PIECE_BYTES {
                self.end();
                self.session.send_bytes(&self.buffer).await?;
                self.start(b'd');
            }
        }
        self.buffer.put_slice(if is_binary { END_OF_COPY } else { b"" });
        self.end();
        self.buffer.put_slice(b"c\0\0\0\x04");
        self.session.send_bytes(&self.buffer).await?;
        self.count().await
    }
}

fn write_binary_row(cells: &[Cells<'_>], row: usize, out: &mut Vec<u8>) {
    out.put_u16(cells.len() as u16);
    cells.iter().for_each(|cells| write_field(cells.get(row), out));
}

fn write_text_row(cells: &[Cells<'_>], row: usize, out: &mut Vec<u8>) {
    for (index, column) in cells.iter().enumerate() {
        match column.get(row) {
            Cell::Text(text) => write_escaped(text, out),
            _ => out.put_slice(b"\\N"),
        }
        out.push(if index + 1 == cells.len() { b'\n' } else { b'\t' });
    }
}

/// A length and the bytes, as both Bind and binary COPY have them.
#[inline]
fn write_field(cell: Cell<'_>, out: &mut Vec<u8>) {
    #[inline]
    fn write(bytes: &[u8], out: &mut Vec<u8>) {
        out.extend_from_slice(&(bytes.len() as u32).to_be_bytes());
        out.extend_from_slice(bytes);
    }
    match cell {
        Cell::Null => out.extend_from_slice(&(-1_i32).to_be_bytes()),
        Cell::Boolean(value) => write(&[value.into()], out),
        Cell::Int16(value) => write(&value.to_be_bytes(), out),
        Cell::Int32(value) => write(&value.to_be_bytes(), out),
        Cell::Int64(value) => write(&value.to_be_bytes(), out),
        Cell::Float32(value) => write(&value.to_be_bytes(), out),
        Cell::Float64(value) => write(&value.to_be_bytes(), out),
        Cell::Decimal(i128::MAX, _) => write(&[0, 0, 0, 0, 0xc0, 0, 0, 0], out),
        Cell::Date(infinite @ (i32::MIN | i32::MAX)) => write(&infinite.to_be_bytes(), out),
        Cell::Timestamp(infinite @ (i64::MIN | i64::MAX)) => write(&infinite.to_be_bytes(), out),
        Cell::Decimal(units, scale) => numeric::write_field(units, scale, out),
        // The lowest number is -infinity. The one above it is out of range, which the server reports.
        Cell::Date(days) => write(&days.saturating_sub(EPOCH_DAY).max(i32::MIN + 1).to_be_bytes(), out),
        Cell::Timestamp(micros) => {
            write(&micros.saturating_sub(i64::from(EPOCH_DAY) * MICROS_PER_DAY).max(i64::MIN + 1).to_be_bytes(), out);
        }
        Cell::Text(bytes) | Cell::Binary(bytes) => write(bytes, out),
    }
}
