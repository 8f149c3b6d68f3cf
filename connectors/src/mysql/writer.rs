//! Writing to MySQL: prepared statements in a pipeline, and LOAD DATA LOCAL from memory.

use std::io::Write;
use std::ops::Range;

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use async_trait::async_trait;
use bytes::BufMut;
use mysql_common::io::BufMutExt;

use super::parameters::{LocalTimes, write_geometry};
use super::warnings::OF_STATEMENT;
use super::wire::{Outcome, Session, command};
use super::{behaviour, destination, instants, login, settings};
use crate::db::Endpoint;
use crate::db::answer::{Answer, Row};
use crate::db::dialect::hex;
use crate::db::write::{self, Cell, Cells, Destination, Kind, TargetColumn, write_escaped};
use crate::mysql::dialect::MYSQL;
use crate::{Error, ErrorKind, Result};

/// Whatever the server's own mode, a value that does not fit is an error, a zero id is kept, and so is `''`.
pub const SQL_MODE: &str = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ZERO_DATE,NO_ZERO_IN_DATE,\
                        ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION";
const LOAD_PIECE_BYTES: usize = 128 << 10;

pub struct MySqlWriter {
    endpoint: Endpoint,
    session: Session,
    max_packet: usize,
    /// Off for a procedure, whose warnings are its own business.
    heeds_warnings: bool,
    local_times: LocalTimes,
    buffer: Vec<u8>,
}

impl MySqlWriter {
    pub async fn connect(endpoint: &Endpoint, isolation: Option<&str>) -> Result<Self> {
        let mut session = login::open(endpoint).await?;
        // Without autocommit, statements that were in flight behind a deadlock are not committed one by one.
        session
            .answer(&format!("SET sql_mode = '{SQL_MODE}', sql_notes = 1, autocommit = 0, net_read_timeout = 86400"))
            .await?;
        let server = session.answer("SELECT @@max_allowed_packet, @@log_bin AND @@binlog_format = 'STATEMENT'").await?;
        let logs_statements = server.rows.first().is_some_and(|row| row.text(1) == "1");
        let level = isolation.unwrap_or(if logs_statements { "REPEATABLE READ" } else { "READ COMMITTED" });
        session.answer(&format!("SET SESSION TRANSACTION ISOLATION LEVEL {level}")).await?;
        Ok(Self {
            endpoint: endpoint.clone(),
            session,
            max_packet: server.scalar().unwrap_or(1 << 20),
            heeds_warnings: true,
            local_times: LocalTimes::default(),
            buffer: Vec::new(),
        })
    }

    /// Moving rows between tables can cut them too.
    async fn run_checked(&mut self, sql: &str) -> Result<Answer> {
        let (answer, outcome) = self.session.answer_with_outcome(sql).await?;
        self.check(outcome, true).await.map(|_| answer)
    }

    /// A warning means that a value was cut or replaced, or under LOAD DATA LOCAL that a row was dropped.
    async fn check(&mut self, outcome: Outcome, can_ask: bool) -> Result<u64> {
        if outcome.warnings == 0 || !self.heeds_warnings {
            return Ok(outcome.changed);
        }
        let mut cause = "the server warned of a value".to_owned();
        if can_ask {
            let warnings = self.session.answer("SHOW WARNINGS").await?.rows;
            let is_serious = |row: &&Row| !row.parse(1).is_some_and(|code| OF_STATEMENT.contains(&code));
            match warnings.iter().find(is_serious) {
                Some(warning) => cause = format!("{} (warning {})", warning.text(2), warning.text(1)),
                None if warnings.len() == usize::from(outcome.warnings) => return Ok(outcome.changed),
                None => {}
            }
        }
        Err(Error::new(cause).kind(ErrorKind::BadData))
    }
}

pub fn load_statement<'a>(table: &str, columns: impl Iterator<Item = &'a TargetColumn>) -> String {
    let (mut fields, mut settings) = (Vec::new(), Vec::new());
    for (index, column) in columns.enumerate() {
        let name = MYSQL.quote(&column.name);
        let expression = match column.sent_as {
            DataType::Binary => Some("UNHEX(?)".to_owned()),
            _ if matches!(column.kind, Kind::Geometry) => {
                column.expression.as_ref().map(|sql| sql.replace('?', "UNHEX(?)"))
            }
            // From text, these would take the digits' bytes, or 0 for the year 2000.
            _ if column.sql_type.starts_with("bit") || column.limits.is_year => {
                Some("CAST(? AS DECIMAL(20, 0))".to_owned())
            }
            _ => None,
        };
        settings.extend(
            expression
                .as_ref()
                .map(|expression| format!("{name} = {}", expression.replace('?', &format!("@v{index}")))),
        );
        fields.push(expression.map_or(name, |_| format!("@v{index}")));
    }
    let set = if settings.is_empty() { String::new() } else { format!(" SET {}", settings.join(", ")) };
    format!("LOAD DATA LOCAL INFILE 'rows' INTO TABLE {table} CHARACTER SET utf8mb4 ({}){set}", fields.join(", "))
}

