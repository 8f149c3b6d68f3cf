//! A MySQL session: packets, plain queries and prepared statements.
//!
//! No driver gives access to row packets, so this is a small client on `mysql_common`'s packet types.

use bytes::{BufMut, Bytes, BytesMut};
use mysql_common::io::ParseBuf;
use mysql_common::packets::Column as Definition;

use super::settings::ServerKind;
use super::types;
use crate::db::answer::Answer;
use crate::db::socket::{Frame, MAX_ROW_BYTES, Socket, too_large};
use crate::db::{Chunk, Reply};
use crate::{Error, ErrorKind, Result};

/// Three bytes of length, and a sequence number.
pub const HEADER: usize = 4;
/// A packet this long is continued in the next.
const MAX_PAYLOAD: usize = 0xff_ffff;

pub const OK: u8 = 0x00;
pub const EOF: u8 = 0xfe;
pub const ERROR: u8 = 0xff;
const NULL: u8 = 0xfb;
const MORE_RESULTS: u16 = 0x0008;

pub mod command {
    pub const QUIT: u8 = 0x01;
    pub const QUERY: u8 = 0x03;
    pub const PREPARE: u8 = 0x16;
    pub const EXECUTE: u8 = 0x17;
    pub const CLOSE: u8 = 0x19;
}

pub struct Session {
    pub(super) socket: Socket,
    sequence: u8,
    pub(super) server_kind: ServerKind,
    /// The server's name for the session's time zone, and whether that is known to be UTC.
    pub(super) zone: String,
    pub(super) is_utc: bool,
    /// The collations whose strings all reach Unicode unharmed, once they have been asked for.
    pub(super) whole_collations: Vec<u16>,
    /// The server's number for this connection.
    pub(super) id: u32,
    /// Tells this server from others behind the same address.
    pub(super) server: String,
}

pub struct Statement {
    pub id: u32,
    pub columns: Vec<Definition>,
}

/// How a statement ended.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub changed: u64,
    pub warnings: u16,
    more_results: bool,
}

pub enum Rows {
    Some(Chunk),
    End(Outcome),
}

impl Session {
    pub(super) fn new(socket: Socket) -> Self {
        Self {
            socket,
            sequence: 0,
            server_kind: ServerKind::default(),
            zone: String::new(),
            is_utc: false,
            whole_collations: Vec::new(),
            id: 0,
            server: String::new(),
        }
    }

    /// Continues the present exchange.
    pub async fn send(&mut self, payload: &[u8]) -> Result<()> {
        let mut output = Vec::with_capacity(payload.len() + HEADER);
        let needs_empty_end = payload.len().is_multiple_of(MAX_PAYLOAD);
        for piece in payload.chunks(MAX_PAYLOAD).chain(needs_empty_end.then_some(&[][..])) {
            output.put_u32_le(piece.len() as u32 | u32::from(self.sequence) << 24);
            output.put_slice(piece);
            self.sequence = self.sequence.wrapping_add(1);
        }
        self.socket.send(&output).await
    }

    pub async fn command(&mut self, command: u8, argument: &[u8]) -> Result<()> {
        self.sequence = 0;
        self.send(&[&[command], argument].concat()).await
    }

    /// The next payload, unless it is an error from the server.
    pub async fn receive(&mut self) -> Result<Bytes> {
        let mut payload = self.receive_piece().await?;
        if payload.len() == MAX_PAYLOAD {
            let mut whole = BytesMut::from(payload);
            loop {
                let piece = self.receive_piece().await?;
                whole.extend_from_slice(&piece);
                if whole.len() > MAX_ROW_BYTES {
                    return Err(too_large());
                }
                if piece.len() < MAX_PAYLOAD {
                    break;
                }
            }
            payload = whole.freeze();
        }
        match payload.first() {
            Some(&ERROR) => {
                self.socket.is_busy = false;
                Err(server_error(&payload))
            }
            Some(_) => Ok(payload),
            None => Err(Error::protocol("an empty packet")),
        }
    }

    async fn receive_piece(&mut self) -> Result<Bytes> {
        let header = self.socket.take(HEADER).await?;
        self.sequence = header[3].wrapping_add(1);
        self.socket.take(payload_length(&header)).await
    }

    async fn definitions(&mut self, count: u64) -> Result<Vec<Definition>> {
        let mut definitions = Vec::new();
        for _ in 0..count {
            let parsed = ParseBuf(&self.receive().await?).parse(());
            definitions.push(parsed.map_err(|error| Error::protocol(&format!("a column's definition ({error})")))?);
        }
        if count > 0 {
            self.receive().await?;
        }
        Ok(definitions)
    }

    fn ended(&mut self, packet: &[u8]) -> Result<Outcome> {
        outcome(packet).inspect(|outcome| self.socket.is_busy = outcome.more_results)
    }

