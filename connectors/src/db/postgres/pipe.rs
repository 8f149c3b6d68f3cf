//! Writing to PostgreSQL: prepared statements in a pipeline, and COPY.

use std::ops::Range;

use async_trait::async_trait;
use bytes::BufMut;
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use super::values::EPOCH_DAY;
use super::wire::{Session, server_error};
use super::{destination, login, numeric, without_timeouts};
use crate::db::answer::Answer;
use crate::db::calendar::MICROS_PER_DAY;
use crate::db::write::{self, Cell, Cells, Destination, TargetColumn, write_escaped};
use crate::db::{Dialect, Endpoint};
use crate::{Error, Result};

const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const END_OF_COPY: &[u8] = &[0xff, 0xff];

const COPY_PIECE_BYTES: usize = 128 << 10;

pub struct Pipe {
    session: Session,
    statements: u32,
    buffer: Vec<u8>,
}

impl Pipe {
    pub async fn connect(endpoint: &Endpoint, isolation: Option<&str>) -> Result<Self> {
        let mut session = login::open(endpoint).await?;
        let mut settings = vec![
            without_timeouts(session.version),
            format!("SET default_transaction_isolation = '{}'", isolation.unwrap_or("READ COMMITTED")),
            // A trigger's notices could fill the socket while statements are still being sent.
            "SET client_min_messages = error; SET lock_timeout = '10min'".to_owned(),
        ];
        settings.extend((session.version >= 12).then(|| "SET plan_cache_mode = force_generic_plan".to_owned()));
        session.answer(&settings.join("; ")).await?;
        Ok(Self { session, statements: 0, buffer: Vec::new() })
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

pub fn copy_statement<'a>(table: &str, columns: impl Iterator<Item = &'a TargetColumn> + Clone) -> String {
    let names: Vec<_> = columns.clone().map(|column| Dialect::Postgres.quote(&column.name)).collect();
    let format = if columns.into_iter().all(|column| column.is_binary) { "binary" } else { "text" };
    format!("COPY {table} ({}) FROM STDIN (FORMAT {format})", names.join(", "))
}

#[async_trait]
impl write::Pipe for Pipe {
    async fn execute(&mut self, sql: &str) -> Result<Answer> {
        self.session.answer(sql).await
    }

    async fn table(&mut self, schema: Option<&str>, name: &str) -> Result<Destination> {
        destination::table(&mut self.session, schema, name).await
    }

    async fn procedure(&mut self, schema: Option<&str>, name: &str) -> Result<Destination> {
        destination::procedure(&mut self.session, schema, name).await
    }

    fn limits(&self) -> (usize, usize) {
        (u16::MAX.into(), (1 << 30) - (1 << 20))
    }

    async fn prepare(&mut self, sql: &str, columns: &[&TargetColumn], rows: usize) -> Result<u32> {
        self.statements += 1;
        let name = self.statements.to_string();
        let types = columns.iter().map(|column| column.wire_type).cycle().take(columns.len() * rows);
        self.session.send(|out| frontend::parse(&name, sql, types, out).map(|()| frontend::sync(out))).await?;
        self.session.until_ready(|_| Ok(())).await.map(|()| self.statements)
    }

    async fn release(&mut self, statement: u32) -> Result<()> {
        self.session
            .send(|out| frontend::close(b'S', &statement.to_string(), out).map(|()| frontend::sync(out)))
            .await?;
        self.session.until_ready(|_| Ok(())).await
    }

    async fn send(&mut self, statement: u32, cells: &[Cells<'_>], rows: Range<usize>) -> Result<()> {
        const EXECUTE_AND_SYNC: &[u8] = b"E\0\0\0\x09\0\0\0\0\0S\0\0\0\x04";
        let count = (cells.len() * rows.len()) as u16;
        self.start(b'B');
        let out = &mut self.buffer;
        out.put_slice(format!("\0{statement}\0").as_bytes());
        // One format code serves for all parameters.
        let formats = if cells.iter().all(|cells| cells.column.is_binary) { 1 } else { count };
        out.put_u16(formats);
        cells.iter().cycle().take(formats.into()).for_each(|cells| out.put_u16(cells.column.is_binary.into()));
        out.put_u16(count);
        rows.for_each(|row| cells.iter().for_each(|cells| write_field(cells.get(row), out)));
        out.put_u16(0);
        self.end();
        self.buffer.put_slice(EXECUTE_AND_SYNC);
        self.session.send_bytes(&self.buffer).await
    }

    async fn receive(&mut self, _is_last: bool) -> Result<u64> {
        let mut matched = 0;
        let on_message = |message| {
            if let Message::CommandComplete(body) = message {
                matched = body.tag()?.rsplit(' ').next().and_then(|count| count.parse().ok()).unwrap_or(0);
            }
            Ok(())
        };
        self.session.until_ready(on_message).await.map(|()| matched)
    }

    async fn bulk(&mut self, table: &str, cells: &[Cells<'_>], rows: usize) -> Result<()> {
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
        self.session.until_ready(|_| Ok(())).await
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