#[async_trait]
impl write::WriteConnection for MySqlWriter {
    async fn execute(&mut self, sql: &str) -> Result<Answer> {
        const NO_SUCH_THING: i32 = 1305;
        self.local_times.leave(&mut self.session).await?;
        self.session.answer(sql).await.map_err(|error| match error.code {
            Some(NO_SUCH_THING) if sql.ends_with("SAVEPOINT sqarrow") => error.kind(ErrorKind::TransactionEnded),
            _ => error,
        })
    }

    /// The server warns if a table without transactions has been written.
    async fn undo(&mut self) -> Result<bool> {
        self.execute("ROLLBACK TO SAVEPOINT sqarrow").await?;
        Ok(!self.session.answer("SHOW WARNINGS").await?.rows.iter().any(|row| row.text(1) == "1196"))
    }

    async fn move_rows(&mut self, sql: &str) -> Result<Answer> {
        self.local_times.leave(&mut self.session).await?;
        if self.session.is_utc {
            return self.run_checked(sql).await;
        }
        // The rows were checked when they were staged.
        settings::drop_modes(&mut self.session, &instants::CHECKING_MODES).await?;
        let moved = self.run_checked(sql).await;
        let restored = self.session.answer(&format!("SET sql_mode = '{SQL_MODE}'")).await;
        moved.and_then(|answer| restored.map(|_| answer))
    }

    async fn table(&mut self, schema: Option<&str>, name: &str) -> Result<Destination> {
        destination::table(&mut self.session, &self.endpoint, schema, name).await
    }

    async fn add_references(&mut self, table: &mut Destination) -> Result<()> {
        behaviour::add_references(&mut self.session, table).await
    }

    async fn procedure(&mut self, schema: Option<&str>, name: &str) -> Result<Destination> {
        destination::procedure(&mut self.session, schema, name).await
    }

    fn limits(&self) -> (usize, usize) {
        (u16::MAX.into(), self.max_packet.saturating_sub(64))
    }

    async fn prepare(&mut self, destination: &Destination, sql: &str, _: &[&TargetColumn], _: usize) -> Result<u32> {
        self.heeds_warnings = !destination.is_procedure();
        Ok(self.session.prepare(sql).await?.id)
    }

    async fn release(&mut self, statement: u32) -> Result<()> {
        self.session.command(command::CLOSE, &statement.to_le_bytes()).await
    }

    async fn ready_for(&mut self, batch: &RecordBatch) -> Result<usize> {
        self.local_times.enter(&mut self.session, batch).await
    }