    /// The columns of a result, or else how a statement without one ended.
    async fn result_start(&mut self) -> Result<Result<Vec<Definition>, Outcome>> {
        let first = self.receive().await?;
        match (first[0], ParseBuf(&first).checked_eat_lenenc_int()) {
            (OK, _) => Ok(Err(self.ended(&first)?)),
            (NULL, _) | (_, None) => Err(Error::protocol("a request for a local file")),
            (_, Some(count)) => Ok(Ok(self.definitions(count).await?)),
        }
    }

    pub async fn run(&mut self, sql: &str, on_reply: &mut (dyn FnMut(Reply) + Send)) -> Result<Outcome> {
        log::debug!("SQL: {sql}");
        self.command(command::QUERY, sql.as_bytes()).await?;
        loop {
            let outcome = match self.result_start().await? {
                Ok(columns) => self.text_rows(&columns, on_reply).await?,
                Err(outcome) => {
                    on_reply(Reply::Changed(outcome.changed));
                    outcome
                }
            };
            if !outcome.more_results {
                return Ok(outcome);
            }
        }
    }

    async fn text_rows(&mut self, columns: &[Definition], on_reply: &mut (dyn FnMut(Reply) + Send)) -> Result<Outcome> {
        on_reply(Reply::Columns(columns.iter().map(types::heading).collect()));
        loop {
            let packet = self.receive().await?;
            if packet[0] == EOF && packet.len() < 9 {
                return self.ended(&packet);
            }
            let mut fields = ParseBuf(&packet);
            let value = |column| match fields.0.first() {
                Some(&NULL) => fields.checked_skip(1).then_some(None),
                _ => fields.checked_eat_lenenc_str().map(|bytes| Some(types::text_value(column, bytes))),
            };
            let row = columns.iter().map(value).collect::<Option<_>>();
            on_reply(Reply::Row(row.ok_or_else(|| Error::protocol("a malformed row"))?));
        }
    }

    pub async fn answer(&mut self, sql: &str) -> Result<Answer> {
        Ok(self.answer_with_outcome(sql).await?.0)
    }

    pub async fn answer_with_outcome(&mut self, sql: &str) -> Result<(Answer, Outcome)> {
        let mut answer = Answer::default();
        let outcome = self.run(sql, &mut |reply| answer.push(reply)).await?;
        Ok((answer, outcome))
    }

    /// Reads the answer to a statement that was sent earlier, passing over any rows that a procedure selects.
    /// For a query, its rows count as changed.
    pub async fn discard_results(&mut self) -> Result<Outcome> {
        loop {
            let outcome = match self.result_start().await? {
                Err(outcome) => outcome,
                Ok(_) => {
                    let mut rows = 0;
                    loop {
                        match self.binary_rows(64 << 10).await? {
                            Rows::Some(chunk) => rows += chunk.rows() as u64,
                            Rows::End(outcome) => break Outcome { changed: rows, ..outcome },
                        }
                    }
                }
            };
            if !outcome.more_results {
                return Ok(outcome);
            }
        }
    }

    /// Runs a LOAD DATA LOCAL up to where the server waits for the data. No file is ever read, whichever it names.
    pub async fn start_upload(&mut self, sql: &str) -> Result<()> {
        self.command(command::QUERY, sql.as_bytes()).await?;
        match self.receive().await?[0] {
            NULL => Ok(()),
            _ => Err(Error::protocol("something other than a request for rows")),
        }
    }

    pub async fn prepare(&mut self, sql: &str) -> Result<Statement> {
        self.command(command::PREPARE, sql.as_bytes()).await?;
        let reply = self.receive().await?;
        let mut fields = ParseBuf(&reply[1..]);
        let (Some(id), Some(columns), Some(parameters)) =
            (fields.checked_eat_u32_le(), fields.checked_eat_u16_le(), fields.checked_eat_u16_le())
        else {
            return Err(Error::protocol("a short reply to a prepare"));
        };
        self.definitions(parameters.into()).await?;
        Ok(Statement { id, columns: self.definitions(columns.into()).await? })
    }

    pub async fn close(&mut self, statement: &Statement) -> Result<()> {
        // It has no answer.
        self.command(command::CLOSE, &statement.id.to_le_bytes()).await.inspect(|()| self.socket.is_busy = false)
    }

    /// Runs a query without parameters, and returns the columns of the rows that follow.
    pub async fn start_rows(&mut self, statement: &Statement) -> Result<Vec<Definition>> {
        const NO_CURSOR_ONE_ITERATION: [u8; 5] = [0, 1, 0, 0, 0];
        self.command(command::EXECUTE, &[&statement.id.to_le_bytes()[..], &NO_CURSOR_ONE_ITERATION].concat()).await?;
        self.result_start().await?.map_err(|_| Error::new("the statement returns no rows").help("give a SELECT"))
    }

    /// Each row of a chunk is a header, whose content means nothing, and a whole payload.
    pub async fn binary_rows(&mut self, bytes: usize) -> Result<Rows> {
        if let Some(chunk) = self.socket.take_rows(bytes, row_frame).await? {
            return Ok(Rows::Some(chunk));
        }
        let packet = self.receive().await?;
        match packet[0] {
            OK => Ok(Rows::Some(Chunk { data: [&[0; HEADER], &packet[..]].concat().into(), rows: 1 })),
            _ => self.ended(&packet).map(Rows::End),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Without it the server counts an aborted client.
        self.socket.send_now(&[1, 0, 0, 0, command::QUIT]);
    }
}

#[inline]
fn payload_length(header: &[u8]) -> usize {
    usize::from(header[0]) | usize::from(header[1]) << 8 | usize::from(header[2]) << 16
}

#[inline]
fn row_frame(input: &[u8]) -> Frame {
    match input.first_chunk::<{ HEADER + 1 }>() {
        None => Frame::Incomplete,
        Some(head @ [.., OK]) if (1..MAX_PAYLOAD).contains(&payload_length(head)) => {
            Frame::Row(HEADER + payload_length(head))
        }
        Some(_) => Frame::Other,
    }
}

fn outcome(packet: &[u8]) -> Result<Outcome> {
    let mut fields = ParseBuf(packet);
    let mut parse = || {
        let (changed, status, warnings) = match fields.checked_eat_u8()? {
            OK => {
                let changed = fields.checked_eat_lenenc_int()?;
                let _last_insert_id = fields.checked_eat_lenenc_int()?;
                (changed, fields.checked_eat_u16_le()?, fields.checked_eat_u16_le()?)
            }
            EOF => {
                let warnings = fields.checked_eat_u16_le()?;
                (0, fields.checked_eat_u16_le()?, warnings)
            }
            _ => return None,
        };
        Some(Outcome { changed, warnings, more_results: status & MORE_RESULTS != 0 })
    };
    parse().ok_or_else(|| Error::protocol("a malformed end of a result"))
}

fn server_error(packet: &[u8]) -> Error {
    let Some(([_, low, high], rest)) = packet.split_first_chunk() else { return Error::protocol("an empty error") };
    let code = u16::from_le_bytes([*low, *high]);
    // The SQL state follows a `#`, except before the handshake.
    let (state, message) = rest.split_at_checked(6).filter(|_| rest[0] == b'#').unwrap_or((b"#HY000", rest));
    let (kind, help) = match (code, &state[1..3]) {
        (1213, _) => (ErrorKind::Deadlock, "run the job again"),
        (1205, _) => (ErrorKind::Deadlock, "another session holds or awaits a lock on the table; run the job after it"),
        (1399, _) => {
            (ErrorKind::TransactionEnded, "take COMMIT out of the procedure, or export with [[commit-every]] 1")
        }
        (1412, _) => (ErrorKind::SnapshotLost, "the table was altered meanwhile; run the job again"),
        (1049, _) => (ErrorKind::NotFound, "check the database's name in [[connect]]"),
        (1046, _) => (ErrorKind::Other, "end the URL in [[connect]] with /DATABASE"),
        (1146, _) => (ErrorKind::NotFound, "`sqarrow list-tables` shows the names"),
        (1045, _) => (ErrorKind::Other, "check [[username]] and the password"),
        (1044 | 1142 | 1143 | 1227, _) => (ErrorKind::Other, "grant this account the privilege, or use another"),
        (1053 | 1152 | 1158..=1161 | 1317 | 1927 | 3169 | 4031, _) => {
            (ErrorKind::ConnectionLost, "see the server's log for more, then run the job again")
        }
        (3159, _) => (ErrorKind::Other, "connect with sslMode=REQUIRED or stronger"),
        (1040 | 1203 | 1226, _) => {
            (ErrorKind::Busy, "lower [[num-mappers]]; sqarrow needs one connection more than that")
        }
        (1148 | 3948 | 4166, _) => (ErrorKind::Other, "set local_infile on the server, or export without [[direct]]"),
        (1364, _) => (ErrorKind::Other, "give the column a default, or a value from the files"),
        (1060, _) => (ErrorKind::Other, "give each column of the query its own name, with AS"),
        (_, b"22" | b"23") | (1265 | 1267 | 1300 | 1366 | 1369 | 1526 | 1644 | 3819 | 3854 | 3988, _) => {
            crate::error::BAD_DATA
        }
        (_, b"42" | b"21") => {
            (ErrorKind::Other, "check any SQL that was given, and the triggers and views of the tables")
        }
        _ => (ErrorKind::Failed, "see the server's log for more, then run the job again"),
    };
    let error = Error::new(format!("{} (error {code})", String::from_utf8_lossy(message))).kind(kind).help(help);
    let sqlstate = Some(String::from_utf8_lossy(&state[1..]).into());
    Error { sqlstate, code: Some(code.into()), violation: violation(code.into()), ..error }
}

/// What the server's number for an error says of a refused row.
pub fn violation(code: i32) -> Option<crate::Violation> {
    match code {
        1022 | 1062 | 1557 | 1586 | 1761 | 1762 | 1859 => Some(crate::Violation::DuplicateKey),
        1216 | 1452 => Some(crate::Violation::ForeignKey),
        1217 | 1451 => Some(crate::Violation::Referenced),
        3988 => Some(crate::Violation::CharacterSet),
        _ => None,
    }
}