    async fn send(&mut self, statement: u32, cells: &[Cells<'_>], rows: Range<usize>) -> Result<()> {
        const NO_CURSOR_ONE_ITERATION: [u8; 5] = [0, 1, 0, 0, 0];
        const TYPES_FOLLOW: u8 = 1;
        self.local_times.check(cells, rows.clone())?;
        let (out, count) = (&mut self.buffer, cells.len() * rows.len());
        out.clear();
        out.put_u32_le(statement);
        out.put_slice(&NO_CURSOR_ONE_ITERATION);
        let nulls = out.len();
        out.put_bytes(0, count.div_ceil(8));
        out.push(TYPES_FOLLOW);
        out.extend(cells.iter().flat_map(|cells| [cells.column.wire_type as u8, 0]).cycle().take(2 * count));
        let mut value = Vec::new();
        for (index, (column, cell)) in
            rows.flat_map(|row| cells.iter().map(move |cells| (cells.column, cells.get(row)))).enumerate()
        {
            match cell {
                Cell::Text(text) if matches!(column.kind, Kind::Geometry) => {
                    value.clear();
                    write_geometry(text, column, &mut value)?;
                    out.put_lenenc_str(&value);
                }
                Cell::Timestamp(micros) => {
                    value.clear();
                    self.local_times.write(micros, &mut value);
                    out.put_lenenc_str(&value);
                }
                Cell::Int64(value) => out.extend_from_slice(&value.to_le_bytes()),
                Cell::Float64(value) => out.extend_from_slice(&value.to_le_bytes()),
                Cell::Text(bytes) | Cell::Binary(bytes) => out.put_lenenc_str(bytes),
                _ => out[nulls + index / 8] |= 1 << (index % 8),
            }
        }
        self.session.command(command::EXECUTE, &self.buffer).await
    }

    fn holds_value(&self, column: &TargetColumn, name: &str) -> Option<Vec<String>> {
        let declared = column.sql_type.split(' ').next().unwrap_or_default();
        let (kind, size) = declared.split_at(declared.find('(').unwrap_or(declared.len()));
        let cast = |to: &str| vec![format!("{name} <=> CAST("), format!(" AS {to})")];
        Some(match kind {
            "datetime" | "timestamp" => cast(&format!("DATETIME{size}")),
            "decimal" | "json" => cast(declared),
            // MySQL finds no row with a parameter that it takes for a time, so it must be text first.
            "time" => vec![format!("{name} <=> CAST(CONCAT("), format!(") AS {declared})")],
            "bit" | "year" => vec![format!("{name} + 0 <=> CAST("), " AS DECIMAL(20, 0))".to_owned()],
            // The server compares them as doubles, with what was sent and not with what it stored.
            "float" | "double" if kind == "float" || !size.is_empty() => {
                let rounding = column.limits.decimal_places.map_or(0.0, |places| 0.5 * 10_f64.powi(-places));
                let precision = if kind == "float" { "1.2e-7" } else { "1e-15" };
                let near = format!(") <= ABS({name}) * {precision} + {rounding:e}, {name} IS NULL AND ");
                vec![format!("COALESCE(ABS({name} - "), near, " IS NULL)".to_owned()]
            }
            // Its own collation may pass over case and accents.
            _ if kind.ends_with("char") || kind.ends_with("text") => {
                vec![
                    format!("CONVERT({name} USING utf8mb4) COLLATE utf8mb4_bin <=> CONVERT("),
                    " USING utf8mb4)".to_owned(),
                ]
            }
            // Its members are stored in their declared order.
            "set" => vec![format!("CHAR_LENGTH({name}) <=> CHAR_LENGTH("), ")".to_owned()],
            _ => vec![format!("{name} <=> "), String::new()],
        })
    }

    async fn receive(&mut self, is_last: bool) -> Result<u64> {
        let outcome = self.session.discard_results().await?;
        self.check(outcome, is_last).await
    }

    async fn bulk(&mut self, table: &str, cells: &[Cells<'_>], rows: usize) -> Result<u64> {
        self.local_times.check(cells, 0..rows)?;
        self.session.start_upload(&load_statement(table, cells.iter().map(|cells| cells.column))).await?;
        self.buffer.clear();
        for row in 0..rows {
            write_line(cells, row, &self.local_times, &mut self.buffer);
            if self.buffer.len() >= LOAD_PIECE_BYTES || row + 1 == rows {
                for piece in self.buffer.chunks(self.max_packet.clamp(2048, 1 << 20) / 2) {
                    self.session.send(piece).await?;
                }
                self.buffer.clear();
            }
        }
        self.session.send(&[]).await?;
        let outcome = self.session.discard_results().await?;
        match self.check(outcome, true).await? {
            loaded if loaded == rows as u64 => Ok(loaded),
            loaded => Err(Error::new(format!("LOAD DATA took {loaded} of {rows} rows")).kind(ErrorKind::BadData)),
        }
    }
}

fn write_line(cells: &[Cells<'_>], row: usize, local_times: &LocalTimes, out: &mut Vec<u8>) {
    for (index, column) in cells.iter().enumerate() {
        match column.get(row) {
            Cell::Int64(value) => out.put_slice(itoa::Buffer::new().format(value).as_bytes()),
            Cell::Float64(value) => drop(write!(out, "{value:e}")),
            Cell::Timestamp(micros) => local_times.write(micros, out),
            Cell::Text(text) if matches!(column.column.kind, Kind::Geometry) => {
                let mut value = Vec::new();
                // The server refuses what is left of a bad one, and the row then goes alone, by a statement that says why.
                let is_good = write_geometry(text, column.column, &mut value).is_ok();
                out.put_slice(hex(if is_good { &value[..] } else { b"00000000000" }).as_bytes());
            }
            Cell::Text(text) => write_escaped(text, out),
            Cell::Binary(bytes) => out.put_slice(hex(bytes).as_bytes()),
            _ => out.put_slice(b"\\N"),
        }
        out.push(if index + 1 == cells.len() { b'\n' } else { b'\t' });
    }
}
